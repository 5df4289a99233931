// Shared test utilities: doctest, seeded random tables and the sampling of random cases.
#pragma once

#include <doctest.h>

#include <algorithm>
#include <cstdlib>
#include <juntas/juntas.hpp>
#include <ostream>
#include <random>
#include <string>

template <class Error = std::invalid_argument, class Call>
bool throws(const std::string& message_part, Call call) {
  try {
    call();
  } catch (const Error& error) {
    return std::string(error.what()).find(message_part) != std::string::npos;
  }
  return false;
}

struct Table {
  std::size_t rows;
  std::vector<std::uint8_t> values;  // column-major

  std::size_t columns() const { return values.size() / rows; }
  std::uint8_t at(std::size_t row, std::size_t column) const { return values[column * rows + row]; }
  juntas::ByteMatrix view() const {
    return {values.data(), rows, columns(), 1, static_cast<std::ptrdiff_t>(rows)};
  }
};

// Returns skewed columns of `min_levels` to `max_levels` levels. About one in eight duplicates the
// previous column.
inline Table random_table(std::mt19937& random, std::size_t rows, int columns, int min_levels,
                          int max_levels) {
  Table table{rows, {}};
  for (int column = 0; column < columns; ++column) {
    const unsigned levels = min_levels + random() % (max_levels - min_levels + 1),
                   offset = random() % 256;
    const bool duplicate = column > 0 && random() % 8 == 0;
    for (std::size_t row = 0; row < rows; ++row) {
      const auto level = std::min(random() % levels, random() % (2 * levels));
      table.values.push_back(duplicate ? table.at(row, column - 1)
                                       : static_cast<std::uint8_t>(offset + level));
    }
  }
  return table;
}

inline int read_environment_integer(const char* name, int default_value) {
  const char* value = std::getenv(name);
  return value ? std::atoi(value) : default_value;
}

// The number of rounds of random cases, and the percentage of each round's cases to run.
struct CaseSampling {
  int round_count = read_environment_integer("JUNTAS_TEST_ROUNDS", 1);
  int percent = read_environment_integer("JUNTAS_TEST_PERCENT", 100);

  bool includes(int seed) const { return seed * 37 % 100 < percent; }
};
