// Piecewise linear approximation of the table of one numeric column.
#include <algorithm>
#include <cmath>

#include "sum/tables.hpp"
#include "sum/tuning.hpp"

namespace juntas::detail {
namespace {

// Weighted least squares of each output on x. Welford's updates avoid cancellation where the points
// are far from zero.
class LineFit {
 public:
  explicit LineFit(std::size_t output_count) : means_(output_count), products_(output_count) {}

  void add_point(double x, const double* values, double weight) {
    weight_ += weight;
    const double dx = x - mean_x_, fraction = weight / weight_, factor = weight * (1 - fraction);
    mean_x_ += fraction * dx;
    squares_x_ += factor * dx * dx;
    for (std::size_t output = 0; output < means_.size(); ++output) {
      const double dy = values[output] - means_[output];
      means_[output] += fraction * dy;
      products_[output] += factor * dx * dy;
      squares_ += factor * dy * dy;
    }
  }

  double get_slope(std::size_t output) const {
    return has_slope() ? products_[output] / squares_x_ : 0;
  }
  double evaluate(double x, std::size_t output) const {
    return means_[output] + get_slope(output) * (x - mean_x_);
  }
  double get_constant_error() const { return squares_; }
  double get_line_error() const {
    double explained = 0;
    for (const double product : products_) explained += product * product;
    return has_slope() ? squares_ - explained / squares_x_ : squares_;
  }

 private:
  bool has_slope() const { return squares_x_ > 1e-200 && squares_x_ < 1e200; }

  double weight_ = 0, mean_x_ = 0, squares_x_ = 0, squares_ = 0;
  std::vector<double> means_, products_;
};

}  // namespace

// Dynamic programming minimises the squared error plus a cost for each range and each slope. Least
// squares preserves the weighted mean, so the table stays centred.
SumTable fit_curve(const SumTable& bins, const BinnedColumn& column,
                   const GradientHistogram& weights, double noise_variance, bool is_compact,
                   Grouping& ranges) {
  const std::size_t outputs = bins.effects.size() / column.bins();
  const std::vector<double>& x = column.positions;
  const auto add_bin = [&](LineFit& line, int bin, double position) {
    line.add_point(position, &bins.effects[bin * outputs], weights.sums[bin].h + 1e-100);
  };
  LineFit overall(outputs);
  for (int bin = 0; bin < column.value_bins; ++bin) add_bin(overall, bin, x[bin]);
  const double range_cost =
      std::max(noise_variance * get_range_tolerance(is_compact),
               overall.get_constant_error() * get_relative_tolerance(is_compact));
  struct Range {
    double total_cost = INFINITY;  // including the ranges before it
    int first = 0;
    bool has_slope = false;
  };
  std::vector<Range> best_by_end(x.size() + 1);
  best_by_end[0].total_cost = 0;
  for (int first = 0; first < column.value_bins; ++first) {
    LineFit line(outputs);
    for (int last = first; last < column.value_bins; ++last) {
      add_bin(line, last, x[last]);
      const double constant = line.get_constant_error();
      const double linear = last - first < 2 ? INFINITY : line.get_line_error() + range_cost / 2;
      const double total = best_by_end[first].total_cost + range_cost + std::min(constant, linear);
      if (total < best_by_end[last + 1].total_cost)
        best_by_end[last + 1] = {total, first, linear < constant};
    }
  }
  std::vector<int> ends;
  for (int end = column.value_bins; end > 0; end = best_by_end[end].first) ends.push_back(end);
  std::reverse(ends.begin(), ends.end());
  ranges = Grouping::from_starts(column.bins(), column.value_bins, {ends.begin(), ends.end() - 1});

  SumTable curve;
  curve.importance = bins.importance;
  const auto append_range = [&](int first, int end, bool has_slope) {
    LineFit line(outputs);
    for (int bin = first; bin < end; ++bin) add_bin(line, bin, has_slope ? x[bin] : 0);
    const double low = curve.lows.emplace_back(has_slope ? x[first] : 0);
    const double high = curve.highs.emplace_back(has_slope ? x[end - 1] : 0);
    for (std::size_t output = 0; output < outputs; ++output) {
      curve.effects.push_back(line.evaluate(low / 2 + high / 2, output));
      curve.slopes.push_back(line.get_slope(output));
    }
  };
  for (const int end : ends) append_range(best_by_end[end].first, end, best_by_end[end].has_slope);
  if (column.has_missing) append_range(column.value_bins, column.bins(), false);
  if (curve.lows == curve.highs) curve.slopes = curve.lows = curve.highs = {};
  return curve;
}

void make_curve_monotonic(SumTable& curve, int range_count, int sign) {
  double previous_end = -INFINITY;
  for (int range = 0; range < range_count; ++range) {
    const double half_width =
        curve.slopes.empty() ? 0 : curve.highs[range] / 2 - curve.lows[range] / 2;
    const double half_rise = half_width > 0 ? sign * curve.slopes[range] * half_width : 0;
    const double start = std::max(previous_end, sign * curve.effects[range] - half_rise);
    const double end = std::max(start, sign * curve.effects[range] + half_rise);
    curve.effects[range] = sign * (start + end) / 2;
    if (half_width > 0) curve.slopes[range] = sign * (end - start) / 2 / half_width;
    // The margin exceeds the rounding error of evaluating either range.
    previous_end = end + 1e-9 * (std::abs(start) + std::abs(end));
  }
}

}  // namespace juntas::detail
