// Relative weights increase the variance of a mean. A group with weights w has Kish's effective
// sample size (sum w)^2 / sum w^2. Each class and each cell is scaled to its own effective size,
// because the large weights may be concentrated in one of them.
#include "significance/contingency_table.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "common/require.hpp"
#include "data/groups.hpp"

namespace juntas::detail {
namespace {

// The bin edges of a numeric target: the quartiles, and the 1% tails, which expose rare effects.
constexpr std::array<double, 5> kBinQuantiles = {0.01, 0.25, 0.5, 0.75, 0.99};
// Quantiles are approximated from a histogram with this many equal-width bins, to avoid a sort.
constexpr int kSteps = 4096;

void check_weights(const std::vector<double>& weights, std::size_t rows, const char* name) {
  require_argument(weights.empty() || weights.size() == rows, name, " has ", weights.size(),
                   " entries; expected 0 or ", rows, ", one per row");
  for (const double weight : weights)
    require_argument(weight >= 0 && std::isfinite(weight), name, " contains ", weight,
                     "; expected finite non-negative numbers");
}

double divide_or_zero(double numerator, double denominator) {
  return denominator > 0 ? numerator / denominator : 0;
}

}  // namespace

double ContingencyTable::count_rows(std::size_t cell) const {
  return numeric ? get_sums(cell)[kRows] : std::accumulate(get_sums(cell), get_sums(cell + 1), 0.0);
}

double ContingencyTable::count_rows() const {
  double total = 0;
  for (std::size_t cell = 0, end = cell_count(); cell < end; ++cell) total += count_rows(cell);
  return total;
}

std::vector<double> ContingencyTable::compute_margins() const {
  std::vector<double> totals(slots.width());
  for (std::size_t cell = 0; cell < cell_count(); ++cell)
    slots.for_each(cell, [&](std::size_t slot, int index) { totals[index] += sums[slot]; });
  return totals;
}

ContingencyTable ContingencyTable::merge_cells(const Cells& coarser) const {
  ContingencyTable merged(numeric, {0, 0});
  merged.slots = slots.merge_cells(sums, coarser.of_item(), coarser.size(), merged.sums);
  return merged;
}

Observations::Observations(const Target& target, const Sampling& sampling, std::size_t rows)
    : target_(target), sampling_(sampling), row_class_(rows) {
  require_argument(target.labels.size() + target.values.size() == rows &&
                       (target.labels.empty() || target.values.empty()),
                   "target has ", target.labels.size(), " labels and ", target.values.size(),
                   " values; expected ", rows, " of one and none of the other");
  check_weights(target.weights, rows, "target.weights");
  check_weights(sampling.relative_weights, rows, "sampling.relative_weights");
  check_weights(sampling.shares, rows, "sampling.shares");
  if (const auto& weights = sampling.relative_weights; !weights.empty())
    max_relative_weight_ = *std::max_element(weights.begin(), weights.end());
  require_argument(max_relative_weight_ > 0,
                   "sampling.relative_weights are all zero; expected at least one positive weight");
  numeric() ? set_bins() : set_classes();
}

void Observations::set_classes() {
  const Groups classes(std::vector<std::uint64_t>(target_.labels.begin(), target_.labels.end()));
  class_count_ = static_cast<int>(classes.count());
  require_argument(class_count_ <= kMaxClasses, "target.labels has ", class_count_,
                   " classes; the limit is ", kMaxClasses);
  row_class_.assign(classes.item_groups.begin(), classes.item_groups.end());
}

void Observations::set_bins() {
  const std::vector<double>& values = target_.values;
  const auto [low, high] = std::minmax_element(values.begin(), values.end());
  range_ = *high - *low;
  require_argument(range_ > 0 && std::isfinite(range_), "target.values has a range of ", range_,
                   "; expected finite values that are not constant");
  std::vector<double> counts(kSteps);
  double total = 0, sum = 0;
  for (std::size_t row = 0; row < values.size(); ++row) {
    const double normalized = (values[row] - *low) / range_;
    require_argument(normalized >= 0, "target.values[", row,
                     "] is not a number; expected finite values");
    row_class_[row] = static_cast<std::uint16_t>(normalized * (kSteps - 1));
    counts[row_class_[row]] += get_frequency(row);
    total += get_frequency(row);
    sum += get_frequency(row) * normalized;
  }
  centre_ = *low + range_ * divide_or_zero(sum, total);

  std::vector<std::uint16_t> step_bins(kSteps);
  double cumulative = 0;
  for (int step = 0; step < kSteps; cumulative += counts[step++])
    for (const double end : kBinQuantiles)
      step_bins[step] += cumulative + counts[step] / 2 > end * total;
  for (std::uint16_t& step : row_class_) step = step_bins[step];
  class_count_ = kBinQuantiles.size() + 1;
}

ContingencyTable Observations::make_empty_table(const Cells& cells) const {
  const auto for_each_row = [&](auto visit) {
    for (std::size_t row = 0; row < row_class_.size(); ++row)
      visit(cells.of_item()[row], row_class_[row]);
  };
  return {false, {cells.size(), class_count_, row_class_.size(), for_each_row}};
}

ContingencyTable Observations::count(const Cells& cells, bool weighted) const {
  ContingencyTable table =
      numeric() ? ContingencyTable(false, {cells.size(), 1}) : make_empty_table(cells);
  for (std::size_t row = 0; row < row_class_.size(); ++row)
    table.sums[table.slots.find_slot(cells.of_item()[row], numeric() ? 0 : row_class_[row])] +=
        weighted ? target_.weights[row] : 1;
  return table;
}

ContingencyTable Observations::tabulate_rows(const Cells& cells) const {
  return numeric() ? tabulate_moments(cells) : tabulate_classes(cells);
}

ContingencyTable Observations::tabulate_classes(const Cells& cells) const {
  ContingencyTable table = make_empty_table(cells);
  if (is_unweighted()) {
    std::vector<std::uint32_t> rows(table.sums.size());
    for (std::size_t row = 0; row < row_class_.size(); ++row)
      ++rows[table.slots.find_slot(cells.of_item()[row], row_class_[row])];
    std::copy(rows.begin(), rows.end(), table.sums.begin());
    return table;
  }
  const auto add_rows = [&](ContingencyTable& to, auto transform) {
    for (std::size_t row = 0; row < row_class_.size(); ++row)
      to.sums[to.slots.find_slot(cells.of_item()[row], row_class_[row])] +=
          get_frequency(row) * transform(get_relative_weight(row));
  };
  ContingencyTable squares = table;
  add_rows(table, [](double weight) { return weight; });
  if (sampling_.relative_weights.empty()) return table;
  add_rows(squares, [](double weight) { return weight * weight; });

  // Rescaling a class or a cell preserves independence between classes and cells.
  const std::vector<double> weights = table.compute_margins(),
                            squared_weights = squares.compute_margins();
  std::vector<double> scales(class_count_), sizes(class_count_);
  for (int y = 0; y < class_count_; ++y) {
    scales[y] = divide_or_zero(weights[y], squared_weights[y]);
    sizes[y] = scales[y] * weights[y];
  }
  const double total = std::accumulate(sizes.begin(), sizes.end(), 0.0);
  for (std::size_t cell = 0; cell < cells.size(); ++cell) {
    // Rows of a rare class affect the evidence most, so they dominate the cell's effective size.
    double weight = 0, squared_weight = 0;
    table.slots.for_each(cell, [&](std::size_t slot, int y) {
      const double influence = divide_or_zero(total - sizes[y], sizes[y]);
      weight += influence * (table.sums[slot] *= scales[y]);
      squared_weight += influence * squares.sums[slot] * scales[y] * scales[y];
    });
    table.slots.for_each(cell, [&](std::size_t slot, int) {
      table.sums[slot] *= divide_or_zero(weight, squared_weight);
    });
  }
  return table;
}

ContingencyTable Observations::tabulate_moments(const Cells& cells) const {
  const auto moments = [&](auto transform) {
    ContingencyTable table(true, {cells.size(), 3});
    for (std::size_t row = 0; row < row_class_.size(); ++row) {
      const double value = (target_.values[row] - centre_) / range_;
      const double weight = get_frequency(row) * transform(get_relative_weight(row));
      double* sums = table.get_sums(cells.of_item()[row]);
      sums[ContingencyTable::kRows] += weight;
      sums[ContingencyTable::kSum] += weight * value;
      sums[ContingencyTable::kSquares] += weight * value * value;
    }
    return table;
  };
  ContingencyTable table = moments([](double weight) { return weight; });
  if (sampling_.relative_weights.empty()) return table;

  const ContingencyTable squares = moments([](double weight) { return weight * weight; });
  for (std::size_t cell = 0; cell < cells.size(); ++cell) {
    double* sums = table.get_sums(cell);
    const double* by_squares = squares.get_sums(cell);
    const double rows =
        divide_or_zero(sums[ContingencyTable::kRows] * sums[ContingencyTable::kRows],
                       by_squares[ContingencyTable::kRows]);
    const double mean = divide_or_zero(sums[ContingencyTable::kSum], sums[ContingencyTable::kRows]);
    // The variance of a weighted mean uses the squared weights.
    const double variance = divide_or_zero(by_squares[ContingencyTable::kSquares] -
                                               2 * mean * by_squares[ContingencyTable::kSum],
                                           by_squares[ContingencyTable::kRows]) +
                            mean * mean;
    sums[ContingencyTable::kRows] = rows;
    sums[ContingencyTable::kSum] = rows * mean;
    sums[ContingencyTable::kSquares] = rows * (variance + mean * mean);
  }
  return table;
}

}  // namespace juntas::detail
