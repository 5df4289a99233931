// An inflation factor is sum(statistics) / sum(df), which is far less noisy than a ratio of
// medians. Each statistic is capped, so that a real interaction has little influence on it.
#include "interactions/inflation.hpp"

#include <algorithm>
#include <cmath>
#include <random>
#include <unordered_map>

#include "common/tasks.hpp"

namespace juntas::detail {
namespace {

// The sample of exact tests may take max(kSampleOperations, scan operations / kScanToSampleRatio).
constexpr double kSampleOperations = 2e8, kScanToSampleRatio = 300;
constexpr double kMinSampleSize = 250, kMaxSampleSize = 2000;
// The correction uses a larger sample of approximate tests. It needs enough subsets that most can
// be assumed not to interact.
constexpr double kCorrectionSampleSize = 6000, kMinSubsetsToCorrect = 1000;
// A column is linked to a finding from this r^2 on.
constexpr double kMinFindingRSquared = 0.1;
// If excluding the findings' columns leaves fewer subsets than this, none are excluded.
constexpr std::size_t kMinUnlinkedSubsets = 30;

using SubsetList = std::vector<std::vector<int>>;

// Draws up to `count` distinct subsets of `predictors`, identically on every machine. Subsets with
// a column linked to `excluded`, which are columns of `context.predictors`, are skipped. The
// subsets come from `space` if `prefer_space` is set and enough are left there, which is not so in
// a scan of a hub against all columns. Otherwise they come from the whole table.
SubsetList sample_subsets(const RefitContext& context, const Predictors& predictors,
                          const SubsetSpace& space, bool prefer_space,
                          const std::set<int>& excluded, double count) {
  std::unordered_map<int, bool> link_cache;
  const auto is_linked = [&](int position) {
    const auto [entry, is_new] = link_cache.try_emplace(position);
    if (is_new)
      entry->second = std::any_of(excluded.begin(), excluded.end(), [&](int other) {
        return compute_r_squared(predictors, position, context.predictors, other) >=
               kMinFindingRSquared;
      });
    return entry->second;
  };
  SubsetList subsets;
  for (const bool is_within_space : {prefer_space, false}) {
    std::mt19937_64 random(0);
    const auto draw_column = [&](int index_limit) -> int {
      return is_within_space ? space.positions[random() % index_limit]
                             : random() % predictors.samples.columns();
    };
    std::set<std::vector<int>> seen;
    subsets.clear();
    for (double attempt = 0; subsets.size() < count && attempt < 20 * count; ++attempt) {
      std::set<int> columns{draw_column(std::min(space.leading, space.column_count()))};
      while (static_cast<int>(columns.size()) < space.k)
        columns.insert(draw_column(space.column_count()));
      std::vector<int> subset(columns.begin(), columns.end());
      double cell_count = 1;
      for (const int position : subset)
        cell_count *= count_present_levels(predictors.column(position));
      if ((is_within_space ? space.allows(subset) : cell_count <= kMaxInteractionCells) &&
          std::none_of(subset.begin(), subset.end(), is_linked) && seen.insert(subset).second)
        subsets.push_back(std::move(subset));
    }
    if (excluded.empty() || subsets.size() >= kMinUnlinkedSubsets) return subsets;
  }
  return sample_subsets(context, predictors, space, prefer_space, {}, count);
}

class InflationFactor {
 public:
  void add(double statistic, int df) {
    statistic_sum_ += std::min(statistic, df + 4 * std::sqrt(2.0 * df) + 4);
    df_sum_ += df;
  }
  double estimate_factor() const { return df_sum_ > 0 ? statistic_sum_ / df_sum_ : NAN; }
  // Returns the estimate if it exceeds 1 by two standard errors, and otherwise 1.
  double estimate_if_significant() const {
    return estimate_factor() > 1 + 2 * std::sqrt(2 / df_sum_) ? estimate_factor() : 1;
  }

 private:
  double statistic_sum_ = 0, df_sum_ = 0;
};

// Returns the larger of the factors of the product and general tests. `exact_tests` holds the
// general tests of the first subsets, and calibrates the approximate tests.
double compute_correction(const RefitContext& context, const SubsetList& subsets,
                          const std::vector<ClassicalTest>& exact_tests) {
  const NullModel& model = context.baseline.model();
  std::vector<TestPair> approximate(subsets.size());
  parallel_for(
      context.execution, subsets.size(), 64, 10 * multiply_sizes(subsets.size(), model.row_count()),
      [&](std::size_t first, std::size_t end) {
        for (std::size_t i = first; i < end; ++i)
          approximate[i] = compute_approximate_tests(model, {context.predictors, subsets[i]});
      });
  double exact_sum = 0, approximate_sum = 0;
  for (std::size_t i = 0; i < exact_tests.size(); ++i) {
    exact_sum += exact_tests[i].statistic;
    approximate_sum += approximate[i][kGeneralTest].statistic;
  }
  if (!(approximate_sum > 0)) return 1;
  InflationFactor factors[2];
  for (const TestPair& tests : approximate)
    for (const int t : {kProductTest, kGeneralTest})
      factors[t].add(tests[t].statistic * exact_sum / approximate_sum, tests[t].df);
  return std::max(factors[0].estimate_if_significant(), factors[1].estimate_if_significant());
}

// Returns the unguarded general tests of the first `count` subsets.
std::vector<ClassicalTest> run_exact_tests(const RefitContext& context, SubsetList subsets,
                                           double count) {
  subsets.resize(std::min<std::size_t>(subsets.size(), std::ceil(count)));
  std::vector<ClassicalTest> tests(subsets.size());
  context.for_each_test(subsets, [&](std::size_t i, const SubsetTest& test) {
    tests[i] = test.compute_unguarded_test();
  });
  return tests;
}

// Returns the correction for a scan that has too few subsets, by sampling all the baseline's
// columns.
double compute_background_correction(const RefitContext& context, const SubsetSpace& space,
                                     const std::set<int>& significant_columns) {
  const Predictors& background = context.baseline.background();
  double subset_count = 1;
  for (int i = 0; i < space.k; ++i) subset_count *= (background.samples.columns() - i) / (i + 1.0);
  if (subset_count < kMinSubsetsToCorrect) return 1;
  const RefitContext wide{background, context.options, context.baseline, context.execution};
  const SubsetList sample = sample_subsets(context, background, space, false, significant_columns,
                                           std::min(subset_count, kCorrectionSampleSize));
  return compute_correction(wide, sample, run_exact_tests(wide, sample, kMinSampleSize));
}

}  // namespace

void measure_inflation(const RefitContext& context, const SubsetSpace& space,
                       const std::set<int>& significant_columns, InteractionResult& result) {
  const NullModel& model = context.baseline.model();
  const auto row_count = static_cast<double>(model.row_count());
  const double operation_limit =
      std::max(kSampleOperations, result.subsets * row_count / kScanToSampleRatio);
  const double operations_per_test =
      multiply_sizes(row_count, 100 + model.variable_count() + model.relatedness.rank());
  const double exact_count =
      std::min(result.subsets,
               std::clamp(operation_limit / operations_per_test, kMinSampleSize, kMaxSampleSize));
  const bool needs_correction =
      context.baseline.has_structure() && result.subsets >= kMinSubsetsToCorrect;
  const SubsetList sample = sample_subsets(
      context, context.predictors, space, true, significant_columns,
      needs_correction ? std::min(result.subsets, kCorrectionSampleSize) : exact_count);

  const std::vector<ClassicalTest> tests = run_exact_tests(context, sample, exact_count);
  InflationFactor factor;
  for (const ClassicalTest& test : tests) {
    if (test.df == 0) continue;
    result.sampled_log_p.push_back(test.log_p);
    factor.add(test.statistic, test.df);
  }
  result.inflation = factor.estimate_factor();
  if (needs_correction)
    result.correction = compute_correction(context, sample, tests);
  else if (context.baseline.has_structure())
    result.correction = compute_background_correction(context, space, significant_columns);
}

}  // namespace juntas::detail
