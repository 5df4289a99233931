#include "search/score/encoded_target.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <random>

#include "common/require.hpp"

namespace juntas::detail {
namespace {

// Up to this total, integer weights give exactly the same results as repeated rows.
constexpr double kMaxIntegerWeight = 1 << 24;
constexpr double kMinTotalWeight = 1e-6, kMaxTotalWeight = 1e15, kMaxValue = 1e150;

// Returns the power-of-two unit in which `total` is a 60-bit integer.
double compute_unit(double total) { return std::ldexp(1.0, std::ilogb(total) - 59); }

void set_weights(const std::vector<double>& weights, EncodedTarget& target) {
  double total = 0;
  for (const double weight : weights) {
    require_argument(weight >= 0, "target.weights contains ", weight,
                     "; expected non-negative numbers");
    total += weight;
    target.has_integer_weights &= weight == std::floor(weight);
  }
  require_argument(total >= kMinTotalWeight && total <= kMaxTotalWeight, "the weights sum to ",
                   total, "; expected a sum from ", kMinTotalWeight, " to ", kMaxTotalWeight);
  target.has_integer_weights &= total <= kMaxIntegerWeight;
  if (!target.has_integer_weights) target.weight_unit = compute_unit(total);
  for (const double weight : weights)
    target.row_weight.push_back(static_cast<std::int64_t>(std::ceil(weight / target.weight_unit)));
}

void set_classes(const std::vector<std::int32_t>& labels, EncodedTarget& target) {
  std::map<std::int32_t, std::int64_t> label_map;
  for (std::size_t row = 0; row < labels.size(); ++row) {
    label_map[labels[row]] += target.get_weight(row);
    require_argument(label_map.size() <= kMaxClasses, "target.labels has more than the limit of ",
                     kMaxClasses, " classes: ", label_map.size(), " in its first ", row + 1,
                     " rows");
  }
  std::vector<std::pair<std::int32_t, std::int64_t>> classes(label_map.begin(), label_map.end());
  std::stable_sort(classes.begin(), classes.end(),
                   [](const auto& a, const auto& b) { return a.second > b.second; });
  target.width = 0;
  // A class with zero weight contributes nothing, so map its rows to class 0.
  for (const auto& [label, weight] : classes) label_map[label] = weight > 0 ? target.width++ : 0;
  require_argument(target.width > 1,
                   "target.labels has only one class with positive weight; expected at least two");
  for (std::size_t row = 0; row < labels.size(); ++row)
    target.row_class[row] = static_cast<std::uint16_t>(label_map[labels[row]]);
}

// An integer weight is applied after rounding, so that the result equals that of repeated rows.
std::int64_t encode_weighted(double value, std::size_t row, const EncodedTarget& target) {
  const std::int64_t weight = target.get_weight(row);
  const double units = value / target.moment_unit;
  return target.has_integer_weights
             ? weight * std::llround(units)
             : std::llround(static_cast<double>(weight) * target.weight_unit * units);
}

void set_values(const std::vector<double>& values, EncodedTarget& target) {
  double low = INFINITY, high = -INFINITY;
  std::int64_t weight = 0;
  for (std::size_t row = 0; row < values.size(); ++row) {
    require_argument(std::abs(values[row]) <= kMaxValue, "the target is ", values[row], " in row ",
                     row, ", which is not a number from ", -kMaxValue, " to ", kMaxValue);
    weight += target.get_weight(row);
    if (target.get_weight(row) == 0) continue;
    low = std::min(low, values[row]);
    high = std::max(high, values[row]);
  }
  require_argument(low < high, "the target is constant at ", low,
                   "; expected at least two distinct values");
  const double total = static_cast<double>(weight) * target.weight_unit;
  target.width = 3;
  target.value_range = high - low;
  target.moment_unit = compute_unit(total);

  const auto normalize = [&](std::size_t row) {
    return (std::clamp(values[row], low, high) - low) / target.value_range;
  };
  std::int64_t sum = 0;
  for (std::size_t row = 0; row < values.size(); ++row)
    sum += encode_weighted(normalize(row), row, target);
  const double mean = static_cast<double>(sum) * target.moment_unit / total;
  target.row_sum.reserve(values.size());
  target.row_square.reserve(values.size());
  for (std::size_t row = 0; row < values.size(); ++row) {
    const double deviation = normalize(row) - mean;
    target.row_sum.push_back(encode_weighted(deviation, row, target));
    target.row_square.push_back(encode_weighted(deviation * deviation, row, target));
  }
}

}  // namespace

EncodedTarget::EncodedTarget(const Target& input, std::size_t row_count)
    : numeric(!input.values.empty()), row_class(row_count, kWeight) {
  require_argument(!numeric || input.labels.empty(),
                   "target has both labels and values; expected only one of them, but got ",
                   input.labels.size(), " labels and ", input.values.size(), " values");
  const std::size_t size = numeric ? input.values.size() : input.labels.size();
  require_argument(size == row_count, "target has ", size, numeric ? " values" : " labels", " for ",
                   row_count, " rows; expected one per row");
  if (!input.weights.empty()) {
    require_argument(input.weights.size() == row_count, "target has ", input.weights.size(),
                     " weights for ", row_count, " rows; expected one per row");
    set_weights(input.weights, *this);
  }
  numeric ? set_values(input.values, *this) : set_classes(input.labels, *this);
  totals.resize(width);
  for (std::size_t row = 0; row < row_count; ++row) add(row, totals.data());
}

std::int64_t EncodedTarget::sum_weights(const std::int64_t* sums) const {
  return std::accumulate(sums, sums + (numeric ? 1 : width), std::int64_t{0});
}

EncodedTarget EncodedTarget::permute(const Partition& cells, std::uint64_t seed,
                                     std::size_t permutation) const {
  // The standard specifies this generator's output but not std::shuffle, so shuffle manually.
  std::mt19937_64 random(seed + 0x9e3779b97f4a7c15 * permutation);
  EncodedTarget permuted = *this;
  for (std::size_t entry = 0; entry < cells.rows.size(); ++entry) {
    const std::size_t first = cells.starts[cells.cell[entry]];
    const std::size_t a = cells.rows[entry], b = cells.rows[first + random() % (entry + 1 - first)];
    std::swap(permuted.row_class[a], permuted.row_class[b]);
    for (auto* values : {&permuted.row_weight, &permuted.row_sum, &permuted.row_square})
      if (!values->empty()) std::swap((*values)[a], (*values)[b]);
  }
  return permuted;
}

}  // namespace juntas::detail
