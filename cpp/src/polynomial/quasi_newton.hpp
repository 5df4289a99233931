// Minimises a LinkLoss by L-BFGS.
#pragma once

#include "polynomial/link_loss.hpp"

namespace juntas::detail {

// L-BFGS is preconditioned by the Gauss-Newton Hessian. Its diagonal is cheap, and its Cholesky
// factor needs fewer iterations. The diagonal is used until its iterations have cost as much as a
// factorisation, and each factor is renewed after the same cost.
class QuasiNewton {
 public:
  QuasiNewton(const Design& design, double max_bytes, const Execution& execution);
  QuasiNewton(const QuasiNewton&) = delete;
  QuasiNewton& operator=(const QuasiNewton&) = delete;

  // Updates `coefficients` until a few iterations reduce the loss by less than the fraction
  // `tolerance`, and returns whether it converged. `loss` is left evaluated at the result.
  //
  // The loss is nearly flat where terms are dependent, as a column's indicators are. Predictions do
  // not depend on those directions. With `is_final`, the coefficients converge in them too.
  bool minimize_loss(LinkLoss& loss, double ridge, double tolerance, bool is_final,
                     Eigen::VectorXd& coefficients) const;

  // Each term's sum of squares over weighted rows.
  Eigen::ArrayXd sum_term_squares(const Eigen::ArrayXd& weights) const;

 private:
  class Preconditioner;

  const Design& design_;
  const Execution& execution_;
  std::optional<Variables> squared_variables_;
  std::optional<Design> squared_;
  double steps_per_factorisation_;
};

}  // namespace juntas::detail
