// Compares sparse counting with the histogram, on tables too large for brute force.
#include "random_problems.hpp"

namespace {

using juntas::Criterion;

struct Case {
  std::size_t rows;
  int columns, tile_side;
  std::vector<int> include = {};
};

// Most alleles are rare, and half of the columns have missing calls. Those columns sort first, so
// the right side of some tiles is the sparser one. One column is entirely missing, which fills
// every chunk.
Table make_genotypes(std::mt19937& random, const Case& shape) {
  Table table{shape.rows, {}};
  for (int column = 0; column < shape.columns; ++column) {
    const double frequency = 0.002 * std::pow(250, uniform(random));
    const unsigned missing_per_1024 = column == 1 ? 1024 : column % 2 * 10;
    for (std::size_t row = 0; row < shape.rows; ++row) {
      const auto bits = random();
      const int call = (bits % 1024 < 1024 * frequency) + (bits / 1024 % 1024 < 1024 * frequency);
      table.values.push_back(bits >> 22 < missing_per_1024 ? kMissing
                                                           : static_cast<std::uint8_t>(call));
    }
  }
  return table;
}

void check_kernels(const juntas::PackedSamples& samples, const juntas::Target& target,
                   juntas::SearchOptions options, int tile_side, int seed) {
  const auto search = [&](juntas::Counting counting) {
    options.counting = counting;
    options.threads = 1 + seed / 2 % 3;
    juntas::ResumableSearch resumable(samples, {target}, options, tile_side);
    resumable.run({{0, 0}, {resumable.passes(), 0}});
    return resumable.results().front().best;
  };
  const auto expected = search(juntas::Counting::histogram);
  for (const std::string& kernel : juntas::available_kernels()) {
    INFO(("seed " + std::to_string(seed) + ", " + kernel));
    options.kernel = kernel;
    const auto actual = search(juntas::Counting::sparse);
    CHECK(actual.size() == options.top);
    CHECK(expected.size() == options.top);
    for (std::size_t i = 0; i < actual.size(); ++i) {
      CHECK(actual[i].columns == expected[i].columns);
      CHECK(actual[i].score == expected[i].score);
      CHECK(actual[i].p_value == expected[i].p_value);
    }
  }
}

void check_case(const Case& shape, Criterion criterion, int seed) {
  std::mt19937 random(seed);
  const Table table = make_genotypes(random, shape);
  const juntas::PackedSamples samples = pack_with_missing(table);
  juntas::SearchOptions options;
  options.k = 2 + static_cast<int>(shape.include.size());
  options.include = shape.include;
  options.criterion = criterion;
  options.top = shape.rows > 100000 ? 5 : 100;
  options.omit_missing = seed % 3 == 0 && shape.rows < 100000;
  options.rank_by = seed % 4 == 1 ? juntas::RankBy::gain : juntas::RankBy::score;
  options.permutations = criterion == Criterion::aic && shape.rows < 10000 ? 2 : 0;
  juntas::Target target = random_target(random, table, 2, needs_values(criterion));
  if (options.permutations > 0) target.weights.clear();  // so that the permutations are batched
  check_kernels(samples, target, options, shape.tile_side, seed);
}

// The interaction scan sums each slice's values in addition to counting its rows.
void check_interactions(const Case& shape, int seed) {
  std::mt19937 random(seed);
  const juntas::PackedSamples samples = pack_with_missing(make_genotypes(random, shape));
  juntas::Target target;
  for (std::size_t row = 0; row < shape.rows; ++row)
    seed % 2 ? target.values.push_back(uniform(random)) : target.labels.push_back(random() % 2);
  juntas::InteractionOptions options;
  options.only_covariates = true;
  const juntas::InteractionTest test(samples, target, options);
  juntas::SearchOptions scan = test.scan_options();
  scan.top = 50;
  scan.interaction->max_p = 1;
  check_kernels(samples, test.screening_target(), scan, shape.tile_side, seed);
}

}  // namespace

TEST_CASE("the sparse count equals the dense count") {
  const Case cases[] = {
      // rows, columns, tile_side, include
      {250, 500, 20},      // two strips, one of which a diagonal tile skips
      {9000, 100, 3},      // several chunks
      {3000, 70, 2, {4}},  // several cells
      {40000, 40, 3},      // too many rows for a single difference channel
      {70000, 36, 0},      // 32-bit counts
  };
  const CaseSampling sampling;
  for (int round = 0, seed = 0; round < sampling.round_count; ++round)
    for (const Case& shape : cases) {
      for (const Criterion criterion :
           {Criterion::error, Criterion::aic, Criterion::chi2, Criterion::squared_error})
        if (sampling.includes(++seed)) check_case(shape, criterion, seed);
      if (sampling.includes(++seed)) check_interactions(shape, seed);
    }
  // RowMajorCache cannot keep this many rows resident, so threads lease its groups per tile.
  if (sampling.percent == 100) check_case({1'050'000, 34, 1}, Criterion::aic, 4);
}
