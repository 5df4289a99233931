// Partitions the free columns into blocks, and the blocks into the column ranges that form tiles.
// The subset numbering depends on this layout, so it is part of the checkpoint format.
#pragma once

#include <vector>

#include "search/space/problem.hpp"

namespace juntas::detail {

// Up to 32 columns that are counted together: indices [first, end), stored in the highest lanes of
// `plane_count` vectors. A column with fewer levels is padded with all-zero planes.
struct Block {
  int first, end;
  int plane_count;
  int first_vector;
  bool omits;  // the last plane holds the missing values, whose cells are omitted

  int get_lane(int column) const { return kLanes - (end - column); }
  int get_column(int lane) const { return end - (kLanes - lane); }
  int end_vector() const { return first_vector + plane_count; }
};

class TileLayout {
 public:
  // `channel_count` is the maximum over all targets. `tile_side` is the maximum number of vectors
  // in a column range, or 0 to choose it automatically.
  TileLayout(const Problem& problem, int channel_count, int tile_side = 0);

  int tile_side() const { return tile_side_; }
  const std::vector<Block>& blocks() const { return blocks_; }
  const std::vector<ColumnRange>& column_ranges() const { return column_ranges_; }

  const Block& find_block(int column) const;
  // Maps a plane of `column` to its plane index in `block`. Omitted missing values map to the last.
  int get_block_plane(const Block& block, int column, int plane) const;

 private:
  const Problem& problem_;
  int tile_side_;
  std::vector<Block> blocks_;
  std::vector<ColumnRange> column_ranges_;
};

}  // namespace juntas::detail
