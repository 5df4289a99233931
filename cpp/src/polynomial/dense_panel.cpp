#include "polynomial/dense_panel.hpp"

#include <algorithm>

#include "common/tasks.hpp"

namespace juntas::detail {

// Multiplications that a vector unit does in a cycle, roughly.
constexpr double kProductsPerCycle = 8;

void DensePanel::pack(const double* data, std::size_t rows, std::size_t depth,
                      std::size_t row_stride, std::size_t column_stride) {
  rows_ = rows;
  depth_ = depth;
  const std::size_t strip = routines_.strip_rows;
  double* out = strips_.reserve(round_up(rows, strip) * depth);
  for (std::size_t first = 0; first < rows; first += strip)
    for (std::size_t column = 0; column < depth; ++column, out += strip) {
      const double* from = data + first * row_stride + column * column_stride;
      const std::size_t count = std::min(strip, rows - first);
      for (std::size_t row = 0; row < count; ++row) out[row] = from[row * row_stride];
      std::fill(out + count, out + strip, 0.0);
    }
}

void DensePanel::solve(const DensePanel& triangle, double* out, std::size_t stride,
                       const Execution& execution) {
  const std::size_t strip = routines_.strip_rows;
  parallel_for(execution, rows_, strip, multiply_sizes(rows_, depth_, depth_) / kProductsPerCycle,
               [&](std::size_t first, std::size_t end) {
                 double* values = strips_.data() + first * depth_;
                 routines_.solve_strip(values, triangle.strips_.data(), depth_);
                 for (std::size_t column = 0; column < depth_; ++column)
                   std::copy_n(values + column * strip, end - first, out + column * stride + first);
               });
}

void DensePanel::multiply(const DensePanel& right, double scale, double* out, std::size_t stride,
                          const Execution& execution) const {
  const bool lower = &right == this;
  const std::size_t padded = round_up(rows_, kPanelDepth);
  parallel_for(
      execution, padded, kPanelDepth,
      multiply_sizes(rows_, right.rows_, depth_) / kProductsPerCycle,
      [&](std::size_t from_end, std::size_t to_end) {
        // Schedule the longest rows of a triangle first, to balance the threads.
        const std::size_t first = padded - to_end, end = std::min(padded - from_end, rows_);
        routines_.multiply_panels({strips_.data(), right.strips_.data(), first, end,
                                   lower ? end : right.rows_, depth_, lower, scale, out, stride});
      });
}

}  // namespace juntas::detail
