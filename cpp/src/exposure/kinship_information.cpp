// The precision matrix is P = W - F F'. A residualized term z has X' W z = 0, so with its loadings
// l = F' z, z' M z = z' W z - l' l - l' F' X inverse(X' P X) X' F l.
#include "exposure/kinship_information.hpp"

#include "polynomial/cholesky.hpp"

namespace juntas::detail {

KinshipInformation::KinshipInformation(const NullModel& model, const ColumnFitter& fitter,
                                       const Execution& execution)
    : model_(model), fitter_(fitter) {
  const std::size_t count = model.fixed.size();
  std::vector<const Values*> fixed = model.list_variables();
  fixed.resize(count);
  const BandedMatrix<double> loadings =
      model.relatedness.compute_loadings(pack_bands(fixed, count, execution), count, execution);
  fixed_loadings_ = Matrix(loadings.row_count(), count);
  for (std::size_t v = 0; v < count; ++v)
    loadings.read_column(v, 0, loadings.row_count(), fixed_loadings_.column(v));
  Matrix factor(count, count);
  map_to_eigen(factor) = map_to_eigen(model.gram).topLeftCorner(count, count);
  map_to_eigen(factor).diagonal() *= 1 + kMinRelativeRidge;
  factor_definite(factor, execution);
  solve_rows(fixed_loadings_, factor, execution);
}

std::vector<Eigen::MatrixXd> KinshipInformation::compute_matrices(
    const std::vector<const ColumnFit*>& fits, const Execution& execution) const {
  if (fits.empty()) return {};
  const std::size_t term_count = fitter_.term_count(), row_count = fitter_.row_count();
  BandedMatrix<double> terms(row_count, fits.size() * term_count);
  for (std::size_t t = 0; t < terms.column_count(); ++t) {
    const double* const term = fits[t / term_count]->terms + t % term_count * row_count;
    for (std::size_t row = 0; row < row_count; ++row)
      terms(row, t) = term[row] / fitter_.sqrt_weights()[row];
  }
  const BandedMatrix<double> all_loadings =
      model_.relatedness.compute_loadings(terms, terms.column_count(), execution);

  std::vector<Eigen::MatrixXd> matrices;
  Eigen::MatrixXd term_loadings(all_loadings.row_count(), term_count);
  for (std::size_t f = 0; f < fits.size(); ++f) {
    for (std::size_t t = 0; t < term_count; ++t)
      all_loadings.read_column(f * term_count + t, 0, term_loadings.rows(), &term_loadings(0, t));
    const Eigen::MatrixXd loadings = term_loadings.lazyProduct(fits[f]->whitening.transpose());
    const Eigen::MatrixXd overlap = map_to_eigen(fixed_loadings_).transpose().lazyProduct(loadings);
    matrices.push_back(Eigen::MatrixXd::Identity(term_count, term_count) -
                       loadings.transpose().lazyProduct(loadings) -
                       overlap.transpose().lazyProduct(overlap));
  }
  return matrices;
}

}  // namespace juntas::detail
