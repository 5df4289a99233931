#include "search/cpu/tile_counter.hpp"

#include "search/space/tuning.hpp"

namespace juntas::detail {

template <class Count>
TileCounter<Count>::TileCounter(const Problem& problem, const RowMajorCache& cache,
                                const Kernel& kernel, TargetSlices slices, const StopFlag& stop)
    : problem_(problem),
      cache_(cache),
      kernel_(kernel),
      stop_(stop),
      slices_(std::move(slices.slices)),
      list_rows_(std::move(slices.list_rows)),
      channel_count_(count_channels(slices_)),
      blocks_(cache.layout()),
      panel_(cache, kernel),
      sparse_(problem, cache.layout(), kernel) {}

template <class Count>
void TileCounter<Count>::start(const Tile& tile, const Prefix& prefix, SparseSide sparse_side) {
  if (stages_.empty()) {
    for (std::size_t depth = 0; depth <= prefix.size(); ++depth) stages_.push_back(make_stage());
    list_rows_(stages_[0].strata);
  }
  valid_stage_count_ = tile == blocks_.tile
                           ? std::min(valid_stage_count_, count_common_prefix(prefix, prefix_) + 1)
                           : 0;
  prefix_ = prefix;
  sparse_side_ = sparse_side;
  // Prefixes ascend, so later prefixes pair a subset of the current columns. Stages counted for
  // these blocks therefore remain valid.
  blocks_.assign(tile, get_first_pair_column(prefix));
}

template <class Count>
Stage<Count>& TileCounter<Count>::get_parent_stage() {
  for (; valid_stage_count_ < prefix_.size(); ++valid_stage_count_)
    count_stage(valid_stage_count_, {}, {});
  return stages_[prefix_.size() - 1];
}

template <class Count>
void TileCounter<Count>::count_last(const SlabCallback& on_slab, const SlabFilter& filter) {
  if (!prefix_.empty()) get_parent_stage();
  count_stage(prefix_.size(), on_slab, filter);
}

template <class Count>
void TileCounter<Count>::count_stage(std::size_t depth, const SlabCallback& on_slab,
                                     const SlabFilter& filter) {
  Stage<Count>* const parent = depth ? &stages_[depth - 1] : nullptr;
  if (parent) stages_[depth].strata.assign_split(parent->strata, prefix_[depth - 1], !on_slab);
  count(stages_[depth], parent, parent ? parent->strata.retained_count() : 0, on_slab, filter);
}

// Gathers the stage's lists from `first_list` on into the panel, and counts them. The earlier lists
// are at the reference level, and are derived from `parent` by subtraction. Pair counts are stored
// in `stage` if `on_slab` is empty or if the rows need several panels.
template <class Count>
void TileCounter<Count>::count(Stage<Count>& stage, const Stage<Count>* parent,
                               std::size_t first_list, const SlabCallback& on_slab,
                               const SlabFilter& filter) {
  const Strata& strata = stage.strata;
  std::size_t entries = 0;
  for (std::size_t s = first_list; s < strata.size(); ++s) entries += strata.get_row_count(s);
  // Sparse counting is faster only for all rows of an unfiltered tile.
  is_sparse_ = sparse_side_ != SparseSide::none && &stage == &last_stage() && !filter;
  panel_.reset(blocks_.tile, blocks_.first_block, entries, strata.size() - first_list, is_sparse_);

  bool store_pairs = !on_slab;
  const std::uint32_t* rows = strata.get_rows(first_list);
  stage.stratum_count = strata.size() / slices_.size() * channel_count_;
  stage.cell_count = strata.retained_count() / slices_.size();
  if (is_sparse_) sparse_.start(blocks_.tile, sparse_side_, stage.stratum_count, slices_);
  const auto remainders = static_cast<std::uint32_t>(first_list / slices_.size() * channel_count_);
  // First stratum of the current cell and of its remainder.
  std::uint32_t cell = remainders, remainder = 0;
  for (std::size_t s = first_list, slice = 0; s < strata.size(); ++s) {
    const auto channel = static_cast<std::uint32_t>(slices_[slice].channel);
    Run run{0,
            strata.get_row_count(s),
            cell + channel,
            remainder + channel,
            slices_[slice].scale,
            slices_[slice].value.value_or(0),
            false,
            s < 2 * first_list};
    if (++slice == slices_.size()) {
      slice = 0;
      cell += channel_count_;
      remainder = remainder + channel_count_ < remainders ? remainder + channel_count_ : 0;
    }
    run.ends_stratum = slices_[slice].scale == 0;
    do {
      if (panel_.is_full()) {
        store_pairs = true;  // the counts are incomplete until the last panel
        rows = panel_.gather(rows);
        count_panel(stage, parent, store_pairs, {}, filter);
        panel_.clear();
      }
      run.row_count -= panel_.append(run);
      run.scale = 1;
    } while (run.row_count > 0);
  }
  panel_.gather(rows);
  count_panel(stage, parent, store_pairs, on_slab, filter);
}

// Adds the panel's counts to `stage`. Unless `store_pairs`, every slab reuses one small buffer.
template <class Count>
void TileCounter<Count>::count_panel(Stage<Count>& stage, const Stage<Count>* parent,
                                     bool store_pairs, const SlabCallback& on_slab,
                                     const SlabFilter& filter) {
  const Routines<Count>& routines = get_routines<Count>(kernel_);
  CountJob<Count> job{};
  job.runs = panel_.runs().data();
  job.run_count = panel_.runs().size();
  job.vector_bytes = panel_.vector_bytes();
  job.sums_values = slices_[0].value.has_value();
  job.stratum_count = stage.stratum_count;
  job.parent_stratum_count = parent ? parent->stratum_count : 0;

  Count* const singles = stage.singles.reserve(blocks_.single_table_size * job.stratum_count);
  for (const auto& [block, offset] : blocks_.singles) {
    job.right = panel_.get_block(*block);
    job.right_planes = block->plane_count;
    job.counts = singles + offset * job.stratum_count;
    if (parent) job.parent = parent->singles.data() + offset * job.parent_stratum_count;
    routines.count_singles(job);
  }

  if (is_sparse_) return count_sparse(stage.stratum_count, on_slab);
  if (store_pairs) stage.pairs.reserve(blocks_.pair_table_size * job.stratum_count);
  for (const BlockPair& pair : blocks_.pairs) {
    stop_.check();
    job.left = panel_.get_block(*pair.left);
    job.right = panel_.get_block(*pair.right);
    job.left_planes = pair.left->plane_count;
    job.right_planes = pair.right->plane_count;
    for (job.first_lane = pair.first_lane; job.first_lane < kLanes; job.first_lane = job.end_lane) {
      job.end_lane = (job.first_lane / kScreenLanes + 1) * kScreenLanes;
      const Slab slab{pair, job.first_lane, job.end_lane};
      if (filter && !filter(slab)) continue;
      job.counts = store_pairs ? stage.pairs.data() + slab.pair_offset() * job.stratum_count
                               : temporary_counts_.reserve(kScreenLanes * pair.counts_per_lane() *
                                                           job.stratum_count);
      if (parent) job.parent = parent->pairs.data() + slab.pair_offset() * job.parent_stratum_count;
      routines.count_pairs(job);
      if (on_slab) on_slab(slab, job.counts);
    }
  }
}

template <class Count>
void TileCounter<Count>::count_sparse(std::size_t strata, const SlabCallback& on_slab) {
  stop_.check();
  sparse_.add(panel_);
  if (!on_slab) return;
  for (const BlockPair& original : blocks_.pairs) {
    stop_.check();
    const BlockPair pair = sparse_.orient_pair(original);
    Count* const counts = temporary_counts_.reserve(kScreenLanes * pair.counts_per_lane() * strata);
    for (int first = 0; first < kLanes; first += kScreenLanes) {
      sparse_.read(pair, first, kScreenLanes, counts);
      on_slab({pair, first, first + kScreenLanes}, counts);
    }
  }
}

template class TileCounter<std::uint16_t>;
template class TileCounter<std::uint32_t>;

}  // namespace juntas::detail
