#include "juntas/exposure.hpp"

#include <algorithm>
#include <cmath>

#include "common/distributions.hpp"
#include "common/require.hpp"
#include "common/tasks.hpp"
#include "exposure/column_test.hpp"
#include "exposure/exposure_terms.hpp"
#include "interactions/baseline.hpp"

namespace juntas {
namespace detail {
namespace {

// Genomic control uses between these numbers of evenly spaced columns.
constexpr std::size_t kMinControlColumns = 200, kMaxControlColumns = 20'000;
// It omits the columns with at least kMinControlRSquared with one of the best kMaxControlLoci
// significant ones, and caps each statistic, per degree of freedom, at kMaxControlStatistic.
constexpr std::size_t kMaxControlLoci = 20;
constexpr double kMinControlRSquared = 0.05, kMaxControlStatistic = 15;

// Returns `options` with the exposure before the covariates, so that the cohort validates it and
// excludes its outliers.
InteractionOptions prepend_exposure(InteractionOptions options, const Exposure& exposure,
                                    const PackedSamples& samples) {
  require_argument(!exposure.empty() && exposure.size() <= kMaxExposureVariables, "exposure has ",
                   exposure.size(), " variables; expected 1 to ", kMaxExposureVariables);
  for (const Values& variable : exposure)
    require_argument(variable.size() == samples.rows(), "exposure has ", variable.size(),
                     " values; expected ", samples.rows(), ", one for each row");
  require_argument(samples.columns() > 0, "samples has 0 columns; expected at least 1");
  require_argument(
      options.ordered.empty() || options.ordered.size() == std::size_t(samples.columns()),
      "ordered has ", options.ordered.size(), " entries; expected 0 or ", samples.columns());
  require_argument(options.target_count >= 1, "target_count=0 is out of range: expected 1 or more");
  require_argument(options.permutations == 0, "permutations=", options.permutations,
                   " is invalid with an exposure; expected 0");
  options.covariates.insert(options.covariates.begin(), exposure.begin(), exposure.end());
  if (options.scale == InteractionScale::automatic) options.scale = InteractionScale::raw;
  return options;
}

Exposure center_exposure(const Cohort& cohort, std::size_t variable_count) {
  Exposure exposure(cohort.covariates.begin(), cohort.covariates.begin() + variable_count);
  for (Values& variable : exposure) {
    require_argument(map_to_eigen(variable).minCoeff() < map_to_eigen(variable).maxCoeff(),
                     "the exposure is constant in the ", variable.size(), " rows that are tested");
    const double mean = map_to_eigen(variable).mean();
    for (double& value : variable) value -= mean;
  }
  return exposure;
}

double correct_log_p(double log_p, int df, double correction) {
  return log_chi2_tail(invert_chi2_tail(log_p, df) / correction, df);
}

}  // namespace
}  // namespace detail

using namespace detail;

struct ExposureTest::State {
  State(const PackedSamples& samples, const Target& target, const Exposure& input_exposure,
        InteractionOptions input_options, const Execution& input_execution)
      : input_row_count(samples.rows()),
        execution(input_execution),
        options(prepend_exposure(std::move(input_options), input_exposure, samples)),
        cohort(samples, target, options, execution),
        predictors(cohort.get_predictors()),
        exposure(center_exposure(cohort, input_exposure.size())),
        baseline(cohort, options, execution,
                 [this](NullModel& model) {
                   add_exposure_products(model, exposure, execution);
                   if (!options.only_covariates) add_exposure_spline(model, exposure, execution);
                 }),
        tester(baseline.model(), exposure, predictors, execution),
        columns(samples.columns(), tester.make_untested_column()),
        is_tested(samples.columns()) {}

  void test_positions(const std::vector<int>& positions, const ReadColumn& read_column) {
    if (baseline.model().is_perfect_fit()) return;
    std::vector<TestedColumn> results = tester.test_columns(read_column, positions.size());
    for (std::size_t i = 0; i < positions.size(); ++i) {
      columns[positions[i]] = std::move(results[i]);
      is_tested[positions[i]] = true;
    }
  }

  // Returns the best significant columns that are not linked to each other.
  std::vector<int> select_loci(double log_threshold) const {
    std::vector<std::pair<double, int>> ranked;
    for (std::size_t position = 0; position < columns.size(); ++position)
      if (columns[position].log_p <= log_threshold)
        ranked.emplace_back(columns[position].log_p, static_cast<int>(position));
    std::sort(ranked.begin(), ranked.end());
    std::vector<int> loci;
    for (const auto& [log_p, position] : ranked)
      if (loci.size() < kMaxControlLoci && !is_linked(predictors, position, loci))
        loci.push_back(position);
    return loci;
  }

  bool is_linked(const Predictors& table, int position, const std::vector<int>& loci) const {
    poll_caller(execution);
    return std::any_of(loci.begin(), loci.end(), [&](int locus) {
      return compute_r_squared(table, position, predictors, locus) >= kMinControlRSquared;
    });
  }

  // Relatives share their response to the exposure too, which the baseline does not model.
  double estimate_correction(double log_threshold) const {
    const Predictors background = cohort.get_background();
    const std::vector<int> positions = sample_ordered_columns(background, kMaxControlColumns);
    if (!baseline.has_structure() || positions.size() < kMinControlColumns) return 1;
    std::vector<TestedColumn> background_columns;
    if (options.background)
      background_columns =
          tester.test_columns(make_byte_reader(background.samples, positions), positions.size());
    const std::vector<int> loci = select_loci(log_threshold);
    double sum = 0, count = 0;
    for (std::size_t i = 0; i < positions.size(); ++i) {
      const TestedColumn& column =
          options.background ? background_columns[i] : columns[positions[i]];
      if (column.df == 0 || is_linked(background, positions[i], loci)) continue;
      sum += std::min(kMaxControlStatistic, column.statistic / column.df);
      ++count;
    }
    return count < kMinControlColumns / 2 ? 1 : std::max(1.0, sum / count);
  }

  const std::size_t input_row_count;
  const Execution execution;
  InteractionOptions options;
  Cohort cohort;
  const Predictors predictors;
  const Exposure exposure;
  const Baseline baseline;
  const ColumnTester tester;
  std::vector<TestedColumn> columns;
  std::vector<bool> is_tested;
};

ExposureTest::ExposureTest(const PackedSamples& samples, const Target& target,
                           const Exposure& exposure, InteractionOptions options,
                           const Execution& execution)
    : state_(std::make_unique<State>(samples, target, exposure, std::move(options), execution)) {}

ExposureTest::~ExposureTest() = default;

void ExposureTest::test_values(const std::vector<int>& positions, const double* values) {
  const std::size_t row_count = state_->input_row_count;
  for (const int position : positions)
    require_argument(position >= 0 && std::size_t(position) < state_->columns.size(),
                     "positions contains ", position, "; expected 0 to ",
                     state_->columns.size() - 1);
  const Values is_retained = state_->cohort.expand_rows(state_->baseline.model().counts);
  state_->test_positions(positions, [&](std::size_t index, double* out) {
    const double* const column = values + index * row_count;
    for (std::size_t row = 0; row < row_count; ++row) {
      if (is_retained[row] == 0) continue;
      if (std::abs(*out++ = column[row]) > 1e100)
        require_argument(false, "column ", positions[index], " contains ", column[row],
                         "; expected values of magnitude at most 1e100");
    }
  });
}

ExposureResult ExposureTest::finish() {
  State& state = *state_;
  std::vector<int> positions;
  for (int position = 0; position < state.predictors.samples.columns(); ++position)
    if (!state.is_tested[position] && state.predictors.is_dosage_column(position))
      positions.push_back(position);
  state.test_positions(positions, make_byte_reader(state.predictors.samples, positions));

  InteractionResult result;
  for (const TestedColumn& column : state.columns) result.subsets += column.df > 0;
  result.threshold = kFamilyWiseError / std::max(1.0, result.subsets) / state.options.target_count;
  result.inflation = NAN;
  result.correction = state.estimate_correction(std::log(result.threshold));
  const auto correct_columns = [&](std::size_t first, std::size_t end) {
    for (; first < end; ++first) {
      TestedColumn& column = state.columns[first];
      if (column.df > 0 && result.correction > 1) {
        column.log_p = correct_log_p(column.log_p, column.df, result.correction);
        column.joint_log_p = correct_log_p(column.joint_log_p, column.df + 1, result.correction);
      }
      column.is_significant = column.log_p <= std::log(result.threshold);
    }
  };
  parallel_for(state.execution, state.columns.size(), 1024, 1e4 * state.columns.size(),
               correct_columns);
  result.populations = state.baseline.population_count();
  result.has_sex = state.baseline.has_sex();
  result.polygenic_share = state.baseline.polygenic_fraction();
  result.is_perfect_fit = state.baseline.model().is_perfect_fit();
  result.duplicate_rows = state.cohort.duplicate_rows;
  result.outliers = state.cohort.outliers;
  return {{state.columns.begin(), state.columns.end()}, std::move(result)};
}

ExposureResult exposure_interactions(const PackedSamples& samples, const Target& target,
                                     const Exposure& exposure, const InteractionOptions& options,
                                     const Execution& execution) {
  return ExposureTest(samples, target, exposure, options, execution).finish();
}

}  // namespace juntas
