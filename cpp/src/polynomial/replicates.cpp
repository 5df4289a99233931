#include "polynomial/replicates.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "polynomial/row_selection.hpp"
#include "polynomial/terms.hpp"

namespace juntas::detail {
namespace {

// With this many distinct rows per term the ridge is negligible, so replicates do not matter. The
// rows are not even grouped if they would still be this many at kAssumedMaxReplicates per group.
constexpr double kSufficientRowsPerTerm = 10, kAssumedMaxReplicates = 20;
// Unweighted rows are not merged if this fraction is distinct, since weights would slow the fit.
constexpr double kMaxDistinctFraction = 0.99;
// A table with this fraction of all possible rows has no new rows to predict.
constexpr double kMaxCoverage = 0.9;
constexpr std::size_t kMinDistinctRows = 4;
// In a scan, this fraction of the distinct rows differs from the wild type in at most one column.
constexpr double kMinSingleFraction = 0.8;
constexpr std::size_t kScanSampleRows = 1000;
// With at most this many distinct rows, the most frequent level need not be the wild type's.
constexpr std::size_t kMaxAmbiguousRows = 10;

using LevelCodes = std::vector<std::uint16_t>;

// The level of a discrete column in each selected row. Rows with no level come last.
LevelCodes decode_levels(const Variables& variables, VariableRange column,
                         const RowSelection& rows) {
  const bool is_sign = variables[column.first].has_negatives;
  LevelCodes levels(rows.size(), static_cast<std::uint16_t>(column.end - column.first + is_sign));
  const auto assign = [&](const std::vector<std::uint64_t>& bits, int level) {
    rows.for_each_set_bit(bits,
                          [&](std::size_t i) { levels[i] = static_cast<std::uint16_t>(level); });
  };
  for (int v = column.first; v < column.end; ++v)
    assign(variables[v].nonzero, v - column.first + is_sign);
  if (is_sign) assign(variables[column.first].negative, 0);
  return levels;
}

std::uint16_t find_mode(const LevelCodes& levels) {
  std::vector<std::size_t> counts(*std::max_element(levels.begin(), levels.end()) + 1);
  for (const std::uint16_t level : levels) ++counts[level];
  return static_cast<std::uint16_t>(std::max_element(counts.begin(), counts.end()) -
                                    counts.begin());
}

// Two single substitutions differ in at most two columns. This rejects most tables early.
bool are_sampled_rows_similar(const Variables& variables,
                              const std::vector<VariableRange>& columns) {
  std::vector<std::uint32_t> indices;
  for (std::size_t row = 0; row < variables.rows(); row += 1 + variables.rows() / kScanSampleRows)
    indices.push_back(static_cast<std::uint32_t>(row));
  const RowSelection sample(variables.rows(), indices);
  std::vector<int> distances(indices.size() - 1);
  std::size_t distant_count = 0;
  for (const VariableRange column : columns) {
    const LevelCodes levels = decode_levels(variables, column, sample);
    for (std::size_t i = 0; i < distances.size(); ++i)
      distant_count += levels[i] != levels[i + 1] && ++distances[i] == 3;
    if (2 * distant_count > distances.size()) return false;
  }
  return true;
}

bool are_single_substitutions(const std::vector<LevelCodes>& columns, const LevelCodes& wild_type) {
  std::vector<int> distances(columns[0].size());
  for (std::size_t c = 0; c < columns.size(); ++c)
    for (std::size_t row = 0; row < distances.size(); ++row)
      distances[row] += columns[c][row] != wild_type[c];
  const auto count = std::count_if(distances.begin(), distances.end(), [](int d) { return d < 2; });
  return static_cast<double>(count) / static_cast<double>(distances.size()) >= kMinSingleFraction;
}

double compute_log_possible_rows(const Variables& variables) {
  double sum = 0;
  for (const VariableRange column : list_columns(variables)) {
    const Variable& last = variables[column.end - 1];
    if (!last.reals.empty()) return std::numeric_limits<double>::infinity();
    const bool has_both_signs = last.has_negatives && last.negative != last.nonzero;
    sum += std::log(column.end - column.first + has_both_signs);
  }
  return sum;
}

// A row's key is the sum of one hash per variable. Set bits and clear bits identify the rows
// equally well, so only the rarer kind is visited.
std::vector<std::uint64_t> hash_rows(const Variables& variables) {
  const std::size_t row_count = variables.rows();
  std::vector<std::uint64_t> keys(row_count);
  for (int v = 0; v < variables.size(); ++v) {
    const Variable& variable = variables[v];
    const std::uint64_t seed = 2 * static_cast<std::uint64_t>(v) + 1;
    const auto add = [&](const std::vector<std::uint64_t>& bits, std::uint64_t hash) {
      const std::uint64_t flip = is_mostly_set(bits, row_count) ? ~std::uint64_t{0} : 0;
      for (std::size_t w = 0; w < bits.size(); ++w)
        for (std::uint64_t word = bits[w] ^ flip; word != 0; word &= word - 1)
          if (const std::size_t row = 64 * w + find_lowest_bit(word); row < row_count)
            keys[row] += hash;
    };
    if (variable.has_zeros) add(variable.nonzero, mix_bits(seed));
    if (variable.has_negatives) add(variable.negative, mix_bits(seed + 1));
    for (std::size_t row = 0; row < variable.reals.size(); ++row) {
      std::uint64_t bits;
      std::memcpy(&bits, &variable.reals[row], sizeof bits);
      keys[row] += mix_bits(mix_bits(bits) + seed);
    }
  }
  return keys;
}

}  // namespace

double compute_median(std::vector<double> values) {
  const auto middle = values.begin() + values.size() / 2;
  std::nth_element(values.begin(), middle, values.end());
  return values.size() % 2 ? *middle : (*middle + *std::max_element(values.begin(), middle)) / 2;
}

const Groups& RowStructure::group_rows() {
  if (!groups_) groups_.emplace(hash_rows(variables_));
  return *groups_;
}

bool RowStructure::detect_scan() {
  const std::vector<VariableRange> columns = list_columns(variables_);
  for (int v = 0; v < variables_.size(); ++v)
    if (!variables_[v].reals.empty()) return false;
  if (columns.size() < 2 || variables_.rows() < 2 || !are_sampled_rows_similar(variables_, columns))
    return false;
  const RowSelection distinct(variables_.rows(), group_rows().first);
  std::vector<LevelCodes> levels;
  LevelCodes modes, first_row;
  for (const VariableRange column : columns) {
    levels.push_back(decode_levels(variables_, column, distinct));
    modes.push_back(find_mode(levels.back()));
    first_row.push_back(levels.back()[0]);
  }
  if (are_single_substitutions(levels, modes)) return true;
  if (distinct.size() > kMaxAmbiguousRows) return false;
  // Try to undo the first row's substitution with a level of another row.
  std::size_t attempt_count = 0;
  for (std::size_t row = 1; row < distinct.size(); ++row)
    for (std::size_t c = 0; c < levels.size(); ++c) {
      if (levels[c][row] == first_row[c]) continue;
      if (++attempt_count > 2 * kMaxAmbiguousRows) return false;
      LevelCodes wild_type = first_row;
      wild_type[c] = levels[c][row];
      if (are_single_substitutions(levels, wild_type)) return true;
    }
  return false;
}

bool RowStructure::is_scan() {
  if (!is_scan_) is_scan_ = detect_scan();
  return *is_scan_;
}

bool RowStructure::is_unreplicated_scan() {
  return is_scan() && compute_median({group_rows().size.begin(), group_rows().size.end()}) == 1;
}

const Groups* RowStructure::find_replicates(const Regression& regression) {
  const auto row_count = static_cast<double>(variables_.rows());
  const double sufficient_count = kSufficientRowsPerTerm * regression.term_count();
  if (row_count / kAssumedMaxReplicates >= sufficient_count) return nullptr;
  const Groups& groups = group_rows();
  const auto distinct_count = static_cast<double>(groups.count());
  const bool are_ignored =
      groups.count() < kMinDistinctRows ||
      distinct_count >= std::min(sufficient_count, row_count) ||
      (regression.options().weights.empty() &&
       distinct_count >= kMaxDistinctFraction * row_count) ||
      std::log(distinct_count / kMaxCoverage) >= compute_log_possible_rows(variables_) || is_scan();
  return are_ignored ? nullptr : &groups;
}

std::vector<int> RowStructure::find_validation_groups(const Regression& regression) {
  if (!regression.options().groups.empty()) return regression.options().groups;
  const Groups* groups = find_replicates(regression);
  return groups ? std::vector<int>(groups->item_groups.begin(), groups->item_groups.end())
                : std::vector<int>();
}

}  // namespace juntas::detail

std::vector<int> juntas::find_replicate_groups(const Regression& regression) {
  return detail::RowStructure(regression.variables()).find_validation_groups(regression);
}
