// The search space: its size, its column order and its constraints.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "juntas/search.hpp"
#include "search/space/complete_rows.hpp"
#include "search/space/work_queue.hpp"

namespace juntas::detail {

// All subsets of k columns that contain the included columns. The other columns are *free*. A
// column's *position* refers to the table, and its *index* refers to `positions`.
//
// Constraints are applied in two ways. Those that exclude few subsets are checked by allows(), and
// only for candidates that beat the cutoff. SearchOptions::between excludes most subsets, so they
// are not enumerated: the smaller set is ordered first, and every subset starts with one of its
// columns.
class SubsetSpace {
 public:
  SubsetSpace(const PackedSamples& samples, const SearchOptions& options);

  int column_count() const { return static_cast<int>(positions.size()); }
  // Returns the number of subsets with `free` free columns, for multiple-testing corrections. It
  // ignores min_distance and min_rows.
  double multiplicity(int free) const;

  // Both iterate in subset order over the column ranges of a TileLayout. See work_queue.hpp.
  TileIterator make_tile_iterator(const std::vector<ColumnRange>& ranges) const {
    return {ranges, k, leading};
  }
  WorkQueue make_work_queue(const std::vector<ColumnRange>& ranges, std::size_t row_count,
                            int thread_count, std::uint64_t first, std::uint64_t end) const {
    return {make_tile_iterator(ranges), row_count, thread_count, first, end};
  }

  // Returns the sorted union of the included columns and `free_positions`.
  std::vector<int> with_included(std::vector<int> free_positions) const;
  // The inverse of with_included(). Throws std::invalid_argument if `subset` has the wrong size,
  // has an invalid position or lacks an included column.
  std::vector<int> without_included(const std::vector<int>& subset) const;

  // Returns whether the subset with these free columns satisfies `between`, `min_distance` (also
  // relative to the included columns) and `min_rows`.
  bool allows(const std::vector<int>& free_positions) const;
  // Returns the sorted free positions of an allowed subset, if a greedy search finds one.
  std::optional<std::vector<int>> find_allowed_subset() const;
  std::size_t min_rows() const { return min_rows_; }

  std::vector<int> include;
  // The free columns, sorted by descending plane count and then by ascending number of
  // non-reference rows. Early columns go into prefixes, where extra levels are cheap and only
  // non-reference rows are counted.
  std::vector<int> positions;
  int k;                  // number of free columns per subset
  int leading = INT_MAX;  // a subset's lowest index is below this
  double subset_count;    // number of enumerated subsets
  // subset_count as an integer, saturating at kSubsetCountOverflow.
  std::uint64_t exact_subset_count;

 private:
  void check_position(int position, const char* parameter_name) const;
  void restrict_to_sets(const Between& sets);
  bool spans_both_sets(const std::vector<int>& free_positions) const;
  bool satisfies_min_distance(const std::vector<int>& free_positions) const;
  std::size_t compute_default_min_rows(Criterion criterion) const;
  // Returns the free positions, sorted by ascending number of missing values.
  std::vector<int> sort_by_completeness() const;
  // Adds each of `candidates` that keeps the selection allowed, until it has k columns.
  std::optional<std::vector<int>> select_greedily(const std::vector<int>& candidates) const;

  int table_column_count_;
  // With `between`, indexed by position: bit s is set if the column is in set s.
  std::vector<std::uint8_t> set_masks_;
  int exclusive_counts_[2] = {};
  std::vector<std::int64_t> loci_;
  std::int64_t min_distance_;
  std::optional<CompleteRows> complete_rows_;  // present if min_rows_ > 0
  std::size_t min_rows_ = 0;
};

}  // namespace juntas::detail
