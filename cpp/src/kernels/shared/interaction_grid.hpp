// The screen of the interaction scan. search/score/interaction_score.hpp defines its statistics.
#pragma once

#include "kernels/shared/vector_screen.hpp"

namespace juntas::detail {
namespace {

// Converts counts that are to be interpreted as signed integers.
template <class V>
JUNTAS_INLINE Floats to_signed_floats(V x, int half) {
  if constexpr (kHalves<V> == 1) return to_floats(x, half);
  return to_floats(x + V::splat(0x8000), half) - Floats::splat(0x8000);
}

template <class V>
struct CellCopier {
  V* next;

  JUNTAS_INLINE void add(const V* counts, int) {
    *next++ = counts[0];
    *next++ = counts[1];
  }
};

// The cells of one float vector of subsets, laid out as [prefix cell][left level][right level].
// fill() loads them and sweeps out the lower-order effects. `df` is computed only if WithDf.
template <bool WithDf, class Count>
struct Grid {
  const InteractionThreshold<Count>& threshold;
  const int left_level_count, right_level_count, cell_count;
  Floats* const rows;  // holds 3 * cell_count values: rows, residuals and df
  Floats *const residuals = rows + cell_count, *const df = residuals + cell_count;

  // PrefixCells is the cell count of a prefix of at most one column, or 0 for any prefix.
  template <int PrefixCells, class V>
  JUNTAS_INLINE void fill(const V* counts, int half) const {
    JUNTAS_UNROLL(27)
    for (int cell = 0; cell < cell_count; ++cell) {
      rows[cell] = to_floats(counts[2 * cell], half);
      residuals[cell] = to_signed_floats(counts[2 * cell + 1], half);
      if constexpr (WithDf) df[cell] = to_floats(min(counts[2 * cell], V::splat(1)), half);
    }
    sweep(right_level_count, 1);
    sweep(left_level_count, right_level_count);
    if constexpr (PrefixCells > 1) sweep(PrefixCells, left_level_count * right_level_count);
    if constexpr (PrefixCells == 0)
      for (int c = 0, stride = left_level_count * right_level_count; c < threshold.prefix_length;
           stride *= threshold.prefix_levels[c++])
        sweep(threshold.prefix_levels[c], stride);
  }

  // Centres the residuals within each line of `levels` cells that lie `stride` apart.
  JUNTAS_INLINE void sweep(int levels, int stride) const {
    JUNTAS_UNROLL(9)
    for (int start = 0; start < cell_count; start += levels * stride) {
      JUNTAS_UNROLL(9)
      for (int first = start; first < start + stride; ++first) {
        Floats line_rows = rows[first], sum = residuals[first];
        for (int i = 1; i < levels; ++i) {
          line_rows = line_rows + rows[first + i * stride];
          sum = sum + residuals[first + i * stride];
        }
        // Refine the reciprocal by one Newton step, because a large mean must cancel accurately.
        line_rows = max(line_rows, Floats::splat(1));
        const Floats estimate = reciprocal(line_rows);
        const Floats minus_inverse =
            estimate * multiply_add(estimate, line_rows, Floats::splat(-2));
        const Floats minus_mean = minus_inverse * sum;
        JUNTAS_UNROLL(3)
        for (int i = 0; i < levels; ++i) {
          const int cell = first + i * stride;
          residuals[cell] = multiply_add(rows[cell], minus_mean, residuals[cell]);
          if constexpr (WithDf)
            df[cell] = multiply_add(rows[cell] * minus_inverse, df[cell], df[cell]);
        }
      }
    }
  }

  JUNTAS_INLINE Floats compute_general_statistic() const {
    Floats sums[2] = {Floats::splat(0), Floats::splat(0)};  // two chains hide the add latency
    JUNTAS_UNROLL(27)
    for (int cell = 0; cell < cell_count; ++cell) {
      const Floats damped =
          max(multiply_add(residuals[cell], Floats::splat(threshold.limits.damping), rows[cell]),
              multiply_add(rows[cell], Floats::splat(0.5f), Floats::splat(1e-6f)));
      sums[cell % 2] =
          multiply_add(residuals[cell] * residuals[cell], reciprocal(damped), sums[cell % 2]);
    }
    return sums[0] + sums[1];
  }

  // Returns the mask of lanes in which the general or the product statistic reaches its threshold.
  template <class V>
  JUNTAS_HOST_DEVICE std::uint32_t find_passing_lanes(int left, int lane, int half) const {
    const Floats zero = Floats::splat(0),
                 min_statistic = Floats::splat(threshold.limits.min_statistic);
    Floats extra_df = Floats::splat(-1), score = zero, information = zero;
    for (int cell = 0; cell < cell_count; ++cell) {
      const int line = cell / right_level_count;
      const Floats dosage =
          Floats::splat(threshold.prefix_dosages[line / left_level_count] *
                        threshold.left_dosages[line % left_level_count * kLanes + left]) *
          to_signed_floats(
              V::load(threshold.right_dosages + cell % right_level_count * kLanes + lane), half);
      extra_df = extra_df + df[cell];
      score = multiply_add(residuals[cell], dosage, score);
      information = multiply_add(rows[cell], dosage * dosage, information);
    }
    const Floats general = compute_general_statistic();
    const Floats chord_threshold =
        multiply_add(extra_df, Floats::splat(threshold.limits.per_df), min_statistic);
    return compare_greater_equal(general, min_statistic) &
           (compare_greater_equal(general, chord_threshold) |
            compare_greater_equal(general, Floats::splat(threshold.limits.max_statistic)) |
            (compare_greater_equal(score * score, information * min_statistic) &
             ~compare_greater_equal(zero, information)));
  }
};

}  // namespace
}  // namespace juntas::detail
