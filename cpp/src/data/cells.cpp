#include "juntas/cells.hpp"

#include <algorithm>
#include <numeric>

#include "common/require.hpp"
#include "data/groups.hpp"

namespace juntas {
namespace {

// Replaces each key, which must be below `bound`, by its rank among the distinct keys. Returns the
// index of one representative item per rank.
template <class Key>
std::vector<std::uint32_t> rank_keys(std::vector<Key>& keys, std::uint64_t bound) {
  std::vector<std::uint32_t> ranks, representatives;
  if (bound <= 8 * keys.size()) {
    ranks.assign(bound, UINT32_MAX);  // initially maps each key to one of its items
    for (std::size_t item = 0; item < keys.size(); ++item)
      ranks[keys[item]] = static_cast<std::uint32_t>(item);
    for (std::uint32_t& rank : ranks) {
      if (rank == UINT32_MAX) continue;
      representatives.push_back(rank);
      rank = static_cast<std::uint32_t>(representatives.size() - 1);
    }
    // Every key occurs, so it equals its rank.
    if (representatives.size() == bound) return representatives;
  } else {
    const detail::Groups groups(std::vector<std::uint64_t>(keys.begin(), keys.end()));
    representatives = groups.first;
    std::sort(representatives.begin(), representatives.end(),
              [&](auto a, auto b) { return keys[a] < keys[b]; });
    ranks.resize(groups.count());
    for (std::uint32_t rank = 0; rank < representatives.size(); ++rank)
      ranks[groups.item_groups[representatives[rank]]] = rank;
    keys.assign(groups.item_groups.begin(), groups.item_groups.end());
  }
  for (Key& key : keys) key = ranks[key];
  return representatives;
}

// Sets keys[item] to the item's cell index, and returns one representative item per cell. The
// initial key is the mixed-radix number whose digits are the item's levels.
template <class Key>
std::vector<std::uint32_t> number_cells(const Cells::Levels& levels, std::vector<Key>& keys) {
  std::uint64_t bound = 1;
  for (const std::vector<std::uint8_t>& column : levels) {
    detail::require_argument(column.size() == keys.size(), "a column of levels has ", column.size(),
                             " entries; expected ", keys.size(), ", one per item");
    if (bound >> 55) bound = rank_keys(keys, bound).size();
    std::uint8_t max_level = 0;
    for (const std::uint8_t level : column) max_level = std::max(max_level, level);
    const Key radix = max_level + 1u;
    const std::uint8_t* level = column.data();
    for (Key& key : keys) key = key * radix + *level++;
    bound *= radix;
  }
  return rank_keys(keys, bound);
}

Cells::Levels unpack_columns(const PackedSamples& samples, const std::vector<int>& columns) {
  Cells::Levels levels;
  for (const int position : columns) {
    detail::require_argument(position >= 0 && position < samples.columns(), "columns contains ",
                             position, "; expected a position in [0, ", samples.columns(), ")");
    samples.column(position).unpack(levels.emplace_back(samples.rows()).data());
  }
  return levels;
}

}  // namespace

Cells::Cells(const PackedSamples& samples, const std::vector<int>& columns)
    : Cells(unpack_columns(samples, columns), samples.rows()) {}

Cells::Cells(const Levels& levels, std::size_t item_count) {
  std::vector<std::uint32_t> representatives;
  if (levels.size() <= sizeof(std::uint32_t)) {  // the keys fit in 32 bits, so build them in place
    of_item_.resize(item_count);
    representatives = number_cells(levels, of_item_);
  } else {
    std::vector<std::uint64_t> keys(item_count);
    representatives = number_cells(levels, keys);
    of_item_.assign(keys.begin(), keys.end());
  }
  size_ = representatives.size();
  for (const std::vector<std::uint8_t>& column : levels) {
    std::vector<std::uint8_t>& cell_levels = levels_.emplace_back();
    for (const std::size_t item : representatives) cell_levels.push_back(column[item]);
  }
}

}  // namespace juntas
