// With a fraction f of males, an X-linked column has the inbreeding coefficient F = f. The model is
// a mixture of hemizygous rows and rows in Hardy-Weinberg equilibrium, with independent columns.
#include "interactions/sex.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace juntas::detail {
namespace {

// A column may be X-linked if F is within these limits, its Hardy-Weinberg chi2 (n F^2) is at least
// kMinDeficitChi2, and its minor allele frequency is at least kMinSexMarkerFrequency.
constexpr double kMinInbreeding = 0.12, kMaxInbreeding = 0.9, kMinDeficitChi2 = 12;
constexpr double kMinSexMarkerFrequency = 0.05;
// The model uses up to kMaxSexMarkers such columns, with pairwise r^2 below kMaxSexMarkerRSquared.
constexpr std::size_t kMaxSexMarkers = 64;
constexpr double kMaxSexMarkerRSquared = 0.3;
constexpr double kMaleHeterozygosity = 0.005;  // the rate of genotyping errors
// The mixture must beat independent columns by this log-likelihood.
constexpr double kMinMixtureLogRatio = 10;

struct SexMarker {
  int position;
  std::array<int, 3> levels;          // of the dosages 0, 1 and 2
  std::array<double, 3> frequencies;  // of the same
  double allele_frequency, inbreeding;
};

std::vector<SexMarker> find_sex_markers(const Predictors& predictors) {
  std::vector<SexMarker> markers;
  for (int position = 0; position < predictors.samples.columns(); ++position) {
    const PackedColumn& column = predictors.column(position);
    if (count_present_levels(column) != 3 || !predictors.is_dosage_column(position)) continue;
    SexMarker marker{position, {0, 1, 2}, {}, 0, 0};
    std::sort(marker.levels.begin(), marker.levels.end(),
              [&](int a, int b) { return column.value(a) < column.value(b); });
    const Values counts = count_level_rows(column, predictors.samples.rows());
    const double total = counts[0] + counts[1] + counts[2];
    for (int dosage = 0; dosage < 3; ++dosage)
      marker.frequencies[dosage] = counts[marker.levels[dosage]] / total;
    const double p = marker.allele_frequency = marker.frequencies[1] / 2 + marker.frequencies[2];
    const double inbreeding = marker.inbreeding = 1 - marker.frequencies[1] / (2 * p * (1 - p));
    if (inbreeding < kMinInbreeding || inbreeding > kMaxInbreeding ||
        total * inbreeding * inbreeding < kMinDeficitChi2 ||
        std::min(p, 1 - p) < kMinSexMarkerFrequency)
      continue;
    markers.push_back(marker);
  }
  // The strongest deficits come first, since autosomal columns can pass the limits by chance.
  std::stable_sort(markers.begin(), markers.end(), [](const SexMarker& a, const SexMarker& b) {
    return a.inbreeding > b.inbreeding;
  });
  std::vector<SexMarker> unlinked;
  for (const SexMarker& marker : markers) {
    const auto is_linked = [&](const SexMarker& other) {
      return compute_r_squared(predictors, marker.position, predictors, other.position) >=
             kMaxSexMarkerRSquared;
    };
    if (unlinked.size() == kMaxSexMarkers || marker.inbreeding < markers[0].inbreeding / 2) break;
    if (std::none_of(unlinked.begin(), unlinked.end(), is_linked)) unlinked.push_back(marker);
  }
  return unlinked;
}

}  // namespace

Values infer_male_probabilities(const Predictors& predictors) {
  const std::vector<SexMarker> markers = find_sex_markers(predictors);
  if (markers.size() < 2) return {};
  const double male_fraction = markers[markers.size() / 2].inbreeding;
  const std::size_t row_count = predictors.samples.rows();
  // Each row's joint probability with each sex, divided by its probability under independence.
  Values male(row_count, male_fraction), female(row_count, 1 - male_fraction);
  std::vector<std::uint8_t> levels(row_count);
  for (const SexMarker& marker : markers) {
    const double p = marker.allele_frequency, q = 1 - p, error = kMaleHeterozygosity;
    const double male_frequencies[] = {q * (1 - error), error, p * (1 - error)};
    const double female_frequencies[] = {q * q, 2 * p * q, p * p};
    double male_ratios[] = {1, 1, 1, 1}, female_ratios[] = {1, 1, 1, 1};  // level 3 is missing
    for (int dosage = 0; dosage < 3; ++dosage) {
      male_ratios[marker.levels[dosage]] = male_frequencies[dosage] / marker.frequencies[dosage];
      female_ratios[marker.levels[dosage]] =
          female_frequencies[dosage] / marker.frequencies[dosage];
    }
    predictors.column(marker.position).unpack(levels.data());
    for (std::size_t row = 0; row < row_count; ++row) {
      male[row] *= male_ratios[levels[row]];
      female[row] *= female_ratios[levels[row]];
    }
  }
  double log_ratio = 0;
  for (std::size_t row = 0; row < row_count; ++row) {
    log_ratio += std::log(male[row] + female[row]);
    male[row] /= male[row] + female[row];
  }
  return log_ratio > kMinMixtureLogRatio ? male : Values();
}

}  // namespace juntas::detail
