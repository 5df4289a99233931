// The heuristic search beyond the sizes that the selection of k searches exhaustively.
#include <algorithm>
#include <cmath>
#include <set>

#include "common/tasks.hpp"
#include "juntas/sizes.hpp"
#include "search/parity/miss_probability.hpp"
#include "search/parity/parity_finder.hpp"
#include "search/space/schedule.hpp"
#include "search/strategy/budget.hpp"

namespace juntas {
namespace detail {
namespace {

// Its budget as a fraction of the exhaustive searches' cycles, for binary and for other columns.
constexpr double kTwoValuedFraction = 0.15, kOtherFraction = 0.04;
// Exhaustive searches of a wide table stop at a small k, so on binary columns the budget is at
// least kWideCycles, about a third of a second. That is scaled down for fewer rows or columns.
constexpr double kWideCycles = 1.2e9, kWideRows = 2000, kWideColumns = 300;

// The fraction of the budget for each size, starting at depth + kFirstOffset. Sizes up to `depth`
// are included because their best subsets need not be the parities that a junta extends.
constexpr int kFirstOffset = -1;
constexpr double kSizeFractions[] = {0.05, 0.2, 0.45, 0.15, 0.05};
// With `use_full_budget`, only depth + 1 is searched, with this fraction. On a wide table the
// budget reaches little noise at larger sizes, and the first search has covered that.
constexpr double kNextSizeFraction = 0.3;
constexpr double kGrowthFraction = 0.1;
constexpr double kPlanningCycles = 3e6;
constexpr std::size_t kSeedsPerSize = 2;

class LargerKSearch {
 public:
  LargerKSearch(const PackedSamples& samples, const Target& target, const SearchOptions& options,
                const Problem& problem, int depth, double cycles)
      : samples_(samples),
        target_(target),
        options_(options),
        problem_(problem),
        kernel_(find_kernel(options.kernel.c_str())),
        encoded_(target, samples.rows()),
        splits_(problem, encoded_, kernel_),
        max_size_(std::min(depth + kDeeperSizes, samples.columns())),
        cycles_(cycles),
        remaining_growth_cycles_(kGrowthFraction * cycles) {}

  // Finds parities of `size` free columns using `fraction` of the budget, and extends them.
  void search_size(int size, double fraction, const Execution& execution) {
    const double cycles = fraction * cycles_ - kPlanningCycles, noise = compute_max_noise(size);
    if (size < 2 || size > splits_.column_count() || cycles <= 0 || noise < 0) return;
    const Plan plan = plan_rounds(splits_, size, cycles, 1, kReferenceComparisonCycles, noise);
    if (!plan) return;
    ParityFinder parities(problem_, splits_, plan, kernel_, kSeedsPerSize);
    parities.only_irreducible = true;
    const auto max_rounds = static_cast<std::uint64_t>(cycles / plan.cycles);
    parities.run_with_cycle_limit(Random({options_.seed, static_cast<std::uint64_t>(size)})(),
                                  std::min(max_rounds, plan.count_required_rounds(noise)),
                                  execution);
    for (const Subset& seed : parities.get_best(kSeedsPerSize))
      grow_subset(problem_.with_included(seed));
  }

  std::set<Subset> subsets;

 private:
  // Returns the highest noise rate at which a parity could be significant. Its information must
  // exceed the log of the number of subsets, plus about one nat per cell.
  double compute_max_noise(int size) const {
    const double nats = std::log(std::max(1.0, problem_.multiplicity(size))) +
                        std::ldexp(static_cast<double>(problem_.root.cell_count()), size);
    const double rows = static_cast<double>(encoded_.sum_weights(encoded_.totals.data()));
    const double counted =
        encoded_.has_integer_weights ? rows : static_cast<double>(problem_.row_count());
    return std::min(kMaxNoise, 0.5 - std::sqrt(nats / (2 * counted)));
  }

  // Repeatedly adds the best column, found by an exact search, while the subset is significant.
  void grow_subset(Subset subset) {
    while (!subsets.count(subset) && is_significant(subset)) {
      subsets.insert(subset);
      SearchOptions move = options_;
      move.include = subset;
      move.k = static_cast<int>(subset.size()) + 1;
      move.top = 1;
      if (move.k > max_size_) return;
      try {
        if ((remaining_growth_cycles_ -= search_cycles(samples_, target_, move)) < 0) return;
        const SearchResult result = search(samples_, target_, move);
        if (result.best.empty()) return;
        subset = result.best[0].columns;
      } catch (const std::invalid_argument&) {
        return;  // the subset has no complete row
      }
    }
  }

  bool is_significant(const Subset& subset) const {
    SearchOptions sized = options_;
    sized.k = static_cast<int>(subset.size());
    const Evidence evidence = assess(samples_, target_, {subset}, sized, {})[0];
    return evidence.beats_chance && evidence.needs_all;
  }

  const PackedSamples& samples_;
  const Target& target_;
  const SearchOptions& options_;
  const Problem& problem_;
  const Kernel& kernel_;
  const EncodedTarget encoded_;
  const Splits splits_;
  const int max_size_;
  const double cycles_;
  double remaining_growth_cycles_;
};

}  // namespace
}  // namespace detail

std::vector<std::vector<int>> deeper_subsets(const PackedSamples& samples, const Target& target,
                                             SearchOptions options, int depth, std::size_t targets,
                                             double budget, bool use_full_budget) {
  using namespace detail;
  if (depth >= samples.columns()) return {};
  const Budget time(
      make_reporting_execution(options.threads, options.on_progress, 1, [] { return 0.0; }),
      std::exchange(options.max_time, INFINITY));
  const int included = static_cast<int>(options.include.size());
  double spent = 0;
  for (options.k = included + 1; options.k <= depth; ++options.k)
    spent += search_cycles(samples, target, options);

  const Problem problem(samples, options);
  const auto target_count = static_cast<double>(targets);
  const double wide = kWideCycles * std::min(1.0, static_cast<double>(samples.rows()) / kWideRows) *
                      std::min(1.0, problem.column_count() / kWideColumns);
  const double requested = is_mostly_two_valued(problem)
                               ? std::max(kTwoValuedFraction * spent, wide)
                               : kOtherFraction * spent;
  const double available = (budget - spent) / target_count;
  // Without a budget beyond the default, a second search would only repeat the first.
  if (use_full_budget && (!is_mostly_two_valued(problem) || available <= requested)) return {};
  const double cycles = use_full_budget ? available : std::min(requested, available);
  if (cycles <= kPlanningCycles) return {};

  LargerKSearch larger_k(samples, target, options, problem, depth, cycles);
  time.run([&](const Execution& execution) {
    if (use_full_budget)
      return larger_k.search_size(depth - included + 1, kNextSizeFraction, execution);
    int size = depth - included + kFirstOffset;
    for (const double fraction : kSizeFractions) {
      poll_caller(execution);
      larger_k.search_size(size++, fraction, execution);
    }
  });
  std::vector<std::vector<int>> subsets;
  for (const Subset& subset : larger_k.subsets)
    if (static_cast<int>(subset.size()) > depth) subsets.push_back(subset);
  return subsets;
}

}  // namespace juntas
