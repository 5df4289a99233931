#include "search/score/quantized_statistics.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <utility>

#include "common/require.hpp"
#include "search/space/tuning.hpp"

namespace juntas::detail {
namespace {

constexpr std::size_t kMaxValueSlices = 256;
// An upper bound on the relative error of summing the channels in single precision.
constexpr double kSumError = (2 * kMaxChannelBits + 4) * 0x1p-23;

int count_code_bits(double code) { return code < 1 ? 1 : std::ilogb(code) + 1; }

}  // namespace

QuantizedStatistics::QuantizedStatistics(const EncodedTarget& target, const Partition& root,
                                         bool coarse_weights, bool only_errors,
                                         double value_tolerance) {
  if (!target.has_unweighted_classes()) {
    add_weights(target, coarse_weights);
    if (target.numeric) set_centres(target, root);
    if (target.numeric) add_sum(target, value_tolerance);
    join_bits(target);
    return;
  }
  totals.assign(target.totals.begin(), target.totals.end());
  rounding_losses.resize(target.width);
  is_difference = only_errors && target.width == 2 && target.row_class.size() <= INT16_MAX;
  for (int y = 0; y < (is_difference ? 1 : target.width); ++y) {
    channels.push_back({y, 1});
    slices.push_back({y, 0});
  }
  if (is_difference) slices.push_back({0, -1});
}

QuantizedStatistics QuantizedStatistics::from_distinct_values(const EncodedTarget& target) {
  std::map<std::int64_t, double> rows;
  for (const std::int64_t value : target.row_sum) {
    ++rows[value];
    require_argument(rows.size() <= kMaxValueSlices, "target.values has more than ",
                     kMaxValueSlices,
                     " distinct values, the limit for the interaction scan; got at least ",
                     rows.size(), " in ", target.row_sum.size(), " rows");
  }
  const auto deviation = [&](std::int64_t value) {
    return static_cast<double>(value) * target.moment_unit * target.value_range;
  };
  const double lowest = deviation(rows.begin()->first), shift = std::round(lowest) - lowest;
  QuantizedStatistics statistics;
  statistics.channels = {{EncodedTarget::kWeight, 1}, {EncodedTarget::kSum, 1}};
  double sums[2] = {};  // of the negative and the positive values
  for (const auto& [encoded, count] : rows) {
    const double value = std::round(deviation(encoded) + shift);
    sums[value > 0] += std::abs(value) * count;
    require_argument(std::abs(value - deviation(encoded) - shift) < 1e-3 &&
                         std::abs(value) <= INT16_MAX / 2 &&
                         sums[value > 0] <= get_max_signed_sum(target.row_sum.size()),
                     "the interaction scan requires integer target.values within ", INT16_MAX / 2,
                     " of their mean, whose deviations of each sign sum to at most ",
                     get_max_signed_sum(target.row_sum.size()));
    statistics.slices.push_back({0, !statistics.values_.empty(), static_cast<std::int16_t>(value)});
    statistics.values_.push_back(encoded);
  }
  return statistics;
}

// On entry, each bit has its own channel, highest bit first. Merges adjacent bits into one channel
// as long as their sum over all rows fits in a count.
void QuantizedStatistics::join_bits(const EncodedTarget& target) {
  const std::size_t rows = target.row_class.size();
  std::vector<double> slice_rows(channels.size());
  for (std::size_t row = 0; row < rows; ++row)
    for_each_slice(target, row, [&](int slice) { ++slice_rows[slice]; });
  slices_per_row =
      std::accumulate(slice_rows.begin(), slice_rows.end(), 0.0) / static_cast<double>(rows);

  const double maximum = has_narrow_counts(rows) ? UINT16_MAX : INT32_MAX;
  double total = 0;
  for (const Channel& bit : std::exchange(channels, {})) {
    const double slice_row_count = slice_rows[slices.size()];
    const float scale = channels.empty() ? 0 : channels.back().multiplier / bit.multiplier;
    const bool joins = !channels.empty() && channels.back().statistic == bit.statistic &&
                       (has_signed_sum || (scale == 2 && 2 * total + slice_row_count <= maximum));
    if (joins) channels.pop_back();
    total = (joins ? 2 * total : 0) + slice_row_count;
    slices.push_back({channel_count(), static_cast<std::int16_t>(joins ? scale : 0)});
    channels.push_back(bit);
  }
}

double QuantizedStatistics::get_quantized_weight(const EncodedTarget& target,
                                                 std::size_t row) const {
  if (target.row_weight.empty()) return 1;
  const std::int64_t quantized =
      get_weight_code(target, row) * weights_[target.row_class[row]].step;
  return static_cast<double>(quantized) * target.weight_unit / unit;
}

std::int64_t QuantizedStatistics::get_counted_code(const EncodedTarget& target,
                                                   std::size_t row) const {
  if (target.row_weight.empty()) return 1;
  const std::int64_t code = get_weight_code(target, row);
  if (!target.numeric) return code;
  const int dropped = std::max(0, count_code_bits(static_cast<double>(code)) - kLeadingWeightBits);
  return code >> dropped << dropped;
}

double QuantizedStatistics::get_counted_weight(const EncodedTarget& target, std::size_t row) const {
  if (target.row_weight.empty()) return 1;
  const std::int64_t counted = get_counted_code(target, row) * weights_[target.row_class[row]].step;
  return static_cast<double>(counted) * target.weight_unit / unit;
}

double QuantizedStatistics::get_quantized_sum(const EncodedTarget& target, std::size_t row) const {
  const double weight = static_cast<double>(target.get_weight(row)) * target.weight_unit;
  const double sum = static_cast<double>(target.row_sum[row]) * target.moment_unit;
  const double centre = centres_.empty() ? 0 : centres_[row];
  if (target.row_weight.empty()) return sum - centre;
  return weight > 0 ? get_quantized_weight(target, row) * (sum / weight - centre) : 0;
}

double QuantizedStatistics::get_quantized_square(const EncodedTarget& target,
                                                 std::size_t row) const {
  const double weight = get_quantized_weight(target, row), sum = get_quantized_sum(target, row);
  return weight > 0 ? sum * sum / weight : 0;
}

// Permutations move values only within the cells of `root`, so the centres remain valid for them.
void QuantizedStatistics::set_centres(const EncodedTarget& target, const Partition& root) {
  if (root.cell_count() == 1) return;
  std::vector<std::array<std::int64_t, 3>> sums(root.cell_count());
  for (std::size_t entry = 0; entry < root.rows.size(); ++entry)
    target.add(root.rows[entry], sums[root.cell[entry]].data());
  centres_.resize(target.row_class.size());
  for (std::size_t entry = 0; entry < root.rows.size(); ++entry) {
    const auto& cell_sums = sums[root.cell[entry]];
    const double weight =
        static_cast<double>(cell_sums[EncodedTarget::kWeight]) * target.weight_unit;
    const double sum = static_cast<double>(cell_sums[EncodedTarget::kSum]) * target.moment_unit;
    centres_[root.rows[entry]] = weight > 0 ? static_cast<float>(sum / weight) : 0;
  }
}

void QuantizedStatistics::add_weights(const EncodedTarget& target, bool coarse_weights) {
  const std::size_t rows = target.row_class.size();
  const auto n = static_cast<double>(rows);
  const double mean = static_cast<double>(target.sum_weights(target.totals.data())) / n;
  unit = mean * target.weight_unit;
  const double step = kWeightTolerance * mean / (coarse_weights ? 12 * std::sqrt(n) : n);

  weights_.resize(target.numeric ? 1 : target.width);
  std::vector<std::int64_t> maximum(weights_.size());
  for (std::size_t row = 0; row < rows; ++row) {
    const int y = target.row_class[row];
    weights_[y].step = std::gcd(weights_[y].step, target.get_weight(row));
    maximum[y] = std::max(maximum[y], target.get_weight(row));
  }
  for (int y = 0; y < static_cast<int>(weights_.size()); ++y) {
    Digits& digits = weights_[y];
    const int max_bits =
        std::min(kMaxChannelBits, count_code_bits(static_cast<double>(maximum[y]) / step));
    if (maximum[y] / digits.step >> max_bits)
      digits.step = std::max(maximum[y] >> max_bits,
                             std::min(static_cast<std::int64_t>(step), maximum[y] / 2)) +
                    1;
  }
  totals.resize(weights_.size());
  rounding_losses.resize(weights_.size());
  std::vector<std::int64_t> used_bits(weights_.size());
  for (std::size_t row = 0; row < rows; ++row) {
    const int y = target.row_class[row];
    const std::int64_t code = get_counted_code(target, row);
    used_bits[y] |= code;
    totals[y] += get_counted_weight(target, row);
    rounding_losses[y] +=
        static_cast<double>(target.get_weight(row) - code * weights_[y].step) / mean;
  }
  for (int y = 0; y < static_cast<int>(weights_.size()); ++y)
    add_bits(weights_[y], used_bits[y],
             {y, static_cast<float>(static_cast<double>(weights_[y].step) / mean)});
}

// Adds one channel per bit, from the highest to the lowest set in `used_bits`, and at least one.
void QuantizedStatistics::add_bits(Digits& digits, std::int64_t used_bits, Channel lowest) {
  const int bits = count_code_bits(static_cast<double>(used_bits));
  digits.last_slice = channel_count() + bits - 1;
  for (int bit = bits; bit-- > (used_bits ? find_lowest_bit(used_bits) : 0);)
    channels.push_back({lowest.statistic, std::ldexp(lowest.multiplier, bit)});
}

// The square root of the explained sum of squares is the norm of a projection, so quantization
// changes it by at most the norm of the rounding errors.
void QuantizedStatistics::add_sum(const EncodedTarget& target, double tolerance) {
  const std::size_t rows = target.row_class.size();
  double maximum = 0, inverse_weights = 0;
  for (std::size_t row = 0; row < rows; ++row) {
    const double weight = get_quantized_weight(target, row), sum = get_quantized_sum(target, row);
    if (weight == 0) continue;
    maximum = std::max(maximum, std::abs(sum));
    inverse_weights += 1 / weight;
    squares += sum * sum / weight;
  }
  const double deviation = std::sqrt(squares / static_cast<double>(rows));
  const double step = tolerance * deviation * std::sqrt(12 / inverse_weights);
  if (maximum > 0) sum_step_ = std::max(step, std::ldexp(maximum, 1 - kMaxChannelBits));

  std::int64_t added = 0, subtracted = 0;
  double sizes[2] = {};  // summed magnitudes of the negative and the positive codes
  for (std::size_t row = 0; row < rows; ++row) {
    const std::int64_t code = get_sum_code(target, row);
    const auto [plus, minus] = to_signed_digits(code);
    sizes[code > 0] += static_cast<double>(std::abs(code));
    added |= plus;
    subtracted |= minus;
    const double error =
        std::abs(get_quantized_sum(target, row) - sum_step_ * static_cast<double>(code)) +
        kSumError * sum_step_ * static_cast<double>(plus + minus);
    if (const double weight = get_counted_weight(target, row); weight > 0)
      error_norm += error * error / weight;
  }
  error_norm = std::sqrt(error_norm);
  has_signed_sum =
      target.row_weight.empty() && std::max(sizes[0], sizes[1]) <= get_max_signed_sum(rows);
  if (has_signed_sum) {
    for (int bit = count_code_bits(static_cast<double>(added | subtracted)); bit-- > 0;) {
      const float last = std::ldexp(static_cast<float>(bit % 2 ? -sum_step_ : sum_step_), bit);
      channels.insert(channels.end(), {{EncodedTarget::kSum, -last}, {EncodedTarget::kSum, last}});
    }
    added_.last_slice = channel_count() - 1;
    return;
  }
  add_bits(added_, added, {EncodedTarget::kSum, static_cast<float>(sum_step_)});
  add_bits(subtracted_, subtracted, {EncodedTarget::kSum, static_cast<float>(-sum_step_)});
}

}  // namespace juntas::detail
