// Kernel interface for least squares. Declare only plain data here: see kernel.hpp.
#pragma once

#include <cstddef>
#include <cstdint>

namespace juntas::detail {

constexpr std::size_t kBitPadding = 8;  // in words: the alignment and padding of bit vectors
constexpr std::size_t kPanelStep = 24;  // a multiple of every kernel's strip_rows

enum class BitProduct {
  differ,          // a ^ b
  both,            // a & b
  both_and_differ  // a & b & (a' ^ b'), where a' is the vector that follows a in memory
};

// Computes out[l * stride + r] += offset + scale * popcount(product(left[l], right[r])).
struct BitJob {
  BitProduct product;
  const std::uint64_t* const* left;
  const std::uint64_t* const* right;
  std::size_t left_count, right_count, word_count;
  double offset, scale;
  double* out;
  std::size_t stride;
};

// A *panel* is a matrix of `depth` columns, stored in strips of rows as [strip][column][row].
//
// Computes out += scale * left * right' for rows [first_row, end_row) of the column-major `out`. If
// `lower` is set, entries above the diagonal may be skipped.
struct PanelJob {
  const double *left, *right;
  std::size_t first_row, end_row, columns, depth;
  bool lower;
  double scale;
  double* out;
  std::size_t stride;
};

struct AlgebraRoutines {
  std::size_t strip_rows;
  void (*multiply_bits)(const BitJob&);
  void (*multiply_panels)(const PanelJob&);
  // Computes strip = strip * inverse(triangle)'. `triangle` is a lower-triangular panel that is
  // padded to complete strips.
  void (*solve_strip)(double* strip, const double* triangle, std::size_t depth);
};

}  // namespace juntas::detail
