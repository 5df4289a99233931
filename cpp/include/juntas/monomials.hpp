// Products of binary columns, computed by XOR and popcount.
#pragma once

#include <cstdint>
#include <vector>

#include "juntas/samples.hpp"

namespace juntas {

/// The positions of columns with at most two levels, where the larger byte means +1 and the smaller
/// -1. The empty monomial is the constant 1. A column with more levels or with missing values
/// causes std::invalid_argument.
using Monomial = std::vector<int>;

/// Returns the value of `monomial`, +1 or -1, in each row.
std::vector<std::int8_t> monomial_values(const PackedSamples& samples, const Monomial& monomial);

/// Returns the empirical Fourier coefficients of `signs`, which holds +1 or -1 per row: for each
/// monomial, the mean over the rows of its value times the sign.
std::vector<double> monomial_correlations(const PackedSamples& samples,
                                          const std::vector<Monomial>& monomials,
                                          const std::vector<std::int8_t>& signs);

}  // namespace juntas
