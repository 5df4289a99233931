#include "interactions/sequential_fit.hpp"

#include <algorithm>
#include <cmath>

#include "polynomial/dense_panel.hpp"
#include "polynomial/eigen.hpp"

namespace juntas::detail {

Matrix compute_weighted_gram(std::size_t variable_count, const Values& weights,
                             const FillRows& fill, const Execution& execution) {
  const std::size_t row_count = weights.size(), step = std::min(row_count, kPanelDepth);
  Matrix gram(variable_count, variable_count), block(step + 1, variable_count);
  DensePanel panel;
  Values sqrt_weights(step);
  for (std::size_t first = 0; first < row_count; first += step) {
    const std::size_t count = std::min(step, row_count - first);
    for (std::size_t row = 0; row < count; ++row)
      sqrt_weights[row] = std::sqrt(weights[first + row]);
    for (std::size_t variable = 0; variable < variable_count; ++variable) {
      double* const values = block.column(variable);
      fill(variable, first, count, values);
      for (std::size_t row = 0; row < count; ++row) values[row] *= sqrt_weights[row];
    }
    panel.pack(block.column(0), variable_count, count, block.rows(), 1);
    panel.multiply(panel, 1, gram.column(0), variable_count, execution);
  }
  return gram;
}

void add_linear_combination(const std::vector<Values>& variables, const Values& coefficients,
                            double sign, Values& out) {
  constexpr std::size_t kBlockRows = 2048;  // keeps a block of `out` in the L1 cache
  for (std::size_t first = 0; first < out.size(); first += kBlockRows) {
    const std::size_t count = std::min(kBlockRows, out.size() - first);
    Eigen::Map<Eigen::VectorXd> block(&out[first], count);
    for (std::size_t v = 0; v < variables.size(); ++v)
      block += sign * coefficients[v] * map_to_eigen(variables[v]).segment(first, count);
  }
}

SequentialFit::SequentialFit(Matrix gram, const SequentialFit* prefix)
    : factor_(std::move(gram)),
      target_index_(factor_.rows() - 1),
      total_squares_(factor_(target_index_, target_index_)) {
  const std::size_t prefix_size = prefix ? prefix->size() : 0;
  const std::size_t suffix_size = target_index_ + 1 - prefix_size;
  auto factor = map_to_eigen(factor_);
  // Transpose the rows below the prefix, so that forward substitution reads contiguous memory.
  Eigen::MatrixXd suffix = factor.bottomLeftCorner(suffix_size, prefix_size).transpose();
  for (std::size_t j = 0; j < prefix_size; ++j) {
    const auto column = map_to_eigen(prefix->factor_).col(j).segment(j, prefix_size - j);
    factor.col(j).segment(j, prefix_size - j) = column;
    for (auto row : suffix.colwise()) {
      row[j] = column[0] > 0 ? row[j] / column[0] : 0;
      row.tail(prefix_size - j - 1) -= row[j] * column.tail(prefix_size - j - 1);
    }
  }
  factor.bottomLeftCorner(suffix_size, prefix_size) = suffix.transpose();
  for (std::size_t j = prefix_size; j < target_index_; ++j) {
    double* const column = factor_.column(j);
    const double diagonal = column[j];
    for (std::size_t earlier = 0; earlier < j; ++earlier) {
      const double* const other = factor_.column(earlier);
      if (const double projection = other[j]; projection != 0)
        for (std::size_t i = j; i <= target_index_; ++i) column[i] -= projection * other[i];
    }
    const bool is_independent = diagonal > 0 && column[j] > kCollinearityTolerance * diagonal;
    const double scale = is_independent ? 1 / std::sqrt(column[j]) : 0;
    for (std::size_t i = j; i <= target_index_; ++i) column[i] *= scale;
  }
}

int SequentialFit::count_rank(std::size_t first, std::size_t end) const {
  int rank = 0;
  for (std::size_t j = first; j < end; ++j) rank += get_pivot(j) > 0;
  return rank;
}

double SequentialFit::sum_explained(std::size_t first, std::size_t end) const {
  double total = 0;
  for (std::size_t j = first; j < end; ++j)
    total += factor_(target_index_, j) * factor_(target_index_, j);
  return total;
}

Values SequentialFit::solve_coefficients(std::size_t end) const {
  Values coefficients(end);
  for (std::size_t j = end; j-- > 0;) {
    if (get_pivot(j) == 0) continue;
    double remainder = factor_(target_index_, j);
    for (std::size_t i = j + 1; i < end; ++i) remainder -= factor_(i, j) * coefficients[i];
    coefficients[j] = remainder / get_pivot(j);
  }
  return coefficients;
}

}  // namespace juntas::detail
