#include "junta/cell_totals.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "common/require.hpp"
#include "common/tasks.hpp"

namespace juntas {
namespace detail {
namespace {

// Comparing two cells directly costs about this fraction of grouping one.
constexpr double kCompareCost = 0.05;

LevelMatrix take_items(const LevelMatrix& levels, const std::vector<std::uint32_t>& items) {
  LevelMatrix taken{items.size()};
  for (const auto& column : levels.columns) {
    auto& out = taken.columns.emplace_back(items.size());
    for (std::size_t i = 0; i < items.size(); ++i) out[i] = column[items[i]];
  }
  return taken;
}

// Appends one column of `first` and `second` as byte digits: two if a level exceeds 255.
void append_digits(const LevelMatrix& first, const LevelMatrix* second, std::size_t column,
                   Cells::Levels& digits) {
  const std::vector<std::int16_t> empty;
  const auto &head = first.columns[column], &tail = second ? second->columns[column] : empty;
  std::uint16_t bits = 0;
  for (const auto* levels : {&head, &tail})
    for (const std::int16_t level : *levels) bits |= static_cast<std::uint16_t>(level);
  for (int shift = bits > 255 ? 8 : 0; shift >= 0; shift -= 8) {
    const auto get_digit = [shift](std::uint16_t level) {
      return static_cast<std::uint8_t>(level >> shift);
    };
    auto& out = digits.emplace_back(head.size() + tail.size());
    std::transform(tail.begin(), tail.end(),
                   std::transform(head.begin(), head.end(), out.begin(), get_digit), get_digit);
  }
}

// Finds the votes of `queries` by comparing each with every occupied cell.
void vote_by_comparison(const CellTotals& cells, const LevelMatrix& queries,
                        const std::vector<std::uint32_t>& indices, std::vector<double>& votes,
                        const Execution& execution) {
  // Each distance is stored minus 1, so that a query's own cell wraps around to the maximum.
  std::vector<std::uint32_t> distances(cells.size());
  for (std::size_t query = 0; query < queries.item_count; ++query) {
    poll_caller(execution);
    std::fill(distances.begin(), distances.end(), UINT32_MAX);
    for (std::size_t column = 0; column < queries.columns.size(); ++column) {
      const std::int16_t level = queries.columns[column][query];
      const std::int16_t* other = cells.levels.columns[column].data();
      for (std::uint32_t& distance : distances) distance += *other++ != level;
    }
    std::uint32_t nearest = UINT32_MAX - 1;
    for (const std::uint32_t distance : distances) nearest = std::min(nearest, distance);
    double* vote = &votes[indices[query] * cells.width];
    for (std::size_t cell = 0; cell < cells.size(); ++cell)
      if (distances[cell] == nearest)
        for (std::size_t i = 0; i < cells.width; ++i) vote[i] += cells.sums[cell * cells.width + i];
  }
}

// Adds the votes of the cells at `distance` from `queries`, which must have no nearer cell but
// their own. Returns the indices of the queries that received none.
std::vector<std::uint32_t> vote_by_grouping(const CellTotals& cells, const LevelMatrix& queries,
                                            const std::vector<std::uint32_t>& indices,
                                            std::size_t distance, bool are_occupied,
                                            std::vector<double>& votes,
                                            const Execution& execution) {
  const std::size_t k = queries.columns.size(), width = cells.width;
  std::vector<char> is_shared(k), has_vote(queries.item_count);
  std::fill_n(is_shared.begin(), k - distance, 1);
  do {  // A cell at `distance` agrees with a query on exactly one of these sets of columns.
    poll_caller(execution);
    Cells::Levels digits;
    for (std::size_t column = 0; column < k; ++column)
      if (is_shared[column]) append_digits(cells.levels, &queries, column, digits);
    const Cells groups(digits, cells.size() + queries.item_count);
    std::vector<double> totals(groups.size() * width);
    std::vector<std::uint32_t> sizes(groups.size());
    for (std::size_t cell = 0; cell < cells.size(); ++cell) {
      const std::size_t group = groups.of_item()[cell];
      ++sizes[group];
      for (std::size_t i = 0; i < width; ++i)
        totals[group * width + i] += cells.sums[cell * width + i];
    }
    for (std::size_t query = 0; query < queries.item_count; ++query) {
      const std::size_t group = groups.of_item()[cells.size() + query];
      if (sizes[group] == (are_occupied ? 1u : 0u)) continue;
      has_vote[query] = true;
      const std::size_t offset = indices[query] * width;
      for (std::size_t i = 0; i < width; ++i)
        votes[offset + i] +=
            totals[group * width + i] - (are_occupied ? cells.sums[offset + i] : 0);
    }
  } while (std::prev_permutation(is_shared.begin(), is_shared.end()));

  std::vector<std::uint32_t> pending;
  for (std::size_t query = 0; query < queries.item_count; ++query)
    if (!has_vote[query]) pending.push_back(indices[query]);
  return pending;
}

void check_level_matrix(const LevelMatrix& levels) {
  for (const auto& column : levels.columns)
    require_argument(column.size() == levels.item_count, "a column of levels has ", column.size(),
                     " entries; expected item_count=", levels.item_count);
}

}  // namespace

Cells group_items(const LevelMatrix& first, const LevelMatrix* second) {
  check_level_matrix(first);
  if (second) {
    check_level_matrix(*second);
    require_argument(second->columns.size() == first.columns.size(), "rows has ",
                     second->columns.size(), " columns; expected ", first.columns.size(),
                     ", as in the table");
  }
  Cells::Levels digits;
  for (std::size_t column = 0; column < first.columns.size(); ++column)
    append_digits(first, second, column, digits);
  return Cells(digits, first.item_count + (second ? second->item_count : 0));
}

CellTotals make_cell_totals(const LevelMatrix& items, const Cells& groups, std::size_t width) {
  std::vector<std::uint32_t> representatives(groups.size());
  for (std::uint32_t item = 0; item < items.item_count; ++item)
    representatives[groups.of_item()[item]] = item;
  return {take_items(items, representatives), width, std::vector<double>(groups.size() * width)};
}

void check_table_target(const LevelMatrix& rows, const Target& target, std::size_t size) {
  require_argument(rows.item_count > 0, "rows is empty; expected at least one row");
  require_argument(size == rows.item_count, "target has ", size, " entries; expected ",
                   rows.item_count);
  require_argument(target.weights.empty() || target.weights.size() == size, "target has ",
                   target.weights.size(), " weights; expected 0 or ", size);
  for (const double weight : target.weights)
    require_argument(weight >= 0 && std::isfinite(weight), "target has the weight ", weight,
                     "; expected a finite, non-negative number");
}

void check_cell_totals(const CellTotals& cells) {
  check_level_matrix(cells.levels);
  require_argument(!cells.sums.empty() && cells.sums.size() == cells.size() * cells.width,
                   "the table has ", cells.sums.size(), " sums; expected ", cells.width,
                   " for each of ", cells.size(), " cells, and at least one");
}

CellLookup look_up_cells(const CellTotals& cells, const LevelMatrix& rows) {
  const Cells groups = group_items(cells.levels, &rows);
  std::vector<std::uint32_t> group_cells(groups.size(), UINT32_MAX), unseen_rows;
  for (std::uint32_t cell = 0; cell < cells.size(); ++cell)
    group_cells[groups.of_item()[cell]] = cell;
  std::vector<std::uint32_t> indices(groups.of_item().data() + cells.size(),
                                     groups.of_item().data() + groups.of_item().size());
  for (std::uint32_t row = 0; row < indices.size(); ++row) {
    std::uint32_t& cell = group_cells[indices[row]];
    if (cell == UINT32_MAX) {
      cell = static_cast<std::uint32_t>(cells.size() + unseen_rows.size());
      unseen_rows.push_back(row);
    }
    indices[row] = cell;
  }
  return {std::move(indices), take_items(rows, unseen_rows)};
}

// Tries the Hamming distances in increasing order, while that is cheaper than comparing all pairs.
std::vector<double> compute_votes(const CellTotals& cells, const LevelMatrix* unseen,
                                  const Execution& execution) {
  const LevelMatrix& all_queries = unseen ? *unseen : cells.levels;
  const std::size_t k = all_queries.columns.size();
  std::vector<double> votes(all_queries.item_count * cells.width);
  std::vector<std::uint32_t> pending(all_queries.item_count);
  std::iota(pending.begin(), pending.end(), 0);
  double column_set_count = 1;
  for (std::size_t distance = 1; distance <= k && !pending.empty(); ++distance) {
    const LevelMatrix queries = take_items(all_queries, pending);
    const auto occupied = static_cast<double>(cells.size());
    const auto query_count = static_cast<double>(pending.size());
    column_set_count *= static_cast<double>(k + 1 - distance) / static_cast<double>(distance);
    if (column_set_count * (occupied + query_count) > kCompareCost * occupied * query_count) {
      vote_by_comparison(cells, queries, pending, votes, execution);
      break;
    }
    pending = vote_by_grouping(cells, queries, pending, distance, !unseen, votes, execution);
  }
  return votes;
}

}  // namespace detail

LevelMatrix select_levels(const ByteMatrix& table, const std::vector<int>& columns) {
  LevelMatrix levels{table.rows};
  for (const int position : columns) {
    detail::require_argument(position >= 0 && static_cast<std::size_t>(position) < table.columns,
                             "columns contains ", position, "; expected a position in [0, ",
                             table.columns, ")");
    auto& out = levels.columns.emplace_back(table.rows);
    for (std::size_t row = 0; row < table.rows; ++row)
      out[row] = table.data[static_cast<std::ptrdiff_t>(row) * table.row_stride +
                            position * table.column_stride];
  }
  return levels;
}

}  // namespace juntas
