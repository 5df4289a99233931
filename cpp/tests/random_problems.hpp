// Seeded generators of missing values and of noisy, imbalanced or weighted targets.
#pragma once

#include <cmath>

#include "testing.hpp"

// The byte that encodes a missing value in the tests.
constexpr std::uint8_t kMissing = 7;

inline bool needs_values(juntas::Criterion criterion) {
  return juntas::traits_of(criterion).needs == juntas::CriterionTraits::Needs::values;
}

inline juntas::PackedSamples pack_with_missing(const Table& table) {
  juntas::ByteMatrix matrix = table.view();
  matrix.missing = kMissing;
  return juntas::PackedSamples(matrix);
}

inline double uniform(std::mt19937& random) { return (random() + 0.5) / 4294967296.0; }

inline void add_missing_values(std::mt19937& random, Table& table) {
  const unsigned rate_count = random() % 2 ? 3 : 7;
  for (std::size_t column = 0; column < table.columns(); ++column) {
    const double missing_rates[] = {0, 0.02, 0.1, 0.1, 0.1, 0.7, 1},
                 missing_rate = missing_rates[random() % rate_count];
    for (std::size_t row = 0; row < table.rows; ++row)
      if (uniform(random) < missing_rate) table.values[column * table.rows + row] = kMissing;
  }
}

// Returns a target that is pure noise, has a rare class, or is a function of two columns. Half of
// the targets get one of four kinds of weights.
inline juntas::Target random_target(std::mt19937& random, const Table& table, int classes,
                                    bool numeric) {
  juntas::Target target;
  const unsigned kind = random() % 4, weights = random() % 8;
  for (std::size_t row = 0; row < table.rows; ++row) {
    int label = static_cast<int>(random() % classes);
    if (kind == 1 && random() % 10) label = 0;
    if (kind == 3 || (kind == 2 && random() % 4))
      label = (table.at(row, 0) + table.at(row, table.columns() - 1)) % classes;
    if (row < 2) label = static_cast<int>(row);
    if (numeric)
      target.values.push_back(60 + label + (kind == 3 ? 0 : -std::log(uniform(random))));
    else
      target.labels.push_back(label);
    const double choices[] = {static_cast<double>(random() % 4 + (row < 2)), 2 * uniform(random),
                              std::pow(1000, uniform(random)) / 100, 0.7 + label};
    if (weights < 4) target.weights.push_back(choices[weights]);
  }
  return target;
}
