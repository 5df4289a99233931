#include "interactions/subset_test.hpp"

#include <algorithm>
#include <cmath>

#include "common/distributions.hpp"
#include "interactions/confounders.hpp"
#include "interactions/logistic.hpp"
#include "polynomial/eigen.hpp"

namespace juntas::detail {
namespace {

// The lower-order terms separate the classes if they leave less deviance than this.
constexpr double kSeparationDeviance = 1e-3;
// The conditions of is_raw_scale_decisive(): the partial R^2 of the interaction, the effective
// number of rows that carry it, and the p-value of Bartlett's test for equal variances.
constexpr double kMinDecisiveRSquared = 0.5, kMinDecisiveRows = 10, kMinBartlettP = 1e-3;
// The same R^2 before the refit, when incomplete rows can still dilute it.
constexpr double kMinScreenedRSquared = 0.1;

// Returns the log probability that a permutation assigns the cases to exactly their rows, or to
// exactly the others. With few rows or cases, the chi2 tail falls below this bound.
double compute_permutation_bound(const NullModel& model) {
  const double n = model.total_count, case_count = model.count_minority_rows();
  return std::min(0.0, std::log(2) + log_gamma(case_count + 1) + log_gamma(n - case_count + 1) -
                           log_gamma(n + 1));
}

double compute_partial_r_squared(const SequentialFit& fit, const CellDesign& design) {
  const TermRange terms(fit, design);
  return fit.sum_explained(terms.first, fit.size()) /
         std::max(fit.compute_rss(terms.first), kMinRelativeVariance * fit.compute_rss(0));
}

TestPair take_smaller_p(TestPair tests, const TestPair& alternatives) {
  for (const int t : {kProductTest, kGeneralTest}) {
    if (!(alternatives[t].log_p < tests[t].log_p)) continue;
    tests[t].log_p = alternatives[t].log_p;
    tests[t].limited_by = alternatives[t].limited_by;
  }
  return tests;
}

}  // namespace

SubsetTest::SubsetTest(const NullModel& model, const CellDesign& design, Moments moments,
                       Matrix cell_sums)
    : model_(model),
      design_(design),
      moments_(std::make_shared<Moments>(std::move(moments))),
      cell_sums_(std::make_shared<Matrix>(std::move(cell_sums))),
      nuisance_(make_index_range(model.fixed.size())) {}

std::vector<SubsetTest> SubsetTest::create_batch(const NullModel& model,
                                                 const std::vector<CellDesign>& designs) {
  const std::vector<CellRowIndex> indices(designs.begin(), designs.end());
  const BandedMatrix<double>& statistics = model.row_statistics;
  std::vector<Matrix> sums;
  for (const CellDesign& design : designs)
    sums.emplace_back(statistics.band_count() * statistics.kWidth, design.cell_count);
  // Sum the largest cell too: deriving it by subtraction would lose its precision to an outlier.
  statistics.sum_cells(indices, false, [&](std::size_t d, std::size_t first, Matrix& block) {
    map_to_eigen(sums[d]).middleRows(first, block.rows()) = map_to_eigen(block);
  });
  std::vector<Moments> moments;
  for (const Matrix& cell_sums : sums) {
    const std::size_t cell_count = cell_sums.columns();
    moments.push_back(
        {copy_matrix(model.gram), copy_matrix(cell_sums), Matrix(cell_count, cell_count)});
    for (std::size_t cell = 0; cell < cell_count; ++cell)
      moments.back().cell_cell(cell, cell) =
          cell_sums(model.variable_count() + NullModel::kWeightColumn, cell);
  }
  model.relatedness.subtract_cell_products(indices, moments);
  std::vector<SubsetTest> tests;
  for (std::size_t d = 0; d < designs.size(); ++d)
    tests.push_back({model, designs[d], std::move(moments[d]), std::move(sums[d])});
  return tests;
}

SubsetTest SubsetTest::add_nuisance_variables(std::vector<Values> variables,
                                              const Execution& execution) const {
  SubsetTest test = *this;
  if (variables.empty()) return test;
  const std::size_t first = list_variables().size(), end = first + variables.size();
  for (Values& variable : variables) test.extra_variables_.push_back(std::move(variable));
  const std::vector<const Values*> all_variables = test.list_variables();
  const std::vector<Values> products =
      model_.apply_precision({all_variables.begin() + first, all_variables.end()}, execution);

  Moments moments{Matrix(end, end), Matrix(end, design_.cell_count),
                  copy_matrix(moments_->cell_cell)};
  map_to_eigen(moments.variables).topLeftCorner(first, first) = map_to_eigen(moments_->variables);
  map_to_eigen(moments.cell_variable).topRows(first) =
      map_to_eigen(moments_->cell_variable).topRows(first);
  for (std::size_t v = first; v < end; ++v) {
    const Values& product = products[v - first];
    for (std::size_t other = 0; other <= v; ++other)
      moments.variables(v, other) = map_to_eigen(product).dot(map_to_eigen(*all_variables[other]));
    for (std::size_t row = 0; row < product.size(); ++row)
      moments.cell_variable(v, design_.row_cells[row]) += product[row];
    test.nuisance_.push_back(v);
  }
  test.moments_ = std::make_shared<Moments>(std::move(moments));
  return test;
}

// Valid only without kinship.
SubsetTest SubsetTest::drop_incomplete_rows(const Execution& execution) const {
  SubsetTest test = *this;
  test.has_only_complete_rows_ = true;
  test.moments_ = std::make_shared<Moments>(
      compute_weighted_moments(list_variables(), get_complete_counts(), design_, execution));
  return test;
}

std::vector<const Values*> SubsetTest::list_variables() const {
  std::vector<const Values*> variables = model_.list_variables();
  for (const Values& variable : extra_variables_) variables.push_back(&variable);
  return variables;
}

Values SubsetTest::get_complete_counts() const {
  Values counts = model_.counts;
  for (std::size_t row = 0; row < counts.size(); ++row)
    if (!design_.is_complete(row)) counts[row] = 0;
  return counts;
}

ResidualTable SubsetTest::tabulate_residuals(std::size_t target) const {
  return {model_, design_, *cell_sums_, target};
}

SequentialFit SubsetTest::fit_target(std::size_t target) const {
  return moments_->fit(nuisance_, design_, design_.terms.size(), model_.fixed.size() + target,
                       has_only_complete_rows_ ? nullptr : &*model_.fixed_fit);
}

Values SubsetTest::predict_rows(const SequentialFit& fit, std::size_t term_count) const {
  const Values coefficients = fit.solve_coefficients(nuisance_.size() + term_count);
  const Values cell_values =
      design_.evaluate_terms(coefficients.data() + nuisance_.size(), term_count);
  Values fitted(model_.row_count());
  add_linear_combination(model_.fixed, coefficients, 1, fitted);
  add_linear_combination(extra_variables_,
                         Values(coefficients.begin() + model_.fixed.size(), coefficients.end()), 1,
                         fitted);
  for (std::size_t row = 0; row < fitted.size(); ++row)
    fitted[row] += cell_values[design_.row_cells[row]];
  return fitted;
}

// Estimates the variance of the rows that are complete in the subset's columns, under the model
// with the first `end` variables. It differs from the pooled variance if missingness depends on the
// target, as in selective genotyping.
SubsetTest::ResidualVariance SubsetTest::estimate_variance(const SequentialFit& fit,
                                                           std::size_t end,
                                                           std::size_t target) const {
  const double rss = std::max(fit.compute_rss(end), kMinRelativeVariance * fit.compute_rss(0));
  const double rank = fit.count_rank(0, end), total_count = model_.total_count;
  if (!design_.has_missing()) return {rss / (total_count - rank), total_count - rank};
  const ResidualTable table = tabulate_residuals(target);
  const double complete_count = table.count_complete_rows();
  if (has_only_complete_rows_) return {rss / (complete_count - rank), complete_count - rank};
  // The nuisance variables are fitted to all rows. Attribute their degrees of freedom to the
  // complete rows, which is conservative, but leave those at least half of theirs.
  const double nuisance_df = fit.count_rank(0, nuisance_.size());
  const double complete_df = std::max(complete_count - nuisance_df, complete_count / 2);
  const double ratio = table.estimate_complete_variance_ratio() *
                       ((total_count - nuisance_df) / total_count) / (complete_df / complete_count);
  // The indicator of the incomplete cell takes no degree of freedom from the complete rows.
  return {ratio * rss / (total_count - rank),
          std::min(total_count - rank, complete_df - (rank - nuisance_df - 1))};
}

TestPair SubsetTest::run_score_tests() const {
  const SequentialFit fit = fit_target(0);
  const TermRange terms(fit, design_);
  TestPair tests;
  for (const int t : {kProductTest, kGeneralTest}) {
    const double statistic = fit.sum_explained(terms.first, terms.ends[t]) / model_.dispersion;
    const int df = fit.count_rank(terms.first, terms.ends[t]);
    tests[t] = {{statistic, df, log_chi2_tail(statistic, df)}, LimitingTest::score};
  }
  return tests;
}

TestPair SubsetTest::run_f_tests(const SequentialFit& fit, std::size_t target) const {
  const TermRange terms(fit, design_);
  TestPair tests;
  for (const int t : {kProductTest, kGeneralTest}) {
    const int df = fit.count_rank(terms.first, terms.ends[t]);
    if (df == 0) continue;
    const ResidualVariance variance = estimate_variance(fit, terms.ends[t], target);
    if (variance.df < 1) continue;
    const double statistic = fit.sum_explained(terms.first, terms.ends[t]) / df / variance.value;
    tests[t] = {{statistic, df, log_f_tail(statistic, df, variance.df)},
                target == NullModel::kRank ? LimitingTest::rank : LimitingTest::raw};
  }
  return tests;
}

TestPair SubsetTest::run_guarded_f_tests(const SequentialFit& fit, std::size_t target) const {
  return tabulate_residuals(target).guard_unequal_variances(run_f_tests(fit, target));
}

TestPair SubsetTest::compute_lower_bounds() const {
  if (model_.is_binary()) return run_score_tests();
  const TestPair tests = run_guarded_f_tests(fit_target(NullModel::kRank), NullModel::kRank);
  const SequentialFit raw_fit = fit_target(NullModel::kRaw);
  if (!(compute_partial_r_squared(raw_fit, design_) >= kMinScreenedRSquared)) return tests;
  return take_smaller_p(tests, run_guarded_f_tests(raw_fit, NullModel::kRaw));
}

ClassicalTest SubsetTest::compute_unguarded_test() const {
  if (model_.is_binary()) return run_score_tests()[kGeneralTest];
  ClassicalTest test = run_f_tests(fit_target(NullModel::kRank), NullModel::kRank)[kGeneralTest];
  test.statistic *= test.df;
  return test;
}

// Returns the square and cube of the lower-order fit of the normal scores. As nuisance variables,
// they account for a trait that is additive on another scale.
std::vector<Values> SubsetTest::make_nonlinear_variables() const {
  Values square = predict_rows(fit_target(NullModel::kRank), design_.lower_order_end);
  Values cube = square;
  for (std::size_t row = 0; row < square.size(); ++row) {
    square[row] *= square[row];
    cube[row] *= square[row];
  }
  return {std::move(square), std::move(cube)};
}

TestPair SubsetTest::run_nonlinear_rank_tests(const Execution& execution) const {
  const SubsetTest test = add_nuisance_variables(make_nonlinear_variables(), execution);
  return test.run_guarded_f_tests(test.fit_target(NullModel::kRank), NullModel::kRank);
}

// Ranking discards most of the evidence for an effect that is far larger than the noise. The raw
// test alone counts if the interaction explains most of the remaining variance, rests on many rows
// rather than on outliers, and leaves equal variances in all cells. A trait that is additive on
// another scale, noise included, fails the last condition.
bool SubsetTest::is_raw_scale_decisive(const SequentialFit& raw_fit) const {
  if (!(compute_partial_r_squared(raw_fit, design_) >= kMinScreenedRSquared)) return false;
  const Values lower_order = predict_rows(raw_fit, design_.lower_order_end);
  const Values saturated = predict_rows(raw_fit, design_.terms.size());
  const Values counts = get_complete_counts();
  Values cell_df(design_.cell_count, -1), cell_rss(design_.cell_count);
  double effect_squares = 0, effect_fourth_powers = 0;
  for (std::size_t row = 0; row < counts.size(); ++row) {
    const double effect = saturated[row] - lower_order[row];
    const double residual = model_.targets[NullModel::kRaw][row] - saturated[row];
    effect_squares += counts[row] * effect * effect;
    effect_fourth_powers += counts[row] * effect * effect * effect * effect;
    cell_df[design_.row_cells[row]] += counts[row];
    cell_rss[design_.row_cells[row]] += counts[row] * residual * residual;
  }
  const double rss = map_to_eigen(cell_rss).sum();
  if (effect_squares < kMinDecisiveRSquared * (effect_squares + rss) ||
      effect_squares * effect_squares < kMinDecisiveRows * effect_fourth_powers)
    return false;
  if (rss < kMinRelativeVariance * effect_squares) return true;

  double total_df = 0, total_rss = 0, log_variance_sum = 0, group_count = 0;
  for (std::size_t cell = 0; cell < design_.cell_count; ++cell) {
    if (cell_df[cell] < 3) continue;  // Bartlett's chi2 approximation needs a few rows per group
    total_df += cell_df[cell];
    total_rss += cell_rss[cell];
    log_variance_sum += cell_df[cell] * std::log(std::max(cell_rss[cell], 1e-300) / cell_df[cell]);
    ++group_count;
  }
  if (group_count < 2 || !(total_rss > 0)) return false;
  const double bartlett = total_df * std::log(total_rss / total_df) - log_variance_sum;
  return log_chi2_tail(std::max(0.0, bartlett), group_count - 1) > std::log(kMinBartlettP);
}

TestPair SubsetTest::refit_binary(Interaction& result, const Execution& execution) const {
  TestPair tests = run_score_tests();
  std::vector<Values> extended;
  if (!extra_variables_.empty()) {
    extended = model_.fixed;
    extended.insert(extended.end(), extra_variables_.begin(), extra_variables_.end());
  }
  LogisticFit fit(model_.outcomes, get_complete_counts(), model_.log_odds,
                  extended.empty() ? model_.fixed : extended, design_, execution);
  fit.optimize(design_.lower_order_end);
  const double null_deviance = fit.deviance;
  const auto test_likelihood_ratio = [&](int df) -> ClassicalTest {
    const double statistic = std::max(0.0, null_deviance - fit.deviance);
    return {statistic, df, log_chi2_tail(statistic, df)};
  };
  if (tests[kProductTest].df > 0) {
    const double effect = fit.optimize(design_.product_end);
    result.product = test_likelihood_ratio(1);
    set_effect(result, effect, fit.compute_standard_error(design_.product_end),
               invert_chi2_tail(kLogIntervalAlpha, 1));
  }
  if (tests[kGeneralTest].df > tests[kProductTest].df) fit.optimize(design_.terms.size());
  if (tests[kGeneralTest].df > 0) result.general = test_likelihood_ratio(tests[kGeneralTest].df);

  tests = take_larger_p(tests, {{{result.product, LimitingTest::likelihood_ratio},
                                 {result.general, LimitingTest::likelihood_ratio}}});
  return apply_binary_bounds(tests, null_deviance);
}

TestPair SubsetTest::apply_binary_bounds(TestPair tests, double null_deviance) const {
  const GuardedTest bound{{0, 0, compute_permutation_bound(model_)}, LimitingTest::permutation};
  tests = take_larger_p(tests, {bound, bound});
  if (null_deviance < kSeparationDeviance)
    for (GuardedTest& test : tests) test = {{0, test.df, 0}, LimitingTest::separation};
  return tests;
}

TestPair SubsetTest::refit_numeric(Interaction& result, const Execution& execution) const {
  // Under kinship, dropping rows needs a new factorization, so incomplete rows keep their own cell.
  const SubsetTest raw = design_.has_missing() && model_.relatedness.rank() == 0
                             ? drop_incomplete_rows(execution)
                             : *this;
  const SequentialFit raw_fit = raw.fit_target(NullModel::kRaw);
  const TestPair classical = raw.run_f_tests(raw_fit, NullModel::kRaw);
  result.product = classical[kProductTest];
  result.general = classical[kGeneralTest];
  if (result.product.df > 0) {
    const std::size_t end = TermRange(raw_fit, design_).ends[kProductTest];
    const ResidualVariance variance = raw.estimate_variance(raw_fit, end, NullModel::kRaw);
    set_effect(result, model_.raw_unit * raw_fit.solve_coefficients(end).back(),
               model_.raw_unit * std::sqrt(variance.value) / raw_fit.get_pivot(end - 1),
               invert_f_tail(kLogIntervalAlpha, 1, variance.df));
  }

  TestPair tests = tabulate_residuals(NullModel::kRaw).guard_unequal_variances(classical);
  if (raw.is_raw_scale_decisive(raw_fit)) return tests;
  if (model_.has_heavy_tails) tests = take_smaller_p(tests, run_nonlinear_rank_tests(execution));
  return take_larger_p(run_guarded_f_tests(fit_target(NullModel::kRank), NullModel::kRank), tests);
}

TestedSubset SubsetTest::refit(const Execution& execution, std::vector<Values> dosage_terms) const {
  TestedSubset result;
  set_effect(result, NAN, NAN, NAN);
  for (std::size_t row = 0; row < model_.row_count(); ++row)
    result.rows += design_.is_complete(row);
  if (design_.complete_cell_count == 0) return result;
  const SubsetTest adjusted =
      add_nuisance_variables(make_confounder_products(model_, design_, execution), execution);
  const TestPair tests = model_.is_binary() ? adjusted.refit_binary(result, execution)
                                            : adjusted.refit_numeric(result, execution);
  result.set_tests(take_larger_p(tests, compute_lower_bounds()));
  adjusted.refit_dosages(std::move(dosage_terms), result, execution);
  return result;
}

}  // namespace juntas::detail
