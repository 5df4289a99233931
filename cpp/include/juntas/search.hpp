// The exact search over all subsets of k columns.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "juntas/criteria.hpp"
#include "juntas/samples.hpp"

namespace juntas {

inline constexpr int kMaxClasses = 4096;
inline constexpr std::size_t kMaxTop = 1'000'000;
inline constexpr std::size_t kMaxPermutations = 10'000'000;
inline constexpr std::size_t kMaxShuffles = 100'000'000;  ///< limit on permutations times targets
inline constexpr double kMaxSubsets = 1e19;

/// The variable to predict. Set either `labels` or `values`, with one entry per row.
struct Target {
  std::vector<std::int32_t> labels = {};  ///< each distinct label is a class
  std::vector<double> values = {};
  /// Frequency weights. If empty, every row has weight 1.
  std::vector<double> weights = {};
};

enum class RankBy { score, gain };

/// The counting method. All methods give the same result; forcing one is for tests and tuning.
/// `shared_planes` groups prefixes, batches targets and prunes even when that is slower. `sparse`
/// iterates over the non-reference rows of one column of each pair, and applies only with exactly
/// two free columns.
enum class Counting { automatic, planes, shared_planes, histogram, sparse };

/// Called on the calling thread at least ten times per second, with the number of subsets ranked
/// and the total. Returning false cancels the search, which throws Cancelled. An exception from the
/// callback also stops the search, and is rethrown.
using ProgressCallback = std::function<bool(double done, double total)>;

/// Two sets of column positions, which may overlap.
struct Between {
  std::vector<int> these, those;
};

/// Turns a search into the interaction scan. InteractionTest::scan_options() fills it in.
struct InteractionScan {
  std::vector<bool> ordered;  ///< as in InteractionOptions
  double max_p = 1;           ///< subsets with a higher screening p-value are not returned
};

struct SearchOptions {
  int k = 2;
  Criterion criterion = Criterion::aic;
  std::size_t top = 10;
  RankBy rank_by = RankBy::score;
  /// Positions of columns that every subset must contain. They count towards k. The other columns
  /// are *free*.
  std::vector<int> include;
  /// Restricts the search to subsets of these columns with at least one column from each set.
  /// Requires k = 2 or 3 and an empty `include`.
  std::optional<Between> between;
  /// If set, the score is the logarithm of a screening p-value, and `criterion` is ignored.
  std::optional<InteractionScan> interaction;
  /// The coordinate of each column, or a negative number if it has none. No returned subset has two
  /// columns closer than `min_distance`, unless both are in `include`.
  std::vector<std::int64_t> loci;
  std::int64_t min_distance = 0;
  /// If true, each subset is scored only on the rows that are complete in its columns. If false, a
  /// missing value counts as a level.
  bool omit_missing = false;
  /// With `omit_missing`, the minimum number of complete rows of a returned subset, since a subset
  /// with very few could rank first by chance. The count is unweighted, and 0 disables the check.
  /// The default is a quarter of the complete rows of the subset that consists of `include` and the
  /// free columns with the fewest missing values. For an OmittedRows::fair criterion, the default
  /// is capped at 50.
  std::optional<std::size_t> min_rows;
  /// The number of permutations of the target for max-T p-values. Rows are permuted within the
  /// cells of the included columns.
  std::size_t permutations = 0;
  std::uint64_t seed = 0;  ///< for the permutations and the collision search
  int threads = 0;
  /// One of available_kernels(), or empty for default_kernel().
  std::string kernel;
  Counting counting = Counting::automatic;
  /// "cpu", "cuda" or "cuda:N": see resolve_device(). The result does not depend on it. A GPU takes
  /// two unweighted classes ranked by score, and the interaction scan up to k = 3, on at least two
  /// free columns of up to three levels and a missing value. Other searches run on the CPU.
  std::string device = "cpu";
  ProgressCallback on_progress;
  /// The time limit in seconds, after which search() and search_many() return the best subsets so
  /// far. If the exhaustive search cannot finish, part of the time goes to a collision search and a
  /// beam search. The limit excludes the final scoring, which takes one pass over the rows per
  /// returned subset.
  double max_time = std::numeric_limits<double>::infinity();
};

struct RankedSubset {
  std::vector<int> columns;  ///< column positions, ascending
  double score;
  /// The improvement in score over the best *parent subset*, which is the subset without one of its
  /// columns. Only free columns are dropped, unless there are none.
  double gain;
  /// The permutation p-value (1 + b) / (1 + m), where the best subset ranks at least as high as
  /// this one in b of the m permutations.
  double p_value;
};

struct SearchResult {
  std::vector<RankedSubset> best;  ///< best first; ties are ordered by column positions
  double subsets;                  ///< size of the search space, ignoring min_distance and min_rows
  std::size_t permutations;        ///< number of permutations used for the p-values
  /// The fraction of subsets that were ranked. `best` is exact if this is 1, which it always is
  /// without `max_time`.
  double coverage = 1;
  std::size_t min_rows = 0;  ///< effective value of SearchOptions::min_rows
  /// For an incomplete search: a parity of k binary columns, or its negation, whose error rate is
  /// at most this value would have been found with probability 99%. Empty if there is no such
  /// guarantee even for a noise-free parity.
  std::optional<double> noise_ruled_out = {};
  std::string device = "cpu";  ///< the device that ran the exhaustive search: "cpu" or "cuda:N"
};

struct Cancelled : std::runtime_error {
  Cancelled() : std::runtime_error("the search was cancelled") {}
};

/// Ranks every subset of k columns by how well it predicts `target`, by applying Algorithm 1 of
/// Heidari and Szpankowski to each. Takes O(rows * binom(columns, k)) time, and returns the same
/// result for every kernel and thread count. Invalid arguments throw std::invalid_argument before
/// the search starts.
SearchResult search(const PackedSamples& samples, const Target& target,
                    const SearchOptions& options);

/// Returns the result of search() for each of `targets`, preparing the columns only once.
std::vector<SearchResult> search_many(const PackedSamples& samples,
                                      const std::vector<Target>& targets,
                                      const SearchOptions& options);

/// Estimates the CPU cycles of search() on one AVX-512 core, without permutations. The estimate is
/// the same on every machine, so decisions based on it are reproducible.
double search_cycles(const PackedSamples& samples, const Target& target,
                     const SearchOptions& options);

}  // namespace juntas
