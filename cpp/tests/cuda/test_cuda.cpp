// Compares the CUDA back end with brute force, and key for key with the CPU's histogram, which has
// no screen. The same tests run on a GPU, and with fewer cases under the emulator.
#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest.h>

#include <cstdlib>
#include <juntas/juntas.hpp>
#include <random>
#include <set>
#include <thread>

#include "brute_force.hpp"
#include "search/cuda/cuda_backend.hpp"
#include "search/strategy/strategy.hpp"

using namespace juntas;
using namespace juntas::detail;
using doctest::Contains;

namespace {

#ifdef JUNTAS_EMULATED
constexpr int kRoundCount = 1;
#else
constexpr int kRoundCount = 4;
#endif
constexpr Criterion kCriteria[] = {Criterion::aic, Criterion::chi2, Criterion::error,
                                   Criterion::mutual_info, Criterion::balanced_error};

struct TableShape {
  std::size_t row_count;
  int column_count, level_count;
  bool has_missing;
};

struct TestProblem {
  std::size_t row_count;
  std::vector<std::uint8_t> values;  // column-major
  PackedSamples samples{row_count};
  Target target = {};
  SearchOptions options = {};
  int tile_side = 0;
};

// Some columns are duplicates, have fewer levels or have no missing value. The target is noise, a
// rare class, or a function of two columns with or without noise.
TestProblem make_problem(std::mt19937& random, const TableShape& shape, int k) {
  const auto [row_count, column_count, max_level_count, has_missing] = shape;
  TestProblem problem{row_count, {}};
  std::vector<std::uint8_t>& values = problem.values;
  for (int column = 0; column < column_count; ++column) {
    const unsigned level_count =
        column > 0 && random() % 6 == 0 ? 1 + random() % max_level_count : max_level_count;
    const unsigned missing_percent =
        has_missing && (column == 0 || random() % 4) ? random() % 30 + 1 : 0;
    const bool is_duplicate = column > 0 && random() % 8 == 0;
    for (std::size_t row = 0; row < row_count; ++row) {
      auto value = std::min(random() % level_count, random() % (2 * level_count));
      if (row > 0 && random() % 100 < missing_percent) value = kMissing;
      if (is_duplicate) value = values[values.size() - row_count];
      values.push_back(static_cast<std::uint8_t>(value));
    }
  }
  problem.samples.append_columns({values.data(), row_count, std::size_t(column_count), 1,
                                  std::ptrdiff_t(row_count), kMissing});
  const unsigned kind = random() % 5;
  for (std::size_t row = 0; row < row_count; ++row) {
    bool label = kind == 0 ? random() % 20 == 0 : random() % 2;
    if (kind == 4 || (kind == 3 && random() % 2))
      label = (values[row] + values[values.size() - row_count + row]) % 2;
    problem.target.labels.push_back(row < 2 ? static_cast<int>(row) : label);
  }
  problem.options.k = k;
  problem.options.omit_missing = has_missing;
  problem.options.threads = 1 + random() % 3;
  return problem;
}

std::unique_ptr<Job> make_cpu_job(const TestProblem& problem) {
  SearchOptions options = problem.options;
  options.counting = Counting::histogram;
  return std::make_unique<Job>(problem.samples, std::vector{problem.target}, options,
                               problem.tile_side);
}

std::unique_ptr<Job> make_gpu_job(const TestProblem& problem, const cuda::DeviceLimits& limits) {
  std::unique_ptr<Job> job = make_cpu_job(problem);
  job->device_backend = cuda::make_backend(job->context, job->cpu_backend, 0, limits);
  REQUIRE(job->get_device_name() == "cuda:0");
  return job;
}

void run_job(Job& job, Stretch range = {{0, 0}, {1, 0}}) {
  Exhaustive(range).run(job, Budget({job.options.threads, {}}));
}

using Entries = std::vector<std::pair<std::int64_t, std::vector<int>>>;

Entries get_entries(const Job& job) {
  Entries entries;
  for (const Candidate& candidate : job.state.get_best(0, SIZE_MAX))
    entries.emplace_back(candidate.key, candidate.positions);
  return entries;
}

Entries find_expected(const TestProblem& problem) {
  const std::unique_ptr<Job> job = make_cpu_job(problem);
  run_job(*job);
  return get_entries(*job);
}

void check_finished(const Job& job, const Entries& expected) {
  CHECK(job.compute_coverage(0, 1) == 1);
  CHECK(job.ranked_count == job.problem.exact_subset_count);
  CHECK(get_entries(job) == expected);
}

// Fills the list with entries that tie with the last expected one and lose every tie, so that the
// first batch is already screened against the tightest possible cutoff.
void set_final_cutoff(Job& job, const Entries& expected) {
  if (expected.size() < job.options.top) return;
  Cutoff cutoff;
  for (int i = 0; i < static_cast<int>(expected.size()); ++i)
    job.state.submit(0, {expected.back().first, std::vector<int>(job.problem.k, INT_MAX - 1 - i)},
                     cutoff);
}

void check_equal(const SearchResult& actual, const SearchResult& expected) {
  CHECK(actual.permutations == expected.permutations);
  REQUIRE(actual.best.size() == expected.best.size());
  for (std::size_t i = 0; i < actual.best.size(); ++i) {
    CHECK(actual.best[i].columns == expected.best[i].columns);
    CHECK(actual.best[i].score == expected.best[i].score);
    CHECK(actual.best[i].gain == expected.best[i].gain);
    CHECK(actual.best[i].p_value == expected.best[i].p_value);
  }
}

struct Case {
  TableShape shape;
  int k, included_count = 0;
};

}  // namespace

TEST_CASE("every criterion matches brute force") {
  int seed = 0;
  for (const Criterion criterion : kCriteria) {
    for (const int k : {2, 3}) {
      std::mt19937 random(++seed);
      CAPTURE(seed);
      TestProblem problem = make_problem(random, {300, k == 2 ? 30 : 9, 3, seed % 4 < 2}, k);
      problem.options.criterion = criterion;
      problem.options.device = "cuda";
      const SearchResult result = search(problem.samples, problem.target, problem.options);
      const Table table{problem.row_count, problem.values};
      const auto expected = BruteForce(table, problem.target, problem.options).rank(1e-9);
      CHECK(result.device == "cuda:0");
      REQUIRE(result.best.size() == problem.options.top);
      for (std::size_t i = 0; i < result.best.size(); ++i) {
        CHECK(result.best[i].columns == expected[i].columns);
        CHECK(std::abs(result.best[i].score - expected[i].score) < 1e-7);
      }
    }
  }
}

TEST_CASE("the screens keep every subset that reaches the cutoff") {
  const Case cases[] = {
      {{2, 5, 2, false}, 2},     {{255, 70, 2, false}, 2},    {{256, 65, 3, false}, 2},
      {{513, 70, 3, true}, 2},   {{300, 40, 2, true}, 2},     {{400, 33, 4, false}, 2},
      {{300, 9, 3, false}, 3},   {{300, 8, 3, true}, 3},      {{200, 7, 2, false}, 5},
      {{200, 6, 3, false}, 4},   {{900, 20, 3, false}, 3, 1}, {{500, 8, 3, true}, 4, 1},
      {{9000, 20, 3, false}, 2}, {{40000, 6, 2, false}, 2},
  };
  int seed = 0;
  for (int round = 0; round < kRoundCount; ++round) {
    for (const Case& test_case : cases) {
      for (const Criterion criterion : kCriteria) {
        std::mt19937 random(++seed);
        CAPTURE(seed);
        TestProblem problem = make_problem(random, test_case.shape, test_case.k);
        problem.options.criterion = criterion;
        problem.options.top = 1 + random() % (random() % 2 ? 5 : 100);
        problem.options.include.resize(test_case.included_count);
        if (random() % 2) problem.options.min_rows = 0;
        if (random() % 4 == 0) {
          problem.options.min_distance = 2;
          for (int column = 0; column < test_case.shape.column_count; ++column)
            problem.options.loci.push_back(random() % 40);
        }
        const Entries expected = find_expected(problem);
        const std::unique_ptr<Job> job = make_gpu_job(problem, {});
        set_final_cutoff(*job, expected);
        run_job(*job);
        check_finished(*job, expected);
      }
    }
  }
}

TEST_CASE("the screens drop most subsets, ties included") {
  for (const Criterion criterion : kCriteria) {
    for (const bool has_missing : {false, true}) {
      CAPTURE(std::string(traits_of(criterion).name));
      CAPTURE(has_missing);
      std::mt19937 random(1);
      TestProblem problem = make_problem(random, {400, 60, 3, has_missing}, 2);
      // Without missing values, each pair with the first column fits these labels perfectly.
      for (std::size_t row = 0; row < problem.row_count; ++row)
        problem.target.labels[row] = has_missing ? random() % 2 : problem.values[row] == 0;
      problem.options.criterion = criterion;
      problem.options.min_rows = 0;
      problem.options.top = 3;
      const std::unique_ptr<Job> job = make_cpu_job(problem);
      run_job(*job);

      const cuda::ProblemShape shape = *cuda::compute_shape(job->context);
      cuda::BatchRunner runner(cuda::open_device(0), job->context, shape,
                               {job->context, shape, {}, "cuda:0", 1 << 28, 2});
      TaskFactory::Storage storage;
      const Task task = job->tasks.make_task(0, storage);
      const StopFlag stop;
      Ranking ranking(task, stop, job->state, job->ranked_count);
      job->state.update_cutoff(0, ranking.cutoff);
      runner.start_pass(task);
      const cuda::RegionPlanner planner(job->problem, job->layout);
      const cuda::Region region = planner.make_regions({{0, job->problem.exact_subset_count}})[0];
      const cuda::Batch batch = runner.make_batch(planner.trim_region(region), INFINITY);
      REQUIRE(batch.subset_count == 60 * 59 / 2);
      const std::size_t survivor_count =
          runner.run_batch(batch, ranking)->size() / shape.record_size;
      CHECK(survivor_count >= 3);
      CHECK(survivor_count <= 20);
    }
  }
}

TEST_CASE("the counts are exact for every subset") {
  const Case cases[] = {{{700, 131, 2, false}, 2}, {{700, 131, 3, false}, 2},
                        {{700, 131, 3, true}, 2},  {{140001, 5, 3, true}, 2},
                        {{600, 67, 2, false}, 3},  {{300, 8, 2, true}, 6}};
  for (const Case& test_case : cases) {
    CAPTURE(&test_case - cases);
    std::mt19937 random(test_case.shape.column_count);
    TestProblem problem = make_problem(random, test_case.shape, test_case.k);
    problem.options.top = kMaxTop;
    problem.options.min_rows = 0;
    const std::unique_ptr<Job> job = make_gpu_job(problem, {});
    run_job(*job);
    check_finished(*job, find_expected(problem));
  }
}

TEST_CASE("the interaction scan lists the same subsets") {
  const Case cases[] = {
      {{500, 70, 2, false}, 2}, {{500, 70, 3, false}, 2}, {{700, 70, 3, true}, 2},
      {{400, 40, 2, true}, 2},  {{400, 30, 4, false}, 2}, {{500, 9, 3, false}, 3},
      {{500, 9, 3, true}, 3},   {{300, 9, 2, false}, 3},  {{70000, 7, 3, true}, 2}};
  int seed = 0;
  for (int round = 0; round < kRoundCount; ++round) {
    for (const Case& test_case : cases) {
      std::mt19937 random(++seed);
      CAPTURE(seed);
      TestProblem problem = make_problem(random, test_case.shape, test_case.k);
      Target trait;
      std::exponential_distribution<> noise;
      for (const int label : problem.target.labels) trait.values.push_back(label + noise(random));
      InteractionOptions options;
      options.k = test_case.k;
      options.only_covariates = true;
      for (int column = 0; column < test_case.shape.column_count; ++column)
        options.ordered.push_back(random() % 6);
      const InteractionTest test(problem.samples, seed % 3 ? trait : problem.target, options);
      problem.target = test.screening_target();
      problem.options = test.scan_options();
      problem.options.interaction->max_p = seed % 2 ? 0.1 : 1;
      problem.options.top = seed % 2 ? 10000 : 3;
      const Entries expected = find_expected(problem);
      const std::unique_ptr<Job> job = make_gpu_job(problem, {});
      set_final_cutoff(*job, expected);
      run_job(*job);
      check_finished(*job, expected);
    }
  }
}

TEST_CASE("a full survivor buffer loses nothing") {
  int seed = 0;
  for (const std::size_t survivor_count : {1, 30, 2000}) {
    for (const Criterion criterion : {Criterion::aic, Criterion::error}) {
      for (const int k : {2, 3}) {
        std::mt19937 random(++seed);
        CAPTURE(seed);
        TestProblem problem = make_problem(random, {60, k == 2 ? 130 : 18, 2, false}, k);
        problem.options.criterion = criterion;
        problem.options.top = 50;
        problem.tile_side = 1;
        cuda::DeviceLimits limits;
        limits.survivor_count = survivor_count;
        const std::unique_ptr<Job> job = make_gpu_job(problem, limits);
        run_job(*job);
        check_finished(*job, find_expected(problem));
      }
    }
  }
}

TEST_CASE("a table larger than the device's memory is streamed") {
  for (const int k : {2, 3}) {
    CAPTURE(k);
    std::mt19937 random(k);
    TestProblem problem = make_problem(random, {k == 2 ? 1000u : 250u, 600, 2, false}, k);
    problem.tile_side = 2;
    // With a few prefixes, the triples are quick enough for the emulator.
    if (k == 3) problem.options.between = Between{{7, 300}, std::vector<int>(600)};
    if (k == 3)
      std::iota(problem.options.between->those.begin(), problem.options.between->those.end(), 0);
    const std::unique_ptr<Job> cpu_job = make_cpu_job(problem);
    const cuda::ProblemShape shape = *cuda::compute_shape(cpu_job->context);
    cuda::DeviceLimits limits;
    for (limits.memory_bytes = 0;; limits.memory_bytes += 1000) {
      try {
        const cuda::MemoryPlan plan(cpu_job->context, shape, limits, "cuda:0", SIZE_MAX, 1);
        REQUIRE(plan.slot_count <= shape.block_count / 2);
        break;
      } catch (const DeviceError&) {
      }
    }
    const Entries expected = find_expected(problem);
    const std::unique_ptr<Job> job = make_gpu_job(problem, limits);
    set_final_cutoff(*job, expected);
    run_job(*job);
    check_finished(*job, expected);
  }
}

TEST_CASE("ranges from both devices add up to the whole search") {
  for (const int k : {2, 3}) {
    CAPTURE(k);
    std::mt19937 random(k);
    TestProblem problem = make_problem(random, {100, k == 2 ? 200 : 70, 2, false}, k);
    ResumableSearch full_search(problem.samples, {problem.target}, problem.options, 1);
    const SearchResult expected = search(problem.samples, problem.target, problem.options);
    std::set<Place> bounds{{0, 0}, {1, 0}};
    while (bounds.size() < 8) bounds.insert({0, random() % full_search.subsets()});
    std::uint64_t ranked_count = 0;
    for (auto first = bounds.begin(); std::next(first) != bounds.end(); ++first) {
      problem.options.device = problem.options.device == "cpu" ? "cuda:0" : "cpu";
      ResumableSearch shard(problem.samples, {problem.target}, problem.options, 1);
      const Stretch range{*first, *std::next(first)};
      shard.run(range);
      CHECK(shard.device() == problem.options.device);
      CHECK(shard.findings(0, 1).done == std::vector{range});
      ranked_count += shard.ranked();
      full_search.absorb(shard.findings(0, 1));
    }
    CHECK(ranked_count == full_search.subsets());
    check_equal(full_search.results()[0], expected);
  }
}

TEST_CASE("a cancelled search continues on either device") {
  std::mt19937 random(5);
  TestProblem problem = make_problem(random, {100, kRoundCount == 1 ? 70 : 300, 2, false}, 3);
  problem.tile_side = 1;
  const Entries expected = find_expected(problem);
  cuda::DeviceLimits limits;
  limits.batch_bit_operations = 1e8;
  for (const bool continues_on_gpu : {false, true}) {
    const std::unique_ptr<Job> job = make_gpu_job(problem, limits);
    const auto poll = [&] {
      if (job->compute_coverage(0, 1) > 0.2) throw Cancelled();
    };
    CHECK_THROWS_AS(Exhaustive({{0, 0}, {1, 0}}).run(*job, Budget({1, poll})), Cancelled);
    CHECK(job->compute_coverage(0, 1) < 1);
    const std::unique_ptr<Job> resumed =
        continues_on_gpu ? make_gpu_job(problem, {}) : make_cpu_job(problem);
    Cutoff cutoff;
    for (const Candidate& best : job->state.get_best(0, SIZE_MAX))
      resumed->state.submit(0, best, cutoff);
    for (const Stretch& range : job->state.get_partial_result(0, 1).done)
      resumed->state.mark_done(range);
    resumed->ranked_count = job->ranked_count.load();
    run_job(*resumed);
    check_finished(*resumed, expected);
  }
}

TEST_CASE("permutations and several targets give the same p-values") {
  for (const Criterion criterion : {Criterion::aic, Criterion::error}) {
    std::mt19937 random(7);
    TestProblem problem = make_problem(random, {200, 30, 3, false}, 3);
    problem.options.criterion = criterion;
    problem.options.include = {4};
    problem.options.permutations = 12;
    Target noise = problem.target;
    std::shuffle(noise.labels.begin(), noise.labels.end(), random);
    const auto expected = search_many(problem.samples, {problem.target, noise}, problem.options);
    problem.options.device = "cuda";
    ResumableSearch resumable(problem.samples, {problem.target, noise}, problem.options);
    std::thread other_thread([&] { resumable.run({{10, 0}, {resumable.passes(), 0}}); });
    resumable.run({{0, 0}, {10, 0}});
    other_thread.join();
    const auto actual = resumable.results();
    for (const int target : {0, 1}) {
      CHECK(actual[target].device == "cuda:0");
      check_equal(actual[target], expected[target]);
    }
  }
}

TEST_CASE("max_time stops the search") {
  std::mt19937 random(8);
  TestProblem problem = make_problem(random, {100, 3000, 3, false}, 5);
  problem.options.device = "cuda";
  problem.options.max_time = 0.5;
  const SearchResult result = search(problem.samples, problem.target, problem.options);
  CHECK(result.device == "cuda:0");
  CHECK(result.coverage < 1);
  CHECK(!result.best.empty());
}

TEST_CASE("other searches run on the CPU, and say so") {
  const auto find_device = [](int level_count, auto change) {
    std::mt19937 random(9);
    TestProblem problem = make_problem(random, {100, 12, level_count, false}, 2);
    change(problem);
    const SearchResult expected = search(problem.samples, problem.target, problem.options);
    problem.options.device = "cuda";
    const SearchResult actual = search(problem.samples, problem.target, problem.options);
    check_equal(actual, expected);
    return actual.device;
  };
  CHECK(find_device(3, [](TestProblem&) {}) == "cuda:0");
  CHECK(find_device(5, [](TestProblem&) {}) == "cpu");
  CHECK(find_device(3, [](TestProblem& p) { p.options.k = 1; }) == "cpu");
  CHECK(find_device(3, [](TestProblem& p) { p.options.k = 10; }) == "cpu");
  CHECK(find_device(3, [](TestProblem& p) { p.options.rank_by = RankBy::gain; }) == "cpu");
  CHECK(find_device(3, [](TestProblem& p) { p.target.labels[5] = 2; }) == "cpu");
  CHECK(find_device(3, [](TestProblem& p) { p.target.weights.assign(100, 0.5); }) == "cpu");
}

TEST_CASE("devices are listed, and an absent one is an error") {
  const std::vector<std::string> devices = available_devices();
  CHECK(devices.at(0) == "cpu");
  CHECK(devices.at(1) == resolve_device("cuda"));
  CHECK_THROWS_WITH_AS(resolve_device("cuda:99"), Contains("the last GPU is cuda:"), DeviceError);
}

TEST_CASE("running out of memory is an error that keeps the progress") {
  std::mt19937 random(10);
  const TestProblem problem = make_problem(random, {300, 100, 3, false}, 2);
  cuda::DeviceLimits limits;
  limits.memory_bytes = 10000;
  const std::unique_ptr<Job> job = make_gpu_job(problem, limits);
  CHECK_THROWS_WITH_AS(run_job(*job), Contains("cuda:0 is out of memory"), DeviceError);
  job->device_backend = cuda::make_backend(job->context, job->cpu_backend, 0);
#ifdef JUNTAS_EMULATED
  setenv("JUNTAS_EMULATED_MEMORY", "100000", 1);
  CHECK_THROWS_WITH_AS(run_job(*job), Contains("bytes: out of memory"), DeviceError);
  unsetenv("JUNTAS_EMULATED_MEMORY");
#endif
  CHECK(job->compute_coverage(0, 1) == 0);
  run_job(*job);
  check_finished(*job, find_expected(problem));
}

#ifdef JUNTAS_EMULATED
TEST_CASE("a device that counts wrongly fails its self-check") {
  std::mt19937 random(11);
  TestProblem problem = make_problem(random, {50, 5, 2, false}, 2);
  problem.options.device = "cuda:1";  // which no other test has used
  setenv("JUNTAS_EMULATED_FAULT", "1", 1);
  CHECK_THROWS_WITH_AS(search(problem.samples, problem.target, problem.options),
                       Contains("cuda:1 failed a self-check"), DeviceError);
  unsetenv("JUNTAS_EMULATED_FAULT");
  CHECK(search(problem.samples, problem.target, problem.options).device == "cuda:1");
}
#else
TEST_CASE("large searches match the CPU's") {
  const Case cases[] = {{{20000, 12000, 3, false}, 2},
                        {{100000, 2000, 3, true}, 2},
                        {{4000, 700, 3, false}, 3},
                        {{3000, 150, 3, false}, 4},
                        {{2000, 60, 2, false}, 6}};
  int seed = 0;
  for (const Case& test_case : cases) {
    std::mt19937 random(++seed);
    TestProblem problem = make_problem(random, test_case.shape, test_case.k);
    problem.options.threads = 0;
    problem.options.top = 1000;
    for (const Criterion criterion : {Criterion::aic, Criterion::chi2, Criterion::error}) {
      CAPTURE(seed);
      CAPTURE(std::string(traits_of(criterion).name));
      problem.options.criterion = criterion;
      problem.options.device = "cpu";
      const SearchResult expected = search(problem.samples, problem.target, problem.options);
      problem.options.device = "cuda";
      check_equal(search(problem.samples, problem.target, problem.options), expected);
    }
  }
}
#endif

int main(int argument_count, char** arguments) {
  try {
    resolve_device("cuda");
  } catch (const DeviceError& error) {
    std::puts(error.what());
    return 77;  // CTest's SKIP_RETURN_CODE
  }
  return doctest::Context(argument_count, arguments).run();
}
