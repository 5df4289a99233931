#include "search/cpu/optimistic_cutoff.hpp"

#include "search/cpu/pruner.hpp"

namespace juntas::detail {

bool try_optimistic_cutoff(const Engine& engine, Task task, const Schedule::Runner& run) {
  const Problem& problem = task.problem;
  const std::size_t pass = std::exchange(task.pass, 0);
  const double size = estimate_work(problem.subset_count, 0, problem.row_count());
  const bool is_profitable = engine.counting == Counting::shared_planes ||
                             (size >= kMinOptimisticWork && size <= kMaxOptimisticWork);
  const Loss errors = is_profitable && engine.state.get_best(pass, 1).empty()
                          ? compute_optimistic_cutoff(task)
                          : -1;
  if (errors < 0) return false;

  // Use a separate state, and set its cutoff by inserting a dummy candidate.
  SearchState optimistic(problem, 1, 0, 1);
  Cutoff cutoff;
  optimistic.submit(0, {errors + 1, std::vector<int>(problem.k, -1)}, cutoff);
  std::atomic<std::uint64_t> ranked_count{0};
  const Engine trial_engine{engine.layout,       engine.cache, engine.kernel, engine.counting,
                            engine.thread_count, optimistic,   ranked_count};
  Pass trial(trial_engine, {task}, 0, problem.exact_subset_count);
  run([&](const StopFlag& stop) { trial.run_worker(stop); });

  const Candidate best = optimistic.get_best(0, 1).front();
  if (best.key > errors) return false;
  engine.state.submit(pass, best, cutoff);
  engine.state.mark_done(pass, 0, problem.exact_subset_count);
  engine.ranked_count += problem.exact_subset_count;
  return true;
}

}  // namespace juntas::detail
