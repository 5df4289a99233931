#include "juntas/monomials.hpp"

#include <algorithm>

#include "common/bits.hpp"
#include "common/require.hpp"
#include "kernels/kernel.hpp"

namespace juntas {
namespace {

using detail::require_argument;

// A column of +1 and -1: -`sign` in the rows set in `flipped`, and `sign` elsewhere.
struct SignColumn {
  std::vector<std::uint64_t> flipped;
  int sign = 1;

  explicit SignColumn(std::size_t row_count) : flipped((row_count + 63) / 64) {}

  void multiply(const PackedSamples& samples, const Monomial& monomial) {
    for (const int position : monomial) {
      require_argument(position >= 0 && position < samples.columns(), "monomial contains column ",
                       position, "; expected a position in [0, ", samples.columns(), ")");
      const PackedColumn& column = samples.column(position);
      require_argument(column.levels() <= 2, "monomial contains column ", position, ", which has ",
                       column.levels(), " levels; expected a two-valued column");
      require_argument(!column.has_missing(), "monomial contains column ", position,
                       ", which has missing values; expected a complete column");
      if (column.levels() == 2 && column.value(0) < column.value(1)) sign = -sign;
      const std::uint64_t* plane = column.plane(0);
      for (std::size_t w = 0, word_count = flipped.size(); w < word_count; ++w)
        flipped[w] ^= plane[w];
    }
  }
};

}  // namespace

std::vector<std::int8_t> monomial_values(const PackedSamples& samples, const Monomial& monomial) {
  SignColumn product(samples.rows());
  product.multiply(samples, monomial);
  std::vector<std::int8_t> values(samples.rows(), static_cast<std::int8_t>(product.sign));
  detail::for_each_bit(product.flipped.data(), product.flipped.size(), [&](std::uint32_t row) {
    values[row] = static_cast<std::int8_t>(-product.sign);
  });
  return values;
}

std::vector<double> monomial_correlations(const PackedSamples& samples,
                                          const std::vector<Monomial>& monomials,
                                          const std::vector<std::int8_t>& signs) {
  require_argument(signs.size() == samples.rows(), "got ", signs.size(), " signs; expected ",
                   samples.rows(), ", one per row");
  require_argument(
      std::all_of(signs.begin(), signs.end(), [](int sign) { return sign * sign == 1; }),
      "every entry of signs must be +1 or -1");
  SignColumn target(samples.rows());
  for (std::size_t row = 0; row < signs.size(); ++row)
    target.flipped[row / 64] |= static_cast<std::uint64_t>(signs[row] < 0) << row % 64;

  const detail::Kernel& kernel = detail::find_kernel("");
  const double row_count = static_cast<double>(samples.rows());
  std::vector<double> correlations;
  SignColumn product = target;
  for (const Monomial& monomial : monomials) {
    product = target;
    product.multiply(samples, monomial);
    const std::size_t flipped_count =
        kernel.count_bits(product.flipped.data(), product.flipped.size());
    correlations.push_back(product.sign * (row_count - 2.0 * static_cast<double>(flipped_count)) /
                           row_count);
  }
  return correlations;
}

}  // namespace juntas
