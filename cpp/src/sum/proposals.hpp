// Proposes subsets of columns that may explain the residuals.
#pragma once

#include <optional>
#include <set>
#include <vector>

#include "sum/residuals.hpp"

namespace juntas::detail {

using Subsets = std::set<std::vector<int>>;

// Runs the exact search on coarsened columns. Its budget is in estimated cycles, not in elapsed
// time, so the result is the same on every machine.
class Proposer {
 public:
  // `round` selects the sample of rows and, for many classes, the kMaxSearchTargets outputs.
  Proposer(const Residuals& residuals, const SumOptions& options, std::vector<int> used_columns,
           int round);

  // Searches all the columns. Round 0 has a larger budget than later rounds.
  Subsets propose_pairs_and_triples() const;
  // Searches only the columns that the model uses.
  Subsets propose_among_used_columns() const;
  // Searches subsets of four or more columns, up to the size that the budget allows.
  Subsets propose_larger_subsets() const;

 private:
  SearchOptions make_search_options() const;
  // Adds parities of over `searched_k` columns, found by the collision search.
  void add_parities(int searched_k, Subsets& proposals) const;
  // Returns the estimated cycles, or nothing without searching if they would exceed `budget`.
  std::optional<double> search_subsets(const std::vector<int>& columns, int k, double budget,
                                       Subsets& proposals) const;

  const SumData& data_;
  const SumOptions& options_;
  const std::vector<int> used_columns_;
  const int round_, max_k_;
  const double effective_rows_;
  std::vector<int> varying_columns_, low_cardinality_columns_;
  std::vector<std::size_t> sample_rows_;  // empty means all rows
  double budget_;
  std::vector<Target> targets_;
};

// Returns a subset for each column that is not constant.
Subsets list_single_columns(const SumData& data);

}  // namespace juntas::detail
