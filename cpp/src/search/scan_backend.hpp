// The interface between the exhaustive strategy and the hardware that counts and screens subsets.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <vector>

#include "search/select/search_state.hpp"
#include "search/space/schedule.hpp"
#include "search/space/tile_layout.hpp"

namespace juntas::detail {

class TaskFactory;

// The parts of a Job that a back end uses.
struct ScanContext {
  const SearchOptions& options;
  const Problem& problem;
  const TaskFactory& tasks;
  const TileLayout& layout;
  SearchState& state;
  std::atomic<std::uint64_t>& ranked_count;
};

// The subsets with the numbers [first, end).
struct SubsetRange {
  std::uint64_t first, end;
};

// The same subsets in each of some consecutive passes.
struct ScanRequest {
  std::size_t first_pass, pass_count;
  std::vector<SubsetRange> ranges;  // at least one; ascending and disjoint
};

// Every back end submits candidates with their exact keys, and numbers subsets by the job's
// TileLayout. Results and checkpoints therefore do not depend on the back end. Several threads may
// call one at once.
class ScanBackend {
 public:
  virtual ~ScanBackend() = default;

  // As in SearchResult::device.
  virtual std::string get_device_name() const = 0;
  // Does any one-time setup, so that a measurement of throughput can exclude it.
  virtual void prepare(Schedule&) {}
  // Submits the subsets that may enter a list to the SearchState, and marks the ranges as done. If
  // it throws, every range that is marked has been ranked.
  virtual void scan(const ScanRequest& request, Schedule& schedule) = 0;
};

}  // namespace juntas::detail
