// Summarises the table of a junta as short if-then rules.
#pragma once

#include <vector>

#include "juntas/predictor.hpp"

namespace juntas {

struct Condition {
  int column;               ///< an index into LevelMatrix::columns
  std::vector<int> levels;  ///< the levels that satisfy the condition, in ascending order
};

struct Rule {
  std::vector<Condition> conditions;  ///< a conjunction, in ascending order of column
  double outcome;
};

/// Returns rules that give each of `cells` its outcome. An unseen cell may match any rule. The last
/// rule has no condition: it is the default, with the outcome of the largest total weight. Column c
/// has the levels [0, level_counts[c]). The time is proportional to rules times cells.
std::vector<Rule> make_rules(const LevelMatrix& cells, const std::vector<double>& weights,
                             const std::vector<double>& outcomes,
                             const std::vector<int>& level_counts, const Execution& execution = {});

/// Returns for each cell the pooled mean of a group of cells that do not differ significantly, as
/// outcomes for make_rules(). The cells are sorted by mean and bisected until each group passes a
/// chi-squared test of equal means.
std::vector<double> merge_similar_means(const MeanTable& table);

}  // namespace juntas
