#include "search/cpu/batch_counter.hpp"

#include "common/bits.hpp"
#include "kernels/shared/cells.hpp"

namespace juntas::detail {
namespace {

TargetSlices make_slices(const std::deque<Ranking>& rankings) {
  std::vector<TargetSlice> slices;
  std::vector<const std::uint16_t*> classes;
  slices.push_back({0, 0});
  for (const Ranking& ranking : rankings) {
    slices.push_back({static_cast<int>(slices.size()), 0});
    classes.push_back(ranking.task.target.row_class.data());
  }
  return {slices, [classes](Strata& root) {
            root.assign_root(classes.size() + 1, [&](std::size_t row, auto visit) {
              visit(0);
              for (std::size_t t = 0; t < classes.size(); ++t)
                if (classes[t][row]) visit(t + 1);
            });
          }};
}

}  // namespace

bool can_batch(const Task& task) {
  return task.scoring.optimizations().supports_batching && task.scores_from_counts() &&
         task.target.width == 2 && !task.by_gain;
}

template <class Count>
BatchCounter<Count>::BatchCounter(std::deque<Ranking>& rankings, const RowMajorCache& cache,
                                  const Kernel& kernel)
    : rankings_(rankings),
      routines_(get_routines<Count>(kernel)),
      counter_(rankings[0].task.problem, cache, kernel, make_slices(rankings), rankings[0].stop),
      thresholds_(rankings.size()),
      passing_lanes_(rankings.size()) {
  for (Ranking& ranking : rankings) screens_.emplace_back(ranking, routines_);
}

template <class Count>
std::size_t BatchCounter<Count>::search(const Tile& tile, const Prefix& prefix, std::size_t,
                                        SparseSide sparse_side) {
  counter_.start(tile, prefix, sparse_side);
  for (PairScreen<Count>& screen : screens_) screen.start(prefix);
  counter_.count_last([&](const Slab& slab, const Count* pairs) {
    screen_and_rescore(slab, counter_.make_table(slab, pairs, counter_.last_stage()));
  });
  return 1;
}

template <class Count>
void BatchCounter<Count>::screen_and_rescore(const Slab& slab, const PairCounts<Count>& counts) {
  const int left_count = slab.end_lane - slab.first_lane;
  for (std::size_t t = 0; t < screens_.size(); ++t) {
    const Threshold* threshold =
        rankings_[t].stopped_early ? nullptr : screens_[t].get_threshold(counts);
    thresholds_[t] = threshold && threshold->quick_test_count > 0 ? threshold : nullptr;
    passing_lanes_[t] = thresholds_[t] || rankings_[t].stopped_early ? 0 : (1u << left_count) - 1;
  }
  routines_.screen_targets(counts, left_count, thresholds_.data(),
                           scratch_.reserve(compute_scratch_bytes(counts)), passing_lanes_.data());
  for (std::size_t t = 0; t < screens_.size(); ++t) {
    if (passing_lanes_[t] == 0) continue;
    const int first = find_lowest_bit(passing_lanes_[t]);
    int end = first;
    while (passing_lanes_[t] >> end) ++end;
    const Slab passing_slab{slab.pair, slab.first_lane + first, slab.first_lane + end};
    screens_[t].screen_and_rescore(
        passing_slab,
        extract_target_counts(static_cast<int>(t), skip_left_lanes(counts, first), passing_slab));
  }
}

// Converts the slab's batched counts to the two-class counts of one target.
template <class Count>
PairCounts<Count> BatchCounter<Count>::extract_target_counts(int target,
                                                             const PairCounts<Count>& counts,
                                                             const Slab& slab) {
  const auto convert = [&](const Count* all, std::size_t size, Count* out) {
    for (std::size_t cell = 0; cell < counts.cell_count;
         ++cell, all += counts.channel_count * size, out += 2 * size) {
      const Count* rare = all + (target + 1) * size;
      for (std::size_t i = 0; i < size; ++i) out[i] = static_cast<Count>(all[i] - rare[i]);
      std::copy_n(rare, size, out + size);
    }
  };
  PairCounts<Count> target_counts = counts;
  target_counts.channel_count = 2;
  target_counts.stratum_count = 2 * counts.cell_count;
  const std::size_t size = slab.pair.counts_per_lane(),
                    left_count = slab.end_lane - slab.first_lane;
  const std::size_t left_size = (counts.left_planes + 1) * kLanes,
                    right_size = (counts.right_planes + 1) * kLanes;
  target_counts.pairs = pairs_.reserve(left_count * target_counts.stratum_count * size);
  for (std::size_t i = 0; i < left_count; ++i)
    convert(counts.pairs + i * counts.stratum_count * size, size,
            pairs_.data() + i * target_counts.stratum_count * size);
  convert(counts.left - slab.first_lane, left_size,
          left_.reserve(target_counts.stratum_count * left_size));
  convert(counts.right, right_size, right_.reserve(target_counts.stratum_count * right_size));
  target_counts.left = left_.data() + slab.first_lane;
  target_counts.right = right_.data();
  return target_counts;
}

template class BatchCounter<std::uint16_t>;
template class BatchCounter<std::uint32_t>;

}  // namespace juntas::detail
