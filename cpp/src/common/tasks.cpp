#include "common/tasks.hpp"

#include <algorithm>
#include <atomic>
#include <thread>

#include "common/threads.hpp"

namespace juntas::detail {

// Several times the cost of starting a thread.
constexpr double kCyclesPerThread = 1e6;

static thread_local bool is_worker = false;

void poll_caller(const Execution& execution) {
  if (execution.poll && !is_worker) execution.poll();
}

void parallel_for(const Execution& execution, std::size_t count, std::size_t step, double cycles,
                  const std::function<void(std::size_t, std::size_t)>& task) {
  const auto task_count = static_cast<double>(round_up(count, step) / step);
  const std::thread::id caller = std::this_thread::get_id();
  std::atomic<std::size_t> next{0};
  run_workers(
      choose_thread_count(execution.threads, std::min(task_count, cycles / kCyclesPerThread)),
      [&](const StopFlag& stop) {
        if (std::this_thread::get_id() != caller) is_worker = true;
        while (true) {
          stop.check();
          poll_caller(execution);
          const std::size_t first = next.fetch_add(step);
          if (first >= count) return;
          task(first, std::min(first + step, count));
        }
      });
}

}  // namespace juntas::detail
