#include "exposure/column_test.hpp"

#include <algorithm>
#include <cmath>

#include "common/distributions.hpp"
#include "common/tasks.hpp"
#include "exposure/exposure_terms.hpp"
#include "interactions/logistic.hpp"

namespace juntas::detail {
namespace {

using Eigen::Index, Eigen::MatrixXd, Eigen::VectorXd;

// A block has kMaxBlockColumns columns, or fewer if their terms exceed kMaxBlockValues.
constexpr std::size_t kMaxBlockColumns = 12, kMaxBlockValues = 4'000'000, kBlocksPerTask = 4;
// The guards of a numeric target apply up to this p-value, which no threshold exceeds.
constexpr double kMaxGuardedP = kFamilyWiseError;
// Columns are refitted up to a p-value of max(kMinRefitP, kNullRefits / column count).
constexpr double kMinRefitP = 0.002, kNullRefits = 50;
constexpr std::size_t kInformationSampleSize = 48;
// Under separation, the model-based standard error that a term adds to the log odds exceeds this.
constexpr double kMaxLogOddsError = 200;

Values get_working_target(const NullModel& model) {
  Values target = model.residuals.back();  // for a numeric target, on the raw scale
  for (std::size_t row = 0; row < target.size(); ++row) target[row] /= model.weights[row];
  return target;
}

// For the calls inside a parallel loop. `execution` must outlive the result.
Execution make_serial_execution(const Execution& execution) {
  return {1, [&execution] { poll_caller(execution); }};
}

// Returns the Wald statistic of the scores from index `first` on.
double compute_wald_statistic(const VectorXd& scores, const MatrixXd& covariance, Index first) {
  const Index count = scores.size() - first;
  const MatrixXd block = covariance.bottomRightCorner(count, count);
  return compute_whitening(block, block.diagonal()).lazyProduct(scores.tail(count)).squaredNorm();
}

struct SmoothVariance {
  MatrixXd covariance;  // of the scores
  VectorXd df;          // of each score's robust variance, by Satterthwaite's approximation
};

SmoothVariance estimate_smooth_variance(const ColumnFit& fit, const Values& row_variances) {
  const Index count = fit.scores.size();
  const Eigen::Map<const MatrixXd> terms(fit.terms, row_variances.size(), count);
  const MatrixXd scaled = map_to_eigen(row_variances).cwiseSqrt().asDiagonal() *
                          terms.lazyProduct(fit.whitening.transpose());
  SmoothVariance result{scaled.transpose().lazyProduct(scaled), VectorXd(count)};
  for (Index i = 0; i < count; ++i) {
    const double variance = result.covariance(i, i);
    result.df[i] =
        variance > 0 ? 1 / (scaled.col(i).array().square() / variance).square().sum() : INFINITY;
  }
  return result;
}

}  // namespace

ReadColumn make_byte_reader(const PackedSamples& samples, std::vector<int> positions) {
  return [&samples, positions = std::move(positions)](std::size_t index, double* out) {
    const PackedColumn& column = samples.column(positions[index]);
    double values[256];
    for (int level = 0; level < column.levels(); ++level) values[level] = column.value(level);
    if (column.has_missing()) values[column.levels() - 1] = NAN;
    std::vector<std::uint8_t> levels(samples.rows());
    column.unpack(levels.data());
    for (const std::uint8_t level : levels) *out++ = values[level];
  };
}

std::vector<int> sample_ordered_columns(const Predictors& predictors, std::size_t max_count) {
  const std::size_t column_count = predictors.samples.columns();
  std::vector<int> positions;
  for (std::size_t i = 0, count = std::min(max_count, column_count); i < count; ++i)
    if (const auto position = static_cast<int>(i * column_count / count);
        predictors.is_dosage_column(position))
      positions.push_back(position);
  return positions;
}

ColumnTester::ColumnTester(const NullModel& model, const Exposure& exposure,
                           const Predictors& predictors, const Execution& execution)
    : model_(model),
      exposure_(exposure),
      execution_(execution),
      fitter_(model.fixed, model.weights, get_working_target(model), exposure, execution),
      block_size_(std::clamp<std::size_t>(
          kMaxBlockValues / model.row_count() / fitter_.term_count(), 2, kMaxBlockColumns)),
      max_refit_log_p_(std::log(std::max(kMinRefitP, kNullRefits / predictors.samples.columns()))),
      mean_information_(MatrixXd::Identity(fitter_.term_count(), fitter_.term_count())) {
  if (!model.is_binary())
    row_variances_ = average_by_exposure(fitter_.estimate_row_variances(), exposure);
  if (model.relatedness.rank() == 0) return;
  kinship_.emplace(model, fitter_, execution);
  const double residual_df = static_cast<double>(model.row_count() - model.fixed.size());
  variance_scale_ = map_to_eigen(model.residuals.back()).dot(map_to_eigen(model.targets.back())) /
                    residual_df / fitter_.variance();
  estimate_mean_information(predictors);
}

// The information varies little between columns, and so the mean serves for those with a large
// p-value, as in GRAMMAR-Gamma.
void ColumnTester::estimate_mean_information(const Predictors& predictors) {
  const std::vector<int> positions = sample_ordered_columns(predictors, kInformationSampleSize);
  const ReadColumn read_column = make_byte_reader(predictors.samples, positions);
  Buffer<double> workspace;
  double count = 0;
  for (std::size_t first = 0; first < positions.size(); first += block_size_) {
    const std::vector<ColumnFit> fits = fitter_.fit_columns(
        read_column, first, std::min(first + block_size_, positions.size()), workspace);
    std::vector<const ColumnFit*> estimable;
    for (const ColumnFit& fit : fits)
      if (fit.is_estimable(0)) estimable.push_back(&fit);
    for (const MatrixXd& information : kinship_->compute_matrices(estimable, execution_))
      mean_information_ += (information - mean_information_) / ++count;
  }
  mean_information_ = MatrixXd(mean_information_.diagonal().asDiagonal());
}

TestedColumn ColumnTester::make_untested_column() const {
  return {{std::vector<Coefficient>(fitter_.term_count(), {NAN, NAN}), NAN, NAN}};
}

// With `information` = C C', the scores inverse(C) U' M y have the covariance of the least-squares
// scores, times variance_scale_.
TestedColumn ColumnTester::run_wald_tests(const ColumnFit& fit, const MatrixXd& information) const {
  TestedColumn result = make_untested_column();
  result.rows = fit.complete_row_count;
  const Index count = fit.scores.size();
  for (Index term = 1; term < count; ++term) result.df += fit.is_estimable(term);
  const double residual_df = static_cast<double>(result.rows) - model_.fixed.size() - 1 - result.df;
  if (!fit.is_estimable(0) || residual_df < 1) result.df = 0;
  if (result.df == 0) return result;

  const MatrixXd adjustment = compute_whitening(information, VectorXd::Ones(count));
  const MatrixXd whitening = adjustment.lazyProduct(fit.whitening);
  const VectorXd scores = adjustment.lazyProduct(fit.scores);
  const MatrixXd covariance = variance_scale_ * fit.covariance;
  // If one product is collinear, the others are contrasts with an unknown reference.
  for (Index term = 0; term < count && result.df + 1 == count; ++term) {
    const auto contrast = whitening.col(term);
    result.coefficients[term] = {
        model_.raw_unit * contrast.dot(scores),
        model_.raw_unit * std::sqrt(contrast.dot(covariance.lazyProduct(contrast)))};
  }
  result.statistic = compute_wald_statistic(scores, covariance, 1);
  std::optional<SmoothVariance> smooth;
  const auto compute_log_p = [&](double statistic, Index first) {
    const double df = result.df + 1 - static_cast<double>(first);
    if (model_.is_binary()) return log_chi2_tail(statistic, df);
    const double log_p = log_f_tail(statistic / df, df, residual_df);
    if (log_p > std::log(kMaxGuardedP)) return log_p;
    if (!smooth) smooth = estimate_smooth_variance(fit, row_variances_);
    const double robust_df = std::min(residual_df, smooth->df.tail(count - first).minCoeff());
    const double smooth_statistic =
        compute_wald_statistic(scores, variance_scale_ * smooth->covariance, first);
    return std::max(log_f_tail(statistic / df, df, robust_df),
                    log_f_tail(smooth_statistic / df, df, residual_df));
  };
  result.log_p = compute_log_p(result.statistic, 1);
  result.joint_log_p = compute_log_p(compute_wald_statistic(scores, covariance, 0), 0);
  return result;
}

// The refit has no kinship, so with kinship the p-values in `result` remain as guards.
void ColumnTester::refit_logistic(const ReadColumn& read_column, std::size_t index,
                                  TestedColumn& result) const {
  const Execution execution = make_serial_execution(execution_);
  const std::size_t row_count = model_.row_count();
  Values column(row_count), counts(row_count);
  read_column(index, column.data());
  for (std::size_t row = 0; row < row_count; ++row) {
    counts[row] = !std::isnan(column[row]);
    if (counts[row] == 0) column[row] = 0;
  }
  const double mean = map_to_eigen(column).sum() / result.rows;
  for (std::size_t row = 0; row < row_count; ++row) column[row] -= counts[row] * mean;

  std::vector<Values> variables = model_.fixed;
  const CellDesign no_cells(row_count);
  Values log_odds = model_.log_odds, weights, residuals;
  const auto minimize_deviance = [&](bool is_optimal) {
    LogisticFit fit(model_.outcomes, counts, log_odds, variables, no_cells, execution);
    if (!is_optimal) fit.optimize(0);
    log_odds = std::move(fit.log_odds);
    weights = std::move(fit.weights);
    residuals = std::move(fit.residuals);
    return fit.deviance;
  };
  const double null_deviance = minimize_deviance(result.rows == row_count);
  variables.push_back(column);
  const double main_deviance = minimize_deviance(false);
  for (const Values& variable : exposure_) {
    Values& product = variables.emplace_back(column);
    for (std::size_t row = 0; row < row_count; ++row) product[row] *= variable[row];
  }
  const double deviance = minimize_deviance(false);

  // Weighted least squares on the working response reproduces the coefficients of the optimum.
  for (std::size_t row = 0; row < row_count; ++row)
    residuals[row] += log_odds[row] - model_.log_odds[row];
  Buffer<double> workspace;
  const ColumnFit fit = ColumnFitter(model_.fixed, weights, residuals, exposure_, execution)
                            .fit_columns(read_column, index, index + 1, workspace)[0];
  bool is_separated = false;
  for (Index term = 0; term < fit.scores.size() && result.df + 1 == fit.scores.size(); ++term) {
    const auto contrast = fit.whitening.col(term);
    const Values& variable = variables[model_.fixed.size() + term];
    is_separated |=
        !fit.is_estimable(term) ||
        contrast.norm() * map_to_eigen(variable).lpNorm<Eigen::Infinity>() > kMaxLogOddsError;
    result.coefficients[term] = {contrast.dot(fit.scores),
                                 std::sqrt(contrast.dot(fit.covariance.lazyProduct(contrast)))};
  }
  if (is_separated) result.coefficients = make_untested_column().coefficients;
  const auto apply_guards = [&](double& log_p, double deviance_gain, Index first) {
    const double wald = compute_wald_statistic(fit.scores, fit.covariance, first);
    const double refit_log_p =
        log_chi2_tail(is_separated ? deviance_gain : std::min(wald, deviance_gain),
                      result.df + 1 - static_cast<double>(first));
    log_p = kinship_ || is_separated ? std::max(log_p, refit_log_p) : refit_log_p;
  };
  apply_guards(result.log_p, main_deviance - deviance, 1);
  apply_guards(result.joint_log_p, null_deviance - deviance, 0);
}

void ColumnTester::test_block(const ReadColumn& read_column, std::size_t first, std::size_t end,
                              Buffer<double>& workspace, TestedColumn* out) const {
  const std::vector<ColumnFit> fits = fitter_.fit_columns(read_column, first, end, workspace);
  std::vector<const ColumnFit*> leaders;
  for (std::size_t c = 0; c < fits.size(); ++c) {
    out[c] = run_wald_tests(fits[c], mean_information_);
    if (std::min(out[c].log_p, out[c].joint_log_p) <= max_refit_log_p_) leaders.push_back(&fits[c]);
  }
  std::vector<MatrixXd> information;
  if (kinship_)
    information = kinship_->compute_matrices(leaders, make_serial_execution(execution_));
  for (std::size_t i = 0; i < leaders.size(); ++i) {
    const std::size_t c = leaders[i] - fits.data();
    if (kinship_) out[c] = run_wald_tests(fits[c], information[i]);
    if (model_.is_binary()) refit_logistic(read_column, first + c, out[c]);
  }
}

std::vector<TestedColumn> ColumnTester::test_columns(const ReadColumn& read_column,
                                                     std::size_t count) const {
  std::vector<TestedColumn> results(count);
  parallel_for(execution_, count, kBlocksPerTask * block_size_,
               multiply_sizes(count, model_.row_count(), model_.fixed.size() + 10),
               [&](std::size_t first, std::size_t end) {
                 Buffer<double> workspace;
                 for (; first < end; first += block_size_)
                   test_block(read_column, first, std::min(first + block_size_, end), workspace,
                              &results[first]);
               });
  return results;
}

}  // namespace juntas::detail
