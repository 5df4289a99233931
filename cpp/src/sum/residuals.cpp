#include "sum/residuals.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <queue>

#include "common/tasks.hpp"
#include "juntas/quantiles.hpp"
#include "sum/tuning.hpp"

namespace juntas::detail {

Residuals::Residuals(const SumData& data, const RowWeights& rows, const SumOptions& options)
    : data_(data), rows_(rows), execution_(options.execution), power_(options.tweedie_power) {
  if (has_classes()) {
    initialize_classes();
  } else if (has_identity_link()) {
    initialize_identity_link();
  } else {
    initialize_log_link();
  }
}

void Residuals::initialize_classes() {
  const std::vector<std::int32_t>& labels = data_.target().labels;
  const int class_count = std::max(2, *std::max_element(labels.begin(), labels.end()) + 1);
  std::vector<double> priors(class_count, 1e-12);  // a class without rows has finite log-odds
  for (std::size_t row = 0; row < labels.size(); ++row)
    priors[labels[row]] += rows_.get_weight(row) / rows_.total;
  initial_curvature_ = 0;
  for (const double prior : priors)
    initial_curvature_ += std::abs(prior * (1 - prior)) / class_count;
  if (class_count == 2) priors = {priors[1] / priors[0]};
  output_count_ = static_cast<int>(priors.size());
  for (const double prior : priors) intercepts_.push_back(std::log(prior));
  for (std::size_t row = 0; row < labels.size(); ++row)
    state_.insert(state_.end(), priors.begin(), priors.end());
  derivatives_.resize(state_.size());
  apply_step({}, std::vector<double>(output_count_));
}

void Residuals::initialize_identity_link() {
  state_ = data_.target().values;
  for (std::size_t row = 0; row < data_.offsets().size(); ++row)
    state_[row] -= data_.offsets()[row];
  const auto [values, counts] = Histogram::of(state_, rows_.weights);
  const double median =
      values[values.size() > 1 ? quantile_cuts(counts.data(), counts.size(), 2)[0] : 0];
  for (double& value : state_) value -= median;
  const double threshold = find_huber_threshold();
  scale_ = threshold > 0 && std::isfinite(threshold) ? threshold : 1;
  for (double& value : state_) value = std::clamp(value / scale_, -1e100, 1e100);
  derivatives_.resize(state_.size());
  double shift = 0;
  for (int pass = 0; pass < 3; ++pass) {
    update_dispersion();
    const GradientSum total = build_histogram({}).sums[0];
    apply_step({}, {total.g / total.h});
    shift += total.g / total.h;
  }
  intercepts_ = {median + shift * scale_};
  update_dispersion();
}

void Residuals::initialize_log_link() {
  const std::vector<double>& offsets = data_.offsets();
  const double max_offset = offsets.empty() ? 0 : *std::max_element(offsets.begin(), offsets.end());
  scaled_target_ = data_.target().values;
  double mean = 1e-200;  // the targets of a fold may all be zero
  for (std::size_t row = 0; row < data_.rows(); ++row)
    mean += rows_.get_weight(row) / rows_.total * scaled_target_[row];
  for (std::size_t row = 0; row < data_.rows(); ++row) {
    scaled_target_[row] /= mean;
    state_.push_back(offsets.empty() ? 1 : std::exp(offsets[row] - max_offset));
    gradient_factors_.push_back(std::pow(state_.back(), 1 - power_));
  }
  derivatives_.resize(state_.size());
  apply_step({}, {0});
  // The constant that sets the gradient sum to zero is log(1 + g / h).
  const GradientSum total = build_histogram({}).sums[0];
  const double shift = std::log(std::max(1e-12, 1 + total.g / total.h));
  apply_step({}, {shift});
  intercepts_ = {std::log(mean) - max_offset + shift};
  initial_curvature_ = build_histogram({}).sums[0].h / rows_.total;
  update_dispersion();
}

// Returns twice the m-th largest absolute residual, for m = get_huber_tail_size(n)
// independent rows. Fewer than m outliers cannot move it.
double Residuals::find_huber_threshold() const {
  const double tail_size = get_huber_tail_size(rows_.total);
  using Entry = std::pair<double, double>;  // an absolute residual and its frequency
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> tail;
  double tail_frequency = 0, cutoff = 0;
  for (std::size_t row = 0; row < state_.size(); ++row) {
    if (std::abs(state_[row]) <= cutoff || rows_.get_frequency(row) == 0) continue;
    tail.emplace(std::abs(state_[row]), rows_.get_frequency(row));
    tail_frequency += rows_.get_frequency(row);
    for (; tail_frequency - tail.top().second >= tail_size; tail.pop())
      tail_frequency -= tail.top().second;
    if (tail_frequency >= tail_size) cutoff = tail.top().first;
  }
  return tail.empty() ? 0 : 2 * tail.top().first;
}

// Terms that do not depend on the model are omitted.
double Residuals::compute_loss(std::size_t row, double huber_threshold) const {
  if (has_classes()) {
    const int label = data_.target().labels[row];
    if (output_count_ > 1) return -std::log(state_[row * output_count_ + label]);
    return std::log1p(label ? 1 / (state_[row] + kTiny) : state_[row]);
  }
  if (has_identity_link()) {
    const double size = std::abs(state_[row]), clipped = std::min(size, huber_threshold);
    return clipped * (size - clipped / 2);
  }
  // The Box-Cox transform of the mean, which tends to its logarithm as `exponent` tends to 0.
  const auto transform_mean = [log_mean = std::log(state_[row])](double exponent) {
    return exponent == 0 ? log_mean : std::expm1(exponent * log_mean) / exponent;
  };
  return transform_mean(2 - power_) - scaled_target_[row] * transform_mean(1 - power_);
}

double Residuals::compute_loss_decrease(const Residuals& earlier, std::size_t row) const {
  return earlier.compute_loss(row, earlier.huber_threshold_) -
         compute_loss(row, earlier.huber_threshold_);
}

void Residuals::update_dispersion() {
  if (has_identity_link()) {
    huber_threshold_ = find_huber_threshold();
    apply_step({}, {0});
  }
  double squares = 0, curvature = 0;
  for (std::size_t row = 0, i = 0; row < data_.rows(); ++row)
    for (int output = 0; output < output_count_; ++output, ++i) {
      squares += derivatives_[i].g * derivatives_[i].g / (rows_.get_weight(row) + kTiny);
      curvature += derivatives_[i].h;
    }
  dispersion_ = std::max(kMinDispersion, squares / (curvature + kTiny));
  if (has_classes()) dispersion_ = std::clamp(dispersion_, kMinClassDispersion, 1.0);
}

void Residuals::update_variances() {
  variances_.resize(derivatives_.size());
  const double dispersion = has_classes() ? 1 : dispersion_;
  for (std::size_t row = 0, i = 0; row < data_.rows(); ++row)
    for (int output = 0; output < output_count_; ++output, ++i) {
      const auto [g, h] = derivatives_[i];
      const double frequency = rows_.get_frequency(row) + kTiny;
      variances_[i] = {g * g / frequency, dispersion * h * rows_.get_weight(row) / frequency};
    }
}

// Each block of rows has its own sums, which are added in order, so the result does not depend on
// the thread count.
GradientHistogram Residuals::sum_by_cell(const Grid& grid,
                                         const std::vector<GradientSum>& row_values) const {
  constexpr std::size_t kMaxInterleavedCells = 32;
  const int outputs = output_count_;
  const std::size_t row_count = data_.rows();
  const std::size_t block_size = std::max(kBlockRows, row_count / kMaxBlocks + 1);
  std::vector<GradientHistogram> blocks((row_count + block_size - 1) / block_size,
                                        GradientHistogram(grid.axes, outputs));
  const auto sum_block = [&](std::size_t first, std::size_t end) {
    GradientSum* sums = blocks[first / block_size].sums.data();
    const GradientSum* values = row_values.data();
    if (outputs == 1 && grid.cell_count() <= kMaxInterleavedCells) {
      // Consecutive rows often have the same cell. Four accumulators break that dependency chain.
      GradientSum lanes[kMaxInterleavedCells][4];
      for_each_row(data_, grid, first, end,
                   [&](std::size_t row, std::size_t cell) { lanes[cell][row % 4] += values[row]; });
      for (std::size_t cell = 0; cell < grid.cell_count(); ++cell)
        for (const GradientSum& lane : lanes[cell]) sums[cell] += lane;
    } else if (outputs == 1) {
      for_each_row(data_, grid, first, end,
                   [=](std::size_t row, std::size_t cell) { sums[cell] += values[row]; });
    } else {
      for_each_row(data_, grid, first, end, [=](std::size_t row, std::size_t cell) {
        for (int output = 0; output < outputs; ++output)
          sums[cell * outputs + output] += values[row * outputs + output];
      });
    }
  };
  parallel_for(execution_, row_count, block_size, multiply_sizes(row_count, outputs, kRowCycles),
               sum_block);
  for (std::size_t block = 1; block < blocks.size(); ++block)
    for (std::size_t i = 0; i < blocks[0].sums.size(); ++i)
      blocks[0].sums[i] += blocks[block].sums[i];
  return std::move(blocks[0]);
}

GradientHistogram Residuals::build_histogram(const Grid& grid) const {
  return sum_by_cell(grid, derivatives_);
}

GradientHistogram Residuals::build_variance_histogram(const Grid& grid) const {
  return sum_by_cell(grid, variances_);
}

GradientHistogram Residuals::build_weight_histogram(const Grid& grid) const {
  GradientHistogram histogram(grid.axes, 1);
  const std::vector<double>& counts = data_.target().weights;
  for_each_row(data_, grid, 0, data_.rows(), [&](std::size_t row, std::size_t cell) {
    histogram.sums[cell] += {counts.empty() ? 1 : counts[row], rows_.get_weight(row)};
  });
  return histogram;
}

// A weighted search is slower, so relative weights stay in the gradients. Frequencies cannot.
Target Residuals::make_search_target(int output,
                                     const std::vector<std::size_t>& sample_rows) const {
  Target target;
  for (std::size_t i = 0; i < (sample_rows.empty() ? data_.rows() : sample_rows.size()); ++i) {
    const std::size_t row = sample_rows.empty() ? i : sample_rows[i];
    target.values.push_back(derivatives_[row * output_count_ + output].g);
    if (!data_.target().weights.empty())
      target.values.back() /= target.weights.emplace_back(rows_.get_frequency(row)) + kTiny;
  }
  return target;
}

// Except for the identity link, a step multiplies the state, so exp() runs once for each cell and
// not for each row.
void Residuals::apply_step(const Grid& grid, const std::vector<double>& step) {
  std::vector<double> state_changes = step, factor_changes;
  if (!gradient_factors_.empty())
    for (const double value : step) factor_changes.push_back(std::exp((1 - power_) * value));
  if (!has_identity_link())
    for (double& change : state_changes) change = std::exp(change);
  const std::int32_t* labels = data_.target().labels.data();
  const double *change = state_changes.data(), *factor_change = factor_changes.data();
  const double* targets = scaled_target_.data();
  const double* weights = rows_.weights.empty() ? nullptr : rows_.weights.data();
  double *state = state_.data(), *factors = gradient_factors_.data();
  GradientSum* derivatives = derivatives_.data();
  const double threshold = huber_threshold_;
  const int outputs = output_count_;

  const auto update_huber = [=](std::size_t row, std::size_t cell) {
    const double w = weights ? weights[row] : 1, residual = state[row] -= change[cell];
    derivatives[row] = {w * std::min(threshold, std::max(-threshold, residual)), w};
  };
  const auto update_tweedie = [=](std::size_t row, std::size_t cell) {
    const double w = (weights ? weights[row] : 1) * (factors[row] *= factor_change[cell]);
    const double mean = state[row] *= change[cell];
    derivatives[row] = {w * (targets[row] - mean), w * mean};
  };
  const auto update_logistic = [=](std::size_t row, std::size_t cell) {
    const double w = weights ? weights[row] : 1;
    const double odds = state[row] = std::min(1e300, state[row] * change[cell]), q = 1 / (1 + odds);
    derivatives[row] = {w * (labels[row] - odds * q), w * odds * q * q};
  };
  const auto update_softmax = [=](std::size_t row, std::size_t cell) {
    const double w = weights ? weights[row] : 1;
    double *p = state + row * outputs, total = 0;
    for (int c = 0; c < outputs; ++c) total += p[c] *= change[cell * outputs + c];
    const double normalizer = 1 / total;
    for (int c = 0; c < outputs; ++c) {
      p[c] = std::max(1e-100, p[c] * normalizer);
      derivatives[row * outputs + c] = {w * ((labels[row] == c) - p[c]), w * p[c] * (1 - p[c])};
    }
  };
  const auto update_block = [&](std::size_t first, std::size_t end) {
    if (has_identity_link()) return for_each_row(data_, grid, first, end, update_huber);
    if (!has_classes()) return for_each_row(data_, grid, first, end, update_tweedie);
    if (outputs == 1) return for_each_row(data_, grid, first, end, update_logistic);
    for_each_row(data_, grid, first, end, update_softmax);
  };
  parallel_for(execution_, data_.rows(), kBlockRows, multiply_sizes(state_.size(), 2 * kRowCycles),
               update_block);
}

}  // namespace juntas::detail
