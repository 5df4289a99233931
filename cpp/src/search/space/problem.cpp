#include "search/space/problem.hpp"

#include <algorithm>
#include <cmath>

#include "common/require.hpp"

namespace juntas::detail {

Problem::Problem(const PackedSamples& table, const SearchOptions& options)
    : SubsetSpace(table, options), samples(table) {
  for (int position = 0; options.omit_missing && position < samples.columns(); ++position)
    omit |= samples.column(position).has_missing();
  if (omit)
    max_omitted_rows = CompleteRows(samples, {}, find_kernel("")).compute_max_missing(options.k);
  root = Partition::make_single_cell(row_count());
  std::vector<std::uint8_t> row_levels(include.empty() ? 0 : row_count());
  for (const int position : include) {
    const PackedColumn& column = samples.column(position);
    column.unpack(row_levels.data());
    root.refine(Partition(root), row_levels.data(), count_retained_levels(column));
  }
  require_argument(
      root.cell_count() > 0,
      "every row has a missing value in the columns of include; expected at least one complete "
      "row");
}

double Problem::estimate_cell_count(int free_count) const {
  return static_cast<double>(root.cell_count()) *
         std::pow(column(column_count() / 2).planes() + 1, std::max(0, free_count));
}

}  // namespace juntas::detail
