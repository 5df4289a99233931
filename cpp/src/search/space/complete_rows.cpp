#include "search/space/complete_rows.hpp"

#include <algorithm>
#include <functional>
#include <numeric>

namespace juntas::detail {
namespace {

const std::uint64_t* get_missing_plane(const PackedColumn& column) {
  return column.plane(column.planes() - 1);
}

}  // namespace

CompleteRows::CompleteRows(const PackedSamples& samples, const std::vector<int>& include,
                           const Kernel& kernel)
    : samples_(samples),
      kernel_(kernel),
      missing_counts_(samples.columns()),
      omitted_rows_((samples.rows() + 63) / 64) {
  for (int position = 0; position < samples.columns(); ++position)
    if (const PackedColumn& column = samples.column(position); column.has_missing())
      missing_counts_[position] = kernel.count_bits(get_missing_plane(column), column.words());
  mark_missing(include, omitted_rows_);
  retained_count_ = count({});
}

void CompleteRows::mark_missing(const std::vector<int>& positions, Bits& rows) const {
  for (const int position : positions) {
    if (missing_counts_[position] == 0) continue;
    const std::uint64_t* plane = get_missing_plane(samples_.column(position));
    for (std::size_t word = 0, end = rows.size(); word < end; ++word) rows[word] |= plane[word];
  }
}

std::size_t CompleteRows::compute_max_missing(std::size_t column_count) const {
  std::vector<std::size_t> largest_counts(column_count);
  std::partial_sort_copy(missing_counts_.begin(), missing_counts_.end(), largest_counts.begin(),
                         largest_counts.end(), std::greater());
  return std::min(samples_.rows(),
                  std::accumulate(largest_counts.begin(), largest_counts.end(), std::size_t{0}));
}

std::size_t CompleteRows::count(const std::vector<int>& positions) const {
  Bits incomplete = omitted_rows_;
  mark_missing(positions, incomplete);
  return samples_.rows() - kernel_.count_bits(incomplete.data(), incomplete.size());
}

bool CompleteRows::has_min_rows(std::size_t min_rows, const std::vector<int>& positions) const {
  std::size_t max_omitted = 0;
  for (const int position : positions) {
    if (samples_.rows() - missing_counts_[position] < min_rows) return false;
    max_omitted += missing_counts_[position];
  }
  return (max_omitted <= retained_count_ && retained_count_ - max_omitted >= min_rows) ||
         count(positions) >= min_rows;
}

}  // namespace juntas::detail
