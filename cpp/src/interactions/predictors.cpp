#include "interactions/predictors.hpp"

#include <algorithm>

namespace juntas::detail {
namespace {

// r^2 is estimated from at most this many 64-row words.
constexpr std::size_t kMaxCorrelationWords = 64;

// Returns the row count of each pair of levels, indexed [level of left][level of right].
std::vector<double> count_joint_levels(const PackedColumn& left, const PackedColumn& right,
                                       std::size_t row_count) {
  const std::size_t word_count = std::min(left.words(), kMaxCorrelationWords);
  const std::size_t width = right.planes() + 1;
  const auto count_bits = find_kernel("").count_bits;
  const auto count_common = [&](const std::uint64_t* a, const std::uint64_t* b) {
    std::uint64_t intersection[kMaxCorrelationWords];
    for (std::size_t w = 0; w < word_count; ++w) intersection[w] = a[w] & b[w];
    return static_cast<double>(count_bits(intersection, word_count));
  };
  // Reference levels have no plane, so their counts are the totals minus the other levels.
  std::vector<double> joint((left.planes() + 1) * width);
  joint[0] = static_cast<double>(std::min(row_count, 64 * word_count));
  for (int q = 0; q < right.planes(); ++q)
    joint[0] -= joint[q + 1] = count_common(right.plane(q), right.plane(q));
  for (int p = 0; p < left.planes(); ++p) {
    double* const counts = &joint[(p + 1) * width];
    counts[0] = count_common(left.plane(p), left.plane(p));
    for (int q = 0; q < right.planes(); ++q)
      counts[0] -= counts[q + 1] = count_common(left.plane(p), right.plane(q));
    for (std::size_t level = 0; level < width; ++level) joint[level] -= counts[level];
  }
  return joint;
}

}  // namespace

double compute_r_squared(const Predictors& left_table, int left_position,
                         const Predictors& right_table, int right_position) {
  const PackedColumn& left = left_table.column(left_position);
  const PackedColumn& right = right_table.column(right_position);
  const std::vector<double> joint = count_joint_levels(left, right, left_table.samples.rows());
  std::vector<double> left_counts(count_present_levels(left)),
      right_counts(count_present_levels(right));
  const auto for_each_cell = [&](auto visit) {
    for (std::size_t p = 0; p < left_counts.size(); ++p)
      for (std::size_t q = 0; q < right_counts.size(); ++q)
        if (const double count = joint[p * (right.planes() + 1) + q]; count > 0) visit(p, q, count);
  };
  for_each_cell([&](std::size_t p, std::size_t q, double count) {
    left_counts[p] += count;
    right_counts[q] += count;
  });
  if (!left_table.is_dosage_column(left_position) ||
      !right_table.is_dosage_column(right_position)) {
    double phi_squared = -1;
    for_each_cell([&](std::size_t p, std::size_t q, double count) {
      phi_squared += count * count / (left_counts[p] * right_counts[q]);
    });
    return phi_squared /
           std::max(1, std::min(count_present_levels(left), count_present_levels(right)) - 1);
  }
  const std::vector<double> x = compute_centred_dosages(left, left_counts);
  const std::vector<double> y = compute_centred_dosages(right, right_counts);
  double xx = 0, xy = 0, yy = 0;
  for_each_cell([&](std::size_t p, std::size_t q, double count) {
    xx += count * x[p] * x[p];
    xy += count * x[p] * y[q];
    yy += count * y[q] * y[q];
  });
  return xx * yy > 0 ? xy * xy / (xx * yy) : 0;
}

}  // namespace juntas::detail
