// The Akaike information criterion, relative to the model with no columns. With m non-empty cells
// and C classes, it is 2 (m - 1)(C - 1) - 2 * information.
//
// Bound: a score of at most v requires information >= -v / 2 + (m - 1)(C - 1). information.hpp
// converts that into a threshold.
//
// The quick tests compare cells with the class fractions of all rows. When missing values are
// omitted, that can only overestimate the information, so the tests remain valid unless a class may
// be absent from a subset's rows, which lowers the penalty per cell. With two classes the score is
// then zero, so the tests are valid for any v < 0.
#include "search/score/criteria/information.hpp"

namespace juntas::detail {
namespace {

class Aic : public Information {
 public:
  using Information::Information;

  Scale get_scale() const override {
    return {per_nat / 2, target.has_integer_weights ? Scale::Ties::exact : Scale::Ties::rounded,
            std::nullopt};
  }

  Loss finalize_loss(const Total& total, const std::int64_t* margins) const override {
    const std::int64_t parameters = (total.occupied - 1) * (count_classes(margins) - 1);
    return compute_negative_information(total, margins) + parameters * static_cast<Loss>(per_nat);
  }

  std::optional<Bound> make_bound() const override {
    const bool has_two_classes = target.width == 2;
    const auto set_fields = [this, has_two_classes](const Limit& limit, Threshold& threshold) {
      const double required = -limit.score / 2, per_cell = target.width - 1;
      set_threshold({required - per_cell, per_cell, required, 0}, limit, threshold);
      const bool quick_tests_are_safe =
          !omit || limit.retains_all_classes || (has_two_classes && limit.score < 0);
      threshold.quick_test_count = quick_tests_are_safe ? choose_quick_test_count(limit) : 0;
    };
    return Bound(Screen::entropy, Bound::Classes::unscaled, set_fields);
  }

  Optimizations get_optimizations() const override {
    Optimizations result = Information::get_optimizations();
    result.supports_batching = true;  // also when missing values are omitted
    return result;
  }
};

}  // namespace

template <>
Definition definition<Criterion::aic>() {
  return define<Aic>({"aic", Needs::labels, Better::lower, OmittedRows::fair, ".2f"});
}

}  // namespace juntas::detail
