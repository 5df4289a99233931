// The information that a column's terms retain under the mixed model.
#pragma once

#include "exposure/column_fit.hpp"
#include "interactions/null_model.hpp"

namespace juntas::detail {

class KinshipInformation {
 public:
  // `model` must have kinship. Both arguments must outlive this object.
  KinshipInformation(const NullModel& model, const ColumnFitter& fitter,
                     const Execution& execution);

  // Returns U' M U for each fit, where M is the precision matrix of the baseline's residuals. It
  // takes rows x rank products for each term. Without kinship it would be the identity matrix.
  std::vector<Eigen::MatrixXd> compute_matrices(const std::vector<const ColumnFit*>& fits,
                                                const Execution& execution) const;

 private:
  const NullModel& model_;
  const ColumnFitter& fitter_;
  Matrix fixed_loadings_;  // F' X inverse(L)', for the fixed variables X and L L' = X' P X
};

}  // namespace juntas::detail
