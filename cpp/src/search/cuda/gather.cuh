// The kernels that rearrange bits: from columns to rows on upload, and from each prefix's sorted
// rows to the operands of the matrix product.
#pragma once

#include "search/cuda/mma.cuh"

namespace juntas::detail::cuda {

constexpr unsigned kAllLanes = ~0u;
constexpr int kPartitionThreads = 512;
constexpr int kGatherWarps = 4;
constexpr int kWarpRows = 128;  // that a warp transposes at a time

// One row of a slot: [plane][column / 32].
template <int Planes>
struct alignas(Planes == 2 ? 16 : 8) RowBits {
  std::uint32_t words[2 * Planes];
};

template <int Planes>
__device__ inline RowBits<Planes>* get_slot_rows(const DeviceTable& table, int slot) {
  return reinterpret_cast<RowBits<Planes>*>(table.slots) +
         std::size_t(slot) * table.padded_row_count;
}

// Returns the margins of a column in cell 0, whose levels are kLanes apart.
template <int Planes>
__device__ inline std::uint32_t* get_margins(const DeviceBatch& batch, std::size_t prefix_index,
                                             int gathered_column) {
  const std::size_t vector = prefix_index * batch.block_count * 2 + gathered_column / kLanes;
  return batch.margins + vector * batch.cell_count * 2 * (Planes + 1) * kLanes +
         gathered_column % kLanes;
}

// Transposes the 32 x 32 bit matrix of which each lane has one row.
__device__ inline std::uint32_t transpose_bits(std::uint32_t word, int lane) {
  JUNTAS_UNROLL(5)
  for (int shift = 16; shift > 0; shift /= 2) {
    const std::uint32_t mask = kAllLanes / ((1u << shift) + 1);
    const std::uint32_t other = __shfl_xor_sync(kAllLanes, word, shift);
    const bool is_upper = lane & shift;
    const std::uint32_t retained = is_upper ? ~mask : mask;
    const std::uint32_t rotated = __funnelshift_l(other, other, is_upper ? 32 - shift : shift);
    word = (word & retained) | (rotated & ~retained);
  }
  return word;
}

// One thread block of kStepRows threads for each step.
template <int Planes>
__global__ void transpose_columns(DeviceTable table, int slot, const std::uint32_t* columns) {
  const int lane = threadIdx.x % 32, row = blockIdx.x * kStepRows + threadIdx.x;
  RowBits<Planes> bits;
  JUNTAS_UNROLL(6)
  for (int word = 0; word < 2 * Planes; ++word) {
    const std::size_t plane = (word % 2 * 32 + lane) * Planes + word / 2;
    bits.words[word] = transpose_bits(columns[(plane * table.padded_row_count + row) / 32], lane);
  }
  get_slot_rows<Planes>(table, slot)[row] = bits;
}

// A counting sort, with one thread block for each prefix. The order within a stratum is arbitrary.
template <int Planes>
__global__ void __launch_bounds__(kPartitionThreads)
    partition_rows(DeviceTable table, const __grid_constant__ DeviceTarget target,
                   DeviceBatch batch) {
  __shared__ int counters[kMaxStratumCount];
  const std::size_t prefix_index = blockIdx.x;
  const int* prefix = batch.prefixes + prefix_index * batch.prefix_length;
  const int stratum_count = batch.cell_count * target.value_count;
  int* row_indices = batch.row_indices + prefix_index * batch.max_step_count * kStepRows;
  const int level_count = Planes + 1 - table.omits_missing;

  // Returns -1 if the row is omitted.
  const auto get_stratum = [&](int row) {
    int stratum = target.row_strata[row], stride = target.root_cell_count * target.value_count;
    bool is_omitted = stratum == kOmittedRow;
    for (int i = 0; i < batch.prefix_length; ++i, stride *= level_count) {
      const int column = prefix[i] % kBlockColumns;
      const std::uint32_t* words =
          get_slot_rows<Planes>(table, table.block_slots[prefix[i] / kBlockColumns])[row].words;
      int level = level_count - 1;
      JUNTAS_UNROLL(3)
      for (int plane = 0; plane < Planes; ++plane) {
        if (!(words[2 * plane + column / 32] >> column % 32 & 1)) continue;
        level = plane;
        is_omitted |= plane == level_count - 1;
      }
      stratum += level * stride;
    }
    return is_omitted ? -1 : stratum;
  };

  for (int i = threadIdx.x; i < stratum_count; i += kPartitionThreads) counters[i] = 0;
  for (int i = threadIdx.x; i < batch.max_step_count * kStepRows; i += kPartitionThreads)
    row_indices[i] = -1;
  __syncthreads();
  for (int row = threadIdx.x; row < table.row_count; row += kPartitionThreads)
    if (const int stratum = get_stratum(row); stratum >= 0) atomicAdd(&counters[stratum], 1);
  __syncthreads();
  if (threadIdx.x == 0) {
    int* offsets = batch.stratum_offsets + prefix_index * (stratum_count + 1);
    std::uint32_t* totals = batch.cell_totals + prefix_index * batch.cell_count * 2;
    int step = 0;
    for (int cell = 0, stratum = 0; cell < batch.cell_count; ++cell) {
      int count = 0, sum = 0;
      for (int value = 0; value < target.value_count; ++value, ++stratum) {
        const int size = counters[stratum];
        offsets[stratum] = step;
        counters[stratum] = step * kStepRows;
        step += (size + kStepRows - 1) / kStepRows;
        count += size;
        sum += size * target.values[value];
      }
      totals[2 * cell] = target.has_classes ? count - sum : count;
      totals[2 * cell + 1] = sum;
    }
    offsets[stratum_count] = step;
  }
  __syncthreads();
  for (int row = threadIdx.x; row < table.row_count; row += kPartitionThreads)
    if (const int stratum = get_stratum(row); stratum >= 0)
      row_indices[atomicAdd(&counters[stratum], 1)] = row;
}

// Writes batch.planes, and adds to batch.margins, which must be zero. Each warp takes one of
// `split_count` interleaved parts of one cell's rows in one block of columns. The grid is
// (part and block, cell, prefix).
template <int Planes>
__global__ void __launch_bounds__(32 * kGatherWarps)
    gather_planes(DeviceTable table, const __grid_constant__ DeviceTarget target, DeviceBatch batch,
                  int split_count) {
  constexpr int kWordCount = 2 * Planes, kBlockUnits = kBlockColumns / kGroupColumns * Planes;
  const int lane = threadIdx.x % 32, warp = blockIdx.x * kGatherWarps + threadIdx.x / 32;
  const int block = warp / split_count, part = warp % split_count, cell = blockIdx.y;
  if (block >= batch.block_count) return;
  const std::size_t prefix_index = blockIdx.z;
  int table_block = batch.first_block + block;
  if (table_block >= batch.gap_first) table_block += batch.gap_size;
  const RowBits<Planes>* rows = get_slot_rows<Planes>(table, table.block_slots[table_block]);
  const int* row_indices = batch.row_indices + prefix_index * batch.max_step_count * kStepRows;
  const int* offsets = batch.stratum_offsets + cell * target.value_count +
                       prefix_index * (batch.cell_count * target.value_count + 1);
  uint4* const planes = reinterpret_cast<uint4*>(batch.planes) +
                        (prefix_index * batch.block_count + block) * batch.max_step_count *
                            (kBlockUnits * kUnitBytes / 16);

  int counts[kWordCount] = {}, sums[kWordCount] = {};
  int half_step = 2 * offsets[0] + part;
  for (int value = 0; value < target.value_count; ++value) {
    for (const int end = 2 * offsets[value + 1]; half_step < end; half_step += split_count) {
      RowBits<Planes> bits[kWarpRows / 32];
      JUNTAS_UNROLL(4)
      for (int i = 0; i < kWarpRows / 32; ++i) {
        const int row = row_indices[half_step * kWarpRows + i * 32 + lane];
        bits[i] = row < 0 ? RowBits<Planes>{} : rows[row];
      }
      uint4* const step = planes + std::size_t(half_step / 2) * (kBlockUnits * kUnitBytes / 16);
      JUNTAS_UNROLL(6)
      for (int word = 0; word < kWordCount; ++word) {
        const uint4 column{
            transpose_bits(bits[0].words[word], lane), transpose_bits(bits[1].words[word], lane),
            transpose_bits(bits[2].words[word], lane), transpose_bits(bits[3].words[word], lane)};
        const int count = __popc(column.x) + __popc(column.y) + __popc(column.z) + __popc(column.w);
        counts[word] += count;
        sums[word] += count * target.values[value];
        const int unit = (word % 2 * 32 + lane) / kGroupColumns * Planes + word / 2;
        step[unit * (kUnitBytes / 16) + half_step % 2 * 8 + lane % 8] = column;
      }
    }
  }

  const std::uint32_t* totals = batch.cell_totals + (prefix_index * batch.cell_count + cell) * 2;
  JUNTAS_UNROLL(4)
  for (int i = 0; i < 4; ++i) {
    const int vector = i / 2, channel = i % 2;
    std::uint32_t* margins =
        get_margins<Planes>(batch, prefix_index, block * kBlockColumns + vector * kLanes + lane) +
        (2 * cell + channel) * (Planes + 1) * kLanes;
    std::uint32_t reference = part == 0 ? totals[channel] : 0;
    JUNTAS_UNROLL(3)
    for (int plane = 0; plane < Planes; ++plane) {
      const int count = counts[2 * plane + vector], sum = sums[2 * plane + vector];
      const std::uint32_t total = channel == 1 ? sum : target.has_classes ? count - sum : count;
      atomicAdd(margins + plane * kLanes, total);
      reference -= total;
    }
    atomicAdd(margins + Planes * kLanes, reference);
  }
}

}  // namespace juntas::detail::cuda
