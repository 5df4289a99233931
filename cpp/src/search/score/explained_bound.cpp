#include "search/score/explained_bound.hpp"

#include <cstring>
#include <utility>

#include "common/bits.hpp"

namespace juntas::detail {
namespace {

// An upper bound on the rounding error of a sum over rows, relative to the sum over all rows.
constexpr double kRowSumError = 1e-9;

}  // namespace

void ExplainedBound::Sums::add(const Sums& other, double factor) {
  weight += factor * other.weight;
  squares += factor * other.squares;
  quantized_squares += factor * other.quantized_squares;
  excess += factor * other.excess;
}

ExplainedBound::ExplainedBound(const Bound& bound, double loss_scale, const EncodedTarget& target,
                               const QuantizedStatistics& statistics, const Problem& problem)
    : bound_(bound), loss_scale_(loss_scale), statistics_(statistics), problem_(problem) {
  const auto make_sums = [&](std::int64_t weight, std::int64_t squares, double quantized) {
    return Sums{static_cast<double>(weight) * target.weight_unit,
                static_cast<double>(squares) * target.moment_unit, quantized * statistics.unit};
  };
  total_ = make_sums(target.totals[EncodedTarget::kWeight], target.totals[EncodedTarget::kSquares],
                     statistics.squares);
  // Each row's square was rounded to a multiple of moment_unit.
  rounding_error_ =
      4 * (total_.weight + static_cast<double>(problem.row_count())) * target.moment_unit;
  threshold_.screen = Screen::explained;
  threshold_.omit = problem.omit;
  threshold_.channels = statistics.channels.data();
  threshold_.has_signed_sum = statistics.has_signed_sum;
  threshold_.statistic_count = 2;
  if (!problem.omit) return;

  threshold_.explained = explained_;
  columns_.resize(problem.column_count());
  empty_mask_.resize(problem.column(0).words());
  row_sums_.resize(problem.row_count());
  for (std::size_t row = 0; row < problem.row_count(); ++row) {
    Sums& bounds = row_sums_[row];
    bounds = make_sums(target.get_weight(row), target.row_square[row],
                       statistics.get_quantized_square(target, row));
    bounds.excess = std::max(0.0, bounds.quantized_squares - bounds.squares);
  }
}

void ExplainedBound::start(const std::vector<int>& prefix) {
  if (!problem_.omit) return;
  ++prefix_count_;
  left_ = right_ = nullptr;
  incomplete_ = empty_mask_;
  for (const int position : problem_.with_included(prefix)) {
    const std::uint64_t* missing = get_missing_rows(problem_.samples.column(position));
    for (std::size_t w = 0; w < incomplete_.size(); ++w) incomplete_[w] |= missing[w];
  }
  complete_ = total_;
  complete_.add(sum_rows([&](std::size_t w) { return incomplete_[w]; }), -1);
}

// get_row_mask(w) returns word w of the bitset of rows to sum.
template <class GetRowMask>
ExplainedBound::Sums ExplainedBound::sum_rows(GetRowMask get_row_mask) const {
  Sums sums;
  for (std::size_t w = 0; w < incomplete_.size(); ++w)
    for (std::uint64_t rows = get_row_mask(w); rows != 0; rows &= rows - 1)
      sums.add(row_sums_[64 * w + find_lowest_bit(rows)]);
  return sums;
}

const std::uint64_t* ExplainedBound::get_missing_rows(const PackedColumn& column) const {
  return column.has_missing() ? column.plane(column.planes() - 1) : empty_mask_.data();
}

const ExplainedBound::Sums& ExplainedBound::get_omitted_sums(int column) {
  std::optional<Sums>& cached = columns_[column].omitted;
  const std::uint64_t* missing = get_missing_rows(problem_.column(column));
  return cached ? *cached : cached.emplace(sum_rows([&](std::size_t w) { return missing[w]; }));
}

const ExplainedBound::Sums& ExplainedBound::get_omitted_after_prefix(int column) {
  Column& cached = columns_[column];
  if (cached.prefix_index != prefix_count_) {
    cached.prefix_index = prefix_count_;
    cached.after_prefix = get_omitted_sums(column);
    const std::uint64_t* missing = get_missing_rows(problem_.column(column));
    cached.after_prefix.add(sum_rows([&](std::size_t w) { return missing[w] & incomplete_[w]; }),
                            -1);
  }
  return cached.after_prefix;
}

const ExplainedBound::Sums& ExplainedBound::get_max_omitted_sums(const Block& block) {
  const auto [cached, is_new] = max_omitted_.try_emplace(&block);
  Sums& max_sums = cached->second;
  for (int column = block.first; is_new && column < block.end; ++column) {
    const Sums& bounds = get_omitted_sums(column);
    max_sums = {std::max(max_sums.weight, bounds.weight),
                std::max(max_sums.squares, bounds.squares), 0,
                std::max(max_sums.excess, bounds.excess)};
  }
  return max_sums;
}

// Returns the sum of squares that must be explained with quantized weights, in the screen's units.
double ExplainedBound::compute_required_explained(const RowBounds& row, double quantized_squares,
                                                  double occupied) const {
  const double margin = kRowSumError * total_.weight;
  const RowBounds widened{row.min_weight - margin, row.max_weight + margin,
                          std::max(0.0, row.squares) + kRowSumError * total_.squares};
  const double sse = bound_.max_sse(max_score_, widened, std::max(1.0, occupied)) + rounding_error_;
  return (quantized_squares - kRowSumError * total_.quantized_squares - sse) / statistics_.unit;
}

// Lowers an explained sum of squares by the errors of quantization and of summation.
float ExplainedBound::compute_min_sum(double required) const {
  const double root = std::max(0.0, std::sqrt(std::max(0.0, required)) - statistics_.error_norm);
  return static_cast<float>(root * root * (1 - summation_error_));
}

const Threshold& ExplainedBound::get_threshold(Loss max_loss, std::size_t cell_count,
                                               const Block& left, const Block& right) {
  const bool has_same_rows = !problem_.omit || (&left == left_ && &right == right_);
  if (max_loss == max_loss_ && cell_count < min_explained_.size() && has_same_rows)
    return threshold_;
  max_loss_ = max_loss;
  left_ = &left;
  right_ = &right;
  max_score_ = static_cast<double>(max_loss) / loss_scale_;
  summation_error_ = compute_summation_error(cell_count, statistics_);

  // Omitting more squares never raises the threshold, so the maximum gives a bound for all subsets.
  Sums min_sums = problem_.omit ? complete_ : total_;
  const double max_weight = min_sums.weight;
  if (problem_.omit) {
    for (const Block* block : {&left, &right}) min_sums.add(get_max_omitted_sums(*block), -1);
    min_sums.squares = std::max(0.0, min_sums.squares);
    min_sums.quantized_squares -=
        complete_.squares - min_sums.squares + complete_.excess - min_sums.excess;
  }
  min_explained_.resize(cell_count + 1);
  for (std::size_t m = 0; m <= cell_count; ++m) {
    const double required =
        compute_required_explained({min_sums.weight, max_weight, min_sums.squares},
                                   min_sums.quantized_squares, static_cast<double>(m));
    min_explained_[m] = compute_min_sum(required);
  }
  threshold_.min_explained = min_explained_.data();

  // A linear lower bound on min_explained_ rejects most vectors without a table lookup.
  const double slope = std::max(0.0f, min_explained_[cell_count] - min_explained_[0]) /
                       static_cast<double>(cell_count);
  double start = INFINITY;
  for (std::size_t m = 0; m <= cell_count; ++m)
    start = std::min(start, min_explained_[m] - slope * static_cast<double>(m));
  threshold_.min_sum = static_cast<float>(start - 4 * kUlp * min_explained_[cell_count]);
  threshold_.cell_nats = static_cast<float>(slope);
  return threshold_;
}

std::uint32_t ExplainedBound::refine_survivors(std::uint32_t lanes, int index, int left,
                                               const Block& right) {
  if (!problem_.omit) return lanes;
  const ExplainedSums& explained = explained_[index];
  Sums with_left = complete_;
  with_left.add(get_omitted_after_prefix(left), -1);
  lanes &= ~0u << right.get_lane(right.first);
  if (bound_.is_mean) lanes &= prefilter_survivors(explained, with_left, right);
  const std::uint64_t candidates = lanes;
  for_each_bit(&candidates, 1, [&](int lane) {
    const int last = right.get_column(lane);
    const std::uint64_t *a = get_missing_rows(problem_.column(left)),
                        *b = get_missing_rows(problem_.column(last));
    Sums column_sums = with_left;
    column_sums.add(get_omitted_after_prefix(last), -1);
    column_sums.add(sum_rows([&](std::size_t w) { return a[w] & b[w] & ~incomplete_[w]; }));
    const double required =
        compute_required_explained({column_sums.weight, column_sums.weight, column_sums.squares},
                                   column_sums.quantized_squares, explained.occupied[lane]);
    if (explained.sums[lane] < compute_min_sum(required)) lanes &= ~(1u << lane);
  });
  return lanes;
}

// A vectorizable, looser test of all lanes. It uses the subset weights from the screen, and
// subtracts the squares of rows missing in both columns twice, which avoids finding those rows.
std::uint32_t ExplainedBound::prefilter_survivors(const ExplainedSums& explained,
                                                  const Sums& with_left, const Block& right) {
  BlockSquares& omitted = block_squares_[&right];
  if (std::exchange(omitted.prefix_index, prefix_count_) != prefix_count_)
    for (int column = right.first; column < right.end; ++column)
      omitted.lanes[right.get_lane(column)] =
          static_cast<float>(get_omitted_after_prefix(column).quantized_squares / statistics_.unit);

  const double rounding_loss = statistics_.rounding_losses[0] * statistics_.unit;
  const auto error = static_cast<float>(statistics_.error_norm * statistics_.error_norm * 1.001);
  const auto per_weight = static_cast<float>(max_score_ * (1 + summation_error_));
  const auto growth = static_cast<float>(1 + 2 * summation_error_);
  const auto required = static_cast<float>(
      compute_required_explained({0, rounding_loss, 0},
                                 with_left.quantized_squares * (1 - 16 * kUlp), 1) -
      error);
  std::uint8_t passes[kLanes];
  for (int lane = 0; lane < kLanes; ++lane) {
    // The test against compute_min_sum(), rearranged to avoid square roots.
    const float sum = explained.sums[lane] * growth;
    const float deficit =
        required - omitted.lanes[lane] - per_weight * explained.weights[lane] - sum;
    passes[lane] = deficit * std::abs(deficit) <= 4 * error * sum;
  }
  std::uint32_t lanes = 0;
  for (int lane = 0; lane < kLanes; lane += 8) {
    std::uint64_t eight;
    std::memcpy(&eight, passes + lane, sizeof eight);
    lanes |= static_cast<std::uint32_t>(collect_bits(eight)) << lane;
  }
  return lanes;
}

}  // namespace juntas::detail
