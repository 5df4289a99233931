#pragma once

#include "common/require.hpp"
#include "search/select/ranking.hpp"

namespace juntas::detail {

// A target with its scoring and quantized statistics, which its permutations reuse.
struct PreparedTarget {
  PreparedTarget(const Problem& shared_problem, EncodedTarget input, const SearchOptions& options)
      : problem(shared_problem),
        target(std::move(input)),
        scoring(make_scoring(options)),
        by_gain(options.rank_by == RankBy::gain),
        statistics(
            options.interaction
                ? QuantizedStatistics::from_distinct_values(target)
                : QuantizedStatistics(target, problem.root, scoring.optimizations().coarse_weights,
                                      scoring.optimizations().loss_is_errors && !by_gain,
                                      choose_value_tolerance(problem.subset_count, options.top))) {}
  PreparedTarget(const PreparedTarget&) = delete;

  Task make_task(std::size_t pass) const { return make_task(pass, target); }
  Task make_task(std::size_t pass, const EncodedTarget& permuted) const {
    return {problem, permuted, scoring, statistics, by_gain, pass};
  }

  const Problem& problem;
  const EncodedTarget target;
  const Scoring scoring;
  const bool by_gain;
  const QuantizedStatistics statistics;

 private:
  Scoring make_scoring(const SearchOptions& options) const {
    if (!options.interaction) return {target, options.criterion, problem.omit};
    require_argument(
        options.k >= 2 && options.include.empty() && options.permutations == 0 &&
            options.rank_by == RankBy::score && options.omit_missing,
        "SearchOptions::interaction requires k >= 2, omit_missing, ranking by score, and no "
        "include or permutations; use InteractionTest::scan_options(). Got k=",
        options.k, ", omit_missing=", options.omit_missing,
        ", rank_by=", options.rank_by == RankBy::score ? "score" : "gain",
        ", permutations=", options.permutations, " and ", options.include.size(),
        " included columns");
    return {target,
            std::make_shared<InteractionScorer>(target, problem, options.interaction->ordered),
            Better::lower};
  }
};

}  // namespace juntas::detail
