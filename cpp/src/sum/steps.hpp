// One boosting step on one table.
#pragma once

#include <random>
#include <vector>

#include "sum/split_finder.hpp"

namespace juntas::detail {

// Either a constant for each cell of `partition`, or constant + slope * `basis`.
struct Step {
  // Returns the step's value for each cell of the histogram and each output.
  std::vector<double> expand(std::size_t cell_count, int output_count) const;

  double gain = 0;             // the StepScorer score, minus costs and the score of a constant
  double parameter_count = 0;  // for each output
  Partition partition;
  std::vector<double> basis, slopes, constants;
};

// Splits each axis in turn, given the others, starting from random cuts.
Partition learn_partition(const GradientHistogram& histogram, const StepScorer& scorer,
                          int max_groups, std::mt19937_64& random);

// Returns the best of these steps: constants on a learned partition, a multiple of `product_basis`,
// and for one numeric column a line or a hinge function.
Step find_best_step(const GradientHistogram& histogram, const std::vector<double>& product_basis,
                    const StepScorer& scorer, std::mt19937_64& random);

}  // namespace juntas::detail
