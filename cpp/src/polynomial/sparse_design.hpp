// Products of a design whose rows differ from one another in few columns, as variants do.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "juntas/design.hpp"

namespace juntas::detail {

// Stores each row as its deviations: the levels in which it differs from each column's mode.
//
// A polynomial in the variables is also a polynomial in the indicators of the deviations. So Phi =
// Psi * T, where T transforms the coefficients, and a row of Psi is 1 only in the products of that
// row's deviations. A double mutant then costs four additions, for any sequence length. A deviation
// has the index of the variable that it replaces.
class SparseDesign {
 public:
  // Null unless the design is all_terms() of discrete variables, and this is faster than packed
  // rows.
  static std::unique_ptr<SparseDesign> try_create(const Design& design);

  void times(const double* coefficients, double* out, const Execution& execution) const;
  void transposed_times(const double* vector, double* out, const Execution& execution) const;
  // Phi' * diag(weights) * Phi. Null means weights of 1.
  Matrix gram(const double* weights, const Execution& execution) const;

  double product_cycles() const;
  double estimate_gram_cycles() const;

 private:
  struct Column;
  // One elementary factor of T: coefficient `to` gains `weight` times coefficient `from`.
  struct Step {
    std::int32_t to, from, weight;
  };

  static std::vector<Column> analyze_columns(const Variables& variables);
  void index_deviations(const Variables& variables, const std::vector<Column>& columns);
  void build_steps(const Terms& terms, const std::vector<Column>& columns);
  std::int32_t find_term(const std::vector<std::int32_t>& factors) const;
  void transform_transposed(double* sums) const;
  template <class Visit>
  void for_each_product(std::size_t row, Visit visit) const;

  std::size_t rows_ = 0, size_ = 0;
  int degree_ = 0;
  double product_count_ = 0, product_pair_count_ = 0;  // summed over the rows
  std::vector<std::size_t> row_offsets_;               // into deviations_
  std::vector<std::uint16_t> deviations_;
  // Term t times a later variable v is term extensions_[t] + v.
  std::vector<std::int32_t> extensions_;
  std::vector<Step> steps_;
};

// State that a Design computes on first use, and shares with its copies.
struct DesignCache {
  std::mutex mutex;
  bool is_computed = false;
  std::unique_ptr<SparseDesign> sparse;
};

}  // namespace juntas::detail
