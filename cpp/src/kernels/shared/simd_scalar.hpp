// Vectors of one lane, with which a GPU thread screens one subset. They provide the part of
// cpu/simd/simd_baseline.hpp that the screens use, with 32-bit counts only.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>

#include "kernels/kernel.hpp"
#include "kernels/shared/inline.hpp"

namespace juntas::detail {
namespace {

template <class T>
struct Vector {
  using Value = T;
  static constexpr int kSize = 1;
  T lane;

  JUNTAS_INLINE static Vector load(const T* from) { return {*from}; }
  JUNTAS_INLINE static Vector splat(T value) { return {value}; }
  JUNTAS_INLINE void store(T* to) const { *to = lane; }

  JUNTAS_INLINE friend Vector operator+(Vector a, Vector b) { return {a.lane + b.lane}; }
  JUNTAS_INLINE friend Vector operator-(Vector a, Vector b) { return {a.lane - b.lane}; }
  JUNTAS_INLINE friend Vector operator*(Vector a, Vector b) { return {a.lane * b.lane}; }
  JUNTAS_INLINE friend Vector operator/(Vector a, Vector b) { return {a.lane / b.lane}; }
  JUNTAS_INLINE friend std::uint32_t compare_greater_equal(Vector a, Vector b) {
    return a.lane >= b.lane;
  }
};

using Wide = Vector<std::uint32_t>;
using Floats = Vector<float>;

JUNTAS_INLINE Wide max(Wide a, Wide b) { return a.lane > b.lane ? a : b; }
JUNTAS_INLINE Wide min(Wide a, Wide b) { return a.lane < b.lane ? a : b; }
JUNTAS_INLINE Floats max(Floats a, Floats b) { return {fmaxf(a.lane, b.lane)}; }
JUNTAS_INLINE Floats min(Floats a, Floats b) { return {fminf(a.lane, b.lane)}; }
JUNTAS_INLINE Floats to_floats(Wide x, int) { return {float(std::int32_t(x.lane))}; }
JUNTAS_INLINE Floats multiply_add(Floats a, Floats b, Floats c) {
  return {fmaf(a.lane, b.lane, c.lane)};
}

JUNTAS_INLINE Floats reciprocal(Floats x) {
#ifdef __CUDA_ARCH__
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x.lane));
  return x;
#else
  return {1 / x.lane};
#endif
}

JUNTAS_INLINE void split_float(Floats x, Floats& mantissa, Floats& exponent) {
  std::uint32_t bits;
  memcpy(&bits, &x, sizeof bits);
  exponent = {float(std::int32_t(bits >> 23) - 127)};
  bits = (bits & 0x007fffff) | 0x3f800000;
  memcpy(&mantissa, &bits, sizeof bits);
}

}  // namespace
}  // namespace juntas::detail
