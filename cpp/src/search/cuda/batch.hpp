// The arguments of the CUDA kernels, and the layout of their buffers.
//
// For each prefix, the rows are sorted into strata by (prefix cell, target value), and each stratum
// is zero-padded to a multiple of 256 rows. Counting all pairs is then a 1-bit matrix product,
// which costs plane_count^2 bit operations per row and subset at any k.
//
// Columns are numbered by their index plus a constant that makes the last one end a block of 64.
// A column's levels are ordered as in visit_cells(): its planes, then the reference level.
#pragma once

#include <cstddef>
#include <cstdint>

#include "common/host_device.hpp"
#include "kernels/kernel.hpp"

namespace juntas::detail::cuda {

constexpr int kStepRows = 256;     // the K extent of one 1-bit MMA instruction
constexpr int kBlockColumns = 64;  // the M extent of one warpgroup MMA
constexpr int kMaxPlaneCount = 3;
constexpr int kMaxValueCount = 16;      // distinct target values
constexpr int kMaxCellCount = 4096;     // of a prefix together with the included columns
constexpr int kMaxStratumCount = 8192;  // partition_rows keeps a counter for each in shared memory
constexpr int kMaxPrefixLength = 12;
constexpr std::uint16_t kOmittedRow = UINT16_MAX;

// The number of right columns in a DeviceTile, which the accumulator registers limit.
JUNTAS_HOST_DEVICE constexpr int get_tile_width(int plane_count) {
  return plane_count < 3 ? 64 : 32;
}

// The resident part of the table. Each slot stores one block of columns.
struct DeviceTable {
  std::uint64_t* slots;             // [slot][row][plane], with one bit per column
  const int* block_slots;           // the slot of each block
  int row_count, padded_row_count;  // the second is a multiple of kStepRows
  int plane_count;
  bool omits_missing;  // whether the last plane marks missing values, whose rows are omitted
};

// Channel 1 sums the rows' values. Channel 0 counts the rows; for classes, only those of value 0.
struct DeviceTarget {
  // For each row, root cell * value_count + value index, or kOmittedRow.
  const std::uint16_t* row_strata;
  int root_cell_count;  // the cells of the included columns
  int value_count;
  int values[kMaxValueCount + 1];  // zero from value_count on; for classes, {1, 0}
  bool has_classes;
};

// The pairs of one thread block: kBlockColumns left columns by get_tile_width() right columns.
struct DeviceTile {
  int prefix_index, left_first, right_first;
};

// The subsets of some prefixes with each pair left < right from two ranges of columns.
struct DeviceBatch {
  const int* prefixes;  // [prefix][column], descending
  int prefix_count, prefix_length;
  int left_first, left_end, right_first, right_end;
  const DeviceTile* tiles;
  int tile_count;

  // The blocks that cover both ranges are gathered: block_count of them from first_block on, with
  // gap_size blocks skipped at gap_first.
  int first_block, block_count, gap_first, gap_size;
  int cell_count;      // the root cell changes fastest, then the level of the first prefix column
  int max_step_count;  // row_count / kStepRows + the number of strata

  int* row_indices;            // [prefix][step][row], -1 for padding
  int* stratum_offsets;        // [prefix][stratum + 1], in steps
  std::uint32_t* cell_totals;  // [prefix][cell][channel]
  std::uint32_t* margins;      // [prefix][column / kLanes][cell][channel][level][lane]
  std::uint8_t* planes;        // [prefix][block][step][column / 8][plane][2][column % 8][16 bytes]
};

// What a subset must reach to survive.
struct DeviceScreen {
  bool keeps_all;  // until the list has a cutoff
  Threshold classes;
  // Its dosages are those of all columns: [column / kLanes][level][lane]. The prefix's are unset.
  InteractionThreshold<std::uint32_t> interactions;

  const int* positions;         // of each column in the user's table
  const int* cutoff_positions;  // ascending
  bool only_ties_can_enter;
};

// A survivor's record is its prefix index, its left and its right column, and then, if record_size
// leaves room, the two channels of each cell that is not omitted.
constexpr int kRecordHeaderSize = 3;

struct DeviceCounters {
  std::uint32_t flagged_tile_count, survivor_count;
};

struct DeviceOutput {
  DeviceCounters* counters;  // survivor_count > capacity means that records were dropped
  std::uint32_t* records;
  std::uint32_t capacity;
  int record_size;

  DeviceTile* flagged_tiles;   // those that pass the quick test
  std::uint32_t* pair_counts;  // scratch memory: one tile's counts for each thread block
  int thread_block_count;
};

}  // namespace juntas::detail::cuda
