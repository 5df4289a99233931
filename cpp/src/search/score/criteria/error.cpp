// The error rate: the fraction of the weight that is outside its cell's majority class.
//
// Bound: the screen sums each cell's majority weight, which equals the total weight minus the
// errors. So a subset with at most e errors reaches the total minus e. Rounding a weight down never
// adds an error, so the same holds for the quantized weights and their total. When missing values
// are omitted, an error rate of at most r on n complete rows requires a sum of (1 - r) n. Since n
// is quantized, the threshold is lowered by r times the weight lost to rounding.
#include "search/score/criterion.hpp"

namespace juntas::detail {
namespace {

class Error : public SumOverCells<Error> {
 public:
  using SumOverCells::SumOverCells;

  // Without omitted rows, the loss is the weight of the errors, which avoids a division.
  Scale get_scale() const override {
    const bool is_exact = !omit && target.has_integer_weights;
    return {loss_scale_, is_exact ? Scale::Ties::exact : Scale::Ties::rounded, 0};
  }

  void add_cell(const std::int64_t* sums, int width, const std::int64_t*, Total& total) const {
    std::int64_t maximum = 0;
    for (int y = 0; y < width; ++y) maximum = std::max(maximum, sums[y]);
    total.terms += maximum;
  }

  Loss finalize_loss(const Total& total, const std::int64_t* margins) const override {
    const std::int64_t subset_weight = omit ? target.sum_weights(margins) : weight_sum_,
                       errors = subset_weight - total.terms;
    return omit ? std::llround(to_double(errors) / to_double(subset_weight) * loss_scale_) : errors;
  }

  Loss get_empty_table_loss() const override { return std::llround(loss_scale_); }

  std::optional<Bound> make_bound() const override {
    const auto set_fields = [this](const Limit& limit, Threshold& threshold) {
      if (is_loss_error_count())
        threshold.min_correct = limit.statistics.compute_min_correct(weight_sum_, limit.loss);
      else if (!omit)
        threshold.min_sum =
            limit.compute_min_sum(limit.score * total_weight / limit.statistics.unit);
      else {
        threshold.per_row = static_cast<float>(1 - limit.score - 2 * limit.summation_error);
        threshold.min_sum = static_cast<float>(-limit.score * limit.rounding_loss);
      }
    };
    return Bound(is_loss_error_count() ? Screen::errors : Screen::maximum, Bound::Classes::unscaled,
                 set_fields);
  }

  Optimizations get_optimizations() const override {
    Optimizations result;
    result.loss_is_errors = is_loss_error_count();
    result.coarse_weights = true;
    // The error count is flat until a cell's majority changes.
    result.beam_criterion = Criterion::aic;
    result.row_cost = 1.5;
    result.add_rows = [](const RowBatch& rows, Total& total) {
      std::int64_t correct = 0;
      rows.for_each([&](std::uint32_t same_class_count, std::uint32_t other_class_count) {
        correct += same_class_count >= other_class_count;
      });
      total.terms += correct;
    };
    return result;
  }

 private:
  bool is_loss_error_count() const { return target.has_unweighted_classes() && !omit; }

  const std::int64_t weight_sum_ = target.sum_weights(target.totals.data());
  const double loss_scale_ = omit ? compute_loss_scale(1) : to_double(weight_sum_);
};

}  // namespace

template <>
Definition definition<Criterion::error>() {
  return define<Error>({"error", Needs::labels, Better::lower, OmittedRows::unfair, ".4f"});
}

}  // namespace juntas::detail
