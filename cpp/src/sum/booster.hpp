// The state of a sum of tables during gradient boosting.
#pragma once

#include <random>
#include <vector>

#include "sum/proposals.hpp"
#include "sum/significance.hpp"
#include "sum/steps.hpp"
#include "sum/terms.hpp"

namespace juntas::detail {

// Each sweep takes the steps of highest priority among the tables. A copy is a snapshot.
class Booster {
 public:
  Booster(const SumData& data, const RowWeights& rows, const SumOptions& options);

  const Residuals& residuals() const { return residuals_; }
  bool is_constant() const { return candidates_.empty(); }
  std::vector<int> list_used_columns() const { return thresholds_.list_used_columns(); }
  std::vector<std::vector<int>> list_subsets() const;
  // Returns the model so far, with axes that refer to the binned columns.
  SumModel finish_model(bool may_add_tables);

  // Adds those of `subsets` that are significant, and boosts. Returns whether any became a table.
  bool add_significant(Subsets subsets);
  // If the unused columns are significant as a set, adds the weak effects among them.
  void add_jointly_significant_columns();
  // Adds `subsets` without a test, and boosts.
  void add_subsets(const std::vector<std::vector<int>>& subsets);

  // The refinements, which cross-validation accepts or rejects.
  // Adds the pairs and triples of used columns that have the smallest p-values.
  void add_weak_interactions();
  // Adds the unused columns that have the smallest p-values.
  void add_weak_columns();
  // Divides the step costs and the minimum priority by kPenaltyDivisor, and boosts.
  void reduce_penalty();
  // Gives the cuts of a single column the lower cost that those of an interaction have, and boosts.
  void reduce_cut_cost();

 private:
  enum class Status { needs_test, skips_test, accepted, rejected };
  struct Candidate {
    Term term;
    std::vector<double> product_basis;
    Status status;
    double design_effect;
    double priority = INFINITY;  // of its last step
  };
  using LogPValues = std::vector<std::pair<double, std::vector<int>>>;

  // Tests those of `subsets` that are not candidates yet. The result is in ascending order.
  LogPValues test_subsets(Subsets subsets);
  void add_candidate(const std::vector<int>& columns, Status status);
  void add_best_subsets(LogPValues results, int max_sweeps);
  void fit_ridge(double signal_to_noise, std::size_t first_candidate);
  void run_sweeps(int max_sweeps);
  void update_candidate(Candidate& candidate, double min_priority);
  Step find_step(Candidate& candidate, GradientHistogram histogram);
  void apply_changes(Term& term, const GradientHistogram& histogram, std::vector<double> changes);
  bool accept_candidate(Candidate& candidate);
  void learn_grid(Candidate& candidate);
  StepScorer make_scorer(const Candidate& candidate);

  const SumOptions& options_;
  Residuals residuals_;
  SignificanceThresholds thresholds_;
  std::mt19937_64 random_;
  std::vector<Candidate> candidates_;
  double learning_rate_;
  double penalty_ = 1;  // multiplies the step costs and the minimum priority
  bool has_low_cut_cost_ = false;
  int search_count_ = 0;
};

}  // namespace juntas::detail
