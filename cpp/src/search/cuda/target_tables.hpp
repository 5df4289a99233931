#pragma once

#include <optional>

#include "search/cuda/device.hpp"
#include "search/cuda/problem_shape.hpp"
#include "search/select/ranking.hpp"

namespace juntas::detail::cuda {

// The device's copy of one pass's target, and of the arrays that its screen points to.
class TargetTables {
 public:
  TargetTables(Device& device, const Problem& problem, const ProblemShape& shape);

  // An upper bound on the device memory that the constructor allocates.
  static std::size_t estimate_bytes(const ProblemShape& shape);

  // Starts a pass. `task` must outlive the calls to make_screen().
  DeviceTarget load_target(const Task& task);
  // Returns the screen for the ranking's cutoff.
  DeviceScreen make_screen(const Ranking& ranking);

 private:
  void load_dosages(const InteractionScorer& scorer);
  Threshold make_class_threshold(const Task& task, Loss max_loss);

  Device& device_;
  const Problem& problem_;
  const ProblemShape& shape_;
  std::optional<ClassThresholds> thresholds_;

  DeviceArray<std::uint16_t> row_strata_;
  DeviceArray<int> positions_, cutoff_positions_;
  DeviceArray<float> threshold_arrays_, left_dosages_;
  DeviceArray<std::uint32_t> right_dosages_;
};

}  // namespace juntas::detail::cuda
