#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "common/buffer.hpp"
#include "search/space/tile_layout.hpp"

namespace juntas::detail {

// A row-major copy of the free columns' bit planes, from which the CPU gathers arbitrary rows. It
// is built lazily, in groups of kGroupVectors vectors, and is safe to share among threads.
class RowMajorCache {
 public:
  // `problem` and `layout` must outlive the cache.
  RowMajorCache(const Problem& problem, const TileLayout& layout);

  const TileLayout& layout() const { return layout_; }

  // Returns the peak memory of the cached groups.
  double estimate_bytes(int thread_count) const;

  // The index of an extra row that is zero in every vector. It pads row lists to whole words.
  std::uint32_t padding_row() const { return static_cast<std::uint32_t>(problem_.row_count()); }

  // Pins the groups of vectors [first, end) in memory until the lease is destroyed.
  using Lease = std::vector<std::shared_ptr<void>>;
  Lease acquire_lease(int first, int end) const;

  // Transposes `rows` of vectors [first, end) into `out`, laid out as [vector - first][word]. With
  // k = 2, the caller must hold a lease on those vectors.
  void gather(const Kernel& kernel, int first, int end, const std::uint32_t* rows,
              std::size_t word_count, std::uint8_t* out, std::size_t vector_bytes) const;

 private:
  struct Group {
    std::mutex mutex;  // guards writes to the other fields
    int lease_count = 0;
    std::atomic<bool> built{false};
    Buffer<std::uint8_t> bytes;
  };
  // Returns the group as [row][lane]. The first thread that needs a group builds it.
  const std::uint8_t* get_group(const Kernel& kernel, int index) const;
  void build_group(const Kernel& kernel, int index, std::uint8_t* bytes) const;

  const Problem& problem_;
  const TileLayout& layout_;
  mutable std::vector<Group> groups_;
  int resident_group_count_;  // groups from this index on are freed with their last lease
};

}  // namespace juntas::detail
