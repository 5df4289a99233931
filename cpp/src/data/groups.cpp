#include "data/groups.hpp"

namespace juntas::detail {

// Uses an open-addressing hash table, which is several times faster than std::unordered_map. Its
// size follows the number of groups, not of items, so it stays in cache when groups are few.
Groups::Groups(const std::vector<std::uint64_t>& keys) : item_groups(keys.size()) {
  constexpr std::uint32_t kEmpty = UINT32_MAX;
  std::vector<std::uint32_t> slots(1024, kEmpty);
  std::vector<std::uint64_t> group_keys;
  const auto find_slot = [&](std::uint64_t key) -> std::uint32_t& {
    const std::size_t mask = slots.size() - 1;
    std::size_t slot = mix_bits(key) & mask;
    while (slots[slot] != kEmpty && group_keys[slots[slot]] != key) slot = (slot + 1) & mask;
    return slots[slot];
  };
  for (std::uint32_t item = 0; item < keys.size(); ++item) {
    if (2 * count() >= slots.size()) {
      slots.assign(4 * slots.size(), kEmpty);
      for (std::uint32_t group = 0; group < count(); ++group) find_slot(group_keys[group]) = group;
    }
    std::uint32_t& group = find_slot(keys[item]);
    if (group == kEmpty) {
      group = static_cast<std::uint32_t>(count());
      group_keys.push_back(keys[item]);
      first.push_back(item);
      size.push_back(0);
    }
    item_groups[item] = group;
    ++size[group];
  }
}

}  // namespace juntas::detail
