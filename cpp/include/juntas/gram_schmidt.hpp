// An orthonormal basis of monomials under the distribution of the rows.
#pragma once

#include <vector>

#include "juntas/design.hpp"

namespace juntas {

/// Procedure 1 of Heidari and Szpankowski, one monomial at a time. Function j of the basis is a
/// combination of kept terms 0 to j. At rank r, a term takes O(r^2) time plus popcounts.
class GramSchmidt {
 public:
  /// A term is dependent if the mean square of its residual on the kept terms is below `epsilon`,
  /// or within rounding error of 0. The variables must outlive the basis.
  explicit GramSchmidt(const Variables& variables, double epsilon = 0);
  /// Resumes from the `kept` and `coefficients` of a basis on the same rows.
  GramSchmidt(const Variables& variables, const Terms& kept, const Matrix& coefficients,
              double epsilon = 0, const Execution& execution = {});
  explicit GramSchmidt(const Variables&& variables, double epsilon = 0) = delete;

  /// Processes the terms in order, and returns whether each was kept. A cancelled call leaves a
  /// valid basis of the terms processed so far.
  std::vector<bool> extend(const Terms& terms, const Execution& execution = {});
  /// The same for one monomial.
  bool add(const Monomial& monomial) { return extend(Terms::of({monomial}))[0]; }

  /// The number of functions, which equals the number of kept terms.
  std::size_t rank() const { return functions_.size(); }
  const Terms& kept() const { return kept_; }
  /// The coefficients of one function on the kept terms up to its own.
  const std::vector<double>& function(std::size_t index) const { return functions_[index]; }
  /// All of them, as the columns of an upper triangular matrix.
  Matrix coefficients() const;

 private:
  bool try_insert(const Terms& terms, std::size_t term, std::vector<double> products,
                  const Execution& execution);

  const Variables* variables_;
  double epsilon_;
  std::size_t max_rank_;
  Terms kept_;
  // Both are triangular. `products_` contains the mean products of the kept terms.
  std::vector<std::vector<double>> functions_, products_;
};

/// Forward selection from the constant up to `max_terms` terms, among the monomials up to `degree`,
/// by the reduction in the targets' squared error. It stops early at an exact fit. The candidates
/// are streamed, so memory does not depend on their number.
Terms greedy_terms(const Variables& variables, int degree, const Matrix& targets,
                   std::size_t max_terms, const Execution& execution = {});

}  // namespace juntas
