#include "search/score/criteria/information.hpp"

namespace juntas::detail {
namespace {

constexpr double kLn2 = 0.6931471805599453;
constexpr double kLog2Error = 2e-5;  // maximum error of the screens' log2 polynomial

// Rounds only the logarithms of primes, and derives the others as sums of those. Mathematically
// equal scores, such as 4 ln 4 and 4 (2 ln 2), then tie exactly.
std::vector<std::int64_t> make_x_log_x_table(std::size_t max_value, double per_nat) {
  std::vector<std::int64_t> table(max_value + 1);
  for (std::size_t prime = 2; prime <= max_value; ++prime) {
    if (table[prime] != 0) continue;
    const std::int64_t log = std::llround(std::log(static_cast<double>(prime)) * per_nat);
    for (std::size_t power = prime; power <= max_value; power *= prime)
      for (std::size_t x = power; x <= max_value; x += power) table[x] += log;
  }
  for (std::size_t x = 0; x <= max_value; ++x) table[x] *= static_cast<std::int64_t>(x);
  return table;
}

}  // namespace

Information::Information(const EncodedTarget& encoded_target, bool omits)
    : SumOverCells(encoded_target, omits) {
  const double max_cell_count =
      target.has_integer_weights ? total_weight : static_cast<double>(target.row_class.size());
  const double logs = std::abs(std::log(total_weight)) + 1;
  per_nat =
      std::min(0x1p50, 2 * compute_loss_scale(total_weight * logs + max_cell_count * target.width));
  table_error_ = 4 * std::max(total_weight, max_cell_count) * logs * (1 / per_nat + 0x1p-50);
  if (target.has_integer_weights)
    table_ = make_x_log_x_table(static_cast<std::size_t>(total_weight), per_nat);
}

std::int64_t Information::compute_x_log_x(std::int64_t sum) const {
  const double x = to_double(sum) * target.weight_unit;
  return sum > 0 ? std::llround(x * std::log(x) * per_nat) : 0;
}

Optimizations Information::get_optimizations() const {
  Optimizations result;
  result.supports_batching = !omit;
  result.row_cost = 2.5;
  result.add_rows = [x_log_x = table_.data()](const RowBatch& rows, Total& total) {
    Total sum = total;
    rows.for_each([&](std::uint32_t same_class_count, std::uint32_t other_class_count) {
      const std::int64_t *cell_weight = x_log_x + same_class_count + other_class_count,
                         *same = x_log_x + same_class_count;
      sum.terms += cell_weight[1] - cell_weight[0] - (same[1] - same[0]);
      sum.occupied += (same_class_count | other_class_count) == 0;
    });
    total = sum;
  };
  return result;
}

void Information::set_threshold(const Requirement& requirement, const Limit& limit,
                                Threshold& threshold) const {
  const double unit = limit.statistics.unit, rows = total_weight / unit;
  const double required = requirement.information - 2 * table_error_;
  const double max_entropy = (limit.entropy - required) / unit;
  const double summing_error =
      limit.summation_error * (limit.entropy / unit + std::abs(max_entropy));
  // Each row contributes to two x log x terms, each with a polynomial error and a rounding error.
  const double row_error =
      2 * kLog2Error + (limit.statistics.channel_count() + 8) * kUlp * (std::log2(rows) + 2);

  threshold.cell_nats = static_cast<float>(requirement.per_cell / unit);
  threshold.min_gain = static_cast<float>(required / unit - limit.untested_information -
                                          summing_error - 16 * kUlp * rows);
  if (omit) {
    threshold.min_sum =
        static_cast<float>(((requirement.fixed - 2 * table_error_) / unit - summing_error) / kLn2 -
                           2 * limit.rounding_loss * row_error);
    threshold.per_row = static_cast<float>(requirement.per_row / kLn2 - 2 * row_error);
  } else {
    threshold.min_sum =
        static_cast<float>(-(max_entropy + summing_error) / kLn2 - rows * row_error);
  }
}

}  // namespace juntas::detail
