// Binarizes the columns and the target for the parity search.
//
// A binary column is used as is, with missing values assigned to its more frequent value. Any other
// column or target is *split* into two groups of values, and each round chooses among the splits.
#pragma once

#include <cstdint>
#include <vector>

#include "common/bits.hpp"
#include "kernels/kernel.hpp"
#include "search/parity/random.hpp"
#include "search/score/encoded_target.hpp"
#include "search/space/problem.hpp"

namespace juntas::detail {

using Subset = std::vector<int>;  // sorted positions of free columns

// A list of bit vectors that represents their XOR.
using Planes = std::vector<const std::uint64_t*>;

// Returns whether most of the non-constant free columns are binary.
bool is_mostly_two_valued(const Problem& problem);

class Splits {
 public:
  // The splits chosen for one round.
  struct Choice {
    enum Rule { kEven, kAlternate, kRandom };

    std::size_t target;  // index of the target's split, plus 1 if `balances`
    Planes label;        // the target's split, and a random subset of the included columns
    bool balances;       // whether rows are drawn equally often from both classes
    Rule rule;           // how non-binary columns are split
    std::uint64_t salt;
  };

  Splits(const Problem& problem, const EncodedTarget& target, const Kernel& kernel);

  // The number of non-constant free columns. They are indexed from 0, in table order.
  int column_count() const { return static_cast<int>(columns_.size()); }
  int get_position(int column) const { return columns_[column].position; }
  int two_valued_count() const { return two_valued_count_; }
  std::size_t target_split_count() const { return targets_.size() + has_rare_class(); }
  std::size_t word_count() const { return word_count_; }
  bool is_weighted() const { return !cumulative_weights_.empty(); }
  double mean_planes() const { return mean_planes_; }

  Choice choose_split(Random& random) const;
  // A lower bound on the probability that choose_split() matches a given parity of binary columns
  // without balancing the classes. It is 0 if some splits of the classes are never tried.
  double choice_probability() const { return choice_probability_; }

  std::size_t draw_row(const Choice& choice, Random& random) const;

  template <class Visit>
  void for_each_plane(int index, const Choice& choice, Visit visit) const {
    const Column& column = columns_[index];
    if (column.all == 1) return visit(column.first_plane);
    const std::uint64_t plane_mask = select_planes(column, choice);
    for_each_bit(&plane_mask, 1,
                 [&](std::uint32_t p) { visit(column.first_plane + p * word_count_); });
  }

  // Returns the weighted error rate of the parity of columns `indices`, or of its negation if that
  // is lower. If choice.balances, both classes have equal weight. `scratch` is working memory.
  double compute_error(const Choice& choice, const std::vector<int>& indices,
                       Planes& scratch) const;
  // Returns the approximate standard error of compute_error() for an unrelated parity.
  double compute_standard_error(const Choice& choice) const;

 private:
  // Each split is a bit mask of planes. Levels from 64 on are grouped with the reference level.
  struct Column {
    const std::uint64_t* first_plane;
    int position;
    std::uint64_t all, even, alternate;
  };

  Column make_column(int position) const;
  static std::uint64_t select_planes(const Column& column, const Choice& choice);
  template <class Predicate>
  void add_target(Predicate is_positive);
  bool has_rare_class() const { return rare_fraction_ > 0; }
  std::int64_t total_weight() const;
  // Returns the total weight of the rows that are set in the XOR of `planes`.
  std::int64_t sum_parity_weight(const std::uint64_t* const* planes, std::size_t count) const;
  void split_classes();
  void split_numbers();

  const Problem& problem_;
  const EncodedTarget& target_;
  const Kernel& kernel_;
  const std::size_t word_count_;
  std::vector<Column> columns_;
  int two_valued_count_ = 0;
  double mean_planes_ = 1;
  Planes included_;
  std::vector<std::vector<std::uint64_t>> targets_;
  std::vector<std::int64_t> cumulative_weights_;  // inclusive prefix sums; empty without weights
  double rare_fraction_ = 0;  // minority weight fraction, or 0 if no round balances the classes
  double choice_probability_ = 1;
};

}  // namespace juntas::detail
