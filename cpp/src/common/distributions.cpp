// The series and continued fractions are 6.5.29, 6.5.31 and 26.5.8 of Abramowitz and Stegun.
#include "common/distributions.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace juntas::detail {
namespace {

constexpr double kPrecision = 1e-15, kTiny = 1e-300;
constexpr int kMaxTerms = 100'000;

// first + a1 / (b1 + a2 / (b2 + ...)) by Lentz's method, where term(i) gives a_i and b_i.
template <class Term>
double evaluate_continued_fraction(double first, Term term) {
  const auto avoid_zero = [](double x) { return std::abs(x) < kTiny ? kTiny : x; };
  double value = avoid_zero(first), numerator_ratio = value, denominator_ratio = 0;
  for (int i = 1; i < kMaxTerms; ++i) {
    const auto [a, b] = term(i);
    denominator_ratio = 1 / avoid_zero(b + a * denominator_ratio);
    numerator_ratio = avoid_zero(b + a / numerator_ratio);
    value *= numerator_ratio * denominator_ratio;
    if (std::abs(numerator_ratio * denominator_ratio - 1) < kPrecision) break;
  }
  return value;
}

// The logarithm of the regularized incomplete beta function I_x(a, b), for x below about a / (a +
// b). `complement` is 1 - x.
double log_incomplete_beta(double x, double complement, double a, double b) {
  const double fraction = evaluate_continued_fraction(1, [&](int i) {
    const double m = i / 2, numerator = i % 2 ? -(a + m) * (a + b + m) : m * (b - m);
    return std::pair(numerator * x / ((a + i - 1) * (a + i)), 1.0);
  });
  return a * std::log(x) + b * std::log(complement) + log_gamma(a + b) - log_gamma(a) -
         log_gamma(b) - std::log(a * fraction);
}

template <class LogTail>
double invert_tail(double target_log_tail, LogTail log_tail) {
  double low = 0, high = 1;
  for (; log_tail(high) > target_log_tail && high < 1e300; high *= 2) low = high;
  for (int step = 0; step < 40; ++step) {
    const double middle = (low + high) / 2;
    (log_tail(middle) > target_log_tail ? low : high) = middle;
  }
  return low;
}

}  // namespace

// Stirling's series.
double log_gamma(double x) {
  constexpr double kLogSqrtTwoPi = 0.9189385332046728;
  double shifted = 1;
  for (; x < 10; ++x) shifted *= x;
  const double r = 1 / (x * x);
  const double series = (1.0 / 12 - r * (1.0 / 360 - r * (1.0 / 1260 - r / 1680))) / x;
  return (x - 0.5) * std::log(x) - x + kLogSqrtTwoPi + series -
         (shifted == 1 ? 0 : std::log(shifted));
}

double log_chi2_tail(double statistic, double df) {
  if (!(statistic > 0) || df <= 0) return 0;
  const double a = df / 2, x = statistic / 2, log_prefactor = a * std::log(x) - x - log_gamma(a);
  if (x >= a + 1)
    return log_prefactor - std::log(evaluate_continued_fraction(x + 1 - a, [&](int i) {
             return std::pair(i * (a - i), x + 1 - a + 2 * i);
           }));
  double sum = 0;
  for (double term = 1 / a, next = a + 1; term > kPrecision * sum; term *= x / next++) sum += term;
  return std::log1p(-std::exp(log_prefactor) * sum);
}

double log_f_tail(double statistic, double df, double residual_df) {
  if (!(statistic > 0) || df <= 0 || residual_df <= 0) return 0;
  const double denominator = residual_df + df * statistic, a = residual_df / 2, b = df / 2;
  const double x = residual_df / denominator, complement = df * statistic / denominator;
  return x < (a + 1) / (a + b + 2)
             ? log_incomplete_beta(x, complement, a, b)
             : std::log1p(-std::exp(log_incomplete_beta(complement, x, b, a)));
}

double invert_chi2_tail(double log_tail, double df) {
  return invert_tail(log_tail, [&](double statistic) { return log_chi2_tail(statistic, df); });
}

double invert_f_tail(double log_tail, double df, double residual_df) {
  return invert_tail(log_tail,
                     [&](double statistic) { return log_f_tail(statistic, df, residual_df); });
}

}  // namespace juntas::detail
