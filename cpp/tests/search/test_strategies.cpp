// Tests the beam search and the time budget. No check depends on the machine's speed.
#include "random_problems.hpp"
#include "search/strategy/strategy.hpp"

namespace {

using namespace juntas::detail;
using juntas::Criterion;

const std::vector<int> kPlanted = {9, 17, 40, 55, 71};

// Columns 71 and 40 have no marginal effect, and matter only where column 55 is 1.
juntas::Target plant_hidden_pair(std::mt19937& random, Table& table) {
  for (std::uint8_t& value : table.values) value = random() % 2;
  juntas::Target target;
  for (std::size_t row = 0; row < table.rows; ++row) {
    const auto x = [&](int column) { return table.at(row, column); };
    target.labels.push_back((((x(71) ^ x(40)) & x(55)) | (x(9) & x(17))) ^ (random() % 10 == 0));
  }
  return target;
}

void check_beam(const juntas::PackedSamples& samples, const juntas::Target& target,
                juntas::SearchOptions options) {
  options.k = 5;
  Job job(samples, std::vector{target}, options);
  const juntas::Execution execution{1, {}};
  CHECK(Beam(0, 4, 2).run(job, Budget(execution)).coverage == 0);
  const juntas::SearchResult result = job.make_results(execution, SIZE_MAX)[0];
  CHECK(result.coverage == 0);
  CHECK(result.best.size() == options.top);
  CHECK(result.best[0].columns == kPlanted);

  if (options.include.empty()) return;  // the exact search would be slow under a sanitizer
  // The beam's candidates do not change the exact result.
  CHECK(Exhaustive({{0, 0}, {1, 0}}).run(job, Budget(execution)).coverage == 1);
  const juntas::SearchResult after = job.make_results(execution, SIZE_MAX)[0];
  const juntas::SearchResult exact = juntas::search(samples, target, options);
  for (std::size_t i = 0; i < options.top; ++i)
    CHECK(after.best[i].columns == exact.best[i].columns);
}

void check_time_budget(const juntas::PackedSamples& samples, const juntas::Target& target) {
  juntas::SearchOptions options;
  const juntas::SearchResult exact = juntas::search(samples, target, options);
  options.max_time = 1e4;
  const juntas::SearchResult unconstrained = juntas::search(samples, target, options);
  CHECK(unconstrained.coverage == 1);
  CHECK(unconstrained.best.back().columns == exact.best.back().columns);

  for (const int k : {12, 36}) {  // the subset count for k = 36 overflows 64 bits
    options.k = k;
    options.max_time = 1e-9;
    const juntas::SearchResult partial = juntas::search(samples, target, options);
    CHECK(partial.coverage < 0.5);
    CHECK(static_cast<int>(partial.best.at(0).columns.size()) == k);
  }
  options.max_time = 0;
  CHECK(throws("max_time", [&] { juntas::search(samples, target, options); }));
  options.max_time = 1e4;
  options.on_progress = [](double, double) { return false; };
  CHECK(throws<juntas::Cancelled>("", [&] { juntas::search(samples, target, options); }));
}

// The first three columns are missing in all but a few rows, in which they equal the label.
void check_few_complete_rows(Table table, const juntas::Target& target) {
  const std::size_t sparse_column_count = 3, complete_row_count = 20;
  for (std::size_t column = 0; column < sparse_column_count; ++column)
    for (std::size_t row = 0; row < table.rows; ++row)
      table.values[column * table.rows + row] =
          row < complete_row_count ? target.labels[row] : kMissing;
  const juntas::PackedSamples samples = pack_with_missing(table);
  juntas::SearchOptions options;
  options.k = 5;
  options.criterion = Criterion::error;
  options.omit_missing = true;
  Job job(samples, std::vector{target}, options);
  CHECK(job.problem.min_rows() == table.rows / 4);
  job.fill_empty_lists();
  CHECK(job.state.get_best(0, 1).at(0).positions[0] >= static_cast<int>(sparse_column_count));
  Beam(0, 4, 2).run(job, Budget({1, {}}));
  CHECK(job.state.get_best(0, 1).at(0).positions == kPlanted);
}

}  // namespace

TEST_CASE("strategies respect their budgets") {
  std::mt19937 random(0);
  Table table{1000, std::vector<std::uint8_t>(1000 * 72)};
  const juntas::Target target = plant_hidden_pair(random, table);
  const juntas::PackedSamples samples(table.view());
  juntas::SearchOptions options;
  options.threads = 1;
  check_beam(samples, target, options);
  options.include = {40};
  options.criterion = Criterion::error;
  check_beam(samples, target, options);
  check_time_budget(samples, target);
  check_few_complete_rows(table, target);
}
