#include "search/cuda/target_tables.hpp"

namespace juntas::detail::cuda {
namespace {

std::size_t count_padded_columns(const ProblemShape& shape) {
  return std::size_t{kBlockColumns} * shape.block_count;
}

// Two arrays have a float for each class, and three have up to five for each model.
std::size_t count_threshold_floats(const ProblemShape& shape) { return 4 + 5 * shape.cell_count; }

}  // namespace

TargetTables::TargetTables(Device& device, const Problem& problem, const ProblemShape& shape)
    : device_(device),
      problem_(problem),
      shape_(shape),
      row_strata_(device, shape.row_count),
      positions_(device, count_padded_columns(shape)),
      cutoff_positions_(device, problem.k),
      threshold_arrays_(device, count_threshold_floats(shape)),
      left_dosages_(device, count_padded_columns(shape) * shape.level_count),
      right_dosages_(device, count_padded_columns(shape) * shape.level_count) {
  device.upload(positions_.data() + shape.column_offset, problem.positions.data(),
                problem.positions.size() * sizeof(int));
}

std::size_t TargetTables::estimate_bytes(const ProblemShape& shape) {
  return 4 * (shape.row_count + count_padded_columns(shape) * (1 + 2 * shape.level_count) +
              count_threshold_floats(shape) + kMaxPrefixLength + 2);
}

DeviceTarget TargetTables::load_target(const Task& task) {
  const Partition& root = problem_.root;
  DeviceTarget target{row_strata_.data(), static_cast<int>(root.cell_count()), 2, {1, 0}, true};
  if (const InteractionScorer* scorer = task.interaction_scorer()) {
    target.has_classes = false;
    target.value_count = 0;
    target.values[0] = 0;
    for (const TargetSlice& slice : task.statistics.slices)
      target.values[target.value_count++] = *slice.value;
    load_dosages(*scorer);
  } else {
    thresholds_.emplace(*task.scoring.bound(), task.scoring.loss_scale(), task.target,
                        task.statistics, problem_);
  }
  std::vector<std::uint16_t> row_strata(shape_.row_count, kOmittedRow);
  for (std::size_t entry = 0; entry < root.rows.size(); ++entry) {
    task.statistics.for_each_slice(task.target, root.rows[entry], [&](auto slice) {
      const auto value_index = target.has_classes ? 1 - slice : slice;
      row_strata[root.rows[entry]] =
          static_cast<std::uint16_t>(root.cell[entry] * target.value_count + value_index);
    });
  }
  row_strata_.assign(device_, row_strata);
  return target;
}

void TargetTables::load_dosages(const InteractionScorer& scorer) {
  const int level_count = shape_.level_count;
  std::vector<float> left(count_padded_columns(shape_) * level_count);
  std::vector<std::uint32_t> right(left.size());
  for (int index = 0; index < problem_.column_count(); ++index) {
    const std::size_t column = index + shape_.column_offset;
    for (int level = 0; level < level_count; ++level) {
      const int dosage = scorer.get_dosage(problem_.positions[index], (level + 1) % level_count);
      const std::size_t offset = (column / kLanes * level_count + level) * kLanes + column % kLanes;
      left[offset] = static_cast<float>(dosage) / kDosageUnit;
      right[offset] = dosage;
    }
  }
  left_dosages_.assign(device_, left);
  right_dosages_.assign(device_, right);
}

DeviceScreen TargetTables::make_screen(const Ranking& ranking) {
  DeviceScreen screen{};
  screen.keeps_all = !ranking.cutoff.is_set();
  if (screen.keeps_all) return screen;
  const Loss max_loss = ranking.get_max_loss(0);
  if (const InteractionScorer* scorer = ranking.task.interaction_scorer()) {
    int df = 1;
    for (int column = 0; column < problem_.k; ++column) df *= shape_.level_count - 1;
    screen.interactions = {left_dosages_.data(),
                           right_dosages_.data(),
                           nullptr,
                           nullptr,
                           shape_.prefix_length,
                           scorer->compute_limits(max_loss, df)};
    return screen;
  }
  screen.classes = make_class_threshold(ranking.task, max_loss);
  screen.positions = positions_.data();
  screen.cutoff_positions = cutoff_positions_.assign(device_, ranking.cutoff.worst.positions);
  screen.only_ties_can_enter = ranking.only_ties_can_enter();
  return screen;
}

Threshold TargetTables::make_class_threshold(const Task& task, Loss max_loss) {
  Threshold threshold = thresholds_->get_threshold(
      max_loss, std::size_t{1} * shape_.cell_count * shape_.level_count * shape_.level_count);
  // The CPU may sum the classes' absolute differences, which is rows - 2 errors, but the device
  // always sums the larger class, which is rows - errors. A limit of 0 stands for any lower one.
  if (task.statistics.is_difference && threshold.min_correct > 0)
    threshold.min_correct = (threshold.min_correct + shape_.row_count) / 2;

  std::vector<float> arrays;
  const auto move_to_device = [&](const float*& array, int size) {
    const std::size_t offset = arrays.size();
    arrays.insert(arrays.end(), array, array + size);
    array = threshold_arrays_.data() + offset;
  };
  move_to_device(threshold.class_scales, 2);
  move_to_device(threshold.rounding_losses, 2);
  const int model_count = threshold.quick_test_count > 0 ? threshold.model_count : 0;
  move_to_device(threshold.class_fractions, 2 * model_count);
  move_to_device(threshold.slopes, 2 * model_count);
  move_to_device(threshold.secant_factors, model_count);
  threshold_arrays_.assign(device_, arrays);
  return threshold;
}

}  // namespace juntas::detail::cuda
