// Multithreaded dense products on the dispatched kernel.
#pragma once

#include "common/buffer.hpp"
#include "juntas/design.hpp"
#include "kernels/kernel.hpp"

namespace juntas::detail {

// A square block of this dimension fills about a third of a 1 MB L2 cache.
constexpr std::size_t kPanelDepth = 8 * kPanelStep;

// A block of a matrix, packed in the panel layout of the algebra kernels.
class DensePanel {
 public:
  // Entry (row, column) is taken from data[row * row_stride + column * column_stride].
  void pack(const double* data, std::size_t rows, std::size_t depth, std::size_t row_stride,
            std::size_t column_stride);
  // this = this * inverse(triangle)', which is also written to the column-major `out`.
  void solve(const DensePanel& triangle, double* out, std::size_t stride,
             const Execution& execution);
  // out += scale * this * right'. If `right` is this panel, only in the lower triangle.
  void multiply(const DensePanel& right, double scale, double* out, std::size_t stride,
                const Execution& execution) const;

 private:
  const AlgebraRoutines& routines_ = find_kernel("").algebra;
  Buffer<double> strips_;
  std::size_t rows_ = 0, depth_ = 0;
};

}  // namespace juntas::detail
