// Screening thresholds for a numeric target, derived from the maximum SSE that the criterion
// allows.
//
// The screen computes the explained sum of squares. Rounding a weight down never increases SSE, so
// the quantized rows must explain at least their own sum of squares minus the maximum SSE. The
// square root of the explained sum is the norm of a projection, so quantizing the values changes it
// by at most the norm of the rounding errors.
//
// When missing values are omitted, the screen uses the worst case over all subsets of the two
// blocks. Survivors are then retested using the sums of their own complete rows.
#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "search/score/thresholds.hpp"
#include "search/space/tile_layout.hpp"
#include "search/space/tuning.hpp"

namespace juntas::detail {

// Each thread needs its own instance. The constructor's arguments must outlive it.
class ExplainedBound {
 public:
  ExplainedBound(const Bound& bound, double loss_scale, const EncodedTarget& target,
                 const QuantizedStatistics& statistics, const Problem& problem);

  // `prefix` holds column positions.
  void start(const std::vector<int>& prefix);
  // Returns the threshold for the subsets of the current prefix with these blocks, which have at
  // most `cell_count` cells. The reference is valid until the next call.
  const Threshold& get_threshold(Loss max_loss, std::size_t cell_count, const Block& left,
                                 const Block& right);
  // Returns the right lanes in `lanes` that also pass on their own complete rows. `left` is the
  // left column, and `index` is its offset among the left lanes of the most recent screen.
  std::uint32_t refine_survivors(std::uint32_t lanes, int index, int left, const Block& right);

 private:
  // Sums over a set of rows, in the units of Target::weights.
  struct Sums {
    double weight = 0, squares = 0;
    double quantized_squares = 0;  // the squares as the screen computes them
    double excess = 0;             // the sum of max(0, quantized square - exact square)

    void add(const Sums& other, double factor = 1);
  };
  template <class GetRowMask>
  Sums sum_rows(GetRowMask get_row_mask) const;
  const std::uint64_t* get_missing_rows(const PackedColumn& column) const;
  const Sums& get_omitted_sums(int column);
  const Sums& get_omitted_after_prefix(int column);
  const Sums& get_max_omitted_sums(const Block& block);
  double compute_required_explained(const RowBounds& bounds, double quantized_squares,
                                    double occupied) const;
  float compute_min_sum(double required) const;
  std::uint32_t prefilter_survivors(const ExplainedSums& explained, const Sums& with_left,
                                    const Block& right);

  const Bound& bound_;
  const double loss_scale_;
  const QuantizedStatistics& statistics_;
  const Problem& problem_;
  Sums total_;
  double rounding_error_;  // upper bound on the exact SSE minus the scored SSE

  Threshold threshold_{};
  std::vector<float> min_explained_;
  Loss max_loss_ = INT64_MIN;
  double max_score_ = 0, summation_error_ = 0;
  const Block *left_ = nullptr, *right_ = nullptr;

  // Used only when missing values are omitted:
  std::vector<Sums> row_sums_;
  std::vector<std::uint64_t> empty_mask_;
  std::vector<std::uint64_t> incomplete_;  // rows with a missing value in the prefix
  Sums complete_;                          // sums over the other rows
  std::size_t prefix_count_ = 0;           // calls to start(), used to invalidate the caches
  struct Column {
    std::optional<Sums> omitted;
    Sums after_prefix;
    std::size_t prefix_index = 0;  // the value of prefix_count_ for which after_prefix is valid
  };
  std::vector<Column> columns_;
  std::unordered_map<const Block*, Sums> max_omitted_;
  struct BlockSquares {
    float lanes[kLanes];  // quantized squares omitted by each column in addition to the prefix
    std::size_t prefix_index;
  };
  std::unordered_map<const Block*, BlockSquares> block_squares_;
  ExplainedSums explained_[kScreenLanes] = {};
};

}  // namespace juntas::detail
