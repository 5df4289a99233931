// Compares cells, quantiles, duplicate detection, numeric evidence and the selection of k with
// simple reference implementations.
#include <cmath>
#include <map>
#include <numeric>

#include "testing.hpp"

namespace {

using Columns = std::vector<int>;
using Numbers = std::vector<double>;

Table make_uniform_table(std::mt19937& random, std::size_t rows, std::size_t columns,
                         unsigned levels) {
  Table table{rows, std::vector<std::uint8_t>(rows * columns)};
  for (std::uint8_t& value : table.values) value = static_cast<std::uint8_t>(random() % levels);
  return table;
}

// Approximately standard normal, and identical with every standard library.
double draw_normal(std::mt19937& random) {
  double sum = -6;
  for (int term = 0; term < 12; ++term) sum += static_cast<double>(random()) * 0x1p-32;
  return sum;
}

juntas::Evidence assess_subset(const Table& table, const juntas::Target& target,
                               const Columns& columns) {
  juntas::SearchOptions options;
  options.k = static_cast<int>(columns.size());
  return juntas::assess(juntas::PackedSamples(table.view()), target, {columns}, options)[0];
}

void check_cells_match_sorted_map(std::mt19937& random) {
  // Twelve columns of 200 levels have more than 2^64 combinations.
  for (const int width : {0, 1, 3, 12}) {
    const Table table = random_table(random, 1 + random() % 300, 12, 2, width == 12 ? 200 : 5);
    const juntas::PackedSamples samples(table.view());
    Columns columns(width);
    std::iota(columns.begin(), columns.end(), 0);
    juntas::Cells::Levels levels(width, std::vector<std::uint8_t>(table.rows));
    for (const int column : columns) samples.column(column).unpack(levels[column].data());
    std::map<std::vector<std::uint8_t>, std::vector<std::size_t>> rows_by_key;
    for (std::size_t row = 0; row < table.rows; ++row) {
      std::vector<std::uint8_t> key;
      for (const auto& column : levels) key.push_back(column[row]);
      rows_by_key[key].push_back(row);
    }

    const juntas::Cells cells(samples, columns);
    CHECK(cells.size() == rows_by_key.size());
    std::size_t cell = 0;
    for (const auto& [key, rows] : rows_by_key) {
      for (const int column : columns) CHECK(cells.levels()[column][cell] == key[column]);
      for (const std::size_t row : rows) CHECK(cells.of_item()[row] == cell);
      ++cell;
    }
  }
}

void check_bin_edges_are_nearest_to_quantiles(std::mt19937& random) {
  Numbers counts(2 + random() % 40);
  for (double& count : counts) count = random() % 10 ? 1 + random() % 5 : 100;
  const int ranges = 2 + static_cast<int>(random() % 8);
  Numbers cumulative(counts.size());
  std::partial_sum(counts.begin(), counts.end(), cumulative.begin());
  std::vector<std::size_t> nearest;
  for (int range = 1; range < ranges; ++range) {
    const double target_count = range * cumulative.back() / ranges;
    std::size_t best = 0;
    for (std::size_t edge = 0; edge + 1 < counts.size(); ++edge)
      if (std::abs(cumulative[edge] - target_count) <= std::abs(cumulative[best] - target_count))
        best = edge;
    nearest.push_back(best);
  }
  nearest.erase(std::unique(nearest.begin(), nearest.end()), nearest.end());
  CHECK(juntas::quantile_cuts(counts.data(), counts.size(), ranges) == nearest);
}

void check_only_outliers_trigger_normal_scores(std::mt19937& random) {
  Numbers numbers(200);
  for (double& number : numbers) number = std::round(10 * draw_normal(random));
  CHECK(juntas::robust_values(numbers) == numbers);

  numbers[random() % numbers.size()] = -999;
  const Numbers scores = juntas::robust_values(numbers);
  for (std::size_t row = 0; row < numbers.size(); ++row) {
    double mid_rank = 0;
    for (const double other : numbers)
      mid_rank += other == numbers[row] ? 0.5 : other < numbers[row];
    const double cdf = std::erfc(-scores[row] / std::sqrt(2.0)) / 2;
    CHECK(std::abs(cdf - mid_rank / 200) < 1e-5);
  }
}

void check_duplicates_add_no_evidence(std::mt19937& random) {
  const Table table = make_uniform_table(random, 200, 40, 3);
  juntas::Target target, oversampled_target;
  for (std::size_t row = 0; row < table.rows; ++row) target.labels.push_back(random() % 2);
  CHECK(juntas::shares_of_copies(juntas::PackedSamples(table.view()), target).empty());

  std::vector<std::size_t> sources(500);
  Numbers is_original(sources.size());
  for (std::size_t row = 0; row < sources.size(); ++row) {
    is_original[row] = row < table.rows;
    sources[row] = row < table.rows ? row : random() % table.rows;
    oversampled_target.labels.push_back(target.labels[sources[row]]);
  }
  Table oversampled{sources.size(), {}};
  for (std::size_t column = 0; column < table.columns(); ++column)
    for (const std::size_t source : sources) oversampled.values.push_back(table.at(source, column));
  const juntas::PackedSamples samples(oversampled.view());
  CHECK(juntas::shares_of_copies(samples, oversampled_target) == is_original);
  CHECK(std::abs(assess_subset(oversampled, oversampled_target, {3, 8}).log_odds -
                 assess_subset(table, target, {3, 8}).log_odds) < 1e-9);
}

void check_chance_repeats_are_not_duplicates(std::mt19937& random) {
  const Table table = make_uniform_table(random, 500, 5, 2);
  juntas::Target target;
  for (std::size_t row = 0; row < table.rows; ++row)
    target.labels.push_back(table.at(row, 0) ^ table.at(row, 1));
  CHECK(juntas::shares_of_copies(juntas::PackedSamples(table.view()), target).empty());
}

// For a balanced binary target, the evidence from means approximates that from classes.
void check_binary_values_match_two_classes(std::mt19937& random) {
  Table table = make_uniform_table(random, 2000, 30, 2);
  juntas::Target classes, numbers;
  for (std::size_t row = 0; row < table.rows; ++row) {
    const int label = row % 2;
    if (random() % 5 == 0) table.values[row] = table.at(row, 1) ^ label;
    classes.labels.push_back(label);
    numbers.values.push_back(100 + 7 * label);
  }
  const double class_log_odds = assess_subset(table, classes, {0, 1}).log_odds;
  CHECK(class_log_odds > 10);
  CHECK(std::abs(assess_subset(table, numbers, {0, 1}).log_odds - class_log_odds) < 2);
}

void check_mean_and_variance_effects_differ(std::mt19937& random) {
  const Table table = make_uniform_table(random, 2000, 30, 2);
  juntas::Target shifted, scaled;
  for (std::size_t row = 0; row < table.rows; ++row) {
    shifted.values.push_back((table.at(row, 0) ^ table.at(row, 1)) + draw_normal(random));
    scaled.values.push_back((1 + 3 * table.at(row, 0)) * draw_normal(random));
  }
  const juntas::Evidence pair = assess_subset(table, shifted, {0, 1});
  CHECK(pair.beats_chance);
  CHECK(pair.needs_all);
  CHECK(!pair.spread_only);
  CHECK(pair.rows == table.rows);
  const juntas::Evidence triple = assess_subset(table, shifted, {0, 1, 2});
  CHECK(triple.beats_chance);
  CHECK(!triple.needs_all);
  CHECK(!assess_subset(table, shifted, {0, 2}).beats_chance);
  const juntas::Evidence variance_effect = assess_subset(table, scaled, {0});
  CHECK(variance_effect.spread_only);
  CHECK(!variance_effect.beats_chance);
}

void check_planted_size_is_selected(std::mt19937& random, int size, bool is_numeric) {
  const Table table = make_uniform_table(random, 600, 20, 2);
  Columns planted;
  for (int i = 0; i < size; ++i) planted.push_back(5 * i + static_cast<int>(random() % 5));
  juntas::Target target;
  for (std::size_t row = 0; row < table.rows; ++row) {
    int parity = 0;
    for (const int column : planted) parity ^= table.at(row, column);
    if (is_numeric) target.values.push_back(2 * parity + draw_normal(random));
    if (!is_numeric) target.labels.push_back(parity ^ (random() % 10 == 0));
  }
  const juntas::PackedSamples samples(table.view());
  juntas::SearchOptions options;
  if (is_numeric) options.criterion = juntas::Criterion::squared_error_bic;
  const juntas::AutoResult chosen = juntas::search_auto(samples, target, options, 4);
  CHECK(chosen.k == size);
  CHECK(chosen.max_k == 4);
  CHECK(chosen.result.best[0].columns == planted);

  options.k = size;
  const juntas::SearchResult fixed_k = juntas::search(samples, target, options);
  CHECK(chosen.result.best.size() == fixed_k.best.size());
  for (std::size_t rank = 0; rank < fixed_k.best.size(); ++rank) {
    const Columns& columns = fixed_k.best[rank].columns;
    CHECK(chosen.result.best[rank].columns == columns);
    CHECK(chosen.evidence[rank].log_odds == assess_subset(table, target, columns).log_odds);
  }
}

}  // namespace

TEST_CASE("significance equals its definitions") {
  for (int seed = 0; seed < 8; ++seed) {
    INFO(("with seed " + std::to_string(seed)));
    std::mt19937 random(seed);
    check_cells_match_sorted_map(random);
    for (int round = 0; round < 50; ++round) check_bin_edges_are_nearest_to_quantiles(random);
    check_only_outliers_trigger_normal_scores(random);
    check_duplicates_add_no_evidence(random);
    check_chance_repeats_are_not_duplicates(random);
    check_binary_values_match_two_classes(random);
    check_mean_and_variance_effects_differ(random);
    check_planted_size_is_selected(random, seed % 4, seed >= 4);
  }
}
