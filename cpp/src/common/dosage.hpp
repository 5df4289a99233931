// Dosages: the numeric values of a column's levels, which the product test multiplies.
#pragma once

#include <vector>

#include "juntas/samples.hpp"
#include "kernels/kernel.hpp"

namespace juntas::detail {

inline int count_present_levels(const PackedColumn& column) {
  return column.levels() - column.has_missing();
}

// Returns whether the column's bytes can be used as dosages: it is ordinal, or it has at most two
// levels.
inline bool has_dosages(const PackedSamples& samples, const std::vector<bool>& ordered,
                        int position) {
  return ordered.empty() || ordered[position] ||
         count_present_levels(samples.column(position)) <= 2;
}

// Returns the number of rows at each non-missing level.
inline std::vector<double> count_level_rows(const PackedColumn& column, std::size_t row_count) {
  std::vector<double> counts(count_present_levels(column));
  counts[0] = static_cast<double>(row_count - column.marked_rows());
  const auto count_bits = find_kernel("").count_bits;
  for (int level = 1; level < count_present_levels(column); ++level)
    counts[level] = static_cast<double>(count_bits(column.plane(level - 1), column.words()));
  return counts;
}

// Returns each level's byte minus the column's mean over the non-missing rows.
inline std::vector<double> compute_centred_dosages(const PackedColumn& column,
                                                   const std::vector<double>& level_rows) {
  std::vector<double> dosages;
  double row_count = 0, sum = 0;
  for (const double count : level_rows) {
    dosages.push_back(column.value(static_cast<int>(dosages.size())));
    row_count += count;
    sum += count * dosages.back();
  }
  for (double& dosage : dosages) dosage -= row_count > 0 ? sum / row_count : dosage;
  return dosages;
}

}  // namespace juntas::detail
