#pragma once

#include "search/cpu/prefix_group.hpp"
#include "search/cpu/pruner.hpp"

namespace juntas::detail {

// Returns the slices that a TileCounter counts for `task`, which must outlive the result.
TargetSlices make_slices(const Task& task);

// Ranks a tile's subsets for one target from bit planes, pruning or grouping prefixes if faster.
template <class Count>
class PlaneCounter {
 public:
  PlaneCounter(Ranking& ranking, const RowMajorCache& cache, const Kernel& kernel,
               Counting counting);

  // Processes up to `max_count` consecutive prefixes, starting at `prefix`. Returns how many.
  std::size_t search(const Tile& tile, const Prefix& prefix, std::size_t max_count,
                     SparseSide sparse_side);

 private:
  const bool can_prune_, force_shortcuts_;
  TileCounter<Count> counter_;
  PairScreen<Count> screen_;
  PrefixGroup<Count> group_;
  Pruner<Count> pruner_;
};

}  // namespace juntas::detail
