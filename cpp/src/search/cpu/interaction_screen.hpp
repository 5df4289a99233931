#pragma once

#include <map>
#include <unordered_map>
#include <vector>

#include "search/cpu/tile_counter.hpp"
#include "search/score/interaction_score.hpp"

namespace juntas::detail {

// Maintains one thread's thresholds for the interaction scan, and dosages in the kernel's layout.
template <class Count>
class InteractionScreen {
 public:
  InteractionScreen(const InteractionScorer& scorer, const Problem& problem)
      : scorer_(scorer), problem_(problem) {}

  void start(const Prefix& prefix);
  // Returns the threshold for the left lanes that start at `lane`.
  InteractionThreshold<Count> get_threshold(const BlockPair& pair, int lane, Loss max_loss);

 private:
  // Both arrays are [level][lane], with the levels in the order of visit_cells().
  struct Dosages {
    std::vector<float> as_left;
    Buffer<Count> as_right;
  };
  const Dosages& get_dosages(const Block& block);

  const InteractionScorer& scorer_;
  const Problem& problem_;
  std::vector<int> prefix_levels_;
  std::vector<float> prefix_dosages_;
  int prefix_df_ = 1;
  std::unordered_map<const Block*, Dosages> dosages_;
  Loss max_loss_ = INT64_MAX;
  std::map<int, InteractionLimits> limits_by_df_;
};

}  // namespace juntas::detail
