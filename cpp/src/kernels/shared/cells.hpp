// Reconstructs a pair's full contingency table from its plane counts and margins. The screens run
// this on a vector of subsets, and exact scoring runs it on a single subset.
#pragma once

#include "kernels/kernel.hpp"
#include "kernels/shared/inline.hpp"

namespace juntas::detail {
namespace {

// The compile-time dimensions of a table. Zero means that a dimension is known only at run time.
template <int LeftPlanes, int RightPlanes, int Channels, bool MayOmit = false>
struct Shape {
  static constexpr int kLeftPlanes = LeftPlanes, kRightPlanes = RightPlanes, kChannels = Channels;
  static constexpr bool kMayOmit = MayOmit;
  static constexpr bool kFixed = RightPlanes > 0 && Channels > 0;
};

// Calls visitor.add(counts, channel_count) for every cell, including empty ones, of the subsets in
// right lanes [lane, lane + V::kSize). Counts at a reference level are obtained by subtraction. If
// Shape has fewer channels than `table`, only the first ones are visited. `scratch` must hold
// (right_planes + 3) * channel_count values of V.
template <class Shape, class V, class Visitor>
JUNTAS_INLINE void visit_cells(const PairCounts<typename V::Value>& table, int lane, V* scratch,
                               Visitor& visitor) {
  const int left_plane_count = Shape::kLeftPlanes ? Shape::kLeftPlanes : table.left_planes;
  const int right_plane_count = Shape::kRightPlanes ? Shape::kRightPlanes : table.right_planes;
  const int channel_count = Shape::kChannels ? Shape::kChannels : table.channel_count;
  const int skipped_left = Shape::kMayOmit && table.left_omits ? left_plane_count - 1 : -1;
  const int skipped_right = Shape::kMayOmit && table.right_omits ? right_plane_count - 1 : -1;

  V registers[Shape::kFixed ? (Shape::kRightPlanes + 3) * Shape::kChannels : 1];
  V* const pair_counts = Shape::kFixed ? registers : scratch;
  V* const right_reference = pair_counts + channel_count;
  V* const left_reference = right_reference + channel_count;  // [right level][channel]

  const auto *pairs = table.pairs + lane, *left = table.left, *right = table.right + lane;
  for (std::size_t cell = 0; cell < table.cell_count; ++cell) {
    JUNTAS_UNROLL(4)
    for (int q = 0; q <= right_plane_count; ++q)
      for (int y = 0; y < channel_count; ++y)
        left_reference[q * channel_count + y] =
            V::load(right + (y * (right_plane_count + 1) + q) * kLanes);
    JUNTAS_UNROLL(3)
    for (int p = 0; p < left_plane_count; ++p) {
      for (int y = 0; y < channel_count; ++y)
        right_reference[y] = V::splat(left[(y * (left_plane_count + 1) + p) * kLanes]);
      JUNTAS_UNROLL(3)
      for (int q = 0; q < right_plane_count; ++q) {
        for (int y = 0; y < channel_count; ++y) {
          pair_counts[y] =
              V::load(pairs + ((y * left_plane_count + p) * right_plane_count + q) * kLanes);
          right_reference[y] = right_reference[y] - pair_counts[y];
          left_reference[q * channel_count + y] =
              left_reference[q * channel_count + y] - pair_counts[y];
        }
        if (p != skipped_left && q != skipped_right) visitor.add(pair_counts, channel_count);
      }
      V* const corner = left_reference + right_plane_count * channel_count;
      for (int y = 0; y < channel_count; ++y) corner[y] = corner[y] - right_reference[y];
      if (p != skipped_left) visitor.add(right_reference, channel_count);
    }
    JUNTAS_UNROLL(4)
    for (int q = 0; q <= right_plane_count; ++q)
      if (q != skipped_right) visitor.add(left_reference + q * channel_count, channel_count);

    pairs += table.channel_count * left_plane_count * right_plane_count * kLanes;
    left += table.channel_count * (left_plane_count + 1) * kLanes;
    right += table.channel_count * (right_plane_count + 1) * kLanes;
  }
}

// Returns `table` advanced by `channel_count` channels.
template <class Count>
JUNTAS_INLINE PairCounts<Count> skip_channels(PairCounts<Count> table, int channel_count) {
  table.pairs += channel_count * table.left_planes * table.right_planes * kLanes;
  table.left += channel_count * (table.left_planes + 1) * kLanes;
  table.right += channel_count * (table.right_planes + 1) * kLanes;
  return table;
}

// Calls visit(segment, model) on each segment of `table` whose cells use the same null model. See
// Threshold::model_count.
template <class Count, class Visit>
JUNTAS_INLINE void for_each_model(PairCounts<Count> table, int model_count, Visit visit) {
  const std::size_t segment_count = model_count == 1 ? 1 : table.cell_count;
  if (model_count > 1) table.cell_count = 1;
  int model = 0;
  for (std::size_t segment = 0; segment < segment_count;
       ++segment, model = model + 1 < model_count ? model + 1 : 0) {
    visit(table, model);
    table = skip_channels(table, table.channel_count);
  }
}

// Returns the first channel's total over the non-omitted cells, for the right lanes from `lane` on.
template <class V>
JUNTAS_INLINE V compute_margin(PairCounts<typename V::Value> table, int lane) {
  const int left_plane_count = table.left_planes, right_plane_count = table.right_planes;
  V sum = V::splat(0);
  for (std::size_t cell = 0; cell < table.cell_count; ++cell) {
    for (int q = 0; q <= right_plane_count; ++q)
      if (!table.right_omits || q != right_plane_count - 1)
        sum = sum + V::load(table.right + q * kLanes + lane);
    if (table.left_omits) sum = sum - V::splat(table.left[(left_plane_count - 1) * kLanes]);
    if (table.left_omits && table.right_omits)
      sum = sum + V::load(table.pairs + (left_plane_count * right_plane_count - 1) * kLanes + lane);
    table = skip_channels(table, table.channel_count);
  }
  return sum;
}

// Returns `table` advanced by `lane_count` left lanes.
template <class Count>
JUNTAS_INLINE PairCounts<Count> skip_left_lanes(PairCounts<Count> table, int lane_count) {
  table.pairs += lane_count * table.stratum_count * table.left_planes * table.right_planes * kLanes;
  table.left += lane_count;
  return table;
}

}  // namespace
}  // namespace juntas::detail
