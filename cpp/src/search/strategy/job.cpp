#include "search/strategy/job.hpp"

#include "common/require.hpp"
#include "search/select/permutation_p_values.hpp"

namespace juntas::detail {
namespace {

// Candidates store only keys, so tabulate each subset again to compute its score and gain.
std::vector<RankedSubset> describe_subsets(const Task& task, const std::vector<Candidate>& best,
                                           const Schedule::Runner& run) {
  std::vector<RankedSubset> subsets(best.size());
  std::atomic<std::size_t> next{0};
  run([&](const StopFlag& stop) {
    for (std::size_t i; (i = next++) < best.size();) {
      stop.check();
      const CellTable table = task.make_table(best[i].positions);
      const Loss loss = table.compute_loss(task.problem, task.scoring);
      const Loss improvement = table.compute_min_parent_loss(task.problem, task.scoring) - loss;
      const double gain =
          std::copysign(task.scoring.to_score(improvement), static_cast<double>(improvement));
      subsets[i] = {table.positions(), task.scoring.to_score(loss), gain == 0 ? 0 : gain, 1};
    }
  });
  return subsets;
}

}  // namespace

void Job::check_size() const {
  require_argument(problem.subset_count <= 1e300, "k=", options.k, " with ",
                   problem.samples.columns(), " columns exceeds the limit of 1e300 subsets");
  require_argument(options.top >= 1, "top=", options.top, "; expected at least 1");
  require_argument(options.top <= kMaxTop || problem.subset_count <= kMaxTop, "top=", options.top,
                   " is above the limit of ", kMaxTop);
}

Execution Job::make_execution(const ProgressCallback& on_progress) const {
  return make_reporting_execution(
      options.threads, on_progress, static_cast<double>(tasks.pass_count()) * problem.subset_count,
      [this] { return state.count_done_subsets(0, tasks.pass_count()); });
}

void Job::submit(const Task& task, const std::vector<int>& free_positions) {
  Cutoff unused;
  if (problem.allows(free_positions))
    state.submit(task.pass, task.make_candidate(free_positions), unused);
}

void Job::fill_empty_lists() {
  std::vector<std::size_t> empty;
  std::optional<std::vector<int>> subset;  // reuse another target's best subset if there is one
  for (std::size_t target = 0; target < tasks.target_count(); ++target) {
    const std::vector<Candidate> best = state.get_best(target, 1);
    if (best.empty()) empty.push_back(target);
    if (!best.empty() && !subset) subset = best[0].positions;
  }
  if (!empty.empty() && !subset) subset = problem.find_allowed_subset();
  if (!subset) return;
  for (const std::size_t target : empty) {
    TaskFactory::Storage storage;
    submit(tasks.make_task(target, storage), *subset);
  }
}

double Job::compute_coverage(std::size_t first_pass, std::size_t end_pass) const {
  if (problem.exact_subset_count < kSubsetCountOverflow &&
      state.get_pending_ranges({{first_pass, 0}, {end_pass, 0}}).empty())
    return 1;
  const double subset_count = static_cast<double>(end_pass - first_pass) * problem.subset_count;
  return std::min(state.count_done_subsets(first_pass, end_pass) / subset_count,
                  std::nextafter(1.0, 0.0));
}

std::vector<SearchResult> Job::make_results(const Execution& execution,
                                            std::size_t max_count) const {
  std::vector<SearchResult> results(tasks.target_count());
  const auto ranked_by =
      options.rank_by == RankBy::gain ? &RankedSubset::gain : &RankedSubset::score;
  const auto make_result = [&](std::size_t target, const Schedule::Runner& run) {
    TaskFactory::Storage storage;
    const double coverage =
        compute_coverage(target, target + 1);  // read first: other threads may add results
    const std::optional<double> noise = miss_probabilities.get_noise_ruled_out(target);
    const std::vector<Candidate> list = state.get_best(target, max_count);
    const std::vector<std::int64_t> permutation_keys = state.get_permutation_keys(target);
    std::vector<RankedSubset> best = describe_subsets(tasks.make_task(target, storage), list, run);
    for (const Standing& entry : assign_p_values(list, permutation_keys)) {
      best[entry.index].*ranked_by = best[entry.first_tied].*ranked_by;
      best[entry.index].p_value = entry.p_value;
    }
    results[target] = {std::move(best), problem.subset_count, permutation_keys.size(), coverage,
                       problem.min_rows()};
    results[target].device = get_device_name();
    if (coverage < 1) results[target].noise_ruled_out = noise;
  };
  const double result_count =
      std::min(static_cast<double>(std::min(options.top, max_count)), problem.subset_count);
  Schedule(execution).for_each_nested(
      results.size(), estimate_work(0, result_count, problem.row_count()), make_result);
  return results;
}

}  // namespace juntas::detail
