// Least squares from a Gram matrix, with the variables entered in a fixed order.
#pragma once

#include <functional>
#include <vector>

#include "juntas/design.hpp"

namespace juntas::detail {

using Values = std::vector<double>;

// Writes rows [first, first + count) of one variable to `out`. `first` is a multiple of 64.
using FillRows =
    std::function<void(std::size_t variable, std::size_t first, std::size_t count, double* out)>;

// Returns the lower triangle of X' diag(weights) X, where `fill` supplies the columns of X.
Matrix compute_weighted_gram(std::size_t variable_count, const Values& weights,
                             const FillRows& fill, const Execution& execution);

// out += sign * sum(coefficients[v] * variables[v])
void add_linear_combination(const std::vector<Values>& variables, const Values& coefficients,
                            double sign, Values& out);

// Sequential (type I) sums of squares from one Cholesky factorization, which gives every nested
// model and its degrees of freedom. A variable that is collinear with earlier ones is skipped.
class SequentialFit {
 public:
  // `gram` is a lower triangle with the target last. `prefix` is an optional fit of the leading
  // variables, whose factor is reused, so that their block of `gram` is not read.
  explicit SequentialFit(Matrix gram, const SequentialFit* prefix = nullptr);

  // A variable is collinear if its residual sum of squares is below this fraction of its total.
  static constexpr double kCollinearityTolerance = 1e-8;

  std::size_t size() const { return target_index_; }
  // Returns the number of variables in [first, end) that were not skipped.
  int count_rank(std::size_t first, std::size_t end) const;
  // Returns the sum of squares that the variables [first, end) add to the earlier ones.
  double sum_explained(std::size_t first, std::size_t end) const;
  // Returns the residual sum of squares of the model with the first `end` variables.
  double compute_rss(std::size_t end) const { return total_squares_ - sum_explained(0, end); }
  // Returns the coefficients of that model. A skipped variable has the coefficient 0.
  Values solve_coefficients(std::size_t end) const;
  // Returns the Cholesky diagonal, or 0 for a skipped variable. At unit noise variance, it is
  // 1 / (the standard error of the coefficient) in the model that ends with `variable`.
  double get_pivot(std::size_t variable) const { return factor_(variable, variable); }

 private:
  Matrix factor_;
  std::size_t target_index_;
  double total_squares_;
};

}  // namespace juntas::detail
