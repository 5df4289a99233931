// Quantities that are derived from a Regression.
#pragma once

#include "juntas/regression.hpp"
#include "polynomial/eigen.hpp"

namespace juntas::detail {

inline constexpr char kFewerTermsAdvice[] =
    "set max_terms for a sparse fit, lower the degree, use fewer columns";

// The row weights, which are all 1 if `weights` is empty.
Eigen::VectorXd expand_weights(const std::vector<double>& weights, std::size_t row_count);
inline Eigen::VectorXd get_weights(const Regression& regression) {
  return expand_weights(regression.options().weights, regression.row_count());
}
Matrix scale_rows(Matrix matrix, const Eigen::VectorXd& scales);

// Subtracts from each column its mean under `weights`. A constant column becomes exactly 0.
Matrix center_columns(Matrix matrix, const Eigen::VectorXd& weights);
// The weighted sum of squares of all columns.
double sum_squares(const Matrix& matrix, const Eigen::VectorXd& weights);
// The weighted sum of squares of the centred targets.
double compute_total_squares(const Regression& regression);

std::optional<std::size_t> find_constant(const Regression& regression);

// The lower triangle of Phi' W Phi. With `gram_rows` it is estimated from those rows.
Matrix compute_gram(const Regression& regression);
// The lower triangle of S Phi Phi' S, where S = diag(row_scales).
Matrix compute_row_gram(const Regression& regression, const Eigen::VectorXd& row_scales);

// The targets minus the fit's predictions, after the link.
Matrix compute_residuals(const Regression& regression, const PolynomialFit& fit);

// The regression on the constant and those other terms that have at most `degree` factors.
Regression limit_degree(const Regression& regression, int degree, Matrix targets,
                        RegressionOptions options);

}  // namespace juntas::detail
