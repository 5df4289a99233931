// The vector types used by algebra.hpp, for each instruction set.
//
// `Words` is one register of a bit vector. It also serves as a popcount accumulator: add_bits() may
// be called up to kMaxPopcountSteps times before sum_popcounts(). Tile sizes are chosen to fit in
// registers.
#pragma once

#include "kernels/cpu/simd.hpp"

namespace juntas::detail {
namespace {

#if defined(JUNTAS_ISA_avx512)

constexpr int kBitTileLeftCount = 4, kBitTileRightCount = 4, kTileColumns = 8;
constexpr std::size_t kMaxPopcountSteps = 1 << 20;

struct Words {
  static constexpr int kSize = 8;
  __m512i v;

  static Words load(const std::uint64_t* from) { return {_mm512_load_si512(from)}; }
  friend Words operator^(Words a, Words b) { return {_mm512_xor_si512(a.v, b.v)}; }
  friend Words operator&(Words a, Words b) { return {_mm512_and_si512(a.v, b.v)}; }
  void add_bits(Words x) { v = _mm512_add_epi64(v, _mm512_popcnt_epi64(x.v)); }
  std::int64_t sum_popcounts() const { return _mm512_reduce_add_epi64(v); }
};

struct Doubles {
  static constexpr int kSize = 8;
  __m512d v;

  static Doubles load(const double* from) { return {_mm512_loadu_pd(from)}; }
  static Doubles splat(double value) { return {_mm512_set1_pd(value)}; }
  void store(double* to) const { _mm512_storeu_pd(to, v); }
  void add_product(Doubles a, Doubles b) { v = _mm512_fmadd_pd(a.v, b.v, v); }
  friend Doubles operator+(Doubles a, Doubles b) { return {_mm512_add_pd(a.v, b.v)}; }
};

#elif defined(JUNTAS_ISA_avx2)

constexpr int kBitTileLeftCount = 2, kBitTileRightCount = 3, kTileColumns = 4;
constexpr std::size_t kMaxPopcountSteps = 31;

struct Words {
  static constexpr int kSize = 4;
  __m256i v;

  static Words load(const std::uint64_t* from) { return {load_vector(from)}; }
  friend Words operator^(Words a, Words b) { return {_mm256_xor_si256(a.v, b.v)}; }
  friend Words operator&(Words a, Words b) { return {_mm256_and_si256(a.v, b.v)}; }
  void add_bits(Words x) {
    constexpr long long first = 0x0302020102010100, second = 0x0403030203020201;
    const __m256i bits = _mm256_set_epi64x(second, first, second, first);
    const __m256i nibble = _mm256_set1_epi8(15), low = _mm256_and_si256(x.v, nibble);
    const __m256i high = _mm256_and_si256(_mm256_srli_epi16(x.v, 4), nibble);
    v = _mm256_add_epi8(
        v, _mm256_add_epi8(_mm256_shuffle_epi8(bits, low), _mm256_shuffle_epi8(bits, high)));
  }
  std::int64_t sum_popcounts() const {
    const __m256i four = _mm256_sad_epu8(v, _mm256_setzero_si256());
    const __m128i two =
        _mm_add_epi64(_mm256_castsi256_si128(four), _mm256_extracti128_si256(four, 1));
    return _mm_cvtsi128_si64(_mm_add_epi64(two, _mm_unpackhi_epi64(two, two)));
  }
};

struct Doubles {
  static constexpr int kSize = 4;
  __m256d v;

  static Doubles load(const double* from) { return {_mm256_loadu_pd(from)}; }
  static Doubles splat(double value) { return {_mm256_set1_pd(value)}; }
  void store(double* to) const { _mm256_storeu_pd(to, v); }
  void add_product(Doubles a, Doubles b) { v = _mm256_fmadd_pd(a.v, b.v, v); }
  friend Doubles operator+(Doubles a, Doubles b) { return {_mm256_add_pd(a.v, b.v)}; }
};

#elif defined(JUNTAS_ISA_neon)

constexpr int kBitTileLeftCount = 4, kBitTileRightCount = 4, kTileColumns = 6;
constexpr std::size_t kMaxPopcountSteps = 31;

struct Words {
  static constexpr int kSize = 2;
  uint8x16_t v;

  static Words load(const std::uint64_t* from) { return {vreinterpretq_u8_u64(vld1q_u64(from))}; }
  friend Words operator^(Words a, Words b) { return {veorq_u8(a.v, b.v)}; }
  friend Words operator&(Words a, Words b) { return {vandq_u8(a.v, b.v)}; }
  void add_bits(Words x) { v = vaddq_u8(v, vcntq_u8(x.v)); }
  std::int64_t sum_popcounts() const { return vaddlvq_u8(v); }
};

struct Doubles {
  static constexpr int kSize = 2;
  float64x2_t v;

  static Doubles load(const double* from) { return {vld1q_f64(from)}; }
  static Doubles splat(double value) { return {vdupq_n_f64(value)}; }
  void store(double* to) const { vst1q_f64(to, v); }
  void add_product(Doubles a, Doubles b) { v = vfmaq_f64(v, a.v, b.v); }
  friend Doubles operator+(Doubles a, Doubles b) { return {vaddq_f64(a.v, b.v)}; }
};

#else

constexpr int kBitTileLeftCount = 2, kBitTileRightCount = 2, kTileColumns = 3;
constexpr std::size_t kMaxPopcountSteps = 31;

struct Words {
  static constexpr int kSize = 1;
  std::uint64_t v;

  static Words load(const std::uint64_t* from) { return {*from}; }
  friend Words operator^(Words a, Words b) { return {a.v ^ b.v}; }
  friend Words operator&(Words a, Words b) { return {a.v & b.v}; }
  void add_bits(Words x) { v += count_bits_per_byte(x.v); }
  std::int64_t sum_popcounts() const {
    constexpr std::uint64_t even = 0x00ff00ff00ff00ff;
    return static_cast<std::int64_t>(((v & even) + (v >> 8 & even)) * 0x0001000100010001 >> 48);
  }
};

struct Doubles {
  static constexpr int kSize = 2;
  double v[2];

  static Doubles load(const double* from) { return {{from[0], from[1]}}; }
  static Doubles splat(double value) { return {{value, value}}; }
  void store(double* to) const { std::memcpy(to, v, sizeof v); }
  void add_product(Doubles a, Doubles b) {
    v[0] += a.v[0] * b.v[0];
    v[1] += a.v[1] * b.v[1];
  }
  friend Doubles operator+(Doubles a, Doubles b) { return {{a.v[0] + b.v[0], a.v[1] + b.v[1]}}; }
};

#endif

JUNTAS_INLINE void prefetch([[maybe_unused]] const double* address) {
#ifndef _MSC_VER
  __builtin_prefetch(address, 1);
#endif
}

}  // namespace
}  // namespace juntas::detail
