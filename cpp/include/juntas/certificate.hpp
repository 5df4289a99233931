// Bounds on true error rates, for rows drawn independently from one distribution.
#pragma once

namespace juntas {

/// Returns an upper bound on the true error rate of a model with `errors` training errors. It holds
/// with probability 1 - `delta` for all of exp(`log_model_count`) candidate models at once.
double compute_error_upper_bound(double rows, double errors, double log_model_count, double delta);

/// Returns a lower bound on the true error rate of every candidate model, given that none has fewer
/// than `min_errors` training errors. It holds with probability 1 - `delta`.
double compute_error_lower_bound(double rows, double min_errors, double delta);

}  // namespace juntas
