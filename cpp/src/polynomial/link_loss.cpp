#include "polynomial/link_loss.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "common/tasks.hpp"
#include "polynomial/terms.hpp"

namespace juntas::detail {
namespace {

using Eigen::ArrayXd;

// Two pseudo-observations, the anchors, pull the floor and the ceiling towards the minimum and
// maximum targets. Their weight grows with the ridge, which would otherwise make the sigmoid
// linear.
constexpr double kMinAnchorWeight = 1e-3;
constexpr double kMaxSlope = 0.25;
// Latent values are clamped here, where the sigmoid is flat, to avoid slow subnormal numbers.
constexpr double kMaxLatent = 60;
constexpr std::size_t kTaskRows = 2048;
constexpr double kExpCycles = 20, kSumCycles = 4;

}  // namespace

LinkLoss::LinkLoss(const Design& design, const ArrayXd& targets, ArrayXd weights, Link link,
                   const Execution& execution)
    : design_(design),
      targets_(targets),
      weights_(std::move(weights)),
      is_sigmoid_(link == Link::sigmoid),
      execution_(execution),
      constant_(find_constant(design.terms())),
      total_weight_(weights_.sum()),
      target_sum_((weights_ * targets).sum()),
      min_target_((weights_ > 0).select(targets, std::numeric_limits<double>::max()).minCoeff()),
      max_target_((weights_ > 0).select(targets, std::numeric_limits<double>::lowest()).maxCoeff()),
      activations_(targets.size()),
      derivatives_(design.rows(), 1) {}

Eigen::VectorXd LinkLoss::make_initial_coefficients() const {
  Eigen::VectorXd coefficients = Eigen::VectorXd::Zero(design_.size());
  const double mean = target_sum_ / total_weight_;
  if (constant_ && !is_sigmoid_) coefficients[*constant_] = mean;
  if (constant_ && is_sigmoid_ && min_target_ < mean && mean < max_target_)
    coefficients[*constant_] = std::log((mean - min_target_) / (max_target_ - mean));
  return coefficients;
}

double LinkLoss::compute_penalty(double ridge) const {
  return is_sigmoid_ ? ridge * std::pow(kMaxSlope * height_, 2) : ridge;
}

ArrayXd LinkLoss::compute_curvatures() const {
  if (!is_sigmoid_) return weights_;
  return weights_ * (height_ * activations_ * (1 - activations_)).square();
}

void LinkLoss::fit_sigmoid(const Matrix& latent, double anchor_weight, double ridge_on_height) {
  const std::size_t rows = design_.rows();
  Eigen::Array3Xd sums(3, round_up(rows, kTaskRows) / kTaskRows);
  parallel_for(execution_, rows, kTaskRows, multiply_sizes(kExpCycles, rows),
               [&](std::size_t first, std::size_t end) {
                 const auto range = Eigen::seqN(first, end - first);
                 const auto values =
                     map_to_eigen(latent).col(0).array().segment(first, end - first);
                 auto activations = activations_.segment(first, end - first);
                 activations = 1 / (1 + (-values.max(-kMaxLatent).min(kMaxLatent)).exp());
                 const ArrayXd weighted = weights_(range) * activations;
                 sums.col(first / kTaskRows) << weighted.sum(), (weighted * activations).sum(),
                     (weighted * targets_(range)).sum();
               });
  // The anchors count as two rows, with the activations 0 and 1.
  const Eigen::Array3d total = sums.rowwise().sum();
  const double weight = total_weight_ + 2 * anchor_weight,
               activation_sum = total[0] + anchor_weight;
  const double target = target_sum_ + anchor_weight * (min_target_ + max_target_);
  height_ = (total[2] + anchor_weight * max_target_ - activation_sum * target / weight) /
            (total[1] + anchor_weight - activation_sum * activation_sum / weight + ridge_on_height);
  floor_ = (target - height_ * activation_sum) / weight;
}

double LinkLoss::evaluate(const Eigen::VectorXd& coefficients, double ridge,
                          Eigen::VectorXd& gradient) {
  const std::size_t rows = design_.rows();
  const Matrix latent = design_.times(Matrix(coefficients.data(), design_.size(), 1), execution_);
  gradient = coefficients;
  if (constant_) gradient[*constant_] = 0;
  const double squared_norm = gradient.squaredNorm();
  const double anchor_weight = kMinAnchorWeight + ridge;
  double anchor_error = 0;
  if (is_sigmoid_) {
    fit_sigmoid(latent, anchor_weight, ridge * squared_norm * kMaxSlope * kMaxSlope);
    anchor_error = std::pow(floor_ - min_target_, 2) + std::pow(floor_ + height_ - max_target_, 2);
  } else {
    activations_ = map_to_eigen(latent).col(0);
  }

  ArrayXd errors(round_up(rows, kTaskRows) / kTaskRows);
  parallel_for(execution_, rows, kTaskRows, multiply_sizes(kSumCycles, rows),
               [&](std::size_t first, std::size_t end) {
                 const auto activations = activations_.segment(first, end - first);
                 const auto differences =
                     floor_ + height_ * activations - targets_.segment(first, end - first);
                 auto derivatives =
                     map_to_eigen(derivatives_).col(0).segment(first, end - first).array();
                 derivatives = weights_.segment(first, end - first) * differences;
                 errors[first / kTaskRows] = (derivatives * differences).sum();
                 if (is_sigmoid_) derivatives *= height_ * activations * (1 - activations);
               });
  gradient = compute_penalty(ridge) * gradient +
             map_to_eigen(design_.transposed_times(derivatives_, execution_)).col(0);
  return (errors.sum() + compute_penalty(ridge) * squared_norm + anchor_weight * anchor_error) / 2;
}

}  // namespace juntas::detail
