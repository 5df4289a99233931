// The linear mixed model for relatives and polygenic effects, which equals a ridge on all columns.
#pragma once

#include "interactions/null_model.hpp"

namespace juntas::detail {

// Fits the covariance diag(1 / weights) + (ratio / mean weight) * kinship to the first target of
// `model`. Returns the REML estimate of the variance ratio, or 0 if it does not improve the AIC. A
// positive `fixed_ratio` is used in place of the estimate. Unless the ratio is 0, sets
// `model.relatedness` and `model.dispersion`. If `gram_cache` is set, a numeric target stores the
// Gram matrix of `kinship` there, or reuses it.
double fit_mixed_model(NullModel& model, const LowRankFactor& kinship,
                       std::optional<Matrix>& gram_cache, const Execution& execution,
                       double fixed_ratio = 0);

}  // namespace juntas::detail
