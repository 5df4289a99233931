// Turns ranges of subset numbers into rectangles of stored tiles, which are large enough for a GPU.
#pragma once

#include <utility>
#include <vector>

#include "search/scan_backend.hpp"

namespace juntas::detail::cuda {

// The subsets of several tiles under consecutive prefixes. A prefix's rank is its index in the
// order of advance(); the empty prefix has rank 0.
struct Region {
  int left_first, left_end, right_first, right_end;  // indices of column ranges
  std::uint64_t first_rank, end_rank;

  bool is_empty() const { return first_rank >= end_rank; }
  std::int64_t count_tiles() const {
    return std::int64_t{left_end - left_first} * (right_end - right_first);
  }
  // Halves the longer dimension. The region must have several tiles.
  std::pair<Region, Region> bisect_batch() const;
};

// The pairs left < right from two ranges of column indices.
struct PairRange {
  int left_first, left_end, right_first, right_end;

  std::uint64_t count_pairs() const;
};

// The problem must have at least two free columns, and at most kMaxSubsets subsets.
class RegionPlanner {
 public:
  RegionPlanner(const Problem& problem, const TileLayout& layout)
      : problem_(problem), ranges_(layout.column_ranges()), prefix_length_(problem.k - 2) {}

  // Covers each (tile, prefix) whose first subset is in one of `ranges`, which ascend, once.
  std::vector<Region> make_regions(const std::vector<SubsetRange>& ranges) const;
  // The number of the first subset from `subset` on that starts a (tile, prefix).
  std::uint64_t round_up_to_prefix(std::uint64_t subset) const;

  // Drops the column ranges and the prefixes that have no subset. The functions below require it.
  Region trim_region(Region region) const;
  Prefix get_prefix(std::uint64_t rank) const;
  PairRange get_pairs(const Region& region, const Prefix& prefix) const;
  // The numbers of the region's subsets, as one range for each tile that has any.
  std::vector<SubsetRange> list_subset_ranges(const Region& region) const;

 private:
  struct Position {
    int right, left;
    std::uint64_t rank;
  };
  // A prefix as its first column, and its rank among the prefixes with that column.
  struct SplitRank {
    int first_column;
    std::uint64_t remainder;
  };

  Position find_position(std::uint64_t subset) const;
  SplitRank split_rank(std::uint64_t rank) const;
  // The bound on a prefix's first column, for pairs whose columns are below these ends.
  int get_prefix_end(int left_end, int right_end) const;
  // The number of the tile's first subset whose prefix has at least this rank.
  std::uint64_t get_subset_number(int left, int right, SplitRank rank) const;

  const Problem& problem_;
  const std::vector<ColumnRange>& ranges_;
  const int prefix_length_;
};

}  // namespace juntas::detail::cuda
