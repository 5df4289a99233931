#pragma once

#include <utility>
#include <vector>

#include "common/threads.hpp"
#include "search/score/cell_table.hpp"
#include "search/score/interaction_score.hpp"
#include "search/score/quantized_statistics.hpp"
#include "search/select/search_state.hpp"
#include "search/space/tuning.hpp"

namespace juntas::detail {

// The read-only inputs of one pass: the problem, and a target or permutation with its scoring.
struct Task {
  const Problem& problem;
  const EncodedTarget& target;
  const Scoring& scoring;
  const QuantizedStatistics& statistics;
  bool by_gain;
  std::size_t pass;

  // Returns whether the plane counts determine a subset's exact loss. They do not if weights or
  // values are quantized, or if the criterion needs the cells' levels.
  bool scores_from_counts() const {
    return target.has_unweighted_classes() && scoring.is_sum_over_cells();
  }

  // Returns null unless this is an interaction scan.
  const InteractionScorer* interaction_scorer() const {
    return dynamic_cast<const InteractionScorer*>(&scoring.scorer());
  }

  CellTable make_table(const std::vector<int>& free_positions) const {
    return {problem.samples, target, problem.with_included(free_positions)};
  }
  Loss compute_loss(const std::vector<int>& free_positions) const {
    return make_table(free_positions).compute_loss(problem, scoring);
  }
  Candidate make_candidate(const std::vector<int>& free_positions) const {
    const CellTable cells = make_table(free_positions);
    const Loss parent_loss = by_gain ? cells.compute_min_parent_loss(problem, scoring) : 0;
    return {scoring.to_key(cells.compute_loss(problem, scoring) - parent_loss), free_positions};
  }
};

// Submits one thread's subsets to the shared SearchState. It caches the cutoff, so that most
// subsets are rejected without locking.
//
// Ranking by gain needs the loss of every *parent subset*, which is the subset without one column.
// However, any one parent gives an upper bound on the gain. So a counter passes whichever
// `parent_loss` it has available, and the other parents are scored only if that bound beats the
// cutoff. When ranking by score, `parent_loss` is 0.
class Ranking {
 public:
  Ranking(const Task& shared_task, const StopFlag& flag, SearchState& state,
          std::atomic<std::uint64_t>& ranked_count)
      : task(shared_task), stop(flag), state_(state), ranked_count_(ranked_count) {}
  ~Ranking() { ranked_count_ += unreported_count_; }

  // Buffers the count, and updates the shared atomic counter infrequently to avoid contention.
  void add_ranked_count(std::uint64_t subset_count) {
    unreported_count_ += subset_count;
    if (unreported_count_ * task.problem.row_count() > kInlineWork)
      ranked_count_ += std::exchange(unreported_count_, 0);
  }

  // Returns the maximum loss that can enter the list. Requires cutoff.is_set().
  Loss get_max_loss(Loss parent_loss) const {
    return task.scoring.get_max_loss(cutoff.worst.key) + parent_loss;
  }
  bool only_ties_can_enter() const {
    return !task.by_gain && cutoff.worst.key <= task.scoring.to_key(task.scoring.min_loss());
  }

  // Submits the subset formed by the sorted free positions `others` and the position `last`.
  void submit(Loss loss, Loss parent_loss, const std::vector<int>& others, int last) {
    const std::int64_t key = task.scoring.to_key(loss - parent_loss);
    if (key > cutoff.worst.key) return;
    candidate_.key = key;
    insert_position(others, last, candidate_.positions);
    if (!(candidate_ < cutoff.worst) || !task.problem.allows(candidate_.positions)) return;
    if (task.by_gain) {
      parent_loss =
          task.make_table(candidate_.positions).compute_min_parent_loss(task.problem, task.scoring);
      candidate_.key = task.scoring.to_key(loss - parent_loss);
    }
    state_.submit(task.pass, candidate_, cutoff);
  }

  // Sets `out` to the sorted positions of the column indices `columns`.
  void get_sorted_positions(const std::vector<int>& columns, std::vector<int>& out) const {
    out.clear();
    for (const int column : columns) out.push_back(task.problem.positions[column]);
    std::sort(out.begin(), out.end());
  }

  const Task& task;
  const StopFlag& stop;
  Cutoff cutoff;
  bool stopped_early = false;  // see SearchState

 private:
  SearchState& state_;
  std::atomic<std::uint64_t>& ranked_count_;
  std::uint64_t unreported_count_ = 0;
  Candidate candidate_;
};

}  // namespace juntas::detail
