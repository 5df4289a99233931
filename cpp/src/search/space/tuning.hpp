// Tuning constants. They affect speed and memory, but not the results of a complete search. *Work*
// is measured in rows times subsets.
#pragma once

#include <cstddef>

#include "kernels/kernel.hpp"

namespace juntas::detail {

// Vectors per side of a tile. Gathering is linear in this and counting is quadratic, so at 16
// gathering takes a few percent of the time, while a stratum's pair counts take 512 kB.
constexpr int kSideVectors = 16;

// The maximum rows per panel, which keeps the panel in cache for any table length.
constexpr std::size_t kPanelRows = 32768;

// The resident size of RowMajorCache in a search of pairs. Other groups are rebuilt per tile.
constexpr std::size_t kResidentGroupBytes = 32 << 20;

// Left lanes per slab, chosen so that their counts are still in L1 when they are screened.
constexpr int kScreenLanes = 16;

// The per-thread memory limit for pair counts. Tiles shrink to fit it, and if they cannot, the
// histogram is used.
constexpr double kTableBytes = 128 << 20;

// The per-thread size of the cache of unpacked columns, and of the histogram in counts.
constexpr std::size_t kUnpackedBytes = 32 << 20;
constexpr std::size_t kHistogramCounts = 4096;
// Above this row count, a sequential scan is faster than partitioning the rows by cell.
constexpr std::size_t kMaxPartitionedRows = 1 << 20;

// The remaining work is divided into this many items per thread, with each item's work clamped to
// the bounds below. Threads then finish together, and the queue's lock is negligible.
constexpr double kWorkItemsPerThread = 8;
constexpr double kMinItemWork = 1 << 24;
constexpr double kMaxItemWork = 1e12;
// How often a thread records its progress and refreshes its cutoff.
constexpr double kProgressIntervalCycles = 2e7;

// The maximum number of targets or permutations per batch, followed by the limits on batching.
constexpr std::size_t kBatchTargets = 10;
// Total per batch, since each target has row lists.
constexpr std::size_t kMaxBatchedRows = 8'000'000;
constexpr double kMinBatchedWork = 1 << 24;
// With more cells, the first quick test rejects too little.
constexpr double kMaxBatchedCells = 130;

// The memory limit for the joint counts of one slab in a PrefixGroup.
constexpr double kJointBytes = 256 << 10;

// The optimistic cutoff is set so that this fraction of the rows suffices to prune unrelated
// subsets. It is tried only within these bounds on the work, since it reports no progress.
constexpr double kOptimisticRowFraction = 0.18;
constexpr double kMinOptimisticWork = 1e9, kMaxOptimisticWork = 1e14;
// Storing and screening a stratum's counts costs about as much as counting this many rows.
constexpr std::size_t kSlabRows = 200;

// Work up to this size runs on the calling thread, since starting threads would take longer.
constexpr double kInlineWork = 1 << 22;

// Estimates the work of ranking `subset_count` subsets and describing `result_count` results. Each
// result takes several passes over the rows.
inline double estimate_work(double subset_count, double result_count, std::size_t row_count) {
  return (subset_count + 20 * result_count) * static_cast<double>(row_count) + 1e5 * result_count;
}

// With at least this many passes per thread, passes run in parallel on one thread each.
constexpr double kMinPassesPerThread = 4;

// Quantization of weights and numeric targets. A tolerance is the approximate loss error that
// rounding may cause: in half nats for weights, and in standard deviations for values. A lower
// tolerance needs more bits to be counted, and a higher one lets more subsets pass the screen. More
// than kMaxChannelBits bits would exceed single precision.
constexpr double kWeightTolerance = 6;
constexpr int kLeadingWeightBits = 5;
constexpr int kMaxChannelBits = 18;
// Quantize more finely if `top` is a large fraction of the subsets, since rescoring then dominates.
inline double choose_value_tolerance(double subset_count, std::size_t top) {
  return subset_count < 2e4 * static_cast<double>(top) ? 0.28 : 0.85;
}

// Estimated cycles for the cost model. The kernel-specific costs are in Throughput.
constexpr Throughput kReferenceThroughput = {16, 0.05, 1, 2, 0.06};
constexpr double kHistogramRowCycles = 3.5;
constexpr double kPartitionRowCycles = 12;
constexpr double kExactCountCycles = 2;
constexpr double kGatherRowCycles = 2;
constexpr double kSelectRowCycles = 2.5;
constexpr double kTransposeRowCycles = 100, kListRowCycles = 20;
constexpr double kRunCycles = 100;
// For sparse counting, in multiples of Throughput::count_cycles:
constexpr double kStripRowFactor = 3;     // to build one line
constexpr double kListFactor = 30;        // to start one row list
constexpr double kSumFactor = 100;        // to convert one list's sums to 16-bit counts
constexpr double kStoredCountCycles = 6;  // to store or load one vector of counts beyond L2
// To store and sum one byte of a PrefixGroup's joint counts.
constexpr double kJointCountFactor = 2.5;

// Approximate memory overheads, in addition to the packed bits.
constexpr double kColumnBytes = 200, kRowBytes = 40, kHistogramRowBytes = 60,
                 kResultEntryBytes = 700;

// Returns the extra cycles per vector of counts when `bytes` of counts exceed L2 or L3.
inline double estimate_spill_cycles(double bytes) {
  return bytes < 512e3 ? 0 : bytes < 8e6 ? 12 : 50;
}

}  // namespace juntas::detail
