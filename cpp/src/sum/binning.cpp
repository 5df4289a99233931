// Validates the training data, and converts each column to bin indices.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "common/require.hpp"
#include "data/groups.hpp"
#include "juntas/quantiles.hpp"
#include "juntas/sum.hpp"
#include "sum/calendar.hpp"
#include "sum/tuning.hpp"

namespace juntas {
namespace detail {
namespace {

// Returns the number in [low, high) near `middle` that has the fewest significant digits. It is
// easier to read than a training value, and reveals less.
double round_within(double low, double middle, double high) {
  const double width = high - low;
  if (!(width > 1e-200 && width < 1e200)) return low;
  const int max_exponent = static_cast<int>(std::ceil(std::log10(width)));
  for (int exponent = max_exponent; exponent > max_exponent - 3; --exponent) {
    const double unit = std::pow(10.0, std::abs(exponent));
    const double rounded = exponent < 0 ? std::round(middle * unit) / unit  //
                                        : std::round(middle / unit) * unit;
    if (low <= rounded && rounded < high) return rounded + 0.0;
  }
  return low;
}

// The cut is in the middle half of [below, above), so a new value goes to about the nearer bin.
double choose_cut(double below, double above) {
  if (std::isinf(above - below)) return below / 2 + above / 2;
  const double quarter = (above - below) / 4;
  const double cut = round_within(below + quarter, below + 2 * quarter, above - quarter);
  return cut < above ? cut : below;
}

// Counts the distinct finite values, in a sample if there are over kMaxBinningRows rows.
Histogram count_finite_values(const double* values, std::size_t row_count,
                              const std::vector<double>& weights) {
  std::vector<double> numbers, counts;
  for (std::size_t row = 0; row < row_count; ++row) {
    if (!std::isfinite(values[row])) continue;
    if (row_count > kMaxBinningRows && mix_bits(row) % row_count >= kMaxBinningRows) continue;
    numbers.push_back(values[row]);
    if (!weights.empty()) counts.push_back(weights[row]);
  }
  return Histogram::of(numbers, counts);
}

// Returns the index of the last value of each bin. Counts are capped at the bin size when that size
// is chosen, so a very frequent value, such as zero, uses up only one bin.
std::vector<std::size_t> find_bin_ends(const std::vector<double>& counts, double min_rows) {
  const double total = std::accumulate(counts.begin(), counts.end(), 0.0);
  double bin_size = total / kMaxBins;
  for (int pass = 0; pass < 4; ++pass) {
    double capped_total = 0;
    for (const double count : counts) capped_total += std::min(count, bin_size);
    bin_size = capped_total / kMaxBins;
  }
  bin_size = std::max(bin_size, min_rows);
  std::vector<std::size_t> ends;
  for (; ends.empty() || ends.size() > std::size_t{kMaxBins}; bin_size *= 1.05) {
    ends.clear();
    double current = 0, remaining = total;
    for (std::size_t i = 0; i + 1 < counts.size(); ++i) {
      current += counts[i];
      remaining -= counts[i];
      const bool is_full =
          current >= bin_size || (current >= min_rows && counts[i + 1] >= bin_size);
      if (!is_full || remaining < min_rows) continue;
      ends.push_back(i);
      current = 0;
    }
    ends.push_back(counts.size() - 1);
  }
  return ends;
}

// Returns a rounded median of the values with indices in [first, last].
double compute_bin_position(const Histogram& histogram, std::size_t first, std::size_t last,
                            double min_rows) {
  const auto& [values, counts] = histogram;
  double remaining = std::accumulate(&counts[first], &counts[last] + 1, 0.0) / 2;
  std::size_t middle = first;
  while (middle < last && (remaining -= counts[middle]) > 0) ++middle;
  if (counts[middle] >= min_rows || first == last) return values[middle];
  const double low = values[middle - (middle > first)], high = values[middle + (middle < last)];
  const double radius = std::min(middle > first ? values[middle] - low : INFINITY,
                                 middle < last ? high - values[middle] : INFINITY);
  return round_within(std::max(low, values[middle] - radius), values[middle],
                      std::min(high, values[middle] + radius));
}

BinnedColumn bin_numbers(const double* values, const SumData& data, int min_rows) {
  const Histogram histogram = count_finite_values(values, data.rows(), data.target().weights);
  BinnedColumn column;
  if (histogram.values.empty()) {
    column.positions = {0};
  } else {
    std::size_t first = 0;
    for (const std::size_t last : find_bin_ends(histogram.counts, min_rows)) {
      if (first > 0)
        column.cuts.push_back(choose_cut(histogram.values[first - 1], histogram.values[first]));
      column.positions.push_back(compute_bin_position(histogram, first, last, min_rows));
      first = last + 1;
    }
  }
  column.value_bins = static_cast<int>(column.positions.size());

  // The cuts are padded to a power of two, so the binary search has no data-dependent branch.
  std::size_t width = 1;
  while (width <= column.cuts.size()) width *= 2;
  std::vector<double> padded_cuts = column.cuts;
  padded_cuts.resize(width, INFINITY);
  column.of_row.resize(data.rows());
  for (std::size_t row = 0; row < data.rows(); ++row) {
    std::size_t bin = 0;
    for (std::size_t step = width / 2; step > 0; step /= 2)
      bin += step * (values[row] > padded_cuts[bin + step - 1]);
    column.of_row[row] =
        static_cast<std::uint8_t>(std::isnan(values[row]) ? column.positions.size() : bin);
  }
  return column;
}

BinnedColumn bin_labels(const double* labels, std::size_t row_count) {
  BinnedColumn column;
  int label_count = 1;
  for (std::size_t row = 0; row < row_count; ++row) {
    const double label = labels[row];
    if (std::isnan(label)) continue;
    require_argument(label < kMaxSumLabels && label == std::floor(label), "labels[", row, "] is ",
                     label, "; expected an integer below ", kMaxSumLabels, ", or NaN");
    column.has_unknown |= label < 0;
    if (label >= label_count) label_count = static_cast<int>(label) + 1;
  }
  column.value_bins = label_count + column.has_unknown;
  std::vector<std::uint16_t> bins(row_count);
  for (std::size_t row = 0; row < row_count; ++row) {
    const double bin = labels[row] < 0 ? label_count : labels[row];
    bins[row] = static_cast<std::uint16_t>(std::isnan(bin) ? column.value_bins : bin);
  }
  if (column.value_bins > kMaxBins) {
    column.wide_bins = std::move(bins);
  } else {
    column.of_row.assign(bins.begin(), bins.end());
  }
  return column;
}

void check_row_count(const char* name, std::size_t size, std::size_t row_count) {
  require_argument(size == row_count, name, " has ", size, " values; expected ", row_count,
                   ", one for each row");
}

void check_weights(const char* name, const std::vector<double>& weights, std::size_t row_count) {
  if (!weights.empty()) check_row_count(name, weights.size(), row_count);
  for (const double weight : weights)
    require_argument(std::isfinite(weight) && weight > 0, name, " contains ", weight,
                     "; expected finite positive numbers");
}

}  // namespace
}  // namespace detail

SumData::SumData(Target target, std::vector<double> relative_weights)
    : target_(std::move(target)), relative_weights_(std::move(relative_weights)) {
  using detail::require_argument;
  require_argument(target_.labels.empty() != target_.values.empty(), "target has ",
                   target_.labels.size(), " labels and ", target_.values.size(),
                   " values; expected either labels or values");
  row_keys_.resize(target_.labels.size() + target_.values.size());
  require_argument(rows() <= kMaxRows, "target has ", rows(), " rows; the limit is ", kMaxRows);
  for (const std::int32_t label : target_.labels)
    require_argument(label >= 0 && label < kMaxSumClasses, "target.labels contains ", label,
                     "; expected at most ", kMaxSumClasses, " classes, numbered from 0");
  for (const double value : target_.values)
    require_argument(std::isfinite(value), "target.values contains ", value,
                     "; expected finite numbers");
  detail::check_weights("target.weights", target_.weights, rows());
  detail::check_weights("relative_weights", relative_weights_, rows());
}

void SumData::add_numbers(const double* values, int min_rows) {
  detail::require_argument(min_rows >= 1, "min_rows is ", min_rows, "; expected at least 1");
  append_column(detail::bin_numbers(values, *this, min_rows), values);
}

void SumData::add_labels(const double* labels) {
  append_column(detail::bin_labels(labels, rows()), labels);
}

void SumData::add_dates(const double* seconds) {
  using namespace detail;
  add_numbers(seconds);
  const std::vector<double>& positions = columns_.back().positions;
  const double span_days = (positions.back() - positions.front()) / kSecondsPerDay;
  std::vector<double> values(rows());
  for (const auto& [feature, min_span_days] : kCalendarFeatures) {
    if (span_days < min_span_days) continue;
    for (std::size_t row = 0; row < rows(); ++row)
      values[row] = compute_feature(feature, seconds[row]);
    const bool is_weekday = feature == SumFeature::weekday;
    BinnedColumn column =
        is_weekday ? bin_labels(values.data(), rows()) : bin_numbers(values.data(), *this, 3);
    if (column.value_bins == 1) continue;
    column.feature = feature;
    append_column(std::move(column), values.data());
  }
}

void SumData::set_groups(const std::vector<std::uint64_t>& identifiers) {
  detail::check_row_count("groups", identifiers.size(), rows());
  std::vector<std::uint64_t> hashes;
  for (const std::uint64_t identifier : identifiers) hashes.push_back(detail::mix_bits(identifier));
  detail::Groups groups(hashes);
  group_count_ = groups.count();
  groups_ = std::move(groups.item_groups);
}

void SumData::set_offsets(std::vector<double> offsets) {
  detail::require_argument(!target_.values.empty(),
                           "offsets need a numeric target, but it has classes");
  detail::check_row_count("offset", offsets.size(), rows());
  for (const double offset : offsets)
    detail::require_argument(std::isfinite(offset), "offset contains ", offset,
                             "; expected finite numbers");
  offsets_ = std::move(offsets);
}

void SumData::append_column(BinnedColumn column, const double* values) {
  if (!columns_.empty())
    column.source = columns_.back().source + (column.feature == SumFeature::value);
  column.counts.resize(column.value_bins + 1);
  for (std::size_t row = 0; row < rows(); ++row) {
    std::uint64_t bits = 1;
    if (std::isnan(values[row])) {
      column.has_missing = true;
    } else {
      std::memcpy(&bits, &values[row], sizeof bits);
    }
    row_keys_[row] = detail::mix_bits(row_keys_[row] + bits) + 1;
    column.counts[column.get_bin(row)] += target_.weights.empty() ? 1 : target_.weights[row];
  }
  column.counts.resize(column.bins());
  columns_.push_back(std::move(column));
}

}  // namespace juntas
