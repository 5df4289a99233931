// The product and general tests of one subset against a null model.
//
// Each is repeated by several guard tests of the same terms, and the largest p-value counts:
//
// - Two classes: the score test accounts for kinship, but is anticonservative if cases are rare.
//   The likelihood ratio test has the opposite properties.
// - A numeric target: the F test of the normal scores is robust to skew and outliers. But ranking
//   distorts a trait that is additive with skewed noise, so the raw values must pass too. If those
//   are heavy-tailed, and so have little power, the normal scores may instead pass with the square
//   and cube of the additive fit in the model. Every F test is repeated with a variance for each
//   cell. The raw test alone counts if is_raw_scale_decisive().
#pragma once

#include <memory>

#include "interactions/residual_table.hpp"

namespace juntas::detail {

class SubsetTest {
 public:
  // Sums the model's rows over the cells of each design. The arguments must outlive the tests.
  static std::vector<SubsetTest> create_batch(const NullModel& model,
                                              const std::vector<CellDesign>& designs);

  // Returns lower bounds on the p-values of refit(), without another pass over the rows.
  TestPair compute_lower_bounds() const;
  // Returns the general test without guards, with its statistic on the chi2 scale.
  ClassicalTest compute_unguarded_test() const;
  // Returns the products of the dosages over all subsets of `columns`, ending with the full one, or
  // nothing if no dosage is fractional.
  std::vector<Values> make_dosage_terms(const Predictors& predictors,
                                        const std::vector<int>& columns) const;
  // Sets every field but the columns, the significance and the proxies.
  TestedSubset refit(const Execution& execution, std::vector<Values> dosage_terms = {}) const;

 private:
  struct ResidualVariance {
    double value, df;
  };

  SubsetTest(const NullModel& model, const CellDesign& design, Moments moments, Matrix cell_sums);

  // These two return a modified copy of the test.
  SubsetTest add_nuisance_variables(std::vector<Values> variables,
                                    const Execution& execution) const;
  SubsetTest drop_incomplete_rows(const Execution& execution) const;

  std::vector<const Values*> list_variables() const;
  Values get_complete_counts() const;
  ResidualTable tabulate_residuals(std::size_t target) const;
  SequentialFit fit_target(std::size_t target) const;
  // Returns the fitted values of the nuisance variables and the first `term_count` terms.
  Values predict_rows(const SequentialFit& fit, std::size_t term_count) const;
  ResidualVariance estimate_variance(const SequentialFit& fit, std::size_t end,
                                     std::size_t target) const;

  TestPair run_score_tests() const;
  TestPair run_f_tests(const SequentialFit& fit, std::size_t target) const;
  TestPair run_guarded_f_tests(const SequentialFit& fit, std::size_t target) const;
  std::vector<Values> make_nonlinear_variables() const;
  TestPair run_nonlinear_rank_tests(const Execution& execution) const;
  bool is_raw_scale_decisive(const SequentialFit& raw_fit) const;
  TestPair apply_binary_bounds(TestPair tests, double null_deviance) const;
  TestPair refit_binary(Interaction& result, const Execution& execution) const;
  TestPair refit_numeric(Interaction& result, const Execution& execution) const;

  // In dosage_refit.cpp. `full` is this test with the full product as its last nuisance variable.
  GuardedTest test_last_variable(std::size_t target) const;
  GuardedTest refit_binary_dosages(const SubsetTest& full, Interaction& result,
                                   const Execution& execution) const;
  GuardedTest refit_numeric_dosages(const SubsetTest& full, Interaction& result,
                                    const Execution& execution) const;
  void refit_dosages(std::vector<Values> terms, TestedSubset& result,
                     const Execution& execution) const;

  const NullModel& model_;
  const CellDesign& design_;
  std::shared_ptr<const Moments> moments_;   // of list_variables()
  std::shared_ptr<const Matrix> cell_sums_;  // of NullModel::row_statistics, one column per cell
  std::vector<Values> extra_variables_;      // they follow the model's variables
  std::vector<std::size_t> nuisance_;        // the indices of the fixed and extra variables
  bool has_only_complete_rows_ = false;      // set by drop_incomplete_rows()
};

}  // namespace juntas::detail
