// Polynomial regression that chooses its solver, its ridge and its link.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "juntas/least_squares.hpp"
#include "juntas/link.hpp"

namespace juntas {

/// A memory limit that is checked from counts, before anything is allocated.
struct MemoryBudget {
  double max_bytes = 4e9;

  /// Whether `matrix_count` square matrices of this dimension fit.
  bool fits_matrices(double dimension, double matrix_count) const;
  /// Whether a list of terms fits, with `vector_count` of a solver's vectors of the same length.
  bool fits_terms(double term_count, int degree, double vector_count) const;
  /// These throw std::invalid_argument where those return false. The message includes `advice`.
  void require_matrices(double term_count, double dimension, double matrix_count,
                        const std::string& advice) const;
  void require_terms(double term_count, int degree, double vector_count,
                     const std::string& advice) const;
};

/// Given the lower triangle of a symmetric matrix, overwrites the matrix with its eigenvectors and
/// returns its eigenvalues in ascending order, as LAPACK's dsyevd does.
using Eigensolver = std::function<std::vector<double>(Matrix&)>;

struct RegressionOptions {
  /// The positive weight of each row's squared error. Empty means 1.
  std::vector<double> weights;
  /// Whether the weights are inverse variances, so that the noise has at least that variance.
  bool has_known_errors = false;
  /// As in FitOptions. The variables must outlive the regression.
  const Variables* gram_rows = nullptr;
  /// Rows with the same number are held out together. If empty, identical rows are.
  std::vector<int> groups;
  MemoryBudget budget;
  /// Optional. An optimised LAPACK is several times faster than the built-in solver.
  Eigensolver eigensolver;
  Execution execution;
};

/// The terms, targets and options of a least-squares problem. The variables must outlive it.
class Regression {
 public:
  /// Uses all monomials up to `degree`, and lists them only if a solver needs the list.
  Regression(const Variables& variables, int degree, Matrix targets,
             RegressionOptions options = {});
  Regression(const Variables&&, int, Matrix, RegressionOptions = {}) = delete;
  /// Uses the terms of `design`.
  Regression(const Design& design, Matrix targets, RegressionOptions options = {});

  const Variables& variables() const { return *variables_; }
  const Matrix& targets() const { return targets_; }
  const RegressionOptions& options() const { return options_; }
  int degree() const { return degree_; }
  std::size_t row_count() const { return variables_->rows(); }
  double term_count() const { return term_count_; }
  /// Whether it was constructed from a Design.
  bool has_explicit_terms() const { return has_explicit_terms_; }
  /// Lists the terms on first use. Throws std::invalid_argument if they exceed the budget.
  const Design& design() const;

 private:
  struct LazyDesign;
  const Variables* variables_;
  Matrix targets_;
  RegressionOptions options_;
  int degree_;
  double term_count_;
  bool has_explicit_terms_ = false;
  std::shared_ptr<LazyDesign> design_;
};

struct PolynomialOptions {
  /// As in FitOptions. Without a value, choose_ridge or the link's cross-validation chooses it.
  std::optional<double> ridge;
  Link link = Link::identity;
  /// Applies to the identity link. The sigmoid always uses L-BFGS.
  Solver solver = Solver::automatic;
  /// Whether to compute `held_out_r2` even if `ridge` is given.
  bool validate = false;
};

struct PolynomialFit {
  /// The coefficients, terms x targets. If `is_kernel`, the weights of a KernelFit instead, which
  /// a dual fit returns if it has over 100 terms per row or cannot list them.
  Matrix weights;
  std::vector<double> intercepts;  ///< zero unless `is_kernel`
  bool is_kernel = false;
  /// The floor and the ceiling of the sigmoid. The identity link has none.
  std::optional<std::pair<double, double>> limits;
  double ridge = 0;
  Solver solver = Solver::automatic;  ///< the one that ran
  std::optional<double> held_out_r2;
  bool converged = true;
};

struct RidgeChoice {
  double ridge = 0;
  std::optional<double> held_out_r2;  ///< absent if there are too few rows to hold one out
};

/// Resolves Solver::automatic to the fastest solver within the budget. Throws
/// std::invalid_argument if the requested solver, or every solver, exceeds the budget.
Solver choose_solver(const Regression& regression, Solver requested = Solver::automatic,
                     bool has_ridge = true);

/// Chooses the ridge for the identity link, in half-decade steps, by exact leave-one-out error.
/// Large problems use generalised cross-validation, or 5-fold cross-validation if they are
/// weighted. Replicates are held out together.
RidgeChoice choose_ridge(const Regression& regression, Solver solver = Solver::automatic);

/// Chooses whatever `options` leaves open, and fits. Bad arguments throw std::invalid_argument.
PolynomialFit fit_polynomial(const Regression& regression, const PolynomialOptions& options = {});

/// The coefficients of a fit, terms x targets, even if it `is_kernel`.
Matrix compute_coefficients(const Regression& regression, const PolynomialFit& fit);
/// The polynomial's values in the training rows, before the link.
Matrix compute_latent_values(const Regression& regression, const PolynomialFit& fit);
/// The smallest eigenvalue of the terms' mean products, or 0 if it is within rounding error of 0.
double compute_min_eigenvalue(const Regression& regression);

/// The group number of each row if cross-validation holds rows out in groups, and otherwise empty.
std::vector<int> find_replicate_groups(const Regression& regression);

/// Returns the threshold in [-1, 1] at which `fits` predicts `signs`, which are -1 or +1, with the
/// least weighted error. Ties go towards 0. This is step 2 of Heidari and Szpankowski's
/// Algorithm 1. With several columns, one for each class, the result is 0.
double find_best_threshold(const Matrix& fits, const Matrix& signs,
                           const std::vector<double>& weights = {});

inline constexpr double kMaxOutlierFraction = 0.1;

/// The range outside which a value is an outlier, if there is one. Outliers are over four times as
/// far from the median distinct value as any other value, and at most 10% of the distinct values.
/// A target may have one outlier among only four distinct values, but in at most 10% of the rows.
/// The gap before its outliers must also be improbable under the tail of its other values, so that
/// a skewed target keeps its total. The values must be finite. Sorted input is faster.
std::optional<std::pair<double, double>> find_inlier_range(std::vector<double> values,
                                                           bool is_target);

/// Shrinks estimated standard errors towards a common value, by maximum likelihood of the rows'
/// held-out `residuals`, of which unknown ones are NaN. Errors that are consistent with the
/// residuals do not change, except that isolated tiny ones are raised.
std::vector<double> moderate_standard_errors(std::vector<double> errors,
                                             const std::vector<double>& residuals);

}  // namespace juntas
