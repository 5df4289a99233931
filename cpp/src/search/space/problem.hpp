#pragma once

#include "search/space/partition.hpp"
#include "search/space/subset_space.hpp"

namespace juntas::detail {

// A subset space together with its samples: the state that all targets of a search share. The
// included columns affect counting only through `root`.
struct Problem : SubsetSpace {
  Problem(const PackedSamples& samples, const SearchOptions& options);

  std::size_t row_count() const { return samples.rows(); }
  const PackedColumn& column(int index) const { return samples.column(positions[index]); }
  // Returns whether the rows at the column's last level, its missing value, are omitted.
  bool omits(const PackedColumn& column) const { return omit && column.has_missing(); }
  int count_retained_levels(const PackedColumn& column) const {
    return column.levels() - omits(column);
  }
  // Estimates the cell count of the included columns plus `free_count` free columns.
  double estimate_cell_count(int free_count) const;

  const PackedSamples& samples;
  // Whether each subset is scored on its complete rows only. False if no value is missing.
  bool omit = false;
  std::size_t max_omitted_rows = 0;  // upper bound on the rows omitted by any subset
  Partition root;                    // the rows, partitioned by the included columns
};

}  // namespace juntas::detail
