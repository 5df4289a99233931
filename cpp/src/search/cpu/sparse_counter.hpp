#pragma once

#include "search/cpu/panel.hpp"
#include "search/score/quantized_statistics.hpp"
#include "search/space/block_pairs.hpp"

namespace juntas::detail {

// The side of a tile whose set bits SparseCounter iterates over. `none` selects dense popcounts.
enum class SparseSide { none, left, right };

// Counts a tile's pairs in time proportional to the set bits of its sparse side. For each plane of
// that side, it sums the dense side's rows at the set bits.
template <class Count>
class SparseCounter {
 public:
  SparseCounter(const Problem& problem, const TileLayout& layout, const Kernel& kernel)
      : problem_(problem), layout_(layout), kernel_(kernel) {}

  void start(const Tile& tile, SparseSide sparse_side, std::size_t stratum_count,
             const std::vector<TargetSlice>& slices);
  // Adds a panel that holds one chunk.
  void add(const Panel& panel);

  // Returns `pair` with the block of the sparse side on the left.
  BlockPair orient_pair(BlockPair pair) const;
  // Writes the counts of `lane_count` left lanes of an oriented pair, in the layout of
  // PairCounts::pairs.
  void read(const BlockPair& pair, int first_lane, int lane_count, Count* out) const;

 private:
  template <class Stored>
  void add_as(const Panel& panel, const Routines<Stored>& routines);
  template <class Stored>
  void read_as(const BlockPair& pair, int first_lane, int lane_count, Count* out) const;
  // Returns the counts of sparse-side vector `vector`, at lane 0 and the first dense-side vector.
  template <class Stored>
  Stored* get_counts(std::size_t stratum, int vector) const;

  const Problem& problem_;
  const TileLayout& layout_;
  const Kernel& kernel_;

  const ColumnRange *sparse_range_ = nullptr, *dense_range_ = nullptr;
  int first_sparse_vector_ = 0, sparse_vector_count_ = 0, first_dense_vector_ = 0,
      dense_vector_count_ = 0;
  int strip_count_ = 0;
  std::size_t stratum_count_ = 0, lane_stride_ = 0;
  bool sums_values_ = false;
  bool is_narrow_ = false;  // store 16-bit counts, which halves the memory traffic
  Buffer<std::uint8_t> strips_;
  Buffer<std::uint8_t> counts_;  // [stratum][sparse vector][lane][dense vector][lane]
};

}  // namespace juntas::detail
