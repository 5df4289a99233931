// Compares the exposure test with a direct solution of the normal equations.
#include <climits>
#include <cmath>
#include <numeric>
#include <utility>

#include "testing.hpp"

using namespace juntas;

namespace {

using Vector = std::vector<double>;

// Returns the last coefficient with its HC3 standard error. `design` is indexed [row][variable].
Coefficient fit_reference(const std::vector<Vector>& design, const Vector& y) {
  const std::size_t size = design[0].size();
  std::vector<Vector> inverse(size, Vector(size));
  for (const Vector& x : design)
    for (std::size_t i = 0; i < size; ++i)
      for (std::size_t j = 0; j < size; ++j) inverse[i][j] += x[i] * x[j];
  for (std::size_t k = 0; k < size; ++k) {  // Gauss-Jordan elimination in place
    const double pivot = std::exchange(inverse[k][k], 1);
    for (double& entry : inverse[k]) entry /= pivot;
    for (std::size_t i = 0; i < size; ++i) {
      if (i == k) continue;
      const double factor = std::exchange(inverse[i][k], 0);
      for (std::size_t j = 0; j < size; ++j) inverse[i][j] -= factor * inverse[k][j];
    }
  }
  const auto dot = [](const Vector& a, const Vector& b) {
    return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
  };
  std::vector<Vector> influences;
  Vector coefficients(size);
  for (std::size_t row = 0; row < y.size(); ++row) {
    Vector& influence = influences.emplace_back();
    for (std::size_t i = 0; i < size; ++i) {
      influence.push_back(dot(inverse[i], design[row]));
      coefficients[i] += influence[i] * y[row];
    }
  }
  double variance = 0;
  for (std::size_t row = 0; row < y.size(); ++row)
    variance += std::pow(influences[row].back() * (y[row] - dot(coefficients, design[row])) /
                             (1 - dot(influences[row], design[row])),
                         2);
  return {coefficients.back(), std::sqrt(variance)};
}

// Column 3 interacts with the exposure.
struct Study {
  Study(std::size_t row_count, std::size_t column_count) : table{row_count, {}} {
    std::mt19937 random(0);
    const auto draw = [&] { return random() / 4294967296.0; };
    for (std::size_t i = 0; i < row_count * column_count; ++i) table.values.push_back(random() % 3);
    options.only_covariates = true;
    options.covariates.emplace_back();
    for (std::size_t row = 0; row < row_count; ++row) {
      exposure[0].push_back(draw());
      options.covariates[0].push_back(draw());
      target.values.push_back(exposure[0][row] * (3 * table.at(row, 3) + draw()) + draw());
    }
  }

  Table table;
  Exposure exposure = Exposure(1);
  Target target;
  InteractionOptions options;
};

}  // namespace

TEST_CASE("effects and standard errors equal the reference") {
  for (const std::size_t row_count : {63, 192, 193, 500}) {
    const Study study(row_count, 53);
    const ExposureResult result = exposure_interactions(
        PackedSamples(study.table.view()), study.target, study.exposure, study.options);
    CHECK(result.summary.threshold == doctest::Approx(0.05 / 53));
    CHECK(result.columns[3].is_significant);
    for (std::size_t column = 0; column < 53; ++column) {
      std::vector<Vector> design;
      for (std::size_t row = 0; row < row_count; ++row) {
        const double e = study.exposure[0][row], z = study.options.covariates[0][row];
        const double g = study.table.at(row, column);
        design.push_back({1, e, e * e, z, z * e, g, g * e});
      }
      const Coefficient expected = fit_reference(design, study.target.values);
      const Coefficient actual = result.columns[column].coefficients[1];
      CHECK(actual.value == doctest::Approx(expected.value).epsilon(1e-7));
      CHECK(actual.standard_error == doctest::Approx(expected.standard_error).epsilon(1e-7));
    }
  }
}

TEST_CASE("real values replace the bytes of their columns") {
  const Study study(200, 5);
  const PackedSamples samples(study.table.view());
  Vector halves;
  for (std::size_t row = 0; row < 200; ++row) halves.push_back(study.table.at(row, 3) / 2.0);
  ExposureTest test(samples, study.target, study.exposure, study.options);
  CHECK(throws("positions contains 5", [&] { test.test_values({5}, halves.data()); }));
  test.test_values({0}, halves.data());
  const ExposureResult result = test.finish();
  CHECK(result.columns[0].log_p == doctest::Approx(result.columns[3].log_p));
  CHECK(result.columns[0].coefficients[1].value ==
        doctest::Approx(2 * result.columns[3].coefficients[1].value));
}

TEST_CASE("an exception from poll cancels the test of the columns") {
  const Study study(200, 500);
  const PackedSamples samples(study.table.view());
  int remaining_count = INT_MAX;
  const auto poll = [&] {
    if (--remaining_count == 0) throw std::runtime_error("cancelled");
  };
  ExposureTest test(samples, study.target, study.exposure, study.options, {1, poll});
  remaining_count = 5;
  CHECK(throws<std::runtime_error>("cancelled", [&] { test.finish(); }));
}

TEST_CASE("an invalid exposure is rejected") {
  const Study study(50, 5);
  const auto is_rejected = [&](const Exposure& exposure, const std::string& message) {
    return throws(message, [&] {
      exposure_interactions(PackedSamples(study.table.view()), study.target, exposure, {});
    });
  };
  CHECK(is_rejected({}, "exposure has 0 variables"));
  CHECK(is_rejected({Vector(49)}, "exposure has 49 values"));
  CHECK(is_rejected({Vector(50, 2)}, "exposure is constant"));
}
