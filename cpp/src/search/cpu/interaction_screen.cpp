#include "search/cpu/interaction_screen.hpp"

namespace juntas::detail {

template <class Count>
void InteractionScreen<Count>::start(const Prefix& prefix) {
  prefix_levels_.clear();
  prefix_dosages_.assign(1, 1);
  prefix_df_ = 1;
  for (const int index : prefix) {
    const PackedColumn& column = problem_.column(index);
    const int level_count =
        prefix_levels_.emplace_back(column.planes() + 1 - problem_.omits(column));
    prefix_df_ *= std::max(1, level_count - 1);
    const std::size_t previous_size = prefix_dosages_.size();
    prefix_dosages_.resize(previous_size * level_count);
    for (std::size_t cell = prefix_dosages_.size(); cell-- > 0;) {
      const int dosage =
          scorer_.get_dosage(problem_.positions[index], static_cast<int>(cell / previous_size));
      prefix_dosages_[cell] =
          prefix_dosages_[cell % previous_size] * static_cast<float>(dosage) / kDosageUnit;
    }
  }
}

template <class Count>
auto InteractionScreen<Count>::get_dosages(const Block& block) -> const Dosages& {
  Dosages& dosages = dosages_[&block];
  if (!dosages.as_left.empty()) return dosages;
  const int level_count = block.plane_count + 1 - block.omits;
  dosages.as_left.resize(level_count * kLanes);
  Count* const as_right = dosages.as_right.reserve(level_count * kLanes);
  std::fill_n(as_right, level_count * kLanes, 0);
  for (int index = block.first; index < block.end; ++index) {
    for (int level_index = 0; level_index < level_count; ++level_index) {
      const int dosage =
          scorer_.get_dosage(problem_.positions[index], (level_index + 1) % level_count);
      dosages.as_left[level_index * kLanes + block.get_lane(index)] =
          static_cast<float>(dosage) / kDosageUnit;
      as_right[level_index * kLanes + block.get_lane(index)] = static_cast<Count>(dosage);
    }
  }
  return dosages;
}

template <class Count>
InteractionThreshold<Count> InteractionScreen<Count>::get_threshold(const BlockPair& pair, int lane,
                                                                    Loss max_loss) {
  if (std::exchange(max_loss_, max_loss) != max_loss) limits_by_df_.clear();
  const int df = prefix_df_ * (pair.left->plane_count - pair.left->omits) *
                 (pair.right->plane_count - pair.right->omits);
  const auto [cached, is_new] = limits_by_df_.try_emplace(df);
  if (is_new) cached->second = scorer_.compute_limits(max_loss, df);
  return {get_dosages(*pair.left).as_left.data() + lane,
          get_dosages(*pair.right).as_right.data(),
          prefix_dosages_.data(),
          prefix_levels_.data(),
          static_cast<int>(prefix_levels_.size()),
          cached->second};
}

template class InteractionScreen<std::uint16_t>;
template class InteractionScreen<std::uint32_t>;

}  // namespace juntas::detail
