// Grids of cells over some columns, and gradient histograms on them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "juntas/sum.hpp"

namespace juntas::detail {

// Maps the items of one axis, which are bins or the groups of a finer Grouping, to groups. Ordered
// items come first and form ranges. The others, labels and the missing value, have no order.
struct Grouping {
  static Grouping make_identity(int item_count, int ordered_count);
  // A range begins at each of the ascending `starts`. Each unordered item is a group.
  static Grouping from_starts(int item_count, int ordered_count, const std::vector<int>& starts);
  // At most `max_ranges` ranges with about equal sums of `counts`.
  static Grouping from_quantiles(const std::vector<double>& counts, int ordered_count,
                                 int max_ranges);
  // Items with equal `keys` form a group. Groups are numbered in the order of their first items.
  static Grouping from_keys(const std::vector<std::uint64_t>& keys, int ordered_count);

  int item_count() const { return static_cast<int>(item_groups.size()); }
  // Returns the first item of each range but the first.
  std::vector<int> find_starts() const;
  // Returns this grouping followed by `coarser`, whose items are this one's groups.
  Grouping compose(const Grouping& coarser) const;

  std::vector<std::uint16_t> item_groups;
  int size = 0;
  int range_count = 0;  // the number of ordered groups
};

using Partition = std::vector<Grouping>;

std::size_t count_cells(const Partition& partition);
// Returns, for each cell of the items in row-major order, its cell of the groups.
std::vector<std::uint32_t> map_cells(const Partition& partition);

// Ascending column indices, with a grouping of each column's bins.
struct Grid {
  // A numeric column gets at most `max_ranges` quantile ranges. Each label is a group, except that
  // an interaction pools the rarer labels of a column that has over kMaxBins.
  static Grid from_columns(const SumData& data, const std::vector<int>& columns, int max_ranges);

  std::size_t cell_count() const { return count_cells(axes); }
  // Writes the cells of `row_count` rows from `first_row` on.
  void locate_rows(const SumData& data, std::size_t first_row, std::size_t row_count,
                   std::uint32_t* out) const;

  std::vector<int> columns;
  Partition axes;
};

// Calls visit(row, cell) for each row in [first_row, end_row).
template <class Visit>
void for_each_row(const SumData& data, const Grid& grid, std::size_t first_row, std::size_t end_row,
                  Visit visit) {
  constexpr std::size_t kChunkSize = 1024;  // the cell indices stay in the first-level cache
  std::uint32_t cells[kChunkSize];
  for (; first_row < end_row; first_row += kChunkSize) {
    const std::size_t count = end_row - first_row < kChunkSize ? end_row - first_row : kChunkSize;
    grid.locate_rows(data, first_row, count, cells);
    for (std::size_t i = 0; i < count; ++i) visit(first_row + i, std::size_t{cells[i]});
  }
}

// For one output, the sums of the loss's negative gradient `g` and of its second derivative `h`.
// The Newton step is g / h.
struct alignas(16) GradientSum {
  GradientSum& operator+=(const GradientSum& other) { return *this = *this + other; }
  GradientSum operator+(const GradientSum& other) const { return {g + other.g, h + other.h}; }
  GradientSum operator-(const GradientSum& other) const { return {g - other.g, h - other.h}; }

  double g = 0, h = 0;
};

// Added to a denominator that may be zero, such as the `h` of an empty cell.
inline constexpr double kTiny = 1e-300;

// A GradientSum for each cell of a grid and each output.
struct GradientHistogram {
  struct Axis {
    int size, range_count;
  };

  GradientHistogram(const Partition& partition, int outputs);

  std::size_t cell_count() const { return sums.size() / output_count; }
  int k() const { return static_cast<int>(axes.size()); }
  Partition make_identity_partition() const;
  GradientHistogram merge_cells(const Partition& partition) const;
  // Returns the sum of `h` at each level of `axis`.
  std::vector<double> compute_margin(int axis) const;

  std::vector<Axis> axes;
  int output_count;
  std::vector<GradientSum> sums;
};

// Calls visit(cell, level, line) for each cell of a grid. `level` is its index on `axis`, and
// `line` is its row-major index on the other axes. Along each line, the levels ascend.
template <class Axes, class Visit>
void for_each_cell_along(const Axes& axes, std::size_t axis, Visit visit) {
  std::size_t outer_size = 1, inner_size = 1, cell = 0;
  for (std::size_t other = 0; other < axes.size(); ++other)
    if (other != axis) (other < axis ? outer_size : inner_size) *= axes[other].size;
  for (std::size_t outer = 0; outer < outer_size; ++outer)
    for (int level = 0; level < axes[axis].size; ++level)
      for (std::size_t inner = 0; inner < inner_size; ++inner)
        visit(cell++, level, outer * inner_size + inner);
}

}  // namespace juntas::detail
