#include "interactions/column_terms.hpp"

#include <algorithm>
#include <numeric>

#include "common/bits.hpp"
#include "common/tasks.hpp"

namespace juntas::detail {

ColumnTerm ColumnTerm::from_dosage(const PackedSamples& samples, int position,
                                   const Values& level_counts) {
  const PackedColumn& column = samples.column(position);
  ColumnTerm term{position, compute_centred_dosages(column, level_counts)};
  term.level_values.resize(column.planes() + 1);
  return term;
}

ColumnTerm ColumnTerm::from_indicator(const PackedSamples& samples, int position,
                                      const Values& level_counts, int level) {
  const double total = std::accumulate(level_counts.begin(), level_counts.end(), 0.0);
  const double frequency = level_counts[level] / std::max(1.0, total);
  ColumnTerm term{position, Values(level_counts.size(), -frequency)};
  term.level_values[level] += 1;
  term.level_values.resize(samples.column(position).planes() + 1);
  return term;
}

void ColumnTerm::fill_range(const PackedSamples& samples, std::size_t first, std::size_t count,
                            double* out) const {
  const PackedColumn& column = samples.column(position);
  std::fill_n(out, count, level_values[0]);
  for (int plane = 0; plane < column.planes(); ++plane)
    for_each_bit(column.plane(plane) + first / 64, (count + 63) / 64,
                 [out, value = level_values[plane + 1]](std::uint32_t row) { out[row] = value; });
}

void ColumnTerm::gather_rows(const PackedSamples& samples, const std::vector<std::size_t>& rows,
                             double* out) const {
  const PackedColumn& column = samples.column(position);
  const int plane_count = column.planes();
  for (const std::size_t row : rows) {
    std::size_t level = 0;
    for (int plane = 0; plane < plane_count; ++plane)
      level += (column.plane(plane)[row / 64] >> row % 64 & 1) * (plane + 1);
    *out++ = level_values[level];
  }
}

Values ColumnTerm::evaluate(const PackedSamples& samples) const {
  Values values(samples.rows());
  fill_range(samples, 0, values.size(), values.data());
  return values;
}

std::vector<ColumnTerm> make_column_terms(const Predictors& predictors, int position) {
  const PackedSamples& samples = predictors.samples;
  const Values counts = count_level_rows(samples.column(position), samples.rows());
  std::vector<ColumnTerm> terms;
  if (predictors.is_dosage_column(position))
    terms.push_back(ColumnTerm::from_dosage(samples, position, counts));
  for (std::size_t level = 0; level < counts.size() && counts.size() > 2; ++level)
    terms.push_back(ColumnTerm::from_indicator(samples, position, counts, static_cast<int>(level)));
  return terms;
}

Values compute_marginal_gains(const Predictors& predictors, const Values& weights,
                              const Values& residuals, const Execution& execution) {
  struct Sums {
    double weight = 0, residual = 0;
  };
  const PackedSamples& samples = predictors.samples;
  std::vector<Sums> row_values;
  for (std::size_t row = 0; row < samples.rows(); ++row)
    row_values.push_back({weights[row], residuals[row]});
  const double total_weight = std::accumulate(weights.begin(), weights.end(), 0.0);
  Values gains(samples.columns());
  const auto score_columns = [&](std::size_t first, std::size_t end) {
    for (int position = static_cast<int>(first); position < static_cast<int>(end); ++position) {
      const PackedColumn& column = samples.column(position);
      std::vector<Sums> levels{{total_weight, 0}};
      for (int plane = 0; plane < column.planes(); ++plane) {
        Sums sums;
        for_each_bit(column.plane(plane), column.words(), [&](std::uint32_t row) {
          sums = {sums.weight + row_values[row].weight, sums.residual + row_values[row].residual};
        });
        levels[0] = {levels[0].weight - sums.weight, levels[0].residual - sums.residual};
        levels.push_back(sums);
      }
      for (const ColumnTerm& term : make_column_terms(predictors, position)) {
        double sum = 0, squares = 0, product = 0;
        for (std::size_t level = 0; level < levels.size(); ++level) {
          const double value = term.level_values[level];
          sum += levels[level].weight * value;
          squares += levels[level].weight * value * value;
          product += levels[level].residual * value;
        }
        const double centered_squares = squares - sum * sum / total_weight;
        if (centered_squares > 1e-9 * total_weight)
          gains[position] = std::max(gains[position], product * product / centered_squares);
      }
    }
  };
  parallel_for(execution, gains.size(), 64, multiply_sizes(gains.size(), samples.rows()),
               score_columns);
  return gains;
}

}  // namespace juntas::detail
