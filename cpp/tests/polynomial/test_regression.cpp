// The ridge choice, standard errors and variance decomposition, against refits and explicit sums.
#include <cmath>

#include "testing.hpp"

using juntas::Design;
using juntas::Matrix;
using juntas::Regression;
using juntas::RegressionOptions;
using juntas::Solver;
using juntas::Terms;
using juntas::Variables;

namespace {

double draw_uniform(std::mt19937& random) { return random() / 2147483648.0 - 1; }

bool is_close(double actual, double expected, double tolerance) {
  return std::abs(actual - expected) <= tolerance;
}

Variables draw_signs(std::mt19937& random, std::size_t row_count, std::size_t column_count) {
  std::vector<std::uint8_t> bytes(row_count * column_count);
  for (std::uint8_t& byte : bytes) byte = random() % 2;
  return Variables(
      juntas::PackedSamples(juntas::ByteMatrix::row_major(bytes.data(), row_count, column_count)));
}

// 3 + x0 + x1 x2 + noise
Matrix draw_targets(std::mt19937& random, const Variables& variables, double noise) {
  const double coefficients[] = {3, 1, 1};
  Matrix targets = Design(variables, Terms::of({{}, {0}, {1, 2}})).times({coefficients, 3, 1});
  for (std::size_t row = 0; row < targets.rows(); ++row)
    targets(row, 0) += noise * draw_uniform(random);
  return targets;
}

Matrix copy_targets(const Matrix& targets) { return {targets.column(0), targets.rows(), 1}; }

double compute_r2_by_refitting(const Design& design, const Matrix& targets,
                               const std::vector<double>& weights, double ridge) {
  double error = 0, weight_sum = 0, sum = 0, squares = 0;
  for (std::size_t row = 0; row < design.rows(); ++row) {
    juntas::FitOptions options;
    options.ridge = ridge;
    options.solver = Solver::primal;
    options.weights = weights;
    options.weights[row] = 0;
    const Matrix fits = design.times(juntas::least_squares(design, targets, options).coefficients);
    const double weight = weights[row], target = targets(row, 0);
    error += weight * std::pow(target - fits(row, 0), 2);
    weight_sum += weight, sum += weight * target, squares += weight * target * target;
  }
  return 1 - error / (squares - sum * sum / weight_sum);
}

}  // namespace

TEST_CASE("leave one out matches refitting") {
  std::mt19937 random(5);
  const Variables variables = draw_signs(random, 30, 16);
  const Matrix targets = draw_targets(random, variables, 1);
  RegressionOptions options;
  for (int row = 0; row < 30; ++row) options.weights.push_back(std::exp(draw_uniform(random)));
  for (const Terms& terms : {Terms::of({{}, {0}, {1, 2}, {3}, {4, 5}}), Terms::of({{0}, {1, 2}}),
                             juntas::all_terms(variables, 2)})
    for (const Solver solver : {Solver::primal, Solver::dual}) {
      const Design design(variables, terms);
      const Regression regression(design, copy_targets(targets), options);
      const juntas::RidgeChoice choice = juntas::choose_ridge(regression, solver);
      const auto refit = [&](double factor) {
        return compute_r2_by_refitting(design, targets, options.weights, factor * choice.ridge);
      };
      CHECK(is_close(*choice.held_out_r2, refit(1), 1e-7));
      CHECK(refit(1) + 1e-4 > std::max(refit(std::sqrt(10)), refit(std::sqrt(0.1))));
    }
}

TEST_CASE("GCV chooses as well as leave one out") {
  std::mt19937 random(5);
  for (const std::size_t row_count : {150, 1500}) {
    const Variables variables = draw_signs(random, row_count, 20);
    const Matrix targets = draw_targets(random, variables, 2);
    const Regression regression(variables, 2, copy_targets(targets));
    const double best_r2 = *juntas::choose_ridge(regression).held_out_r2;
    // The smaller budget fits one matrix but no eigendecomposition, so the direct solver uses GCV.
    RegressionOptions small;
    small.budget.max_bytes = 16 * std::pow(std::min<double>(row_count, 211), 2);
    const Regression limited(variables, 2, copy_targets(targets), small);
    CHECK(juntas::choose_solver(limited) == (row_count < 211 ? Solver::dual : Solver::primal));
    for (const Solver solver : {Solver::automatic, Solver::iterative}) {
      const double ridge = juntas::choose_ridge(limited, solver).ridge;
      const auto fit = fit_polynomial(regression, {ridge, juntas::Link::identity, {}, true});
      // With few rows, GCV may select a neighbouring candidate.
      CHECK(1 - *fit.held_out_r2 < (row_count < 211 ? 1.05 : 1.01) * (1 - best_r2));
    }
  }
}

TEST_CASE("fit_with_link uses the same ridge") {
  std::mt19937 random(5);
  const Variables variables = draw_signs(random, 200, 7);
  const Matrix targets = draw_targets(random, variables, 2);
  const Regression regression(variables, 2, copy_targets(targets));
  const juntas::PolynomialFit expected = juntas::fit_polynomial(regression);
  CHECK(juntas::find_replicate_groups(regression).size() == 200);
  juntas::LinkOptions options;
  for (const juntas::Link link : {juntas::Link::identity, juntas::Link::automatic}) {
    options.link = link;
    const juntas::LinkFit fit = juntas::fit_with_link(regression.design(), targets, options);
    CHECK(fit.link == juntas::Link::identity);
    CHECK(fit.ridge == expected.ridge);
    CHECK(is_close(*fit.held_out_r2, *expected.held_out_r2, 1e-12));
    CHECK(is_close(fit.coefficients(1, 0), expected.weights(1, 0), 1e-12));
  }
  for (int row = 0; row < 200; ++row) options.groups.push_back(row / 4);
  CHECK(is_close(*juntas::fit_with_link(regression.design(), targets, options).held_out_r2,
                 *expected.held_out_r2, 0.1));
}

// On the full cube the terms are orthogonal, so every quantity has a closed form.
TEST_CASE("spectrum of orthogonal design") {
  std::vector<std::uint8_t> bytes;
  for (int i = 0; i < 16 * 4; ++i) bytes.push_back(i / 4 >> i % 4 & 1);
  const Variables variables(
      juntas::PackedSamples(juntas::ByteMatrix::row_major(bytes.data(), 16, 4)));
  const double coefficients[] = {5, 3, -2, 1};
  const Design truth(variables, Terms::of({{}, {0}, {0, 2}, {1, 2, 3}}));
  const Regression regression(variables, 2, truth.times({coefficients, 4, 1}));
  const juntas::PolynomialFit fit = fit_polynomial(regression, {0, {}, {}, false});
  const juntas::VarianceDecomposition result = juntas::decompose_variance(regression, fit, 0);
  CHECK(is_close(result.variance[0], 9 / 14.0, 1e-12));
  CHECK(is_close(result.variance[1], 4 / 14.0, 1e-12));
  CHECK(is_close(result.influence[0], 13 / 14.0, 1e-12));
  CHECK(is_close(result.influence[2], 4 / 14.0, 1e-12));
  CHECK(is_close(result.held_out_r2[1], 1 - std::pow(16 / 5.0, 2) / 14, 1e-6));
  CHECK(is_close(juntas::compute_min_eigenvalue(regression), 1, 1e-12));

  // The residual sum of squares is 16, with 5 degrees of freedom.
  const Matrix errors = *juntas::compute_standard_errors(regression, fit);
  for (std::size_t term = 0; term < 11; ++term)
    CHECK(is_close(errors(term, 0), std::sqrt(1 / 5.0), 1e-12));
  const juntas::LinearCombinations sum{{0, 2}, {1, 4}, {3, 4}};
  CHECK(
      is_close((*compute_standard_errors(regression, fit, sum, false))(0, 0), std::sqrt(5), 1e-12));
  CHECK(throws("combinations.terms contains 11",
               [&] { compute_standard_errors(regression, fit, {{0, 1}, {11}, {1}}, false); }));
  CHECK(throws("fit.weights is 0 x 0", [&] { juntas::decompose_variance(regression, {}); }));
}

TEST_CASE("solver choice respects the budget") {
  std::mt19937 random(5);
  const Variables variables = draw_signs(random, 300, 30);
  RegressionOptions options;
  const auto choose = [&](int degree, Solver requested) {
    return juntas::choose_solver({variables, degree, Matrix(300, 1), options}, requested);
  };
  CHECK(choose(1, Solver::automatic) == Solver::primal);
  CHECK(choose(2, Solver::automatic) == Solver::dual);
  options.budget.max_bytes = 1e5;
  CHECK(choose(2, Solver::automatic) == Solver::iterative);
  CHECK(throws("466 terms", [&] { choose(2, Solver::primal); }));
  CHECK(throws("4,526 terms", [&] { choose(3, Solver::automatic); }));
}

TEST_CASE("inlier range") {
  const auto range = juntas::find_inlier_range({3, 999, 1, 2, 2, 1, 3, 2, 1, 2}, true);
  REQUIRE(range.has_value());
  CHECK(range->first == -5);
  CHECK(range->second == 11);
  CHECK(!juntas::find_inlier_range({3, 999, 1, 2, 2, 1, 3, 2, 1, 999}, true));
  CHECK(!juntas::find_inlier_range({}, false));

  // The quantiles of a Pareto distribution, with a gap of a factor of 10 before the maximum.
  std::vector<double> heavy_tail = {1e4};
  for (int rank = 1; rank <= 1000; ++rank) heavy_tail.push_back(1000.0 / rank);
  CHECK(!juntas::find_inlier_range(heavy_tail, true));
  heavy_tail[0] = 1e9;
  CHECK(juntas::find_inlier_range(heavy_tail, true));
}
