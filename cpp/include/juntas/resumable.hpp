// A search that can be interrupted, saved, resumed and distributed.
//
// A search makes several *passes* over the subsets: one per target, then one for each target's
// first permutation, one for each target's second permutation, and so on. All passes number the
// subsets in the same order. Any set of ranges that covers all passes, run on any machines and in
// any order, merges to exactly the result of search_many().
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "juntas/search.hpp"

namespace juntas {

namespace detail {
struct Job;
}

/// An offset into a search: a pass index, and a subset index below ResumableSearch::subsets().
using Place = std::pair<std::size_t, std::uint64_t>;
/// A half-open range [first, second) of offsets.
using Stretch = std::pair<Place, Place>;

/// A candidate: one of the best subsets found so far in a pass.
struct Lead {
  std::size_t pass;
  std::int64_t key;          ///< lower is better; the scale may change between versions
  std::vector<int> columns;  ///< column positions, ascending
};

/// A partial result: the completed ranges and the best subsets found in them.
struct Findings {
  std::vector<Stretch> done;
  std::vector<Lead> leads;  ///< sorted by pass, then best first
};

/// The progress of the collision search, indexed as [target][noise rate]. A target has either no
/// entries or one *hazard* for each noise rate 0, 0.5%, ..., 40%: the negative logarithm of the
/// probability that a parity with that noise rate was missed.
using Hazards = std::vector<std::vector<double>>;

struct Exploration {
  bool beam_has_run = false;
  double collision_share = 0;  ///< fraction of the remaining time to pass to collide()
};

/// All methods are thread-safe and may be called from a progress callback. `samples` must outlive
/// the search. SearchOptions::on_progress and SearchOptions::max_time are ignored.
class ResumableSearch {
 public:
  /// `tile_side` determines the subset numbering. To absorb() results from another search, pass its
  /// tile_side(). The default of 0 selects the fastest value.
  ResumableSearch(const PackedSamples& samples, std::vector<Target> targets, SearchOptions options,
                  int tile_side = 0);
  ~ResumableSearch();

  std::size_t passes() const;
  /// The number of subsets per pass. It saturates above kMaxSubsets, and such a search cannot be
  /// completed.
  std::uint64_t subsets() const;
  int tile_side() const;
  /// The device that run() uses, as in SearchResult. Results from any device can be absorbed.
  std::string device() const;
  /// The effective value of SearchOptions::min_rows, with its default resolved.
  std::size_t min_rows() const;
  /// Estimates the peak memory on `threads` threads, including the samples.
  double bytes(int threads) const;

  /// Ranks the subsets of `range` that are not yet done. If `on_progress` cancels the call, the
  /// completed work is retained. An empty range only uploads the table to the device, if any.
  void run(const Stretch& range, const ProgressCallback& on_progress = {});
  /// The number of passes that share counting work when ranked together. run() batches complete
  /// passes in this way.
  std::size_t batch() const;
  /// Ranks the same subsets in `count` consecutive passes. `range` must lie within the first pass.
  void run_together(const Stretch& range, std::size_t count,
                    const ProgressCallback& on_progress = {});
  /// The number of subsets that run() has ranked, for measuring throughput. Subsets are processed
  /// in groups, and a range ranks every group that starts in it, so the increase may differ from
  /// the length of a short range.
  std::uint64_t ranked() const;
  /// Returns the subranges of `range` that are not yet done.
  std::vector<Stretch> gaps(const Stretch& range) const;
  /// Returns the fraction of the subsets of `pass` that are ranked. It is 1 only if all are.
  double coverage(std::size_t pass) const;

  /// Starts a search with a total time budget of `seconds`. It measures the throughput of run()
  /// and, if the exhaustive search cannot finish in time, runs the beam search for part of the
  /// budget. `is_resumed` skips the beam search. Afterwards, call collide() for
  /// Exploration::collision_share of the remaining time, and run() for the rest. `speedup` is the
  /// factor by which other machines will accelerate those two calls.
  Exploration explore(double seconds, double speedup = 1, const ProgressCallback& on_progress = {},
                      bool is_resumed = false);
  /// Searches for parities of k columns for at most `seconds`, using at most 64 MB per thread.
  /// Returns the amount by which hazards() increased. Calls whose hazards will be summed, in this
  /// search or in a copy, must use different values of `stream`. `speedup` is the number of such
  /// calls.
  Hazards collide(double seconds, std::uint64_t stream, double speedup = 1,
                  const ProgressCallback& on_progress = {});
  /// When saving, call this before findings(), so that the saved candidates include everything that
  /// the hazards account for.
  Hazards hazards() const;
  /// Adds the hazards of another copy of the search. Its findings must be absorbed too.
  void add_hazards(const Hazards& hazards);
  /// Predicts SearchResult::noise_ruled_out for a budget of `seconds`, in which run() alone would
  /// reach `coverage`.
  std::optional<double> noise_in_reach(double seconds, double coverage,
                                       const ProgressCallback& on_progress = {}) const;
  /// Inserts an allowed subset for each target that has no result yet, as after a very short
  /// budget.
  void fill_empty_lists();

  /// Returns the partial result of passes [first_pass, end_pass).
  Findings findings(std::size_t first_pass, std::size_t end_pass) const;
  /// Merges a partial result of the same search and library version. It may overlap completed work.
  void absorb(const Findings& findings);
  /// Scores and inserts candidates from any source, such as a heuristic or an older version.
  /// Lead::key is ignored.
  void offer(const std::vector<Lead>& leads);

  /// Returns up to `max_count` of the best subsets so far for each target. Each subset costs one
  /// pass over the rows.
  std::vector<SearchResult> results(const ProgressCallback& on_progress = {},
                                    std::size_t max_count = SIZE_MAX) const;

 private:
  const std::unique_ptr<detail::Job> job_;
};

/// Returns the permutation p-value of each key: (1 + b) / (1 + m), where b of the m entries of
/// `permutation_keys`, the best key of each permutation, are at most that key.
std::vector<double> p_values(const std::vector<std::int64_t>& keys,
                             std::vector<std::int64_t> permutation_keys);

/// One entry of a merged ranking. Its indices refer to the `leads` argument of merge().
struct Standing {
  std::size_t index;
  /// The first entry with the same key. Rounding can make tied scores differ, so display the score
  /// of that entry.
  std::size_t first_tied;
  double p_value;
};

/// Merges the shards of one target's search, without needing the samples, into the `top` entries
/// that the full search would return. `leads` holds the target's candidates from all shards.
/// `permutation_keys[shard][permutation]` is that shard's best key, or INT64_MAX if it has none.
std::vector<Standing> merge(const std::vector<Lead>& leads,
                            const std::vector<std::vector<std::int64_t>>& permutation_keys,
                            std::size_t top);

}  // namespace juntas
