#include <cmath>
#include <map>

#include "testing.hpp"

namespace {

using juntas::LevelMatrix;

LevelMatrix draw_levels(std::mt19937& random, std::size_t rows, int k, int level_count) {
  LevelMatrix levels{rows};
  for (int column = 0; column < k; ++column)
    for (std::int16_t& level : levels.columns.emplace_back(rows))
      level = static_cast<std::int16_t>(random() % level_count);
  return levels;
}

std::vector<double> sum_levels(const LevelMatrix& levels) {
  std::vector<double> sums(levels.item_count);
  for (const auto& column : levels.columns)
    for (std::size_t row = 0; row < sums.size(); ++row) sums[row] += column[row];
  return sums;
}

// The mean of `values` over the rows at the smallest Hamming distance from one query.
double compute_nearest_mean(const LevelMatrix& rows, const std::vector<double>& values,
                            const LevelMatrix& queries, std::size_t query) {
  std::map<int, std::pair<double, double>> sums_by_distance;
  for (std::size_t row = 0; row < rows.item_count; ++row) {
    int distance = 0;
    for (std::size_t column = 0; column < rows.columns.size(); ++column)
      distance += rows.columns[column][row] != queries.columns[column][query];
    sums_by_distance[distance].first += values[row];
    sums_by_distance[distance].second += 1;
  }
  const auto [sum, count] = sums_by_distance.begin()->second;
  return sum / count;
}

// Three binary columns with five rows in each cell, labelled by the AND of the first and the last.
struct Conjunction {
  LevelMatrix rows{40, {{}, {}, {}}};
  juntas::Target target;

  Conjunction() {
    for (int row = 0; row < 40; ++row) {
      for (int column = 0; column < 3; ++column)
        rows.columns[column].push_back(static_cast<std::int16_t>(row >> column & 1));
      target.labels.push_back(row % 8 == 5 || row % 8 == 7);
    }
  }
};

}  // namespace

TEST_CASE("an unseen cell of a smooth target gets the mean of its nearest cells") {
  // Few cells are compared pairwise, and many are grouped by their shared columns.
  for (const auto& [row_count, k] : {std::pair(150, 5), {1500, 5}, {3000, 7}}) {
    std::mt19937 random(k);
    const LevelMatrix rows = draw_levels(random, row_count, k, 4);
    const LevelMatrix queries = draw_levels(random, 1000, k, 5);
    const std::vector<double> values = sum_levels(rows);
    const juntas::MeanTable table = juntas::fit_mean_table(rows, {{}, values});
    REQUIRE(table.uses_votes);
    const std::vector<double> means = juntas::predict_means(table, queries);
    for (std::size_t query = 0; query < means.size(); ++query)
      CHECK(means[query] == doctest::Approx(compute_nearest_mean(rows, values, queries, query)));
  }
}

TEST_CASE("an unseen cell of a parity gets the largest class") {
  const std::uint8_t bytes[] = {0, 0, 0, 1, 1, 0, 1, 1, 1, 0};
  const LevelMatrix rows =
      juntas::select_levels(juntas::ByteMatrix::row_major(bytes, 5, 2), {0, 1});
  const juntas::ClassTable table = juntas::fit_class_table(rows, {{0, 1, 1, 0, 1}}, 2);
  CHECK(!table.uses_votes);
  const LevelMatrix queries{2, {{0, 256}, {0, 0}}};
  CHECK(juntas::predict_classes(table, queries) == std::vector<std::int32_t>{0, 1});
  const std::vector<double> probabilities = juntas::predict_probabilities(table, queries);
  CHECK(probabilities[0] == doctest::Approx(0.7));
  CHECK(probabilities[3] == doctest::Approx(0.6));
}

TEST_CASE("rules and ablation omit an irrelevant column") {
  const auto [rows, target] = Conjunction();
  const juntas::ClassTable table = juntas::fit_class_table(rows, target, 2);
  const std::vector<juntas::Rule> rules =
      juntas::make_rules(table.cells.levels, std::vector<double>(8, 5),
                         {table.predictions.begin(), table.predictions.end()}, {2, 2, 2});
  REQUIRE(rules.size() == 2);
  REQUIRE(rules[0].conditions.size() == 2);
  CHECK(rules[0].outcome == 1);
  CHECK(rules[0].conditions[1].column == 2);
  CHECK(rules[0].conditions[1].levels == std::vector{1});
  CHECK(rules[1].conditions.empty());

  const juntas::Ablation ablation = juntas::compute_ablation(table.cells);
  CHECK(ablation.order == std::vector{0, 2, 1});
  CHECK(ablation.errors[1] == doctest::Approx(0.25));
  CHECK(ablation.errors[2] == doctest::Approx(0));
  CHECK(ablation.balanced_errors[0] == doctest::Approx(0.5));
}

TEST_CASE("the error bounds match their closed forms") {
  for (const double rows : {10.0, 1e4, 1e15}) {
    CHECK(juntas::compute_error_upper_bound(rows, 0, 3, 0.05) /
              -std::expm1((std::log(0.05) - 3) / rows) ==
          doctest::Approx(1).epsilon(1e-9));
    CHECK(juntas::compute_error_lower_bound(rows, 1, 0.05) / -std::expm1(std::log(0.95) / rows) ==
          doctest::Approx(1).epsilon(1e-9));
  }
  CHECK(juntas::compute_error_upper_bound(100, 10, INFINITY, 0.05) == 1);
}

TEST_CASE("invalid arguments are rejected") {
  const Conjunction data;
  const juntas::ClassTable table = juntas::fit_class_table(data.rows, data.target, 2);
  CHECK(throws("the label 1", [&] { juntas::fit_class_table(data.rows, data.target, 1); }));
  CHECK(throws("expected 40", [&] { juntas::fit_mean_table(data.rows, data.target); }));
  CHECK(throws("expected 3", [&] { juntas::predict_classes(table, {1, {{0}}}); }));
  CHECK(throws("the level 2", [] { juntas::make_rules({1, {{2}}}, {1}, {0}, {2}); }));
  CHECK(throws("delta=1", [] { juntas::compute_error_lower_bound(10, 1, 1); }));
}
