#include "search/space/block_pairs.hpp"

namespace juntas::detail {

void BlockPairs::assign(const Tile& new_tile, int new_first_column) {
  if (tile == new_tile && first_column == new_first_column) return;
  tile = new_tile;
  first_column = new_first_column;
  for (first_block = tile.left->first_block; blocks_[first_block].end <= first_column;)
    ++first_block;
  pairs.clear();
  singles.clear();
  block_pair_count = pair_table_size = single_table_size = 0;
  counted_vectors = screened_vectors = 0;

  const auto add_single = [&](int b) {
    const std::size_t offset = single_table_size;
    single_table_size += kLanes * (blocks_[b].plane_count + 1);
    if (b >= first_block) singles.push_back({&blocks_[b], offset});
    return offset;
  };
  right_single_offset_.clear();
  for (int r = tile.right->first_block; r < tile.right->end_block; ++r)
    right_single_offset_.push_back(add_single(r));
  const auto get_right_offset = [&](int b) {
    return right_single_offset_[b - tile.right->first_block];
  };

  for (int l = tile.left->first_block; l < tile.left->end_block; ++l) {
    const Block& left = blocks_[l];
    const std::size_t left_offset = tile.left == tile.right ? get_right_offset(l) : add_single(l);
    const int first_lane =
        left.get_lane(std::max(left.first, first_column)) / kLaneStep * kLaneStep;
    for (int r = std::max(l, tile.right->first_block); r < tile.right->end_block; ++r) {
      const Block& right = blocks_[r];
      const BlockPair pair{&left,           &right,      block_pair_count++, first_lane,
                           pair_table_size, left_offset, get_right_offset(r)};
      pair_table_size += kLanes * pair.counts_per_lane();
      if (l < first_block) continue;
      pairs.push_back(pair);
      counted_vectors += (kLanes - first_lane) * left.plane_count * right.plane_count;
      screened_vectors += (kLanes - first_lane) * (left.plane_count + 1) * (right.plane_count + 1);
    }
  }
}

}  // namespace juntas::detail
