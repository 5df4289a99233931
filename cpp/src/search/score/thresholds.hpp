// Converts the maximum loss that can still enter the results into a screening threshold.
//
// A screen sums one term over the cells of 32 subsets at once, in single precision, and rejects
// those whose sum is below a threshold. A criterion's *bound* selects the term and sets the
// threshold. It must never reject a subset whose exact loss qualifies.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "search/score/quantized_statistics.hpp"
#include "search/space/problem.hpp"

namespace juntas::detail {

// The exact value of a criterion for a subset, as an integer. Lower is better.
using Loss = std::int64_t;

constexpr double kUlp = 0x1p-23;  // the relative spacing of floats

// The inputs from which a bound computes its threshold. Screens use weights that are rounded down,
// in multiples of statistics.unit. Without weights, nothing is rounded and the unit is 1.
struct Limit {
  const QuantizedStatistics& statistics;

  // The subsets that must pass the screen:
  Loss loss = INT64_MIN;           // their maximum loss
  double score = 0;                // `loss` as a score, negated if higher is better
  std::size_t max_cell_count = 0;  // their maximum number of cells
  double summation_error = 0;      // upper bound on the relative error of the screen's sum

  // For a class target:
  double quantized_weight = 0;  // the sum of quantized weight times class scale
  double rounding_loss = 0;     // upper bound on the total weight lost to quantization
  double entropy = 0;           // the exact total weight times the class entropy, in nats
  // The information that the quick tests do not measure: that of the included columns, if each of
  // their cells has a null model, plus an upper bound on that of the weight lost to quantization.
  double untested_information = 0;
  bool has_secants = false;  // whether the quick tests are accurate for these class fractions
  // When missing values are omitted: a lower bound on any subset's remaining weight, and whether
  // every class is guaranteed to remain.
  double min_weight = 0;
  bool retains_all_classes = false;

  // Returns the threshold for a screen whose sum is quantized_weight minus an impurity of at most
  // `impurity`.
  float compute_min_sum(double impurity) const {
    return static_cast<float>(quantized_weight * (1 - summation_error) - impurity);
  }
};

// Bounds on the rows that a subset is scored on, for a numeric target.
struct RowBounds {
  double min_weight, max_weight;
  double squares;  // upper bound on their sum of squared deviations
};

struct Bound {
  // With `balanced`, the screen divides each class's weight in a cell by the class's total weight.
  enum class Classes { unscaled, balanced };

  Bound(Screen term, Classes scaled, std::function<void(const Limit&, Threshold&)> set)
      : screen(term), classes(scaled), set_threshold(std::move(set)) {}

  // For a numeric target: returns the maximum SSE with which a subset of at least `occupied`
  // non-empty cells can reach the score `value`. Its derivative with respect to RowBounds::squares
  // must not exceed 1.
  using MaxSse = std::function<double(double value, const RowBounds&, double occupied)>;
  explicit Bound(MaxSse sse_bound)
      : screen(Screen::explained), classes(Classes::unscaled), max_sse(std::move(sse_bound)) {}

  Screen screen;
  Classes classes;
  // Sets the fields of the Threshold that depend on the Limit: see kernels/kernel.hpp.
  std::function<void(const Limit&, Threshold&)> set_threshold;
  MaxSse max_sse;
  bool is_mean = false;  // max_sse is score * weight, which allows a faster test
};

// Returns an upper bound on the relative rounding error of a screen's sum. Each cell and each
// channel contributes one rounding.
inline double compute_summation_error(std::size_t cell_count,
                                      const QuantizedStatistics& statistics) {
  return (static_cast<double>(cell_count) + 2 * statistics.channel_count() + 16) * kUlp;
}

// Maintains one thread's Threshold for a class target, and updates it as the cutoff improves.
class ClassThresholds {
 public:
  // `loss_scale` is the loss that corresponds to a score of 1.
  ClassThresholds(const Bound& bound, double loss_scale, const EncodedTarget& target,
                  const QuantizedStatistics& statistics, const Problem& problem);

  // For subsets of at most `cell_count` cells. The reference is valid until the next call.
  const Threshold& get_threshold(Loss max_loss, std::size_t cell_count);

 private:
  void allow_for_omitted_rows(const EncodedTarget& target, std::size_t max_omitted_rows);
  void set_models(const EncodedTarget& target, const Problem& problem);
  bool add_model(const std::vector<double>& model);

  const Bound& bound_;
  const double loss_scale_;
  Limit limit_;
  Threshold threshold_{};
  std::vector<float> class_scales_, rounding_losses_, class_fractions_, slopes_, secant_factors_;
};

}  // namespace juntas::detail
