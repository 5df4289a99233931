#include "search/cpu/plane_counter.hpp"

namespace juntas::detail {

TargetSlices make_slices(const Task& task) {
  return {task.statistics.slices, [&task](Strata& root) {
            root.assign_root(task.statistics.slices.size(), [&](std::size_t row, auto visit) {
              task.statistics.for_each_slice(task.target, row, visit);
            });
          }};
}

template <class Count>
PlaneCounter<Count>::PlaneCounter(Ranking& ranking, const RowMajorCache& cache,
                                  const Kernel& kernel, Counting counting)
    : can_prune_(can_prune(ranking.task)),
      force_shortcuts_(counting == Counting::shared_planes),
      counter_(ranking.task.problem, cache, kernel, make_slices(ranking.task), ranking.stop),
      screen_(ranking, get_routines<Count>(kernel)),
      group_(ranking, counter_, kernel),
      pruner_(ranking, counter_, kernel) {}

template <class Count>
std::size_t PlaneCounter<Count>::search(const Tile& tile, const Prefix& prefix,
                                        std::size_t max_count, SparseSide sparse_side) {
  counter_.start(tile, prefix, sparse_side);
  typename TileCounter<Count>::SlabFilter filter;
  if (can_prune_ && pruner_.count_sample(prefix, force_shortcuts_)) {
    if (!pruner_.any_may_enter()) return 1;
    filter = [&](const Slab& slab) { return pruner_.may_enter(slab); };
  } else if (const std::size_t size = group_.choose_size(prefix, max_count, force_shortcuts_);
             size > 1) {
    group_.search(prefix, size);
    return size;
  }
  screen_.start(prefix);
  counter_.count_last(
      [&](const Slab& slab, const Count* pairs) {
        screen_.screen_and_rescore(slab, counter_.make_table(slab, pairs, counter_.last_stage()));
      },
      filter);
  return 1;
}

template class PlaneCounter<std::uint16_t>;
template class PlaneCounter<std::uint32_t>;

}  // namespace juntas::detail
