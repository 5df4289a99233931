// The family-wise threshold from the smallest p-values of permuted targets.
//
// A permutation keeps the fixed variables of the baseline, and replaces the target by one that has
// no interaction. Its rows are independent, so its model needs no kinship:
//
// - A numeric target is its fitted values plus its permuted residuals (Freedman and Lane). Under
//   kinship, those are the residuals without the polygenic effect, scaled to equal variances.
// - With two classes, a residual cannot move to a row with other odds. The same number of cases
//   goes to the rows with the largest log odds plus logistic noise. For equal odds, that is a
//   uniform permutation of the labels.
#pragma once

#include "interactions/refit.hpp"

namespace juntas::detail {

// Returns m such that a p-value below the m-th smallest of `permutation_count` minima is
// significant at `level`. It is 0 if there are too few permutations.
std::size_t compute_threshold_rank(std::size_t permutation_count, double level);

class PermutationTest {
 public:
  using CandidateSource = std::function<std::vector<ScanCandidate>(std::size_t permutation)>;

  // No subset may have been added to `context.baseline`.
  explicit PermutationTest(const RefitContext& context);

  // Returns the baseline's model, fitted to the permuted target.
  NullModel fit_model(std::size_t permutation) const;
  // Returns the `rank`-th smallest among the minimum log p-values of the first `count`
  // permutations. Their candidates are refitted as those of the target are.
  double find_log_threshold(std::size_t count, std::size_t rank,
                            const CandidateSource& list_candidates) const;

 private:
  NullModel copy_fixed_terms() const;

  const RefitContext& context_;
  std::vector<Values> fitted_values_, errors_;  // for each scale of a numeric target
};

}  // namespace juntas::detail
