#pragma once

#include <unordered_map>
#include <vector>

#include "search/cpu/screen_dispatcher.hpp"
#include "search/cpu/tile_counter.hpp"
#include "search/select/ranking.hpp"

namespace juntas::detail {

// Converts counts into candidates: screens each slab against the cutoff, scores the survivors
// exactly, and submits them to the Ranking.
template <class Count>
class PairScreen {
 public:
  PairScreen(Ranking& ranking, const Routines<Count>& routines);

  void start(const Prefix& prefix);
  void screen_and_rescore(const Slab& slab, PairCounts<Count> counts);
  // Returns the threshold for `counts`, or null if there is no cutoff yet. It applies only to class
  // targets that are ranked by score.
  const Threshold* get_threshold(const PairCounts<Count>& counts);

 private:
  void rescore_survivors(const BlockPair& pair, int left_lane, Survivors survivors,
                         const PairCounts<Count>& counts);
  template <class ForEachCell>
  Loss compute_loss_from_counts(std::size_t max_cell_count, ForEachCell for_each_cell);
  bool can_screen() const { return dispatcher_ && ranking_.cutoff.is_set(); }
  Loss get_parent_loss(const Block& block, int column, const Count* singles,
                       std::size_t cell_count);

  Ranking& ranking_;
  const Task& task_;
  std::optional<ScreenDispatcher<Count>> dispatcher_;  // present if the task has a screen
  Buffer<std::uint8_t> scratch_;
  Buffer<std::int64_t> sums_;  // cell sums of the subset being scored
  std::vector<std::int64_t> margins_;

  int first_column_ = 0;
  std::vector<int> prefix_positions_, other_positions_, positions_;
  std::unordered_map<int, Loss> parent_losses_;  // loss of the prefix plus one column, by column
};

}  // namespace juntas::detail
