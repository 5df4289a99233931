#pragma once

#include <deque>
#include <vector>

#include "search/cpu/pair_screen.hpp"

namespace juntas::detail {

// Ranks a tile for several prefixes that differ only in their last column.
//
// The rows are partitioned by all those columns jointly, and each pattern of levels is counted
// once. Marginalizing the joint counts then gives the counts of each prefix. For example, four
// balanced binary columns need 15/16 of the rows in total, instead of half of the rows each.
template <class Count>
class PrefixGroup {
 public:
  PrefixGroup(Ranking& ranking, TileCounter<Count>& counter, const Kernel& kernel)
      : ranking_(ranking), counter_(counter), kernel_(kernel) {}

  // Returns the cheapest number of prefixes to group, from `prefix` on, up to `max_count`.
  std::size_t choose_size(const Prefix& prefix, std::size_t max_count, bool force) const;
  void search(Prefix prefix, std::size_t size);

 private:
  struct Member {
    Stage<Count> joint;     // rows partitioned by this column and the earlier members
    Stage<Count> marginal;  // counts by this column only
    PairScreen<Count> screen;
    std::size_t level_count = 0, pattern_count = 0;  // of this column, and of the earlier members
  };

  Ranking& ranking_;
  TileCounter<Count>& counter_;
  const Kernel& kernel_;
  std::deque<Member> members_;
  Buffer<Count> pairs_;
};

}  // namespace juntas::detail
