// The first quick test (Secant in terms.hpp) for many classes or many targets. It processes one
// channel at a time, so that the sums stay in registers.
#pragma once

#include "kernels/shared/cells.hpp"
#include "kernels/shared/terms.hpp"

namespace juntas::detail {
namespace {

// The number of float vectors needed to hold one vector of counts.
template <class V>
constexpr int kHalves = sizeof(float) / sizeof(typename V::Value);

constexpr float kMaxFlatSlope = 0.3f;  // the slope for a class fraction of about 0.4

JUNTAS_INLINE std::uint32_t compare_with_min_gain(Floats sum, Floats cells,
                                                  const Threshold& threshold) {
  return compare_greater_equal(sum, multiply_add(cells, Floats::splat(threshold.cell_nats),
                                                 Floats::splat(threshold.min_gain)));
}

// Computes the cell weights once and reuses them for every channel.
template <class Shape, class V>
struct ChannelSecants {
  using Table = PairCounts<typename V::Value>;
  using OneChannel = detail::Shape<Shape::kLeftPlanes, Shape::kRightPlanes, 1, Shape::kMayOmit>;
  struct Cell {
    V rows;
    Floats weights[kHalves<V>], inverses[kHalves<V>];
  };

  static_assert(sizeof(Cell) <= kCellScratch * kAlignment);

  int lane;
  V* scratch;
  void* cells;
  V occupied = V::splat(0);

  template <class Callback>
  JUNTAS_INLINE Cell* for_each_cell(const Table& table, Cell* first, Callback callback) const {
    struct {
      Callback& use;
      Cell* cell;
      JUNTAS_INLINE void add(const V* counts, int) { use(*cell++, counts[0]); }
    } visitor{callback, first};
    visit_cells<OneChannel>(table, lane, scratch, visitor);
    return visitor.cell;
  }

  // Computes each cell's weight as the sum of the first `channel_count` channels.
  template <bool Inverses>
  JUNTAS_INLINE void compute_cell_weights(const Table& table, int channel_count) {
    Cell* const first = static_cast<Cell*>(cells);
    V occupied_count = V::splat(0);
    const auto record = [&](Cell& cell, V rows) {
      occupied_count = occupied_count + min(rows, V::splat(1));
      for (int h = 0; h < kHalves<V>; ++h) {
        cell.weights[h] = Secant<true>::make_positive(to_floats(rows, h));
        if constexpr (Inverses) cell.inverses[h] = reciprocal(cell.weights[h]);
      }
    };
    if constexpr (OneChannel::kFixed && !Inverses) {
      // visit_cells() is linear, so sum the channels first and call it once.
      constexpr int kLeftPlanes = Shape::kLeftPlanes, kRightPlanes = Shape::kRightPlanes;
      using Count = typename V::Value;
      alignas(kAlignment) Count pairs[kLeftPlanes * kRightPlanes * kLanes],
          left[kLeftPlanes * kLanes], right[(kRightPlanes + 1) * kLanes];
      Table summed = table, remaining = table;
      summed.pairs = pairs, summed.left = left, summed.right = right, summed.cell_count = 1;
      for (Cell* next = first; remaining.cell_count-- > 0;
           remaining = skip_channels(remaining, table.channel_count)) {
        V sums[kLeftPlanes * kRightPlanes + kRightPlanes + 1];
        Count left_sums[kLeftPlanes] = {};
        V* const right_sums = sums + kLeftPlanes * kRightPlanes;
        for (V& sum : sums) sum = V::splat(0);
        for (int y = 0; y < channel_count; ++y) {
          for (int i = 0; i < kLeftPlanes * kRightPlanes; ++i)
            sums[i] = sums[i] + V::load(remaining.pairs +
                                        (y * kLeftPlanes * kRightPlanes + i) * kLanes + lane);
          for (int q = 0; q <= kRightPlanes; ++q)
            right_sums[q] = right_sums[q] +
                            V::load(remaining.right + (y * (kRightPlanes + 1) + q) * kLanes + lane);
          for (int p = 0; p < kLeftPlanes; ++p)
            left_sums[p] += remaining.left[(y * (kLeftPlanes + 1) + p) * kLanes];
        }
        for (int i = 0; i < kLeftPlanes * kRightPlanes; ++i)
          sums[i].store(pairs + i * kLanes + lane);
        for (int q = 0; q <= kRightPlanes; ++q) right_sums[q].store(right + q * kLanes + lane);
        for (int p = 0; p < kLeftPlanes; ++p) left[p * kLanes] = left_sums[p];
        next = for_each_cell(summed, next, record);
      }
    } else {
      for (int y = 1; y < channel_count; ++y)
        for_each_cell(skip_channels(table, y), first,
                      [y](Cell& cell, V rows) { cell.rows = y == 1 ? rows : cell.rows + rows; });
      for_each_cell(table, first, [&](Cell& cell, V rows) {
        record(cell, channel_count > 1 ? rows + cell.rows : rows);
      });
    }
    occupied = occupied_count;
  }

  // Adds the terms of class y, whose counts are the first channel of `table`. `Flat` ignores the
  // slope, which loosens the bound only slightly for two nearly balanced classes.
  template <bool TwoClasses, bool Flat = false>
  JUNTAS_INLINE void add(const Table& table, const Threshold& threshold, int y,
                         Floats* sums) const {
    Cell* next = static_cast<Cell*>(cells);
    for_each_model(table, threshold.model_count, [&](const Table& segment, int model) {
      const Secant<TwoClasses> secant(threshold, model, y);
      // Rotate among three partial sums to hide the latency of the additions.
      Floats partial_sums[kHalves<V>][3] = {};
      next = for_each_cell(segment, next, [&](const Cell& cell, V rows) {
        for (int h = 0; h < kHalves<V>; ++h) {
          const Floats x = to_floats(rows, h), deficit = secant.compute_deficit(cell.weights[h], x);
          const Floats sum =
              Flat ? multiply_add(deficit * deficit, cell.inverses[h], partial_sums[h][0])
                   : secant(partial_sums[h][0], cell.weights[h], x);
          partial_sums[h][0] = partial_sums[h][1];
          partial_sums[h][1] = partial_sums[h][2];
          partial_sums[h][2] = sum;
        }
      });
      const Floats factor = Floats::splat(threshold.secant_factors[model]);
      for (int h = 0; h < kHalves<V>; ++h)
        sums[h] = multiply_add(partial_sums[h][0] + partial_sums[h][1] + partial_sums[h][2], factor,
                               sums[h]);
    });
  }

  JUNTAS_INLINE bool may_reach_min_gain(const Floats* sums, const Threshold& threshold) const {
    std::uint32_t lanes = 0;
    for (int h = 0; h < kHalves<V>; ++h)
      lanes |= compare_with_min_gain(sums[h], to_floats(occupied, h), threshold);
    return lanes != 0;
  }
};

template <class Shape, class V>
void screen_targets_with_shape(PairCounts<typename V::Value> table, int left_count,
                               const Threshold* const* thresholds, void* memory,
                               std::uint32_t* out) {
  V* const scratch = static_cast<V*>(memory);
  for (int i = 0; i < left_count; ++i, table = skip_left_lanes(table, 1)) {
    for (int lane = 0; lane < kLanes; lane += V::kSize) {
      ChannelSecants<Shape, V> secants{lane, scratch, scratch + table.right_planes + 3};
      secants.template compute_cell_weights<true>(table, 1);
      for (int target = 0; target + 1 < table.channel_count; ++target) {
        if (!thresholds[target]) continue;
        Floats sums[kHalves<V>] = {};
        const Threshold& threshold = *thresholds[target];
        if (threshold.model_count == 1 && threshold.slopes[1] >= 0 &&
            threshold.slopes[1] < kMaxFlatSlope)
          secants.template add<true, true>(skip_channels(table, target + 1), threshold, 1, sums);
        else
          secants.template add<true>(skip_channels(table, target + 1), threshold, 1, sums);
        out[target] |= std::uint32_t{secants.may_reach_min_gain(sums, threshold)} << i;
      }
    }
  }
}

template <class V>
void screen_targets(const PairCounts<typename V::Value>& table, int left_count,
                    const Threshold* const* thresholds, void* scratch, std::uint32_t* out) {
  auto* routine = screen_targets_with_shape<Shape<0, 0, 1, true>, V>;
  if constexpr (kHalves<V> == 2) {
    const int planes = table.left_planes == table.right_planes ? table.left_planes : 0;
    const bool omits = table.left_omits || table.right_omits;
    if (planes == 1 && !omits) routine = screen_targets_with_shape<Shape<1, 1, 1>, V>;
    if (planes == 2 && !omits) routine = screen_targets_with_shape<Shape<2, 2, 1>, V>;
    if (planes == 3) routine = screen_targets_with_shape<Shape<3, 3, 1, true>, V>;
  }
  routine(table, left_count, thresholds, scratch, out);
}

}  // namespace
}  // namespace juntas::detail
