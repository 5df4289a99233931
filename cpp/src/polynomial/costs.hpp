// Cost estimates in CPU cycles, for choosing between algorithms.
#pragma once

#include "juntas/design.hpp"

namespace juntas::detail {

// The cost of a product with one vector on the packed rows.
double estimate_packed_product_cycles(const Design& design);

double estimate_weighted_gram_cycles(const Design& design);

}  // namespace juntas::detail
