// Weighted least squares for many columns that share one baseline.
//
// Every vector is multiplied by the square roots of the weights. The *terms* of a column g are g
// and its products with the exposure. Two matrix products remove the baseline from the terms of a
// block of columns, which by the Frisch-Waugh-Lovell theorem leaves a small regression for each.
#pragma once

#include "interactions/sequential_fit.hpp"
#include "juntas/exposure.hpp"
#include "polynomial/dense_panel.hpp"
#include "polynomial/eigen.hpp"

namespace juntas::detail {

// Writes the value of one column in each row to `out`, with NaN for a missing value.
using ReadColumn = std::function<void(std::size_t index, double* out)>;

// One column's regression. With A its residualized terms and L L' = A' A, the fields refer to the
// orthonormal terms U = A inverse(L)'. A collinear term has a column of zeros in U.
struct ColumnFit {
  std::size_t complete_row_count = 0;
  const double* terms = nullptr;  // A, column-major, with 0 in the missing rows
  Eigen::MatrixXd whitening;      // inverse(L), with a row of zeros for a collinear term
  Eigen::VectorXd scores;         // U' y
  Eigen::MatrixXd covariance;     // the HC3 estimate for `scores`

  bool is_estimable(Eigen::Index term) const { return whitening(term, term) > 0; }
};

// Returns inverse(L) for L L' = `gram`. A variable whose residual sum of squares is negligible
// compared with its entry of `scales` is skipped, and has a row of zeros.
Eigen::MatrixXd compute_whitening(const Eigen::MatrixXd& gram, const Eigen::VectorXd& scales);

class ColumnFitter {
 public:
  // `fixed` are the variables of the baseline. `exposure` must outlive this object.
  ColumnFitter(const std::vector<Values>& fixed, const Values& weights, Values target,
               const Exposure& exposure, const Execution& execution);

  // Fits columns [first, end). The fits point into `workspace`.
  std::vector<ColumnFit> fit_columns(const ReadColumn& read_column, std::size_t first,
                                     std::size_t end, Buffer<double>& workspace) const;

  std::size_t row_count() const { return residuals_.size(); }
  std::size_t term_count() const { return exposure_.size() + 1; }
  const Values& sqrt_weights() const { return sqrt_weights_; }
  // The baseline's residual variance, and an unbiased estimate of it from each row.
  double variance() const { return variance_; }
  Values estimate_row_variances() const;

 private:
  std::vector<std::size_t> write_terms(double* terms) const;
  Eigen::MatrixXd project_on_basis(const double* vectors, std::size_t count) const;
  void subtract_basis(const Eigen::MatrixXd& coefficients, double* vectors) const;
  double downdate_coefficients(const std::vector<std::size_t>& missing_rows,
                               Eigen::Ref<Eigen::MatrixXd> coefficients) const;

  const Exposure& exposure_;
  Values sqrt_weights_, residuals_, leverages_;
  double variance_;
  // Q, an orthonormal basis of the baseline: transposed, as a panel, and as transposed panels of
  // kPanelDepth rows each.
  Eigen::MatrixXd transposed_basis_;
  DensePanel basis_panel_;
  std::vector<DensePanel> transposed_panels_;
};

}  // namespace juntas::detail
