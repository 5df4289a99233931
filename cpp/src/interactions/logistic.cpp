#include "interactions/logistic.hpp"

#include <algorithm>
#include <cmath>

#include "common/tasks.hpp"
#include "polynomial/eigen.hpp"

namespace juntas::detail {
namespace {

constexpr int kMaxNewtonSteps = 50, kMaxStepHalvings = 30;
// Newton's method has converged when a step lowers the deviance by less than this.
constexpr double kDevianceTolerance = 1e-7;
// Log odds are clamped to this magnitude, so that the working residuals stay finite.
constexpr double kMaxLogOdds = 30;
// With more variables than this, the Hessian costs far more than the gradient. It is then reused
// while each step's gain in deviance is at most kHessianReuseRatio times the previous gain.
constexpr std::size_t kHessianReuseVariables = 16;
constexpr double kHessianReuseRatio = 0.01;

}  // namespace

LogisticFit::LogisticFit(const Values& outcomes, Values counts, Values initial_log_odds,
                         const std::vector<Values>& fixed, const CellDesign& design,
                         const Execution& execution)
    : weights(outcomes.size()),
      residuals(outcomes.size()),
      log_odds(std::move(initial_log_odds)),
      outcomes_(outcomes),
      counts_(std::move(counts)),
      fixed_(fixed),
      design_(design),
      execution_(execution) {
  linearize();
}

void LogisticFit::linearize() {
  deviance = 0;
  for (std::size_t row = 0; row < log_odds.size(); ++row) {
    const double sign = 2 * outcomes_[row] - 1, margin = sign * log_odds[row];
    const double error_odds = std::exp(-std::clamp(margin, -kMaxLogOdds, kMaxLogOdds));
    weights[row] = counts_[row] * error_odds / ((1 + error_odds) * (1 + error_odds));
    residuals[row] = sign * (1 + error_odds);
    deviance += 2 * counts_[row] * std::max(std::log1p(error_odds), -margin);
  }
}

SequentialFit LogisticFit::solve_newton_step(std::size_t term_count, bool reuse_hessian) {
  const std::size_t target = fixed_.size();
  if (reuse_hessian && moments_ && target > kHessianReuseVariables) {
    const Eigen::VectorXd gradients = map_to_eigen(weights).cwiseProduct(map_to_eigen(residuals));
    parallel_for(execution_, target, 8, multiply_sizes(target, weights.size()),
                 [&](std::size_t first, std::size_t end) {
                   for (std::size_t v = first; v < end; ++v)
                     moments_->variables(target, v) = gradients.dot(map_to_eigen(fixed_[v]));
                 });
    map_to_eigen(moments_->cell_variable).row(target).setZero();
    for (std::size_t row = 0; row < weights.size(); ++row)
      moments_->cell_variable(target, design_.row_cells[row]) += gradients[row];
  } else {
    std::vector<const Values*> variables;
    for (const Values& variable : fixed_) variables.push_back(&variable);
    variables.push_back(&residuals);
    moments_ = compute_weighted_moments(variables, weights, design_, execution_);
  }
  return moments_->fit(make_index_range(target), design_, term_count, target);
}

double LogisticFit::compute_standard_error(std::size_t term_count) {
  return 1 / solve_newton_step(term_count, false).get_pivot(fixed_.size() + term_count - 1);
}

double LogisticFit::optimize(std::size_t term_count) {
  double coefficient_change = 0, gain = 0, previous_gain = deviance / 10;
  for (int step = 0; step < kMaxNewtonSteps; ++step) {
    const Values coefficients =
        solve_newton_step(term_count, gain <= kHessianReuseRatio * previous_gain)
            .solve_coefficients(fixed_.size() + term_count);
    const Values cell_steps =
        design_.evaluate_terms(coefficients.data() + fixed_.size(), term_count);
    Values direction(log_odds.size());
    for (std::size_t row = 0; row < direction.size(); ++row)
      direction[row] = cell_steps[design_.row_cells[row]];
    add_linear_combination(fixed_, coefficients, 1, direction);

    const Values start = log_odds;
    const double start_deviance = deviance;
    double step_size = 2;
    for (int halving = 0; halving < kMaxStepHalvings; ++halving) {
      step_size /= 2;
      for (std::size_t row = 0; row < direction.size(); ++row)
        log_odds[row] = start[row] + step_size * direction[row];
      linearize();
      if (!(deviance > start_deviance + kDevianceTolerance)) break;
    }
    coefficient_change += step_size * coefficients.back();
    if (step > 0) previous_gain = gain;
    gain = start_deviance - deviance;
    if (gain < kDevianceTolerance) break;
  }
  return coefficient_change;
}

}  // namespace juntas::detail
