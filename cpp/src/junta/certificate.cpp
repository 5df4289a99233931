// Both bounds invert a binomial tail, as the Clopper-Pearson interval does.
#include "juntas/certificate.hpp"

#include <algorithm>
#include <cmath>

#include "common/distributions.hpp"
#include "common/require.hpp"

namespace juntas {
namespace {

// Above this count in both outcomes, the exact tail has too many terms, and Chernoff's bound is
// tight.
constexpr double kMaxExactCount = 1e8;
// Above this row count, a difference of log-gamma values loses too many digits.
constexpr double kMaxLogGammaRows = 1e6;

double compute_log_binomial(double rows, double count) {
  using detail::log_gamma;
  const double rest = rows - count;
  const double log_falling_factorial = rest < kMaxLogGammaRows
                                           ? log_gamma(rows + 1) - log_gamma(rest + 1)
                                           : count * (std::log(rows) - 1) -
                                                 (rest + 0.5) * std::log1p(-count / rows) +
                                                 (1 / rows - 1 / rest) / 12;
  return log_falling_factorial - log_gamma(count + 1);
}

// Returns ln P(X >= errors) if `is_upper_tail`, or else ln P(X <= errors), where X is
// Binomial(rows, rate) and 0 < rate < 1.
double compute_log_binomial_tail(double rows, double errors, double rate, bool is_upper_tail) {
  const double successes = rows - errors, observed = errors / rows;
  if (std::min(errors, successes) > kMaxExactCount) {
    if (is_upper_tail == (rate > observed)) return 0;
    return errors * std::log1p((rate - observed) / observed) +
           successes * std::log1p((observed - rate) / (1 - observed));
  }
  // Sum the ratios of the tail's terms to P(X = errors).
  const double odds = is_upper_tail ? rate / (1 - rate) : (1 - rate) / rate;
  const double remaining = is_upper_tail ? successes : errors;
  const double other = is_upper_tail ? errors : successes;
  double sum = 1, term = 1;
  for (double step = 0; step < remaining && term > 1e-17 * sum; ++step)
    sum += term *= odds * (remaining - step) / (other + step + 1);
  return compute_log_binomial(rows, std::min(errors, successes)) + errors * std::log(rate) +
         successes * std::log1p(-rate) + std::log(sum);
}

// Bisects [low, 1] for the rate at which the tail equals `log_risk`, and rounds it conservatively.
double invert_binomial_tail(double rows, double errors, double log_risk, bool is_upper_tail,
                            double low) {
  double high = 1;
  for (double rate = (low + high) / 2; low < rate && rate < high; rate = (low + high) / 2) {
    const bool is_plausible =
        compute_log_binomial_tail(rows, errors, rate, is_upper_tail) > log_risk;
    (is_plausible == is_upper_tail ? high : low) = rate;
  }
  return is_upper_tail ? low : high;
}

void check_bound_arguments(double rows, double errors, double delta) {
  detail::require_argument(rows >= 1 && std::isfinite(rows), "rows=", rows,
                           "; expected at least 1");
  detail::require_argument(errors >= 0 && errors <= rows, "errors=", errors,
                           "; expected 0 to rows=", rows);
  detail::require_argument(delta > 0 && delta < 1, "delta=", delta, "; expected a value in (0, 1)");
}

}  // namespace

double compute_error_upper_bound(double rows, double errors, double log_model_count, double delta) {
  check_bound_arguments(rows, errors, delta);
  detail::require_argument(log_model_count >= 0, "log_model_count=", log_model_count,
                           "; expected at least 0");
  return invert_binomial_tail(rows, errors, std::log(delta) - log_model_count, false,
                              errors / rows);
}

// The best candidate has at least `min_errors` training errors, so no union bound is needed.
double compute_error_lower_bound(double rows, double min_errors, double delta) {
  check_bound_arguments(rows, min_errors, delta);
  return min_errors == 0 ? 0 : invert_binomial_tail(rows, min_errors, std::log(delta), true, 0);
}

}  // namespace juntas
