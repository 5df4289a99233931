#include "search/cpu/row_major_cache.hpp"

#include <algorithm>
#include <cstring>

#include "search/space/tuning.hpp"

namespace juntas::detail {

RowMajorCache::RowMajorCache(const Problem& problem, const TileLayout& layout)
    : problem_(problem),
      layout_(layout),
      groups_(layout.blocks().empty() ? 0 : layout.blocks().back().end_vector() / kGroupVectors) {
  // With k > 2, a prefix may need any group at any time, so all stay resident. A search of pairs
  // needs only the current tile's groups, which avoids a second copy of a large table.
  const std::size_t max_resident_groups =
      problem.k > 2 ? SIZE_MAX : kResidentGroupBytes / (problem.row_count() * kLanes);
  resident_group_count_ = static_cast<int>(std::min(groups_.size(), max_resident_groups));
}

double RowMajorCache::estimate_bytes(int thread_count) const {
  // Threads process adjacent tiles, which usually have the same right column range.
  const double leased = (thread_count + 1.0) * (layout_.tile_side() / kGroupVectors + 2);
  return std::min(static_cast<double>(groups_.size()), resident_group_count_ + leased) *
         static_cast<double>(problem_.row_count()) * kLanes;
}

RowMajorCache::Lease RowMajorCache::acquire_lease(int first, int end) const {
  const auto release = [](Group* group) {
    const std::lock_guard lock(group->mutex);
    if (--group->lease_count > 0) return;
    group->built = false;
    group->bytes = {};
  };
  Lease lease;
  for (int g = std::max(resident_group_count_, first / kGroupVectors); g * kGroupVectors < end;
       ++g) {
    {
      const std::lock_guard lock(groups_[g].mutex);
      ++groups_[g].lease_count;
    }
    lease.emplace_back(&groups_[g], release);
  }
  return lease;
}

void RowMajorCache::gather(const Kernel& kernel, int first, int end, const std::uint32_t* rows,
                           std::size_t word_count, std::uint8_t* out,
                           std::size_t vector_bytes) const {
  while (first < end && word_count > 0) {
    const int base = first / kGroupVectors * kGroupVectors,
              stop = std::min(end, base + kGroupVectors);
    kernel.gather({get_group(kernel, first / kGroupVectors), rows, word_count, first - base,
                   stop - base, out, vector_bytes, problem_.k == 2});
    out += (stop - first) * vector_bytes;
    first = stop;
  }
}

const std::uint8_t* RowMajorCache::get_group(const Kernel& kernel, int index) const {
  Group& group = groups_[index];
  if (group.built.load(std::memory_order_acquire)) return group.bytes.data();
  const std::lock_guard lock(group.mutex);
  if (!group.built) {
    std::uint8_t* bytes = group.bytes.reserve((problem_.row_count() + 64) * kLanes);
    build_group(kernel, index, bytes);
    std::memset(bytes + std::size_t{padding_row()} * kLanes, 0, kLanes);
    group.built.store(true, std::memory_order_release);
  }
  return group.bytes.data();
}

void RowMajorCache::build_group(const Kernel& kernel, int index, std::uint8_t* bytes) const {
  GroupJob job{{}, problem_.column(0).words(), bytes};
  const int first_vector = index * kGroupVectors, end_vector = first_vector + kGroupVectors;
  const std::vector<Block>& blocks = layout_.blocks();
  auto block = std::partition_point(blocks.begin(), blocks.end(),
                                    [&](const Block& b) { return b.end_vector() <= first_vector; });
  for (; block != blocks.end() && block->first_vector < end_vector; ++block)
    for (int c = block->first; c < block->end; ++c)
      for (int p = 0; p < problem_.column(c).planes(); ++p)
        if (const int v = block->first_vector + layout_.get_block_plane(*block, c, p);
            v >= first_vector && v < end_vector)
          job.planes[v - first_vector][block->get_lane(c)] = problem_.column(c).plane(p);
  kernel.build_group(job);
}

}  // namespace juntas::detail
