#include "polynomial/eigenvalues.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "common/tasks.hpp"
#include "polynomial/dense_algebra.hpp"
#include "polynomial/eigen.hpp"
#include "polynomial/validation.hpp"

namespace juntas::detail {
namespace {

constexpr int kMaxQlSweeps = 100;
// A Lanczos run is exact once its subdiagonal is below this fraction of its largest diagonal entry.
constexpr double kBreakdownTolerance = 1e-10;

void rotate_columns(Matrix& matrix, std::size_t index, double cosine, double sine) {
  double *first = matrix.column(index), *second = matrix.column(index + 1);
  for (std::size_t row = 0; row < matrix.rows(); ++row) {
    const double a = first[row], b = second[row];
    first[row] = cosine * a - sine * b;
    second[row] = sine * a + cosine * b;
  }
}

// The implicit QL algorithm with Wilkinson shifts. Replaces the diagonal `d` by the eigenvalues, in
// no particular order, and multiplies `vectors` by the eigenvectors. e[i] is entry (i + 1, i).
void diagonalize_tridiagonal(std::vector<double>& d, std::vector<double> e, Matrix& vectors,
                             const Execution& execution) {
  const std::size_t size = d.size();
  e.resize(size);
  double scale = std::numeric_limits<double>::min();
  for (std::size_t i = 0; i < size; ++i) scale = std::max({scale, std::abs(d[i]), std::abs(e[i])});
  for (std::size_t i = 0; i < size; ++i) d[i] /= scale, e[i] /= scale;
  for (std::size_t first = 0; first < size; ++first) {
    poll_caller(execution);
    for (int sweep = 0; sweep < kMaxQlSweeps; ++sweep) {
      std::size_t last = first;
      while (last + 1 < size && std::abs(e[last]) > std::numeric_limits<double>::epsilon()) ++last;
      if (last == first) break;
      const double ratio = (d[first + 1] - d[first]) / (2 * e[first]);
      double pivot = d[last] - d[first] +
                     e[first] / (ratio + std::copysign(std::sqrt(ratio * ratio + 1), ratio));
      double sine = 1, cosine = 1, shift = 0;
      for (std::size_t i = last; i-- > first;) {
        const double bulge = sine * e[i], coupling = cosine * e[i];
        e[i + 1] = std::sqrt(bulge * bulge + pivot * pivot);
        sine = e[i + 1] > 0 ? bulge / e[i + 1] : 0;
        cosine = e[i + 1] > 0 ? pivot / e[i + 1] : 1;
        const double shifted = d[i + 1] - shift;
        const double mixed = (d[i] - shifted) * sine + 2 * cosine * coupling;
        shift = sine * mixed;
        d[i + 1] = shifted + shift;
        pivot = cosine * mixed - coupling;
        rotate_columns(vectors, i, cosine, sine);
      }
      d[first] -= shift;
      e[first] = pivot;
      e[last] = 0;
    }
  }
  for (double& value : d) value *= scale;
}

// Householder reduction. Returns the orthogonal Q for which Q' * A * Q is tridiagonal.
Matrix tridiagonalize_matrix(Matrix& lower, std::vector<double>& diagonal,
                             std::vector<double>& subdiagonal, const Execution& execution) {
  const std::size_t size = lower.rows();
  symmetrize_matrix(lower);
  auto all = map_to_eigen(lower);
  for (std::size_t k = 0; k < size; ++k) {
    poll_caller(execution);
    const std::size_t length = size - k - 1;
    diagonal.push_back(all(k, k));
    if (length == 0) break;
    // The reflection I - 2 v v' is stored in place of the entries that it eliminates.
    auto v = all.col(k).tail(length);
    subdiagonal.push_back(-std::copysign(v.norm(), v[0]));
    v[0] -= subdiagonal.back();
    v.normalize();
    Eigen::VectorXd w(length);
    for (std::size_t j = 0; j < length; ++j) w[j] = 2 * all.col(k + 1 + j).tail(length).dot(v);
    w -= w.dot(v) * v;
    for (std::size_t j = 0; j < length; ++j) all.col(k + 1 + j).tail(length) -= w[j] * v + v[j] * w;
  }
  Matrix transform(size, size);
  map_to_eigen(transform).diagonal().setOnes();
  for (std::size_t length = 1; length < size; ++length) {
    poll_caller(execution);
    const auto v = all.col(size - length - 1).tail(length);
    for (std::size_t j = size - length; j < size; ++j) {
      auto column = map_to_eigen(transform).col(j).tail(length);
      column -= 2 * column.dot(v) * v;
    }
  }
  return transform;
}

}  // namespace

std::vector<double> diagonalize_matrix(Matrix& lower, const RegressionOptions& options) {
  require_no_overflow(map_to_eigen(lower).diagonal().allFinite());
  const std::size_t size = lower.rows();
  if (options.eigensolver) {
    std::vector<double> values = options.eigensolver(lower);
    require_argument(values.size() == size, "eigensolver returned ", values.size(),
                     " eigenvalues; expected ", size);
    return values;
  }
  std::vector<double> values, subdiagonal;
  Matrix vectors = tridiagonalize_matrix(lower, values, subdiagonal, options.execution);
  diagonalize_tridiagonal(values, std::move(subdiagonal), vectors, options.execution);
  std::vector<std::size_t> order(size);
  std::iota(order.begin(), order.end(), std::size_t{0});
  std::sort(order.begin(), order.end(), [&](auto a, auto b) { return values[a] < values[b]; });
  for (std::size_t j = 0; j < size; ++j)
    std::copy_n(vectors.column(order[j]), size, lower.column(j));
  std::sort(values.begin(), values.end());
  return values;
}

Lanczos::Lanczos(Operator multiply, Matrix start_vectors)
    : multiply_(std::move(multiply)),
      current_(std::move(start_vectors)),
      previous_(current_.rows(), current_.columns()),
      runs_(current_.columns()) {
  for (std::size_t i = 0; i < runs_.size(); ++i) {
    runs_[i].start_norm = map_to_eigen(current_).col(i).norm();
    if (runs_[i].start_norm > 0) map_to_eigen(current_).col(i) /= runs_[i].start_norm;
  }
}

void Lanczos::advance(int step_count) {
  const auto is_exact = [](const Run& run) { return run.is_exact; };
  for (int step = 0; step < step_count && !std::all_of(runs_.begin(), runs_.end(), is_exact);
       ++step) {
    Matrix products = multiply_(current_);
    for (std::size_t i = 0; i < runs_.size(); ++i) {
      Run& run = runs_[i];
      auto next = map_to_eigen(products).col(i);
      if (!run.is_exact) {
        if (!run.subdiagonal.empty())
          next -= run.subdiagonal.back() * map_to_eigen(previous_).col(i);
        run.diagonal.push_back(next.dot(map_to_eigen(current_).col(i)));
        next -= run.diagonal.back() * map_to_eigen(current_).col(i);
        run.subdiagonal.push_back(next.norm());
        require_no_overflow(std::isfinite(run.subdiagonal.back()));
        run.max_diagonal = std::max(run.max_diagonal, std::abs(run.diagonal.back()));
        run.is_exact = run.subdiagonal.back() <= kBreakdownTolerance * run.max_diagonal;
      }
      next *= run.is_exact ? 0 : 1 / run.subdiagonal.back();
    }
    previous_ = std::exchange(current_, std::move(products));
  }
}

Lanczos::Quadrature Lanczos::compute_quadrature(std::size_t run_index) const {
  const Run& run = runs_[run_index];
  const std::size_t size = run.diagonal.size();
  Matrix end_rows(2, size);  // the first and last rows of the eigenvectors
  end_rows(0, 0) = end_rows(1, size - 1) = 1;
  Quadrature quadrature{run.diagonal, {}, 0};
  std::vector<double>& nodes = quadrature.nodes;
  diagonalize_tridiagonal(nodes, {run.subdiagonal.begin(), run.subdiagonal.end() - 1}, end_rows,
                          {});
  for (std::size_t i = 0; i < size; ++i) {
    nodes[i] = std::max(nodes[i], 0.0);
    quadrature.weights.push_back(std::pow(run.start_norm * end_rows(0, i), 2));
  }
  const auto largest = std::max_element(nodes.begin(), nodes.end()) - nodes.begin();
  quadrature.max_node_residual = std::abs(run.subdiagonal.back() * end_rows(1, largest));
  return quadrature;
}

}  // namespace juntas::detail
