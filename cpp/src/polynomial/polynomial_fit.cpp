// Chooses the solver and the kind of cross-validation, and fits.
#include "polynomial/polynomial_fit.hpp"

#include <algorithm>
#include <cmath>

#include "polynomial/held_out_error.hpp"
#include "polynomial/link_fit.hpp"
#include "polynomial/ridge_selection.hpp"
#include "polynomial/validation.hpp"

namespace juntas {
namespace detail {
namespace {

// Dependent terms need a second matrix of up to the same size, and a quarter of a third.
constexpr double kPseudoinverseMatrices = 2.25;
// With up to this many terms per row, predicting from coefficients is faster than from the kernel.
constexpr double kMaxListedTermsPerRow = 100;
// A kernel's entries are about as large as the term count, and they are squared.
constexpr double kMaxKernelTerms = 1e100;
// L-BFGS stores its recent steps, and one coefficient vector per fold.
constexpr double kLbfgsVectors = 10;
// Up to this many terms, a factorisation takes about a second.
constexpr double kMaxFastFactorTerms = 4000;
// Conjugate gradients take two products per iteration, for at most 2,000 iterations.
constexpr double kMaxIterativeProducts = 2 * 2000, kFactorOperationsPerCycle = 16;
// Known errors override cross-validation if its R^2 is at most this, by up to 10 decades.
constexpr double kMaxUninformativeR2 = 0.1;
constexpr int kMaxRidgeReductions = 20;

double count_targets(const Regression& regression) {
  return static_cast<double>(regression.targets().columns());
}

bool can_list_terms(const Regression& regression, double vector_count) {
  return regression.has_explicit_terms() ||
         regression.options().budget.fits_terms(regression.term_count(), regression.degree(),
                                                vector_count);
}

void require_term_list(const Regression& regression, double vector_count) {
  if (!regression.has_explicit_terms())
    regression.options().budget.require_terms(regression.term_count(), regression.degree(),
                                              vector_count, kFewerTermsAdvice);
}

bool can_factor_gram(const Regression& regression) {
  return regression.options().budget.fits_matrices(regression.term_count(), 1);
}

bool can_use_lbfgs(const Regression& regression) {
  return can_list_terms(regression, kLbfgsVectors) && count_targets(regression) == 1 &&
         !regression.options().gram_rows;
}

// Whether even the maximum number of iterations is faster than a factorisation.
bool is_iteration_faster(const Regression& regression) {
  const double size = regression.term_count();
  return size > kMaxFastFactorTerms && size <= static_cast<double>(regression.row_count()) &&
         kMaxIterativeProducts * regression.design().product_cycles() * count_targets(regression) <
             size * size * size / 3 / kFactorOperationsPerCycle;
}

// Generalised cross-validation gives every row the same leverage, which is too optimistic for rows
// with large weights. The closed forms also cannot hold out groups of different rows.
bool needs_folds(const Regression& regression, RowStructure& rows, Solver solver) {
  const RegressionOptions& options = regression.options();
  if (!options.groups.empty()) {
    require_argument(
        can_use_lbfgs(regression),
        "groups needs one target, no gram_rows, and terms that fit the memory budget; got ",
        regression.targets().columns(), " targets, ", regression.term_count(),
        " terms and gram_rows ", options.gram_rows ? "set" : "unset");
    return true;
  }
  return !options.weights.empty() && !uses_leave_one_out(regression, solver) &&
         can_use_lbfgs(regression) && !rows.is_scan();
}

// With Link::automatic, the result has no weights if the identity link wins.
PolynomialFit run_lbfgs(const Regression& regression, std::vector<int> groups, Link link,
                        std::optional<double> ridge, bool validate) {
  const RegressionOptions& options = regression.options();
  require_argument(!options.gram_rows, "a link other than the identity cannot use unlabelled rows");
  require_term_list(regression, kLbfgsVectors);
  LinkFit result = fit_by_lbfgs(regression.design(), regression.targets(),
                                {link, ridge, options.weights, std::move(groups), validate,
                                 options.budget.max_bytes, options.execution});
  PolynomialFit fit{std::move(result.coefficients),
                    {0},
                    false,
                    {},
                    result.ridge,
                    Solver::iterative,
                    result.held_out_r2,
                    result.converged};
  if (result.link == Link::sigmoid) fit.limits.emplace(result.floor, result.ceiling);
  return fit;
}

PolynomialFit solve_with_ridge(const Regression& regression, double ridge, Solver solver) {
  const RegressionOptions& options = regression.options();
  PolynomialFit fit;
  fit.intercepts.resize(regression.targets().columns());
  fit.ridge = ridge;
  fit.solver = solver;
  if (solver == Solver::dual && !regression.has_explicit_terms()) {
    KernelFit dual =
        kernel_least_squares(regression.variables(), regression.degree(), regression.targets(),
                             ridge, options.execution, options.weights);
    fit.weights = std::move(dual.weights);
    fit.intercepts.swap(dual.intercepts);
    fit.is_kernel = true;
    const auto row_count = static_cast<double>(regression.row_count());
    if (regression.term_count() <= kMaxListedTermsPerRow * row_count &&
        can_list_terms(regression, count_targets(regression))) {
      fit.weights = compute_coefficients(regression, fit);
      fit.intercepts.swap(dual.intercepts);
      fit.is_kernel = false;
    }
    return fit;
  }
  const auto solve = [&](Solver method) {
    return least_squares(regression.design(), regression.targets(),
                         {ridge, method, options.gram_rows, options.execution, options.weights});
  };
  Fit result = solve(solver);
  if (!result.converged && ridge > 0 && is_iteration_faster(regression) &&
      can_factor_gram(regression))
    result = solve(Solver::primal);
  fit.weights = std::move(result.coefficients);
  fit.converged = result.converged;
  return fit;
}

// If rows do not predict each other, cross-validation treats real effects as noise. Known errors
// show otherwise, so weaken the ridge until the residuals are consistent with them.
void fit_within_known_errors(const Regression& regression, RowStructure& rows, PolynomialFit& fit) {
  if (fit.held_out_r2.value_or(0) > kMaxUninformativeR2) return;
  const auto row_count = static_cast<double>(regression.row_count());
  const double max_chi_square = row_count + 3 * std::sqrt(2 * row_count);
  for (int step = 0; step < kMaxRidgeReductions; ++step) {
    PolynomialFit weaker =
        solve_with_ridge(regression, fit.ridge * std::pow(10, -step / 2.0), fit.solver);
    if (sum_squares(compute_residuals(regression, weaker), get_weights(regression)) >
        max_chi_square)
      continue;
    weaker.held_out_r2 = cross_validate(regression, rows, fit.solver, weaker.ridge).held_out_r2;
    fit = std::move(weaker);
    return;
  }
}

PolynomialFit fit_identity(const Regression& regression, RowStructure& rows,
                           const PolynomialOptions& options) {
  const Solver solver = choose_solver(regression, options.solver, options.ridge != 0.0);
  RidgeChoice choice{options.ridge.value_or(0), {}};
  if (!options.ridge || options.validate) {
    // Folds end with an approximate fit of all rows, which suffices if the exact one is too large.
    if (solver == Solver::iterative && !can_factor_gram(regression) &&
        needs_folds(regression, rows, solver))
      return run_lbfgs(regression, rows.find_validation_groups(regression), Link::identity,
                       options.ridge, true);
    choice = cross_validate(regression, rows, solver, options.ridge);
  }
  PolynomialFit fit = solve_with_ridge(regression, choice.ridge, solver);
  fit.held_out_r2 = choice.held_out_r2;
  if (!options.ridge && regression.options().has_known_errors)
    fit_within_known_errors(regression, rows, fit);
  return fit;
}

}  // namespace

RidgeChoice cross_validate(const Regression& regression, RowStructure& rows, Solver solver,
                           std::optional<double> fixed_ridge) {
  if (solver == Solver::automatic) solver = choose_solver(regression);
  if (!needs_folds(regression, rows, solver))
    return select_ridge(regression, rows, solver, fixed_ridge);
  const PolynomialFit fit = run_lbfgs(regression, rows.find_validation_groups(regression),
                                      Link::identity, fixed_ridge, true);
  return {fit.ridge, fit.held_out_r2};
}

PolynomialFit solve_unpenalized(const Regression& regression) {
  const Solver solver = choose_solver(regression, Solver::automatic, false);
  if ((solver == Solver::iterative || is_iteration_faster(regression)) && can_use_lbfgs(regression))
    return run_lbfgs(regression, {}, Link::identity, 0, false);
  return solve_with_ridge(regression, 0, solver);
}

PolynomialFit fit_polynomial(const Regression& regression, RowStructure& rows,
                             const PolynomialOptions& requested) {
  PolynomialOptions options = requested;
  validate_ridge(options.ridge.value_or(0));
  // Single substitutions fit every link equally well, and cannot be cross-validated by folds.
  if (options.link != Link::identity && rows.is_scan()) {
    if (options.link == Link::automatic) {
      options.link = Link::identity;
    } else if (!options.ridge) {
      options.ridge = fit_identity(regression, rows, {}).ridge;
      options.validate = false;
    }
  }
  if (options.link != Link::identity) {
    PolynomialFit fit = run_lbfgs(regression, rows.find_validation_groups(regression), options.link,
                                  options.ridge, options.validate);
    if (fit.limits) return fit;
  }
  return fit_identity(regression, rows, options);
}

}  // namespace detail

Solver choose_solver(const Regression& regression, Solver requested, bool has_ridge) {
  using namespace detail;
  const MemoryBudget& budget = regression.options().budget;
  const double size = regression.term_count(),
               matrix_count = has_ridge ? 1 : kPseudoinverseMatrices;
  const auto row_count = static_cast<double>(regression.row_count());
  require_argument(size <= kMaxKernelTerms,
                   "too many terms, even for a kernel: degree=", regression.degree(), " gives ",
                   size, ", and the limit is ", kMaxKernelTerms);
  if (regression.options().gram_rows) {
    require_argument(requested == Solver::automatic || requested == Solver::primal, "solver='",
                     requested == Solver::dual ? "dual" : "iterative",
                     "' cannot use unlabelled rows; use 'primal'");
    budget.require_matrices(size, size, matrix_count,
                            std::string("omit the unlabelled rows, ") + kFewerTermsAdvice);
    return Solver::primal;
  }
  if (requested == Solver::primal || requested == Solver::dual) {
    budget.require_matrices(size, requested == Solver::primal ? size : row_count, matrix_count,
                            "use solver='auto'");
    return requested;
  }
  if (requested == Solver::automatic &&
      budget.fits_matrices(std::min(size, row_count), matrix_count) &&
      !(has_ridge && is_iteration_faster(regression)))
    return size <= row_count ? Solver::primal : Solver::dual;
  require_term_list(regression, count_targets(regression));
  return Solver::iterative;
}

RidgeChoice choose_ridge(const Regression& regression, Solver solver) {
  detail::RowStructure rows(regression.variables());
  return detail::cross_validate(regression, rows, choose_solver(regression, solver), {});
}

PolynomialFit fit_polynomial(const Regression& regression, const PolynomialOptions& options) {
  detail::RowStructure rows(regression.variables());
  return detail::fit_polynomial(regression, rows, options);
}

double LinkFit::measured(double latent) const {
  return link == Link::sigmoid ? floor + (ceiling - floor) / (1 + std::exp(-latent)) : latent;
}

LinkFit fit_with_link(const Design& design, const Matrix& targets, const LinkOptions& options) {
  detail::validate_link_problem(design, targets, options);
  // A Regression has no rows of weight 0.
  RegressionOptions regression_options;
  regression_options.budget.max_bytes = options.max_bytes;
  regression_options.execution = options.execution;
  std::vector<std::uint32_t> rows;
  std::vector<double> values;
  for (std::uint32_t row = 0; row < design.rows(); ++row) {
    if (!options.weights.empty() && options.weights[row] == 0) continue;
    rows.push_back(row);
    values.push_back(targets(row, 0));
    if (!options.weights.empty()) regression_options.weights.push_back(options.weights[row]);
    if (!options.groups.empty()) regression_options.groups.push_back(options.groups[row]);
  }
  std::optional<Variables> selected;
  if (rows.size() < design.rows()) selected = design.variables().select_rows(rows);
  const Regression regression(selected ? Design(*selected, design.terms()) : design,
                              Matrix(values.data(), values.size(), 1),
                              std::move(regression_options));
  PolynomialFit fit =
      fit_polynomial(regression, {options.ridge, options.link, Solver::automatic,
                                  options.validate || options.link == Link::automatic});
  const auto [floor, ceiling] = fit.limits.value_or(std::pair(0.0, 0.0));
  return {fit.limits ? Link::sigmoid : Link::identity,
          std::move(fit.weights),
          floor,
          ceiling,
          fit.ridge,
          fit.held_out_r2,
          fit.converged};
}

}  // namespace juntas
