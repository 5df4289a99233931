#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>

#include "juntas/search.hpp"

namespace juntas::detail {

inline double binomial(int n, int k) {
  double result = 1;
  for (int i = 0; i < std::min(k, n - k); ++i) result = std::round(result * (n - i) / (i + 1));
  return result;
}

// Subset indices must be exact and fit in 64 bits, so subset counts saturate at this value.
constexpr std::uint64_t kSubsetCountOverflow = static_cast<std::uint64_t>(kMaxSubsets) + 1;

inline std::uint64_t saturating_multiply(std::uint64_t a, std::uint64_t b) {
  return b > 0 && a > kSubsetCountOverflow / b ? kSubsetCountOverflow : a * b;
}

inline std::uint64_t saturating_binomial(int n, int k) {
  std::uint64_t result = k <= n;
  for (int i = 0; i < std::min(k, n - k) && result < kSubsetCountOverflow; ++i) {
    const std::uint64_t common = std::gcd(result, std::uint64_t{1} + i);
    result = saturating_multiply(result / common, (n - i) / ((i + 1) / common));
  }
  return result;
}

}  // namespace juntas::detail
