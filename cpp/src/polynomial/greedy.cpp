// A sweep scores every monomial by its squared correlation with the residual, and keeps a
// shortlist. Terms are then selected from the shortlist by their exact error reduction, until the
// scores are stale.
#include <algorithm>

#include "common/require.hpp"
#include "common/tasks.hpp"
#include "juntas/gram_schmidt.hpp"
#include "kernels/kernel.hpp"
#include "polynomial/eigen.hpp"
#include "polynomial/terms.hpp"
#include "polynomial/validation.hpp"

namespace juntas {
namespace {

using namespace detail;
using Eigen::ArrayXd;

constexpr std::size_t kShortlistSize = 2048, kCandidatesPerBatch = 1 << 16;
// Relative tolerances below which the sum of squares of a term, or of the residual, counts as 0.
constexpr double kTermTolerance = 1e-9, kResidualTolerance = 1e-20;
// A sweep is stale once the error has fallen to this fraction of its initial value.
constexpr double kStaleFraction = 0.5;

// Each term's sum of squares about its mean, or 0 if it is constant.
ArrayXd compute_centered_squares(const Design& design, const Execution& execution) {
  const Kernel& kernel = find_kernel("");
  const std::size_t words = design.variables().words();
  const double rows = static_cast<double>(design.rows());
  ArrayXd centered_squares(design.size());
  const auto task = [&](std::size_t first, std::size_t end) {
    std::vector<std::uint64_t> negative(words), nonzero(words);
    std::vector<double> values(design.has_reals() ? design.rows() : 0);
    for (std::size_t term = first; term < end; ++term) {
      double sum, squares = rows;
      if (has_real_factor(design, term)) {
        evaluate_term(design, term, 0, design.rows(), values.data());
        sum = map_to_eigen(values).sum();
        squares = map_to_eigen(values).squaredNorm();
      } else {
        compute_negative_mask(design, term, 0, words, negative.data());
        if (design.has_zeros()) {
          compute_nonzero_mask(design, term, 0, words, nonzero.data());
          for (std::size_t w = 0; w < words; ++w) negative[w] &= nonzero[w];
          squares = static_cast<double>(kernel.count_bits(nonzero.data(), words));
        }
        sum = squares - 2 * static_cast<double>(kernel.count_bits(negative.data(), words));
      }
      const double centered = squares - sum * sum / rows;
      centered_squares[term] = centered > kTermTolerance * squares ? centered : 0;
    }
  };
  parallel_for(execution, design.size(), 512, multiply_sizes(design.size(), words, 4), task);
  return centered_squares;
}

struct Shortlist {
  Terms terms;  // in the order of the sweep, so that ties go to the lowest degree
  std::vector<double> scores;
  double cutoff = 0;  // an upper bound on the scores of the omitted terms

  void trim() {
    if (scores.size() <= kShortlistSize) return;
    std::vector<double> sorted = scores;
    std::nth_element(sorted.begin(), sorted.end() - kShortlistSize, sorted.end());
    Shortlist best{{}, {}, *(sorted.end() - kShortlistSize)};
    auto ties = std::count(sorted.end() - kShortlistSize, sorted.end(), best.cutoff);
    for (std::size_t t = 0; t < scores.size(); ++t)
      if (scores[t] > best.cutoff || (scores[t] == best.cutoff && ties-- > 0))
        best.add(terms, t, scores[t]);
    *this = std::move(best);
  }
  void add(const Terms& from, std::size_t term, double score) {
    terms.append(from, term);
    scores.push_back(score);
  }
};

Shortlist sweep_terms(const Variables& variables, int degree, const Matrix& residual,
                      const Execution& execution) {
  Shortlist list;
  for_each_term_batch(variables, degree, kCandidatesPerBatch, [&](Terms&& terms) {
    const Design batch(variables, std::move(terms));
    const Matrix correlations = batch.transposed_times(residual, execution);
    const ArrayXd explained = map_to_eigen(correlations).rowwise().squaredNorm();
    const ArrayXd centered_squares = compute_centered_squares(batch, execution);
    for (std::size_t t = 0; t < correlations.rows(); ++t)
      if (centered_squares[t] > 0 && explained[t] > list.cutoff * centered_squares[t])
        list.add(batch.terms(), t, explained[t] / centered_squares[t]);
    list.trim();
  });
  return list;
}

// The index of the first maximum, where gains that differ by rounding error are tied.
std::size_t find_first_max(const ArrayXd& gains) {
  const double threshold = gains.maxCoeff() * (1 - kTermTolerance);
  std::size_t best = 0;
  while (gains[best] < threshold) ++best;
  return best;
}

class ForwardSelection {
 public:
  ForwardSelection(const Variables& variables, const Matrix& targets, const Execution& execution)
      : variables_(variables),
        execution_(execution),
        basis_(variables),
        residual_(copy_matrix(targets)) {
    basis_.add({});
    project_out_last();
    negligible_ = kResidualTolerance *
                  (compute_error() + kTermTolerance * map_to_eigen(targets).squaredNorm());
  }

  const Terms& terms() const { return basis_.kept(); }
  const Matrix& residual() const { return residual_; }
  bool is_exact() const { return compute_error() <= negligible_; }

  // Returns whether any term was added.
  bool select_from(const Shortlist& list, std::size_t max_terms) {
    if (list.scores.empty()) return false;
    const Design candidates(variables_, list.terms);
    const ArrayXd centered_squares = compute_centered_squares(candidates, execution_);
    ArrayXd remaining = centered_squares;  // each term's sum of squares orthogonal to the basis
    const Matrix products = candidates.cross_gram(Design(variables_, terms()), execution_);
    for (std::size_t j = 1; j < basis_.rank(); ++j) {
      poll_caller(execution_);
      remaining -= (map_to_eigen(products).leftCols(j + 1) * map_to_eigen(basis_.function(j)))
                       .array()
                       .square() /
                   rows();
    }

    const std::size_t first_rank = basis_.rank();
    const double stale_error = kStaleFraction * compute_error();
    while (basis_.rank() < max_terms && compute_error() > stale_error) {
      const Matrix correlations = candidates.transposed_times(residual_, execution_);
      const ArrayXd explained = map_to_eigen(correlations).rowwise().squaredNorm();
      const ArrayXd gains =
          (remaining > kTermTolerance * centered_squares).select(explained / remaining, 0.0);
      const std::size_t best = find_first_max(gains);
      if (gains[best] <= negligible_ || (basis_.rank() > first_rank && gains[best] < list.cutoff))
        break;
      remaining[best] = 0;
      if (!basis_.extend(Terms::of({list.terms.monomial(best)}), execution_)[0]) continue;
      const Matrix overlaps = candidates.transposed_times(project_out_last(), execution_);
      remaining -= map_to_eigen(overlaps).col(0).array().square() / rows();
    }
    return basis_.rank() > first_rank;
  }

 private:
  double rows() const { return static_cast<double>(variables_.rows()); }
  double compute_error() const { return map_to_eigen(residual_).squaredNorm(); }

  // Projects the last basis function out of the residual, and returns its values.
  Matrix project_out_last() {
    const std::size_t rank = basis_.rank();
    Matrix values = Design(variables_, terms())
                        .times(Matrix(basis_.function(rank - 1).data(), rank, 1), execution_);
    const auto function = map_to_eigen(values).col(0).eval();
    for (std::size_t c = 0; c < residual_.columns(); ++c)
      map_to_eigen(residual_).col(c) -=
          map_to_eigen(residual_).col(c).dot(function) / rows() * function;
    return values;
  }

  const Variables& variables_;
  const Execution& execution_;
  GramSchmidt basis_;
  Matrix residual_;
  double negligible_ = 0;
};

}  // namespace

Terms greedy_terms(const Variables& variables, int degree, const Matrix& targets,
                   std::size_t max_terms, const Execution& execution) {
  require_argument(degree >= 0, "degree=", degree, " must be at least 0");
  require_argument(max_terms > 0, "max_terms=0 must be at least 1, for the constant");
  validate_problem(variables.rows(), targets, 0, {});
  ForwardSelection selection(variables, targets, execution);
  while (selection.terms().size() < max_terms && !selection.is_exact())
    if (!selection.select_from(sweep_terms(variables, degree, selection.residual(), execution),
                               max_terms))
      break;
  return selection.terms();
}

}  // namespace juntas
