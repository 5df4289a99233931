#pragma once

#include <cstddef>
#include <vector>

#include "search/space/tile_layout.hpp"

namespace juntas::detail {

// A left block and a right block of a tile.
struct BlockPair {
  const Block *left, *right;
  std::size_t index;  // index within the tile
  int first_lane;     // left lanes before this one hold no column after the prefix
  // Offsets into the tile's count tables. Multiply them by the stratum count.
  std::size_t pair_offset, left_single_offset, right_single_offset;

  // The number of counts per left lane and stratum.
  std::size_t counts_per_lane() const {
    return std::size_t{kLanes} * left->plane_count * right->plane_count;
  }
};

// The block pairs of a tile that contain columns from `first_column` on. Offsets into the count
// tables depend only on the tile, so a table built for one prefix is valid for any prefix with a
// higher `first_column`.
class BlockPairs {
 public:
  explicit BlockPairs(const TileLayout& layout) : blocks_(layout.blocks()) {}

  void assign(const Tile& tile, int first_column);

  struct Single {
    const Block* block;
    std::size_t offset;
  };

  Tile tile;
  int first_column = 0, first_block = 0;
  std::vector<BlockPair> pairs;
  std::vector<Single> singles;
  std::size_t block_pair_count = 0;                        // for the whole tile
  std::size_t pair_table_size = 0, single_table_size = 0;  // per stratum
  // For the cost model: the number of vectors counted and screened per stratum.
  double counted_vectors = 0, screened_vectors = 0;

 private:
  const std::vector<Block>& blocks_;
  std::vector<std::size_t> right_single_offset_;
};

}  // namespace juntas::detail
