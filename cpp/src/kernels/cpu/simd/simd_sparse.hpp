// The instruction-set-specific primitives of sparse.hpp. They are documented in the last branch.
#pragma once

#include <cstring>

#include "kernels/cpu/simd.hpp"

namespace juntas::detail {
namespace {

// Row lists store offsets into a strip in units of kOffsetBytes, a free addressing-mode scale.
constexpr int kOffsetBytes = 8, kRowOffset = kLineBytes / kOffsetBytes;

#if defined(JUNTAS_ISA_avx512)

constexpr double kLineAddCycles = 2, kScanRowCycles = 0.06;

JUNTAS_INLINE Narrow operator&(Narrow a, Narrow b) { return {_mm512_and_si512(a.v, b.v)}; }
JUNTAS_INLINE Narrow operator^(Narrow a, Narrow b) { return {_mm512_xor_si512(a.v, b.v)}; }

// The instruction overwrites an operand, so derive the carry from the new sum to avoid a copy.
JUNTAS_INLINE Narrow add_with_carry(Narrow& sum, Narrow a, Narrow b) {
  constexpr int kXor3 = 0x96, kCarryFromSum = 0xd4;
  sum.v = _mm512_ternarylogic_epi32(sum.v, a.v, b.v, kXor3);
  return {_mm512_ternarylogic_epi32(a.v, b.v, sum.v, kCarryFromSum)};
}

template <int Shift, int Mask>
JUNTAS_INLINE void swap_bits(Narrow& low, Narrow& high) {
  constexpr int kBitSelect = 0xe4;
  const __m512i mask = _mm512_set1_epi16(Mask), down = _mm512_srli_epi64(low.v, Shift);
  low.v = _mm512_ternarylogic_epi64(low.v, _mm512_slli_epi64(high.v, Shift), mask, kBitSelect);
  high.v = _mm512_ternarylogic_epi64(down, high.v, mask, kBitSelect);
}

JUNTAS_INLINE std::uint16_t* list_set_bits(const std::uint64_t* row_mask, std::uint32_t word_count,
                                           std::uint16_t* out) {
  constexpr long long first = 0x0706050403020100, step = 0x0808080808080808;
  const __m512i indices =
      _mm512_set_epi64(first + 7 * step, first + 6 * step, first + 5 * step, first + 4 * step,
                       first + 3 * step, first + 2 * step, first + step, first);
  Narrow start = Narrow::splat(0);
  const auto write = [&](__m256i rows, std::uint16_t* to) {
    const Narrow offsets = Narrow{_mm512_cvtepu8_epi16(rows)} * Narrow::splat(kRowOffset);
    _mm512_storeu_si512(to, (start + offsets).v);
  };
  for (std::uint32_t w = 0; w < word_count; ++w, start = start + Narrow::splat(64 * kRowOffset)) {
    // Merge masking avoids the false dependency that zero masking has on Zen.
    const __m512i rows = _mm512_mask_compress_epi8(indices, row_mask[w], indices);
    const std::uint64_t count = popcount(row_mask[w]);
    write(_mm512_castsi512_si256(rows), out);
    if (count > 32) write(_mm512_extracti64x4_epi64(rows, 1), out + 32);
    out += count;
  }
  return out;
}

#else

#if defined(JUNTAS_ISA_avx2)

constexpr double kLineAddCycles = 3.5, kScanRowCycles = 0.2;

JUNTAS_INLINE Narrow operator&(Narrow a, Narrow b) { return {_mm256_and_si256(a.v, b.v)}; }
JUNTAS_INLINE Narrow operator|(Narrow a, Narrow b) { return {_mm256_or_si256(a.v, b.v)}; }
JUNTAS_INLINE Narrow operator^(Narrow a, Narrow b) { return {_mm256_xor_si256(a.v, b.v)}; }
JUNTAS_INLINE Narrow operator<<(Narrow a, int bits) { return {_mm256_slli_epi16(a.v, bits)}; }
JUNTAS_INLINE Narrow operator>>(Narrow a, int bits) { return {_mm256_srli_epi16(a.v, bits)}; }

#elif defined(JUNTAS_ISA_neon)

constexpr double kLineAddCycles = 7, kScanRowCycles = 0.3;

JUNTAS_INLINE Narrow operator&(Narrow a, Narrow b) { return {vandq_u16(a.v, b.v)}; }
JUNTAS_INLINE Narrow operator|(Narrow a, Narrow b) { return {vorrq_u16(a.v, b.v)}; }
JUNTAS_INLINE Narrow operator^(Narrow a, Narrow b) { return {veorq_u16(a.v, b.v)}; }
JUNTAS_INLINE Narrow operator<<(Narrow a, int bits) {
  return {vshlq_u16(a.v, vdupq_n_s16(static_cast<std::int16_t>(bits)))};
}
JUNTAS_INLINE Narrow operator>>(Narrow a, int bits) { return a << -bits; }

#else

// Estimated cycles to add one line, and to scan one row of one plane for a set bit.
constexpr double kLineAddCycles = 8, kScanRowCycles = 0.3;

JUNTAS_INLINE Narrow operator&(Narrow a, Narrow b) {
  return map_lanes([](auto x, auto y) { return x & y; }, a, b);
}
JUNTAS_INLINE Narrow operator|(Narrow a, Narrow b) {
  return map_lanes([](auto x, auto y) { return x | y; }, a, b);
}
JUNTAS_INLINE Narrow operator^(Narrow a, Narrow b) {
  return map_lanes([](auto x, auto y) { return x ^ y; }, a, b);
}
JUNTAS_INLINE Narrow operator<<(Narrow a, int bits) {
  return map_lanes([bits](auto x) { return x << bits; }, a);
}
JUNTAS_INLINE Narrow operator>>(Narrow a, int bits) {
  return map_lanes([bits](auto x) { return x >> bits; }, a);
}

#endif

// A bitwise full adder: stores the low bit of sum + a + b in `sum`, and returns the carry.
JUNTAS_INLINE Narrow add_with_carry(Narrow& sum, Narrow a, Narrow b) {
  const Narrow odd = a ^ b, carry = (a & b) | (sum & odd);
  sum = sum ^ odd;
  return carry;
}

// In every lane, swaps the bits `high & Mask` with the bits `low & (Mask << Shift)`.
template <int Shift, int Mask>
JUNTAS_INLINE void swap_bits(Narrow& low, Narrow& high) {
  const Narrow differ = (low >> Shift ^ high) & Narrow::splat(Mask);
  low = low ^ differ << Shift;
  high = high ^ differ;
}

// For each byte value, the row offsets of its set bits and their count.
struct alignas(16) ByteOffsetTable {
  std::uint16_t offsets[256][8] = {};
  std::uint8_t counts[256] = {};

  constexpr ByteOffsetTable() {
    for (int byte = 0; byte < 256; ++byte)
      for (int row = 0; row < 8; ++row)
        if (byte >> row & 1)
          offsets[byte][counts[byte]++] = static_cast<std::uint16_t>(row * kRowOffset);
  }
};
constexpr ByteOffsetTable kByteOffsetTable;

// Writes the offset of each row whose bit is set, and returns the end of the list. It may overwrite
// up to 32 entries past that end.
JUNTAS_INLINE std::uint16_t* list_set_bits(const std::uint64_t* row_mask, std::uint32_t word_count,
                                           std::uint16_t* out) {
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(row_mask);
  std::uint16_t start[8] = {};
  for (std::uint32_t b = 0; b < 8 * word_count; ++b) {
    const std::uint8_t byte = bytes[b];
    std::uint16_t offsets[8];
    for (int i = 0; i < 8; ++i) {
      offsets[i] = static_cast<std::uint16_t>(kByteOffsetTable.offsets[byte][i] + start[i]);
      start[i] += 8 * kRowOffset;
    }
    std::memcpy(out, offsets, sizeof offsets);
    out += kByteOffsetTable.counts[byte];
  }
  return out;
}

#endif

}  // namespace
}  // namespace juntas::detail
