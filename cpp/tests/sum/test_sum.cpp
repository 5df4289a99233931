// Sums of tables: recovery of planted effects, evaluation, constraints, and threads.
#include <atomic>
#include <cmath>
#include <set>
#include <thread>

#include "testing.hpp"

using namespace juntas;

namespace {

// Columns 0 to 5 are uniform on (-1, 1), and the other ten are bits.
struct Dataset {
  Dataset(std::size_t count, unsigned seed) : row_count(count), random(seed), columns(16) {
    for (std::size_t column = 0; column < columns.size(); ++column)
      for (std::size_t row = 0; row < row_count; ++row)
        columns[column].push_back(column < 6 ? draw_uniform() : random() % 2);
  }

  double draw_uniform() { return static_cast<double>(random()) / 2147483648.0 - 1; }
  double compute_mean(std::size_t row) const {
    int parity = 0;
    for (const int column : {6, 8, 11, 15}) parity ^= static_cast<int>(columns[column][row]);
    return 3 * columns[0][row] + (columns[1][row] > 0.4) + 2 * parity;
  }
  Target draw_target() {
    Target target;
    for (std::size_t row = 0; row < row_count; ++row)
      target.values.push_back(compute_mean(row) + draw_uniform());
    return target;
  }
  SumData make_data(Target target) const {
    SumData data(std::move(target));
    for (std::size_t column = 0; column < columns.size(); ++column)
      column < 6 ? data.add_numbers(columns[column].data())
                 : data.add_labels(columns[column].data());
    return data;
  }
  std::vector<double> predict_rows(const SumModel& model) const {
    std::vector<const double*> pointers;
    for (const std::vector<double>& column : columns) pointers.push_back(column.data());
    return model.predict(pointers, row_count);
  }

  std::size_t row_count;
  std::mt19937 random;
  std::vector<std::vector<double>> columns;
};

TEST_CASE("a sum recovers a line, a step and a parity") {
  Dataset training(1500, 1);
  const SumModel model = fit_sum(training.make_data(training.draw_target()));
  std::set<std::vector<int>> top_subsets;
  REQUIRE(model.tables.size() >= 3);
  for (int i = 0; i < 3; ++i) {
    std::vector<int> subset;
    for (const SumAxis& axis : model.tables[i].axes) subset.push_back(axis.column);
    top_subsets.insert(subset);
  }
  CHECK(top_subsets == std::set<std::vector<int>>{{0}, {1}, {6, 8, 11, 15}});

  const Dataset test(1000, 2);
  const std::vector<double> predictions = test.predict_rows(model);
  double squared_error = 0;
  for (std::size_t row = 0; row < test.row_count; ++row)
    squared_error += std::pow(predictions[row] - test.compute_mean(row), 2);
  CHECK(squared_error / 1000 < 0.02);
}

TEST_CASE("a sum on noise predicts the class proportions") {
  Dataset dataset(300, 3);
  Target target;
  for (std::size_t row = 0; row < dataset.row_count; ++row) target.labels.push_back(row % 4 == 0);
  SumOptions options;
  options.max_k = 4;
  const SumModel model = fit_sum(dataset.make_data(target), options);
  CHECK(model.tables.empty());
  CHECK(std::abs(model.intercepts[0] - std::log(1.0 / 3)) < 1e-9);
}

TEST_CASE("a sum does not depend on the thread count") {
  for (const std::size_t row_count : {1000, 70'000}) {  // one block of rows, and two
    Dataset dataset(row_count, 4);
    const SumData data = dataset.make_data(dataset.draw_target());
    SumOptions options;
    options.compact = row_count > 1000;
    options.max_k = options.compact ? 1 : 0;
    options.execution.threads = 1;
    const std::vector<double> expected = dataset.predict_rows(fit_sum(data, options));
    options.execution.threads = 3;
    CHECK(dataset.predict_rows(fit_sum(data, options)) == expected);
  }
}

TEST_CASE("a table evaluates its lines and levels") {
  SumTable table;
  table.axes = {{0, 0, {10}, false}};
  table.rows = {1, 1};
  table.effects = {-1, 5};
  table.slopes = {0, 2};
  table.lows = {0, 12};
  table.highs = {0, 16};
  const double values[] = {-INFINITY, 10, 11, 15, 99, NAN};
  std::vector<double> effects(6);
  table.evaluate({values}, 6, effects.data());
  CHECK(effects == std::vector<double>{-1, -1, 1, 7, 9, 0});

  table = {};
  table.axes = {{0, 3, {}, true, {1, 0, 1}}};
  table.rows = {1, 1, 1};
  table.effects = {1, 2, 3};
  const double labels[] = {0, 1, NAN, 2, -1, 1e300};
  table.evaluate({labels}, 6, effects.data());
  CHECK(effects == std::vector<double>{2, 1, 3, 2, 0, 0});
  table.effects.pop_back();
  CHECK(throws("table.effects has 2", [&] { table.evaluate({labels}, 6, effects.data()); }));
  table.axes[0].label_levels[0] = -1;
  CHECK(throws("label_levels", [&] { table.evaluate({labels}, 6, effects.data()); }));
}

TEST_CASE("calendar features agree with a day-by-day Gregorian calendar") {
  SumTable table;
  table.axes = {{0, 0, {}, false, {}, SumFeature::day_of_year}};
  table.rows = {1};
  table.effects = {200};  // with this slope and range, the value is the feature itself
  table.slopes = {1};
  table.lows = {0};
  table.highs = {400};
  const auto evaluate_feature = [&](SumFeature feature, double seconds) {
    double value;
    table.axes[0].feature = feature;
    table.evaluate({&seconds}, 1, &value);
    return value;
  };
  const int month_lengths[] = {31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
  int days_since_epoch = -25'567, weekday = 0, mismatch_count = 0;  // Monday, 1900-01-01
  for (int year = 1900; year <= 2100; ++year) {
    const bool is_leap_year = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    for (int month = 0, day_of_year = 1; month < 12; ++month)
      for (int day = 1; day <= month_lengths[month]; ++day, ++day_of_year) {
        if (month == 1 && day == 29 && !is_leap_year) continue;
        const double seconds = 86'400.0 * days_since_epoch++ + 13.5 * 3600;
        mismatch_count += evaluate_feature(SumFeature::day_of_year, seconds) != day_of_year ||
                          evaluate_feature(SumFeature::weekday, seconds) != weekday++ % 7 ||
                          evaluate_feature(SumFeature::hour, seconds) != 13;
      }
  }
  CHECK(mismatch_count == 0);
}

TEST_CASE("a constrained Poisson sum is monotonic and matches the total") {
  Dataset dataset(3000, 7);
  Target target;
  std::vector<double> offsets;
  for (std::size_t row = 0; row < dataset.row_count; ++row) {
    const double x = dataset.columns[0][row];
    const double log_rate = x * (1 + dataset.columns[6][row]) + std::sin(9 * x) / 2;
    std::poisson_distribution<int> poisson(
        std::exp(log_rate + offsets.emplace_back(dataset.draw_uniform())));
    target.values.push_back(poisson(dataset.random));
  }
  SumData data = dataset.make_data(target);
  data.set_offsets(offsets);
  SumOptions options;
  options.tweedie_power = 1;
  options.monotonic.resize(dataset.columns.size());
  options.monotonic[0] = 1;
  const SumModel model = fit_sum(data, options);

  const std::vector<double> sums = dataset.predict_rows(model);
  for (double& x : dataset.columns[0]) x += 0.01;
  const std::vector<double> shifted_sums = dataset.predict_rows(model);
  double expected_total = 0, total = 0, min_increase = 0, mean_increase = 0;
  for (std::size_t row = 0; row < dataset.row_count; ++row) {
    expected_total += target.values[row];
    total += std::exp(sums[row] + offsets[row]);
    min_increase = std::min(min_increase, shifted_sums[row] - sums[row]);
    mean_increase += (shifted_sums[row] - sums[row]) / 3000;
  }
  CHECK(std::abs(total / expected_total - 1) < 1e-3);
  CHECK(min_increase == 0);
  CHECK(mean_increase > 0.01);
}

TEST_CASE("learn_cuts moves a cut to the step") {
  Dataset dataset(2000, 5);
  Target target;
  for (const double x : dataset.columns[0]) target.labels.push_back(x > 0.8);
  SumData data(target);
  data.add_numbers(dataset.columns[0].data());
  data.add_labels(dataset.columns[6].data());
  const auto cuts = learn_cuts(data, 2);
  REQUIRE(cuts[0].size() == 1);
  CHECK(std::abs(cuts[0][0] - 0.8) < 0.01);
  CHECK(cuts[1].empty());
}

TEST_CASE("a sum rejects invalid input, and can be cancelled") {
  CHECK(throws("labels or values", [] { SumData({}); }));
  CHECK(throws("classes", [] { SumData({{0, kMaxSumClasses}, {}, {}}); }));
  CHECK(throws("positive", [] { SumData({{0, 1}, {}, {}}, {1, 0}); }));
  SumData data({{0, 1}, {}, {}});
  CHECK(throws("no columns", [&] { fit_sum(data); }));
  const double labels[] = {0, 0.5};
  CHECK(throws("labels[1] is 0.5", [&] { data.add_labels(labels); }));
  CHECK(throws("groups has 1 values", [&] { data.set_groups({7}); }));
  CHECK(throws("numeric target", [&] { data.set_offsets({0, 0}); }));

  Dataset dataset(200, 6);
  SumOptions options;
  options.execution.poll = [] { throw Cancelled(); };
  CHECK(throws<Cancelled>("", [&] { fit_sum(dataset.make_data(dataset.draw_target()), options); }));
}

TEST_CASE("only the thread that calls fit_sum polls") {
  Dataset dataset(20000, 1);
  const std::thread::id caller = std::this_thread::get_id();
  std::atomic<int> caller_count{0}, worker_count{0};
  SumOptions options;
  options.execution = {
      4, [&] { ++(std::this_thread::get_id() == caller ? caller_count : worker_count); }};
  fit_sum(dataset.make_data(dataset.draw_target()), options);
  CHECK(caller_count > 0);
  CHECK(worker_count == 0);
}

}  // namespace
