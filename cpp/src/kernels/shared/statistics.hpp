// Converts the channels of one prefix cell into the statistics of a pair's cells. It processes one
// channel at a time, so that register use does not depend on the number of channels.
#pragma once

#include "kernels/shared/secants.hpp"

namespace juntas::detail {
namespace {

template <class V, bool Adds>
struct StatisticWriter {
  Floats* next;
  std::size_t stride;
  Floats multiplier;

  JUNTAS_INLINE void add(const V* counts, int) {
    for (int h = 0; h < kHalves<V>; ++h) {
      const Floats count = to_floats(counts[0], h);
      next[h] = Adds ? multiply_add(count, multiplier, next[h]) : count * multiplier;
    }
    next += stride;
  }
};

// Writes [cell][statistic][half] to `out` for the first prefix cell, and returns the end pointer.
template <class Shape, class V>
JUNTAS_NOINLINE const Floats* write_statistics(const PairCounts<typename V::Value>& full_table,
                                               int lane, const Threshold& threshold, V* scratch,
                                               Floats* out) {
  PairCounts<typename V::Value> table = full_table;
  table.cell_count = 1;
  if constexpr (Shape::kFixed) {
    table.left_planes = Shape::kLeftPlanes;
    table.right_planes = Shape::kRightPlanes;
    table.left_omits = table.right_omits = Shape::kMayOmit;
  }
  const std::size_t stride = threshold.statistic_count * kHalves<V>;
  const Channel* channel = threshold.channels;
  for (int c = 0; c < table.channel_count; ++c, ++channel, table = skip_channels(table, 1)) {
    Floats* const first = out + channel->statistic * kHalves<V>;
    const Floats multiplier = Floats::splat(channel->multiplier);
    if (c > 0 && channel->statistic == channel[-1].statistic) {
      StatisticWriter<V, true> writer{first, stride, multiplier};
      visit_cells<Shape>(table, lane, scratch, writer);
    } else {
      StatisticWriter<V, false> writer{first, stride, multiplier};
      visit_cells<Shape>(table, lane, scratch, writer);
    }
  }
  return out + (table.left_planes + !table.left_omits) * (table.right_planes + !table.right_omits) *
                   stride;
}

template <class V>
JUNTAS_INLINE auto* select_statistics_writer(const PairCounts<typename V::Value>& table) {
  if constexpr (kHalves<V> == 2) {
    const bool is_square =
        table.left_planes == table.right_planes && table.left_omits == table.right_omits;
    const int planes = is_square ? table.left_planes : 0;
    if (planes == 1 && !table.left_omits) return write_statistics<Shape<1, 1, 1>, V>;
    if (planes == 2 && !table.left_omits) return write_statistics<Shape<2, 2, 1>, V>;
    if (planes == 3 && table.left_omits) return write_statistics<Shape<3, 3, 1, true>, V>;
  }
  return write_statistics<Shape<0, 0, 1, true>, V>;
}

}  // namespace
}  // namespace juntas::detail
