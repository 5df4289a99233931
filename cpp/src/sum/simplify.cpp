// Reduces each interaction to the levels and axes that the training rows support.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "sum/terms.hpp"
#include "sum/tuning.hpp"

namespace juntas::detail {
namespace {

// Agglomerative clustering of one axis's levels by Ward's criterion: a merge replaces two cells of
// each line by their weighted mean, and costs the squared error that this adds.
class LevelMerger {
 public:
  LevelMerger(const Term& term, const GradientHistogram& weights, std::size_t axis,
              int output_count)
      : output_count_(output_count),
        values_(term.grid.axes[axis].size),
        weights_(values_.size()),
        clusters_(values_.size()) {
    std::iota(clusters_.begin(), clusters_.end(), 0);
    for_each_cell_along(term.grid.axes, axis, [&](std::size_t cell, int level, std::size_t) {
      // An empty cell has a small weight, since new rows may fall in it.
      weights_[level].push_back(weights.sums[cell].h + kEmptyCellWeight);
      const double* values = &term.values[cell * output_count];
      values_[level].insert(values_[level].end(), values, values + output_count);
    });
  }

  // Merges among the first `level_count` levels while a merge costs at most `tolerance`. Ordered
  // levels merge only with their neighbours. Returns the cluster of each level.
  std::vector<std::uint64_t> merge_levels(int level_count, bool is_ordered, double tolerance) {
    std::vector<int> active(level_count);
    std::iota(active.begin(), active.end(), 0);
    std::vector<double> costs(static_cast<std::size_t>(level_count) * level_count, -1);
    while (active.size() > 1) {
      std::size_t best_a = 0, best_b = 0;
      double best_cost = INFINITY;
      for (std::size_t b = 1; b < active.size(); ++b)
        for (std::size_t a = is_ordered ? b - 1 : 0; a < b; ++a) {
          double& cost = costs[active[b] * level_count + active[a]];
          if (cost < 0) cost = compute_cost(active[a], active[b]);
          if (cost < best_cost) best_cost = cost, best_a = a, best_b = b;
        }
      if (!(best_cost <= tolerance)) break;
      const int target = active[best_a];
      merge_pair(target, active[best_b]);
      active.erase(active.begin() + static_cast<std::ptrdiff_t>(best_b));
      for (const int other : active)
        costs[other * level_count + target] = costs[target * level_count + other] = -1;
    }
    return clusters_;
  }

  // Writes each cluster's values to all of its levels.
  void write_values(Term& term, std::size_t axis) const {
    for_each_cell_along(term.grid.axes, axis, [&](std::size_t cell, int level, std::size_t line) {
      std::copy_n(&values_[clusters_[level]][line * output_count_], output_count_,
                  &term.values[cell * output_count_]);
    });
  }

 private:
  double compute_cost(int a, int b) const {
    double cost = 0;
    for (std::size_t line = 0, i = 0; line < weights_[a].size(); ++line) {
      double squares = 0;
      for (int output = 0; output < output_count_; ++output, ++i)
        squares += (values_[a][i] - values_[b][i]) * (values_[a][i] - values_[b][i]);
      const double weight_a = weights_[a][line], weight_b = weights_[b][line];
      cost += squares * weight_a * weight_b / (weight_a + weight_b);
    }
    return cost;
  }

  void merge_pair(int target, int source) {
    for (std::size_t line = 0, i = 0; line < weights_[target].size(); ++line) {
      weights_[target][line] += weights_[source][line];
      const double fraction = weights_[source][line] / weights_[target][line];
      for (int output = 0; output < output_count_; ++output, ++i)
        values_[target][i] += fraction * (values_[source][i] - values_[target][i]);
    }
    std::replace(clusters_.begin(), clusters_.end(), static_cast<std::uint64_t>(source),
                 static_cast<std::uint64_t>(target));
  }

  const int output_count_;
  std::vector<std::vector<double>> values_, weights_;  // by level, and then by line
  std::vector<std::uint64_t> clusters_;
};

// The missing value, the unknown label and the labels of a low-cardinality column are not merged.
void merge_similar_levels(Term& term, const Residuals& residuals, double cell_tolerance) {
  GradientHistogram weights = residuals.build_weight_histogram(term.grid);
  for (std::size_t axis = 0; axis < term.grid.axes.size(); ++axis) {
    const BinnedColumn& column = residuals.data().columns()[term.grid.columns[axis]];
    if (!column.is_ordered() && column.value_bins <= kMaxFixedLabels) continue;
    Partition axes = term.grid.axes, merges = weights.make_identity_partition();
    const int level_count = axes[axis].size - column.has_missing - column.has_unknown;
    const double tolerance =
        cell_tolerance * static_cast<double>(term.grid.cell_count()) / axes[axis].size;
    LevelMerger merger(term, weights, axis, residuals.output_count());
    merges[axis] = Grouping::from_keys(
        merger.merge_levels(level_count, column.is_ordered(), tolerance), axes[axis].range_count);
    merger.write_values(term, axis);
    axes[axis] = axes[axis].compose(merges[axis]);
    term = regroup_term(term, axes, residuals.output_count());
    weights = weights.merge_cells(merges);
  }
}

void remove_constant_axes(Grid& grid) {
  for (std::size_t axis = grid.axes.size(); axis-- > 0;) {
    if (grid.axes[axis].size > 1) continue;
    grid.axes.erase(grid.axes.begin() + static_cast<std::ptrdiff_t>(axis));
    grid.columns.erase(grid.columns.begin() + static_cast<std::ptrdiff_t>(axis));
  }
}

// Returns the weighted sum of squares of `term` about its mean.
double compute_sum_of_squares(const Term& term, const Residuals& residuals) {
  const GradientHistogram weights = residuals.build_weight_histogram(term.grid);
  const int outputs = residuals.output_count();
  double squares = 0;
  for (int output = 0; output < outputs; ++output) {
    double sum = 0;
    for (std::size_t cell = 0; cell < weights.sums.size(); ++cell) {
      const double value = term.values[cell * outputs + output];
      sum += weights.sums[cell].h * value;
      squares += weights.sums[cell].h * value * value;
    }
    squares -= sum * sum / residuals.effective_rows();
  }
  return squares;
}

}  // namespace

void simplify_terms(TermsByColumns& terms, const Residuals& residuals, const SumOptions& options,
                    bool may_add_terms) {
  const double noise = residuals.noise_variance();
  double total_squares = 0;
  for (const auto& [columns, term] : terms)
    total_squares += compute_sum_of_squares(term, residuals);
  const double min_squares =
      std::max(kRemovalTolerance * noise, kRelativeRemovalTolerance * total_squares);
  for (std::size_t k = kMaxSumK; k > 1; --k)
    for (auto entry = terms.begin(); entry != terms.end();) {
      if (entry->first.size() != k) {
        ++entry;
        continue;
      }
      Term& term = entry->second;
      merge_similar_levels(term, residuals, 0);
      purify_term(term, terms, residuals, options, may_add_terms);
      merge_similar_levels(term, residuals, get_cell_tolerance(options.compact) * noise);
      if (!options.monotonic.empty())
        enforce_constraints(get_constraints(residuals.data(), options, term.grid),
                            residuals.build_weight_histogram(term.grid), term.values);
      remove_constant_axes(term.grid);
      const bool is_negligible = compute_sum_of_squares(term, residuals) < min_squares;
      const bool is_reduced = term.grid.axes.size() < k;
      if (is_reduced && !is_negligible) accumulate_term(terms, term, residuals.output_count());
      entry = is_reduced || is_negligible ? terms.erase(entry) : std::next(entry);
    }
}

}  // namespace juntas::detail
