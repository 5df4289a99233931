// An oversampled class has an excess of rows on exact patterns, but not on their neighbours. If a
// real effect caused that excess, the other classes would be depleted on those patterns.
#include "significance/oversampling.hpp"

#include <algorithm>
#include <cmath>

#include "significance/neighbours.hpp"

namespace juntas::detail {
namespace {

// Each class costs one pass over the groups.
constexpr std::size_t kMaxTestedClasses = 32;
// The minimum ratio of an oversampled class's duplicate probability to the reference class's.
constexpr double kMinDuplicateRatio = 1.25;

double to_log_odds(double fraction) { return std::log((fraction + 1e-3) / (1 - fraction + 1e-3)); }

// Returns the log odds ratio of having a row's class, for an equal row versus a neighbour.
double compute_log_odds_ratio(const LabelAgreement& agreement) {
  return to_log_odds(agreement.neighbour_disagreement / agreement.row_count) -
         to_log_odds(agreement.duplicate_disagreement / agreement.row_count);
}

struct ClassSummary {
  double row_count = 0, group_count = 0;
  double duplicate_probability = 0;  // that two rows of the class have the same pattern
  // The class's fraction of a pattern's rows, averaged over patterns.
  double mean_pattern_fraction = 0;
};

// Many real effects can also make equal rows agree more than neighbours. Unlike duplication, they
// also make neighbours agree more than random rows, so the threshold increases with that
// difference.
bool has_excess_duplicates(const LabelAgreement& agreement, const ClassSummary& summary,
                           double all_rows) {
  if (!agreement.has_enough_groups()) return false;
  const double disagreement = agreement.neighbour_disagreement / agreement.row_count;
  const auto [low, high] =
      std::minmax({1 - summary.mean_pattern_fraction, 1 - summary.row_count / all_rows});
  const double effects =
      std::abs(to_log_odds(disagreement) - to_log_odds(std::clamp(disagreement, low, high)));
  return compute_log_odds_ratio(agreement) >= std::max(std::log(2), 3 * effects) &&
         agreement.neighbour_disagreement - agreement.duplicate_disagreement >
             3 * std::sqrt(agreement.variance);
}

}  // namespace

std::vector<bool> find_oversampled_groups(const PackedSamples& samples, const Groups& groups,
                                          const std::vector<std::uint64_t>& patterns,
                                          const std::vector<std::uint32_t>& classes) {
  const std::size_t class_count =
      *std::max_element(classes.begin(), classes.end()) + std::size_t{1};
  if (class_count > kMaxTestedClasses) return {};
  std::vector<ClassSummary> summaries(class_count);
  for (std::size_t group = 0; group < groups.count(); ++group) {
    summaries[classes[group]].group_count += 1;
    summaries[classes[group]].row_count += groups.size[group];
    summaries[classes[group]].duplicate_probability +=
        groups.size[group] * (groups.size[group] - 1.0);
  }
  std::size_t largest = 0;
  for (std::size_t y = 0; y < class_count; ++y) {
    summaries[y].duplicate_probability /=
        std::max(1.0, summaries[y].row_count * (summaries[y].row_count - 1));
    if (summaries[y].group_count > summaries[largest].group_count) largest = y;
  }
  // Take the class with the most distinct rows as the one that was not oversampled. Return early if
  // no other class has a much higher duplicate probability.
  const auto is_suspect = [&](const ClassSummary& summary) {
    return summary.duplicate_probability >
           kMinDuplicateRatio * summaries[largest].duplicate_probability;
  };
  if (std::none_of(summaries.begin(), summaries.end(), is_suspect)) return {};

  const Groups equal(patterns);
  std::vector<std::uint32_t> others;  // per group: rows of other classes with the same pattern
  for (std::size_t group = 0; group < groups.count(); ++group) {
    const std::uint32_t rows = equal.size[equal.item_groups[groups.first[group]]];
    others.push_back(rows - groups.size[group]);
    summaries[classes[group]].mean_pattern_fraction +=
        groups.size[group] / (rows * static_cast<double>(equal.count()));
  }
  const Neighbours neighbours(samples, groups, classes);
  const auto compute_agreement = [&](std::size_t y) {
    std::vector<bool> is_in_class;
    for (const std::uint32_t group_class : classes) is_in_class.push_back(group_class == y);
    return neighbours.compute_agreement(is_in_class);
  };
  const LabelAgreement reference = compute_agreement(largest);
  if (!reference.has_enough_groups() ||
      reference.duplicate_disagreement <= 0.75 * reference.neighbour_disagreement)
    return {};

  std::vector<bool> is_selected;
  for (std::size_t y = 0; y < class_count; ++y) {
    if (!is_suspect(summaries[y]) || !has_excess_duplicates(compute_agreement(y), summaries[y],
                                                            static_cast<double>(samples.rows())))
      continue;
    // Patterns that are rare in the other classes are unlikely to occur in two original rows.
    std::vector<std::uint32_t> overlaps;
    for (std::size_t group = 0; group < groups.count(); ++group)
      if (classes[group] == y) overlaps.push_back(others[group]);
    std::sort(overlaps.begin(), overlaps.end());
    is_selected.resize(groups.count());
    for (std::size_t group = 0; group < groups.count(); ++group)
      if (classes[group] == y) is_selected[group] = others[group] <= overlaps[overlaps.size() / 2];
  }
  return is_selected;
}

}  // namespace juntas::detail
