// Statistics of a null model's residuals, summed over the cells of a subset.
#pragma once

#include "interactions/guarded_test.hpp"
#include "interactions/null_model.hpp"

namespace juntas::detail {

// A variance below this fraction of the target's is rounding error.
inline constexpr double kMinRelativeVariance = 1e-10;

// The indices of the interaction terms in a fit that ends with all the terms of `design`.
struct TermRange {
  TermRange(const SequentialFit& fit, const CellDesign& design)
      : first(fit.size() - (design.terms.size() - design.lower_order_end)),
        ends{first + design.product_end - design.lower_order_end, fit.size()} {}

  std::size_t first, ends[2];  // `ends` is indexed by TestIndex
};

class ResidualTable {
 public:
  // `cell_sums` holds the sums of `model.row_statistics` over the cells of `design`. `target` is an
  // index into `model.targets`.
  ResidualTable(const NullModel& model, const CellDesign& design, const Matrix& cell_sums,
                std::size_t target);

  double count_complete_rows() const;
  // Returns the residual variance of the complete rows divided by that of all rows.
  double estimate_complete_variance_ratio() const;
  // Guards F tests against heteroscedasticity. Each statistic is multiplied by the factor by which
  // inverse-variance weights for the cells change it in this table.
  TestPair guard_unequal_variances(TestPair tests) const;

 private:
  Values estimate_relative_variances() const;

  const CellDesign& design_;
  // By cell: the row count, the residual sum, the squares about the mean, and the sum of diag(P).
  Values counts_, sums_, squares_, precisions_;
};

// Returns the statistics of the table of residuals up to a common factor, without p-values. They
// ignore the correlation between the cells and the baseline, so they need only one cheap pass.
TestPair compute_approximate_tests(const NullModel& model, const CellDesign& design);

}  // namespace juntas::detail
