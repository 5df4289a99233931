#pragma once

#include <cstdint>
#include <vector>

#include "data/slots.hpp"
#include "juntas/cells.hpp"
#include "search/score/scoring.hpp"
#include "search/space/problem.hpp"

namespace juntas::detail {

// The exact contingency table of one subset, with non-empty cells only. It is built row by row, for
// the few subsets that survive the screen.
class CellTable {
 public:
  // Takes one pass over the rows. A missing value counts as a level.
  CellTable(const PackedSamples& samples, const EncodedTarget& target, std::vector<int> positions);

  const std::vector<int>& positions() const { return positions_; }
  // Returns the marginal table of `positions`, which must be a subset of positions().
  CellTable merge_cells(std::vector<int> positions) const;
  // Returns the table of each parent subset: without one free column or, if no column is free,
  // without one included column.
  std::vector<CellTable> make_parent_tables(const Problem& problem) const;

  Loss compute_loss(const Problem& problem, const Scoring& scoring) const;
  // Returns the minimum loss of the parent subsets.
  Loss compute_min_parent_loss(const Problem& problem, const Scoring& scoring) const;

 private:
  using Levels = Cells::Levels;

  CellTable(const PackedSamples& samples, std::vector<int> positions);
  void tabulate_dense(const EncodedTarget& target, std::size_t possible_cell_count);
  void tabulate_sparse(const EncodedTarget& target);
  // Returns the indices of all cells or, with `omit`, of those that have no missing level.
  std::vector<std::uint32_t> list_scored_cells(bool omit) const;

  const PackedSamples* samples_;
  std::vector<int> positions_;
  Levels levels_;
  Slots slots_{0, 0};
  std::vector<std::int64_t> sums_;
};

}  // namespace juntas::detail
