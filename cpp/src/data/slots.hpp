#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <vector>

namespace juntas::detail {

// Maps (cell, index) to a *slot* in a flat array of sums, for a table with `width` sums per cell.
// Storage is normally dense. With many classes most sums are zero, so it switches to compressed
// sparse rows.
class Slots {
 public:
  Slots(std::size_t cell_count, int width) : cell_count_(cell_count), width_(width) {}

  // for_each_item(visit) must call visit(cell, index) for every sum that may become nonzero, and at
  // most `item_count` times in total.
  template <class ForEachItem>
  Slots(std::size_t cell_count, int width, std::size_t item_count, ForEachItem for_each_item)
      : Slots(cell_count, width) {
    if (width <= kMaxAlwaysDenseWidth || cell_count * width <= 2 * item_count) return;
    std::vector<std::uint64_t> keys;
    for_each_item([&](std::uint64_t cell, int index) { keys.push_back(cell << 32 | index); });
    std::sort(keys.begin(), keys.end());
    keys.erase(std::unique(keys.begin(), keys.end()), keys.end());
    starts_.resize(cell_count + 1);
    for (const std::uint64_t key : keys) {
      ++starts_[(key >> 32) + 1];
      indices_.push_back(static_cast<int>(key & UINT32_MAX));
    }
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  }

  bool is_dense() const { return starts_.empty(); }
  std::size_t cell_count() const { return cell_count_; }
  int width() const { return width_; }
  std::size_t size() const { return get_first_slot(cell_count_); }
  // The slots of `cell` are [get_first_slot(cell), get_first_slot(cell + 1)).
  std::size_t get_first_slot(std::size_t cell) const {
    return is_dense() ? cell * width_ : starts_[cell];
  }

  std::size_t find_slot(std::size_t cell, int index) const {
    if (is_dense()) return cell * width_ + index;
    const int* const indices = indices_.data();
    return std::lower_bound(indices + starts_[cell], indices + starts_[cell + 1], index) - indices;
  }

  // Calls visit(slot, index) for each slot of the cell.
  template <class Visit>
  void for_each(std::size_t cell, Visit visit) const {
    for (std::size_t start = get_first_slot(cell), slot = start, end = get_first_slot(cell + 1);
         slot < end; ++slot)
      visit(slot, is_dense() ? static_cast<int>(slot - start) : indices_[slot]);
  }

  // Adds the sums of each cell to cell target_cells[cell] of `out`, a table with `cell_count`
  // cells. Returns the slots of `out`.
  template <class Sum>
  Slots merge_cells(const std::vector<Sum>& sums, const std::vector<std::uint32_t>& target_cells,
                    std::size_t cell_count, std::vector<Sum>& out) const {
    const auto for_each_sum = [&](auto visit) {
      for (std::size_t cell = 0; cell < cell_count_; ++cell)
        for_each(cell, [&](std::size_t slot, int index) {
          visit(target_cells[cell], index, sums[slot]);
        });
    };
    Slots merged(cell_count, width_, size(), [&](auto visit) {
      for_each_sum([&](std::size_t cell, int index, Sum) { visit(cell, index); });
    });
    out.assign(merged.size(), 0);
    for_each_sum(
        [&](std::size_t cell, int index, Sum sum) { out[merged.find_slot(cell, index)] += sum; });
    return merged;
  }

 private:
  static constexpr int kMaxAlwaysDenseWidth = 8;

  std::size_t cell_count_;
  int width_;
  std::vector<std::size_t> starts_;
  std::vector<int> indices_;
};

}  // namespace juntas::detail
