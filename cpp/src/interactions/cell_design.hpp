// The design matrix of a subset's models. Every term is constant within a cell.
#pragma once

#include <cstdint>
#include <vector>

#include "interactions/predictors.hpp"
#include "interactions/sequential_fit.hpp"
#include "juntas/cells.hpp"

namespace juntas::detail {

// `terms` holds three nested models: the lower-order terms end at `lower_order_end`, the product of
// the dosages at `product_end`, and the saturated model at `terms.size()`.
//
// Rows with a missing value form one extra cell, the last. Every model has an indicator for it, so
// it contributes nothing to the interaction.
struct CellDesign {
  struct Entry {
    std::uint32_t cell;
    double value;
  };
  using Term = std::vector<Entry>;  // the nonzero entries

  // One cell and no terms, for a model of the covariates alone.
  explicit CellDesign(std::size_t row_count) : row_cells(row_count) {}
  CellDesign(const Predictors& predictors, const std::vector<int>& columns)
      : CellDesign(predictors, columns, Cells(predictors.samples, columns)) {}
  CellDesign(const Predictors& predictors, const std::vector<int>& columns, const Cells& cells);

  bool has_missing() const { return cell_count > complete_cell_count; }
  bool is_complete(std::size_t row) const { return row_cells[row] < complete_cell_count; }
  // Returns, for each cell, the sum of the first `term_count` terms times their coefficients.
  Values evaluate_terms(const double* coefficients, std::size_t term_count) const;

  std::size_t cell_count = 1, complete_cell_count = 1;
  std::vector<std::uint32_t> row_cells;     // the cell of each row
  std::vector<std::uint32_t> merged_cells;  // maps an index of `cells` to a cell of this design
  Cells::Levels levels;                     // indexed [column][complete cell]
  std::vector<Term> terms;
  std::size_t lower_order_end = 0, product_end = 0;
};

// The inner products among some variables and the cell indicators, in any metric.
struct Moments {
  Matrix variables;      // the lower triangle
  Matrix cell_variable;  // indexed [variable, cell]
  Matrix cell_cell;

  // Regresses the variable `target` on the variables `nuisance`, followed by the first `term_count`
  // terms of `design`. `prefix` is passed to SequentialFit.
  SequentialFit fit(const std::vector<std::size_t>& nuisance, const CellDesign& design,
                    std::size_t term_count, std::size_t target,
                    const SequentialFit* prefix = nullptr) const;
};

// Computes the moments in the metric diag(weights).
Moments compute_weighted_moments(const std::vector<const Values*>& variables, const Values& weights,
                                 const CellDesign& design, const Execution& execution);

// Returns 0, 1, ..., count - 1.
std::vector<std::size_t> make_index_range(std::size_t count);

}  // namespace juntas::detail
