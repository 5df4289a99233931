#include "search/strategy/strategy.hpp"

namespace juntas::detail {
namespace {

// Splits the ranges, which ascend, at the ends of passes. The parts of one pass form one request,
// and so do consecutive complete passes.
std::vector<ScanRequest> make_requests(const std::vector<Stretch>& ranges,
                                       std::uint64_t subset_count) {
  std::vector<ScanRequest> requests;
  const auto add_range = [&](std::size_t pass, std::size_t pass_count, SubsetRange range) {
    if (pass_count == 0 || range.first == range.end) return;
    if (requests.empty() || requests.back().first_pass != pass)
      requests.push_back({pass, pass_count, {}});
    requests.back().ranges.push_back(range);
  };
  for (auto [first, end] : ranges) {
    if (first.first < end.first && first.second > 0) {
      add_range(first.first, 1, {first.second, subset_count});
      first = {first.first + 1, 0};
    }
    add_range(first.first, end.first - first.first, {0, subset_count});
    add_range(end.first, 1, {first.second, end.second});
  }
  return requests;
}

}  // namespace

Guarantee Exhaustive::run(Job& job, const Budget& budget) const {
  // Finish the targets first, because their results give the permutations a cutoff.
  const Place first_permutation =
      std::clamp(Place{job.tasks.target_count(), 0}, range_.first, range_.second);
  budget.run([&](const Execution& execution) {
    Schedule schedule(execution);
    ScanBackend& backend = job.get_backend();
    backend.prepare(schedule);
    const std::uint64_t subset_count = job.problem.exact_subset_count;
    if (pass_count_ > 1) {
      const auto [first, end] = range_;
      const SubsetRange range{first.second, end.first > first.first ? subset_count : end.second};
      return backend.scan({first.first, pass_count_, {range}}, schedule);
    }
    for (const Stretch& segment :
         {Stretch{range_.first, first_permutation}, Stretch{first_permutation, range_.second}})
      for (const ScanRequest& request :
           make_requests(job.state.get_pending_ranges(segment), subset_count))
        backend.scan(request, schedule);
  });
  return {job.compute_coverage(0, job.tasks.target_count())};
}

}  // namespace juntas::detail
