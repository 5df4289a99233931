#pragma once

#include "juntas/resumable.hpp"
#include "search/select/cutoff.hpp"

namespace juntas::detail {

// Returns the ties and the p-values of the sorted `list`, given the best key of each permutation.
std::vector<Standing> assign_p_values(const std::vector<Candidate>& list,
                                      std::vector<std::int64_t> permutation_keys);

}  // namespace juntas::detail
