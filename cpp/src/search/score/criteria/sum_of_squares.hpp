// The base class of the criteria for a numeric target.
//
// SSE, the sum of squares around the cell means, is the target's sum of squares minus the
// *explained* sum of squares, which adds sum^2 / weight over the cells. The target is stored as
// deviations from its mean, divided by its range.
//
// Bound: a criterion specifies the maximum SSE, and ExplainedBound converts it into a threshold.
#pragma once

#include "search/score/criterion.hpp"

namespace juntas::detail {

class SumOfSquares : public SumOverCells<SumOfSquares> {
 public:
  using SumOverCells::SumOverCells;

  void add_cell(const std::int64_t* sums, int, const std::int64_t*, Total& total) const {
    if (sums[EncodedTarget::kWeight] == 0) return;
    ++total.occupied;
    total.terms += round_term(compute_explained(sums));
  }

 protected:
  // Both results are in the units of EncodedTarget::kSquares.
  double compute_explained(const std::int64_t* sums) const {
    const double sum = to_double(sums[EncodedTarget::kSum]);
    return sum * sum / to_double(sums[EncodedTarget::kWeight]) * term_scale_;
  }
  static double compute_sse(const Total& total, const std::int64_t* margins) {
    return to_double(std::max<std::int64_t>(0, margins[EncodedTarget::kSquares] - total.terms));
  }

  const double row_count = static_cast<double>(target.row_class.size());

 private:
  const double term_scale_ = target.moment_unit / target.weight_unit;
};

}  // namespace juntas::detail
