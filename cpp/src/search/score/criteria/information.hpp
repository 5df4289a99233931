// The base class of the criteria that use mutual information.
//
// The *information* of a table is its total weight times the mutual information of cell and class,
// in nats. It equals the weighted entropy of the margins minus the weighted entropies of the cells.
//
// Bound: a criterion specifies the required information and a penalty per non-empty cell. The
// cells' entropies plus the penalties may then be at most the entropy of the margins minus the
// requirement. The screen computes the negated sum of the cells' entropies, in bits. Rounding a
// weight down never increases a cell's weighted entropy, so the bound also holds for quantized
// weights. When missing values are omitted, the screen uses upper bounds on each subset's margins,
// and hence on their entropy. One or two quick tests run first, and compare an upper bound on the
// information with the requirement: see kernels/shared/terms.hpp.
#pragma once

#include "search/score/criterion.hpp"

namespace juntas::detail {

class Information : public SumOverCells<Information> {
 public:
  Information(const EncodedTarget& encoded_target, bool omits);

  void add_cell(const std::int64_t* sums, int width, const std::int64_t*, Total& total) const {
    std::int64_t subset_weight = 0, class_terms = 0;
    for (int y = 0; y < width; ++y) {
      subset_weight += sums[y];
      class_terms += x_log_x(sums[y]);
    }
    total.terms += x_log_x(subset_weight) - class_terms;
    total.occupied += subset_weight > 0;
  }

  Loss get_empty_table_loss() const override { return 0; }
  Optimizations get_optimizations() const override;

 protected:
  // The information that a subset needs to qualify, in nats.
  struct Requirement {
    double information;  // without omitted rows, excluding the per-cell penalty
    double per_cell;
    // With omitted rows, the requirement is fixed + per_row * rows + per_cell * (cells - 1).
    double fixed, per_row;
  };

  // Returns the negated information, in multiples of 1 / per_nat.
  Loss compute_negative_information(const Total& total, const std::int64_t* margins) const {
    Loss sum = total.terms - x_log_x(target.sum_weights(margins));
    for (int y = 0; y < target.width; ++y) sum += x_log_x(margins[y]);
    return sum;
  }
  // Sets the limit-dependent fields of `threshold`, except quick_test_count.
  void set_threshold(const Requirement& requirement, const Limit& limit,
                     Threshold& threshold) const;
  // Returns the number of quick tests that apply to the target.
  int choose_quick_test_count(const Limit& limit) const {
    return limit.has_secants ? 1 + (target.width == 2) : 0;
  }

  double per_nat;

 private:
  std::int64_t x_log_x(std::int64_t sum) const {
    return table_.empty() ? compute_x_log_x(sum) : table_[sum];
  }
  std::int64_t compute_x_log_x(std::int64_t sum) const;

  std::vector<std::int64_t> table_;  // x ln x, for integer weights
  double table_error_;               // upper bound on one subset's total rounding error, in nats
};

}  // namespace juntas::detail
