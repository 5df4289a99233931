// The numbering of subsets, and its division into independent work items.
//
// The last two free columns of a subset are its *pair*, and the others are its *prefix*. A *tile*
// is the set of pairs with one column in each of two column ranges. A work item is one tile with
// consecutive prefixes. Counts are stored for one tile at a time, so memory is not quadratic in the
// number of columns.
//
// Subsets are numbered by tile, then by prefix. Checkpoints store these indices, so the orders
// defined here, in SubsetSpace and in TileLayout must not change.
#pragma once

#include <algorithm>
#include <climits>
#include <cstddef>
#include <vector>

#include "search/space/binomial.hpp"

namespace juntas::detail {

// Column indices in descending order. The last index varies fastest: its column has the fewest
// non-reference rows, and only those rows are counted for each new prefix.
using Prefix = std::vector<int>;

// Returns the lowest column index that can be in a pair with `prefix`.
inline int get_first_pair_column(const Prefix& prefix) {
  return prefix.empty() ? 0 : prefix[0] + 1;
}

// Returns the length of the common prefix of `a` and `b`.
inline std::size_t count_common_prefix(const std::vector<int>& a, const std::vector<int>& b) {
  return std::mismatch(a.begin(), a.end(), b.begin(), b.end()).first - a.begin();
}

// Advances to the next prefix of the same length.
void advance(Prefix& prefix);

// One side of a tile: blocks [first_block, end_block) of a TileLayout, which hold columns
// [first, end).
struct ColumnRange {
  int first_block, end_block;
  int first, end;
};

struct Tile {
  const ColumnRange* left = nullptr;  // null if subsets have only one free column
  const ColumnRange* right = nullptr;
  int leading_count = INT_MAX;  // see SubsetSpace

  bool operator==(const Tile& other) const { return left == other.left && right == other.right; }
  // Returns the number of subsets formed by `prefix` and a pair of this tile.
  std::uint64_t count_subsets(const Prefix& prefix) const;
};

// Counts the k-subsets of `column_count` columns whose lowest index is below `leading_count`.
inline std::uint64_t count_leading_subsets(int column_count, int k, int leading_count) {
  const std::uint64_t all = saturating_binomial(column_count, k);
  return column_count <= leading_count || all == kSubsetCountOverflow
             ? all
             : all - saturating_binomial(column_count - leading_count, k);
}

// Iterates over the tiles that contain at least one subset of k free columns.
class TileIterator {
 public:
  TileIterator(const std::vector<ColumnRange>& ranges, int k, int leading_count)
      : ranges_(ranges), k_(k), leading_count_(leading_count) {}

  // Advances to the next tile, or on the first call to the first. Returns false at the end.
  bool next();
  // Positions the iterator so that next() yields the tile that contains subset index `subset`.
  // Returns the index of that tile's first subset.
  std::uint64_t seek_subset(std::uint64_t subset);
  // Returns the index of the first subset of a tile. It needs k >= 2, and counts that do not
  // saturate.
  std::uint64_t count_earlier_subsets(const ColumnRange& left, const ColumnRange& right) const;
  const Tile& tile() const { return tile_; }
  Prefix get_first_prefix() const;
  int k() const { return k_; }

 private:
  const std::vector<ColumnRange>& ranges_;
  const int k_, leading_count_;
  std::size_t next_left_ = 0, next_right_ = 0;
  Tile tile_;
};

struct WorkItem {
  Tile tile;
  Prefix prefix;  // the first of prefix_count consecutive prefixes
  std::size_t prefix_count = 0;
  std::uint64_t subset_index = 0;    // index of the item's first subset
  std::uint64_t first = 0, end = 0;  // the range to mark as done when the item completes
};

// Divides subsets [first, end) into work items sized for `thread_count` threads. The subsets of one
// tile and prefix are counted together, and belong to the range that contains the first of them.
class WorkQueue {
 public:
  WorkQueue(const TileIterator& tiles, std::size_t row_count, int thread_count, std::uint64_t first,
            std::uint64_t end);

  // Returns false if the queue is empty.
  bool next(WorkItem& item);

 private:
  void advance_prefix();

  TileIterator tiles_;
  const double row_count_, thread_count_;
  std::uint64_t first_;  // start of the next item's range
  const std::uint64_t end_;
  Prefix prefix_;
  std::uint64_t subset_index_ = 0;  // index of the first subset of the current tile and prefix_
};

}  // namespace juntas::detail
