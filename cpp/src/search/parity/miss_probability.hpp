// The probability that the rounds so far have missed a parity, stored as a *hazard*: -ln p.
#pragma once

#include <mutex>
#include <optional>
#include <vector>

#include "juntas/resumable.hpp"

namespace juntas::detail {

// Hazards are stored for the noise rates 0, 0.5%, ..., 40%.
constexpr int kNoiseSteps = 81;
constexpr double get_noise_rate(int step) { return step / 200.0; }
constexpr double kMaxNoise = get_noise_rate(kNoiseSteps - 1);

// -ln 0.01, the hazard at which the miss probability is 1%.
constexpr double kConfidenceHazard = 4.605170185988092;

// The accumulated hazards of each target. It is thread-safe.
class MissProbabilities {
 public:
  explicit MissProbabilities(std::size_t target_count) : hazards_(target_count) {}

  void add(std::size_t target, const std::vector<double>& hazards, double factor = 1);
  Hazards hazards() const;
  std::optional<double> get_noise_ruled_out(std::size_t target) const;

 private:
  mutable std::mutex mutex_;
  Hazards hazards_;
};

}  // namespace juntas::detail
