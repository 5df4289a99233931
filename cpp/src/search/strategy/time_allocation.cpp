// Allocates a time budget among the search strategies.
#include "search/strategy/strategy.hpp"

namespace juntas::detail {
namespace {

// The fraction of the time used to measure the throughput of the exhaustive search.
constexpr double kTrialFraction = 0.05;

// Below this predicted coverage, the collision search gets most of the time on binary columns.
constexpr double kLowCoverage = 0.05;

// Each is a fraction of the time that remains when its phase starts. Phases run in this order.
struct TimeFractions {
  double seeds;       // collision search for fewer than k columns
  double beam;        // beam search, starting from the seeds
  double opening;     // extra time, as a fraction of the total: see Beam::opening_seconds
  double collisions;  // collision search for k columns; the rest goes to the exhaustive search
};

// The lower the predicted `coverage`, the less time the exhaustive search gets. The collision
// search finds only strong effects, so it gets little time unless coverage is very low.
TimeFractions allocate_time(const Problem& problem, double coverage, bool collisions_reach_k) {
  if (coverage < kLowCoverage && is_mostly_two_valued(problem)) {
    // Give the beam's exact searches as much time as they would get if it had the whole budget.
    const double opening = kMoveTimeFraction * 0.9;
    return collisions_reach_k ? TimeFractions{0.08, 0.15, opening, 0.96}
                              : TimeFractions{0.3, 0.75, opening, 0};
  }
  const double beam = coverage > 1.0 / 3 ? 0.06 : coverage > 0.01 ? 0.42 : 0.8;
  return {0.01, beam, 0, collisions_reach_k ? 0.035 / (1 - beam) : 0};
}

// Returns an equal part of `budget` for one of the `target_count` remaining targets.
Budget split_budget(std::size_t target_count, const Budget& budget) {
  return budget.take_fraction(1 / static_cast<double>(target_count));
}

TimeFractions allocate_time(const Job& job, double coverage, double seconds, double speedup) {
  const double fraction = allocate_time(job.problem, coverage, true).collisions;
  const double seconds_per_target =
      fraction * seconds / static_cast<double>(job.tasks.target_count());
  return allocate_time(
      job.problem, coverage,
      static_cast<bool>(Collisions(job, 0, speedup).make_plan(job.problem.k, seconds_per_target)));
}

// The heuristics support neither the interaction scan nor SearchOptions::between.
bool may_explore(const Job& job) {
  return job.tasks.target_count() > 0 && !job.options.interaction && !job.options.between;
}

}  // namespace

Exploration explore(Job& job, const Budget& budget, double speedup, bool is_resumed) {
  const std::size_t target_count = job.tasks.target_count();
  if (!may_explore(job)) return {};
  Exhaustive({}).run(job, budget);  // prepares the back end, which the trial must not time
  const double start = get_time_in_seconds();
  const std::uint64_t ranked_before = job.ranked_count;
  // Exclude one subset: a complete pass could try the optimistic cutoff, which reports no progress.
  const Exhaustive trial({{0, 0}, {0, job.problem.exact_subset_count - 1}});
  const double coverage = trial.run(job, budget.take_fraction(kTrialFraction)).coverage;
  const double throughput = static_cast<double>(job.ranked_count - ranked_before) /
                            std::max(get_time_in_seconds() - start, 1e-6);

  const double remaining_subsets =
      (1 - coverage) * static_cast<double>(target_count) * job.problem.subset_count;
  const double reachable_subsets = throughput * speedup * budget.remaining_seconds();
  if (remaining_subsets <= std::max(0.0, reachable_subsets) || job.problem.k < 2 ||
      budget.remaining_seconds() <= 0)
    return {};

  const TimeFractions fractions = allocate_time(job, reachable_subsets / remaining_subsets,
                                                budget.remaining_seconds(), speedup);
  if (is_resumed) return {true, fractions.collisions * (1 - fractions.beam)};

  const double heuristic_fraction = fractions.seeds + (1 - fractions.seeds) * fractions.beam;
  Budget heuristics = budget.take_fraction(heuristic_fraction);
  const double opening =
      fractions.opening * budget.remaining_seconds() / static_cast<double>(target_count);
  for (std::size_t target = 0; target < target_count && heuristics.remaining_seconds() > 0;
       ++target) {
    const Budget target_budget = split_budget(target_count - target, heuristics);
    Beam beam(target);
    beam.seeds = Collisions(job, target)
                     .find_seeds(target_budget.take_fraction(fractions.seeds / heuristic_fraction));
    beam.opening_seconds = opening;
    beam.run(job, target_budget);
    heuristics.extend(std::min(-target_budget.remaining_seconds(), opening));
  }
  return {budget.remaining_seconds() > 0, fractions.collisions};
}

Hazards collide(Job& job, const Budget& budget, std::uint64_t stream, double speedup) {
  const std::size_t target_count = job.tasks.target_count();
  MissProbabilities added(target_count);
  for (std::size_t target = 0; target < target_count && budget.remaining_seconds() > 0; ++target) {
    Collisions collisions(job, target, speedup);
    collisions.stream = stream;
    collisions.extra_probabilities = &added;
    collisions.run(job, split_budget(target_count - target, budget));
  }
  return added.hazards();
}

std::optional<double> predict_noise_ruled_out(const Job& job, double seconds, double coverage,
                                              const Execution& execution) {
  if (!may_explore(job) || coverage >= 1) return std::nullopt;
  const TimeFractions fractions = allocate_time(job.problem, coverage, true);
  const double fraction = (1 - kTrialFraction) * (1 - fractions.seeds) *
                          (1 - fractions.beam - fractions.opening / 2) * fractions.collisions;
  return Collisions(job, 0).predict_noise_ruled_out(
      fraction * seconds / static_cast<double>(job.tasks.target_count()), execution);
}

}  // namespace juntas::detail
