#include "polynomial/pseudoinverse.hpp"

#include <limits>
#include <numeric>
#include <utility>

#include "polynomial/dense_algebra.hpp"
#include "polynomial/validation.hpp"

namespace juntas::detail {

// A squared pivot above this fraction of its diagonal entry loses few digits.
constexpr double kMinAccuratePivot = 1e-3;

Pseudoinverse::Pseudoinverse(Matrix lower, double ridge, const Execution& execution)
    : factor_(std::move(lower)) {
  const std::size_t size = factor_.rows();
  std::vector<double> diagonal;
  for (std::size_t i = 0; i < size; ++i) diagonal.push_back(factor_(i, i));
  require_no_overflow(map_to_eigen(diagonal).allFinite());
  if (ridge > kMinRelativeRidge * map_to_eigen(diagonal).maxCoeff()) {
    pivoting_ = {std::vector<std::size_t>(size), size};
    std::iota(pivoting_.order.begin(), pivoting_.order.end(), std::size_t{0});
    factor_definite(factor_, execution);
  } else {
    // The tolerance is relative to each diagonal entry, so that a term's scale does not matter.
    const double tolerance =
        16 * std::max(static_cast<double>(size), 100.0) * std::numeric_limits<double>::epsilon();
    pivoting_ = factor_with_pivots(factor_, diagonal, tolerance, execution);
  }
  const auto& [order, rank] = pivoting_;
  for (std::size_t i = 0; i < rank; ++i)
    is_well_conditioned_ &= factor_(i, i) * factor_(i, i) > kMinAccuratePivot * diagonal[order[i]];
  if (rank == size) return;
  is_well_conditioned_ = false;
  dependence_ = compute_dependence(factor_, rank, execution);
  overlap_factor_ = Matrix(rank, rank);
  map_to_eigen(overlap_factor_).diagonal().setOnes();
  add_outer_products(overlap_factor_, 1, dependence_, execution);
  factor_definite(overlap_factor_, execution);
}

void Pseudoinverse::apply(Matrix& vectors) const {
  const std::size_t size = factor_.rows(), rank = pivoting_.rank;
  if (rank == 0) return void(map_to_eigen(vectors).setZero());
  Eigen::VectorXd independent(rank), dependent(size - rank);
  const auto get_entry = [&](std::size_t i) -> double& {
    return i < rank ? independent[i] : dependent[i - rank];
  };
  for (std::size_t c = 0; c < vectors.columns(); ++c) {
    for (std::size_t i = 0; i < size; ++i) get_entry(i) = vectors(pivoting_.order[i], c);
    if (rank < size) {
      independent.noalias() += map_to_eigen(dependence_) * dependent;
      solve_factored(overlap_factor_, independent.data(), rank);
    }
    solve_factored(factor_, independent.data(), rank);
    if (rank < size) {
      solve_factored(overlap_factor_, independent.data(), rank);
      dependent.noalias() = map_to_eigen(dependence_).transpose() * independent;
    }
    for (std::size_t i = 0; i < size; ++i) vectors(pivoting_.order[i], c) = get_entry(i);
  }
}

}  // namespace juntas::detail
