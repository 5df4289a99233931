// Detects subsets that repeat a finding through linked columns.
#pragma once

#include <unordered_map>
#include <vector>

#include "interactions/guarded_test.hpp"
#include "interactions/predictors.hpp"

namespace juntas::detail {

// A subset is a *proxy* of a finding if its columns can be matched one to one with the finding's,
// with r^2 >= 0.5 in each pair, as in PLINK's clumping.
class ProxyIndex {
 public:
  explicit ProxyIndex(const Predictors& predictors) : predictors_(predictors) {}

  // Indexes the last of `findings`.
  void add_finding(const std::vector<TestedSubset>& findings);
  // If `subset` is a proxy, records it in the earliest matching finding and returns true.
  bool try_merge(const std::vector<int>& subset, std::vector<TestedSubset>& findings);

 private:
  struct Links {
    std::size_t checked_count = 0;  // the length of the prefix of columns_ that has been checked
    std::vector<int> columns;
  };
  // Returns the columns of the indexed findings that are linked to `position`.
  const std::vector<int>& get_linked_columns(int position);

  const Predictors predictors_;
  std::vector<int> columns_;  // the distinct columns of all findings
  std::unordered_map<int, std::vector<std::size_t>> findings_by_column_;
  std::unordered_map<int, Links> links_;
};

}  // namespace juntas::detail
