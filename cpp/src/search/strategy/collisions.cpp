#include <algorithm>

#include "search/parity/parity_finder.hpp"
#include "search/strategy/strategy.hpp"

namespace juntas::detail {
namespace {

// The number of parities to score is SearchOptions::top, clamped to these bounds.
constexpr std::size_t kMinRetained = 16, kMaxRetained = 1000;
constexpr std::size_t kSeedsPerSize = 2;
// The target and maximum durations of the timing sample in predict_noise_ruled_out().
constexpr double kTimedSeconds = 0.05, kMaxTimedSeconds = 1;

}  // namespace

Collisions::Collisions(const Job& job, std::size_t target, double speedup)
    : job_(job),
      task_(job.tasks.make_task(target, storage_)),
      splits_(job.problem, task_.target, job.kernel),
      cores_(speedup * choose_thread_count(job.options.threads, INFINITY)) {}

Plan Collisions::make_plan(int size, double seconds) const {
  // With far more cells than rows, every subset fits the target, so a parity would not rank first.
  const int columns = size + static_cast<int>(job_.problem.include.size());
  if (size < 2 || std::ldexp(0.25, columns) > static_cast<double>(job_.problem.row_count()))
    return {};
  return plan_rounds(splits_, size, seconds * kCyclesPerSecond, cores_,
                     job_.kernel.collisions.comparison_cycles, kMaxNoise);
}

bool Collisions::can_guarantee() const {
  return splits_.choice_probability() > 0 && splits_.two_valued_count() >= job_.problem.k;
}

std::uint64_t Collisions::derive_seed(int size) const {
  return Random({job_.options.seed, task_.pass, static_cast<std::uint64_t>(size), stream})();
}

Guarantee Collisions::run(Job& job, const Budget& budget) const {
  const Plan rounds = make_plan(job.problem.k, budget.remaining_seconds());
  const std::optional<double> previous_noise =
      job.miss_probabilities.get_noise_ruled_out(task_.pass);
  if (!rounds || previous_noise == kMaxNoise) return {0, previous_noise};
  std::vector<double> hazards;  // per round
  for (int step = 0; step < kNoiseSteps && can_guarantee(); ++step)
    hazards.push_back(-std::log1p(-rounds.compute_success_probability(get_noise_rate(step))));

  ParityFinder parities(job.problem, splits_, rounds, job.kernel,
                        std::clamp(job.options.top, kMinRetained, kMaxRetained));
  parities.on_retained = [&](const Subset& subset) { job.submit(task_, subset); };
  parities.on_rounds = [&](std::uint64_t round_count) {
    for (MissProbabilities* probabilities : {&job.miss_probabilities, extra_probabilities})
      if (probabilities) probabilities->add(task_.pass, hazards, static_cast<double>(round_count));
  };
  budget.run([&](const Execution& execution) {
    parities.run(derive_seed(job.problem.k), rounds.count_required_rounds(kMaxNoise), execution);
  });
  return {0, job.miss_probabilities.get_noise_ruled_out(task_.pass)};
}

std::vector<Subset> Collisions::find_seeds(const Budget& budget) const {
  int max_size = 1;
  while (max_size + 1 < job_.problem.k && make_plan(max_size + 1, budget.remaining_seconds() / 2))
    ++max_size;

  // Each size gets about twice the time of the previous one, and unused time carries over.
  std::vector<Subset> result;
  for (int size = 2; size <= max_size; ++size) {
    const Budget size_budget = budget.take_fraction(1 / (std::ldexp(2.0, max_size - size) - 1));
    const Plan rounds = make_plan(size, size_budget.remaining_seconds());
    if (!rounds) continue;
    ParityFinder parities(job_.problem, splits_, rounds, job_.kernel, kSeedsPerSize);
    parities.only_irreducible = true;
    size_budget.run([&](const Execution& execution) {
      parities.run_with_cycle_limit(derive_seed(size), rounds.count_required_rounds(kMaxNoise),
                                    execution);
    });
    for (Subset& subset : parities.get_best(kSeedsPerSize)) result.push_back(std::move(subset));
  }
  return result;
}

std::optional<double> Collisions::predict_noise_ruled_out(double seconds,
                                                          const Execution& caller) const {
  const Plan rounds = make_plan(job_.problem.k, seconds);
  if (!rounds || !can_guarantee()) return std::nullopt;
  ParityFinder parities(job_.problem, splits_, rounds, job_.kernel, 1);
  double cycles = 0;
  parities.on_rounds = [&](std::uint64_t round_count) {
    cycles += static_cast<double>(round_count) * rounds.cycles;
  };
  const auto count = static_cast<std::uint64_t>(kTimedSeconds * kCyclesPerSecond / rounds.cycles);
  const double start = get_time_in_seconds();
  Budget({1, caller.poll}, kMaxTimedSeconds).run([&](const Execution& execution) {
    parities.run_with_cycle_limit(0, std::max<std::uint64_t>(count, 2), execution);
  });
  const double throughput = std::max(cycles, rounds.cycles) / (get_time_in_seconds() - start);
  const Plan timed = make_plan(job_.problem.k, seconds * throughput / kCyclesPerSecond);
  return timed.noise >= 0 ? std::optional(timed.noise) : std::nullopt;
}

}  // namespace juntas::detail
