#include "search/cuda/regions.hpp"

#include <map>
#include <tuple>

namespace juntas::detail::cuda {
namespace {

constexpr std::uint64_t kLastRank = UINT64_MAX;

// Returns the first integer in [first, end) for which a monotonic predicate is true, or `end`.
template <class Integer, class Predicate>
Integer find_first_true(Integer first, Integer end, Predicate predicate) {
  while (first < end) {
    const Integer middle = first + (end - first) / 2;
    predicate(middle) ? end = middle : first = middle + 1;
  }
  return first;
}

// Merges strips, which have one right range each, with the strips of the next right range.
std::vector<Region> merge_strips(const std::vector<Region>& strips) {
  std::vector<Region> regions;
  std::map<std::tuple<int, std::uint64_t, std::uint64_t>, std::size_t> latest_regions;
  for (const Region& strip : strips) {
    const auto [latest, is_new] =
        latest_regions.try_emplace({strip.left_first, strip.first_rank, strip.end_rank});
    if (!is_new) {
      Region& region = regions[latest->second];
      const bool both_reach_diagonal =
          region.left_end == region.right_end && strip.left_end == strip.right_end;
      if (region.right_end == strip.right_first &&
          (region.left_end == strip.left_end || both_reach_diagonal)) {
        region.left_end = strip.left_end;
        region.right_end = strip.right_end;
        continue;
      }
    }
    latest->second = regions.size();
    regions.push_back(strip);
  }
  return regions;
}

}  // namespace

std::pair<Region, Region> Region::bisect_batch() const {
  Region first = *this, second = *this;
  if (left_end - left_first > right_end - right_first)
    first.left_end = second.left_first = (left_first + left_end) / 2;
  else
    first.right_end = second.right_first = (right_first + right_end) / 2;
  return {first, second};
}

std::uint64_t PairRange::count_pairs() const {
  const auto count_from = [this](std::int64_t left) {
    const std::int64_t width = right_end - right_first, remaining = right_end - left;
    return left < right_first ? (right_first - left) * width + width * (width - 1) / 2
                              : remaining * (remaining - 1) / 2;
  };
  return count_from(left_first) - count_from(left_end);
}

std::vector<Region> RegionPlanner::make_regions(const std::vector<SubsetRange>& ranges) const {
  std::vector<Region> strips;
  const auto add_strip = [&](int right, int left_first, int left_end, std::uint64_t first_rank,
                             std::uint64_t end_rank) {
    if (left_first >= left_end || first_rank >= end_rank) return;
    if (!strips.empty()) {
      Region& last = strips.back();
      if (std::tie(last.right_first, last.left_end, last.first_rank, last.end_rank) ==
          std::tie(right, left_first, first_rank, end_rank)) {
        last.left_end = left_end;
        return;
      }
    }
    strips.push_back({left_first, left_end, right, right + 1, first_rank, end_rank});
  };
  for (const SubsetRange& range : ranges) {
    Position next = find_position(range.first);
    const Position end = find_position(range.end);
    if (next.rank > 0 && std::tie(next.right, next.left) != std::tie(end.right, end.left)) {
      add_strip(next.right, next.left, next.left + 1, next.rank, kLastRank);
      next = {next.right, next.left + 1, 0};
    }
    for (; next.right < end.right; next = {next.right + 1, 0, 0})
      add_strip(next.right, next.left, next.right + 1, 0, kLastRank);
    add_strip(end.right, next.left, end.left, 0, kLastRank);
    add_strip(end.right, end.left, end.left + 1, next.rank, end.rank);
  }
  return merge_strips(strips);
}

std::uint64_t RegionPlanner::round_up_to_prefix(std::uint64_t subset) const {
  const Position position = find_position(subset);
  return get_subset_number(position.left, position.right, split_rank(position.rank));
}

Region RegionPlanner::trim_region(Region region) const {
  if (region.is_empty()) return region;
  const int first_column = prefix_length_ == 0 ? 0 : split_rank(region.first_rank).first_column + 1;
  region.left_end = std::min(region.left_end, region.right_end);
  while (region.left_first < region.left_end && ranges_[region.left_first].end <= first_column)
    ++region.left_first;
  while (prefix_length_ == 0 && region.left_first < region.left_end &&
         ranges_[region.left_end - 1].first >= problem_.leading)
    --region.left_end;
  region.right_first = std::max(region.right_first, region.left_first);
  if (region.left_first >= region.left_end) return {};
  const int right_end = ranges_[region.right_end - 1].end;
  if (ranges_[region.left_first].first + 1 >= right_end) return {};
  const int prefix_end = get_prefix_end(ranges_[region.left_end - 1].end, right_end);
  region.end_rank = std::min(region.end_rank, saturating_binomial(prefix_end, prefix_length_));
  return region;
}

Prefix RegionPlanner::get_prefix(std::uint64_t rank) const {
  Prefix prefix;
  for (int length = prefix_length_; length > 0; --length) {
    prefix.push_back(find_first_true(length - 1, problem_.column_count(), [&](int column) {
      return saturating_binomial(column + 1, length) > rank;
    }));
    rank -= saturating_binomial(prefix.back(), length);
  }
  return prefix;
}

PairRange RegionPlanner::get_pairs(const Region& region, const Prefix& prefix) const {
  const int left_first = std::max(ranges_[region.left_first].first, get_first_pair_column(prefix));
  return {left_first, ranges_[region.left_end - 1].end,
          std::max(ranges_[region.right_first].first, left_first),
          ranges_[region.right_end - 1].end};
}

std::vector<SubsetRange> RegionPlanner::list_subset_ranges(const Region& region) const {
  const SplitRank first_rank = split_rank(region.first_rank),
                  end_rank = split_rank(region.end_rank);
  std::vector<SubsetRange> ranges;
  for (int right = region.right_first; right < region.right_end; ++right) {
    for (int left = region.left_first; left < std::min(region.left_end, right + 1); ++left) {
      const SubsetRange range{get_subset_number(left, right, first_rank),
                              get_subset_number(left, right, end_rank)};
      if (range.first < range.end) ranges.push_back(range);
    }
  }
  return ranges;
}

// Returns the first (tile, prefix) that starts at `subset` or later. It is past the last tile, at
// the rank 0, if there is none.
RegionPlanner::Position RegionPlanner::find_position(std::uint64_t subset) const {
  const int range_count = static_cast<int>(ranges_.size());
  const auto find_tile = [&](std::uint64_t number) -> Position {
    if (number >= problem_.exact_subset_count) return {range_count - 1, range_count, 0};
    TileIterator tiles = problem_.make_tile_iterator(ranges_);
    tiles.seek_subset(number);
    tiles.next();
    return {static_cast<int>(tiles.tile().right - ranges_.data()),
            static_cast<int>(tiles.tile().left - ranges_.data()), 0};
  };
  Position position = find_tile(subset);
  if (position.left == range_count) return position;
  const auto get_number = [&](std::uint64_t rank) {
    return get_subset_number(position.left, position.right, split_rank(rank));
  };
  const std::uint64_t end_rank = saturating_binomial(
      get_prefix_end(ranges_[position.left].end, ranges_[position.right].end), prefix_length_);
  position.rank = find_first_true(std::uint64_t{0}, end_rank,
                                  [&](std::uint64_t rank) { return get_number(rank) >= subset; });
  return position.rank < end_rank ? position : find_tile(get_number(end_rank));
}

RegionPlanner::SplitRank RegionPlanner::split_rank(std::uint64_t rank) const {
  if (prefix_length_ == 0) return {0, rank};
  const int first_column = get_prefix(rank)[0];
  return {first_column, rank - saturating_binomial(first_column, prefix_length_)};
}

int RegionPlanner::get_prefix_end(int left_end, int right_end) const {
  return std::max(0, std::min({problem_.leading, left_end - 1, right_end - 2}));
}

std::uint64_t RegionPlanner::get_subset_number(int left_index, int right_index,
                                               SplitRank rank) const {
  if (left_index > right_index) return problem_.exact_subset_count;
  const ColumnRange &left = ranges_[left_index], &right = ranges_[right_index];
  const int k = problem_.k;
  const std::uint64_t tile_first =
      problem_.make_tile_iterator(ranges_).count_earlier_subsets(left, right);
  const auto count_pairs = [&](int first_column) {
    return PairRange{std::max(left.first, first_column), left.end, right.first, right.end}
        .count_pairs();
  };
  if (k == 2) return tile_first + rank.remainder * count_pairs(0);

  if (const int end = get_prefix_end(left.end, right.end); rank.first_column >= end)
    rank = {end, 0};
  // Count the subsets whose prefix is below rank.first_column, by how many columns of the pair are
  // below `middle`: none, one or both.
  const int middle = std::max(rank.first_column, left.first);
  const auto count_ending_before_middle = [&](int size) {
    return saturating_binomial(middle, size) - saturating_binomial(left.first, size);
  };
  std::uint64_t count =
      saturating_binomial(rank.first_column, k - 2) * count_pairs(middle) +
      count_ending_before_middle(k - 1) * (right.end - std::max(right.first, middle));
  if (left_index == right_index)
    count += count_ending_before_middle(k) -
             saturating_binomial(left.first, k - 1) * (middle - left.first);
  return tile_first + count + rank.remainder * count_pairs(rank.first_column + 1);
}

}  // namespace juntas::detail::cuda
