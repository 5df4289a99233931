// Kernel interface for the collision search. Declare only plain data here: see kernel.hpp.
#pragma once

#include <cstddef>
#include <cstdint>

namespace juntas::detail {

constexpr std::size_t kMatchPadding = 8;  // words that may be read past the end of MatchJob::right

// Estimated cycles per word comparison on AVX-512. Reproducible plans use it on every machine.
constexpr double kReferenceComparisonCycles = 0.12;

struct Match {
  std::uint32_t left, right;
};

// Lists, in any order, the (left, right) pairs of words whose Hamming distance is at most
// `max_differences`.
struct MatchJob {
  const std::uint64_t *left, *right;
  std::uint32_t left_count, right_count, max_differences;
  Match* out;  // needs capacity for left_count * right_count + 1 matches
};

struct CollisionRoutines {
  double comparison_cycles;
  std::size_t (*match_words)(const MatchJob&);  // returns the match count
  // Returns the popcount of the XOR of `count` bit vectors.
  std::size_t (*count_parity)(const std::uint64_t* const* vectors, std::size_t count,
                              std::size_t word_count);
};

}  // namespace juntas::detail
