#include "juntas/interactions.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "common/require.hpp"
#include "interactions/inflation.hpp"
#include "interactions/permutations.hpp"
#include "interactions/quantization.hpp"
#include "interactions/refit.hpp"
#include "search/score/interaction_score.hpp"
#include "search/space/schedule.hpp"
#include "search/strategy/budget.hpp"

namespace juntas {
namespace detail {
namespace {

// The screening threshold lets max(kNullLeaders, kLeadersPerResult * top) null subsets pass in
// expectation. Real interactions and their proxies come in addition, up to kMaxLeaders in all.
constexpr double kNullLeaders = 500, kLeadersPerResult = 10;
constexpr std::size_t kMaxLeaders = 50'000;
// Under max_p, the screening threshold is at least max_p times this.
constexpr double kScreeningMargin = 100;
constexpr std::size_t kMaxInteractionTop = kMaxTop / 10;
// A permutation needs only its smallest p-value, which comes from at most this many leaders.
constexpr std::size_t kMaxPermutationLeaders = 1000;
// Up to this many subsets of the strongest main effects are candidates, whatever the scan finds.
constexpr std::size_t kMaxMainEffectSubsets = 36;

void validate_cell_count(const PackedSamples& samples, std::vector<int> columns, std::size_t k) {
  const auto count_levels = [&](int position) {
    return std::max(2, count_present_levels(samples.column(position)));
  };
  std::partial_sort(columns.begin(), columns.begin() + static_cast<std::ptrdiff_t>(k),
                    columns.end(), [&](int a, int b) { return count_levels(a) > count_levels(b); });
  double cell_count = 1;
  for (std::size_t c = 0; c < k; ++c) cell_count *= count_levels(columns[c]);
  require_argument(cell_count <= kMaxInteractionCells, "k=", k, " of these columns can make ",
                   cell_count, " cells; the limit of the interaction test is ",
                   kMaxInteractionCells, ". Lower k or max_levels");
}

double get_significance_level(const InteractionOptions& options) {
  return kFamilyWiseError / static_cast<double>(options.target_count);
}

void validate_permutations(const InteractionOptions& options, std::size_t row_count) {
  require_argument(options.target_count >= 1, "target_count=0 is out of range: expected 1 or more");
  if (options.permutations == 0) return;
  const double level = get_significance_level(options);
  require_argument(compute_threshold_rank(options.permutations, level) > 0, options.permutations,
                   " permutations cannot give a family-wise 5% for ", options.target_count,
                   " target(s); expected at least ", std::llround(1 / level) - 1);
  const std::size_t limit = std::min(kMaxInteractionPermutations,
                                     kMaxPermutedValues / std::max<std::size_t>(1, row_count));
  require_argument(options.permutations <= limit, options.permutations, " permutations of ",
                   row_count, " rows are above the limit of ", limit);
}

// Validates `options`, and returns those of the scan without its threshold.
SearchOptions make_scan_options(const PackedSamples& samples, const InteractionOptions& options) {
  require_argument(options.k >= 2, "k=", options.k, " is out of range: expected 2 or more");
  require_argument(options.top >= 1 && options.top <= kMaxInteractionTop, "top=", options.top,
                   " is out of range: expected 1 to ", kMaxInteractionTop);
  require_argument(!options.max_p || (*options.max_p > 0 && *options.max_p <= 1),
                   "max_p=", options.max_p.value_or(0),
                   " is out of range: expected 0 < max_p <= 1");
  require_argument(
      options.ordered.empty() || options.ordered.size() == std::size_t(samples.columns()),
      "ordered has ", options.ordered.size(), " entries; expected 0 or ", samples.columns(),
      ", one for each column");
  require_argument(options.subsets.empty() || !options.between,
                   "between and subsets are both set; expected only one, but subsets has ",
                   options.subsets.size(), " entries");
  validate_permutations(options, samples.rows());
  SearchOptions search;
  search.k = options.k;
  search.between = options.between;
  search.loci = options.loci;
  search.min_distance = options.min_distance;
  search.omit_missing = true;
  search.min_rows = 0;  // a p-value already accounts for a small row count
  search.threads = options.threads;
  search.device = resolve_device(options.device);
  search.on_progress = options.on_progress;
  return search;
}

// A fit polls between all its steps, but a progress callback expects ten calls per second.
Execution throttle_polling(Execution execution) {
  if (!execution.poll) return execution;
  return {execution.threads,
          [poll = execution.poll, next_time = get_time_in_seconds() + 0.1]() mutable {
            if (get_time_in_seconds() < next_time) return;
            poll();
            next_time = get_time_in_seconds() + 0.1;
          }};
}

// Returns the subsets of size k among the strongest main effects. An interaction that dominates
// the target gives its columns main effects, but can be weak in the scan, which sees only the ranks
// and counts the subset's lower-order terms as noise.
std::set<std::vector<int>> combine_main_effects(const std::map<int, double>& main_effects,
                                                std::size_t k) {
  std::vector<std::pair<float, int>> ranked;
  for (const auto& [position, statistic] : main_effects)
    ranked.emplace_back(static_cast<float>(-statistic), position);
  std::sort(ranked.begin(), ranked.end());
  std::set<std::vector<int>> subsets;
  for (std::uint64_t mask = (std::uint64_t{1} << k) - 1;
       subsets.size() < kMaxMainEffectSubsets &&
       mask >> std::min<std::size_t>(ranked.size(), 32) == 0;
       ++mask) {
    std::set<int> columns;
    for (std::size_t i = 0; mask >> i; ++i)
      if (mask >> i & 1) columns.insert(ranked[i].second);
    if (columns.size() == k) subsets.emplace(columns.begin(), columns.end());
  }
  return subsets;
}

// Applies the inflation correction, sorts by p-value, and truncates to `top` or `max_p`.
std::vector<Interaction> select_results(std::vector<TestedSubset> findings,
                                        const InteractionOptions& options, double correction,
                                        double log_threshold) {
  for (TestedSubset& finding : findings) {
    finding.set_tests(correct_for_inflation(finding.tests, correction));
    finding.is_significant = finding.log_p <= log_threshold;
    // With one scale, both targets of the null model hold it.
    if (options.scale != InteractionScale::automatic &&
        (finding.limited_by == LimitingTest::rank || finding.limited_by == LimitingTest::raw))
      finding.limited_by =
          options.scale == InteractionScale::rank ? LimitingTest::rank : LimitingTest::raw;
  }
  std::stable_sort(findings.begin(), findings.end(),
                   [](const TestedSubset& a, const TestedSubset& b) { return a.log_p < b.log_p; });
  while (options.subsets.empty() && !findings.empty() &&
         (options.max_p ? findings.back().log_p > std::log(*options.max_p)
                        : findings.size() > options.top))
    findings.pop_back();
  return {findings.begin(), findings.end()};
}

}  // namespace
}  // namespace detail

using namespace detail;

struct InteractionTest::State {
  State(const PackedSamples& input_samples, const Target& target, InteractionOptions input_options)
      : samples(input_samples),
        options(std::move(input_options)),
        search(make_scan_options(samples, options)),
        space(samples, search),
        subset_count(count_subsets()),
        threshold(get_significance_level(options) / subset_count),
        execution(throttle_polling(make_reporting_execution(options.threads, options.on_progress,
                                                            subset_count, [] { return 0.0; }))),
        cohort(samples, target, options, execution),
        baseline(cohort, options, execution),
        is_perfect_fit(baseline.model().is_perfect_fit()),
        context{cohort.get_predictors(), options, baseline, execution},
        refitter(context, std::log(threshold)) {}

  double count_subsets() {
    if (options.subsets.empty()) {
      validate_cell_count(samples, space.positions, options.k);
      const double count = space.multiplicity(options.k);
      // Either of the two screening statistics can pass the threshold.
      const double leader_count =
          count * std::min(1.0, 2 * kScreeningMargin * options.max_p.value_or(0));
      require_argument(leader_count <= kMaxTop / 2, "max_p=", options.max_p.value_or(0),
                       " would refit about ", std::round(leader_count),
                       " subsets, and the limit is ", kMaxTop / 2, "; lower max_p");
      return count;
    }
    for (std::vector<int>& subset : options.subsets) {
      subset = space.without_included(subset);
      validate_cell_count(samples, subset, subset.size());
    }
    return static_cast<double>(options.subsets.size());
  }

  // Sorts `leads` and keeps the best `max_count`, since shards may together hold more than one scan
  // would. The subsets of the main effects come first.
  std::vector<ScanCandidate> select_candidates(const std::vector<Lead>& leads,
                                               std::size_t max_count) const {
    std::set<std::pair<std::int64_t, std::vector<int>>> ranked;
    for (const Lead& lead : leads) ranked.emplace(lead.key, space.without_included(lead.columns));
    require_argument(!options.max_p || ranked.size() < max_count,
                     "max_p=", options.max_p.value_or(0), " would refit over ", max_count,
                     " subsets; lower max_p");
    std::set<std::vector<int>> seeds;
    if (!cohort.is_binary && !options.background)
      seeds = combine_main_effects(baseline.main_effects(), options.k);
    std::vector<ScanCandidate> candidates;
    for (const std::vector<int>& columns : seeds)
      if (space.allows(columns)) candidates.push_back({-INFINITY, columns});
    for (const auto& [key, columns] : ranked)
      if (candidates.size() < max_count && !seeds.count(columns))
        candidates.push_back({InteractionScorer::to_log_p(key), columns});
    return candidates;
  }

  Target make_screening_target(const NullModel& model) const {
    return {{}, quantize_residuals(cohort.expand_rows(model.residuals[0]))};
  }

  const PackedSamples& samples;
  InteractionOptions options;
  const SearchOptions search;
  const SubsetSpace space;
  const double subset_count;
  double threshold;
  std::size_t permutation_count = 0;  // behind `threshold`
  const Execution execution;
  Cohort cohort;
  Baseline baseline;
  const bool is_perfect_fit;  // before any subset is added
  const RefitContext context;
  Refitter refitter;
  bool is_rescan_pending = false;
  std::vector<Lead> outdated_leads;  // of the last scan, while another is pending
};

InteractionTest::InteractionTest(const PackedSamples& samples, const Target& target,
                                 InteractionOptions options)
    : state_(std::make_unique<State>(samples, target, std::move(options))) {}

InteractionTest::~InteractionTest() = default;

Target InteractionTest::screening_target() const {
  return state_->make_screening_target(state_->baseline.model());
}

SearchOptions InteractionTest::scan_options() const {
  const InteractionOptions& options = state_->options;
  const double top_leader_count =
      options.max_p ? 0 : kLeadersPerResult * static_cast<double>(options.top);
  const double null_threshold = std::max(kNullLeaders, top_leader_count) / state_->subset_count;
  SearchOptions scan = state_->search;
  scan.top =
      options.max_p ? kMaxTop : std::max(kMaxLeaders, static_cast<std::size_t>(top_leader_count));
  scan.interaction = {
      options.ordered,
      std::min(1.0, std::max(null_threshold, kScreeningMargin * options.max_p.value_or(0)))};
  return scan;
}

std::vector<Lead> InteractionTest::rescore_leads(const std::vector<Lead>& leads) const {
  if (leads.empty()) return {};
  SearchOptions options = scan_options();
  options.interaction->max_p = 1;
  ResumableSearch search(state_->samples, {screening_target()}, options);
  search.offer(leads);
  return search.findings(0, 1).leads;
}

std::vector<Target> InteractionTest::make_permuted_targets() const {
  const PermutationTest test(state_->context);
  std::vector<Target> targets;
  for (std::size_t permutation = 0; permutation < state_->options.permutations; ++permutation)
    targets.push_back(state_->make_screening_target(test.fit_model(permutation)));
  return targets;
}

SearchOptions InteractionTest::make_permutation_options() const {
  SearchOptions scan = scan_options();
  scan.top = kMaxPermutationLeaders;
  scan.interaction->max_p = std::min(1.0, kNullLeaders / state_->subset_count);
  return scan;
}

void InteractionTest::refit_permutations(const std::vector<Lead>& leads,
                                         std::size_t completed_count) {
  State& state = *state_;
  const InteractionOptions& options = state.options;
  require_argument(completed_count <= options.permutations, "completed_count=", completed_count,
                   " is out of range: expected 0 to ", options.permutations);
  const std::size_t rank = compute_threshold_rank(completed_count, get_significance_level(options));
  if (rank == 0) return;
  std::vector<std::vector<const Lead*>> leads_by_pass(completed_count);
  for (const Lead& lead : leads)
    if (lead.pass < completed_count && options.subsets.empty())
      leads_by_pass[lead.pass].push_back(&lead);
  const auto list_candidates = [&](std::size_t permutation) {
    std::set<std::pair<std::int64_t, std::vector<int>>> ranked;
    for (const Lead* lead : leads_by_pass[permutation])
      ranked.emplace(lead->key, state.space.without_included(lead->columns));
    std::vector<ScanCandidate> candidates;
    for (const std::vector<int>& columns : options.subsets)
      candidates.push_back({-INFINITY, columns});
    for (const auto& [key, columns] : ranked)
      if (candidates.size() < kMaxPermutationLeaders)
        candidates.push_back({InteractionScorer::to_log_p(key), columns});
    return candidates;
  };
  // A subset that the scan did not return may have any p-value above its threshold.
  const double max_log_p =
      options.subsets.empty() ? std::log(make_permutation_options().interaction->max_p) : 0;
  const double log_p =
      PermutationTest(state.context).find_log_threshold(completed_count, rank, list_candidates);
  // A p-value that ties with the permutation's is not significant.
  const double log_threshold = std::min(log_p, max_log_p) - 1e-6;
  state.refitter.set_log_threshold(log_threshold);
  state.threshold = std::exp(log_threshold);
  state.permutation_count = completed_count;
}

bool InteractionTest::refit(const std::vector<Lead>& leads) {
  State& state = *state_;
  if (!state.options.subsets.empty()) return false;
  // A repeated scan may be incomplete, so the leads of the previous one stay candidates.
  std::vector<Lead> all_leads = rescore_leads(std::exchange(state.outdated_leads, {}));
  all_leads.insert(all_leads.end(), leads.begin(), leads.end());
  const bool needs_rescan =
      state.refitter.refit_candidates(state.select_candidates(all_leads, scan_options().top), true);
  if (needs_rescan) state.outdated_leads = std::move(all_leads);
  state.is_rescan_pending = needs_rescan;
  return needs_rescan;
}

InteractionResult InteractionTest::finish() {
  State& state = *state_;
  if (!state.options.subsets.empty()) refit_permutations({}, state.options.permutations);
  InteractionResult result;
  result.subsets = state.subset_count;
  result.threshold = state.threshold;
  result.permutations = state.permutation_count;
  result.inflation = NAN;
  result.is_rescan_pending = state.is_rescan_pending;
  if (state.is_rescan_pending)
    state.refitter.refit_candidates(
        state.select_candidates(rescore_leads(state.outdated_leads), scan_options().top), false);
  if (state.options.subsets.empty())
    measure_inflation(state.context, state.space, state.refitter.significant_columns(), result);
  else
    state.refitter.refit_explicit_subsets();
  result.best = select_results(state.refitter.findings(), state.options, result.correction,
                               state.refitter.log_threshold());
  result.populations = state.baseline.population_count();
  result.has_sex = state.baseline.has_sex();
  for (const auto& [position, statistic] : state.baseline.main_effects())
    result.main_effects.push_back(position);
  result.polygenic_share = state.baseline.polygenic_fraction();
  result.is_perfect_fit = state.is_perfect_fit;
  result.duplicate_rows = state.cohort.duplicate_rows;
  result.outliers = state.cohort.outliers;
  return result;
}

InteractionResult InteractionTest::judge(std::vector<Lead> leaders) {
  refit(leaders);
  return finish();
}

InteractionResult interactions(const PackedSamples& samples, const Target& target,
                               const InteractionOptions& options) {
  InteractionTest test(samples, target, options);
  std::string device = "cpu";
  const auto run_scan = [&](std::vector<Target> targets, SearchOptions scan_options) {
    ResumableSearch scan(samples, std::move(targets), std::move(scan_options));
    require_argument(scan.subsets() <= kMaxSubsets, "k=", options.k, " of ", samples.columns(),
                     " columns gives more than the limit of ", kMaxSubsets, " subsets");
    scan.run({{0, 0}, {scan.passes(), 0}}, options.on_progress);
    device = scan.device();
    return scan.findings(0, scan.passes()).leads;
  };
  bool needs_scan = options.subsets.empty();
  if (needs_scan && options.permutations > 0)
    test.refit_permutations(run_scan(test.make_permuted_targets(), test.make_permutation_options()),
                            options.permutations);
  while (needs_scan)
    needs_scan = test.refit(run_scan({test.screening_target()}, test.scan_options()));
  InteractionResult result = test.finish();
  result.device = device;
  return result;
}

}  // namespace juntas
