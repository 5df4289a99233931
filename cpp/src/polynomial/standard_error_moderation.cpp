// An estimated standard error omits the model's misfit, and is itself noisy if it comes from few
// replicates. Both make the rows' variances more equal than the errors imply. So the variances are
// modelled as scale * (error^2 + tau * g) / (1 + tau), where g is the geometric mean of the squared
// errors and scale >= 1. Residuals that are smaller than the errors then never favour tau > 0.
#include <algorithm>
#include <cmath>

#include "common/require.hpp"
#include "juntas/regression.hpp"

namespace juntas {
namespace {

// A few tiny errors are too rare for the likelihood to reject. So each error is at least a fraction
// of the one at this rank, or at the first decile if that is lower.
constexpr std::size_t kErrorFloorRank = 10;
constexpr double kErrorFloorFraction = 1.0 / 3;
constexpr double kMinTauExponent = -6, kMaxTauExponent = 4, kTauExponentStep = 0.25;
// The likelihood-ratio statistic at which tau = 0 is rejected.
constexpr double kMinDevianceGain = 4;

struct VarianceModel {
  double tau = 0, scale = 1, deviance = 0;
  double moderate_variances(double variance) const { return (variance + tau) / (1 + tau); }
};

VarianceModel fit_variance_scale(double tau, const std::vector<double>& variances,
                                 const std::vector<double>& squared_residuals) {
  VarianceModel model{tau};
  double chi_square = 0;
  for (std::size_t i = 0; i < variances.size(); ++i) {
    chi_square += squared_residuals[i] / model.moderate_variances(variances[i]);
    model.deviance += std::log(model.moderate_variances(variances[i]));
  }
  const auto count = static_cast<double>(variances.size());
  if (chi_square > count) model.scale = chi_square / count;
  model.deviance += count * std::log(model.scale) + chi_square / model.scale;
  return model;
}

}  // namespace

std::vector<double> moderate_standard_errors(std::vector<double> errors,
                                             const std::vector<double>& residuals) {
  const std::size_t count = errors.size();
  detail::require_argument(residuals.size() == count, "residuals has ", residuals.size(),
                           " values; expected ", count, ", one per error");
  for (const double error : errors)
    detail::require_argument(error > 0 && std::isfinite(error), "errors contains ", error,
                             "; expected finite, positive values");
  if (count < 2) return errors;
  std::vector<double> sorted = errors;
  const auto floor = sorted.begin() + std::clamp<std::size_t>(count / 10, 1, kErrorFloorRank);
  std::nth_element(sorted.begin(), floor, sorted.end());
  double log_sum = 0;
  for (double& error : errors) {
    error = std::max(error, kErrorFloorFraction * *floor);
    log_sum += std::log(error);
  }

  const double unit = std::exp(log_sum / static_cast<double>(count));
  std::vector<double> variances, squared_residuals;
  double mean_variance = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const double variance = std::pow(errors[i] / unit, 2);
    mean_variance += variance / static_cast<double>(count);
    if (std::isnan(residuals[i])) continue;
    variances.push_back(variance);
    squared_residuals.push_back(std::pow(residuals[i] / unit, 2));
  }
  VarianceModel best = fit_variance_scale(0, variances, squared_residuals);
  best.deviance -= kMinDevianceGain;
  for (double exponent = kMinTauExponent; exponent <= kMaxTauExponent;
       exponent += kTauExponentStep) {
    const VarianceModel model =
        fit_variance_scale(std::pow(10, exponent), variances, squared_residuals);
    if (model.deviance < best.deviance) best = model;
  }
  if (best.tau == 0) return errors;
  // The result is a lower bound on the noise, so its mean variance must not exceed the input's.
  const double scale = std::min(best.scale, mean_variance / best.moderate_variances(mean_variance));
  for (double& error : errors)
    error = unit * std::sqrt(scale * best.moderate_variances(std::pow(error / unit, 2)));
  return errors;
}

}  // namespace juntas
