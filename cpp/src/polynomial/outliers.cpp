#include <algorithm>
#include <cmath>
#include <iterator>

#include "common/require.hpp"
#include "juntas/regression.hpp"

namespace juntas {
namespace {

constexpr double kOutlierDistanceRatio = 4;
constexpr std::size_t kMinDistinctTargets = 4;
// The gap after i values is significant if a Pareto tail exceeds it with probability below
// exp(-kMinGapNats) / i^2. The divisor corrects for testing every i.
constexpr double kMinGapNats = 6;
// The tail index is estimated from a tenth of the inliers, or from up to this many if they are at
// most a fifth.
constexpr std::size_t kMinTailSize = 10;

std::size_t get_tail_size(std::size_t inlier_count) {
  return std::max(inlier_count / 10, std::min(kMinTailSize, inlier_count / 5));
}

// Whether the gap after the first `count` of the descending `distances` is too large for the tail
// that follows it. In a Pareto tail, count * ln(gap ratio) is exponential with the tail index as
// its mean, and Hill's estimator gives that index.
bool is_gap_significant(const std::vector<double>& distances, std::size_t count,
                        std::size_t tail_size) {
  const auto log_ratio = [&](std::size_t larger, std::size_t smaller) {
    return std::log(distances[larger]) - std::log(distances[smaller]);
  };
  double tail_index = 0;
  for (std::size_t i = count; i < count + tail_size; ++i)
    tail_index += log_ratio(i, count + tail_size) / static_cast<double>(tail_size);
  const auto rank = static_cast<double>(count);
  return rank * log_ratio(count - 1, count) > (kMinGapNats + 2 * std::log(rank)) * tail_index;
}

}  // namespace

std::optional<std::pair<double, double>> find_inlier_range(std::vector<double> values,
                                                           bool is_target) {
  detail::require_argument(
      std::all_of(values.begin(), values.end(), [](double v) { return std::isfinite(v); }),
      "values contains NaN or infinity; expected finite values");
  if (!std::is_sorted(values.begin(), values.end())) std::sort(values.begin(), values.end());
  std::vector<double> distinct;
  std::unique_copy(values.begin(), values.end(), std::back_inserter(distinct));
  const std::size_t max_count = std::max<std::size_t>(
      static_cast<std::size_t>(kMaxOutlierFraction * static_cast<double>(distinct.size())),
      is_target && distinct.size() >= kMinDistinctTargets);
  if (max_count == 0) return {};

  // List the distances in descending order. Dividing the values by 4 prevents overflow.
  const double center = distinct[distinct.size() / 2] / 4;
  auto low = distinct.begin(), high = distinct.end() - 1;
  std::vector<double> distances(max_count + get_tail_size(distinct.size()) + 1);
  for (double& distance : distances) {
    const double below = center - *low / 4, above = *high / 4 - center;
    distance = below > above ? (++low, below) : (--high, above);
  }
  const auto is_boundary = [&](std::size_t count) {
    return distances[count - 1] / kOutlierDistanceRatio > distances[count] &&
           (!is_target ||
            is_gap_significant(distances, count, get_tail_size(distinct.size() - count)));
  };
  std::size_t count = max_count;
  while (count > 0 && !is_boundary(count)) --count;
  if (count == 0) return {};
  const double radius = kOutlierDistanceRatio * distances[count];
  const std::pair range(4 * (center - radius), 4 * (center + radius));
  const auto outlier_count = std::count_if(values.begin(), values.end(), [&](double value) {
    return value < range.first || value > range.second;
  });
  if (is_target &&
      static_cast<double>(outlier_count) / static_cast<double>(values.size()) > kMaxOutlierFraction)
    return {};
  return range;
}

}  // namespace juntas
