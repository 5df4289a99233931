// Detects population structure, so that the baseline can fit a mean for each population.
//
// The mixed model is linear in the columns, but population membership is a step function of them.
// With many rows, the residuals of a linear fit to those steps appear as many small interactions.
#pragma once

#include "interactions/kinship.hpp"

namespace juntas::detail {

// Clusters the rows along the leading principal components of ancestry. Returns each cluster's
// membership probabilities by row, or no clusters if there is no such component.
std::vector<Values> estimate_population_memberships(const Kinship& kinship,
                                                    const Predictors& predictors,
                                                    const Execution& execution);

}  // namespace juntas::detail
