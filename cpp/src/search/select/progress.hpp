#pragma once

#include <map>
#include <vector>

#include "juntas/resumable.hpp"

namespace juntas::detail {

// The completed ranges of subsets, across all passes of a search. It is not thread-safe.
class Progress {
 public:
  // `range` may overlap existing ranges.
  void add(Stretch range);

  bool is_done(std::size_t pass) const;
  // Returns the number of consecutive completed passes, starting from pass 0.
  std::size_t count_leading_passes() const {
    return is_done(0) ? done_ranges_.begin()->second.first : 0;
  }
  // Return the subranges of `range` that are completed, and those that are not.
  std::vector<Stretch> get_done_ranges(const Stretch& range) const;
  std::vector<Stretch> get_pending_ranges(const Stretch& range) const;

 private:
  std::map<Place, Place> done_ranges_;  // maps start to end; ranges are disjoint and non-adjacent
};

}  // namespace juntas::detail
