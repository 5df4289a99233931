#pragma once

#include <functional>
#include <utility>

#include "common/threads.hpp"
#include "juntas/runtime.hpp"
#include "juntas/search.hpp"

namespace juntas::detail {

// Wraps a progress callback as Execution::poll, which throws Cancelled when the callback returns
// false. `on_progress` must outlive the result.
Execution make_reporting_execution(int thread_count, const ProgressCallback& on_progress,
                                   double total, std::function<double()> get_done_count);

// Distributes work among threads while the calling thread polls for cancellation.
class Schedule {
 public:
  using Work = std::function<void(const StopFlag&)>;
  using Runner = std::function<void(const Work&)>;

  explicit Schedule(Execution execution) : execution_(std::move(execution)) {}
  Schedule(int thread_count, const ProgressCallback& on_progress, double total,
           std::function<double()> get_done_count)
      : Schedule(make_reporting_execution(thread_count, on_progress, total,
                                          std::move(get_done_count))) {}

  // Runs `work` on a number of threads that suits `size`, which is measured in rows times subsets.
  void run(double size, const Work& work);
  // Runs `work` on one thread, and polls however short it is.
  void run_on_one_thread(const Work& work) { run_workers(1, work, execution_.poll); }
  // Calls work(index, stop) for each index in [0, count), in parallel over the indices.
  void for_each(std::size_t count, double item_size,
                const std::function<void(std::size_t, const StopFlag&)>& work);
  // Calls start(index, run) for each index in [0, count); `start` must pass its work to `run`. With
  // many indices, they run in parallel on one thread each. Otherwise they run in sequence, and
  // `run` uses all threads.
  void for_each_nested(std::size_t count, double item_size,
                       const std::function<void(std::size_t, const Runner&)>& start);

 private:
  const Execution execution_;
};

}  // namespace juntas::detail
