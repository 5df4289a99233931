#pragma once

#include <mutex>
#include <vector>

#include "search/select/collectors.hpp"
#include "search/select/progress.hpp"
#include "search/space/subset_space.hpp"

namespace juntas::detail {

// The progress and the collected candidates of a search, guarded by one mutex. Threads, workers and
// checkpoints may add to it in any order.
//
// A target's pass retains the top subsets, and a permutation's pass only its best key. That key is
// used only for the p-values of the target's list, so its exact value matters only between the
// list's first and last keys. A permutation therefore starts from the list's cutoff, and stops
// early once its best key is at least as good as the list's first key.
class SearchState {
 public:
  SearchState(const SubsetSpace& space, std::size_t target_count, std::size_t permutation_count,
              std::size_t top, std::int64_t max_key = kNoKey);

  // Both functions refresh `cutoff`.
  void submit(std::size_t pass, const Candidate& candidate, Cutoff& cutoff);
  void update_cutoff(std::size_t pass, Cutoff& cutoff) const;

  // Marks subsets [first, end) of `pass` as done. Returns true if the pass can stop early.
  bool mark_done(std::size_t pass, std::uint64_t first, std::uint64_t end);
  void mark_done(const Stretch& range);
  std::vector<Stretch> get_pending_ranges(const Stretch& range) const;
  // Both functions cover passes [first_pass, end_pass).
  double count_done_subsets(std::size_t first_pass, std::size_t end_pass) const;
  Findings get_partial_result(std::size_t first_pass, std::size_t end_pass) const;

  std::vector<Candidate> get_best(std::size_t target, std::size_t max_count) const;
  // Returns the best key of each of the target's permutations, up to the first incomplete pass.
  std::vector<std::int64_t> get_permutation_keys(std::size_t target) const;

 private:
  void set_cutoff(std::size_t pass, Cutoff& cutoff) const;  // the caller must hold mutex_

  const SubsetSpace& space_;
  const std::size_t target_count_;

  mutable std::mutex mutex_;
  Progress progress_;
  TopSubsets lists_;           // for the first target_count_ passes
  BestKeys permutation_keys_;  // for the remaining passes
};

}  // namespace juntas::detail
