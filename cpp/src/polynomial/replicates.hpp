// Identical rows, and libraries of single substitutions, both of which change cross-validation.
#pragma once

#include <optional>

#include "data/groups.hpp"
#include "juntas/regression.hpp"

namespace juntas::detail {

// The median of a non-empty list.
double compute_median(std::vector<double> values);

// Analyses the rows of a table on demand, and caches the results.
class RowStructure {
 public:
  explicit RowStructure(const Variables& variables) : variables_(variables) {}

  // Whether nearly all distinct rows differ from one wild type in at most one column. No such row
  // predicts another, so only its replicates show how much of its effect is noise.
  bool is_scan();
  bool is_unreplicated_scan();

  // The groups of identical rows, or null if cross-validation can treat the rows as independent.
  const Groups* find_replicates(const Regression& regression);
  // Implements find_replicate_groups.
  std::vector<int> find_validation_groups(const Regression& regression);

 private:
  const Groups& group_rows();
  bool detect_scan();

  const Variables& variables_;
  std::optional<Groups> groups_;
  std::optional<bool> is_scan_;
};

}  // namespace juntas::detail
