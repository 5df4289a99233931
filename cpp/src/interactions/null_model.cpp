#include "interactions/null_model.hpp"

#include <cmath>
#include <numeric>

#include "interactions/logistic.hpp"
#include "polynomial/eigen.hpp"

namespace juntas::detail {
namespace {

constexpr double kMaxExcessKurtosis = 3;
// A fit is perfect if its residual sum of squares is below this fraction of the total, or if the
// Bernoulli variances of all rows sum to less than kSeparationWeight.
constexpr double kPerfectFitTolerance = 1e-10, kSeparationWeight = 1e-3;

NullModel make_empty_model(Values counts) {
  NullModel model;
  model.total_count = std::accumulate(counts.begin(), counts.end(), 0.0);
  model.weights = model.counts = std::move(counts);
  model.fixed = {Values(model.row_count(), 1)};
  return model;
}

double compute_mean(const Values& values, const NullModel& model) {
  return std::inner_product(values.begin(), values.end(), model.counts.begin(), 0.0) /
         model.total_count;
}

// Divides `values` by a power of two near their largest magnitude, so that their squares cannot
// underflow. Returns the divisor.
double rescale(Values& values) {
  const double max_magnitude = map_to_eigen(values).cwiseAbs().maxCoeff();
  const double unit = max_magnitude > 0 ? std::ldexp(1.0, std::ilogb(max_magnitude)) : 1;
  for (double& value : values) value /= unit;
  return unit;
}

// A large mean would cause cancellation in the inner products.
void subtract_mean(Values& values, const NullModel& model) {
  const double mean = compute_mean(values, model);
  for (double& value : values) value -= mean;
}

}  // namespace

NullModel NullModel::from_classes(Values outcomes, Values offset, Values counts) {
  NullModel model = make_empty_model(std::move(counts));
  model.outcomes = std::move(outcomes);
  model.log_odds = std::move(offset);
  model.log_odds.resize(model.row_count());
  subtract_mean(model.log_odds, model);
  const double prevalence = compute_mean(model.outcomes, model);
  for (double& log_odds : model.log_odds) log_odds += std::log(prevalence / (1 - prevalence));
  return model;
}

NullModel NullModel::from_numbers(Values normal_scores, Values raw_values, Values counts) {
  NullModel model = make_empty_model(std::move(counts));
  model.raw_unit = rescale(raw_values);
  model.targets = {std::move(normal_scores), std::move(raw_values)};
  for (Values& target : model.targets) subtract_mean(target, model);
  return model;
}

void NullModel::add_fixed(std::vector<Values> candidates, const Execution& execution) {
  const CellDesign no_cells(row_count());
  if (!candidates.empty()) {
    std::vector<const Values*> variables;
    for (const Values& variable : fixed) variables.push_back(&variable);
    for (Values& candidate : candidates) {
      rescale(candidate);
      // Rounding may leave a constant candidate nonzero; it is then collinear with the intercept.
      subtract_mean(candidate, *this);
      variables.push_back(&candidate);
    }
    variables.push_back(&counts);  // a dummy target: only the pivots are used
    const SequentialFit fit(
        compute_weighted_moments(variables, counts, no_cells, execution).variables);
    for (std::size_t i = 0, first = fixed.size(); i < candidates.size(); ++i)
      if (fit.get_pivot(first + i) > 0) fixed.push_back(std::move(candidates[i]));
  }
  if (!is_binary()) return;
  LogisticFit fit(outcomes, counts, log_odds, fixed, no_cells, execution);
  fit.optimize(0);
  log_odds = std::move(fit.log_odds);
  weights = std::move(fit.weights);
  targets = {std::move(fit.residuals)};
}

bool NullModel::is_perfect_fit() const {
  if (is_binary()) return map_to_eigen(weights).sum() < kSeparationWeight;
  return fixed_fit->compute_rss(fixed.size()) < kPerfectFitTolerance * fixed_fit->compute_rss(0);
}

double NullModel::count_minority_rows() const {
  if (!is_binary()) return total_count / 2;
  const double case_count = map_to_eigen(outcomes).dot(map_to_eigen(counts));
  return std::min(case_count, total_count - case_count);
}

std::vector<const Values*> NullModel::list_variables() const {
  std::vector<const Values*> variables;
  for (const auto* group : {&fixed, &targets})
    for (const Values& variable : *group) variables.push_back(&variable);
  return variables;
}

BandedMatrix<double> NullModel::apply_precision(BandedMatrix<double>& matrix,
                                                std::size_t column_count,
                                                const Execution& execution) const {
  BandedMatrix<double> loadings = relatedness.compute_loadings(matrix, column_count, execution);
  for (std::size_t band = 0; band < loadings.band_count(); ++band)
    for (std::size_t row = 0; row < row_count(); ++row)
      for (std::size_t c = 0; c < matrix.kWidth; ++c) matrix.get_line(band, row)[c] *= weights[row];
  relatedness.subtract_product(loadings, matrix, execution);
  return loadings;
}

std::vector<Values> NullModel::apply_precision(const std::vector<const Values*>& vectors,
                                               const Execution& execution) const {
  BandedMatrix<double> matrix = pack_bands(vectors, vectors.size(), execution);
  apply_precision(matrix, vectors.size(), execution);
  std::vector<Values> products;
  for (std::size_t v = 0; v < vectors.size(); ++v) products.push_back(matrix.copy_column(v));
  return products;
}

void NullModel::update(const Execution& execution) {
  row_statistics = {};  // frees the old matrix before the new one is allocated
  row_statistics = pack_bands(list_variables(),
                              variable_count() + kResidualColumn + 2 * targets.size(), execution);
  const BandedMatrix<double> loadings =
      apply_precision(row_statistics, variable_count(), execution);
  Moments moments = compute_weighted_moments(list_variables(), weights, CellDesign(0), execution);
  if (loadings.row_count() > 0) {
    const auto fill = [&](auto... arguments) { loadings.read_column(arguments...); };
    map_to_eigen(moments.variables) -= map_to_eigen(
        compute_weighted_gram(variable_count(), Values(loadings.row_count(), 1), fill, execution));
  }

  std::vector<Values> errors = targets;
  std::vector<const Values*> error_pointers;
  for (std::size_t t = 0; t < targets.size(); ++t) {
    fixed_fit = moments.fit(make_index_range(fixed.size()), CellDesign(0), 0, fixed.size() + t);
    add_linear_combination(fixed, fixed_fit->solve_coefficients(fixed.size()), -1, errors[t]);
    error_pointers.push_back(&errors[t]);
  }
  residuals = apply_precision(error_pointers, execution);
  gram = std::move(moments.variables);
  precision_diagonal = weights;
  relatedness.subtract_diagonal(precision_diagonal);

  for (std::size_t row = 0; row < row_count(); ++row) {
    std::size_t column = variable_count();
    for (const double value : {weights[row], counts[row], precision_diagonal[row]})
      row_statistics(row, column++) = value;
    for (const Values& residual : residuals) {
      row_statistics(row, column++) = residual[row];
      row_statistics(row, column++) =
          counts[row] > 0 ? residual[row] * residual[row] / counts[row] : 0;
    }
  }
}

bool is_heavy_tailed(const Values& values, const Values& counts) {
  const auto get_count = [&](std::size_t row) { return counts.empty() ? 1 : counts[row]; };
  double total_count = 0, sum = 0, max_magnitude = 0, second_moment = 0, fourth_moment = 0;
  for (std::size_t row = 0; row < values.size(); ++row) {
    total_count += get_count(row);
    sum += get_count(row) * values[row];
    max_magnitude = std::max(max_magnitude, std::abs(values[row]));
  }
  for (std::size_t row = 0; row < values.size() && max_magnitude > 0; ++row) {
    const double deviation = (values[row] - sum / total_count) / max_magnitude;
    second_moment += get_count(row) * deviation * deviation;
    fourth_moment += get_count(row) * deviation * deviation * deviation * deviation;
  }
  return fourth_moment * total_count > (3 + kMaxExcessKurtosis) * second_moment * second_moment;
}

}  // namespace juntas::detail
