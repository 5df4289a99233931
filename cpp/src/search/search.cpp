// The one-shot search functions of the public API.
#include "juntas/search.hpp"

#include "common/require.hpp"
#include "search/cpu/cost_model.hpp"
#include "search/strategy/strategy.hpp"

namespace juntas {

using namespace detail;

std::vector<SearchResult> search_many(const PackedSamples& samples,
                                      const std::vector<Target>& targets,
                                      const SearchOptions& options) {
  require_argument(options.max_time > 0, "max_time=", options.max_time,
                   "; expected a positive number of seconds");
  const double deadline = get_time_in_seconds() + options.max_time;
  const bool is_timed = std::isfinite(deadline);
  Job job(samples, targets, options);
  require_argument(is_timed || job.problem.exact_subset_count < kSubsetCountOverflow,
                   "k=", options.k, " with ", samples.columns(), " columns exceeds the limit of ",
                   kMaxSubsets, " subsets; reduce k or the number of columns, or set max_time");
  const Execution execution = job.make_execution(options.on_progress);
  const Budget budget(execution, deadline - get_time_in_seconds());
  if (is_timed)
    collide(job, budget.take_fraction(explore(job, budget, 1, false).collision_share), 0, 1);
  Exhaustive({{0, 0}, {job.tasks.pass_count(), 0}}).run(job, budget);
  if (is_timed) job.fill_empty_lists();
  return job.make_results(execution, SIZE_MAX);
}

SearchResult search(const PackedSamples& samples, const Target& target,
                    const SearchOptions& options) {
  return std::move(search_many(samples, {target}, options).front());
}

double search_cycles(const PackedSamples& samples, const Target& target,
                     const SearchOptions& options) {
  const Problem problem(samples, options);
  const PreparedTarget prepared_target(problem, {target, problem.row_count()}, options);
  // Above 1e11 subsets there are too many tiles to iterate over, so assume one cycle per subset.
  if (problem.k == 0 || problem.subset_count > 1e11) return problem.subset_count;
  const TileLayout layout(problem, prepared_target.statistics.channel_count());
  return CostModel(prepared_target.make_task(0), layout, kReferenceThroughput).estimate_search();
}

}  // namespace juntas
