// The steps of fit_polynomial, for callers that fit several regressions on the same rows.
#pragma once

#include "polynomial/replicates.hpp"

namespace juntas::detail {

PolynomialFit fit_polynomial(const Regression& regression, RowStructure& rows,
                             const PolynomialOptions& options);

// As choose_ridge. With `fixed_ridge`, it only computes the held-out score.
RidgeChoice cross_validate(const Regression& regression, RowStructure& rows, Solver solver,
                           std::optional<double> fixed_ridge);

// A solution of unpenalised least squares by the fastest method. It need not have minimum norm.
PolynomialFit solve_unpenalized(const Regression& regression);

}  // namespace juntas::detail
