#include "search/parity/plan.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "search/parity/miss_probability.hpp"

namespace juntas::detail {
namespace {

// Approximate cycles, measured on one AVX-512 core.
constexpr double kRoundCycles = 5000, kDrawCycles = 4, kSampleCycles = 1.3,
                 kUncachedSampleCycles = 5;
constexpr double kHalfCycles = 5, kUncachedHalfCycles = 8, kBucketCycles = 70;
constexpr double kMatchCycles = 70, kPlaneWordCycles = 0.3, kWeightedWordCycles = 70;
constexpr double kCacheResidentHalves = 3e5,
                 kCacheResidentWords = 256;  // larger arrays miss the cache
constexpr double kIdleLanes = 4;             // unused lanes in a bucket's last vector

constexpr int kMinDifferences = 4, kMaxDifferences = 24;
constexpr int kPilotParities = 32;
// An unfinished round is wasted, so each thread must have time for this many.
constexpr double kMinRounds = 8;
constexpr double kMinHazard = 0.2;

double raise_to_power(double x, int exponent) {
  double result = 1;
  for (int i = 0; i < exponent; ++i) result *= x;
  return result;
}

// Returns the binomial CDF: the probabilities of at most 0, 1, 2, ... errors on the filter rows.
std::array<double, kMaxDifferences + 1> compute_filter_probabilities(double error) {
  std::array<double, kMaxDifferences + 1> probabilities{};
  double probability_mass = raise_to_power(1 - error, kFilterRows), sum = 0;
  for (int errors = 0; errors <= kMaxDifferences && error < 1; ++errors) {
    probabilities[errors] = sum += probability_mass;
    probability_mass *= error / (1 - error) * (kFilterRows - errors) / (errors + 1);
  }
  return probabilities;
}

// The probabilities that a parity's halves are in one bucket, and that they also pass the filter.
struct PassProbabilities {
  double bucket[kMaxKeyBits + 1] = {}, filter[kMaxKeyBits + 1][kMaxDifferences + 1] = {};

  void add(double error, double weight) {
    const auto probabilities = compute_filter_probabilities(error);
    for (int bits = 0; bits <= kMaxKeyBits; ++bits) {
      weight *= 1 - error;
      bucket[bits] += weight;
      for (int max_differences = 0; max_differences <= kMaxDifferences; ++max_differences)
        filter[bits][max_differences] += weight * probabilities[max_differences];
    }
  }
};

// Measures random parities, because on skewed columns they may match most rows and fill buckets.
PassProbabilities sample_pass_probabilities(const Splits& splits, int size) {
  PassProbabilities passing;
  Random random({0});
  Planes scratch;
  for (int i = 0; i < kPilotParities; ++i) {
    std::vector<int> columns(size);
    for (int& column : columns) column = static_cast<int>(random.draw_below(splits.column_count()));
    const double error = splits.compute_error(splits.choose_split(random), columns, scratch);
    for (const double signed_error : {error, 1 - error})
      passing.add(signed_error, 1.0 / kPilotParities);
  }
  return passing;
}

// Returns the largest n <= `available` with binomial(n, size) <= `subsets`.
int find_max_columns(int available, int size, double subsets) {
  int low = 0;
  for (int high = available; low < high;) {
    const int middle = high - (high - low) / 2;
    if (middle < size || binomial(middle, size) <= subsets)
      low = middle;
    else
      high = middle - 1;
  }
  return low;
}

// Lists candidate sizes for the two column sets. Smaller sets give rounds that fit in cache.
std::vector<std::pair<Plan::Side, Plan::Side>> list_divisions(int columns, int size) {
  std::vector<std::pair<Plan::Side, Plan::Side>> sides;
  const int left_size = size / 2, right_size = size - left_size;
  for (double halves = kMaxHalves; halves >= 16; halves /= 2) {
    const int max_left = find_max_columns(columns, left_size, halves);
    const int max_right = find_max_columns(columns, right_size, halves);
    for (const int percent : {50, 40, 30, 20, 10}) {
      const int right = std::min(max_right, static_cast<int>(columns * (percent / 100.0)));
      const int left = std::min(max_left, columns - right);
      const auto is_same = [&](const auto& other) {
        return other.first.column_count == left && other.second.column_count == right;
      };
      // With fewer columns, the intermediate smaller subsets would outnumber the halves.
      if (left >= 2 * left_size && right >= 2 * right_size &&
          std::none_of(sides.begin(), sides.end(), is_same))
        sides.push_back({{left, left_size}, {right, right_size}});
      if (left_size == right_size) break;
    }
  }
  return sides;
}

std::vector<Plan> list_plans(const Splits& splits, int size, double comparison_cycles) {
  const auto sides = list_divisions(splits.column_count(), size);
  if (sides.empty()) return {};
  const PassProbabilities passing = sample_pass_probabilities(splits, size);
  const auto word_count = static_cast<double>(splits.word_count());
  const double count_cycles =
      kMatchCycles + word_count * (size * splits.mean_planes() * kPlaneWordCycles +
                                   splits.is_weighted() * kWeightedWordCycles);
  const double sample_cycles =
      splits.mean_planes() *
      (word_count > kCacheResidentWords ? kUncachedSampleCycles : kSampleCycles);
  std::vector<Plan> plans;
  for (const auto& [left, right] : sides) {
    const double left_count = binomial(left.column_count, left.size),
                 right_count = binomial(right.column_count, right.size);
    const double inclusion_probability =
        left_count * right_count / binomial(splits.column_count(), size);
    const double sorting =
        (left_count + right_count) *
        (left_count + right_count > kCacheResidentHalves ? kUncachedHalfCycles : kHalfCycles);
    for (int bits = 1; bits <= kMaxKeyBits && (1 << bits) <= std::max(left_count, right_count);
         ++bits) {
      const double sampling =
          (left.column_count + right.column_count) * (kFilterRows + bits) * sample_cycles;
      const double comparisons = left_count * (right_count * passing.bucket[bits] + kIdleLanes);
      const double fixed = kRoundCycles + kDrawCycles * splits.column_count() + sampling + sorting +
                           kBucketCycles * (1 << bits) + comparisons * comparison_cycles;
      for (int max_differences = kMinDifferences; max_differences <= kMaxDifferences;
           ++max_differences) {
        const double counting =
            left_count * right_count * passing.filter[bits][max_differences] * count_cycles;
        plans.push_back({left, right, bits, max_differences, inclusion_probability,
                         fixed + counting, comparison_cycles, count_cycles});
      }
    }
  }
  return plans;
}

}  // namespace

double Plan::compute_success_probability(double error) const {
  return inclusion_probability * raise_to_power(1 - error, key_bits + 1) *
         compute_filter_probabilities(error)[max_differences];
}

std::uint64_t Plan::count_required_rounds(double error) const {
  return static_cast<std::uint64_t>(
      std::min(std::ceil(kConfidenceHazard / compute_success_probability(error)), 1e18));
}

Plan plan_rounds(const Splits& splits, int size, double cycles, double cores,
                 double comparison_cycles, double max_noise) {
  const std::vector<Plan> plans = list_plans(splits, size, comparison_cycles);
  // If no guarantee is possible, plan for a nominal probability of choosing suitable splits.
  const double split_probability =
      splits.choice_probability() > 0 ? splits.choice_probability() : 0.25;
  // Returns the highest expected number of successes for a parity with `error`, and its plan.
  const auto find_best_plan = [&](double error) {
    PassProbabilities passing;
    passing.add(error, split_probability * cycles * cores);
    std::pair<double, Plan> best{};
    for (const Plan& plan : plans) {
      const double expected_successes = plan.inclusion_probability *
                                        passing.filter[plan.key_bits][plan.max_differences] /
                                        plan.cycles;
      if (expected_successes > best.first && plan.cycles * kMinRounds <= cycles)
        best = {expected_successes, plan};
    }
    return best;
  };

  int low = -1;  // the highest noise step known to be feasible
  for (int high = kNoiseSteps - 1; low < high;) {
    const int middle = (low + high + 1) / 2;
    if (get_noise_rate(middle) <= max_noise &&
        find_best_plan(get_noise_rate(middle)).first >= kConfidenceHazard)
      low = middle;
    else
      high = middle - 1;
  }
  auto [expected_successes, plan] = find_best_plan(get_noise_rate(std::max(low, 0)));
  if (expected_successes < kMinHazard) return {};
  plan.inclusion_probability *= split_probability;
  plan.noise = get_noise_rate(low);
  return plan;
}

}  // namespace juntas::detail
