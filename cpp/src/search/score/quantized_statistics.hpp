#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "common/bits.hpp"
#include "kernels/kernel.hpp"
#include "search/score/encoded_target.hpp"

namespace juntas::detail {

inline bool has_narrow_counts(std::size_t rows) { return rows <= UINT16_MAX; }
// Returns the largest magnitude that a signed count can hold for a table of `rows` rows.
inline double get_max_signed_sum(std::size_t rows) {
  return has_narrow_counts(rows) ? INT16_MAX : INT32_MAX;
}

// A *slice* is a set of rows to count: the rows of one class, or those with one bit of a quantized
// statistic set. Slices combine by Horner's rule: channel = channel * scale + popcount. If `value`
// is set, all rows of the slice have that value, and channel + 1 accumulates their sum.
struct TargetSlice {
  int channel;
  std::int16_t scale;
  std::optional<std::int16_t> value = {};
};

inline int count_channels(const std::vector<TargetSlice>& slices) {
  return slices.back().channel + 1 + slices.back().value.has_value();
}

// The target, decomposed into slices so that popcounts can sum it.
//
// An unweighted class is one slice and one channel. A weight or numeric value is quantized to a few
// bits. Each bit is a slice, and as many bits as fit in a count form one channel. Weights are
// rounded down, which is safe because each bound uses an impurity that cannot increase when a
// weight decreases. For a numeric target, only the leading bits of each weight are counted. That
// reduces the screen's divisor, and so slightly overestimates the explained sum of squares.
class QuantizedStatistics {
 public:
  // See Optimizations for `coarse_weights`, and tuning.hpp for `value_tolerance`. `only_errors`
  // means that only each subset's error count over all rows is needed.
  QuantizedStatistics(const EncodedTarget& target, const Partition& root, bool coarse_weights,
                      bool only_errors, double value_tolerance);
  // For an unweighted target with a few integer values: one slice per value, without rounding. The
  // two channels are the row count and the sum of value - round(mean).
  static QuantizedStatistics from_distinct_values(const EncodedTarget& target);

  int channel_count() const { return static_cast<int>(channels.size()); }

  // Returns the sum that Screen::errors must reach for at most `errors` errors in `rows` rows.
  std::uint32_t compute_min_correct(std::int64_t rows, std::int64_t errors) const {
    return static_cast<std::uint32_t>(
        std::clamp<std::int64_t>(rows - errors * (is_difference ? 2 : 1), 0, rows));
  }

  // Calls visit(slice) for each slice that contains `row`.
  template <class Visit>
  void for_each_slice(const EncodedTarget& target, std::size_t row, Visit visit) const {
    const auto visit_bits = [&](const Digits& digits, std::int64_t code) {
      for (; code != 0; code &= code - 1) visit(digits.last_slice - find_lowest_bit(code));
    };
    if (target.has_unweighted_classes()) return visit(target.row_class[row]);
    if (!values_.empty()) return visit(find_slice(target.row_sum[row]));
    visit_bits(weights_[target.row_class[row]], get_counted_code(target, row));
    if (!target.numeric) return;
    const auto [added, subtracted] = to_signed_digits(get_sum_code(target, row));
    if (has_signed_sum) {
      for (std::int64_t remaining_bits = added | subtracted; remaining_bits != 0;
           remaining_bits &= remaining_bits - 1) {
        const int bit = find_lowest_bit(remaining_bits);
        visit(added_.last_slice - 2 * bit - static_cast<int>((subtracted >> bit ^ bit) & 1));
      }
      return;
    }
    visit_bits(added_, added);
    visit_bits(subtracted_, subtracted);
  }

  // Return a row's quantized weight w, w * value and w * value^2. The value is centred on the mean
  // of the row's cell of the included columns. That leaves every SSE unchanged, and avoids spending
  // bits on what those columns explain.
  double get_quantized_weight(const EncodedTarget& target, std::size_t row) const;
  double get_quantized_sum(const EncodedTarget& target, std::size_t row) const;
  double get_quantized_square(const EncodedTarget& target, std::size_t row) const;

  std::vector<TargetSlice> slices;
  // Whether one channel holds the difference of the two class counts, which determines the errors.
  bool is_difference = false;
  // Whether the positive and negative digits of an unweighted numeric target are in one channel.
  // Each bit then has two slices, ordered so that Horner's rule needs only scales of 2 and -1.
  bool has_signed_sum = false;
  std::vector<Channel> channels;
  double slices_per_row = 1;  // mean number of slices that contain a row
  // The mean weight. The statistics are in multiples of it, so they sum to about the row count.
  double unit = 1;
  // Per class: the counted weight, and the weight lost to rounding.
  std::vector<double> totals, rounding_losses;
  // For a numeric target with quantized weights: the sum of squared deviations, and an upper bound
  // on how much quantizing the values changes the square root of any explained sum.
  double squares = 0, error_norm = 0;

 private:
  QuantizedStatistics() = default;
  std::size_t find_slice(std::int64_t value) const {
    return std::lower_bound(values_.begin(), values_.end(), value) - values_.begin();
  }

  struct Digits {
    std::int64_t step = 0;
    int last_slice = 0;  // the slice of bit 0, even if that bit is never set
  };
  std::int64_t get_weight_code(const EncodedTarget& target, std::size_t row) const {
    return target.get_weight(row) / weights_[target.row_class[row]].step;
  }
  std::int64_t get_counted_code(const EncodedTarget& target, std::size_t row) const;
  double get_counted_weight(const EncodedTarget& target, std::size_t row) const;
  std::int64_t get_sum_code(const EncodedTarget& target, std::size_t row) const {
    const double steps = get_quantized_sum(target, row) / sum_step_;
    return static_cast<std::int64_t>(steps + std::copysign(0.5, steps));
  }
  // Returns the non-adjacent form of `code`: a and b with a - b = code and the fewest set bits.
  static std::pair<std::int64_t, std::int64_t> to_signed_digits(std::int64_t code) {
    return {(3 * code & ~code) >> 1, (code & ~(3 * code)) >> 1};
  }
  void add_bits(Digits& digits, std::int64_t used_bits, Channel lowest);
  void set_centres(const EncodedTarget& target, const Partition& root);
  void add_weights(const EncodedTarget& target, bool coarse_weights);
  void add_sum(const EncodedTarget& target, double tolerance);
  void join_bits(const EncodedTarget& target);

  std::vector<Digits> weights_;  // per class
  Digits added_, subtracted_;    // for a numeric target
  double sum_step_ = 1;
  std::vector<std::int64_t> values_;  // per slice, encoded as in EncodedTarget::row_sum
  std::vector<float> centres_;        // per row; empty without included columns
};

}  // namespace juntas::detail
