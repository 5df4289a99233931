// Backward elimination of a junta's columns, in k^2 / 2 passes over its cells.
#include <algorithm>
#include <numeric>

#include "common/require.hpp"
#include "junta/cell_totals.hpp"

namespace juntas {
namespace {

// The tables in this file have fractions of the total weight: first the cell's, then one for each
// component of the target.
CellTotals merge_cells(const CellTotals& cells, const std::vector<int>& columns) {
  LevelMatrix levels{cells.size()};
  for (const int column : columns) levels.columns.push_back(cells.levels.columns[column]);
  const Cells groups = detail::group_items(levels);
  CellTotals margin = detail::make_cell_totals(levels, groups, cells.width);
  for (std::size_t cell = 0; cell < cells.size(); ++cell)
    for (std::size_t i = 0; i < cells.width; ++i)
      margin.sums[groups.of_item()[cell] * cells.width + i] += cells.sums[cell * cells.width + i];
  return margin;
}

double compute_explained_variance(const CellTotals& cells) {
  double explained = 0;
  for (std::size_t offset = 0; offset < cells.sums.size(); offset += cells.width)
    for (std::size_t i = 1; i < cells.width; ++i)
      explained += cells.sums[offset + i] * cells.sums[offset + i] / cells.sums[offset];
  return explained;
}

// Sets `order`, and returns the tables of its first 0, 1, ... k columns.
std::vector<CellTotals> eliminate_columns(CellTotals cells, std::vector<int>& order) {
  double total = 0;
  for (std::size_t cell = 0; cell < cells.size(); ++cell) total += cells.sums[cell * cells.width];
  for (double& sum : cells.sums) sum /= total;
  order.resize(cells.levels.columns.size());
  std::iota(order.begin(), order.end(), 0);
  std::vector<CellTotals> tables = {cells};
  for (auto end = order.end(); end != order.begin(); --end) {
    auto weakest = end - 1;
    double max_explained = -1;
    CellTotals best;
    for (auto candidate = end; candidate != order.begin();) {  // ties go to the last column
      std::vector<int> retained(order.begin(), end);
      retained.erase(retained.begin() + (--candidate - order.begin()));
      CellTotals margin = merge_cells(cells, retained);
      const double explained = compute_explained_variance(margin);
      if (explained <= max_explained + detail::kWeightTolerance) continue;
      max_explained = explained;
      weakest = candidate;
      best = std::move(margin);
    }
    std::rotate(weakest, weakest + 1, end);
    tables.push_back(std::move(best));
  }
  std::reverse(tables.begin(), tables.end());
  return tables;
}

}  // namespace

Ablation compute_ablation(const CellTotals& counts) {
  detail::check_cell_totals(counts);
  CellTotals cells{counts.levels, counts.width + 1, {}};
  for (std::size_t cell = 0; cell < counts.size(); ++cell) {
    const double* first = &counts.sums[cell * counts.width];
    cells.sums.push_back(std::accumulate(first, first + counts.width, 0.0));
    cells.sums.insert(cells.sums.end(), first, first + counts.width);
  }
  Ablation ablation;
  const std::vector<CellTotals> tables = eliminate_columns(std::move(cells), ablation.order);
  const std::vector<double>& priors = tables[0].sums;
  const auto class_count = static_cast<double>(
      std::count_if(priors.begin() + 1, priors.end(), [](double prior) { return prior > 0; }));
  for (const CellTotals& table : tables) {
    double accuracy = 0, total_recall = 0;
    for (std::size_t cell = 0; cell < table.size(); ++cell) {
      const double* fractions = &table.sums[cell * table.width];
      accuracy += *std::max_element(fractions + 1, fractions + table.width);
      double recall = 0;
      for (std::size_t i = 1; i < table.width; ++i)
        if (priors[i] > 0) recall = std::max(recall, fractions[i] / priors[i]);
      total_recall += recall;
    }
    ablation.errors.push_back(std::max(0.0, 1 - accuracy));
    ablation.balanced_errors.push_back(std::max(0.0, 1 - total_recall / class_count));
  }
  return ablation;
}

Ablation compute_ablation(const MeanTable& table) {
  CellTotals cells = table.cells;
  detail::check_cell_totals(cells);
  detail::require_argument(cells.width == 2, "the table has width=", cells.width, "; expected 2");
  for (std::size_t cell = 0; cell < cells.size() && table.spread > 0; ++cell)
    cells.sums[2 * cell + 1] /= table.spread;
  Ablation ablation;
  for (const CellTotals& margin : eliminate_columns(std::move(cells), ablation.order))
    ablation.errors.push_back(std::max(0.0, 1 - compute_explained_variance(margin)));
  return ablation;
}

}  // namespace juntas
