// The interface that a criterion implements: its traits, its exact loss and its bound.
// docs/architecture.md has a complete example.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <type_traits>
#include <vector>

#include "juntas/criteria.hpp"
#include "search/score/encoded_target.hpp"
#include "search/score/thresholds.hpp"

namespace juntas::detail {

// The conversion between scores and losses: loss = score * loss_scale, negated if higher scores are
// better. The difference of two losses is therefore a gain.
struct Scale {
  // Use `rounded` if mathematically equal losses may differ in their low bits. The lowest 20 bits
  // are then ignored, so losses should span about 60 bits: see compute_loss_scale().
  enum class Ties { exact, rounded };

  Scale(double scale, Ties tie_rule, std::optional<Loss> lowest_loss, double unit = 1)
      : loss_scale(scale), ties(tie_rule), min_loss(lowest_loss), score_unit(unit) {}

  double loss_scale;
  Ties ties;
  std::optional<Loss> min_loss;  // a lower bound on all losses, if known
  double score_unit;             // an extra factor applied to reported scores
};

// Returns the power of two that scales `largest` to a 60-bit integer.
inline double compute_loss_scale(double largest) {
  return std::ldexp(1.0, 59 - std::ilogb(largest));
}

// The complete table of one subset. Each cell has EncodedTarget::width sums.
struct TableView {
  const std::vector<int>& positions;                     // the subset's columns
  const std::vector<std::vector<std::uint8_t>>& levels;  // [column][cell]
  std::size_t cell_count;                                // non-empty cells only
  const std::int64_t* sums;                              // [cell][sum]
  const std::int64_t* margins;                           // the sums over all cells
};

// A batch of cells of a table, in any order. Cells may be empty.
struct CellSums {
  const std::int64_t* sums;  // [cell][sum]
  std::size_t count;
  const std::uint32_t* indices = nullptr;  // indices into `sums`; null selects [0, count)
};

// The running total of a criterion that is a sum over cells.
struct Total {
  std::int64_t terms = 0;
  std::int64_t occupied = 0;  // non-empty cells; updated only by criteria that need it
};

// A batch of rows to add to a histogram of two unweighted classes. See Optimizations::add_rows.
struct RowBatch {
  const std::uint32_t *rows, *cells;  // per entry: its row, and its cell without the last column
  const std::uint16_t* classes;       // per entry
  const std::uint8_t* row_levels;     // per row: its level in the last column
  std::size_t first, end;             // the range of entries
  std::size_t first_cell, stride;
  std::uint32_t* counts;  // [cell - first_cell][level][class], initially zero

  // Increments the count for each entry, and calls add(same, other) with the cell's previous counts
  // of the entry's class and of the other class.
  template <class Add>
  void for_each(Add add) const {
    const RowBatch batch = *this;  // a local copy, so that stores cannot alias it
    for (std::size_t entry = batch.first; entry < batch.end; ++entry) {
      const std::size_t offset = (batch.cells[entry] - batch.first_cell) * batch.stride +
                                 2 * batch.row_levels[batch.rows[entry]] + batch.classes[entry];
      add(batch.counts[offset]++, batch.counts[offset ^ 1]);
    }
  }
};

// Optional optimizations. They do not change results, and a criterion is correct without them.
struct Optimizations {
  // The loss is the number of misclassified rows. Two classes can then be counted as one
  // difference, and a sample of rows can reject a subset: see Pruner.
  bool loss_is_errors = false;
  // The losses of unrelated subsets differ by about sqrt(rows) rather than by about 1, so the
  // screen needs fewer bits per weight.
  bool coarse_weights = false;
  // The bound has a two-class quick test that can run on several targets: see BatchCounter.
  bool supports_batching = false;
  // Updates the total incrementally per row, for two unweighted classes. This is faster when most
  // cells have few rows. `row_cost` is its cost relative to counting a row.
  std::function<void(const RowBatch&, Total&)> add_rows;
  double row_cost = 0;
  // A smoother criterion for the beam search to use on subsets of fewer than k columns.
  std::optional<Criterion> beam_criterion;
};

class CellScorer;

// A criterion bound to one target. Derive from SumOverCells if the loss is a sum over cells.
// Otherwise derive from this class, which receives each subset's complete table at the cost of a
// pass over the rows.
//
// Losses are integers, and lower is better. Round each cell's term before adding it: a
// floating-point sum depends on its order, so ties would differ between kernels.
class Scorer {
 public:
  Scorer(const EncodedTarget& encoded_target, bool omits)
      : target(encoded_target),
        omit(omits),
        total_weight(get_weight(encoded_target.totals.data())) {}
  virtual ~Scorer() = default;

  virtual Scale get_scale() const = 0;
  // The total weight of `table` is positive.
  virtual Loss compute_loss(const TableView& table) const = 0;
  // Returns the loss of a subset that has no complete row.
  virtual Loss get_empty_table_loss() const = 0;
  // Returning std::nullopt disables screening, so that every subset is scored exactly.
  virtual std::optional<Bound> make_bound() const = 0;
  virtual Optimizations get_optimizations() const { return {}; }

  virtual const CellScorer* as_sum_over_cells() const { return nullptr; }

 protected:
  static double to_double(std::int64_t sum) { return static_cast<double>(sum); }
  // Rounds a non-negative term, faster than std::llround.
  static std::int64_t round_term(double term) { return static_cast<std::int64_t>(term + 0.5); }
  // Returns the weight of a cell or of the margins in the units of Target::weights, which is the
  // row count if there are no weights.
  double get_weight(const std::int64_t* sums) const {
    return to_double(target.sum_weights(sums)) * target.weight_unit;
  }
  std::int64_t count_classes(const std::int64_t* sums) const {
    return std::count_if(sums, sums + target.width, [](std::int64_t sum) { return sum > 0; });
  }

  const EncodedTarget& target;
  const bool omit;            // whether each subset is scored on its complete rows only
  const double total_weight;  // over all rows
};

// The type-erased interface of SumOverCells, which the counters use.
class CellScorer : public Scorer {
 public:
  using Scorer::Scorer;

  virtual void add(const CellSums& cells, const std::int64_t* margins, Total& total) const = 0;
  // Converts the total over all cells into the loss. The total weight of `margins` is positive.
  virtual Loss finalize_loss(const Total& total, const std::int64_t* margins) const = 0;

  Loss compute_loss(const TableView& table) const final {
    Total total;
    add({table.sums, table.cell_count}, table.margins, total);
    return finalize_loss(total, table.margins);
  }
  const CellScorer* as_sum_over_cells() const final { return this; }
};

// The base class of criteria whose loss is a function of a sum over cells, and can therefore be
// computed directly from counts. Instead of compute_loss(), `Derived` defines finalize_loss() and
//
//   void add_cell(const std::int64_t* sums, int width, const std::int64_t* margins, Total&) const;
//
// An empty cell must not change the total.
template <class Derived>
class SumOverCells : public CellScorer {
 public:
  using CellScorer::CellScorer;

  void add(const CellSums& cells, const std::int64_t* margins, Total& total) const final {
    // A compile-time width lets the compiler unroll the loops over two classes.
    total = target.width == 2 ? sum(cells, std::integral_constant<int, 2>{}, margins, total)
                              : sum(cells, target.width, margins, total);
  }

 private:
  template <class Width>
  Total sum(const CellSums cells, Width width, const std::int64_t* margins, Total total) const {
    for (std::size_t i = 0; i < cells.count; ++i) {
      const std::size_t cell = cells.indices ? cells.indices[i] : i;
      static_cast<const Derived*>(this)->add_cell(cells.sums + cell * width, width, margins, total);
    }
    return total;
  }
};

struct Definition {
  CriterionTraits traits;
  std::shared_ptr<const Scorer> (*make_scorer)(const EncodedTarget& target, bool omit);
};

template <class Derived>
Definition define(const CriterionTraits& traits) {
  return {traits, [](const EncodedTarget& target, bool omit) -> std::shared_ptr<const Scorer> {
            return std::make_shared<Derived>(target, omit);
          }};
}

// Each criterion's source file specializes this to return define<ItsScorer>(traits).
template <Criterion>
Definition definition();

// Throws std::invalid_argument for an unknown criterion.
Definition get_definition(Criterion criterion);

using Needs = CriterionTraits::Needs;
using Better = CriterionTraits::Better;
using OmittedRows = CriterionTraits::OmittedRows;

}  // namespace juntas::detail
