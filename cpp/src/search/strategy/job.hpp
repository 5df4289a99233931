#pragma once

#include <atomic>

#include "search/cpu/cpu_backend.hpp"
#include "search/cpu/task_factory.hpp"
#include "search/parity/miss_probability.hpp"
#include "search/strategy/devices.hpp"

namespace juntas::detail {

// One validated search for one value of k, with its results so far. Strategies add to it in turn.
struct Job {
  // `targets` is forwarded to TaskFactory.
  template <class Targets>
  Job(const PackedSamples& samples, Targets targets, SearchOptions search_options,
      int tile_side = 0)
      : options(std::move(search_options)),
        problem(samples, options),
        kernel(find_kernel(options.kernel.c_str())),
        tasks(problem, std::move(targets), options),
        layout(problem, tasks.max_channel_count(), tile_side),
        state(problem, tasks.target_count(), options.permutations, options.top,
              options.interaction ? InteractionScorer::to_loss(std::log(options.interaction->max_p))
                                  : kNoKey) {
    check_size();
    device_backend = make_device_backend(context, cpu_backend);
  }

  ScanBackend& get_backend() { return device_backend ? *device_backend : cpu_backend; }
  std::string get_device_name() const {
    return device_backend ? device_backend->get_device_name() : cpu_backend.get_device_name();
  }

  // Returns an Execution with the job's thread count, whose poll reports to `on_progress`.
  Execution make_execution(const ProgressCallback& on_progress) const;

  // Scores a subset from any source, and inserts it if it is allowed and beats the cutoff.
  void submit(const Task& task, const std::vector<int>& free_positions);
  // Inserts an allowed subset for each target that has no result, as after a very short budget.
  void fill_empty_lists();

  // Returns the fraction of the subsets of these passes that are ranked. It is 1 only if all are.
  double compute_coverage(std::size_t first_pass, std::size_t end_pass) const;
  // Returns up to `max_count` of the best subsets so far for each target.
  std::vector<SearchResult> make_results(const Execution& execution, std::size_t max_count) const;

  const SearchOptions options;
  const Problem problem;
  const Kernel& kernel;
  const TaskFactory tasks;
  const TileLayout layout;
  SearchState state;
  MissProbabilities miss_probabilities{tasks.target_count()};
  // Subsets ranked by this process, for measuring throughput.
  std::atomic<std::uint64_t> ranked_count{0};

  const ScanContext context{options, problem, tasks, layout, state, ranked_count};
  CpuBackend cpu_backend{context, kernel};
  std::unique_ptr<ScanBackend> device_backend;  // null if the search runs on the CPU

 private:
  void check_size() const;
};

}  // namespace juntas::detail
