#include "interactions/proxies.hpp"

#include <algorithm>

namespace juntas::detail {

const std::vector<int>& ProxyIndex::get_linked_columns(int position) {
  constexpr double kMinProxyRSquared = 0.5;
  Links& links = links_[position];
  for (; links.checked_count < columns_.size(); ++links.checked_count) {
    const int other = columns_[links.checked_count];
    if (other == position ||
        compute_r_squared(predictors_, position, predictors_, other) >= kMinProxyRSquared)
      links.columns.push_back(other);
  }
  return links.columns;
}

void ProxyIndex::add_finding(const std::vector<TestedSubset>& findings) {
  for (const int position : findings.back().columns) {
    if (!findings_by_column_.count(position)) columns_.push_back(position);
    findings_by_column_[position].push_back(findings.size() - 1);
  }
}

bool ProxyIndex::try_merge(const std::vector<int>& subset, std::vector<TestedSubset>& findings) {
  std::vector<std::size_t> candidates;
  for (const int position : get_linked_columns(subset[0]))
    candidates.insert(candidates.end(), findings_by_column_[position].begin(),
                      findings_by_column_[position].end());
  std::sort(candidates.begin(), candidates.end());
  const auto is_linked = [&](int position, int finding_position) {
    const std::vector<int>& linked = get_linked_columns(position);
    return std::find(linked.begin(), linked.end(), finding_position) != linked.end();
  };
  for (const std::size_t candidate : candidates) {
    TestedSubset& finding = findings[candidate];
    // Permutes `matched` by backtracking until matched[i] is linked to finding.columns[i] for every
    // i >= first.
    std::vector<int> matched = subset;
    const auto match_columns = [&](std::size_t first, const auto& recurse) -> bool {
      for (std::size_t i = first; i < matched.size(); ++i) {
        std::swap(matched[first], matched[i]);
        if (is_linked(matched[first], finding.columns[first]) && recurse(first + 1, recurse))
          return true;
        std::swap(matched[first], matched[i]);
      }
      return first == matched.size();
    };
    if (!match_columns(0, match_columns)) continue;
    ++finding.proxies;
    for (std::size_t c = 0; c < matched.size(); ++c) {
      auto& [lowest, highest] = finding.spans[c];
      lowest = std::min(lowest, matched[c]);
      highest = std::max(highest, matched[c]);
    }
    return true;
  }
  return false;
}

}  // namespace juntas::detail
