#include "search/space/schedule.hpp"

#include <algorithm>

#include "common/tasks.hpp"
#include "search/space/tuning.hpp"

namespace juntas::detail {

Execution make_reporting_execution(int thread_count, const ProgressCallback& on_progress,
                                   double total, std::function<double()> get_done_count) {
  if (!on_progress) return {thread_count, {}};
  return {thread_count, [&on_progress, total, get_done_count = std::move(get_done_count)] {
            if (!on_progress(std::min(get_done_count(), total), total)) throw Cancelled();
          }};
}

void Schedule::run(double size, const Work& work) {
  run_workers(choose_thread_count(execution_.threads, size / kInlineWork), work,
              size > kInlineWork ? execution_.poll : nullptr);
}

void Schedule::for_each(std::size_t count, double item_size,
                        const std::function<void(std::size_t, const StopFlag&)>& work) {
  std::atomic<std::size_t> next{0};
  run(static_cast<double>(count) * item_size, [&](const StopFlag& stop) {
    for (std::size_t index; (index = next++) < count;) {
      stop.check();
      work(index, stop);
    }
  });
}

void Schedule::for_each_nested(std::size_t count, double item_size,
                               const std::function<void(std::size_t, const Runner&)>& start) {
  const auto round_count = static_cast<double>(count) / kMinPassesPerThread;
  if (round_count >= 1 &&
      round_count >= choose_thread_count(execution_.threads, item_size / kInlineWork)) {
    return for_each(count, item_size, [&](std::size_t index, const StopFlag& stop) {
      start(index, [&](const Work& work) { work(stop); });
    });
  }
  for (std::size_t index = 0; index < count; ++index) {
    if (index > 0) poll_caller(execution_);
    start(index, [&](const Work& work) { run(item_size, work); });
  }
}

}  // namespace juntas::detail
