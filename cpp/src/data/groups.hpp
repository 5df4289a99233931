#pragma once

#include <cstdint>
#include <vector>

namespace juntas::detail {

// Groups items by equal keys. Groups are numbered in order of first occurrence. `first` and `size`
// hold each group's first item and item count.
struct Groups {
  explicit Groups(const std::vector<std::uint64_t>& keys);

  std::size_t count() const { return first.size(); }

  std::vector<std::uint32_t> item_groups, first, size;
};

// A 64-bit hash: the finalizer of SplitMix64.
inline std::uint64_t mix_bits(std::uint64_t x) {
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
  x = (x ^ x >> 27) * 0x94d049bb133111eb;
  return x ^ x >> 31;
}

}  // namespace juntas::detail
