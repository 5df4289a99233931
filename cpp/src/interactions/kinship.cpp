#include "interactions/kinship.hpp"

#include <algorithm>
#include <cmath>

#include "common/require.hpp"
#include "common/tasks.hpp"
#include "interactions/column_terms.hpp"
#include "polynomial/cholesky.hpp"
#include "polynomial/dense_panel.hpp"
#include "polynomial/eigen.hpp"

namespace juntas::detail {
namespace {

// The rank of the factor is kMaxFactorEntries / row count, clamped to these limits.
constexpr std::size_t kMaxKinshipRank = 3072, kMinKinshipRank = 96, kMaxFactorEntries = 32'000'000;
// Above this many multiply-adds, about ten seconds, an evenly spaced sample of columns is used.
constexpr double kMaxKinshipProducts = 5e11;
// Caps the weight of rare alleles at that of a 1% allele frequency.
constexpr double kMinColumnVariance = 0.02;
// Added to the diagonal, which is about 1, because the kinship of centered columns is singular.
constexpr double kKinshipJitter = 1e-6;
// Rounding, missing calls and thresholding give an outside matrix negative eigenvalues. The first
// of these shifts that makes it definite is used. A shift only moves variance from the noise to the
// kinship, so the fitted covariance is the same.
constexpr double kDiagonalShifts[] = {1e-3, 0.03, 0.25, 1};
// Relative to the largest entry. It allows for text with four significant digits.
constexpr double kSymmetryTolerance = 1e-3;
constexpr std::size_t kKinshipBlockRows = 24 * kPanelDepth;
static_assert(kKinshipBlockRows % 64 == 0);

std::vector<ColumnTerm> standardize_columns(const Predictors& predictors, std::size_t rank) {
  const PackedSamples& samples = predictors.samples;
  const double max_column_count =
      std::max(4.0 * rank, kMaxKinshipProducts / multiply_sizes(samples.rows(), rank));
  const double step = std::max(1.0, samples.columns() / max_column_count);
  std::vector<ColumnTerm> terms;
  for (double offset = 0; offset < samples.columns(); offset += step) {
    const int position = static_cast<int>(offset);
    const Values counts = count_level_rows(samples.column(position), samples.rows());
    const auto add_term = [&](ColumnTerm term) {
      Values& values = term.level_values;
      double variance = 0;
      for (std::size_t level = 0; level < counts.size(); ++level)
        variance += counts[level] * values[level] * values[level] / samples.rows();
      for (double& value : values) value /= std::sqrt(std::max(variance, kMinColumnVariance));
      if (variance > 0) terms.push_back(std::move(term));
    };
    if (predictors.is_dosage_column(position))
      add_term(ColumnTerm::from_dosage(samples, position, counts));
    else
      for (std::size_t level = 0; level < counts.size(); ++level)
        add_term(ColumnTerm::from_indicator(samples, position, counts, static_cast<int>(level)));
  }
  for (ColumnTerm& term : terms)
    for (double& value : term.level_values) value /= std::sqrt(static_cast<double>(terms.size()));
  return terms;
}

// Selects one row from each of `count` equal intervals. Fibonacci hashing sets the offset within an
// interval, to avoid aliasing with a periodic row order such as father, mother, child.
std::vector<std::size_t> select_landmarks(std::size_t row_count, std::size_t count) {
  std::vector<std::size_t> landmarks;
  for (std::size_t i = 0; i < count; ++i) {
    const std::size_t first = i * row_count / count, width = (i + 1) * row_count / count - first;
    landmarks.push_back(first + (i * 0x9e3779b97f4a7c15 >> 32) % width);
  }
  return landmarks;
}

// Calls add_product(panel, first, depth) for each block of terms [first, first + depth). `panel`
// holds their values at the landmarks.
template <class AddProduct>
void for_each_landmark_panel(const std::vector<std::size_t>& landmarks,
                             const PackedSamples& samples, const std::vector<ColumnTerm>& terms,
                             AddProduct add_product) {
  Matrix block(landmarks.size(), kPanelDepth);
  DensePanel panel;
  for (std::size_t first = 0; first < terms.size(); first += kPanelDepth) {
    const std::size_t depth = std::min(kPanelDepth, terms.size() - first);
    for (std::size_t t = 0; t < depth; ++t)
      terms[first + t].gather_rows(samples, landmarks, block.column(t));
    panel.pack(block.column(0), block.rows(), depth, 1, block.rows());
    add_product(panel, first, depth);
  }
}

// Writes the kinship with the landmarks to those rows of `factor` in [first_row, end_row) that are
// not landmarks.
void write_kinship_rows(BandedMatrix<float>& factor, std::size_t first_row, std::size_t end_row,
                        const std::vector<std::size_t>& landmarks, const PackedSamples& samples,
                        const std::vector<ColumnTerm>& terms, const Execution& execution) {
  std::vector<std::size_t> rows;
  for (std::size_t row = first_row; row < end_row; ++row)
    if (!std::binary_search(landmarks.begin(), landmarks.end(), row)) rows.push_back(row);
  if (rows.empty()) return;
  Matrix kinship(rows.size(), landmarks.size()), block(end_row - first_row, kPanelDepth);
  DensePanel panel;
  for_each_landmark_panel(landmarks, samples, terms,
                          [&](const DensePanel& right, std::size_t first, std::size_t depth) {
                            for (std::size_t t = 0; t < depth; ++t) {
                              double* const values = block.column(t);
                              terms[first + t].fill_range(samples, first_row, block.rows(), values);
                              for (std::size_t i = 0; i < rows.size(); ++i)
                                values[i] = values[rows[i] - first_row];
                            }
                            panel.pack(block.column(0), rows.size(), depth, 1, block.rows());
                            panel.multiply(right, 1, kinship.column(0), rows.size(), execution);
                          });
  for (std::size_t j = 0; j < landmarks.size(); ++j)
    for (std::size_t i = 0; i < rows.size(); ++i)
      factor(rows[i], j) = static_cast<float>(kinship(i, j));
}

void fill_exact_factor(BandedMatrix<float>& factor, const PackedSamples& samples,
                       const std::vector<ColumnTerm>& terms, const Execution& execution) {
  parallel_for(execution, samples.rows(), CellRowIndex::kBlockRows,
               4 * multiply_sizes(samples.rows(), terms.size()),
               [&](std::size_t first, std::size_t end) {
                 double values[CellRowIndex::kBlockRows];
                 for (std::size_t t = 0; t < terms.size(); ++t) {
                   terms[t].fill_range(samples, first, end - first, values);
                   factor.write_column(t, first, end - first, values);
                 }
               });
}

void fill_nystrom_factor(BandedMatrix<float>& factor, std::size_t rank,
                         const PackedSamples& samples, const std::vector<ColumnTerm>& terms,
                         const Execution& execution) {
  const std::size_t row_count = samples.rows();
  const std::vector<std::size_t> landmarks = select_landmarks(row_count, rank);
  Matrix cholesky(factor.column_count(), factor.column_count());  // of the landmarks' kinship
  for_each_landmark_panel(landmarks, samples, terms, [&](const DensePanel& panel, auto...) {
    panel.multiply(panel, 1, cholesky.column(0), cholesky.rows(), execution);
  });
  if (rank < row_count) {
    for (std::size_t j = 0; j < rank; ++j)
      for (std::size_t i = 0; i < rank; ++i)
        factor(landmarks[i], j) = static_cast<float>(cholesky(std::max(i, j), std::min(i, j)));
    for (std::size_t first = 0; first < row_count; first += kKinshipBlockRows)
      write_kinship_rows(factor, first, std::min(first + kKinshipBlockRows, row_count), landmarks,
                         samples, terms, execution);
  }
  for (std::size_t j = 0; j < cholesky.rows(); ++j) cholesky(j, j) += kKinshipJitter;
  factor_definite(cholesky, execution);
  if (rank < row_count) return solve_banded(factor, {}, cholesky, factor, execution);
  for (std::size_t j = 0; j < rank; ++j) factor.write_column(j, j, row_count - j, &cholesky(j, j));
}

void validate_kinship(const Matrix& matrix) {
  if (!map_to_eigen(matrix).allFinite())
    require_argument(false,
                     "kinship contains NaN or infinity; expected finite values, but their sum is ",
                     map_to_eigen(matrix).sum());
  const double tolerance = kSymmetryTolerance * map_to_eigen(matrix).cwiseAbs().maxCoeff();
  for (std::size_t j = 0; j < matrix.rows(); ++j)
    for (std::size_t i = 0; i < j; ++i)
      require_argument(std::abs(matrix(i, j) - matrix(j, i)) <= tolerance,
                       "kinship has the entries ", matrix(i, j), " and ", matrix(j, i),
                       " for one pair of rows; expected a symmetric "
                       "matrix");
}

// Replaces the lower triangle by the Cholesky factor of matrix + shift * I, and returns the shift.
double factor_with_shift(Matrix& matrix, const Execution& execution) {
  Matrix lower;
  for (const double shift : kDiagonalShifts) {
    lower = {};  // frees the failed attempt before the next is allocated
    lower = copy_matrix(matrix);
    map_to_eigen(lower).diagonal().array() += shift;
    try {
      factor_definite(lower, execution);
    } catch (const NotPositiveDefinite&) {
      continue;
    }
    matrix = std::move(lower);
    return shift;
  }
  throw std::invalid_argument(
      "kinship has an eigenvalue below -1 times its mean variance; expected a positive "
      "semidefinite matrix of similarities");
}

}  // namespace

Kinship factor_kinship(Matrix matrix, const Execution& execution) {
  validate_kinship(matrix);
  const std::size_t size = matrix.rows();
  const auto row_count = static_cast<double>(size);
  auto entries = map_to_eigen(matrix);
  const double max_magnitude = entries.cwiseAbs().maxCoeff();
  const Eigen::VectorXd means = entries.colwise().mean();
  entries.colwise() -= (means.array() - means.mean()).matrix();
  entries.rowwise() -= means.transpose();
  const double variance = entries.diagonal().mean();
  require_argument(variance > 1e-6 * max_magnitude,
                   "the mean of kinship's diagonal minus that of all its "
                   "entries is ",
                   variance, "; expected a positive value, as for a matrix of similarities");
  entries /= variance;
  // For unrelated rows, the entries off the diagonal have a variance of 1 / term_count.
  const double squares = entries.squaredNorm() - entries.diagonal().squaredNorm();
  const double term_count = row_count * (row_count - 1) / squares;

  const double shift = factor_with_shift(matrix, execution);
  BandedMatrix<float> factor(size, round_up(size, kPanelStep));
  for (std::size_t j = 0; j < size; ++j) factor.write_column(j, j, size - j, &matrix(j, j));
  return {LowRankFactor(std::move(factor)), term_count, shift};
}

Kinship compute_kinship(const Predictors& predictors, const Execution& execution) {
  const std::size_t row_count = predictors.samples.rows();
  const std::size_t rank = std::min(
      row_count, std::clamp(kMaxFactorEntries / row_count, kMinKinshipRank, kMaxKinshipRank));
  const std::vector<ColumnTerm> terms = standardize_columns(predictors, rank);
  BandedMatrix<float> factor(row_count, round_up(std::min(rank, terms.size()), kPanelStep));
  if (terms.size() <= rank)
    fill_exact_factor(factor, predictors.samples, terms, execution);
  else
    fill_nystrom_factor(factor, rank, predictors.samples, terms, execution);
  return {LowRankFactor(std::move(factor)), static_cast<double>(terms.size())};
}

}  // namespace juntas::detail
