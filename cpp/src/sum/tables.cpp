#include "sum/tables.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "sum/significance.hpp"
#include "sum/tuning.hpp"

namespace juntas::detail {
namespace {

SumAxis make_axis(const SumData& data, int index, const Grouping& grouping) {
  const BinnedColumn& column = data.columns()[index];
  const int label_count = column.is_ordered() ? 0 : column.value_bins - column.has_unknown;
  SumAxis axis{index, label_count, {}, column.has_missing};
  for (const int start : grouping.find_starts()) axis.cuts.push_back(column.cuts[start - 1]);
  if (grouping.size < grouping.item_count())
    axis.label_levels.assign(grouping.item_groups.begin(),
                             grouping.item_groups.begin() + label_count);
  return axis;
}

// Returns the cells of `grid` that have no unknown label, which are those of its table.
std::vector<std::size_t> list_known_cells(const SumData& data, const Grid& grid) {
  std::vector<char> is_unknown(grid.cell_count());
  for (std::size_t axis = 0; axis < grid.axes.size(); ++axis) {
    const BinnedColumn& column = data.columns()[grid.columns[axis]];
    if (!column.has_unknown) continue;
    const int unknown_level = grid.axes[axis].item_groups[column.value_bins - 1];
    for_each_cell_along(grid.axes, axis, [&](std::size_t cell, int level, std::size_t) {
      is_unknown[cell] |= level == unknown_level;
    });
  }
  std::vector<std::size_t> cells;
  for (std::size_t cell = 0; cell < is_unknown.size(); ++cell)
    if (!is_unknown[cell]) cells.push_back(cell);
  return cells;
}

// Sets the histogram of `column` in `table`, by interpolating its cumulative counts at the cuts.
void estimate_density(const BinnedColumn& column, SumTable& table) {
  if (column.cuts.empty()) return;
  std::vector<double> knots{2 * column.positions.front() - column.cuts.front()};
  knots.insert(knots.end(), column.cuts.begin(), column.cuts.end());
  knots.push_back(2 * column.positions.back() - column.cuts.back());
  const double width = (knots.back() - knots.front()) / kDensityBins;
  if (!std::isfinite(width)) return;
  for (int i = 0; i <= kDensityBins; ++i) table.density_edges.push_back(knots.front() + i * width);
  double previous_count = 0;
  for (int i = 1; i <= kDensityBins; ++i) {
    double count = 0;
    for (int bin = 0; bin < column.value_bins; ++bin) {
      const double fraction =
          (table.density_edges[i] - knots[bin]) / (knots[bin + 1] - knots[bin] + kTiny);
      count += column.counts[bin] * std::clamp(fraction, 0.0, 1.0);
    }
    table.density.push_back(std::round(count) - previous_count);
    previous_count = std::round(count);
  }
}

class TableBuilder {
 public:
  TableBuilder(const Residuals& residuals, const SumOptions& options)
      : residuals_(residuals),
        data_(residuals.data()),
        options_(options),
        output_count_(residuals.output_count()) {}

  // Adds the mean of `term` to `intercepts`.
  SumTable build_table(Term term, std::vector<double>& intercepts) const {
    const BinnedColumn* curve_column = nullptr;
    if (term.grid.axes.size() == 1 && data_.columns()[term.grid.columns[0]].is_ordered()) {
      // A term that came from an interaction has that table's ranges, but a curve needs each bin.
      curve_column = &data_.columns()[term.grid.columns[0]];
      const auto bins = Grouping::make_identity(curve_column->bins(), curve_column->value_bins);
      term = regroup_term(term, {bins}, output_count_);
    }
    GradientHistogram weights = residuals_.build_weight_histogram(term.grid);
    std::vector<std::size_t> cells = list_known_cells(data_, term.grid);
    SumTable table = centre_effects(term, weights, cells, intercepts);
    if (curve_column) {
      Grouping& ranges = term.grid.axes[0];
      table = fit_curve(table, *curve_column, weights, residuals_.noise_variance(),
                        options_.compact, ranges);
      if (const int sign = get_constraints(data_, options_, term.grid)[0])
        make_curve_monotonic(table, ranges.range_count, sign);
      estimate_density(*curve_column, table);
      weights = weights.merge_cells({ranges});
      cells.resize(ranges.size);
    }
    for (const std::size_t cell : cells) table.rows.push_back(weights.sums[cell].g);
    for (std::size_t axis = 0; axis < term.grid.axes.size(); ++axis)
      table.axes.push_back(make_axis(data_, term.grid.columns[axis], term.grid.axes[axis]));
    estimate_errors(term, cells, table);
    scale_table(table, residuals_.scale());
    return table;
  }

 private:
  SumTable centre_effects(const Term& term, const GradientHistogram& weights,
                          const std::vector<std::size_t>& cells,
                          std::vector<double>& intercepts) const {
    SumTable table;
    std::vector<double> means(output_count_);
    double total_weight = kTiny;
    for (const std::size_t cell : cells) total_weight += weights.sums[cell].h;
    for (const std::size_t cell : cells) {
      // Softmax is invariant to a shift of all the outputs.
      const double* values = &term.values[cell * output_count_];
      const double shift =
          output_count_ > 1 ? std::accumulate(values, values + output_count_, 0.0) / output_count_
                            : 0;
      for (int output = 0; output < output_count_; ++output)
        means[output] += weights.sums[cell].h / total_weight *
                         table.effects.emplace_back(values[output] - shift);
    }
    for (std::size_t i = 0; i < table.effects.size(); ++i) {
      table.effects[i] -= means[i % output_count_];
      table.importance += weights.sums[cells[i / output_count_]].h * std::abs(table.effects[i]) /
                          (residuals_.effective_rows() * output_count_);
    }
    for (int output = 0; output < output_count_; ++output)
      intercepts[output] += means[output] * residuals_.scale();
    return table;
  }

  // A cell's error is the posterior standard deviation of its centred effect, where the ridge or
  // the random effects give the prior, and the larger variance estimate gives the likelihood.
  void estimate_errors(const Term& term, const std::vector<std::size_t>& cells,
                       SumTable& table) const {
    const GradientHistogram sums = residuals_.build_histogram(term.grid);
    const GradientHistogram variances = residuals_.build_variance_histogram(term.grid);
    const double design_effect = estimate_design_effect(residuals_, term.grid.columns);
    const double ridge = term.prior_weight > 0 ? term.prior_weight / design_effect
                                               : kRidgeRows * residuals_.initial_curvature();
    const double dispersion = residuals_.has_classes() ? 1 : residuals_.dispersion();
    std::vector<double> totals(output_count_, kTiny);
    for (std::size_t i = 0; i < sums.sums.size(); ++i) totals[i % output_count_] += sums.sums[i].h;
    std::vector<double> x_variances;
    if (!table.slopes.empty()) x_variances = compute_range_moments(term.grid, table);
    for (const std::size_t cell : cells)
      for (int output = 0; output < output_count_; ++output) {
        const std::size_t i = cell * output_count_ + output;
        const double h = sums.sums[i].h;
        const double variance =
            design_effect / ((h + ridge) * (h + ridge)) *
            (std::max(variances.sums[i].g, variances.sums[i].h) + dispersion * ridge);
        double centred_variance = variance * std::max(0.0, 1 - h / totals[output]);
        if (!table.slopes.empty()) {
          const double slope_variance = x_variances[cell] > 0 ? variance / x_variances[cell] : 0;
          const double distance =
              table.lows[cell] / 2 + table.highs[cell] / 2 - table.centres[cell];
          table.slope_errors.push_back(std::sqrt(slope_variance));
          centred_variance += std::pow(table.slope_errors.back() * distance, 2);
        }
        table.errors.push_back(std::sqrt(centred_variance));
      }
  }

  // Sets table.centres to the mean of x in each range with a slope, and returns its variance there.
  std::vector<double> compute_range_moments(const Grid& grid, SumTable& table) const {
    const BinnedColumn& column = data_.columns()[grid.columns[0]];
    std::vector<double> variances(table.rows.size());
    table.centres.resize(table.rows.size());
    for (const bool has_centres : {false, true})
      for (int bin = 0; bin < column.value_bins; ++bin) {
        const int range = grid.axes[0].item_groups[bin];
        if (!(table.lows[range] < table.highs[range])) continue;
        const double fraction = column.counts[bin] / table.rows[range], x = column.positions[bin];
        if (has_centres) {
          variances[range] += fraction * std::pow(x - table.centres[range], 2);
        } else {
          table.centres[range] += fraction * x;
        }
      }
    return variances;
  }

  const Residuals& residuals_;
  const SumData& data_;
  const SumOptions& options_;
  const int output_count_;
};

}  // namespace

void scale_table(SumTable& table, double factor) {
  for (auto* values : {&table.effects, &table.slopes, &table.errors, &table.slope_errors})
    for (double& value : *values) value *= factor;
  table.importance *= factor;
}

SumModel build_model(const TermsByColumns& terms, const Residuals& residuals,
                     const SumOptions& options) {
  SumModel model{residuals.intercepts(), {}};
  const TableBuilder builder(residuals, options);
  for (const auto& [columns, term] : terms) {
    SumTable table = builder.build_table(term, model.intercepts);
    if (table.rows.size() > 1 || !table.slopes.empty()) model.tables.push_back(std::move(table));
  }
  std::stable_sort(model.tables.begin(), model.tables.end(),
                   [](const auto& a, const auto& b) { return a.importance > b.importance; });
  return model;
}

}  // namespace juntas::detail
