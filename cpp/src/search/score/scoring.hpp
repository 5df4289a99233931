// The engine's interface to a criterion: exact losses, ranking keys and reported scores.
#pragma once

#include "search/score/criterion.hpp"

namespace juntas::detail {

class Scoring {
 public:
  // If `omit` is true, each subset is scored on its complete rows. `target` must outlive this.
  Scoring(const EncodedTarget& target, Criterion criterion, bool omit)
      : Scoring(target, get_definition(criterion), omit) {}
  Scoring(const EncodedTarget& target, const Definition& criterion, bool omit);
  Scoring(const EncodedTarget& target, std::shared_ptr<const Scorer> scorer, Better better);

  Loss compute_loss(const TableView& table) const {
    return has_rows(table.margins) ? scorer_->compute_loss(table) : scorer_->get_empty_table_loss();
  }

  // If true, a counter can score a subset with Sum. Otherwise it needs a CellTable.
  bool is_sum_over_cells() const { return cell_scorer_ != nullptr; }
  // If true, a Sum can be updated per row, which avoids iterating over the cells.
  bool supports_row_batches() const {
    return optimizations_.add_rows && target_.has_unweighted_classes() && target_.width == 2;
  }

  // Accumulates one subset's loss from batches of cells.
  class Sum {
   public:
    // `margins` holds the sums over all cells that will be added.
    Sum(const Scoring& scoring, const std::int64_t* margins)
        : scoring_(scoring), margins_(margins) {}

    void add(const CellSums& cells) { scoring_.cell_scorer_->add(cells, margins_, total_); }
    // Requires supports_row_batches().
    void add(const RowBatch& rows) { scoring_.optimizations_.add_rows(rows, total_); }
    Loss compute_loss() const {
      return scoring_.has_rows(margins_) ? scoring_.cell_scorer_->finalize_loss(total_, margins_)
                                         : scoring_.scorer_->get_empty_table_loss();
    }

   private:
    const Scoring& scoring_;
    const std::int64_t* margins_;
    Total total_;
  };

  const std::optional<Bound>& bound() const { return bound_; }
  const Scorer& scorer() const { return *scorer_; }
  const Optimizations& optimizations() const { return optimizations_; }

  // Converts a loss to the criterion's units, keeping the sign for which lower is better.
  double to_signed_score(Loss loss) const { return static_cast<double>(loss) / scale_.loss_scale; }
  // Converts a loss to the reported score.
  double to_score(Loss loss) const;

  // Converts a loss or gain to a ranking key. With Ties::rounded it drops the low bits, so that
  // mathematically equal losses tie.
  std::int64_t to_key(Loss loss) const { return (loss + half_step_) >> shift_; }
  Loss get_max_loss(std::int64_t key) const {
    return key * (std::int64_t{1} << shift_) + std::max<Loss>(0, half_step_ - 1);
  }
  // A lower bound on the loss of any subset.
  Loss min_loss() const { return scale_.min_loss.value_or(INT64_MIN / 2); }
  double loss_scale() const { return scale_.loss_scale; }

 private:
  bool has_rows(const std::int64_t* margins) const {
    return margins[0] > 0 || target_.sum_weights(margins) > 0;
  }

  const EncodedTarget& target_;
  const Better better_;
  const std::shared_ptr<const Scorer> scorer_;
  const CellScorer* const cell_scorer_;
  const Scale scale_;
  const std::optional<Bound> bound_;
  const Optimizations optimizations_;
  const int shift_;
  const Loss half_step_;
};

}  // namespace juntas::detail
