// Threads are created per call. Without a thread pool, a forked child cannot inherit a deadlock.
#pragma once

#include <atomic>
#include <functional>
#include <string>

namespace juntas::detail {

class StopFlag {
 public:
  void raise() { raised_.store(true, std::memory_order_relaxed); }
  // Throws Cancelled if raise() was called.
  void check() const;

 private:
  std::atomic<bool> raised_{false};
};

// Returns the minimum CPU quota, rounded up to cores, of this process's cgroup and its ancestors,
// or a large number if there is no quota. `root` prefixes every path, so tests can supply files.
double read_cgroup_core_limit(const std::string& root);

// Returns `requested`, or default_threads() if it is 0, capped at `task_count`.
int choose_thread_count(int requested, double task_count);

// Runs `work` on `threads` threads, or on fewer if the system cannot start them all. The calling
// thread calls `poll` at least ten times per second or, if `poll` is empty, acts as a worker. The
// first exception from `work` or `poll` raises the stop flag, and is rethrown after all threads
// have been joined.
void run_workers(int threads, const std::function<void(const StopFlag&)>& work,
                 const std::function<void()>& poll = {});

}  // namespace juntas::detail
