// A subset's contingency table in effective numbers of independent rows, for significance tests.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "data/slots.hpp"
#include "juntas/cells.hpp"
#include "juntas/evidence.hpp"

namespace juntas::detail {

// Each cell holds one count per class, or the three moments of a numeric target.
struct ContingencyTable {
  enum Moment { kRows, kSum, kSquares };

  ContingencyTable(bool is_numeric, Slots layout)
      : numeric(is_numeric), slots(std::move(layout)), sums(slots.size()) {}

  std::size_t cell_count() const { return slots.cell_count(); }
  // The sums of `cell` end at get_sums(cell + 1). Sparse storage omits absent classes.
  double* get_sums(std::size_t cell) { return sums.data() + slots.get_first_slot(cell); }
  const double* get_sums(std::size_t cell) const {
    return sums.data() + slots.get_first_slot(cell);
  }
  double count_rows(std::size_t cell) const;
  double count_rows() const;
  std::vector<double> compute_margins() const;
  // Returns the marginal table, where `coarser` groups the cells of this table.
  ContingencyTable merge_cells(const Cells& coarser) const;

  bool numeric;
  Slots slots;
  std::vector<double> sums;
};

// The target and its weights, prepared once for tabulating any number of subsets.
class Observations {
 public:
  // `target` and `sampling` must outlive this object.
  Observations(const Target& target, const Sampling& sampling, std::size_t rows);

  bool numeric() const { return !target_.values.empty(); }
  // Returns whether every row has weight 1, so that tables hold plain row counts.
  bool is_unweighted() const {
    return target_.weights.empty() && sampling_.shares.empty() &&
           sampling_.relative_weights.empty();
  }
  int class_count() const { return class_count_; }
  // Tabulates the classes, or the moments of a numeric target.
  ContingencyTable tabulate_rows(const Cells& cells) const;
  // Tabulates the quantile bins of a numeric target as classes.
  ContingencyTable tabulate_bins(const Cells& cells) const { return tabulate_classes(cells); }
  // Tabulates raw class counts, ignoring Sampling. `weighted` applies Target::weights. A numeric
  // target counts as a single class.
  ContingencyTable count(const Cells& cells, bool weighted) const;

 private:
  // Returns the number of independent observations that `row` represents.
  double get_frequency(std::size_t row) const {
    return (target_.weights.empty() ? 1 : target_.weights[row]) *
           (sampling_.shares.empty() ? 1 : sampling_.shares[row]);
  }
  double get_relative_weight(std::size_t row) const {
    return sampling_.relative_weights.empty()
               ? 1
               : sampling_.relative_weights[row] / max_relative_weight_;
  }
  void set_classes();
  void set_bins();
  ContingencyTable make_empty_table(const Cells& cells) const;
  ContingencyTable tabulate_classes(const Cells& cells) const;
  ContingencyTable tabulate_moments(const Cells& cells) const;

  const Target& target_;
  const Sampling& sampling_;
  double max_relative_weight_ = 1;
  double centre_ = 0, range_ = 1;  // of a numeric target
  int class_count_ = 0;
  std::vector<std::uint16_t> row_class_;  // the class, or the bin of a numeric target
};

}  // namespace juntas::detail
