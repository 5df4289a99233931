#include <algorithm>
#include <limits>
#include <map>

#include "common/require.hpp"
#include "common/tasks.hpp"
#include "juntas/spectrum.hpp"
#include "polynomial/dense_algebra.hpp"
#include "polynomial/polynomial_fit.hpp"
#include "polynomial/regression.hpp"
#include "polynomial/terms.hpp"

namespace juntas {
namespace {

using namespace detail;

// A residual below this fraction of the variance is rounding error.
constexpr double kExactFitFraction = 1e-14;
// At degree 2 the Gram-matrix method stays faster up to 5,000 cofactors, and otherwise up to 1,500.
constexpr std::size_t kMaxGramCofactors = 1500, kMaxGramCofactorsAtDegree2 = 5000;

int find_max_degree(const Regression& regression) {
  const Terms& terms = regression.design().terms();
  int degree = 0;
  for (std::size_t term = terms.size(); term-- > 0 && degree < terms.width;)
    degree = std::max(degree, get_degree(terms, term));
  return degree;
}

// The whole weighted Gram matrix of other terms on the regression's rows.
Matrix compute_symmetric_gram(const Regression& regression, const Design& design) {
  const RegressionOptions& options = regression.options();
  Matrix gram = options.weights.empty() ? design.gram(options.execution)
                                        : design.weighted_gram(options.weights, options.execution);
  symmetrize_matrix(gram);
  return gram;
}

// Numbers distinct monomials in the order of their first insertion.
class MonomialIndex {
 public:
  std::size_t insert(const Monomial& monomial) {
    const auto [entry, is_new] = indices_.try_emplace(monomial, monomials_.size());
    if (is_new) monomials_.push_back(monomial);
    return entry->second;
  }
  std::size_t size() const { return monomials_.size(); }
  Terms get_terms() const { return Terms::of(monomials_); }

 private:
  std::map<Monomial, std::size_t> indices_;
  std::vector<Monomial> monomials_;
};

// The polynomial is a sum over one column's own monomials, each times a slope that is a polynomial
// in the other columns. The monomials of those slopes are the cofactors. The variance over the
// column's values is then sum over i, j of covariance(i, j) * mean(slope i * slope j).
class InfluenceCalculator {
 public:
  InfluenceCalculator(const Regression& regression, const Matrix& coefficients)
      : regression_(regression),
        terms_(regression.design().terms()),
        coefficients_(coefficients),
        execution_(regression.options().execution),
        weights_(get_weights(regression)) {
    // With all terms present, every column's cofactors are among the terms of the next lower
    // degree.
    if (regression.has_explicit_terms()) return;
    for (std::size_t term = 0; term < terms_.size() && get_degree(terms_, term) < terms_.width;
         ++term)
      shared_index_.insert(terms_.monomial(term));
    shared_design_.emplace(regression.variables(), shared_index_.get_terms());
    if (shared_index_.size() <=
        (terms_.width == 2 ? kMaxGramCofactorsAtDegree2 : kMaxGramCofactors))
      shared_gram_.emplace(compute_symmetric_gram(regression, *shared_design_));
  }

  // For each column, the weighted sum over the rows of that variance.
  std::vector<double> compute_sums() {
    const std::vector<VariableRange> columns = list_columns(regression_.variables());
    std::vector<std::size_t> column_indices;
    for (std::size_t c = 0; c < columns.size(); ++c) column_indices.resize(columns[c].end, c);
    std::vector<std::vector<std::uint32_t>> terms_by_column(columns.size());
    for (std::uint32_t term = 0; term < terms_.size(); ++term)
      for (int i = 0; i < terms_.width && terms_[term][i] >= 0; ++i) {
        std::vector<std::uint32_t>& list = terms_by_column[column_indices[terms_[term][i]]];
        if (list.empty() || list.back() != term) list.push_back(term);
      }
    sums_.assign(columns.size(), 0);
    for (std::size_t c = 0; c < columns.size(); ++c) {
      poll_caller(execution_);
      if (!terms_by_column[c].empty()) add_column(c, columns[c], terms_by_column[c]);
    }
    flush_batch();
    for (double& sum : sums_) sum = std::max(sum, 0.0);
    return sums_;
  }

 private:
  // The slopes of one column and target, as cofactors x own monomials.
  struct Slopes {
    std::size_t column_index;
    Matrix values, covariance;
  };

  Matrix compute_covariance(const MonomialIndex& own_index) const {
    const Matrix sums =
        compute_symmetric_gram(regression_, Design(regression_.variables(), own_index.get_terms()));
    const double total = sums(0, 0);
    Matrix covariance(sums.rows() - 1, sums.rows() - 1);
    for (std::size_t j = 1; j < sums.rows(); ++j)
      for (std::size_t i = 1; i < sums.rows(); ++i)
        covariance(i - 1, j - 1) = sums(i, j) / total - sums(i, 0) / total * (sums(j, 0) / total);
    return covariance;
  }

  void add_column(std::size_t column_index, VariableRange column,
                  const std::vector<std::uint32_t>& terms) {
    MonomialIndex own_index, local_index;
    MonomialIndex& cofactor_index = shared_design_ ? shared_index_ : local_index;
    own_index.insert({});
    std::vector<std::pair<std::size_t, std::size_t>> entries;
    Monomial own, cofactor;
    for (const std::uint32_t term : terms) {
      own.clear(), cofactor.clear();
      for (int i = 0; i < terms_.width && terms_[term][i] >= 0; ++i) {
        const int factor = terms_[term][i];
        (factor >= column.first && factor < column.end ? own : cofactor).push_back(factor);
      }
      entries.emplace_back(cofactor_index.insert(cofactor), own_index.insert(own) - 1);
    }
    const Matrix covariance = compute_covariance(own_index);
    std::optional<Design> local_design;
    if (!shared_design_) local_design.emplace(regression_.variables(), local_index.get_terms());
    for (std::size_t target = 0; target < coefficients_.columns(); ++target) {
      Matrix slopes(cofactor_index.size(), covariance.rows());
      for (std::size_t i = 0; i < terms.size(); ++i)
        slopes(entries[i].first, entries[i].second) += coefficients_(terms[i], target);
      if (shared_gram_) {
        batch_width_ += slopes.columns();
        batch_.push_back({column_index, std::move(slopes), copy_matrix(covariance)});
        if (batch_width_ >= kPanelDepth) flush_batch();
        continue;
      }
      const Matrix values =
          scale_rows((local_design ? *local_design : *shared_design_).times(slopes, execution_),
                     weights_.cwiseSqrt());
      Matrix products(slopes.columns(), slopes.columns());
      add_outer_products(products, 1, MatrixView(values).transpose(), execution_);
      symmetrize_matrix(products);
      sums_[column_index] += map_to_eigen(products).cwiseProduct(map_to_eigen(covariance)).sum();
    }
  }

  // Multiplies the slopes of several columns by the Gram matrix in one product.
  void flush_batch() {
    if (batch_.empty()) return;
    Matrix stacked(batch_width_, shared_index_.size());
    std::size_t offset = 0;
    for (const Slopes& slopes : batch_) {
      copy_rows(MatrixView(slopes.values).transpose(), stacked, offset);
      offset += slopes.values.columns();
    }
    const Matrix products = transpose_matrix(shared_gram_->multiply_left(stacked, execution_));
    offset = 0;
    for (const auto& [column_index, values, covariance] : batch_)
      for (std::size_t j = 0; j < values.columns(); ++j, ++offset)
        for (std::size_t i = 0; i < values.columns(); ++i)
          sums_[column_index] += covariance(i, j) * map_to_eigen(values).col(i).dot(
                                                        map_to_eigen(products).col(offset));
    batch_.clear();
    batch_width_ = 0;
  }

  const Regression& regression_;
  const Terms& terms_;
  const Matrix& coefficients_;
  const Execution& execution_;
  const Eigen::VectorXd weights_;
  MonomialIndex shared_index_;
  std::optional<Design> shared_design_;
  std::optional<PackedOperand> shared_gram_;
  std::vector<Slopes> batch_;
  std::size_t batch_width_ = 0;
  std::vector<double> sums_;
};

std::vector<double> compute_relative_influence(const Regression& regression,
                                               const Matrix& coefficients, double total_squares) {
  require_argument(static_cast<double>(coefficients.rows()) == regression.term_count(),
                   "coefficients has ", coefficients.rows(), " rows; expected ",
                   regression.term_count(), ", one per term");
  std::vector<double> influence = InfluenceCalculator(regression, coefficients).compute_sums();
  for (double& value : influence) value = total_squares > 0 ? value / total_squares : 0;
  return influence;
}

// Converts the residual sums of squares of successive degrees to their gains in R^2.
class DegreeGains {
 public:
  explicit DegreeGains(const Regression& regression)
      : weights_(get_weights(regression)),
        total_(compute_total_squares(regression)),
        unexplained_(total_ > 0) {}

  bool is_exact() const { return unexplained_ <= kExactFitFraction; }

  double add_fit(const Regression& regression, const PolynomialFit& fit) {
    if (total_ == 0) return 0;
    const double fraction = sum_squares(compute_residuals(regression, fit), weights_) / total_;
    const double previous = std::exchange(unexplained_, std::min(unexplained_, fraction));
    return previous - unexplained_;
  }

 private:
  Eigen::VectorXd weights_;
  double total_, unexplained_;
};

// Squared coefficients would not measure this, because the monomials are usually correlated.
VarianceDecomposition decompose_by_least_squares(const Regression& regression) {
  VarianceDecomposition result;
  result.variance.resize(find_max_degree(regression));
  RegressionOptions options = regression.options();
  options.gram_rows = nullptr;
  DegreeGains gains(regression);
  for (std::size_t i = 0; i < result.variance.size() && !gains.is_exact(); ++i) {
    const Regression lower = limit_degree(
        regression, static_cast<int>(i + 1),
        center_columns(copy_matrix(regression.targets()), get_weights(regression)), options);
    const PolynomialFit fit = solve_unpenalized(lower);
    result.variance[i] = gains.add_fit(lower, fit);
    result.converged &= fit.converged;
  }
  return result;
}

}  // namespace

std::vector<double> compute_variance_by_degree(const Regression& regression) {
  return decompose_by_least_squares(regression).variance;
}

std::vector<double> compute_influence(const Regression& regression, const Matrix& coefficients) {
  return compute_relative_influence(regression, coefficients, compute_total_squares(regression));
}

VarianceDecomposition decompose_variance(const Regression& regression, const PolynomialFit& fit,
                                         std::optional<double> ridge, bool validate) {
  const Matrix coefficients = compute_coefficients(regression, fit);
  const int max_degree = find_max_degree(regression);
  const auto get_lower = [&](int degree) {
    return limit_degree(regression, degree, copy_matrix(regression.targets()),
                        regression.options());
  };
  RowStructure rows(regression.variables());
  VarianceDecomposition result;
  std::vector<std::optional<double>> scores;
  std::optional<double> full_score = fit.held_out_r2;
  if (!fit.limits) {
    result = decompose_by_least_squares(regression);
    result.influence = compute_influence(regression, coefficients);
    for (int degree = 1; validate && degree < max_degree; ++degree)
      scores.push_back(
          cross_validate(get_lower(degree), rows, Solver::automatic, ridge).held_out_r2);
    if (validate && max_degree > 0 && !full_score)
      full_score = cross_validate(regression, rows, fit.solver, fit.ridge).held_out_r2;
  } else {
    DegreeGains gains(regression);
    for (int degree = 1; degree < max_degree; ++degree) {
      const Regression lower = get_lower(degree);
      const PolynomialFit lower_fit =
          fit_polynomial(lower, rows, {ridge, Link::sigmoid, Solver::automatic, validate});
      result.variance.push_back(gains.add_fit(lower, lower_fit));
      result.converged &= lower_fit.converged;
      scores.push_back(lower_fit.held_out_r2);
    }
    if (max_degree > 0) result.variance.push_back(gains.add_fit(regression, fit));
    const Eigen::VectorXd weights = get_weights(regression);
    result.influence = compute_relative_influence(
        regression, coefficients,
        sum_squares(center_columns(compute_latent_values(regression, fit), weights), weights));
    if (validate && max_degree > 0 && !full_score)
      full_score = fit_polynomial(regression, rows, {fit.ridge, Link::sigmoid, fit.solver, true})
                       .held_out_r2;
  }
  if (max_degree > 0) scores.push_back(full_score);
  for (std::size_t i = 0; validate && i < scores.size(); ++i)
    result.held_out_r2.push_back(scores[i].value_or(std::numeric_limits<double>::quiet_NaN()));
  return result;
}

}  // namespace juntas
