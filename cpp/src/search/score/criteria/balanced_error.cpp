// The error rate with equal class weights. With C classes, where a class has weight x in a cell and
// N in total, it is 1 - S / C, and S is the sum over cells of max(x / N).
//
// Bound: the screen computes S, and a rate of at most r requires S >= C - r C. Here r C is the sum
// of every x / N other than its cell's maximum. For fixed N, rounding a weight down never increases
// that sum, so the quantized weights reach their own total minus r C. When missing values are
// omitted, the screen uses an upper bound on each N, which can only decrease x / N, and subtracts r
// from the total for each class that may be present.
#include "search/score/criterion.hpp"

namespace juntas::detail {
namespace {

class BalancedError : public SumOverCells<BalancedError> {
 public:
  using SumOverCells::SumOverCells;

  Scale get_scale() const override { return {loss_scale_, Scale::Ties::rounded, 0}; }

  void add_cell(const std::int64_t* sums, int width, const std::int64_t* margins,
                Total& total) const {
    double maximum = 0;
    for (int y = 0; y < width; ++y)
      if (sums[y] > 0) maximum = std::max(maximum, to_double(sums[y]) / to_double(margins[y]));
    total.terms += round_term(maximum * term_scale_);
  }

  Loss finalize_loss(const Total& total, const std::int64_t* margins) const override {
    const double correct = to_double(total.terms) / term_scale_ / to_double(count_classes(margins));
    return std::llround(std::max(0.0, 1 - correct) * loss_scale_);
  }

  Loss get_empty_table_loss() const override { return std::llround(loss_scale_); }

  std::optional<Bound> make_bound() const override {
    const auto set_fields = [this](const Limit& limit, Threshold& threshold) {
      if (omit)
        threshold.per_class = static_cast<float>(-limit.score - 2 * limit.summation_error);
      else
        threshold.min_sum = limit.compute_min_sum(limit.score * target.width);
    };
    return Bound(Screen::maximum, Bound::Classes::balanced, set_fields);
  }

  Optimizations get_optimizations() const override {
    Optimizations result;
    result.coarse_weights = true;
    return result;
  }

 private:
  const double term_scale_ = compute_loss_scale(target.width), loss_scale_ = compute_loss_scale(1);
};

}  // namespace

template <>
Definition definition<Criterion::balanced_error>() {
  return define<BalancedError>(
      {"balanced_error", Needs::labels, Better::lower, OmittedRows::unfair, ".4f"});
}

}  // namespace juntas::detail
