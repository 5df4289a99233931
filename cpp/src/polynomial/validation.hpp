// Argument checks that the fits share.
#pragma once

#include <cmath>
#include <vector>

#include "common/require.hpp"
#include "polynomial/eigen.hpp"

namespace juntas::detail {

inline void require_no_overflow(bool is_finite) {
  require_argument(is_finite, "the products of the columns overflow a double; lower the degree");
}

inline void validate_ridge(double ridge) {
  require_argument(ridge >= 0 && std::isfinite(ridge), "ridge=", ridge,
                   " must be finite and non-negative");
}

inline void validate_problem(std::size_t row_count, const Matrix& targets, double ridge,
                             const std::vector<double>& weights) {
  require_argument(targets.rows() == row_count, "targets has ", targets.rows(), " rows; expected ",
                   row_count);
  if (!map_to_eigen(targets).allFinite())
    require_argument(false,
                     "targets contains NaN or infinity; expected finite values, but their sum is ",
                     map_to_eigen(targets).sum());
  validate_ridge(ridge);
  if (weights.empty()) return;
  require_argument(weights.size() == row_count, "weights has ", weights.size(),
                   " values; expected ", row_count, ", one per row");
  const double total = map_to_eigen(weights).sum(), min_weight = map_to_eigen(weights).minCoeff();
  require_argument(std::isfinite(total) && total > 0 && min_weight >= 0, "weights has the minimum ",
                   min_weight, " and the sum ", total,
                   "; expected a finite, positive sum and no negatives");
}

inline void validate_groups(std::size_t row_count, const std::vector<int>& groups) {
  require_argument(groups.empty() || groups.size() == row_count, "groups has ", groups.size(),
                   " values; expected ", row_count, ", one per row");
}

}  // namespace juntas::detail
