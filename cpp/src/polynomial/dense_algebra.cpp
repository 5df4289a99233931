#include "polynomial/dense_algebra.hpp"

#include <algorithm>
#include <utility>

#include "common/tasks.hpp"
#include "polynomial/eigen.hpp"

namespace juntas::detail {
namespace {

constexpr std::size_t kCopyTileSize = 32;
// A symmetric product is summed in at most this many partial results, for any thread count.
constexpr std::size_t kMaxSymmetricTasks = 16, kSymmetricTaskColumns = 256;

void pack_columns(DensePanel& panel, MatrixView matrix, std::size_t first_column) {
  panel.pack(matrix.data + first_column * matrix.column_stride, matrix.row_count,
             std::min(kPanelDepth, matrix.column_count - first_column), matrix.row_stride,
             matrix.column_stride);
}

// Adds to `out` the contribution of columns [first, first + 4) of `lower` and of their mirror
// images. Each entry is loaded once for both.
void add_four_columns(const Matrix& lower, std::size_t first, const double* vector, double* out) {
  using Pair = Eigen::Array2d;
  const std::size_t size = lower.rows(), end = std::min(first + 4, size);
  const std::size_t first_paired = end + (size - end) % 2;
  for (std::size_t column = first; column < end; ++column) {
    out[column] += lower(column, column) * vector[column];
    for (std::size_t row = column + 1; row < first_paired; ++row) {
      out[row] += lower(row, column) * vector[column];
      out[column] += lower(row, column) * vector[row];
    }
  }
  if (first_paired == size) return;
  const double* columns = lower.column(first);
  Pair sums[4], factors[4];
  for (int c = 0; c < 4; ++c) sums[c].setZero(), factors[c].setConstant(vector[first + c]);
  for (std::size_t row = first_paired; row < size; row += 2) {
    const Pair values = Pair::Map(vector + row);
    Pair total = Pair::Map(out + row);
    for (int c = 0; c < 4; ++c) {
      const Pair entries = Pair::Map(columns + c * size + row);
      sums[c] += entries * values;
      total += entries * factors[c];
    }
    Pair::Map(out + row) = total;
  }
  for (int c = 0; c < 4; ++c) out[first + c] += sums[c].sum();
}

}  // namespace

MatrixView MatrixView::transpose() const {
  MatrixView transposed = *this;
  std::swap(transposed.row_count, transposed.column_count);
  std::swap(transposed.row_stride, transposed.column_stride);
  return transposed;
}

PackedOperand::PackedOperand(MatrixView right)
    : column_count_(right.column_count),
      panels_(round_up(right.row_count, kPanelDepth) / kPanelDepth) {
  for (std::size_t i = 0; i < panels_.size(); ++i)
    pack_columns(panels_[i], right.transpose(), i * kPanelDepth);
}

Matrix PackedOperand::multiply_left(MatrixView left, const Execution& execution) const {
  Matrix product(left.row_count, column_count_);
  DensePanel panel;
  for (std::size_t i = 0; i < panels_.size(); ++i) {
    pack_columns(panel, left, i * kPanelDepth);
    panel.multiply(panels_[i], 1, product.column(0), product.rows(), execution);
  }
  return product;
}

void add_outer_products(Matrix& lower, double scale, MatrixView factor,
                        const Execution& execution) {
  DensePanel panel;
  for (std::size_t first = 0; first < factor.column_count; first += kPanelDepth) {
    pack_columns(panel, factor, first);
    panel.multiply(panel, scale, lower.column(0), lower.rows(), execution);
  }
}

void copy_rows(MatrixView source, Matrix& destination, std::size_t first_row) {
  for (std::size_t top = 0; top < source.row_count; top += kCopyTileSize)
    for (std::size_t column = 0; column < source.column_count; ++column)
      for (std::size_t row = top; row < std::min(top + kCopyTileSize, source.row_count); ++row)
        destination(first_row + row, column) =
            source.data[row * source.row_stride + column * source.column_stride];
}

Matrix transpose_matrix(const Matrix& matrix) {
  Matrix transposed(matrix.columns(), matrix.rows());
  copy_rows(MatrixView(matrix).transpose(), transposed);
  return transposed;
}

void symmetrize_matrix(Matrix& lower) {
  for (std::size_t top = 0; top < lower.rows(); top += kCopyTileSize)
    for (std::size_t column = top; column < lower.rows(); ++column)
      for (std::size_t row = top; row < std::min(top + kCopyTileSize, column); ++row)
        lower(row, column) = lower(column, row);
}

Matrix copy_symmetric_column(const Matrix& lower, std::size_t index) {
  Matrix column(lower.rows(), 1);
  for (std::size_t i = 0; i < lower.rows(); ++i)
    column(i, 0) = lower(std::max(i, index), std::min(i, index));
  return column;
}

Matrix multiply_symmetric(const Matrix& lower, const Matrix& vectors, const Execution& execution) {
  const std::size_t size = lower.rows(), count = vectors.columns();
  const std::size_t task_count = std::min(kMaxSymmetricTasks, 1 + size / kSymmetricTaskColumns);
  Matrix partial_sums(size, count * task_count);
  parallel_for(execution, task_count, 1, multiply_sizes(size, size, count) / 4,
               [&](std::size_t task, std::size_t) {
                 for (std::size_t first = 4 * task; first < size; first += 4 * task_count)
                   for (std::size_t v = 0; v < count; ++v)
                     add_four_columns(lower, first, vectors.column(v),
                                      partial_sums.column(task * count + v));
               });
  Matrix product(size, count);
  for (std::size_t i = 0; i < partial_sums.columns(); ++i)
    map_to_eigen(product).col(i % count) += map_to_eigen(partial_sums).col(i);
  return product;
}

// For one unit vector q and u = A q - q (q' A q) / 2, P A P = A - q u' - u q'.
void project_out(Matrix& lower, const Matrix& basis, const Execution& execution) {
  const std::size_t size = lower.rows();
  for (std::size_t i = 0; i < basis.columns(); ++i) {
    const auto q = map_to_eigen(basis).col(i);
    Matrix product = multiply_symmetric(lower, Matrix(basis.column(i), size, 1), execution);
    auto u = map_to_eigen(product).col(0);
    u -= q.dot(u) / 2 * q;
    for (std::size_t j = 0; j < size; ++j)
      map_to_eigen(lower).col(j).tail(size - j) -=
          u[j] * q.tail(size - j) + q[j] * u.tail(size - j);
  }
}

}  // namespace juntas::detail
