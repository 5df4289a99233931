// Let J be the Jacobian of the weighted fit with respect to the coefficients, after the unpenalised
// parameters (constant, floor and ceiling) are projected out. Along an eigenvector of J'J with
// eigenvalue e, the coefficients have the posterior variance noise / (e + ridge).
#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "common/tasks.hpp"
#include "juntas/spectrum.hpp"
#include "polynomial/cholesky.hpp"
#include "polynomial/dense_algebra.hpp"
#include "polynomial/eigenvalues.hpp"
#include "polynomial/regression.hpp"
#include "polynomial/terms.hpp"
#include "polynomial/validation.hpp"

namespace juntas {
namespace {

using namespace detail;
using Eigen::VectorXd;

// The dimension limit of the decomposition, and the matrices that it allocates.
constexpr double kMaxCovarianceDimension = 5000, kCovarianceMatrices = 4;
constexpr double kMaxDualMultiplications = 5e10;
// With fewer residual degrees of freedom, the residuals do not estimate the noise.
constexpr double kMinResidualDf = 0.9;
// A combination is undetermined if this fraction of its squared norm is outside the row space.
constexpr double kMinUndeterminedFraction = 1e-6;
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// An orthonormal basis of the null space, from a pivoted Cholesky factorisation.
Matrix compute_null_space(Matrix lower, double tolerance, const Execution& execution) {
  const std::size_t size = lower.rows();
  const auto [order, rank] =
      factor_with_pivots(lower, std::vector<double>(size, 1), tolerance, execution);
  const Matrix dependence = compute_dependence(lower, rank, execution);
  lower = Matrix();
  Matrix basis(size, size - rank), products(size - rank, size - rank);
  for (std::size_t j = 0; j < basis.columns(); ++j) {
    for (std::size_t i = 0; i < rank; ++i) basis(order[i], j) = dependence(i, j);
    basis(order[rank + j], j) = -1;
    products(j, j) = 1;
  }
  add_outer_products(products, 1, MatrixView(dependence).transpose(), execution);
  factor_definite(products, execution);
  solve_rows(basis, products, execution);
  return basis;
}

class CoefficientCovariance {
 public:
  CoefficientCovariance(const Regression& regression, const PolynomialFit& fit,
                        bool assumes_min_norm)
      : regression_(regression),
        design_(regression.design()),
        execution_(regression.options().execution),
        is_primal_(design_.size() <= design_.rows()),
        slopes_(get_weights(regression).cwiseSqrt()),
        ridge_(fit.ridge),
        term_means_(design_.size(), 1) {
    const Matrix residuals = compute_residuals(regression, fit);
    const Matrix unpenalized = linearize(fit);
    const double fitted_df = decompose(unpenalized, assumes_min_norm, fit.limits.has_value());
    const double residual_df = static_cast<double>(design_.rows()) -
                               static_cast<double>(unpenalized.columns()) - fitted_df;
    for (std::size_t c = 0; c < residuals.columns(); ++c) {
      double noise =
          map_to_eigen(residuals).col(c).cwiseAbs2().dot(get_weights(regression)) / residual_df;
      if (!(residual_df >= kMinResidualDf)) noise = kNan;
      if (regression.options().has_known_errors) noise = std::fmax(noise, 1);
      noise_.push_back(std::max(noise, std::numeric_limits<double>::min()));
    }
  }

  Matrix compute_errors(const LinearCombinations& combinations) const;

 private:
  Matrix linearize(const PolynomialFit& fit);
  double decompose(const Matrix& unpenalized, bool assumes_min_norm, bool has_link);
  Matrix compute_design_null_space(const Matrix& gram, double rounding) const;
  Matrix compute_coordinates(const LinearCombinations& combinations, std::size_t first,
                             std::size_t end, const Execution& execution) const;

  const Regression& regression_;
  const Design& design_;
  const Execution& execution_;
  const bool is_primal_;
  VectorXd slopes_;  // J = diag(slopes) * Phi, before the projection
  double ridge_;
  std::optional<std::size_t> constant_;  // if it is unpenalised
  // The constant's estimate is an independent part of this variance, minus term_means' * the rest.
  Matrix term_means_;
  double constant_variance_ = 0;
  // Directions with independent variances. The primal stores each term's coordinates as a column.
  // The dual stores the map from the values of J in the rows to the coordinates.
  Matrix term_coordinates_;
  std::optional<PackedOperand> row_coordinates_;
  std::vector<double> variances_, noise_;
  bool adds_prior_ = false;  // to the part of a combination that is outside those directions
};

// Sets the slopes, and returns an orthonormal basis of the unpenalised parameters' Jacobian. A
// dependent parameter gets a column of zeros.
Matrix CoefficientCovariance::linearize(const PolynomialFit& fit) {
  if (fit.ridge > 0 || fit.limits) constant_ = find_constant(regression_);
  const std::size_t row_count = design_.rows();
  Matrix basis(row_count, (fit.limits ? 2 : 0) + (constant_ ? 1 : 0));
  if (fit.limits) {
    const double height = fit.limits->second - fit.limits->first;
    const Matrix latent = compute_latent_values(regression_, fit);
    for (std::size_t row = 0; row < row_count; ++row) {
      const double sigmoid = 1 / (1 + std::exp(-latent(row, 0)));
      basis(row, 0) = slopes_[row] * sigmoid;
      basis(row, 1) = slopes_[row] * (1 - sigmoid);
      slopes_[row] *= height * sigmoid * (1 - sigmoid);
    }
    ridge_ *= height * height / 16;
  }
  auto columns = map_to_eigen(basis);
  if (constant_) columns.col(basis.columns() - 1) = slopes_;
  double inverse_norm = 0;
  for (std::size_t j = 0; j < basis.columns(); ++j) {
    const double tolerance = 1e-14 * columns.col(j).norm();
    for (std::size_t i = 0; i < 2 * j; ++i)  // two passes of Gram-Schmidt
      columns.col(j) -= columns.col(i % j).dot(columns.col(j)) * columns.col(i % j);
    const double norm = columns.col(j).norm();
    inverse_norm = norm > tolerance ? 1 / norm : 0;
    columns.col(j) *= inverse_norm;
  }
  if (constant_) {
    Matrix last(basis.column(basis.columns() - 1), row_count, 1);
    term_means_ =
        design_.transposed_times(scale_rows(std::move(last), inverse_norm * slopes_), execution_);
    constant_variance_ = inverse_norm * inverse_norm;
  }
  return basis;
}

// The directions that the minimum norm fixes. They ignore the slopes, or a term whose rows all
// saturate would be mistaken for one of them. Centring by the exact column sums of the Gram matrix
// keeps the rounding error below the rank tolerance.
Matrix CoefficientCovariance::compute_design_null_space(const Matrix& gram, double rounding) const {
  Matrix unweighted = (slopes_.array() == 1).all() ? copy_matrix(gram) : design_.gram(execution_);
  const double tolerance = rounding * map_to_eigen(unweighted).diagonal().maxCoeff();
  if (constant_)
    add_outer_products(unweighted, -1 / static_cast<double>(design_.rows()),
                       copy_symmetric_column(unweighted, *constant_), execution_);
  return compute_null_space(std::move(unweighted), tolerance, execution_);
}

// Decomposes the smaller of J'J and JJ', and returns the coefficients' degrees of freedom.
double CoefficientCovariance::decompose(const Matrix& unpenalized, bool assumes_min_norm,
                                        bool has_link) {
  const VectorXd squared_slopes = slopes_.cwiseAbs2();
  Matrix matrix =
      !is_primal_ ? compute_row_gram(regression_, slopes_)
      : (slopes_.array() == 1).all()
          ? design_.gram(execution_)
          : design_.weighted_gram(
                {squared_slopes.data(), squared_slopes.data() + squared_slopes.size()}, execution_);
  const std::size_t size = matrix.rows();
  const double max_diagonal = map_to_eigen(matrix).diagonal().maxCoeff();
  const double rounding = multiply_sizes(16, size, std::numeric_limits<double>::epsilon());
  // A Cholesky factor is ten times as fast as an eigendecomposition, and includes the prior.
  const bool is_factored = is_primal_ && ridge_ > kMinRelativeRidge * max_diagonal;
  // With a link, the rows leave more directions undetermined than the minimum norm fixes.
  const bool finds_null_space = assumes_min_norm && is_primal_ && (is_factored || has_link);
  const Matrix null_space =
      finds_null_space ? compute_design_null_space(matrix, rounding) : Matrix(size, 0);
  adds_prior_ = !is_factored && (finds_null_space || !assumes_min_norm);

  if (!is_primal_)
    project_out(matrix, unpenalized, execution_);
  else if (unpenalized.columns() > 0)
    add_outer_products(
        matrix, -1,
        design_.transposed_times(scale_rows(copy_matrix(unpenalized), slopes_), execution_),
        execution_);

  double fitted_df = 0, null_variance = 0;
  std::size_t first_direction = 0;
  if (is_factored) {
    // Give the null space a large eigenvalue, and cancel its small remaining variance.
    add_outer_products(matrix, max_diagonal, null_space, execution_);
    map_to_eigen(matrix).diagonal().array() += ridge_;
    factor_definite(matrix, execution_);
    matrix = invert_transposed_factor(matrix, execution_);
    variances_.assign(size, 1);
    null_variance = -1 / (max_diagonal + ridge_);
    const auto nullity = static_cast<double>(null_space.columns());
    fitted_df = static_cast<double>(size) - nullity -
                ridge_ * (map_to_eigen(matrix).squaredNorm() + nullity * null_variance);
  } else {
    const std::vector<double> eigenvalues = diagonalize_matrix(matrix, regression_.options());
    const double tolerance = rounding * std::max(max_diagonal, eigenvalues.back());
    while (first_direction < size && !(eigenvalues[first_direction] > tolerance)) ++first_direction;
    for (std::size_t j = first_direction; j < size; ++j) {
      variances_.push_back(1 / (eigenvalues[j] + ridge_));
      fitted_df += eigenvalues[j] * variances_.back();
      if (!is_primal_)
        map_to_eigen(matrix).col(j).array() *= slopes_.array() / std::sqrt(eigenvalues[j]);
    }
  }
  MatrixView directions(matrix);
  directions.data = matrix.column(first_direction);
  directions.column_count -= first_direction;
  variances_.resize(directions.column_count + null_space.columns(), null_variance);
  if (is_primal_) {
    term_coordinates_ = Matrix(variances_.size(), size);
    copy_rows(directions.transpose(), term_coordinates_);
    copy_rows(MatrixView(null_space).transpose(), term_coordinates_, directions.column_count);
  } else {
    row_coordinates_.emplace(directions);
  }
  return fitted_df;
}

// Returns a column for each of the combinations [first, end).
Matrix CoefficientCovariance::compute_coordinates(const LinearCombinations& combinations,
                                                  std::size_t first, std::size_t end,
                                                  const Execution& execution) const {
  const auto& [offsets, terms, weights] = combinations;
  const std::size_t row_count = design_.rows();
  Matrix sums(is_primal_ ? variances_.size() : row_count, end - first);
  std::vector<double> values(is_primal_ ? 0 : row_count);
  for (std::size_t i = first; i < end; ++i) {
    auto sum = map_to_eigen(sums).col(i - first);
    if (is_primal_) {
      for (std::size_t k = offsets[i]; k < offsets[i + 1]; ++k)
        sum += weights[k] * map_to_eigen(term_coordinates_).col(terms[k]);
    } else if (multiply_sizes(offsets[i + 1] - offsets[i], row_count, 2) <
               design_.product_cycles()) {
      for (std::size_t k = offsets[i]; k < offsets[i + 1]; ++k) {
        evaluate_term(design_, terms[k], 0, row_count, values.data());
        sum += weights[k] * map_to_eigen(values);
      }
    } else {
      Matrix dense(design_.size(), 1);
      for (std::size_t k = offsets[i]; k < offsets[i + 1]; ++k) dense(terms[k], 0) = weights[k];
      sum = map_to_eigen(design_.times(dense, execution)).col(0);
    }
  }
  if (is_primal_) return sums;
  return transpose_matrix(row_coordinates_->multiply_left(MatrixView(sums).transpose(), execution));
}

Matrix CoefficientCovariance::compute_errors(const LinearCombinations& combinations) const {
  Matrix errors(combinations.offsets.size() - 1, noise_.size());
  map_to_eigen(errors).setConstant(kNan);
  const double dimension = static_cast<double>(std::min(design_.size(), design_.rows()));
  std::size_t count = errors.rows();
  if (!is_primal_)
    count =
        std::min(count, static_cast<std::size_t>(kMaxDualMultiplications / dimension / dimension));

  LinearCombinations means{{0, design_.size()},
                           std::vector<std::int32_t>(design_.size()),
                           {term_means_.column(0), term_means_.column(1)}};
  std::iota(means.terms.begin(), means.terms.end(), 0);
  const Matrix mean_coordinates = compute_coordinates(means, 0, 1, execution_);
  const double means_squared_norm = map_to_eigen(term_means_).squaredNorm();

  const auto compute_block = [&](std::size_t first, std::size_t end) {
    Matrix coordinates = compute_coordinates(combinations, first, end, {1, {}});
    for (std::size_t i = first; i < end; ++i) {
      double constant_weight = 0, squared_norm = 0, mean = 0;
      for (std::size_t k = combinations.offsets[i]; k < combinations.offsets[i + 1]; ++k) {
        const auto term = static_cast<std::size_t>(combinations.terms[k]);
        const double weight = combinations.weights[k];
        if (term == constant_) constant_weight = weight;
        squared_norm += weight * weight;
        mean += weight * term_means_(term, 0);
      }
      auto column = map_to_eigen(coordinates).col(i - first);
      if (constant_weight != 0) column -= constant_weight * map_to_eigen(mean_coordinates).col(0);
      double variance = std::max(column.cwiseAbs2().dot(map_to_eigen(variances_)), 0.0) +
                        constant_weight * constant_weight * constant_variance_;
      if (adds_prior_) {
        const double centered_norm =
            squared_norm + constant_weight * (constant_weight * means_squared_norm - 2 * mean);
        const double undetermined = centered_norm - column.squaredNorm();
        if (undetermined > kMinUndeterminedFraction * std::max(centered_norm, squared_norm))
          variance += ridge_ > 0 ? undetermined / ridge_ : std::numeric_limits<double>::infinity();
      }
      for (std::size_t c = 0; c < noise_.size(); ++c)
        errors(i, c) = std::sqrt(variance * noise_[c]);
    }
  };
  parallel_for(execution_, count, kPanelDepth,
               multiply_sizes(count, dimension, is_primal_ ? 4 : dimension / 8), compute_block);
  return errors;
}

bool supports_standard_errors(const Regression& regression, const PolynomialFit& fit) {
  const double dimension =
      std::min(regression.term_count(), static_cast<double>(regression.row_count()));
  return dimension <= kMaxCovarianceDimension && !regression.options().gram_rows &&
         !fit.is_kernel &&
         regression.options().budget.fits_matrices(dimension, kCovarianceMatrices);
}

}  // namespace

std::optional<Matrix> compute_standard_errors(const Regression& regression,
                                              const PolynomialFit& fit,
                                              const LinearCombinations& combinations,
                                              bool assumes_min_norm) {
  const auto& [offsets, terms, weights] = combinations;
  require_argument(!offsets.empty() && std::is_sorted(offsets.begin(), offsets.end()) &&
                       offsets.back() == terms.size() && terms.size() == weights.size(),
                   "combinations has ", terms.size(), " terms and ", weights.size(),
                   " weights; expected equal counts, and ascending offsets that end at that count");
  for (const std::int32_t term : terms)
    require_argument(term >= 0 && term < regression.term_count(), "combinations.terms contains ",
                     term, "; expected an index below ", regression.term_count());
  if (!supports_standard_errors(regression, fit)) return {};
  return CoefficientCovariance(regression, fit, assumes_min_norm).compute_errors(combinations);
}

std::optional<Matrix> compute_standard_errors(const Regression& regression,
                                              const PolynomialFit& fit) {
  if (!supports_standard_errors(regression, fit)) return {};
  const std::size_t size = regression.design().size();
  LinearCombinations identity{std::vector<std::size_t>(size + 1), std::vector<std::int32_t>(size),
                              std::vector<double>(size, 1)};
  std::iota(identity.offsets.begin(), identity.offsets.end(), std::size_t{0});
  std::iota(identity.terms.begin(), identity.terms.end(), 0);
  const Variables& variables = regression.variables();
  bool has_indicators = false;
  for (const VariableRange column : list_columns(variables))
    has_indicators |= column.end - column.first > 1 && variables[column.end - 1].reals.empty();
  return compute_standard_errors(regression, fit, identity, has_indicators);
}

}  // namespace juntas
