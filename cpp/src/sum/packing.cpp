#include "sum/packing.hpp"

#include <algorithm>

namespace juntas::detail {

Grouping coarsen_bins(const BinnedColumn& column, LevelLimits limits) {
  Grouping levels = Grouping::make_identity(column.bins(), 0);
  if (column.bins() <= limits.max_unchanged_bins) return levels;
  if (column.is_ordered())
    return Grouping::from_quantiles(column.counts, column.value_bins, limits.range_count);
  // In descending order of frequency, each label joins the level with the smallest row count.
  std::vector<std::uint16_t> order = levels.item_groups;
  std::stable_sort(order.begin(), order.end(),
                   [&](int a, int b) { return column.counts[a] > column.counts[b]; });
  std::vector<double> row_counts(levels.size = limits.label_count);
  for (const std::uint16_t bin : order) {
    const auto smallest = std::min_element(row_counts.begin(), row_counts.end());
    *smallest += column.counts[bin];
    levels.item_groups[bin] = static_cast<std::uint16_t>(smallest - row_counts.begin());
  }
  return levels;
}

PackedSamples pack_columns(const SumData& data, const std::vector<int>& columns,
                           const std::vector<std::size_t>& sample_rows, LevelLimits limits,
                           int thread_count) {
  constexpr std::size_t kBlockColumns = 32;
  const std::size_t row_count = sample_rows.empty() ? data.rows() : sample_rows.size();
  PackedSamples samples(row_count);
  std::vector<std::uint8_t> block;
  for (std::size_t first = 0; first < columns.size(); first += kBlockColumns) {
    const std::size_t width = std::min(kBlockColumns, columns.size() - first);
    block.resize(width * row_count);
    for (std::size_t i = 0; i < width; ++i) {
      const BinnedColumn& column = data.columns()[columns[first + i]];
      const std::vector<std::uint16_t> levels = coarsen_bins(column, limits).item_groups;
      std::uint8_t* out = &block[i * row_count];
      const auto write_levels = [&, level = levels.data()](const auto* bins) {
        if (sample_rows.empty())
          for (std::size_t row = 0; row < row_count; ++row)
            *out++ = static_cast<std::uint8_t>(level[bins[row]]);
        for (const std::size_t row : sample_rows)
          *out++ = static_cast<std::uint8_t>(level[bins[row]]);
      };
      column.of_row.empty() ? write_levels(column.wide_bins.data())
                            : write_levels(column.of_row.data());
    }
    samples.append_columns(
        {block.data(), row_count, width, 1, static_cast<std::ptrdiff_t>(row_count)}, thread_count);
  }
  return samples;
}

}  // namespace juntas::detail
