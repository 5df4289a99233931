#include "search/cpu/pass.hpp"

#include "search/cpu/batch_counter.hpp"
#include "search/cpu/cost_model.hpp"
#include "search/cpu/histogram_counter.hpp"
#include "search/cpu/plane_counter.hpp"

namespace juntas::detail {

Pass::Pass(const Engine& engine, std::vector<Task> tasks, std::uint64_t first, std::uint64_t end)
    : engine_(engine),
      tasks_(std::move(tasks)),
      queue_(tasks_[0].problem.make_work_queue(engine.layout.column_ranges(),
                                               tasks_[0].problem.row_count(), engine.thread_count,
                                               first, end)) {}

void Pass::run_worker(const StopFlag& stop) {
  std::deque<Ranking> rankings;
  for (const Task& task : tasks_)
    rankings.emplace_back(task, stop, engine_.state, engine_.ranked_count);
  const auto run_with_count_type = [&](auto zero) {
    using Count = decltype(zero);
    if (rankings.size() > 1)
      process_items(BatchCounter<Count>(rankings, engine_.cache, engine_.kernel), rankings);
    else
      process_items(
          PlaneCounter<Count>(rankings[0], engine_.cache, engine_.kernel, engine_.counting),
          rankings);
  };
  if (tasks_[0].problem.k == 0) {
    if (tasks_[0].problem.allows({}))
      engine_.state.submit(tasks_[0].pass, tasks_[0].make_candidate({}), rankings[0].cutoff);
    rankings[0].add_ranked_count(1);
    mark_done(rankings, 0, 1);
  } else if (has_narrow_counts(tasks_[0].problem.row_count())) {
    run_with_count_type(std::uint16_t{});
  } else {
    run_with_count_type(std::uint32_t{});
  }
}

template <class Planes>
void Pass::process_items(Planes planes, std::deque<Ranking>& rankings) {
  std::deque<HistogramCounter> histograms(rankings.begin(), rankings.end());
  CostModel cost_model(tasks_[0], engine_.layout, engine_.kernel.throughput, rankings.size());
  const Counting counting = engine_.counting;
  for (Ranking& ranking : rankings) engine_.state.update_cutoff(ranking.task.pass, ranking.cutoff);

  for (WorkItem item; pop_item(item);) {
    double unreported_cycles = 0;
    while (item.prefix_count > 0) {
      const auto [plane_cycles, sparse_side] =
          cost_model.estimate_planes(item.tile, item.prefix, counting);
      const double histogram_cycles = cost_model.estimate_histogram(item.tile, item.prefix);
      const double break_even_cycles =
          histogram_cycles - cost_model.estimate_setup(item.tile, item.prefix);
      const bool use_planes =
          plane_cycles < (counting == Counting::automatic ? break_even_cycles : INFINITY);
      std::size_t processed_count = 1;
      if (use_planes)
        processed_count = planes.search(item.tile, item.prefix, item.prefix_count, sparse_side);
      else
        for (HistogramCounter& histogram : histograms) histogram.search(item.tile, item.prefix);
      for (; processed_count > 0; --processed_count, --item.prefix_count, advance(item.prefix)) {
        const std::uint64_t subset_count = item.tile.count_subsets(item.prefix);
        if (use_planes) rankings[0].add_ranked_count(subset_count * rankings.size());
        item.subset_index += subset_count;
        unreported_cycles += use_planes ? plane_cycles : histogram_cycles;
      }
      if (item.prefix_count == 0 || unreported_cycles < kProgressIntervalCycles) continue;
      if (mark_done(rankings, std::exchange(item.first, item.subset_index), item.subset_index))
        return;
      unreported_cycles = 0;
    }
    if (mark_done(rankings, item.first, item.end)) return;
  }
}

bool Pass::pop_item(WorkItem& item) {
  const std::lock_guard lock(mutex_);
  return queue_.next(item);
}

// Also refreshes the cutoffs. Returns true if every pass can stop early.
bool Pass::mark_done(std::deque<Ranking>& rankings, std::uint64_t first, std::uint64_t end) {
  bool all_stopped = true;
  for (Ranking& ranking : rankings) {
    ranking.stopped_early = engine_.state.mark_done(ranking.task.pass, first, end);
    engine_.state.update_cutoff(ranking.task.pass, ranking.cutoff);
    all_stopped &= ranking.stopped_early;
  }
  return all_stopped;
}

}  // namespace juntas::detail
