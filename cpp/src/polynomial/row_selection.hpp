// A subset of the rows of bit vectors.
#pragma once

#include <cstdint>
#include <vector>

#include "common/bits.hpp"
#include "kernels/kernel.hpp"

namespace juntas::detail {

inline bool is_mostly_set(const std::vector<std::uint64_t>& bits, std::size_t row_count) {
  return 2 * static_cast<std::size_t>(find_kernel("").count_bits(bits.data(), bits.size())) >
         row_count;
}

class RowSelection {
 public:
  // `rows` must be ascending and below `row_count`.
  RowSelection(std::size_t row_count, const std::vector<std::uint32_t>& rows)
      : mask_((row_count + 63) / 64), indices_(row_count), size_(rows.size()) {
    for (std::size_t i = 0; i < rows.size(); ++i) {
      mask_[rows[i] / 64] |= std::uint64_t{1} << rows[i] % 64;
      indices_[rows[i]] = static_cast<std::uint32_t>(i);
    }
  }

  std::size_t size() const { return size_; }

  // Calls `visit` with the index in the selection of each selected row whose bit is set, or with
  // `invert` whose bit is clear.
  template <class Visit>
  void for_each_set_bit(const std::vector<std::uint64_t>& bits, Visit visit,
                        bool invert = false) const {
    for (std::size_t w = 0; w < mask_.size(); ++w)
      for (std::uint64_t word = (invert ? ~bits[w] : bits[w]) & mask_[w]; word; word &= word - 1)
        visit(indices_[64 * w + find_lowest_bit(word)]);
  }

 private:
  std::vector<std::uint64_t> mask_;
  std::vector<std::uint32_t> indices_;
  std::size_t size_;
};

}  // namespace juntas::detail
