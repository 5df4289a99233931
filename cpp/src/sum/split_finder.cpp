#include "sum/split_finder.hpp"

#include <algorithm>
#include <cmath>

#include "sum/tuning.hpp"

namespace juntas::detail {
namespace {

// Adjacent cuts are strongly correlated, so an axis counts as at most this many independent ones.
constexpr int kMaxIndependentCuts = 24;
// Cuts whose gains differ by less than this are tied.
constexpr double kTiedGain = 0.2;

double compute_cut_nats(int item_count) {
  return std::log(std::clamp(item_count - 1, 1, kMaxIndependentCuts));
}

double compute_label_nats(int item_count) { return std::log(std::max(item_count - 1, 1)); }

// Stores prefix sums along one axis, for every cell of the other axes and every output.
class SplitFinder {
 public:
  SplitFinder(const GradientHistogram& histogram, int axis, const StepScorer& scorer)
      : scorer_(scorer),
        width_(histogram.sums.size() / histogram.axes[axis].size),
        prefix_sums_(histogram.sums.size() + width_) {
    const int outputs = histogram.output_count;
    for_each_cell_along(histogram.axes, axis, [&](std::size_t cell, int level, std::size_t line) {
      std::copy_n(&histogram.sums[cell * outputs], outputs,
                  &prefix_sums_[(level + 1) * width_ + line * outputs]);
    });
    for (std::size_t i = width_; i < prefix_sums_.size(); ++i)
      prefix_sums_[i] += prefix_sums_[i - width_];
  }

  // Returns the first item of each range but the first.
  std::vector<int> find_cuts(int item_count, int max_ranges) const {
    const double cost = scorer_.split_cost * compute_cut_nats(item_count);
    std::vector<Range> ranges{find_best_cut(0, item_count)};
    std::vector<int> starts;
    while (static_cast<int>(ranges.size()) < max_ranges) {
      Range& best = *std::max_element(ranges.begin(), ranges.end(),
                                      [](auto& a, auto& b) { return a.gain < b.gain; });
      if (best.gain <= cost) break;
      starts.push_back(best.cut);
      if (static_cast<int>(starts.size()) + 1 == max_ranges) break;
      const Range upper = find_best_cut(best.cut, best.end);
      best = find_best_cut(best.first, best.cut);
      ranges.push_back(upper);
    }
    std::sort(starts.begin(), starts.end());
    return starts;
  }

  // The labels that are not separated form group 0.
  Grouping separate_labels(int item_count, int max_groups) const {
    const double cost = scorer_.split_cost * compute_label_nats(item_count);
    Grouping grouping{std::vector<std::uint16_t>(item_count), 1, 0};
    std::vector<GradientSum> pooled(prefix_sums_.end() - width_, prefix_sums_.end());
    double score = score_range(0, item_count), identity_score = 0;
    for (int item = 0; item < item_count; ++item) identity_score += score_range(item, item + 1);
    while (grouping.size < std::min(max_groups, item_count - 1)) {
      int best_item = -1;
      double best_gain = cost, pooled_score = 0;
      for (const GradientSum& sum : pooled) pooled_score += scorer_.score_cell(sum);
      for (int item = 0; item < item_count; ++item) {
        if (grouping.item_groups[item] > 0) continue;
        double gain = score_range(item, item + 1) - pooled_score;
        for (std::size_t i = 0; i < width_; ++i)
          gain += scorer_.score_cell(pooled[i] - sum_range(item, item + 1, i));
        if (gain > best_gain) best_item = item, best_gain = gain;
      }
      if (best_item < 0) break;
      for (std::size_t i = 0; i < width_; ++i)
        pooled[i] = pooled[i] - sum_range(best_item, best_item + 1, i);
      grouping.item_groups[best_item] = static_cast<std::uint16_t>(grouping.size++);
      score += best_gain - cost;
    }
    return identity_score > score ? Grouping::make_identity(item_count, 0) : grouping;
  }

 private:
  struct Range {
    int first, end, cut;
    double gain;
  };

  GradientSum sum_range(int first, int end, std::size_t i) const {
    return prefix_sums_[end * width_ + i] - prefix_sums_[first * width_ + i];
  }

  double score_range(int first, int end) const {
    double total = 0;
    for (std::size_t i = 0; i < width_; ++i) total += scorer_.score_cell(sum_range(first, end, i));
    return total;
  }

  Range find_best_cut(int first, int end) const {
    Range range{first, end, first, -INFINITY};
    double gains[kMaxBins + 1];
    const double uncut_score = score_range(first, end);
    for (int cut = first + 1; cut < end; ++cut) {
      gains[cut] = score_range(first, cut) + score_range(cut, end) - uncut_score;
      // The tolerance keeps rounding error from breaking a tie.
      if (gains[cut] > range.gain + 1e-9) range = {first, end, cut, gains[cut]};
    }
    if (end - first <= 2) return range;
    if (!scorer_.random) {
      // The middle of a run of tied cuts has the largest margin.
      int low = range.cut, high = range.cut;
      while (low - 1 > first && gains[low - 1] > range.gain - kTiedGain) --low;
      while (high + 1 < end && gains[high + 1] > range.gain - kTiedGain) ++high;
      range.cut = (low + high + 1) / 2;
      return range;
    }
    double total = 0;  // `gains` is overwritten with the cumulative sampling weights
    for (int cut = first + 1; cut < end; ++cut) {
      const double log_weight = (gains[cut] - range.gain) / kCutTemperature;
      gains[cut] = total += log_weight > -12 ? std::exp(log_weight) : 0;
    }
    const double draw = static_cast<double>((*scorer_.random)() >> 11) * 0x1p-53 * total;
    range.cut =
        static_cast<int>(std::upper_bound(gains + first + 1, gains + end - 1, draw) - gains);
    return range;
  }

  const StepScorer& scorer_;
  const std::size_t width_;
  std::vector<GradientSum> prefix_sums_;
};

}  // namespace

double StepScorer::score_cells(const GradientHistogram& histogram) const {
  double total = 0;
  for (const GradientSum& sum : histogram.sums) total += score_cell(sum);
  return total;
}

double compute_description_length(const Grouping& grouping, int ordered_count) {
  if (grouping.size == grouping.item_count()) return 0;
  return ordered_count > 0 ? (grouping.range_count - 1) * compute_cut_nats(ordered_count)
                           : (grouping.size - 1) * compute_label_nats(grouping.item_count());
}

Grouping split_axis(const GradientHistogram& histogram, Partition partition, int axis,
                    const StepScorer& scorer, int max_groups) {
  const auto [item_count, ordered_count] = histogram.axes[axis];
  partition[axis] = Grouping::make_identity(item_count, ordered_count);
  const SplitFinder finder(histogram.k() == 1 ? histogram : histogram.merge_cells(partition), axis,
                           scorer);
  if (ordered_count == 0) return finder.separate_labels(item_count, max_groups);
  return Grouping::from_starts(item_count, ordered_count,
                               finder.find_cuts(ordered_count, max_groups));
}

}  // namespace juntas::detail
