// A tall matrix whose rows are summed over the cells of subsets. kernels/band_jobs.hpp describes
// the memory layout.
#pragma once

#include <functional>
#include <vector>

#include "interactions/cell_design.hpp"
#include "kernels/band_jobs.hpp"

namespace juntas::detail {

// The row indices of a design, sorted by cell within each block of rows.
class CellRowIndex {
 public:
  // A block of kSummedBands bands takes a quarter of a 1 MB L2 cache.
  static constexpr std::size_t kBlockRows = 1024;

  explicit CellRowIndex(const CellDesign& design);

  std::size_t cell_count() const { return cell_count_; }
  std::size_t largest_cell() const { return largest_cell_; }
  // Returns the rows of `cell` as offsets from the first row of `block`.
  const std::uint16_t* get_rows(std::size_t block, std::size_t cell) const {
    return rows_.data() + block * kBlockRows + starts_[block * (cell_count_ + 1) + cell];
  }

 private:
  std::size_t cell_count_, largest_cell_;
  std::vector<std::uint16_t> starts_, rows_;
};

template <class T>
class BandedMatrix {
 public:
  static constexpr std::size_t kWidth = kBandColumns<T>;
  // `sums(i, cell)` is the sum of column `first_column + i` over that cell of the design.
  using SumCallback =
      std::function<void(std::size_t design_index, std::size_t first_column, Matrix& sums)>;

  BandedMatrix() = default;
  BandedMatrix(std::size_t row_count, std::size_t column_count);  // zero-initialized

  std::size_t row_count() const { return row_count_; }
  std::size_t column_count() const { return column_count_; }
  std::size_t band_count() const { return (column_count_ + kWidth - 1) / kWidth; }
  T* get_line(std::size_t band, std::size_t row) const {
    return data_ + (band * row_count_ + row) * kWidth;
  }
  T& operator()(std::size_t row, std::size_t column) const {
    return get_line(column / kWidth, row)[column % kWidth];
  }

  // These read and write rows [first, first + count) of one column.
  void read_column(std::size_t column, std::size_t first, std::size_t count, double* out) const;
  void write_column(std::size_t column, std::size_t first, std::size_t count, const double* values);
  Values copy_column(std::size_t column) const;

  // Sums the rows over the cells of all `designs`, which reuse each block while it is cached. With
  // `skip_largest_cell`, the sums of that cell are 0.
  void sum_cells(const std::vector<CellRowIndex>& designs, bool skip_largest_cell,
                 const SumCallback& on_sums) const;

 private:
  std::size_t row_count_ = 0, column_count_ = 0;
  Matrix storage_;
  T* data_ = nullptr;  // the first aligned address in storage_
};

// Returns a matrix of `column_count` columns that starts with `variables`; the rest are 0.
BandedMatrix<double> pack_bands(const std::vector<const Values*>& variables,
                                std::size_t column_count, const Execution& execution);

}  // namespace juntas::detail
