#include "sum/proposals.hpp"

#include <algorithm>
#include <cmath>

#include "data/groups.hpp"
#include "juntas/resumable.hpp"
#include "juntas/sizes.hpp"
#include "sum/packing.hpp"
#include "sum/tuning.hpp"

namespace juntas::detail {
namespace {

LevelLimits get_level_limits(int k) {
  return k == 2 ? LevelLimits{4, 8, 5} : k == 3 ? LevelLimits{3, 4, 4} : LevelLimits{2, 2, 3};
}

// The squared error favours subsets with many cells, and its BIC those with few, so both are used
// if the columns differ in their level counts.
std::vector<Criterion> choose_criteria(const PackedSamples& samples, const Target& target) {
  if (target.values.empty()) return {Criterion::aic};
  for (int column = 1; column < samples.columns(); ++column)
    if (samples.column(column).levels() != samples.column(0).levels())
      return {Criterion::squared_error, Criterion::squared_error_bic};
  return {Criterion::squared_error};
}

}  // namespace

Subsets list_single_columns(const SumData& data) {
  Subsets subsets;
  for (std::size_t column = 0; column < data.columns().size(); ++column)
    if (data.columns()[column].bins() > 1) subsets.insert({static_cast<int>(column)});
  return subsets;
}

Proposer::Proposer(const Residuals& residuals, const SumOptions& options,
                   std::vector<int> used_columns, int round)
    : data_(residuals.data()),
      options_(options),
      used_columns_(std::move(used_columns)),
      round_(round),
      max_k_(options.max_k ? options.max_k : kMaxSumK),
      effective_rows_(residuals.effective_rows()) {
  for (const std::vector<int>& single : list_single_columns(data_)) {
    varying_columns_.push_back(single[0]);
    if (data_.columns()[single[0]].value_bins <= 3) low_cardinality_columns_.push_back(single[0]);
  }
  // Once the model has a table, each round searches a new sample of about kMaxSearchRows rows. The
  // proposals are still tested on all rows.
  const std::size_t row_count = data_.rows();
  if (row_count > kMaxSearchRows && !used_columns_.empty())
    for (std::size_t row = 0; row < row_count; ++row)
      if (mix_bits(row + round * row_count) % row_count < kMaxSearchRows)
        sample_rows_.push_back(row);
  const double value_count =
      static_cast<double>(sample_rows_.empty() ? row_count : sample_rows_.size()) *
      static_cast<double>(varying_columns_.size());
  budget_ = options.max_k
                ? INFINITY
                : std::clamp(kCyclesPerValue * value_count, kMinSearchCycles, kSizeBudget);

  // Under a constant model, the classes are equivalent to the residuals and faster to search.
  if (used_columns_.empty() && residuals.has_classes()) {
    targets_ = {data_.target()};
    return;
  }
  const int outputs = residuals.output_count(), count = std::min(outputs, kMaxSearchTargets);
  for (int i = 0; i < count; ++i)
    targets_.push_back(residuals.make_search_target((round * count + i) % outputs, sample_rows_));
}

SearchOptions Proposer::make_search_options() const {
  SearchOptions options;
  options.seed = options_.seed;
  options.threads = options_.execution.threads;
  if (options_.execution.poll)
    options.on_progress = [this](double, double) { return options_.execution.poll(), true; };
  return options;
}

std::optional<double> Proposer::search_subsets(const std::vector<int>& columns, int k,
                                               double budget, Subsets& proposals) const {
  if (k > max_k_ || k > static_cast<int>(columns.size())) return {};
  // A subset costs at least one cycle for each 4,096 rows. This bound needs no packing.
  double min_cycles = 1 + static_cast<double>(std::min(data_.rows(), kMaxSearchRows)) / 4096;
  for (int i = 0; i < k; ++i) min_cycles *= static_cast<double>(columns.size() - i) / (i + 1);
  if (min_cycles > budget) return {};

  SearchOptions options = make_search_options();
  options.k = k;
  options.top = std::max(kLargeProposalCount, k > 3 ? 0 : kProposalCount / targets_.size());
  const PackedSamples samples =
      pack_columns(data_, columns, sample_rows_, get_level_limits(k), options.threads);
  const std::vector<Criterion> criteria = choose_criteria(samples, targets_[0]);
  options.criterion = criteria[0];
  const double cycles = search_cycles(samples, targets_[0], options) *
                        static_cast<double>(targets_.size() * criteria.size());
  if (cycles > budget) return {};
  for (const Criterion criterion : criteria) {
    options.criterion = criterion;
    // Unlike search_many(), this makes no second pass over the rows to score the results.
    ResumableSearch resumable(samples, targets_, options);
    resumable.run({{0, 0}, {resumable.passes(), 0}}, options.on_progress);
    for (Lead& candidate : resumable.findings(0, resumable.passes()).leads) {
      for (int& column : candidate.columns) column = columns[column];
      proposals.insert(std::move(candidate.columns));
    }
  }
  return cycles;
}

// The used columns also get a separate search: the search of all columns may exceed its budget, and
// a table that adds no new column has a more lenient significance threshold.
Subsets Proposer::propose_pairs_and_triples() const {
  Subsets proposals;
  if (used_columns_.size() < varying_columns_.size()) proposals = propose_among_used_columns();
  const double extended_budget = std::min(kFirstRoundBudgetFactor * budget_, kSizeBudget);
  const double triple_budget =
      used_columns_.empty() ? kSizeBudget : std::max(extended_budget, kTripleCycles);
  search_subsets(varying_columns_, 2, std::max(budget_, round_ > 0 ? 0 : kPairCycles), proposals);
  search_subsets(varying_columns_, 3, std::max(budget_, round_ > 0 ? 0 : triple_budget), proposals);
  return proposals;
}

Subsets Proposer::propose_among_used_columns() const {
  Subsets proposals;
  if (used_columns_.size() > kMaxColumnsForAllPairs) {
    search_subsets(used_columns_, 2, budget_, proposals);
  } else if (max_k_ > 1) {
    for (auto a = used_columns_.begin(); a != used_columns_.end(); ++a)
      for (auto b = a + 1; b != used_columns_.end(); ++b) proposals.insert({*a, *b});
  }
  search_subsets(used_columns_, 3, budget_, proposals);
  return proposals;
}

void Proposer::add_parities(int searched_k, Subsets& proposals) const {
  const std::vector<int>& columns = low_cardinality_columns_;
  if (searched_k >= static_cast<int>(columns.size())) return;
  SearchOptions options = make_search_options();
  const PackedSamples samples =
      pack_columns(data_, columns, sample_rows_, get_level_limits(kMaxSumK), options.threads);
  if (!targets_[0].values.empty()) options.criterion = Criterion::squared_error_bic;
  searched_k = std::min(searched_k, deepest_size(samples, targets_[0], options));
  for (std::vector<int> subset : deeper_subsets(samples, targets_[0], options, searched_k)) {
    for (int& column : subset) column = columns[column];
    if (subset.size() <= kMaxSumK) proposals.insert(std::move(subset));
  }
}

// Parities occur among low-cardinality columns, so those have a larger budget. While the model is a
// constant, it is kSizeBudget, as for choosing the k of a single junta.
Subsets Proposer::propose_larger_subsets() const {
  Subsets proposals;
  double budget = budget_, parity_budget = used_columns_.empty() ? kSizeBudget : kParityCycles;
  int k = 4;
  for (; std::ldexp(2.0, k) <= effective_rows_; ++k) {
    if (k > kMaxParityBudgetK && !used_columns_.empty())
      parity_budget = std::min(parity_budget, budget);
    if (const auto cycles = search_subsets(varying_columns_, k, budget, proposals)) {
      budget -= *cycles;
    } else if (const auto parity_cycles =
                   search_subsets(low_cardinality_columns_, k, parity_budget, proposals)) {
      parity_budget -= *parity_cycles;
      budget = 0;
    } else {
      break;
    }
  }
  if (used_columns_.empty() && options_.max_k == 0) add_parities(k - 1, proposals);
  return proposals;
}

}  // namespace juntas::detail
