#pragma once

#include "polynomial/cholesky.hpp"

namespace juntas::detail {

// The pseudoinverse of a positive semidefinite matrix G, through its Cholesky factor.
//
// Pivoting finds a maximal invertible block A, and G = B A B' where B stacks the identity on the
// dependence of the other rows. Then G+ = B inverse(B'B) inverse(A) inverse(B'B) B'.
class Pseudoinverse {
 public:
  // Takes the lower triangle of G. Pivoting is skipped if G includes a large enough `ridge`.
  Pseudoinverse(Matrix lower, double ridge, const Execution& execution);

  // vectors = G+ * vectors
  void apply(Matrix& vectors) const;
  // Whether iterative refinement is unnecessary.
  bool is_well_conditioned() const { return is_well_conditioned_; }

 private:
  Matrix factor_;          // of A
  Matrix dependence_;      // the transposed lower block of B
  Matrix overlap_factor_;  // of B'B
  Pivoting pivoting_;
  bool is_well_conditioned_ = true;
};

}  // namespace juntas::detail
