// Products, fits and bases on every kernel, against sums over the values of the design.
#include <cmath>

#include "testing.hpp"

using juntas::Design;
using juntas::Matrix;
using juntas::Variables;

namespace {

void force_kernel(const std::string& name) {
#ifdef _WIN32
  _putenv_s("JUNTAS_FORCE_KERNEL", name.c_str());
#else
  setenv("JUNTAS_FORCE_KERNEL", name.c_str(), 1);
#endif
  CHECK(juntas::default_kernel() == name);
}

Matrix draw_matrix(std::mt19937& random, std::size_t rows, std::size_t columns) {
  Matrix matrix(rows, columns);
  for (std::size_t i = 0; i < rows * columns; ++i) matrix.column(0)[i] = random() / 2e9 - 1;
  return matrix;
}

Matrix transpose_matrix(const Matrix& a) {
  Matrix out(a.columns(), a.rows());
  for (std::size_t j = 0; j < a.columns(); ++j)
    for (std::size_t i = 0; i < a.rows(); ++i) out(j, i) = a(i, j);
  return out;
}

// a' * b
Matrix compute_inner_products(const Matrix& a, const Matrix& b) {
  Matrix out(a.columns(), b.columns());
  for (std::size_t j = 0; j < b.columns(); ++j)
    for (std::size_t i = 0; i < a.columns(); ++i) {
      double sum = 0;
      for (std::size_t k = 0; k < a.rows(); ++k) sum += a(k, i) * b(k, j);
      out(i, j) = sum;
    }
  return out;
}

bool are_close(const Matrix& a, const Matrix& b, double tolerance, bool lower = false) {
  for (std::size_t j = 0; j < a.columns(); ++j)
    for (std::size_t i = lower ? j : 0; i < a.rows(); ++i)
      if (!(std::abs(a(i, j) - b(i, j)) <= tolerance)) return false;
  return a.rows() == b.rows() && a.columns() == b.columns();
}

void check_products(std::mt19937& random, const Variables& variables, int degree) {
  const Design design(variables, juntas::all_terms(variables, degree));
  CHECK(juntas::count_terms(variables, degree) == static_cast<double>(design.size()));
  const Matrix values = design.values(0, design.rows()),
               transposed_values = transpose_matrix(values);
  const Matrix gram = compute_inner_products(values, values);
  const Matrix weights = draw_matrix(random, design.size(), 2);
  const Matrix vectors = draw_matrix(random, design.rows(), 2);
  CHECK(are_close(design.times(weights), compute_inner_products(transposed_values, weights), 1e-9));
  CHECK(are_close(design.transposed_times(vectors), compute_inner_products(values, vectors), 1e-9));

  std::vector<double> row_weights;
  Matrix weighted = design.values(0, design.rows());
  for (std::size_t i = 0; i < design.rows(); ++i) {
    row_weights.push_back(random() % 4 / 2.0);
    for (std::size_t t = 0; t < design.size(); ++t) weighted(i, t) *= row_weights[i];
  }
  CHECK(are_close(design.weighted_gram(row_weights), compute_inner_products(values, weighted), 1e-7,
                  true));

  const double tolerance = design.has_reals() ? 1e-9 : 0;
  const Matrix kernel =
      design.rows() < 100 ? compute_inner_products(transposed_values, transposed_values) : Matrix();
  for (const std::string& name : juntas::available_kernels()) {
    force_kernel(name);
    CHECK(are_close(design.gram({3, {}}), gram, tolerance, true));
    CHECK(are_close(design.cross_gram(Design(design)), gram, tolerance));
    if (kernel.rows() == 0) continue;
    CHECK(are_close(design.row_gram(), kernel, tolerance, true));
    CHECK(are_close(juntas::polynomial_kernel(variables, Variables(variables), degree), kernel,
                    tolerance));
  }
}

// At the optimum, Phi' W residuals equals the gradient of the ridge penalty.
void check_fits(std::mt19937& random, const Variables& variables) {
  const Design design(variables, juntas::all_terms(variables, 2));
  const Matrix targets = draw_matrix(random, design.rows(), 1);
  for (const std::string& name : juntas::available_kernels())
    for (const double ridge : {0.0, 2.0}) {
      force_kernel(name);
      std::vector<double> weights(name == "baseline" ? design.rows() : 0);
      for (double& weight : weights) weight = random() % 10 / 3.0;
      const Matrix primal = juntas::least_squares(design, targets,
                                                  {ridge, juntas::Solver::primal, nullptr,
                                                   juntas::Execution(), weights})
                                .coefficients;
      Matrix residual = design.times(primal), penalty_gradient(design.size(), 1);
      for (std::size_t i = 0; i < design.rows(); ++i) residual(i, 0) -= targets(i, 0);
      for (std::size_t i = 0; i < weights.size(); ++i) residual(i, 0) *= weights[i];
      for (std::size_t t = 1; t < design.size(); ++t)
        penalty_gradient(t, 0) = -ridge * primal(t, 0);
      CHECK(are_close(design.transposed_times(residual), penalty_gradient, 1e-8));
      for (const auto solver : {juntas::Solver::dual, juntas::Solver::iterative})
        CHECK(are_close(juntas::least_squares(
                            design, targets, {ridge, solver, nullptr, juntas::Execution(), weights})
                            .coefficients,
                        primal, 1e-6));
    }
}

// Sparse rows, with sign variables of both modes, and a column in which some rows have no level.
void check_sparse_design(std::mt19937& random) {
  const std::size_t rows = 700, columns = 6;
  std::vector<std::uint8_t> bytes(rows * columns);
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    const std::size_t column = i % columns, levels = column < 2 ? 2 : 4;
    bytes[i] = static_cast<std::uint8_t>((random() % 4 ? column : random()) % levels);
  }
  const juntas::PackedSamples samples(juntas::ByteMatrix::row_major(bytes.data(), rows, columns));
  Variables variables(samples);
  variables.add_indicators(samples, 2, {0, 3});
  CHECK(Design(variables, juntas::all_terms(variables, 2)).changes() != nullptr);
  for (const int degree : {1, 2}) check_products(random, variables, degree);
}

void check_link(std::mt19937& random) {
  const Variables variables{juntas::PackedSamples(random_table(random, 500, 8, 2, 2).view())};
  const Design design(variables, juntas::all_terms(variables, 1));
  Matrix effects = draw_matrix(random, design.size(), 1);
  for (std::size_t t = 1; t < design.size(); ++t) effects(t, 0) *= 2;
  const Matrix latent = design.times(effects);
  Matrix targets(design.rows(), 1);
  juntas::LinkOptions options;
  options.link = juntas::Link::automatic;
  for (std::size_t i = 0; i < design.rows(); ++i) {
    options.weights.push_back(i % 10 ? 1 + i % 3 : 0);
    targets(i, 0) = i % 10 ? 3 + 4 / (1 + std::exp(-latent(i, 0))) : 999;
  }
  for (const double max_bytes : {0.0, 1e9}) {
    options.max_bytes = max_bytes;
    const juntas::LinkFit fit = juntas::fit_with_link(design, targets, options);
    CHECK(fit.link == juntas::Link::sigmoid);
    CHECK(fit.converged);
    CHECK(*fit.held_out_r2 > 0.9999);
    CHECK(std::abs(fit.floor - 3) < 1e-2);
    CHECK(std::abs(fit.ceiling - 7) < 1e-2);
    CHECK(are_close(design.times(fit.coefficients), latent, 1e-2));
    CHECK(std::abs(fit.measured(latent(1, 0)) - targets(1, 0)) < 1e-2);
  }
  options.ridge = 2;
  const juntas::LinkFit linear_fit = juntas::fit_with_link(design, latent, options);
  const juntas::FitOptions fit_options{2, juntas::Solver::primal, nullptr, juntas::Execution(),
                                       options.weights};
  CHECK(linear_fit.link == juntas::Link::identity);
  CHECK(are_close(linear_fit.coefficients,
                  juntas::least_squares(design, latent, fit_options).coefficients, 1e-6));
  options.weights.pop_back();
  CHECK(throws("weights", [&] { juntas::fit_with_link(design, targets, options); }));
}

TEST_CASE("basis") {
  // The third column is the product of the first two.
  const Table table{5, {0, 0, 1, 1, 1, 0, 1, 0, 1, 1, 1, 0, 0, 1, 1}};
  const Variables variables{juntas::PackedSamples(table.view())};
  juntas::GramSchmidt basis(variables);
  CHECK(basis.add({}));
  CHECK(basis.add({0}));
  CHECK(basis.add({0, 1}));
  CHECK(!basis.add({2}));
  CHECK(basis.add({1}));
  CHECK(!basis.add({0, 2}));
  const Matrix functions = Design(variables, basis.kept()).times(basis.coefficients());
  Matrix expected(4, 4);
  for (std::size_t i = 0; i < 4; ++i) expected(i, i) = 5;
  CHECK(are_close(compute_inner_products(functions, functions), expected, 1e-12));

  const Matrix target = Design(variables, juntas::Terms::of({{0, 1}})).values(0, 5);
  CHECK(juntas::greedy_terms(variables, 2, target, 4).factors == std::vector<int>{-1, 2});
  CHECK(throws("variable 3", [&] { basis.add({3}); }));
  CHECK(throws("targets", [&] { juntas::greedy_terms(variables, 2, Matrix(4, 1), 4); }));
}

void check_round(int round) {
  std::mt19937 random(3 + round);
  for (const std::size_t rows : {1, 63, 64, 65, 2100, 70'000})
    for (const int max_levels : {2, 3}) {
      INFO(("round " + std::to_string(round) + ", " + std::to_string(rows) + " rows, " +
            std::to_string(max_levels) + " levels"));
      const int columns = rows > 3000 ? 4 : max_levels == 2 ? 7 : 5;
      Variables variables{
          juntas::PackedSamples(random_table(random, rows, columns, 2, max_levels).view())};
      for (int degree = rows > 3000 ? 2 : 0; degree <= (rows > 3000 ? 2 : 4); ++degree)
        check_products(random, variables, degree);
      if (rows > 3000) continue;
      const Matrix real = draw_matrix(random, rows, 1);
      variables.add_real({real.column(0), real.column(0) + rows});
      check_products(random, variables, 2);
    }
  INFO(("round " + std::to_string(round) + ", fits"));
  check_sparse_design(random);
  check_link(random);
  check_fits(random, Variables(juntas::PackedSamples(random_table(random, 420, 22, 2, 2).view())));
}

}  // namespace

TEST_CASE("products and fits equal the dense reference") {
  for (int round = 0; round < CaseSampling().round_count; ++round) check_round(round);
}
