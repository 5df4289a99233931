// Vectorized rejection of subsets that cannot beat the cutoff. Survivors are scored exactly
// elsewhere, so nothing here affects the ranking.
#pragma once

#include "kernels/shared/vector_screen.hpp"

namespace juntas::detail {
namespace {

template <Screen Kind>
constexpr bool kHasQuickTests = Kind == Screen::entropy || Kind == Screen::squares;

// Returns the lanes of `left_mask` in which some subset may pass quick test number `Test`.
template <int Test, class Shape, class V, bool Mapped, bool OneModel = false>
JUNTAS_NOINLINE std::uint32_t run_quick_test(PairCounts<typename V::Value> table,
                                             std::uint32_t left_mask, const Threshold threshold,
                                             void* memory) {
  const Scratch<V> scratch(memory, table.channel_count, table.right_planes);
  // After three consecutive lanes pass, the others probably will too, so accept them untested.
  for (int i = 0, consecutive_passes = 0; left_mask >> i != 0 && consecutive_passes < 3;
       ++i, table = skip_left_lanes(table, 1)) {
    if (!(left_mask >> i & 1)) continue;
    bool passes = false;
    for (int lane = 0; lane < kLanes; lane += V::kSize)
      passes |= VectorScreen<Shape, V, Mapped>{table, lane, threshold, scratch}
                    .template passes_quick_test<Test, OneModel>();
    left_mask ^= std::uint32_t{!passes} << i;
    consecutive_passes = passes ? consecutive_passes + 1 : 0;
  }
  return left_mask;
}

template <Screen Kind, class Shape, class V, bool Mapped>
JUNTAS_NOINLINE bool run_full_screen(PairCounts<typename V::Value> table, int left_count,
                                     std::uint32_t left_mask, const Threshold threshold,
                                     void* memory, Survivors* out) {
  const Scratch<V> scratch(memory, table.channel_count, table.right_planes);
  if constexpr (Kind == Screen::maximum || Kind == Screen::squares)
    for (int h = 0; h < kHalves<V>; ++h)
      for (int y = 0; y < threshold.statistic_count; ++y)
        scratch.scales[h * table.channel_count + y] = Floats::splat(threshold.class_scales[y]);

  std::uint32_t any_surviving = 0;
  for (int i = 0; i < left_count; ++i, table = skip_left_lanes(table, 1)) {
    Survivors survivors{0, 0};
    for (int lane = 0; lane < kLanes && (!kHasQuickTests<Kind> || left_mask >> i & 1);
         lane += V::kSize) {
      const Survivors vector_survivors =
          VectorScreen<Shape, V, Mapped>{table, lane, threshold, scratch}.template run<Kind>(i);
      survivors.may_beat |= vector_survivors.may_beat << lane;
      survivors.may_tie |= vector_survivors.may_tie << lane;
    }
    out[i] = survivors;
    any_surviving |= survivors.may_tie;
  }
  return any_surviving != 0;
}

template <Screen Kind, class Shape, class V, bool Mapped = false>
bool screen_left_lanes(const PairCounts<typename V::Value>& table, int left_count,
                       const Threshold& threshold, void* memory, Survivors* out) {
  std::uint32_t left_mask = (1u << left_count) - 1;
  if constexpr (kHasQuickTests<Kind>) {
    // An unweighted search spends half its time here, and looping over models would cost 10% more.
    auto* first_test = run_quick_test<0, Shape, V, Mapped, Shape::kChannels == 2>;
    if constexpr (Shape::kChannels == 2 && !Shape::kMayOmit)
      if (threshold.model_count > 1) first_test = run_quick_test<0, Shape, V, Mapped>;
    if (threshold.quick_test_count > 0) left_mask = first_test(table, left_mask, threshold, memory);
    if constexpr (Kind == Screen::entropy && (Mapped || Shape::kChannels == 2))
      if (threshold.quick_test_count > 1 && left_mask)
        left_mask = run_quick_test<1, Shape, V, Mapped>(table, left_mask, threshold, memory);
    // Few vectors pass the quick tests, so the full screen is not specialized by plane count.
    using AnyShape = detail::Shape<0, 0, Shape::kChannels, Shape::kMayOmit>;
    return left_mask && run_full_screen<Kind, AnyShape, V, Mapped>(table, left_count, left_mask,
                                                                   threshold, memory, out);
  } else {
    return run_full_screen<Kind, Shape, V, Mapped>(table, left_count, left_mask, threshold, memory,
                                                   out);
  }
}

// Returns the most specialized instantiation that matches the table's shape.
template <Screen Kind, class V>
auto* select_screen_routine(const PairCounts<typename V::Value>& table,
                            const Threshold& threshold) {
  // 32-bit counts imply so many rows that screening time is negligible, so do not specialize.
  constexpr bool kSpecialized = kHalves<V> == 2;
  const bool has_two_channels = table.channel_count == 2;
  const auto has_planes = [&](int planes) {
    return has_two_channels && table.left_planes == planes && table.right_planes == planes;
  };
  if constexpr (Kind == Screen::errors) {
    if constexpr (kSpecialized) {
      const int planes = table.left_planes == table.right_planes ? table.left_planes : 0;
      if (table.channel_count == 1)
        return planes == 1   ? screen_left_lanes<Kind, Shape<1, 1, 1>, V>
               : planes == 2 ? screen_left_lanes<Kind, Shape<2, 2, 1>, V>
               : planes == 3 ? screen_left_lanes<Kind, Shape<3, 3, 1>, V>
                             : screen_left_lanes<Kind, Shape<0, 0, 1>, V>;
    }
  } else {
    if (threshold.channels && !threshold.has_signed_sum)
      return screen_left_lanes<Kind, Shape<0, 0, 0, true>, V, true>;
    if constexpr (Kind == Screen::entropy || Kind == Screen::explained) {
      if constexpr (kSpecialized)
        if (threshold.omit && has_planes(3))
          return screen_left_lanes<Kind, Shape<3, 3, 2, true>, V>;
      if (threshold.omit && has_two_channels)
        return screen_left_lanes<Kind, Shape<0, 0, 2, true>, V>;
    }
    if constexpr (Kind != Screen::explained)
      if (threshold.omit) return screen_left_lanes<Kind, Shape<0, 0, 0, true>, V>;
  }
  if constexpr (kSpecialized && Kind != Screen::errors) {
    if (has_planes(1)) return screen_left_lanes<Kind, Shape<1, 1, 2>, V>;
    if (has_planes(2)) return screen_left_lanes<Kind, Shape<2, 2, 2>, V>;
    if (has_planes(3)) return screen_left_lanes<Kind, Shape<3, 3, 2>, V>;
  }
  if constexpr (kSpecialized && Kind == Screen::entropy)
    if (!has_two_channels && table.left_planes == table.right_planes && table.left_planes <= 2)
      return table.left_planes == 1 ? screen_left_lanes<Kind, Shape<1, 1, 0>, V>
                                    : screen_left_lanes<Kind, Shape<2, 2, 0>, V>;
  if constexpr (Kind == Screen::explained)
    return screen_left_lanes<Kind, Shape<0, 0, 2>, V>;
  else
    return has_two_channels ? screen_left_lanes<Kind, Shape<0, 0, 2>, V>
                            : screen_left_lanes<Kind, Shape<0, 0, 0>, V>;
}

template <class V>
bool screen(const PairCounts<typename V::Value>& table, int left_count, const Threshold& threshold,
            void* scratch, Survivors* out) {
  switch (threshold.screen) {
    case Screen::errors:
      return select_screen_routine<Screen::errors, V>(table, threshold)(table, left_count,
                                                                        threshold, scratch, out);
    case Screen::maximum:
      return select_screen_routine<Screen::maximum, V>(table, threshold)(table, left_count,
                                                                         threshold, scratch, out);
    case Screen::squares:
      return select_screen_routine<Screen::squares, V>(table, threshold)(table, left_count,
                                                                         threshold, scratch, out);
    case Screen::entropy:
      return select_screen_routine<Screen::entropy, V>(table, threshold)(table, left_count,
                                                                         threshold, scratch, out);
    case Screen::explained:
      return select_screen_routine<Screen::explained, V>(table, threshold)(table, left_count,
                                                                           threshold, scratch, out);
  }
  return false;  // not reached
}

}  // namespace
}  // namespace juntas::detail
