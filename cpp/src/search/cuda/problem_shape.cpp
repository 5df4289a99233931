#include "search/cuda/problem_shape.hpp"

#include <cmath>

#include "common/tasks.hpp"
#include "search/cpu/task_factory.hpp"

namespace juntas::detail::cuda {
namespace {

constexpr std::size_t kMaxRowCount = 1 << 30;  // so that padded row indices fit an int

// Returns the number of distinct values in the target, or 0 if the kernels have no screen for it.
int count_target_values(const Task& task) {
  if (task.interaction_scorer())
    return task.problem.k <= 3 ? static_cast<int>(task.statistics.slices.size()) : 0;
  const bool has_two_classes = task.target.has_unweighted_classes() && task.target.width == 2;
  return has_two_classes && task.scoring.bound() && !task.by_gain ? 2 : 0;
}

}  // namespace

std::optional<ProblemShape> compute_shape(const ScanContext& context) {
  const Problem& problem = context.problem;
  if (problem.k < 2 || problem.k - 2 > kMaxPrefixLength || problem.row_count() > kMaxRowCount ||
      problem.exact_subset_count >= kSubsetCountOverflow || context.tasks.target_count() == 0)
    return std::nullopt;

  ProblemShape shape{};
  shape.level_count = 2;
  for (int index = 0; index < problem.column_count(); ++index) {
    const PackedColumn& column = problem.column(index);
    shape.level_count = std::max(shape.level_count, problem.count_retained_levels(column));
    shape.omits_missing |= problem.omits(column);
  }
  shape.plane_count = shape.level_count - 1 + shape.omits_missing;
  shape.prefix_length = problem.k - 2;
  const double cell_count = static_cast<double>(problem.root.cell_count()) *
                            std::pow(shape.level_count, shape.prefix_length);
  if (shape.plane_count > kMaxPlaneCount || cell_count > kMaxCellCount) return std::nullopt;
  shape.cell_count = static_cast<int>(std::lround(cell_count));

  bool scores_from_counts = true;
  for (std::size_t target = 0; target < context.tasks.target_count(); ++target) {
    TaskFactory::Storage storage;
    const Task task = context.tasks.make_task(target, storage);
    const int value_count = count_target_values(task);
    if (value_count == 0 || value_count > kMaxValueCount) return std::nullopt;
    shape.value_count = std::max(shape.value_count, value_count);
    scores_from_counts &= task.scores_from_counts();
  }
  static_assert(2 * kMaxCellCount <= kMaxStratumCount);
  shape.record_size = kRecordHeaderSize;
  if (scores_from_counts)
    shape.record_size += 2 * shape.cell_count * shape.level_count * shape.level_count;

  shape.row_count = static_cast<int>(problem.row_count());
  shape.padded_row_count = static_cast<int>(round_up(problem.row_count(), kStepRows));
  const auto padded_column_count =
      static_cast<int>(round_up(problem.column_count(), kBlockColumns));
  shape.column_offset = padded_column_count - problem.column_count();
  shape.block_count = padded_column_count / kBlockColumns;
  return shape;
}

}  // namespace juntas::detail::cuda
