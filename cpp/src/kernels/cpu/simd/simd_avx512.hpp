// The vector types on AVX-512 with BITALG: Ice Lake, Zen 4 and later. See simd_baseline.hpp.
#pragma once

#include <immintrin.h>

#include <cstring>

#include "kernels/kernel.hpp"
#include "kernels/shared/inline.hpp"

namespace juntas::detail {
namespace {

constexpr double kRowCycles = 0.05, kCountCycles = 1;

using Lane = std::uint16_t;

JUNTAS_INLINE std::uint64_t popcount(std::uint64_t x) { return _mm_popcnt_u64(x); }

struct Narrow {
  using Value = std::uint16_t;
  static constexpr int kSize = 32;
  __m512i v;

  static Narrow load(const Value* from) { return {_mm512_load_si512(from)}; }
  static Narrow splat(Value value) { return {_mm512_set1_epi16(static_cast<short>(value))}; }
  void store(Value* to) const { _mm512_store_si512(to, v); }
  friend Narrow operator+(Narrow a, Narrow b) { return {_mm512_add_epi16(a.v, b.v)}; }
  friend Narrow operator-(Narrow a, Narrow b) { return {_mm512_sub_epi16(a.v, b.v)}; }
  friend Narrow operator*(Narrow a, Narrow b) { return {_mm512_mullo_epi16(a.v, b.v)}; }
  friend Narrow abs(Narrow a) { return {_mm512_abs_epi16(a.v)}; }
  friend Narrow max(Narrow a, Narrow b) { return {_mm512_max_epu16(a.v, b.v)}; }
  friend Narrow min(Narrow a, Narrow b) { return {_mm512_min_epu16(a.v, b.v)}; }
  friend std::uint32_t compare_greater_equal(Narrow a, Narrow b) {
    return _mm512_cmpge_epu16_mask(a.v, b.v);
  }
};

struct Wide {
  using Value = std::uint32_t;
  static constexpr int kSize = 16;
  __m512i v;

  static Wide load(const Value* from) { return {_mm512_load_si512(from)}; }
  static Wide splat(Value value) { return {_mm512_set1_epi32(static_cast<int>(value))}; }
  friend Wide operator+(Wide a, Wide b) { return {_mm512_add_epi32(a.v, b.v)}; }
  friend Wide operator-(Wide a, Wide b) { return {_mm512_sub_epi32(a.v, b.v)}; }
  friend Wide max(Wide a, Wide b) { return {_mm512_max_epu32(a.v, b.v)}; }
  friend Wide min(Wide a, Wide b) { return {_mm512_min_epu32(a.v, b.v)}; }
  friend std::uint32_t compare_greater_equal(Wide a, Wide b) {
    return _mm512_cmpge_epu32_mask(a.v, b.v);
  }
};

struct Floats {
  __m512 v;

  static Floats load(const float* from) { return {_mm512_loadu_ps(from)}; }
  static Floats splat(float value) { return {_mm512_set1_ps(value)}; }
  friend Floats operator+(Floats a, Floats b) { return {_mm512_add_ps(a.v, b.v)}; }
  friend Floats operator-(Floats a, Floats b) { return {_mm512_sub_ps(a.v, b.v)}; }
  friend Floats operator*(Floats a, Floats b) { return {_mm512_mul_ps(a.v, b.v)}; }
  friend Floats operator/(Floats a, Floats b) { return {_mm512_div_ps(a.v, b.v)}; }
  friend Floats max(Floats a, Floats b) { return {_mm512_max_ps(a.v, b.v)}; }
  void store(float* to) const { _mm512_storeu_ps(to, v); }
  friend std::uint32_t compare_greater_equal(Floats a, Floats b) {
    return _mm512_cmp_ps_mask(a.v, b.v, _CMP_GE_OQ);
  }
};

JUNTAS_INLINE Floats to_floats(Narrow x, int odd) {
  return {_mm512_cvtepi32_ps(odd ? _mm512_srli_epi32(x.v, 16)
                                 : _mm512_and_si512(x.v, _mm512_set1_epi32(0xffff)))};
}
JUNTAS_INLINE Floats to_floats(Wide x, int) { return {_mm512_cvtepi32_ps(x.v)}; }
JUNTAS_INLINE Floats multiply_add(Floats a, Floats b, Floats c) {
  return {_mm512_fmadd_ps(a.v, b.v, c.v)};
}
JUNTAS_INLINE Floats reciprocal(Floats x) { return {_mm512_rcp14_ps(x.v)}; }
JUNTAS_INLINE void split_float(Floats x, Floats& mantissa, Floats& exponent) {
  const __m512 positive = _mm512_max_ps(x.v, _mm512_set1_ps(1e-30f));
  mantissa = {_mm512_getmant_ps(positive, _MM_MANT_NORM_1_2, _MM_MANT_SIGN_zero)};
  exponent = {_mm512_getexp_ps(positive)};
}

struct Bytes {
  __m512i v;

  static Bytes load(const std::uint8_t* group, const std::uint32_t* rows) {
    const auto* lanes = reinterpret_cast<const __m256i*>(group);
    return {_mm512_inserti64x4(_mm512_castsi256_si512(_mm256_load_si256(lanes + rows[0])),
                               _mm256_load_si256(lanes + rows[8]), 1)};
  }
  void store(Lane* word) const {
    // Lane i takes bytes i and 32 + i.
    constexpr long long first = 0x2303220221012000, step = 0x0404040404040404;
    const __m512i order =
        _mm512_set_epi64(first + 7 * step, first + 6 * step, first + 5 * step, first + 4 * step,
                         first + 3 * step, first + 2 * step, first + step, first);
    _mm512_store_si512(word, _mm512_permutexvar_epi8(order, v));
  }
};

template <int Shift, int Mask>
JUNTAS_INLINE void swap_bits(Bytes& low, Bytes& high) {
  constexpr int kBitSelect = 0xe4;
  const __m512i mask = _mm512_set1_epi8(Mask), down = _mm512_srli_epi64(low.v, Shift);
  low.v = _mm512_ternarylogic_epi64(low.v, _mm512_slli_epi64(high.v, Shift), mask, kBitSelect);
  high.v = _mm512_ternarylogic_epi64(down, high.v, mask, kBitSelect);
}

JUNTAS_INLINE std::uint32_t compress_rows(const std::uint32_t* rows, std::uint32_t row_mask,
                                          std::uint32_t* out) {
  // Compress into a register, because compressing to memory is microcoded on Zen 4.
  const __m512i all = _mm512_loadu_si512(rows);
  _mm512_storeu_si512(out, _mm512_mask_compress_epi32(all, static_cast<__mmask16>(row_mask), all));
  return _mm_popcnt_u32(row_mask);
}

constexpr int kMaxLeftLanes = 16;
constexpr std::uint32_t kMaxWords = 4095;

// A 32-bit broadcast from memory is free, but a 16-bit one costs a shuffle. So two left lanes are
// broadcast together and ANDed with the right word twice: as is, and with adjacent lanes swapped.
template <int LeftCount>
struct PopcountAccumulator {
  __m512i straight[LeftCount / 2] = {}, crossed[LeftCount / 2] = {};

  JUNTAS_INLINE void add(const Lane* left, const Lane* right) {
    const __m512i word = _mm512_load_si512(right), swapped = _mm512_rol_epi32(word, 16);
    JUNTAS_UNROLL(8)
    for (int i = 0; i < LeftCount / 2; ++i) {
      int two;
      std::memcpy(&two, left + 2 * i, sizeof two);
      const __m512i pair = _mm512_set1_epi32(two);
      straight[i] =
          _mm512_add_epi16(straight[i], _mm512_popcnt_epi16(_mm512_and_si512(pair, word)));
      crossed[i] =
          _mm512_add_epi16(crossed[i], _mm512_popcnt_epi16(_mm512_and_si512(pair, swapped)));
    }
  }
  JUNTAS_INLINE void multiply(std::int16_t scale) {
    JUNTAS_UNROLL(8)
    for (int i = 0; i < LeftCount / 2; ++i) {
      straight[i] = _mm512_mullo_epi16(straight[i], _mm512_set1_epi16(scale));
      crossed[i] = _mm512_mullo_epi16(crossed[i], _mm512_set1_epi16(scale));
    }
  }
  JUNTAS_INLINE void add_multiple(const PopcountAccumulator& other, std::int16_t multiplier) {
    const __m512i factor = _mm512_set1_epi16(multiplier);
    JUNTAS_UNROLL(8)
    for (int i = 0; i < LeftCount / 2; ++i) {
      straight[i] = _mm512_add_epi16(straight[i], _mm512_mullo_epi16(other.straight[i], factor));
      crossed[i] = _mm512_add_epi16(crossed[i], _mm512_mullo_epi16(other.crossed[i], factor));
    }
  }
  JUNTAS_INLINE Narrow get_counts(int left, int) const {
    const __m512i a = straight[left / 2], b = _mm512_rol_epi32(crossed[left / 2], 16);
    constexpr __mmask32 odd = 0xaaaaaaaa;
    return {left % 2 ? _mm512_mask_blend_epi16(odd, b, a) : _mm512_mask_blend_epi16(odd, a, b)};
  }
};

}  // namespace
}  // namespace juntas::detail
