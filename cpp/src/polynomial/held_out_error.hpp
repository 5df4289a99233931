// The held-out error under many ridges at once, without a fit for each.
#pragma once

#include "polynomial/regression.hpp"

namespace juntas::detail {

// Whether exact leave-one-out is affordable. Otherwise generalised cross-validation estimates it.
bool uses_leave_one_out(const Regression& regression, Solver solver);

// For each ridge, the sum over the rows of `importance` * weight * squared leave-one-out residual.
// `solver` is Solver::primal or Solver::dual.
Eigen::ArrayXd compute_leave_one_out_errors(const Regression& regression, Solver solver,
                                            const Eigen::ArrayXd& ridges,
                                            const Eigen::VectorXd& importance);

// An estimate of the same with an importance of 1, which gives every row the mean leverage. Errors
// of ridges far below the best one may be overestimated.
Eigen::ArrayXd estimate_gcv_errors(const Regression& regression, Solver solver,
                                   const Eigen::ArrayXd& ridges);

}  // namespace juntas::detail
