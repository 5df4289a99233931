#pragma once

#include "search/cpu/pass.hpp"
#include "search/space/schedule.hpp"

namespace juntas::detail {

// For a search with top = 1, runs a trial pass with a cutoff so tight that Pruner rejects most
// subsets immediately. If any subset beats that cutoff, the best one is optimal: the pass is marked
// as done and the function returns true. Otherwise the caller must run the normal search.
bool try_optimistic_cutoff(const Engine& engine, Task task, const Schedule::Runner& run);

}  // namespace juntas::detail
