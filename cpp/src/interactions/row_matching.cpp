#include "interactions/row_matching.hpp"

#include <algorithm>
#include <map>

#include "common/bits.hpp"
#include "common/tasks.hpp"
#include "interactions/cell_design.hpp"

namespace juntas::detail {
namespace {

// Partitions the rows by one column after another, and compares the rows within each bucket.
class RowMatcher {
 public:
  RowMatcher(const PackedSamples& samples, const Execution& execution)
      : execution_(execution),
        missing_counts_(samples.rows()),
        matches_(make_index_range(samples.rows())) {
    const double row_count = static_cast<double>(samples.rows());
    for (int position = 0; position < samples.columns(); ++position) {
      const PackedColumn& packed = samples.column(position);
      Column column{&packed, {1 - packed.marked_rows() / row_count}, 0};
      for (int plane = 0; plane < packed.levels() - 1; ++plane) {
        const bool is_missing = packed.has_missing() && plane == packed.levels() - 2;
        std::size_t count = 0;
        for_each_bit(packed.plane(plane), packed.words(), [&](std::uint32_t row) {
          ++count;
          missing_counts_[row] += is_missing;
        });
        if (!is_missing) column.frequencies.push_back(count / row_count);
      }
      double cumulative = 0;
      for (const double frequency : column.frequencies) {
        column.mismatch_probability += 2 * frequency * cumulative;
        cumulative += frequency;
      }
      for (double& frequency : column.frequencies) frequency /= cumulative > 0 ? cumulative : 1;
      if (column.mismatch_probability > 0) columns_.push_back(std::move(column));
    }
    std::stable_sort(columns_.begin(), columns_.end(), [](const Column& a, const Column& b) {
      return a.mismatch_probability > b.mismatch_probability;
    });
  }

  std::vector<std::size_t> find_matches(const std::vector<double>& measurement) {
    Rows rows = matches_;
    std::stable_sort(rows.begin(), rows.end(), [&](std::size_t a, std::size_t b) {
      return missing_counts_[a] < missing_counts_[b];
    });
    if (!measurement.empty()) {
      std::map<double, Rows> ties;
      for (const std::size_t row : rows) ties[measurement[row]].push_back(row);
      for (const auto& [value, bucket] : ties)
        if (bucket.size() <= kBucketSize) match_bucket(bucket, 1);
    }
    partition_rows(rows, 0, 1);
    if (!has_incomplete_match_) return {};
    // A match precedes its row in `rows`, so one pass resolves every chain.
    for (const std::size_t row : rows) matches_[row] = matches_[matches_[row]];
    return matches_;
  }

 private:
  using Rows = std::vector<std::size_t>;
  struct Column {
    const PackedColumn* packed;
    std::vector<double> frequencies;  // of each level, among the rows that have a value
    double mismatch_probability;      // that two random rows have values, and that they differ

    // A missing value has the level frequencies.size().
    std::size_t get_level(std::size_t row) const {
      for (int plane = 0; plane < packed->planes(); ++plane)
        if (packed->plane(plane)[row / 64] >> row % 64 & 1) return plane + 1;
      return 0;
    }
  };

  // These limits bound the comparisons, the partitions and the mean number of buckets per row.
  static constexpr std::size_t kBucketSize = 8, kMaxDepth = 64;
  static constexpr double kMaxReplication = 16;
  // Two rows match if fewer than this many rows are expected to agree as well by chance.
  static constexpr double kMaxChanceMatches = 0.5;

  // A row with a missing value joins every bucket, or only the first one if `replication`, the
  // factor by which earlier partitions multiplied the rows, would exceed kMaxReplication.
  void partition_rows(const Rows& rows, std::size_t depth, double replication) {
    if (rows.size() <= kBucketSize || depth == std::min(kMaxDepth, columns_.size()))
      return match_bucket(rows, kMaxChanceMatches / static_cast<double>(matches_.size()));
    if (rows.size() > 1000) poll_caller(execution_);
    const Column& column = columns_[depth];
    const std::size_t level_count = column.frequencies.size();
    std::vector<std::uint8_t> levels;
    std::vector<std::size_t> counts(level_count + 1), present_levels;
    for (const std::size_t row : rows) ++counts[levels.emplace_back(column.get_level(row))];
    for (std::size_t level = 0; level < level_count; ++level)
      if (counts[level] > 0) present_levels.push_back(level);
    if (present_levels.size() < 2) return partition_rows(rows, depth + 1, replication);
    const double growth =
        1 + static_cast<double>(counts.back() * (present_levels.size() - 1)) / rows.size();
    const bool replicates = replication * growth <= kMaxReplication;
    for (const std::size_t level : present_levels) {
      const bool takes_missing = replicates || level == present_levels.front();
      Rows bucket;
      for (std::size_t i = 0; i < rows.size(); ++i)
        if (levels[i] == level || (takes_missing && levels[i] == level_count))
          bucket.push_back(rows[i]);
      partition_rows(bucket, depth + 1, replicates ? replication * growth : replication);
    }
  }

  // `rows` is sorted by missing count. Only unmatched rows are compared, so that two rows that
  // disagree are not joined through a third with missing values.
  void match_bucket(const Rows& rows, double max_probability) {
    for (std::size_t i = 1; i < rows.size(); ++i)
      for (std::size_t j = 0; j < std::min(i, kBucketSize) && matches_[rows[i]] == rows[i]; ++j)
        if (matches_[rows[j]] == rows[j] &&
            compute_chance_agreement(rows[i], rows[j]) < max_probability) {
          matches_[rows[i]] = rows[j];
          has_incomplete_match_ |= missing_counts_[rows[i]] > 0;
        }
  }

  // Returns the probability that a random row has the values that both rows have, or 1 if the rows
  // disagree in any column.
  double compute_chance_agreement(std::size_t first, std::size_t second) const {
    double probability = 1;
    for (const Column& column : columns_) {
      const std::size_t level = column.get_level(first), other = column.get_level(second);
      if (std::max(level, other) == column.frequencies.size()) continue;
      if (level != other) return 1;
      probability = std::max(1e-30, probability * column.frequencies[level]);
    }
    return probability;
  }

  const Execution& execution_;
  std::vector<Column> columns_;  // by descending mismatch_probability
  std::vector<std::size_t> missing_counts_, matches_;
  bool has_incomplete_match_ = false;
};

}  // namespace

std::vector<std::size_t> match_incomplete_rows(const PackedSamples& samples,
                                               const std::vector<double>& measurement,
                                               const Execution& execution) {
  for (int position = 0; position < samples.columns(); ++position)
    if (samples.column(position).has_missing())
      return RowMatcher(samples, execution).find_matches(measurement);
  return {};
}

}  // namespace juntas::detail
