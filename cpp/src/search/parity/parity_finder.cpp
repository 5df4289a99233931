#include "search/parity/parity_finder.hpp"

#include <algorithm>
#include <cmath>

#include "search/parity/round.hpp"

namespace juntas::detail {
namespace {

// run_with_cycle_limit() aborts a round at this multiple of its planned cycles.
constexpr double kMaxCostOverrun = 3;
// An irreducible parity beats each parent subset by at least this many standard errors.
constexpr double kMinStandardErrors = 2;
// The minimum work per thread.
constexpr double kMinThreadCycles = 3e6;

}  // namespace

ParityFinder::ParityFinder(const Problem& problem, const Splits& splits, const Plan& plan,
                           const Kernel& kernel, std::size_t max_retained)
    : problem_(problem),
      splits_(splits),
      plan_(plan),
      kernel_(kernel),
      max_retained_(max_retained),
      log_subsets_(std::log(problem.multiplicity(plan.size()))),
      lists_(splits.target_split_count()) {}

void ParityFinder::run(std::uint64_t seed, std::uint64_t round_count, const Execution& execution) {
  run(seed, round_count, INFINITY, execution);
}

void ParityFinder::run_with_cycle_limit(std::uint64_t seed, std::uint64_t round_count,
                                        const Execution& execution) {
  run(seed, round_count, kMaxCostOverrun * plan_.cycles, execution);
}

void ParityFinder::run(std::uint64_t seed, std::uint64_t round_count, double max_cycles,
                       const Execution& execution) {
  std::atomic<std::uint64_t> next{0};
  const auto work = [&](const StopFlag& stop) {
    Round round(splits_, plan_, kernel_);
    std::vector<double> cutoffs(lists_.size(), 1);  // local copies, which avoid most locking
    const Round::OnParity on_parity = [&](const Splits::Choice& choice, double error,
                                          const std::vector<int>& columns) {
      double& cutoff = cutoffs[choice.target];
      if (error <= cutoff && (!only_irreducible || is_irreducible(choice, error, columns)))
        cutoff = try_insert(choice.target, error, columns);
    };
    for (std::uint64_t round_index; (round_index = next++) < round_count;) {
      round.run(Random({seed, round_index}), max_cycles, stop, on_parity);
      mark_done(round_index);
    }
  };
  const auto count = static_cast<double>(round_count);
  const double tasks = count * plan_.cycles / kMinThreadCycles;
  run_workers(choose_thread_count(execution.threads, std::min(count, tasks)), work,
              tasks > 1 ? execution.poll : nullptr);
}

bool ParityFinder::is_irreducible(const Splits::Choice& choice, double error,
                                  const std::vector<int>& columns) const {
  // By Hoeffding's inequality, the best unrelated parity has an error about this far below 0.5.
  const double standard_error = splits_.compute_standard_error(choice);
  if (0.5 - error < standard_error * std::sqrt(2 * log_subsets_)) return false;
  Planes scratch;
  std::vector<int> parent(columns.begin() + 1, columns.end());
  for (std::size_t dropped = 0; dropped < columns.size(); ++dropped) {
    if (dropped > 0) parent[dropped - 1] = columns[dropped - 1];
    if (splits_.compute_error(choice, parent, scratch) <
        error + kMinStandardErrors * standard_error)
      return false;
  }
  return true;
}

double ParityFinder::try_insert(std::size_t split, double error, const std::vector<int>& columns) {
  Entry entry{error, {}};
  for (const int column : columns) entry.second.push_back(splits_.get_position(column));
  std::sort(entry.second.begin(), entry.second.end());
  const bool is_allowed = problem_.allows(entry.second);

  std::unique_lock lock(mutex_);
  std::set<Entry>& list = lists_[split];
  const bool is_new = is_allowed && (list.size() < max_retained_ || entry < *list.rbegin()) &&
                      list.insert(entry).second;
  if (list.size() > max_retained_) list.erase(std::prev(list.end()));
  const double cutoff = list.size() < max_retained_ ? 1 : list.rbegin()->first;
  lock.unlock();
  if (is_new && on_retained) on_retained(entry.second);
  return cutoff;
}

void ParityFinder::mark_done(std::uint64_t round) {
  const std::lock_guard lock(mutex_);
  later_rounds_.insert(round);
  const std::uint64_t before = leading_rounds_;
  while (later_rounds_.erase(leading_rounds_)) ++leading_rounds_;
  if (on_rounds && leading_rounds_ > before) on_rounds(leading_rounds_ - before);
}

std::vector<Subset> ParityFinder::get_best(std::size_t max_count) const {
  std::set<Entry> all;
  for (const std::set<Entry>& list : lists_) all.insert(list.begin(), list.end());
  std::vector<Subset> subsets;
  for (const auto& [error, subset] : all)
    if (subsets.size() < max_count && !std::count(subsets.begin(), subsets.end(), subset))
      subsets.push_back(subset);
  return subsets;
}

}  // namespace juntas::detail
