#include "search/space/work_queue.hpp"

#include <numeric>

#include "search/space/tuning.hpp"

namespace juntas::detail {
namespace {

// Returns the last index below `end` that satisfies `predicate`, by binary search. Index 0 must
// satisfy it.
template <class Predicate>
int find_last_index(int end, Predicate predicate) {
  int low = 0;
  for (int high = end; high - low > 1;) {
    const int middle = low + (high - low) / 2;
    (predicate(middle) ? low : high) = middle;
  }
  return low;
}

// Advances `prefix` from the tile's first prefix to the one that contains `subset`. Returns the
// index of that prefix's first subset. Both indices are relative to the tile.
std::uint64_t seek_prefix(const Tile& tile, std::uint64_t subset, Prefix& prefix) {
  const int length = static_cast<int>(prefix.size());
  if (length == 0) return 0;
  std::uint64_t before = 0;
  for (;; ++prefix[0]) {
    const std::uint64_t group_size =
        saturating_multiply(saturating_binomial(prefix[0], length - 1), tile.count_subsets(prefix));
    if (subset - before < group_size) break;
    before += group_size;
  }
  std::uint64_t rank = (subset - before) / tile.count_subsets(prefix);
  before += rank * tile.count_subsets(prefix);
  for (int depth = 1; depth < length; ++depth) {
    const auto count_earlier = [&](int column) {
      return saturating_binomial(column, length - depth);
    };
    prefix[depth] =
        find_last_index(prefix[depth - 1], [&](int c) { return count_earlier(c) <= rank; });
    rank -= count_earlier(prefix[depth]);
  }
  return before;
}

}  // namespace

void advance(Prefix& prefix) {
  if (prefix.empty()) return;
  std::size_t depth = prefix.size() - 1;
  for (int lowest = 0; depth > 0 && prefix[depth] + 1 == prefix[depth - 1]; --depth)
    prefix[depth] = lowest++;
  ++prefix[depth];
}

std::uint64_t Tile::count_subsets(const Prefix& prefix) const {
  if (!left) return right->end - right->first;
  if ((prefix.empty() ? left->first : prefix[0]) >= leading_count) return 0;
  const std::uint64_t left_count =
      std::max(0, left->end - std::max(left->first, get_first_pair_column(prefix)));
  return left == right ? left_count * (left_count - 1) / 2
                       : left_count * (right->end - right->first);
}

Prefix TileIterator::get_first_prefix() const {
  Prefix prefix(std::max(0, k_ - 2));
  std::iota(prefix.rbegin(), prefix.rend(), 0);
  return prefix;
}

bool TileIterator::next() {
  while (next_right_ < ranges_.size()) {
    tile_ = {k_ > 1 ? &ranges_[next_left_] : nullptr, &ranges_[next_right_], leading_count_};
    if (k_ == 1 || next_left_++ == next_right_) {
      next_left_ = 0;
      ++next_right_;
    }
    if (tile_.count_subsets(get_first_prefix()) > 0) return true;
  }
  return false;
}

std::uint64_t TileIterator::count_earlier_subsets(const ColumnRange& left,
                                                  const ColumnRange& right) const {
  return count_leading_subsets(right.first, k_, leading_count_) +
         saturating_multiply(count_leading_subsets(left.first, k_ - 1, leading_count_),
                             right.end - right.first);
}

std::uint64_t TileIterator::seek_subset(std::uint64_t subset) {
  const auto count_before_right = [&](std::size_t range) {
    return count_leading_subsets(ranges_[range].first, k_, leading_count_);
  };
  next_right_ = find_last_index(static_cast<int>(ranges_.size()),
                                [&](int range) { return count_before_right(range) <= subset; });
  next_left_ = 0;
  const std::uint64_t before = count_before_right(next_right_);
  if (k_ == 1) return before;
  const ColumnRange& right = ranges_[next_right_];
  const auto count_before_left = [&](std::size_t range) {
    return saturating_multiply(count_leading_subsets(ranges_[range].first, k_ - 1, leading_count_),
                               right.end - right.first);
  };
  next_left_ = find_last_index(static_cast<int>(next_right_) + 1, [&](int range) {
    return count_before_left(range) <= subset - before;
  });
  return before + count_before_left(next_left_);
}

WorkQueue::WorkQueue(const TileIterator& tiles, std::size_t row_count, int thread_count,
                     std::uint64_t first, std::uint64_t end)
    : tiles_(tiles),
      row_count_(static_cast<double>(row_count)),
      thread_count_(thread_count),
      first_(first),
      end_(end) {
  if (tiles.k() == 0) return;
  subset_index_ = tiles_.seek_subset(first);
  tiles_.next();
  prefix_ = tiles_.get_first_prefix();
  subset_index_ += seek_prefix(tiles_.tile(), first - subset_index_, prefix_);
  if (subset_index_ < first) advance_prefix();
}

void WorkQueue::advance_prefix() {
  subset_index_ += tiles_.tile().count_subsets(prefix_);
  advance(prefix_);
  if ((prefix_.empty() || tiles_.tile().count_subsets(prefix_) == 0) && tiles_.next())
    prefix_ = tiles_.get_first_prefix();
}

bool WorkQueue::next(WorkItem& item) {
  if (first_ == end_) return false;
  item = {tiles_.tile(), prefix_, 0, subset_index_, first_};
  const double work =
      static_cast<double>(end_ - first_) * row_count_ / (kWorkItemsPerThread * thread_count_);
  const double max_subsets = std::clamp(work, kMinItemWork, kMaxItemWork) / row_count_;
  for (const std::uint64_t start = subset_index_;
       subset_index_ < end_ && tiles_.tile() == item.tile &&
       static_cast<double>(subset_index_ - start) < max_subsets;
       advance_prefix())
    ++item.prefix_count;
  item.end = first_ = std::min(subset_index_, end_);
  return true;
}

}  // namespace juntas::detail
