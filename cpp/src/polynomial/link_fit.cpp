#include "polynomial/link_fit.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <random>
#include <utility>

#include "common/require.hpp"
#include "polynomial/quasi_newton.hpp"
#include "polynomial/terms.hpp"
#include "polynomial/validation.hpp"

namespace juntas {
namespace {

using namespace detail;
using Eigen::ArrayXd;
using Eigen::VectorXd;

constexpr int kFoldCount = 5;
constexpr Eigen::Index kSufficientHeldOutRows = 10'000;
// Relative loss tolerances of a cross-validation fit and of the final fit.
constexpr double kTrialTolerance = 1e-3, kFinalTolerance = 1e-6;
// The ridge decreases in half decades, between these multiples of the mean sum of squares of a
// term.
constexpr double kMaxRelativeRidge = 10, kMinPathRidge = 1e-8;
// Below this multiple, a step fails unless it reduces the error by this fraction.
constexpr double kWeakRidge = 0.01, kMinStepGain = 1e-3;
// The sigmoid must lower the held-out error by this many standard errors, and by this fraction.
constexpr double kMinGainZScore = 2, kMinLinkGain = 0.01;

// Returns each row's fold. Groups are assigned in random permutations of the folds, identically on
// every platform.
Eigen::ArrayXi assign_folds(const std::vector<int>& groups, const ArrayXd& weights) {
  std::vector<std::pair<int, Eigen::Index>> members;
  for (Eigen::Index row = 0; row < weights.size(); ++row)
    if (weights[row] > 0)
      members.emplace_back(groups.empty() ? static_cast<int>(row) : groups[row], row);
  if (!groups.empty()) std::sort(members.begin(), members.end());
  std::mt19937 random;
  int order[kFoldCount] = {}, group_index = -1;
  std::iota(order, order + kFoldCount, 0);
  Eigen::ArrayXi folds = Eigen::ArrayXi::Constant(weights.size(), -1);
  for (std::size_t i = 0; i < members.size(); ++i) {
    if (i == 0 || members[i].first != members[i - 1].first) {
      const int position = ++group_index % kFoldCount;
      std::swap(order[position], order[position + random() % (kFoldCount - position)]);
    }
    folds[members[i].second] = order[group_index % kFoldCount];
  }
  return folds;
}

struct Trial {
  double ridge = 0;
  ArrayXd errors;         // the weighted squared error of each held-out row; 0 for other rows
  VectorXd coefficients;  // of one fold, as the starting point of the final fit
};

class CrossValidation {
 public:
  CrossValidation(const Design& design, const ArrayXd& targets, const ArrayXd& weights,
                  const QuasiNewton& optimiser, const LinkOptions& options)
      : design_(design),
        targets_(targets),
        weights_(weights),
        optimiser_(optimiser),
        execution_(options.execution),
        folds_(assign_folds(options.groups, weights)),
        held_out_(ArrayXd::Zero(weights.size())),
        scale_(optimiser.sum_term_squares(weights).mean()) {
    for (int fold = 0; fold < kFoldCount && (held_out_ > 0).count() < kSufficientHeldOutRows;
         ++fold)
      if ((folds_ == fold).any() && (folds_ >= 0 && folds_ != fold).any()) {
        used_folds_.push_back(fold);
        held_out_ = (folds_ == fold).select(weights, held_out_);
      }
  }

  bool has_folds() const { return !used_folds_.empty(); }

  // Each fit is warm-started from that of the previous, stronger ridge.
  Trial find_best_ridge(Link link, std::optional<double> fixed_ridge) const {
    std::vector<LinkLoss> losses;
    std::vector<VectorXd> coefficients;
    losses.reserve(used_folds_.size());
    for (const int fold : used_folds_) {
      losses.emplace_back(design_, targets_, (folds_ == fold).select(0, weights_), link,
                          execution_);
      coefficients.push_back(losses.back().make_initial_coefficients());
    }
    const double terms_per_row = static_cast<double>(design_.size()) / weights_.sum();
    double ridge = fixed_ridge.value_or(kMaxRelativeRidge * scale_ * std::max(1.0, terms_per_row));
    Trial best;
    for (int failures = 0; failures < 2; ridge /= std::sqrt(10)) {
      ArrayXd errors = ArrayXd::Zero(weights_.size());
      for (std::size_t i = 0; i < used_folds_.size(); ++i) {
        optimiser_.minimize_loss(losses[i], ridge, kTrialTolerance, false, coefficients[i]);
        errors = (folds_ == used_folds_[i])
                     .select(weights_ * losses[i].compute_residuals().square(), errors);
      }
      const double gain = best.errors.size() ? 1 - errors.sum() / best.errors.sum() : 1;
      failures = gain > (ridge < kWeakRidge * scale_ ? kMinStepGain : 0) ? 0 : failures + 1;
      if (gain > 0) best = {ridge, std::move(errors), coefficients[0]};
      if (fixed_ridge || ridge <= kMinPathRidge * scale_) break;
    }
    return best;
  }

  bool is_significantly_better(const Trial& trial, const Trial& other) const {
    const ArrayXd gains = other.errors - trial.errors;
    const double gain = gains.sum(), rows = static_cast<double>((held_out_ > 0).count());
    const double variance = gains.square().sum() - gain * gain / rows;
    return gain > kMinLinkGain * other.errors.sum() &&
           gain * gain > kMinGainZScore * kMinGainZScore * variance;
  }

  double compute_r2(const Trial& trial) const {
    const double mean = (held_out_ * targets_).sum() / held_out_.sum();
    const double total = (held_out_ * (targets_ - mean).square()).sum();
    return total > 0 ? 1 - trial.errors.sum() / total : 0;
  }

 private:
  const Design& design_;
  const ArrayXd &targets_, &weights_;
  const QuasiNewton& optimiser_;
  const Execution& execution_;
  const Eigen::ArrayXi folds_;
  std::vector<int> used_folds_;
  ArrayXd held_out_;  // the weights of the rows in `used_folds_`
  const double scale_;
};

}  // namespace

void detail::validate_link_problem(const Design& design, const Matrix& targets,
                                   const LinkOptions& options) {
  require_argument(targets.columns() == 1, "targets has ", targets.columns(),
                   " columns; a link needs 1");
  validate_problem(design.rows(), targets, options.ridge.value_or(0), options.weights);
  validate_groups(design.rows(), options.groups);
}

LinkFit detail::fit_by_lbfgs(const Design& design, const Matrix& targets,
                             const LinkOptions& options) {
  validate_link_problem(design, targets, options);
  ArrayXd weights = ArrayXd::Ones(design.rows());
  if (!options.weights.empty()) weights = map_to_eigen(options.weights);
  const double mean_weight = weights.sum() / static_cast<double>((weights > 0).count());
  weights /= mean_weight;
  // Without a constant term, the identity link cannot represent a shift of the targets.
  const std::optional<std::size_t> constant = find_constant(design.terms());
  ArrayXd standardized = map_to_eigen(targets).col(0);
  const double centre = constant ? (weights * standardized).sum() / weights.sum() : 0;
  double std_dev = std::sqrt((weights * (standardized - centre).square()).sum() / weights.sum());
  if (std_dev == 0) std_dev = 1;
  standardized = (standardized - centre) / std_dev;

  LinkFit fit;
  fit.link = options.link == Link::sigmoid ? Link::sigmoid : Link::identity;
  const QuasiNewton optimiser(design, options.max_bytes, options.execution);
  std::optional<double> ridge;
  if (options.ridge) ridge = *options.ridge / mean_weight;
  Trial chosen{ridge.value_or(1), {}, {}};
  if (!ridge || options.validate || options.link == Link::automatic) {
    const CrossValidation validation(design, standardized, weights, optimiser, options);
    if (validation.has_folds()) {
      chosen = validation.find_best_ridge(fit.link, ridge);
      if (options.link == Link::automatic) {
        Trial other = validation.find_best_ridge(Link::sigmoid, ridge);
        if (validation.is_significantly_better(other, chosen))
          fit.link = Link::sigmoid, chosen = std::move(other);
      }
      fit.held_out_r2 = validation.compute_r2(chosen);
    }
  }

  if (options.link == Link::automatic && fit.link == Link::identity) return fit;

  LinkLoss loss(design, standardized, weights, fit.link, options.execution);
  VectorXd coefficients = std::move(chosen.coefficients);
  if (coefficients.size() == 0) {
    coefficients = loss.make_initial_coefficients();
    optimiser.minimize_loss(loss, chosen.ridge, kTrialTolerance, false, coefficients);
  }
  fit.converged = optimiser.minimize_loss(loss, chosen.ridge, kFinalTolerance, true, coefficients);
  fit.ridge = options.ridge.value_or(chosen.ridge * mean_weight);
  if (fit.link == Link::identity) {
    coefficients *= std_dev;
    if (constant) coefficients[*constant] += centre;
  } else {
    fit.floor = centre + std_dev * loss.floor();
    fit.ceiling = fit.floor + std_dev * loss.height();
    // A decreasing sigmoid of p is an increasing sigmoid of -p.
    if (fit.ceiling < fit.floor) std::swap(fit.floor, fit.ceiling), coefficients *= -1;
  }
  fit.coefficients = Matrix(coefficients.data(), design.size(), 1);
  return fit;
}

}  // namespace juntas
