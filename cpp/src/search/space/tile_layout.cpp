#include "search/space/tile_layout.hpp"

#include <algorithm>
#include <cmath>

#include "search/space/tuning.hpp"

namespace juntas::detail {
namespace {

// Pair columns come after the prefix, so blocks and column ranges are filled from the last column.
std::vector<Block> make_blocks(const Problem& problem) {
  std::vector<Block> blocks;
  for (int end = problem.column_count(), first; end > 0; end = first) {
    // Every column of a block is padded to the block's plane count, so start a new block when a
    // column exceeds `max_plane_count`.
    const int max_plane_count = 2 * problem.column(end - 1).planes() + 1;
    for (first = end - 1; first > std::max(0, end - kLanes); --first)
      if (problem.column(first - 1).planes() > max_plane_count || first == problem.leading) break;
    Block block{first, end, 0, 0, false};
    for (int c = first; c < end; ++c) {
      const PackedColumn& column = problem.column(c);
      block.plane_count = std::max(block.plane_count, column.planes() - problem.omits(column));
      block.omits |= problem.omits(column);
    }
    block.plane_count += block.omits;
    blocks.push_back(block);
  }
  std::reverse(blocks.begin(), blocks.end());
  for (std::size_t b = 1; b < blocks.size(); ++b)
    blocks[b].first_vector = blocks[b - 1].end_vector();
  return blocks;
}

// Returns the vectors per column range, limited so that a typical prefix's counts fit kTableBytes.
int choose_tile_side(const Problem& problem, int channel_count, int vector_count) {
  // With k = 2, a tile is the unit of parallelism, so a table with few columns needs small tiles.
  int preferred = problem.k > 2 ? kSideVectors
                                : std::clamp(vector_count / 8, kSideVectors / 4, 2 * kSideVectors);
  // Sparse counting always processes kLineVectors vectors, so round to a multiple of that.
  if (4 * preferred >= 3 * kLineVectors)
    preferred = (preferred + kLineVectors / 2) / kLineVectors * kLineVectors;
  const double strata = problem.estimate_cell_count(problem.k - 2) * channel_count;
  const double bytes_per_pair = 2 * strata * kLanes * kLanes * sizeof(std::uint32_t);
  return static_cast<int>(std::min<double>(preferred, std::sqrt(kTableBytes / bytes_per_pair)));
}

std::vector<ColumnRange> make_column_ranges(const std::vector<Block>& blocks, int max_vector_count,
                                            int leading_count) {
  std::vector<ColumnRange> ranges;
  for (int end = static_cast<int>(blocks.size()), first; end > 0; end = first) {
    for (first = end - 1; first > 0; --first)
      if (blocks[end - 1].end_vector() - blocks[first - 1].first_vector > max_vector_count ||
          blocks[first].first == leading_count)
        break;
    ranges.push_back({first, end, blocks[first].first, blocks[end - 1].end});
  }
  std::reverse(ranges.begin(), ranges.end());
  return ranges;
}

}  // namespace

TileLayout::TileLayout(const Problem& problem, int channel_count, int tile_side)
    : problem_(problem), tile_side_(tile_side) {
  if (problem.k == 0) return;
  blocks_ = make_blocks(problem);
  const int vector_count = blocks_.back().end_vector();
  if (tile_side_ == 0)
    tile_side_ = std::max(1, choose_tile_side(problem, channel_count, vector_count));
  column_ranges_ = make_column_ranges(blocks_, tile_side_, problem.leading);
  // Align the last vector with the end of a group, so that most column ranges cover whole groups.
  const int padding = (kGroupVectors - vector_count % kGroupVectors) % kGroupVectors;
  for (Block& block : blocks_) block.first_vector += padding;
}

int TileLayout::get_block_plane(const Block& block, int column, int plane) const {
  return plane + 1 == problem_.count_retained_levels(problem_.column(column)) &&
                 problem_.omits(problem_.column(column))
             ? block.plane_count - 1
             : plane;
}

const Block& TileLayout::find_block(int column) const {
  return *std::partition_point(blocks_.begin(), blocks_.end(),
                               [&](const Block& block) { return block.end <= column; });
}

}  // namespace juntas::detail
