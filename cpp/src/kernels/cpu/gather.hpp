// Gathers a list of rows into words for counting, and filters a list of rows by a column's level.
#pragma once

#include "kernels/cpu/simd.hpp"

namespace juntas::detail {
namespace {

constexpr std::uint32_t kWordRows = 8 * sizeof(Lane);
constexpr std::size_t kPrefetchWords = 96 / kWordRows;

std::size_t count_bits(const std::uint64_t* words, std::size_t word_count) {
  std::size_t total = 0;
  for (std::size_t w = 0; w < word_count; ++w) total += popcount(words[w]);
  return total;
}

template <int Step, int Mask, class V, int Size>
JUNTAS_INLINE void transpose_stage(V (&square)[Size]) {
  JUNTAS_UNROLL(16)
  for (int i = 0; i < Size; ++i)
    if (!(i & Step)) swap_bits<Step, Mask>(square[i], square[i | Step]);
}

// Transposes an 8 x 8 bit matrix (rows by vectors) in each lane. The requested vectors lie in
// [First, End), which lets the compiler eliminate the steps that only other vectors need.
template <int First, int End>
void gather_vector_range(const GatherJob job) {
  for (std::size_t w = 0; w < job.word_count; ++w) {
    if (job.is_cold && w + kPrefetchWords < job.word_count)
      for (std::uint32_t r = 0; r < kWordRows; ++r)
        JUNTAS_PREFETCH(job.group +
                        std::size_t{job.rows[(w + kPrefetchWords) * kWordRows + r]} * kLanes);
    Bytes bytes[8];
    JUNTAS_UNROLL(8)
    for (int r = 0; r < 8; ++r) bytes[r] = Bytes::load(job.group, job.rows + w * kWordRows + r);
    transpose_stage<4, 0x0f>(bytes);
    transpose_stage<2, 0x33>(bytes);
    transpose_stage<1, 0x55>(bytes);
    JUNTAS_UNROLL(8)
    for (int v = First; v < End; ++v) {
      if (v < job.first || v >= job.end) continue;
      bytes[v].store(reinterpret_cast<Lane*>(job.panel + (v - job.first) * job.vector_bytes) +
                     w * kLanes);
    }
  }
}

void gather(const GatherJob& job) {
  if (job.end <= 4) return gather_vector_range<0, 4>(job);
  return job.first >= 4 ? gather_vector_range<4, 8>(job) : gather_vector_range<0, 8>(job);
}

std::uint32_t select_rows(const SelectJob& shared_job) {
  const SelectJob job = shared_job;
  const auto* words = reinterpret_cast<const Lane*>(job.vector) + job.lane;
  const std::size_t plane_lanes = job.vector_bytes / sizeof(Lane);
  std::uint32_t* out = job.out;
  for (std::uint32_t first = 0; first < job.row_count; first += kWordRows, words += kLanes) {
    std::uint32_t row_mask = words[0];
    if (job.reference_planes) {
      for (int p = 1; p < job.reference_planes; ++p) row_mask |= words[p * plane_lanes];
      row_mask ^=
          (1u << (job.row_count - first < kWordRows ? job.row_count - first : kWordRows)) - 1;
    }
    out += compress_rows(job.rows + first, row_mask, out);
  }
  return static_cast<std::uint32_t>(out - job.out);
}

}  // namespace
}  // namespace juntas::detail
