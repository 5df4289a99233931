// The mean squared error around the cell means.
//
// Bound: with total weight n, a score of at most v requires SSE <= v n, for any number of cells.
#include "search/score/criteria/sum_of_squares.hpp"

namespace juntas::detail {
namespace {

class SquaredError : public SumOfSquares {
 public:
  using SumOfSquares::SumOfSquares;

  Scale get_scale() const override {
    return {loss_scale_, Scale::Ties::rounded, 0, target.value_range * target.value_range};
  }

  Loss finalize_loss(const Total& total, const std::int64_t* margins) const override {
    return std::llround(compute_sse(total, margins) * target.moment_unit / get_weight(margins) *
                        loss_scale_);
  }

  // The maximum variance of values whose range is 1.
  Loss get_empty_table_loss() const override { return std::llround(0.25 * loss_scale_); }

  std::optional<Bound> make_bound() const override {
    Bound mean(
        [](double value, const RowBounds& bounds, double) { return value * bounds.max_weight; });
    mean.is_mean = true;
    return mean;
  }

 private:
  double compute_variance() const {
    const std::int64_t squares = std::max<std::int64_t>(1, target.totals[EncodedTarget::kSquares]);
    return to_double(squares) * target.moment_unit / total_weight;
  }

  const double loss_scale_ = compute_loss_scale(omit ? 1 : compute_variance());
};

}  // namespace

template <>
Definition definition<Criterion::squared_error>() {
  return define<SquaredError>(
      {"squared_error", Needs::values, Better::lower, OmittedRows::unfair, "#.5g"});
}

}  // namespace juntas::detail
