// Learns the cuts of a single table on all the columns of the data.
#include <algorithm>
#include <numeric>

#include "common/require.hpp"
#include "sum/residuals.hpp"
#include "sum/split_finder.hpp"
#include "sum/tuning.hpp"

std::vector<std::vector<double>> juntas::learn_cuts(const SumData& data, int max_ranges) {
  using namespace detail;
  require_argument(max_ranges >= 2, "max_ranges is ", max_ranges, "; expected at least 2");
  SumOptions options;
  options.execution.threads = 1;
  const RowWeights rows(data, 1);
  const Residuals residuals(data, rows, options);
  // A cell costs 2, as in AIC.
  const StepScorer scorer{1 / residuals.dispersion(), residuals.initial_curvature(), 2, 1};
  std::vector<int> columns(data.columns().size());
  std::iota(columns.begin(), columns.end(), 0);
  Grid grid = Grid::from_columns(data, columns, max_ranges);
  std::vector<std::vector<double>> cuts(columns.size());
  if (static_cast<double>(grid.cell_count()) * residuals.output_count() * kMaxBins >
      kMaxLearnedCutSums)
    return cuts;

  for (int pass = 0; pass < (columns.size() > 1 ? 2 : 1); ++pass)
    for (const int axis : columns) {
      const BinnedColumn& column = data.columns()[axis];
      if (!column.is_ordered()) continue;
      Grid fine = grid;
      fine.axes[axis] = Grouping::make_identity(column.bins(), column.value_bins);
      const GradientHistogram histogram = residuals.build_histogram(fine);
      Partition current = histogram.make_identity_partition(), learned = current;
      current[axis] = grid.axes[axis];
      learned[axis] = split_axis(histogram, current, axis, scorer, max_ranges);
      const double cost =
          cuts[axis].empty() ? compute_description_length(learned[axis], column.value_bins) : 0;
      if (learned[axis].range_count < 2 ||
          scorer.score_cells(histogram.merge_cells(learned)) - cost <=
              scorer.score_cells(histogram.merge_cells(current)))
        continue;
      grid.axes[axis] = learned[axis];
      cuts[axis].clear();
      for (const int start : learned[axis].find_starts())
        cuts[axis].push_back(column.cuts[start - 1]);
    }
  return cuts;
}
