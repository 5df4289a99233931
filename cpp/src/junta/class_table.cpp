#include <algorithm>
#include <numeric>

#include "common/require.hpp"
#include "junta/cell_totals.hpp"

namespace juntas {
namespace {

using detail::kWeightTolerance;

// Computes the prediction and the probabilities of one cell at a time.
class ClassSelector {
 public:
  explicit ClassSelector(const CellTotals& cells)
      : width_(cells.width), totals_(width_), prior_(width_), is_tied_(width_) {
    for (std::size_t cell = 0; cell < cells.size(); ++cell)
      for (std::size_t y = 0; y < width_; ++y) totals_[y] += cells.sums[cell * width_ + y];
  }

  double get_max_total() const { return *std::max_element(totals_.begin(), totals_.end()); }

  // Returns the argmax of `first`. Ties go to `second`, and then to the class totals. Either may be
  // null.
  std::int32_t find_argmax(const double* first, const double* second) {
    std::fill(is_tied_.begin(), is_tied_.end(), 1);
    for (const double* key : {first, second, static_cast<const double*>(totals_.data())}) {
      if (!key) continue;
      double max = 0;
      for (std::size_t y = 0; y < width_; ++y)
        if (is_tied_[y]) max = std::max(max, key[y]);
      for (std::size_t y = 0; y < width_; ++y)
        if (std::max(key[y], 0.0) < max * (1 - kWeightTolerance)) is_tied_[y] = false;
    }
    return static_cast<std::int32_t>(std::max_element(is_tied_.begin(), is_tied_.end()) -
                                     is_tied_.begin());
  }

  // Returns the predicted class, and writes `probabilities`. `votes` may be null.
  std::int32_t select(const double* counts, const double* votes, double* probabilities) {
    const std::int32_t predicted = find_argmax(counts, votes);
    for (std::size_t y = 0; y < width_; ++y)
      prior_[y] = votes ? std::max(votes[y], 0.0) : totals_[y];
    normalize_counts(prior_.data());

    // The prior has the weight of one row, or less if a weighted margin is below one, since the
    // most probable class must be the predicted one, ties included.
    double strength = 1;
    for (std::size_t y = 0; y < width_; ++y) {
      const double margin = counts[predicted] - counts[y], deficit = prior_[y] - prior_[predicted];
      if (deficit > margin && margin > 0 && deficit > kWeightTolerance)
        strength = std::min(strength, margin / deficit);
    }
    for (std::size_t y = 0; y < width_; ++y) probabilities[y] = counts[y] + prior_[y] * strength;
    normalize_counts(probabilities);
    if (std::max_element(probabilities, probabilities + width_) != probabilities + predicted) {
      for (std::size_t y = 0; y < width_; ++y) probabilities[y] *= 1 - 2 * kWeightTolerance;
      probabilities[predicted] += 2 * kWeightTolerance;
    }
    return predicted;
  }

 private:
  void normalize_counts(double* weights) const {
    const double sum = std::accumulate(weights, weights + width_, 0.0);
    for (std::size_t y = 0; y < width_; ++y) weights[y] /= sum;
  }

  std::size_t width_;
  std::vector<double> totals_, prior_;
  std::vector<char> is_tied_;
};

// The predictions of the occupied cells and then of the unseen ones, and the cell of each row.
struct ExtendedTable {
  std::vector<std::int32_t> predictions;
  std::vector<double> probabilities;
  std::vector<std::uint32_t> row_cells;
};

ExtendedTable extend_to_rows(const ClassTable& table, const LevelMatrix& rows,
                             const Execution& execution) {
  const CellTotals& cells = table.cells;
  detail::check_cell_totals(cells);
  detail::require_argument(
      table.predictions.size() == cells.size() && table.probabilities.size() == cells.sums.size(),
      "the table has ", table.predictions.size(), " predictions and ", table.probabilities.size(),
      " probabilities; expected ", cells.size(), " and ", cells.sums.size());
  auto [indices, unseen] = detail::look_up_cells(cells, rows);
  ExtendedTable extended{table.predictions, table.probabilities, std::move(indices)};
  if (unseen.item_count == 0) return extended;

  std::vector<double> votes, counts(cells.width);
  if (table.uses_votes) votes = detail::compute_votes(cells, &unseen, execution);
  extended.probabilities.resize((cells.size() + unseen.item_count) * cells.width);
  ClassSelector selector(cells);
  for (std::size_t cell = 0; cell < unseen.item_count; ++cell)
    extended.predictions.push_back(
        selector.select(counts.data(), table.uses_votes ? &votes[cell * cells.width] : nullptr,
                        &extended.probabilities[(cells.size() + cell) * cells.width]));
  return extended;
}

}  // namespace

CellTotals count_classes(const LevelMatrix& rows, const Target& target, int class_count) {
  detail::check_table_target(rows, target, target.labels.size());
  std::int32_t min_label = 0, max_label = 0;
  for (const std::int32_t label : target.labels) {
    min_label = std::min(min_label, label);
    max_label = std::max(max_label, label);
  }
  detail::require_argument(min_label >= 0 && max_label < class_count, "target has the label ",
                           min_label < 0 ? min_label : max_label, "; expected a label in [0, ",
                           class_count, ")");
  const Cells groups = detail::group_items(rows);
  CellTotals cells = detail::make_cell_totals(rows, groups, class_count);
  for (std::size_t row = 0; row < rows.item_count; ++row)
    cells.sums[groups.of_item()[row] * cells.width + target.labels[row]] +=
        target.weights.empty() ? 1 : target.weights[row];
  return cells;
}

ClassTable fit_class_table(const LevelMatrix& rows, const Target& target, int class_count,
                           const Execution& execution) {
  ClassTable table;
  const CellTotals& cells = table.cells = count_classes(rows, target, class_count);
  const std::vector<double> votes = detail::compute_votes(cells, nullptr, execution);
  ClassSelector selector(cells);
  double correct_weight = 0;
  for (std::size_t offset = 0; offset < votes.size(); offset += cells.width)
    correct_weight += cells.sums[offset + selector.find_argmax(&votes[offset], nullptr)];
  table.uses_votes = correct_weight * (1 - kWeightTolerance) > selector.get_max_total();

  table.probabilities.resize(votes.size());
  for (std::size_t offset = 0; offset < votes.size(); offset += cells.width)
    table.predictions.push_back(selector.select(&cells.sums[offset],
                                                table.uses_votes ? &votes[offset] : nullptr,
                                                &table.probabilities[offset]));
  return table;
}

std::vector<std::int32_t> predict_classes(const ClassTable& table, const LevelMatrix& rows,
                                          const Execution& execution) {
  const ExtendedTable extended = extend_to_rows(table, rows, execution);
  std::vector<std::int32_t> classes(rows.item_count);
  for (std::size_t row = 0; row < rows.item_count; ++row)
    classes[row] = extended.predictions[extended.row_cells[row]];
  return classes;
}

std::vector<double> predict_probabilities(const ClassTable& table, const LevelMatrix& rows,
                                          const Execution& execution) {
  const ExtendedTable extended = extend_to_rows(table, rows, execution);
  const std::size_t width = table.cells.width;
  std::vector<double> probabilities(rows.item_count * width);
  for (std::size_t row = 0; row < rows.item_count; ++row)
    for (std::size_t y = 0; y < width; ++y)
      probabilities[row * width + y] = extended.probabilities[extended.row_cells[row] * width + y];
  return probabilities;
}

}  // namespace juntas
