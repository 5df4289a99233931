#pragma once

#include <vector>

#include "interactions/banded_matrix.hpp"

namespace juntas::detail {

// A tall single-precision matrix F that represents the n x n matrix F F' without forming it.
class LowRankFactor {
 public:
  LowRankFactor() = default;
  // The column count of `entries` must be a multiple of kPanelStep.
  explicit LowRankFactor(BandedMatrix<float> entries);

  const BandedMatrix<float>& entries() const { return entries_; }
  std::size_t rank() const { return entries_.column_count(); }

  // Returns F' X, where X is the first `column_count` columns of `values`. The rest must be 0.
  BandedMatrix<double> compute_loadings(const BandedMatrix<double>& values,
                                        std::size_t column_count, const Execution& execution) const;
  // values -= F loadings
  void subtract_product(const BandedMatrix<double>& loadings, BandedMatrix<double>& values,
                        const Execution& execution) const;
  // values -= diag(F F')
  void subtract_diagonal(Values& values) const;
  // moments[d].cell_cell -= C' F F' C, where C holds the cell indicators of designs[d].
  void subtract_cell_products(const std::vector<CellRowIndex>& designs,
                              std::vector<Moments>& moments) const;

 private:
  BandedMatrix<float> entries_;
  Values column_sums_;
};

// out = diag(scales) input inverse(L)', where L is the leading block of `cholesky`. Empty `scales`
// mean ones. `out` may alias `input`.
void solve_banded(const BandedMatrix<float>& input, const Values& scales, const Matrix& cholesky,
                  BandedMatrix<float>& out, const Execution& execution);

}  // namespace juntas::detail
