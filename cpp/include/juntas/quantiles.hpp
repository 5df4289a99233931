// Order statistics: quantile bins, outlier fences and normal scores.
#pragma once

#include <cstddef>
#include <utility>
#include <vector>

namespace juntas {

/// The distinct values of a sample in ascending order, and the count of each.
struct Histogram {
  /// `weights` holds frequency weights. If it is empty, every number has weight 1.
  static Histogram of(const std::vector<double>& numbers, const std::vector<double>& weights = {});

  std::vector<double> values, counts;
};

/// Divides `values` distinct values (at least 2) with the given `counts` into at most `ranges`
/// bins, with edges as close to the quantiles as ties allow. Returns the index of the last value of
/// every bin except the final one.
std::vector<std::size_t> quantile_cuts(const double* counts, std::size_t values, int ranges);

/// Returns the lower and upper outlier fences, which lie four interquartile ranges beyond the
/// quartiles. For a normal distribution, that is six standard deviations from the mean.
std::pair<double, double> fences(const double* values, const double* counts, std::size_t size);

/// Returns the normal quantile of each distinct value's mid-rank. Results are rounded to multiples
/// of 2^-16, so that they do not depend on the platform's logarithm.
std::vector<double> normal_scores(const double* counts, std::size_t values);

/// Returns the normal score of each element of `numbers`.
std::vector<double> normal_scores_of(const std::vector<double>& numbers,
                                     const std::vector<double>& weights = {});

/// Returns the normal scores of `numbers` if any lies outside fences(), and otherwise `numbers`
/// unchanged. Searching on the result keeps a few outliers from masking an effect.
std::vector<double> robust_values(const std::vector<double>& numbers,
                                  const std::vector<double>& weights = {});

/// An integer target with at most this many values is always taken as classes.
inline constexpr std::size_t kMaxUnambiguousClasses = 5;

/// Returns whether the frequencies of ascending integers are unimodal with a thin tail, as those of
/// counts and scores are and those of class labels are not.
bool is_count_distribution(const std::vector<double>& frequencies);

}  // namespace juntas
