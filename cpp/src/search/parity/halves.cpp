#include "search/parity/halves.hpp"

#include <algorithm>
#include <numeric>

namespace juntas::detail {
namespace {

// Stores that miss the cache are serialized, so with more than kCachedHalves halves, prefetch the
// destination kLookahead halves ahead.
constexpr std::size_t kCachedHalves = 300'000, kLookahead = 12;

void prefetch([[maybe_unused]] const void* address) {
#ifndef _MSC_VER
  __builtin_prefetch(address, 1);
#endif
}

}  // namespace

// Extends each subset of size - 1 by each later column. The subsets that end before a given column
// are at the start of their list. visit() also receives a later subset's key, for prefetching.
template <class Visit>
void Halves::for_each_subset(int size, Visit visit) const {
  const Signature* const prefixes = prefixes_[size - 1].data();
  const Signature* const columns = columns_->data();
  const std::uint32_t end = static_cast<std::uint32_t>(columns_->size()) - (size_ - size);
  const std::uint32_t step = std::uint32_t{1} << column_bits_;
  std::size_t count = 1;  // binomial(last, size - 1)
  for (std::uint32_t last = size - 1; last < end; ++last) {
    const Signature column = columns[last];
    std::uint32_t id = last;
    for (const Signature* prefix = prefixes; prefix != prefixes + count; ++prefix, id += step)
      visit(Signature{prefix->filter ^ column.filter, prefix->key ^ column.key, id},
            prefix[kLookahead].key ^ column.key);
    if (size > 1) count = count * (last + 1) / (last + 2 - size);
  }
}

// A counting sort. Generating each half twice is faster than storing it between the two passes.
void Halves::sort(const std::vector<Signature>& columns, int size, const Signature& start,
                  int key_bits) {
  columns_ = &columns;
  size_ = size;
  for (column_bits_ = 0; columns.size() > std::size_t{1} << column_bits_;) ++column_bits_;
  prefixes_.resize(size);
  prefixes_[0].assign(1 + kLookahead, start);
  for (int prefix_size = 1; prefix_size < size; ++prefix_size) {
    prefixes_[prefix_size].resize(
        kLookahead + static_cast<std::size_t>(binomial(
                         static_cast<int>(columns.size()) - (size - prefix_size), prefix_size)));
    for_each_subset(prefix_size,
                    [out = prefixes_[prefix_size].data()](
                        const Signature& subset, std::uint32_t) mutable { *out++ = subset; });
  }

  // Count at index key + 2. After the prefix sum, entry key + 1 is the bucket's write cursor, and
  // ends up as the start of the next bucket.
  bucket_starts_.assign((std::size_t{1} << key_bits) + 2, 0);
  for_each_subset(size, [counts = bucket_starts_.data() + 2](const Signature& half, std::uint32_t) {
    ++counts[half.key];
  });
  std::partial_sum(bucket_starts_.begin(), bucket_starts_.end(), bucket_starts_.begin());
  std::uint64_t* const filters = filters_.reserve(bucket_starts_.back() + kMatchPadding);
  std::uint32_t* const ids = ids_.reserve(bucket_starts_.back());
  const bool exceeds_cache = bucket_starts_.back() > kCachedHalves;
  std::fill_n(filters + bucket_starts_.back(), kMatchPadding, 0);
  for_each_subset(size, [=, next = bucket_starts_.data() + 1](const Signature& half,
                                                              std::uint32_t lookahead_key) {
    if (exceeds_cache) {
      prefetch(filters + next[lookahead_key]);
      prefetch(ids + next[lookahead_key]);
    }
    const std::uint32_t index = next[half.key]++;
    filters[index] = half.filter;
    ids[index] = half.id;
  });
}

int* Halves::write_columns(std::uint32_t half, int* out) const {
  std::uint32_t id = ids_.data()[half];
  for (int size = size_; size > 0; --size) {
    *out++ = static_cast<int>((*columns_)[id & ((std::uint32_t{1} << column_bits_) - 1)].id);
    id = prefixes_[size - 1][id >> column_bits_].id;
  }
  return out;
}

}  // namespace juntas::detail
