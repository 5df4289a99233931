#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace juntas::detail {

// The rows, grouped into cells by their levels in a set of columns. Only non-empty cells are
// stored, so there are never more cells than rows.
struct Partition {
  std::vector<std::uint32_t> rows;    // row indices, sorted by cell
  std::vector<std::uint32_t> cell;    // cell index of each entry of `rows`
  std::vector<std::uint32_t> starts;  // first entry of each cell, followed by rows.size()

  std::size_t cell_count() const { return starts.size() - 1; }

  static Partition make_single_cell(std::size_t row_count);
  // Assigns `parent` split by one more column, whose level in each row is `row_levels`. Rows whose
  // level equals `level_count` are dropped.
  void refine(const Partition& parent, const std::uint8_t* row_levels, int level_count);
};

}  // namespace juntas::detail
