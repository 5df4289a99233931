// Guarantees for embedding programs: concurrent calls on shared data, and cancellation of fits
// through Execution::poll.
#include <thread>

#include "testing.hpp"

using juntas::Execution;
using juntas::Matrix;

namespace {

// The data is large enough for each call to start worker threads.
struct Data {
  std::mt19937 random{6};
  const Table table = random_table(random, 3000, 24, 2, 2);
  const juntas::PackedSamples samples{table.view()};
  const juntas::Variables variables{samples};
  const juntas::Design design{variables, juntas::all_terms(variables, 2)};
  std::vector<std::int32_t> labels;
  Matrix targets{table.rows, 1};

  Data() {
    for (std::size_t row = 0; row < table.rows; ++row)
      targets(row, 0) = labels.emplace_back(random() % 2);
  }
};

std::vector<double> compute_results(const Data& data, int threads) {
  juntas::SearchOptions options;
  options.k = 4;
  options.permutations = 3;
  options.threads = threads;
  const Matrix fit =
      juntas::least_squares(data.design, data.targets, {1, {}, nullptr, {threads, {}}})
          .coefficients;
  std::vector<double> numbers(fit.column(0), fit.column(0) + fit.rows());
  for (const auto& subset : juntas::search(data.samples, {data.labels}, options).best) {
    numbers.insert(numbers.end(), subset.columns.begin(), subset.columns.end());
    numbers.insert(numbers.end(), {subset.score, subset.p_value});
  }
  return numbers;
}

void check_concurrent_callers(const Data& data) {
  const std::vector<double> expected = compute_results(data, 1);
  std::vector<std::thread> callers;
  for (const int threads : {1, 2, 3})
    callers.emplace_back([&, threads] { CHECK(compute_results(data, threads) == expected); });
  for (std::thread& caller : callers) caller.join();
}

void check_fits_can_be_cancelled(const Data& data) {
  const auto can_be_cancelled = [](auto fit) {
    int polls = 0;
    const Execution execution{3, [&, caller = std::this_thread::get_id()] {
                                CHECK(std::this_thread::get_id() == caller);
                                if (++polls == 2) throw juntas::Cancelled();
                              }};
    return throws<juntas::Cancelled>("", [&] { fit(execution); }) && polls == 2;
  };
  for (const auto solver :
       {juntas::Solver::primal, juntas::Solver::dual, juntas::Solver::iterative})
    CHECK(can_be_cancelled([&](const Execution& execution) {
      juntas::least_squares(data.design, data.targets, {1, solver, nullptr, execution});
    }));
  CHECK(can_be_cancelled([&](const Execution& execution) {
    juntas::kernel_least_squares(data.variables, 5, data.targets, 1, execution);
  }));
  CHECK(can_be_cancelled([&](const Execution& execution) {
    juntas::greedy_terms(data.variables, 3, data.targets, 100, execution);
  }));
  CHECK(can_be_cancelled([&](const Execution& execution) {
    juntas::GramSchmidt(data.variables).extend(data.design.terms(), execution);
  }));
}

}  // namespace

TEST_CASE("fits can share data and be cancelled") {
  const Data data;
  check_concurrent_callers(data);
  check_fits_can_be_cancelled(data);
}
