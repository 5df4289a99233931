#pragma once

#include <vector>

#include "search/cpu/pair_screen.hpp"

namespace juntas::detail {

// Returns whether a subset's errors on a sample of rows are a lower bound on the task's loss.
bool can_prune(const Task& task);
// Returns an error cutoff at which pruning rejects most subsets, or a negative value if there is
// none.
Loss compute_optimistic_cutoff(const Task& task);

// Rejects entire slabs using a sample of rows. A subset has at least as many errors on all rows as
// on a sample, so one that exceeds the cutoff on the sample needs no full count. This is effective
// once the cutoff is a small number of errors.
//
// The sample consists of rows at the reference level in the last columns of several consecutive
// prefixes. Those columns are constant on the sample, so one count serves all these prefixes.
template <class Count>
class Pruner {
 public:
  Pruner(Ranking& ranking, TileCounter<Count>& counter, const Kernel& kernel)
      : ranking_(ranking), counter_(counter), kernel_(kernel), stage_(counter.make_stage()) {}

  // Counts a sample for the current tile and `prefix`, unless the previous sample still applies or
  // sampling would not save time. Returns whether may_enter() is valid.
  bool count_sample(const Prefix& prefix, bool force);
  bool may_enter(const Slab& slab) const { return may_enter_[get_slab_index(slab)]; }
  bool any_may_enter() const { return any_may_enter_; }

 private:
  using Bits = std::vector<std::uint64_t>;

  std::size_t choose_rows(const Prefix& prefix);
  void filter_reference_rows(const PackedColumn& column, Bits& rows) const;
  std::size_t get_slab_index(const Slab& slab) const;

  Ranking& ranking_;
  TileCounter<Count>& counter_;
  const Kernel& kernel_;
  Stage<Count> stage_;
  Buffer<std::uint8_t> scratch_;
  Bits class_rows_, sample_rows_,
      filtered_rows_;  // each holds the bitsets of the two largest classes

  Loss max_loss_ = -1;
  std::size_t rows_per_class_ = 0;  // sample size needed to exceed max_loss_

  // The tile and prefixes that the latest sample covers, and its results:
  Tile tile_;
  Prefix prefix_;
  int end_column_ = 0;
  std::vector<bool> may_enter_;
  bool any_may_enter_ = false;
};

}  // namespace juntas::detail
