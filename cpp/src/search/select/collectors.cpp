#include "search/select/collectors.hpp"

#include <iterator>

namespace juntas::detail {

void TopSubsets::submit(std::size_t list, const Candidate& candidate) {
  std::set<Candidate>& entries = lists_[list];
  if (candidate < (is_full(list) ? *entries.rbegin() : limit_)) entries.insert(candidate);
  if (entries.size() > top_) entries.erase(std::prev(entries.end()));
}

void TopSubsets::set_cutoff(std::size_t list, Cutoff& cutoff) const {
  cutoff.worst = is_full(list) ? *lists_[list].rbegin() : limit_;
}

std::vector<Candidate> TopSubsets::get_best(std::size_t list, std::size_t max_count) const {
  const std::set<Candidate>& entries = lists_[list];
  return {entries.begin(), std::next(entries.begin(), std::min(max_count, entries.size()))};
}

std::int64_t TopSubsets::get_best_key(std::size_t list) const {
  return lists_[list].empty() ? kNoKey : lists_[list].begin()->key;
}

std::int64_t TopSubsets::get_last_key(std::size_t list) const {
  return lists_[list].empty() ? kNoKey : lists_[list].rbegin()->key;
}

void BestKeys::submit(std::size_t list, const Candidate& candidate) {
  if (candidate.key >= keys_[list]) return;
  keys_[list] = candidate.key;
  std::copy(candidate.positions.begin(), candidate.positions.end(), positions_.data() + list * k_);
}

void BestKeys::set_cutoff(std::size_t list, Cutoff& cutoff) const {
  cutoff.worst.key = keys_[list];
  cutoff.worst.positions.assign(k_, -1);  // makes the cutoff win every tie
}

std::vector<Candidate> BestKeys::get_best(std::size_t list, std::size_t max_count) const {
  if (keys_[list] == kNoKey || max_count == 0) return {};
  const int* positions = positions_.data() + list * k_;
  return {{keys_[list], {positions, positions + k_}}};
}

}  // namespace juntas::detail
