#include "search/cuda/column_cache.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>

namespace juntas::detail::cuda {
namespace {

constexpr double kCopiedBytesPerThread = 4 << 20;

}  // namespace

ColumnCache::ColumnCache(Device& device, const ScanContext& context, const ProblemShape& shape,
                         int slot_count, int staging_count)
    : device_(device),
      context_(context),
      shape_(shape),
      slot_count_(slot_count),
      staging_count_(staging_count),
      block_slots_(shape.block_count, -1),
      slots_(device, slot_count * shape.get_slot_bytes() / sizeof(std::uint64_t)),
      device_block_slots_(device, shape.block_count),
      device_staging_(device, staging_count * shape.get_slot_bytes()),
      host_staging_(device.allocate_pinned(staging_count * shape.get_slot_bytes())) {}

DeviceTable ColumnCache::get_table() const {
  return {slots_.data(),           device_block_slots_.data(), shape_.row_count,
          shape_.padded_row_count, shape_.plane_count,         shape_.omits_missing};
}

void ColumnCache::load_blocks(const std::vector<int>& blocks, const StopFlag& stop) {
  std::vector<int> absent_blocks;
  for (const int block : blocks) {
    if (const int slot = block_slots_[block]; slot >= 0)
      resident_blocks_.splice(resident_blocks_.end(), resident_blocks_, slot_entries_[slot]);
    else
      absent_blocks.push_back(block);
  }
  std::sort(absent_blocks.begin(), absent_blocks.end());
  absent_blocks.erase(std::unique(absent_blocks.begin(), absent_blocks.end()), absent_blocks.end());
  const int absent_count = static_cast<int>(absent_blocks.size());
  for (int first = 0; first < absent_count; first += staging_count_) {
    stop.check();
    upload_blocks(&absent_blocks[first], std::min(staging_count_, absent_count - first));
  }
}

void ColumnCache::upload_blocks(const int* blocks, int count) {
  const std::size_t slot_bytes = shape_.get_slot_bytes();
  auto* const staging = static_cast<std::uint8_t*>(host_staging_.get());
  std::atomic<int> next_column{0};
  const double thread_count = static_cast<double>(count * slot_bytes) / kCopiedBytesPerThread;
  run_workers(choose_thread_count(context_.options.threads, thread_count), [&](const StopFlag&) {
    for (int i; (i = next_column++) < count * kBlockColumns;)
      copy_column(blocks[i / kBlockColumns] * kBlockColumns + i % kBlockColumns,
                  staging + i * (slot_bytes / kBlockColumns));
  });
  device_.upload(device_staging_.data(), staging, count * slot_bytes);

  for (int i = 0; i < count; ++i) {
    int slot = static_cast<int>(slot_entries_.size());
    if (slot < slot_count_) {
      slot_entries_.emplace_back();
    } else {
      slot = std::exchange(block_slots_[resident_blocks_.front()], -1);
      resident_blocks_.pop_front();
    }
    block_slots_[blocks[i]] = slot;
    slot_entries_[slot] = resident_blocks_.insert(resident_blocks_.end(), blocks[i]);
    device_.store_block(get_table(), slot, device_staging_.data() + i * slot_bytes);
  }
  device_block_slots_.assign(device_, block_slots_);
  device_.synchronize();
}

// Writes the column's planes, each padded with zeros to padded_row_count bits.
void ColumnCache::copy_column(int device_column, std::uint8_t* planes) const {
  const std::size_t plane_bytes = shape_.padded_row_count / 8;
  std::memset(planes, 0, shape_.plane_count * plane_bytes);
  if (device_column < shape_.column_offset) return;
  const PackedColumn& column = context_.problem.column(device_column - shape_.column_offset);
  for (int plane = 0; plane < column.planes(); ++plane) {
    const bool marks_missing = context_.problem.omits(column) && plane == column.planes() - 1;
    std::memcpy(planes + (marks_missing ? shape_.plane_count - 1 : plane) * plane_bytes,
                column.plane(plane), column.words() * sizeof(std::uint64_t));
  }
}

}  // namespace juntas::detail::cuda
