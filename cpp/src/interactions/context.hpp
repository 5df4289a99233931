#pragma once

#include "interactions/baseline.hpp"
#include "interactions/subset_test.hpp"

namespace juntas::detail {

// The inputs of the steps that follow the scan.
struct RefitContext {
  const Predictors predictors;
  const InteractionOptions& options;
  Baseline& baseline;
  const Execution& execution;

  // Calls visit(index, test) for each of `subsets`, on several threads.
  void for_each_test(const std::vector<std::vector<int>>& subsets,
                     const std::function<void(std::size_t, const SubsetTest&)>& visit) const;
};

}  // namespace juntas::detail
