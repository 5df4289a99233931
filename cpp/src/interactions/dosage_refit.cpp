// The product test of a subset on its imputed dosages, which vary within the cells of the calls.
//
// The effect and the classical test come from the regression on the products of all subsets of the
// dosages. The guard tests also include the lower-order terms of the calls, so that dominance at
// linked columns is not mistaken for an interaction.
#include <algorithm>
#include <cmath>

#include "common/distributions.hpp"
#include "common/require.hpp"
#include "interactions/logistic.hpp"
#include "interactions/subset_test.hpp"

namespace juntas::detail {
namespace {

// Returns the values that the product of the calls uses for the column `index` of `design`.
Values expand_levels(const PackedColumn& column, const CellDesign& design, std::size_t index) {
  Values values(design.row_cells.size());
  for (std::size_t row = 0; row < values.size(); ++row) {
    if (!design.is_complete(row)) continue;
    const int step = column.value(design.levels[index][design.row_cells[row]]) - column.value(0);
    values[row] = count_present_levels(column) == 2 ? (step > 0) - (step < 0) : step;
  }
  return values;
}

// Subtracts the mean of the complete rows, and sets the other rows to 0.
void centre_complete_rows(const CellDesign& design, Values& values) {
  double sum = 0, count = 0;
  for (std::size_t row = 0; row < values.size(); ++row) {
    if (!design.is_complete(row)) continue;
    sum += values[row];
    ++count;
  }
  require_argument(
      std::isfinite(sum),
      "read_dosages returned a non-finite dosage for a non-missing call; the sum of the "
      "dosages is ",
      sum);
  for (std::size_t row = 0; row < values.size(); ++row)
    values[row] = design.is_complete(row) ? values[row] - sum / count : 0;
}

// Whether a nuisance variable is a main effect of the subset's calls, which the dosages replace.
bool is_call_effect(const NullModel& model, const CellDesign& design, std::size_t variable) {
  if (variable < model.population_end || variable >= model.fixed.size()) return false;
  Values cell_values(design.cell_count, NAN);
  for (std::size_t row = 0; row < model.row_count(); ++row) {
    double& value = cell_values[design.row_cells[row]];
    if (design.is_complete(row) && std::abs(value - model.fixed[variable][row]) > 0) return false;
    value = model.fixed[variable][row];
  }
  return true;
}

ClassicalTest test_deviance_drop(double null_deviance, double deviance) {
  const double statistic = std::max(0.0, null_deviance - deviance);
  return {statistic, 1, log_chi2_tail(statistic, 1)};
}

}  // namespace

std::vector<Values> SubsetTest::make_dosage_terms(const Predictors& predictors,
                                                  const std::vector<int>& columns) const {
  const bool has_product = design_.product_end > design_.lower_order_end;
  if (!predictors.read_dosages || !has_product || design_.complete_cell_count == 0) return {};
  std::vector<Values> dosages;
  bool has_fractions = false;
  for (std::size_t c = 0; c < columns.size(); ++c) {
    Values& values = dosages.emplace_back((*predictors.read_dosages)(columns[c]));
    has_fractions |= std::any_of(values.begin(), values.end(),
                                 [](double value) { return value > std::floor(value); });
    if (values.empty()) values = expand_levels(predictors.column(columns[c]), design_, c);
    centre_complete_rows(design_, values);
  }
  if (!has_fractions) return {};

  // terms[mask] is the product of the columns in `mask`, and 0 in the incomplete rows.
  std::vector<Values> terms{Values(model_.row_count())};
  for (std::size_t row = 0; row < terms[0].size(); ++row) terms[0][row] = design_.is_complete(row);
  for (const Values& values : dosages) {
    for (std::size_t mask = 0, count = terms.size(); mask < count; ++mask) {
      Values product = terms[mask];
      for (std::size_t row = 0; row < product.size(); ++row) product[row] *= values[row];
      terms.push_back(std::move(product));
    }
  }
  if (!design_.has_missing()) terms.erase(terms.begin());  // it equals the intercept
  return terms;
}

// Tests the last nuisance variable, given the others and the lower-order terms of the calls.
GuardedTest SubsetTest::test_last_variable(std::size_t target) const {
  const SequentialFit fit = fit_target(target);
  const SequentialFit null_fit = moments_->fit(
      {nuisance_.begin(), nuisance_.end() - 1}, design_, design_.lower_order_end,
      model_.fixed.size() + target, has_only_complete_rows_ ? nullptr : &*model_.fixed_fit);
  const std::size_t end = null_fit.size() + 1;
  const double explained = std::max(0.0, null_fit.compute_rss(end - 1) - fit.compute_rss(end));
  if (model_.is_binary()) {
    const double statistic = explained / model_.dispersion;
    return {{statistic, 1, log_chi2_tail(statistic, 1)}, LimitingTest::score};
  }
  const ResidualVariance variance = estimate_variance(fit, end, target);
  if (variance.df < 1) return {};
  const double statistic = explained / variance.value;
  const GuardedTest test{{statistic, 1, log_f_tail(statistic, 1, variance.df)},
                         target == NullModel::kRank ? LimitingTest::rank : LimitingTest::raw};
  return tabulate_residuals(target).guard_unequal_variances({test, test})[kProductTest];
}

GuardedTest SubsetTest::refit_binary_dosages(const SubsetTest& full, Interaction& result,
                                             const Execution& execution) const {
  const auto list_fixed = [&](const SubsetTest& test) {
    std::vector<Values> fixed;
    for (std::size_t v = 0; v < model_.fixed.size(); ++v)
      if (!is_call_effect(model_, design_, v)) fixed.push_back(model_.fixed[v]);
    fixed.insert(fixed.end(), test.extra_variables_.begin(), test.extra_variables_.end());
    return fixed;
  };
  const std::vector<Values> null_fixed = list_fixed(*this), fixed = list_fixed(full);
  const Values counts = get_complete_counts();
  // The baseline's log odds would keep an omitted variable as an offset.
  const Values start =
      null_fixed.size() < nuisance_.size() ? Values(counts.size()) : model_.log_odds;
  LogisticFit null_fit(model_.outcomes, counts, start, null_fixed, design_, execution);
  null_fit.optimize(0);
  LogisticFit fit(model_.outcomes, counts, null_fit.log_odds, fixed, design_, execution);
  const double effect = fit.optimize(0);
  result.product = test_deviance_drop(null_fit.deviance, fit.deviance);
  set_effect(result, effect, fit.compute_standard_error(0), invert_chi2_tail(kLogIntervalAlpha, 1));

  null_fit.optimize(design_.lower_order_end);
  fit.optimize(design_.lower_order_end);
  GuardedTest test = full.test_last_variable(0);
  for (const ClassicalTest& ratio :
       {result.product, test_deviance_drop(null_fit.deviance, fit.deviance)})
    test = take_larger_p(test, {ratio, LimitingTest::likelihood_ratio});
  return apply_binary_bounds({test, test}, null_fit.deviance)[kProductTest];
}

GuardedTest SubsetTest::refit_numeric_dosages(const SubsetTest& full, Interaction& result,
                                              const Execution& execution) const {
  const SubsetTest raw = design_.has_missing() && model_.relatedness.rank() == 0
                             ? full.drop_incomplete_rows(execution)
                             : full;
  SubsetTest classical = raw;
  std::vector<std::size_t>& nuisance = classical.nuisance_;
  nuisance.erase(std::remove_if(nuisance.begin(), nuisance.end(),
                                [&](std::size_t v) { return is_call_effect(model_, design_, v); }),
                 nuisance.end());
  const std::size_t end = nuisance.size();
  const SequentialFit fit =
      raw.moments_->fit(nuisance, design_, 0, model_.fixed.size() + NullModel::kRaw);
  const ResidualVariance variance = classical.estimate_variance(fit, end, NullModel::kRaw);
  if (variance.df < 1) return {};
  const double statistic = fit.sum_explained(end - 1, end) / variance.value;
  result.product = {statistic, 1, log_f_tail(statistic, 1, variance.df)};
  set_effect(result, model_.raw_unit * fit.solve_coefficients(end).back(),
             model_.raw_unit * std::sqrt(variance.value) / fit.get_pivot(end - 1),
             invert_f_tail(kLogIntervalAlpha, 1, variance.df));

  GuardedTest test =
      take_larger_p(raw.test_last_variable(NullModel::kRaw), {result.product, LimitingTest::raw});
  if (model_.has_heavy_tails) {
    std::vector<Values> variables = make_nonlinear_variables();
    variables.push_back(full.extra_variables_.back());
    const GuardedTest nonlinear = add_nuisance_variables(std::move(variables), execution)
                                      .test_last_variable(NullModel::kRank);
    if (nonlinear.log_p < test.log_p) test = nonlinear;
  }
  return take_larger_p(full.test_last_variable(NullModel::kRank), test);
}

void SubsetTest::refit_dosages(std::vector<Values> terms, TestedSubset& result,
                               const Execution& execution) const {
  if (terms.empty()) return;
  Values product = std::move(terms.back());
  terms.pop_back();
  const SubsetTest null = add_nuisance_variables(std::move(terms), execution);
  const SubsetTest full = null.add_nuisance_variables({std::move(product)}, execution);
  if (!(full.fit_target(0).get_pivot(full.nuisance_.size() - 1) > 0)) return;
  TestPair tests = result.tests;
  tests[kProductTest] = model_.is_binary() ? null.refit_binary_dosages(full, result, execution)
                                           : null.refit_numeric_dosages(full, result, execution);
  // On a 2 x 2 table of calls, the general test is the product test.
  if (tests[kGeneralTest].df <= 1) tests[kGeneralTest] = tests[kProductTest];
  result.set_tests(tests);
}

}  // namespace juntas::detail
