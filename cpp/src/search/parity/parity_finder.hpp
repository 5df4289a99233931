#pragma once

#include <functional>
#include <mutex>
#include <set>

#include "juntas/runtime.hpp"
#include "search/parity/plan.hpp"

namespace juntas::detail {

// Runs the rounds of one plan in parallel, and retains the `max_retained` lowest-error parities for
// each split of the target. A round's random draws depend only on the seed and the round's index.
class ParityFinder {
 public:
  ParityFinder(const Problem& problem, const Splits& splits, const Plan& plan, const Kernel& kernel,
               std::size_t max_retained);

  // If true, retains only parities that are significant and much better than every parent subset.
  // Those are useful seeds; a greedy search would find the others anyway.
  bool only_irreducible = false;

  // Both callbacks may run on any thread. This one receives each newly retained parity.
  std::function<void(const Subset&)> on_retained;
  // Receives the increase in the number of consecutive completed rounds from round 0. Counting only
  // those keeps the guarantee valid even if the successful rounds are the slow ones.
  std::function<void(std::uint64_t)> on_rounds;

  // Runs `round_count` rounds to completion, unless execution.poll throws.
  void run(std::uint64_t seed, std::uint64_t round_count, const Execution& execution);
  // As run(), but aborts rounds that cost far more than planned. The result is the same for every
  // kernel and thread count.
  void run_with_cycle_limit(std::uint64_t seed, std::uint64_t round_count,
                            const Execution& execution);

  // Returns up to `max_count` retained parities, by ascending error.
  std::vector<Subset> get_best(std::size_t max_count) const;

 private:
  using Entry = std::pair<double, Subset>;

  void run(std::uint64_t seed, std::uint64_t round_count, double max_cycles,
           const Execution& execution);
  bool is_irreducible(const Splits::Choice& choice, double error,
                      const std::vector<int>& columns) const;
  // Returns the updated error cutoff for `split`.
  double try_insert(std::size_t split, double error, const std::vector<int>& columns);
  void mark_done(std::uint64_t round);

  const Problem& problem_;
  const Splits& splits_;
  const Plan plan_;
  const Kernel& kernel_;
  const std::size_t max_retained_;
  const double log_subsets_;

  std::mutex mutex_;  // guards the members below
  std::vector<std::set<Entry>> lists_;
  std::uint64_t leading_rounds_ = 0;
  std::set<std::uint64_t> later_rounds_;
};

}  // namespace juntas::detail
