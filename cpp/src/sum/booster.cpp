#include "sum/booster.hpp"

#include <algorithm>
#include <cmath>

#include "common/tasks.hpp"
#include "sum/basis_functions.hpp"
#include "sum/calendar.hpp"
#include "sum/random_effects.hpp"
#include "sum/tables.hpp"
#include "sum/tuning.hpp"

namespace juntas::detail {
namespace {

// Bisects the widest range until there are `max_ranges`. Width is the sum of the scaled rank and
// the scaled value, so both the dense centre of a column and its sparse tails get cuts.
Grouping subdivide_ranges(const Grouping& ranges, const BinnedColumn& column, int max_ranges) {
  std::vector<double> x = scale_positions(column);
  for (int bin = 0; bin < column.value_bins; ++bin) x[bin] += 1.0 * bin / column.value_bins;
  std::vector<int> bounds = ranges.find_starts();
  bounds.insert(bounds.begin(), 0);
  bounds.push_back(column.value_bins);
  const auto get_width = [&](auto bound) { return x[bound[1] - 1] - x[bound[0]]; };
  while (static_cast<int>(bounds.size()) <= std::min(max_ranges, column.value_bins)) {
    auto widest = bounds.begin();
    for (auto bound = bounds.begin(); bound + 1 != bounds.end(); ++bound)
      if (get_width(bound) > get_width(widest)) widest = bound;
    const auto middle = std::upper_bound(x.begin(), x.end(), x[widest[0]] + get_width(widest) / 2);
    bounds.insert(widest + 1, static_cast<int>(middle - x.begin()));
  }
  return Grouping::from_starts(column.bins(), column.value_bins,
                               {bounds.begin() + 1, bounds.end() - 1});
}

// Reduces `step` until `values` + `step` satisfies `constraints`.
void constrain_step(const std::vector<int>& constraints, const GradientHistogram& histogram,
                    const std::vector<double>& values, std::vector<double>& step) {
  for (std::size_t cell = 0; cell < step.size(); ++cell) step[cell] += values[cell];
  enforce_constraints(constraints, histogram, step);
  for (std::size_t cell = 0; cell < step.size(); ++cell) step[cell] -= values[cell];
}

bool has_any_constraint(const std::vector<int>& constraints) {
  return std::any_of(constraints.begin(), constraints.end(), [](int sign) { return sign != 0; });
}

}  // namespace

Booster::Booster(const SumData& data, const RowWeights& rows, const SumOptions& options)
    : options_(options),
      residuals_(data, rows, options),
      thresholds_(static_cast<int>(data.columns().size()), options.compact),
      random_(options.seed),
      learning_rate_(
          std::clamp(kMinRate * std::sqrt(rows.total / kRowsAtMinRate), kMinRate, kMaxRate)) {}

std::vector<std::vector<int>> Booster::list_subsets() const {
  std::vector<std::vector<int>> subsets;
  for (const Candidate& candidate : candidates_) subsets.push_back(candidate.term.grid.columns);
  return subsets;
}

SumModel Booster::finish_model(bool may_add_tables) {
  TermsByColumns terms;
  for (const Candidate& candidate : candidates_)
    terms.emplace(candidate.term.grid.columns, candidate.term);
  residuals_.update_variances();
  simplify_terms(terms, residuals_, options_, may_add_tables);
  return build_model(terms, residuals_, options_);
}

StepScorer Booster::make_scorer(const Candidate& candidate) {
  const bool is_cheap = has_low_cut_cost_ || candidate.term.grid.axes.size() > 1;
  return {1 / (residuals_.dispersion() * candidate.design_effect),
          kRidgeRows * residuals_.initial_curvature() * candidate.design_effect, penalty_,
          penalty_ * (is_cheap ? kLowSplitCost : kSplitCost), &random_};
}

Booster::LogPValues Booster::test_subsets(Subsets subsets) {
  for (const Candidate& candidate : candidates_) subsets.erase(candidate.term.grid.columns);
  LogPValues results;
  for (const std::vector<int>& columns : subsets) results.emplace_back(0, columns);
  residuals_.update_variances();
  const std::size_t row_count = residuals_.data().rows();
  // With more than one block of rows, each histogram is already built in parallel.
  const double cycles =
      row_count > kBlockRows ? 0 : multiply_sizes(results.size(), row_count, 4 * kRowCycles);
  parallel_for(options_.execution, results.size(), 1, cycles, [&](std::size_t i, std::size_t) {
    results[i].first = test_subset(residuals_, results[i].second);
  });
  std::sort(results.begin(), results.end());
  return results;
}

void Booster::add_candidate(const std::vector<int>& columns, Status status) {
  const SumData& data = residuals_.data();
  const int k = static_cast<int>(columns.size());
  Grid grid = Grid::from_columns(data, columns, k == 1 ? kMaxBins : get_test_ranges(k));
  if (k > 1 && grid.cell_count() > kMaxInteractionTableCells) return;
  std::vector<double> basis = compute_product_basis(data, grid);
  std::vector<double> values(grid.cell_count() * residuals_.output_count());
  candidates_.push_back({{std::move(grid), std::move(values)},
                         std::move(basis),
                         status,
                         estimate_design_effect(residuals_, columns)});
}

bool Booster::add_significant(Subsets subsets) {
  const std::size_t table_count = candidates_.size();
  int pending_counts[kMaxSumK + 1] = {};
  for (const auto& [log_p, columns] : test_subsets(std::move(subsets))) {
    if (log_p > thresholds_.get_log_threshold(columns, pending_counts[columns.size()])) continue;
    ++pending_counts[columns.size()];
    add_candidate(columns, Status::needs_test);
  }
  if (candidates_.size() > table_count) run_sweeps(kMaxSweeps);
  return candidates_.size() > table_count;
}

// Strong columns are no evidence about the others, so the remaining ones get their own tests of the
// global null: Simes's test detects a few moderate effects, and the score test many weak ones.
void Booster::add_jointly_significant_columns() {
  const Subsets singles = list_single_columns(residuals_.data());
  const LogPValues results = test_subsets(singles);
  const double log_level = std::log(get_joint_level(is_constant()));
  std::vector<int> columns;
  bool passes_simes = false;
  for (const auto& [log_p, subset] : results) {
    columns.push_back(subset[0]);
    const double quantile =
        static_cast<double>(columns.size()) / static_cast<double>(results.size());
    passes_simes |= log_p <= log_level + std::log(quantile);
  }
  const JointTest joint_test = test_columns_jointly(residuals_, columns);
  const bool passes_score_test = joint_test.log_p <= log_level;
  if (!passes_simes && !passes_score_test) return;
  thresholds_.allow_weak_columns();
  if (passes_score_test && (!options_.compact || is_constant())) {
    const std::size_t first_candidate = candidates_.size();
    for (std::size_t i = 0; i < std::min(results.size(), kRefinementTables); ++i)
      add_candidate(results[i].second, Status::skips_test);
    fit_ridge(joint_test.signal_to_noise, first_candidate);
    return run_sweeps(kMaxSweeps);
  }
  for (int round = 0; round < kMaxSearchRounds && add_significant(singles);) ++round;
}

// Boosting shrinks as the lasso does, and would lose most of many weak effects. So the candidates
// from `first_candidate` on start from a ridge regression on their lines, by coordinate descent.
void Booster::fit_ridge(double signal_to_noise, std::size_t first_candidate) {
  const int outputs = residuals_.output_count();
  std::vector<double> slopes(candidates_.size() * outputs);
  for (int pass = 0; pass < kRidgePasses; ++pass)
    for (std::size_t index = first_candidate; index < candidates_.size(); ++index) {
      Candidate& candidate = candidates_[index];
      const std::vector<double> x = candidate.product_basis;
      if (x.empty()) continue;
      if (pass == 0) accept_candidate(candidate);
      const GradientHistogram histogram = residuals_.build_histogram(candidate.term.grid);
      std::vector<double> changes(histogram.sums.size());
      for (int output = 0; output < outputs; ++output) {
        GradientSum sum;
        for (std::size_t cell = 0; cell < x.size(); ++cell) {
          const auto [g, h] = histogram.sums[cell * outputs + output];
          sum += {x[cell] * g, x[cell] * x[cell] * h};
        }
        double& slope = slopes[index * outputs + output];
        const double ridge = sum.h / signal_to_noise;
        const double change = (sum.g - ridge * slope) / (sum.h + ridge + kTiny) / 2;
        slope += change;
        for (std::size_t cell = 0; cell < x.size(); ++cell)
          changes[cell * outputs + output] = change * x[cell];
      }
      apply_changes(candidate.term, histogram, std::move(changes));
    }
}

// Single columns are fitted first, so that interactions fit only what those cannot. Likewise a
// season is fitted before its date's trend.
void Booster::add_subsets(const std::vector<std::vector<int>>& subsets) {
  const auto get_phase = [&](const std::vector<int>& columns) {
    return columns.size() > 1 ? 2 : is_seasonal_trend(residuals_.data(), columns[0]) ? 1 : 0;
  };
  for (const int phase : {0, 1, 2}) {
    const std::size_t table_count = candidates_.size();
    for (const std::vector<int>& columns : subsets)
      if (get_phase(columns) == phase) add_candidate(columns, Status::skips_test);
    if (candidates_.size() > table_count) run_sweeps(kMaxSweeps);
  }
}

void Booster::add_best_subsets(LogPValues results, int max_sweeps) {
  results.resize(std::min(results.size(), kRefinementTables));
  for (const auto& [log_p, columns] : results) add_candidate(columns, Status::skips_test);
  if (!results.empty()) run_sweeps(max_sweeps);
}

void Booster::add_weak_interactions() {
  const Proposer proposer(residuals_, options_, list_used_columns(), search_count_++);
  add_best_subsets(test_subsets(proposer.propose_among_used_columns()), kRefinementSweeps);
}

void Booster::add_weak_columns() {
  add_best_subsets(test_subsets(list_single_columns(residuals_.data())), kRefinementSweeps);
}

void Booster::reduce_penalty() {
  penalty_ /= kPenaltyDivisor;
  run_sweeps(static_cast<int>(kRefinementSweeps / 3.0 / penalty_));
}

void Booster::reduce_cut_cost() {
  has_low_cut_cost_ = true;
  run_sweeps(kRefinementSweeps);
}

// Stops after two sweeps in which no step reaches the minimum priority. Candidates that never took
// a step are then removed.
void Booster::run_sweeps(int max_sweeps) {
  const double min_priority = penalty_ * kMinPriority;
  double threshold = INFINITY;
  for (int sweep = 0, idle_count = 0; sweep < max_sweeps && idle_count < 2; ++sweep) {
    double max_priority = 0;
    for (Candidate& candidate : candidates_) {
      // A candidate whose last priority was low is evaluated only in every eighth sweep.
      const bool is_due = candidate.priority >= threshold / 2 || idle_count > 0 || sweep % 8 == 0;
      if (candidate.status != Status::rejected && is_due) update_candidate(candidate, threshold);
      if (candidate.status != Status::rejected)
        max_priority = std::max(max_priority, candidate.priority);
    }
    idle_count = max_priority <= min_priority ? idle_count + 1 : 0;
    threshold = std::max(min_priority, max_priority * kMinPriorityFraction);
    residuals_.update_dispersion();
  }
  const auto is_unused = [](const Candidate& each) { return each.status != Status::accepted; };
  candidates_.erase(std::remove_if(candidates_.begin(), candidates_.end(), is_unused),
                    candidates_.end());
}

Step Booster::find_step(Candidate& candidate, GradientHistogram histogram) {
  Term& term = candidate.term;
  const StepScorer scorer = make_scorer(candidate);
  const BinnedColumn& column = residuals_.data().columns()[term.grid.columns[0]];
  if (histogram.k() == 1 && !column.is_ordered() && column.value_bins > kMaxFixedLabels)
    return fit_random_effects(histogram, term.values, scorer.precision, term.prior_weight);
  const std::vector<int> constraints = get_constraints(residuals_.data(), options_, term.grid);
  if (has_any_constraint(constraints)) {
    // The gradient is projected onto the feasible directions, so an infeasible step has no gain.
    std::vector<double> newton_steps;
    for (const auto& [g, h] : histogram.sums) newton_steps.push_back(g / (h + 1e-9));
    constrain_step(constraints, histogram, term.values, newton_steps);
    for (std::size_t cell = 0; cell < newton_steps.size(); ++cell)
      histogram.sums[cell].g = newton_steps[cell] * histogram.sums[cell].h;
  }
  return find_best_step(histogram, candidate.product_basis, scorer, random_);
}

void Booster::update_candidate(Candidate& candidate, double min_priority) {
  Term& term = candidate.term;
  const GradientHistogram histogram = residuals_.build_histogram(term.grid);
  const Step step = find_step(candidate, histogram);
  candidate.priority = step.gain / std::pow(std::max(1.0, step.parameter_count), kPriorityPower);
  if (candidate.priority < min_priority) return;
  if (candidate.status != Status::accepted) {
    if (accept_candidate(candidate)) update_candidate(candidate, -INFINITY);
    return;
  }
  std::vector<double> changes = step.expand(term.grid.cell_count(), residuals_.output_count());
  for (double& change : changes) change *= learning_rate_;
  apply_changes(term, histogram, std::move(changes));
}

void Booster::apply_changes(Term& term, const GradientHistogram& histogram,
                            std::vector<double> changes) {
  if (!residuals_.has_identity_link())
    for (double& change : changes) change = std::clamp(change, -kMaxLogStep, kMaxLogStep);
  const std::vector<int> constraints = get_constraints(residuals_.data(), options_, term.grid);
  if (has_any_constraint(constraints)) constrain_step(constraints, histogram, term.values, changes);
  for (std::size_t i = 0; i < changes.size(); ++i) term.values[i] += changes[i];
  residuals_.apply_step(term.grid, changes);
}

// A candidate is tested again before its first step, since other tables may have explained its
// signal by then.
bool Booster::accept_candidate(Candidate& candidate) {
  Term& term = candidate.term;
  if (candidate.status == Status::needs_test) {
    residuals_.update_variances();
    if (test_subset(residuals_, term.grid.columns) >
        thresholds_.get_log_threshold(term.grid.columns)) {
      candidate.status = Status::rejected;
      return false;
    }
  }
  candidate.status = Status::accepted;
  thresholds_.record_table(term.grid.columns);
  if (term.grid.columns.size() > 1) learn_grid(candidate);
  candidate.product_basis = compute_product_basis(residuals_.data(), term.grid);
  term.values.assign(term.grid.cell_count() * residuals_.output_count(), 0);
  return true;
}

// An interaction has only a few cuts on each numeric column. Up to two are chosen among all the
// bins to fit the residuals, and the others subdivide the ranges between them.
void Booster::learn_grid(Candidate& candidate) {
  Grid& grid = candidate.term.grid;
  const int k = static_cast<int>(grid.axes.size());
  StepScorer scorer = make_scorer(candidate);
  scorer.random = nullptr;
  const Partition splits = learn_partition(residuals_.build_histogram(grid), scorer, 2, random_);
  Grid coarse = grid;
  for (int axis = 0; axis < k; ++axis) coarse.axes[axis] = grid.axes[axis].compose(splits[axis]);
  const int max_ranges = get_interaction_ranges(k, options_.compact);
  for (int axis = 0; axis < k; ++axis) {
    const BinnedColumn& column = residuals_.data().columns()[grid.columns[axis]];
    if (!column.is_ordered()) continue;
    Grid fine = coarse;
    fine.axes[axis] = Grouping::make_identity(column.bins(), column.value_bins);
    const GradientHistogram histogram = residuals_.build_histogram(fine);
    coarse.axes[axis] = split_axis(histogram, histogram.make_identity_partition(), axis, scorer,
                                   std::min(3, max_ranges));
    grid.axes[axis] = subdivide_ranges(coarse.axes[axis], column, max_ranges);
  }
}

}  // namespace juntas::detail
