// Includes the vector types of the instruction set that this translation unit is compiled for.
#pragma once

#if defined(JUNTAS_ISA_avx512)
#include "kernels/cpu/simd/simd_avx512.hpp"
#elif defined(JUNTAS_ISA_avx2)
#include "kernels/cpu/simd/simd_avx2.hpp"
#elif defined(JUNTAS_ISA_neon)
#include "kernels/cpu/simd/simd_neon.hpp"
#else
#include "kernels/cpu/simd/simd_baseline.hpp"
#endif

#if !defined(JUNTAS_ISA_avx512) && !defined(JUNTAS_ISA_avx2)
namespace juntas::detail {
namespace {

// Copies rows[r] to `out` for each bit r set in `row_mask`, and returns the number copied.
JUNTAS_INLINE std::uint32_t compress_rows(const std::uint32_t* rows, std::uint32_t row_mask,
                                          std::uint32_t* out) {
  std::uint32_t count = 0;
  for (int r = 0; r < 8; ++r) {
    out[count] = rows[r];
    count += row_mask >> r & 1;
  }
  return count;
}

}  // namespace
}  // namespace juntas::detail
#endif
