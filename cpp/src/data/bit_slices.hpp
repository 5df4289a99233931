#pragma once

#include <cstdint>
#include <vector>

#include "juntas/samples.hpp"
#include "kernels/kernel.hpp"

namespace juntas::detail {

// Transposes a strip of adjacent columns of a byte matrix into 8 bitsets per column: one for each
// bit of the byte, indexed by row.
class BitSlices {
 public:
  explicit BitSlices(const ByteMatrix& matrix)
      : matrix_(matrix), word_count_((matrix.rows + 63) / 64) {}

  // Returns the maximum `column_count` for read().
  static std::size_t choose_strip_width(const ByteMatrix& matrix);
  void read(std::size_t first_column, std::size_t column_count);

  std::size_t row_count() const { return matrix_.rows; }
  const Kernel& kernel() const { return kernel_; }
  // `column` is relative to the strip. Returns null if `bit` is clear in every byte of the strip.
  const std::uint64_t* get_slice(std::size_t column, int bit) const {
    return slices_[bit].empty() ? nullptr : slices_[bit].data() + column * word_count_;
  }

 private:
  const std::uint8_t* get_pointer(std::size_t row, std::size_t column) const;
  std::uint64_t* get_writable_slice(int bit);
  void read_by_rows(std::size_t word);
  void read_by_column(std::size_t column, std::size_t first_word, std::size_t end_word);

  const ByteMatrix& matrix_;
  const Kernel& kernel_ = find_kernel("");
  const std::size_t word_count_;
  std::size_t first_column_ = 0, column_count_ = 0;
  std::vector<std::uint64_t> slices_[8];  // [column][word]
};

}  // namespace juntas::detail
