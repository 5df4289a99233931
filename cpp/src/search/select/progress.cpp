#include "search/select/progress.hpp"

#include <algorithm>
#include <iterator>

namespace juntas::detail {

void Progress::add(Stretch range) {
  auto& [first, end] = range;
  if (first >= end) return;
  auto after = done_ranges_.upper_bound(end);
  while (after != done_ranges_.begin() && std::prev(after)->second >= first) {
    first = std::min(first, std::prev(after)->first);
    end = std::max(end, std::prev(after)->second);
    done_ranges_.erase(std::prev(after));
  }
  done_ranges_.insert(after, range);
}

bool Progress::is_done(std::size_t pass) const {
  const auto after = done_ranges_.upper_bound({pass, 0});
  return after != done_ranges_.begin() && std::prev(after)->second.first > pass;
}

std::vector<Stretch> Progress::get_done_ranges(const Stretch& range) const {
  std::vector<Stretch> result;
  for (const auto& [first, end] : done_ranges_) {
    const Stretch overlap{std::max(first, range.first), std::min(end, range.second)};
    if (overlap.first < overlap.second) result.push_back(overlap);
  }
  return result;
}

std::vector<Stretch> Progress::get_pending_ranges(const Stretch& range) const {
  std::vector<Stretch> result;
  Place from = range.first;
  for (const auto& [first, end] : get_done_ranges(range)) {
    if (from < first) result.push_back({from, first});
    from = end;
  }
  if (from < range.second) result.push_back({from, range.second});
  return result;
}

}  // namespace juntas::detail
