// Prints the subsets of K columns that best predict a table's last column. Ctrl-C cancels the
// search.
//
// The table has a header line, and its fields are separated by commas or spaces. Each distinct
// string in a column is a level.
#include <algorithm>
#include <csignal>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <iterator>
#include <juntas/juntas.hpp>
#include <map>
#include <sstream>
#include <string>
#include <vector>

namespace {

const std::map<std::string, juntas::Criterion> kCriteria = {
    {"aic", juntas::Criterion::aic},
    {"balanced_error", juntas::Criterion::balanced_error},
    {"chi2", juntas::Criterion::chi2},
    {"error", juntas::Criterion::error},
    {"mutual_info", juntas::Criterion::mutual_info}};

volatile std::sig_atomic_t interrupted = 0;

struct Table {
  std::vector<std::string> names;
  std::vector<std::uint8_t> levels;  // row-major, without the last column
  juntas::Target target;
};

std::vector<std::string> split_fields(std::string line) {
  std::replace(line.begin(), line.end(), ',', ' ');
  std::istringstream stream(line);
  return {std::istream_iterator<std::string>(stream), {}};
}

Table read_table(const std::string& path) {
  std::ifstream file(path);
  std::string line;
  std::getline(file, line);
  Table table{split_fields(line), {}, {}};
  if (table.names.size() < 2)
    throw std::runtime_error("cannot read a header of at least two columns from " + path);

  std::vector<std::map<std::string, std::size_t>> level_codes(table.names.size());
  for (std::size_t line_number = 2; std::getline(file, line); ++line_number) {
    const std::vector<std::string> fields = split_fields(line);
    if (fields.empty()) continue;
    if (fields.size() != level_codes.size())
      throw std::runtime_error("line " + std::to_string(line_number) + " has " +
                               std::to_string(fields.size()) + " fields; expected " +
                               std::to_string(table.names.size()) + ", as in the header");
    for (std::size_t c = 0; c < fields.size(); ++c) {
      const std::size_t level =
          level_codes[c].emplace(fields[c], level_codes[c].size()).first->second;
      if (level > 255) throw std::runtime_error(table.names[c] + " has more than 256 levels");
      if (c + 1 < fields.size())
        table.levels.push_back(static_cast<std::uint8_t>(level));
      else
        table.target.labels.push_back(static_cast<std::int32_t>(level));
    }
  }
  return table;
}

void print_best_subsets(const Table& table, juntas::SearchOptions options) {
  const juntas::PackedSamples samples(juntas::ByteMatrix::row_major(
      table.levels.data(), table.target.labels.size(), table.names.size() - 1));
  std::signal(SIGINT, [](int) { interrupted = 1; });
  options.on_progress = [](double done, double total) {
    std::cerr << static_cast<int>(100 * done / total) << "%\r";
    return !interrupted;
  };
  const juntas::SearchResult result = juntas::search(samples, table.target, options);

  std::vector<std::vector<int>> subsets;
  for (const juntas::RankedSubset& subset : result.best) subsets.push_back(subset.columns);
  const auto evidence = juntas::assess(samples, table.target, subsets, options);

  std::cout << "score\terrors\tbeats_chance\tcolumns\n" << std::setprecision(17);
  for (std::size_t i = 0; i < subsets.size(); ++i) {
    std::cout << result.best[i].score << '\t' << evidence[i].errors << '\t'
              << (evidence[i].beats_chance ? "yes" : "no");
    for (const int column : subsets[i]) std::cout << '\t' << table.names[column];
    std::cout << '\n';
  }
}

}  // namespace

int main(int argc, char** argv) {
  juntas::SearchOptions options;
  const auto criterion = kCriteria.find(argc > 3 ? argv[3] : "aic");
  if (argc < 3 || argc > 4 || !(std::istringstream(argv[2]) >> options.k) ||
      criterion == kCriteria.end()) {
    std::cerr << "usage: best_columns FILE K [aic|balanced_error|chi2|error|mutual_info]\n";
    return 2;
  }
  options.criterion = criterion->second;
  try {
    print_best_subsets(read_table(argv[1]), options);
  } catch (const juntas::Cancelled&) {
    return 130;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 2;
  }
}
