// Blocked Cholesky factorisations on the dispatched kernel. L denotes the lower triangular factor.
#pragma once

#include <stdexcept>
#include <vector>

#include "juntas/design.hpp"

namespace juntas::detail {

// A ridge above this fraction of the largest diagonal entry makes a Gram matrix safely definite.
constexpr double kMinRelativeRidge = 1e-9;

struct NotPositiveDefinite : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
};

// Replaces the lower triangle of a positive definite matrix by L, or throws NotPositiveDefinite.
void factor_definite(Matrix& matrix, const Execution& execution);

struct Pivoting {
  std::vector<std::size_t> order;  // the original index of each row of L
  std::size_t rank;
};

// The same for a semidefinite matrix, whose L has `rank` columns. It stops once every remaining
// diagonal entry is at most `tolerance` times its entry of `scales`.
Pivoting factor_with_pivots(Matrix& matrix, const std::vector<double>& scales, double tolerance,
                            const Execution& execution);

// For such a factor, column j expresses row rank + j as a combination of the first `rank` rows.
Matrix compute_dependence(const Matrix& factor, std::size_t rank, const Execution& execution);

// vector = inverse(L L') * vector, where L is the leading block of `factor` with `size` rows.
void solve_factored(const Matrix& factor, double* vector, std::size_t size);

// rows = rows * inverse(L)', where L is the leading block of `factor` with rows.columns() rows.
void solve_rows(Matrix& rows, const Matrix& factor, const Execution& execution);

// Returns the upper triangular inverse(L)'.
Matrix invert_transposed_factor(const Matrix& factor, const Execution& execution);

}  // namespace juntas::detail
