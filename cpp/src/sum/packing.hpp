// Coarsens binned columns to the few levels that the exact search needs.
#pragma once

#include <vector>

#include "sum/grid.hpp"

namespace juntas::detail {

struct LevelLimits {
  int range_count;         // for a numeric column
  int label_count;         // for a column of labels
  int max_unchanged_bins;  // a column with at most this many bins keeps them
};

// Returns the level of each bin. Labels are pooled into levels of about equal row counts.
Grouping coarsen_bins(const BinnedColumn& column, LevelLimits limits);

// Packs the rows in `sample_rows`, or all rows if it is empty.
PackedSamples pack_columns(const SumData& data, const std::vector<int>& columns,
                           const std::vector<std::size_t>& sample_rows, LevelLimits limits,
                           int thread_count);

}  // namespace juntas::detail
