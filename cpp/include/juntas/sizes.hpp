// Automatic selection of the subset size k.
#pragma once

#include <cstddef>
#include <vector>

#include "juntas/evidence.hpp"
#include "juntas/search.hpp"

namespace juntas {

/// The default budget for selecting k, in the unit of search_cycles(): about two seconds on one
/// AVX-512 core. Cycles are estimated, not measured, so every machine searches the same sizes.
inline constexpr double kSizeBudget = 7e9;

/// Returns the largest k for which searching all sizes up to k fits `budget`. There is no early
/// stopping, because a parity has no signal at sizes below its own. The result always allows one
/// free column. Beyond four free columns, the budget is divided among the `targets` targets that
/// are searched together.
int deepest_size(const PackedSamples& samples, const Target& target, const SearchOptions& options,
                 std::size_t targets = 1, double budget = kSizeBudget);

/// A result of deeper_subsets() has at most `depth` + kDeeperSizes columns.
inline constexpr int kDeeperSizes = 4;

/// Returns subsets of more than `depth` columns for which Evidence::beats_chance and
/// Evidence::needs_all hold. It finds parities by a collision search and extends them greedily, one
/// column at a time. It uses at most the part of `budget` that the exhaustive searches up to
/// `depth` leave. The result depends on `options.seed` but not on the machine, unless
/// `options.max_time` expires. By default it stops after a small fraction of that budget;
/// `use_full_budget` gives size `depth` + 1 about a third of it, if most columns are binary.
std::vector<std::vector<int>> deeper_subsets(const PackedSamples& samples, const Target& target,
                                             SearchOptions options, int depth,
                                             std::size_t targets = 1, double budget = kSizeBudget,
                                             bool use_full_budget = false);

/// The best subset of one size.
struct SizeCandidate {
  std::vector<int> columns;
  double score;
  double subsets;  ///< number of subsets of this size
  Evidence evidence;
};

/// Returns the index of the candidate to select. `candidates` is sorted by size, and the first has
/// no free column. The first is selected unless another has Evidence::needs_all and log odds above
/// ln 2 per free column. The other arguments must be those passed to assess().
std::size_t choose_size(const PackedSamples& samples, const Target& target,
                        const std::vector<SizeCandidate>& candidates, const SearchOptions& options,
                        const Sampling& sampling);

struct AutoResult {
  int k;
  int max_k;  ///< the largest size that was searched exhaustively; `k` may exceed it
  SearchResult result;
  std::vector<Evidence> evidence;  ///< one entry per subset in result.best
  /// The smallest subsets that make no error, in ascending order. It is empty if the selected
  /// subset is the only one.
  std::vector<std::vector<int>> exact_fits = {};
};

struct KLimits {
  int max_k = 0;                 ///< the largest size to search, or 0 for deepest_size()
  std::size_t target_count = 1;  ///< the number of targets among which `budget` is divided
  double budget = kSizeBudget;
  bool may_exceed_depth = true;  ///< with `max_k` of 0, whether to consider deeper_subsets()
};

/// The steps of search_auto(), for a caller that runs each exhaustive search itself, for example
/// with checkpoints. `samples` must outlive it. It does not store a copy of the target.
class KSelector {
 public:
  KSelector(const PackedSamples& samples, const Target& target, SearchOptions options,
            const KLimits& limits = {});

  /// The largest size to search exhaustively.
  int depth() const { return depth_; }

  /// Records the result for the next size, starting from options.include.size(), and its evidence
  /// from assess(). An empty result means that no larger size has a valid subset either.
  void add(SearchResult result, std::vector<Evidence> evidence);

  /// Searches beyond depth() for at most `max_time` seconds, and returns the selected size. Its
  /// `coverage` and `noise_ruled_out` are the minimum over all sizes. `evidence_target` and
  /// `sampling` are those that were passed to assess(). It consumes the recorded results.
  AutoResult select(const Target& target, const Target& evidence_target, const Sampling& sampling,
                    double max_time);

 private:
  const PackedSamples& samples_;
  SearchOptions options_;
  KLimits limits_;
  int depth_;
  bool is_exhausted_ = false;
  std::vector<AutoResult> sizes_;
};

/// Searches every size up to `max_k` and returns the result with the strongest evidence, which may
/// consist of the included columns only. If `max_k` is 0, it searches up to deepest_size() and also
/// considers deeper_subsets(). `options.k` is ignored.
AutoResult search_auto(const PackedSamples& samples, const Target& target, SearchOptions options,
                       int max_k = 0);

}  // namespace juntas
