#include "sum/row_weights.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "data/groups.hpp"
#include "juntas/evidence.hpp"
#include "sum/packing.hpp"
#include "sum/tuning.hpp"

namespace juntas::detail {
namespace {

std::uint64_t combine_hash(std::uint64_t key, double value) {
  std::uint64_t bits;
  std::memcpy(&bits, &value, sizeof bits);
  return mix_bits(key + bits);
}

// Hashes each row's columns, offset and target.
std::vector<std::uint64_t> hash_observations(const SumData& data) {
  const Target& target = data.target();
  std::vector<std::uint64_t> keys = data.row_keys();
  for (std::size_t row = 0; row < keys.size(); ++row) {
    if (!data.offsets().empty()) keys[row] = combine_hash(keys[row], data.offsets()[row]);
    keys[row] =
        combine_hash(keys[row], target.values.empty() ? target.labels[row] : target.values[row]);
  }
  return keys;
}

// Returns the fraction of an independent observation that each row represents, or an empty vector
// if every row is independent. With groups, the design effect accounts for duplicates instead.
std::vector<double> discount_duplicates(const SumData& data, int thread_count) {
  if (!data.groups().empty()) return {};
  const Target& target = data.target();
  const Groups equal_rows(hash_observations(data));
  if (equal_rows.count() == data.rows()) return {};

  // Packing makes rows equal that differ within a level, so their hashes go in as a measurement.
  constexpr int kLevelCount = 32;
  const auto is_fine = [](const BinnedColumn& column) { return column.value_bins > kLevelCount; };
  std::vector<double> measurement = target.values;
  if (std::any_of(data.columns().begin(), data.columns().end(), is_fine)) {
    measurement.clear();
    for (const std::uint64_t key : data.row_keys())
      measurement.push_back(static_cast<double>(key >> 11));
  }
  std::vector<int> columns(data.columns().size());
  std::iota(columns.begin(), columns.end(), 0);
  const PackedSamples samples =
      pack_columns(data, columns, {}, {4, kLevelCount, kLevelCount}, thread_count);
  std::vector<double> fractions = shares_of_copies(samples, target, measurement);

  const std::vector<std::uint32_t>& row_groups = equal_rows.item_groups;
  std::vector<double> totals(equal_rows.count());
  for (std::size_t row = 0; row < fractions.size(); ++row)
    totals[row_groups[row]] += fractions[row];
  for (std::size_t row = 0; row < fractions.size(); ++row)
    fractions[row] = std::max(1.0, totals[row_groups[row]]) / equal_rows.size[row_groups[row]];
  return fractions;
}

}  // namespace

RowWeights::RowWeights(const SumData& data, int thread_count)
    : total(static_cast<double>(data.rows())) {
  const std::vector<double>& counts = data.target().weights;
  const std::vector<double>& relative = data.relative_weights();
  frequencies = counts.empty() ? discount_duplicates(data, thread_count) : counts;
  if (frequencies.empty() && relative.empty()) return;
  const double max_weight =
      relative.empty() ? 1 : *std::max_element(relative.begin(), relative.end());
  double sum = 0, sum_of_squares = 0;
  for (std::size_t row = 0; row < data.rows(); ++row) {
    const double weight = (counts.empty() ? 1 : counts[row]) *
                          (relative.empty() ? 1 : std::max(1e-100, relative[row] / max_weight));
    weights.push_back(weight);
    sum += weight;
    sum_of_squares += weight * weight / get_frequency(row);
  }
  for (double& weight : weights) weight *= sum / sum_of_squares;
  total = sum * sum / sum_of_squares;
}

void RowWeights::exclude_rows(const std::vector<std::size_t>& excluded_rows,
                              std::size_t row_count) {
  weights.resize(row_count, 1);
  frequencies.resize(row_count, 1);
  for (const std::size_t row : excluded_rows) {
    total -= weights[row];
    weights[row] = frequencies[row] = 0;
  }
}

std::vector<Fold> make_folds(const SumData& data, const RowWeights& rows, int fold_count,
                             std::uint64_t seed) {
  const std::vector<std::uint64_t> keys = hash_observations(data);
  const Groups equal_rows(keys);
  std::vector<std::uint64_t> assigned_counts(equal_rows.count());
  std::vector<Fold> folds(fold_count);
  for (std::size_t row = 0; row < data.rows(); ++row) {
    const double frequency = rows.get_frequency(row);
    const int draw_count = static_cast<int>(std::clamp(frequency, 1.0, kMaxFoldDraws));
    double fold_draws[kFoldCount] = {};
    for (int draw = 0; draw < draw_count; ++draw) {
      const std::uint64_t index =
          frequency < 1 ? 0 : assigned_counts[equal_rows.item_groups[row]]++;
      const std::uint64_t hash = data.groups().empty() ? mix_bits(keys[row] + seed) + index
                                                       : mix_bits(seed) + data.groups()[row];
      ++fold_draws[mix_bits(hash) % kFoldCount];
    }
    const auto append_row = [&](RowWeights& subset, double fraction) {
      subset.total += subset.weights.emplace_back(fraction * rows.get_weight(row));
      subset.frequencies.push_back(fraction * frequency);
    };
    for (int fold = 0; fold < fold_count; ++fold) {
      append_row(folds[fold].validation, fold_draws[fold] / draw_count);
      append_row(folds[fold].training, 1 - fold_draws[fold] / draw_count);
    }
  }
  return folds;
}

}  // namespace juntas::detail
