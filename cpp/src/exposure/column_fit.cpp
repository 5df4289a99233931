#include "exposure/column_fit.hpp"

#include <algorithm>
#include <cmath>

#include "common/tasks.hpp"
#include "polynomial/cholesky.hpp"
// This must follow polynomial/eigen.hpp, which renames the Eigen namespace.
#include <Eigen/Cholesky>

namespace juntas::detail {
namespace {

using Eigen::Index, Eigen::MatrixXd, Eigen::VectorXd;
using MutableVector = Eigen::Map<VectorXd>;

// Relative jitter on a diagonal, for variables that are collinear in the complete rows.
constexpr double kBasisJitter = 1e-11;
// A row whose (1 - leverage)^2 is below this has no residual, and gets the pooled variance.
constexpr double kMinSquaredComplement = 1e-14;
const Execution kSingleThread{1, {}};

struct SandwichInput {
  const double *residuals, *leverages;
  double leverage_scale, pooled_variance;
  std::size_t row_count;
};

// Adds to `sums` the lower triangle of u u' (r / (1 - h))^2 over `Lanes` rows at a time, where r
// and h are the residual and the leverage in the full model. `Terms` is 0 if it is not a constant.
template <int Terms, int Lanes>
void add_sandwich_rows(const SandwichInput& input, std::size_t first, std::size_t end,
                       ColumnFit& fit) {
  using Packet = Eigen::Array<double, Lanes, 1>;
  constexpr int kCapacity = Terms ? Terms : kMaxExposureVariables + 1;
  const int count = Terms ? Terms : static_cast<int>(fit.scores.size());
  const auto load = [](const double* from) { return Packet(Eigen::Map<const Packet>(from)); };
  Packet whitening[kCapacity][kCapacity], sums[kCapacity][kCapacity], scores[kCapacity];
  for (int i = 0; i < count; ++i) {
    scores[i].setConstant(fit.scores[i]);
    for (int j = 0; j <= i; ++j) {
      whitening[i][j].setConstant(fit.whitening(i, j));
      sums[i][j].setZero();
    }
  }
  const double* const terms = fit.terms;
  for (std::size_t row = first; row < end; row += Lanes) {
    Packet u[kCapacity], residual = load(input.residuals + row);
    Packet complement = 1 - input.leverage_scale * load(input.leverages + row);
    for (int i = 0; i < count; ++i) {
      u[i] = whitening[i][0] * load(terms + row);
      for (int j = 1; j <= i; ++j)
        u[i] += whitening[i][j] * load(terms + j * input.row_count + row);
      residual -= scores[i] * u[i];
      complement -= u[i].square();
    }
    const Packet variance = (residual.square() + kMinSquaredComplement * input.pooled_variance) /
                            (complement.square() + kMinSquaredComplement);
    for (int i = 0; i < count; ++i) {
      const Packet weighted = variance * u[i];
      for (int j = 0; j <= i; ++j) sums[i][j] += weighted * u[j];
    }
  }
  for (int i = 0; i < count; ++i)
    for (int j = 0; j <= i; ++j) fit.covariance(j, i) = fit.covariance(i, j) += sums[i][j].sum();
}

// `projected_squares` is the sum of squares that the baseline removed from each term.
void regress_on_terms(const SandwichInput& input, const VectorXd& projected_squares,
                      ColumnFit& fit) {
  const Index count = projected_squares.size(), row_count = input.row_count;
  const Eigen::Map<const MatrixXd> terms(fit.terms, row_count, count);
  MatrixXd gram(count, count);
  VectorXd products(count);
  for (Index i = 0; i < count; ++i) {
    products[i] = terms.col(i).dot(Eigen::Map<const VectorXd>(input.residuals, row_count));
    for (Index j = 0; j <= i; ++j) gram(i, j) = gram(j, i) = terms.col(i).dot(terms.col(j));
  }
  fit.whitening = compute_whitening(gram, gram.diagonal() + projected_squares);
  fit.scores = fit.whitening.lazyProduct(products);
  fit.covariance.setZero(count, count);
  const std::size_t even_count = input.row_count / 2 * 2;
  (count == 2 ? add_sandwich_rows<2, 2> : add_sandwich_rows<0, 2>)(input, 0, even_count, fit);
  add_sandwich_rows<0, 1>(input, even_count, input.row_count, fit);
}

}  // namespace

MatrixXd compute_whitening(const MatrixXd& gram, const VectorXd& scales) {
  MatrixXd whitening = MatrixXd::Zero(gram.rows(), gram.rows());
  for (Index i = 0; i < gram.rows(); ++i) {
    const VectorXd projections = whitening.lazyProduct(gram.col(i));
    const double squares = gram(i, i) - projections.squaredNorm();
    if (!(squares > SequentialFit::kCollinearityTolerance * scales[i])) continue;
    whitening.row(i) = (-projections.transpose().lazyProduct(whitening)).eval();
    whitening(i, i) = 1;
    whitening.row(i) /= std::sqrt(squares);
  }
  return whitening;
}

ColumnFitter::ColumnFitter(const std::vector<Values>& fixed, const Values& weights, Values target,
                           const Exposure& exposure, const Execution& execution)
    : exposure_(exposure),
      residuals_(std::move(target)),
      transposed_panels_(round_up(weights.size(), kPanelDepth) / kPanelDepth) {
  const std::size_t rank = fixed.size();
  const auto fill = [&](std::size_t v, std::size_t first, std::size_t count, double* out) {
    std::copy_n(&fixed[v][first], count, out);
  };
  Matrix factor = compute_weighted_gram(rank, weights, fill, execution), basis(row_count(), rank);
  map_to_eigen(factor).diagonal() *= 1 + kBasisJitter;
  map_to_eigen(factor).diagonal().array() += 1e-300;
  factor_definite(factor, execution);
  for (const double weight : weights) sqrt_weights_.push_back(std::sqrt(weight));
  for (std::size_t v = 0; v < rank; ++v)
    map_to_eigen(basis).col(v) = map_to_eigen(fixed[v]).cwiseProduct(map_to_eigen(sqrt_weights_));
  solve_rows(basis, factor, execution);

  transposed_basis_ = map_to_eigen(basis).transpose();
  basis_panel_.pack(basis.column(0), row_count(), rank, 1, row_count());
  for (std::size_t first = 0; first < row_count(); first += kPanelDepth)
    transposed_panels_[first / kPanelDepth].pack(
        &transposed_basis_(0, first), rank, std::min(kPanelDepth, row_count() - first), 1, rank);
  for (std::size_t row = 0; row < row_count(); ++row) {
    leverages_.push_back(transposed_basis_.col(row).squaredNorm());
    residuals_[row] *= sqrt_weights_[row];
  }
  subtract_basis(project_on_basis(residuals_.data(), 1), residuals_.data());
  variance_ = map_to_eigen(residuals_).squaredNorm() / (row_count() - rank);
}

Values ColumnFitter::estimate_row_variances() const {
  Values variances;
  for (std::size_t row = 0; row < row_count(); ++row)
    variances.push_back(std::pow(residuals_[row], 2) / std::max(1e-6, 1 - leverages_[row]));
  return variances;
}

// Returns Q' V for the `count` contiguous vectors V.
MatrixXd ColumnFitter::project_on_basis(const double* vectors, std::size_t count) const {
  MatrixXd products = MatrixXd::Zero(transposed_basis_.rows(), count);
  DensePanel panel;
  for (std::size_t first = 0; first < row_count(); first += kPanelDepth) {
    panel.pack(vectors + first, count, std::min(kPanelDepth, row_count() - first), row_count(), 1);
    transposed_panels_[first / kPanelDepth].multiply(panel, 1, products.data(), products.rows(),
                                                     kSingleThread);
  }
  return products;
}

// vectors -= Q coefficients
void ColumnFitter::subtract_basis(const MatrixXd& coefficients, double* vectors) const {
  DensePanel panel;
  panel.pack(coefficients.data(), coefficients.cols(), coefficients.rows(), coefficients.rows(), 1);
  basis_panel_.multiply(panel, -1, vectors, row_count(), kSingleThread);
}

// Replaces a column's values, at the start of `terms`, by its terms. Returns its missing rows. If
// there are any, the baseline's residuals follow the terms, and all are 0 in those rows.
std::vector<std::size_t> ColumnFitter::write_terms(double* terms) const {
  MutableVector values(terms, row_count());
  std::vector<std::size_t> missing_rows;
  double sum = values.sum();
  if (std::isnan(sum)) {
    for (std::size_t row = 0; row < row_count(); ++row)
      if (std::isnan(terms[row])) missing_rows.push_back(row);
    for (const std::size_t row : missing_rows) terms[row] = 0;
    sum = values.sum();
  }
  const double mean = sum / std::max<std::size_t>(1, row_count() - missing_rows.size());
  values = (values.array() - mean) * map_to_eigen(sqrt_weights_).array();
  for (const std::size_t row : missing_rows) terms[row] = 0;
  for (const Values& variable : exposure_)
    MutableVector(terms += row_count(), row_count()) = values.cwiseProduct(map_to_eigen(variable));
  if (!missing_rows.empty()) std::copy(residuals_.begin(), residuals_.end(), terms += row_count());
  for (const std::size_t row : missing_rows) terms[row] = 0;
  return missing_rows;
}

// Converts products with Q to regression coefficients in the complete rows, where the Gram matrix
// of Q is I - M' M for its missing rows M. Returns the mean factor by which the leverages grow.
double ColumnFitter::downdate_coefficients(const std::vector<std::size_t>& missing_rows,
                                           Eigen::Ref<MatrixXd> coefficients) const {
  const Index rank = transposed_basis_.rows();
  MatrixXd gram = (1 + kBasisJitter) * MatrixXd::Identity(rank, rank), rows;
  DensePanel panel;
  for (std::size_t first = 0; first < missing_rows.size(); first += kPanelDepth) {
    rows.resize(rank, std::min(kPanelDepth, missing_rows.size() - first));
    for (Index i = 0; i < rows.cols(); ++i)
      rows.col(i) = transposed_basis_.col(missing_rows[first + i]);
    panel.pack(rows.data(), rank, rows.cols(), 1, rank);
    panel.multiply(panel, -1, gram.data(), rank, kSingleThread);
  }
  const Eigen::LDLT<MatrixXd> factor(gram);
  for (auto column : coefficients.colwise()) column = factor.solve(VectorXd(column));
  return rank / gram.trace();
}

std::vector<ColumnFit> ColumnFitter::fit_columns(const ReadColumn& read_column, std::size_t first,
                                                 std::size_t end, Buffer<double>& workspace) const {
  const std::size_t count = end - first;
  double* const vectors = workspace.reserve(count * (term_count() + 1) * row_count());
  std::vector<std::vector<std::size_t>> missing_rows;
  std::vector<std::size_t> offsets{0};  // the first vector of each column
  for (std::size_t index = first; index < end; ++index) {
    double* const terms = vectors + offsets.back() * row_count();
    read_column(index, terms);
    missing_rows.push_back(write_terms(terms));
    offsets.push_back(offsets.back() + term_count() + !missing_rows.back().empty());
  }
  const MatrixXd products = project_on_basis(vectors, offsets.back());
  MatrixXd coefficients = products;
  Values leverage_scales(count, 1);
  for (std::size_t c = 0; c < count; ++c)
    if (!missing_rows[c].empty())
      leverage_scales[c] = downdate_coefficients(
          missing_rows[c], coefficients.middleCols(offsets[c], term_count() + 1));
  subtract_basis(coefficients, vectors);

  const VectorXd projected_squares = products.cwiseProduct(coefficients).colwise().sum();
  std::vector<ColumnFit> fits(count);
  for (std::size_t c = 0; c < count; ++c) {
    double* const terms = vectors + offsets[c] * row_count();
    for (std::size_t term = 0; term < term_count(); ++term)
      for (const std::size_t row : missing_rows[c]) terms[term * row_count() + row] = 0;
    const double* const residuals =
        missing_rows[c].empty() ? residuals_.data() : terms + term_count() * row_count();
    fits[c].complete_row_count = row_count() - missing_rows[c].size();
    fits[c].terms = terms;
    regress_on_terms({residuals, leverages_.data(), leverage_scales[c], variance_, row_count()},
                     projected_squares.segment(offsets[c], term_count()), fits[c]);
  }
  return fits;
}

}  // namespace juntas::detail
