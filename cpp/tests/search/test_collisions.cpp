// Tests the collision search and its guarantee. No check depends on the machine's speed.
#include <bitset>
#include <cmath>
#include <numeric>

#include "search/parity/parity_finder.hpp"
#include "search/strategy/strategy.hpp"
#include "testing.hpp"

namespace {

using namespace juntas::detail;

std::size_t count_set_bits(std::uint64_t word) { return std::bitset<64>(word).count(); }

void check_kernel(const CollisionRoutines& routines) {
  std::mt19937_64 random(0);
  std::vector<std::uint64_t> left(300), right(300);
  for (auto* words : {&left, &right}) std::generate(words->begin(), words->end(), std::ref(random));
  for (std::uint32_t right_count = 0; right_count < 140; ++right_count) {
    const std::uint32_t left_count = right_count % 11,
                        max_differences = right_count % 7 == 0 ? 64 : 28;
    std::vector<Match> out(left_count * right_count + 1);
    out.resize(routines.match_words(
        {&left[1], &right[1], left_count, right_count, max_differences, out.data()}));
    std::multiset<std::pair<std::uint32_t, std::uint32_t>> actual, expected;
    for (const Match& match : out) actual.insert({match.left, match.right});
    for (std::uint32_t l = 0; l < left_count; ++l)
      for (std::uint32_t r = 0; r < right_count; ++r)
        if (count_set_bits(left[1 + l] ^ right[1 + r]) <= max_differences) expected.insert({l, r});
    CHECK(actual == expected);
  }
  const std::uint64_t* const vectors[] = {&left[0], &left[1], &right[3]};
  for (std::size_t word_count = 0, expected = 0; word_count < 290; ++word_count) {
    CHECK(routines.count_parity(vectors, 3, word_count) == expected);
    expected +=
        count_set_bits(vectors[0][word_count] ^ vectors[1][word_count] ^ vectors[2][word_count]);
  }
}

enum Kind {
  kUniform,
  kSkewed,
  kCorrelated,
  kWeighted,
  kRareClass,
  kThreeClasses,
  kNumeric,
  kIncluded
};

// A table whose target is a parity of random columns with a random sign, with errors on a fraction
// `noise` of the weight.
struct PlantedParity {
  PlantedParity(Kind kind, int k, double noise, int seed, std::size_t rows = 400, int columns = 48)
      : table{rows, {}} {
    std::mt19937 random(seed);
    const auto draw_bernoulli = [&](double probability) {
      return random() < probability * 4294967296.0;
    };
    std::vector<int> order(columns);
    std::iota(order.begin(), order.end(), 0);
    for (int i = 1; i < columns; ++i) std::swap(order[i], order[random() % (i + 1)]);
    parity.assign(order.begin(), order.begin() + k);
    for (int c = 0; c < columns; ++c) {
      const double one_probability = kind == kRareClass ? 0.04
                                     : kind == kSkewed  ? 0.08 + 0.1 * (c % 4)
                                                        : 0.5;
      const bool is_correlated = kind == kCorrelated && c % 4 > 0;
      const bool is_constant = kind == kCorrelated && c == order.back();
      for (std::size_t row = 0; row < rows; ++row)
        table.values.push_back(is_constant     ? 0
                               : is_correlated ? table.at(row, c - 1) ^ draw_bernoulli(0.15)
                                               : draw_bernoulli(one_probability));
    }
    const int sign = random() % 2;
    double remaining_error_weight =
        noise * static_cast<double>(kind == kWeighted ? 3 * rows : rows);
    for (std::size_t row = 0; row < rows; ++row) {
      int label = sign;
      for (const int column : parity) label ^= table.at(row, column);
      // Put the errors where they are hardest to detect: on heavy rows or the majority class.
      const double weight = kind == kWeighted ? 1 + 4 * (row % 2) : 1;
      const bool may_flip = kind == kWeighted ? row % 2 : kind != kRareClass || label != sign;
      if (may_flip && (remaining_error_weight -= weight) >= 0) label ^= 1;
      if (kind == kWeighted) target.weights.push_back(weight);
      if (kind == kNumeric)
        target.values.push_back(label ? 1e3 : -1);
      else
        target.labels.push_back(kind == kThreeClasses && label ? 1 + random() % 2 : label);
    }
    options.k = k;
    options.threads = 1;
    if (kind == kNumeric) options.criterion = juntas::Criterion::squared_error;
    if (kind == kIncluded) {
      options.include = {parity.back(), order.back()};
      ++options.k;
      parity.pop_back();
    }
    std::sort(parity.begin(), parity.end());
  }

  Table table;
  juntas::Target target;
  juntas::SearchOptions options;
  Subset parity;  // its free columns
};

// The objects needed to run rounds on a PlantedParity.
struct RoundInputs {
  RoundInputs(const PlantedParity& planted, double noise)
      : samples(planted.table.view()),
        problem(samples, planted.options),
        target(planted.target, samples.rows()),
        splits(problem, target, find_kernel("")),
        plan(plan_rounds(splits, problem.k, 1e9, 1, kReferenceComparisonCycles, noise)) {}

  const juntas::PackedSamples samples;
  const Problem problem;
  const EncodedTarget target;
  const Splits splits;
  const Plan plan;
};

// Over many tables, the miss rate must not exceed the guaranteed 1%. The number of rounds until
// success tests more precisely that the predicted success probability is neither too high nor
// needlessly low.
void check_calibration(Kind kind, int k, double noise, int seed_count) {
  INFO(("kind " + std::to_string(kind) + ", k " + std::to_string(k)));
  struct Stop {};
  int miss_count = 0;
  double hazard = 0;
  for (int seed = 0; seed < seed_count; ++seed) {
    const PlantedParity planted(kind, k, noise, seed);
    const RoundInputs inputs(planted, noise);
    CHECK(inputs.plan.noise == noise);
    ParityFinder parities(inputs.problem, inputs.splits, inputs.plan, find_kernel(""), 16);
    bool is_found = false;
    parities.on_retained = [&](const Subset& subset) { is_found |= subset == planted.parity; };
    parities.on_rounds = [&](std::uint64_t) {
      hazard += inputs.plan.compute_success_probability(noise);
      if (is_found) throw Stop();
    };
    try {
      parities.run(seed, inputs.plan.count_required_rounds(noise), {1, {}});
      ++miss_count;
    } catch (const Stop&) {
    }
  }
  // Each limit is at least three standard deviations from the expected value.
  CHECK(miss_count <= 0.01 * seed_count + 0.35 * std::sqrt(seed_count) + 1);
  const double ratio = hazard / (seed_count - miss_count), tolerance = 3.3 / std::sqrt(seed_count);
  CHECK(ratio < 1 + tolerance);
  if (kind <= kWeighted) CHECK(ratio > 0.9 - tolerance);
}

TEST_CASE("parities are the same for every kernel and thread count") {
  const PlantedParity planted(kSkewed, 5, 0.1, 0, 333);
  const RoundInputs inputs(planted, 0.1);
  std::set<std::vector<Subset>> results;
  for (const std::string& kernel : juntas::available_kernels())
    for (const int threads : {1, 3}) {
      ParityFinder parities(inputs.problem, inputs.splits, inputs.plan, find_kernel(kernel.c_str()),
                            50);
      parities.run_with_cycle_limit(7, 300, {threads, {}});
      results.insert(parities.get_best(50));
    }
  CHECK(results.size() == 1);
  CHECK(results.begin()->size() == 50);
  CHECK(results.begin()->front() == planted.parity);
}

// The guarantee also transfers to a copy of the search through add_hazards().
TEST_CASE("collide finds the parity and reports its guarantee") {
  PlantedParity planted(kUniform, 6, 0.1, 0, 600, 70);
  planted.options.threads = 3;
  const juntas::PackedSamples samples(planted.table.view());
  juntas::ResumableSearch search(samples, {planted.target}, planted.options);
  juntas::ResumableSearch copy(samples, {planted.target}, planted.options);
  CHECK(!search.results()[0].noise_ruled_out);
  for (int stream = 0; search.results()[0].noise_ruled_out.value_or(0) < 0.15; ++stream)
    copy.add_hazards(search.collide(0.02 * (stream + 1), stream));
  CHECK(search.results()[0].best.at(0).columns == planted.parity);
  CHECK(copy.results()[0].noise_ruled_out == search.results()[0].noise_ruled_out);
  CHECK(throws("hazards", [&] { copy.add_hazards({{1.0}}); }));
  CHECK(throws<juntas::Cancelled>(
      "", [&] { search.collide(1e4, 99, 1, [](double, double) { return false; }); }));

  // collide() returns early once the maximum noise rate is ruled out.
  planted.options.k = 2;
  juntas::ResumableSearch pairs(samples, {planted.target}, planted.options);
  pairs.collide(1e6, 0);
  CHECK(pairs.results()[0].noise_ruled_out == 0.4);
}

// If every column equals the label, every pair of halves matches, and a round would take hours.
TEST_CASE("max_time interrupts a round with full buckets") {
  Table table{64, {}};
  juntas::Target target;
  for (int i = 0; i < 64 * 300; ++i) table.values.push_back(i % 2);
  for (int row = 0; row < 64; ++row) target.labels.push_back(row % 2);
  const juntas::PackedSamples samples(table.view());
  juntas::SearchOptions options;
  options.k = 7;
  options.max_time = 0.05;
  CHECK(juntas::search(samples, target, options).best.at(0).columns.size() == 7);
}

// Within the budget of a search of triples, it finds a parity of four columns and extends it to the
// junta.
TEST_CASE("deeper_subsets extends a parity to its junta") {
  PlantedParity planted(kUniform, 4, 0, 1, 1500, 150);
  Subset junta = planted.parity;
  int other = 0;
  while (std::count(junta.begin(), junta.end(), other)) ++other;
  junta.insert(std::lower_bound(junta.begin(), junta.end(), other), other);
  for (std::size_t row = 0; row < planted.table.rows; ++row)
    planted.target.labels[row] &= planted.table.at(row, other);
  const juntas::PackedSamples samples(planted.table.view());
  const auto find_larger_subsets = [&] {
    return deeper_subsets(samples, planted.target, planted.options, 3);
  };
  const std::vector<Subset> actual = find_larger_subsets();
  CHECK(std::count(actual.begin(), actual.end(), junta) == 1);
  planted.options.threads = 3;
  planted.options.kernel = juntas::available_kernels().back();
  CHECK(find_larger_subsets() == actual);
  CHECK(deeper_subsets(samples, planted.target, planted.options, 3, 1, 1e6).empty());
}

// With 6,000 columns, the budget covers pairs but not triples.
TEST_CASE("search_auto selects a k beyond the exhaustive search") {
  const PlantedParity planted(kUniform, 3, 0, 2, 500, 6000);
  const juntas::PackedSamples samples(planted.table.view());
  const juntas::AutoResult chosen = search_auto(samples, planted.target, planted.options);
  CHECK(chosen.k == 3);
  CHECK(chosen.max_k == 2);
  CHECK(chosen.result.coverage < 1);
  CHECK(chosen.result.best.at(0).columns == planted.parity);
  CHECK(chosen.evidence[0].beats_chance);
}

}  // namespace

TEST_CASE("collisions find parities at the guaranteed rate") {
  const int seed_count = 3 * CaseSampling().percent;
  for (const std::string& kernel : juntas::available_kernels())
    check_kernel(find_kernel(kernel.c_str()).collisions);
  for (const int k : {2, 3, 4, 5}) check_calibration(kUniform, k, 0.2, seed_count);
  for (const Kind kind : {kSkewed, kCorrelated, kWeighted, kThreeClasses, kNumeric, kIncluded})
    check_calibration(kind, 4, 0.2, seed_count);
  check_calibration(kRareClass, 4, 0.02, seed_count);
}
