#include "search/select/search_state.hpp"

#include <algorithm>

namespace juntas::detail {

SearchState::SearchState(const SubsetSpace& space, std::size_t target_count,
                         std::size_t permutation_count, std::size_t top, std::int64_t max_key)
    : space_(space),
      target_count_(target_count),
      lists_(target_count, top, {max_key, std::vector<int>(space.k, INT_MAX)}),
      permutation_keys_(target_count * permutation_count, space.k) {}

void SearchState::submit(std::size_t pass, const Candidate& candidate, Cutoff& cutoff) {
  const std::lock_guard lock(mutex_);
  if (pass < target_count_)
    lists_.submit(pass, candidate);
  else
    permutation_keys_.submit(pass - target_count_, candidate);
  set_cutoff(pass, cutoff);
}

void SearchState::update_cutoff(std::size_t pass, Cutoff& cutoff) const {
  const std::lock_guard lock(mutex_);
  set_cutoff(pass, cutoff);
}

void SearchState::set_cutoff(std::size_t pass, Cutoff& cutoff) const {
  if (pass < target_count_) return lists_.set_cutoff(pass, cutoff);
  permutation_keys_.set_cutoff(pass - target_count_, cutoff);
  const std::size_t target = pass % target_count_;
  const std::int64_t last = lists_.get_last_key(target);
  if (last != kNoKey && (lists_.is_full(target) || progress_.is_done(target)))
    // Ties with the last key affect its p-value.
    cutoff.worst.key = std::min(cutoff.worst.key, last + 1);
}

bool SearchState::mark_done(std::size_t pass, std::uint64_t first, std::uint64_t end) {
  const std::lock_guard lock(mutex_);
  const std::size_t target = pass % target_count_;
  const std::int64_t best_key = lists_.get_best_key(target);
  const bool stop_early = pass >= target_count_ && best_key != kNoKey &&
                          permutation_keys_.get_best_key(pass - target_count_) <= best_key &&
                          progress_.is_done(target);
  progress_.add(
      {{pass, stop_early ? 0 : first},
       stop_early || end == space_.exact_subset_count ? Place{pass + 1, 0} : Place{pass, end}});
  return stop_early;
}

void SearchState::mark_done(const Stretch& range) {
  const std::lock_guard lock(mutex_);
  progress_.add(range);
}

std::vector<Stretch> SearchState::get_pending_ranges(const Stretch& range) const {
  const std::lock_guard lock(mutex_);
  return progress_.get_pending_ranges(range);
}

double SearchState::count_done_subsets(std::size_t first_pass, std::size_t end_pass) const {
  const std::lock_guard lock(mutex_);
  const auto to_double = [](auto number) { return static_cast<double>(number); };
  double total = 0;
  for (const auto& [first, end] : progress_.get_done_ranges({{first_pass, 0}, {end_pass, 0}})) {
    const double full_pass_subsets =
        to_double(end.first - first.first) * to_double(space_.exact_subset_count);
    total += full_pass_subsets > 0
                 ? full_pass_subsets + to_double(end.second) - to_double(first.second)
                 : to_double(end.second - first.second);
  }
  return total;
}

Findings SearchState::get_partial_result(std::size_t first_pass, std::size_t end_pass) const {
  const std::lock_guard lock(mutex_);
  Findings result{progress_.get_done_ranges({{first_pass, 0}, {end_pass, 0}}), {}};
  for (std::size_t pass = first_pass; pass < end_pass; ++pass)
    for (Candidate& candidate : pass < target_count_
                                    ? lists_.get_best(pass, SIZE_MAX)
                                    : permutation_keys_.get_best(pass - target_count_, 1))
      result.leads.push_back(
          {pass, candidate.key, space_.with_included(std::move(candidate.positions))});
  return result;
}

std::vector<Candidate> SearchState::get_best(std::size_t target, std::size_t max_count) const {
  const std::lock_guard lock(mutex_);
  return lists_.get_best(target, max_count);
}

std::vector<std::int64_t> SearchState::get_permutation_keys(std::size_t target) const {
  const std::lock_guard lock(mutex_);
  std::vector<std::int64_t> keys;
  for (std::size_t pass = target + target_count_, end = progress_.count_leading_passes();
       pass < end; pass += target_count_)
    keys.push_back(permutation_keys_.get_best_key(pass - target_count_));
  return keys;
}

}  // namespace juntas::detail
