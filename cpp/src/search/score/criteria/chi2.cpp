// Pearson's chi-squared statistic. With n rows and C classes, let a class have weight N in total
// and x in a cell of weight s. Then chi2 = n (S - 1), where S is the sum of x^2 / (s N) over cells
// and classes. The loss is computed from the impurity I = C - S, the sum of x (s - x) / (s N), so
// that a pure cell contributes exactly zero.
//
// Bound: the screen computes S, and chi2 >= c requires I <= C - 1 - c / n. For fixed N, rounding a
// weight down never increases I, so the quantized weights reach their own total minus that
// impurity. When missing values are omitted, the screen uses upper bounds on C, n and each N, which
// can only raise the allowed impurity and lower the measured one. The quick test computes chi2
// directly, as the sum of (x - expected)^2 / expected.
#include "search/score/criterion.hpp"

namespace juntas::detail {
namespace {

class Chi2 : public SumOverCells<Chi2> {
 public:
  using SumOverCells::SumOverCells;

  Scale get_scale() const override {
    if (omit) return {loss_scale_, Scale::Ties::rounded, std::nullopt};
    return {loss_scale_, Scale::Ties::rounded, finalize_loss({}, target.totals.data())};
  }

  void add_cell(const std::int64_t* sums, int width, const std::int64_t* margins,
                Total& total) const {
    std::int64_t weight_sum = 0;
    for (int y = 0; y < width; ++y) weight_sum += sums[y];
    double impurity = 0;
    for (int y = 0; y < width; ++y)
      if (sums[y] > 0)
        impurity += to_double(sums[y]) * to_double(weight_sum - sums[y]) /
                    (to_double(weight_sum) * to_double(margins[y]));
    total.terms += round_term(impurity * term_scale_);
  }

  Loss finalize_loss(const Total& total, const std::int64_t* margins) const override {
    const double per_row =
        to_double(total.terms) / term_scale_ + 1 - to_double(count_classes(margins));
    return std::llround(get_weight(margins) * std::min(0.0, per_row) * loss_scale_);
  }

  Loss get_empty_table_loss() const override { return 0; }

  std::optional<Bound> make_bound() const override {
    const auto set_fields = [this](const Limit& limit, Threshold& threshold) {
      const double classes = target.width, required = -limit.score;
      const double rounded_down = 1 - limit.summation_error * classes;
      if (omit) {
        threshold.min_sum = static_cast<float>(rounded_down - limit.summation_error * classes);
        threshold.per_class = -1;
        threshold.per_inverse_rows = static_cast<float>(required / limit.statistics.unit);
        return;
      }
      threshold.min_sum = limit.compute_min_sum(classes - 1 - required / total_weight);
      threshold.quick_test_count = limit.has_secants && target.has_unweighted_classes();
      threshold.min_gain = static_cast<float>(required * rounded_down - 16 * kUlp * total_weight);
    };
    return Bound(Screen::squares, Bound::Classes::balanced, set_fields);
  }

  Optimizations get_optimizations() const override {
    Optimizations result;
    result.supports_batching = !omit;
    return result;
  }

 private:
  const double term_scale_ = compute_loss_scale(target.width),
               loss_scale_ = compute_loss_scale(total_weight * target.width);
};

}  // namespace

template <>
Definition definition<Criterion::chi2>() {
  return define<Chi2>({"chi2", Needs::labels, Better::higher, OmittedRows::fair, ".2f"});
}

}  // namespace juntas::detail
