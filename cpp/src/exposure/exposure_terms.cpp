#include "exposure/exposure_terms.hpp"

#include <algorithm>
#include <cmath>

#include "common/distributions.hpp"
#include "common/require.hpp"
#include "polynomial/eigen.hpp"

namespace juntas::detail {
namespace {

constexpr std::size_t kMaxExposureBaselineVariables = 2 * kMaxCovariates;
constexpr double kKnotQuantiles[] = {0.02, 0.1, 0.25, 0.4, 0.5, 0.6, 0.75, 0.9, 0.98};
constexpr double kMaxSplineP = 1e-3;
// average_by_exposure() makes up to kMaxExposureBins bins of a continuous exposure.
constexpr std::size_t kMaxExposureBins = 20, kMinBinRows = 50, kMinCategoryRows = 10;

}  // namespace

void add_exposure_products(NullModel& model, const Exposure& exposure, const Execution& execution) {
  const std::size_t variable_count = model.fixed.size() * (1 + exposure.size());
  require_argument(variable_count <= kMaxExposureBaselineVariables,
                   "the covariates and their products with the exposure make ", variable_count,
                   " variables; the limit is ", kMaxExposureBaselineVariables);
  std::vector<Values> products;
  for (const Values& variable : exposure)
    for (std::size_t v = 1; v < model.fixed.size(); ++v) {
      Values& product = products.emplace_back(model.fixed[v]);
      for (std::size_t row = 0; row < product.size(); ++row) product[row] *= variable[row];
    }
  model.add_fixed(std::move(products), execution);
  require_argument(model.fixed.size() + exposure.size() + 1 < model.row_count(),
                   "the exposure, the covariates and their products make ",
                   model.fixed.size() + exposure.size() + 1,
                   " variables, which leave no degree of freedom in ", model.row_count(), " rows");
  model.update(execution);
}

void add_exposure_spline(NullModel& model, const Exposure& exposure, const Execution& execution) {
  if (exposure.size() > 1 || model.count_minority_rows() < kMinBinRows) return;
  Values sorted = exposure[0];
  std::sort(sorted.begin(), sorted.end());
  std::vector<Values> hinges;
  for (const double quantile : kKnotQuantiles) {
    const double knot = sorted[static_cast<std::size_t>(quantile * sorted.size())];
    for (double& value : hinges.emplace_back(exposure[0]))
      value = std::max(0.0, value - knot) / (sorted.back() - sorted.front());
  }
  std::vector<const Values*> variables;
  for (const auto* group : {&model.fixed, &hinges})
    for (const Values& variable : *group) variables.push_back(&variable);
  variables.push_back(&model.targets.back());
  const SequentialFit fit(
      compute_weighted_moments(variables, model.weights, CellDesign(0), execution).variables);
  const std::size_t first = model.fixed.size(), end = fit.size();
  if (end + 2 >= model.row_count() || model.is_perfect_fit()) return;
  const double variance =
      model.is_binary() ? 1 : fit.compute_rss(first) / (model.row_count() - first);
  if (log_chi2_tail(fit.sum_explained(first, end) / variance, fit.count_rank(first, end)) >
      std::log(kMaxSplineP))
    return;
  model.add_fixed(std::move(hinges), execution);
  model.update(execution);
}

Values average_by_exposure(const Values& values, const Exposure& exposure) {
  const std::size_t row_count = values.size();
  Values keys(row_count), multipliers;
  for (std::size_t v = 0; v < exposure.size(); ++v) multipliers.push_back(v + 1.0);
  add_linear_combination(exposure, multipliers, 1, keys);  // distinct for each category
  std::vector<std::size_t> order = make_index_range(row_count);
  std::stable_sort(order.begin(), order.end(), [&](auto a, auto b) { return keys[a] < keys[b]; });
  const auto is_boundary = [&](std::size_t i) { return keys[order[i]] > keys[order[i - 1]]; };
  std::size_t boundary_count = 0;
  for (std::size_t i = 1; i < row_count; ++i) boundary_count += is_boundary(i);
  const std::size_t min_size = boundary_count <= kMaxExposureVariables
                                   ? kMinCategoryRows
                                   : std::max(kMinBinRows, row_count / kMaxExposureBins);
  Values means(row_count);
  double sum = 0;
  for (std::size_t first = 0, end = 1; end <= row_count; ++end) {
    sum += values[order[end - 1]];
    if (end < row_count &&
        (end - first < min_size || row_count - end < min_size || !is_boundary(end)))
      continue;
    for (const double mean = sum / (end - first); first < end; ++first) means[order[first]] = mean;
    sum = 0;
  }
  return means;
}

}  // namespace juntas::detail
