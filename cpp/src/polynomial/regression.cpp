#include "polynomial/regression.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <mutex>
#include <sstream>

#include "common/tasks.hpp"
#include "polynomial/cholesky.hpp"
#include "polynomial/dense_algebra.hpp"
#include "polynomial/eigenvalues.hpp"
#include "polynomial/terms.hpp"
#include "polynomial/validation.hpp"

namespace juntas {
namespace {

using namespace detail;

constexpr int kMaxEigenvalueChecks = 400, kEigenvalueStepsPerCheck = 5;
constexpr double kEigenvalueTolerance = 1e-6;

// The caller and the core each store the factors, and a solver stores a few numbers per term.
double estimate_term_bytes(double term_count, int degree, double vector_count) {
  return term_count * (12.0 * std::max(degree, 1) + 32 * vector_count);
}

std::string format_rounded(double value) {
  std::ostringstream stream;
  stream.precision(3);
  stream << value;
  return stream.str();
}

std::string format_term_count(double count) {
  if (!(count < 0x1p53)) return format_rounded(count);
  std::string digits = std::to_string(static_cast<std::uint64_t>(count));
  for (std::size_t index = digits.size(); index > 3;) digits.insert(index -= 3, ",");
  return digits;
}

void throw_over_budget(double term_count, double bytes, double max_bytes,
                       const std::string& advice) {
  require_argument(false, "too many terms: ", format_term_count(term_count), " terms need ",
                   format_rounded(bytes / 1e9), " GB of memory, and max_memory is ",
                   format_rounded(max_bytes / 1e9), " GB; ", advice, ", or raise max_memory");
}

// The largest eigenvalue of inverse(L L'). This is much cheaper than a tridiagonal reduction.
double compute_max_inverse_eigenvalue(const Matrix& factor, const Execution& execution) {
  Matrix start(factor.rows(), 1);
  for (std::size_t i = 0; i < start.rows(); ++i)
    start(i, 0) = std::sin(multiply_sizes(i + 1, i + 1));
  const auto solve = [&](const Matrix& vector) {
    poll_caller(execution);
    Matrix solution = copy_matrix(vector);
    solve_factored(factor, solution.column(0), solution.rows());
    return solution;
  };
  Lanczos lanczos(solve, std::move(start));
  double eigenvalue = 0;
  for (int check = 0; check < kMaxEigenvalueChecks; ++check) {
    lanczos.advance(kEigenvalueStepsPerCheck);
    const Lanczos::Quadrature ritz = lanczos.compute_quadrature(0);
    eigenvalue = map_to_eigen(ritz.nodes).maxCoeff();
    if (ritz.max_node_residual <= kEigenvalueTolerance * eigenvalue) break;
  }
  return eigenvalue;
}

void validate_fit(const Regression& regression, const PolynomialFit& fit) {
  const double expected =
      fit.is_kernel ? static_cast<double>(regression.row_count()) : regression.term_count();
  const std::size_t target_count = regression.targets().columns();
  require_argument(
      static_cast<double>(fit.weights.rows()) == expected && fit.weights.columns() == target_count,
      "fit.weights is ", fit.weights.rows(), " x ", fit.weights.columns(), "; expected ", expected,
      " x ", target_count);
  require_argument(!fit.is_kernel || fit.intercepts.size() == target_count, "fit.intercepts has ",
                   fit.intercepts.size(), " values; expected ", target_count);
}

}  // namespace

bool MemoryBudget::fits_matrices(double dimension, double matrix_count) const {
  return 8 * dimension * dimension * matrix_count <= max_bytes;
}

bool MemoryBudget::fits_terms(double term_count, int degree, double vector_count) const {
  return term_count <= kMaxTerms &&
         estimate_term_bytes(term_count, degree, vector_count) <= max_bytes;
}

void MemoryBudget::require_matrices(double term_count, double dimension, double matrix_count,
                                    const std::string& advice) const {
  if (!fits_matrices(dimension, matrix_count))
    throw_over_budget(term_count, 8 * dimension * dimension * matrix_count, max_bytes, advice);
}

void MemoryBudget::require_terms(double term_count, int degree, double vector_count,
                                 const std::string& advice) const {
  if (!fits_terms(term_count, degree, vector_count))
    throw_over_budget(term_count, estimate_term_bytes(term_count, degree, vector_count), max_bytes,
                      advice);
}

struct Regression::LazyDesign {
  std::mutex mutex;
  std::optional<Design> design;
};

Regression::Regression(const Variables& variables, int degree, Matrix targets,
                       RegressionOptions options)
    : variables_(&variables),
      targets_(std::move(targets)),
      options_(std::move(options)),
      degree_(degree),
      term_count_(count_terms(variables, degree)),
      design_(std::make_shared<LazyDesign>()) {
  require_argument(targets_.columns() > 0, "targets has 0 columns; expected at least 1");
  validate_problem(row_count(), targets_, 0, options_.weights);
  require_argument(options_.weights.empty() || map_to_eigen(options_.weights).minCoeff() > 0,
                   "weights contains 0; expected positive values");
  validate_groups(row_count(), options_.groups);
}

Regression::Regression(const Design& design, Matrix targets, RegressionOptions options)
    : Regression(design.variables(), design.terms().width, std::move(targets), std::move(options)) {
  require_argument(design.size() > 0, "design has 0 terms; expected at least 1");
  term_count_ = static_cast<double>(design.size());
  has_explicit_terms_ = true;
  design_->design = design;
}

const Design& Regression::design() const {
  const std::lock_guard lock(design_->mutex);
  if (!design_->design) {
    options_.budget.require_terms(term_count_, degree_, static_cast<double>(targets_.columns()),
                                  kFewerTermsAdvice);
    design_->design.emplace(*variables_, all_terms(*variables_, degree_));
  }
  return *design_->design;
}

Matrix compute_coefficients(const Regression& regression, const PolynomialFit& fit) {
  validate_fit(regression, fit);
  if (!fit.is_kernel) return copy_matrix(fit.weights);
  Matrix coefficients =
      regression.design().transposed_times(fit.weights, regression.options().execution);
  for (std::size_t c = 0; c < coefficients.columns(); ++c) coefficients(0, c) += fit.intercepts[c];
  return coefficients;
}

Matrix compute_latent_values(const Regression& regression, const PolynomialFit& fit) {
  validate_fit(regression, fit);
  const Execution& execution = regression.options().execution;
  if (!fit.is_kernel) return regression.design().times(fit.weights, execution);
  const Variables& variables = regression.variables();
  Matrix values =
      multiply_symmetric(polynomial_kernel(variables, variables, regression.degree(), execution),
                         fit.weights, execution);
  for (std::size_t c = 0; c < values.columns(); ++c)
    map_to_eigen(values).col(c).array() += fit.intercepts[c];
  return values;
}

double compute_min_eigenvalue(const Regression& regression) {
  const RegressionOptions& options = regression.options();
  const double size = regression.term_count();
  if (size >
      static_cast<double>(options.gram_rows ? options.gram_rows->rows() : regression.row_count()))
    return 0;
  options.budget.require_matrices(size, size, 1, "use fewer terms for the eigenvalue");
  Matrix gram = compute_gram(regression);
  const double tolerance =
      16 * size * std::numeric_limits<double>::epsilon() * map_to_eigen(gram).diagonal().maxCoeff();
  try {
    factor_definite(gram, options.execution);
  } catch (const NotPositiveDefinite&) {
    return 0;
  }
  const double eigenvalue = 1 / compute_max_inverse_eigenvalue(gram, options.execution);
  return eigenvalue > tolerance ? eigenvalue / get_weights(regression).sum() : 0;
}

namespace detail {

Eigen::VectorXd expand_weights(const std::vector<double>& weights, std::size_t row_count) {
  if (weights.empty()) return Eigen::VectorXd::Ones(row_count);
  return map_to_eigen(weights);
}

Matrix scale_rows(Matrix matrix, const Eigen::VectorXd& scales) {
  map_to_eigen(matrix).array().colwise() *= scales.array();
  return matrix;
}

Matrix center_columns(Matrix matrix, const Eigen::VectorXd& weights) {
  const auto heaviest =
      std::max_element(weights.data(), weights.data() + weights.size()) - weights.data();
  for (std::size_t c = 0; c < matrix.columns(); ++c) {
    auto column = map_to_eigen(matrix).col(c);
    column.array() -= double{column[heaviest]};
    column.array() -= column.dot(weights) / weights.sum();
  }
  return matrix;
}

double sum_squares(const Matrix& matrix, const Eigen::VectorXd& weights) {
  double sum = 0;
  for (std::size_t c = 0; c < matrix.columns(); ++c)
    sum += map_to_eigen(matrix).col(c).cwiseAbs2().dot(weights);
  return sum;
}

double compute_total_squares(const Regression& regression) {
  const Eigen::VectorXd weights = get_weights(regression);
  return sum_squares(center_columns(copy_matrix(regression.targets()), weights), weights);
}

std::optional<std::size_t> find_constant(const Regression& regression) {
  if (!regression.has_explicit_terms()) return 0;
  return find_constant(regression.design().terms());
}

Matrix compute_gram(const Regression& regression) {
  const RegressionOptions& options = regression.options();
  const Design& design = regression.design();
  if (!options.weights.empty()) return design.weighted_gram(options.weights, options.execution);
  if (!options.gram_rows) return design.gram(options.execution);
  Matrix gram = Design(*options.gram_rows, design.terms()).gram(options.execution);
  map_to_eigen(gram) *=
      static_cast<double>(design.rows()) / static_cast<double>(options.gram_rows->rows());
  return gram;
}

Matrix compute_row_gram(const Regression& regression, const Eigen::VectorXd& row_scales) {
  const Execution& execution = regression.options().execution;
  const Variables& variables = regression.variables();
  Matrix gram = regression.has_explicit_terms()
                    ? regression.design().row_gram(execution)
                    : polynomial_kernel(variables, variables, regression.degree(), execution);
  require_no_overflow(map_to_eigen(gram).diagonal().allFinite());
  if ((row_scales.array() == 1).all()) return gram;
  for (std::size_t j = 0, size = gram.rows(); j < size; ++j)
    map_to_eigen(gram).col(j).tail(size - j).array() *=
        row_scales[j] * row_scales.tail(size - j).array();
  return gram;
}

Matrix compute_residuals(const Regression& regression, const PolynomialFit& fit) {
  Matrix residuals = compute_latent_values(regression, fit);
  if (fit.limits) {
    const auto [floor, ceiling] = *fit.limits;
    for (std::size_t row = 0; row < residuals.rows(); ++row)
      residuals(row, 0) = floor + (ceiling - floor) / (1 + std::exp(-residuals(row, 0)));
  }
  map_to_eigen(residuals) = map_to_eigen(regression.targets()) - map_to_eigen(residuals);
  return residuals;
}

Regression limit_degree(const Regression& regression, int degree, Matrix targets,
                        RegressionOptions options) {
  if (!regression.has_explicit_terms())
    return {regression.variables(), degree, std::move(targets), std::move(options)};
  const Terms& terms = regression.design().terms();
  Terms selected{1, {-1}};
  for (std::size_t term = 0; term < terms.size(); ++term)
    if (terms[term][0] >= 0 && get_degree(terms, term) <= degree) selected.append(terms, term);
  return {Design(regression.variables(), std::move(selected)), std::move(targets),
          std::move(options)};
}

}  // namespace detail
}  // namespace juntas
