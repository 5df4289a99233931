// The genomic relationship matrix, in factored form.
#pragma once

#include <optional>

#include "interactions/low_rank_factor.hpp"
#include "interactions/predictors.hpp"

namespace juntas::detail {

struct Kinship {
  LowRankFactor factor;
  double term_count = 0;      // the number of standardized columns that it averages
  double diagonal_shift = 0;  // the factor is that of K + diagonal_shift * I
};

// The kinship of the rows that remain without `excluded_rows`. Several baselines may hold it.
struct SharedKinship {
  std::vector<std::size_t> excluded_rows;
  Kinship kinship;
  std::optional<Matrix> gram;  // if cached: F' F for the factor F, or empty until it is needed
};

// Factors K = Z Z' / term_count, where Z holds the standardized columns. The factor is exact if
// the row count or the column count is within the rank limit. Otherwise it is the Nystrom
// approximation, which is exact between every row and a set of evenly spaced landmark rows.
Kinship compute_kinship(const Predictors& predictors, const Execution& execution);

// Factors a matrix from another source exactly, after centering it and scaling its mean diagonal
// entry to 1. Throws std::invalid_argument unless it is finite, symmetric and nearly semidefinite.
Kinship factor_kinship(Matrix matrix, const Execution& execution);

}  // namespace juntas::detail
