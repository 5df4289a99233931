// The screens for one vector of subsets.
#pragma once

#include <type_traits>

#include "kernels/shared/statistics.hpp"

namespace juntas::detail {
namespace {

constexpr float kBitsPerNat = 1.44269504f;

// A vector of 16-bit counts converts to two float vectors, or *halves*: its even lanes and its odd
// lanes. Returns the masks test(0) and test(1), interleaved back into lane order.
template <class V, class Test>
JUNTAS_INLINE std::uint32_t merge_half_masks(Test test) {
  if constexpr (kHalves<V> == 1) return test(0);
  const std::uint32_t masks[] = {test(0), test(kHalves<V> - 1)};
  std::uint32_t merged = 0;
  if (masks[0] | masks[1])
    for (int lane = 0; lane < V::kSize; ++lane) merged |= (masks[lane % 2] >> lane / 2 & 1) << lane;
  return merged;
}

// Partitions the caller's scratch memory into typed arrays.
template <class V>
struct Scratch {
  Floats* scales;      // [half][class]
  Floats* statistics;  // the margins, as [statistic][half]
  V* cells;
  void* remainder;

  JUNTAS_HOST_DEVICE Scratch(void* memory, int channels, int right_planes)
      : scales(static_cast<Floats*>(memory)),
        statistics(scales + 2 * channels),
        cells(reinterpret_cast<V*>(statistics + 2 * channels)),
        remainder(cells + (right_planes + 3) * channels) {}
};

template <class V>
struct CorrectRows {
  V sum = V::splat(0);

  JUNTAS_INLINE void add(const V* counts, int class_count) {
    V maximum = counts[0];
    if constexpr (kHalves<V> == 2)
      if (class_count == 1) maximum = abs(maximum);
    for (int y = 1; y < class_count; ++y) maximum = max(maximum, counts[y]);
    sum = sum + maximum;
  }
};

// A visitor that sums `term` and counts non-empty cells, for tables with one channel per class.
template <class V, class Term>
struct TermSums {
  Term term;
  const Scratch<V>& scratch;
  Floats sums[kHalves<V>];
  V cells = V::splat(0);

  // An explicit constructor, because GCC would zero an aggregate in memory instead of registers.
  JUNTAS_INLINE TermSums(Term cell_term, const Scratch<V>& memory)
      : term(cell_term), scratch(memory) {
    for (Floats& sum : sums) sum = Floats::splat(0);
  }

  JUNTAS_INLINE void add(const V* counts, int channels) {
    V rows = counts[0];
    for (int y = 1; y < channels; ++y) rows = rows + counts[y];
    cells = cells + min(rows, V::splat(1));
    JUNTAS_UNROLL(2)
    for (int h = 0; h < kHalves<V>; ++h)
      sums[h] = term(
          sums[h], to_floats(rows, h), [&](int y) { return to_floats(counts[y], h); }, channels,
          scratch.scales + h * channels);
  }
  JUNTAS_INLINE Floats get_occupied_count(int h) const { return to_floats(cells, h); }
};

// A visitor that computes the explained sum of squares from two channels: row count and signed sum.
template <class V>
struct SignedSums {
  Floats sums[kHalves<V>];
  V cells = V::splat(0), rows = V::splat(0);

  JUNTAS_INLINE SignedSums() {
    for (Floats& sum : sums) sum = Floats::splat(0);
  }

  JUNTAS_INLINE void add(const V* counts, int) {
    cells = cells + min(counts[0], V::splat(1));
    rows = rows + counts[0];
    V absolute_sum = counts[1];
    if constexpr (kHalves<V> == 2) absolute_sum = abs(absolute_sum);
    JUNTAS_UNROLL(2)
    for (int h = 0; h < kHalves<V>; ++h)
      sums[h] = ExplainedTerm{}(
          sums[h], to_floats(counts[0], h), [&](int) { return to_floats(absolute_sum, h); }, 2,
          nullptr);
  }
  JUNTAS_INLINE Floats get_occupied_count(int h) const { return to_floats(cells, h); }
  JUNTAS_INLINE Floats get_weight(int h) const { return to_floats(rows, h); }
};

// As TermSums, for channels that must be combined into statistics. get_occupied_count() may
// underestimate by about 0.1%.
template <class V>
struct MappedSums {
  Floats sums[kHalves<V>] = {}, cells[kHalves<V>] = {}, weights[kHalves<V>] = {};

  template <class Term>
  JUNTAS_INLINE MappedSums(Term term, PairCounts<typename V::Value> table, int lane,
                           const Threshold& threshold, const Scratch<V>& scratch) {
    constexpr bool kIsNumber = std::is_same_v<Term, ExplainedTerm>;
    const int statistics = kIsNumber ? 2 : threshold.statistic_count;
    const auto write = select_statistics_writer<V>(table);
    Floats* const first = static_cast<Floats*>(scratch.remainder);
    for (std::size_t cell = 0; cell < table.cell_count; ++cell) {
      const Floats* const end = write(table, lane, threshold, scratch.cells, first);
      for (const Floats* values = first; values != end; values += statistics * kHalves<V>) {
        JUNTAS_UNROLL(2)
        for (int h = 0; h < kHalves<V>; ++h) {
          const auto value = [&](int s) { return values[s * kHalves<V> + h]; };
          Floats cell_weight = value(0);
          for (int s = 1; s < statistics && !kIsNumber; ++s) cell_weight = cell_weight + value(s);
          weights[h] = weights[h] + cell_weight;
          cells[h] = multiply_add(cell_weight, reciprocal(cell_weight + get_epsilon()), cells[h]);
          sums[h] = term(sums[h], cell_weight, value, statistics,
                         scratch.scales + h * table.channel_count);
        }
      }
      table = skip_channels(table, table.channel_count);
    }
  }
  JUNTAS_INLINE Floats get_occupied_count(int h) const { return cells[h] * Floats::splat(0.999f); }
  JUNTAS_INLINE Floats get_weight(int h) const { return weights[h]; }
};

template <class Shape, class V, bool Mapped>
struct VectorScreen {
  const PairCounts<typename V::Value>& table;
  int lane;
  const Threshold& threshold;
  const Scratch<V>& scratch;

  template <class Term>
  JUNTAS_INLINE auto sum_terms(Term term) const {
    if constexpr (Mapped) {
      return MappedSums<V>(term, table, lane, threshold, scratch);
    } else if constexpr (std::is_same_v<Term, ExplainedTerm>) {
      SignedSums<V> sums;
      visit_cells<Shape>(table, lane, scratch.cells, sums);
      return sums;
    } else {
      TermSums<V, Term> sums{term, scratch};
      visit_cells<Shape>(table, lane, scratch.cells, sums);
      return sums;
    }
  }

  JUNTAS_INLINE Survivors screen_errors() const {
    CorrectRows<V> correct;
    visit_cells<Shape>(table, lane, scratch.cells, correct);
    const V required = V::splat(static_cast<typename V::Value>(threshold.min_correct));
    const std::uint32_t passing_lanes = compare_greater_equal(correct.sum, required);
    // A negative threshold is clamped to 0, so at 0 an equal sum may be a strict improvement.
    return {passing_lanes && threshold.min_correct
                ? passing_lanes & ~compare_greater_equal(required, correct.sum)
                : passing_lanes,
            passing_lanes};
  }

  // Returns whether any lane passes the quick test defined by `Term`.
  template <class Term, bool OneModel = false>
  JUNTAS_INLINE bool passes_gain_test() const {
    if constexpr (OneModel) {
      const Term term(threshold, 0);
      const auto result = sum_terms(term);
      const auto test = [&](int h) {
        return compare_with_min_gain(result.sums[h] * Floats::splat(term.factor),
                                     result.get_occupied_count(h), threshold);
      };
      return (test(0) | test(kHalves<V> - 1)) != 0;
    }
    Floats sums[kHalves<V>] = {}, occupied[kHalves<V>] = {};
    for_each_model(table, threshold.model_count, [&](const auto& segment, int model) {
      const Term term(threshold, model);
      const auto result = VectorScreen{segment, lane, threshold, scratch}.sum_terms(term);
      for (int h = 0; h < kHalves<V>; ++h) {
        sums[h] = multiply_add(result.sums[h], Floats::splat(term.factor), sums[h]);
        occupied[h] = occupied[h] + result.get_occupied_count(h);
      }
    });
    const auto test = [&](int h) { return compare_with_min_gain(sums[h], occupied[h], threshold); };
    return (test(0) | test(kHalves<V> - 1)) != 0;
  }

  template <int Test, bool OneModel>
  JUNTAS_INLINE bool passes_quick_test() const {
    if constexpr (Test == 1) {
      return passes_gain_test<GainTerm>();
    } else if constexpr (Mapped) {
      return threshold.statistic_count == 2 ? passes_gain_test<TwoClassSecantTerm>()
                                            : passes_gain_test<SecantsTerm>();
    } else if constexpr (Shape::kChannels == 2) {
      return passes_gain_test<TwoClassSecantTerm, OneModel>();
    } else {
      ChannelSecants<Shape, V> secants{lane, scratch.cells, scratch.remainder};
      secants.template compute_cell_weights<false>(table, table.channel_count);
      Floats sums[kHalves<V>] = {};
      for (int y = 0; y < table.channel_count; ++y)
        secants.template add<false>(skip_channels(table, y), threshold, y, sums);
      return secants.may_reach_min_gain(sums, threshold);
    }
  }

  JUNTAS_INLINE std::uint32_t screen_explained(int left) const {
    const auto result = sum_terms(ExplainedTerm{});
    const float step = Mapped ? 1 : threshold.channels[1].multiplier;
    const float factor = 1.001f * step * step;  // 1.001 covers the reciprocal's error
    return merge_half_masks<V>([&](int h) -> std::uint32_t {
      const Floats sum = result.sums[h] * Floats::splat(factor);
      const Floats line =
          multiply_add(result.get_occupied_count(h), Floats::splat(threshold.cell_nats),
                       Floats::splat(threshold.min_sum));
      if (!compare_greater_equal(sum, line)) return 0;
      constexpr int kFloats = V::kSize / kHalves<V>;
      float sums[kFloats], cells[kFloats], weights[kFloats];
      sum.store(sums);
      (result.get_occupied_count(h) + Floats::splat(0.5f)).store(cells);
      std::uint32_t mask = 0;
      for (int i = 0; i < kFloats; ++i)
        mask |= std::uint32_t{sums[i] >= threshold.min_explained[static_cast<int>(cells[i])]} << i;
      if (!threshold.explained || !mask) return mask;
      result.get_weight(h).store(weights);
      ExplainedSums& out = threshold.explained[left];
      for (int i = 0, offset = lane + h; i < kFloats; ++i, offset += kHalves<V>) {
        out.sums[offset] = sums[i];
        out.weights[offset] = weights[i];
        out.occupied[offset] = static_cast<int>(cells[i]);
      }
      return mask;
    });
  }

  template <class Term>
  JUNTAS_INLINE std::uint32_t screen_sum(Term term) const {
    Floats min_sum[kHalves<V>], per_cell[kHalves<V>];
    for (int h = 0; h < kHalves<V>; ++h) {
      min_sum[h] = Floats::splat(threshold.min_sum);
      per_cell[h] = Floats::splat(threshold.cell_nats * kBitsPerNat);
    }
    const std::uint32_t empty =
        Shape::kMayOmit && threshold.omit ? adjust_for_margins(min_sum, per_cell) : 0;
    const auto result = sum_terms(term);
    return empty | merge_half_masks<V>([&](int h) {
             if (threshold.screen != Screen::entropy)
               return compare_greater_equal(result.sums[h], min_sum[h]);
             return compare_greater_equal(result.sums[h], multiply_add(result.get_occupied_count(h),
                                                                       per_cell[h], min_sum[h]));
           });
  }

  // Writes the margins of each subset's complete rows to scratch.statistics.
  JUNTAS_INLINE void sum_margins() const {
    for (int i = 0; i < threshold.statistic_count * kHalves<V>; ++i)
      scratch.statistics[i] = Floats::splat(0);
    for (int c = 0; c < table.channel_count; ++c) {
      const Channel channel = Mapped ? threshold.channels[c] : Channel{c, 1};
      const V count = compute_margin<V>(skip_channels(table, c), lane);
      Floats* const sums = scratch.statistics + channel.statistic * kHalves<V>;
      for (int h = 0; h < kHalves<V>; ++h)
        sums[h] = multiply_add(to_floats(count, h), Floats::splat(channel.multiplier), sums[h]);
    }
  }

  // Adjusts `min_sum`, `per_cell` and the class scales to each subset's complete rows (see
  // Threshold::omit). Returns the mask of lanes that have no complete row.
  JUNTAS_HOST_DEVICE std::uint32_t adjust_for_margins(Floats* min_sum, Floats* per_cell) const {
    const int class_count = threshold.statistic_count;
    sum_margins();
    const Floats zero = Floats::splat(0), one = Floats::splat(1);
    const auto inverse = [&](Floats x) { return one / max(x, Floats::splat(1e-20f)); };
    const auto is_positive = [&](Floats x) {
      return one - max(zero, one - x * Floats::splat(1e25f));
    };
    const float bits_for_class =
        threshold.cell_nats / static_cast<float>(class_count - 1) * kBitsPerNat;
    return merge_half_masks<V>([&](int h) {
      const auto rounded = [&](int y) { return scratch.statistics[y * kHalves<V> + h]; };
      const auto max_weight = [&](int y) {
        return rounded(y) + Floats::splat(threshold.rounding_losses[y]);
      };
      Floats rows = zero, max_rows = zero, present = zero, max_present = zero;
      for (int y = 0; y < class_count; ++y) {
        rows = rows + rounded(y);
        max_rows = max_rows + max_weight(y);
        present = present + is_positive(rounded(y));
        if (!threshold.by_class) continue;
        max_present = max_present + is_positive(max_weight(y));
        const Floats scale = scratch.scales[h * table.channel_count + y] = inverse(max_weight(y));
        min_sum[h] = multiply_add(rounded(y), scale, min_sum[h]);
      }
      min_sum[h] = min_sum[h] + rows * Floats::splat(threshold.per_row) +
                   max_present * Floats::splat(threshold.per_class) +
                   Floats::splat(threshold.per_inverse_rows) * inverse(max_rows);
      if (threshold.screen == Screen::entropy) {
        per_cell[h] = (present - one) * Floats::splat(bits_for_class);
        min_sum[h] =
            EntropyTerm{}(min_sum[h] - per_cell[h], max_rows, max_weight, class_count, nullptr);
      }
      return compare_greater_equal(zero, rows);
    });
  }

  template <Screen Kind>
  JUNTAS_INLINE Survivors run(int left) const {
    std::uint32_t passing_lanes = 0;
    if constexpr (Kind == Screen::errors) {
      return screen_errors();
    } else if constexpr (Kind == Screen::maximum) {
      passing_lanes = screen_sum(MaximumTerm{});
    } else if constexpr (Kind == Screen::squares) {
      passing_lanes = screen_sum(SquaresTerm{});
    } else if constexpr (Kind == Screen::explained) {
      passing_lanes = screen_explained(left);
    } else {
      passing_lanes = screen_sum(EntropyTerm{});
    }
    return {passing_lanes, passing_lanes};
  }
};

}  // namespace
}  // namespace juntas::detail
