// The variables that an exposure adds to the baseline.
#pragma once

#include "interactions/null_model.hpp"
#include "juntas/exposure.hpp"

namespace juntas::detail {

// Adds the product of each fixed variable with each variable of `exposure`, which is centered.
// Otherwise the product of the exposure and a column would absorb that of any covariate correlated
// with the column. The exposure is itself a fixed variable, so this includes its square.
void add_exposure_products(NullModel& model, const Exposure& exposure, const Execution& execution);

// Adds a linear spline in a numeric exposure, if that improves significantly on the quadratic.
void add_exposure_spline(NullModel& model, const Exposure& exposure, const Execution& execution);

// Returns, for each row, the mean of `values` over the rows with a similar exposure.
Values average_by_exposure(const Values& values, const Exposure& exposure);

}  // namespace juntas::detail
