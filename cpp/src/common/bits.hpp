// Scalar bit operations for code outside the kernels. Words are little-endian.
#pragma once

#include <cstddef>
#include <cstdint>

#ifdef _MSC_VER
#include <intrin.h>
#endif

namespace juntas::detail {

inline constexpr std::uint64_t kLowBitOfEachByte = 0x0101010101010101;

inline int find_lowest_bit(std::uint64_t word) {
#ifdef _MSC_VER
  unsigned long index;
  _BitScanForward64(&index, word);
  return static_cast<int>(index);
#else
  return __builtin_ctzll(word);
#endif
}

// Moves the lowest bit of byte i to bit i.
inline std::uint64_t collect_bits(std::uint64_t bytes) {
  return (bytes & kLowBitOfEachByte) * 0x0102040810204080 >> 56;
}

// Moves bit i to the lowest bit of byte i.
constexpr std::uint64_t spread_bits(std::uint8_t bits) {
  return ((bits * kLowBitOfEachByte & 0x8040201008040201) + 0x7f7f7f7f7f7f7f7f) >> 7 &
         kLowBitOfEachByte;
}

template <class Visit>
void for_each_bit(const std::uint64_t* words, std::size_t word_count, Visit visit) {
  for (std::size_t w = 0; w < word_count; ++w)
    for (std::uint64_t word = words[w]; word != 0; word &= word - 1)
      visit(static_cast<std::uint32_t>(64 * w + find_lowest_bit(word)));
}

}  // namespace juntas::detail
