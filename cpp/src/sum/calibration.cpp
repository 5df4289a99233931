// Makes a model's total over the training rows equal the target's.
//
// Huber's loss discounts the long tail of a skewed target, and so biases the mean. The gamma and
// Tweedie deviances do not balance the total either. Only isolated outliers stay excluded.
#include <algorithm>
#include <cmath>

#include "juntas/regression.hpp"
#include "sum/tables.hpp"
#include "sum/tuning.hpp"

namespace juntas::detail {
namespace {

// Evaluates `model` at the position of each training row's bins.
std::vector<double> predict_binned_rows(const SumModel& model, const SumData& data) {
  constexpr std::size_t kChunkRows = 4096;
  std::map<int, std::vector<double>> values;
  std::vector<const double*> columns(data.columns().size());
  for (const SumTable& table : model.tables)
    for (const SumAxis& axis : table.axes)
      columns[axis.column] = values.try_emplace(axis.column, kChunkRows).first->second.data();
  std::vector<double> sums;
  for (std::size_t first = 0; first < data.rows(); first += kChunkRows) {
    const std::size_t row_count = std::min(kChunkRows, data.rows() - first);
    for (auto& [index, chunk] : values) {
      const BinnedColumn& column = data.columns()[index];
      for (std::size_t i = 0; i < row_count; ++i) {
        const int bin = column.get_bin(first + i);
        const bool is_missing = bin == column.value_bins;
        chunk[i] = is_missing ? NAN : column.is_ordered() ? column.positions[bin] : bin;
      }
    }
    const std::vector<double> chunk_sums = model.predict(columns, row_count);
    sums.insert(sums.end(), chunk_sums.begin(), chunk_sums.end());
  }
  return sums;
}

// Returns the rows whose weighted residuals are separated from all the others by a gap.
//
// Let r[1] >= r[2] >= ... be their magnitudes. In a tail of any weight, the spacings
// j * log(r[j] / r[j + 1]) are about exponential with a common mean, which is Hill's estimator. The
// top j rows are outliers if their spacing is over kOutlierSpacing times the mean of those below.
// The zeros of a non-negative target are skipped, since a point mass is not part of its tail.
std::vector<std::size_t> find_residual_outliers(const std::vector<double>& residuals,
                                                const SumData& data, const RowWeights& rows) {
  const std::vector<double>& y = data.target().values;
  const bool is_non_negative = *std::min_element(y.begin(), y.end()) >= 0;
  std::vector<std::pair<double, std::size_t>> tail;
  for (std::size_t row = 0; row < y.size(); ++row) {
    const double count = data.target().weights.empty() ? 1 : data.target().weights[row];
    const double size = std::abs(residuals[row]) * rows.get_weight(row) / count;
    if (size > 0 && !(is_non_negative && y[row] == 0)) tail.emplace_back(std::log(size), row);
  }
  const double max_outliers = get_huber_tail_size(rows.total);
  const auto tail_size = static_cast<std::size_t>(
      std::min(static_cast<double>(tail.size()), max_outliers + kTailSpacings + 1));
  std::partial_sort(tail.begin(), tail.begin() + static_cast<std::ptrdiff_t>(tail_size), tail.end(),
                    std::greater<>());
  const auto get_log_ratio = [&](std::size_t j) { return tail[j - 1].first - tail[j].first; };
  std::vector<std::size_t> candidates, outliers;
  double frequency = 0;
  for (std::size_t j = 1; j + kMinTailSpacings < tail_size; ++j) {
    frequency += rows.get_frequency(candidates.emplace_back(tail[j - 1].second));
    if (frequency >= max_outliers) break;
    const std::size_t end = std::min(tail_size, j + 1 + kTailSpacings);
    double mean_spacing = 0;
    for (std::size_t i = j + 1; i < end; ++i)
      mean_spacing += static_cast<double>(i) * get_log_ratio(i) / static_cast<double>(end - j - 1);
    if (get_log_ratio(j) > std::log(kMinOutlierRatio) &&
        static_cast<double>(j) * get_log_ratio(j) > kOutlierSpacing * mean_spacing)
      outliers = candidates;
  }
  return outliers;
}

// Marks the `values` outside find_inlier_range().
std::vector<char> mark_outliers(const std::vector<double>& values) {
  std::vector<char> is_outlier(values.size());
  if (!std::all_of(values.begin(), values.end(), [](double v) { return std::isfinite(v); }))
    return is_outlier;
  if (const auto range = find_inlier_range(values, true))
    for (std::size_t row = 0; row < values.size(); ++row)
      is_outlier[row] = values[row] < range->first || values[row] > range->second;
  return is_outlier;
}

}  // namespace

std::vector<std::size_t> find_target_outliers(const SumModel& model, const SumData& data,
                                              const RowWeights& rows) {
  std::vector<double> y = data.target().values;
  for (std::size_t row = 0; row < data.offsets().size(); ++row) y[row] -= data.offsets()[row];
  const std::vector<char> is_outlier = mark_outliers(y);
  double inlier_weight = 0, inlier_sum = 0, outlier_frequency = 0;
  for (std::size_t row = 0; row < y.size(); ++row) {
    outlier_frequency += is_outlier[row] * rows.get_frequency(row);
    if (is_outlier[row]) continue;
    inlier_weight += rows.get_weight(row);
    inlier_sum += rows.get_weight(row) / rows.total * y[row];
  }
  // Fewer outliers do not affect Huber's loss, and find_residual_outliers() has fewer false
  // positives among them if the target has a point mass at zero.
  if (outlier_frequency < get_huber_tail_size(rows.total) ||
      inlier_weight < (1 - kMaxOutlierFraction) * rows.total)
    return {};

  // A rate over a short exposure is extreme only until it is multiplied by its weight.
  std::vector<double> deviations;
  for (std::size_t row = 0; row < y.size(); ++row)
    deviations.push_back((y[row] - inlier_sum * (rows.total / inlier_weight)) *
                         (data.relative_weights().empty() ? 1 : data.relative_weights()[row]));
  const std::vector<char> is_weighted_outlier = mark_outliers(deviations);

  // The fraction of a row's deviation that the tables predict estimates the excess probability of
  // such a value, given the row's columns. A value that is probable there is not an outlier.
  const std::vector<double> predictions = predict_binned_rows(model, data);
  const double intercept = model.intercepts[0];
  std::vector<std::size_t> outliers;
  for (std::size_t row = 0; row < y.size(); ++row)
    if (is_outlier[row] && is_weighted_outlier[row] &&
        (predictions[row] - intercept) / (y[row] - intercept) < kMaxOutlierFraction)
      outliers.push_back(row);
  return outliers;
}

void calibrate_total(SumModel& model, const Residuals& residuals) {
  const SumData& data = residuals.data();
  const RowWeights& rows = residuals.row_weights();
  const std::vector<double>& y = data.target().values;
  std::vector<double> errors = predict_binned_rows(model, data);
  for (std::size_t row = 0; row < y.size(); ++row) {
    const double sum = errors[row] + (data.offsets().empty() ? 0 : data.offsets()[row]);
    errors[row] = y[row] - (residuals.has_identity_link() ? sum : std::exp(sum));
  }
  std::vector<char> is_outlier(y.size());
  if (residuals.has_identity_link())
    for (const std::size_t row : find_residual_outliers(errors, data, rows)) is_outlier[row] = true;
  model.outlier_count = std::count(is_outlier.begin(), is_outlier.end(), 1);

  double mean = 0, mean_error = 0, total_fraction = 0;
  bool is_non_negative = true;
  for (std::size_t row = 0; row < y.size(); ++row) {
    if (is_outlier[row] || rows.get_weight(row) == 0) continue;
    const double fraction = rows.get_weight(row) / rows.total;
    mean += fraction * y[row];
    mean_error += fraction * errors[row];
    total_fraction += fraction;
    is_non_negative &= y[row] >= 0;
  }
  if (!std::isfinite(mean_error)) return;
  const double ratio = mean / (mean - mean_error);
  if (!residuals.has_identity_link()) {
    if (ratio > 0 && std::isfinite(ratio)) model.intercepts[0] += std::log(ratio);
  } else if (is_non_negative && data.offsets().empty() && ratio > 0.5 && ratio < 2) {
    // The tail of a non-negative target, such as a cost, grows with its mean.
    model.intercepts[0] *= ratio;
    for (SumTable& table : model.tables) scale_table(table, ratio);
  } else {
    model.intercepts[0] += mean_error / total_fraction;
  }
}

}  // namespace juntas::detail
