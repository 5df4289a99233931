// Tests that input just beyond each limit is rejected from its size alone.
#include <numeric>

#include "testing.hpp"

using juntas::PackedSamples;

namespace {

TEST_CASE("table limits") {
  const std::uint8_t byte = 0;  // zero strides make this a table of any size
  CHECK(throws("limit", [&] { PackedSamples({&byte, juntas::kMaxRows + 1, 1, 0, 0}); }));
  CHECK(throws("limit", [&] { PackedSamples({&byte, 1, juntas::kMaxColumns + 1, 0, 0}); }));
  CHECK(throws("limit", [] { juntas::Variables(juntas::kMaxRows + 1); }));
  CHECK(PackedSamples(juntas::kMaxRows).rows() == juntas::kMaxRows);
}

TEST_CASE("search limits") {
  std::mt19937 random(4);
  const PackedSamples samples(random_table(random, juntas::kMaxClasses + 1, 70, 2, 2).view());
  std::vector<std::int32_t> labels(samples.rows());
  const auto rejects = [&](const char* message_part, auto modify_options) {
    juntas::SearchOptions options;
    options.k = 1;
    modify_options(options);
    return throws(message_part, [&] { juntas::search(samples, {labels}, options); });
  };
  std::iota(labels.begin(), labels.end(), 0);
  CHECK(rejects("classes", [](auto&) {}));
  labels.back() = 0;
  CHECK(!rejects("", [](auto&) {}));

  for (std::int32_t& label : labels) label %= 2;
  CHECK(rejects("k=71", [](auto& o) { o.k = 71; }));
  CHECK(rejects("subsets", [](auto& o) { o.k = 26; }));  // 1.1e19 subsets
  CHECK(rejects("top", [](auto& o) { o.k = 5, o.top = juntas::kMaxTop + 1; }));
  CHECK(rejects("permutations", [](auto& o) { o.permutations = juntas::kMaxPermutations + 1; }));
}

TEST_CASE("term limit") {
  std::mt19937 random(5);
  const juntas::Variables variables(PackedSamples(random_table(random, 2, 31, 2, 2).view()));
  CHECK(juntas::count_terms(variables, 31) == juntas::kMaxTerms + 1.0);
  CHECK(throws("limit", [&] { juntas::all_terms(variables, 31); }));
  CHECK(throws<std::bad_alloc>("", [] { juntas::Matrix(SIZE_MAX / 2, 3); }));
}

}  // namespace
