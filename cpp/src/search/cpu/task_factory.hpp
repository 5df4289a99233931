#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "search/cpu/prepared_target.hpp"

namespace juntas::detail {

// Creates the Task of each pass: a target or one of its permutations.
class TaskFactory {
 public:
  // Validates all targets, so that errors are reported before the search starts.
  TaskFactory(const Problem& problem, std::vector<Target> targets, const SearchOptions& options);
  TaskFactory(const Problem& problem, EncodedTarget target, const SearchOptions& options);

  // Owns the objects that tasks refer to. A single target is prepared once. With several targets,
  // each is prepared on demand to save memory.
  struct Storage {
    std::deque<PreparedTarget> prepared;
    std::deque<EncodedTarget> permuted_targets;
  };
  Task make_task(std::size_t pass, Storage& storage) const;

  std::size_t target_count() const { return targets_.size(); }
  std::size_t pass_count() const { return target_count() * (1 + options_.permutations); }
  int max_channel_count() const { return max_channel_count_; }
  // The preferred number of passes per batch.
  std::size_t batch_size() const { return batch_size_; }

 private:
  void prepare(EncodedTarget target);

  const Problem& problem_;
  const SearchOptions& options_;
  std::vector<Target> targets_;
  std::optional<PreparedTarget> single_target_;
  int max_channel_count_ = 1;
  std::size_t batch_size_ =
      std::clamp<std::size_t>(kMaxBatchedRows / problem_.row_count(), 1, kBatchTargets);
};

}  // namespace juntas::detail
