// Forward selection of the strong effects of single columns.
#pragma once

#include <map>

#include "interactions/null_model.hpp"

namespace juntas::detail {

// Adds strong main effects to `model`, which must be updated and have no kinship. Returns the chi2
// statistic of each selected column. Without these terms, two columns that are both linked to an
// untyped causal variant would appear to interact.
std::map<int, double> add_main_effects(NullModel& model, const Predictors& predictors,
                                       const Execution& execution);

}  // namespace juntas::detail
