#pragma once

#include <atomic>
#include <deque>
#include <mutex>
#include <vector>

#include "search/cpu/row_major_cache.hpp"
#include "search/select/ranking.hpp"

namespace juntas::detail {

// The state shared by all passes of one call.
struct Engine {
  const TileLayout& layout;
  const RowMajorCache& cache;
  const Kernel& kernel;
  Counting counting;
  int thread_count;
  SearchState& state;
  std::atomic<std::uint64_t>& ranked_count;
};

// Ranks subsets [first, end) for one task, or for several that satisfy can_batch(). Each thread
// that calls run_worker() takes work items until the queue is empty. It counts each tile and prefix
// by bit planes or by histogram, whichever CostModel estimates to be cheaper.
class Pass {
 public:
  Pass(const Engine& engine, std::vector<Task> tasks, std::uint64_t first, std::uint64_t end);

  void run_worker(const StopFlag& stop);

 private:
  template <class Planes>
  void process_items(Planes planes, std::deque<Ranking>& rankings);
  bool pop_item(WorkItem& item);
  bool mark_done(std::deque<Ranking>& rankings, std::uint64_t first, std::uint64_t end);

  const Engine& engine_;
  const std::vector<Task> tasks_;

  std::mutex mutex_;  // guards queue_
  WorkQueue queue_;
};

}  // namespace juntas::detail
