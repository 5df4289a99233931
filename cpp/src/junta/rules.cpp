// A rule is a box: a set of levels for each of some columns. Boxes grow greedily, as in the
// Espresso logic minimiser.
#include "juntas/rules.hpp"

#include <algorithm>
#include <bitset>
#include <map>
#include <numeric>

#include "common/bits.hpp"
#include "common/require.hpp"
#include "common/tasks.hpp"

namespace juntas {
namespace {

// With more cells than this, boxes grow in two column orders instead of 2k.
constexpr std::size_t kMaxCellsForAllOrders = 2000;

// A set of occupied cells.
class CellSet {
 public:
  explicit CellSet(std::size_t cell_count) : words_((cell_count + 63) / 64) {}

  void insert(std::size_t cell) { words_[cell / 64] |= std::uint64_t{1} << cell % 64; }
  void intersect(const CellSet& other) {
    for (std::size_t i = 0; i < words_.size(); ++i) words_[i] &= other.words_[i];
  }
  void subtract(const CellSet& other) {
    for (std::size_t i = 0; i < words_.size(); ++i) words_[i] &= ~other.words_[i];
  }
  bool intersects(const CellSet& other) const {
    for (std::size_t i = 0; i < words_.size(); ++i)
      if (words_[i] & other.words_[i]) return true;
    return false;
  }
  std::vector<std::size_t> list_cells() const {
    std::vector<std::size_t> cells;
    for (std::size_t i = 0; i < words_.size(); ++i)
      for (std::uint64_t word = words_[i]; word; word &= word - 1)
        cells.push_back(64 * i + detail::find_lowest_bit(word));
    return cells;
  }
  std::size_t count_common(const CellSet& other) const {
    std::size_t count = 0;
    for (std::size_t i = 0; i < words_.size(); ++i)
      if (const std::uint64_t word = words_[i] & other.words_[i])
        count += std::bitset<64>(word).count();
    return count;
  }

 private:
  std::vector<std::uint64_t> words_;
};

struct Box {
  std::map<int, std::vector<int>> excluded_levels;  // for each column that has a condition
  CellSet cells;
  double weight = 0;
};

class BoxCover {
 public:
  BoxCover(const LevelMatrix& cells, const std::vector<double>& weights,
           const std::vector<int>& level_counts)
      : cells_(cells), weights_(weights), all_cells_(cells.item_count) {
    const int k = static_cast<int>(level_counts.size());
    for (std::size_t cell = 0; cell < cells.item_count; ++cell) all_cells_.insert(cell);
    for (int column = 0; column < k; ++column) {
      const int level_count = std::max(0, level_counts[column]);
      auto& sets = level_sets_.emplace_back(level_count, CellSet(cells.item_count));
      for (std::size_t cell = 0; cell < cells.item_count; ++cell) {
        const int level = cells.columns[column].at(cell);
        detail::require_argument(level >= 0 && level < level_count, "cells has the level ", level,
                                 " in column ", column, "; expected a level in [0, ", level_count,
                                 ")");
        sets[level].insert(cell);
      }
    }
    // Each rotation of the ascending and the descending order.
    for (int shift = 0; shift < (cells.item_count > kMaxCellsForAllOrders ? 1 : k); ++shift) {
      std::vector<int> ascending, descending;
      for (int i = 0; i < k; ++i) {
        ascending.push_back((i + k - shift) % k);
        descending.push_back(k - 1 - ascending.back());
      }
      orders_.insert(orders_.end(), {ascending, descending});
    }
  }

  // Returns the conditions of a few boxes that cover exactly the cells in `positives`.
  std::vector<std::vector<Condition>> cover(std::vector<std::size_t> positives,
                                            const Execution& execution) const {
    CellSet uncovered(cells_.item_count), negatives = all_cells_;
    for (const std::size_t cell : positives) uncovered.insert(cell);
    negatives.subtract(uncovered);
    std::stable_sort(positives.begin(), positives.end(),
                     [&](auto a, auto b) { return weights_[a] > weights_[b]; });
    std::vector<int> cover_counts(cells_.item_count);
    std::vector<Box> boxes;
    for (const std::size_t seed : positives) {
      if (cover_counts[seed] > 0) continue;
      detail::poll_caller(execution);
      Box& box = boxes.emplace_back(find_best_box(seed, negatives, uncovered));
      uncovered.subtract(box.cells);
      for (const std::size_t cell : box.cells.list_cells()) {
        ++cover_counts[cell];
        box.weight += weights_[cell];
      }
    }

    // Drop the redundant boxes, starting with the longest and lightest.
    std::stable_sort(boxes.begin(), boxes.end(), [](const Box& a, const Box& b) {
      return std::pair(b.excluded_levels.size(), a.weight) <
             std::pair(a.excluded_levels.size(), b.weight);
    });
    std::vector<std::vector<Condition>> essential;
    for (const Box& box : boxes) {
      const std::vector<std::size_t> members = box.cells.list_cells();
      if (std::all_of(members.begin(), members.end(), [&](auto c) { return cover_counts[c] > 1; }))
        for (const std::size_t cell : members) --cover_counts[cell];
      else
        essential.push_back(make_conditions(box));
    }
    std::reverse(essential.begin(), essential.end());
    return essential;
  }

 private:
  const CellSet& get_matches(std::size_t seed, int column) const {
    return level_sets_[column][cells_.columns[column][seed]];
  }

  // For each column in `order`, returns the `negatives` that match `seed` in all later columns.
  std::vector<CellSet> find_suffix_matches(std::size_t seed, const CellSet& negatives,
                                           const std::vector<int>& order) const {
    std::vector<CellSet> matches(order.size(), negatives);
    for (std::size_t i = order.size(); i-- > 1;)
      (matches[i - 1] = matches[i]).intersect(get_matches(seed, order[i]));
    return matches;
  }

  // Returns a maximal box that contains `seed` and none of `negatives`.
  Box grow_box(std::size_t seed, const CellSet& negatives, const std::vector<int>& order) const {
    std::vector<int> required;
    CellSet inside = all_cells_;
    std::vector<CellSet> matches = find_suffix_matches(seed, negatives, order);
    for (std::size_t i = 0; i < order.size(); ++i) {
      if (!inside.intersects(matches[i])) continue;
      required.push_back(order[i]);  // only this column excludes some negatives
      inside.intersect(get_matches(seed, order[i]));
    }
    Box box{{}, all_cells_};
    matches = find_suffix_matches(seed, negatives, required);
    for (std::size_t i = 0; i < required.size(); ++i) {
      CellSet& conflicts = matches[i];
      conflicts.intersect(box.cells);
      const std::vector<CellSet>& sets = level_sets_[required[i]];
      std::vector<int>& excluded = box.excluded_levels[required[i]];
      for (int level = 0; level < static_cast<int>(sets.size()); ++level) {
        if (!sets[level].intersects(conflicts)) continue;
        excluded.push_back(level);
        box.cells.subtract(sets[level]);
      }
    }
    return box;
  }

  // Returns the box with the most `uncovered` cells, and then with the fewest conditions.
  Box find_best_box(std::size_t seed, const CellSet& negatives, const CellSet& uncovered) const {
    Box best{{}, CellSet(0)};
    std::size_t max_count = 0;
    for (const std::vector<int>& order : orders_) {
      Box box = grow_box(seed, negatives, order);
      const std::size_t count = box.cells.count_common(uncovered);
      detail::require_argument(count > 0,
                               "cells has a duplicate with two outcomes; expected distinct cells");
      if (std::pair(count, best.excluded_levels.size()) >
          std::pair(max_count, box.excluded_levels.size())) {
        max_count = count;
        best = std::move(box);
      }
    }
    return best;
  }

  // Lists only the levels that occur in `box`, where that makes a condition shorter.
  std::vector<Condition> make_conditions(const Box& box) const {
    std::vector<Condition> conditions;
    for (const auto& [column, excluded] : box.excluded_levels) {
      std::vector<int> used, allowed;
      for (int level = 0; level < static_cast<int>(level_sets_[column].size()); ++level) {
        if (level_sets_[column][level].intersects(box.cells)) used.push_back(level);
        if (!std::binary_search(excluded.begin(), excluded.end(), level)) allowed.push_back(level);
      }
      conditions.push_back({column, used.size() <= excluded.size() ? used : allowed});
    }
    return conditions;
  }

  const LevelMatrix& cells_;
  const std::vector<double>& weights_;
  CellSet all_cells_;
  std::vector<std::vector<CellSet>> level_sets_;  // [column][level]
  std::vector<std::vector<int>> orders_;
};

}  // namespace

std::vector<Rule> make_rules(const LevelMatrix& cells, const std::vector<double>& weights,
                             const std::vector<double>& outcomes,
                             const std::vector<int>& level_counts, const Execution& execution) {
  const std::size_t count = cells.item_count, k = cells.columns.size();
  detail::require_argument(count > 0 && (k > 0 || count == 1), "cells has ", count, " items and ",
                           k, " columns; expected one or more distinct cells");
  detail::require_argument(weights.size() == count && outcomes.size() == count, "there are ",
                           weights.size(), " weights and ", outcomes.size(), " outcomes; expected ",
                           count, " of each");
  detail::require_argument(level_counts.size() == k, "level_counts has ", level_counts.size(),
                           " entries; expected ", k, ", one per column");
  struct Group {
    std::vector<std::size_t> cells;
    double weight = 0;
  };
  std::map<double, Group> groups;
  for (std::size_t cell = 0; cell < count; ++cell) {
    Group& group = groups[outcomes[cell]];
    group.cells.push_back(cell);
    group.weight += weights[cell];
  }
  const auto heaviest = std::max_element(groups.begin(), groups.end(), [](auto& a, auto& b) {
    return a.second.weight < b.second.weight;
  });
  const double default_outcome = heaviest->first;
  groups.erase(heaviest);

  const BoxCover boxes(cells, weights, level_counts);
  std::vector<Rule> rules;
  for (const auto& [outcome, group] : groups)
    for (std::vector<Condition>& conditions : boxes.cover(group.cells, execution))
      rules.push_back({std::move(conditions), outcome});
  rules.push_back({{}, default_outcome});
  return rules;
}

}  // namespace juntas
