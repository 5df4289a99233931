// Counts pairs by summing the lines of the rows that are set in one plane. See sparse_jobs.hpp.
//
// The sums are *bit-sliced*: one vector holds bit 0 of 512 sums, the next holds bit 1, and so on.
// Adding a line then costs one full adder on average.
#pragma once

#include "kernels/cpu/count.hpp"
#include "kernels/cpu/simd/simd_sparse.hpp"

namespace juntas::detail {
namespace {

constexpr int kSumBits = 12;
static_assert(kMaxChunkRows < 1 << kSumBits && kMaxChunkRows % 64 == 0);
static_assert(kMaxChunkRows * kRowOffset <= UINT16_MAX);

// A 16 x 16 bit matrix in each lane.
using Square = Narrow[kLineVectors];

// Transposes the 8 x 8 bit matrix formed by each byte position of 8 consecutive vectors.
template <int Size>
JUNTAS_INLINE void transpose_bytes(Narrow (&square)[Size]) {
  transpose_stage<4, 0x0f0f>(square);
  transpose_stage<2, 0x3333>(square);
  transpose_stage<1, 0x5555>(square);
}

JUNTAS_INLINE void transpose(Square& square) {
  transpose_stage<8, 0x00ff>(square);
  transpose_bytes(square);
}

// Concatenates the words starting at row `first` into one `Bits` value per lane. Words past `rows`
// hold stale data and are skipped.
template <class Bits>
JUNTAS_INLINE void join_words(const std::uint8_t* words, std::uint32_t first, std::uint32_t rows,
                              Bits (&out)[kLanes]) {
  constexpr std::uint32_t kWords = sizeof(Bits) / sizeof(Lane);
  const Lane* from = reinterpret_cast<const Lane*>(words) + first / kWordRows * kLanes;
  const auto join = [&](std::uint32_t count) {
    for (int lane = 0; lane < kLanes; ++lane) {
      Bits bits = 0;
      for (std::uint32_t w = 0; w < count; ++w)
        bits |= static_cast<Bits>(Bits{from[w * kLanes + lane]} << w * kWordRows);
      out[lane] = bits;
    }
  };
  const std::uint32_t remaining_words = (rows - first + kWordRows - 1) / kWordRows;
  remaining_words >= kWords ? join(kWords) : join(remaining_words);
}

void make_strips(const StripJob& shared_job) {
  const StripJob job = shared_job;
  std::uint8_t* strip = job.strips;
  for (int first = 0; first < job.vector_count; first += kLineVectors, strip += kStripBytes) {
    auto* lines = reinterpret_cast<std::uint16_t*>(strip);
    alignas(kAlignment) std::uint16_t words[kLineVectors][kLanes] = {};
    for (std::uint32_t row = 0; row < job.row_count; row += 16) {
      for (int v = 0; v < kLineVectors && first + v < job.vector_count; ++v)
        join_words(job.words + (first + v) * job.vector_bytes, row, job.row_count, words[v]);
      for (int lane = 0; lane < kLanes; lane += Narrow::kSize) {
        Square square;
        JUNTAS_UNROLL(16)
        for (int v = 0; v < kLineVectors; ++v) square[v] = Narrow::load(words[v] + lane);
        transpose(square);
        JUNTAS_UNROLL(16)
        for (int r = 0; r < 16; ++r) square[r].store(lines + (row + r) * kLanes + lane);
      }
    }
    std::memset(strip + kMaxChunkRows * kLineBytes, 0, kLineBytes);
  }
}

struct Line {
  Narrow vectors[kVectorsPerBlock];
};

// Adds 2^Bit lines from `list` to sums[0..Bit), and returns the carry into sums[Bit].
template <int Bit>
JUNTAS_INLINE Line add_lines(const std::uint8_t* strip, const std::uint16_t* list,
                             Line (&sums)[kSumBits]) {
  Line carry;
  if constexpr (Bit == 0) {
    const auto* line =
        reinterpret_cast<const std::uint16_t*>(strip + std::size_t{*list} * kOffsetBytes);
    for (int p = 0; p < kVectorsPerBlock; ++p)
      carry.vectors[p] = Narrow::load(line + p * Narrow::kSize);
  } else {
    const Line a = add_lines<Bit - 1>(strip, list, sums);
    const Line b = add_lines<Bit - 1>(strip, list + (1 << (Bit - 1)), sums);
    for (int p = 0; p < kVectorsPerBlock; ++p)
      carry.vectors[p] = add_with_carry(sums[Bit - 1].vectors[p], a.vectors[p], b.vectors[p]);
  }
  return carry;
}

template <int Bit>
JUNTAS_INLINE void add_and_carry(const std::uint8_t* strip, const std::uint16_t* list,
                                 Line (&sums)[kSumBits]) {
  Line carry = add_lines<Bit>(strip, list, sums);
  JUNTAS_UNROLL(12)
  for (int bit = Bit; bit < kSumBits; ++bit) {
    for (int p = 0; p < kVectorsPerBlock; ++p) {
      const Narrow before = sums[bit].vectors[p];
      sums[bit].vectors[p] = before ^ carry.vectors[p];
      carry.vectors[p] = before & carry.vectors[p];
    }
  }
}

// Lists are padded to a multiple of kShortStep.
constexpr int kLongStepBits = 5, kShortStepBits = 3;
constexpr int kLongStep = 1 << kLongStepBits, kShortStep = 1 << kShortStepBits;

// Sums the lines in [list, end), and writes 16-bit counts for each vector of the strip to `out`.
JUNTAS_NOINLINE void sum_lines(const std::uint8_t* strip, const std::uint16_t* list,
                               const std::uint16_t* end, Line (&out)[kLineVectors]) {
  Line sums[kSumBits];
  JUNTAS_UNROLL(12)
  for (Line& bit : sums)
    for (Narrow& vector : bit.vectors) vector = Narrow::splat(0);
  for (; end - list >= kLongStep; list += kLongStep)
    add_and_carry<kLongStepBits>(strip, list, sums);
  for (; list < end; list += kShortStep) add_and_carry<kShortStepBits>(strip, list, sums);

  JUNTAS_UNROLL(2)
  for (int p = 0; p < kVectorsPerBlock; ++p) {
    Square square;
    JUNTAS_UNROLL(16)
    for (int bit = 0; bit < kLineVectors; ++bit)
      square[bit] = bit < kSumBits ? sums[bit].vectors[p] : Narrow::splat(0);
    transpose(square);
    JUNTAS_UNROLL(16)
    for (int v = 0; v < kLineVectors; ++v) out[v].vectors[p] = square[v];
  }
}

template <class Count>
JUNTAS_NOINLINE void store_sums(const Line (&sums)[kLineVectors], Count multiplier, Count scale,
                                Count* counts) {
  for (const Line& line : sums) {
    for (const Narrow& vector : line.vectors) {
      auto sum = convert_counts(vector, counts);
      using V = decltype(sum);
      if (multiplier != 1) sum = sum * V::splat(multiplier);
      if (scale) sum = sum + V::load(counts) * V::splat(scale);
      sum.store(counts);
      counts += Narrow::kSize;
    }
  }
}

template <class Count>
void count_sparse(const SparseJob<Count>& shared_job) {
  const SparseJob<Count> job = shared_job;
  const std::uint32_t word_count = (job.row_count + 63) / 64;
  std::uint64_t row_masks[kLanes][kMaxChunkRows / 64];
  for (std::uint32_t w = 0; w < word_count; ++w) {
    std::uint64_t word[kLanes];
    join_words(job.words, 64 * w, job.row_count, word);
    for (int lane = 0; lane < kLanes; ++lane) row_masks[lane][w] = word[lane];
  }

  std::uint16_t list[kMaxChunkRows + 32];
  for (int lane = 0; lane < kLanes; ++lane) {
    std::uint16_t* const end = list_set_bits(row_masks[lane], word_count, list);
    if (end == list && job.scale == 1) continue;
    for (int i = 0; i < kShortStep; ++i) end[i] = kMaxChunkRows * kRowOffset;
    for (int s = 0; s < job.strip_count; ++s) {
      const std::size_t offset = lane * job.lane_stride + s * kLineVectors * kLanes;
      // A tile's counts do not fit in L2, so prefetch them while the lines are summed.
      for (std::size_t i = 0; i < kLineVectors * kLanes; i += kLineBytes / sizeof(Count)) {
        JUNTAS_PREFETCH(job.counts + offset + i);
        if (job.values) JUNTAS_PREFETCH(job.values + offset + i);
      }
      Line sums[kLineVectors];
      sum_lines(job.strips + s * kStripBytes, list, end, sums);
      store_sums<Count>(sums, 1, job.scale, job.counts + offset);
      if (job.values) store_sums(sums, job.value, job.scale, job.values + offset);
    }
  }
}

}  // namespace
}  // namespace juntas::detail
