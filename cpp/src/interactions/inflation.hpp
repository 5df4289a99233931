// Estimates how far the statistics of random subsets exceed their null expectation.
#pragma once

#include <set>

#include "interactions/context.hpp"
#include "search/space/subset_space.hpp"

namespace juntas::detail {

// Sets `result.sampled_log_p` and `result.inflation`. If the baseline has kinship or populations,
// which it cannot model fully, also sets `result.correction` by genomic control.
//
// Subsets with a column linked to `significant_columns` are not sampled, since the other partners
// of a hub locus are real interactions, not inflation.
void measure_inflation(const RefitContext& context, const SubsetSpace& space,
                       const std::set<int>& significant_columns, InteractionResult& result);

}  // namespace juntas::detail
