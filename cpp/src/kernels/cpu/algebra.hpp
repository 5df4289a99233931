// The matrix products used by least squares: of bit vectors, and of packed panels of doubles.
#pragma once

#include "kernels/algebra_jobs.hpp"
#include "kernels/cpu/simd/simd_algebra.hpp"

namespace juntas::detail {
namespace {

JUNTAS_INLINE std::size_t min_size(std::size_t a, std::size_t b) { return a < b ? a : b; }

template <BitProduct Product>
JUNTAS_INLINE Words load_bit_product(const std::uint64_t* a, const std::uint64_t* b,
                                     std::size_t word_count) {
  if constexpr (Product == BitProduct::differ) return Words::load(a) ^ Words::load(b);
  const Words both = Words::load(a) & Words::load(b);
  if constexpr (Product == BitProduct::both) return both;
  return both & (Words::load(a + word_count) ^ Words::load(b + word_count));
}

template <BitProduct Product>
void multiply_bit_tile(const BitJob& job, std::size_t first_left, std::size_t first_right) {
  // A tile that extends past the matrix edge repeats the last vector.
  const std::uint64_t *left[kBitTileLeftCount], *right[kBitTileRightCount];
  for (int l = 0; l < kBitTileLeftCount; ++l)
    left[l] = job.left[min_size(first_left + l, job.left_count - 1)];
  for (int r = 0; r < kBitTileRightCount; ++r)
    right[r] = job.right[min_size(first_right + r, job.right_count - 1)];

  std::int64_t counts[kBitTileLeftCount][kBitTileRightCount] = {};
  for (std::size_t word = 0; word < job.word_count;) {
    Words popcounts[kBitTileLeftCount * kBitTileRightCount] = {};
    for (const std::size_t end = min_size(word + kMaxPopcountSteps * Words::kSize, job.word_count);
         word < end; word += Words::kSize) {
      JUNTAS_UNROLL(16)
      for (int i = 0; i < kBitTileLeftCount * kBitTileRightCount; ++i)
        popcounts[i].add_bits(load_bit_product<Product>(left[i / kBitTileRightCount] + word,
                                                        right[i % kBitTileRightCount] + word,
                                                        job.word_count));
    }
    JUNTAS_UNROLL(16)
    for (int i = 0; i < kBitTileLeftCount * kBitTileRightCount; ++i)
      counts[i / kBitTileRightCount][i % kBitTileRightCount] += popcounts[i].sum_popcounts();
  }
  for (std::size_t l = 0; l < min_size(kBitTileLeftCount, job.left_count - first_left); ++l)
    for (std::size_t r = 0; r < min_size(kBitTileRightCount, job.right_count - first_right); ++r)
      job.out[(first_left + l) * job.stride + first_right + r] +=
          job.offset + job.scale * static_cast<double>(counts[l][r]);
}

void multiply_bits(const BitJob& job) {
  const auto tile = job.product == BitProduct::differ ? multiply_bit_tile<BitProduct::differ>
                    : job.product == BitProduct::both
                        ? multiply_bit_tile<BitProduct::both>
                        : multiply_bit_tile<BitProduct::both_and_differ>;
  for (std::size_t right = 0; right < job.right_count; right += kBitTileRightCount)
    for (std::size_t left = 0; left < job.left_count; left += kBitTileLeftCount)
      tile(job, left, right);
}

constexpr int kStripVectors = 3;
constexpr std::size_t kStripRows = kStripVectors * Doubles::kSize;
static_assert(kPanelStep % kStripRows == 0 && kStripRows % kTileColumns == 0);

JUNTAS_INLINE const double* get_panel_row(const double* panel, std::size_t row, std::size_t depth) {
  return panel + row / kStripRows * kStripRows * depth + row % kStripRows;
}

// out += scale * strip * rows', where `rows` points to kTileColumns rows of another strip.
JUNTAS_NOINLINE void multiply_tile(const double* strip, const double* rows, std::size_t depth,
                                   double scale, double* out, std::size_t stride) {
  constexpr int kSums = kTileColumns * kStripVectors;
  Doubles sums[kSums];
  JUNTAS_UNROLL(24)
  for (int i = 0; i < kSums; ++i) {
    sums[i] = Doubles::splat(0);
    prefetch(out + i / kStripVectors * stride + i % kStripVectors * (kStripRows - 1) / 2);
  }
  for (std::size_t k = 0; k < depth * kStripRows; k += kStripRows) {
    JUNTAS_UNROLL(24)
    for (int i = 0; i < kSums; ++i)
      sums[i].add_product(Doubles::load(strip + k + i % kStripVectors * Doubles::kSize),
                          Doubles::splat(rows[k + i / kStripVectors]));
  }
  JUNTAS_UNROLL(24)
  for (int i = 0; i < kSums; ++i) {
    double* destination = out + i / kStripVectors * stride + i % kStripVectors * Doubles::kSize;
    Doubles entry = Doubles::load(destination);
    entry.add_product(sums[i], Doubles::splat(scale));
    entry.store(destination);
  }
}

void multiply_panels(const PanelJob& job) {
  for (std::size_t column = 0; column < job.columns; column += kTileColumns) {
    const double* right = get_panel_row(job.right, column, job.depth);
    const std::size_t columns = min_size(kTileColumns, job.columns - column);
    for (std::size_t row = job.first_row; row < job.end_row; row += kStripRows) {
      if (job.lower && row + kStripRows <= column) continue;
      const double* strip = get_panel_row(job.left, row, job.depth);
      const std::size_t rows = min_size(kStripRows, job.end_row - row);
      double* out = job.out + column * job.stride + row;
      if (rows == kStripRows && columns == kTileColumns) {
        multiply_tile(strip, right, job.depth, job.scale, out, job.stride);
        continue;
      }
      double edge[kTileColumns * kStripRows] = {};
      multiply_tile(strip, right, job.depth, job.scale, edge, kStripRows);
      for (std::size_t c = 0; c < columns; ++c)
        for (std::size_t r = 0; r < rows; ++r) out[c * job.stride + r] += edge[c * kStripRows + r];
    }
  }
}

void solve_strip(double* strip, const double* triangle, std::size_t depth) {
  for (std::size_t first = 0; first < depth; first += kTileColumns) {
    const double* rows = get_panel_row(triangle, first, depth);
    multiply_tile(strip, rows, first, -1, strip + first * kStripRows, kStripRows);
    for (std::size_t c = 0; c < kTileColumns; ++c) {
      double* column = strip + (first + c) * kStripRows;
      const Doubles inverse = Doubles::splat(1 / rows[(first + c) * kStripRows + c]);
      for (std::size_t offset = 0; offset < kStripRows; offset += Doubles::kSize) {
        Doubles residual = Doubles::load(column + offset), solved = Doubles::splat(0);
        for (std::size_t k = first; k < first + c; ++k)
          residual.add_product(Doubles::load(strip + k * kStripRows + offset),
                               Doubles::splat(-rows[k * kStripRows + c]));
        solved.add_product(residual, inverse);
        solved.store(column + offset);
      }
    }
  }
}

}  // namespace
}  // namespace juntas::detail
