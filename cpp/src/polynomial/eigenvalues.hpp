// Eigenvalues of symmetric matrices: dense ones, and operators by the Lanczos method.
#pragma once

#include <functional>
#include <vector>

#include "juntas/regression.hpp"

namespace juntas::detail {

// Implements Eigensolver, by `options.eigensolver` if it is set.
std::vector<double> diagonalize_matrix(Matrix& lower, const RegressionOptions& options);

// Runs one Lanczos iteration per start vector, without reorthogonalisation. All runs share each
// call of the operator.
class Lanczos {
 public:
  using Operator = std::function<Matrix(const Matrix&)>;

  // The Gauss quadrature start' * f(A) * start ~ sum of weights[i] * f(nodes[i]).
  struct Quadrature {
    std::vector<double> nodes, weights;
    double max_node_residual;  // the residual norm of the largest Ritz value
  };

  // `multiply` applies a positive semidefinite matrix A to each column.
  Lanczos(Operator multiply, Matrix start_vectors);

  void advance(int step_count);
  Quadrature compute_quadrature(std::size_t run_index) const;

 private:
  struct Run {
    std::vector<double> diagonal, subdiagonal;
    double start_norm = 0, max_diagonal = 0;
    bool is_exact = false;  // the Krylov space is invariant
  };

  Operator multiply_;
  Matrix current_, previous_;
  std::vector<Run> runs_;
};

}  // namespace juntas::detail
