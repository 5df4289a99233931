// Matrix products on the dispatched kernel, and operations on symmetric matrices.
#pragma once

#include <vector>

#include "polynomial/dense_panel.hpp"

namespace juntas::detail {

// A read-only view whose entry (row, column) is data[row * row_stride + column * column_stride].
struct MatrixView {
  MatrixView(const Matrix& matrix)
      : data(matrix.column(0)),
        row_count(matrix.rows()),
        column_count(matrix.columns()),
        column_stride(matrix.rows()) {}
  MatrixView transpose() const;

  const double* data;
  std::size_t row_count, column_count, row_stride = 1, column_stride;
};

// The right operand of several products, packed once.
class PackedOperand {
 public:
  explicit PackedOperand(MatrixView right);
  // Returns left * right.
  Matrix multiply_left(MatrixView left, const Execution& execution) const;

 private:
  std::size_t column_count_;
  std::vector<DensePanel> panels_;
};

// lower += scale * factor * factor', in the lower triangle only.
void add_outer_products(Matrix& lower, double scale, MatrixView factor, const Execution& execution);

// Copies `source` to the rows of `destination` from `first_row` on.
void copy_rows(MatrixView source, Matrix& destination, std::size_t first_row = 0);
Matrix transpose_matrix(const Matrix& matrix);

// Copies the lower triangle to the upper one.
void symmetrize_matrix(Matrix& lower);
// One whole column of the symmetric matrix.
Matrix copy_symmetric_column(const Matrix& lower, std::size_t index);

// Returns A * vectors, where the symmetric A is given by its lower triangle.
Matrix multiply_symmetric(const Matrix& lower, const Matrix& vectors, const Execution& execution);

// A = P * A * P, where P = I - basis * basis' and the columns of `basis` are orthonormal.
void project_out(Matrix& lower, const Matrix& basis, const Execution& execution);

}  // namespace juntas::detail
