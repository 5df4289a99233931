// Statistical significance of the subsets that a search returns.
#pragma once

#include <cstddef>
#include <vector>

#include "juntas/search.hpp"

namespace juntas {

inline constexpr double kConvincing = 2.995732273553991;  ///< ln 20, the threshold on log_odds

struct Evidence {
  /// W: the log Bayes factor for "the class distribution, or the mean, depends on the cell", minus
  /// the log of the number of subsets searched. With SearchOptions::include, it measures what the
  /// free columns add to the included ones.
  double log_odds;
  bool beats_chance;  ///< W >= ln 20
  bool needs_all;     ///< every column multiplies the odds by at least 20
  /// True if missing values count as a level and the evidence depends on them: on the complete
  /// rows, the subset or one of its required columns has less than half the evidence per row.
  bool owes_to_missing;
  /// True if the variance or shape of a numeric target depends on the cell, but the differences
  /// between the cell means are not significant.
  bool spread_only;
  std::size_t rows;    ///< unweighted number of rows that were scored
  std::size_t errors;  ///< rows outside their cell's majority class; 0 for a numeric target
  double weighted_rows, weighted_errors;  ///< `rows` and `errors` using Target::weights
};

/// Per-row sampling information, in addition to the frequency weights in Target::weights. Each
/// vector is either empty or has one entry per row.
struct Sampling {
  /// Weights with an arbitrary scale, such as survey weights. They never increase the evidence.
  std::vector<double> relative_weights = {};
  /// The result of shares_of_copies().
  std::vector<double> shares = {};
};

/// Detects duplicate rows: rows that repeat, target included, more often than chance explains, as
/// after oversampling or a bootstrap. Returns a weight per row, which is 1 for an original and 0
/// for a duplicate, or an empty vector if no duplicates are detected.
///
/// `measurement` optionally holds a continuous variable in which ties are rare, such as a column
/// before binning or a numeric target. It makes duplicates detectable in a table with few columns.
std::vector<double> shares_of_copies(const PackedSamples& samples, const Target& target,
                                     const std::vector<double>& measurement = {});

/// Returns the evidence for each of `subsets`, which a search with `options` returned.
std::vector<Evidence> assess(const PackedSamples& samples, const Target& target,
                             const std::vector<std::vector<int>>& subsets,
                             const SearchOptions& options, const Sampling& sampling);

/// As above, without relative weights. Detects duplicate rows unless the target has weights.
std::vector<Evidence> assess(const PackedSamples& samples, const Target& target,
                             const std::vector<std::vector<int>>& subsets,
                             const SearchOptions& options);

}  // namespace juntas
