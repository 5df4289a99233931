// Groups rows by their levels in a set of columns.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "juntas/samples.hpp"

namespace juntas {

/// A *cell* is one combination of levels of a set of columns. Only non-empty cells are stored, so
/// there are never more cells than rows. Cells are sorted lexicographically by level.
class Cells {
 public:
  /// Level codes, indexed as [column][item].
  using Levels = std::vector<std::vector<std::uint8_t>>;

  /// Groups the rows of `samples` by `columns`. A missing value counts as a level.
  Cells(const PackedSamples& samples, const std::vector<int>& columns);
  /// Groups `item_count` arbitrary items, such as new rows or the cells of a larger column set.
  Cells(const Levels& levels, std::size_t item_count);

  std::size_t size() const { return size_; }
  /// The levels of the cells, indexed as [column][cell].
  const Levels& levels() const { return levels_; }
  /// The cell index of each item.
  const std::vector<std::uint32_t>& of_item() const { return of_item_; }

 private:
  std::size_t size_;
  Levels levels_;
  std::vector<std::uint32_t> of_item_;
};

}  // namespace juntas
