#include <algorithm>
#include <map>
#include <set>

#include "common/tasks.hpp"
#include "search/strategy/strategy.hpp"

namespace juntas::detail {
namespace {

// A move retains SearchOptions::top subsets, clamped to these bounds.
constexpr std::size_t kMinMoveTop = 64, kMaxMoveTop = 1000;

// Calls visit() on each subset obtained by removing `count` columns at indices from `first` on.
template <class Visit>
void for_each_sub_subset(const Subset& subset, int count, std::size_t first, const Visit& visit) {
  if (count == 0) return visit(subset);
  for (std::size_t i = first; i + count <= subset.size(); ++i) {
    Subset smaller = subset;
    smaller.erase(smaller.begin() + static_cast<std::ptrdiff_t>(i));
    for_each_sub_subset(smaller, count - 1, i, visit);
  }
}

// The best subsets of each size in one run of the beam search. Sizes count free columns only.
class BeamState {
 public:
  BeamState(Job& job, const Task& task, Budget& budget, const Execution& execution)
      : job_(job), task_(task), budget_(budget), execution_(execution), k_(job.problem.k) {
    seen_[0].insert(Candidate{0, {}});
  }

  // Extends the best `width` subsets of each size. Then swaps columns of the best k-subsets until
  // they converge.
  void run_round(std::size_t width, int max_step) {
    for (int size = 1; size <= k_; ++size)
      for (int step = 1; step <= std::min(size, max_step); ++step)
        for (const Subset& base : get_best(size - step, width)) try_move(base, step);
    for (std::vector<Subset> swapped, complete;
         (complete = get_best(k_, (width + k_ - 1) / k_)) != swapped; swapped = complete)
      for (const Subset& subset : complete)
        for (int step = 1; step <= max_step; ++step)
          for_each_sub_subset(subset, step, 0, [&](const Subset& base) { try_move(base, step); });
  }

  // Greedily extends `seed` to k columns, even if other subsets of the same size score better.
  void grow_subsets(const Subset& seed) {
    for (std::optional<Subset> base = seed; base && static_cast<int>(base->size()) < k_;)
      base = extra_seconds > 0 ? run_move_in_extra_time(*base, 1) : try_move(*base, 1);
  }

  // Searches each size below k exhaustively, as long as it fits in extra_seconds.
  void search_smaller_sizes() {
    for (int step = 2; step < k_ && extra_seconds > 0; ++step) {
      const bool is_short = fits_in_time(step, budget_.remaining_seconds() * kMoveTimeFraction / 2);
      // Single-column moves underestimate the throughput, so always try pairs.
      if (is_short || (step == 2 && !fits_in_time(step, extra_seconds))) try_move({}, step);
      if (!complete_.count({{}, step}) && fits_in_time(step, extra_seconds))
        run_move_in_extra_time({}, step);
    }
  }

  // Returns the most columns that one move can add in the remaining time, which is less than k.
  int choose_max_step() const {
    int step = 2;
    while (step < k_ && fits_in_time(step + 1, budget_.remaining_seconds() * kMoveTimeFraction))
      ++step;
    return std::min(step, std::max(1, k_ - 1));
  }

  double extra_seconds = 0;  // see Beam::opening_seconds

 private:
  bool fits_in_time(int step, double seconds) const {
    return job_.problem.multiplicity(step) < throughput_ * seconds;
  }

  std::vector<Subset> get_best(int size, std::size_t width) {
    std::vector<Subset> subsets;
    for (const Candidate& candidate : seen_[size]) {
      if (subsets.size() == width) break;
      subsets.push_back(candidate.positions);
    }
    return subsets;
  }

  SearchOptions make_move_options(const Subset& base, int step) const {
    SearchOptions options = job_.options;
    options.include = job_.problem.with_included(base);
    options.k = static_cast<int>(options.include.size()) + step;
    if (options.k < job_.options.k)
      options.criterion = task_.scoring.optimizations().beam_criterion.value_or(options.criterion);
    options.top = std::clamp(options.top, kMinMoveTop, kMaxMoveTop);
    options.rank_by = RankBy::score;
    options.permutations = 0;
    options.device = "cpu";                      // a move is too short to repay an upload
    options.min_rows = job_.problem.min_rows();  // the default would vary between moves
    return options;
  }

  // Runs the move, unless it has already been tried.
  std::optional<Subset> try_move(const Subset& base, int step) {
    if (!tried_.insert({base, step}).second) return std::nullopt;
    poll_caller(execution_);
    return run_move(base, step, budget_.take_fraction(kMoveTimeFraction));
  }

  std::optional<Subset> run_move_in_extra_time(const Subset& base, int step) {
    poll_caller(execution_);
    tried_.insert({base, step});
    const double start = get_time_in_seconds();
    const std::optional<Subset> result = run_move(base, step, budget_.take_seconds(extra_seconds));
    budget_.extend(get_time_in_seconds() - start);
    extra_seconds -= get_time_in_seconds() - start;
    return result;
  }

  // Finds the best `step` columns to add to `base` by an exact search, and returns the extended
  // subset.
  std::optional<Subset> run_move(const Subset& base, int step, const Budget& budget) {
    std::optional<Job> move;
    try {
      move.emplace(job_.problem.samples, task_.target, make_move_options(base, step));
    } catch (const std::invalid_argument&) {
      return std::nullopt;  // `base` has no complete row
    }
    const double start = get_time_in_seconds();
    if (Exhaustive({{0, 0}, {1, 0}}).run(*move, budget).coverage == 1)
      complete_.insert({base, step});
    const double seconds = std::max(get_time_in_seconds() - start, 1e-6);
    throughput_ = std::max(throughput_, static_cast<double>(move->ranked_count) / seconds);

    const int size = static_cast<int>(base.size()) + step;
    std::size_t rank = 0;
    std::optional<Subset> first;
    for (Candidate& candidate : move->state.get_best(0, SIZE_MAX)) {
      candidate.positions.insert(candidate.positions.end(), base.begin(), base.end());
      std::sort(candidate.positions.begin(), candidate.positions.end());
      seen_[size].insert(candidate);
      if (!first) first = candidate.positions;
      if (size < k_ || rank++ >= job_.options.top) continue;
      Cutoff unused;
      if (task_.by_gain)
        job_.submit(task_, candidate.positions);  // the move ranked by score, so rescore by gain
      else
        job_.state.submit(task_.pass, candidate, unused);
    }
    return first;
  }

  Job& job_;
  const Task& task_;
  Budget& budget_;
  const Execution& execution_;
  const int k_;
  std::map<int, std::set<Candidate>> seen_;
  std::set<std::pair<Subset, int>> tried_, complete_;
  double throughput_ = 0;  // the highest rate of any move, in subsets per second
};

}  // namespace

Guarantee Beam::run(Job& job, const Budget& budget) const {
  if (job.problem.k == 0) return {};
  TaskFactory::Storage storage;
  const Task task = job.tasks.make_task(target_, storage);
  Budget beam_budget = budget;
  beam_budget.run([&](const Execution& execution) {
    BeamState beam(job, task, beam_budget, execution);
    beam.extra_seconds = opening_seconds;
    for (const Subset& seed : seeds) beam.grow_subsets(seed);
    beam.run_round(1, 1);  // a greedy round, which yields a k-subset soonest
    beam.search_smaller_sizes();
    for (std::size_t width = 1; width <= max_width_; width *= 2)
      beam.run_round(width, std::min(max_step_, beam.choose_max_step()));
  });
  return {};
}

}  // namespace juntas::detail
