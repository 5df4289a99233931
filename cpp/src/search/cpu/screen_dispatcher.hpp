#pragma once

#include <optional>

#include "search/cpu/interaction_screen.hpp"
#include "search/score/explained_bound.hpp"
#include "search/select/ranking.hpp"
#include "search/space/block_pairs.hpp"

namespace juntas::detail {

// Returns the maximum number of cells of a subset in `counts`.
template <class Count>
std::size_t count_max_cells(const PairCounts<Count>& counts) {
  return counts.cell_count * (counts.left_planes + 1) * (counts.right_planes + 1);
}

template <class Count>
std::size_t compute_scratch_bytes(const PairCounts<Count>& counts) {
  const std::size_t vectors_per_channel =
      counts.right_planes + 8 + 2 * (counts.left_planes + 1) * (counts.right_planes + 1);
  return kAlignment *
         (vectors_per_channel * counts.channel_count + kCellScratch * count_max_cells(counts));
}

// Runs the screen that suits a task on one thread's counts. The task must have a bound or be an
// interaction scan. A subset whose loss is at most `max_loss` is never rejected.
template <class Count>
class ScreenDispatcher {
 public:
  ScreenDispatcher(const Task& task, const Routines<Count>& routines) : routines_(routines) {
    const auto prepare = [&](auto& bound) {
      bound.emplace(*task.scoring.bound(), task.scoring.loss_scale(), task.target, task.statistics,
                    task.problem);
    };
    if (const InteractionScorer* scorer = task.interaction_scorer())
      interaction_bound_.emplace(*scorer, task.problem);
    else
      task.target.numeric ? prepare(numeric_bound_) : prepare(class_bound_);
  }

  void start(const Prefix& prefix, const std::vector<int>& positions) {
    if (interaction_bound_) interaction_bound_->start(prefix);
    if (numeric_bound_) numeric_bound_->start(positions);
  }

  // Requires a class target.
  const Threshold& get_threshold(const PairCounts<Count>& counts, Loss max_loss) {
    return class_bound_->get_threshold(max_loss, count_max_cells(counts));
  }

  // As Routines::screen, for `counts` that start at left lane `lane`.
  bool screen(const BlockPair& pair, int lane, int left_count, const PairCounts<Count>& counts,
              Loss max_loss, void* scratch, Survivors* out) {
    if (interaction_bound_)
      return routines_.screen_interactions(counts, left_count,
                                           interaction_bound_->get_threshold(pair, lane, max_loss),
                                           scratch, out);
    if (class_bound_)
      return routines_.screen(counts, left_count, get_threshold(counts, max_loss), scratch, out);
    const Block &left = *pair.left, &right = *pair.right;
    if (!routines_.screen(
            counts, left_count,
            numeric_bound_->get_threshold(max_loss, count_max_cells(counts), left, right), scratch,
            out))
      return false;
    for (int i = 0; i < left_count; ++i) {
      // Within one block each pair appears twice, so keep only right lanes above the left lane.
      const std::uint32_t lanes = out[i].may_tie & (&left == &right ? ~1u << (lane + i) : ~0u);
      out[i].may_beat = out[i].may_tie =
          lanes ? numeric_bound_->refine_survivors(lanes, i, left.get_column(lane + i), right) : 0;
    }
    return true;
  }

 private:
  const Routines<Count>& routines_;
  std::optional<ClassThresholds> class_bound_;
  std::optional<ExplainedBound> numeric_bound_;
  std::optional<InteractionScreen<Count>> interaction_bound_;
};

}  // namespace juntas::detail
