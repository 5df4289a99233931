// The statistic that ranks subsets in the interaction scan. It must be cheap, and only selects
// candidates, which cpp/src/interactions then refits.
//
// Let a cell have N rows whose residuals sum to E. A *line* is a set of cells that differ in only
// one column. A *sweep* subtracts the mean from every line, one column at a time, which removes the
// effects of all smaller subsets. Two statistics are then computed:
//
// - general: the sum of E^2 / (N + skew E / 3). The second term comes from Bernstein's inequality,
//   and keeps a cell with two rare cases from dominating. Each non-empty cell adds the product over
//   its lines of 1 - N / (rows in the line) to the degrees of freedom.
// - product: (sum of E x)^2 / (sum of N x^2), where x is the product of the cell's centred dosages.
//   It has one degree of freedom, and is capped at the general statistic.
//
// The loss is the logarithm of the smaller p-value.
//
// Bound: the kernel computes both statistics after one sweep. That suffices for independent
// columns, but leaves some main effects of correlated ones. The exact general statistic is
// therefore the minimum of its values after one sweep and after several, so it never exceeds the
// kernel's.
#pragma once

#include <vector>

#include "search/score/criterion.hpp"
#include "search/space/problem.hpp"

namespace juntas::detail {

class InteractionScorer : public Scorer {
 public:
  InteractionScorer(const EncodedTarget& target, const Problem& problem,
                    const std::vector<bool>& ordered);

  static Loss to_loss(double log_p) { return std::llround(log_p * kLossPerNat); }
  static double to_log_p(Loss loss) { return static_cast<double>(loss) / kLossPerNat; }

  Scale get_scale() const override { return {kLossPerNat, Scale::Ties::exact, std::nullopt}; }
  Loss compute_loss(const TableView& table) const override;
  Loss get_empty_table_loss() const override { return 0; }
  // The thresholds depend on the columns, so compute_limits() replaces the bound.
  std::optional<Bound> make_bound() const override { return std::nullopt; }

  // Returns limits that keep every subset whose loss is at most `max_loss`, among those with at
  // most `max_df` degrees of freedom.
  InteractionLimits compute_limits(Loss max_loss, int max_df) const;

  // In units of range / kDosageUnit. Returns 0 for a nominal column or an out-of-range level.
  int get_dosage(int position, int level) const {
    const std::size_t offset = dosage_offsets_[position] + level;
    return offset < dosage_offsets_[position + 1] ? dosages_[offset] : 0;
  }

  double variance = 0;
  double skew = 0;  // third moment / variance^2, so that skew * E is measured in rows

 private:
  static constexpr double kLossPerNat = 1 << 16;

  std::vector<int> column_indices_;  // indexed by position
  std::vector<std::int16_t> dosages_;
  std::vector<std::size_t> dosage_offsets_;
};

}  // namespace juntas::detail
