#pragma once

#include <vector>

#include "search/cuda/column_cache.hpp"
#include "search/cuda/regions.hpp"
#include "search/cuda/target_tables.hpp"

namespace juntas::detail::cuda {

// Tests lower these, to force streaming, overflow and many batches on small tables.
struct DeviceLimits {
  std::size_t memory_bytes = SIZE_MAX;
  std::size_t survivor_count = SIZE_MAX;
  double batch_bit_operations = 5e13;
};

// MemoryPlan divides `free_bytes` of GPU memory among the column cache and the buffers of a batch.
struct MemoryPlan {
  // Throws DeviceError if `free_bytes` are too few for one stored tile.
  MemoryPlan(const ScanContext& context, const ProblemShape& shape, const DeviceLimits& limits,
             const std::string& device_name, std::size_t free_bytes, int multiprocessor_count);

  int slot_count, staging_count;  // see ColumnCache
  std::size_t workspace_bytes;    // for the gathered rows of a batch
  std::size_t max_tile_count, survivor_capacity;
  std::size_t tile_count_words;  // the scratch memory of each thread block that stores counts
  int thread_block_count;
};

// A Batch holds the subsets of one kernel launch: the first `prefix_count` prefixes of a Region.
struct Batch {
  PairRange pairs;            // of the first prefix, in device columns
  std::vector<int> prefixes;  // [prefix][column], in device columns
  int prefix_count = 0;
  std::vector<DeviceTile> tiles;
  std::uint64_t subset_count = 0;
};

// Owns the device memory of one search, and runs its batches. It is not thread-safe.
class BatchRunner {
 public:
  BatchRunner(std::unique_ptr<Device> device, const ScanContext& context, const ProblemShape& shape,
              const MemoryPlan& plan);

  Device& device() { return *device_; }
  std::size_t survivor_capacity() const { return plan_.survivor_capacity; }
  // Uploads the whole table if it fits.
  void preload_table(const StopFlag& stop);
  void start_pass(const Task& task) { target_ = tables_.load_target(task); }

  // Whether the region's first prefix fits the buffers. That of a single tile always does.
  bool fits_buffers(const Region& region) const;
  // Takes one prefix of a region that fits, and more while the batch stays within the buffers and
  // max_subset_count.
  Batch make_batch(const Region& region, double max_subset_count) const;
  // Returns the records of the subsets that may beat the cutoff, or null if they overflow.
  const std::vector<std::uint32_t>* run_batch(const Batch& batch, const Ranking& ranking);

 private:
  PairRange get_device_pairs(const Region& region, const Prefix& prefix) const;
  void append_tiles(const PairRange& pairs, int prefix_index, std::vector<DeviceTile>& tiles) const;
  DeviceBatch load_batch(const Batch& batch, const StopFlag& stop);

  const std::unique_ptr<Device> device_;
  const ProblemShape& shape_;
  const MemoryPlan plan_;
  const RegionPlanner planner_;
  ColumnCache cache_;
  TargetTables tables_;
  DeviceTarget target_{};

  DeviceArray<std::uint8_t> workspace_;
  DeviceArray<int> prefixes_;
  DeviceArray<DeviceTile> tiles_, flagged_tiles_;
  DeviceArray<DeviceCounters> counters_;
  DeviceArray<std::uint32_t> pair_counts_, device_records_;
  std::vector<std::uint32_t> records_;
};

}  // namespace juntas::detail::cuda
