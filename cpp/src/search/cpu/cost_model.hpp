#pragma once

#include "search/cpu/sparse_counter.hpp"
#include "search/select/ranking.hpp"
#include "search/space/block_pairs.hpp"

namespace juntas::detail {

// Estimates the cycles that each counting method needs for the subsets of one tile and prefix.
class CostModel {
 public:
  CostModel(const Task& task, const TileLayout& layout, const Throughput& throughput,
            std::size_t batch_size = 1)
      : task_(task),
        layout_(layout),
        throughput_(throughput),
        batch_size_(static_cast<double>(batch_size)),
        blocks_(layout) {}

  struct PlaneCost {
    double cycles;  // infinite if planes are not applicable or need too much memory
    SparseSide sparse_side;
  };
  // Returns the cheaper of dense and sparse plane counting, among those that `counting` allows.
  PlaneCost estimate_planes(const Tile& tile, const Prefix& prefix,
                            Counting counting = Counting::automatic);
  // Returns the one-time setup cost of plane counting, prorated to these subsets.
  double estimate_setup(const Tile& tile, const Prefix& prefix) const;
  double estimate_histogram(const Tile& tile, const Prefix& prefix) const;
  // Returns the cycles of the whole search, extrapolated from a sample of its prefixes.
  double estimate_search();
  // Returns the approximate peak memory of the whole search.
  double estimate_bytes(const RowMajorCache& cache, int thread_count);

 private:
  double estimate_sparse(const ColumnRange& sparse_range, const ColumnRange& dense_range,
                         double strata, double runs) const;

  const Task task_;
  const TileLayout& layout_;
  const Throughput throughput_;
  const double batch_size_;  // tasks counted together; estimates are per task
  BlockPairs blocks_;
};

}  // namespace juntas::detail
