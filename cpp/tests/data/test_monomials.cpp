#include <algorithm>

#include "testing.hpp"

TEST_CASE("monomials equal products of signs") {
  std::mt19937 random(2);
  for (const std::size_t rows : {1, 63, 64, 65, 1000}) {
    const Table table = random_table(random, rows, 12, 1, 2);
    const juntas::PackedSamples samples(table.view());
    std::vector<std::int8_t> signs;
    for (std::size_t row = 0; row < rows; ++row) signs.push_back(random() % 2 ? 1 : -1);

    std::vector<juntas::Monomial> monomials;
    std::vector<double> correlations;
    for (int trial = 0; trial < 50; ++trial) {
      juntas::Monomial& monomial = monomials.emplace_back();
      std::vector<std::int8_t> values(rows, 1);
      for (int degree = 0; degree < trial % 6; ++degree) {
        const int column = monomial.emplace_back(random() % 12);
        const std::uint8_t* first = &table.values[column * rows];
        const std::uint8_t max_byte = *std::max_element(first, first + rows);
        for (std::size_t row = 0; row < rows; ++row) values[row] *= first[row] == max_byte ? 1 : -1;
      }
      CHECK(juntas::monomial_values(samples, monomial) == values);
      double sum = 0;
      for (std::size_t row = 0; row < rows; ++row) sum += values[row] * signs[row];
      correlations.push_back(sum / static_cast<double>(rows));
    }
    CHECK(juntas::monomial_correlations(samples, monomials, signs) == correlations);
  }

  const juntas::PackedSamples three_levels(Table{3, {0, 1, 2}}.view());
  CHECK(throws("two-valued", [&] { juntas::monomial_values(three_levels, {0}); }));
  CHECK(throws("column 1", [&] { juntas::monomial_values(three_levels, {1}); }));
  CHECK(throws("2 signs", [&] { juntas::monomial_correlations(three_levels, {}, {1, 1}); }));
  CHECK(throws("+1 or -1", [&] { juntas::monomial_correlations(three_levels, {}, {1, 0, 1}); }));
}
