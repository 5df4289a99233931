#include "interactions/residual_table.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "common/distributions.hpp"

namespace juntas::detail {
namespace {

// The prior weight, in rows, with which a cell's variance is shrunk toward its levels' prediction.
constexpr double kVariancePriorRows = 8;

// Fits all the terms of `design` to cells with these weights and weighted residual sums.
SequentialFit fit_cell_table(const CellDesign& design, const Values& weights, const Values& sums) {
  Moments table{Matrix(1, 1), Matrix(sums.data(), 1, design.cell_count),
                Matrix(design.cell_count, design.cell_count)};
  for (std::size_t cell = 0; cell < design.cell_count; ++cell)
    table.cell_cell(cell, cell) = weights[cell];
  return table.fit({}, design, design.terms.size(), 0);
}

// Returns z^2 for the normal tail probability 1 / binom(row_count, cell_rows), which is that of a
// cell receiving the most extreme rows in a permutation.
double compute_max_squared_z(double row_count, double cell_rows) {
  constexpr double kFourPi = 12.566370614359172;
  const double log_binomial = std::max(1.5, log_gamma(row_count + 1) - log_gamma(cell_rows + 1) -
                                                log_gamma(row_count - cell_rows + 1));
  return std::max(1.0, 2 * log_binomial - std::log(kFourPi * log_binomial));
}

// Accumulates the estimate sum(r^2) / sum(diag(P)) of the residual variance, over the complete rows
// and over all rows.
class VarianceRatio {
 public:
  void add(bool is_complete, double squares, double precision) {
    squares_[is_complete] += squares;
    precisions_[is_complete] += precision;
  }

  double compute() const {
    if (!(precisions_[1] > 0 && squares_[0] + squares_[1] > 0)) return 1;
    const double pooled = (squares_[0] + squares_[1]) / (precisions_[0] + precisions_[1]);
    return std::max(kMinRelativeVariance, squares_[1] / precisions_[1] / pooled);
  }

 private:
  double squares_[2] = {}, precisions_[2] = {};
};

}  // namespace

ResidualTable::ResidualTable(const NullModel& model, const CellDesign& design,
                             const Matrix& cell_sums, std::size_t target)
    : design_(design) {
  for (std::size_t cell = 0; cell < design.cell_count; ++cell) {
    const double* const statistics = cell_sums.column(cell) + model.variable_count();
    const double count = statistics[NullModel::kCountColumn];
    const double sum = statistics[NullModel::kResidualColumn + 2 * target];
    const double squares = statistics[NullModel::kResidualColumn + 2 * target + 1];
    const double centered = count > 0 ? squares - sum * sum / count : 0;
    counts_.push_back(count);
    sums_.push_back(sum);
    squares_.push_back(centered > kMinRelativeVariance * squares ? centered : 0);
    precisions_.push_back(statistics[NullModel::kPrecisionColumn]);
  }
}

double ResidualTable::count_complete_rows() const {
  return std::accumulate(counts_.begin(), counts_.begin() + design_.complete_cell_count, 0.0);
}

double ResidualTable::estimate_complete_variance_ratio() const {
  VarianceRatio ratio;
  for (std::size_t cell = 0; cell < design_.cell_count; ++cell)
    if (counts_[cell] > 1)
      ratio.add(cell < design_.complete_cell_count, squares_[cell],
                precisions_[cell] * (1 - 1 / counts_[cell]));
  return ratio.compute();
}

// Returns each cell's variance divided by the pooled variance. The prior for a cell is the product
// of the relative variances of its levels.
Values ResidualTable::estimate_relative_variances() const {
  const auto get_df = [&](std::size_t cell) { return std::max(0.0, counts_[cell] - 1); };
  const auto shrink = [](double squares, double df, double prior) {
    return (squares + kVariancePriorRows * prior) / (df + kVariancePriorRows);
  };
  double total_squares = 0, total_df = 0;
  for (std::size_t cell = 0; cell < design_.complete_cell_count; ++cell) {
    total_squares += squares_[cell];
    total_df += get_df(cell);
  }
  if (!(total_squares > 0 && total_df > 0)) return Values(design_.cell_count, 1);
  const double pooled = total_squares / total_df;
  Values variances(design_.cell_count, pooled);
  for (const std::vector<std::uint8_t>& levels : design_.levels) {
    Values level_squares(*std::max_element(levels.begin(), levels.end()) + 1);
    Values level_df = level_squares;
    for (std::size_t cell = 0; cell < levels.size(); ++cell) {
      level_squares[levels[cell]] += squares_[cell];
      level_df[levels[cell]] += get_df(cell);
    }
    for (std::size_t cell = 0; cell < levels.size(); ++cell)
      variances[cell] *=
          shrink(level_squares[levels[cell]], level_df[levels[cell]], pooled) / pooled;
  }
  const double row_count = count_complete_rows();
  for (std::size_t cell = 0; cell < design_.complete_cell_count; ++cell) {
    double variance = shrink(squares_[cell], get_df(cell), variances[cell]);
    // The mean of a few rows has the noise's own tail, which may be far heavier than normal. Raise
    // the variance until the cell's z score is one that a permutation could give.
    if (const double count = counts_[cell]; count > 0 && count <= kVariancePriorRows)
      variance = std::max(
          variance, sums_[cell] * sums_[cell] / count / compute_max_squared_z(row_count, count));
    variances[cell] = variance / pooled;
  }
  return variances;
}

TestPair ResidualTable::guard_unequal_variances(TestPair tests) const {
  const Values variances = estimate_relative_variances();
  Values weights = counts_, weighted_sums = sums_;
  for (std::size_t cell = 0; cell < design_.cell_count; ++cell) {
    weights[cell] /= variances[cell];
    weighted_sums[cell] /= variances[cell];
  }
  const SequentialFit unweighted_fit = fit_cell_table(design_, counts_, sums_);
  const SequentialFit weighted_fit = fit_cell_table(design_, weights, weighted_sums);
  const TermRange terms(unweighted_fit, design_);
  for (const int t : {kProductTest, kGeneralTest}) {
    const double unweighted = unweighted_fit.sum_explained(terms.first, terms.ends[t]);
    if (!(unweighted > 0)) continue;
    const double statistic = tests[t].statistic * tests[t].df *
                             weighted_fit.sum_explained(terms.first, terms.ends[t]) / unweighted;
    tests[t].apply_correction(log_chi2_tail(statistic, tests[t].df),
                              LimitingTest::unequal_variances);
  }
  return tests;
}

TestPair compute_approximate_tests(const NullModel& model, const CellDesign& design) {
  const Values& residuals = model.residuals[0];
  Values weights(design.cell_count), sums(design.cell_count);
  for (std::size_t row = 0; row < model.row_count(); ++row) {
    weights[design.row_cells[row]] += model.weights[row];
    sums[design.row_cells[row]] += residuals[row];
  }
  VarianceRatio ratio;
  if (design.has_missing() && !model.is_binary())
    for (std::size_t row = 0; row < model.row_count(); ++row)
      ratio.add(design.is_complete(row), residuals[row] * residuals[row],
                model.precision_diagonal[row]);
  const SequentialFit fit = fit_cell_table(design, weights, sums);
  const TermRange terms(fit, design);
  TestPair tests;
  for (const int t : {kProductTest, kGeneralTest}) {
    tests[t].statistic = fit.sum_explained(terms.first, terms.ends[t]) / ratio.compute();
    tests[t].df = fit.count_rank(terms.first, terms.ends[t]);
  }
  return tests;
}

}  // namespace juntas::detail
