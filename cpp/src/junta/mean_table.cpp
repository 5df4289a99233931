#include <algorithm>
#include <cmath>
#include <numeric>

#include "common/distributions.hpp"
#include "common/require.hpp"
#include "junta/cell_totals.hpp"
#include "juntas/regression.hpp"
#include "juntas/rules.hpp"

namespace juntas {
namespace {

// The significance levels of the tests for equal cell means, and for equal outlier rates.
constexpr double kSplitAlpha = 0.005, kOutlierRateAlpha = 0.01;

// Returns the sum of term(i) over [first, end), by pairwise summation.
template <class Term>
double sum_pairwise(std::size_t first, std::size_t end, const Term& term) {
  if (end - first > 128) {
    const std::size_t middle = (first + end) / 2;
    return sum_pairwise(first, middle, term) + sum_pairwise(middle, end, term);
  }
  double sum = 0;
  for (std::size_t i = first; i < end; ++i) sum += term(i);
  return sum;
}

double get_row_weight(const Target& target, std::size_t row) {
  return target.weights.empty() ? 1 : target.weights[row];
}

// Returns the mean deviation of `cell`, from sums in the layout of MeanTable::cells.
double compute_deviation(const std::vector<double>& sums, std::size_t cell) {
  return sums[2 * cell] > 0 ? sums[2 * cell + 1] / sums[2 * cell] : 0;
}

void check_mean_table(const MeanTable& table) {
  detail::check_cell_totals(table.cells);
  detail::require_argument(table.cells.width == 2 && table.predictions.size() == table.cells.size(),
                           "the table has width=", table.cells.width, " and ",
                           table.predictions.size(), " predictions; expected 2 and ",
                           table.cells.size());
}

// Whether `outlier_weight` of a cell's `weight` shows that its extreme values are genuine.
bool are_outliers_genuine(double outlier_weight, double weight, double overall_rate,
                          std::size_t cell_count) {
  const double rate = outlier_weight / weight;
  if (outlier_weight < 2 || rate <= overall_rate) return false;
  if (rate > 0.5) return true;
  // Chernoff's bound on the binomial tail, with a Bonferroni correction.
  const double divergence =
      rate * std::log(rate / overall_rate) + (1 - rate) * std::log((1 - rate) / (1 - overall_rate));
  return weight * divergence > std::log(static_cast<double>(cell_count) / kOutlierRateAlpha);
}

}  // namespace

MeanTable fit_mean_table(const LevelMatrix& rows, const Target& target,
                         const Execution& execution) {
  const std::vector<double>& values = target.values;
  detail::check_table_target(rows, target, values.size());
  const auto sum_weighted = [&](const auto& term) {
    return sum_pairwise(0, values.size(),
                        [&](std::size_t row) { return get_row_weight(target, row) * term(row); });
  };
  const double total_weight = sum_weighted([](std::size_t) { return 1.0; });
  const double mean = sum_weighted([&](std::size_t row) { return values[row]; }) / total_weight;
  detail::require_argument(std::isfinite(mean), "target has the mean ", mean,
                           "; expected a finite number");

  MeanTable table;
  const Cells groups = detail::group_items(rows);
  CellTotals& cells = table.cells = detail::make_cell_totals(rows, groups, 2);
  double scale = 0;  // keeps the squares finite
  for (std::size_t row = 0; row < values.size(); ++row) {
    const double weight = get_row_weight(target, row), residual = values[row] - mean;
    double* sums = &cells.sums[2 * std::size_t{groups.of_item()[row]}];
    sums[0] += weight;
    sums[1] += weight * residual;
    scale = std::max(scale, std::abs(residual));
  }
  if (scale == 0) scale = 1;
  const auto square = [scale](double value) { return value / scale * (value / scale); };
  const double squares = sum_weighted([&](std::size_t row) { return square(values[row] - mean); });
  table.mean = mean;
  table.spread = scale * std::sqrt(squares / total_weight);

  const std::vector<double> votes = detail::compute_votes(cells, nullptr, execution);
  double vote_error = 0, mean_error = 0;
  for (std::size_t cell = 0; cell < cells.size(); ++cell) {
    const double weight = cells.sums[2 * cell], deviation = compute_deviation(cells.sums, cell);
    vote_error += weight * square(deviation - compute_deviation(votes, cell));
    mean_error += weight * square(deviation);
    table.predictions.push_back(mean + deviation);
  }
  table.uses_votes = vote_error < mean_error * (1 - detail::kWeightTolerance);
  return table;
}

std::vector<double> predict_means(const MeanTable& table, const LevelMatrix& rows,
                                  const Execution& execution) {
  check_mean_table(table);
  const auto [indices, unseen] = detail::look_up_cells(table.cells, rows);
  const std::vector<double> votes = table.uses_votes
                                        ? detail::compute_votes(table.cells, &unseen, execution)
                                        : std::vector<double>(2 * unseen.item_count);
  std::vector<double> cell_means = table.predictions, means(rows.item_count);
  for (std::size_t cell = 0; cell < unseen.item_count; ++cell)
    cell_means.push_back(table.mean + compute_deviation(votes, cell));
  for (std::size_t row = 0; row < means.size(); ++row) means[row] = cell_means[indices[row]];
  return means;
}

void clip_outliers(const LevelMatrix& rows, Target& target) {
  std::vector<double>& values = target.values;
  detail::check_table_target(rows, target, values.size());
  const auto range = find_inlier_range(values, true);
  if (!range) return;

  const Cells groups = detail::group_items(rows);
  std::vector<double> weights(groups.size()), outlier_weights(groups.size());
  double low = INFINITY, high = -INFINITY;
  for (std::size_t row = 0; row < values.size(); ++row) {
    const std::size_t cell = groups.of_item()[row];
    weights[cell] += get_row_weight(target, row);
    if (values[row] < range->first || values[row] > range->second) {
      outlier_weights[cell] += get_row_weight(target, row);
    } else {
      low = std::min(low, values[row]);
      high = std::max(high, values[row]);
    }
  }
  const double rate = std::accumulate(outlier_weights.begin(), outlier_weights.end(), 0.0) /
                      std::accumulate(weights.begin(), weights.end(), 0.0);
  if (rate > kMaxOutlierFraction) return;
  for (std::size_t row = 0; row < values.size(); ++row) {
    const std::size_t cell = groups.of_item()[row];
    const double clipped = std::clamp(values[row], low, high);
    if (clipped != values[row] &&
        !are_outliers_genuine(outlier_weights[cell], weights[cell], rate, groups.size()))
      values[row] = clipped;
  }
}

std::vector<double> merge_similar_means(const MeanTable& table) {
  check_mean_table(table);
  const std::size_t count = table.cells.size();
  std::vector<std::size_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](auto a, auto b) { return table.predictions[a] < table.predictions[b]; });
  std::vector<double> weights, means, scaled;  // in that order
  for (const std::size_t cell : order) {
    weights.push_back(table.cells.sums[2 * cell]);
    means.push_back(table.predictions[cell]);
    scaled.push_back((means.back() - table.mean) / (table.spread > 0 ? table.spread : 1));
  }
  const auto sum_weighted = [&](std::size_t first, std::size_t end, const auto& term) {
    return sum_pairwise(first, end, [&](std::size_t i) { return weights[i] * term(i); });
  };
  const auto get_one = [](std::size_t) { return 1.0; };
  const double total = sum_weighted(0, count, get_one);
  const double explained = sum_weighted(0, count, [&](auto i) { return scaled[i] * scaled[i]; });
  const double residual_df = total - static_cast<double>(count);
  const double noise = std::max(residual_df >= 1 ? (total - explained) / residual_df : 0,
                                detail::kWeightTolerance * detail::kWeightTolerance);

  std::vector<double> merged(count), weights_above(count);
  double max_magnitude = 0;
  std::vector<std::pair<std::size_t, std::size_t>> groups = {{0, count}};
  while (!groups.empty()) {
    const auto [first, end] = groups.back();
    groups.pop_back();
    const double weight = sum_weighted(first, end, get_one);
    const double center = sum_weighted(first, end, [&](auto i) { return scaled[i]; }) / weight;
    const double squares = sum_weighted(
        first, end, [&](auto i) { return (scaled[i] - center) * (scaled[i] - center); });
    const auto df = static_cast<double>(end - first - 1);
    if (df == 0 || detail::log_chi2_tail(squares / noise, df) >= std::log(kSplitAlpha)) {
      const double mean = sum_weighted(first, end, [&](auto i) { return means[i]; }) / weight;
      for (std::size_t i = first; i < end; ++i) merged[order[i]] = mean;
      max_magnitude = std::max(max_magnitude, std::abs(mean));
      continue;
    }
    double above = 0, below = 0, residual_sum = 0, max_gain = -1;
    for (std::size_t i = end - 1; i > first; --i) weights_above[i] = above += weights[i];
    std::size_t split = first + 1;
    for (std::size_t i = first + 1; i < end; ++i) {
      below += weights[i - 1];
      residual_sum += weights[i - 1] * (scaled[i - 1] - center);
      const double gain = residual_sum * residual_sum / (below * weights_above[i]);
      if (gain > max_gain) {
        max_gain = gain;
        split = i;
      }
    }
    groups.insert(groups.end(), {{first, split}, {split, end}});
  }
  // Round to 12 digits, so that a rounding error around zero is printed as 0.
  if (max_magnitude > 0)
    for (double& mean : merged)
      mean = std::nearbyint(mean / max_magnitude * 1e12) / 1e12 * max_magnitude + 0.0;
  return merged;
}

}  // namespace juntas
