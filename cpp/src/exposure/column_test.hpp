// The tests of columns against an exposure.
//
// Every column gets a Wald test with HC3 standard errors from one least-squares fit, which for two
// classes is one Newton step from the baseline. That test is anticonservative in the far tail if
// few rows carry the interaction, so small p-values are checked by guards, and the largest counts:
//
// - A numeric target: the test has Satterthwaite's degrees of freedom, and is repeated with a
//   variance that depends only on the exposure.
// - Two classes: the column is refitted by maximum likelihood, with a likelihood ratio test.
#pragma once

#include <optional>

#include "exposure/kinship_information.hpp"

namespace juntas::detail {

struct TestedColumn : ExposureInteraction {
  int df = 0;            // of the products; 0 if the column has no test
  double statistic = 0;  // their Wald statistic, without guards
};

class ColumnTester {
 public:
  // `predictors` are the columns of the study. The references must outlive this object.
  ColumnTester(const NullModel& model, const Exposure& exposure, const Predictors& predictors,
               const Execution& execution);

  // Tests columns [0, count). `read_column` is called from several threads.
  std::vector<TestedColumn> test_columns(const ReadColumn& read_column, std::size_t count) const;
  TestedColumn make_untested_column() const;

 private:
  void estimate_mean_information(const Predictors& predictors);
  void test_block(const ReadColumn& read_column, std::size_t first, std::size_t end,
                  Buffer<double>& workspace, TestedColumn* out) const;
  TestedColumn run_wald_tests(const ColumnFit& fit, const Eigen::MatrixXd& information) const;
  void refit_logistic(const ReadColumn& read_column, std::size_t index, TestedColumn& result) const;

  const NullModel& model_;
  const Exposure& exposure_;
  const Execution& execution_;
  const ColumnFitter fitter_;
  const std::size_t block_size_;
  // A column with a log p-value up to this gets the exact information and the logistic refit.
  const double max_refit_log_p_;
  Values row_variances_;  // numeric targets: a function of the exposure
  std::optional<KinshipInformation> kinship_;
  // With kinship: the mean information of a sample of columns, and the model's residual variance
  // divided by that of `fitter_`.
  Eigen::MatrixXd mean_information_;
  double variance_scale_ = 1;
};

// Returns a reader of the bytes of the columns at `positions`. It copies `positions`.
ReadColumn make_byte_reader(const PackedSamples& samples, std::vector<int> positions);

// Returns the positions of the ordered columns among at most `max_count` evenly spaced ones.
std::vector<int> sample_ordered_columns(const Predictors& predictors, std::size_t max_count);

}  // namespace juntas::detail
