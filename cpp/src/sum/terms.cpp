#include "sum/terms.hpp"

#include <algorithm>

namespace juntas::detail {
namespace {

Grouping refine_groupings(const Grouping& a, const Grouping& b) {
  std::vector<std::uint64_t> keys;
  int ordered_count = 0;
  for (int item = 0; item < a.item_count(); ++item) {
    keys.push_back(std::uint64_t{a.item_groups[item]} << 16 | b.item_groups[item]);
    ordered_count += a.item_groups[item] < a.range_count;
  }
  return Grouping::from_keys(keys, ordered_count);
}

// Makes sign * values non-decreasing over the `cells` of one line, by pooling adjacent violators.
void fit_isotonic(const std::vector<std::size_t>& cells, int sign, const GradientHistogram& weights,
                  std::vector<double>& values) {
  struct Block {
    double mean, weight;
    std::size_t end;
  };
  std::vector<Block> blocks;
  for (std::size_t i = 0; i < cells.size(); ++i) {
    Block block{sign * values[cells[i]], weights.sums[cells[i]].h + 1e-9, i + 1};
    for (; !blocks.empty() && blocks.back().mean > block.mean; blocks.pop_back()) {
      block.weight += blocks.back().weight;
      block.mean += (blocks.back().mean - block.mean) * blocks.back().weight / block.weight;
    }
    blocks.push_back(block);
  }
  std::size_t i = 0;
  for (const Block& block : blocks)
    for (; i < block.end; ++i) values[cells[i]] = sign * block.mean;
}

}  // namespace

Term regroup_term(const Term& term, const Partition& axes, int output_count) {
  Partition new_to_old = term.grid.axes;
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    new_to_old[axis].item_groups.resize(axes[axis].size);
    for (int bin = axes[axis].item_count(); bin-- > 0;)
      new_to_old[axis].item_groups[axes[axis].item_groups[bin]] =
          term.grid.axes[axis].item_groups[bin];
  }
  Term result{{term.grid.columns, axes}, {}, term.prior_weight};
  for (const std::size_t cell : map_cells(new_to_old))
    for (int output = 0; output < output_count; ++output)
      result.values.push_back(term.values[cell * output_count + output]);
  return result;
}

void accumulate_term(TermsByColumns& terms, const Term& term, int output_count) {
  const auto [entry, is_new] = terms.emplace(term.grid.columns, term);
  if (is_new) return;
  Term& total = entry->second;
  Partition axes;
  for (std::size_t axis = 0; axis < term.grid.axes.size(); ++axis)
    axes.push_back(refine_groupings(total.grid.axes[axis], term.grid.axes[axis]));
  total = regroup_term(total, axes, output_count);
  const std::vector<double> addends = regroup_term(term, axes, output_count).values;
  for (std::size_t i = 0; i < addends.size(); ++i) total.values[i] += addends[i];
}

std::vector<int> get_constraints(const SumData& data, const SumOptions& options, const Grid& grid) {
  std::vector<int> constraints;
  for (const int column : grid.columns)
    constraints.push_back(
        options.monotonic.empty() ? 0 : options.monotonic[data.columns()[column].source]);
  return constraints;
}

// Isotonic regression along one axis can break the order along another. A running maximum cannot,
// so a second pass of those makes the result exact.
void enforce_constraints(const std::vector<int>& constraints, const GradientHistogram& weights,
                         std::vector<double>& values) {
  for (const bool is_first_pass : {true, false})
    for (std::size_t axis = 0; axis < constraints.size(); ++axis) {
      const int sign = constraints[axis];
      if (sign == 0) continue;
      std::vector<std::vector<std::size_t>> lines(values.size() / weights.axes[axis].size);
      for_each_cell_along(weights.axes, axis, [&](std::size_t cell, int level, std::size_t line) {
        if (level < weights.axes[axis].range_count) lines[line].push_back(cell);
      });
      for (const std::vector<std::size_t>& cells : lines) {
        if (is_first_pass) fit_isotonic(cells, sign, weights, values);
        for (std::size_t i = 1; i < cells.size(); ++i)
          values[cells[i]] = sign * std::max(sign * values[cells[i]], sign * values[cells[i - 1]]);
      }
    }
}

}  // namespace juntas::detail
