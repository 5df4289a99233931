// Operations on the occupied cells of a junta, which its tables share.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "juntas/cells.hpp"
#include "juntas/predictor.hpp"

namespace juntas::detail {

// Weights that differ by less than this fraction are treated as equal.
inline constexpr double kWeightTolerance = 1e-12;

// Groups the items of `first`, followed by those of `second`, if given.
Cells group_items(const LevelMatrix& first, const LevelMatrix* second = nullptr);

// Returns zero sums for the distinct cells of `items`, given `groups`, their group_items().
CellTotals make_cell_totals(const LevelMatrix& items, const Cells& groups, std::size_t width);

// Throws unless `target` has `size` entries and valid weights for `rows`.
void check_table_target(const LevelMatrix& rows, const Target& target, std::size_t size);
// Throws unless `cells` is non-empty and its sums match its size.
void check_cell_totals(const CellTotals& cells);

struct CellLookup {
  std::vector<std::uint32_t> indices;  // by row; unseen cells are numbered after the occupied ones
  LevelMatrix unseen;
};

CellLookup look_up_cells(const CellTotals& cells, const LevelMatrix& rows);

// Returns the sums of the nearest other occupied cells of each `unseen` cell, or of each occupied
// cell if `unseen` is null.
std::vector<double> compute_votes(const CellTotals& cells, const LevelMatrix* unseen,
                                  const Execution& execution);

}  // namespace juntas::detail
