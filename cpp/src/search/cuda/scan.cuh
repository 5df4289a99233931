// The kernels that count and screen. flag_tiles runs a quick test on counts that stay in registers.
// screen_tiles counts the flagged tiles again, or all tiles if the criterion has no quick test, and
// runs the complete screen on counts that it stores in the CPU's layout.
#pragma once

#include "search/cuda/screens.cuh"
#include "search/cuda/tile_product.cuh"

namespace juntas::detail::cuda {
namespace {

// The rows of a cell, and those of class 1. Floats are exact up to kMaxFlaggedRows.
struct CellCounts {
  float rows, class_rows;

  __device__ void operator-=(CellCounts other) {
    rows -= other.rows;
    class_rows -= other.class_rows;
  }
};
constexpr int kMaxFlaggedRows = 1 << 24;

template <int Planes>
__device__ inline CellCounts load_margin(const std::uint32_t* margins, int cell, int level) {
  margins += (2 * cell * (Planes + 1) + level) * kLanes;
  const int class_rows = margins[(Planes + 1) * kLanes];
  return {float(int(margins[0]) + class_rows), float(class_rows)};
}

// One thread block for each tile. `Term` is one of the quick tests for two classes.
template <int Planes, bool Omits, class Term>
__global__ void __launch_bounds__(kScanThreads, 1)
    flag_tiles(const __grid_constant__ DeviceBatch batch,
               const __grid_constant__ Threshold threshold, DeviceOutput output) {
  constexpr int kPairCount = TileProduct<Planes>::kPairCount, kOmitted = Omits ? Planes - 1 : -1;
  const DeviceTile tile = batch.tiles[blockIdx.x];
  TileProduct<Planes> product(batch, 2, tile);
  Floats gains[kPairCount] = {}, occupied[kPairCount] = {};

  for (int cell = 0, model = 0; cell < batch.cell_count; ++cell) {
    const Term term(threshold, model);
    model = model + 1 < threshold.model_count ? model + 1 : 0;
    float class_rows[kPairCount][Planes * Planes];
    product.prefetch_margins(cell);
    product.clear_counts();
    product.add_stratum();
    JUNTAS_UNROLL(72)
    for (int i = 0; i < kPairCount * Planes * Planes; ++i) {
      const int pair = i / (Planes * Planes), planes = i % (Planes * Planes);
      class_rows[pair][planes] = float(product.get_count(pair, planes / Planes, planes % Planes));
    }
    product.add_stratum();

    JUNTAS_UNROLL(16)
    for (int pair = 0; pair < kPairCount; ++pair) {
      Floats sum = Floats::splat(0);
      const auto add_cell = [&](CellCounts counts) {
        const auto get_class_rows = [&](int) { return Floats::splat(counts.class_rows); };
        sum = term(sum, Floats::splat(counts.rows), get_class_rows, 2, nullptr);
        occupied[pair] = occupied[pair] + min(Floats::splat(counts.rows), Floats::splat(1));
      };
      // Subtraction completes the table, as in visit_cells().
      CellCounts right[Planes + 1];
      JUNTAS_UNROLL(4)
      for (int q = 0; q <= Planes; ++q)
        right[q] = load_margin<Planes>(product.get_right_margins(pair), cell, q);
      JUNTAS_UNROLL(3)
      for (int p = 0; p < Planes; ++p) {
        CellCounts left = load_margin<Planes>(product.get_left_margins(pair), cell, p);
        JUNTAS_UNROLL(3)
        for (int q = 0; q < Planes; ++q) {
          const CellCounts counts{float(product.get_count(pair, p, q)),
                                  class_rows[pair][p * Planes + q]};
          left -= counts;
          right[q] -= counts;
          if (p != kOmitted && q != kOmitted) add_cell(counts);
        }
        right[Planes] -= left;
        if (p != kOmitted) add_cell(left);
      }
      JUNTAS_UNROLL(4)
      for (int q = 0; q <= Planes; ++q)
        if (q != kOmitted) add_cell(right[q]);
      gains[pair] = multiply_add(sum, Floats::splat(term.factor), gains[pair]);
    }
  }

  std::uint32_t passing_pairs = 0;
  JUNTAS_UNROLL(16)
  for (int pair = 0; pair < kPairCount; ++pair)
    passing_pairs |= compare_with_min_gain(gains[pair], occupied[pair], threshold) << pair;
  bool passes = false;
  for (int pair = 0; passing_pairs >> pair != 0; ++pair)
    passes |= (passing_pairs >> pair & 1) && product.is_in_batch(pair);
  if (__syncthreads_or(passes) && threadIdx.x == 0)
    output.flagged_tiles[atomicAdd(&output.counters->flagged_tile_count, 1u)] = tile;
}

// Writes the channels of each of the thread's pairs to `pair_counts`, `pair_stride` apart.
template <int Planes>
__device__ inline void store_counts(TileProduct<Planes>& product, const DeviceTarget& target,
                                    int cell_count, std::uint32_t* pair_counts,
                                    std::size_t pair_stride) {
  constexpr int kPlanePairs = Planes * Planes;
  constexpr int kSize = TileProduct<Planes>::kPairCount * kPlanePairs;
  const auto get_count = [&](int i) {
    return product.get_count(i / kPlanePairs, i / Planes % Planes, i % Planes);
  };
  for (int cell = 0; cell < cell_count; ++cell, pair_counts += 2 * kPlanePairs * kLanes) {
    // The counts accumulate over the cell's strata, and the sums follow by Abel summation. A
    // partial sum may wrap around.
    std::uint32_t sums[kSize] = {};
    product.clear_counts();
    for (int value = 0; value < target.value_count; ++value) {
      product.add_stratum();
      const std::uint32_t difference = target.values[value] - target.values[value + 1];
      JUNTAS_UNROLL(72)
      for (int i = 0; i < kSize; ++i) sums[i] += difference * get_count(i);
    }
    JUNTAS_UNROLL(72)
    for (int i = 0; i < kSize; ++i) {
      std::uint32_t* out = pair_counts + i / kPlanePairs * pair_stride + i % kPlanePairs * kLanes;
      out[0] = get_count(i) - (target.has_classes ? sums[i] : 0);
      out[kPlanePairs * kLanes] = sums[i];
    }
  }
}

template <class TableShape>
__device__ inline bool screen_subset(const SubsetCounts& counts, const DeviceTarget& target,
                                     const DeviceScreen& screen, const int* prefix,
                                     int prefix_length, int left, int right) {
  if (screen.keeps_all) return true;
  if (!target.has_classes)
    return prefix_length == 0
               ? screen_interaction<TableShape, 0>(counts, screen.interactions, prefix, left, right)
               : screen_interaction<TableShape, 1>(counts, screen.interactions, prefix, left,
                                                   right);
  const Survivors survivors = screen_classes<TableShape>(counts, screen.classes);
  if (survivors.may_beat && !screen.only_ties_can_enter) return true;
  return survivors.may_tie && may_win_tie(screen, prefix, prefix_length, left, right);
}

// Each thread block takes every gridDim.x-th tile, until the records overflow.
template <int Planes, bool Omits>
__global__ void __launch_bounds__(kScanThreads, 1)
    screen_tiles(const __grid_constant__ DeviceTarget target,
                 const __grid_constant__ DeviceBatch batch,
                 const __grid_constant__ DeviceScreen screen, DeviceOutput output,
                 bool takes_flagged_tiles) {
  using TableShape = Shape<Planes, Planes, 2, Omits>;
  constexpr int kPairCount = TileProduct<Planes>::kPairCount;
  const DeviceTile* tiles = takes_flagged_tiles ? output.flagged_tiles : batch.tiles;
  const unsigned tile_count =
      takes_flagged_tiles ? output.counters->flagged_tile_count : batch.tile_count;
  // [warp][pair][stratum][left plane][right plane][lane]
  const std::size_t stratum_count = 2 * batch.cell_count;
  const std::size_t pair_stride = stratum_count * Planes * Planes * kLanes;
  const std::size_t warp = (blockIdx.x * kScanThreads + threadIdx.x) / 32;
  std::uint32_t* const pair_counts =
      output.pair_counts + warp * kPairCount * pair_stride + threadIdx.x % 32;

  bool has_overflowed = false;
  for (unsigned index = blockIdx.x; index < tile_count; index += gridDim.x) {
    // This barrier also ends the previous tile's reads of shared memory.
    if (__syncthreads_or(has_overflowed)) return;
    const DeviceTile tile = tiles[index];
    TileProduct<Planes> product(batch, target.value_count, tile);
    store_counts(product, target, batch.cell_count, pair_counts, pair_stride);
    JUNTAS_UNROLL(1)
    for (int pair = 0; pair < kPairCount; ++pair) {
      if (!product.is_in_batch(pair)) continue;
      const int left = product.get_left_column(pair), right = product.get_right_column(pair);
      const SubsetCounts counts{pair_counts + pair * pair_stride,
                                product.get_left_margins(pair),
                                product.get_right_margins(pair),
                                stratum_count,
                                stratum_count / 2,
                                2,
                                Planes,
                                Planes,
                                Omits,
                                Omits};
      if (!screen_subset<TableShape>(counts, target, screen, product.get_prefix(),
                                     batch.prefix_length, left, right))
        continue;
      const std::size_t survivor = atomicAdd(&output.counters->survivor_count, 1u);
      has_overflowed = survivor >= output.capacity;
      if (has_overflowed) break;
      std::uint32_t* record = output.records + survivor * output.record_size;
      record[0] = tile.prefix_index;
      record[1] = left;
      record[2] = right;
      if (output.record_size == kRecordHeaderSize) continue;
      CellCopier<Wide> copier{reinterpret_cast<Wide*>(record + kRecordHeaderSize)};
      visit_cells<TableShape, Wide>(counts, 0, nullptr, copier);
    }
  }
}

}  // namespace
}  // namespace juntas::detail::cuda
