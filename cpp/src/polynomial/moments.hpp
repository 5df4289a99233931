#pragma once

#include "juntas/design.hpp"

namespace juntas::detail {

// Whether the design is all_terms() of +1/-1 variables, and large enough for moments to be faster.
bool can_use_moments(const Design& design);

// The Gram matrix of such a design. Entry (S, T) is the sum of the monomial in which S and T
// differ, and each of those moments is counted once: a third of the entries at degree 2.
Matrix compute_gram_from_moments(const Design& design, const Execution& execution);

}  // namespace juntas::detail
