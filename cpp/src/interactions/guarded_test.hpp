// The p-values of a subset, and the rules that combine and correct them.
#pragma once

#include <array>
#include <cmath>

#include "juntas/interactions.hpp"

namespace juntas::detail {

// A test whose `log_p` is the maximum over several guard tests of the same terms.
struct GuardedTest : ClassicalTest {
  // Raises `log_p` to `corrected_log_p`. `cause` becomes the limiting test if it raises the p-value
  // more than tenfold.
  void apply_correction(double corrected_log_p, LimitingTest cause);

  LimitingTest limited_by = LimitingTest::none;
};

enum TestIndex { kProductTest, kGeneralTest };
using TestPair = std::array<GuardedTest, 2>;

// Returns `tests`, with each p-value raised to that of the corresponding one of `guards`.
TestPair take_larger_p(TestPair tests, const TestPair& guards);
GuardedTest take_larger_p(GuardedTest test, const GuardedTest& guard);

inline const double kLogIntervalAlpha = std::log(0.05);
// `critical_statistic` is the chi2 or F quantile of the confidence interval.
void set_effect(Interaction& result, double effect, double standard_error,
                double critical_statistic);

// Returns the log of twice the smaller p-value, or of the general one if the tests are identical.
double combine_log_p(const TestPair& tests);

// Replaces each chi2 by (sqrt(chi2) - sqrt(phantom_statistic))^2.
TestPair correct_for_linkage(TestPair tests, double phantom_statistic);
// Replaces each chi2 by chi2 / inflation.
TestPair correct_for_inflation(TestPair tests, double inflation);

// An Interaction with the guarded tests behind its p-value.
struct TestedSubset : Interaction {
  // Sets `tests`, `log_p`, `is_by_product` and `limited_by`.
  void set_tests(const TestPair& guarded);

  TestPair tests;
};

}  // namespace juntas::detail
