// Classical Gram-Schmidt on the coefficients, with reorthogonalisation where needed. The first pass
// needs only the Gram matrix. Its error grows with the square of the coefficients, so the residual
// of a nearly dependent term is recomputed from the rows, where the error grows only linearly.
#include "juntas/gram_schmidt.hpp"

#include <cmath>
#include <utility>

#include "common/require.hpp"
#include "common/tasks.hpp"
#include "polynomial/validation.hpp"

namespace juntas {
namespace {

using namespace detail;
using Eigen::VectorXd;
using Triangle = std::vector<std::vector<double>>;

constexpr std::size_t kBatchTerms = 256;
constexpr int kMaxRowPasses = 4;
// No further pass is needed if a pass retains this fraction of the mean square.
constexpr double kMinRetainedFraction = 0.75;
// Thresholds on a residual's mean square, relative to the summed mean squares of its components:
// the minimum that the Gram matrix resolves, and the maximum that is rounding error on the rows.
constexpr double kGramResolution = 1e-4, kRoundingTolerance = 1e-26;
// Real inputs are already rounded, so a dependence among them is less exact.
constexpr double kRealRoundingTolerance = 1e-20;

// Given the mean products of `combination` with the kept terms, subtracts its projection on the
// basis, and returns the mean square of that projection.
double remove_projection(const Triangle& functions, const VectorXd& products,
                         VectorXd& combination) {
  double removed = 0;
  for (const std::vector<double>& function : functions) {
    const double weight = map_to_eigen(function).dot(products.head(function.size()));
    combination.head(function.size()) -= weight * map_to_eigen(function);
    removed += weight * weight;
  }
  return removed;
}

void add_symmetric_product(const std::vector<double>& row, const VectorXd& vector, VectorXd& out) {
  const std::size_t last = row.size() - 1;
  out[last] += map_to_eigen(row).dot(vector.head(last + 1));
  out.head(last) += vector[last] * map_to_eigen(row).head(last);
}

// The rank is at most the number of distinct rows. With a real variable, all rows count as
// distinct.
std::size_t count_distinct_rows(const Variables& variables) {
  std::vector<std::uint32_t> group(variables.rows()), renumbered;
  std::uint32_t group_count = 1;
  for (int v = 0; v < variables.size() && group_count < group.size(); ++v) {
    const Variable& variable = variables[v];
    if (!variable.reals.empty()) return group.size();
    renumbered.assign(4 * std::size_t{group_count}, 0);
    group_count = 0;
    for (std::size_t row = 0; row < group.size(); ++row) {
      const auto get_bit = [&](const auto& bits) { return bits[row / 64] >> row % 64 & 1; };
      std::uint32_t& number =
          renumbered[4 * std::size_t{group[row]} + 2 * get_bit(variable.nonzero) +
                     get_bit(variable.negative)];
      if (number == 0) number = ++group_count;
      group[row] = number - 1;
    }
  }
  return group_count;
}

}  // namespace

GramSchmidt::GramSchmidt(const Variables& variables, double epsilon)
    : variables_(&variables), epsilon_(epsilon), max_rank_(count_distinct_rows(variables)) {
  require_argument(epsilon >= 0 && epsilon < 1, "epsilon=", epsilon, " must be in [0, 1)");
}

GramSchmidt::GramSchmidt(const Variables& variables, const Terms& kept, const Matrix& coefficients,
                         double epsilon, const Execution& execution)
    : GramSchmidt(variables, epsilon) {
  const Matrix gram = Design(variables, kept).gram(execution);
  require_argument(coefficients.rows() == kept.size() && coefficients.columns() == kept.size(),
                   "coefficients is ", coefficients.rows(), " x ", coefficients.columns(),
                   "; expected ", kept.size(), " x ", kept.size());
  kept_ = kept;
  for (std::size_t j = 0; j < kept.size(); ++j) {
    functions_.emplace_back(coefficients.column(j), coefficients.column(j) + j + 1);
    std::vector<double>& products = products_.emplace_back();
    for (std::size_t i = 0; i <= j; ++i)
      products.push_back(gram(j, i) / static_cast<double>(variables.rows()));
  }
}

std::vector<bool> GramSchmidt::extend(const Terms& terms, const Execution& execution) {
  const Design validated(*variables_, terms);
  const double rows = static_cast<double>(variables_->rows());
  std::vector<bool> kept(terms.size());
  for (std::size_t first = 0; first < kept.size() && rank() < max_rank_; first += kBatchTerms) {
    Terms batch;
    for (std::size_t t = first; t < std::min(first + kBatchTerms, kept.size()); ++t)
      batch.append(terms, t);
    const Design candidates(*variables_, batch);
    const Matrix basis_products = Design(*variables_, kept_).cross_gram(candidates, execution);
    const Matrix batch_products = candidates.gram(execution);
    for (std::size_t t = 0; t < batch.size() && rank() < max_rank_; ++t) {
      poll_caller(execution);
      std::vector<double> products(basis_products.column(t),
                                   basis_products.column(t) + basis_products.rows());
      for (std::size_t s = 0; s <= t; ++s)
        if (s == t || kept[first + s]) products.push_back(batch_products(t, s));
      for (double& product : products) product /= rows;
      kept[first + t] = try_insert(batch, t, std::move(products), execution);
    }
  }
  return kept;
}

bool GramSchmidt::try_insert(const Terms& terms, std::size_t term, std::vector<double> products,
                             const Execution& execution) {
  const std::size_t last = rank();
  const double mean_square = products[last], rows = static_cast<double>(variables_->rows());
  require_no_overflow(std::isfinite(mean_square));
  if (mean_square == 0) return false;

  VectorXd combination = VectorXd::Unit(last + 1, last);
  double residual_square =
      mean_square - remove_projection(functions_, map_to_eigen(products), combination);
  double component_squares = mean_square;
  for (std::size_t i = 0; i < last; ++i)
    component_squares += combination[i] * combination[i] * products_[i][i];
  Terms extended = kept_;
  extended.append(terms, term);

  if (residual_square < kGramResolution * component_squares) {
    const Design design(*variables_, extended);
    for (int pass = 0; pass < kMaxRowPasses; ++pass) {
      const Matrix residual = design.times(Matrix(combination.data(), last + 1, 1), execution);
      const double initial_square = map_to_eigen(residual).squaredNorm() / rows;
      const double rounding =
          (design.has_reals() ? kRealRoundingTolerance : kRoundingTolerance) * component_squares;
      if (initial_square <= rounding) return false;
      const Matrix sums = design.transposed_times(residual, execution);
      residual_square =
          initial_square - remove_projection(functions_, map_to_eigen(sums) / rows, combination);
      if (residual_square > kMinRetainedFraction * initial_square) break;
    }
  } else if (residual_square < kMinRetainedFraction * component_squares) {
    VectorXd new_products = VectorXd::Zero(last + 1);
    for (const std::vector<double>& row : products_)
      add_symmetric_product(row, combination, new_products);
    add_symmetric_product(products, combination, new_products);
    residual_square = combination.dot(new_products);
    residual_square -= remove_projection(functions_, new_products, combination);
  }
  if (residual_square <= kRoundingTolerance * component_squares || residual_square < epsilon_)
    return false;

  combination /= std::sqrt(residual_square);
  functions_.emplace_back(combination.data(), combination.data() + last + 1);
  products_.push_back(std::move(products));
  kept_ = std::move(extended);
  return true;
}

Matrix GramSchmidt::coefficients() const {
  Matrix out(rank(), rank());
  for (std::size_t j = 0; j < rank(); ++j)
    std::copy(functions_[j].begin(), functions_[j].end(), out.column(j));
  return out;
}

}  // namespace juntas
