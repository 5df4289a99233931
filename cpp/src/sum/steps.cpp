#include "sum/steps.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "sum/tuning.hpp"

namespace juntas::detail {
namespace {

// Sums one output over the cells from `first_cell` on.
GradientSum sum_cells(const GradientHistogram& histogram, int output, std::size_t first_cell) {
  GradientSum total;
  for (std::size_t cell = first_cell; cell < histogram.cell_count(); ++cell)
    total += histogram.sums[cell * histogram.output_count + output];
  return total;
}

double compute_newton_step(const GradientSum& sum, const StepScorer& scorer) {
  return sum.g / (sum.h + scorer.ridge);
}

Step fit_constants(const GradientHistogram& histogram, Partition partition,
                   const StepScorer& scorer) {
  const GradientHistogram cells = histogram.merge_cells(partition);
  Step step;
  step.gain = scorer.score_cells(cells);
  step.parameter_count = -1;
  for (int axis = 0; axis < histogram.k(); ++axis)
    step.gain -= scorer.split_cost *
                 compute_description_length(partition[axis], histogram.axes[axis].range_count);
  for (const GradientSum& sum : cells.sums) {
    step.constants.push_back(compute_newton_step(sum, scorer));
    step.parameter_count += sum.h / (sum.h + scorer.ridge) / histogram.output_count;
  }
  step.partition = std::move(partition);
  return step;
}

// Fits a constant and a multiple of `basis` to each output. If `basis` omits the last cell, which
// then holds the missing values, that cell gets a separate constant.
Step fit_basis(const GradientHistogram& histogram, std::vector<double> basis,
               const StepScorer& scorer) {
  Step step;
  step.parameter_count = 1;
  const auto [low, high] = std::minmax_element(basis.begin(), basis.end());
  std::vector<double> missing_constants;
  for (int output = 0; output < histogram.output_count; ++output) {
    GradientSum total, first_moment;
    double second_moment = 0;
    for (std::size_t cell = 0; cell < basis.size(); ++cell) {
      const GradientSum& sum = histogram.sums[cell * histogram.output_count + output];
      total += sum;
      first_moment += {basis[cell] * sum.g, basis[cell] * sum.h};
      second_moment += basis[cell] * basis[cell] * sum.h;
    }
    // The centred basis is scaled to a maximum magnitude of 1, so the ridge acts as on a cell.
    const double mean = first_moment.h / (total.h + kTiny);
    const double scale = std::max({*high - mean, mean - *low, 1e-6});
    const GradientSum centred{
        (first_moment.g - mean * total.g) / scale,
        std::max(0.0, second_moment - mean * first_moment.h) / (scale * scale)};
    const GradientSum missing = sum_cells(histogram, output, basis.size());
    step.gain += scorer.score_cell(centred) + scorer.score_cell(total) + scorer.score_cell(missing);
    step.slopes.push_back(compute_newton_step(centred, scorer) / scale);
    step.constants.push_back(compute_newton_step(total, scorer) - step.slopes.back() * mean);
    missing_constants.push_back(compute_newton_step(missing, scorer));
  }
  step.constants.insert(step.constants.end(), missing_constants.begin(), missing_constants.end());
  step.basis = std::move(basis);
  return step;
}

// Returns the basis max(0, sign * (x - x[knot])) for the sign and knot with the largest gain.
std::vector<double> find_best_hinge(const GradientHistogram& histogram,
                                    const std::vector<double>& x, const StepScorer& scorer) {
  const int level_count = static_cast<int>(x.size());
  int best_knot = 0, best_sign = 1;
  double best_gain = 0;
  std::vector<double> gains(level_count);
  for (const int sign : {1, -1}) {
    std::fill(gains.begin(), gains.end(), 0);
    const int last = sign > 0 ? level_count - 1 : 0;
    for (int output = 0; output < histogram.output_count; ++output) {
      const auto get_sum = [&](int level) {
        return histogram.sums[level * histogram.output_count + output];
      };
      GradientSum total, active;
      for (int level = 0; level < level_count; ++level) total += get_sum(level);
      const double inverse_h = 1 / (total.h + kTiny);
      // The sums of g d, h d and h d^2 over the active levels, at distances d from the knot.
      double gd = 0, hd = 0, hdd = 0;
      for (int knot = last - sign; knot >= 0 && knot < level_count; knot -= sign) {
        const double shift = std::abs(x[knot + sign] - x[knot]), scale = x[last] - x[knot];
        active += get_sum(knot + sign);
        hdd += shift * (2 * hd + shift * active.h);
        hd += shift * active.h;
        gd += shift * active.g;
        const double g = gd - hd * total.g * inverse_h;
        gains[knot] += g * g / (hdd - hd * hd * inverse_h + scorer.ridge * scale * scale + kTiny);
      }
    }
    const auto best = std::max_element(gains.begin(), gains.end());
    if (*best <= best_gain * (1 + 1e-9)) continue;
    best_gain = *best;
    best_knot = static_cast<int>(best - gains.begin());
    best_sign = sign;
  }
  std::vector<double> basis;
  for (const double position : x)
    basis.push_back(std::max(0.0, best_sign * (position - x[best_knot])));
  return basis;
}

}  // namespace

Partition learn_partition(const GradientHistogram& histogram, const StepScorer& scorer,
                          int max_groups, std::mt19937_64& random) {
  Partition partition = histogram.make_identity_partition();
  const int k = histogram.k(), first_axis = static_cast<int>(random() % k);
  for (int axis = 0; axis < k; ++axis) {
    const auto [item_count, ordered_count] = histogram.axes[axis];
    if (ordered_count <= 3 || axis == first_axis) continue;
    const int cut = 1 + static_cast<int>(random() % (ordered_count - 1));
    partition[axis] = Grouping::from_starts(item_count, ordered_count, {cut});
  }
  for (int pass = 0; pass < (k == 1 ? 1 : k + 1); ++pass) {
    const int axis = (first_axis + pass) % k;
    if (histogram.axes[axis].size > 2)
      partition[axis] = split_axis(histogram, partition, axis, scorer, max_groups);
  }
  return partition;
}

Step find_best_step(const GradientHistogram& histogram, const std::vector<double>& product_basis,
                    const StepScorer& scorer, std::mt19937_64& random) {
  const int k = histogram.k();
  Step best = fit_constants(
      histogram, learn_partition(histogram, scorer, get_max_step_groups(k), random), scorer);
  const auto try_step = [&](Step step, double nats) {
    step.gain -= scorer.split_cost * nats;
    if (step.gain > best.gain + 1e-9) best = std::move(step);
  };
  if (k > 1) {
    if (!product_basis.empty()) try_step(fit_basis(histogram, product_basis, scorer), 0);
  } else if (const int level_count = histogram.axes[0].range_count; level_count > 2) {
    // Bins have about equal row counts, so their indices are a rank scale for skewed columns.
    std::vector<double> ranks(level_count);
    std::iota(ranks.begin(), ranks.end(), 0.0);
    std::vector<double> values(product_basis.begin(), product_basis.begin() + level_count);
    for (const std::vector<double>* x : {&values, &ranks}) {
      try_step(fit_basis(histogram, *x, scorer), x == &ranks ? 0.5 : 0);
      try_step(fit_basis(histogram, find_best_hinge(histogram, *x, scorer), scorer), 1);
    }
  }
  const auto has_few_ranges = [&](const GradientHistogram::Axis& axis) {
    return axis.range_count <= get_max_saturated_ranges(k);
  };
  if (std::all_of(histogram.axes.begin(), histogram.axes.end(), has_few_ranges) &&
      count_cells(best.partition) < histogram.cell_count())
    try_step(fit_constants(histogram, histogram.make_identity_partition(), scorer), 0);
  for (int output = 0; output < histogram.output_count; ++output)
    best.gain -= scorer.score_cell(sum_cells(histogram, output, 0));
  return best;
}

std::vector<double> Step::expand(std::size_t cell_count, int output_count) const {
  std::vector<double> values(cell_count * output_count);
  double* out = values.data();
  if (basis.empty()) {
    for (const std::size_t cell : map_cells(partition))
      for (int output = 0; output < output_count; ++output)
        *out++ = constants[cell * output_count + output];
    return values;
  }
  for (const double x : basis)
    for (int output = 0; output < output_count; ++output)
      *out++ = constants[output] + slopes[output] * x;
  if (basis.size() < cell_count) std::copy_n(constants.begin() + output_count, output_count, out);
  return values;
}

}  // namespace juntas::detail
