#include "sum/random_effects.hpp"

#include <algorithm>
#include <cmath>

namespace juntas::detail {
namespace {

// A label's unshrunken effect, and its sampling variance.
struct LabelEstimate {
  double value, variance;
};

struct NormalPrior {
  double mean = 0, variance = 0;
};

// Maximises the marginal likelihood by Fisher scoring, as in the Fay-Herriot model. The first pass
// weights the labels by precision alone, so the few largest labels would dominate it; it therefore
// starts from the variance of an average label.
NormalPrior estimate_prior(const std::vector<LabelEstimate>& estimates) {
  double total_precision = 0;
  for (const LabelEstimate& estimate : estimates) total_precision += 1 / estimate.variance;
  NormalPrior prior{0, static_cast<double>(estimates.size()) / total_precision};
  for (int pass = 0; pass < 6; ++pass) {
    GradientSum mean, variance;
    for (const auto& [value, sampling_variance] : estimates) {
      const double weight = 1 / (prior.variance + sampling_variance);
      mean += {weight * value, weight};
    }
    prior.mean = mean.g / mean.h;
    for (const auto& [value, sampling_variance] : estimates) {
      const double weight = 1 / (prior.variance + sampling_variance);
      const double excess = (value - prior.mean) * (value - prior.mean) - sampling_variance;
      variance += {weight * weight * excess, weight * weight};
    }
    prior.variance = std::max(0.0, variance.g / (variance.h + kTiny));
  }
  return prior;
}

}  // namespace

Step fit_random_effects(const GradientHistogram& histogram, const std::vector<double>& effects,
                        double precision, double& ridge) {
  const int outputs = histogram.output_count;
  const std::size_t label_count = histogram.cell_count();
  // Noise alone rarely gives any label a squared z-score above this.
  const double max_null_square = 2 * std::log(static_cast<double>(label_count)) + 2;
  Step step;
  step.partition = histogram.make_identity_partition();
  step.constants.resize(effects.size());
  double mean_variance = 0;
  std::vector<LabelEstimate> estimates(label_count);
  for (int output = 0; output < outputs; ++output) {
    for (std::size_t label = 0; label < label_count; ++label) {
      const std::size_t i = label * outputs + output;
      const double h = histogram.sums[i].h + 1e-30;
      estimates[label] = {effects[i] + histogram.sums[i].g / h, 1 / (precision * h)};
    }
    const NormalPrior prior = estimate_prior(estimates);
    mean_variance += prior.variance / outputs;
    for (std::size_t label = 0; label < label_count; ++label) {
      const std::size_t i = label * outputs + output;
      const double deviation = estimates[label].value - prior.mean;
      // A label far in the tail gets a wider prior, so that a rare large effect is not lost. The
      // normal approximation needs some curvature, which an expected count near zero lacks.
      const double tail_variance =
          histogram.sums[i].h < 1
              ? 0
              : deviation * deviation - max_null_square * estimates[label].variance;
      const double variance = std::max(prior.variance, tail_variance);
      const double reliability = variance / (variance + estimates[label].variance);
      step.constants[i] = prior.mean + reliability * deviation - effects[i];
      step.gain += precision * histogram.sums[i].h * step.constants[i] * step.constants[i];
      step.parameter_count += reliability / outputs;
    }
  }
  ridge = 1 / (precision * mean_variance + 1e-12);
  return step;
}

}  // namespace juntas::detail
