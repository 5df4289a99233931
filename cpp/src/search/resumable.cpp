#include "juntas/resumable.hpp"

#include "common/require.hpp"
#include "search/cpu/cost_model.hpp"
#include "search/strategy/strategy.hpp"

namespace juntas {

using namespace detail;

namespace {

void check_range(const Job& job, const Stretch& range) {
  const auto& [first, end] = range;
  require_argument(first <= end && end <= Place{job.tasks.pass_count(), 0} &&
                       first.second < job.problem.exact_subset_count &&
                       end.second < job.problem.exact_subset_count,
                   "the range from (", first.first, ", ", first.second, ") to (", end.first, ", ",
                   end.second, ") is reversed or outside the search, which has ",
                   job.tasks.pass_count(), " passes of ", job.problem.exact_subset_count,
                   " subsets");
}

void check_pass(const Job& job, const Lead& lead) {
  require_argument(lead.pass < job.tasks.pass_count(), "a candidate has pass=", lead.pass,
                   "; expected an index below ", job.tasks.pass_count());
}

Budget make_timed_budget(const Job& job, double seconds, const ProgressCallback& on_progress) {
  require_argument(std::isfinite(seconds), "seconds=", seconds, "; expected a finite time budget");
  return Budget(job.make_execution(on_progress), seconds);
}

}  // namespace

ResumableSearch::ResumableSearch(const PackedSamples& samples, std::vector<Target> targets,
                                 SearchOptions options, int tile_side)
    : job_(std::make_unique<Job>(samples, std::move(targets), std::move(options), tile_side)) {}

ResumableSearch::~ResumableSearch() = default;

std::size_t ResumableSearch::passes() const { return job_->tasks.pass_count(); }
std::uint64_t ResumableSearch::subsets() const { return job_->problem.exact_subset_count; }
std::uint64_t ResumableSearch::ranked() const { return job_->ranked_count; }
int ResumableSearch::tile_side() const { return job_->layout.tile_side(); }
std::string ResumableSearch::device() const { return job_->get_device_name(); }
std::size_t ResumableSearch::min_rows() const { return job_->problem.min_rows(); }

double ResumableSearch::bytes(int threads) const {
  if (passes() == 0) return 0;
  TaskFactory::Storage storage;
  const double total =
      CostModel(job_->tasks.make_task(0, storage), job_->layout, job_->kernel.throughput)
          .estimate_bytes(job_->cpu_backend.cache(), threads);
  const double result_count =
      std::min(static_cast<double>(job_->options.top), job_->problem.subset_count);
  return total +
         static_cast<double>(job_->tasks.target_count()) * result_count * kResultEntryBytes +
         static_cast<double>(passes()) * (8 + 4 * job_->problem.k);
}

void ResumableSearch::run(const Stretch& range, const ProgressCallback& on_progress) {
  check_range(*job_, range);
  Exhaustive(range).run(*job_, Budget(job_->make_execution(on_progress)));
}

Exploration ResumableSearch::explore(double seconds, double speedup,
                                     const ProgressCallback& on_progress, bool is_resumed) {
  return detail::explore(*job_, make_timed_budget(*job_, seconds, on_progress), speedup,
                         is_resumed);
}

Hazards ResumableSearch::collide(double seconds, std::uint64_t stream, double speedup,
                                 const ProgressCallback& on_progress) {
  return detail::collide(*job_, make_timed_budget(*job_, seconds, on_progress), stream, speedup);
}

Hazards ResumableSearch::hazards() const { return job_->miss_probabilities.hazards(); }

void ResumableSearch::add_hazards(const Hazards& hazards) {
  for (std::size_t target = 0; target < hazards.size(); ++target)
    job_->miss_probabilities.add(target, hazards[target]);
}

std::optional<double> ResumableSearch::noise_in_reach(double seconds, double coverage,
                                                      const ProgressCallback& on_progress) const {
  return detail::predict_noise_ruled_out(*job_, seconds, coverage,
                                         job_->make_execution(on_progress));
}

std::size_t ResumableSearch::batch() const { return job_->tasks.batch_size(); }

void ResumableSearch::run_together(const Stretch& range, std::size_t count,
                                   const ProgressCallback& on_progress) {
  check_range(*job_, range);
  const std::size_t pass = range.first.first;
  require_argument(count >= 1 && count <= passes() - pass && range.second <= Place{pass + 1, 0},
                   "count=", count, " must be from 1 to ", passes() - pass,
                   ", and the range must end within pass ", pass);
  Exhaustive(range, count).run(*job_, Budget(job_->make_execution(on_progress)));
}

void ResumableSearch::fill_empty_lists() { job_->fill_empty_lists(); }

std::vector<Stretch> ResumableSearch::gaps(const Stretch& range) const {
  return job_->state.get_pending_ranges(range);
}

double ResumableSearch::coverage(std::size_t pass) const {
  return job_->compute_coverage(pass, pass + 1);
}

Findings ResumableSearch::findings(std::size_t first_pass, std::size_t end_pass) const {
  return job_->state.get_partial_result(first_pass, std::min(end_pass, passes()));
}

void ResumableSearch::absorb(const Findings& findings) {
  for (const Stretch& range : findings.done) check_range(*job_, range);
  Cutoff unused;
  for (const Lead& lead : findings.leads) {
    check_pass(*job_, lead);
    job_->state.submit(lead.pass, {lead.key, job_->problem.without_included(lead.columns)}, unused);
  }
  for (const Stretch& range : findings.done) job_->state.mark_done(range);
}

void ResumableSearch::offer(const std::vector<Lead>& leads) {
  for (auto lead = leads.begin(); lead != leads.end();) {
    check_pass(*job_, *lead);
    TaskFactory::Storage storage;
    const Task task = job_->tasks.make_task(lead->pass, storage);
    for (; lead != leads.end() && lead->pass == task.pass; ++lead)
      job_->submit(task, job_->problem.without_included(lead->columns));
  }
}

std::vector<SearchResult> ResumableSearch::results(const ProgressCallback& on_progress,
                                                   std::size_t max_count) const {
  return job_->make_results(job_->make_execution(on_progress), max_count);
}

}  // namespace juntas
