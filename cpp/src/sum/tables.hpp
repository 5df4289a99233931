// Converts fitted terms to the tables of a SumModel.
#pragma once

#include "sum/terms.hpp"

namespace juntas::detail {

// Centres the terms, and replaces bins by ranges of values. Call update_variances() first.
SumModel build_model(const TermsByColumns& terms, const Residuals& residuals,
                     const SumOptions& options);

// Approximates `bins`, which has a cell for each bin of the numeric `column`, by a few constant or
// linear ranges. `weights` has their weights as `h`. It sets `ranges` to the grouping of the bins.
SumTable fit_curve(const SumTable& bins, const BinnedColumn& column,
                   const GradientHistogram& weights, double noise_variance, bool is_compact,
                   Grouping& ranges);

// Adjusts the ranges of a single-output curve until sign * value is non-decreasing.
void make_curve_monotonic(SumTable& curve, int range_count, int sign);

void scale_table(SumTable& table, double factor);

// For the identity link, returns the rows whose targets are outside find_inlier_range(), and which
// `model` does not explain. The axes of its tables must still refer to the binned columns.
std::vector<std::size_t> find_target_outliers(const SumModel& model, const SumData& data,
                                              const RowWeights& rows);

// For a numeric target, adjusts `model` so that its weighted total over the training rows equals
// the target's. The axes of its tables must still refer to the binned columns.
void calibrate_total(SumModel& model, const Residuals& residuals);

}  // namespace juntas::detail
