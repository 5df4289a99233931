// A sum of juntas: an additive model of small tables, each on a few columns.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "juntas/runtime.hpp"
#include "juntas/search.hpp"

namespace juntas {

inline constexpr int kMaxSumLabels = 32'000;
inline constexpr int kMaxSumClasses = 256;
inline constexpr int kMaxSumK = 12;

/// A function of a column's value. The calendar features take seconds since 1970-01-01 00:00.
enum class SumFeature {
  value,
  weekday,      ///< a label, from 0 for Monday to 6
  day_of_year,  ///< from 1 to 366, where 1 March is 61 in every year
  hour,         ///< from 0 to 23
};

/// One feature of an input column, as a bin index for each row. The bins of values come first,
/// followed by one for missing values if there are any.
struct BinnedColumn {
  int bins() const { return value_bins + has_missing; }
  bool is_ordered() const { return !positions.empty(); }
  int get_bin(std::size_t row) const { return of_row.empty() ? wide_bins[row] : of_row[row]; }

  int source = 0;  ///< the index of the input column
  SumFeature feature = SumFeature::value;
  int value_bins = 0;
  bool has_missing = false;
  bool has_unknown = false;       ///< whether the last value bin holds the negative labels
  std::vector<double> cuts;       ///< the edges between numeric bins
  std::vector<double> positions;  ///< a rounded median of each numeric bin
  std::vector<double> counts;     ///< the row count of each bin
  std::vector<std::uint8_t> of_row;
  std::vector<std::uint16_t> wide_bins;  ///< replaces `of_row` if there are over 256 bins
};

/// The training rows. Columns are added one at a time and stored as bin indices, so a large table
/// is never held as doubles. Invalid arguments throw std::invalid_argument.
class SumData {
 public:
  /// The labels of `target` must be 0, 1, 2 and so on, and its weights are row frequencies. The
  /// scale of `relative_weights` is ignored. All weights must be positive.
  explicit SumData(Target target, std::vector<double> relative_weights = {});

  /// Adds a numeric column of rows() values, where NaN is missing. Each bin has at least
  /// `min_rows` rows, so that by default a model reveals no single row's value.
  void add_numbers(const double* values, int min_rows = 3);
  /// Adds a column of labels, which are integers below kMaxSumLabels, or NaN for missing. A
  /// negative label gets no level in the model, so its effect is zero.
  void add_labels(const double* labels);
  /// Adds a column of seconds since 1970, with each calendar feature that its values support.
  void add_dates(const double* seconds);
  /// Sets an identifier for each row. Rows of one group may be correlated: the significance tests
  /// and standard errors allow for it, and cross-validation keeps them in one fold.
  void set_groups(const std::vector<std::uint64_t>& identifiers);
  /// Sets a known term of each row's sum, on the scale of the link. It needs a numeric target.
  void set_offsets(std::vector<double> offsets);

  std::size_t rows() const { return row_keys_.size(); }
  const Target& target() const { return target_; }
  const std::vector<double>& relative_weights() const { return relative_weights_; }
  /// The binned features. An input column of dates has several.
  const std::vector<BinnedColumn>& columns() const { return columns_; }
  /// A hash of each row's values in all the columns.
  const std::vector<std::uint64_t>& row_keys() const { return row_keys_; }
  /// Each row's group, numbered from 0, or empty if no groups are set.
  const std::vector<std::uint32_t>& groups() const { return groups_; }
  std::size_t group_count() const { return group_count_; }
  const std::vector<double>& offsets() const { return offsets_; }

 private:
  void append_column(BinnedColumn column, const double* values);

  Target target_;
  std::vector<double> relative_weights_, offsets_;
  std::vector<BinnedColumn> columns_;
  std::vector<std::uint64_t> row_keys_;
  std::vector<std::uint32_t> groups_;
  std::size_t group_count_ = 0;
};

/// How a table divides one column into levels: by label or by the ranges between `cuts`, followed
/// by a level for missing values if `missing` is set. A value equal to a cut is in the lower range.
struct SumAxis {
  int levels() const;

  int column = 0;
  int labels = 0;  ///< the number of labels, or 0 for a numeric feature
  std::vector<double> cuts;
  bool missing = false;
  std::vector<int> label_levels = {};  ///< the level of each label; empty if each has its own
  SumFeature feature = SumFeature::value;
};

/// One term of the sum. Its cells are in row-major order of the axes, and each has an effect for
/// every output. The weighted mean effect over the training rows is zero.
struct SumTable {
  /// Writes the effects of `row_count` rows to `out`, in row-major order. `columns` has the values
  /// of each axis's column. A label or missing value that has no level gives zero.
  void evaluate(const std::vector<const double*>& columns, std::size_t row_count,
                double* out) const;

  std::vector<SumAxis> axes;
  std::vector<double> rows;  ///< the number of training rows in each cell
  std::vector<double> effects;
  /// A table of one numeric feature may be linear within each cell. Its value at x is then
  /// effect + slope * (clamp(x, low, high) - (low + high) / 2).
  std::vector<double> slopes, lows, highs;
  double importance = 0;  ///< the mean absolute effect

  /// The standard errors of `effects` and `slopes`, given the cells and the other tables.
  std::vector<double> errors = {}, slope_errors = {};
  /// For each cell with a slope, the x at which the standard error is smallest.
  std::vector<double> centres = {};
  /// For a table of one numeric feature, a histogram of the training rows and its bin edges.
  std::vector<double> density = {}, density_edges = {};
};

/// How an input column appears in SQL. The strings are inserted as they are, so quote them.
struct SqlColumn {
  std::string name;
  bool is_date = false;                     ///< a timestamp or ISO 8601 text, in place of seconds
  std::vector<std::string> literals = {};   ///< the value of each label
  int null_label = -1, default_label = -1;  ///< the labels of NULL and of an unlisted value
};

struct SumModel {
  /// Returns the sum for each row and output, in row-major order, without any offset. `columns` has
  /// the values of every input column, or a null pointer for one that no table uses.
  std::vector<double> predict(const std::vector<const double*>& columns,
                              std::size_t row_count) const;
  /// Writes the effects of one of `tables` to `out`. `columns` is as for predict().
  void evaluate_table(std::size_t index, const std::vector<const double*>& columns,
                      std::size_t row_count, double* out) const;
  /// Returns the sum of one output as an SQL expression, which SQLite and DuckDB both accept.
  std::string format_sql(const std::vector<SqlColumn>& columns, std::size_t output = 0) const;

  /// One for each output. For a numeric target, the output is the mean or its logarithm. For two
  /// classes it is the log-odds of class 1. More classes each have one, which are softmax inputs.
  std::vector<double> intercepts;
  std::vector<SumTable> tables;  ///< in descending order of importance
  /// The number of rows whose target is so far from all others that the mean excludes it.
  std::size_t outlier_count = 0;
};

struct SumOptions {
  /// The maximum number of columns in a table. Every size up to it is searched, with no limit on
  /// the cost. With 0, a budget of operations decides the largest size.
  int max_k = 0;
  /// Trades some accuracy for at most twenty coarse tables.
  bool compact = false;
  std::uint64_t seed = 0;
  Execution execution;
  /// The loss of a numeric target: 0 is the squared error. A value from 1 (Poisson) to 2 (gamma) is
  /// the Tweedie deviance of that power, with a log link.
  double tweedie_power = 0;
  /// For each input column, 1 if the sum must not decrease as the column increases, -1 if it must
  /// not increase, or 0. Empty means no constraints. Constrained columns come from add_numbers().
  std::vector<int> monotonic = {};
};

/// Fits a sum of tables by gradient boosting. The exact search on the residuals proposes tables,
/// and significance tests and cross-validation select among them.
SumModel fit_sum(const SumData& data, const SumOptions& options = {});

/// Learns the cuts of a single table on all the columns of `data`. For each column it returns those
/// of at most `max_ranges` ranges, or none if it has labels or its quantiles fit as well.
std::vector<std::vector<double>> learn_cuts(const SumData& data, int max_ranges);

}  // namespace juntas
