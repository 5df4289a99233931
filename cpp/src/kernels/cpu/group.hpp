// Transposes the bit planes of a group of vectors into row-major order.
#pragma once

#include "kernels/cpu/sparse.hpp"

namespace juntas::detail {
namespace {

// A *band* is the block of rows transposed per iteration: one cache line of each plane.
constexpr std::size_t kBandWords = 8, kBandBytes = 8 * kBandWords;
using Band = std::uint8_t[kLanes * kBandBytes];

// Interleaves the two halves of `from`. Five applications transpose [lane][byte] to [byte][lane].
JUNTAS_INLINE void interleave_columns(const Band& from, Band& to) {
  constexpr std::size_t kHalf = sizeof(Band) / 2;
  for (std::size_t i = 0; i < kHalf; ++i) {
    to[2 * i] = from[i];
    to[2 * i + 1] = from[kHalf + i];
  }
}

void build_group(const GroupJob& job) {
  for (std::size_t first = 0; first < job.word_count; first += kBandWords) {
    const std::size_t word_count =
        job.word_count - first < kBandWords ? job.word_count - first : kBandWords;
    // The layout is [vector][lane][row / 8] before transposing, and [row % 8][lane][row / 8] after.
    alignas(kAlignment) std::uint16_t bits[kGroupVectors][sizeof(Band) / 2];
    for (int v = 0; v < kGroupVectors; ++v) {
      for (int lane = 0; lane < kLanes; ++lane) {
        const std::uint64_t* plane = job.planes[v][lane];
        std::uint16_t* to = bits[v] + lane * kBandBytes / 2;
        if (plane && word_count == kBandWords) {
          std::memcpy(to, plane + first, kBandBytes);
        } else {
          std::memset(to, 0, kBandBytes);
          if (plane) std::memcpy(to, plane + first, 8 * word_count);
        }
      }
    }
    for (std::size_t offset = 0; offset < sizeof(Band) / 2; offset += Narrow::kSize) {
      Narrow square[kGroupVectors];
      JUNTAS_UNROLL(8)
      for (int v = 0; v < kGroupVectors; ++v) square[v] = Narrow::load(bits[v] + offset);
      transpose_bytes(square);
      JUNTAS_UNROLL(8)
      for (int r = 0; r < 8; ++r) square[r].store(bits[r] + offset);
    }
    for (int r = 0; r < 8; ++r) {
      alignas(kAlignment) Band odd, even;
      std::memcpy(even, bits[r], sizeof even);
      for (int round = 0; round < 2; ++round) {
        interleave_columns(even, odd);
        interleave_columns(odd, even);
      }
      interleave_columns(even, odd);
      for (std::size_t byte = 0; byte < 8 * word_count; ++byte)
        std::memcpy(job.group + (64 * first + 8 * byte + r) * kLanes, odd + byte * kLanes, kLanes);
    }
  }
}

}  // namespace
}  // namespace juntas::detail
