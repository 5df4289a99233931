#include "search/cpu/strata.hpp"

#include <algorithm>

namespace juntas::detail {
namespace {

constexpr std::size_t kRowBytesPerVector = kLanes / 8;  // one bit per lane

}  // namespace

void Strata::reset(std::size_t rows, std::size_t stratum_count) {
  rows_.reserve(rows + (stratum_count + 1) * kMaxWordRows);
  lists_.clear();
  entry_count_ = 0;
  gathered_ = nullptr;
}

void Strata::add_list(std::uint32_t count) {
  std::fill_n(rows_.data() + entry_count_ + count, kMaxWordRows, cache_.padding_row());
  lists_.push_back({entry_count_, count});
  const std::uint32_t alignment_mask =
      kernel_.throughput.word_rows - 1;  // word_rows is a power of two
  entry_count_ += (count + alignment_mask) & ~alignment_mask;
}

void Strata::gather(const Block& block) {
  if (gathered_ == &block) return;
  cache_.gather(kernel_, block.first_vector, block.end_vector(), rows_.data(),
                entry_count_ / kernel_.throughput.word_rows,
                gathered_bits_.reserve(block.plane_count * entry_count_ * kRowBytesPerVector),
                entry_count_ * kRowBytesPerVector);
  gathered_ = &block;
}

void Strata::assign_split(Strata& parent, int column, bool with_reference) {
  const Block& block = cache_.layout().find_block(column);
  const int plane_count = problem_.column(column).planes();
  parent.gather(block);
  reset(parent.entry_count_, parent.retained_count_ * (plane_count + 1));
  retained_count_ =
      parent.retained_count_ * (plane_count + 1 - problem_.omits(problem_.column(column)));
  if (!with_reference) lists_.resize(parent.retained_count_);

  const std::size_t vector_bytes = parent.entry_count_ * kRowBytesPerVector;
  for (int level = with_reference ? 0 : 1; level <= plane_count; ++level) {
    const int plane = level == 0 ? 0 : cache_.layout().get_block_plane(block, column, level - 1);
    const std::uint8_t* vector = parent.gathered_bits_.data() + plane * vector_bytes;
    for (std::size_t s = 0; s < parent.retained_count_; ++s)
      add_list(kernel_.select_rows({parent.get_rows(s), parent.get_row_count(s),
                                    vector + parent.lists_[s].first * kRowBytesPerVector,
                                    block.get_lane(column), level == 0 ? block.plane_count : 0,
                                    vector_bytes, rows_.data() + entry_count_}));
  }
}

}  // namespace juntas::detail
