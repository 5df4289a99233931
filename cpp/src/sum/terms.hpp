// The tables during the fit, whose axes group bins, and operations on them.
#pragma once

#include <map>
#include <vector>

#include "sum/residuals.hpp"

namespace juntas::detail {

struct Term {
  Grid grid;
  std::vector<double> values;  // for each cell and output
  double prior_weight = 0;     // for random effects, the ridge that the prior amounts to
};

using TermsByColumns = std::map<std::vector<int>, Term>;

// Returns `term` on another grouping of the same bins. Each new group takes the values of its first
// bin, so the function is unchanged if `axes` refines the term's.
Term regroup_term(const Term& term, const Partition& axes, int output_count);

// Adds `term` to the entry of `terms` that has its columns, on the common refinement of the grids.
void accumulate_term(TermsByColumns& terms, const Term& term, int output_count);

// Returns the monotonic constraint of each axis of `grid`: 1, -1 or 0.
std::vector<int> get_constraints(const SumData& data, const SumOptions& options, const Grid& grid);

// Replaces the single-output `values` by a nearby table that satisfies `constraints`, by isotonic
// regression with the `h` of `weights`. Missing values are unconstrained.
void enforce_constraints(const std::vector<int>& constraints, const GradientHistogram& weights,
                         std::vector<double>& values);

// Moves each margin of the interaction `term` to the lower-order term of `terms` on its columns.
// The sum of the terms is unchanged. Margins on a constrained column stay in `term`.
void purify_term(Term& term, TermsByColumns& terms, const Residuals& residuals,
                 const SumOptions& options, bool may_add_terms);

// Purifies each interaction, merges levels whose effects barely differ, and removes axes and
// interactions that are left with no effect.
void simplify_terms(TermsByColumns& terms, const Residuals& residuals, const SumOptions& options,
                    bool may_add_terms);

}  // namespace juntas::detail
