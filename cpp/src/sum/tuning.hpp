// The hyperparameters of a sum. Those that affect accuracy were chosen on the tuning tables of
// benchmarks/real_tables.py.
#pragma once

#include <cmath>
#include <cstddef>
#include <utility>

#include "juntas/sum.hpp"

namespace juntas::detail {

// Binning. The bins of a longer column are chosen from a sample of kMaxBinningRows rows.
inline constexpr std::size_t kMaxBinningRows = 200'000;
inline constexpr int kMaxBins = 255;
// Each calendar feature, and the span in days that a column needs to separate it from a trend.
inline constexpr std::pair<SumFeature, double> kCalendarFeatures[] = {
    {SumFeature::weekday, 14}, {SumFeature::day_of_year, 540}, {SumFeature::hour, 2}};

// Grids: the number of ranges of a numeric column in a test, and in an interaction of k columns.
inline int get_test_ranges(int k) { return k == 1 ? 64 : k == 2 ? 12 : k == 3 ? 6 : 3; }
inline int get_interaction_ranges(int k, bool is_compact) {
  return is_compact ? (k == 2 ? 4 : k == 3 ? 3 : 2) : (k == 2 ? 16 : k == 3 ? 8 : 3);
}
inline constexpr std::size_t kMaxInteractionTableCells = 1 << 14;
// In an interaction, a column of over kMaxBins labels has kFrequentLabels + kFrequencyPools groups.
inline constexpr int kFrequentLabels = 28, kFrequencyPools = 4;
// A column with more labels has random effects, and its labels may be merged in an interaction.
inline constexpr int kMaxFixedLabels = 8;

// Steps. Cuts cost more on one column, so a line is preferred where it fits about as well.
inline constexpr double kRidgeRows = 3;
inline constexpr double kSplitCost = 3, kLowSplitCost = 0.5;
inline int get_max_step_groups(int k) { return k == 1 ? 8 : 3; }
// If no axis has more ranges than this, a step may fit a separate value to every cell.
inline int get_max_saturated_ranges(int k) { return k == 1 ? 32 : 4; }
// A cut is sampled with weight exp(gain / kCutTemperature), which smooths an uncertain edge.
inline constexpr double kCutTemperature = 2;
inline constexpr double kMaxLogStep = 1;      // for the logit and log links
inline constexpr double kMaxLogOffset = 100;  // exp() of twice this is far from overflow

// Boosting. The learning rate is kMinRate * sqrt(n / kRowsAtMinRate), clamped to this range.
inline constexpr double kMinRate = 0.1, kMaxRate = 0.7, kRowsAtMinRate = 1000;
// A step's priority is gain / parameter_count^kPriorityPower. It is taken if that is at least
// kMinPriority, and at least kMinPriorityFraction of the previous sweep's maximum.
inline constexpr double kPriorityPower = 0.35, kMinPriority = 0.8, kMinPriorityFraction = 0.4;
inline constexpr int kMaxSweeps = 100, kRefinementSweeps = 20;
inline constexpr std::size_t kRefinementTables = 30;
inline constexpr int kRidgePasses = 10;
inline constexpr double kPenaltyDivisor = 1.6;  // see Booster::reduce_penalty()
inline constexpr double kMinClassDispersion = 0.1, kMinDispersion = 1e-6;
// See Residuals::find_huber_threshold().
inline double get_huber_tail_size(double row_count) {
  return std::fmax(4, std::sqrt(row_count) / 4);
}

// Significance levels. See SignificanceThresholds, and Booster::add_jointly_significant_columns().
inline constexpr double kFirstTableLevel = 0.03, kNewColumnLevel = 0.03,
                        kFirstInteractionLevel = 0.02;
inline double get_joint_level(bool is_constant) { return is_constant ? 0.01 : 0.03; }
inline double get_false_discovery_rate(int k, bool has_new_column) {
  return k == 1 ? 0.1 : has_new_column ? 0.01 : k == 2 ? 0.1 : 0.05;
}
inline constexpr double kCompactRateFactor = 0.2;
inline constexpr int kMaxSearchRounds = 4;
inline constexpr int kMinVarianceTestLabels = 32;
// The joint score test is skipped if it would exceed this many operations or stored scores.
inline constexpr double kMaxJointOperations = 4e8, kMaxJointScores = 4e6;

// Cross-validation runs as many of the folds as are needed to hold out kValidationRows rows.
inline constexpr int kFoldCount = 5, kMaxRefinementRounds = 5;
// The z-score that untested tables need if they would be the first tables, or first interactions.
inline constexpr double kFirstTableZScore = 2.25;
inline constexpr double kValidationRows = 1000, kMaxFoldDraws = 200;

// Search budgets, in the cycles of search_cycles(). The default is kCyclesPerValue for each value
// of the data. The first round has a larger one, with a minimum for each subset size.
inline constexpr double kCyclesPerValue = 500, kFirstRoundBudgetFactor = 8, kMinSearchCycles = 2e7;
inline constexpr double kPairCycles = 6e10, kTripleCycles = 3e8, kParityCycles = 2e9;
inline constexpr std::size_t kMaxSearchRows = 1 << 17;
inline constexpr int kMaxParityBudgetK = 5;
inline constexpr std::size_t kProposalCount = 30, kLargeProposalCount = 4;
inline constexpr std::size_t kMaxColumnsForAllPairs = 16;
inline constexpr int kMaxSearchTargets = 4;

// Purification creates a lower-order table of at most kMaxNewMarginK columns, if it has this
// fraction of the interaction's sum of squares and this multiple of the noise for each cell.
inline constexpr double kMinMarginFraction = 0.05, kMinMarginSignalToNoise = 10;
inline constexpr std::size_t kMaxNewMarginK = 2, kMaxCompactTables = 20;
// The squared error that saving one range of a curve may add: in units of the noise variance, or
// if that is larger, as a fraction of the curve's sum of squares.
inline double get_range_tolerance(bool is_compact) { return is_compact ? 4 : 0.1; }
inline double get_relative_tolerance(bool is_compact) { return is_compact ? 2e-3 : 1e-5; }
// The same for each cell of an interaction that a merge of two levels saves, and for a whole table.
inline double get_cell_tolerance(bool is_compact) { return is_compact ? 0.25 : 0.04; }
inline constexpr double kRemovalTolerance = 1, kRelativeRemovalTolerance = 1e-5;
inline constexpr double kEmptyCellWeight = 0.2;
inline constexpr int kDensityBins = 32;

// Outliers; see find_residual_outliers().
inline constexpr double kOutlierSpacing = 8, kMinOutlierRatio = 3;
inline constexpr std::size_t kTailSpacings = 30, kMinTailSpacings = 4;

inline constexpr double kMaxLearnedCutSums = 4e6;  // the histogram size limit of learn_cuts()

// Threads process rows in blocks.
inline constexpr std::size_t kBlockRows = 1 << 16, kMaxBlocks = 64;
inline constexpr double kRowCycles = 4;

}  // namespace juntas::detail
