// The mutual information of cell and class, in nats.
//
// Bound: a score of at least v requires an information of v per row, with no per-cell penalty.
// information.hpp converts that into a threshold. When missing values are omitted, the quick tests
// use the minimum remaining weight of any subset. They compare cells with the class fractions of
// all rows, which can only overestimate the information.
#include "search/score/criteria/information.hpp"

namespace juntas::detail {
namespace {

class MutualInfo : public Information {
 public:
  using Information::Information;

  // Without omitted rows, the loss is the negated information, which avoids a division.
  Scale get_scale() const override {
    if (omit) return {loss_scale_, Scale::Ties::rounded, std::nullopt};
    return {loss_scale_, target.has_integer_weights ? Scale::Ties::exact : Scale::Ties::rounded,
            compute_negative_information({}, target.totals.data())};
  }

  Loss finalize_loss(const Total& total, const std::int64_t* margins) const override {
    const Loss sum = compute_negative_information(total, margins);
    return omit ? std::llround(to_double(sum) / per_nat / get_weight(margins) * loss_scale_) : sum;
  }

  std::optional<Bound> make_bound() const override {
    const auto set_fields = [this](const Limit& limit, Threshold& threshold) {
      const double min_weight = omit ? limit.min_weight : total_weight;
      set_threshold({-limit.score * min_weight, 0, 0, -limit.score}, limit, threshold);
      threshold.quick_test_count =
          min_weight > total_weight / 2 ? choose_quick_test_count(limit) : 0;
    };
    return Bound(Screen::entropy, Bound::Classes::unscaled, set_fields);
  }

 private:
  const double loss_scale_ = omit ? compute_loss_scale(target.width) : per_nat * total_weight;
};

}  // namespace

template <>
Definition definition<Criterion::mutual_info>() {
  return define<MutualInfo>(
      {"mutual_info", Needs::labels, Better::higher, OmittedRows::unfair, ".4f"});
}

}  // namespace juntas::detail
