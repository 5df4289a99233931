// Eigen maps over Matrix and std::vector. Eigen is compiled for the baseline instruction set only.
#pragma once

// An embedding program may compile Eigen with other flags or in another version. A private
// namespace stops the linker from merging its symbols with these.
#define Eigen juntas_eigen
#include <Eigen/Core>

#include "juntas/design.hpp"

namespace juntas::detail {

inline Eigen::Map<Eigen::MatrixXd> map_to_eigen(Matrix& matrix) {
  return {matrix.column(0), static_cast<Eigen::Index>(matrix.rows()),
          static_cast<Eigen::Index>(matrix.columns())};
}
inline Eigen::Map<const Eigen::MatrixXd> map_to_eigen(const Matrix& matrix) {
  return {matrix.column(0), static_cast<Eigen::Index>(matrix.rows()),
          static_cast<Eigen::Index>(matrix.columns())};
}
inline Eigen::Map<const Eigen::VectorXd> map_to_eigen(const std::vector<double>& values) {
  return {values.data(), static_cast<Eigen::Index>(values.size())};
}
inline Matrix copy_matrix(const Matrix& matrix) {
  return {matrix.column(0), matrix.rows(), matrix.columns()};
}

}  // namespace juntas::detail
