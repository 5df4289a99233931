// The search strategies, and the functions that allocate a time budget among them.
#pragma once

#include "search/parity/plan.hpp"
#include "search/strategy/budget.hpp"
#include "search/strategy/job.hpp"

namespace juntas::detail {

// What a strategy guarantees about the subsets that are not in the results.
struct Guarantee {
  // The fraction of the targets' subsets that are known to be in the results or to rank below them.
  // At 1, the results are exact.
  double coverage = 0;
  std::optional<double> noise_ruled_out = {};  // see SearchResult
};

// A strategy only proposes subsets, each of which is scored exactly. Strategies can therefore run
// on the same job in any order, and none can make its results worse.
class Strategy {
 public:
  virtual ~Strategy() = default;

  // Adds results to `job` until the strategy completes or `budget` expires.
  virtual Guarantee run(Job& job, const Budget& budget) const = 0;
};

// Ranks all pending subsets of a range, in index order.
class Exhaustive final : public Strategy {
 public:
  // If `pass_count` > 1, `range` lies in the first pass and selects the same subsets in each.
  explicit Exhaustive(Stretch range, std::size_t pass_count = 1)
      : range_(std::move(range)), pass_count_(pass_count) {}

  Guarantee run(Job& job, const Budget& budget) const override;

 private:
  const Stretch range_;
  const std::size_t pass_count_;
};

// The maximum fraction of the remaining time for one move of the beam search.
constexpr double kMoveTimeFraction = 0.3;

// A beam search with swaps, for one target. Each *move* is an exact search that fixes some columns
// and finds the best few to add. Adding two or more at once finds columns that have no marginal
// effect. It can miss a larger group that has no lower-order effects, so it guarantees nothing.
class Beam final : public Strategy {
 public:
  // The width doubles up to `max_width`. A move adds as many columns as time allows, up to
  // `max_step`.
  explicit Beam(std::size_t target, std::size_t max_width = 64, int max_step = INT_MAX)
      : target_(target), max_width_(max_width), max_step_(max_step) {}

  Guarantee run(Job& job, const Budget& budget) const override;

  // Subsets of fewer than k columns, each of which is first extended greedily to k columns.
  std::vector<Subset> seeds;
  // Extra time beyond the budget, for extending the seeds and for exhaustive searches of the
  // smaller sizes. Those find groups without lower-order effects, so that a short beam search finds
  // the same groups as a long one.
  double opening_seconds = 0;

 private:
  const std::size_t target_, max_width_;
  const int max_step_;
};

// Finds parities for one target by a meet-in-the-middle search, much faster than enumeration.
// Parities have no lower-order effects, so the beam search misses them. parity/plan.hpp describes
// the method. The budget must be finite.
class Collisions final : public Strategy {
 public:
  // `speedup` is the number of runs whose rounds will be combined, and scales the plan.
  Collisions(const Job& job, std::size_t target, double speedup = 1);

  // Scores the lowest-error parities of k free columns, and adds to the job's hazards. Stops early
  // once kMaxNoise is ruled out.
  Guarantee run(Job& job, const Budget& budget) const override;
  // Returns the best few parities of each feasible size below k, as seeds for the beam search.
  std::vector<Subset> find_seeds(const Budget& budget) const;

  Plan make_plan(int size, double seconds) const;
  // Predicts the noise rate that run() would rule out in `seconds`, from a short timing sample.
  std::optional<double> predict_noise_ruled_out(double seconds, const Execution& caller) const;

  // Runs whose hazards are summed must use different streams, or they would repeat the same rounds.
  std::uint64_t stream = 0;
  MissProbabilities* extra_probabilities = nullptr;

 private:
  bool can_guarantee() const;
  std::uint64_t derive_seed(int size) const;

  const Job& job_;
  TaskFactory::Storage storage_;
  const Task task_;
  const Splits splits_;
  const double cores_;
};

// These implement explore(), collide() and noise_in_reach() of ResumableSearch.
Exploration explore(Job& job, const Budget& budget, double speedup, bool is_resumed);
Hazards collide(Job& job, const Budget& budget, std::uint64_t stream, double speedup);
std::optional<double> predict_noise_ruled_out(const Job& job, double seconds, double coverage,
                                              const Execution& execution);

}  // namespace juntas::detail
