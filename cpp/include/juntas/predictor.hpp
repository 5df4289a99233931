// The predictor of a junta: a table with one prediction per cell of the selected columns.
//
// A cell's *vote* pools the other occupied cells at the smallest Hamming distance. It helps on
// smooth targets and is always wrong on a parity, so a table uses votes only if they predict its
// occupied cells better than the largest class or the overall mean does.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "juntas/runtime.hpp"
#include "juntas/samples.hpp"
#include "juntas/search.hpp"

namespace juntas {

/// The levels of some items, which are rows or cells, in each column of a junta.
struct LevelMatrix {
  std::size_t item_count = 0;
  std::vector<std::vector<std::int16_t>> columns = {};  ///< indexed as [column][item]
};

/// Copies the given columns of `table`. Each byte is its own level.
LevelMatrix select_levels(const ByteMatrix& table, const std::vector<int>& columns);

/// The occupied cells in lexicographic order, with `width` sums over the rows of each.
struct CellTotals {
  LevelMatrix levels;
  std::size_t width = 1;
  std::vector<double> sums;  ///< indexed as [cell * width + sum]

  std::size_t size() const { return levels.item_count; }
};

/// Returns the weight of each class in each cell. Labels must be in [0, class_count).
CellTotals count_classes(const LevelMatrix& rows, const Target& target, int class_count);

/// Predicts a cell's largest class. Ties and unseen cells go to the vote, if `uses_votes` is set,
/// and then to the largest class overall.
struct ClassTable {
  CellTotals cells;  ///< the result of count_classes()
  std::vector<std::int32_t> predictions;
  /// The class frequencies, smoothed by one pseudo-row, in the layout of `cells.sums`.
  std::vector<double> probabilities;
  bool uses_votes = false;
};

/// Predicts a cell's mean. An unseen cell gets the mean of its vote, or else the overall mean.
struct MeanTable {
  CellTotals cells;  ///< the weight, and the weighted sum of the deviations from `mean`
  std::vector<double> predictions;
  double mean = 0;
  double spread = 0;  ///< the standard deviation of the target
  bool uses_votes = false;
};

/// These need at least one row, and positive weights if there are any.
ClassTable fit_class_table(const LevelMatrix& rows, const Target& target, int class_count,
                           const Execution& execution = {});
MeanTable fit_mean_table(const LevelMatrix& rows, const Target& target,
                         const Execution& execution = {});

std::vector<std::int32_t> predict_classes(const ClassTable& table, const LevelMatrix& rows,
                                          const Execution& execution = {});
/// The result is indexed as [row * class_count + class]. Its argmax is the predicted class.
std::vector<double> predict_probabilities(const ClassTable& table, const LevelMatrix& rows,
                                          const Execution& execution = {});
std::vector<double> predict_means(const MeanTable& table, const LevelMatrix& rows,
                                  const Execution& execution = {});

/// Clips the values outside find_inlier_range() to the range of the other values, so that they
/// cannot dominate the cell means. A cell keeps its outliers if it has at least two, and they are
/// its majority or significantly more frequent than in the whole table.
void clip_outliers(const LevelMatrix& rows, Target& target);

/// The training error as backward elimination removes the columns of a table.
struct Ablation {
  std::vector<int> order;  ///< indices of the table's columns; the last is removed first
  /// With the first 0, 1, ... k of those columns: the error rate, or the unexplained variance.
  std::vector<double> errors;
  std::vector<double> balanced_errors;  ///< the same with equal class weights; empty for means
};

/// `counts` is a result of count_classes().
Ablation compute_ablation(const CellTotals& counts);
Ablation compute_ablation(const MeanTable& table);

}  // namespace juntas
