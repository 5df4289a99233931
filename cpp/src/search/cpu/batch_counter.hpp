#pragma once

#include <deque>
#include <vector>

#include "search/cpu/pair_screen.hpp"

namespace juntas::detail {

// Returns whether BatchCounter supports `task`.
bool can_batch(const Task& task);

// Ranks a tile's subsets from bit planes for several two-class targets or permutations.
//
// It counts all rows once, and then only each target's minority class. The first quick test also
// reuses the cell weights across targets. The few subsets that pass it go to the target's own
// PairScreen.
template <class Count>
class BatchCounter {
 public:
  BatchCounter(std::deque<Ranking>& rankings, const RowMajorCache& cache, const Kernel& kernel);

  // Processes only `prefix`, and returns 1. The signature matches PlaneCounter::search().
  std::size_t search(const Tile& tile, const Prefix& prefix, std::size_t max_count,
                     SparseSide sparse_side);

 private:
  void screen_and_rescore(const Slab& slab, const PairCounts<Count>& counts);
  PairCounts<Count> extract_target_counts(int target, const PairCounts<Count>& counts,
                                          const Slab& slab);

  std::deque<Ranking>& rankings_;
  const Routines<Count>& routines_;
  TileCounter<Count> counter_;
  std::deque<PairScreen<Count>> screens_;
  std::vector<const Threshold*> thresholds_;
  std::vector<std::uint32_t> passing_lanes_;  // per target, a mask of left lanes
  Buffer<std::uint8_t> scratch_;
  Buffer<Count> pairs_, left_, right_;
};

}  // namespace juntas::detail
