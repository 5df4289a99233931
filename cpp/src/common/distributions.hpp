// Upper-tail probabilities for p-values. They are returned as logarithms, because the p-value of a
// strong effect underflows a double.
#pragma once

namespace juntas::detail {

// Requires x > 0. Replaces std::lgamma, which writes a global variable and is not thread-safe.
double log_gamma(double x);

double log_chi2_tail(double statistic, double df);
double log_f_tail(double statistic, double df, double residual_df);

// Inverses of the two functions above, by bisection. The result is rounded down.
double invert_chi2_tail(double log_tail, double df);
double invert_f_tail(double log_tail, double df, double residual_df);

}  // namespace juntas::detail
