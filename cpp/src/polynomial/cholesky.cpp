#include "polynomial/cholesky.hpp"

#include <cmath>
#include <limits>
#include <numeric>
#include <string>
#include <utility>

#include "common/tasks.hpp"
#include "polynomial/dense_panel.hpp"
#include "polynomial/eigen.hpp"

namespace juntas::detail {
namespace {

// Pivoting processes one column at a time within a block, so its blocks are narrow.
constexpr std::size_t kPivotBlockSize = 2 * kPanelStep;

// Computes rows [j, end) of column j of L, after the updates from the columns before `first`.
void factor_column(Matrix& matrix, std::size_t first, std::size_t j, std::size_t end) {
  auto all = map_to_eigen(matrix);
  auto column = all.col(j).segment(j, end - j);
  column.noalias() -=
      all.block(j, first, end - j, j - first) * all.row(j).segment(first, j - first).transpose();
  if (!(column[0] > 0))
    throw NotPositiveDefinite("the normal equations are too ill-conditioned: pivot " +
                              std::to_string(j) + " is not positive; raise the ridge");
  column *= 1 / std::sqrt(column[0]);
}

// Swaps rows and columns a < b of a symmetric matrix's lower triangle, from column `first` on.
void swap_symmetric(Matrix& matrix, std::size_t first, std::size_t a, std::size_t b) {
  std::swap(matrix(a, a), matrix(b, b));
  for (std::size_t i = first; i < a; ++i) std::swap(matrix(a, i), matrix(b, i));
  for (std::size_t i = a + 1; i < b; ++i) std::swap(matrix(i, a), matrix(b, i));
  for (std::size_t i = b + 1; i < matrix.rows(); ++i) std::swap(matrix(i, a), matrix(i, b));
}

// Implements solve_rows. If `rows` is upper triangular, its zeros are skipped.
void solve_blocks(Matrix& rows, const Matrix& factor, bool is_upper, const Execution& execution) {
  const std::size_t size = rows.columns(), row_stride = rows.rows(), stride = factor.rows();
  DensePanel triangle, block, below;
  for (std::size_t first = 0; first < size; first += kPanelDepth) {
    const std::size_t end = std::min(first + kPanelDepth, size), depth = end - first;
    const std::size_t count = is_upper ? end : rows.rows();
    if (depth % kPanelStep != 0) {
      // The kernel needs a multiple of kPanelStep columns, so pad the last block with the identity.
      const std::size_t padded_depth = round_up(depth, kPanelStep);
      Matrix padded_factor(padded_depth, padded_depth), padded_rows(row_stride, padded_depth);
      map_to_eigen(padded_factor).diagonal().setOnes();
      for (std::size_t j = 0; j < depth; ++j)
        std::copy_n(factor.column(first + j) + first, depth, padded_factor.column(j));
      std::copy_n(rows.column(first), row_stride * depth, padded_rows.column(0));
      solve_blocks(padded_rows, padded_factor, false, execution);
      std::copy_n(padded_rows.column(0), row_stride * depth, rows.column(first));
      return;
    }
    triangle.pack(factor.column(first) + first, depth, depth, 1, stride);
    block.pack(rows.column(first), count, depth, 1, row_stride);
    block.solve(triangle, rows.column(first), row_stride, execution);
    if (end == size) return;
    below.pack(factor.column(first) + end, size - end, depth, 1, stride);
    block.multiply(below, -1, rows.column(end), row_stride, execution);
  }
}

}  // namespace

void factor_definite(Matrix& matrix, const Execution& execution) {
  const std::size_t size = matrix.rows();
  DensePanel triangle, below;
  for (std::size_t first = 0; first < size; first += kPanelDepth) {
    const std::size_t end = std::min(first + kPanelDepth, size);
    for (std::size_t j = first; j < end; ++j) factor_column(matrix, first, j, end);
    if (end == size) return;
    triangle.pack(&matrix(first, first), kPanelDepth, kPanelDepth, 1, size);
    below.pack(&matrix(end, first), size - end, kPanelDepth, 1, size);
    below.solve(triangle, &matrix(end, first), size, execution);
    below.multiply(below, -1, &matrix(end, end), size, execution);
  }
}

Pivoting factor_with_pivots(Matrix& matrix, const std::vector<double>& scales, double tolerance,
                            const Execution& execution) {
  const std::size_t size = matrix.rows();
  std::vector<std::size_t> order(size), pivots;
  std::iota(order.begin(), order.end(), std::size_t{0});
  std::size_t rank = size;
  Eigen::ArrayXd inverse_scales =
      map_to_eigen(scales).array().max(std::numeric_limits<double>::min()).inverse();
  Eigen::ArrayXd remaining(size);  // the diagonal of the Schur complement, relative to `scales`
  DensePanel below;
  for (std::size_t first = 0; first < rank; first += kPivotBlockSize) {
    const std::size_t end = std::min(first + kPivotBlockSize, size);
    remaining = map_to_eigen(matrix).diagonal().array() * inverse_scales;
    for (std::size_t j = first; j < end; ++j) {
      const std::size_t pivot =
          std::max_element(&remaining[j], remaining.data() + size) - remaining.data();
      if (remaining[pivot] <= tolerance) {
        rank = j;
        break;
      }
      pivots.push_back(pivot);
      if (pivot != j) swap_symmetric(matrix, first, j, pivot);
      std::swap(order[j], order[pivot]);
      std::swap(inverse_scales[j], inverse_scales[pivot]);
      std::swap(remaining[j], remaining[pivot]);
      factor_column(matrix, first, j, size);
      remaining.tail(size - j) -= map_to_eigen(matrix).col(j).tail(size - j).array().square() *
                                  inverse_scales.tail(size - j);
    }
    if (end == size || rank < size) break;
    below.pack(&matrix(end, first), size - end, kPivotBlockSize, 1, size);
    below.multiply(below, -1, &matrix(end, end), size, execution);
  }
  // Apply the row swaps of later blocks to the earlier columns, one column at a time.
  for (std::size_t column = 0; column < rank; ++column)
    for (std::size_t j = round_up(column + 1, kPivotBlockSize); j < rank; ++j)
      std::swap(matrix(j, column), matrix(pivots[j], column));
  return {std::move(order), rank};
}

// Solves X * L11 = L21. Reversing the order of the columns turns L11' into a lower triangle.
Matrix compute_dependence(const Matrix& factor, std::size_t rank, const Execution& execution) {
  const std::size_t count = factor.rows() - rank;
  if (count == 0) return {rank, 0};
  Matrix rows(count, rank), reversed(rank, rank);
  for (std::size_t j = 0; j < rank; ++j)
    std::copy_n(factor.column(rank - 1 - j) + rank, count, rows.column(j));
  for (std::size_t top = 0; top < rank; top += kPanelStep)
    for (std::size_t j = 0; j < std::min(top + kPanelStep, rank); ++j)
      for (std::size_t i = std::max(top, j); i < std::min(top + kPanelStep, rank); ++i)
        reversed(i, j) = factor(rank - 1 - j, rank - 1 - i);
  solve_rows(rows, reversed, execution);
  reversed = Matrix();
  Matrix dependence(rank, count);
  for (std::size_t top = 0; top < rank; top += kPanelStep)
    for (std::size_t j = 0; j < count; ++j)
      for (std::size_t i = top; i < std::min(top + kPanelStep, rank); ++i)
        dependence(i, j) = rows(j, rank - 1 - i);
  return dependence;
}

void solve_factored(const Matrix& factor, double* vector, std::size_t size) {
  const auto all = map_to_eigen(factor);
  const auto lower = all.topLeftCorner(size, size).triangularView<Eigen::Lower>();
  Eigen::Map<Eigen::VectorXd> solution(vector, size);
  lower.solveInPlace(solution);
  lower.transpose().solveInPlace(solution);
}

void solve_rows(Matrix& rows, const Matrix& factor, const Execution& execution) {
  solve_blocks(rows, factor, false, execution);
}

Matrix invert_transposed_factor(const Matrix& factor, const Execution& execution) {
  Matrix inverse(factor.rows(), factor.rows());
  map_to_eigen(inverse).diagonal().setOnes();
  solve_blocks(inverse, factor, true, execution);
  return inverse;
}

}  // namespace juntas::detail
