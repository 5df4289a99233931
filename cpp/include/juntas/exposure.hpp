// Tests every column for an interaction with one exposure.
//
// For a column g and an exposure e, the model has g, g * e and a baseline: e, e^2, the covariates
// and their products with e. Standard errors are heteroscedasticity-consistent (HC3).
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "juntas/interactions.hpp"
#include "juntas/runtime.hpp"

namespace juntas {

inline constexpr std::size_t kMaxExposureVariables = 31;

/// One variable for a numeric exposure, or an indicator of each category but the reference. Each
/// has a finite value for each row.
using Exposure = std::vector<std::vector<double>>;

/// A coefficient in the target's units or in log odds. Both fields are NaN if it is not estimable.
struct Coefficient {
  double value, standard_error;
};

struct ExposureInteraction {
  /// The coefficient of the column at the mean exposure, followed by that of its product with each
  /// variable of the exposure.
  std::vector<Coefficient> coefficients;
  /// The natural logarithms of the p-values of the products, and of all the coefficients. They are
  /// NaN for a column that has no test: it is unordered, or collinear with the baseline.
  double log_p, joint_log_p;
  bool is_significant = false;  ///< whether the products' p-value is at most the threshold
  std::size_t rows = 0;         ///< the number of rows in which the column is not missing
};

struct ExposureResult {
  std::vector<ExposureInteraction> columns;  ///< by position
  /// The baseline, the excluded rows, the genomic control factor and the Bonferroni threshold.
  /// `subsets` is the number of tested columns, and `best` is empty. The covariate index of an
  /// outlier counts the variables of the exposure first.
  InteractionResult summary;
};

/// Runs the whole test on the bytes of `samples`. `target` is as for interactions(). The fields of
/// `options` that describe the baseline and the columns apply, as does `target_count`; those of the
/// scan do not. InteractionScale::automatic means raw. Invalid arguments throw
/// std::invalid_argument.
ExposureResult exposure_interactions(const PackedSamples& samples, const Target& target,
                                     const Exposure& exposure, const InteractionOptions& options,
                                     const Execution& execution = {});

/// The same test in steps, for columns with real values, such as imputed dosages. `samples` must
/// outlive this object.
class ExposureTest {
 public:
  /// Fits the baseline.
  ExposureTest(const PackedSamples& samples, const Target& target, const Exposure& exposure,
               InteractionOptions options, const Execution& execution = {});
  ~ExposureTest();

  /// Tests the columns at `positions` on `values` in place of their bytes. `values` is column-major
  /// with samples.rows() rows and a column for each position. NaN is a missing value.
  void test_values(const std::vector<int>& positions, const double* values);
  /// Tests the remaining columns on their bytes, and returns the result. Call it once.
  ExposureResult finish();

 private:
  struct State;
  const std::unique_ptr<State> state_;
};

}  // namespace juntas
