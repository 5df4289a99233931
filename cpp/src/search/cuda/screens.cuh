// Applies the screens of kernels/shared to one subset.
#pragma once

#include "kernels/shared/interaction_grid.hpp"
#include "kernels/shared/ties.hpp"
#include "kernels/shared/vector_screen.hpp"
#include "search/cuda/batch.hpp"

namespace juntas::detail::cuda {
namespace {

using SubsetCounts = PairCounts<std::uint32_t>;

template <class TableShape>
JUNTAS_INLINE Survivors screen_classes(const SubsetCounts& counts, const Threshold& threshold) {
  // The scales and the margins of both classes. A fixed shape needs no scratch memory for cells.
  Floats memory[8 + 2 * (kMaxPlaneCount + 3)];
  const Scratch<Wide> scratch(memory, 2, TableShape::kRightPlanes);
  for (int y = 0; y < 2; ++y) scratch.scales[y] = Floats::splat(threshold.class_scales[y]);
  const VectorScreen<TableShape, Wide, false> screen{counts, 0, threshold, scratch};
  if (threshold.quick_test_count > 0 && !screen.template passes_quick_test<0, false>()) return {};
  if (threshold.quick_test_count > 1 && !screen.template passes_quick_test<1, false>()) return {};
  switch (threshold.screen) {
    case Screen::errors:
      return screen.template run<Screen::errors>(0);
    case Screen::maximum:
      return screen.template run<Screen::maximum>(0);
    case Screen::squares:
      return screen.template run<Screen::squares>(0);
    default:
      return screen.template run<Screen::entropy>(0);
  }
}

// PrefixLength is 0 or 1.
template <class TableShape, int PrefixLength>
JUNTAS_INLINE bool screen_interaction(SubsetCounts counts,
                                      InteractionThreshold<std::uint32_t> threshold,
                                      const int* prefix, int left, int right) {
  constexpr int kLevels = TableShape::kLeftPlanes + !TableShape::kMayOmit;
  constexpr int kPrefixCells = PrefixLength ? kLevels : 1,
                kCells = kPrefixCells * kLevels * kLevels;
  Wide cells[2 * kCells];
  CellCopier<Wide> copier{cells};
  counts.cell_count = kPrefixCells;
  visit_cells<TableShape, Wide>(counts, 0, nullptr, copier);
  Floats memory[3 * kCells];
  const Grid<false, std::uint32_t> grid{threshold, kLevels, kLevels, kCells, memory};
  grid.template fill<kPrefixCells>(cells, 0);
  if (grid.compute_general_statistic().lane < threshold.limits.min_statistic) return false;

  const auto get_offset = [](int column) {
    return std::size_t(column / kLanes) * kLevels * kLanes + column % kLanes;
  };
  float prefix_dosages[kPrefixCells] = {1};
  for (int level = 0; level < PrefixLength * kLevels; ++level)
    prefix_dosages[level] = threshold.left_dosages[get_offset(prefix[0]) + level * kLanes];
  threshold.prefix_dosages = prefix_dosages;
  threshold.left_dosages += get_offset(left);
  threshold.right_dosages += get_offset(right);
  const Grid<true, std::uint32_t> grid_with_df{threshold, kLevels, kLevels, kCells, memory};
  grid_with_df.template fill<kPrefixCells>(cells, 0);
  return grid_with_df.template find_passing_lanes<Wide>(0, 0, 0) != 0;
}

// Whether the subset's positions are early enough to win a tie with the cutoff.
JUNTAS_INLINE bool may_win_tie(const DeviceScreen& screen, const int* prefix, int prefix_length,
                               int left, int right) {
  int positions[kMaxPrefixLength + 2] = {};
  const int last = prefix_length + 1;
  for (int i = 0; i <= last; ++i) {
    const int column = i < prefix_length ? prefix[i] : i < last ? left : right;
    insert_sorted(positions, i, screen.positions[column], positions);
  }
  return positions[last] <= compute_tie_limit(positions, last, screen.cutoff_positions);
}

}  // namespace
}  // namespace juntas::detail::cuda
