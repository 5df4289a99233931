// Finds the best splits of one axis of a gradient histogram.
#pragma once

#include <random>

#include "sum/grid.hpp"

namespace juntas::detail {

// A cell's score is twice the loss decrease of its Newton step, divided by the dispersion, minus
// `cell_cost`. Before that cost, a cell of pure noise scores about 1.
struct StepScorer {
  double score_cell(const GradientSum& sum) const {
    return (sum.g * sum.g * precision - cell_cost * sum.h) / (sum.h + ridge);
  }
  double score_cells(const GradientHistogram& histogram) const;

  double precision;  // the reciprocal of the dispersion
  double ridge;      // added to each cell's `h`
  double cell_cost;
  double split_cost;  // for each nat of a split's description length
  // If set, a split is sampled from those whose gain is near the maximum.
  std::mt19937_64* random = nullptr;
};

// Returns the nats needed to encode the cuts of `grouping`, or the labels that it separates.
double compute_description_length(const Grouping& grouping, int ordered_count);

// Splits `axis`, with the other axes grouped as in `partition`. It greedily adds a cut, or
// separates a label, while the gain exceeds the cost and there are fewer than `max_groups` groups.
Grouping split_axis(const GradientHistogram& histogram, Partition partition, int axis,
                    const StepScorer& scorer, int max_groups);

}  // namespace juntas::detail
