// Sums and products of the rows of tall matrices.
#pragma once

#include "kernels/band_jobs.hpp"
#include "kernels/cpu/algebra.hpp"

namespace juntas::detail {
namespace {

// The number of rows that are summed in single precision before being added to the double sums.
constexpr std::size_t kSummedRows = 128;

template <class V, std::size_t Bands, class T>
void sum_bands(const RowSumJob<T>& job) {
  constexpr std::size_t kWidth = kBandColumns<T>, kSize = sizeof(V) / sizeof(T);
  constexpr std::size_t kVectors = Bands * kWidth / kSize;
  for (std::size_t i = 0; i < job.count;) {
    V sums[kVectors];
    for (V& sum : sums) sum = V::splat(0);
    for (const std::size_t end = min_size(i + kSummedRows, job.count); i < end; ++i) {
      const T* const row = job.band + job.rows[i] * kWidth;
      JUNTAS_UNROLL(16)
      for (std::size_t v = 0; v < kVectors; ++v)
        sums[v] =
            sums[v] + V::load(row + v * kSize / kWidth * job.band_stride + v * kSize % kWidth);
    }
    T block_sums[Bands * kWidth];
    JUNTAS_UNROLL(16)
    for (std::size_t v = 0; v < kVectors; ++v) sums[v].store(block_sums + v * kSize);
    for (std::size_t c = 0; c < Bands * kWidth; ++c) job.sums[c] += block_sums[c];
  }
}

template <class V, class T>
void sum_rows(const RowSumJob<T>& job) {
  static_assert(kSummedBands == 4);
  switch (job.bands) {
    case 1:
      return sum_bands<V, 1>(job);
    case 2:
      return sum_bands<V, 2>(job);
    case 3:
      return sum_bands<V, 3>(job);
    default:
      return sum_bands<V, 4>(job);
  }
}

constexpr std::size_t kFactorColumns = kBandColumns<float>, kValueColumns = kBandColumns<double>;
// The number of rows converted to double per block, and of accumulators that fit in registers.
constexpr std::size_t kWidenedRows = 64, kRegisterSumCount = 8;

// Calls visit(F, X, rows) for each block of rows, with F converted to double and zero-padded.
template <class Visit>
JUNTAS_INLINE void for_each_widened_block(const LoadingJob& job, Visit visit) {
  double factor[kWidenedRows * kFactorColumns];
  for (std::size_t first = 0; first < job.rows; first += kWidenedRows) {
    const std::size_t rows = min_size(kWidenedRows, job.rows - first);
    for (std::size_t i = 0; i < rows * kFactorColumns; ++i)
      factor[i] = job.factor[first * kFactorColumns + i];
    for (std::size_t i = rows * kFactorColumns; i < kWidenedRows * kFactorColumns; ++i)
      factor[i] = 0;
    visit(factor, job.values + first * kValueColumns, rows);
  }
}

// out[i] += sign * sum_k a[i][k] * b[k] for i < `count` <= kRegisterSumCount, where out[i] and b[k]
// are rows of kValueColumns doubles.
template <std::size_t StrideI, std::size_t StrideK>
JUNTAS_INLINE void multiply_lines(const double* a, const double* b, std::size_t depth, double sign,
                                  double* out, std::size_t count) {
  for (std::size_t offset = 0; offset < kValueColumns; offset += Doubles::kSize) {
    Doubles sums[kRegisterSumCount];
    for (Doubles& sum : sums) sum = Doubles::splat(0);
    for (std::size_t k = 0; k < depth; ++k) {
      const Doubles line = Doubles::load(b + k * kValueColumns + offset);
      JUNTAS_UNROLL(8)
      for (std::size_t i = 0; i < kRegisterSumCount; ++i)
        sums[i].add_product(line, Doubles::splat(a[i * StrideI + k * StrideK]));
    }
    JUNTAS_UNROLL(8)
    for (std::size_t i = 0; i < kRegisterSumCount; ++i) {
      if (i == count) break;
      Doubles entry = Doubles::load(out + i * kValueColumns + offset);
      entry.add_product(sums[i], Doubles::splat(sign));
      entry.store(out + i * kValueColumns + offset);
    }
  }
}

void add_loadings(const LoadingJob& job) {
  for_each_widened_block(job, [&](const double* factor, const double* values, std::size_t rows) {
    for (std::size_t c = 0; c < kFactorColumns; c += kRegisterSumCount)
      multiply_lines<1, kFactorColumns>(factor + c, values, rows, 1,
                                        job.loadings + c * kValueColumns, kRegisterSumCount);
  });
}

void subtract_loadings(const LoadingJob& job) {
  for_each_widened_block(job, [&](const double* factor, double* values, std::size_t rows) {
    for (std::size_t row = 0; row < rows; row += kRegisterSumCount)
      multiply_lines<kFactorColumns, 1>(factor + row * kFactorColumns, job.loadings, kFactorColumns,
                                        -1, values + row * kValueColumns, rows - row);
  });
}

}  // namespace
}  // namespace juntas::detail
