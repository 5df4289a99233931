// Portable vector types, which compilers lower to SSE2 or the target's equivalent. The comments in
// this file specify what every simd_*.hpp must provide.
#pragma once

#include <cstring>

#include "kernels/kernel.hpp"
#include "kernels/shared/inline.hpp"

namespace juntas::detail {
namespace {

constexpr double kRowCycles = 0.8, kCountCycles = 4;

// A word is `Lane[kLanes]`, with one bit of each lane for each row.
using Lane = std::uint8_t;

// Replaces each byte by its number of set bits. `Words` is std::uint64_t or a vector of them.
template <class Words>
JUNTAS_INLINE Words count_bits_per_byte(Words x) {
  x -= x >> 1 & 0x5555555555555555u;
  x = (x & 0x3333333333333333u) + (x >> 2 & 0x3333333333333333u);
  return (x + (x >> 4)) & 0x0f0f0f0f0f0f0f0fu;
}

JUNTAS_INLINE std::uint64_t popcount(std::uint64_t x) {
  return count_bits_per_byte(x) * 0x0101010101010101 >> 56;
}

// GCC and Clang apply an operation to a whole built-in vector, which compiles several times as fast
// as a loop that they must unroll and vectorize. Other compilers get the loop.
#ifdef __GNUC__
template <class T, int Size>
struct LaneArray {
  typedef T Type __attribute__((vector_size(Size * sizeof(T)), aligned(sizeof(T))));
};
template <class Operation, class V, class... Others>
JUNTAS_INLINE V map_lanes(Operation operation, V first, Others... others) {
  return {operation(first.lanes, others.lanes...)};
}
template <class Out, class In>
JUNTAS_INLINE Out convert_lanes(In in) {
  return {__builtin_convertvector(in.lanes, decltype(Out::lanes))};
}
#else
template <class T, int Size>
struct LaneArray {
  using Type = T[Size];
};
template <class Operation, class V, class... Others>
JUNTAS_INLINE V map_lanes(Operation operation, V first, Others... others) {
  for (int i = 0; i < V::kSize; ++i)  // the unsigned factor prevents promotion to a signed int
    first.lanes[i] = typename V::Value(operation(1u * first.lanes[i], others.lanes[i]...));
  return first;
}
template <class Out, class In>
JUNTAS_INLINE Out convert_lanes(In in) {
  Out out;
  for (int i = 0; i < Out::kSize; ++i) out.lanes[i] = typename Out::Value(in.lanes[i]);
  return out;
}
#endif

template <class T, int Size = 16 / sizeof(T)>
struct Vector {
  using Value = T;
  static constexpr int kSize = Size;
  typename LaneArray<T, Size>::Type lanes;

  JUNTAS_INLINE static Vector load(const void* from) {
    Vector out;
    std::memcpy(&out.lanes, from, sizeof out.lanes);
    return out;
  }
  JUNTAS_INLINE static Vector splat(T value) {
    return map_lanes([value](auto zero) { return zero + value; }, Vector{});
  }
  JUNTAS_INLINE void store(T* to) const { std::memcpy(to, &lanes, sizeof lanes); }

  JUNTAS_INLINE friend Vector operator+(Vector a, Vector b) {
    return map_lanes([](auto x, auto y) { return x + y; }, a, b);
  }
  JUNTAS_INLINE friend Vector operator-(Vector a, Vector b) {
    return map_lanes([](auto x, auto y) { return x - y; }, a, b);
  }
  JUNTAS_INLINE friend Vector operator*(Vector a, Vector b) {
    return map_lanes([](auto x, auto y) { return x * y; }, a, b);
  }
  JUNTAS_INLINE friend Vector max(Vector a, Vector b) {
    return map_lanes([](auto x, auto y) { return x > y ? x : y; }, a, b);
  }
  JUNTAS_INLINE friend Vector min(Vector a, Vector b) {
    return map_lanes([](auto x, auto y) { return x < y ? x : y; }, a, b);
  }
  // Returns a mask with one bit per lane, set where a >= b.
  friend std::uint32_t compare_greater_equal(Vector a, Vector b) {
    std::uint32_t mask = 0;
    for (int i = 0; i < kSize; ++i) mask |= std::uint32_t{a.lanes[i] >= b.lanes[i]} << i;
    return mask;
  }
};

using Narrow = Vector<std::uint16_t>;
using Wide = Vector<std::uint32_t>;
using Floats = Vector<float>;

// Interprets the lanes as signed integers.
JUNTAS_INLINE Narrow abs(Narrow a) { return min(a, Narrow::splat(0) - a); }

JUNTAS_INLINE Floats to_floats(Wide x, int) {
  return convert_lanes<Floats>(Vector<std::int32_t>::load(&x));
}
// Converts the even lanes of `x` if `odd` is 0, and the odd lanes if it is 1.
JUNTAS_INLINE Floats to_floats(Narrow x, int odd) {
  const auto extract_half = [odd](auto pair) { return pair >> 16 * odd & 0xffff; };
  return to_floats(map_lanes(extract_half, Wide::load(&x)), 0);
}
JUNTAS_INLINE Floats operator/(Floats a, Floats b) {
  return map_lanes([](auto x, auto y) { return x / y; }, a, b);
}
JUNTAS_INLINE Floats multiply_add(Floats a, Floats b, Floats c) { return a * b + c; }
// The relative error must be below 1/2000.
JUNTAS_INLINE Floats reciprocal(Floats x) { return Floats::splat(1) / x; }
// Splits x into mantissa * 2^exponent, with the mantissa in [1, 2). Both are finite for x = 0.
JUNTAS_INLINE void split_float(Floats x, Floats& mantissa, Floats& exponent) {
  Wide bits = Wide::load(&x);
  exponent = to_floats(map_lanes([](auto lane) { return (lane >> 23) - 127; }, bits), 0);
  bits = map_lanes([](auto lane) { return (lane & 0x007fffff) | 0x3f800000; }, bits);
  mantissa = Floats::load(&bits);
}

// An intermediate value of the bit transposition: one byte per lane for every 8 rows of a word.
struct Bytes {
  using Value = std::uint64_t;
  static constexpr int kSize = 4;
  Value lanes[kSize];

  // Loads row rows[0] of `group`, and also rows[8] if a word has 16 rows.
  static Bytes load(const std::uint8_t* group, const std::uint32_t* rows) {
    Bytes bytes;
    std::memcpy(&bytes, group + std::size_t{rows[0]} * kLanes, kLanes);
    return bytes;
  }
  void store(Lane* word) const { std::memcpy(word, lanes, kLanes); }
};

// In every byte, swaps the bits `high & Mask` with the bits `low & (Mask << Shift)`.
template <int Shift, int Mask>
JUNTAS_INLINE void swap_bits(Bytes& low, Bytes& high) {
  for (int i = 0; i < Bytes::kSize; ++i) {
    const std::uint64_t differ =
        (low.lanes[i] >> Shift ^ high.lanes[i]) & Mask * std::uint64_t{0x0101010101010101};
    low.lanes[i] ^= differ << Shift;
    high.lanes[i] ^= differ;
  }
}

constexpr int kMaxLeftLanes = 8;         // left lanes whose sums fit in registers
constexpr std::uint32_t kMaxWords = 31;  // words that an accumulator can add without overflow

// Accumulates popcount(left & right) for `LeftCount` left lanes against all 32 right lanes.
template <int LeftCount>
struct PopcountAccumulator {
  using ByteSums = Vector<std::uint64_t>;
  ByteSums sums[LeftCount][2] = {};

  JUNTAS_INLINE void add(const Lane* left, const Lane* right) {
    const auto count_common = [](auto x, auto y) { return count_bits_per_byte(x & y); };
    for (int i = 0; i < LeftCount; ++i) {
      const auto broadcast = ByteSums::splat(left[i] * std::uint64_t{0x0101010101010101});
      for (int half = 0; half < 2; ++half)
        sums[i][half] =
            sums[i][half] + map_lanes(count_common, ByteSums::load(right + 16 * half), broadcast);
    }
  }
  // Returns the counts of the Narrow::kSize right lanes that start at vector_index * Narrow::kSize.
  JUNTAS_INLINE Narrow get_counts(int left, int vector_index) const {
    const std::uint64_t bytes = sums[left][vector_index / 2].lanes[vector_index % 2];
    return convert_lanes<Narrow>(Vector<std::uint8_t, Narrow::kSize>::load(&bytes));
  }
};

}  // namespace
}  // namespace juntas::detail
