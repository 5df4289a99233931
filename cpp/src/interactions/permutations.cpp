#include "interactions/permutations.hpp"

#include <algorithm>
#include <cmath>
#include <random>

#include "common/tasks.hpp"
#include "polynomial/eigen.hpp"

namespace juntas::detail {
namespace {

// The standard distributions differ between libraries, and shards must agree on every machine.
std::vector<std::size_t> draw_row_order(std::size_t row_count, std::mt19937_64& random) {
  std::vector<std::size_t> order = make_index_range(row_count);
  for (std::size_t i = row_count; i > 1; --i) std::swap(order[i - 1], order[random() % i]);
  return order;
}

Values draw_outcomes(const NullModel& model, std::mt19937_64& random) {
  std::vector<std::pair<double, std::size_t>> liabilities;
  for (std::size_t row = 0; row < model.row_count(); ++row) {
    const double uniform = (static_cast<double>(random() >> 12) + 0.5) * 0x1p-52;
    liabilities.emplace_back(model.log_odds[row] + std::log(uniform / (1 - uniform)), row);
  }
  const auto first_case = liabilities.end() - std::lround(map_to_eigen(model.outcomes).sum());
  std::nth_element(liabilities.begin(), first_case, liabilities.end());
  Values outcomes(model.row_count());
  for (auto entry = first_case; entry != liabilities.end(); ++entry) outcomes[entry->second] = 1;
  return outcomes;
}

}  // namespace

std::size_t compute_threshold_rank(std::size_t permutation_count, double level) {
  return static_cast<std::size_t>(level * static_cast<double>(permutation_count + 1) + 1e-9);
}

PermutationTest::PermutationTest(const RefitContext& context) : context_(context) {
  const NullModel& model = context.baseline.model();
  if (model.is_binary()) return;
  NullModel independent = copy_fixed_terms();
  independent.update(context.execution);
  fitted_values_ = model.targets;
  errors_ = model.residuals;
  for (std::size_t t = 0; t < errors_.size(); ++t) {
    for (std::size_t row = 0; row < model.row_count(); ++row) {
      fitted_values_[t][row] -= independent.residuals[t][row];
      errors_[t][row] /= std::sqrt(std::max(model.precision_diagonal[row], kMinRelativeVariance));
    }
  }
}

NullModel PermutationTest::copy_fixed_terms() const {
  const NullModel& source = context_.baseline.model();
  NullModel model;
  model.counts = source.counts;
  model.total_count = source.total_count;
  model.outcomes = source.outcomes;
  model.log_odds = source.log_odds;
  model.fixed = source.fixed;
  model.targets = source.targets;
  model.covariate_end = source.covariate_end;
  model.population_end = source.population_end;
  model.weights = source.weights;
  return model;
}

NullModel PermutationTest::fit_model(std::size_t permutation) const {
  poll_caller(context_.execution);
  std::mt19937_64 random(context_.options.seed + 0x9e3779b97f4a7c15 * permutation);
  NullModel model = copy_fixed_terms();
  if (model.is_binary()) {
    model.outcomes = draw_outcomes(model, random);
    model.add_fixed({}, context_.execution);  // refits the logistic model
  } else {
    const std::vector<std::size_t> order = draw_row_order(model.row_count(), random);
    for (std::size_t t = 0; t < errors_.size(); ++t)
      for (std::size_t row = 0; row < order.size(); ++row)
        model.targets[t][row] = fitted_values_[t][row] + errors_[t][order[row]];
  }
  model.update(context_.execution);
  return model;
}

double PermutationTest::find_log_threshold(std::size_t count, std::size_t rank,
                                           const CandidateSource& list_candidates) const {
  InteractionOptions options;
  options.top = 1;
  // The `rank` smallest minima so far. Refitting stops once a minimum cannot be among them.
  std::priority_queue<double> smallest({}, Values(rank, 0));
  for (std::size_t permutation = 0; permutation < count; ++permutation) {
    Baseline baseline(context_.baseline, fit_model(permutation));
    const RefitContext context{context_.predictors, options, baseline, context_.execution};
    smallest.push(
        Refitter(context, -INFINITY).find_min_log_p(list_candidates(permutation), smallest.top()));
    smallest.pop();
  }
  return smallest.top();
}

}  // namespace juntas::detail
