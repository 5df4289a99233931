#include "search/parity/miss_probability.hpp"

#include <algorithm>
#include <cmath>

#include "common/require.hpp"

namespace juntas::detail {

void MissProbabilities::add(std::size_t target, const std::vector<double>& hazards, double factor) {
  if (hazards.empty()) return;
  const auto is_valid = [](double hazard) { return hazard >= 0 && std::isfinite(hazard); };
  require_argument(target < hazards_.size() && hazards.size() == kNoiseSteps &&
                       std::all_of(hazards.begin(), hazards.end(), is_valid),
                   "hazards[", target, "] is invalid: it has ", hazards.size(),
                   " entries; expected 0 or ", kNoiseSteps,
                   " finite non-negative values for each of ", hazards_.size(), " targets");
  const std::lock_guard lock(mutex_);
  hazards_[target].resize(kNoiseSteps);
  for (int step = 0; step < kNoiseSteps; ++step) hazards_[target][step] += factor * hazards[step];
}

Hazards MissProbabilities::hazards() const {
  const std::lock_guard lock(mutex_);
  return hazards_;
}

std::optional<double> MissProbabilities::get_noise_ruled_out(std::size_t target) const {
  const std::lock_guard lock(mutex_);
  for (int step = static_cast<int>(hazards_[target].size()) - 1; step >= 0; --step)
    if (hazards_[target][step] >= kConfidenceHazard) return get_noise_rate(step);
  return std::nullopt;
}

}  // namespace juntas::detail
