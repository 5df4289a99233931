// The penalised squared error of a polynomial through a link, as a function of its coefficients.
#pragma once

#include "juntas/link.hpp"
#include "polynomial/eigen.hpp"

namespace juntas::detail {

// Variable projection: for fixed coefficients, the optimal floor and height of the sigmoid solve
// two linear equations, so they are recomputed at each point and hidden from the optimiser.
class LinkLoss {
 public:
  // The targets must be standardised, and the nonzero weights must average about 1.
  LinkLoss(const Design& design, const Eigen::ArrayXd& targets, Eigen::ArrayXd weights, Link link,
           const Execution& execution);

  // A constant polynomial that predicts the mean.
  Eigen::VectorXd make_initial_coefficients() const;
  // Returns half the loss. It also sets `gradient` and the state that the members below read.
  double evaluate(const Eigen::VectorXd& coefficients, double ridge, Eigen::VectorXd& gradient);

  double floor() const { return floor_; }
  double height() const { return height_; }
  Eigen::ArrayXd compute_residuals() const { return targets_ - floor_ - height_ * activations_; }
  // The Gauss-Newton Hessian is Phi' * diag(curvatures) * Phi + penalty, with no penalty on the
  // constant.
  Eigen::ArrayXd compute_curvatures() const;
  double compute_penalty(double ridge) const;

  const Design& design() const { return design_; }
  const Eigen::ArrayXd& weights() const { return weights_; }
  std::optional<std::size_t> constant() const { return constant_; }

 private:
  void fit_sigmoid(const Matrix& latent, double anchor, double ridge_on_height);

  const Design& design_;
  const Eigen::ArrayXd& targets_;
  const Eigen::ArrayXd weights_;
  const bool is_sigmoid_;
  const Execution& execution_;
  const std::optional<std::size_t> constant_;
  double total_weight_, target_sum_, min_target_, max_target_;
  double floor_ = 0, height_ = 1;
  Eigen::ArrayXd
      activations_;     // the sigmoid's values in [0, 1], or the latent values for the identity
  Matrix derivatives_;  // the derivative of the loss by each latent value
};

}  // namespace juntas::detail
