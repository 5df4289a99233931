// Distinguishes duplicated rows from independent rows that are equal by chance.
//
// A row's *pattern* is its levels in all columns. Independent rows repeat patterns in a table with
// few columns, with correlated columns and in a time series, and such rows are valid evidence.
// Repeats are therefore treated as duplicates only if their patterns are too rare to repeat by
// chance, and they also agree on the target more than independent rows would. For common patterns,
// a few other tests can still detect duplicates.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "common/bits.hpp"
#include "common/require.hpp"
#include "data/groups.hpp"
#include "juntas/evidence.hpp"
#include "significance/neighbours.hpp"
#include "significance/oversampling.hpp"

namespace juntas {
namespace detail {
namespace {

// Fewer duplicates than this cannot cause a false positive.
constexpr std::size_t kMinDuplicates = 5;
// A pattern is rare if the expected number of other rows with it is below this.
constexpr double kRarePatternThreshold = 0.5;
// The sizes of this many groups have a common divisor by chance in about 1 of 4,000 tables.
constexpr std::size_t kMinGroupsForDivisor = 12;
// The number of columns hashed before the first check for repeats, where most wide tables exit.
constexpr int kFirstColumns = 32;

using Keys = std::vector<std::uint64_t>;

std::uint64_t hash_value(double value) {
  value += 0.0;  // normalizes -0.0 to 0.0
  std::uint64_t bits;
  std::memcpy(&bits, &value, sizeof bits);
  return mix_bits(bits);
}

template <class Value>
Keys hash_values(const std::vector<Value>& values) {
  Keys keys(values.size());
  std::transform(values.begin(), values.end(), keys.begin(), hash_value);
  return keys;
}

Keys combine_keys(Keys keys, const Keys& other) {
  for (std::size_t row = 0; row < keys.size(); ++row) keys[row] = mix_bits(keys[row]) + other[row];
  return keys;
}

// Returns a hash of each row's pattern, or an empty vector if too few rows repeat. Rows are dropped
// once they are unique, so a wide table is rarely read in full.
Keys hash_patterns(const PackedSamples& samples) {
  Keys keys(samples.rows());
  std::vector<std::uint64_t> repeated_rows((keys.size() + 63) / 64, ~std::uint64_t{0}), set_bits;
  for (int position = 0, next_check = kFirstColumns; position < samples.columns(); ++position) {
    if (position == next_check) {
      const Groups groups(keys);
      if (keys.size() - groups.count() < kMinDuplicates) return {};
      for (std::size_t row = 0; row < keys.size(); ++row)
        if (groups.size[groups.item_groups[row]] == 1)
          repeated_rows[row / 64] &= ~(std::uint64_t{1} << row % 64);
      next_check *= 4;
    }
    const PackedColumn& column = samples.column(position);
    for (int plane = 0; plane < column.planes(); ++plane) {
      const std::uint64_t key = mix_bits(256 * static_cast<std::uint64_t>(position) + plane + 1);
      set_bits = repeated_rows;
      for (std::size_t word = 0; word < set_bits.size(); ++word)
        set_bits[word] &= column.plane(plane)[word];
      for_each_bit(set_bits.data(), set_bits.size(), [&](std::uint32_t row) { keys[row] += key; });
    }
  }
  return keys;
}

// Returns, for each row, the expected number of rows with its pattern. The columns are modelled as
// a first-order Markov chain, which captures linked SNPs and one-hot encodings.
std::vector<double> compute_expected_repeats(const PackedSamples& samples) {
  const std::size_t rows = samples.rows();
  std::vector<double> expected(rows, static_cast<double>(rows)), probabilities;
  std::vector<std::uint8_t> previous(rows), levels(rows);
  std::size_t previous_level_count = 1;
  for (int position = 0; position < samples.columns(); ++position) {
    const std::size_t width = samples.column(position).levels();
    samples.column(position).unpack(levels.data());
    probabilities.assign(previous_level_count * width, 0);
    for (std::size_t row = 0; row < rows; ++row)
      ++probabilities[previous[row] * width + levels[row]];
    for (auto line = probabilities.begin(); line != probabilities.end(); line += width) {
      const double total = std::max(1.0, std::accumulate(line, line + width, 0.0));
      std::for_each(line, line + width, [&](double& count) { count /= total; });
    }
    double max_expected = 0;
    for (std::size_t row = 0; row < rows; ++row) {
      expected[row] =
          std::max(1e-30, expected[row] * probabilities[previous[row] * width + levels[row]]);
      max_expected = std::max(max_expected, expected[row]);
    }
    if (max_expected * static_cast<double>(rows) < 1e-3) break;
    previous.swap(levels);
    previous_level_count = width;
  }
  return expected;
}

// Returns whether the target approximates some column shifted by one row. A system that enters a
// cycle repeats its states regardless of the number of columns.
bool is_time_series(const PackedSamples& samples, const Groups& classes) {
  const std::size_t rows = samples.rows();
  if (classes.count() > 256) return false;
  const std::size_t baseline_errors =
      rows - *std::max_element(classes.size.begin(), classes.size.end());
  std::vector<std::uint8_t> levels(rows);
  for (int position = 0; position < samples.columns(); ++position) {
    samples.column(position).unpack(levels.data());
    const auto count_errors = [&](std::size_t lag) {
      std::vector<std::size_t> counts(samples.column(position).levels() * classes.count());
      for (std::size_t row = 0; row + 1 < rows; ++row)
        ++counts[levels[row + lag] * classes.count() + classes.item_groups[row]];
      std::size_t error_count = rows - 1;
      for (auto line = counts.begin(); line != counts.end(); line += classes.count())
        error_count -= *std::max_element(line, line + classes.count());
      return error_count;
    };
    const bool has_same_level_count =
        samples.column(position).levels() == static_cast<int>(classes.count());
    if (has_same_level_count && 2 * count_errors(1) < std::min(baseline_errors, count_errors(0)))
      return true;
  }
  return false;
}

// Distributes each group's effective size over its rows in order, giving at most 1 to each row.
std::vector<double> distribute_to_first_rows(const Groups& groups,
                                             std::vector<double> effective_sizes) {
  std::vector<double> weights;
  for (const std::uint32_t group : groups.item_groups)
    effective_sizes[group] -= weights.emplace_back(std::min(1.0, effective_sizes[group]));
  return weights;
}

class DuplicateDetector {
 public:
  DuplicateDetector(const PackedSamples& samples, const Target& target, Keys patterns)
      : samples_(samples),
        is_numeric_(!target.values.empty()),
        targets_(is_numeric_ ? hash_values(target.values) : hash_values(target.labels)),
        patterns_(std::move(patterns)),
        equal_rows_(combine_keys(patterns_, targets_)),
        strata_(assign_strata(equal_rows_)) {}

  std::vector<double> compute_row_weights(const std::vector<double>& measurement) const {
    if (samples_.rows() - equal_rows_.count() < kMinDuplicates) return {};
    std::vector<double> result;
    if (!measurement.empty()) result = detect_by_measurement(hash_values(measurement));
    if (result.empty()) result = detect_by_rare_patterns();
    if (result.empty()) result = detect_by_common_divisor();
    if (result.empty()) result = detect_by_oversampling();
    return result.empty() || is_time_series(samples_, Groups(targets_)) ? std::vector<double>()
                                                                        : result;
  }

 private:
  // Rows are duplicates if they have the same measurement and no other row has it, provided that
  // the measurement generally varies among rows with equal patterns.
  std::vector<double> detect_by_measurement(const Keys& measured) const {
    const Groups equal(combine_keys(combine_keys(patterns_, targets_), measured)),
        patterns(patterns_), values(measured);
    std::vector<bool> is_diagnostic(equal.count());
    for (std::size_t group = 0; group < equal.count(); ++group) {
      const std::uint32_t row = equal.first[group], size = equal.size[group];
      is_diagnostic[group] = values.size[values.item_groups[row]] == size;
    }
    const bool varies =
        equal.count() >= patterns.count() + std::max(kMinDuplicates, patterns.count() / 20);
    return varies ? deduplicate_rows(equal, is_diagnostic, samples_.rows() / 100)
                  : std::vector<double>();
  }

  std::vector<double> detect_by_rare_patterns() const {
    // Two groups with the same pattern have different targets.
    Keys group_patterns;
    for (const std::uint32_t row : equal_rows_.first) group_patterns.push_back(patterns_[row]);
    const Groups patterns(group_patterns);
    std::size_t in_agreement = 0;
    for (std::size_t group = 0; group < equal_rows_.count(); ++group)
      if (patterns.size[patterns.item_groups[group]] == 1)
        in_agreement += equal_rows_.size[group] - 1;
    if (in_agreement < kMinDuplicates) return {};

    const std::vector<double> expected = compute_expected_repeats(samples_);
    if (*std::min_element(expected.begin(), expected.end()) >= kRarePatternThreshold) return {};
    const Groups classes(targets_);
    std::vector<bool> is_rare(equal_rows_.count());
    double repeats = 0, expected_repeats = 0, disagreements = 0, expected_disagreements = 0;
    double repeated = 0, coincidences = 0;
    for (std::size_t group = 0; group < equal_rows_.count(); ++group) {
      const std::uint32_t row = equal_rows_.first[group], size = equal_rows_.size[group];
      if (!(is_rare[group] = expected[row] < kRarePatternThreshold)) continue;
      // Compare each row with the first row that has its pattern.
      const std::uint32_t first = equal_rows_.first[patterns.first[patterns.item_groups[group]]];
      const double later = size - (first == row);
      const double same_class = classes.size[classes.item_groups[first]];
      repeats += later;
      expected_repeats += size * expected[row] / 2;
      disagreements += first == row ? 0 : size;
      repeated += later > 0;
      coincidences += first != row;
      expected_disagreements += later * (1 - same_class / static_cast<double>(samples_.rows()));
    }
    const bool are_many = repeats >= 2 * expected_repeats + 3 * std::sqrt(expected_repeats);
    const bool agree =
        disagreements <= expected_disagreements / 2 &&
        disagreements <= expected_disagreements - 2 * std::sqrt(expected_disagreements);
    // Equal patterns with different targets are not duplicates. Many imply that patterns are
    // common.
    const bool are_rare = coincidences <= 2 + std::max(2 * expected_repeats, repeated / 4);
    return are_many && agree && are_rare &&
                   !neighbours_agree(is_rare, expected_disagreements / repeats)
               ? deduplicate_rows(equal_rows_, is_rare, 0)
               : std::vector<double>();
  }

  // Haplotypes make patterns much more common than the Markov model predicts, and a real effect
  // then makes equal rows agree on the target. Unlike duplication, it also makes neighbours agree.
  // `null_disagreement` is the disagreement rate expected by chance.
  bool neighbours_agree(const std::vector<bool>& is_rare, double null_disagreement) const {
    if (is_numeric_) return false;
    const LabelAgreement agreement =
        Neighbours(samples_, equal_rows_, strata_).compute_agreement(is_rare);
    return agreement.has_enough_groups() &&
           agreement.neighbour_disagreement <=
               agreement.duplicate_disagreement + agreement.row_count * null_disagreement / 10;
  }

  std::vector<double> detect_by_oversampling() const {
    if (is_numeric_) return {};
    const std::vector<bool> is_diagnostic =
        find_oversampled_groups(samples_, equal_rows_, patterns_, strata_);
    return is_diagnostic.empty() ? std::vector<double>()
                                 : deduplicate_rows(equal_rows_, is_diagnostic, 0);
  }

  // If a class was replicated m times, the size of each of its groups is a multiple of m, for any
  // number of columns. Equal sizes indicate a designed experiment instead, and are not flagged.
  std::vector<double> detect_by_common_divisor() const {
    struct Sizes {
      std::uint32_t divisor = 0, largest = 0, groups = 0;
    };
    std::vector<Sizes> sizes(*std::max_element(strata_.begin(), strata_.end()) + 1);
    for (std::size_t group = 0; group < equal_rows_.count(); ++group) {
      Sizes& stratum = sizes[strata_[group]];
      const std::uint32_t size = equal_rows_.size[group];
      stratum = {std::gcd(stratum.divisor, size), std::max(stratum.largest, size),
                 stratum.groups + 1};
    }
    const auto is_replicated = [](const Sizes& stratum) {
      return stratum.divisor > 1 && stratum.largest > stratum.divisor &&
             stratum.groups >= kMinGroupsForDivisor;
    };
    if (std::none_of(sizes.begin(), sizes.end(), is_replicated)) return {};
    std::vector<double> effective_sizes;
    for (std::size_t group = 0; group < equal_rows_.count(); ++group)
      effective_sizes.push_back(equal_rows_.size[group] / sizes[strata_[group]].divisor);
    return distribute_to_first_rows(equal_rows_, std::move(effective_sizes));
  }

  // Counts each diagnostic group as one row. The other groups mix duplicates with chance repeats,
  // and are assumed to have the same duplicate fraction as the diagnostic groups of their class.
  std::vector<double> deduplicate_rows(const Groups& groups, const std::vector<bool>& is_diagnostic,
                                       std::size_t min_duplicates) const {
    const std::vector<std::uint32_t> strata = assign_strata(groups);
    std::vector<double> originals(*std::max_element(strata.begin(), strata.end()) + 1);
    std::vector<double> rows = originals;
    std::size_t duplicate_count = 0;
    for (std::size_t group = 0; group < groups.count(); ++group) {
      if (!is_diagnostic[group]) continue;
      originals[strata[group]] += 1;
      rows[strata[group]] += groups.size[group];
      duplicate_count += groups.size[group] - 1;
    }
    if (duplicate_count < std::max(kMinDuplicates, min_duplicates)) return {};
    std::vector<double> effective_sizes;
    for (std::size_t group = 0; group < groups.count(); ++group) {
      const std::uint32_t stratum = strata[group];
      const double original_fraction = rows[stratum] > 0 ? originals[stratum] / rows[stratum] : 1;
      effective_sizes.push_back(
          is_diagnostic[group] ? 1 : std::max(1.0, original_fraction * groups.size[group]));
    }
    return distribute_to_first_rows(groups, std::move(effective_sizes));
  }

  // Each class is a stratum with its own oversampling rate. A numeric target is a single stratum.
  std::vector<std::uint32_t> assign_strata(const Groups& groups) const {
    Keys keys;
    for (const std::uint32_t row : groups.first) keys.push_back(is_numeric_ ? 0 : targets_[row]);
    return Groups(keys).item_groups;
  }

  const PackedSamples& samples_;
  const bool is_numeric_;
  const Keys targets_, patterns_;
  const Groups equal_rows_;                  // groups of rows with equal pattern and target
  const std::vector<std::uint32_t> strata_;  // the stratum of each group
};

}  // namespace
}  // namespace detail

std::vector<double> shares_of_copies(const PackedSamples& samples, const Target& target,
                                     const std::vector<double>& measurement) {
  using namespace detail;
  const std::size_t rows = samples.rows();
  require_argument(std::max(target.labels.size(), target.values.size()) == rows &&
                       (measurement.empty() || measurement.size() == rows),
                   "target has ", std::max(target.labels.size(), target.values.size()),
                   " entries and measurement has ", measurement.size(), "; expected ", rows,
                   ", one per row");
  if (!target.weights.empty()) return {};  // explicit weights already give each row's frequency
  Keys patterns = hash_patterns(samples);
  if (patterns.empty()) return {};
  return DuplicateDetector(samples, target, std::move(patterns)).compute_row_weights(measurement);
}

}  // namespace juntas
