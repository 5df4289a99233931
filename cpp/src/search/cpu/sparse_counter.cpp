#include "search/cpu/sparse_counter.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "kernels/shared/inline.hpp"
#include "search/cpu/tile_counter.hpp"

namespace juntas::detail {

template <class Count>
void SparseCounter<Count>::start(const Tile& tile, SparseSide sparse_side,
                                 std::size_t stratum_count,
                                 const std::vector<TargetSlice>& slices) {
  const std::vector<Block>& blocks = layout_.blocks();
  sparse_range_ = sparse_side == SparseSide::left ? tile.left : tile.right;
  dense_range_ = sparse_side == SparseSide::left ? tile.right : tile.left;
  first_sparse_vector_ = blocks[sparse_range_->first_block].first_vector;
  first_dense_vector_ = blocks[dense_range_->first_block].first_vector;
  sparse_vector_count_ = blocks[sparse_range_->end_block - 1].end_vector() - first_sparse_vector_;
  dense_vector_count_ = blocks[dense_range_->end_block - 1].end_vector() - first_dense_vector_;
  strip_count_ = (dense_vector_count_ + kLineVectors - 1) / kLineVectors;
  stratum_count_ = stratum_count;
  // An odd vector count keeps the lanes from mapping to the same cache sets.
  lane_stride_ = std::size_t{kLanes} * (strip_count_ * kLineVectors + 1);

  sums_values_ = slices[0].value.has_value();
  // If each channel is a single slice, no count exceeds a sparse column's non-reference rows.
  is_narrow_ = std::all_of(slices.begin(), slices.end(), [](const TargetSlice& slice) {
    return slice.scale == 0 && !slice.value;
  });
  for (int column = sparse_range_->first; column < sparse_range_->end; ++column)
    is_narrow_ &= has_narrow_counts(problem_.column(column).marked_rows());
  strips_.reserve(strip_count_ * kStripBytes);
  // Allocate one extra lane, so that the prefetches in read() stay within the buffer.
  counts_.reserve((stratum_count * sparse_vector_count_ * kLanes + 1) * lane_stride_ *
                  (is_narrow_ ? sizeof(std::uint16_t) : sizeof(Count)));
}

template <class Count>
template <class Stored>
Stored* SparseCounter<Count>::get_counts(std::size_t stratum, int vector) const {
  return reinterpret_cast<Stored*>(counts_.data()) +
         (stratum * sparse_vector_count_ + (vector - first_sparse_vector_)) * kLanes * lane_stride_;
}

template <class Count>
void SparseCounter<Count>::add(const Panel& panel) {
  is_narrow_ ? add_as(panel, kernel_.narrow) : add_as(panel, get_routines<Count>(kernel_));
}

template <class Count>
template <class Stored>
void SparseCounter<Count>::add_as(const Panel& panel, const Routines<Stored>& routines) {
  const std::vector<Block>& blocks = layout_.blocks();
  const Run& chunk = panel.runs().front();
  kernel_.make_strips({panel.get_block(blocks[dense_range_->first_block]), panel.vector_bytes(),
                       dense_vector_count_, chunk.row_count, strips_.data()});
  for (int b = sparse_range_->first_block; b < sparse_range_->end_block; ++b) {
    const Block& block = blocks[b];
    // In a diagonal tile, a block is paired only with itself and later blocks.
    const int skipped = sparse_range_ == dense_range_
                            ? (block.first_vector - first_dense_vector_) / kLineVectors
                            : 0;
    for (int p = 0; p < block.plane_count; ++p) {
      const auto counts = [&](std::size_t stratum) {
        return get_counts<Stored>(stratum, block.first_vector + p) +
               skipped * kLineVectors * kLanes;
      };
      routines.count_sparse({panel.get_block(block) + p * panel.vector_bytes(), chunk.row_count,
                             strips_.data() + skipped * kStripBytes, strip_count_ - skipped,
                             counts(chunk.stratum),
                             sums_values_ ? counts(chunk.stratum + 1) : nullptr, lane_stride_,
                             static_cast<Stored>(chunk.scale), static_cast<Stored>(chunk.value)});
    }
  }
}

template <class Count>
BlockPair SparseCounter<Count>::orient_pair(BlockPair pair) const {
  if (first_sparse_vector_ <= first_dense_vector_) return pair;
  std::swap(pair.left, pair.right);
  std::swap(pair.left_single_offset, pair.right_single_offset);
  pair.first_lane = 0;
  return pair;
}

template <class Count>
void SparseCounter<Count>::read(const BlockPair& pair, int first_lane, int lane_count,
                                Count* out) const {
  is_narrow_ ? read_as<std::uint16_t>(pair, first_lane, lane_count, out)
             : read_as<Count>(pair, first_lane, lane_count, out);
}

template <class Count>
template <class Stored>
void SparseCounter<Count>::read_as(const BlockPair& pair, int first_lane, int lane_count,
                                   Count* out) const {
  const std::size_t right = (pair.right->first_vector - first_dense_vector_) * kLanes;
  // Distance to the next right block.
  const std::size_t prefetch_offset = pair.right->plane_count * kLanes;
  const std::size_t stride = lane_stride_, out_stride = stratum_count_ * pair.counts_per_lane();
  for (std::size_t stratum = 0; stratum < stratum_count_; ++stratum) {
    for (int v = pair.left->first_vector; v < pair.left->end_vector(); ++v) {
      const Stored* from = get_counts<Stored>(stratum, v) + first_lane * stride + right;
      for (int q = 0; q < pair.right->plane_count; ++q, from += kLanes, out += kLanes) {
        for (int i = 0; i < lane_count; ++i) {
          JUNTAS_PREFETCH(from + i * stride + prefetch_offset);
          if constexpr (sizeof(Stored) == sizeof(Count))
            std::memcpy(out + i * out_stride, from + i * stride, kLanes * sizeof(Count));
          else
            std::copy_n(from + i * stride, kLanes, out + i * out_stride);
        }
      }
    }
  }
}

template class SparseCounter<std::uint16_t>;
template class SparseCounter<std::uint32_t>;

}  // namespace juntas::detail
