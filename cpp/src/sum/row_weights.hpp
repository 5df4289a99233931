// The weight of each row, and the folds of cross-validation.
#pragma once

#include <vector>

#include "juntas/sum.hpp"

namespace juntas::detail {

// The weights sum to Kish's effective sample size, so their scale does not affect any test. A
// duplicate of a row adds to the total weight of that row, but not to its total frequency.
struct RowWeights {
  RowWeights() = default;
  RowWeights(const SumData& data, int thread_count);

  double get_weight(std::size_t row) const { return weights.empty() ? 1 : weights[row]; }
  // Returns the number of independent observations that `row` represents.
  double get_frequency(std::size_t row) const { return frequencies.empty() ? 1 : frequencies[row]; }
  // Sets the weight and the frequency of each of `excluded_rows` to zero.
  void exclude_rows(const std::vector<std::size_t>& excluded_rows, std::size_t row_count);

  std::vector<double> weights, frequencies;  // empty means 1 for each row
  double total = 0;
};

struct Fold {
  RowWeights training, validation;
};

// Returns the first `fold_count` of kFoldCount folds. The rows of a group, and duplicate rows, are
// in one fold. Without groups, a row's fold is a hash of its values and `seed`, so row order does
// not matter, and independent observations with equal values are assigned separately.
std::vector<Fold> make_folds(const SumData& data, const RowWeights& rows, int fold_count,
                             std::uint64_t seed);

}  // namespace juntas::detail
