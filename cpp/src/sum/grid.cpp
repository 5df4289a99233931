#include "sum/grid.hpp"

#include <algorithm>
#include <numeric>

#include "data/groups.hpp"
#include "juntas/quantiles.hpp"
#include "sum/tuning.hpp"

namespace juntas::detail {
namespace {

// The kFrequentLabels most frequent labels each get a group, and the others are pooled by quantile
// of frequency. The target is not used, so the groups cannot leak it into a test or a fold.
Grouping pool_by_frequency(const BinnedColumn& column) {
  std::vector<int> order(column.value_bins - column.has_unknown);
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](int a, int b) { return column.counts[a] > column.counts[b]; });
  order.erase(order.begin(), order.begin() + kFrequentLabels);
  double total = 0, cumulative = 0;
  for (const int label : order) total += column.counts[label];
  std::vector<std::uint64_t> keys(column.bins());
  std::iota(keys.begin(), keys.end(), std::uint64_t{kFrequencyPools + 1});
  for (const int label : order) {
    keys[label] = static_cast<std::uint64_t>(kFrequencyPools * cumulative / (total + 1));
    cumulative += column.counts[label];
  }
  return Grouping::from_keys(keys, 0);
}

template <class Bin>
void append_axis(const Bin* bins, const Grouping& axis, std::size_t row_count,
                 std::uint32_t* cells) {
  const std::uint16_t* groups = axis.item_groups.data();
  const std::uint32_t size = axis.size;
  if (axis.size == axis.item_count()) {
    for (std::size_t row = 0; row < row_count; ++row) cells[row] = cells[row] * size + bins[row];
  } else {
    for (std::size_t row = 0; row < row_count; ++row)
      cells[row] = cells[row] * size + groups[bins[row]];
  }
}

}  // namespace

Grouping Grouping::make_identity(int item_count, int ordered_count) {
  Grouping grouping{std::vector<std::uint16_t>(item_count), item_count, ordered_count};
  std::iota(grouping.item_groups.begin(), grouping.item_groups.end(), std::uint16_t{0});
  return grouping;
}

Grouping Grouping::from_starts(int item_count, int ordered_count, const std::vector<int>& starts) {
  Grouping grouping{std::vector<std::uint16_t>(item_count), 0, 0};
  auto start = starts.begin();
  for (int item = 0; item < item_count; ++item) {
    const bool is_start = start != starts.end() && *start == item;
    start += is_start;
    grouping.size += item == 0 || is_start || item >= ordered_count;
    if (item < ordered_count) grouping.range_count = grouping.size;
    grouping.item_groups[item] = static_cast<std::uint16_t>(grouping.size - 1);
  }
  return grouping;
}

Grouping Grouping::from_quantiles(const std::vector<double>& counts, int ordered_count,
                                  int max_ranges) {
  const int item_count = static_cast<int>(counts.size());
  if (ordered_count <= max_ranges) return make_identity(item_count, ordered_count);
  std::vector<int> starts;
  for (const std::size_t last : quantile_cuts(counts.data(), ordered_count, max_ranges))
    starts.push_back(static_cast<int>(last) + 1);
  return from_starts(item_count, ordered_count, starts);
}

Grouping Grouping::from_keys(const std::vector<std::uint64_t>& keys, int ordered_count) {
  std::vector<std::uint64_t> hashes;
  for (const std::uint64_t key : keys) hashes.push_back(mix_bits(key));
  const Groups groups(hashes);
  Grouping grouping{{}, static_cast<int>(groups.count()), 0};
  for (const std::uint32_t group : groups.item_groups)
    grouping.item_groups.push_back(static_cast<std::uint16_t>(group));
  if (ordered_count > 0) grouping.range_count = grouping.item_groups[ordered_count - 1] + 1;
  return grouping;
}

std::vector<int> Grouping::find_starts() const {
  std::vector<int> starts;
  for (int item = 1; item < item_count() && item_groups[item] < range_count; ++item)
    if (item_groups[item] != item_groups[item - 1]) starts.push_back(item);
  return starts;
}

Grouping Grouping::compose(const Grouping& coarser) const {
  Grouping result{item_groups, coarser.size, coarser.range_count};
  for (std::uint16_t& group : result.item_groups) group = coarser.item_groups[group];
  return result;
}

std::size_t count_cells(const Partition& partition) {
  // The product saturates far above kMaxCells, since twelve axes of 256 groups would overflow.
  std::uint64_t count = 1;
  for (const Grouping& axis : partition)
    count = std::min<std::uint64_t>(count * axis.size, UINT32_MAX);
  return static_cast<std::size_t>(count);
}

std::vector<std::uint32_t> map_cells(const Partition& partition) {
  std::vector<std::uint32_t> cells{0}, next;
  for (const Grouping& axis : partition) {
    next.resize(cells.size() * axis.item_count());
    std::uint32_t* out = next.data();
    for (const std::uint32_t cell : cells)
      for (const std::uint16_t group : axis.item_groups) *out++ = cell * axis.size + group;
    cells.swap(next);
  }
  return cells;
}

Grid Grid::from_columns(const SumData& data, const std::vector<int>& columns, int max_ranges) {
  Grid grid{columns, {}};
  for (const int index : columns) {
    const BinnedColumn& column = data.columns()[index];
    const int ordered_count = column.is_ordered() ? column.value_bins : 0;
    grid.axes.push_back(columns.size() > 1 && column.value_bins > kMaxBins
                            ? pool_by_frequency(column)
                            : Grouping::from_quantiles(column.counts, ordered_count, max_ranges));
  }
  return grid;
}

void Grid::locate_rows(const SumData& data, std::size_t first_row, std::size_t row_count,
                       std::uint32_t* out) const {
  std::fill_n(out, row_count, 0);
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    const BinnedColumn& column = data.columns()[columns[axis]];
    if (column.of_row.empty()) {
      append_axis(column.wide_bins.data() + first_row, axes[axis], row_count, out);
    } else {
      append_axis(column.of_row.data() + first_row, axes[axis], row_count, out);
    }
  }
}

GradientHistogram::GradientHistogram(const Partition& partition, int outputs)
    : output_count(outputs), sums(count_cells(partition) * outputs) {
  for (const Grouping& axis : partition) axes.push_back({axis.size, axis.range_count});
}

Partition GradientHistogram::make_identity_partition() const {
  Partition partition;
  for (const Axis& axis : axes)
    partition.push_back(Grouping::make_identity(axis.size, axis.range_count));
  return partition;
}

GradientHistogram GradientHistogram::merge_cells(const Partition& partition) const {
  GradientHistogram coarse(partition, output_count);
  const GradientSum* next = sums.data();
  for (const std::size_t cell : map_cells(partition))
    for (int output = 0; output < output_count; ++output)
      coarse.sums[cell * output_count + output] += *next++;
  return coarse;
}

std::vector<double> GradientHistogram::compute_margin(int axis) const {
  std::vector<double> totals(axes[axis].size);
  for_each_cell_along(axes, axis, [&](std::size_t cell, int level, std::size_t) {
    for (int output = 0; output < output_count; ++output)
      totals[level] += sums[cell * output_count + output].h;
  });
  return totals;
}

}  // namespace juntas::detail
