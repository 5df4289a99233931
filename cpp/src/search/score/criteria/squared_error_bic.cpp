// The Bayesian information criterion of the cell means. With total weight n and m non-empty cells,
// it is ((n - m) ln(SSE / SST) + (m - 1) ln n) / 2, where SST is the total sum of squares.
//
// Bound: a score of at most v requires SSE <= SST exp((2 v - (m - 1) ln n) / (n - m)). That limit
// never increases with m, and SSE never exceeds SST. If only bounds on n are known, using the
// maximum in the first term and the minimum in the second gives a lower bound on the score.
#include "search/score/criteria/sum_of_squares.hpp"

namespace juntas::detail {
namespace {

constexpr double kMinUnexplainedFraction = 1e-12;  // keeps the score of a perfect fit finite

class SquaredErrorBic : public SumOfSquares {
 public:
  using SumOfSquares::SumOfSquares;

  Scale get_scale() const override { return {loss_scale_, Scale::Ties::rounded, std::nullopt}; }

  Loss finalize_loss(const Total& total, const std::int64_t* margins) const override {
    const double squares = to_double(margins[EncodedTarget::kSquares]);
    const double sst = squares - compute_explained(margins);
    // The target may be constant, up to rounding, on a subset's complete rows.
    const bool varies = sst > kMinUnexplainedFraction * squares + row_count;
    const double fraction =
        varies ? std::clamp(compute_sse(total, margins) / sst, kMinUnexplainedFraction, 1.0) : 1;
    const double n = get_weight(margins), m = to_double(total.occupied);
    return std::llround(((n - m) * std::log(fraction) + (m - 1) * std::log(n)) / 2 * loss_scale_);
  }

  Loss get_empty_table_loss() const override { return 0; }

  std::optional<Bound> make_bound() const override {
    return Bound([](double value, const RowBounds& bounds, double m) {
      if (m >= bounds.max_weight || bounds.min_weight < 1) return bounds.squares;
      const double excess = 2 * value - (m - 1) * std::log(bounds.min_weight);
      return bounds.squares * std::exp(std::min(0.0, excess / (bounds.max_weight - m)));
    });
  }

 private:
  const double loss_scale_ = compute_loss_scale(64 * std::max(total_weight, row_count));
};

}  // namespace

template <>
Definition definition<Criterion::squared_error_bic>() {
  return define<SquaredErrorBic>(
      {"squared_error_bic", Needs::values, Better::lower, OmittedRows::unfair, ".2f"});
}

}  // namespace juntas::detail
