#include "search/cpu/pruner.hpp"

#include "common/bits.hpp"
#include "search/space/tuning.hpp"

namespace juntas::detail {
namespace {

// For two classes of `rows_per_class` rows each, an unrelated pair misclassifies half of the rows,
// minus those that its cells fit by chance. Returns an estimate of the maximum chance fit. It only
// determines the sample size, so an error affects speed but not results.
double estimate_chance_fit(double rows_per_class, double cells) {
  return std::sqrt(rows_per_class) * (0.57 * std::sqrt(cells) + 2);
}

double get_reference_fraction(const Problem& problem, const PackedColumn& column) {
  return 1 - static_cast<double>(column.marked_rows()) / static_cast<double>(problem.row_count());
}

double estimate_pair_cells(const Problem& problem) {
  return problem.estimate_cell_count(2) / problem.estimate_cell_count(0);
}

}  // namespace

bool can_prune(const Task& task) {
  return task.scoring.optimizations().loss_is_errors && !task.by_gain && task.problem.k >= 2;
}

// The result is the error count that unrelated pairs exceed on a sample that all prefixes have.
Loss compute_optimistic_cutoff(const Task& task) {
  const Problem& problem = task.problem;
  if (!can_prune(task)) return -1;
  const auto rows = static_cast<double>(problem.row_count());
  double fraction = 1;
  for (int c = 0; c < problem.column_count(); ++c)
    fraction = std::min(fraction, get_reference_fraction(problem, problem.column(c)));
  double rows_per_class =
      static_cast<double>(task.target.totals[1]) * std::pow(fraction, problem.k - 2);
  for (const int position : problem.include)
    rows_per_class *= get_reference_fraction(problem, problem.samples.column(position));
  rows_per_class = std::min(rows_per_class / 2, rows * kOptimisticRowFraction / 2);
  return std::llround(rows_per_class -
                      estimate_chance_fit(rows_per_class, estimate_pair_cells(problem)));
}

template <class Count>
bool Pruner<Count>::count_sample(const Prefix& prefix, bool force) {
  const BlockPairs& blocks = counter_.blocks();
  if (!prefix.empty() && tile_ == blocks.tile && prefix.back() < end_column_ &&
      count_common_prefix(prefix, prefix_) + 1 >= prefix.size())
    return true;  // the previous sample also covers this prefix
  if (!ranking_.cutoff.is_set()) return false;
  const Task& task = ranking_.task;
  const Problem& problem = task.problem;
  const Loss max_loss = ranking_.get_max_loss(0);
  if (std::exchange(max_loss_, max_loss) != max_loss) {
    const double cells = estimate_pair_cells(problem), errors = static_cast<double>(max_loss + 1);
    // Fixed-point iteration for n = errors + estimate_chance_fit(n).
    double rows_per_class = errors;
    for (int round = 0; round < 4; ++round)
      rows_per_class = errors + estimate_chance_fit(rows_per_class, cells);
    rows_per_class_ = static_cast<std::size_t>(rows_per_class);
  }
  const std::size_t rows = 2 * rows_per_class_;
  double expected = static_cast<double>(task.target.totals[1]);
  for (const int column : prefix)
    expected *= get_reference_fraction(problem, problem.column(column));
  if (expected < static_cast<double>(rows_per_class_)) return false;

  const std::size_t covered_prefixes = choose_rows(prefix);
  const std::size_t full_count_rows =
      prefix.empty() ? problem.row_count() : problem.column(prefix.back()).marked_rows();
  const std::size_t saved =
      covered_prefixes * (full_count_rows + (prefix.empty() ? 1 : 3) * kSlabRows);
  if (covered_prefixes == 0 || (2 * (rows + kSlabRows) > saved && !force)) return false;

  const std::size_t word_count = sample_rows_.size() / 2;
  stage_.strata.assign(task.statistics.slices.size(), [&](auto visit) {
    for (std::size_t y = 0; y < 2; ++y) {
      std::size_t taken = 0;
      for (std::size_t w = 0; taken < rows_per_class_; ++w)
        for_each_bit(&sample_rows_[y * word_count + w], 1, [&](std::uint32_t bit) {
          if (taken++ < rows_per_class_) visit(y, static_cast<std::uint32_t>(64 * w + bit));
        });
    }
  });
  Threshold threshold{};
  threshold.screen = Screen::errors;
  threshold.min_correct = task.statistics.compute_min_correct(static_cast<Loss>(rows), max_loss);
  tile_ = blocks.tile;
  prefix_ = prefix;
  end_column_ = prefix.empty() ? 0 : prefix.back() + static_cast<int>(covered_prefixes);
  may_enter_.assign(blocks.block_pair_count * (kLanes / kScreenLanes), false);
  any_may_enter_ = false;
  counter_.count(stage_, 0, [&](const Slab& slab, const Count* pairs) {
    const PairCounts<Count> table = counter_.make_table(slab, pairs, stage_);
    Survivors unused[kScreenLanes];
    if (get_routines<Count>(kernel_).screen(table, slab.end_lane - slab.first_lane, threshold,
                                            scratch_.reserve(compute_scratch_bytes(table)), unused))
      may_enter_[get_slab_index(slab)] = any_may_enter_ = true;
  });
  return true;
}

// Sets sample_rows_ to at least rows_per_class_ rows of each class, and returns the number of
// consecutive prefixes that they cover, or 0 if there are too few rows.
template <class Count>
std::size_t Pruner<Count>::choose_rows(const Prefix& prefix) {
  const Problem& problem = ranking_.task.problem;
  const std::size_t word_count = problem.column(0).words();
  if (class_rows_.empty()) {
    class_rows_.resize(2 * word_count);
    for (std::size_t row = 0; row < problem.row_count(); ++row)
      if (const std::size_t y = ranking_.task.target.row_class[row]; y < 2)
        class_rows_[y * word_count + row / 64] |= std::uint64_t{1} << row % 64;
    for (const int position : problem.include)
      filter_reference_rows(problem.samples.column(position), class_rows_);
  }
  const auto has_enough = [&](const Bits& rows) {
    return std::min(kernel_.count_bits(rows.data(), word_count),
                    kernel_.count_bits(rows.data() + word_count, word_count)) >= rows_per_class_;
  };
  sample_rows_ = class_rows_;
  for (const int column : prefix) filter_reference_rows(problem.column(column), sample_rows_);
  if (!has_enough(sample_rows_)) return 0;
  if (prefix.empty()) return 1;
  const int end = prefix.size() > 1 ? prefix.rbegin()[1] : problem.column_count();
  int column = prefix.back() + 1;
  for (filtered_rows_ = sample_rows_; column < end; ++column, sample_rows_ = filtered_rows_) {
    filter_reference_rows(problem.column(column), filtered_rows_);
    if (!has_enough(filtered_rows_)) break;
  }
  return column - prefix.back();
}

template <class Count>
void Pruner<Count>::filter_reference_rows(const PackedColumn& column, Bits& rows) const {
  const std::size_t word_count = column.words();
  for (int p = 0; p < column.planes(); ++p)
    for (std::size_t y = 0; y < 2; ++y)
      for (std::size_t w = 0; w < word_count; ++w) rows[y * word_count + w] &= ~column.plane(p)[w];
}

template <class Count>
std::size_t Pruner<Count>::get_slab_index(const Slab& slab) const {
  return slab.pair.index * (kLanes / kScreenLanes) + slab.first_lane / kScreenLanes;
}

template class Pruner<std::uint16_t>;
template class Pruner<std::uint32_t>;

}  // namespace juntas::detail
