// A table of discrete values, stored as bit planes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace juntas {
namespace detail {
class BitSlices;
}

/// Row counts must fit in a signed 32-bit integer, which the kernels convert to float.
inline constexpr std::size_t kMaxRows = 2'000'000'000;
inline constexpr std::size_t kMaxColumns = 100'000'000;

/// A non-owning view of a strided byte matrix. Each distinct byte in a column is one level.
struct ByteMatrix {
  const std::uint8_t* data;
  std::size_t rows;
  std::size_t columns;
  std::ptrdiff_t row_stride;     ///< bytes from one row to the next
  std::ptrdiff_t column_stride;  ///< bytes from one column to the next
  int missing = -1;              ///< the byte that encodes a missing value, or -1 for none

  static ByteMatrix row_major(const std::uint8_t* data, std::size_t rows, std::size_t columns) {
    return {data, rows, columns, static_cast<std::ptrdiff_t>(columns), 1};
  }
};

/// One column, stored as bit planes. Levels are numbered by descending frequency, with the missing
/// level last. Level 0 is the *reference level* and has no plane; plane p has a bit set for each
/// row at level p + 1. So L levels take L - 1 planes, except that a constant column has one
/// all-zero plane. Row r is bit r % 64 of word r / 64, and the padding bits are zero.
class PackedColumn {
 public:
  PackedColumn() = default;

  int levels() const { return static_cast<int>(values_.size()); }
  int planes() const { return levels() > 1 ? levels() - 1 : 1; }
  std::size_t words() const { return (rows_ + 63) / 64; }
  const std::uint64_t* plane(int index) const { return bits_.data() + index * words(); }

  /// If every value is missing, level 0 is empty and level 1 is the missing level.
  bool has_missing() const { return has_missing_; }
  /// Returns the input byte that `level` encodes.
  std::uint8_t value(int level) const { return values_[level]; }
  /// The number of rows that are not at level 0.
  std::size_t marked_rows() const { return marked_rows_; }
  /// Writes the level of each row to `levels`.
  void unpack(std::uint8_t* levels) const { unpack(levels, 0, rows_); }
  /// Writes the levels of rows [first, first + rows). `first` must be a multiple of 8.
  void unpack(std::uint8_t* levels, std::size_t first, std::size_t rows) const;

 private:
  friend class PackedSamples;
  PackedColumn(const detail::BitSlices& slices, std::size_t column, int missing);

  std::size_t rows_ = 0;
  std::size_t marked_rows_ = 0;
  bool has_missing_ = false;
  std::vector<std::uint8_t> values_;
  std::vector<std::uint64_t> bits_;
};

/// A table of packed columns. Invalid arguments throw std::invalid_argument.
class PackedSamples {
 public:
  /// Creates a table with no columns, to be filled by append_columns().
  explicit PackedSamples(std::size_t rows);
  /// Packs `values`. As everywhere in the API, `threads` = 0 selects default_threads().
  explicit PackedSamples(const ByteMatrix& values, int threads = 0);

  void append_columns(const ByteMatrix& values, int threads = 0);

  /// Serializes the table for from_bytes() in another process. The format is specific to the
  /// library version.
  std::string to_bytes() const;
  static PackedSamples from_bytes(std::string_view bytes);

  std::size_t rows() const { return rows_; }
  int columns() const { return static_cast<int>(columns_.size()); }
  const PackedColumn& column(int position) const { return columns_[position]; }

 private:
  std::size_t rows_;
  std::vector<PackedColumn> columns_;
};

}  // namespace juntas
