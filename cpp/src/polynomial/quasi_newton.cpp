#include "polynomial/quasi_newton.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <limits>
#include <utility>

#include "common/tasks.hpp"
#include "polynomial/costs.hpp"
#include "polynomial/pseudoinverse.hpp"
#include "polynomial/validation.hpp"

namespace juntas::detail {
namespace {

using Eigen::ArrayXd;
using Eigen::VectorXd;

constexpr std::size_t kHistorySize = 10, kConvergenceWindow = 5;
constexpr int kMaxSteps = 2000, kMaxHalvings = 30;
constexpr double kSufficientDecrease = 1e-4;
// A preconditioner is used for at least this many steps, and a diagonal one for at most this many.
constexpr double kMinSteps = 10, kMaxDiagonalSteps = 50;
// This fraction of the largest curvature is added to each, which bounds steps in flat directions.
constexpr double kDamping = 2e-9;
// A loss per row below this is an exact fit of standardised targets.
constexpr double kExactFit = 1e-7;
constexpr double kRowCycles = 30, kMultiplicationsPerCycle = 8;

ArrayXd sum_over_rows(const Design& design, const ArrayXd& weights, const Execution& execution) {
  return map_to_eigen(design.transposed_times(Matrix(weights.data(), design.rows(), 1), execution))
      .col(0);
}

// A step, the resulting change in the gradient, and their inner product.
struct Secant {
  VectorXd step, change;
  double product;
};

}  // namespace

class QuasiNewton::Preconditioner {
 public:
  Preconditioner(const QuasiNewton& owner, const LinkLoss& loss, double ridge, bool is_full)
      : constant_(loss.constant()) {
    const ArrayXd curvatures = loss.compute_curvatures() + std::numeric_limits<float>::min();
    diagonal_ = owner.sum_term_squares(curvatures);
    require_no_overflow(diagonal_.allFinite());
    const double total = curvatures.sum();
    const double diagonal_shift =
        loss.compute_penalty(ridge) + kDamping * std::max(diagonal_.maxCoeff(), total);
    if (is_full) {
      Matrix hessian = owner.design_.weighted_gram(
          {curvatures.data(), curvatures.data() + curvatures.size()}, owner.execution_);
      map_to_eigen(hessian).diagonal().array() += diagonal_shift;
      if (constant_) hessian(*constant_, *constant_) = total * (1 + kDamping);
      inverse_.emplace(std::move(hessian), diagonal_shift, owner.execution_);
      return;
    }
    // The terms are centred, since a term that is rarely 0 is nearly collinear with the constant.
    means_ = ArrayXd::Zero(diagonal_.size());
    if (constant_) means_ = sum_over_rows(owner.design_, curvatures, owner.execution_) / total;
    diagonal_ = (diagonal_ - total * means_.square()).max(0.0) + diagonal_shift;
    if (constant_) diagonal_[*constant_] = total, means_[*constant_] = 0;
  }

  VectorXd solve(const VectorXd& gradient) const {
    if (inverse_) {
      Matrix vector(gradient.data(), gradient.size(), 1);
      inverse_->apply(vector);
      return map_to_eigen(vector).col(0);
    }
    if (!constant_) return gradient.array() / diagonal_;
    VectorXd step = (gradient.array() - gradient[*constant_] * means_) / diagonal_;
    step[*constant_] -= step.dot(means_.matrix());
    return step;
  }

  // The two-loop recursion of L-BFGS.
  VectorXd compute_direction(VectorXd gradient, const std::deque<Secant>& secants) {
    std::vector<double> alphas(secants.size());
    for (std::size_t i = secants.size(); i-- > 0;) {
      alphas[i] = secants[i].step.dot(gradient) / secants[i].product;
      gradient -= alphas[i] * secants[i].change;
    }
    VectorXd step = solve(gradient);
    if (!inverse_ && !secants.empty())
      step *= secants.back().product / secants.back().change.dot(solve(secants.back().change));
    for (std::size_t i = 0; i < secants.size(); ++i)
      step += (alphas[i] - secants[i].change.dot(step) / secants[i].product) * secants[i].step;
    return -step;
  }

 private:
  std::optional<std::size_t> constant_;
  ArrayXd diagonal_, means_;
  std::optional<Pseudoinverse> inverse_;
};

QuasiNewton::QuasiNewton(const Design& design, double max_bytes, const Execution& execution)
    : design_(design), execution_(execution) {
  if (design.has_reals() || (design.has_negatives() && design.has_zeros()))
    squared_.emplace(squared_variables_.emplace(design.variables().squared()), design.terms());
  const std::size_t size = design.size();
  const double factorisation = estimate_weighted_gram_cycles(design) +
                               multiply_sizes(size, size, size) / 6 / kMultiplicationsPerCycle;
  steps_per_factorisation_ = multiply_sizes(size, size, sizeof(double)) > max_bytes
                                 ? std::numeric_limits<double>::infinity()
                                 : factorisation / (2 * design.product_cycles() +
                                                    multiply_sizes(kRowCycles, design.rows()));
}

ArrayXd QuasiNewton::sum_term_squares(const ArrayXd& weights) const {
  if (!squared_ && design_.has_negatives()) return ArrayXd::Constant(design_.size(), weights.sum());
  return sum_over_rows(squared_ ? *squared_ : design_, weights, execution_);
}

bool QuasiNewton::minimize_loss(LinkLoss& loss, double ridge, double tolerance, bool is_final,
                                VectorXd& coefficients) const {
  VectorXd gradient, next_gradient;
  std::deque<double> losses{loss.evaluate(coefficients, ridge, gradient)};
  require_no_overflow(std::isfinite(losses[0]));
  const double negligible = kExactFit * loss.weights().sum();
  const bool is_always_full = steps_per_factorisation_ <= (is_final ? kMaxSteps : kMinSteps);
  std::optional<Preconditioner> preconditioner;
  std::deque<Secant> secants;
  for (int steps = 0, renewal = 0; steps < kMaxSteps; ++steps) {
    if (steps == renewal) {
      const bool is_full = is_always_full || steps >= steps_per_factorisation_;
      preconditioner.emplace(*this, loss, ridge, is_full);
      if (is_full) secants.clear();
      renewal += static_cast<int>(std::clamp<double>(steps_per_factorisation_, kMinSteps,
                                                     is_full ? kMaxSteps : kMaxDiagonalSteps));
    }
    VectorXd step = preconditioner->compute_direction(gradient, secants);
    double next = 0;
    for (int halvings = 0;; ++halvings, step /= 2) {
      next = loss.evaluate(coefficients + step, ridge, next_gradient);
      if (next <= losses.back() + kSufficientDecrease * std::min(0.0, gradient.dot(step))) break;
      if (halvings < kMaxHalvings) continue;
      loss.evaluate(coefficients, ridge, gradient);  // the line search failed at rounding precision
      return true;
    }
    coefficients += step;
    const double predicted_decrease = -gradient.dot(step);
    VectorXd change = next_gradient - gradient;
    gradient.swap(next_gradient);
    if (const double product = step.dot(change); product > 0)
      secants.push_back({std::move(step), std::move(change), product});
    if (secants.size() > kHistorySize) secants.pop_front();

    const double min_decrease = tolerance * (next + negligible);
    losses.push_back(next);
    if (predicted_decrease <= std::numeric_limits<double>::epsilon() * (next + negligible))
      return true;
    if (losses.size() <= kConvergenceWindow) continue;
    if (losses.front() - next <= min_decrease) return true;
    losses.pop_front();
  }
  return false;
}

}  // namespace juntas::detail
