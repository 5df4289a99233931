#include "interactions/confounders.hpp"

#include <algorithm>
#include <cmath>

#include "common/distributions.hpp"
#include "polynomial/eigen.hpp"

namespace juntas::detail {
namespace {

// A confounder is associated with a column if their one-way ANOVA has at most this p-value.
constexpr double kMaxAssociationP = 0.01;
// Above this R^2, the covariate is a copy of the column, and z * b is the interaction under test.
constexpr double kMaxAssociationRSquared = 0.8;
// Populations are estimated from the columns, so their products also absorb real interactions. They
// are included only if they improve on the subset's saturated model with at most this p-value.
constexpr double kMaxPopulationProductP = 0.05;
// Products are added, strongest association first, until they reach either limit.
constexpr double kMaxConfounderProducts = 128, kMinorityRowsPerProduct = 10;

struct Association {
  float log_p;  // rounded, so that the order is the same on every kernel
  std::size_t variable, column;
};

std::vector<Association> find_associations(const NullModel& model, const CellDesign& design) {
  const std::size_t cell_count = design.complete_cell_count;
  Values counts(design.cell_count);
  for (const std::uint32_t cell : design.row_cells) ++counts[cell];
  std::vector<Association> associations;
  for (std::size_t v = 1; v < model.covariate_end; ++v) {
    Values sums(design.cell_count), squares(design.cell_count);
    for (std::size_t row = 0; row < model.row_count(); ++row) {
      sums[design.row_cells[row]] += model.fixed[v][row];
      squares[design.row_cells[row]] += model.fixed[v][row] * model.fixed[v][row];
    }
    double count = 0, sum = 0, square_sum = 0;
    for (std::size_t cell = 0; cell < cell_count; ++cell) {
      count += counts[cell];
      sum += sums[cell];
      square_sum += squares[cell];
    }
    const double total_squares = square_sum - sum * sum / count;
    if (!(total_squares > SequentialFit::kCollinearityTolerance * square_sum)) continue;
    for (std::size_t c = 0; c < design.levels.size(); ++c) {
      const std::vector<std::uint8_t>& levels = design.levels[c];
      Values level_sums(*std::max_element(levels.begin(), levels.end()) + 1);
      Values level_counts = level_sums;
      for (std::size_t cell = 0; cell < cell_count; ++cell) {
        level_sums[levels[cell]] += sums[cell];
        level_counts[levels[cell]] += counts[cell];
      }
      double explained = -sum * sum / count, df = -1;
      for (std::size_t level = 0; level < level_sums.size(); ++level) {
        if (level_counts[level] == 0) continue;
        explained += level_sums[level] * level_sums[level] / level_counts[level];
        ++df;
      }
      const double r_squared = std::max(0.0, explained / total_squares);
      if (df < 1 || r_squared > kMaxAssociationRSquared) continue;
      const double log_p = log_chi2_tail(count * r_squared, df);
      if (log_p <= std::log(kMaxAssociationP))
        associations.push_back({static_cast<float>(log_p), v, c});
    }
  }
  std::stable_sort(associations.begin(), associations.end(),
                   [](const Association& a, const Association& b) { return a.log_p < b.log_p; });
  return associations;
}

// Returns the log p-value of a score test that the slope of the residuals on `variable`, within the
// cells, is equal in all `groups` of cells.
double test_slope_homogeneity(const NullModel& model, const CellDesign& design, const Cells& groups,
                              const Values& variable) {
  struct Sums {
    double weight = 0, x = 0, xx = 0, r = 0, xr = 0, rr = 0;
  };
  std::vector<Sums> cells(design.cell_count);
  for (std::size_t row = 0; row < variable.size(); ++row) {
    const double weight = model.precision_diagonal[row], x = variable[row];
    const double r = model.residuals[0][row];
    Sums& sums = cells[design.row_cells[row]];
    sums = {sums.weight + weight, sums.x + weight * x, sums.xx + weight * x * x,
            sums.r + r,           sums.xr + x * r,     sums.rr + r * r};
  }
  Values scores(groups.size()), information(groups.size());
  double squares = 0, total_weight = 0;
  for (std::size_t cell = 0; cell < design.complete_cell_count; ++cell) {
    const Sums& sums = cells[cell];
    if (!(sums.weight > 0)) continue;
    scores[groups.of_item()[cell]] += sums.xr - sums.x * sums.r / sums.weight;
    information[groups.of_item()[cell]] += sums.xx - sums.x * sums.x / sums.weight;
    squares += sums.rr;
    total_weight += sums.weight;
  }
  double statistic = 0, total_score = 0, total_information = 0, df = -1;
  for (std::size_t group = 0; group < groups.size(); ++group) {
    if (!(information[group] > SequentialFit::kCollinearityTolerance * total_weight)) continue;
    statistic += scores[group] * scores[group] / information[group];
    total_score += scores[group];
    total_information += information[group];
    ++df;
  }
  if (df < 1 || !(squares > 0)) return 0;
  statistic -= total_score * total_score / total_information;
  return log_chi2_tail(std::max(0.0, statistic * total_weight / squares), df);
}

// Regresses the indicator of each non-reference level of one column on the populations, and returns
// the fitted values of those that are associated with them. The populations can confound the column
// only through these, which are far fewer. `moments` are of the intercept and the populations.
std::vector<Values> predict_levels(const std::vector<const Values*>& variables,
                                   const Moments& moments,
                                   const std::vector<std::uint8_t>& levels) {
  const std::size_t target = variables.size();
  std::vector<Values> predictions;
  for (int level = 1; level <= *std::max_element(levels.begin(), levels.end()); ++level) {
    Matrix gram(target + 1, target + 1);
    map_to_eigen(gram).topLeftCorner(target, target) = map_to_eigen(moments.variables);
    for (std::size_t cell = 0; cell < levels.size(); ++cell)
      for (std::size_t v = 0; v < target && levels[cell] == level; ++v)
        gram(target, v) += moments.cell_variable(v, cell);
    gram(target, target) = gram(target, 0);
    const SequentialFit fit(std::move(gram));
    const double r_squared = fit.sum_explained(1, target) / fit.compute_rss(1);
    const double statistic = moments.variables(0, 0) * r_squared;
    if (!(r_squared > 0 && r_squared <= kMaxAssociationRSquared) ||
        log_chi2_tail(statistic, fit.count_rank(1, target)) > std::log(kMaxAssociationP))
      continue;
    const Values coefficients = fit.solve_coefficients(target);
    Values& prediction = predictions.emplace_back(variables[0]->size());
    for (std::size_t v = 1; v < target; ++v)
      for (std::size_t row = 0; row < prediction.size(); ++row)
        prediction[row] += coefficients[v] * (*variables[v])[row];
  }
  return predictions;
}

// Groups the complete cells by the levels of all columns but `column`.
Cells group_by_other_columns(const CellDesign& design, std::size_t column) {
  Cells::Levels levels = design.levels;
  levels.erase(levels.begin() + column);
  return {levels, design.complete_cell_count};
}

// Appends the product of `confounder` with the indicator of each group.
void append_products(const CellDesign& design, const Cells& groups, const Values& confounder,
                     std::vector<Values>& products) {
  // Without incomplete rows the products sum to the confounder, so the first is redundant.
  const std::size_t first_group = design.has_missing() ? 0 : 1, start = products.size();
  products.resize(start + groups.size() - first_group, Values(confounder.size()));
  for (std::size_t row = 0; row < confounder.size(); ++row) {
    if (!design.is_complete(row)) continue;
    if (const std::size_t group = groups.of_item()[design.row_cells[row]]; group >= first_group)
      products[start + group - first_group][row] = confounder[row];
  }
}

}  // namespace

std::vector<Values> make_confounder_products(const NullModel& model, const CellDesign& design,
                                             const Execution& execution) {
  const double max_count =
      std::min(kMaxConfounderProducts, model.count_minority_rows() / kMinorityRowsPerProduct);
  std::vector<Values> products;
  for (const auto& [log_p, variable, column] : find_associations(model, design))
    if (products.size() < max_count)
      append_products(design, group_by_other_columns(design, column), model.fixed[variable],
                      products);
  if (model.population_end == model.covariate_end) return products;

  std::vector<const Values*> variables{&model.fixed[0]};
  for (std::size_t v = model.covariate_end; v < model.population_end; ++v)
    variables.push_back(&model.fixed[v]);
  Values weights(model.row_count());
  for (std::size_t row = 0; row < weights.size(); ++row) weights[row] = design.is_complete(row);
  const Moments moments = compute_weighted_moments(variables, weights, design, execution);
  for (std::size_t column = 0; column < design.levels.size(); ++column) {
    const Cells groups = group_by_other_columns(design, column);
    const std::vector<Values> predictions =
        predict_levels(variables, moments, design.levels[column]);
    const auto improves_fit = [&](const Values& prediction) {
      return test_slope_homogeneity(model, design, groups, prediction) <=
             std::log(kMaxPopulationProductP);
    };
    if (std::none_of(predictions.begin(), predictions.end(), improves_fit)) continue;
    for (const Values& prediction : predictions)
      if (products.size() < max_count) append_products(design, groups, prediction, products);
  }
  return products;
}

}  // namespace juntas::detail
