#include "interactions/low_rank_factor.hpp"

#include <algorithm>

#include "common/tasks.hpp"
#include "polynomial/cholesky.hpp"
#include "polynomial/dense_panel.hpp"
#include "polynomial/eigen.hpp"

namespace juntas::detail {
namespace {

constexpr std::size_t kFactorWidth = BandedMatrix<float>::kWidth;
// A band of this many rows fits the L1 cache.
constexpr std::size_t kCachedRows = 512;
constexpr std::size_t kSolveBlockRows = 8 * kPanelDepth;

}  // namespace

LowRankFactor::LowRankFactor(BandedMatrix<float> entries)
    : entries_(std::move(entries)), column_sums_(entries_.band_count() * kFactorWidth) {
  entries_.sum_cells({CellRowIndex(CellDesign(entries_.row_count()))}, false,
                     [&](std::size_t, std::size_t first, Matrix& sums) {
                       std::copy_n(sums.column(0), sums.rows(), &column_sums_[first]);
                     });
}

BandedMatrix<double> LowRankFactor::compute_loadings(const BandedMatrix<double>& values,
                                                     std::size_t column_count,
                                                     const Execution& execution) const {
  BandedMatrix<double> loadings(entries_.band_count() * kFactorWidth, column_count);
  if (rank() == 0) return loadings;
  const auto add_loadings = find_kernel("").bands.add_loadings;
  const auto add_bands = [&](std::size_t first, std::size_t end) {
    for (std::size_t row = 0; row < values.row_count(); row += kCachedRows)
      for (std::size_t value_band = 0; value_band < loadings.band_count(); ++value_band)
        for (std::size_t band = first; band < end; ++band)
          add_loadings({entries_.get_line(band, row), values.get_line(value_band, row),
                        std::min(kCachedRows, values.row_count() - row),
                        loadings.get_line(value_band, band * kFactorWidth)});
  };
  parallel_for(execution, entries_.band_count(), kSummedBands,
               multiply_sizes(values.row_count(), rank(), loadings.band_count()), add_bands);
  return loadings;
}

void LowRankFactor::subtract_product(const BandedMatrix<double>& loadings,
                                     BandedMatrix<double>& values,
                                     const Execution& execution) const {
  if (rank() == 0) return;
  const auto subtract_loadings = find_kernel("").bands.subtract_loadings;
  const auto subtract_rows = [&](std::size_t first, std::size_t end) {
    for (std::size_t band = 0; band < entries_.band_count(); ++band)
      for (std::size_t value_band = 0; value_band < loadings.band_count(); ++value_band)
        subtract_loadings({entries_.get_line(band, first), values.get_line(value_band, first),
                           end - first, loadings.get_line(value_band, band * kFactorWidth)});
  };
  parallel_for(execution, values.row_count(), kCachedRows,
               multiply_sizes(values.row_count(), rank(), loadings.band_count()), subtract_rows);
}

void LowRankFactor::subtract_diagonal(Values& values) const {
  using Line = Eigen::Map<const Eigen::Matrix<float, kFactorWidth, 1>>;
  for (std::size_t band = 0; band < entries_.band_count(); ++band)
    for (std::size_t row = 0; row < values.size(); ++row)
      values[row] -= Line(entries_.get_line(band, row)).squaredNorm();
}

void LowRankFactor::subtract_cell_products(const std::vector<CellRowIndex>& designs,
                                           std::vector<Moments>& moments) const {
  entries_.sum_cells(designs, true, [&](std::size_t d, std::size_t first, Matrix& cell_sums) {
    auto sums = map_to_eigen(cell_sums);
    Eigen::VectorXd remainder = map_to_eigen(column_sums_).segment(first, sums.rows());
    for (const auto& cell : sums.colwise()) remainder -= cell;
    sums.col(designs[d].largest_cell()) = remainder;
    Matrix& products = moments[d].cell_cell;
    for (std::size_t a = 0; a < cell_sums.columns(); ++a)
      for (std::size_t b = 0; b <= a; ++b)
        products(b, a) = products(a, b) -= sums.col(a).dot(sums.col(b));
  });
}

void solve_banded(const BandedMatrix<float>& input, const Values& scales, const Matrix& cholesky,
                  BandedMatrix<float>& out, const Execution& execution) {
  Matrix block;
  for (std::size_t first = 0; first < input.row_count(); first += kSolveBlockRows) {
    const std::size_t count = std::min(kSolveBlockRows, input.row_count() - first);
    if (block.rows() != count) block = Matrix(count, input.column_count());
    for (std::size_t j = 0; j < input.column_count(); ++j) {
      input.read_column(j, first, count, block.column(j));
      for (std::size_t i = 0; i < count && !scales.empty(); ++i) block(i, j) *= scales[first + i];
    }
    solve_rows(block, cholesky, execution);
    for (std::size_t j = 0; j < input.column_count(); ++j)
      out.write_column(j, first, count, block.column(j));
  }
}

}  // namespace juntas::detail
