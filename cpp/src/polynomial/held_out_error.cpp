// Rows are scaled by the square roots of their weights, and are then treated as unweighted.
#include "polynomial/held_out_error.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "common/tasks.hpp"
#include "polynomial/dense_algebra.hpp"
#include "polynomial/eigenvalues.hpp"
#include "polynomial/validation.hpp"

namespace juntas::detail {
namespace {

using Eigen::ArrayXd;
using Eigen::VectorXd;

// The dimension limit of leave-one-out's eigendecomposition, and the matrices that it allocates.
constexpr double kMaxLeaveOneOutDimension = 3000, kLeaveOneOutMatrices = 4;
// With this many rows per term the leverages are small and nearly equal, so the mean replaces them
// unless leave-one-out takes at most this many multiplications.
constexpr double kMinRowsPerTermForGcv = 4, kMaxCheapMultiplications = 2e9;
constexpr int kMaxGcvChecks = 30, kGcvStepsPerCheck = 5;
constexpr double kGcvTolerance = 1e-3;
// The variance of a trace estimate falls with the total number of random signs in its probes.
constexpr std::size_t kProbeSignCount = 10'000, kMaxProbes = 4;

// PCG64 (XSL-RR), in the state that NumPy gives it for seed 0. Each output yields two signs.
class ProbeSigns {
 public:
  double draw() {
    is_second_ = !is_second_;
    if (!is_second_) advance();
    return output_ >> (is_second_ ? 63 : 31) & 1 ? 1 : -1;
  }

 private:
  void advance() {
    constexpr std::uint64_t kMultiplierHigh = 0x2360ed051fc65da4, kMultiplier = 0x4385df649fccf645;
    constexpr std::uint64_t kIncrementHigh = 0x418ddadb3af71a82, kIncrement = 0x588133bc447873a9;
    constexpr std::uint64_t kMask = 0xffffffff, kUpper = kMultiplier >> 32;
    const std::uint64_t upper = low_ >> 32, lower = low_ & kMask;
    const std::uint64_t cross =
        upper * (kMultiplier & kMask) + (lower * (kMultiplier & kMask) >> 32);
    const std::uint64_t carry =
        upper * kUpper + (cross >> 32) + ((lower * kUpper + (cross & kMask)) >> 32);
    high_ = high_ * kMultiplier + low_ * kMultiplierHigh + carry + kIncrementHigh;
    low_ = low_ * kMultiplier + kIncrement;
    high_ += low_ < kIncrement;
    const std::uint64_t mixed = high_ ^ low_, rotation = high_ >> 58;
    output_ = mixed >> rotation | mixed << (64 - rotation) % 64;
  }

  std::uint64_t high_ = 0x1aa1b5345996452d, low_ = 0x09585eb7a69561e3, output_ = 0;
  bool is_second_ = true;
};

// The scaled problem, with the unpenalised constant projected out.
class CenteredProblem {
 public:
  explicit CenteredProblem(const Regression& problem)
      : regression(problem),
        execution(problem.options().execution),
        constant(find_constant(problem)),
        sqrt_weights(get_weights(problem).cwiseSqrt()),
        total_weight(get_weights(problem).sum()),
        targets(copy_matrix(problem.targets())) {
    if (constant) targets = center_columns(std::move(targets), get_weights(problem));
    targets = scale_rows(std::move(targets), sqrt_weights);
  }

  Matrix center(Matrix vectors) const {
    for (std::size_t c = 0; constant && c < vectors.columns(); ++c)
      map_to_eigen(vectors).col(c) -=
          map_to_eigen(vectors).col(c).dot(sqrt_weights) / total_weight * sqrt_weights;
    return vectors;
  }
  Matrix multiply(const Matrix& coefficients) const {
    return center(scale_rows(regression.design().times(coefficients, execution), sqrt_weights));
  }
  // The vectors must be centred.
  Matrix multiply_transposed(Matrix vectors) const {
    return regression.design().transposed_times(scale_rows(std::move(vectors), sqrt_weights),
                                                execution);
  }

  // The Gram matrix of the centred terms. Also returns the terms' means.
  Matrix compute_centered_gram(Matrix& means) const {
    Matrix gram = compute_gram(regression);
    require_no_overflow(map_to_eigen(gram).diagonal().allFinite());
    means = Matrix(gram.rows(), 1);
    if (!constant) return gram;
    means = copy_symmetric_column(gram, *constant);
    map_to_eigen(means) /= total_weight;
    add_outer_products(gram, -total_weight, means, execution);
    return gram;
  }

  const Regression& regression;
  const Execution& execution;
  const std::optional<std::size_t> constant;
  const VectorXd sqrt_weights;
  const double total_weight;
  Matrix targets;
};

// Entry (i, r) is 1 / (eigenvalues[i] + ridges[r]).
Matrix invert_shifted(const std::vector<double>& eigenvalues, const ArrayXd& ridges) {
  Matrix inverses(eigenvalues.size(), ridges.size());
  for (std::size_t r = 0; r < inverses.columns(); ++r)
    for (std::size_t i = 0; i < inverses.rows(); ++i)
      inverses(i, r) = 1 / (std::max(eigenvalues[i], 0.0) + ridges[r]);
  return inverses;
}

// The solution for each column of `right_sides` and each ridge, in the basis of the eigenvectors.
// The ridge varies fastest.
Matrix solve_in_eigenbasis(const Matrix& eigenvectors, const Matrix& inverses,
                           const Matrix& right_sides) {
  const std::size_t ridge_count = inverses.columns();
  Matrix solutions(inverses.rows(), ridge_count * right_sides.columns());
  for (std::size_t c = 0; c < right_sides.columns(); ++c)
    for (std::size_t i = 0; i < inverses.rows(); ++i) {
      const double coordinate =
          map_to_eigen(eigenvectors).col(i).dot(map_to_eigen(right_sides).col(c));
      for (std::size_t r = 0; r < ridge_count; ++r)
        solutions(i, c * ridge_count + r) = coordinate * inverses(i, r);
    }
  return solutions;
}

ArrayXd compute_primal_errors(const CenteredProblem& problem, const ArrayXd& ridges,
                              const VectorXd& importance) {
  const Regression& regression = problem.regression;
  const Design& design = regression.design();
  const std::size_t row_count = design.rows(), size = design.size(), ridge_count = ridges.size();
  Matrix means, eigenvectors = problem.compute_centered_gram(means);
  const Matrix inverses =
      invert_shifted(diagonalize_matrix(eigenvectors, regression.options()), ridges);
  const PackedOperand rotation(eigenvectors), leverage_factors(inverses);
  const PackedOperand solutions(solve_in_eigenbasis(
      eigenvectors, inverses, problem.multiply_transposed(copy_matrix(problem.targets))));
  const double constant_leverage = problem.constant ? 1 / problem.total_weight : 0;
  const double label_scale = static_cast<double>(row_count) / static_cast<double>(row_count - 1);

  const std::size_t step = 2 * kPanelDepth;
  Matrix block_errors(ridge_count, round_up(row_count, step) / step);
  const auto evaluate_block = [&](std::size_t first, std::size_t end) {
    const std::size_t count = end - first;
    const Execution serial{1, {}};
    const auto sqrt_weights = problem.sqrt_weights.segment(first, count).array();
    Matrix values = design.values(first, count);
    for (std::size_t t = 0; t < size; ++t)
      map_to_eigen(values).col(t).array() =
          sqrt_weights * (map_to_eigen(values).col(t).array() - means(t, 0));
    values = rotation.multiply_left(values, serial);
    const Matrix fits = solutions.multiply_left(values, serial);
    map_to_eigen(values) = map_to_eigen(values).cwiseAbs2();
    const Matrix leverages = leverage_factors.multiply_left(values, serial);
    ArrayXd residuals;
    for (std::size_t i = 0; i < fits.columns(); ++i) {
      const auto target =
          map_to_eigen(problem.targets).col(i / ridge_count).segment(first, count).array();
      const auto fit = map_to_eigen(fits).col(i).array();
      const auto leverage = map_to_eigen(leverages).col(i % ridge_count).array();
      if (regression.options().gram_rows)  // the row loses its label but stays in the Gram matrix
        residuals = target - (fit - leverage * target) * label_scale;
      else
        residuals = (target - fit) / (1 - leverage - constant_leverage * sqrt_weights.square());
      block_errors(i % ridge_count, first / step) +=
          (importance.segment(first, count).array() * residuals.square()).sum();
    }
  };
  parallel_for(problem.execution, row_count, step,
               multiply_sizes(row_count, size + 16, size + 4 * ridge_count) / 8, evaluate_block);
  ArrayXd errors = ArrayXd::Zero(ridge_count);
  for (std::size_t block = 0; block < block_errors.columns(); ++block)
    errors += map_to_eigen(block_errors).col(block).array();
  return errors;
}

ArrayXd compute_dual_errors(const CenteredProblem& problem, const ArrayXd& ridges,
                            const VectorXd& importance) {
  const Execution& execution = problem.execution;
  Matrix eigenvectors = compute_row_gram(problem.regression, problem.sqrt_weights);
  const std::size_t row_count = eigenvectors.rows(), ridge_count = ridges.size();
  if (problem.constant) {
    Matrix constant(problem.sqrt_weights.data(), row_count, 1);
    map_to_eigen(constant) /= std::sqrt(problem.total_weight);
    project_out(eigenvectors, constant, execution);
    // Give the constant vector the largest eigenvalue, which identifies it below.
    add_outer_products(eigenvectors, 2 * map_to_eigen(eigenvectors).trace() + 1, constant,
                       execution);
  }
  Matrix inverses =
      invert_shifted(diagonalize_matrix(eigenvectors, problem.regression.options()), ridges);
  if (problem.constant) map_to_eigen(inverses).row(row_count - 1).setZero();
  const Matrix solutions =
      PackedOperand(solve_in_eigenbasis(eigenvectors, inverses, problem.targets))
          .multiply_left(eigenvectors, execution);
  map_to_eigen(eigenvectors) = map_to_eigen(eigenvectors).cwiseAbs2();
  const Matrix diagonals = PackedOperand(inverses).multiply_left(eigenvectors, execution);
  ArrayXd errors = ArrayXd::Zero(ridge_count);
  for (std::size_t i = 0; i < solutions.columns(); ++i)
    for (std::size_t row = 0; row < row_count; ++row) {
      const double residual = solutions(row, i) / diagonals(row, i % ridge_count);
      errors[i % ridge_count] += importance[row] * residual * residual;
    }
  return errors;
}

// The start vectors of the Lanczos runs: `right_sides`, followed by the probes.
Matrix append_probes(const Matrix& right_sides, const CenteredProblem& problem, bool is_dual) {
  const std::size_t size = right_sides.rows();
  Matrix probes(size, std::min(kMaxProbes, 1 + kProbeSignCount / size));
  ProbeSigns signs;
  for (std::size_t i = 0; i < size; ++i)
    for (std::size_t p = 0; p < probes.columns(); ++p) probes(i, p) = signs.draw();
  if (is_dual) probes = problem.center(std::move(probes));
  Matrix starts(size, right_sides.columns() + probes.columns());
  std::copy_n(right_sides.column(0), size * right_sides.columns(), starts.column(0));
  std::copy_n(probes.column(0), size * probes.columns(), starts.column(right_sides.columns()));
  return starts;
}

}  // namespace

bool uses_leave_one_out(const Regression& regression, Solver solver) {
  const RegressionOptions& options = regression.options();
  const auto row_count = static_cast<double>(regression.row_count());
  const double dimension = solver == Solver::primal ? regression.term_count() : row_count;
  if (options.gram_rows) {
    options.budget.require_matrices(dimension, dimension, kLeaveOneOutMatrices,
                                    "give the ridge (alpha) a value");
    return true;
  }
  const bool prefers_gcv = row_count >= kMinRowsPerTermForGcv * dimension &&
                           row_count * dimension * dimension > kMaxCheapMultiplications;
  return solver != Solver::iterative && !prefers_gcv && dimension <= kMaxLeaveOneOutDimension &&
         options.budget.fits_matrices(dimension, kLeaveOneOutMatrices);
}

ArrayXd compute_leave_one_out_errors(const Regression& regression, Solver solver,
                                     const ArrayXd& ridges, const VectorXd& importance) {
  return (solver == Solver::primal ? compute_primal_errors : compute_dual_errors)(
      CenteredProblem(regression), ridges, importance);
}

// The residual sum of squares and the degrees of freedom are both sums over the spectrum of one
// matrix. Lanczos quadrature gives them for all ridges, the second by Hutchinson's trace estimate.
ArrayXd estimate_gcv_errors(const Regression& regression, Solver solver, const ArrayXd& ridges) {
  const CenteredProblem problem(regression);
  const auto row_count = static_cast<double>(regression.row_count());
  const bool is_dual = solver == Solver::dual ||
                       (solver == Solver::iterative && regression.term_count() > row_count);
  Matrix gram, means;
  if (solver == Solver::primal) gram = problem.compute_centered_gram(means);
  if (solver == Solver::dual) gram = compute_row_gram(regression, problem.sqrt_weights);
  const auto multiply = [&](const Matrix& vectors) {
    if (solver == Solver::primal) return multiply_symmetric(gram, vectors, problem.execution);
    if (!is_dual) return problem.multiply_transposed(problem.multiply(vectors));
    Matrix centered = problem.center(copy_matrix(vectors));
    if (solver == Solver::dual)
      return problem.center(multiply_symmetric(gram, centered, problem.execution));
    return problem.multiply(problem.multiply_transposed(std::move(centered)));
  };
  Matrix starts = copy_matrix(problem.targets);
  if (!is_dual) starts = problem.multiply_transposed(std::move(starts));
  const std::size_t target_count = starts.columns();
  starts = append_probes(starts, problem, is_dual);
  const std::size_t run_count = starts.columns();
  Lanczos lanczos(multiply, std::move(starts));

  const double total = map_to_eigen(problem.targets).squaredNorm();
  ArrayXd errors = ArrayXd::Constant(ridges.size(), std::numeric_limits<double>::infinity());
  for (int check = 0; check < kMaxGcvChecks; ++check) {
    lanczos.advance(kGcvStepsPerCheck);
    // In the dual these are the residual's sums, and in the primal the fit's.
    ArrayXd squares = ArrayXd::Zero(ridges.size()), traces = squares;
    for (std::size_t run = 0; run < run_count; ++run) {
      const Lanczos::Quadrature rule = lanczos.compute_quadrature(run);
      for (Eigen::Index r = 0; r < ridges.size(); ++r)
        for (std::size_t i = 0; i < rule.nodes.size(); ++i) {
          const double inverse = 1 / (rule.nodes[i] + ridges[r]), shrinkage = ridges[r] * inverse;
          if (run < target_count)
            squares[r] +=
                rule.weights[i] * (is_dual ? shrinkage * shrinkage : (1 + shrinkage) * inverse);
          else
            traces[r] += rule.weights[i] * (is_dual ? shrinkage : rule.nodes[i] * inverse);
        }
    }
    traces /= static_cast<double>(run_count - target_count);
    if (!is_dual) {
      squares = (total - squares).max(1e-12 * total);
      traces = (row_count - (problem.constant ? 1 : 0) - traces).max(1e-9);
    }
    const ArrayXd previous = std::exchange(errors, squares * (row_count / traces).square());
    const auto best =
        std::min_element(errors.data(), errors.data() + errors.size()) - errors.data();
    bool converged = true;
    for (Eigen::Index r = std::max<Eigen::Index>(0, best - 2); r < errors.size(); ++r)
      converged &= std::abs(previous[r] - errors[r]) <= kGcvTolerance * errors[r];
    if (converged) break;
  }
  return errors;
}

}  // namespace juntas::detail
