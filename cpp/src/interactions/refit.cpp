#include "interactions/refit.hpp"

#include <algorithm>
#include <cmath>

#include "polynomial/eigen.hpp"

namespace juntas::detail {
namespace {

// A batch is a quarter of the candidates enqueued so far, clamped to these limits.
constexpr std::size_t kMinCandidateBatch = 32, kMaxCandidateBatch = 512;
// A scan is repeated if its residuals have a lower r^2 than this with the current ones. It then
// understated the statistics by more than bound_log_p() allows for.
constexpr double kMinScanRSquared = 0.85;

// Assumes that a refit raises the screening statistic by at most 15%, and then lowers the p-value
// by at most a factor of 10, or of 100 under max_p.
double bound_log_p(double screening_log_p, const InteractionOptions& options) {
  return 1.15 * screening_log_p - std::log(options.max_p ? 100 : 10);
}

// Assumes the same of a refit on dosages, relative to one on their nearest calls.
double bound_dosage_log_p(double call_log_p, const Predictors& predictors) {
  return predictors.read_dosages ? 1.15 * call_log_p - std::log(10) : call_log_p;
}

TestedSubset refit_subset(const RefitContext& context, const SubsetTest& test,
                          const std::vector<int>& columns, const Execution& execution) {
  TestedSubset result = test.refit(execution, test.make_dosage_terms(context.predictors, columns));
  result.set_tests(
      correct_for_linkage(result.tests, context.baseline.estimate_phantom_statistic(columns)));
  result.columns = columns;
  for (const int position : columns) result.spans.emplace_back(position, position);
  return result;
}

}  // namespace

Refitter::Refitter(const RefitContext& context, double log_threshold)
    : context_(context), log_threshold_(log_threshold), proxies_(context.predictors) {}

bool Refitter::refit_candidates(std::vector<ScanCandidate> candidates, bool can_rescan) {
  for (std::size_t i = 0; i < candidates_.size(); ++i)
    if (is_resolved_[i]) earlier_resolved_.insert(candidates_[i].columns);
  candidates_ = std::move(candidates);
  is_resolved_.clear();
  for (const ScanCandidate& candidate : candidates_)
    is_resolved_.push_back(earlier_resolved_.count(candidate.columns));
  reset_queue();

  const Values scanned_residuals = context_.baseline.model().residuals[0];
  bool needs_rescan = false;
  for (std::size_t checked_count = context_.baseline.model().fixed.size();;) {
    const double next_bound =
        next_candidate_ < candidates_.size()
            ? bound_dosage_log_p(bound_log_p(candidates_[next_candidate_].log_p, context_.options),
                                 context_.predictors)
            : INFINITY;
    const double head_bound = queue_.empty() ? INFINITY : std::get<float>(*queue_.begin());
    const double bound = std::min(next_bound, head_bound);
    if (const std::size_t count = context_.baseline.model().fixed.size(); count > checked_count) {
      checked_count = count;
      needs_rescan = can_rescan && is_scan_outdated(scanned_residuals);
    }
    if (!can_join_baseline(bound) && (needs_rescan || !can_enter_list(bound))) break;
    next_bound < head_bound ? enqueue_next_batch() : process_queue_head();
  }
  // Count the proxies among the candidates that were not refitted.
  for (std::size_t i = 0; i < candidates_.size(); ++i) try_resolve(i);
  return needs_rescan;
}

double Refitter::find_min_log_p(std::vector<ScanCandidate> candidates, double max_log_p) {
  top_log_p_.push(max_log_p);
  refit_candidates(std::move(candidates), false);
  return top_log_p_.top();
}

void Refitter::refit_explicit_subsets() {
  const std::vector<std::vector<int>>& subsets = context_.options.subsets;
  findings_.resize(subsets.size());
  context_.for_each_test(subsets, [&](std::size_t i, const SubsetTest& test) {
    findings_[i] = refit_subset(context_, test, subsets[i], {1, {}});
  });
}

// Significant subsets change the baseline, so all are refitted, whatever the length of the list.
bool Refitter::can_join_baseline(double log_p) const {
  return log_p <= log_threshold_ && context_.baseline.can_add_subset();
}

bool Refitter::can_enter_list(double log_p) const {
  if (log_p > 0) return false;
  if (context_.options.max_p) return log_p <= std::log(*context_.options.max_p);
  return top_log_p_.size() < context_.options.top || log_p < top_log_p_.top();
}

bool Refitter::is_scan_outdated(const Values& scanned_residuals) const {
  const NullModel& model = context_.baseline.model();
  const auto scanned = map_to_eigen(scanned_residuals), current = map_to_eigen(model.residuals[0]);
  return !model.is_perfect_fit() && std::pow(scanned.dot(current), 2) < kMinScanRSquared *
                                                                            scanned.squaredNorm() *
                                                                            current.squaredNorm();
}

// Merges the candidate into a finding if it is a proxy. Returns whether it is resolved.
bool Refitter::try_resolve(std::size_t candidate) {
  if (!is_resolved_[candidate])
    is_resolved_[candidate] = proxies_.try_merge(candidates_[candidate].columns, findings_);
  return is_resolved_[candidate];
}

void Refitter::enqueue(double log_p, std::size_t candidate) {
  queue_.emplace(static_cast<float>(log_p), candidates_[candidate].columns, candidate);
}

void Refitter::enqueue_next_batch() {
  std::vector<std::size_t> batch;
  std::vector<std::vector<int>> subsets;
  const std::size_t size = std::clamp(next_candidate_ / 4, kMinCandidateBatch, kMaxCandidateBatch);
  for (; next_candidate_ < candidates_.size() && batch.size() < size; ++next_candidate_) {
    if (try_resolve(next_candidate_)) continue;
    batch.push_back(next_candidate_);
    subsets.push_back(candidates_[next_candidate_].columns);
  }
  std::vector<TestPair> bounds(batch.size());
  context_.for_each_test(subsets, [&](std::size_t i, const SubsetTest& test) {
    bounds[i] = correct_for_linkage(test.compute_lower_bounds(),
                                    context_.baseline.estimate_phantom_statistic(subsets[i]));
  });
  for (std::size_t i = 0; i < batch.size(); ++i) {
    is_resolved_[batch[i]] = bounds[i][kGeneralTest].df == 0;
    if (!is_resolved_[batch[i]])
      enqueue(bound_dosage_log_p(combine_log_p(bounds[i]), context_.predictors), batch[i]);
  }
}

// Refits the head and enqueues it with its exact p-value, or accepts it if it already has one.
void Refitter::process_queue_head() {
  const std::size_t candidate = std::get<std::size_t>(*queue_.begin());
  queue_.erase(queue_.begin());
  if (try_resolve(candidate)) return;
  const std::vector<int>& columns = candidates_[candidate].columns;
  Baseline& baseline = context_.baseline;
  const std::vector<CellDesign> designs{{context_.predictors, columns}};
  if (!refits_.count(candidate)) {
    refits_[candidate] =
        refit_subset(context_, SubsetTest::create_batch(baseline.model(), designs)[0], columns,
                     context_.execution);
    return enqueue(refits_[candidate].log_p, candidate);
  }
  is_resolved_[candidate] = true;
  findings_.push_back(std::move(refits_.extract(candidate).mapped()));
  proxies_.add_finding(findings_);
  const double log_p = findings_.back().log_p;
  top_log_p_.push(log_p);
  if (top_log_p_.size() > context_.options.top) top_log_p_.pop();
  if (!can_join_baseline(log_p)) return;
  significant_columns_.insert(columns.begin(), columns.end());
  baseline.add_subset(designs[0], log_p, context_.execution);
  reset_queue();
}

void Refitter::reset_queue() {
  queue_.clear();
  refits_.clear();
  next_candidate_ = 0;
}

}  // namespace juntas::detail
