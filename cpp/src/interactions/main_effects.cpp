// A pass over all columns is slow, so each pass only extends a shortlist, and exact forward
// selection runs within the shortlist.
#include "interactions/main_effects.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "common/distributions.hpp"
#include "interactions/column_terms.hpp"

namespace juntas::detail {
namespace {

// A term is selected if its p-value is at most min(kMaxMainEffectP, 1 / column count).
constexpr double kMaxMainEffectP = 1e-3;
constexpr std::size_t kMaxMainEffects = 100;
constexpr double kMinorityRowsPerEffect = 10;
constexpr int kMaxSelectionPasses = 6;
// A pass shortlists up to kShortlistSize columns that reach kShortlistFraction of the required
// statistic. Marginal gains ignore collinearity with the model, so they underestimate it.
constexpr std::size_t kShortlistSize = 60;
constexpr double kShortlistFraction = 0.5;

// A Gram matrix with the target last, from which the selected variables are projected out.
class ForwardSelection {
 public:
  ForwardSelection(Matrix gram, double row_count)
      : gram_(std::move(gram)), residual_df_(row_count) {
    for (std::size_t j = 0; j < gram_.rows(); ++j) initial_diagonal_.push_back(gram_(j, j));
  }

  double compute_gain(std::size_t j) const {
    const bool is_independent =
        gram_(j, j) > 100 * SequentialFit::kCollinearityTolerance * initial_diagonal_[j];
    return is_independent ? std::pow(gram_(gram_.rows() - 1, j), 2) / gram_(j, j) : 0;
  }

  double estimate_variance() const {
    const std::size_t target = gram_.rows() - 1;
    return std::max(gram_(target, target), 1e-10 * initial_diagonal_[target]) /
           std::max(1.0, residual_df_);
  }

  void select_variable(std::size_t pivot) {
    if (!(gram_(pivot, pivot) > SequentialFit::kCollinearityTolerance * initial_diagonal_[pivot]))
      return;
    Values products;
    for (std::size_t i = 0; i < gram_.rows(); ++i)
      products.push_back(gram_(std::max(i, pivot), std::min(i, pivot)));
    for (std::size_t j = 0; j < gram_.rows(); ++j)
      for (std::size_t i = j; i < gram_.rows(); ++i)
        gram_(i, j) -= products[i] * products[j] / products[pivot];
    --residual_df_;
  }

 private:
  Matrix gram_;
  Values initial_diagonal_;
  double residual_df_;
};

// Returns up to `max_count` of `terms` with their statistics. Each adds at least `min_statistic`
// to the terms before it.
std::vector<std::pair<ColumnTerm, double>> select_terms(const NullModel& model,
                                                        const PackedSamples& samples,
                                                        const std::vector<ColumnTerm>& terms,
                                                        double min_statistic, std::size_t max_count,
                                                        const Execution& execution) {
  const std::size_t first_term = model.fixed.size(), target = first_term + terms.size();
  const auto fill = [&](std::size_t v, std::size_t first, std::size_t count, double* out) {
    if (v >= first_term && v < target)
      return terms[v - first_term].fill_range(samples, first, count, out);
    std::copy_n((v < first_term ? model.fixed[v] : model.targets[0]).data() + first, count, out);
  };
  ForwardSelection selection(compute_weighted_gram(target + 1, model.weights, fill, execution),
                             model.total_count);
  for (std::size_t v = 0; v < first_term; ++v) selection.select_variable(v);
  std::vector<std::pair<ColumnTerm, double>> selected;
  while (selected.size() < max_count) {
    std::size_t best = first_term;
    // The tolerance resolves ties in favor of the first term on every kernel.
    for (std::size_t v = first_term; v < target; ++v)
      if (selection.compute_gain(v) > selection.compute_gain(best) * (1 + 1e-9)) best = v;
    const double statistic =
        selection.compute_gain(best) / (model.is_binary() ? 1 : selection.estimate_variance());
    if (!(statistic >= min_statistic)) break;
    selection.select_variable(best);
    selected.emplace_back(terms[best - first_term], statistic);
  }
  return selected;
}

}  // namespace

std::map<int, double> add_main_effects(NullModel& model, const Predictors& predictors,
                                       const Execution& execution) {
  const PackedSamples& samples = predictors.samples;
  const double min_statistic =
      invert_chi2_tail(std::log(std::min(kMaxMainEffectP, 1.0 / samples.columns())), 1);
  std::set<int> shortlist;
  std::map<int, double> statistics;
  std::vector<ColumnTerm> terms;
  std::size_t remaining_count =
      std::min(kMaxMainEffects,
               static_cast<std::size_t>(model.count_minority_rows() / kMinorityRowsPerEffect));
  for (int pass = 0; pass < kMaxSelectionPasses && remaining_count > 0; ++pass) {
    const Values& residuals = model.residuals[0];
    const double variance =
        model.is_binary()
            ? 1
            : std::inner_product(residuals.begin(), residuals.end(), residuals.begin(), 0.0) /
                  model.total_count;
    const Values gains = compute_marginal_gains(predictors, model.weights, residuals, execution);
    std::vector<std::pair<float, int>> candidates;  // rounded to float, so that equal columns tie
    for (int position = 0; position < samples.columns(); ++position)
      if (gains[position] > kShortlistFraction * min_statistic * variance &&
          !shortlist.count(position))
        candidates.emplace_back(static_cast<float>(-gains[position] / variance), position);
    std::sort(candidates.begin(), candidates.end());
    candidates.resize(std::min(candidates.size(), kShortlistSize));
    for (const auto& [gain, position] : candidates) {
      shortlist.insert(position);
      for (ColumnTerm& term : make_column_terms(predictors, position))
        terms.push_back(std::move(term));
    }
    if (terms.empty()) break;

    std::vector<Values> variables;
    for (const auto& [term, statistic] :
         select_terms(model, samples, terms, min_statistic, remaining_count, execution)) {
      variables.push_back(term.evaluate(samples));
      statistics[term.position] += statistic;
    }
    if (variables.empty()) break;
    remaining_count -= variables.size();
    model.add_fixed(std::move(variables), execution);
    model.update(execution);
  }
  return statistics;
}

}  // namespace juntas::detail
