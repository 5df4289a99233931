#include "juntas/quantiles.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "common/require.hpp"

namespace juntas {
namespace {

constexpr double kFenceIqrMultiple = 4;
// With at most this many distinct values, excluding one leaves no usable interquartile range.
constexpr std::size_t kMaxFewValues = 5;
constexpr std::size_t kMaxMergedValues = 16;

// Returns the index of the first value at which the cumulative count reaches `fraction` of the
// total, ignoring the value at `skipped_index`.
std::size_t find_quantile_index(const double* counts, std::size_t size, double fraction,
                                std::size_t skipped_index) {
  const double total =
      std::accumulate(counts, counts + size, skipped_index < size ? -counts[skipped_index] : 0.0);
  double cumulative = 0;
  for (std::size_t i = 0; i + 1 < size; ++i)
    if (i != skipped_index && (cumulative += counts[i]) >= fraction * total) return i;
  return size - 1;
}

// Requires `fraction` <= 0.5. Formula 26.2.23 of Abramowitz and Stegun has an error below 5e-4, and
// one step of Halley's method cubes that error.
double normal_quantile(double fraction) {
  const double t = std::sqrt(-2 * std::log(fraction));
  const double z = (2.515517 + t * (0.802853 + t * 0.010328)) /
                       (1 + t * (1.432788 + t * (0.189269 + t * 0.001308))) -
                   t;
  const double density = std::exp(-z * z / 2) / 2.5066282746310002;
  const double step = (std::erfc(-z / std::sqrt(2.0)) / 2 - fraction) / density;
  return z - step / (1 + z * step / 2);
}

std::vector<double> map_to_normal_scores(const Histogram& histogram,
                                         const std::vector<double>& numbers) {
  const auto& [values, counts] = histogram;
  const std::vector<double> scores = normal_scores(counts.data(), counts.size());
  std::vector<double> result;
  for (const double number : numbers)
    result.push_back(
        scores[std::lower_bound(values.begin(), values.end(), number) - values.begin()]);
  return result;
}

}  // namespace

Histogram Histogram::of(const std::vector<double>& numbers, const std::vector<double>& weights) {
  detail::require_argument(weights.empty() || weights.size() == numbers.size(), "weights has ",
                           weights.size(), " entries; expected ", numbers.size(),
                           ", one per number");
  std::vector<std::pair<double, double>> sorted;
  for (std::size_t row = 0; row < numbers.size(); ++row) {
    detail::require_argument(std::isfinite(numbers[row]), "numbers[", row, "] is ", numbers[row],
                             "; expected a finite number");
    // Merge repeats while there are few distinct values, as with genotypes, to shorten the sort.
    std::size_t match_index = kMaxMergedValues;
    if (weights.empty() && sorted.size() < kMaxMergedValues)
      for (std::size_t i = 0; i < sorted.size(); ++i)
        match_index = sorted[i].first == numbers[row] ? i : match_index;
    if (match_index < kMaxMergedValues)
      ++sorted[match_index].second;
    else
      sorted.emplace_back(numbers[row], weights.empty() ? 1 : weights[row]);
  }
  std::sort(sorted.begin(), sorted.end());
  Histogram histogram;
  for (const auto& [value, weight] : sorted) {
    if (histogram.values.empty() || histogram.values.back() != value) {
      histogram.values.push_back(value);
      histogram.counts.push_back(0);
    }
    histogram.counts.back() += weight;
  }
  return histogram;
}

std::vector<std::size_t> quantile_cuts(const double* counts, std::size_t values, int ranges) {
  detail::require_argument(values >= 2 && ranges >= 2, "values=", values, " and ranges=", ranges,
                           " must both be at least 2");
  const double total = std::accumulate(counts, counts + values, 0.0);
  std::vector<std::size_t> cuts;
  std::size_t upper_index = 0;  // the first value whose cumulative count reaches the quantile
  double lower_cumulative = counts[0], upper_cumulative = counts[0];
  for (int range = 1; range < ranges; ++range) {
    const double target_count = range * total / ranges;
    while (upper_index + 2 < values && upper_cumulative < target_count) {
      lower_cumulative = upper_cumulative;
      upper_cumulative += counts[++upper_index];
    }
    const std::size_t nearest =
        upper_index -
        (upper_index > 0 && target_count - lower_cumulative < upper_cumulative - target_count);
    if (cuts.empty() || cuts.back() < nearest) cuts.push_back(nearest);
  }
  return cuts;
}

std::pair<double, double> fences(const double* values, const double* counts, std::size_t size) {
  detail::require_argument(size > 0, "size=0; expected at least one value");
  std::size_t low = find_quantile_index(counts, size, 0.25, size),
              high = find_quantile_index(counts, size, 0.75, size);
  if (const std::size_t mode = low; low == high) {
    // The interquartile range is zero, as in zero-inflated data, so recompute it without the mode.
    low = std::min(mode, find_quantile_index(counts, size, 0.25, mode));
    high = std::max(mode, find_quantile_index(counts, size, 0.75, mode));
  }
  const double fence_width = kFenceIqrMultiple * (values[high] - values[low]);
  std::pair limits{values[low] - fence_width, values[high] + fence_width};
  // A sentinel such as -999 may be so frequent that it is itself a quartile. In that case, compute
  // the fence on its side from the other values.
  for (const std::size_t end : {std::size_t{0}, size - 1}) {
    if (size <= kMaxFewValues || (low != end && high != end)) continue;
    const double first = values[find_quantile_index(counts, size, 0.25, end)];
    const double third = values[find_quantile_index(counts, size, 0.75, end)];
    if (first == third) continue;
    if (end == 0)
      limits.first = std::max(limits.first, first - kFenceIqrMultiple * (third - first));
    if (end > 0)
      limits.second = std::min(limits.second, third + kFenceIqrMultiple * (third - first));
  }
  return limits;
}

std::vector<double> normal_scores(const double* counts, std::size_t values) {
  const double total = std::accumulate(counts, counts + values, 0.0);
  std::vector<double> scores(values);
  double cumulative = 0;
  for (std::size_t i = 0; i < values; cumulative += counts[i++]) {
    const double fraction = (cumulative + counts[i] / 2) / total;
    const double lower_quantile =
        normal_quantile(std::max(1e-12, std::min(fraction, 1 - fraction)));
    scores[i] =
        std::round((fraction < 0.5 ? lower_quantile : -lower_quantile) * 0x1p16) * 0x1p-16 + 0.0;
  }
  return scores;
}

std::vector<double> normal_scores_of(const std::vector<double>& numbers,
                                     const std::vector<double>& weights) {
  return map_to_normal_scores(Histogram::of(numbers, weights), numbers);
}

std::vector<double> robust_values(const std::vector<double>& numbers,
                                  const std::vector<double>& weights) {
  const Histogram histogram = Histogram::of(numbers, weights);
  const auto& [values, counts] = histogram;
  const auto [low, high] = fences(values.data(), counts.data(), values.size());
  return low <= values.front() && values.back() <= high ? numbers
                                                        : map_to_normal_scores(histogram, numbers);
}

}  // namespace juntas
