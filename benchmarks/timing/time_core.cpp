// Runs one job on one thread, and prints its wall-clock and CPU seconds. The input file has one
// double per row for the target, followed by the table as row-major bytes.
#include <chrono>
#include <cstdint>
#include <ctime>
#include <fstream>
#include <iostream>
#include <string>
#include <vector>

#include "juntas/juntas.hpp"

namespace {

void fit_sum(const juntas::ByteMatrix& table, const juntas::Target& target) {
  juntas::SumData data(target);
  std::vector<double> values(table.rows);
  for (std::size_t column = 0; column < table.columns; ++column) {
    for (std::size_t row = 0; row < table.rows; ++row)
      values[row] = table.data[row * table.columns + column];
    data.add_numbers(values.data());
  }
  juntas::SumOptions options;
  options.execution.threads = 1;
  juntas::fit_sum(data, options);
}

void fit_landscape(const juntas::PackedSamples& samples, const std::vector<double>& y, int degree) {
  const juntas::Variables variables(samples);
  juntas::LinkOptions options;
  options.link = juntas::Link::automatic;
  options.execution.threads = 1;
  juntas::fit_with_link({variables, juntas::all_terms(variables, degree)}, {y.data(), y.size(), 1},
                        options);
}

// Every job except "landscape" treats `y` as class labels.
void run_job(const std::string& job, const juntas::ByteMatrix& table, const std::vector<double>& y,
             int k) {
  juntas::Target target;
  for (const double label : y) target.labels.push_back(static_cast<std::int32_t>(label));
  if (job == "sum") return fit_sum(table, target);
  const juntas::PackedSamples samples(table, 1);
  juntas::SearchOptions search;
  juntas::InteractionOptions test;
  search.k = test.k = k;
  search.threads = test.threads = 1;
  if (job == "landscape")
    fit_landscape(samples, y, k);
  else if (job == "interactions")
    juntas::interactions(samples, target, test);
  else if (job == "hidden-group")
    juntas::search_auto(samples, target, search);
  else
    juntas::search(samples, target, search);
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 6) {
    std::cerr << "usage: time_core JOB FILE ROWS COLUMNS K\n";
    return 2;
  }
  const std::size_t rows = std::stoul(arguments[3]), columns = std::stoul(arguments[4]);
  std::vector<double> y(rows);
  std::vector<std::uint8_t> bytes(rows * columns);
  std::ifstream file(arguments[2], std::ios::binary);
  file.read(reinterpret_cast<char*>(y.data()), rows * sizeof(double));
  if (!file.read(reinterpret_cast<char*>(bytes.data()), bytes.size())) {
    std::cerr << arguments[2] << " is missing or too short\n";
    return 1;
  }
  const auto start = std::chrono::steady_clock::now();
  const std::clock_t cpu_start = std::clock();
  run_job(arguments[1], juntas::ByteMatrix::row_major(bytes.data(), rows, columns), y,
          std::stoi(arguments[5]));
  const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
  std::cout << seconds.count() << ' ' << double(std::clock() - cpu_start) / CLOCKS_PER_SEC << '\n';
}
