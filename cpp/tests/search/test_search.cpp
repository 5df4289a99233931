// Compares the full ranking with brute force, for every kernel, counting method and thread count.
#include "brute_force.hpp"

namespace {

using juntas::Criterion;

struct Case {
  std::size_t rows;
  int columns, min_levels, max_levels, classes, k;
  std::vector<int> include = {};
};

// Runs random ranges out of order in separate searches, and merges their partial results.
juntas::SearchResult search_in_ranges(std::mt19937& random, const juntas::PackedSamples& samples,
                                      const juntas::Target& target,
                                      const juntas::SearchOptions& options) {
  const int tile_side = static_cast<int>(random() % 3);
  juntas::ResumableSearch full_search(samples, {target}, options, tile_side);
  std::vector<juntas::Place> boundaries = {{0, 0}, {1, 0}};
  for (int i = 0; i < 5; ++i) boundaries.push_back({0, random() % full_search.subsets()});
  std::sort(boundaries.begin(), boundaries.end());
  std::uint64_t ranked = 0;
  for (std::size_t i = 0; i < 6; ++i) {
    const std::size_t index = (5 * i + 2) % 6;
    juntas::ResumableSearch shard(samples, {target}, options, full_search.tile_side());
    shard.run({boundaries[index], boundaries[index + 1]});
    ranked += shard.ranked();
    full_search.absorb(shard.findings(0, 1));
    full_search.offer(shard.findings(0, 1).leads);  // resubmitting must change nothing
  }
  CHECK(ranked == full_search.subsets());
  CHECK(full_search.gaps({{0, 0}, {1, 0}}).empty());
  return full_search.results().front();
}

void check_case(const Case& shape, Criterion criterion, int seed) {
  std::mt19937 random(seed);
  Table table = random_table(random, shape.rows, shape.columns, shape.min_levels, shape.max_levels);
  juntas::SearchOptions options;
  options.k = shape.k;
  options.criterion = criterion;
  options.include = shape.include;
  options.omit_missing = random() % 3 == 0;
  options.rank_by = random() % 3 ? juntas::RankBy::score : juntas::RankBy::gain;
  if (options.omit_missing) add_missing_values(random, table);
  for (const int column : shape.include) table.values[column * table.rows] = 0;  // one complete row
  const juntas::Target target =
      random_target(random, table, shape.classes, needs_values(criterion));
  if (shape.k < 5 && random() % 4 == 0) {
    options.min_distance = 3;
    for (int column = 0; column < shape.columns; ++column)
      options.loci.push_back(static_cast<int>(random() % 30) - 5);
  }
  if (seed % 5 < 2) options.min_rows = 0;
  if (seed % 5 == 2) options.min_rows = shape.rows * (6 + random() % 4) / 10;
  const juntas::PackedSamples samples = pack_with_missing(table);

  const bool scales_with_rows = criterion == Criterion::chi2 || criterion == Criterion::aic ||
                                criterion == Criterion::squared_error_bic;
  const double tolerance = scales_with_rows ? 1e-9 * static_cast<double>(table.rows) : 1e-9;
  BruteForce brute_force(table, target, options);
  const std::vector<BruteForce::ScoredSubset> expected = brute_force.rank(tolerance / 100);
  std::map<std::vector<int>, const BruteForce::ScoredSubset*> by_columns;
  for (const BruteForce::ScoredSubset& scored : expected) by_columns[scored.columns] = &scored;

  // The histogram has no screen. It must match brute force, except in near ties that rounding may
  // reorder. Every other counting method must match the histogram exactly.
  INFO(("seed " + std::to_string(seed)));
  options.top = expected.size() + 1;
  options.counting = juntas::Counting::histogram;
  const juntas::SearchResult all = juntas::search(samples, target, options);
  CHECK(all.min_rows == brute_force.min_rows());
  CHECK((all.subsets == static_cast<double>(expected.size()) || options.min_distance > 0 ||
         all.min_rows > 0));
  CHECK(all.best.size() == expected.size());
  const bool has_exact_ties = target.weights.empty() && criterion <= Criterion::aic;
  for (std::size_t i = 0; i < expected.size() && BruteForce::has_formula(criterion); ++i) {
    const juntas::RankedSubset& actual = all.best[i];
    CHECK(std::abs(actual.score - by_columns.at(actual.columns)->score) < 100 * tolerance);
    CHECK(std::abs(actual.gain - by_columns.at(actual.columns)->gain) < 100 * tolerance);
    const double difference = options.rank_by == juntas::RankBy::gain
                                  ? actual.gain - expected[i].gain
                                  : actual.score - expected[i].score;
    CHECK(std::abs(difference) < 100 * tolerance);
    CHECK((actual.columns == expected[i].columns || !has_exact_ties || i >= 100));
  }

  for (const std::string& kernel : juntas::available_kernels()) {
    for (const auto counting : {juntas::Counting::planes, juntas::Counting::shared_planes,
                                juntas::Counting::sparse, juntas::Counting::automatic}) {
      if (counting == juntas::Counting::sparse && shape.k - shape.include.size() != 2) continue;
      options.kernel = kernel;
      options.counting = counting;
      options.threads = 1 + static_cast<int>(random() % 3);
      options.top = 1 + random() % (random() % 2 ? 8 : 200);
      INFO(("seed " + std::to_string(seed) + ", " + kernel));
      const juntas::SearchResult result = random() % 4
                                              ? juntas::search(samples, target, options)
                                              : search_in_ranges(random, samples, target, options);
      CHECK(result.best.size() == std::min(options.top, expected.size()));
      for (std::size_t i = 0; i < result.best.size(); ++i) {
        CHECK(result.best[i].columns == all.best[i].columns);
        CHECK(result.best[i].score == all.best[i].score);
        CHECK(result.best[i].gain == all.best[i].gain);
      }
    }
  }
}

// Columns with too few complete rows must affect neither the results nor the permutation p-values.
void check_min_rows_with_permutations(Criterion criterion) {
  std::mt19937 random(1);
  Table table = random_table(random, 250, 12, 2, 3);
  for (std::uint8_t& value : table.values) value = random() % 20 ? value % 4 : kMissing;
  const Table full = table;
  juntas::Target target;
  for (std::size_t row = 0; row < table.rows; ++row)
    needs_values(criterion) ? target.values.push_back(uniform(random))
                            : target.labels.push_back(random() % 2);
  for (std::size_t entry = 0; entry < 6 * table.rows; ++entry)
    table.values.push_back(entry % table.rows < 12 ? random() % 3 : kMissing);

  juntas::SearchOptions options;
  options.criterion = criterion;
  options.omit_missing = true;
  options.permutations = 30;
  INFO((juntas::traits_of(criterion).name));
  const juntas::SearchResult actual = juntas::search(pack_with_missing(table), target, options);
  options.min_rows = 0;
  const juntas::SearchResult expected = juntas::search(pack_with_missing(full), target, options);
  CHECK(actual.best.size() == expected.best.size());
  for (std::size_t i = 0; i < actual.best.size(); ++i) {
    CHECK(actual.best[i].columns == expected.best[i].columns);
    CHECK(actual.best[i].p_value == expected.best[i].p_value);
  }

  options.include = {0, 12};
  options.min_rows = 13;
  CHECK(juntas::search(pack_with_missing(table), target, options).best.empty());
}

TEST_CASE("bad arguments") {
  const juntas::PackedSamples samples(Table{2, {0, 1, 0, 1, 1, 1}}.view());
  const auto rejects = [&](const char* message_part, const juntas::Target& target,
                           auto modify_options) {
    juntas::SearchOptions options;
    modify_options(options);
    return throws(message_part, [&] { juntas::search(samples, target, options); });
  };
  const juntas::Target valid_target{{0, 1}};
  CHECK(rejects("k=-1", valid_target, [](auto& o) { o.k = -1; }));
  CHECK(rejects("k=4", valid_target, [](auto& o) { o.k = 4; }));
  CHECK(rejects("top", valid_target, [](auto& o) { o.top = 0; }));
  CHECK(rejects("column 3", valid_target, [](auto& o) { o.include = {3}; }));
  CHECK(rejects("twice", valid_target, [](auto& o) { o.include = {1, 1}; }));
  CHECK(rejects("more than k=2", valid_target, [](auto& o) { o.include = {0, 1, 2}; }));
  CHECK(rejects("threads=-1", valid_target, [](auto& o) { o.threads = -1; }));
  CHECK(rejects("kernel=mmx", valid_target, [](auto& o) { o.kernel = "mmx"; }));
  CHECK(rejects("needs values", valid_target,
                [](auto& o) { o.criterion = Criterion::squared_error; }));
  const auto unchanged = [](auto&) {};
  CHECK(rejects("3 labels for 2 rows", {{0, 1, 0}}, unchanged));
  CHECK(rejects("one class", {{5, 5}}, unchanged));
  CHECK(rejects("one class", {{0, 1}, {}, {1, 0}}, unchanged));
  CHECK(rejects("negative", {{0, 1}, {}, {2, -1}}, unchanged));
  CHECK(rejects("1 weights for 2 rows", {{0, 1}, {}, {1}}, unchanged));
  CHECK(rejects("needs labels", {{}, {0, 1}}, unchanged));
  CHECK(rejects("constant", {{}, {1, 1}}, unchanged));
  CHECK(rejects("not a number", {{}, {1, NAN}}, unchanged));
}

}  // namespace

TEST_CASE("every counting method equals brute force") {
  const Case cases[] = {
      // rows, columns, min_levels, max_levels, classes, k, include
      {2, 5, 1, 2, 2, 2},
      {15, 34, 2, 2, 2, 3},
      {16, 33, 3, 3, 2, 3},
      {17, 32, 1, 4, 3, 2},
      {63, 70, 2, 3, 2, 2},
      {64, 14, 4, 4, 2, 4},
      {65, 11, 2, 2, 2, 6},
      {249, 45, 1, 6, 5, 2},
      {300, 90, 1, 30, 2, 1},
      {500, 12, 2, 30, 3, 3},
      {600, 5, 100, 256, 40, 2},
      {100, 25, 3, 3, 2, 24},  // far more cells than rows
      {200, 36, 2, 3, 2, 4, {35, 3}},
      {200, 9, 2, 5, 3, 2, {4}},
      {200, 9, 2, 5, 3, 2, {4, 1}},
      {40, 150, 2, 2, 2, 2},   // several tiles
      {30, 35, 11, 11, 2, 3},  // several tiles per prefix
      {3000, 16, 3, 3, 2, 3},
      {65535, 5, 1, 3, 2, 3},   // maximum rows for 16-bit counts, in several panels
      {65536, 5, 2, 3, 3, 2},   // minimum rows for 32-bit counts
      {200000, 4, 1, 2, 2, 3},  // more than 65,535 rows in a cell
  };
  const CaseSampling sampling;
  for (int round = 0, seed = 0; round < sampling.round_count; ++round)
    for (const Case& shape : cases)
      for (const Criterion criterion : juntas::criteria()) {
        if (sampling.includes(seed)) check_case(shape, criterion, seed);
        ++seed;
      }
  for (const Criterion criterion : juntas::criteria()) check_min_rows_with_permutations(criterion);
}
