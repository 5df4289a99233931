#include "interactions/context.hpp"

#include <algorithm>

#include "common/tasks.hpp"
#include "common/threads.hpp"

namespace juntas::detail {

void RefitContext::for_each_test(
    const std::vector<std::vector<int>>& subsets,
    const std::function<void(std::size_t, const SubsetTest&)>& visit) const {
  // A batch reads the model once for all its subsets, but each subset needs a row index.
  constexpr std::size_t kMinBatchSize = 4, kMaxBatchSize = 32, kMaxIndexedRows = 4'000'000;
  const NullModel& model = baseline.model();
  const double cycles = multiply_sizes(subsets.size(), model.row_count(),
                                       20 + model.variable_count() + model.relatedness.rank() / 4);
  const std::size_t thread_count = choose_thread_count(execution.threads, subsets.size());
  const std::size_t subsets_per_thread = (subsets.size() + thread_count - 1) / thread_count;
  const std::size_t batch_size =
      std::clamp(std::min(kMaxIndexedRows / model.row_count(), subsets_per_thread), kMinBatchSize,
                 kMaxBatchSize);
  parallel_for(execution, subsets.size(), batch_size, cycles,
               [&](std::size_t first, std::size_t end) {
                 std::vector<CellDesign> designs;
                 for (std::size_t i = first; i < end; ++i)
                   designs.emplace_back(predictors, subsets[i]);
                 for (const SubsetTest& test : SubsetTest::create_batch(model, designs))
                   visit(first++, test);
               });
}

}  // namespace juntas::detail
