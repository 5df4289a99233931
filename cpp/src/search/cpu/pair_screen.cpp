#include "search/cpu/pair_screen.hpp"

#include "common/bits.hpp"
#include "kernels/shared/cells.hpp"
#include "search/space/tuning.hpp"

namespace juntas::detail {
namespace {

// A one-lane vector type, which lets visit_cells() reconstruct the table of a single subset.
template <class Count>
struct OneLane {
  using Value = Count;
  std::uint32_t count;

  static OneLane load(const Count* from) { return {*from}; }
  static OneLane splat(Count count) { return {count}; }
  operator std::int64_t() const { return count; }
  friend OneLane operator-(OneLane a, OneLane b) { return {a.count - b.count}; }
};

// A visitor that sums the absolute difference of the two class counts over the cells.
struct MajoritySum {
  std::int64_t sum = 0;

  template <class Count>
  void add(const Count* difference, int) {
    sum += std::abs(static_cast<std::int16_t>(difference->count));
  }
};

// A visitor that writes the cells in the [cell][sum] layout of CellSums.
struct CellWriter {
  std::int64_t* next;

  template <class Count>
  void add(const Count* counts, int class_count) {
    for (int y = 0; y < class_count; ++y) *next++ = counts[y];
  }
};

}  // namespace

template <class Count>
PairScreen<Count>::PairScreen(Ranking& ranking, const Routines<Count>& routines)
    : ranking_(ranking), task_(ranking.task) {
  if (task_.scoring.bound() || task_.interaction_scorer()) dispatcher_.emplace(task_, routines);
}

template <class Count>
void PairScreen<Count>::start(const Prefix& prefix) {
  first_column_ = get_first_pair_column(prefix);
  ranking_.get_sorted_positions(prefix, prefix_positions_);
  // With k = 2 the prefix is always empty, so the cached parent losses are valid for every tile.
  if (task_.by_gain && !prefix.empty()) parent_losses_.clear();
  if (dispatcher_) dispatcher_->start(prefix, prefix_positions_);
}

template <class Count>
const Threshold* PairScreen<Count>::get_threshold(const PairCounts<Count>& counts) {
  if (!can_screen()) return nullptr;
  return &dispatcher_->get_threshold(counts, ranking_.get_max_loss(0));
}

template <class Count>
void PairScreen<Count>::screen_and_rescore(const Slab& slab, PairCounts<Count> counts) {
  const BlockPair& pair = slab.pair;
  const Block& left = *pair.left;
  const int end_lane = slab.end_lane;
  int lane = std::max(slab.first_lane, left.get_lane(std::max(left.first, first_column_)));
  if (lane >= end_lane) return;
  counts = skip_left_lanes(counts, lane - slab.first_lane);
  scratch_.reserve(compute_scratch_bytes(counts));

  for (int left_count; lane < end_lane;
       lane += left_count, counts = skip_left_lanes(counts, left_count)) {
    // When ranking by gain, the threshold depends on the left column, so screen one at a time.
    left_count = task_.by_gain || !can_screen() ? 1 : end_lane - lane;
    Survivors survivors[kScreenLanes];
    if (can_screen()) {
      const Loss max_loss = ranking_.get_max_loss(
          get_parent_loss(left, left.get_column(lane), counts.left, counts.cell_count));
      if (!dispatcher_->screen(pair, lane, left_count, counts, max_loss, scratch_.data(),
                               survivors))
        continue;
    } else {
      survivors[0] = {~0u, ~0u};
    }
    for (int i = 0; i < left_count; ++i)
      if (survivors[i].may_tie)
        rescore_survivors(pair, lane + i, survivors[i], skip_left_lanes(counts, i));
  }
}

// Scores the surviving subsets of one left column exactly, and submits them.
template <class Count>
void PairScreen<Count>::rescore_survivors(const BlockPair& pair, int left_lane, Survivors survivors,
                                          const PairCounts<Count>& counts) {
  const std::vector<int>& positions = task_.problem.positions;
  const Block& right = *pair.right;
  const int left = pair.left->get_column(left_lane);
  const int first_lane = right.get_lane(pair.left == pair.right ? left + 1 : right.first);
  std::uint64_t lanes = std::uint64_t{survivors.may_tie} >> first_lane << first_lane;
  if (!lanes) return;
  insert_position(prefix_positions_, positions[left], other_positions_);

  // With a rare class or a perfect fit, nearly every subset may tie with the cutoff. Ties are
  // ordered by position, so skip the subsets that can only tie and would lose.
  if (ranking_.only_ties_can_enter()) survivors.may_beat = 0;
  if (lanes & ~survivors.may_beat) {
    const int limit = ranking_.cutoff.get_tie_limit(other_positions_);
    std::uint32_t tie_winners = 0;
    for (int lane = first_lane; lane < kLanes; ++lane)
      tie_winners |= std::uint32_t{positions[right.get_column(lane)] <= limit} << lane;
    lanes &= survivors.may_beat | tie_winners;
  }

  const Loss left_parent_loss = get_parent_loss(*pair.left, left, counts.left, counts.cell_count);
  auto* scratch = reinterpret_cast<OneLane<Count>*>(scratch_.data());
  for_each_bit(&lanes, 1, [&](int lane) {
    const int last = right.get_column(lane);
    const Loss right_parent_loss =
        get_parent_loss(right, last, counts.right + lane, counts.cell_count);
    Loss loss;
    if (task_.statistics.is_difference) {
      MajoritySum majorities;
      visit_cells<Shape<0, 0, 1>>(counts, lane, scratch, majorities);
      loss = (static_cast<Loss>(task_.problem.row_count()) - majorities.sum) / 2;
    } else if (task_.scores_from_counts()) {
      loss = compute_loss_from_counts(count_max_cells(counts), [&](auto& visitor) {
        if (counts.channel_count == 2 && !task_.problem.omit)
          visit_cells<Shape<0, 0, 2>>(counts, lane, scratch, visitor);
        else
          visit_cells<Shape<0, 0, 0, true>>(counts, lane, scratch, visitor);
      });
    } else {
      ranking_.stop.check();
      insert_position(other_positions_, positions[last], positions_);
      if (!task_.problem.allows(positions_)) return;  // avoids the pass over the rows
      // If the right parent has the lower loss, screen again with its tighter threshold.
      if (Survivors rescreened; right_parent_loss < left_parent_loss && can_screen() &&
                                !(dispatcher_->screen(pair, left_lane, 1, counts,
                                                      ranking_.get_max_loss(right_parent_loss),
                                                      scratch_.data(), &rescreened) &&
                                  rescreened.may_tie >> lane & 1))
        return;
      loss = task_.compute_loss(positions_);
    }
    ranking_.submit(loss, std::min(left_parent_loss, right_parent_loss), other_positions_,
                    positions[last]);
  });
}

template <class Count>
template <class ForEachCell>
Loss PairScreen<Count>::compute_loss_from_counts(std::size_t max_cell_count,
                                                 ForEachCell for_each_cell) {
  const std::size_t class_count = task_.target.width;
  std::int64_t* const sums = sums_.reserve(max_cell_count * class_count);
  CellWriter writer{sums};
  for_each_cell(writer);
  const std::size_t cell_count =
      task_.problem.omit ? (writer.next - sums) / class_count : max_cell_count;
  if (task_.problem.omit) {
    margins_.resize(class_count);
    for (std::size_t y = 0; y < class_count; ++y) {
      std::int64_t margin = 0;
      for (std::size_t cell = 0; cell < cell_count; ++cell) margin += sums[cell * class_count + y];
      margins_[y] = margin;
    }
  }
  Scoring::Sum sum(task_.scoring, (task_.problem.omit ? margins_ : task_.target.totals).data());
  sum.add(CellSums{sums, cell_count});
  return sum.compute_loss();
}

// Returns the loss of the prefix plus `column`, whose counts start at `singles`, or 0 when ranking
// by score.
template <class Count>
Loss PairScreen<Count>::get_parent_loss(const Block& block, int column, const Count* singles,
                                        std::size_t cell_count) {
  if (!task_.by_gain) return 0;
  const auto [cached, is_new] = parent_losses_.try_emplace(column);
  if (!is_new) return cached->second;
  if (!task_.scores_from_counts()) {
    insert_position(prefix_positions_, task_.problem.positions[column], positions_);
    return cached->second = task_.compute_loss(positions_);
  }
  const int class_count = task_.target.width, levels = block.plane_count + 1;
  auto* counts = reinterpret_cast<OneLane<Count>*>(scratch_.data());
  return cached->second = compute_loss_from_counts(cell_count * levels, [&](auto& visitor) {
           for (std::size_t cell = 0; cell < cell_count; ++cell) {
             for (int level = 0; level < levels; ++level) {
               if (block.omits && level == block.plane_count - 1) continue;
               for (int y = 0; y < class_count; ++y)
                 counts[y] = {singles[((cell * class_count + y) * levels + level) * kLanes]};
               visitor.add(counts, class_count);
             }
           }
         });
}

template class PairScreen<std::uint16_t>;
template class PairScreen<std::uint32_t>;

}  // namespace juntas::detail
