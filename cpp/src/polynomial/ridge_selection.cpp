#include "polynomial/ridge_selection.hpp"

#include <algorithm>
#include <cmath>

#include "polynomial/held_out_error.hpp"

namespace juntas::detail {
namespace {

using Eigen::ArrayXd;
using Eigen::VectorXd;

// A weaker ridge is accepted if it gains this many times as much on replicates as it loses on new
// rows.
constexpr double kMinReplicateGainRatio = 15;
// If the rows were sampled from a few groups, this many future rows are replicates per new row.
constexpr double kReplicatesPerNewRow = 5;
// Such a sample has fewer groups than this, or a median group size above this.
constexpr double kMaxSampledGroups = 30, kMinSampledGroupSize = 20;
// Sampled group sizes have a variance of at least their mean. Planned replicates vary less.
constexpr double kMaxPlannedDispersion = 0.5;
// The ridge of a scan without replicates, as a fraction of the median row weight.
constexpr double kScanRidgeFraction = 1e-6;

// Half decades from 1e-6 to 100 times the total weight, or beyond if terms outnumber rows.
ArrayXd list_ridge_candidates(const Regression& regression) {
  const double terms_per_row =
      regression.term_count() / static_cast<double>(regression.row_count());
  const double max_exponent = 2 + std::log10(std::max(1.0, terms_per_row));
  ArrayXd ridges(static_cast<int>(std::ceil(2 * (max_exponent + 6.25))));
  for (int i = 0; i < ridges.size(); ++i) ridges[i] = std::pow(10, i / 2.0 - 6);
  return ridges * get_weights(regression).sum();
}

// The held-out errors as fractions of the variance. GCV ignores `importance`.
ArrayXd compute_relative_errors(const Regression& regression, Solver solver, const ArrayXd& ridges,
                                VectorXd importance) {
  const Matrix& targets = regression.targets();
  ArrayXd errors;
  if (uses_leave_one_out(regression, solver)) {
    errors = compute_leave_one_out_errors(regression, solver, ridges, importance);
  } else {
    errors = estimate_gcv_errors(regression, solver, ridges);
    importance.setOnes();
  }
  const VectorXd weights = importance.cwiseProduct(get_weights(regression));
  const double total = sum_squares(center_columns(copy_matrix(targets), weights), weights);
  return errors / (total > 0 ? total : importance.sum());
}

ArrayXd compute_relative_errors(const Regression& regression, Solver solver,
                                const ArrayXd& ridges) {
  return compute_relative_errors(regression, solver, ridges,
                                 VectorXd::Ones(regression.row_count()));
}

Eigen::Index find_argmin(const ArrayXd& values) {
  return std::min_element(values.data(), values.data() + values.size()) - values.data();
}

// One row per group, with the group's total weight and mean target.
Regression merge_replicates(const Regression& regression, const Groups& groups,
                            const Variables& distinct_rows) {
  const VectorXd weights = get_weights(regression);
  RegressionOptions options = regression.options();
  options.weights.assign(groups.count(), 0);
  Matrix means(groups.count(), regression.targets().columns());
  for (std::size_t row = 0; row < regression.row_count(); ++row) {
    options.weights[groups.item_groups[row]] += weights[row];
    for (std::size_t c = 0; c < means.columns(); ++c)
      means(groups.item_groups[row], c) += weights[row] * regression.targets()(row, c);
  }
  for (std::size_t c = 0; c < means.columns(); ++c)
    map_to_eigen(means).col(c).array() /= map_to_eigen(options.weights).array();
  if (!regression.has_explicit_terms())
    return {distinct_rows, regression.degree(), std::move(means), std::move(options)};
  return {Design(distinct_rows, regression.design().terms()), std::move(means), std::move(options)};
}

bool are_sampled_groups(const std::vector<double>& sizes) {
  const double mean = map_to_eigen(sizes).mean();
  return (map_to_eigen(sizes).array() - mean).square().mean() > kMaxPlannedDispersion * mean &&
         (static_cast<double>(sizes.size()) < kMaxSampledGroups ||
          compute_median(sizes) > kMinSampledGroupSize);
}

// Replicates are held out together, since one that stays in the fit rewards memorisation.
RidgeChoice select_with_replicates(const Regression& regression, const Groups& groups,
                                   Solver solver, const ArrayXd& ridges) {
  const Variables distinct_rows = regression.variables().select_rows(groups.first);
  const Regression merged = merge_replicates(regression, groups, distinct_rows);
  const Solver merged_solver = solver == Solver::iterative ? solver : choose_solver(merged);
  const std::vector<double> sizes(groups.size.begin(), groups.size.end());
  Eigen::Index best = 0;
  if (ridges.size() > 1) {
    // A group has the weight of all its rows in the fit, but counts once when it is held out.
    const ArrayXd new_errors =
        compute_relative_errors(merged, merged_solver, ridges, map_to_eigen(sizes).cwiseInverse());
    best = find_argmin(new_errors);
    if (best > 0 && compute_median(sizes) > 1) {
      // If distinct rows do not predict each other, only replicates show that effects are real.
      const ArrayXd replicate_errors =
          compute_relative_errors(regression, solver, ridges).head(best + 1);
      const Eigen::Index weaker = find_argmin(replicate_errors);
      if (replicate_errors[best] - replicate_errors[weaker] >
          kMinReplicateGainRatio * (new_errors[weaker] - new_errors[best]))
        best = weaker;
      else if (are_sampled_groups(sizes))
        best = find_argmin(new_errors.head(best + 1) + kReplicatesPerNewRow * replicate_errors);
    }
  }
  // The score counts every row, and no fit explains the variance within a group.
  const double total = compute_total_squares(regression);
  const double between_fraction = compute_total_squares(merged) / (total > 0 ? total : 1);
  const ArrayXd error = compute_relative_errors(merged, merged_solver, ridges.segment(best, 1));
  return {ridges[best], (1 - error[0]) * between_fraction};
}

}  // namespace

RidgeChoice select_ridge(const Regression& regression, RowStructure& rows, Solver solver,
                         std::optional<double> fixed_ridge) {
  if (!fixed_ridge && rows.is_unreplicated_scan()) {
    // Each effect has one measurement, so no other row can estimate its noise.
    const std::vector<double>& weights = regression.options().weights;
    fixed_ridge = kScanRidgeFraction * (weights.empty() ? 1 : compute_median(weights));
  } else if (regression.row_count() < 3) {
    return {fixed_ridge.value_or(1), {}};
  }
  ArrayXd ridges = list_ridge_candidates(regression);
  if (fixed_ridge) ridges = ArrayXd::Constant(1, std::max(*fixed_ridge, ridges[0] / 1000));
  RidgeChoice choice;
  if (const Groups* groups = rows.find_replicates(regression)) {
    choice = select_with_replicates(regression, *groups, solver, ridges);
  } else {
    const ArrayXd errors = compute_relative_errors(regression, solver, ridges);
    const Eigen::Index best = find_argmin(errors);
    choice = {ridges[best], 1 - errors[best]};
  }
  if (fixed_ridge) choice.ridge = *fixed_ridge;
  return choice;
}

}  // namespace juntas::detail
