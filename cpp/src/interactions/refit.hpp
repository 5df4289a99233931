// Turns the candidates of a scan into findings.
#pragma once

#include <map>
#include <queue>
#include <set>

#include "interactions/context.hpp"
#include "interactions/proxies.hpp"

namespace juntas::detail {

struct ScanCandidate {
  double log_p;  // of the screening statistic
  std::vector<int> columns;
};

// A full refit is slow, so candidates wait in a priority queue, keyed by a lower bound on their
// p-value: first from the scan, then from SubsetTest::compute_lower_bounds(). Findings therefore
// come in order of p-value, and refitting stops as soon as the list is complete.
class Refitter {
 public:
  // Findings with log_p <= `log_threshold` are significant, and are added to the baseline.
  Refitter(const RefitContext& context, double log_threshold);

  // Refits `candidates`, which are sorted by `log_p` and were scored on the current baseline. With
  // `can_rescan`, stops after the significant ones and returns true if those have changed the
  // residuals enough to have masked other subsets.
  bool refit_candidates(std::vector<ScanCandidate> candidates, bool can_rescan);
  // Returns the smallest of `max_log_p` and the log p-values of `candidates`. Requires top = 1.
  double find_min_log_p(std::vector<ScanCandidate> candidates, double max_log_p);
  // Refits every subset of InteractionOptions::subsets, without merging or dropping any.
  void refit_explicit_subsets();

  double log_threshold() const { return log_threshold_; }
  void set_log_threshold(double log_threshold) { log_threshold_ = log_threshold; }
  const std::vector<TestedSubset>& findings() const { return findings_; }
  // The columns of the findings in the baseline.
  const std::set<int>& significant_columns() const { return significant_columns_; }

 private:
  // The key is rounded to float and followed by the columns, so that subsets of identical columns
  // come in the same order on every kernel.
  using QueueEntry = std::tuple<float, std::vector<int>, std::size_t>;

  bool can_join_baseline(double log_p) const;
  bool can_enter_list(double log_p) const;
  bool is_scan_outdated(const Values& scanned_residuals) const;
  bool try_resolve(std::size_t candidate);
  void enqueue(double log_p, std::size_t candidate);
  void enqueue_next_batch();
  void process_queue_head();
  void reset_queue();

  const RefitContext& context_;
  double log_threshold_;
  ProxyIndex proxies_;
  std::vector<TestedSubset> findings_;
  std::set<int> significant_columns_;
  std::priority_queue<double> top_log_p_;        // the `top` smallest among the findings
  std::set<std::vector<int>> earlier_resolved_;  // by earlier calls of refit_candidates()

  std::vector<ScanCandidate> candidates_;
  std::vector<bool> is_resolved_;   // a finding, a proxy, or a subset with no test
  std::size_t next_candidate_ = 0;  // the first that has not been enqueued
  std::set<QueueEntry> queue_;
  std::map<std::size_t, TestedSubset> refits_;  // of the enqueued candidates that have one
};

}  // namespace juntas::detail
