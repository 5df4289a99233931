// Compares batching and pruning with the histogram, which test_search.cpp compares with brute
// force.
#include "testing.hpp"

namespace {

using juntas::Criterion;

struct Case {
  std::size_t rows;
  int columns, min_levels, max_levels, k;
  std::vector<int> include = {};
};

// Returns labels that are a function of up to k columns with 0% to 30% noise, or pure noise.
juntas::Target make_planted_target(std::mt19937& random, const Table& table, int k, int classes) {
  std::vector<std::size_t> columns(random() % 4 ? k - random() % 2 : 0);
  for (std::size_t& column : columns) column = random() % table.columns();
  const unsigned percents[] = {0, 2, 6, 30}, noise = columns.empty() ? 100 : percents[random() % 4];
  juntas::Target target;
  for (std::size_t row = 0; row < table.rows; ++row) {
    std::size_t label = 0;
    for (const std::size_t column : columns) label += table.at(row, column);
    if (random() % 100 < noise) label = random();
    target.labels.push_back(static_cast<int>((row < 2 ? row : label) % classes));
  }
  return target;
}

// Near duplicates of six columns make many subsets score almost as well as the best.
void make_near_duplicate_columns(std::mt19937& random, Table& table) {
  for (std::size_t column = 6; column < table.columns(); ++column) {
    const std::size_t original = random() % 6;
    for (std::size_t row = 0; row < table.rows; ++row)
      table.values[column * table.rows + row] =
          table.at(random() % 50 ? row : random() % table.rows, original);
  }
}

void check_case(const Case& shape, Criterion criterion, int seed) {
  std::mt19937 random(seed);
  Table table = random_table(random, shape.rows, shape.columns, shape.min_levels, shape.max_levels);
  if (random() % 2) make_near_duplicate_columns(random, table);
  const bool prunes = criterion == Criterion::error;
  juntas::SearchOptions options;
  options.k = shape.k;
  options.criterion = criterion;
  options.include = shape.include;
  options.top = random() % 2 ? 1 : 2 + random() % 20;
  options.permutations = random() % 2 ? 0 : 2 + random() % 3;
  options.omit_missing = criterion == Criterion::aic && shape.include.empty() && random() % 2;
  juntas::ByteMatrix matrix = table.view();
  if (options.omit_missing) matrix.missing = table.at(0, 0);
  const juntas::PackedSamples samples(matrix);
  std::vector<juntas::Target> targets(3 + random() % (shape.rows < 500 ? 10 : 1));
  for (juntas::Target& target : targets)
    target = make_planted_target(random, table, shape.k, prunes && random() % 4 == 0 ? 3 : 2);

  options.counting = juntas::Counting::histogram;
  const auto expected = juntas::search_many(samples, targets, options);
  options.counting = juntas::Counting::shared_planes;
  for (const std::string& kernel : juntas::available_kernels()) {
    INFO(("seed " + std::to_string(seed) + ", " + kernel));
    options.kernel = kernel;
    options.threads = 1 + static_cast<int>(random() % 3);
    const auto results = juntas::search_many(samples, targets, options);
    for (std::size_t t = 0; t < targets.size(); ++t) {
      CHECK(results[t].best.size() == expected[t].best.size());
      for (std::size_t i = 0; i < expected[t].best.size(); ++i) {
        const juntas::RankedSubset &actual_subset = results[t].best[i],
                                   &expected_subset = expected[t].best[i];
        CHECK(actual_subset.columns == expected_subset.columns);
        CHECK(actual_subset.score == expected_subset.score);
        CHECK(actual_subset.p_value == expected_subset.p_value);
      }
    }
  }
}

}  // namespace

TEST_CASE("shared counts change no result") {
  const Case cases[] = {
      // rows, columns, min_levels, max_levels, k, include
      {200, 150, 2, 2, 2},      {300, 70, 3, 3, 2},  {400, 36, 2, 2, 3},
      {1500, 36, 3, 3, 3},      {1500, 34, 2, 4, 3}, {2000, 18, 2, 2, 4},
      {1500, 35, 2, 3, 3, {4}}, {40000, 8, 2, 2, 3}, {70000, 7, 2, 3, 3},
  };
  const Criterion criteria[] = {Criterion::error, Criterion::error, Criterion::error,
                                Criterion::aic,   Criterion::aic,   Criterion::mutual_info,
                                Criterion::chi2};
  const CaseSampling sampling;
  for (int round = 0, seed = 0; round < sampling.round_count; ++round)
    for (const Case& shape : cases)
      for (const Criterion criterion : criteria)
        if (sampling.includes(++seed)) check_case(shape, criterion, seed);
}
