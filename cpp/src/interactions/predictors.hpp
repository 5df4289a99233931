// The packed columns of a test, with the interpretation of their levels.
#pragma once

#include <functional>
#include <vector>

#include "common/dosage.hpp"
#include "juntas/samples.hpp"

namespace juntas::detail {

// A non-owning view. `ordered` is as InteractionOptions::ordered.
struct Predictors {
  const PackedSamples& samples;
  const std::vector<bool>& ordered;
  // As InteractionOptions::read_dosages, for the rows of `samples`. Null if there are no dosages.
  const std::function<std::vector<double>(int)>* read_dosages = nullptr;

  const PackedColumn& column(int position) const { return samples.column(position); }
  bool is_dosage_column(int position) const { return has_dosages(samples, ordered, position); }
};

// Returns r^2 between the dosages of two columns, over their complete rows among the first 4,096.
// If either column is unordered, returns the square of Cramer's V. The row counts must be equal.
double compute_r_squared(const Predictors& left_table, int left_position,
                         const Predictors& right_table, int right_position);

}  // namespace juntas::detail
