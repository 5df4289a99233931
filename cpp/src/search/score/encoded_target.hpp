#pragma once

#include <cstdint>
#include <vector>

#include "juntas/search.hpp"
#include "search/space/partition.hpp"

namespace juntas::detail {

// A validated Target, encoded in integers so that its sums do not depend on the summation order.
//
// A cell has `width` sums: one weight per class, or the three moments of a numeric target.
struct EncodedTarget {
  enum Moment { kWeight, kSum, kSquares };

  EncodedTarget(const Target& target, std::size_t row_count);

  // If true, a cell's sums are row counts.
  bool has_unweighted_classes() const { return !numeric && row_weight.empty(); }
  std::int64_t get_weight(std::size_t row) const {
    return row_weight.empty() ? 1 : row_weight[row];
  }
  // Returns the total weight of the cell with these `sums`.
  std::int64_t sum_weights(const std::int64_t* sums) const;

  void add(std::size_t row, std::int64_t* sums) const {
    sums[row_class[row]] += get_weight(row);
    if (!numeric) return;
    sums[kSum] += row_sum[row];
    sums[kSquares] += row_square[row];
  }

  // Returns a copy for a permutation test, with labels, values and weights permuted together within
  // each of `cells`.
  EncodedTarget permute(const Partition& cells, std::uint64_t seed, std::size_t permutation) const;

  bool numeric;
  int width;
  // Classes are sorted by descending weight; kWeight if numeric.
  std::vector<std::uint16_t> row_class;
  std::vector<std::int64_t> row_weight, row_sum, row_square;
  std::vector<std::int64_t> totals;

  bool has_integer_weights = true;  // if true, weight_unit is 1
  // The real value of one integer unit: `weight_unit` for weights, and `moment_unit` for weighted
  // deviations from the mean and their squares. Deviations are divided by `value_range`.
  double weight_unit = 1, moment_unit = 1, value_range = 1;
};

}  // namespace juntas::detail
