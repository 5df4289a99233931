// Computes a subset's Evidence from the Bayes factors of its table and of its parent subsets.
#include "juntas/evidence.hpp"

#include <algorithm>
#include <cmath>

#include "search/space/problem.hpp"
#include "search/space/schedule.hpp"
#include "search/space/tuning.hpp"
#include "significance/bayes_factor.hpp"

namespace juntas {
namespace detail {
namespace {

// The cells of one subset, which can be marginalized to fewer columns.
class Subset {
 public:
  Subset(const PackedSamples& samples, const std::vector<int>& columns)
      : columns_(columns), cells_(samples, columns) {
    for (std::size_t c = 0; c < columns.size(); ++c) {
      const PackedColumn& column = samples.column(columns[c]);
      for (std::size_t cell = 0; column.has_missing() && cell < cells_.size(); ++cell)
        if (cells_.levels()[c][cell] == column.levels() - 1) incomplete_.push_back(cell);
    }
  }

  const Cells& cells() const { return cells_; }
  bool has_missing() const { return !incomplete_.empty(); }

  template <class Predicate>
  Cells merge_cells(Predicate is_retained) const {
    Cells::Levels retained;
    for (std::size_t c = 0; c < columns_.size(); ++c)
      if (is_retained(columns_[c])) retained.push_back(cells_.levels()[c]);
    return Cells(retained, cells_.size());
  }

  // Zeroes the cells that have a missing level.
  ContingencyTable drop_incomplete_cells(ContingencyTable table) const {
    for (const std::size_t cell : incomplete_)
      std::fill(table.get_sums(cell), table.get_sums(cell + 1), 0.0);
    return table;
  }

 private:
  const std::vector<int>& columns_;
  const Cells cells_;
  std::vector<std::size_t> incomplete_;
};

// The log Bayes factors of one table against its marginal tables.
class BayesFactors {
 public:
  explicit BayesFactors(ContingencyTable table)
      : table_(std::move(table)),
        null_log_factor_(table_.numeric ? 0 : compute_class_log_bayes_factor(table_)) {}

  double row_count() const { return std::max(1.0, table_.count_rows()); }

  double compare_with_parent(const Cells& parent) const {
    return table_.numeric
               ? compute_mean_log_bayes_factor(table_, parent)
               : null_log_factor_ - compute_class_log_bayes_factor(table_.merge_cells(parent));
  }

  // Takes the minimum, so that the included columns cannot inflate the evidence: neither by their
  // own effect nor, if they have none, by their negative log Bayes factor.
  double compare_with_included(const Cells& included) const {
    return table_.numeric ? compare_with_parent(included)
                          : std::min(null_log_factor_, compare_with_parent(included));
  }

 private:
  const ContingencyTable table_;
  const double null_log_factor_;
};

class Assessor {
 public:
  Assessor(const PackedSamples& samples, const Target& target, const SearchOptions& options,
           const Sampling& sampling)
      : problem_(samples, options),
        observations_(target, sampling, samples.rows()),
        is_weighted_(!target.weights.empty()) {}

  Evidence operator()(const std::vector<int>& columns) const {
    // If there is no free column, evaluate the included columns.
    const std::vector<int> free = problem_.without_included(columns);
    const std::vector<int>& evaluated = free.empty() ? columns : free;
    const Subset subset(problem_.samples, columns);
    const ContingencyTable table =
        apply_missing_policy(subset, observations_.tabulate_rows(subset.cells()));
    const BayesFactors factors(table);
    const bool check_missing = !problem_.omit && subset.has_missing();
    const BayesFactors complete =
        check_missing ? BayesFactors(subset.drop_incomplete_cells(table)) : factors;
    const auto is_halved = [&](double on_all, double on_complete) {
      return check_missing && on_complete / complete.row_count() < on_all / factors.row_count() / 2;
    };

    Evidence evidence{};
    const Cells included = subset.merge_cells(
        [&](int column) { return !std::count(evaluated.begin(), evaluated.end(), column); });
    const double log_factor = factors.compare_with_included(included);
    evidence.log_odds = log_factor - compute_log_multiplicity(problem_.k);
    evidence.owes_to_missing = check_missing && log_factor > 0 &&
                               is_halved(log_factor, complete.compare_with_included(included));
    if (observations_.numeric() && evidence.log_odds < kConvincing && !columns.empty())
      test_binned_target(subset, included, log_factor, evidence);
    evidence.beats_chance = evidence.log_odds >= kConvincing;

    // The last column enlarges the search space, so add that multiple-testing penalty.
    const double min_gain =
        kConvincing + std::max(0.0, compute_log_multiplicity(problem_.k) -
                                        compute_log_multiplicity(problem_.k - 1));
    evidence.needs_all = !columns.empty();
    for (const int dropped : evaluated) {
      const Cells parent = subset.merge_cells([&](int column) { return column != dropped; });
      const double gain = factors.compare_with_parent(parent);
      // With one free column, the only parent is the included set, which was tested above.
      evidence.needs_all &=
          free.size() == 1 && observations_.numeric() ? evidence.beats_chance : gain >= min_gain;
      evidence.owes_to_missing |= check_missing && gain >= min_gain &&
                                  is_halved(gain, complete.compare_with_parent(parent));
    }
    count_errors(subset, table, evidence);
    return evidence;
  }

 private:
  double compute_log_multiplicity(int free) const { return std::log(problem_.multiplicity(free)); }

  ContingencyTable apply_missing_policy(const Subset& subset, ContingencyTable table) const {
    return problem_.omit ? subset.drop_incomplete_cells(std::move(table)) : table;
  }

  // Binning a numeric target detects any change in its distribution, even in a few outliers. If
  // that test is significant, one column is known to matter, so the test of the means is corrected
  // only for selecting the other k - 1.
  void test_binned_target(const Subset& subset, const Cells& included, double mean_log_factor,
                          Evidence& evidence) const {
    const BayesFactors bins(
        apply_missing_policy(subset, observations_.tabulate_bins(subset.cells())));
    const double log_odds =
        bins.compare_with_included(included) - compute_log_multiplicity(problem_.k);
    if (log_odds < kConvincing) return;
    const double mean_log_odds =
        mean_log_factor - compute_log_multiplicity(problem_.k - 1) - kConvincing / 2;
    evidence.spread_only = mean_log_odds < kConvincing;
    if (!evidence.spread_only) evidence.log_odds = std::min(log_odds, mean_log_odds);
  }

  void count_errors(const Subset& subset, const ContingencyTable& table, Evidence& evidence) const {
    const auto count = [&](bool weighted) {
      const ContingencyTable counts =
          observations_.is_unweighted() && !table.numeric
              ? table
              : apply_missing_policy(subset, observations_.count(subset.cells(), weighted));
      evidence.weighted_rows = counts.count_rows();
      evidence.weighted_errors = 0;
      for (std::size_t cell = 0; cell < counts.cell_count(); ++cell)
        evidence.weighted_errors +=
            counts.count_rows(cell) -
            *std::max_element(counts.get_sums(cell), counts.get_sums(cell + 1));
    };
    count(false);
    evidence.rows = static_cast<std::size_t>(evidence.weighted_rows);
    evidence.errors = static_cast<std::size_t>(evidence.weighted_errors);
    if (is_weighted_) count(true);
  }

  const Problem problem_;
  const Observations observations_;
  const bool is_weighted_;
};

}  // namespace
}  // namespace detail

std::vector<Evidence> assess(const PackedSamples& samples, const Target& target,
                             const std::vector<std::vector<int>>& subsets,
                             const SearchOptions& options, const Sampling& sampling) {
  using namespace detail;
  const Assessor assessor(samples, target, options, sampling);
  std::vector<Evidence> result(subsets.size());
  std::atomic<std::size_t> done{0};
  Schedule(options.threads, options.on_progress, static_cast<double>(subsets.size()),
           [&] { return static_cast<double>(done); })
      .for_each(subsets.size(), estimate_work(0, 1, samples.rows()),
                [&](std::size_t i, const StopFlag&) {
                  result[i] = assessor(subsets[i]);
                  ++done;
                });
  return result;
}

std::vector<Evidence> assess(const PackedSamples& samples, const Target& target,
                             const std::vector<std::vector<int>>& subsets,
                             const SearchOptions& options) {
  return assess(samples, target, subsets, options, {{}, shares_of_copies(samples, target)});
}

}  // namespace juntas
