// Least squares on monomials: Algorithm 1 of Heidari and Szpankowski, and Yamaguchi's GFAA.
#pragma once

#include <vector>

#include "juntas/design.hpp"

namespace juntas {

/// The method for the normal equations. All give the same solution, up to rounding error.
enum class Solver {
  automatic,  ///< the smaller of primal and dual
  primal,     ///< factors a terms x terms matrix
  dual,       ///< factors a rows x rows matrix
  iterative,  ///< conjugate gradients, with no matrix
};

struct FitOptions {
  /// The penalty on the squared coefficients, excluding the constant. With 0, the result is the
  /// minimum-norm least-squares solution, whether or not the terms are independent.
  double ridge = 0;
  Solver solver = Solver::automatic;
  /// Other rows of the same columns, labelled or not, to estimate the Gram matrix from.
  const Variables* gram_rows = nullptr;
  Execution execution;
  /// The weight of each row's squared error. Empty means 1. Incompatible with `gram_rows`.
  std::vector<double> weights = {};
};

/// Predicts design.times(coefficients).
struct Fit {
  Matrix coefficients;    ///< terms x targets
  bool converged = true;  ///< false if the iterative solver reached its iteration limit
};

/// Fits each column of `targets`, which has one row per row of the design. Factoring an s x s
/// matrix takes 8 s^2 bytes, or 2.25 times that for dependent terms, and O(s^3) time. Bad arguments
/// throw std::invalid_argument.
Fit least_squares(const Design& design, const Matrix& targets, const FitOptions& options = {});

/// Predicts polynomial_kernel(new rows, training rows) * weights + intercepts.
struct KernelFit {
  Matrix weights;  ///< rows x targets
  std::vector<double> intercepts;
};

/// The same fit on all monomials up to `degree`, in time independent of their number.
KernelFit kernel_least_squares(const Variables& variables, int degree, const Matrix& targets,
                               double ridge = 0, const Execution& execution = {},
                               const std::vector<double>& weights = {});

}  // namespace juntas
