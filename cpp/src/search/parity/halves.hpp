#pragma once

#include <cstdint>
#include <vector>

#include "common/buffer.hpp"
#include "search/parity/plan.hpp"

namespace juntas::detail {

// A parity's bits on the filter rows and key rows of one round, and an id that encodes its columns.
struct Signature {
  std::uint64_t filter;
  std::uint32_t key, id;
};

// One side of a round: all subsets of a given size of a column set, sorted into buckets by key.
class Halves {
 public:
  // The signature of each half is the XOR of `start` and the signatures of its columns.
  void sort(const std::vector<Signature>& columns, int size, const Signature& start, int key_bits);

  // The halves with key `key` are [get_bucket_start(key), get_bucket_start(key + 1)).
  std::uint32_t get_bucket_start(std::uint32_t key) const { return bucket_starts_[key]; }
  const std::uint64_t* filters() const { return filters_.data(); }
  // Writes the ids of the columns of `half` to `out`, and returns the end pointer.
  int* write_columns(std::uint32_t half, int* out) const;

 private:
  template <class Visit>
  void for_each_subset(int size, Visit visit) const;

  const std::vector<Signature>* columns_ = nullptr;
  int size_ = 0, column_bits_ = 0;
  // For each smaller size, the subsets that are a prefix of some half, ordered by last column. An
  // id holds the last column in its low `column_bits_` bits, and the index of its prefix above
  // them.
  std::vector<std::vector<Signature>> prefixes_;
  std::vector<std::uint32_t> bucket_starts_;
  Buffer<std::uint64_t> filters_;
  Buffer<std::uint32_t> ids_;
};

}  // namespace juntas::detail
