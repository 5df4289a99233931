#include "significance/neighbours.hpp"

#include <algorithm>

namespace juntas::detail {
namespace {

// With 8 segments, a target that depends on four columns is independent of at least half of them.
constexpr int kSegmentCount = 8;
constexpr std::size_t kMinSegments = 4;
constexpr double kMinGroupsPerSegment = 3;

using Keys = std::vector<std::uint64_t>;

// Returns, for each group, the total row count of all groups with the same key.
std::vector<double> count_rows_per_key(const Keys& keys, const Groups& groups) {
  const Groups equal(keys);
  std::vector<double> totals(equal.count()), rows;
  for (std::size_t group = 0; group < keys.size(); ++group)
    totals[equal.item_groups[group]] += groups.size[group];
  for (const std::uint32_t key : equal.item_groups) rows.push_back(totals[key]);
  return rows;
}

}  // namespace

LabelAgreement& LabelAgreement::operator+=(const LabelAgreement& other) {
  group_count += other.group_count;
  row_count += other.row_count;
  duplicate_disagreement += other.duplicate_disagreement;
  neighbour_disagreement += other.neighbour_disagreement;
  variance += other.variance;
  return *this;
}

Neighbours::Neighbours(const PackedSamples& samples, const Groups& groups,
                       const std::vector<std::uint32_t>& classes) {
  const std::size_t count = groups.count();
  const std::int64_t segments = std::min(kSegmentCount, samples.columns());
  std::vector<Keys> segment_keys(segments, Keys(count));
  Keys patterns(count);
  std::vector<std::uint8_t> levels(samples.rows());
  for (int position = 0; position < samples.columns(); ++position) {
    samples.column(position).unpack(levels.data());
    Keys& keys = segment_keys[position * segments / samples.columns()];
    const std::uint64_t first_level = 256 * static_cast<std::uint64_t>(position) + 1;
    for (std::size_t group = 0; group < count; ++group) {
      const std::uint64_t key = mix_bits(first_level + levels[groups.first[group]]);
      keys[group] += key;
      patterns[group] += key;
    }
  }

  const std::vector<double> equal = count_rows_per_key(patterns, groups);
  for (Keys& keys : segment_keys) {
    for (std::size_t group = 0; group < count; ++group) keys[group] = patterns[group] - keys[group];
    const std::vector<double> near = count_rows_per_key(keys, groups);
    for (std::size_t group = 0; group < count; ++group)
      keys[group] = mix_bits(keys[group]) + classes[group];
    const std::vector<double> near_in_class = count_rows_per_key(keys, groups);

    std::vector<LabelAgreement>& agreements = segment_agreements_.emplace_back(count);
    for (std::size_t group = 0; group < count; ++group) {
      const double rows = groups.size[group];
      const double duplicates = equal[group] - 1, neighbours = near[group] - equal[group];
      if (duplicates == 0 || neighbours == 0) continue;
      const double duplicate_disagreement = rows * (equal[group] - rows) / duplicates;
      const double neighbour_disagreement = rows * (1 - (near_in_class[group] - rows) / neighbours);
      const double difference = neighbour_disagreement - duplicate_disagreement;
      agreements[group] = {1, rows, duplicate_disagreement, neighbour_disagreement,
                           difference * difference};
    }
  }
}

LabelAgreement Neighbours::compute_agreement(const std::vector<bool>& is_selected) const {
  std::vector<LabelAgreement> segments;
  for (const std::vector<LabelAgreement>& by_group : segment_agreements_) {
    LabelAgreement segment;
    for (std::size_t group = 0; group < by_group.size(); ++group)
      if (is_selected[group]) segment += by_group[group];
    if (segment.group_count >= kMinGroupsPerSegment) segments.push_back(segment);
  }
  if (segments.size() < kMinSegments) return {};
  const auto get_mean_difference = [](const LabelAgreement& segment) {
    return (segment.neighbour_disagreement - segment.duplicate_disagreement) / segment.row_count;
  };
  std::stable_sort(segments.begin(), segments.end(),
                   [&](const LabelAgreement& a, const LabelAgreement& b) {
                     return get_mean_difference(a) < get_mean_difference(b);
                   });
  LabelAgreement total;
  for (std::size_t segment = 0; segment < segments.size() / 2; ++segment)
    total += segments[segment];
  return total;
}

}  // namespace juntas::detail
