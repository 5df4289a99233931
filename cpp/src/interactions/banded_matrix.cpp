#include "interactions/banded_matrix.hpp"

#include <algorithm>
#include <memory>
#include <utility>

#include "common/tasks.hpp"
#include "kernels/kernel.hpp"
#include "kernels/shared/inline.hpp"

namespace juntas::detail {
namespace {

void sum_rows(const Kernel& kernel, const RowSumJob<float>& job) { kernel.bands.sum_floats(job); }
void sum_rows(const Kernel& kernel, const RowSumJob<double>& job) { kernel.bands.sum_doubles(job); }

}  // namespace

CellRowIndex::CellRowIndex(const CellDesign& design)
    : cell_count_(design.cell_count), rows_(design.row_cells.size()) {
  // A counting sort. Consecutive rows use different counters, to avoid store-to-load stalls.
  constexpr std::size_t kCounters = 4;
  std::vector<std::uint32_t> offsets(cell_count_ * kCounters);
  std::vector<std::size_t> sizes(cell_count_);
  for (std::size_t first = 0; first < rows_.size(); first += kBlockRows) {
    const std::uint32_t* const cells = &design.row_cells[first];
    const std::size_t count = std::min(kBlockRows, rows_.size() - first);
    std::fill(offsets.begin(), offsets.end(), 0);
    for (std::size_t row = 0; row < count; ++row)
      ++offsets[cells[row] * kCounters + row % kCounters];
    std::uint32_t start = 0;
    for (std::size_t i = 0; i < offsets.size(); ++i) {
      if (i % kCounters == 0) starts_.push_back(static_cast<std::uint16_t>(start));
      sizes[i / kCounters] += offsets[i];
      start += std::exchange(offsets[i], start);
    }
    starts_.push_back(static_cast<std::uint16_t>(count));
    for (std::size_t row = 0; row < count; ++row)
      rows_[first + offsets[cells[row] * kCounters + row % kCounters]++] =
          static_cast<std::uint16_t>(row);
  }
  largest_cell_ = std::max_element(sizes.begin(), sizes.end()) - sizes.begin();
}

template <class T>
BandedMatrix<T>::BandedMatrix(std::size_t row_count, std::size_t column_count)
    : row_count_(row_count),
      column_count_(column_count),
      storage_(kAlignment / sizeof(double), band_count() * row_count + 1) {
  void* start = storage_.column(0);
  std::size_t capacity = 2 * kAlignment;
  data_ = static_cast<T*>(std::align(kAlignment, 1, start, capacity));
}

template <class T>
void BandedMatrix<T>::read_column(std::size_t column, std::size_t first, std::size_t count,
                                  double* out) const {
  const T* const source = &(*this)(first, column);
  for (std::size_t row = 0; row < count; ++row) out[row] = source[row * kWidth];
}

template <class T>
void BandedMatrix<T>::write_column(std::size_t column, std::size_t first, std::size_t count,
                                   const double* values) {
  T* const destination = &(*this)(first, column);
  for (std::size_t row = 0; row < count; ++row)
    destination[row * kWidth] = static_cast<T>(values[row]);
}

template <class T>
Values BandedMatrix<T>::copy_column(std::size_t column) const {
  Values values(row_count_);
  read_column(column, 0, row_count_, values.data());
  return values;
}

template <class T>
void BandedMatrix<T>::sum_cells(const std::vector<CellRowIndex>& designs, bool skip_largest_cell,
                                const SumCallback& on_sums) const {
  constexpr std::size_t kBlockRows = CellRowIndex::kBlockRows;
  const Kernel& kernel = find_kernel("");
  std::size_t total_cell_count = 0;
  for (const CellRowIndex& design : designs) total_cell_count += design.cell_count();
  const std::size_t prefetch_step = kBlockRows / total_cell_count + 1;
  for (std::size_t band = 0; band < band_count(); band += kSummedBands) {
    const std::size_t count = std::min(kSummedBands, band_count() - band);
    std::vector<Matrix> sums;
    for (const CellRowIndex& design : designs)
      sums.emplace_back(count * kWidth, design.cell_count());
    for (std::size_t block = 0; block * kBlockRows < row_count_; ++block) {
      // Prefetch the next block explicitly, since a cell's rows are not contiguous.
      std::size_t prefetch_row = (block + 1) * kBlockRows;
      const std::size_t prefetch_end = std::min(prefetch_row + kBlockRows, row_count_);
      for (std::size_t d = 0; d < designs.size(); ++d) {
        for (std::size_t cell = 0; cell < designs[d].cell_count(); ++cell) {
          for (const std::size_t end = std::min(prefetch_row + prefetch_step, prefetch_end);
               prefetch_row < end; ++prefetch_row)
            for (std::size_t b = 0; b < count; ++b)
              JUNTAS_PREFETCH(get_line(band + b, prefetch_row));
          if (skip_largest_cell && cell == designs[d].largest_cell()) continue;
          const std::uint16_t* const rows = designs[d].get_rows(block, cell);
          const auto size = static_cast<std::size_t>(designs[d].get_rows(block, cell + 1) - rows);
          sum_rows(kernel, RowSumJob<T>{get_line(band, block * kBlockRows), count,
                                        row_count_ * kWidth, rows, size, sums[d].column(cell)});
        }
      }
    }
    for (std::size_t d = 0; d < designs.size(); ++d) on_sums(d, band * kWidth, sums[d]);
  }
}

template class BandedMatrix<float>;
template class BandedMatrix<double>;

BandedMatrix<double> pack_bands(const std::vector<const Values*>& variables,
                                std::size_t column_count, const Execution& execution) {
  BandedMatrix<double> matrix(variables[0]->size(), column_count);
  parallel_for(execution, matrix.row_count(), CellRowIndex::kBlockRows,
               4 * multiply_sizes(matrix.row_count(), column_count),
               [&](std::size_t first, std::size_t end) {
                 for (std::size_t v = 0; v < variables.size(); ++v)
                   matrix.write_column(v, first, end - first, variables[v]->data() + first);
               });
  return matrix;
}

}  // namespace juntas::detail
