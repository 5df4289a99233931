// Evaluates the tables of a fitted model.
#include <algorithm>
#include <cmath>

#include "common/require.hpp"
#include "juntas/sum.hpp"
#include "sum/calendar.hpp"

namespace juntas {
namespace {

constexpr int kNoLevel = -1;

int find_level(const SumAxis& axis, int level_count, double value) {
  if (std::isnan(value)) return axis.missing ? level_count - 1 : kNoLevel;
  if (axis.labels > 0) {
    if (!(value >= 0 && value < axis.labels)) return kNoLevel;
    const int label = static_cast<int>(value);
    return axis.label_levels.empty() ? label : axis.label_levels[label];
  }
  int level = 0;  // cuts are few, so a branch-free count is faster than a binary search
  for (const double cut : axis.cuts) level += value > cut;
  return level;
}

// Checks that the sizes in `table` agree, and returns the level count of each axis.
std::vector<int> validate_table(const SumTable& table) {
  using detail::require_argument;
  std::vector<int> level_counts;
  double expected_cells = 1;
  for (const SumAxis& axis : table.axes) {
    const std::vector<int>& levels = axis.label_levels;
    const auto is_valid = [&](int level) { return level >= 0 && level < axis.labels; };
    require_argument(levels.empty() || (levels.size() == static_cast<std::size_t>(axis.labels) &&
                                        std::all_of(levels.begin(), levels.end(), is_valid)),
                     "axis.label_levels has ", levels.size(), " values; expected ", axis.labels,
                     " levels, each non-negative and below that number");
    expected_cells *= level_counts.emplace_back(axis.levels());
  }
  const std::size_t cell_count = table.rows.size();
  require_argument(expected_cells == static_cast<double>(cell_count), "table.rows has ", cell_count,
                   " values; expected ", expected_cells, ", one for each cell of the axes");
  require_argument(table.effects.size() % cell_count == 0, "table.effects has ",
                   table.effects.size(), " values; expected a multiple of its ", cell_count,
                   " cells");
  require_argument(
      table.slopes.empty() ||
          (table.axes.size() == 1 && table.slopes.size() == table.effects.size() &&
           table.lows.size() == cell_count && table.highs.size() == cell_count),
      "table.slopes has ", table.slopes.size(),
      " values; expected one axis, a slope for each effect, and lows and highs for each cell");
  return level_counts;
}

}  // namespace

int SumAxis::levels() const {
  if (!label_levels.empty())
    return *std::max_element(label_levels.begin(), label_levels.end()) + 1 + missing;
  return (labels > 0 ? labels : static_cast<int>(cuts.size()) + 1) + missing;
}

void SumTable::evaluate(const std::vector<const double*>& columns, std::size_t row_count,
                        double* out) const {
  const std::vector<int> level_counts = validate_table(*this);
  detail::require_argument(
      columns.size() == axes.size() && !std::count(columns.begin(), columns.end(), nullptr),
      "columns must have a non-null pointer for each of the table's ", axes.size(), " axes");
  const std::size_t outputs = effects.size() / rows.size();
  for (std::size_t row = 0; row < row_count; ++row, out += outputs) {
    std::size_t cell = 0;
    bool has_cell = true;
    double value = 0;
    for (std::size_t axis = 0; axis < axes.size(); ++axis) {
      value = detail::compute_feature(axes[axis].feature, columns[axis][row]);
      const int level = find_level(axes[axis], level_counts[axis], value);
      has_cell &= level != kNoLevel;
      cell = cell * level_counts[axis] + level;
    }
    for (std::size_t output = 0; output < outputs; ++output)
      out[output] = has_cell ? effects[cell * outputs + output] : 0;
    if (slopes.empty() || !has_cell || !(lows[cell] < highs[cell])) continue;
    const double distance =
        std::clamp(value, lows[cell], highs[cell]) - (lows[cell] / 2 + highs[cell] / 2);
    for (std::size_t output = 0; output < outputs; ++output)
      out[output] += slopes[cell * outputs + output] * distance;
  }
}

void SumModel::evaluate_table(std::size_t index, const std::vector<const double*>& columns,
                              std::size_t row_count, double* out) const {
  detail::require_argument(index < tables.size(), "index is ", index, "; expected below ",
                           tables.size());
  const SumTable& table = tables[index];
  const std::size_t expected_size = table.rows.size() * intercepts.size();
  detail::require_argument(table.effects.size() == expected_size, "table.effects has ",
                           table.effects.size(), " values; expected ", expected_size, " (",
                           table.rows.size(), " cells x ", intercepts.size(), " outputs)");
  std::vector<const double*> table_columns;
  for (const SumAxis& axis : table.axes) {
    const auto column = static_cast<std::size_t>(axis.column);
    table_columns.push_back(column < columns.size() ? columns[column] : nullptr);
  }
  table.evaluate(table_columns, row_count, out);
}

std::vector<double> SumModel::predict(const std::vector<const double*>& columns,
                                      std::size_t row_count) const {
  std::vector<double> sums, effects(row_count * intercepts.size());
  for (std::size_t row = 0; row < row_count; ++row)
    sums.insert(sums.end(), intercepts.begin(), intercepts.end());
  for (std::size_t index = 0; index < tables.size(); ++index) {
    evaluate_table(index, columns, row_count, effects.data());
    for (std::size_t i = 0; i < sums.size(); ++i) sums[i] += effects[i];
  }
  return sums;
}

}  // namespace juntas
