#include "sum/significance.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "sum/basis_functions.hpp"
#include "sum/packing.hpp"
#include "sum/steps.hpp"
#include "sum/tuning.hpp"

namespace juntas::detail {
namespace {

double compute_log_binomial(int n, int k) {
  double total = 0;
  for (int i = 0; i < k; ++i) total += std::log((n - i) / (i + 1.0));
  return total;
}

// Returns the log upper tail of the chi-squared distribution, by Barndorff-Nielsen's saddlepoint
// approximation, whose relative error stays small for any large `statistic`.
double approximate_log_tail(double statistic, double df) {
  if (df < 1 || !(statistic > 1.05 * df)) return 0;
  const double root = std::sqrt(statistic - df - df * std::log(statistic / df));
  const double z = root + std::log((statistic - df) / std::sqrt(2 * df) / root) / root;
  return z < 30 ? std::log(std::erfc(z / std::sqrt(2.0)) / 2) : -z * z / 2 - std::log(2.5066 * z);
}

// Subtracts from `values` their weighted mean on each line along `axis`.
void centre_along_axis(const std::vector<GradientHistogram::Axis>& axes, std::size_t axis,
                       const std::vector<double>& weights, std::vector<double>& values) {
  std::vector<GradientSum> lines(values.size() / axes[axis].size);
  for_each_cell_along(axes, axis, [&](std::size_t cell, int, std::size_t line) {
    lines[line] += {weights[cell] * values[cell], weights[cell]};
  });
  for (GradientSum& line : lines) line.g /= line.h + kTiny;
  for_each_cell_along(
      axes, axis, [&](std::size_t cell, int, std::size_t line) { values[cell] -= lines[line].g; });
}

// A chi-squared test of one output's cell means, after backfitting the tables of one column fewer.
// A cell's variance is the larger of its two estimates, which protects against rare classes,
// outliers and heteroscedasticity.
double test_cell_means(const GradientHistogram& histogram, const GradientHistogram& variances,
                       int output) {
  std::vector<double> means, precisions;
  for (std::size_t i = output; i < histogram.sums.size(); i += histogram.output_count) {
    const auto [g, h] = histogram.sums[i];
    const double variance = std::max(variances.sums[i].g, variances.sums[i].h);
    const bool is_empty = !(variance > 1e-100 && h > 1e-100);
    means.push_back(is_empty ? 0 : g / h);
    precisions.push_back(is_empty ? 0 : h * h / variance);
  }
  const auto& axes = histogram.axes;
  double df = 1, statistic = INFINITY;
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    std::vector<char> is_occupied(axes[axis].size);
    for_each_cell_along(axes, axis, [&](std::size_t cell, int level, std::size_t) {
      is_occupied[level] |= precisions[cell] > 0;
    });
    df *= static_cast<double>(std::count(is_occupied.begin(), is_occupied.end(), 1) - 1);
  }
  const auto empty_count = std::count(precisions.begin(), precisions.end(), 0.0);
  df = std::min(df, static_cast<double>(means.size() - empty_count) - 1);
  for (int pass = 0; pass < 50; ++pass) {
    for (std::size_t axis = 0; axis < axes.size(); ++axis)
      centre_along_axis(axes, axis, precisions, means);
    const double previous = std::exchange(statistic, 0);
    for (std::size_t cell = 0; cell < means.size(); ++cell)
      statistic += precisions[cell] * means[cell] * means[cell];
    if (axes.size() == 1 || statistic <= df || previous - statistic < 1e-3 * statistic) break;
  }
  return approximate_log_tail(statistic, df);
}

// A score test of `contrast`, after projecting out the tables of one column fewer.
double test_contrast(const GradientHistogram& histogram, const GradientHistogram& variances,
                     int output, std::vector<double> contrast) {
  const int k = histogram.k();
  std::vector<double> weights;
  for (std::size_t i = output; i < histogram.sums.size(); i += histogram.output_count)
    weights.push_back(histogram.sums[i].h);
  for (int pass = 0; pass < (k == 1 ? 1 : 2 * k); ++pass)
    centre_along_axis(histogram.axes, pass % k, weights, contrast);
  double score = 0, empirical = 0, expected = 0, total = 0;
  for (std::size_t cell = 0; cell < contrast.size(); ++cell) {
    const std::size_t i = cell * histogram.output_count + output;
    score += contrast[cell] * histogram.sums[i].g;
    empirical += contrast[cell] * contrast[cell] * variances.sums[i].g;
    expected += contrast[cell] * contrast[cell] * variances.sums[i].h;
    total += variances.sums[i].h;
  }
  if (!(expected > 1e-20 * total)) return 0;
  return approximate_log_tail(score * score / std::max(empirical, expected), 1);
}

// A score test for a variance component: do the gradients of different rows with the same label
// have a positive mean product? Unlike test_cell_means(), it keeps its power with few rows a label.
double test_random_effects(const GradientHistogram& histogram, const GradientHistogram& variances,
                           int output) {
  double sum = 0, sum_of_squares = 0, label_count = 0;
  for (std::size_t i = output; i < histogram.sums.size(); i += histogram.output_count) {
    const auto [empirical, expected] = variances.sums[i];
    if (!(expected > 1e-100)) continue;
    const double excess = (histogram.sums[i].g * histogram.sums[i].g - empirical) / expected;
    sum += excess;
    sum_of_squares += excess * excess;
    ++label_count;
  }
  const double inflation = std::sqrt(std::max(1.0, sum_of_squares / (2 * label_count)));
  return approximate_log_tail(label_count + sum / inflation, label_count);
}

// Returns a vector of values by bin for each linear contrast of `column`.
std::vector<std::vector<double>> list_contrasts(const SumData& data, int column) {
  const int bin_count = data.columns()[column].bins();
  std::vector<double> line =
      compute_product_basis(data, Grid::from_columns(data, {column}, kMaxBins));
  if (!line.empty()) return {line};
  std::vector<std::vector<double>> indicators;
  for (int bin = 0; bin < bin_count && bin_count <= kMaxFixedLabels; ++bin)
    indicators.emplace_back(bin_count)[bin] = 1;
  return indicators;
}

}  // namespace

// The contrast is the product of a centred median split of each column. The result is the larger of
// its sandwich estimate and the estimate under an exchangeable correlation within groups. The
// sandwich excludes the contrast's fitted effect, or no statistic could exceed the group count.
double estimate_design_effect(const Residuals& residuals, const std::vector<int>& columns) {
  const SumData& data = residuals.data();
  if (data.groups().empty()) return 1;
  std::vector<double> contrast(data.rows(), 1);
  for (const int index : columns) {
    const BinnedColumn& column = data.columns()[index];
    const std::vector<std::uint16_t> levels = coarsen_bins(column, {2, 2, 2}).item_groups;
    GradientSum moment;
    for (int bin = 0; bin < column.bins(); ++bin)
      moment += {levels[bin] * column.counts[bin], column.counts[bin]};
    for (std::size_t row = 0; row < data.rows(); ++row)
      contrast[row] *= levels[column.get_bin(row)] - moment.g / moment.h;
  }
  // Each sum has `g` for the gradients and `h` for their standard deviations under the model.
  const auto square = [](const GradientSum& sum) {
    return GradientSum{sum.g * sum.g, sum.h * sum.h};
  };
  GradientSum pair_products, row_squares, independent, clustered;
  for (int output = 0; output < residuals.output_count(); ++output) {
    std::vector<GradientSum> totals(data.group_count()), scores(data.group_count());
    std::vector<double> curvatures(data.group_count());
    for (std::size_t row = 0; row < data.rows(); ++row) {
      const auto [g, h] = residuals.derivatives()[row * residuals.output_count() + output];
      const GradientSum value{
          g, std::sqrt(residuals.dispersion() * h * residuals.row_weights().get_weight(row))};
      const GradientSum score{contrast[row] * value.g, contrast[row] * value.h};
      const double frequency = residuals.row_weights().get_frequency(row) + kTiny;
      totals[data.groups()[row]] += value;
      scores[data.groups()[row]] += score;
      curvatures[data.groups()[row]] += contrast[row] * contrast[row] * h;
      pair_products = pair_products - square(value);
      row_squares += square(score);
      independent += {score.g * score.g / frequency, score.h * score.h / frequency};
    }
    for (const GradientSum& total : totals) pair_products += square(total);
    GradientSum overall{0, kTiny};
    for (std::size_t group = 0; group < scores.size(); ++group)
      overall += {scores[group].g, curvatures[group]};
    for (std::size_t group = 0; group < scores.size(); ++group) {
      // Dividing by 1 - leverage gives the jackknife's residual, which allows for few groups.
      const double leverage = curvatures[group] / overall.h;
      const double residual = scores[group].g - leverage * overall.g;
      clustered += square({residual / std::max(1 - leverage, 1e-6), scores[group].h});
    }
  }
  const double correlation = std::clamp(pair_products.g / (pair_products.h + kTiny), 0.0, 1.0);
  const double exchangeable = correlation * clustered.h + (1 - correlation) * row_squares.h;
  return std::max(
      {1.0, clustered.g / (independent.g + kTiny), exchangeable / (independent.h + kTiny)});
}

double test_subset(const Residuals& residuals, const std::vector<int>& columns) {
  const int k = static_cast<int>(columns.size());
  const Grid grid = Grid::from_columns(residuals.data(), columns, get_test_ranges(k));
  if (k > 1 && grid.cell_count() > kMaxInteractionTableCells) return 0;
  const GradientHistogram histogram = residuals.build_histogram(grid);
  GradientHistogram variances = residuals.build_variance_histogram(grid);
  const double design_effect = estimate_design_effect(residuals, columns);
  for (GradientSum& sum : variances.sums) sum = {sum.g * design_effect, sum.h * design_effect};

  // The minimum p-value gets a Bonferroni correction for the tests and the outputs.
  double min_log_p = 0;
  int test_count = 0;
  const auto run_test = [&](auto compute_log_p) {
    ++test_count;
    for (int output = 0; output < histogram.output_count; ++output)
      min_log_p = std::min(min_log_p, compute_log_p(output));
  };
  std::vector<std::size_t> tested_cell_counts;
  const auto test_partition = [&](const Partition& partition, double nats) {
    const std::size_t cell_count = count_cells(partition);
    if (nats == 0) {
      if (std::count(tested_cell_counts.begin(), tested_cell_counts.end(), cell_count)) return;
      tested_cell_counts.push_back(cell_count);
    }
    const GradientHistogram sums = histogram.merge_cells(partition);
    const GradientHistogram cell_variances = variances.merge_cells(partition);
    run_test([&](int output) { return test_cell_means(sums, cell_variances, output) + nats; });
  };
  for (const int max_ranges : {k == 1 ? 8 : 2, k < 3 ? 4 : 3}) {
    Partition partition;
    for (int axis = 0; axis < k; ++axis)
      partition.push_back(Grouping::from_quantiles(histogram.compute_margin(axis),
                                                   histogram.axes[axis].range_count, max_ranges));
    test_partition(partition, 0);
  }
  const auto is_splittable = [](const GradientHistogram::Axis& axis) { return axis.size > 3; };
  if (std::any_of(histogram.axes.begin(), histogram.axes.end(), is_splittable)) {
    std::mt19937_64 random(0);
    const double precision = residuals.has_classes() ? 1 : 1 / residuals.dispersion();
    const StepScorer scorer{precision / design_effect, residuals.initial_curvature(), 1, 0};
    const Partition partition = learn_partition(histogram, scorer, 2, random);
    double nats = 0;
    for (int axis = 0; axis < k; ++axis)
      nats += compute_description_length(partition[axis], histogram.axes[axis].range_count);
    test_partition(partition, nats);
  }
  if (histogram.cell_count() > std::size_t{1} << k) {
    const std::vector<double> contrast = compute_product_basis(residuals.data(), grid);
    if (!contrast.empty()) {
      run_test([&](int output) { return test_contrast(histogram, variances, output, contrast); });
    } else if (k == 1 && histogram.axes[0].size > kMinVarianceTestLabels) {
      run_test([&](int output) { return test_random_effects(histogram, variances, output); });
    }
  }
  return std::min(0.0, min_log_p + std::log(test_count * histogram.output_count));
}

// The null distribution is Satterthwaite's scaled chi-squared, with the variance that the
// correlations between the scores imply. The independent units are the groups, or else the rows.
JointTest test_columns_jointly(const Residuals& residuals, const std::vector<int>& columns) {
  const SumData& data = residuals.data();
  const RowWeights& rows = residuals.row_weights();
  const int outputs = residuals.output_count();
  std::vector<std::pair<int, std::vector<double>>> contrasts;
  for (const int column : columns) {
    for (std::vector<double>& contrast : list_contrasts(data, column))
      contrasts.emplace_back(column, std::move(contrast));
    const double width = static_cast<double>(contrasts.size()) * outputs;
    const double size = width * static_cast<double>(data.rows());
    if (size > kMaxJointScores || size * width > kMaxJointOperations) return {};
  }

  const bool has_groups = !data.groups().empty();
  const std::size_t unit_count = has_groups ? data.group_count() : data.rows();
  const double dispersion = residuals.has_classes() ? 1 : residuals.dispersion();
  const auto dot = [](const std::vector<double>& a, const std::vector<double>& b) {
    return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
  };
  std::vector<std::vector<double>> unit_scores;  // each is scaled to a norm of 1
  double statistic = 0;
  for (const auto& [index, contrast] : contrasts)
    for (int output = 0; output < outputs; ++output) {
      const BinnedColumn& column = data.columns()[index];
      const GradientSum* derivatives = &residuals.derivatives()[output];
      GradientSum moment;
      for (std::size_t row = 0; row < data.rows(); ++row) {
        const double h = derivatives[row * outputs].h;
        moment += {contrast[column.get_bin(row)] * h, h};
      }
      std::vector<double> scores(unit_count);
      double score = 0, expected = 0;
      for (std::size_t row = 0; row < data.rows(); ++row) {
        const auto [g, h] = derivatives[row * outputs];
        const double x = contrast[column.get_bin(row)] - moment.g / (moment.h + kTiny);
        const double frequency = rows.get_frequency(row) + kTiny;
        score += x * g;
        expected += x * x * dispersion * h * rows.get_weight(row) / frequency;
        scores[has_groups ? data.groups()[row] : row] +=
            has_groups ? x * g : x * g / std::sqrt(frequency);
      }
      const double empirical = dot(scores, scores);
      if (!(empirical > 1e-20)) continue;
      statistic += score * score / std::max(empirical, expected);
      for (double& value : scores) value /= std::sqrt(empirical);
      unit_scores.push_back(std::move(scores));
    }
  const auto score_count = static_cast<double>(unit_scores.size());
  if (score_count < 2) return {};
  double squared_correlations = score_count;
  for (std::size_t a = 0; a < unit_scores.size(); ++a)
    for (std::size_t b = 0; b < a; ++b)
      squared_correlations += 2 * std::pow(dot(unit_scores[a], unit_scores[b]), 2);
  const double scale = squared_correlations / score_count;
  return {approximate_log_tail(statistic / scale, std::max(1.0, score_count / scale)),
          (statistic - score_count) / squared_correlations};
}

SignificanceThresholds::Family SignificanceThresholds::get_family(
    const std::vector<int>& columns) const {
  const auto is_new = [&](int column) { return !is_used_[column]; };
  const int k = static_cast<int>(columns.size());
  return {k, k == 1 ? 1 : static_cast<int>(std::count_if(columns.begin(), columns.end(), is_new))};
}

double SignificanceThresholds::get_log_threshold(const std::vector<int>& columns,
                                                 int pending_count) const {
  const auto [k, new_count] = get_family(columns);
  const int column_count = static_cast<int>(is_used_.size());
  const int unused_count = column_count - used_count_;
  const double log_family_size = k == 1 ? std::log(column_count)
                                        : compute_log_binomial(used_count_, k - new_count) +
                                              compute_log_binomial(unused_count, new_count);
  const bool is_weak_column = k == 1 && allows_weak_columns_;
  if (used_count_ == 0 && pending_count == 0 && !is_weak_column) {
    const double level_fraction = k == 1 ? 0.5 : k == 2 ? 0.25 : 0.1;
    return std::log(kFirstTableLevel * level_fraction) - log_family_size;
  }
  if (k == 1 && !is_weak_column && !is_used_[columns[0]])
    return std::log(kNewColumnLevel / std::max(1, unused_count - pending_count));
  const auto entry = table_counts_.find({k, new_count});
  const double rank = 1.0 + pending_count + (entry == table_counts_.end() ? 0 : entry->second);
  // Families are ordered by size, so the last one shows whether there is an interaction yet.
  const bool is_first_interaction =
      k > 1 && pending_count == 0 && table_counts_.rbegin()->first.first == 1;
  double rate = get_false_discovery_rate(k, new_count > 0) * (is_compact_ ? kCompactRateFactor : 1);
  if (is_first_interaction) rate = std::min(rate, kFirstInteractionLevel);
  return std::log(rank * rate /
                  std::max(rank * rate, std::exp(log_family_size) + 1 - rank * (1 - rate)));
}

void SignificanceThresholds::record_table(const std::vector<int>& columns) {
  ++table_counts_[get_family(columns)];
  for (const int column : columns) {
    used_count_ += !is_used_[column];
    is_used_[column] = true;
  }
}

std::vector<int> SignificanceThresholds::list_used_columns() const {
  std::vector<int> columns;
  for (std::size_t column = 0; column < is_used_.size(); ++column)
    if (is_used_[column]) columns.push_back(static_cast<int>(column));
  return columns;
}

}  // namespace juntas::detail
