#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "common/threads.hpp"
#include "search/cpu/panel.hpp"
#include "search/cpu/sparse_counter.hpp"
#include "search/cpu/strata.hpp"
#include "search/space/block_pairs.hpp"

namespace juntas::detail {

// The rows partitioned by the first few columns of a prefix, with their counts for a whole tile.
template <class Count>
struct Stage {
  Stage(const Problem& problem, const RowMajorCache& cache, const Kernel& kernel)
      : strata(problem, cache, kernel) {}

  Strata strata;
  std::size_t stratum_count = 0,
              cell_count = 0;  // the cell count excludes omitted rows
  Buffer<Count> pairs;         // [block pair][left lane][stratum][left plane][right plane][lane]
  Buffer<Count> singles;       // [block][stratum][level][lane]
};

// A range of left lanes of a block pair, small enough that its counts stay in L1.
struct Slab {
  const BlockPair& pair;
  int first_lane, end_lane;

  // The offset into the tile's pair table. Multiply it by the stratum count.
  std::size_t pair_offset() const { return pair.pair_offset + first_lane * pair.counts_per_lane(); }
};

// Counts all pairs of a tile at once, by popcounts.
//
// It caches one Stage per prefix length: for the empty prefix, for its first column, and so on.
// Each stage counts only the non-reference rows of its column, and derives the reference level by
// subtraction from the previous stage. The last stage's counts are passed to a callback, one slab
// at a time.
template <class Count>
class TileCounter {
 public:
  using SlabCallback = std::function<void(const Slab&, Count* pairs)>;
  using SlabFilter = std::function<bool(const Slab&)>;

  TileCounter(const Problem& problem, const RowMajorCache& cache, const Kernel& kernel,
              TargetSlices slices, const StopFlag& stop);

  // A tile's prefixes must be started in ascending order. `sparse_side` must be `none` unless
  // `prefix` is empty. With sparse counting, slabs have the sparse side's columns on the left.
  void start(const Tile& tile, const Prefix& prefix, SparseSide sparse_side);
  // Returns the stage of the prefix without its last column. The prefix must not be empty.
  Stage<Count>& get_parent_stage();
  // The stage of the full prefix. It is valid during calls to the SlabCallback.
  const Stage<Count>& last_stage() const { return stages_[prefix_.size()]; }
  void count_last(const SlabCallback& on_slab, const SlabFilter& filter = {});
  // As count_last(), for any stage whose lists use the same slices, starting at list `first_list`.
  void count(Stage<Count>& stage, std::size_t first_list, const SlabCallback& on_slab) {
    count(stage, nullptr, first_list, on_slab, {});
  }

  Stage<Count> make_stage() const { return {problem_, cache_, kernel_}; }
  const BlockPairs& blocks() const { return blocks_; }
  // Returns a view of a slab's counts in the form that the screens take.
  PairCounts<Count> make_table(const Slab& slab, const Count* pairs,
                               const Stage<Count>& stage) const {
    const BlockPair& pair = slab.pair;
    const Count* singles = stage.singles.data();
    return {pairs,
            singles + pair.left_single_offset * stage.stratum_count + slab.first_lane,
            singles + pair.right_single_offset * stage.stratum_count,
            stage.stratum_count,
            stage.cell_count,
            channel_count_,
            pair.left->plane_count,
            pair.right->plane_count,
            pair.left->omits,
            pair.right->omits};
  }

 private:
  void count_stage(std::size_t depth, const SlabCallback& on_slab, const SlabFilter& filter);
  void count(Stage<Count>& stage, const Stage<Count>* parent, std::size_t first_list,
             const SlabCallback& on_slab, const SlabFilter& filter);
  void count_panel(Stage<Count>& stage, const Stage<Count>* parent, bool store_pairs,
                   const SlabCallback& on_slab, const SlabFilter& filter);
  void count_sparse(std::size_t strata, const SlabCallback& on_slab);

  const Problem& problem_;
  const RowMajorCache& cache_;
  const Kernel& kernel_;
  const StopFlag& stop_;
  const std::vector<TargetSlice> slices_;
  const std::function<void(Strata&)> list_rows_;
  const int channel_count_;

  Prefix prefix_;
  std::vector<Stage<Count>> stages_;
  std::size_t valid_stage_count_ = 0;  // leading stages that match the current tile and prefix

  BlockPairs blocks_;
  Panel panel_;
  SparseSide sparse_side_ = SparseSide::none;
  bool is_sparse_ = false;  // whether the current count uses sparse_
  SparseCounter<Count> sparse_;
  Buffer<Count> temporary_counts_;
};

template <class Count>
const Routines<Count>& get_routines(const Kernel& kernel) {
  if constexpr (sizeof(Count) == 2)
    return kernel.narrow;
  else
    return kernel.wide;
}

}  // namespace juntas::detail
