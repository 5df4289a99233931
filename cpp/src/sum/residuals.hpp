// The loss function, and its derivatives for each row under the current model.
#pragma once

#include <vector>

#include "sum/grid.hpp"
#include "sum/row_weights.hpp"

namespace juntas::detail {

// The loss is the log-loss for classes, and half the Tweedie deviance for a log link. Otherwise it
// is Huber's loss, with a threshold that only a few residuals exceed.
class Residuals {
 public:
  // Starts from the best constant.
  Residuals(const SumData& data, const RowWeights& rows, const SumOptions& options);

  const SumData& data() const { return data_; }
  const RowWeights& row_weights() const { return rows_; }
  int output_count() const { return output_count_; }
  bool has_classes() const { return data_.target().values.empty(); }
  bool has_identity_link() const { return !has_classes() && power_ == 0; }
  // The intercepts of the initial constant, in the units of the model.
  const std::vector<double>& intercepts() const { return intercepts_; }
  // Steps are standardised: a step times scale() is in the units of the model.
  double scale() const { return scale_; }
  // The effective sample size, which is also the total weight.
  double effective_rows() const { return rows_.total; }
  // The variance of a sum of gradients, divided by the sum of second derivatives.
  double dispersion() const { return dispersion_; }
  // The mean second derivative of an output at the initial constant.
  double initial_curvature() const { return initial_curvature_; }
  // The variance of one row's Newton step. Weighted squared effects are compared with it.
  double noise_variance() const { return dispersion_ / initial_curvature_; }
  // For each row and output.
  const std::vector<GradientSum>& derivatives() const { return derivatives_; }

  GradientHistogram build_histogram(const Grid& grid) const;
  // Returns two estimates of the null variance of each cell's gradient sum: the empirical one as
  // `g`, and the model's as `h`. They are as of the last call to update_variances().
  GradientHistogram build_variance_histogram(const Grid& grid) const;
  // Returns each cell's row count as `g`, and its weight as `h`.
  GradientHistogram build_weight_histogram(const Grid& grid) const;
  // Returns one output's gradients as a search target, for `sample_rows` or, if empty, all rows.
  Target make_search_target(int output, const std::vector<std::size_t>& sample_rows) const;

  // Returns the unweighted loss of `row` under `earlier`, minus its loss now.
  double compute_loss_decrease(const Residuals& earlier, std::size_t row) const;

  // Adds a value for each cell of `grid` and each output to the model.
  void apply_step(const Grid& grid, const std::vector<double>& step);
  // Estimates the dispersion and the Huber threshold from the current residuals.
  void update_dispersion();
  void update_variances();

 private:
  void initialize_classes();
  void initialize_identity_link();
  void initialize_log_link();
  double find_huber_threshold() const;
  double compute_loss(std::size_t row, double huber_threshold) const;
  GradientHistogram sum_by_cell(const Grid& grid, const std::vector<GradientSum>& row_values) const;

  const SumData& data_;
  const RowWeights& rows_;
  const Execution& execution_;
  const double power_;
  int output_count_ = 1;
  // For each row and output: the residual for the identity link, the mean for the log link, the
  // odds for two classes, and the probability for more.
  std::vector<double> state_;
  // For the log link: mean^(1 - power), and the target over its mean, which is the unit of state_.
  std::vector<double> gradient_factors_, scaled_target_;
  std::vector<GradientSum> derivatives_, variances_;
  std::vector<double> intercepts_;
  double scale_ = 1, dispersion_ = 1, initial_curvature_ = 1, huber_threshold_ = 0;
};

}  // namespace juntas::detail
