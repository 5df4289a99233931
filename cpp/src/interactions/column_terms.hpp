// Functions of one packed column, used as variables of the baseline.
#pragma once

#include "interactions/predictors.hpp"
#include "interactions/sequential_fit.hpp"

namespace juntas::detail {

// A term is centered, and is 0 where the column is missing.
struct ColumnTerm {
  // `level_counts` is the row count of each non-missing level.
  static ColumnTerm from_dosage(const PackedSamples& samples, int position,
                                const Values& level_counts);
  static ColumnTerm from_indicator(const PackedSamples& samples, int position,
                                   const Values& level_counts, int level);

  // Writes rows [first, first + count) to `out`. `first` must be a multiple of 64.
  void fill_range(const PackedSamples& samples, std::size_t first, std::size_t count,
                  double* out) const;
  void gather_rows(const PackedSamples& samples, const std::vector<std::size_t>& rows,
                   double* out) const;
  Values evaluate(const PackedSamples& samples) const;

  int position;
  Values level_values;
};

// Returns the additive term of a column, and an indicator of each level, which models dominant and
// recessive alleles.
std::vector<ColumnTerm> make_column_terms(const Predictors& predictors, int position);

// Returns, for each column, the largest sum of squares that one of its terms explains. `residuals`
// must already be multiplied by `weights`, and sum to 0.
Values compute_marginal_gains(const Predictors& predictors, const Values& weights,
                              const Values& residuals, const Execution& execution);

}  // namespace juntas::detail
