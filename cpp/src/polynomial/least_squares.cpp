#include "juntas/least_squares.hpp"

#include <cmath>
#include <optional>
#include <utility>

#include "common/require.hpp"
#include "common/tasks.hpp"
#include "polynomial/eigen.hpp"
#include "polynomial/pseudoinverse.hpp"
#include "polynomial/regression.hpp"
#include "polynomial/terms.hpp"
#include "polynomial/validation.hpp"

namespace juntas {
namespace {

using namespace detail;

constexpr int kRefinements = 2, kMaxIterations = 2000;
// Conjugate gradients stop once the gradient's norm is this fraction of its initial value.
constexpr double kGradientTolerance = 1e-10;

Matrix weight_rows(const Matrix& vectors, const Eigen::VectorXd& weights) {
  return scale_rows(copy_matrix(vectors), weights);
}

// Subtracts the weighted mean from each column, and returns the means.
std::vector<double> subtract_means(Matrix& vectors, const Eigen::VectorXd& weights) {
  std::vector<double> means;
  for (std::size_t c = 0; c < vectors.columns(); ++c) {
    means.push_back(map_to_eigen(vectors).col(c).dot(weights) / weights.sum());
    map_to_eigen(vectors).col(c).array() -= means.back();
  }
  return means;
}

// The index of the term that the ridge does not penalise, if any.
using OptionalTerm = std::optional<std::size_t>;

Matrix solve_primal(const Design& design, const Matrix& targets, OptionalTerm constant,
                    const FitOptions& options) {
  const Execution& execution = options.execution;
  std::optional<Design> gram_design;
  if (options.gram_rows) gram_design.emplace(*options.gram_rows, design.terms());
  const Design& source = gram_design ? *gram_design : design;
  // The equations are scaled to the rows of the Gram matrix, which then stays exact.
  const double scale = static_cast<double>(source.rows()) / static_cast<double>(design.rows());
  Eigen::VectorXd ridges = Eigen::VectorXd::Constant(design.size(), scale * options.ridge);
  if (constant) ridges[*constant] = 0;

  const Eigen::VectorXd weights = expand_weights(options.weights, design.rows());
  Matrix gram = options.weights.empty() ? source.gram(execution)
                                        : source.weighted_gram(options.weights, execution);
  map_to_eigen(gram).diagonal() += ridges;
  const Pseudoinverse inverse(std::move(gram), scale * options.ridge, execution);
  Matrix correlations = design.transposed_times(weight_rows(targets, weights), execution);
  map_to_eigen(correlations) *= scale;
  Matrix coefficients = copy_matrix(correlations);
  inverse.apply(coefficients);

  // Iterative refinement with residuals from the rows recovers the precision that the normal
  // equations lose.
  for (int pass = 0; pass < kRefinements && !inverse.is_well_conditioned(); ++pass) {
    Matrix errors = source.times(coefficients, execution);
    if (!gram_design)
      map_to_eigen(errors) = weights.asDiagonal() * (map_to_eigen(errors) - map_to_eigen(targets));
    Matrix step = source.transposed_times(errors, execution);
    if (gram_design) map_to_eigen(step) -= map_to_eigen(correlations);
    map_to_eigen(step) += ridges.asDiagonal() * map_to_eigen(coefficients);
    inverse.apply(step);
    map_to_eigen(coefficients) -= map_to_eigen(step);
  }
  return coefficients;
}

// Rows are scaled by the square roots of their weights. With an unpenalised constant, the dual
// solution must sum to zero, which determines the intercept.
KernelFit solve_dual(Matrix kernel, const Matrix& targets, const std::vector<double>& input_weights,
                     double ridge, bool has_intercept, const Execution& execution) {
  KernelFit fit{copy_matrix(targets), std::vector<double>(targets.columns())};
  const std::size_t rows = kernel.rows();
  const Eigen::VectorXd weights = expand_weights(input_weights, rows),
                        sqrt_weights = weights.cwiseSqrt();
  const double total = weights.sum();
  Eigen::VectorXd means = Eigen::VectorXd::Zero(rows);
  auto all = map_to_eigen(kernel);
  if (has_intercept) {
    fit.intercepts = subtract_means(fit.weights, weights);
    means = all.selfadjointView<Eigen::Lower>() * weights / total;
    // Double centring gives the constant vector the eigenvalue 0, so replace that by a typical one.
    const double grand_mean = means.dot(weights) / total;
    const double typical_eigenvalue = all.diagonal().dot(weights) / total - grand_mean;
    const double shift = grand_mean + typical_eigenvalue / static_cast<double>(rows);
    for (std::size_t j = 0; j < rows; ++j)
      all.col(j).tail(rows - j).array() += shift - means[j] - means.tail(rows - j).array();
  }
  for (std::size_t j = 0; j < rows && !input_weights.empty(); ++j)
    all.col(j).tail(rows - j).array() *= sqrt_weights[j] * sqrt_weights.tail(rows - j).array();
  all.diagonal().array() += ridge;
  fit.weights = weight_rows(fit.weights, sqrt_weights);
  Pseudoinverse(std::move(kernel), ridge, execution).apply(fit.weights);
  fit.weights = weight_rows(fit.weights, sqrt_weights);
  for (std::size_t c = 0; has_intercept && c < targets.columns(); ++c) {
    auto solution = map_to_eigen(fit.weights).col(c);
    solution -= solution.sum() / total * weights;
    fit.intercepts[c] -= means.dot(solution);
  }
  return fit;
}

// Conjugate gradients on the normal equations. Starting from zero gives the minimum-norm solution.
bool solve_iteratively(const Design& design, Matrix residual, OptionalTerm constant,
                       const FitOptions& options, double* out) {
  Eigen::Map<Eigen::VectorXd> coefficients(out, design.size());
  const Eigen::VectorXd weights = expand_weights(options.weights, design.rows());
  Matrix direction(design.size(), 1);
  double intercept = 0, first_norm = 0, last_norm = 1;
  bool converged = false;
  for (int iteration = 0; iteration < kMaxIterations; ++iteration) {
    Matrix gradient = design.transposed_times(weight_rows(residual, weights), options.execution);
    map_to_eigen(gradient) -= options.ridge * coefficients;
    if (constant) gradient(*constant, 0) = 0;
    const double norm = map_to_eigen(gradient).squaredNorm();
    require_no_overflow(std::isfinite(norm));
    if (iteration == 0) first_norm = norm;
    converged = norm <= kGradientTolerance * kGradientTolerance * first_norm;
    if (converged) break;
    map_to_eigen(direction) = map_to_eigen(gradient) + norm / last_norm * map_to_eigen(direction);
    last_norm = norm;

    Matrix fit_direction = design.times(direction, options.execution);
    const double mean = constant ? subtract_means(fit_direction, weights)[0] : 0;
    const double step = map_to_eigen(gradient).col(0).dot(map_to_eigen(direction).col(0)) /
                        (map_to_eigen(fit_direction).col(0).cwiseAbs2().dot(weights) +
                         options.ridge * map_to_eigen(direction).squaredNorm());
    coefficients += step * map_to_eigen(direction);
    intercept -= step * mean;
    map_to_eigen(residual) -= step * map_to_eigen(fit_direction);
  }
  if (constant) coefficients[*constant] = intercept;
  return converged;
}

}  // namespace

Fit least_squares(const Design& design, const Matrix& targets, const FitOptions& options) {
  validate_problem(design.rows(), targets, options.ridge, options.weights);
  require_argument(design.size() > 0, "design has 0 terms; expected at least 1");
  Solver solver = options.solver;
  if (solver == Solver::automatic)
    solver = options.gram_rows || design.size() <= design.rows() ? Solver::primal : Solver::dual;
  require_argument(!options.gram_rows || solver == Solver::primal,
                   "gram_rows requires Solver::primal or Solver::automatic; got Solver::",
                   solver == Solver::dual ? "dual" : "iterative");
  require_argument(!options.gram_rows || options.weights.empty(),
                   "weights and gram_rows cannot be combined; got ", options.weights.size(),
                   " weights");

  const OptionalTerm constant = options.ridge > 0 ? find_constant(design.terms()) : OptionalTerm();
  Matrix centred = copy_matrix(targets);
  std::vector<double> intercepts =
      constant ? subtract_means(centred, expand_weights(options.weights, design.rows()))
               : std::vector<double>();
  Fit fit;
  if (solver == Solver::primal) {
    fit.coefficients = solve_primal(design, centred, constant, options);
  } else if (solver == Solver::dual) {
    const KernelFit dual = solve_dual(design.row_gram(options.execution), targets, options.weights,
                                      options.ridge, constant.has_value(), options.execution);
    fit.coefficients = design.transposed_times(dual.weights, options.execution);
    intercepts = dual.intercepts;
  } else {
    fit.coefficients = Matrix(design.size(), targets.columns());
    for (std::size_t c = 0; c < targets.columns(); ++c)
      fit.converged &= solve_iteratively(design, Matrix(centred.column(c), design.rows(), 1),
                                         constant, options, fit.coefficients.column(c));
  }
  for (std::size_t c = 0; constant && c < targets.columns(); ++c)
    fit.coefficients(*constant, c) += intercepts[c];
  return fit;
}

KernelFit kernel_least_squares(const Variables& variables, int degree, const Matrix& targets,
                               double ridge, const Execution& execution,
                               const std::vector<double>& weights) {
  validate_problem(variables.rows(), targets, ridge, weights);
  return solve_dual(polynomial_kernel(variables, variables, degree, execution), targets, weights,
                    ridge, ridge > 0, execution);
}

}  // namespace juntas
