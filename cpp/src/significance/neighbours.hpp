// Measures whether equal rows agree on the target more often than nearly equal rows do.
//
// The columns are divided into contiguous *segments*. A row's *neighbours* equal it in all but one
// segment. Independent equal rows agree no more than neighbours do, unless the target depends on
// that segment, whereas duplicates agree more for every segment. This holds for any correlation
// between columns.
#pragma once

#include <cstdint>
#include <vector>

#include "data/groups.hpp"
#include "juntas/samples.hpp"

namespace juntas::detail {

// Statistics over rows that have both equal rows and neighbours.
struct LabelAgreement {
  double group_count = 0;  // groups of rows with equal pattern and class
  double row_count = 0;
  // Sums over the rows of the fraction of their equal rows, or neighbours, in a different class.
  double duplicate_disagreement = 0, neighbour_disagreement = 0;
  double variance = 0;  // of the difference between those two sums

  // With fewer groups, the difference is too noisy to test.
  bool has_enough_groups() const { return group_count >= 20; }
  LabelAgreement& operator+=(const LabelAgreement& other);
};

class Neighbours {
 public:
  // `groups` groups the rows by pattern and class, and `classes` holds the class of each group.
  Neighbours(const PackedSamples& samples, const Groups& groups,
             const std::vector<std::uint32_t>& classes);

  // Sums the agreement of the selected groups over the half of the segments in which neighbours
  // differ least from equal rows. Returns zeros if too few segments have neighbours.
  LabelAgreement compute_agreement(const std::vector<bool>& is_selected) const;

 private:
  std::vector<std::vector<LabelAgreement>> segment_agreements_;  // [segment][group]
};

}  // namespace juntas::detail
