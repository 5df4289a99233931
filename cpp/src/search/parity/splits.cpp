#include "search/parity/splits.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace juntas::detail {
namespace {

// Up to this many classes, all splits are tried. With more, the same number is drawn at random.
constexpr int kMaxSplitClasses = 5;
// If the minority class's fraction is within these bounds, half of the rounds balance the classes.
// A parity that predicts only a rare class is otherwise correct on barely half of the rows.
constexpr double kMinRareFraction = 0.005, kMaxRareFraction = 0.2;

bool is_constant(const PackedColumn& column, std::size_t rows) {
  return column.marked_rows() == 0 || column.marked_rows() == rows;
}

bool is_two_valued(const PackedColumn& column, std::size_t rows) {
  return !is_constant(column, rows) && column.levels() - column.has_missing() <= 2;
}

}  // namespace

bool is_mostly_two_valued(const Problem& problem) {
  int balance = 0;
  for (int index = 0; index < problem.column_count(); ++index)
    if (const PackedColumn& column = problem.column(index);
        !is_constant(column, problem.row_count()))
      balance += is_two_valued(column, problem.row_count()) ? 1 : -1;
  return balance > 0;
}

Splits::Splits(const Problem& problem, const EncodedTarget& target, const Kernel& kernel)
    : problem_(problem),
      target_(target),
      kernel_(kernel),
      word_count_((problem.row_count() + 63) / 64) {
  std::vector<bool> is_included(problem.samples.columns());
  for (const int position : problem.include) is_included[position] = true;
  double planes = 0;
  for (int position = 0; position < problem.samples.columns(); ++position) {
    const PackedColumn& column = problem.samples.column(position);
    const bool is_bit = is_two_valued(column, problem.row_count());
    if (is_included[position] && is_bit) included_.push_back(column.plane(0));
    if (is_included[position] || is_constant(column, problem.row_count())) continue;
    columns_.push_back(make_column(position));
    two_valued_count_ += is_bit;
    planes += is_bit ? 1 : std::min(column.levels(), 64) / 2.0;
  }
  mean_planes_ = std::max(1.0, planes / std::max(1, column_count()));

  cumulative_weights_.resize(target.row_weight.size());
  std::partial_sum(target.row_weight.begin(), target.row_weight.end(), cumulative_weights_.begin());
  target.numeric ? split_numbers() : split_classes();
  choice_probability_ = std::ldexp(choice_probability_ / static_cast<double>(targets_.size()),
                                   -static_cast<int>(included_.size()) - has_rare_class());
}

// The `even` split divides the values at the median, and `alternate` takes every other value.
Splits::Column Splits::make_column(int position) const {
  const PackedColumn& column = problem_.samples.column(position);
  if (is_two_valued(column, problem_.row_count())) return {column.plane(0), position, 1, 1, 1};
  std::vector<int> levels(std::min(column.levels() - column.has_missing(), 64));
  std::iota(levels.begin(), levels.end(), 0);
  std::sort(levels.begin(), levels.end(),
            [&](int a, int b) { return column.value(a) < column.value(b); });

  // Bit i is level i here. Level 0 has no plane, so a set that contains it is complemented.
  const std::uint64_t all = ~std::uint64_t{0} >> (64 - levels.size());
  const auto as_planes = [&](std::uint64_t set) { return (set & 1 ? all ^ set : set) >> 1; };
  std::uint64_t lower = 0, even = 0, alternate = 0;
  double excess = -static_cast<double>(problem_.row_count()) / 2, min_excess = INFINITY;
  for (std::size_t rank = 0; rank < levels.size(); ++rank) {
    const int level = levels[rank];
    lower |= std::uint64_t{1} << level;
    alternate |= std::uint64_t{rank % 2} << level;
    excess +=
        static_cast<double>(level == 0 ? problem_.row_count() - column.marked_rows()
                                       : kernel_.count_bits(column.plane(level - 1), word_count_));
    if (lower != all && std::abs(excess) < min_excess) {
      min_excess = std::abs(excess);
      even = lower;
    }
  }
  return {column.plane(0), position, all >> 1, as_planes(even), as_planes(alternate)};
}

std::uint64_t Splits::select_planes(const Column& column, const Choice& choice) {
  if (choice.rule == Choice::kEven) return column.even;
  if (choice.rule == Choice::kAlternate) return column.alternate;
  return 1 +
         Random({choice.salt, static_cast<std::uint64_t>(column.position)}).draw_below(column.all);
}

template <class Predicate>
void Splits::add_target(Predicate is_positive) {
  std::vector<std::uint64_t>& bits = targets_.emplace_back(word_count_);
  for (std::size_t row = 0; row < problem_.row_count(); ++row)
    bits[row / 64] |= std::uint64_t{is_positive(row)} << row % 64;
}

void Splits::split_classes() {
  const int classes = target_.width;
  Random random({0});
  for (int split = 1; split < 1 << (std::min(classes, kMaxSplitClasses) - 1); ++split) {
    // Classes are sorted by weight, so separating each adjacent pair keeps the split balanced.
    std::vector<bool> is_positive_class(classes);
    for (int c = 1; c < classes; ++c)
      is_positive_class[c] = classes <= kMaxSplitClasses ? split >> (c - 1) & 1
                             : c % 2                     ? !is_positive_class[c - 1]
                                                         : random() & 1;
    add_target([&](std::size_t row) -> bool { return is_positive_class[target_.row_class[row]]; });
  }
  if (classes > kMaxSplitClasses) choice_probability_ = 0;
  const double fraction = static_cast<double>(target_.totals[1]) /
                          static_cast<double>(target_.sum_weights(target_.totals.data()));
  if (classes == 2 && fraction >= kMinRareFraction && fraction <= kMaxRareFraction)
    rare_fraction_ = fraction;
}

// Splits at the weighted median, assigning ties to whichever side gives the better balance.
void Splits::split_numbers() {
  const auto value = [&](std::size_t row) {
    return static_cast<double>(target_.row_sum[row]) /
           static_cast<double>(std::max<std::int64_t>(target_.get_weight(row), 1));
  };
  std::vector<std::pair<double, std::int64_t>> sorted;
  for (std::size_t row = 0; row < problem_.row_count(); ++row)
    sorted.emplace_back(value(row), target_.get_weight(row));
  std::sort(sorted.begin(), sorted.end());
  std::int64_t excess = -target_.totals[EncodedTarget::kWeight], min_excess = INT64_MAX;
  double median = sorted[0].first;
  for (std::size_t i = 0; i + 1 < sorted.size(); ++i) {
    excess += 2 * sorted[i].second;
    if (sorted[i].first < sorted[i + 1].first && std::abs(excess) < min_excess) {
      min_excess = std::abs(excess);
      median = sorted[i].first;
    }
  }
  add_target([&](std::size_t row) { return value(row) > median; });
}

Splits::Choice Splits::choose_split(Random& random) const {
  constexpr Choice::Rule rules[] = {Choice::kEven, Choice::kEven, Choice::kAlternate,
                                    Choice::kRandom};
  const std::size_t split = random.draw_below(targets_.size());
  Choice choice{split,
                {targets_[split].data()},
                has_rare_class() && random() & 1,
                rules[random.draw_below(4)],
                random()};
  choice.target += choice.balances;
  for (const std::uint64_t* plane : included_)
    if (random() & 1) choice.label.push_back(plane);
  return choice;
}

std::size_t Splits::draw_row(const Choice& choice, Random& random) const {
  const std::uint64_t side = random() & 1;
  while (true) {
    std::size_t row;
    if (is_weighted()) {
      const auto unit = static_cast<std::int64_t>(random.draw_below(cumulative_weights_.back()));
      row = std::upper_bound(cumulative_weights_.begin(), cumulative_weights_.end(), unit) -
            cumulative_weights_.begin();
    } else {
      row = random.draw_below(problem_.row_count());
    }
    if (!choice.balances || (choice.label[0][row / 64] >> row % 64 & 1) == side) return row;
  }
}

double Splits::compute_error(const Choice& choice, const std::vector<int>& indices,
                             Planes& scratch) const {
  scratch.clear();
  for (const std::uint64_t* plane : choice.label) scratch.push_back(plane);
  for (const int index : indices)
    for_each_plane(index, choice, [&](const std::uint64_t* plane) { scratch.push_back(plane); });
  const std::int64_t error_weight = sum_parity_weight(scratch.data(), scratch.size()),
                     total = total_weight();
  if (!choice.balances)
    return static_cast<double>(std::min(error_weight, total - error_weight)) /
           static_cast<double>(total);
  // The first plane is the minority class, so a second count without it separates the errors of the
  // two classes.
  const std::int64_t rare = target_.totals[1];
  const std::int64_t missed =
      (error_weight + rare - sum_parity_weight(&scratch[1], scratch.size() - 1)) / 2;
  const double error =
      (static_cast<double>(missed) / static_cast<double>(rare) +
       static_cast<double>(error_weight - missed) / static_cast<double>(total - rare)) /
      2;
  return std::min(error, 1 - error);
}

double Splits::compute_standard_error(const Choice& choice) const {
  const double fraction = choice.balances ? 4 * rare_fraction_ * (1 - rare_fraction_) : 1;
  return 0.5 / std::sqrt(fraction * static_cast<double>(problem_.row_count()));
}

std::int64_t Splits::total_weight() const {
  return is_weighted() ? cumulative_weights_.back()
                       : static_cast<std::int64_t>(problem_.row_count());
}

std::int64_t Splits::sum_parity_weight(const std::uint64_t* const* planes,
                                       std::size_t count) const {
  if (!is_weighted())
    return static_cast<std::int64_t>(kernel_.collisions.count_parity(planes, count, word_count_));
  std::int64_t weight = 0;
  for (std::size_t w = 0; w < word_count_; ++w) {
    std::uint64_t sum = 0;
    for (std::size_t i = 0; i < count; ++i) sum ^= planes[i][w];
    for_each_bit(&sum, 1, [&](std::uint32_t bit) { weight += target_.row_weight[64 * w + bit]; });
  }
  return weight;
}

}  // namespace juntas::detail
