#include "interactions/quantization.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "search/score/quantized_statistics.hpp"

namespace juntas::detail {
namespace {

// Eight centroids retain 96% of the variance of a normal distribution.
constexpr std::size_t kCentroidCount = 8;
constexpr int kLloydIterations = 30;
constexpr double kStepsPerDeviation = 32;

// Runs Lloyd's algorithm on ascending values. Empty clusters are dropped.
Values find_centroids(const Values& sorted) {
  Values prefix_sums{0}, centroids;
  for (const double value : sorted) prefix_sums.push_back(prefix_sums.back() + value);
  const double low = sorted[sorted.size() / 200], high = sorted.rbegin()[sorted.size() / 200];
  for (std::size_t i = 0; i < kCentroidCount; ++i)
    centroids.push_back(low < high
                            ? low + (high - low) * i / (kCentroidCount - 1)
                            : sorted[0] + (sorted.back() - sorted[0]) * i / (kCentroidCount - 1));
  for (int iteration = 0; iteration < kLloydIterations; ++iteration) {
    Values updated;
    for (std::size_t i = 0, first = 0, end; i < centroids.size(); ++i, first = end) {
      const double edge =
          i + 1 < centroids.size() ? (centroids[i] + centroids[i + 1]) / 2 : INFINITY;
      end = std::upper_bound(sorted.begin(), sorted.end(), edge) - sorted.begin();
      if (end > first) updated.push_back((prefix_sums[end] - prefix_sums[first]) / (end - first));
    }
    centroids = updated;
  }
  return centroids;
}

}  // namespace

Values quantize_residuals(const Values& residuals) {
  Values sorted = residuals;
  std::sort(sorted.begin(), sorted.end());
  const Values centroids = find_centroids(sorted);
  double mean_square = 0, positive_sum = 0;
  Values values;
  for (const double residual : residuals) {
    const double centroid = *std::min_element(
        centroids.begin(), centroids.end(),
        [&](double a, double b) { return std::abs(a - residual) < std::abs(b - residual); });
    values.push_back(centroid);
    mean_square += centroid * centroid / residuals.size();
    positive_sum += std::max(0.0, centroid);
  }
  const double max_sum = get_max_signed_sum(residuals.size());
  const double max_magnitude = std::max(-centroids.front(), centroids.back());
  double unit = std::max(
      {std::sqrt(mean_square) / kStepsPerDeviation, positive_sum / max_sum, max_magnitude / 4096});
  // Increase the unit until neither the positive nor the negative sum overflows the scan's
  // counters.
  for (; centroids.size() > 1 && max_magnitude >= unit / 2; unit *= 1.02) {
    Values integers;
    for (const double value : values) integers.push_back(std::round(value / unit));
    // The scan subtracts the integer nearest to their mean.
    const double mean = std::accumulate(integers.begin(), integers.end(), 0.0) / integers.size();
    double sums[2] = {};
    for (const double value : integers) {
      sums[0] += std::max(0.0, value - std::floor(mean + 0.499));
      sums[1] += std::max(0.0, std::floor(mean + 0.501) - value);
    }
    if (std::max(sums[0], sums[1]) <= max_sum) return integers;
  }
  // The residuals are constant, but the scan needs a target that varies.
  values.assign(values.size(), 0);
  values[0] = 1;
  return values;
}

}  // namespace juntas::detail
