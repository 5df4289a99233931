#include "search/cpu/panel.hpp"

#include "search/space/tuning.hpp"

namespace juntas::detail {
namespace {

// Splits `rows` into nearly equal chunks and returns the size of the first. All chunks except the
// last are multiples of kMaxWordRows.
std::size_t compute_first_chunk_rows(std::size_t rows) {
  const std::size_t chunks = (rows + kMaxChunkRows - 1) / kMaxChunkRows;
  return chunks <= 1 ? rows : (rows / chunks + kMaxWordRows - 1) / kMaxWordRows * kMaxWordRows;
}

}  // namespace

void Panel::reset(const Tile& tile, int first_block, std::size_t rows, std::size_t run_count,
                  bool is_chunked) {
  const std::vector<Block>& blocks = cache_.layout().blocks();
  const auto get_vectors = [&](const ColumnRange& range) {
    return Vectors{blocks[std::max(first_block, range.first_block)].first_vector,
                   blocks[range.end_block - 1].end_vector()};
  };
  right_ = get_vectors(*tile.right);
  left_ = tile.left == tile.right ? Vectors{} : get_vectors(*tile.left);
  right_lease_ = cache_.acquire_lease(right_.first, right_.end);
  left_lease_ = cache_.acquire_lease(left_.first, left_.end);
  is_chunked_ = is_chunked;
  // An odd word count keeps the vectors from mapping to the same cache sets.
  capacity_ = std::min(rows / kernel_.throughput.word_rows + run_count,
                       (is_chunked ? kMaxChunkRows : kPanelRows) / kernel_.throughput.word_rows) |
              1;
  vector_bytes_ = capacity_ * word_bytes();
  bytes_.reserve((left_.end - left_.first + right_.end - right_.first) * vector_bytes_);
  clear();
}

void Panel::clear() {
  word_count_ = 0;
  runs_.clear();
}

std::uint8_t* Panel::get_vector(int index) const {
  const int local_index =
      index < left_.end ? index - left_.first : left_.end - left_.first + index - right_.first;
  return bytes_.data() + local_index * vector_bytes_;
}

std::uint32_t Panel::append(Run run) {
  const std::size_t available_rows = is_chunked_
                                         ? compute_first_chunk_rows(run.row_count)
                                         : (capacity_ - word_count_) * kernel_.throughput.word_rows;
  run.ends_stratum &= run.row_count <= available_rows;
  run.row_count = static_cast<std::uint32_t>(std::min<std::size_t>(run.row_count, available_rows));
  run.first_word = static_cast<std::uint32_t>(word_count_);
  word_count_ += (run.row_count + kernel_.throughput.word_rows - 1) / kernel_.throughput.word_rows;
  runs_.push_back(run);
  return run.row_count;
}

const std::uint32_t* Panel::gather(const std::uint32_t* rows) {
  for (const Vectors& vectors : {left_, right_})
    if (vectors.first < vectors.end)
      cache_.gather(kernel_, vectors.first, vectors.end, rows, word_count_,
                    get_vector(vectors.first), vector_bytes_);
  return rows + word_count_ * kernel_.throughput.word_rows;
}

}  // namespace juntas::detail
