// The parameters of a round of the collision search, and its probability of finding a parity.
//
// A round draws two disjoint sets of columns, and enumerates the *halves* of each: its subsets of
// about k / 2 columns. It also draws rows, with replacement. The halves are sorted into buckets by
// their parities on the *key* rows, with the label XORed into the left halves. A parity with no
// error on the key rows therefore has both halves in one bucket. Halves in the same bucket are
// compared on 64 *filter* rows, and close matches are evaluated on all rows. Every bit is XORed
// with that of one extra row, so that a parity and its negation are found equally.
#pragma once

#include <cstddef>

#include "search/parity/splits.hpp"

namespace juntas::detail {

constexpr int kFilterRows = 64;
// These limits keep a thread under 64 MB: 28 bytes per half, plus the buckets.
constexpr double kMaxHalves = 1 << 20;
constexpr int kMaxKeyBits = 18;

// An approximate clock rate for converting between cycles and time. No guarantee depends on it.
constexpr double kCyclesPerSecond = 3.5e9;

struct Plan {
  struct Side {
    int column_count, size;  // enumerates all subsets of `size` of column_count columns
  };

  Side left, right;
  int key_bits;
  int max_differences;  // on the filter rows
  // The probability that a round enumerates both halves of a given parity, with suitable splits.
  double inclusion_probability;
  // Estimated cycles per round, per comparison and per evaluation on all rows.
  double cycles = 0, comparison_cycles, count_cycles;
  // The noise rate that the plan should rule out, or negative if not even zero noise.
  double noise = -1;

  int size() const { return left.size + right.size; }
  // False if no feasible plan exists.
  explicit operator bool() const { return cycles > 0; }

  // Returns a lower bound on the probability that one round finds a parity with an error rate of at
  // most `error`. The round must enumerate both halves, draw no error among the key rows and the
  // sign row, and draw few among the filter rows. Those draws are independent, so the bound holds
  // for any table: biased or correlated columns affect only the cost of a round.
  double compute_success_probability(double error) const;
  // Returns the number of rounds that find such a parity with probability 99%.
  std::uint64_t count_required_rounds(double error) const;
};

// Returns the plan that rules out the highest noise rate, up to `max_noise`, for parities of `size`
// columns, given `cycles` cycles on each of `cores` cores. The plan is empty if even a noise-free
// parity would probably be missed. The result is the same on every machine.
Plan plan_rounds(const Splits& splits, int size, double cycles, double cores,
                 double comparison_cycles, double max_noise);

}  // namespace juntas::detail
