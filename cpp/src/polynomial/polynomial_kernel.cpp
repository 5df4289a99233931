// For two rows, let each variable have the product w of its two values. The kernel sums, up to the
// degree, the coefficients of the product of (1 + w t) over the discrete variables and of
// 1 / (1 - w t) over the real ones. The first needs only the sums of w and of |w|: two popcounts.
#include <algorithm>

#include "common/bits.hpp"
#include "common/require.hpp"
#include "common/tasks.hpp"
#include "polynomial/bit_vectors.hpp"

namespace juntas {
namespace {

using namespace detail;

constexpr std::size_t kKernelTaskColumns = 16, kBlockRows = 256;
// The recurrence is exact up to this many variables, and beyond is stable up to half their number.
constexpr int kMaxExactVariables = 50;

void pack_rows(const Variables& variables, const std::vector<int>& discrete, EntryKind entries,
               BitVectors& rows) {
  rows.resize(entries, variables.rows(), discrete.size());
  const std::size_t negative_offset = entries == EntryKind::mixed ? rows.words() : 0;
  for (std::size_t row = 0; row < variables.rows(); ++row)
    std::fill_n(rows.vector(row), negative_offset + rows.words(), 0);
  for (std::size_t index = 0; index < discrete.size(); ++index) {
    const auto set_bits = [&](const std::vector<std::uint64_t>& bits, std::size_t first_word) {
      for_each_bit(bits.data(), bits.size(), [&](std::uint32_t row) {
        rows.vector(row)[first_word + index / 64] |= std::uint64_t{1} << index % 64;
      });
    };
    if (entries != EntryKind::signs) set_bits(variables[discrete[index]].nonzero, 0);
    if (entries != EntryKind::indicators)
      set_bits(variables[discrete[index]].negative, negative_offset);
  }
}

// Column j of `series` becomes the coefficient of t^j, by the recurrence of Krawtchouk polynomials.
void compute_discrete_series(const double* sums, const double* absolute_sums, std::size_t count,
                             Matrix& series) {
  std::fill_n(series.column(0), count, 1.0);
  for (std::size_t j = 1; j < series.columns(); ++j) {
    const double *last = series.column(j - 1), *before = series.column(j > 1 ? j - 2 : 0);
    const double degree = static_cast<double>(j), has_second_predecessor = j > 1;
    double* next = series.column(j);
    for (std::size_t i = 0; i < count; ++i)
      next[i] = (sums[i] * last[i] -
                 has_second_predecessor * (absolute_sums[i] - degree + 2) * before[i]) /
                degree;
  }
}

void multiply_real_series(const double* left, double right, std::size_t count, Matrix& series) {
  for (std::size_t j = 1; j < series.columns(); ++j) {
    const double* last = series.column(j - 1);
    double* next = series.column(j);
    for (std::size_t i = 0; i < count; ++i) next[i] += left[i] * right * last[i];
  }
}

}  // namespace

Matrix polynomial_kernel(const Variables& left, const Variables& right, int degree,
                         const Execution& execution) {
  require_argument(degree >= 0, "degree=", degree, " must be at least 0");
  require_argument(left.size() == right.size(), "left has ", left.size(),
                   " variables and right has ", right.size(), "; the counts must be equal");
  std::vector<int> discrete, real;
  bool has_negatives = false, has_zeros = false;
  for (int v = 0; v < left.size(); ++v) {
    require_argument(left[v].next == right[v].next, "variable ", v,
                     " belongs to different columns in left and right");
    (left[v].reals.empty() ? discrete : real).push_back(v);
    has_negatives |= left[v].has_negatives || right[v].has_negatives;
    has_zeros |= left[v].has_zeros || right[v].has_zeros;
  }
  if (real.empty()) degree = std::min(degree, left.size());

  require_argument(degree <= kMaxExactVariables / 2 || discrete.size() <= kMaxExactVariables,
                   "degree=", degree, " is too high for ", discrete.size(),
                   " discrete variables; the limit is ", kMaxExactVariables / 2);
  const bool is_symmetric = &left == &right;
  BitVectors packed_left, other;
  pack_rows(left, discrete, select_entry_kind(has_negatives, has_zeros), packed_left);
  if (!is_symmetric) pack_rows(right, discrete, select_entry_kind(has_negatives, has_zeros), other);
  const BitVectors& packed_right = is_symmetric ? packed_left : other;

  Matrix out(left.rows(), right.rows());
  const auto task = [&](std::size_t first, std::size_t end) {
    Matrix series(kBlockRows, degree + 1);
    for (std::size_t top = is_symmetric ? first : 0; top < left.rows(); top += kBlockRows) {
      const std::size_t count = std::min(kBlockRows, left.rows() - top);
      Matrix sums(count, end - first), absolute_sums(count, end - first);
      for (Matrix* output : {&sums, &absolute_sums})
        packed_left.multiply(packed_right.pointers() + first, end - first,
                             packed_left.pointers() + top, count, output->column(0), count,
                             output == &absolute_sums);
      for (std::size_t column = first; column < end; ++column) {
        compute_discrete_series(sums.column(column - first), absolute_sums.column(column - first),
                                count, series);
        for (const int v : real)
          multiply_real_series(&left[v].reals[top], right[v].reals[column], count, series);
        for (std::size_t j = 0; j < series.columns(); ++j)
          for (std::size_t i = 0; i < count; ++i) out(top + i, column) += series(i, j);
      }
    }
  };
  parallel_for(execution, right.rows(), kKernelTaskColumns,
               multiply_sizes(left.rows(), right.rows(), 8 + packed_left.words() + real.size()),
               task);
  return out;
}

}  // namespace juntas
