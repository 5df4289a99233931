#include "search/cpu/prefix_group.hpp"

#include "search/space/tuning.hpp"

namespace juntas::detail {

template <class Count>
std::size_t PrefixGroup<Count>::choose_size(const Prefix& prefix, std::size_t max_count,
                                            bool force) const {
  const Problem& problem = ranking_.task.problem;
  if (prefix.empty() || problem.omit) return 1;
  if (prefix.size() > 1)
    max_count = std::min<std::size_t>(max_count, prefix.rbegin()[1] - prefix.back());
  const QuantizedStatistics& statistics = ranking_.task.statistics;
  const BlockPairs& blocks = counter_.blocks();
  double cells = static_cast<double>(problem.root.cell_count());
  for (std::size_t i = 0; i + 1 < prefix.size(); ++i)
    cells *= problem.column(prefix[i]).planes() + 1;
  const auto rows = static_cast<double>(problem.row_count());
  const double entries = rows * statistics.slices_per_row,
               strata = cells * statistics.channel_count();
  const Throughput& throughput = kernel_.throughput;
  const double row_cycles = blocks.counted_vectors * throughput.row_cycles + kGatherRowCycles;
  const double pattern_cycles =
      cells * static_cast<double>(statistics.slices.size()) *
          (row_cycles * throughput.word_rows / 2 + kRunCycles) +
      strata * blocks.counted_vectors * throughput.count_cycles * sizeof(Count) * kJointCountFactor;

  std::size_t best = 1;
  double min_cycles = INFINITY, reference_fraction = 1, pattern_count = 1;
  for (std::size_t size = 1; size <= max_count; ++size) {
    const PackedColumn& column = problem.column(prefix.back() + static_cast<int>(size) - 1);
    reference_fraction *= 1 - static_cast<double>(column.marked_rows()) / rows;
    pattern_count *= column.planes() + 1;
    const bool stores_pairs = entries + pattern_count * strata * kMaxWordRows > kPanelRows;
    const double counts =
        static_cast<double>(stores_pairs ? blocks.pair_table_size
                                         : kScreenLanes * blocks.pairs.front().counts_per_lane());
    if (size > 1 && pattern_count * strata * counts * sizeof(Count) >
                        (stores_pairs ? kTableBytes / 2 : kJointBytes))
      break;
    const double cycles = entries * (1 - reference_fraction) * row_cycles +
                          (pattern_count - 1) * pattern_cycles * (size > 1 ? 1 : 0.5) +
                          static_cast<double>(size - 1) * entries * kSelectRowCycles;
    if (cycles / static_cast<double>(size) >= min_cycles && !force) break;
    min_cycles = cycles / static_cast<double>(size);
    best = size;
  }
  return best;
}

template <class Count>
void PrefixGroup<Count>::search(Prefix prefix, std::size_t size) {
  const Routines<Count>& routines = get_routines<Count>(kernel_);
  while (members_.size() < size)
    members_.push_back({counter_.make_stage(), counter_.make_stage(), {ranking_, routines}});
  Stage<Count>& parent = counter_.get_parent_stage();
  const BlockPairs& blocks = counter_.blocks();

  Stage<Count>* joint = &parent;
  for (std::size_t i = 0, patterns = 1; i < size; ++i, ++prefix.back()) {
    Member& member = members_[i];
    member.joint.strata.assign_split(joint->strata, prefix.back(), true);
    member.level_count = ranking_.task.problem.column(prefix.back()).planes() + 1;
    member.pattern_count = patterns;
    member.marginal.stratum_count = parent.stratum_count * member.level_count;
    member.marginal.cell_count = parent.cell_count * member.level_count;
    member.screen.start(prefix);
    patterns *= member.level_count;
    joint = &member.joint;
  }

  // The last member varies slowest in the joint counts, so marginalize it out first.
  const auto for_each_member = [&](auto visit) {
    for (std::size_t i = size; i-- > 0;) visit(members_[i]);
  };
  bool has_singles = false;
  counter_.count(*joint, parent.strata.size(), [&](const Slab& slab, Count* pairs) {
    if (!std::exchange(has_singles, true)) {
      for_each_member([&](Member& member) {
        Count* const singles = member.marginal.singles.reserve(blocks.single_table_size *
                                                               member.marginal.stratum_count);
        for (const auto& [block, offset] : blocks.singles)
          routines.split_counts({joint->singles.data() + offset * joint->stratum_count,
                                 parent.singles.data() + offset * parent.stratum_count,
                                 singles + offset * member.marginal.stratum_count, 1,
                                 member.level_count, member.pattern_count,
                                 parent.stratum_count * (block->plane_count + 1) * kLanes, 0});
      });
    }
    const std::size_t counts = slab.pair.counts_per_lane(), lanes = slab.end_lane - slab.first_lane;
    for_each_member([&](Member& member) {
      Count* const out = pairs_.reserve(kScreenLanes * counts * member.marginal.stratum_count);
      routines.split_counts({pairs, parent.pairs.data() + slab.pair_offset() * parent.stratum_count,
                             out, lanes, member.level_count, member.pattern_count,
                             parent.stratum_count * counts, joint->stratum_count * counts});
      member.screen.screen_and_rescore(slab, counter_.make_table(slab, out, member.marginal));
    });
  });
}

template class PrefixGroup<std::uint16_t>;
template class PrefixGroup<std::uint32_t>;

}  // namespace juntas::detail
