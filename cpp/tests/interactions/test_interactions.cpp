// Compares the scan for interactions with the same statistic computed row by row without a screen.
#include <cmath>
#include <set>

#include "testing.hpp"

namespace {

using namespace juntas;
using Subsets = std::vector<std::vector<int>>;

double draw_uniform(std::mt19937& random) { return random() / 4294967296.0; }

// Some columns are linked to the previous one, and some have missing values, coded 255.
Table make_linked_table(std::mt19937& random, std::size_t rows, int columns, int min_levels,
                        int max_levels, bool has_missing) {
  Table table = random_table(random, rows, columns, min_levels, max_levels);
  for (int column = 0; column < columns; ++column) {
    const bool is_linked = column > 0 && random() % 4 == 0,
               is_incomplete = has_missing && random() % 8;
    for (std::size_t row = 0; row < rows; ++row) {
      std::uint8_t& value = table.values[column * rows + row];
      value = value % max_levels;
      if (is_linked && random() % 8) value = table.at(row, column - 1);
      if (is_incomplete && random() % 20 == 0) value = 255;
    }
  }
  return table;
}

PackedSamples pack_table(const Table& table) {
  ByteMatrix view = table.view();
  view.missing = 255;
  return PackedSamples(view);
}

// Returns a skewed numeric or an imbalanced binary target, with a main effect and an interaction.
Target make_random_target(std::mt19937& random, const Table& table) {
  Target target;
  const bool is_numeric = random() % 2;
  for (std::size_t row = 0; row < table.rows; ++row) {
    const double mean = table.at(row, 0) % 2 + (table.at(row, 1) + table.at(row, 2)) % 2 / 2.0;
    const double value = mean - std::log(1 - draw_uniform(random));
    is_numeric ? target.values.push_back(value)
               : target.labels.push_back(row < 2 ? static_cast<int>(row) : value > 3);
  }
  return target;
}

std::vector<Lead> run_scan(const PackedSamples& samples, const Target& target,
                           SearchOptions options, std::uint64_t shard_count = 1) {
  ResumableSearch search(samples, {target}, options);
  for (std::uint64_t shard = shard_count; shard-- > 0;) {
    const Place end = shard + 1 == shard_count
                          ? Place{1, 0}
                          : Place{0, search.subsets() * (shard + 1) / shard_count};
    search.run({{0, search.subsets() * shard / shard_count}, end});
  }
  CHECK(search.ranked() == search.subsets());
  return search.findings(0, 1).leads;
}

bool are_equal(const std::vector<Lead>& a, const std::vector<Lead>& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(), [](const Lead& x, const Lead& y) {
    return x.key == y.key && x.columns == y.columns;
  });
}

void test_scan(int seed) {
  INFO(("seed " + std::to_string(seed)));
  std::mt19937 random(seed);
  const int k = 2 + seed % 3, shape = seed / 3 % 4;
  const std::size_t rows = seed % 17 == 16   ? 70'000
                           : seed % 17 == 15 ? 40'000
                                             : 50 + random() % 700;
  const int columns = rows > 1000 ? 7 : k == 2 ? 70 : k == 3 ? 20 : 11;
  const int min_levels = shape == 1 || shape == 2 ? 3 : 2, max_levels = shape == 3 ? 5 : min_levels;
  const Table table =
      make_linked_table(random, rows, columns, min_levels, max_levels, shape == 2 || seed % 5 == 0);
  const PackedSamples samples = pack_table(table);
  InteractionOptions options;
  options.k = k;
  options.only_covariates = true;
  for (int column = 0; column < columns; ++column) options.ordered.push_back(random() % 6);
  const InteractionTest test(samples, make_random_target(random, table), options);
  const Target target = test.screening_target();
  SearchOptions search = test.scan_options();
  search.interaction->max_p = seed % 2 ? 0.03 : 1;
  search.top = seed % 2 ? 100'000 : 5;
  search.counting = Counting::histogram;
  const std::vector<Lead> expected = run_scan(samples, target, search);
  for (const std::string& kernel : available_kernels()) {
    for (const Counting counting : {Counting::planes, Counting::shared_planes, Counting::sparse}) {
      search.kernel = kernel;
      search.counting = counting;
      search.threads = 1 + random() % 3;
      CHECK(are_equal(run_scan(samples, target, search, 1 + random() % 4), expected));
    }
  }
}

// Checks that exactly the requested subsets are listed, and that few others are enumerated.
void test_between(int seed) {
  INFO(("between, seed " + std::to_string(seed)));
  std::mt19937 random(seed);
  SearchOptions options;
  options.k = 2 + seed % 2;
  options.top = kMaxTop;
  const Table table = random_table(random, 40, options.k == 2 ? 300 : 45, 2, 4);
  const PackedSamples samples(table.view());
  Target target;
  for (std::size_t row = 0; row < table.rows; ++row) target.labels.push_back(row % 2);
  std::set<int> these{0}, those{1, 2};
  for (int column = 0; column < samples.columns(); ++column) {
    if (random() % (seed % 3 ? 30 : 3) == 0) these.insert(column);
    if (random() % 4 <= seed % 4u) those.insert(column);
  }
  if (seed % 5 == 0) these.swap(those);
  std::vector<Lead> expected;
  for (const Lead& lead : run_scan(samples, target, options)) {
    const auto count = [&](auto predicate) {
      return std::count_if(lead.columns.begin(), lead.columns.end(), predicate);
    };
    if (count([&](int c) { return these.count(c); }) &&
        count([&](int c) { return those.count(c); }) &&
        count([&](int c) { return these.count(c) || those.count(c); }) == options.k)
      expected.push_back(lead);
  }
  options.between = {{these.begin(), these.end()}, {those.begin(), those.end()}};
  CHECK(are_equal(run_scan(samples, target, options, 1 + random() % 9), expected));
  CHECK(ResumableSearch(samples, {target}, options).subsets() <= 3 * expected.size() / 2);
}

TEST_CASE("interactions() finds a pair among relatives and merges its proxy") {
  std::mt19937 random(1);
  // More columns than rows, in families of five that agree in most columns.
  Table table{300, {}};
  for (int i = 0; i < 300 * 400; ++i)
    table.values.push_back(i % 5 && random() % 4 ? table.values.back() : random() % 3);
  std::copy_n(&table.values[7 * 300], 300, &table.values[8 * 300]);
  Target target;
  for (std::size_t row = 0; row < table.rows; ++row) {
    double value = table.at(row, 7) * table.at(row, 30) + draw_uniform(random);
    for (int column = 100; column < 400; ++column) value += 0.04 * table.at(row, column);
    target.values.push_back(value);
  }
  const PackedSamples samples(table.view());
  InteractionOptions options;
  options.top = 2;
  const InteractionResult result = interactions(samples, target, options);
  const Interaction& best = result.best[0];
  CHECK(best.columns == std::vector<int>{7, 30});
  CHECK(best.is_significant);
  CHECK(best.is_by_product);
  CHECK(0.75 < best.effect_low);
  CHECK(best.effect_low < best.effect_high);
  CHECK(best.effect_high < 1.25);
  CHECK(best.proxies == 1);
  CHECK(best.spans[0] == std::pair(7, 8));
  CHECK(!result.best[1].is_significant);
  CHECK((result.polygenic_share > 0 || result.populations > 0));

  SearchOptions pairs;
  CHECK(interacts(samples, target, Subsets{{7, 30}, {7, 31}}, pairs) ==
        std::vector<bool>{true, false});
  options.k = 7;
  CHECK(throws("2187 cells", [&] { interactions(samples, target, options); }));
}

// Columns 0 and 1 have a large interaction, which masks that of columns 2 and 3.
Target make_masked_target(std::mt19937& random, const Table& table) {
  Target target;
  for (std::size_t row = 0; row < table.rows; ++row)
    target.values.push_back(20 * ((table.at(row, 0) + table.at(row, 1)) % 2) +
                            0.3 * table.at(row, 2) * table.at(row, 3) + draw_uniform(random));
  return target;
}

Table make_uniform_table(std::mt19937& random, std::size_t row_count, std::size_t column_count) {
  Table table{row_count, {}};
  while (table.values.size() < row_count * column_count) table.values.push_back(random() % 3);
  return table;
}

TEST_CASE("a large interaction requests another scan") {
  std::mt19937 random(2);
  const Table table = make_uniform_table(random, 600, 100);
  const PackedSamples samples(table.view());
  const Target target = make_masked_target(random, table);
  const InteractionResult result = interactions(samples, target, {});
  CHECK(result.best[0].columns == std::vector<int>{0, 1});
  CHECK(result.best[1].columns == std::vector<int>{2, 3});
  CHECK(result.best[1].is_significant);
  CHECK(!result.is_rescan_pending);

  InteractionTest test(samples, target, {});
  const std::vector<Lead> leads = run_scan(samples, test.screening_target(), test.scan_options());
  CHECK(test.judge(leads).is_rescan_pending);
}

TEST_CASE("permutations find that copied columns add no tests") {
  std::mt19937 random(4);
  Table table = make_uniform_table(random, 300, 20);
  for (std::size_t i = 4 * table.rows; i < table.values.size(); ++i)
    table.values[i] = table.values[i - 4 * table.rows];
  Target target;
  for (std::size_t row = 0; row < table.rows; ++row) target.values.push_back(draw_uniform(random));
  const PackedSamples samples(table.view());
  InteractionOptions options;
  options.permutations = 199;
  const InteractionResult result = interactions(samples, target, options);
  CHECK(result.permutations == 199);
  CHECK(result.threshold > 10 * kFamilyWiseError / result.subsets);

  for (int a = 0; a < 4; ++a)
    for (int b = 0; b < a; ++b) options.subsets.push_back({b, a});
  CHECK(interactions(samples, target, options).threshold == doctest::Approx(result.threshold));
  options.target_count = 11;
  CHECK(throws("at least 219", [&] { interactions(samples, target, options); }));
}

TEST_CASE("duplicate rows and covariate outliers are excluded") {
  std::mt19937 random(3);
  Table table = make_uniform_table(random, 300, 30);
  InteractionOptions options;
  std::vector<double>& ages = options.covariates.emplace_back();
  Target target;
  for (std::size_t row = 0; row < table.rows; ++row) {
    ages.push_back(30 + 40 * draw_uniform(random));
    target.values.push_back(0.1 * ages.back() + draw_uniform(random));
  }
  for (std::size_t row = 250; row < table.rows; ++row) {
    for (std::size_t column = 0; column < 30; ++column)
      table.values[column * table.rows + row] = table.at(row - 250, column);
    ages[row] = ages[row - 250];
    target.values[row] = target.values[row - 250];
  }
  ages[100] = 999;
  const PackedSamples samples(table.view());
  const InteractionResult result = interactions(samples, target, options);
  REQUIRE(result.duplicate_rows.size() == 50);
  CHECK(result.duplicate_rows[0] == 250);
  REQUIRE(result.outliers.size() == 1);
  CHECK(result.outliers[0].row == 100);
  CHECK(result.best[0].rows == 249);

  const PackedSamples short_table(make_uniform_table(random, 10, 3).view());
  options.background = &short_table;
  CHECK(throws("background has 10 rows", [&] { interactions(samples, target, options); }));
}

}  // namespace

TEST_CASE("the scan for interactions equals brute force") {
  const CaseSampling sampling;
  for (int seed = 0; seed < 60 * sampling.round_count; ++seed) {
    if (sampling.includes(seed)) test_scan(seed);
    if (sampling.includes(seed) && seed % 60 < 12) test_between(seed);
  }
}
