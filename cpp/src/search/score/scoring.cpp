#include "search/score/scoring.hpp"

#include "common/require.hpp"

namespace juntas::detail {
namespace {

// The low bits of a rounded 60-bit loss that may hold rounding error, and are ignored in ranking.
constexpr int kNoisyBits = 20;

std::shared_ptr<const Scorer> make_checked_scorer(const Definition& criterion,
                                                  const EncodedTarget& target, bool omit) {
  require_argument(
      target.numeric == (criterion.traits.needs == Needs::values),
      "criterion=", criterion.traits.name, " needs ",
      target.numeric ? "labels, but the target has values" : "values, but the target has labels");
  return criterion.make_scorer(target, omit);
}

}  // namespace

Scoring::Scoring(const EncodedTarget& target, const Definition& criterion, bool omit)
    : Scoring(target, make_checked_scorer(criterion, target, omit), criterion.traits.better) {}

Scoring::Scoring(const EncodedTarget& target, std::shared_ptr<const Scorer> scorer, Better better)
    : target_(target),
      better_(better),
      scorer_(std::move(scorer)),
      cell_scorer_(scorer_->as_sum_over_cells()),
      scale_(scorer_->get_scale()),
      bound_(scorer_->make_bound()),
      optimizations_(scorer_->get_optimizations()),
      shift_(scale_.ties == Scale::Ties::exact ? 0 : kNoisyBits),
      half_step_((Loss{1} << shift_) / 2) {}

double Scoring::to_score(Loss loss) const {
  if (to_key(loss) == 0) return 0;
  return (better_ == Better::higher ? -to_signed_score(loss) : to_signed_score(loss)) *
         scale_.score_unit;
}

}  // namespace juntas::detail
