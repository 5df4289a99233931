#include <algorithm>
#include <cmath>
#include <functional>

#include "juntas/quantiles.hpp"

namespace juntas {
namespace {

// From this many values, the first and last are also tried as zero-inflated or censored counts.
constexpr std::size_t kMinValuesForInflation = 10;
// Four standard deviations of the square root of a Poisson count.
constexpr double kSqrtFrequencyTolerance = 2;

bool is_unimodal(const std::vector<double>& frequencies) {
  std::vector<double> suffix_maxima = frequencies;
  for (std::size_t i = frequencies.size() - 1; i > 0; --i)
    suffix_maxima[i - 1] = std::max(suffix_maxima[i - 1], suffix_maxima[i]);
  double prefix_maximum = 0;
  for (std::size_t i = 0; i < frequencies.size(); ++i) {
    prefix_maximum = std::max(prefix_maximum, frequencies[i]);
    const double envelope = std::sqrt(std::min(prefix_maximum, suffix_maxima[i]));
    if (envelope - std::sqrt(frequencies[i]) > kSqrtFrequencyTolerance + envelope / 10)
      return false;
  }
  return true;
}

// Whether the variance is significantly below that of a uniform distribution.
bool is_concentrated(const std::vector<double>& frequencies) {
  double size = 0, total = 0, sum = 0, squares = 0;
  for (const double frequency : frequencies) {
    total += frequency;
    sum += frequency * size;
    squares += frequency * size * size;
    ++size;
  }
  const double mean = sum / total, uniform_variance = (size * size - 1) / 12;
  // Under a uniform distribution, the ratio's standard error is 0.9 / sqrt(total).
  return (squares / total - mean * mean) / uniform_variance <=
         std::min(0.85, 1 - 2 * 0.9 / std::sqrt(total));
}

// Compares the rarer end with the second largest frequency, so that one large class cannot pass.
bool has_thin_tail(std::vector<double> frequencies) {
  const double rarer_end = std::min(frequencies.front(), frequencies.back());
  std::nth_element(frequencies.begin(), frequencies.begin() + 1, frequencies.end(),
                   std::greater<>());
  return rarer_end <= std::max(2.0, frequencies[1] / 3);
}

}  // namespace

bool is_count_distribution(const std::vector<double>& frequencies) {
  if (frequencies.size() <= kMaxUnambiguousClasses) return false;
  const int max_trim = frequencies.size() >= kMinValuesForInflation ? 1 : 0;
  for (int front = 0; front <= max_trim; ++front)
    for (int back = 0; back <= max_trim; ++back) {
      const std::vector<double> trimmed(frequencies.begin() + front, frequencies.end() - back);
      if (is_unimodal(trimmed) && is_concentrated(trimmed) && has_thin_tail(trimmed)) return true;
    }
  return false;
}

}  // namespace juntas
