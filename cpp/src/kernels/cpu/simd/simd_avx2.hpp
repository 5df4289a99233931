// The vector types on AVX2 with FMA. See simd_baseline.hpp.
#pragma once

#include <immintrin.h>

#include "kernels/kernel.hpp"
#include "kernels/shared/inline.hpp"

namespace juntas::detail {
namespace {

constexpr double kRowCycles = 0.16, kCountCycles = 2;

using Lane = std::uint8_t;

JUNTAS_INLINE std::uint64_t popcount(std::uint64_t x) { return _mm_popcnt_u64(x); }
JUNTAS_INLINE __m256i load_vector(const void* from) {
  return _mm256_load_si256(static_cast<const __m256i*>(from));
}
JUNTAS_INLINE void store_vector(void* to, __m256i x) {
  _mm256_store_si256(static_cast<__m256i*>(to), x);
}

struct Narrow {
  using Value = std::uint16_t;
  static constexpr int kSize = 16;
  __m256i v;

  static Narrow load(const Value* from) { return {load_vector(from)}; }
  static Narrow splat(Value value) { return {_mm256_set1_epi16(static_cast<short>(value))}; }
  void store(Value* to) const { store_vector(to, v); }
  friend Narrow operator+(Narrow a, Narrow b) { return {_mm256_add_epi16(a.v, b.v)}; }
  friend Narrow operator-(Narrow a, Narrow b) { return {_mm256_sub_epi16(a.v, b.v)}; }
  friend Narrow operator*(Narrow a, Narrow b) { return {_mm256_mullo_epi16(a.v, b.v)}; }
  friend Narrow abs(Narrow a) { return {_mm256_abs_epi16(a.v)}; }
  friend Narrow max(Narrow a, Narrow b) { return {_mm256_max_epu16(a.v, b.v)}; }
  friend Narrow min(Narrow a, Narrow b) { return {_mm256_min_epu16(a.v, b.v)}; }
  friend std::uint32_t compare_greater_equal(Narrow a, Narrow b) {
    const __m256i mask = _mm256_cmpeq_epi16(a.v, max(a, b).v);
    return _mm_movemask_epi8(
        _mm_packs_epi16(_mm256_castsi256_si128(mask), _mm256_extracti128_si256(mask, 1)));
  }
};

struct Wide {
  using Value = std::uint32_t;
  static constexpr int kSize = 8;
  __m256i v;

  static Wide load(const Value* from) { return {load_vector(from)}; }
  static Wide splat(Value value) { return {_mm256_set1_epi32(static_cast<int>(value))}; }
  friend Wide operator+(Wide a, Wide b) { return {_mm256_add_epi32(a.v, b.v)}; }
  friend Wide operator-(Wide a, Wide b) { return {_mm256_sub_epi32(a.v, b.v)}; }
  friend Wide max(Wide a, Wide b) { return {_mm256_max_epu32(a.v, b.v)}; }
  friend Wide min(Wide a, Wide b) { return {_mm256_min_epu32(a.v, b.v)}; }
  friend std::uint32_t compare_greater_equal(Wide a, Wide b) {
    return _mm256_movemask_ps(_mm256_castsi256_ps(_mm256_cmpeq_epi32(a.v, max(a, b).v)));
  }
};

struct Floats {
  __m256 v;

  static Floats load(const float* from) { return {_mm256_loadu_ps(from)}; }
  static Floats splat(float value) { return {_mm256_set1_ps(value)}; }
  friend Floats operator+(Floats a, Floats b) { return {_mm256_add_ps(a.v, b.v)}; }
  friend Floats operator-(Floats a, Floats b) { return {_mm256_sub_ps(a.v, b.v)}; }
  friend Floats operator*(Floats a, Floats b) { return {_mm256_mul_ps(a.v, b.v)}; }
  friend Floats operator/(Floats a, Floats b) { return {_mm256_div_ps(a.v, b.v)}; }
  friend Floats max(Floats a, Floats b) { return {_mm256_max_ps(a.v, b.v)}; }
  void store(float* to) const { _mm256_storeu_ps(to, v); }
  friend std::uint32_t compare_greater_equal(Floats a, Floats b) {
    return _mm256_movemask_ps(_mm256_cmp_ps(a.v, b.v, _CMP_GE_OQ));
  }
};

JUNTAS_INLINE Floats to_floats(Narrow x, int odd) {
  return {_mm256_cvtepi32_ps(odd ? _mm256_srli_epi32(x.v, 16)
                                 : _mm256_and_si256(x.v, _mm256_set1_epi32(0xffff)))};
}
JUNTAS_INLINE Floats to_floats(Wide x, int) { return {_mm256_cvtepi32_ps(x.v)}; }
JUNTAS_INLINE Floats multiply_add(Floats a, Floats b, Floats c) {
  return {_mm256_fmadd_ps(a.v, b.v, c.v)};
}
JUNTAS_INLINE Floats reciprocal(Floats x) { return {_mm256_rcp_ps(x.v)}; }
JUNTAS_INLINE void split_float(Floats x, Floats& mantissa, Floats& exponent) {
  const __m256 fraction = _mm256_and_ps(x.v, _mm256_castsi256_ps(_mm256_set1_epi32(0x007fffff)));
  mantissa = {_mm256_or_ps(fraction, _mm256_set1_ps(1))};
  const __m256i biased = _mm256_srli_epi32(_mm256_castps_si256(x.v), 23);
  exponent = {_mm256_cvtepi32_ps(_mm256_sub_epi32(biased, _mm256_set1_epi32(127)))};
}

struct Bytes {
  __m256i v;

  static Bytes load(const std::uint8_t* group, const std::uint32_t* rows) {
    return {load_vector(group + std::size_t{rows[0]} * kLanes)};
  }
  void store(Lane* word) const { store_vector(word, v); }
};

template <int Shift, int Mask>
JUNTAS_INLINE void swap_bits(Bytes& low, Bytes& high) {
  const __m256i differ = _mm256_and_si256(_mm256_xor_si256(_mm256_srli_epi64(low.v, Shift), high.v),
                                          _mm256_set1_epi8(Mask));
  low.v = _mm256_xor_si256(low.v, _mm256_slli_epi64(differ, Shift));
  high.v = _mm256_xor_si256(high.v, differ);
}

// For each byte value, the indices of its set bits.
struct SetBitTable {
  std::uint8_t indices[256][8] = {};

  constexpr SetBitTable() {
    for (int byte = 0; byte < 256; ++byte)
      for (std::uint8_t bit = 0, count = 0; bit < 8; ++bit)
        if (byte >> bit & 1) indices[byte][count++] = bit;
  }
};
constexpr SetBitTable kSetBitTable;

JUNTAS_INLINE std::uint32_t compress_rows(const std::uint32_t* rows, std::uint32_t row_mask,
                                          std::uint32_t* out) {
  const __m128i indices =
      _mm_loadl_epi64(reinterpret_cast<const __m128i*>(kSetBitTable.indices[row_mask]));
  const __m256i all = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(rows));
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(out),
                      _mm256_permutevar8x32_epi32(all, _mm256_cvtepu8_epi32(indices)));
  return _mm_popcnt_u32(row_mask);
}

// Lookup tables of popcount(left nibble & right nibble), indexed as [left byte][nibble][right].
struct alignas(32) AndPopcountTable {
  std::uint8_t counts[256][2][16] = {};

  constexpr AndPopcountTable() {
    for (int left = 0; left < 256; ++left)
      for (int half = 0; half < 2; ++half)
        for (int right = 0; right < 16; ++right) {
          const int both = left >> 4 * half & right;
          counts[left][half][right] =
              static_cast<std::uint8_t>(both - both / 2 - both / 4 - both / 8);
        }
  }
};
constexpr AndPopcountTable kAndPopcountTable;

constexpr int kMaxLeftLanes = 8;
constexpr std::uint32_t kMaxWords = 31;

// The left byte selects the shuffle table, so one shuffle does the AND and popcount of four rows.
template <int LeftCount>
struct PopcountAccumulator {
  __m256i sums[LeftCount] = {};

  JUNTAS_INLINE void add(const Lane* left, const Lane* right) {
    const __m256i word = load_vector(right), nibble = _mm256_set1_epi8(15);
    const __m256i low = _mm256_and_si256(word, nibble);
    const __m256i high = _mm256_and_si256(_mm256_srli_epi16(word, 4), nibble);
    JUNTAS_UNROLL(8)
    for (int i = 0; i < LeftCount; ++i) {
      const auto* tables = reinterpret_cast<const __m128i*>(kAndPopcountTable.counts[left[i]]);
      const __m256i popcounts =
          _mm256_add_epi8(_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(tables[0]), low),
                          _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(tables[1]), high));
      sums[i] = _mm256_add_epi8(sums[i], popcounts);
    }
  }
  JUNTAS_INLINE Narrow get_counts(int left, int vector_index) const {
    return {_mm256_cvtepu8_epi16(vector_index ? _mm256_extracti128_si256(sums[left], 1)
                                              : _mm256_castsi256_si128(sums[left]))};
  }
};

}  // namespace
}  // namespace juntas::detail
