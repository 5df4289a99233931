#include "search/cpu/cpu_backend.hpp"

#include "search/cpu/optimistic_cutoff.hpp"
#include "search/cpu/task_factory.hpp"

namespace juntas::detail {

void CpuBackend::scan(const ScanRequest& request, Schedule& schedule) {
  for (const SubsetRange& range : request.ranges)
    scan_range(request.first_pass, request.pass_count, range, schedule);
}

void CpuBackend::scan_range(std::size_t first_pass, std::size_t pass_count, SubsetRange range,
                            Schedule& schedule) {
  const SearchOptions& options = context_.options;
  const Problem& problem = context_.problem;
  const TaskFactory& factory = context_.tasks;
  const std::uint64_t subset_count = range.end - range.first;
  const double work =
      estimate_work(problem.k == 0 ? 0 : static_cast<double>(subset_count), 0, problem.row_count());
  const int thread_count = choose_thread_count(options.threads, work / kInlineWork);
  const Engine engine{context_.layout,      cache_,       kernel_,
                      options.counting,     thread_count, context_.state,
                      context_.ranked_count};
  const bool is_batched = work >= kMinBatchedWork || options.counting == Counting::shared_planes;
  const std::size_t batch_size = is_batched ? factory.batch_size() : 1,
                    batch_count = (pass_count + batch_size - 1) / batch_size;
  const bool may_be_optimistic = options.top == 1 && first_pass < factory.target_count() &&
                                 subset_count == problem.exact_subset_count;
  const auto run_batch = [&](std::size_t index, const Schedule::Runner& run) {
    TaskFactory::Storage storage;
    std::vector<Task> tasks;
    for (std::size_t i = pass_count * index / batch_count;
         i < pass_count * (index + 1) / batch_count; ++i)
      tasks.push_back(factory.make_task(first_pass + i, storage));
    if (may_be_optimistic && try_optimistic_cutoff(engine, tasks[0], run)) return;
    Pass pass(engine, tasks, range.first, range.end);
    run([&](const StopFlag& stop) { pass.run_worker(stop); });
  };
  schedule.for_each_nested(batch_count, work * static_cast<double>(batch_size), run_batch);
}

}  // namespace juntas::detail
