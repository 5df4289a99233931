#include "interactions/cohort.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "common/distributions.hpp"
#include "common/require.hpp"
#include "common/tasks.hpp"
#include "interactions/cell_design.hpp"
#include "interactions/row_matching.hpp"
#include "juntas/quantiles.hpp"

namespace juntas::detail {
namespace {

// Outliers lie at least kOutlierGap times as far from the median as any other value, and make up at
// most kMaxOutlierFraction of either the rows or the distinct values.
constexpr double kOutlierGap = 3, kMaxOutlierFraction = 0.1;
// They are excluded if their slope differs from that of the other rows with at most this p-value.
constexpr double kMaxOutlierSlopeP = 0.05;
// A point mass is one of the kTailValueCount extreme values of a covariate with at least
// kMinDistinctValues values. See find_point_masses().
constexpr std::size_t kTailValueCount = 3, kMinDistinctValues = 10, kPointMassRatio = 3;
// The number of covariates that are tried as the `measurement` of shares_of_copies().
constexpr std::size_t kMaxMeasurementCandidates = 8;

void validate_values(const Values& values, std::size_t row_count, const char* name) {
  require_argument(values.size() == row_count, name, " has ", values.size(), " values; expected ",
                   row_count, ", one for each row");
  for (const double value : values)
    require_argument(std::abs(value) <= 1e100, name, " contains ", value,
                     "; expected finite values of magnitude at most 1e100");
}

Values encode_outcomes(const Target& target) {
  require_argument(target.weights.empty(), "target.weights has ", target.weights.size(),
                   " entries; the interaction test takes no weights");
  require_argument(target.labels.empty() || target.values.empty(),
                   "target.labels and target.values are both set; expected only one");
  if (target.labels.empty()) return target.values;
  const std::set<std::int32_t> classes(target.labels.begin(), target.labels.end());
  require_argument(classes.size() == 2, "target.labels has ", classes.size(),
                   " classes; the interaction test needs two classes or a numeric target");
  Values outcomes;
  for (const std::int32_t label : target.labels) outcomes.push_back(label != *classes.begin());
  return outcomes;
}

// Whether ties among `values` are unlikely by chance: the distinct values are many, and unevenly
// spaced, unlike values rounded to a grid.
bool is_continuous(Values values) {
  std::sort(values.begin(), values.end());
  Values spacings;
  for (std::size_t i = 1; i < values.size(); ++i)
    if (values[i] > values[i - 1]) spacings.push_back(values[i] - values[i - 1]);
  std::sort(spacings.begin(), spacings.end());
  const std::size_t count = spacings.size();
  return count >= 30 && spacings[count / 2] >= 3 * spacings[count / 10];
}

// Returns (value - median) / max |value - median| for the outliers and 0 for the other rows, or an
// empty vector if there are no outliers.
Values compute_outlier_deviations(const Values& values) {
  Values distances = values;
  std::nth_element(distances.begin(), distances.begin() + distances.size() / 2, distances.end());
  const double median = distances[distances.size() / 2];
  for (double& distance : distances) distance = std::abs(distance - median);
  std::sort(distances.begin(), distances.end());
  const std::size_t row_count = distances.size();
  double distinct_count = 1, outlier_distinct_count = 0, max_inlier_distance = INFINITY;
  for (std::size_t i = 1; i < row_count; ++i) distinct_count += distances[i] > distances[i - 1];
  for (std::size_t i = row_count - 1; i > row_count / 2 && distances[i - 1] > 0; --i) {
    outlier_distinct_count += distances[i] > distances[i - 1];
    if (row_count - i > kMaxOutlierFraction * row_count &&
        outlier_distinct_count > kMaxOutlierFraction * distinct_count)
      break;
    if (distances[i] > kOutlierGap * distances[i - 1]) max_inlier_distance = distances[i - 1];
  }
  if (std::isinf(max_inlier_distance)) return {};
  Values deviations;
  for (const double value : values)
    deviations.push_back(
        std::abs(value - median) > max_inlier_distance ? (value - median) / distances.back() : 0);
  return deviations;
}

// Centers `values` and scales them into [-1, 1], so that their products cannot underflow.
Values normalize_range(Values values) {
  const auto [low, high] = std::minmax_element(values.begin(), values.end());
  const double range = *high - *low;
  double mean = 0;
  for (const double value : values) mean += value / values.size();
  for (double& value : values) value = range > 0 ? (value - mean) / range : 0;
  return values;
}

// Returns the repeated values in either tail that are kPointMassRatio times as frequent as the
// first value inside the tail, or farther from it than the distinct values' interquartile range.
Values find_point_masses(Values values) {
  std::sort(values.begin(), values.end());
  std::vector<std::pair<double, std::size_t>> counts;
  for (const double value : values) {
    if (counts.empty() || counts.back().first != value) counts.emplace_back(value, 0);
    ++counts.back().second;
  }
  if (counts.size() < kMinDistinctValues) return {};
  const double spread = counts[3 * counts.size() / 4].first - counts[counts.size() / 4].first;
  Values point_masses;
  for (int tail = 0; tail < 2; ++tail) {
    const auto [inner_value, inner_count] = counts[kTailValueCount];
    for (std::size_t i = 0; i < kTailValueCount; ++i) {
      const auto [value, count] = counts[i];
      if (count >= kPointMassRatio * inner_count ||
          (count > 1 && std::abs(value - inner_value) > spread))
        point_masses.push_back(value);
    }
    std::reverse(counts.begin(), counts.end());
  }
  return point_masses;
}

// Regresses the normal scores of `outcomes` on `inputs` and then on each of `terms`. Returns the
// indices of the terms with p < kMaxOutlierSlopeP, whose rows do not follow the slopes of `inputs`.
std::vector<std::size_t> select_significant_terms(const Values& outcomes,
                                                  const std::vector<const Values*>& inputs,
                                                  const std::vector<Values>& terms,
                                                  const Execution& execution) {
  if (terms.empty()) return {};
  const Values ones(outcomes.size(), 1), target = normal_scores_of(outcomes);
  std::vector<Values> normalized;
  for (const Values* input : inputs) normalized.push_back(normalize_range(*input));
  std::vector<const Values*> variables{&ones};
  for (const Values& variable : normalized) variables.push_back(&variable);
  const std::size_t first_term = variables.size();
  for (const Values& term : terms) variables.push_back(&term);
  variables.push_back(&target);
  const SequentialFit fit(
      compute_weighted_moments(variables, ones, CellDesign(0), execution).variables);
  const double residual_df = static_cast<double>(ones.size()) - fit.count_rank(0, fit.size());
  if (residual_df < 1) return {};
  const double min_gain = invert_f_tail(std::log(kMaxOutlierSlopeP), 1, residual_df) *
                          fit.compute_rss(fit.size()) / residual_df;
  std::vector<std::size_t> selected;
  for (std::size_t t = 0; t < terms.size(); ++t)
    if (fit.sum_explained(first_term + t, first_term + t + 1) > min_gain) selected.push_back(t);
  return selected;
}

PackedSamples select_rows(const PackedSamples& samples, const std::vector<std::size_t>& rows,
                          const Execution& execution) {
  PackedSamples selected(rows.size());
  std::vector<std::uint8_t> levels(samples.rows()), bytes(rows.size());
  for (int position = 0; position < samples.columns(); ++position) {
    const PackedColumn& column = samples.column(position);
    column.unpack(levels.data());
    for (std::size_t i = 0; i < rows.size(); ++i) bytes[i] = column.value(levels[rows[i]]);
    ByteMatrix matrix = ByteMatrix::row_major(bytes.data(), rows.size(), 1);
    if (column.has_missing()) matrix.missing = column.value(column.levels() - 1);
    selected.append_columns(matrix, 1);
    poll_caller(execution);
  }
  return selected;
}

}  // namespace

Cohort::Cohort(const PackedSamples& samples, const Target& target, InteractionOptions& options,
               const Execution& execution)
    : is_binary(!target.labels.empty()),
      outcomes(encode_outcomes(target)),
      covariates(std::move(options.covariates)),
      offset(std::move(options.offset)),
      sexes(std::move(options.sexes)),
      samples_(samples),
      options_(options),
      background_(options.legacy_baseline ? nullptr : options.background) {
  validate_inputs();
  if (!options.legacy_baseline) {
    find_duplicates(target, execution);
    find_outliers(execution);
    if (!duplicate_rows.empty() || !outliers.empty()) drop_excluded_rows(execution);
    add_point_mass_indicators(execution);
  }
  if (!options.kinship.empty()) select_kinship_rows(std::exchange(options.kinship, {}));
}

void Cohort::select_kinship_rows(const std::vector<float>& values) {
  const std::size_t size = samples_.rows();
  require_argument(size <= kMaxKinshipRows, "kinship has ", size, " rows; the limit is ",
                   kMaxKinshipRows);
  require_argument(values.size() == size * size, "kinship has ", values.size(),
                   " values; expected ", size, " x ", size, ", one for each pair of rows");
  const std::vector<std::size_t> rows =
      retained_rows_.empty() ? make_index_range(size) : retained_rows_;
  kinship = Matrix(rows.size(), rows.size());
  for (std::size_t j = 0; j < rows.size(); ++j)
    for (std::size_t i = 0; i < rows.size(); ++i) kinship(i, j) = values[rows[j] * size + rows[i]];
}

void Cohort::validate_inputs() const {
  const std::size_t row_count = samples_.rows();
  validate_values(outcomes, row_count, "target");
  if (!offset.empty()) validate_values(offset, row_count, "offset");
  require_argument(covariates.size() <= kMaxCovariates, "covariates has ", covariates.size(),
                   " variables; the limit is ", kMaxCovariates);
  for (const Values& covariate : covariates) validate_values(covariate, row_count, "a covariate");
  require_argument(sexes.empty() || sexes.size() == row_count, "sexes has ", sexes.size(),
                   " values; expected ", row_count, ", one for each row");
  for (const double sex : sexes)
    require_argument(sex == 0 || sex == 1 || std::isnan(sex), "sexes contains ", sex,
                     "; expected 0, 1 or NaN");
  if (!background_) return;
  require_argument(background_->rows() == row_count, "background has ", background_->rows(),
                   " rows; expected ", row_count, ", as in samples");
  const std::size_t flag_count = options_.background_ordered.size();
  require_argument(flag_count == 0 || flag_count == std::size_t(background_->columns()),
                   "background_ordered has ", flag_count, " entries; expected 0 or ",
                   background_->columns());
}

void Cohort::find_duplicates(const Target& target, const Execution& execution) {
  Values measurement;
  if (!is_binary && is_continuous(outcomes)) measurement = outcomes;
  for (std::size_t c = 0; c < std::min(covariates.size(), kMaxMeasurementCandidates); ++c)
    if (measurement.empty() && is_continuous(covariates[c])) measurement = covariates[c];
  const PackedSamples& samples = background_ ? *background_ : samples_;
  Values weights = shares_of_copies(samples, target, measurement);
  // Replacing each row by its match makes duplicates with different missing calls exactly equal.
  const std::vector<std::size_t> matches = match_incomplete_rows(samples, measurement, execution);
  if (!matches.empty()) {
    Values matched =
        shares_of_copies(select_rows(samples, matches, execution), target, measurement);
    if (!matched.empty()) weights = std::move(matched);
  }
  for (std::size_t row = 0; row < weights.size(); ++row)
    if (weights[row] < 0.5) duplicate_rows.push_back(row);
}

std::vector<const Values*> Cohort::list_adjusted_variables() const {
  std::vector<const Values*> inputs;
  for (const Values& covariate : covariates) inputs.push_back(&covariate);
  if (!offset.empty()) inputs.push_back(&offset);
  return inputs;
}

void Cohort::find_outliers(const Execution& execution) {
  const std::vector<const Values*> inputs = list_adjusted_variables();
  std::vector<std::size_t> suspects;
  std::vector<Values> deviations;
  for (std::size_t c = 0; c < inputs.size(); ++c)
    if (Values values = compute_outlier_deviations(*inputs[c]); !values.empty()) {
      suspects.push_back(c);
      deviations.push_back(std::move(values));
    }
  for (const std::size_t s : select_significant_terms(outcomes, inputs, deviations, execution))
    for (std::size_t row = 0; row < outcomes.size(); ++row)
      if (deviations[s][row] != 0)
        outliers.push_back({row, suspects[s], (*inputs[suspects[s]])[row]});
}

// A point mass may be a sentinel, such as a BMI of 0, or a valid value, such as 0 pack-years. In
// both cases, an indicator keeps it from distorting the slope of the other rows.
void Cohort::add_point_mass_indicators(const Execution& execution) {
  const std::vector<const Values*> inputs = list_adjusted_variables();
  std::vector<Values> indicators;
  for (const Values* input : inputs)
    for (const double point_mass : find_point_masses(*input)) {
      Values& indicator = indicators.emplace_back();
      for (const double value : *input) indicator.push_back(value == point_mass);
    }
  for (const std::size_t s : select_significant_terms(outcomes, inputs, indicators, execution))
    if (covariates.size() < kMaxCovariates) covariates.push_back(std::move(indicators[s]));
}

void Cohort::drop_excluded_rows(const Execution& execution) {
  std::vector<bool> is_excluded(samples_.rows());
  for (const std::size_t row : duplicate_rows) is_excluded[row] = true;
  for (const CovariateOutlier& outlier : outliers) is_excluded[outlier.row] = true;
  for (std::size_t row = 0; row < is_excluded.size(); ++row)
    if (!is_excluded[row]) retained_rows_.push_back(row);
  require_argument(!retained_rows_.empty(), "all ", samples_.rows(),
                   " rows are duplicates or have a covariate outlier");
  const auto compact = [&](Values& values) {
    if (values.empty()) return;
    for (std::size_t i = 0; i < retained_rows_.size(); ++i) values[i] = values[retained_rows_[i]];
    values.resize(retained_rows_.size());
  };
  for (Values* values : {&outcomes, &offset, &sexes}) compact(*values);
  for (Values& covariate : covariates) compact(covariate);
  retained_samples_ = select_rows(samples_, retained_rows_, execution);
  if (background_) retained_background_ = select_rows(*background_, retained_rows_, execution);
}

Values Cohort::read_retained_dosages(int position) const {
  Values dosages = options_.read_dosages(position);
  require_argument(dosages.empty() || dosages.size() == samples_.rows(), "read_dosages returned ",
                   dosages.size(), " values; expected 0 or ", samples_.rows(),
                   ", one for each row");
  if (dosages.empty() || retained_rows_.empty()) return dosages;
  Values retained;
  for (const std::size_t row : retained_rows_) retained.push_back(dosages[row]);
  return retained;
}

Predictors Cohort::get_predictors() const {
  return {retained_samples_ ? *retained_samples_ : samples_, options_.ordered,
          options_.read_dosages ? &read_dosages_ : nullptr};
}

Predictors Cohort::get_background() const {
  if (!background_) return get_predictors();
  return {retained_background_ ? *retained_background_ : *background_, options_.background_ordered};
}

Values Cohort::expand_rows(const Values& values) const {
  if (retained_rows_.empty()) return values;
  Values expanded(samples_.rows());
  for (std::size_t i = 0; i < values.size(); ++i) expanded[retained_rows_[i]] = values[i];
  return expanded;
}

}  // namespace juntas::detail
