#pragma once

#include <cstdint>
#include <vector>

#include "search/cpu/row_major_cache.hpp"

namespace juntas::detail {

// A compact copy of a tile's columns that contains only the rows to be counted.
class Panel {
 public:
  Panel(const RowMajorCache& cache, const Kernel& kernel) : cache_(cache), kernel_(kernel) {}

  // Clears the panel and reserves space for about `rows` rows in `run_count` runs, for the tile's
  // blocks from `first_block` on. If `is_chunked`, it holds one sparse-counting chunk at a time.
  void reset(const Tile& tile, int first_block, std::size_t rows, std::size_t run_count,
             bool is_chunked);
  void clear();

  bool is_full() const { return is_chunked_ ? !runs_.empty() : word_count_ == capacity_; }
  // Appends `run`, truncated to the available space, and returns the number of rows appended.
  std::uint32_t append(Run run);
  // Gathers the words of all runs, whose padded row lists are consecutive from `rows`. Returns the
  // end of those lists.
  const std::uint32_t* gather(const std::uint32_t* rows);

  const std::vector<Run>& runs() const { return runs_; }
  std::size_t vector_bytes() const { return vector_bytes_; }
  const std::uint8_t* get_block(const Block& block) const { return get_vector(block.first_vector); }

 private:
  struct Vectors {
    int first, end;
  };
  std::uint8_t* get_vector(int index) const;
  std::size_t word_bytes() const { return kernel_.throughput.word_rows * kLanes / 8; }

  const RowMajorCache& cache_;
  const Kernel& kernel_;
  Vectors left_{}, right_{};  // left_ is empty for a diagonal tile
  RowMajorCache::Lease left_lease_, right_lease_;
  std::size_t word_count_ = 0, capacity_ = 0, vector_bytes_ = 0;
  bool is_chunked_ = false;
  std::vector<Run> runs_;
  Buffer<std::uint8_t> bytes_;
};

}  // namespace juntas::detail
