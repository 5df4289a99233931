#include "search/cpu/task_factory.hpp"

#include "common/require.hpp"
#include "search/cpu/batch_counter.hpp"

namespace juntas::detail {

TaskFactory::TaskFactory(const Problem& problem, std::vector<Target> targets,
                         const SearchOptions& options)
    : problem_(problem), options_(options), targets_(std::move(targets)) {
  require_argument(options.permutations <= kMaxPermutations, "permutations=", options.permutations,
                   " is above the limit of ", kMaxPermutations);
  require_argument(options.permutations * targets_.size() <= kMaxShuffles,
                   "permutations=", options.permutations, " times ", targets_.size(),
                   " targets is above the limit of ", kMaxShuffles);
  for (const Target& target : targets_) prepare({target, problem.row_count()});
  if (targets_.size() > 1)
    single_target_.reset();
  else if (single_target_)
    targets_[0] = {};
}

TaskFactory::TaskFactory(const Problem& problem, EncodedTarget target, const SearchOptions& options)
    : problem_(problem), options_(options), targets_(1) {
  prepare(std::move(target));
}

void TaskFactory::prepare(EncodedTarget target) {
  single_target_.emplace(problem_, std::move(target), options_);
  max_channel_count_ = std::max(max_channel_count_, single_target_->statistics.channel_count());
  if (problem_.k < 2 || problem_.estimate_cell_count(problem_.k) > kMaxBatchedCells ||
      !can_batch(single_target_->make_task(0)))
    batch_size_ = 1;
}

Task TaskFactory::make_task(std::size_t pass, Storage& storage) const {
  const PreparedTarget& prepared =
      single_target_
          ? *single_target_
          : storage.prepared.emplace_back(
                problem_, EncodedTarget(targets_[pass % target_count()], problem_.row_count()),
                options_);
  if (pass < target_count()) return prepared.make_task(pass);
  const std::size_t permutation = pass / target_count() - 1;
  storage.permuted_targets.push_back(
      prepared.target.permute(problem_.root, options_.seed, permutation));
  return prepared.make_task(pass, storage.permuted_targets.back());
}

}  // namespace juntas::detail
