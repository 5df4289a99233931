#pragma once

#include <list>
#include <vector>

#include "common/threads.hpp"
#include "search/cuda/device.hpp"
#include "search/cuda/problem_shape.hpp"

namespace juntas::detail::cuda {

// The blocks of columns in device memory. If there are fewer slots than blocks, the least recently
// used block is evicted.
class ColumnCache {
 public:
  // It uploads up to `staging_count` blocks at a time.
  ColumnCache(Device& device, const ScanContext& context, const ProblemShape& shape, int slot_count,
              int staging_count);

  int slot_count() const { return slot_count_; }
  // Makes these blocks resident. At most slot_count() of them may be distinct.
  void load_blocks(const std::vector<int>& blocks, const StopFlag& stop);
  DeviceTable get_table() const;

 private:
  void upload_blocks(const int* blocks, int count);
  void copy_column(int column, std::uint8_t* planes) const;

  Device& device_;
  const ScanContext& context_;
  const ProblemShape& shape_;
  const int slot_count_, staging_count_;

  std::vector<int> block_slots_;                        // -1 if the block is not resident
  std::list<int> resident_blocks_;                      // the least recently used first
  std::vector<std::list<int>::iterator> slot_entries_;  // in resident_blocks_

  DeviceArray<std::uint64_t> slots_;
  DeviceArray<int> device_block_slots_;
  DeviceArray<std::uint8_t> device_staging_;
  std::shared_ptr<void> host_staging_;
};

}  // namespace juntas::detail::cuda
