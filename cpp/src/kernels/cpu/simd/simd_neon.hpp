// The vector types on 64-bit Arm. See simd_baseline.hpp.
#pragma once

#include <arm_neon.h>

#include "kernels/kernel.hpp"
#include "kernels/shared/inline.hpp"

namespace juntas::detail {
namespace {

constexpr double kRowCycles = 0.25, kCountCycles = 4;

using Lane = std::uint8_t;

JUNTAS_INLINE std::uint64_t popcount(std::uint64_t x) { return vaddv_u8(vcnt_u8(vcreate_u8(x))); }

constexpr std::uint16_t kLaneBits[8] = {1, 2, 4, 8, 16, 32, 64, 128};
JUNTAS_INLINE std::uint32_t to_bit_mask(uint32x4_t mask) {
  return vaddv_u16(vand_u16(vmovn_u32(mask), vld1_u16(kLaneBits)));
}

struct Narrow {
  using Value = std::uint16_t;
  static constexpr int kSize = 8;
  uint16x8_t v;

  static Narrow load(const Value* from) { return {vld1q_u16(from)}; }
  static Narrow splat(Value value) { return {vdupq_n_u16(value)}; }
  void store(Value* to) const { vst1q_u16(to, v); }
  friend Narrow operator+(Narrow a, Narrow b) { return {vaddq_u16(a.v, b.v)}; }
  friend Narrow operator-(Narrow a, Narrow b) { return {vsubq_u16(a.v, b.v)}; }
  friend Narrow operator*(Narrow a, Narrow b) { return {vmulq_u16(a.v, b.v)}; }
  friend Narrow abs(Narrow a) {
    return {vreinterpretq_u16_s16(vabsq_s16(vreinterpretq_s16_u16(a.v)))};
  }
  friend Narrow max(Narrow a, Narrow b) { return {vmaxq_u16(a.v, b.v)}; }
  friend Narrow min(Narrow a, Narrow b) { return {vminq_u16(a.v, b.v)}; }
  friend std::uint32_t compare_greater_equal(Narrow a, Narrow b) {
    return vaddvq_u16(vandq_u16(vcgeq_u16(a.v, b.v), vld1q_u16(kLaneBits)));
  }
};

struct Wide {
  using Value = std::uint32_t;
  static constexpr int kSize = 4;
  uint32x4_t v;

  static Wide load(const Value* from) { return {vld1q_u32(from)}; }
  static Wide splat(Value value) { return {vdupq_n_u32(value)}; }
  friend Wide operator+(Wide a, Wide b) { return {vaddq_u32(a.v, b.v)}; }
  friend Wide operator-(Wide a, Wide b) { return {vsubq_u32(a.v, b.v)}; }
  friend Wide max(Wide a, Wide b) { return {vmaxq_u32(a.v, b.v)}; }
  friend Wide min(Wide a, Wide b) { return {vminq_u32(a.v, b.v)}; }
  friend std::uint32_t compare_greater_equal(Wide a, Wide b) {
    return to_bit_mask(vcgeq_u32(a.v, b.v));
  }
};

struct Floats {
  float32x4_t v;

  static Floats load(const float* from) { return {vld1q_f32(from)}; }
  static Floats splat(float value) { return {vdupq_n_f32(value)}; }
  friend Floats operator+(Floats a, Floats b) { return {vaddq_f32(a.v, b.v)}; }
  friend Floats operator-(Floats a, Floats b) { return {vsubq_f32(a.v, b.v)}; }
  friend Floats operator*(Floats a, Floats b) { return {vmulq_f32(a.v, b.v)}; }
  friend Floats operator/(Floats a, Floats b) { return {vdivq_f32(a.v, b.v)}; }
  friend Floats max(Floats a, Floats b) { return {vmaxq_f32(a.v, b.v)}; }
  void store(float* to) const { vst1q_f32(to, v); }
  friend std::uint32_t compare_greater_equal(Floats a, Floats b) {
    return to_bit_mask(vcgeq_f32(a.v, b.v));
  }
};

JUNTAS_INLINE Floats to_floats(Narrow x, int odd) {
  const uint32x4_t pairs = vreinterpretq_u32_u16(x.v);
  return {vcvtq_f32_u32(odd ? vshrq_n_u32(pairs, 16) : vandq_u32(pairs, vdupq_n_u32(0xffff)))};
}
JUNTAS_INLINE Floats to_floats(Wide x, int) { return {vcvtq_f32_s32(vreinterpretq_s32_u32(x.v))}; }
JUNTAS_INLINE Floats multiply_add(Floats a, Floats b, Floats c) {
  return {vfmaq_f32(c.v, a.v, b.v)};
}
JUNTAS_INLINE Floats reciprocal(Floats x) {
  const float32x4_t estimate = vrecpeq_f32(x.v);  // 8 bits of precision; one Newton step gives 16
  return {vmulq_f32(estimate, vrecpsq_f32(estimate, x.v))};
}
JUNTAS_INLINE void split_float(Floats x, Floats& mantissa, Floats& exponent) {
  mantissa = {vbslq_f32(vdupq_n_u32(0x007fffff), x.v, vdupq_n_f32(1))};
  const int32x4_t biased = vshrq_n_s32(vreinterpretq_s32_f32(x.v), 23);
  exponent = {vcvtq_f32_s32(vsubq_s32(biased, vdupq_n_s32(127)))};
}

struct Bytes {
  uint8x16_t halves[2];

  static Bytes load(const std::uint8_t* group, const std::uint32_t* rows) {
    const std::uint8_t* row = group + std::size_t{rows[0]} * kLanes;
    return {{vld1q_u8(row), vld1q_u8(row + 16)}};
  }
  void store(Lane* word) const {
    vst1q_u8(word, halves[0]);
    vst1q_u8(word + 16, halves[1]);
  }
};

template <int Shift, int Mask>
JUNTAS_INLINE void swap_bits(Bytes& low, Bytes& high) {
  const uint8x16_t mask = vdupq_n_u8(Mask);
  for (int half = 0; half < 2; ++half) {
    const uint8x16_t a = low.halves[half], b = high.halves[half];
    low.halves[half] = vbslq_u8(mask, a, vshlq_n_u8(b, Shift));
    high.halves[half] = vbslq_u8(mask, vshrq_n_u8(a, Shift), b);
  }
}

constexpr int kMaxLeftLanes = 8;
constexpr std::uint32_t kMaxWords = 31;

template <int LeftCount>
struct PopcountAccumulator {
  uint8x16_t sums[LeftCount][2] = {};

  JUNTAS_INLINE void add(const Lane* left, const Lane* right) {
    const uint8x16_t low = vld1q_u8(right), high = vld1q_u8(right + 16);
    JUNTAS_UNROLL(8)
    for (int i = 0; i < LeftCount; ++i) {
      const uint8x16_t lane = vld1q_dup_u8(left + i);
      sums[i][0] = vaddq_u8(sums[i][0], vcntq_u8(vandq_u8(lane, low)));
      sums[i][1] = vaddq_u8(sums[i][1], vcntq_u8(vandq_u8(lane, high)));
    }
  }
  JUNTAS_INLINE Narrow get_counts(int left, int vector_index) const {
    const uint8x16_t half = sums[left][vector_index / 2];
    return {vector_index % 2 ? vmovl_high_u8(half) : vmovl_u8(vget_low_u8(half))};
  }
};

}  // namespace
}  // namespace juntas::detail
