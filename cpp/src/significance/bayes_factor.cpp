// Under the alternative, each cell draws its class probabilities from a Dirichlet distribution
// centred on the overall fractions. The Bayes factor is averaged over its concentration.
#include "significance/bayes_factor.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "common/distributions.hpp"

namespace juntas::detail {
namespace {

// The Dirichlet concentrations, from nearly pure cells to nearly identical cells.
constexpr std::array<double, 6> kConcentrations = {0.25, 1, 4, 16, 64, 256};
using PerConcentration = std::array<double, kConcentrations.size()>;
// A variance below this fraction of the mean square is treated as rounding error.
constexpr double kMinRelativeVariance = 1e-12;

// For each concentration a, sums f(p, n) = ln(Gamma(a p + n) / (Gamma(a p) p^n)) over cells and
// classes, where p is the class's fraction and n its rows in the cell, minus f(1, n) for each
// cell's total n.
PerConcentration compute_log_factors(const ContingencyTable& classes,
                                     const std::vector<double>& fractions) {
  PerConcentration logs{};
  // log_gamma(a p) is computed lazily, since with many classes most counts are 0 or 1.
  std::vector<std::optional<PerConcentration>> starts(fractions.size() + 1);
  double single_rows = 0;  // f(p, 1) = ln a for any p
  const auto add = [&](std::size_t index, double fraction, double sign, double rows) {
    if (rows == 1) single_rows += sign;
    if (rows == 1 || rows <= 0) return;
    const bool is_new = !starts[index];
    PerConcentration& start = is_new ? starts[index].emplace() : *starts[index];
    const double log_null_likelihood = rows * std::log(fraction);
    for (std::size_t s = 0; s < logs.size(); ++s) {
      if (is_new) start[s] = log_gamma(kConcentrations[s] * fraction);
      logs[s] +=
          sign * (log_gamma(kConcentrations[s] * fraction + rows) - start[s] - log_null_likelihood);
    }
  };
  for (std::size_t cell = 0; cell < classes.cell_count(); ++cell) {
    classes.slots.for_each(
        cell, [&](std::size_t slot, int y) { add(y, fractions[y], 1, classes.sums[slot]); });
    add(fractions.size(), 1, -1, classes.count_rows(cell));
  }
  for (std::size_t s = 0; s < logs.size(); ++s)
    logs[s] += single_rows * std::log(kConcentrations[s]);
  return logs;
}

double log_mean_exp(const PerConcentration& logs) {
  const double largest = *std::max_element(logs.begin(), logs.end());
  double sum = 0;
  for (const double log : logs) sum += std::exp(log - largest);
  return largest + std::log(sum / static_cast<double>(logs.size()));
}

}  // namespace

double compute_class_log_bayes_factor(const ContingencyTable& classes) {
  const double rows = classes.count_rows();
  if (classes.cell_count() == 1 || rows == 0) return 0;
  std::vector<double> fractions = classes.compute_margins();
  for (double& fraction : fractions) fraction /= rows;
  return log_mean_exp(compute_log_factors(classes, fractions));
}

// A cell whose mean is z standard errors from the mean of its coarser cell is modelled as n
// Bernoulli trials with z sqrt(n) more successes than failures, and the Bayes factor for classes is
// applied to those. For a balanced binary target, the trials are the rows themselves.
double compute_mean_log_bayes_factor(const ContingencyTable& moments, const Cells& coarser) {
  const ContingencyTable overall = moments.merge_cells(coarser);
  ContingencyTable trials(false, {moments.cell_count(), 2});
  std::vector<PerConcentration> damped_rows(coarser.size());
  for (std::size_t cell = 0; cell < moments.cell_count(); ++cell) {
    const std::size_t coarse_cell = coarser.of_item()[cell];
    const double *cell_sums = moments.get_sums(cell), *coarse_sums = overall.get_sums(coarse_cell);
    const double rows = cell_sums[ContingencyTable::kRows];
    if (rows == 0 || rows == coarse_sums[ContingencyTable::kRows]) continue;
    const double mean = coarse_sums[ContingencyTable::kSum] / coarse_sums[ContingencyTable::kRows];
    const double mean_square =
        coarse_sums[ContingencyTable::kSquares] / coarse_sums[ContingencyTable::kRows];
    const double variance = mean_square - mean * mean;
    if (variance <= kMinRelativeVariance * mean_square) continue;

    const double excess = cell_sums[ContingencyTable::kSum] - rows * mean;
    const double within =
        cell_sums[ContingencyTable::kSquares] -
        cell_sums[ContingencyTable::kSum] * cell_sums[ContingencyTable::kSum] / rows;
    // One third of the observed squares plus two thirds of the expected squares bounds a sum's
    // tails for any skewness (Delyon 2009). If the cell's own variance is higher, use that.
    const double observed = within + excess * excess / rows;
    const double z_squared =
        excess * excess / std::max(within, (observed + 2 * rows * variance) / 3);
    const double count = std::max(rows, z_squared), excess_successes = std::sqrt(z_squared * count);
    trials.get_sums(cell)[0] = (count + excess_successes) / 2;
    trials.get_sums(cell)[1] = std::max(0.0, count - excess_successes) / 2;
    for (std::size_t s = 0; s < kConcentrations.size(); ++s)
      damped_rows[coarse_cell][s] +=
          rows / (1 + std::max(0.0, rows - 2) / (kConcentrations[s] + 1));
  }
  // Every cell was penalized for its mean, but the null model also has one mean per coarser cell.
  // Correct for that by integrating it out in the normal approximation.
  PerConcentration logs = compute_log_factors(trials, {0.5, 0.5});
  for (std::size_t coarse_cell = 0; coarse_cell < coarser.size(); ++coarse_cell)
    for (std::size_t s = 0; s < logs.size(); ++s)
      if (damped_rows[coarse_cell][s] > 0)
        logs[s] += std::log(overall.count_rows(coarse_cell) / damped_rows[coarse_cell][s]) / 2;
  return log_mean_exp(logs);
}

}  // namespace juntas::detail
