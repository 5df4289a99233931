// Empirical Bayes shrinkage of the effects of many labels.
#pragma once

#include "sum/steps.hpp"

namespace juntas::detail {

// Returns the step from `effects` to their posterior means, under a normal prior whose mean and
// variance are estimated from the one-axis `histogram`. `precision` is as in StepScorer. It sets
// `ridge` to the prior's weight, in units of `h`.
Step fit_random_effects(const GradientHistogram& histogram, const std::vector<double>& effects,
                        double precision, double& ridge);

}  // namespace juntas::detail
