// Tests whether k columns explain more of a target than all their smaller subsets do.
//
// The test has three steps. It fits a *baseline* model. The search engine then *scans* every subset
// with a cheap statistic of the baseline's residuals. Finally, the scan's best subsets, its
// *leaders*, are refitted on the rows.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "juntas/evidence.hpp"
#include "juntas/resumable.hpp"

namespace juntas {

/// The maximum number of cells of one subset.
inline constexpr std::size_t kMaxInteractionCells = 1024;
inline constexpr std::size_t kMaxCovariates = 1000;
inline constexpr double kFamilyWiseError = 0.05;
/// The maximum row count with InteractionOptions::kinship, whose cost is cubic in it.
inline constexpr std::size_t kMaxKinshipRows = 20'000;
/// The limits on InteractionOptions::permutations, and on its product with the row count.
inline constexpr std::size_t kMaxInteractionPermutations = 10'000;
inline constexpr std::size_t kMaxPermutedValues = 200'000'000;

/// The scale on which a numeric target is tested. Two classes always use the logit scale.
enum class InteractionScale {
  automatic,  ///< both of the following; the larger p-value counts
  raw,        ///< the values as given
  rank,       ///< the normal scores of their ranks
};

namespace detail {
struct SharedKinship;
}

/// Lets consecutive tests of different targets reuse the factored kinship. They must have the same
/// samples, `background`, ordering flags and `kinship`, and must not run concurrently.
struct KinshipCache {
  std::shared_ptr<detail::SharedKinship> entry;
};

struct InteractionOptions {
  int k = 2;
  std::size_t top = 10;
  /// If set, lists every subset with at most this p-value, and `top` is ignored.
  std::optional<double> max_p;
  InteractionScale scale = InteractionScale::automatic;
  /// Each has a finite value for each row. Encode a categorical covariate as indicators.
  std::vector<std::vector<double>> covariates;
  /// A known component of each row's mean or log odds, or empty.
  std::vector<double> offset;
  /// If true, the baseline has only the covariates and the offset, with a coefficient of 1.
  /// Otherwise that coefficient is estimated, and the baseline also has sex, populations, strong
  /// main effects, kinship and the significant subsets.
  bool only_covariates = false;
  /// For each column, whether its bytes are dosages, which the product test needs. Empty means all.
  std::vector<bool> ordered;
  /// If the samples are the calls nearest to imputed dosages: returns a column's dosage in each
  /// row, or nothing for a column without dosages. The product test of a leader then uses those. A
  /// dosage must be finite unless its call is missing. Several threads may call this at once.
  std::function<std::vector<double>(int position)> read_dosages;
  /// For samples with X-linked columns: 1 for a male, 0 for a female and NaN if unknown, by row.
  /// Where it is unknown or this is empty, the default baseline infers sex from heterozygosity.
  std::vector<double> sexes;
  /// A symmetric matrix on any scale, with a row and a column for each row of the samples, or
  /// empty. It replaces the kinship of the columns, and applies with `only_covariates` too.
  std::vector<float> kinship;
  KinshipCache* kinship_cache =
      nullptr;  ///< optional; used only while the baseline is first fitted
  /// If the samples are a shortlist: all the columns, for the same rows. The baseline is then
  /// fitted to this table, which must outlive the test. `background_ordered` is its `ordered`.
  const PackedSamples* background = nullptr;
  std::vector<bool> background_ordered;
  /// Omits the row filters, sex and `background`, and subtracts the offset before ranking. This
  /// reproduces the screening_target() of checkpoints and shards that predate those rules. Use it
  /// only to finish their scans.
  bool legacy_baseline = false;

  /// These three are as in SearchOptions.
  std::optional<Between> between;
  std::vector<std::int64_t> loci;
  std::int64_t min_distance = 0;
  /// If not empty, tests and lists exactly these subsets, without a scan.
  std::vector<std::vector<int>> subsets;

  /// The number of targets that are tested together. Each gets kFamilyWiseError / target_count.
  std::size_t target_count = 1;
  /// If positive, the significance threshold comes from this many permutations, and not from the
  /// Bonferroni correction. It must then be at least 20 * target_count - 1.
  std::size_t permutations = 0;
  std::uint64_t seed = 0;

  int threads = 0;
  std::string device = "cpu";  ///< for the scan, as in SearchOptions
  ProgressCallback on_progress;
};

/// A likelihood ratio test for two classes, or an F test for a numeric target.
struct ClassicalTest {
  double statistic = 0;
  int df = 0;  ///< 0 if the test is undefined
  double log_p = 0;
};

/// The test or correction that determined a subset's p-value.
enum class LimitingTest {
  none,               ///< the subset has no test
  score,              ///< two classes: the score test
  likelihood_ratio,   ///< two classes: the likelihood ratio test
  permutation,        ///< two classes: the smallest p-value that a permutation test could give
  separation,         ///< two classes: the lower-order terms already separate them
  rank,               ///< the F test of the normal scores
  raw,                ///< the F test of the values as given
  unequal_variances,  ///< an F test with a variance for each cell
  linkage,            ///< the correction for an untyped variant linked to all the columns
  inflation,          ///< genomic control
};

struct Interaction {
  std::vector<int> columns;  ///< ascending positions
  /// The natural logarithm of the p-value, before the Bonferroni correction. It is twice the
  /// smaller of the product and general p-values, each of which is the largest over its guard
  /// tests.
  double log_p = 0;
  bool is_significant = false;  ///< whether the p-value is at most InteractionResult::threshold
  bool is_by_product = false;   ///< whether the product test gave the p-value
  LimitingTest limited_by = LimitingTest::none;
  /// The tests of the product of the dosages and of all the cells, without guards. For a numeric
  /// target they use the raw values, unless the scale is InteractionScale::rank.
  ClassicalTest product, general;
  /// The change in the mean or log odds per unit of the product, with its 95% confidence interval.
  /// They are NaN if there is no product test.
  double effect, effect_low, effect_high;
  double standard_error;  ///< of `effect`
  std::size_t rows = 0;   ///< the number of rows that are complete in the columns
  /// The number of leaders merged into this one because their columns are linked to these, and for
  /// each column the lowest and highest position among its substitutes.
  std::size_t proxies = 0;
  std::vector<std::pair<int, int>> spans;
};

/// A covariate value that is far from the others and inconsistent with their fitted slope.
struct CovariateOutlier {
  std::size_t row;
  std::size_t covariate;  ///< an index into InteractionOptions::covariates; its size for the offset
  double value;
};

struct InteractionResult {
  std::vector<Interaction> best;
  double subsets = 0;  ///< the number of tests in the Bonferroni correction
  /// The p-value that holds the family-wise error rate to kFamilyWiseError, and the number of
  /// permutations behind it, which is 0 for the Bonferroni correction.
  double threshold = 0;
  std::size_t permutations = 0;
  /// The log p-values of the general test in a random sample of subsets, and the ratio of their
  /// statistics to the null expectation. They are empty and NaN for InteractionOptions::subsets.
  std::vector<double> sampled_log_p;
  double inflation;
  /// The genomic control factor that divides the statistic behind each `log_p`. It exceeds 1 only
  /// if the baseline has kinship or populations, and a larger sample shows residual inflation.
  double correction = 1;
  int populations = 0;   ///< the number of ancestry clusters with their own mean in the baseline
  bool has_sex = false;  ///< whether recorded or inferred sex was added to the covariates
  /// The columns in the baseline, as positions in InteractionOptions::background if that is set.
  std::vector<int> main_effects;
  /// The fraction of the remaining variance that kinship explains, or 0 without kinship.
  double polygenic_share = 0;
  /// Whether the baseline predicts the target exactly, so that no subset can add to it.
  bool is_perfect_fit = false;
  /// Whether InteractionTest::refit() asked for another scan that was not run.
  bool is_rescan_pending = false;
  std::string device = "cpu";  ///< on which interactions() ran the scan
  /// The rows that were excluded: duplicates of earlier rows, and those with a covariate outlier.
  std::vector<std::size_t> duplicate_rows;
  std::vector<CovariateOutlier> outliers;
};

/// Runs the whole test. `target` has labels of two classes or values, and no weights. Rows with a
/// missing value in a subset's columns are excluded from its test. Invalid arguments throw
/// std::invalid_argument.
InteractionResult interactions(const PackedSamples& samples, const Target& target,
                               const InteractionOptions& options);

/// The same test in steps, for a scan that is checkpointed or distributed: scan, and call refit(),
/// until that returns false; then call finish(). `samples` must outlive this object.
class InteractionTest {
 public:
  /// Fits the baseline.
  InteractionTest(const PackedSamples& samples, const Target& target, InteractionOptions options);
  ~InteractionTest();

  /// The arguments of the ResumableSearch that scans `samples`. There is no scan if
  /// InteractionOptions::subsets is set.
  Target screening_target() const;
  SearchOptions scan_options() const;
  /// Recomputes the keys of leads from a scan of another screening target.
  std::vector<Lead> rescore_leads(const std::vector<Lead>& leads) const;
  /// With InteractionOptions::permutations, the arguments of a second ResumableSearch, which has a
  /// pass for each permutation. Call these three functions before the first refit().
  std::vector<Target> make_permuted_targets() const;
  SearchOptions make_permutation_options() const;
  /// Sets the threshold from the leads of that search, of which the first `completed_count` passes
  /// are complete. If those are too few, the Bonferroni threshold stays. With
  /// InteractionOptions::subsets there is no search, and finish() makes this call.
  void refit_permutations(const std::vector<Lead>& leads, std::size_t completed_count);
  /// Refits the leads of the scan, or of all its shards, and adds significant subsets to the
  /// baseline. Returns true if they explain enough variance to have masked weaker ones; the scan
  /// should then be repeated with the new screening_target().
  bool refit(const std::vector<Lead>& leads);
  /// Returns the result. Call it once.
  InteractionResult finish();
  /// Calls refit() and finish(), without repeating the scan.
  InteractionResult judge(std::vector<Lead> leaders);

 private:
  struct State;
  const std::unique_ptr<State> state_;
};

/// For subsets that a search with `options` listed, returns whether each is significant by the same
/// test without a baseline. Returns an empty vector if the test is undefined: for k < 2, more than
/// two classes, or more than 256 cells.
std::vector<bool> interacts(const PackedSamples& samples, const Target& target,
                            const std::vector<std::vector<int>>& subsets,
                            const SearchOptions& options, const Sampling& sampling = {},
                            const std::vector<bool>& ordered = {});

}  // namespace juntas
