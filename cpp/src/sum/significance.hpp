// Tests whether a table explains more of the residuals than noise would.
#pragma once

#include <map>
#include <vector>

#include "sum/residuals.hpp"

namespace juntas::detail {

// Returns the factor by which correlation within groups of rows inflates the variance of a contrast
// on `columns`. It is at least 1, and exactly 1 without groups.
double estimate_design_effect(const Residuals& residuals, const std::vector<int>& columns);

// Returns the log p-value for the null hypothesis that `columns` add nothing to the model and to
// tables on their proper subsets, adjusted for the cuts tried. Call update_variances() first.
double test_subset(const Residuals& residuals, const std::vector<int>& columns);

struct JointTest {
  double log_p = 0;
  // A moment estimate of the variance of the true effects, over the sampling variance of one.
  double signal_to_noise = 0;
};

// Tests the null hypothesis that none of `columns` has a linear effect, by the sum of their squared
// scores. It has power where many effects are each too weak to detect.
JointTest test_columns_jointly(const Residuals& residuals, const std::vector<int>& columns);

// The p-value that a new table needs, adjusted for the number of subsets that it was selected from.
//
// The first table needs Bonferroni's threshold, so noise gives a constant model. Later ones use the
// step-down thresholds of Gavrilov, Benjamini and Sarkar, which control the false discovery rate in
// each family: the subsets of one size with the same number of columns new to the model. Single
// columns keep Holm's threshold until allow_weak_columns() is called.
class SignificanceThresholds {
 public:
  SignificanceThresholds(int column_count, bool is_compact)
      : is_used_(column_count), is_compact_(is_compact) {}

  // `pending_count` more tables of this size are assumed to be accepted first.
  double get_log_threshold(const std::vector<int>& columns, int pending_count = 0) const;
  void record_table(const std::vector<int>& columns);
  void allow_weak_columns() { allows_weak_columns_ = true; }
  std::vector<int> list_used_columns() const;

 private:
  using Family = std::pair<int, int>;
  Family get_family(const std::vector<int>& columns) const;

  std::vector<bool> is_used_;
  bool is_compact_, allows_weak_columns_ = false;
  int used_count_ = 0;
  std::map<Family, int> table_counts_;
};

}  // namespace juntas::detail
