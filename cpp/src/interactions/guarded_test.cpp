#include "interactions/guarded_test.hpp"

#include <algorithm>
#include <cmath>

#include "common/distributions.hpp"

namespace juntas::detail {

void GuardedTest::apply_correction(double corrected_log_p, LimitingTest cause) {
  if (corrected_log_p > log_p + std::log(10)) limited_by = cause;
  log_p = std::max(log_p, corrected_log_p);
}

GuardedTest take_larger_p(GuardedTest test, const GuardedTest& guard) {
  // The tolerance keeps rounding errors from choosing the limiting test.
  if (guard.log_p > test.log_p * (1 - 1e-6) + 1e-6) test.limited_by = guard.limited_by;
  test.log_p = std::max(test.log_p, guard.log_p);
  return test;
}

TestPair take_larger_p(TestPair tests, const TestPair& guards) {
  for (const int t : {kProductTest, kGeneralTest}) tests[t] = take_larger_p(tests[t], guards[t]);
  return tests;
}

void set_effect(Interaction& result, double effect, double standard_error,
                double critical_statistic) {
  const double half_width = std::sqrt(critical_statistic) * standard_error;
  result.effect = effect;
  result.standard_error = standard_error;
  result.effect_low = effect - half_width;
  result.effect_high = effect + half_width;
}

double combine_log_p(const TestPair& tests) {
  const auto& [product, general] = tests;
  if (product.df == 0 || general.df <= 1) return general.log_p;
  return std::min(0.0, std::log(2.0) + std::min(product.log_p, general.log_p));
}

TestPair correct_for_linkage(TestPair tests, double phantom_statistic) {
  if (phantom_statistic == 0) return tests;
  for (GuardedTest& test : tests) {
    const double z =
        std::sqrt(invert_chi2_tail(test.log_p, test.df)) - std::sqrt(phantom_statistic);
    test.apply_correction(z > 0 ? log_chi2_tail(z * z, test.df) : 0, LimitingTest::linkage);
  }
  return tests;
}

TestPair correct_for_inflation(TestPair tests, double inflation) {
  if (inflation == 1) return tests;
  for (GuardedTest& test : tests) {
    const double statistic = invert_chi2_tail(test.log_p, test.df) / inflation;
    test.apply_correction(statistic > 0 ? log_chi2_tail(statistic, test.df) : 0,
                          LimitingTest::inflation);
  }
  return tests;
}

void TestedSubset::set_tests(const TestPair& guarded) {
  tests = guarded;
  log_p = combine_log_p(tests);
  const auto& [product_test, general_test] = tests;
  is_by_product =
      product_test.df > 0 && (general_test.df == 1 || product_test.log_p <= general_test.log_p);
  const GuardedTest& reported = is_by_product ? product_test : general_test;
  limited_by = reported.df > 0 || reported.limited_by == LimitingTest::separation
                   ? reported.limited_by
                   : LimitingTest::none;
}

}  // namespace juntas::detail
