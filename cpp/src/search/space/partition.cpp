#include "search/space/partition.hpp"

#include <algorithm>
#include <numeric>

namespace juntas::detail {

Partition Partition::make_single_cell(std::size_t row_count) {
  Partition partition{std::vector<std::uint32_t>(row_count),
                      std::vector<std::uint32_t>(row_count),
                      {0, static_cast<std::uint32_t>(row_count)}};
  std::iota(partition.rows.begin(), partition.rows.end(), 0);
  return partition;
}

// A stable counting sort by level, which keeps each level's rows ordered by parent cell.
void Partition::refine(const Partition& parent, const std::uint8_t* row_levels, int level_count) {
  auto size = static_cast<std::uint32_t>(parent.rows.size());
  std::uint32_t next[258];
  std::fill_n(next, level_count + 2, 0);
  for (const std::uint32_t row : parent.rows) ++next[row_levels[row] + 1];
  std::partial_sum(next, next + level_count + 1, next);

  rows.resize(size);
  cell.resize(size);
  for (std::uint32_t entry = 0; entry < size; ++entry) {
    const std::uint32_t row = parent.rows[entry], to = next[row_levels[row]]++;
    rows[to] = row;
    cell[to] = parent.cell[entry];
  }

  size = next[level_count - 1];
  rows.resize(size);
  cell.resize(size);
  starts.resize(std::min<std::size_t>(size, parent.cell_count() * level_count) + 1);
  std::uint32_t cell_count = 0, entry = 0;
  for (int level = 0; level < level_count; ++level) {
    for (std::uint32_t previous = UINT32_MAX; entry < next[level]; ++entry) {
      starts[cell_count] = entry;
      cell_count += cell[entry] != previous;
      previous = cell[entry];
      cell[entry] = cell_count - 1;
    }
  }
  starts[cell_count] = size;
  starts.resize(cell_count + 1);
}

}  // namespace juntas::detail
