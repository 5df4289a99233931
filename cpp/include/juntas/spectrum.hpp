// Summaries of a fitted polynomial: standard errors, variance by degree, and influence by column.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "juntas/regression.hpp"

namespace juntas {

/// Linear combinations of the coefficients, as the rows of a matrix in compressed sparse row form.
struct LinearCombinations {
  std::vector<std::size_t> offsets = {0};  ///< row i has the entries [offsets[i], offsets[i + 1])
  std::vector<std::int32_t> terms;         ///< distinct within a row
  std::vector<double> weights;
};

/// The weight of each new variable in an old one. The key -1 is the constant.
using AffineForm = std::map<int, double>;

struct Substitution {
  Terms terms;                      ///< in the new variables, in lexicographic order
  LinearCombinations coefficients;  ///< of each new term, from the old coefficients
};

/// Rewrites a polynomial with `forms[v]` in place of each variable v. With variables that are 0 in
/// a reference row, the new coefficients are the effects of changes from that row.
Substitution substitute_variables(const Terms& terms, const std::vector<AffineForm>& forms,
                                  const MemoryBudget& budget = {}, const Execution& execution = {});

/// The standard error of each combination and target: the posterior one under the ridge's prior.
///
/// A combination that the rows do not determine gets the prior's error, which is infinite without
/// a ridge. With `assumes_min_norm`, it is instead defined by the minimum-norm solution, as the
/// coefficient of an indicator is.
///
/// An error is NaN if the fit leaves no residual degrees of freedom and the errors are not known.
/// With more terms than rows, only the first 5e10 / rows^2 combinations are computed. There is no
/// result for a kernel fit, with `gram_rows`, or if both terms and rows exceed 5,000 or the budget.
std::optional<Matrix> compute_standard_errors(const Regression& regression,
                                              const PolynomialFit& fit,
                                              const LinearCombinations& combinations,
                                              bool assumes_min_norm);
/// The same for each coefficient. It assumes the minimum norm if a column has indicators.
std::optional<Matrix> compute_standard_errors(const Regression& regression,
                                              const PolynomialFit& fit);

/// For each degree from 1, the R^2 that it adds to unpenalised least squares on the lower degrees.
std::vector<double> compute_variance_by_degree(const Regression& regression);

/// For each column, the mean variance of the polynomial when that column alone is resampled,
/// divided by the variance of the targets. On uniform signs this is the Boolean influence.
std::vector<double> compute_influence(const Regression& regression, const Matrix& coefficients);

struct VarianceDecomposition {
  std::vector<double> variance;     ///< by degree, from 1
  std::vector<double> influence;    ///< by column
  std::vector<double> held_out_r2;  ///< of the terms up to each degree; NaN if it is unknown
  bool converged = true;            ///< false if a fit of a lower degree did not converge
};

/// Both of the above, and with `validate` the held-out scores. The fits of lower degrees use
/// `ridge`, or choose their own. With a sigmoid link each degree is fitted through its own sigmoid,
/// and the influence is relative to the variance of the latent values.
VarianceDecomposition decompose_variance(const Regression& regression, const PolynomialFit& fit,
                                         std::optional<double> ridge = {}, bool validate = true);

}  // namespace juntas
