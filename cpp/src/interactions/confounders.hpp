// If a covariate z is correlated with the column a, an effect of z * b is mistaken for a * b, even
// with z in the model (Keller 2014). The null model of a refit therefore includes z * b.
#pragma once

#include "interactions/null_model.hpp"

namespace juntas::detail {

// For each confounder of `model` that is associated with one column of `design`, returns its
// products with the cell indicators of the other columns.
std::vector<Values> make_confounder_products(const NullModel& model, const CellDesign& design,
                                             const Execution& execution);

}  // namespace juntas::detail
