// The fitted model against which a subset's cells are tested.
#pragma once

#include <optional>

#include "interactions/low_rank_factor.hpp"

namespace juntas::detail {

// A logistic fit is represented by its IRLS linearization. Both kinds of target are therefore
// generalized least squares with the precision matrix P = diag(weights) - F F', where F is
// `relatedness`.
struct NullModel {
  // Indices into `targets` for a numeric target. A binary one has only its working residuals.
  enum TargetIndex { kRank, kRaw };
  // Columns of `row_statistics`, counted from variable_count(). Each target adds two more from
  // kResidualColumn: its residual r, and r^2 / count.
  enum StatisticColumn { kWeightColumn, kCountColumn, kPrecisionColumn, kResidualColumn };

  static NullModel from_classes(Values outcomes, Values offset, Values counts);
  static NullModel from_numbers(Values normal_scores, Values raw_values, Values counts);

  // Adds the candidates that are not collinear with `fixed`, and refits a logistic model. Call
  // update() afterwards.
  void add_fixed(std::vector<Values> candidates, const Execution& execution);
  // Recomputes the cached members, after a change to `fixed`, `targets` or `relatedness`.
  void update(const Execution& execution);

  bool is_binary() const { return !outcomes.empty(); }
  // Whether the fixed variables separate the classes, or leave no residual variance.
  bool is_perfect_fit() const;
  // Returns the size of the smaller class, or half the rows for a numeric target.
  double count_minority_rows() const;
  std::size_t row_count() const { return counts.size(); }
  std::size_t variable_count() const { return fixed.size() + targets.size(); }
  // Returns the fixed variables, followed by the targets.
  std::vector<const Values*> list_variables() const;
  // Returns P x for each x in `vectors`.
  std::vector<Values> apply_precision(const std::vector<const Values*>& vectors,
                                      const Execution& execution) const;

  Values counts;  // frequency weights
  double total_count = 0;
  Values outcomes, log_odds;  // binary targets only
  std::vector<Values> fixed, targets;
  // For confounders.hpp: fixed[1, covariate_end) are the covariates and sex, and
  // fixed[covariate_end, population_end) are the populations. Both ranges may be empty.
  std::size_t covariate_end = 1, population_end = 1;
  double raw_unit = 1;  // targets[kRaw] is the input divided by this
  Values weights;
  LowRankFactor relatedness;
  double dispersion = 1;         // binary targets: the fraction of the variance that kinship leaves
  bool has_heavy_tails = false;  // numeric targets: the raw residuals have a high kurtosis

  // Cached by update().
  Matrix gram;                             // X' P X, for X = list_variables()
  std::vector<Values> residuals;           // P (target - fitted values), for each target
  Values precision_diagonal;               // diag(P)
  std::optional<SequentialFit> fixed_fit;  // the prefix of every subset's fit
  BandedMatrix<double> row_statistics;     // P X, followed by the StatisticColumn values

 private:
  // Replaces the first `column_count` columns X of `matrix` by P X, and returns F' X. The other
  // columns must be 0.
  BandedMatrix<double> apply_precision(BandedMatrix<double>& matrix, std::size_t column_count,
                                       const Execution& execution) const;
};

// Whether the excess kurtosis of `values` is above 3. `counts` are frequency weights, or empty.
bool is_heavy_tailed(const Values& values, const Values& counts);

}  // namespace juntas::detail
