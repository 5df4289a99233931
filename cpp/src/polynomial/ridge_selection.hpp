// Chooses the ridge from the closed-form held-out errors.
#pragma once

#include "polynomial/replicates.hpp"

namespace juntas::detail {

// With `fixed_ridge`, it only computes the held-out score. `solver` must not be automatic.
RidgeChoice select_ridge(const Regression& regression, RowStructure& rows, Solver solver,
                         std::optional<double> fixed_ridge);

}  // namespace juntas::detail
