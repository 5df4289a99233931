#include "search/score/interaction_score.hpp"

#include <numeric>

#include "common/distributions.hpp"
#include "common/dosage.hpp"
#include "common/require.hpp"
#include "juntas/cells.hpp"

namespace juntas::detail {
namespace {

// Screening is disabled above this p-value. Below it, the chi-squared critical value is concave in
// the degrees of freedom, so linear interpolation gives a lower bound.
const double kMaxLogP = std::log(0.2);
// The relative error of a statistic due to single precision and the approximate reciprocal.
constexpr double kRoundingTolerance = 0.005;
constexpr int kSweepCount = 8;

// The non-empty cells of a subset, with each cell's line along each column.
class Sweeper {
 public:
  std::vector<double> rows, residuals;

  void add_column(const TableView& table, std::size_t column) {
    std::vector<std::vector<std::uint8_t>> others = table.levels;
    others.erase(others.begin() + static_cast<std::ptrdiff_t>(column));
    const Cells& lines = lines_.emplace_back(others, table.cell_count);
    line_rows_.push_back(sum_by_line(lines, rows));
  }

  void sweep() {
    for (std::size_t c = 0; c < lines_.size(); ++c) {
      const std::vector<double> sums = sum_by_line(lines_[c], residuals);
      for (std::size_t cell = 0; cell < rows.size(); ++cell)
        residuals[cell] -= sums[lines_[c].of_item()[cell]] * get_line_fraction(c, cell);
    }
  }

  double compute_df() const {
    double total = 0;
    for (std::size_t cell = 0; cell < rows.size(); ++cell) {
      double cell_df = 1;
      for (std::size_t c = 0; c < lines_.size(); ++c) cell_df *= 1 - get_line_fraction(c, cell);
      total += cell_df;
    }
    return std::max(1.0, total);
  }

  double compute_general_statistic(double skew) const {
    double total = 0;
    for (std::size_t cell = 0; cell < rows.size(); ++cell)
      total += residuals[cell] * residuals[cell] /
               std::max(rows[cell] + skew / 3 * residuals[cell], rows[cell] / 2);
    return total;
  }

 private:
  static std::vector<double> sum_by_line(const Cells& lines, const std::vector<double>& values) {
    std::vector<double> sums(lines.size());
    for (std::size_t cell = 0; cell < values.size(); ++cell)
      sums[lines.of_item()[cell]] += values[cell];
    return sums;
  }
  double get_line_fraction(std::size_t column, std::size_t cell) const {
    return rows[cell] / line_rows_[column][lines_[column].of_item()[cell]];
  }

  std::vector<Cells> lines_;
  std::vector<std::vector<double>> line_rows_;
};

}  // namespace

InteractionScorer::InteractionScorer(const EncodedTarget& encoded_target, const Problem& problem,
                                     const std::vector<bool>& ordered)
    : Scorer(encoded_target, problem.omit), column_indices_(problem.samples.columns()) {
  const PackedSamples& samples = problem.samples;
  require_argument(
      target.numeric && target.row_weight.empty(),
      "the interaction scan requires target.values, and does not support labels or weights; got ",
      target.numeric ? "weights" : "labels");
  require_argument(ordered.empty() || ordered.size() == column_indices_.size(), "ordered has ",
                   ordered.size(), " entries; expected 0 or ", samples.columns(),
                   ", one per column");
  for (int index = 0; index < problem.column_count(); ++index)
    column_indices_[problem.positions[index]] = index;

  for (int position = 0; position < samples.columns(); ++position) {
    dosage_offsets_.push_back(dosages_.size());
    if (!has_dosages(samples, ordered, position)) continue;
    const PackedColumn& column = samples.column(position);
    const std::vector<double> dosages =
        compute_centred_dosages(column, count_level_rows(column, samples.rows()));
    const auto [low, high] = std::minmax_element(dosages.begin(), dosages.end());
    for (const double dosage : dosages)
      dosages_.push_back(static_cast<std::int16_t>(
          std::lround(kDosageUnit * dosage / std::max(1.0, *high - *low))));
  }
  dosage_offsets_.push_back(dosages_.size());

  for (const std::int64_t sum : target.row_sum) {
    const double value = to_double(sum) * target.moment_unit * target.value_range;
    variance += value * value / total_weight;
    skew += value * value * value / total_weight;
  }
  skew /= variance * variance;
}

InteractionLimits InteractionScorer::compute_limits(Loss max_loss, int max_df) const {
  const double log_p = to_log_p(max_loss + 1);
  const auto compute_statistic = [&](int df) {
    return log_p < kMaxLogP ? invert_chi2_tail(log_p, df) * variance * (1 - kRoundingTolerance) : 0;
  };
  const int df = std::max(2, max_df);
  const double min_statistic = compute_statistic(1), max_statistic = compute_statistic(df);
  return {static_cast<float>(skew / 3), static_cast<float>(min_statistic),
          static_cast<float>((max_statistic - min_statistic) / (df - 1)),
          static_cast<float>(max_statistic)};
}

Loss InteractionScorer::compute_loss(const TableView& table) const {
  Sweeper cells;
  for (std::size_t cell = 0; cell < table.cell_count; ++cell) {
    const std::int64_t* sums = table.sums + cell * target.width;
    cells.rows.push_back(to_double(sums[EncodedTarget::kWeight]));
    cells.residuals.push_back(to_double(sums[EncodedTarget::kSum]) * target.moment_unit *
                              target.value_range);
  }
  // Use the kernel's sweep order: by descending column index.
  std::vector<std::size_t> order(table.positions.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](std::size_t a, std::size_t b) {
    return column_indices_[table.positions[a]] > column_indices_[table.positions[b]];
  });
  for (const std::size_t column : order) cells.add_column(table, column);

  cells.sweep();
  double general = cells.compute_general_statistic(skew), score = 0, information = 0;
  for (std::size_t cell = 0; cell < table.cell_count; ++cell) {
    double product = 1;
    for (const std::size_t c : order)
      product *= get_dosage(table.positions[c], table.levels[c][cell]) / double{kDosageUnit};
    score += cells.residuals[cell] * product;
    information += cells.rows[cell] * product * product;
  }
  for (int sweep = 1; sweep < kSweepCount; ++sweep) cells.sweep();
  general = std::min(general, cells.compute_general_statistic(skew));
  const double product = information > 0 ? std::min(general, score * score / information) : 0;
  return to_loss(std::min(log_chi2_tail(general / variance, cells.compute_df()),
                          log_chi2_tail(product / variance, 1)));
}

}  // namespace juntas::detail
