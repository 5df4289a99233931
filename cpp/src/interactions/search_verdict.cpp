// The `interacts` verdict of a search. Without a baseline the rows of a cell are exchangeable, so
// each cell is replaced by two weighted rows with the same sufficient statistics.
#include <cmath>
#include <mutex>

#include "common/require.hpp"
#include "interactions/subset_test.hpp"
#include "juntas/quantiles.hpp"
#include "search/space/schedule.hpp"
#include "search/space/subset_space.hpp"
#include "search/space/tuning.hpp"
#include "significance/contingency_table.hpp"

namespace juntas {
namespace detail {
namespace {

constexpr double kMaxVerdictCells = 256;

// Returns mean - standard deviation and mean + standard deviation, for each cell.
Values make_surrogate_rows(const ContingencyTable& table) {
  Values values;
  for (std::size_t cell = 0; cell < table.cell_count(); ++cell) {
    const double* sums = table.get_sums(cell);
    const double count = std::max(sums[ContingencyTable::kRows], 1e-300),
                 mean = sums[ContingencyTable::kSum] / count;
    const double deviation =
        std::sqrt(std::max(0.0, sums[ContingencyTable::kSquares] / count - mean * mean));
    values.insert(values.end(), {mean - deviation, mean + deviation});
  }
  return values;
}

class VerdictTester {
 public:
  VerdictTester(const Predictors& predictors, const Target& target, const Sampling& sampling,
                double log_threshold)
      : predictors_(predictors),
        target_(target),
        sampling_(sampling),
        log_threshold_(log_threshold),
        raw_observations_(target, sampling, predictors.samples.rows()),
        has_heavy_tails_(is_heavy_tailed(target.values, target.weights)) {}

  bool has_test() const {
    return raw_observations_.numeric() || raw_observations_.class_count() == 2;
  }

  bool test_subset(const std::vector<int>& columns) {
    const Cells cells(predictors_.samples, columns);
    const ContingencyTable table = raw_observations_.tabulate_rows(cells);
    std::vector<CellDesign> designs{{predictors_, columns, cells}};
    designs[0].row_cells.clear();
    for (const std::uint32_t cell : designs[0].merged_cells)
      designs[0].row_cells.insert(designs[0].row_cells.end(), 2, cell);

    if (!table.numeric) {
      Values outcomes;
      while (outcomes.size() < table.sums.size()) outcomes.insert(outcomes.end(), {0, 1});
      return is_significant(NullModel::from_classes(outcomes, {}, table.sums), designs);
    }
    Values counts;
    for (std::size_t cell = 0; cell < cells.size(); ++cell)
      counts.insert(counts.end(), 2, table.count_rows(cell) / 2);
    const Values raw = make_surrogate_rows(table);
    // Ranking needs a sort, which is avoided if the subset already fails on the raw scale.
    if (!has_heavy_tails_ && !is_significant(NullModel::from_numbers(raw, raw, counts), designs))
      return false;
    std::call_once(ranking_flag_, [&] {
      rank_target_ = {{}, normal_scores_of(target_.values, target_.weights), target_.weights};
      rank_observations_.emplace(rank_target_, sampling_, predictors_.samples.rows());
    });
    const Values ranks = make_surrogate_rows(rank_observations_->tabulate_rows(cells));
    return is_significant(NullModel::from_numbers(ranks, raw, counts), designs);
  }

 private:
  bool is_significant(NullModel model, const std::vector<CellDesign>& designs) const {
    const Execution single_thread{1, {}};
    model.has_heavy_tails = has_heavy_tails_;
    model.add_fixed({}, single_thread);
    model.update(single_thread);
    const SubsetTest test = SubsetTest::create_batch(model, designs)[0];
    return combine_log_p(test.compute_lower_bounds()) <= log_threshold_ &&
           test.refit(single_thread).log_p <= log_threshold_;
  }

  const Predictors predictors_;
  const Target& target_;
  const Sampling& sampling_;
  const double log_threshold_;
  const Observations raw_observations_;
  const bool has_heavy_tails_;
  std::once_flag ranking_flag_;
  Target rank_target_;
  std::optional<Observations> rank_observations_;
};

}  // namespace
}  // namespace detail

std::vector<bool> interacts(const PackedSamples& samples, const Target& target,
                            const std::vector<std::vector<int>>& subsets,
                            const SearchOptions& options, const Sampling& sampling,
                            const std::vector<bool>& ordered) {
  using namespace detail;
  require_argument(ordered.empty() || ordered.size() == std::size_t(samples.columns()),
                   "ordered has ", ordered.size(), " entries; expected 0 or ", samples.columns(),
                   ", one for each column");
  if (options.k < 2) return {};
  const SubsetSpace space(samples, options);
  for (const std::vector<int>& subset : subsets) {
    double cell_count = 1;
    for (const int position : space.with_included(space.without_included(subset)))
      cell_count *= std::max(2, count_present_levels(samples.column(position)));
    if (cell_count > kMaxVerdictCells) return {};
  }
  VerdictTester tester({samples, ordered}, target, sampling,
                       std::log(kFamilyWiseError / space.multiplicity(space.k)));
  if (!tester.has_test()) return {};
  std::vector<char> verdicts(subsets.size());
  Schedule(options.threads, options.on_progress, 1, [] { return 1.0; })
      .for_each(
          subsets.size(), estimate_work(0, 1, samples.rows()),
          [&](std::size_t i, const StopFlag&) { verdicts[i] = tester.test_subset(subsets[i]); });
  return {verdicts.begin(), verdicts.end()};
}

}  // namespace juntas
