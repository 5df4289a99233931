#include "polynomial/terms.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "common/require.hpp"

namespace juntas {

using detail::require_argument;

Terms Terms::of(const std::vector<Monomial>& monomials) {
  Terms terms;
  for (const Monomial& monomial : monomials) {
    for (const int factor : monomial)
      require_argument(factor >= 0, "a monomial contains variable ", factor,
                       "; expected a non-negative index");
    const int degree = static_cast<int>(monomial.size());
    terms.append(degree ? Terms{degree, {monomial.begin(), monomial.end()}} : Terms{1, {-1}}, 0);
  }
  return terms;
}

Monomial Terms::monomial(std::size_t term) const {
  return {(*this)[term], (*this)[term] + detail::get_degree(*this, term)};
}

void Terms::append(const Terms& from, std::size_t term) {
  if (from.width > width) {
    Terms wider{from.width, {}};
    for (std::size_t old = 0; old < size(); ++old) wider.append(*this, old);
    *this = std::move(wider);
  }
  for (int position = 0; position < width; ++position)
    factors.push_back(position < from.width ? from[term][position] : -1);
}

double count_terms(const Variables& variables, int degree) {
  require_argument(degree >= 0, "degree=", degree, " must be at least 0");
  // Entry v counts the monomials of the current degree in the variables from v on.
  std::vector<double> counts(variables.size() + 1, 1), next_counts(counts.size());
  double count = 1;
  for (int size = 1; size <= degree && counts[0] > 0; ++size) {
    next_counts.back() = 0;
    for (int v = variables.size() - 1; v >= 0; --v)
      next_counts[v] = next_counts[v + 1] + counts[variables[v].next];
    count += next_counts[0];
    counts.swap(next_counts);
  }
  return count;
}

Terms all_terms(const Variables& variables, int degree) {
  const double count = count_terms(variables, degree);
  require_argument(count <= kMaxTerms, "degree=", degree, " gives ", count,
                   " terms, which are too many to list; the limit is ", kMaxTerms);
  Terms all;
  detail::for_each_term_batch(variables, degree, static_cast<std::size_t>(count),
                              [&](Terms&& terms) { all = std::move(terms); });
  return all;
}

namespace detail {

std::vector<VariableRange> list_columns(const Variables& variables) {
  std::vector<VariableRange> columns;
  for (int first = 0; first < variables.size(); first = columns.back().end)
    columns.push_back({first, std::max(variables[first].next, first + 1)});
  return columns;
}

void for_each_term_batch(const Variables& variables, int degree, std::size_t batch_size,
                         const std::function<void(Terms&&)>& visit) {
  // The maximum degree of a monomial in the variables from v on, which prunes the recursion.
  std::vector<int> max_degrees(variables.size() + 1);
  for (int v = variables.size() - 1; v >= 0; --v)
    max_degrees[v] = std::max(max_degrees[v + 1],
                              variables[v].next == v ? degree : max_degrees[variables[v].next] + 1);
  degree = std::min(degree, max_degrees[0]);

  const int width = std::max(degree, 1);
  std::vector<std::int32_t> term(width, -1), buffer;
  const auto flush = [&] {
    if (!buffer.empty()) visit({width, std::exchange(buffer, {})});
  };
  const auto fill = [&](const auto& self, int position, int size, int first) -> void {
    if (position == size) {
      if (buffer.empty()) buffer.reserve(batch_size * width);
      for (const std::int32_t factor : term) buffer.push_back(factor);
      if (buffer.size() == batch_size * width) flush();
      return;
    }
    for (int v = first; max_degrees[v] >= size - position; ++v) {
      term[position] = v;
      self(self, position + 1, size, variables[v].next);
    }
  };
  for (int size = 0; size <= degree; ++size) fill(fill, 0, size, 0);
  flush();
}

namespace {

template <class Visit>
void for_each_factor(const Design& design, std::size_t term, Visit visit) {
  const Terms& terms = design.terms();
  for (int position = 0; position < terms.width && terms[term][position] >= 0; ++position)
    visit(design.variables()[terms[term][position]]);
}

// A lookup table from four bits to the values of four rows.
constexpr std::array<std::array<double, 4>, 16> make_nibble_table(double unset, double set) {
  std::array<std::array<double, 4>, 16> values{};
  for (std::size_t bits = 0; bits < 16; ++bits)
    for (std::size_t row = 0; row < 4; ++row) values[bits][row] = bits >> row & 1 ? set : unset;
  return values;
}
constexpr auto kSigns = make_nibble_table(1, -1), kIndicators = make_nibble_table(0, 1);

}  // namespace

bool has_real_factor(const Design& design, std::size_t term) {
  bool has_real = false;
  for_each_factor(design, term, [&](const Variable& factor) { has_real |= !factor.reals.empty(); });
  return has_real;
}

void compute_negative_mask(const Design& design, std::size_t term, std::size_t first,
                           std::size_t count, std::uint64_t* out) {
  std::fill_n(out, count, 0);
  for_each_factor(design, term, [=](const Variable& factor) {
    const std::uint64_t* bits = factor.negative.data() + first;
    if (factor.has_negatives)
      for (std::size_t w = 0; w < count; ++w) out[w] ^= bits[w];
  });
}

void compute_nonzero_mask(const Design& design, std::size_t term, std::size_t first,
                          std::size_t count, std::uint64_t* out) {
  std::fill_n(out, count, ~std::uint64_t{0});
  if (64 * (first + count) > design.rows()) out[count - 1] >>= 64 - design.rows() % 64;
  for_each_factor(design, term, [=](const Variable& factor) {
    const std::uint64_t* bits = factor.nonzero.data() + first;
    if (factor.has_zeros)
      for (std::size_t w = 0; w < count; ++w) out[w] &= bits[w];
  });
}

void evaluate_term(const Design& design, std::size_t term, std::size_t first, std::size_t count,
                   double* out) {
  for (std::size_t row = first; row < first + count;) {
    std::uint64_t negative = 0, nonzero = ~std::uint64_t{0};
    for_each_factor(design, term, [&](const Variable& factor) {
      negative ^= factor.negative[row / 64];
      nonzero &= factor.nonzero[row / 64];
    });
    double word[64];
    for (int shift = 0; shift < 64; shift += 4)
      for (int r = 0; r < 4; ++r)
        word[shift + r] = kSigns[negative >> shift & 15][r] * kIndicators[nonzero >> shift & 15][r];
    const std::size_t chunk_size = std::min(64 - row % 64, first + count - row);
    std::copy_n(word + row % 64, chunk_size, out + (row - first));
    row += chunk_size;
  }
  for_each_factor(design, term, [=](const Variable& factor) {
    if (factor.reals.empty()) return;
    const double* reals = factor.reals.data() + first;
    for (std::size_t row = 0; row < count; ++row) out[row] *= reals[row];
  });
}

}  // namespace detail
}  // namespace juntas
