#include "data/bit_slices.hpp"

#include <algorithm>
#include <cstring>

#include "common/bits.hpp"

namespace juntas::detail {
namespace {

// Wide strips help the hardware prefetcher on a row-major matrix. With many rows, strips are
// narrowed to keep each slice near kSliceBytes.
constexpr std::size_t kMaxStripWidth = 1024, kMinStripWidth = 64, kSliceBytes = 2 << 20;

}  // namespace

std::size_t BitSlices::choose_strip_width(const ByteMatrix& matrix) {
  if (matrix.row_stride == 1) return 16;
  return std::clamp(8 * kSliceBytes / matrix.rows / 64 * 64, kMinStripWidth, kMaxStripWidth);
}

void BitSlices::read(std::size_t first_column, std::size_t column_count) {
  first_column_ = first_column;
  column_count_ = column_count;
  for (std::vector<std::uint64_t>& slice : slices_) slice.clear();
  if (matrix_.row_stride == 1) {
    for (std::size_t column = 0; column < column_count; ++column)
      read_by_column(column, 0, word_count_);
    return;
  }
  for (std::size_t word = 0; word < word_count_; ++word) {
    if (matrix_.column_stride == 1 && column_count >= 16 && 64 * (word + 1) <= row_count())
      read_by_rows(word);
    else
      for (std::size_t column = 0; column < column_count; ++column)
        read_by_column(column, word, word + 1);
  }
}

const std::uint8_t* BitSlices::get_pointer(std::size_t row, std::size_t column) const {
  return matrix_.data + static_cast<std::ptrdiff_t>(row) * matrix_.row_stride +
         static_cast<std::ptrdiff_t>(first_column_ + column) * matrix_.column_stride;
}

std::uint64_t* BitSlices::get_writable_slice(int bit) {
  if (slices_[bit].empty()) slices_[bit].resize(column_count_ * word_count_);
  return slices_[bit].data();
}

// Reads the 64 rows of `word` from a row-major matrix. The loops run along rows, so they vectorize.
void BitSlices::read_by_rows(std::size_t word) {
  const std::size_t column_count = column_count_;
  const std::ptrdiff_t stride = matrix_.row_stride;
  std::uint8_t used_bits = 0;
  for (int octet = 0; octet < 8; ++octet) {
    const std::uint8_t* rows = get_pointer(64 * word + 8 * octet, 0);
    for (std::size_t c = 0; c < column_count; ++c)
      for (int r = 0; r < 8; ++r) used_bits |= (rows + r * stride)[c];
  }
  for (int bit = 0; bit < 8; ++bit) {
    if (!(used_bits >> bit & 1)) continue;
    const auto mask = static_cast<std::uint8_t>(1 << bit);
    std::uint8_t octets[8][kMaxStripWidth], transposed[kMaxStripWidth][8];
    for (int octet = 0; octet < 8; ++octet) {
      const std::uint8_t* rows = get_pointer(64 * word + 8 * octet, 0);
      for (std::size_t c = 0; c < column_count; ++c) {
        std::uint8_t byte = 0;
        for (int r = 7; r >= 0; --r)
          byte = static_cast<std::uint8_t>(byte + byte + (((rows + r * stride)[c] & mask) == mask));
        octets[octet][c] = byte;
      }
    }
    for (std::size_t c = 0; c < column_count; ++c)
      for (int octet = 0; octet < 8; ++octet) transposed[c][octet] = octets[octet][c];
    std::uint64_t* out = get_writable_slice(bit) + word;
    for (std::size_t c = 0, step = word_count_; c < column_count; ++c)
      std::memcpy(out + c * step, transposed[c], 8);
  }
}

void BitSlices::read_by_column(std::size_t column, std::size_t first_word, std::size_t end_word) {
  for (std::size_t word = first_word; word < end_word; ++word) {
    const std::uint8_t* values = get_pointer(64 * word, column);
    const auto row_count_in_word =
        static_cast<int>(std::min<std::size_t>(64, row_count() - 64 * word));
    std::uint64_t octets[8] = {}, used_bits = 0;
    if (matrix_.row_stride == 1 && row_count_in_word == 64) {
      std::memcpy(octets, values, 64);
    } else {
      for (int r = 0; r < row_count_in_word; ++r)
        octets[r / 8] |= std::uint64_t{values[r * matrix_.row_stride]} << r % 8 * 8;
    }
    for (const std::uint64_t octet : octets) used_bits |= octet;
    for (int bit = 0; bit < 8; ++bit) {
      if (!(used_bits & kLowBitOfEachByte << bit)) continue;
      std::uint64_t bits = 0;
      for (int octet = 0; octet < 8; ++octet)
        bits |= collect_bits(octets[octet] >> bit) << 8 * octet;
      get_writable_slice(bit)[column * word_count_ + word] = bits;
    }
  }
}

}  // namespace juntas::detail
