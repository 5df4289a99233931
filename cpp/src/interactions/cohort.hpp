// Validates the per-row inputs of a test, and excludes the rows that would invalidate it.
#pragma once

#include <optional>

#include "interactions/predictors.hpp"
#include "interactions/sequential_fit.hpp"
#include "juntas/interactions.hpp"

namespace juntas::detail {

// The inputs restricted to the retained rows. Duplicate rows are excluded because they are not
// independent, and rows with a covariate outlier because one such value cancels the adjustment.
class Cohort {
 public:
  // Moves the covariates, the offset, the sexes and the kinship out of `options`. `samples` and
  // `options` must outlive this object.
  Cohort(const PackedSamples& samples, const Target& target, InteractionOptions& options,
         const Execution& execution);
  Cohort(const Cohort&) = delete;

  // The columns that are tested, and those to which the baseline is fitted.
  Predictors get_predictors() const;
  Predictors get_background() const;
  // Maps one value per retained row to one per input row, with 0 for the excluded rows.
  Values expand_rows(const Values& values) const;

  bool is_binary;
  Values outcomes;                 // the numeric target, or 0 and 1 for the two classes
  std::vector<Values> covariates;  // the given ones, then an indicator for each point mass
  Values offset, sexes;
  Matrix kinship;  // with no rows if InteractionOptions::kinship is empty
  std::vector<std::size_t> duplicate_rows;
  std::vector<CovariateOutlier> outliers;

 private:
  Values read_retained_dosages(int position) const;
  void validate_inputs() const;
  void select_kinship_rows(const std::vector<float>& values);
  void find_duplicates(const Target& target, const Execution& execution);
  std::vector<const Values*> list_adjusted_variables() const;
  void find_outliers(const Execution& execution);
  void add_point_mass_indicators(const Execution& execution);
  void drop_excluded_rows(const Execution& execution);

  const PackedSamples& samples_;
  const InteractionOptions& options_;
  const PackedSamples* background_;
  std::vector<std::size_t> retained_rows_;  // empty if no row is excluded
  std::optional<PackedSamples> retained_samples_, retained_background_;
  const std::function<Values(int)> read_dosages_ = [this](int position) {
    return read_retained_dosages(position);
  };
};

}  // namespace juntas::detail
