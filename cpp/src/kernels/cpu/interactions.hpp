// Applies the screen of the interaction scan to all the lanes of some left columns.
#pragma once

#include "kernels/shared/interaction_grid.hpp"

namespace juntas::detail {
namespace {

template <class V>
JUNTAS_NOINLINE std::uint32_t screen_with_df(const Grid<true, typename V::Value> grid,
                                             const V* counts, int left, int lane, int half) {
  grid.template fill<0>(counts, half);
  return grid.template find_passing_lanes<V>(left, lane, half);
}

// Levels is the level count of both pair columns, and PrefixCells the cell count of a prefix of at
// most one column. Either is 0 if unknown at compile time. Both tests require the general statistic
// to reach min_statistic, so that is checked first, and it rejects most subsets.
template <class Shape, int Levels, int PrefixCells, class V>
JUNTAS_NOINLINE bool screen_grids(PairCounts<typename V::Value> table, int left_count,
                                  const InteractionThreshold<typename V::Value> threshold,
                                  void* memory, Survivors* out) {
  const int left_level_count = Levels ? Levels : table.left_planes + 1 - table.left_omits;
  const int right_level_count = Levels ? Levels : table.right_planes + 1 - table.right_omits;
  if constexpr (PrefixCells > 0) table.cell_count = PrefixCells;
  const int cell_count = static_cast<int>(table.cell_count) * left_level_count * right_level_count;
  constexpr int kCells = PrefixCells * Levels * Levels;
  const Scratch<V> scratch(memory, 2, table.right_planes);
  V* const counts = static_cast<V*>(scratch.remainder);
  Floats* const floats = reinterpret_cast<Floats*>(counts + 2 * cell_count);

  std::uint32_t any_passing = 0;
  for (int i = 0; i < left_count; ++i, table = skip_left_lanes(table, 1)) {
    std::uint32_t passing_lanes = 0;
    for (int lane = 0; lane < kLanes; lane += V::kSize) {
      CellCopier<V> copier{counts};
      visit_cells<Shape>(table, lane, scratch.cells, copier);
      const auto screen_half = [&](int half) -> std::uint32_t {
        Floats registers[kCells ? 3 * kCells : 1];
        const Grid<false, typename V::Value> grid{threshold, left_level_count, right_level_count,
                                                  cell_count, kCells ? registers : floats};
        grid.template fill<PrefixCells>(counts, half);
        if (!compare_greater_equal(grid.compute_general_statistic(),
                                   Floats::splat(threshold.limits.min_statistic)))
          return 0;
        return screen_with_df({threshold, left_level_count, right_level_count, cell_count, floats},
                              counts, i, lane, half);
      };
      passing_lanes |= merge_half_masks<V>(screen_half) << lane;
    }
    out[i] = {passing_lanes, passing_lanes};
    any_passing |= passing_lanes;
  }
  return any_passing != 0;
}

template <class V>
bool screen_interactions(const PairCounts<typename V::Value>& table, int left_count,
                         const InteractionThreshold<typename V::Value>& threshold, void* scratch,
                         Survivors* out) {
  auto* routine = screen_grids<Shape<0, 0, 2, true>, 0, 0, V>;
  // 32-bit counts imply so many rows that screening time is negligible, so do not specialize.
  if constexpr (kHalves<V> == 2) {
    const auto has_shape = [&](int planes, bool omits) {
      return table.left_planes == planes && table.right_planes == planes &&
             table.left_omits == omits && table.right_omits == omits;
    };
    const std::size_t cells = threshold.prefix_length <= 1 ? table.cell_count : 0;
    if (has_shape(1, false) && cells == 1) routine = screen_grids<Shape<1, 1, 2>, 2, 1, V>;
    if (has_shape(1, false) && cells == 2) routine = screen_grids<Shape<1, 1, 2>, 2, 2, V>;
    if (has_shape(2, false) && cells == 1) routine = screen_grids<Shape<2, 2, 2>, 3, 1, V>;
    if (has_shape(2, false) && cells == 3) routine = screen_grids<Shape<2, 2, 2>, 3, 3, V>;
    if (has_shape(3, true) && cells == 1) routine = screen_grids<Shape<3, 3, 2, true>, 3, 1, V>;
    if (has_shape(3, true) && cells == 3) routine = screen_grids<Shape<3, 3, 2, true>, 3, 3, V>;
  }
  return routine(table, left_count, threshold, scratch, out);
}

}  // namespace
}  // namespace juntas::detail
