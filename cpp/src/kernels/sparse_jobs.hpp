// Kernel interface for sparse pair counting. Declare only plain data here: see kernel.hpp.
//
// A *line* is one row's bits in 16 vectors, with 16 bits per lane. Summing the lines of the rows
// that are set in a plane gives that plane's joint count with 512 other planes.
#pragma once

#include <cstddef>
#include <cstdint>

namespace juntas::detail {

constexpr int kLineVectors = 16;
constexpr std::size_t kLineBytes = 64;
// A *chunk* is a batch of rows that are summed together. Its sums must fit in 12 bits.
constexpr std::uint32_t kMaxChunkRows = 4032;
// A *strip* holds one chunk's lines for 16 vectors, followed by a zero line for padding lists.
constexpr std::size_t kStripBytes = (kMaxChunkRows + 1) * kLineBytes;

// Transposes the vectors of a panel that holds one chunk into strips.
struct StripJob {
  const std::uint8_t* words;  // [vector][word]
  std::size_t vector_bytes;
  int vector_count;
  std::uint32_t row_count;
  std::uint8_t* strips;
};

// For one chunk, finds the number n of rows set in both a lane of one vector and a lane of the
// strips, for all such pairs. Then counts = counts * scale + n, and values = values * scale + n *
// value.
template <class Count>
struct SparseJob {
  const std::uint8_t* words;  // the words of the single vector
  std::uint32_t row_count;
  const std::uint8_t* strips;
  int strip_count;
  Count* counts;  // [lane][vector of the strips][lane]
  Count* values;  // same layout as `counts`, or null
  std::size_t lane_stride;
  Count scale, value;
};

}  // namespace juntas::detail
