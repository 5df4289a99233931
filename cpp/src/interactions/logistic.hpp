// Logistic regression on fixed variables and the terms of a cell design.
#pragma once

#include <optional>

#include "interactions/cell_design.hpp"

namespace juntas::detail {

class LogisticFit {
 public:
  // `outcomes` are 0 or 1, and `counts` are frequency weights. The references must outlive the fit.
  LogisticFit(const Values& outcomes, Values counts, Values initial_log_odds,
              const std::vector<Values>& fixed, const CellDesign& design,
              const Execution& execution);

  // Maximizes the likelihood over the fixed variables and the first `term_count` terms, starting
  // from `log_odds`. Under separation it stops when the deviance converges. Returns the total
  // change in the last coefficient.
  double optimize(std::size_t term_count);
  // Returns the standard error of that coefficient at the current `log_odds`.
  double compute_standard_error(std::size_t term_count);

  // The IRLS weights and working residuals at the current `log_odds`.
  Values weights, residuals;
  Values log_odds;
  double deviance = 0;

 private:
  void linearize();
  SequentialFit solve_newton_step(std::size_t term_count, bool reuse_hessian);

  const Values& outcomes_;
  const Values counts_;
  const std::vector<Values>& fixed_;
  const CellDesign& design_;
  const Execution& execution_;
  std::optional<Moments> moments_;  // of the fixed variables and the working residuals
};

}  // namespace juntas::detail
