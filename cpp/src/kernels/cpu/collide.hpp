// The inner loops of the collision search: comparing the halves in a bucket, and counting the
// errors of one parity.
#pragma once

#include "kernels/cpu/simd/simd_algebra.hpp"

namespace juntas::detail {
namespace {

// count_differing_bits() returns the Hamming distance in each 64-bit lane. min_counts() and
// compare_less_equal() accept only such counts.
#if defined(JUNTAS_ISA_avx512)

constexpr double kComparisonCycles = kReferenceComparisonCycles;
constexpr int kRegisterVectorCount = 8;
JUNTAS_INLINE Words load_unaligned(const std::uint64_t* from) { return {_mm512_loadu_si512(from)}; }
JUNTAS_INLINE Words broadcast(std::uint64_t x) {
  return {_mm512_set1_epi64(static_cast<long long>(x))};
}
JUNTAS_INLINE Words count_differing_bits(Words a, Words b) {
  return {_mm512_popcnt_epi64((a ^ b).v)};
}
JUNTAS_INLINE Words min_counts(Words a, Words b) { return {_mm512_min_epu32(a.v, b.v)}; }
JUNTAS_INLINE std::uint64_t compare_less_equal(Words a, Words b) {
  return _mm512_cmple_epu64_mask(a.v, b.v);
}

#elif defined(JUNTAS_ISA_avx2)

constexpr double kComparisonCycles = 0.7;
constexpr int kRegisterVectorCount = 8;
JUNTAS_INLINE Words load_unaligned(const std::uint64_t* from) {
  return {_mm256_loadu_si256(reinterpret_cast<const __m256i*>(from))};
}
JUNTAS_INLINE Words broadcast(std::uint64_t x) {
  return {_mm256_set1_epi64x(static_cast<long long>(x))};
}
JUNTAS_INLINE Words count_differing_bits(Words a, Words b) {
  Words bytes = {};
  bytes.add_bits(a ^ b);
  return {_mm256_sad_epu8(bytes.v, _mm256_setzero_si256())};
}
JUNTAS_INLINE Words min_counts(Words a, Words b) { return {_mm256_min_epu32(a.v, b.v)}; }
JUNTAS_INLINE std::uint64_t compare_less_equal(Words a, Words b) {
  return 15 ^ _mm256_movemask_pd(_mm256_castsi256_pd(_mm256_cmpgt_epi64(a.v, b.v)));
}

#elif defined(JUNTAS_ISA_neon)

constexpr double kComparisonCycles = 1;
constexpr int kRegisterVectorCount = 8;
JUNTAS_INLINE Words load_unaligned(const std::uint64_t* from) { return Words::load(from); }
JUNTAS_INLINE Words broadcast(std::uint64_t x) { return {vreinterpretq_u8_u64(vdupq_n_u64(x))}; }
JUNTAS_INLINE Words count_differing_bits(Words a, Words b) {
  return {vreinterpretq_u8_u64(vpaddlq_u32(vpaddlq_u16(vpaddlq_u8(vcntq_u8((a ^ b).v)))))};
}
JUNTAS_INLINE Words min_counts(Words a, Words b) { return {vminq_u8(a.v, b.v)}; }
JUNTAS_INLINE std::uint64_t compare_less_equal(Words a, Words b) {
  const uint64x2_t mask = vcleq_u64(vreinterpretq_u64_u8(a.v), vreinterpretq_u64_u8(b.v));
  return (vgetq_lane_u64(mask, 0) & 1) | (vgetq_lane_u64(mask, 1) & 2);
}

#else

constexpr double kComparisonCycles = 3;
constexpr int kRegisterVectorCount = 4;
JUNTAS_INLINE Words load_unaligned(const std::uint64_t* from) { return {*from}; }
JUNTAS_INLINE Words broadcast(std::uint64_t x) { return {x}; }
JUNTAS_INLINE Words count_differing_bits(Words a, Words b) { return {popcount(a.v ^ b.v)}; }
JUNTAS_INLINE Words min_counts(Words a, Words b) { return a.v < b.v ? a : b; }
JUNTAS_INLINE std::uint64_t compare_less_equal(Words a, Words b) { return a.v <= b.v; }

#endif

// Compares all left words with `Vectors` vectors of right words, which start at index `first` and
// stay in registers. Appends the matches to `out` and returns the new end.
template <int Vectors>
Match* match_block(const MatchJob& job, std::uint32_t first, Match* out) {
  if constexpr (Vectors > 1)
    if (job.right_count - first <= (Vectors - 1) * Words::kSize)
      return match_block<Vectors - 1>(job, first, out);
  Words right_words[Vectors];
  JUNTAS_UNROLL(8)
  for (int v = 0; v < Vectors; ++v)
    right_words[v] = load_unaligned(job.right + first + v * Words::kSize);
  const Words limit = broadcast(job.max_differences);
  const std::uint64_t* const left_words = job.left;
  for (std::uint32_t l = 0, end = job.left_count; l < end; ++l) {
    const Words left = broadcast(left_words[l]);
    Words counts[Vectors], min_count = counts[0] = count_differing_bits(left, right_words[0]);
    JUNTAS_UNROLL(8)
    for (int v = 1; v < Vectors; ++v)
      min_count = min_counts(min_count, counts[v] = count_differing_bits(left, right_words[v]));
    if (compare_less_equal(min_count, limit) == 0) continue;
    std::uint64_t matching_lanes = 0;
    JUNTAS_UNROLL(8)
    for (int v = 0; v < Vectors; ++v)
      matching_lanes |= compare_less_equal(counts[v], limit) << v * Words::kSize;
    for (; matching_lanes != 0; matching_lanes &= matching_lanes - 1) {
      *out = {l,
              first + static_cast<std::uint32_t>(popcount(~matching_lanes & (matching_lanes - 1)))};
      out += out->right < job.right_count;
    }
  }
  return out;
}

std::size_t match_words(const MatchJob& job) {
  Match* out = job.out;
  for (std::uint32_t first = 0; first < job.right_count;
       first += kRegisterVectorCount * Words::kSize)
    out = match_block<kRegisterVectorCount>(job, first, out);
  return static_cast<std::size_t>(out - job.out);
}

std::size_t count_parity(const std::uint64_t* const* vectors, std::size_t count,
                         std::size_t word_count) {
  std::size_t word = 0, total = 0;
  while (word + Words::kSize <= word_count) {
    Words popcounts = {};
    for (std::size_t step = 0; step < kMaxPopcountSteps && word + Words::kSize <= word_count;
         ++step, word += Words::kSize) {
      Words sum = {};
      for (std::size_t i = 0; i < count; ++i) sum = sum ^ load_unaligned(vectors[i] + word);
      popcounts.add_bits(sum);
    }
    total += static_cast<std::size_t>(popcounts.sum_popcounts());
  }
  for (; word < word_count; ++word) {
    std::uint64_t sum = 0;
    for (std::size_t i = 0; i < count; ++i) sum ^= vectors[i][word];
    total += popcount(sum);
  }
  return total;
}

}  // namespace
}  // namespace juntas::detail
