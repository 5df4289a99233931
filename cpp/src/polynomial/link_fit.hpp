// Fits by L-BFGS, and chooses the ridge and the link by 5-fold cross-validation.
#pragma once

#include "juntas/link.hpp"

namespace juntas::detail {

void validate_link_problem(const Design& design, const Matrix& targets, const LinkOptions& options);

// If Link::automatic selects the identity, the result has no coefficients, because the caller has
// an exact solver for that case.
LinkFit fit_by_lbfgs(const Design& design, const Matrix& targets, const LinkOptions& options);

}  // namespace juntas::detail
