#include <algorithm>
#include <chrono>
#include <cmath>
#include <map>
#include <utility>

#include "common/require.hpp"
#include "juntas/resumable.hpp"
#include "juntas/sizes.hpp"

namespace juntas {
namespace {

// Most juntas have at most this many columns, so up to this size each target gets the full budget.
constexpr int kCommonMaxSize = 4;
// ln 2: under the prior, each size is half as likely as the previous one.
constexpr double kSizeCost = 0.6931471805599453;
// A list that is too short to show tied exact fits is searched again for this many, if that takes
// at most this fraction of the budget.
constexpr std::size_t kMaxExactFits = 10;
constexpr double kTieSearchFraction = 0.25;

std::vector<Evidence> assess_result(const PackedSamples& samples, const Target& target,
                                    const SearchResult& result, const SearchOptions& options,
                                    const Sampling& sampling) {
  std::vector<std::vector<int>> subsets;
  for (const RankedSubset& best : result.best) subsets.push_back(best.columns);
  return assess(samples, target, subsets, options, sampling);
}

// The state of one call of KSelector::select().
struct KSelection {
  const PackedSamples& samples;
  const Target &target, &evidence_target;
  const Sampling& sampling;
  const SearchOptions& base_options;
  const KLimits& limits;
  double max_time;
  std::vector<AutoResult> sizes;
  std::chrono::steady_clock::time_point start = std::chrono::steady_clock::now();

  // Returns the options for size `k`, with the remaining time as max_time.
  SearchOptions make_options(int k) const {
    SearchOptions options = base_options;
    options.k = k;
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    options.max_time = max_time - elapsed.count();
    return options;
  }

  // Appends a result for each size in `subsets` whose best subset beats chance.
  void add_larger_sizes(std::vector<std::vector<int>> subsets) {
    std::map<int, std::vector<Lead>> by_size;
    for (std::vector<int>& subset : subsets)
      by_size[static_cast<int>(subset.size())].push_back({0, 0, subset});
    for (const auto& [k, candidates] : by_size) {
      SearchOptions options = base_options;
      options.k = k;
      ResumableSearch partial(samples, {target}, options);
      partial.offer(candidates);
      SearchResult result = std::move(partial.results()[0]);
      if (result.best.empty()) continue;
      auto evidence = assess_result(samples, evidence_target, result, options, sampling);
      if (evidence[0].beats_chance) sizes.push_back({k, 0, std::move(result), std::move(evidence)});
    }
  }

  std::size_t find_best_size() const {
    std::vector<SizeCandidate> candidates;
    for (const AutoResult& size : sizes) {
      const RankedSubset& best = size.result.best[0];
      candidates.push_back({best.columns, best.score, size.result.subsets, size.evidence[0]});
    }
    return choose_size(samples, evidence_target, candidates, base_options, sampling);
  }

  bool is_exact(const Evidence& evidence) const {
    return evidence.weighted_errors == 0 && evidence.rows == samples.rows();
  }

  // Returns the subsets in `size` that make no error.
  std::vector<std::vector<int>> find_exact_fits(const AutoResult& size) const {
    std::vector<std::vector<int>> fits;
    for (std::size_t i = 0; i < size.evidence.size(); ++i)
      if (is_exact(size.evidence[i])) fits.push_back(size.result.best[i].columns);
    SearchOptions options = make_options(size.k);
    const bool may_have_more = fits.size() == options.top && options.top < kMaxExactFits;
    options.criterion = Criterion::error;
    options.top = kMaxExactFits;
    if (may_have_more && size.k > sizes[0].k && options.max_time > 0 &&
        search_cycles(samples, evidence_target, options) <= kTieSearchFraction * limits.budget) {
      for (const RankedSubset& each : search(samples, evidence_target, options).best)
        if (each.score == 0 && std::count(fits.begin(), fits.end(), each.columns) == 0 &&
            is_exact(assess(samples, evidence_target, {each.columns}, options, sampling)[0]))
          fits.push_back(each.columns);
    }
    std::sort(fits.begin(), fits.end());
    return fits;
  }
};

}  // namespace

int deepest_size(const PackedSamples& samples, const Target& target, const SearchOptions& options,
                 std::size_t targets, double budget) {
  const int included = static_cast<int>(options.include.size());
  SearchOptions sized = options;
  double spent = 0;
  for (sized.k = included + 1; sized.k <= samples.columns(); ++sized.k) {
    spent += search_cycles(samples, target, sized);
    const int free = sized.k - included;
    const double budget_divisor = free > kCommonMaxSize ? static_cast<double>(targets) : 1;
    if (free > 1 && spent * budget_divisor > budget) break;
  }
  return sized.k - 1;
}

std::size_t choose_size(const PackedSamples& samples, const Target& target,
                        const std::vector<SizeCandidate>& candidates, const SearchOptions& options,
                        const Sampling& sampling) {
  const bool is_by_score = options.criterion == Criterion::squared_error_bic;
  std::size_t chosen = 0;
  double min_loss = INFINITY;
  for (std::size_t size = 1; size < candidates.size(); ++size) {
    const auto& [columns, score, subsets, evidence] = candidates[size];
    const double cost = static_cast<double>(columns.size() - options.include.size()) * kSizeCost;
    if (evidence.log_odds <= cost || !evidence.needs_all) continue;
    // For a numeric target, one strong column saturates the Bayes factor, while the BIC still
    // reflects what a weak column adds.
    const double loss = cost + (is_by_score ? score + std::log(subsets) : -evidence.log_odds);
    if (loss < min_loss) {
      min_loss = loss;
      chosen = size;
    }
  }
  // A strong column also multiplies the number of cells for which the others are penalized. So for
  // a numeric target, retest each larger superset conditionally on the chosen subset.
  for (std::size_t size = chosen + 1;
       !target.values.empty() && chosen > 0 && size < candidates.size(); ++size) {
    const std::vector<int>&smaller = candidates[chosen].columns, &larger = candidates[size].columns;
    if (!candidates[size].evidence.needs_all ||
        !std::includes(larger.begin(), larger.end(), smaller.begin(), smaller.end()))
      continue;
    SearchOptions conditional = options;
    conditional.k = static_cast<int>(larger.size());
    conditional.include = smaller;
    if (assess(samples, target, {larger}, conditional, sampling)[0].beats_chance) chosen = size;
  }
  return chosen;
}

KSelector::KSelector(const PackedSamples& samples, const Target& target, SearchOptions options,
                     const KLimits& limits)
    : samples_(samples), options_(std::move(options)), limits_(limits) {
  const int included = static_cast<int>(options_.include.size());
  detail::require_argument(limits.max_k == 0 || limits.max_k >= included, "max_k=", limits.max_k,
                           " is out of range; expected 0 or at least ", included,
                           ", the number of included columns");
  detail::require_argument(
      options_.permutations == 0 && options_.rank_by == RankBy::score,
      "selecting k requires permutations=0 and rank_by=RankBy::score; call search() "
      "with a fixed k to use either. Got permutations=",
      options_.permutations, " and rank_by=", options_.rank_by == RankBy::score ? "score" : "gain");
  depth_ = limits.max_k > 0
               ? std::min(limits.max_k, samples.columns())
               : deepest_size(samples, target, options_, limits.target_count, limits.budget);
}

void KSelector::add(SearchResult result, std::vector<Evidence> evidence) {
  detail::require_argument(evidence.size() == result.best.size(), "evidence has ", evidence.size(),
                           " entries; expected ", result.best.size(), ", one for each subset");
  is_exhausted_ |= result.best.empty();
  const auto k = static_cast<int>(options_.include.size() + sizes_.size());
  if (!is_exhausted_) sizes_.push_back({k, 0, std::move(result), std::move(evidence)});
}

AutoResult KSelector::select(const Target& target, const Target& evidence_target,
                             const Sampling& sampling, double max_time) {
  detail::require_argument(!sizes_.empty(),
                           "select() needs a result with a subset; call add() first");
  KSelection selection{samples_, target,  evidence_target, sampling,
                       options_, limits_, max_time,        std::exchange(sizes_, {})};
  std::vector<AutoResult>& sizes = selection.sizes;
  const std::size_t searched_count = sizes.size();
  const int max_k = sizes.back().k;

  const bool may_exceed = limits_.max_k == 0 && limits_.may_exceed_depth && max_k == depth_;
  std::size_t chosen = 0;
  for (const bool use_full_budget : {false, true}) {
    const SearchOptions options = selection.make_options(max_k);
    if (may_exceed && options.max_time > 0)
      selection.add_larger_sizes(deeper_subsets(samples_, target, options, depth_,
                                                limits_.target_count, limits_.budget,
                                                use_full_budget));
    chosen = selection.find_best_size();
    // On a wide table the exhaustive searches stop below the common sizes, and leave most of the
    // budget. Spend it before concluding that no column matters.
    const bool is_wide = depth_ - sizes[0].k < kCommonMaxSize;
    if (chosen > 0 || !is_wide || sizes.size() > searched_count) break;
  }

  // An exact fit is reported only if there are two rows per cell of binary columns.
  std::vector<std::vector<int>> fits;
  for (std::size_t size = 0; target.values.empty() && size < searched_count && fits.empty();
       ++size) {
    if (std::ldexp(2, sizes[size].k) > sizes[0].evidence[0].weighted_rows) break;
    fits = selection.find_exact_fits(sizes[size]);
    // The Bayes factor expects noise, so it undervalues a column that corrects only a few rows.
    // Select the smallest exact fit if it is unique and more probable than chance.
    const Evidence& evidence = sizes[size].evidence[0];
    if (fits.size() == 1 && selection.is_exact(evidence) && evidence.log_odds > 0) chosen = size;
  }
  if (fits.size() == 1 && selection.is_exact(sizes[chosen].evidence[0])) fits.clear();

  // A guarantee on the noise holds only if every partial search has one.
  double coverage = max_k == depth_ || is_exhausted_ ? 1 : 0;
  std::optional<double> noise;
  bool has_guarantee = coverage == 1;
  for (std::size_t size = 0; size < sizes.size(); ++size) {
    const SearchResult& result = sizes[size].result;
    if (result.coverage == 1 || (size >= searched_count && size != chosen)) continue;
    coverage = std::min(coverage, result.coverage);
    has_guarantee &= result.noise_ruled_out.has_value();
    if (has_guarantee) noise = std::min(noise.value_or(1), *result.noise_ruled_out);
  }
  AutoResult selected = std::move(sizes[chosen]);
  selected.max_k = max_k;
  selected.exact_fits = std::move(fits);
  selected.result.coverage = coverage;
  selected.result.noise_ruled_out = has_guarantee ? noise : std::nullopt;
  return selected;
}

AutoResult search_auto(const PackedSamples& samples, const Target& target, SearchOptions options,
                       int max_k) {
  KSelector selector(samples, target, options, {max_k});
  const Sampling sampling{{}, shares_of_copies(samples, target)};
  for (options.k = static_cast<int>(options.include.size()); options.k <= selector.depth();
       ++options.k) {
    SearchResult result = search(samples, target, options);
    const bool is_empty = result.best.empty();
    std::vector<Evidence> evidence = assess_result(samples, target, result, options, sampling);
    selector.add(std::move(result), std::move(evidence));
    if (is_empty) break;  // min_distance then excludes every larger size too
  }
  return selector.select(target, target, sampling, options.max_time);
}

}  // namespace juntas
