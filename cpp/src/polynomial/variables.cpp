#include <algorithm>
#include <cmath>
#include <utility>

#include "common/require.hpp"
#include "juntas/design.hpp"
#include "polynomial/row_selection.hpp"

namespace juntas {

using detail::require_argument;
using Bits = std::vector<std::uint64_t>;

Variables::Variables(std::size_t rows) : rows_(PackedSamples(rows).rows()) {}  // validates rows

Variables::Variables(const PackedSamples& samples) : Variables(samples.rows()) {
  for (int position = 0; position < samples.columns(); ++position) {
    const PackedColumn& column = samples.column(position);
    std::vector<std::uint8_t> bytes;
    for (int level = 0; level < column.levels(); ++level) bytes.push_back(column.value(level));
    std::sort(bytes.begin(), bytes.end());
    if (bytes.size() == 2)
      add_sign(samples, position, bytes[0], bytes[1]);
    else
      add_indicators(samples, position, bytes);
  }
}

Bits Variables::make_full_mask() const {
  Bits bits(words(), ~std::uint64_t{0});
  bits.back() >>= 64 * words() - rows_;
  return bits;
}

Bits Variables::make_level_mask(const PackedSamples& samples, int position,
                                std::uint8_t byte) const {
  require_argument(samples.rows() == rows_, "samples has ", samples.rows(), " rows; expected ",
                   rows_);
  require_argument(position >= 0 && position < samples.columns(), "column=", position,
                   " is out of range; samples has ", samples.columns(), " columns");
  const PackedColumn& column = samples.column(position);
  for (int level = 1; level < column.levels(); ++level)
    if (column.value(level) == byte)
      return Bits(column.plane(level - 1), column.plane(level - 1) + words());
  if (column.value(0) != byte) return Bits(words());
  Bits implied = make_full_mask();
  for (int plane = 0; plane < column.planes(); ++plane)
    for (std::size_t w = 0; w < implied.size(); ++w) implied[w] ^= column.plane(plane)[w];
  return implied;
}

void Variables::add(Bits negative, Bits nonzero, int next) {
  const bool has_negatives = negative != Bits(words()), has_zeros = nonzero != make_full_mask();
  variables_.push_back(
      {std::move(negative), std::move(nonzero), {}, has_negatives, has_zeros, next});
}

void Variables::add_sign(const PackedSamples& samples, int column, std::uint8_t minus,
                         std::uint8_t plus) {
  require_argument(minus != plus, "minus and plus are both ", +minus, "; expected different bytes");
  Bits negative = make_level_mask(samples, column, minus),
       nonzero = make_level_mask(samples, column, plus);
  for (std::size_t w = 0; w < nonzero.size(); ++w) nonzero[w] |= negative[w];
  add(std::move(negative), std::move(nonzero), size() + 1);
}

void Variables::add_indicators(const PackedSamples& samples, int column,
                               const std::vector<std::uint8_t>& bytes) {
  for (const std::uint8_t byte : bytes)
    require_argument(std::count(bytes.begin(), bytes.end(), byte) == 1, "bytes contains ", +byte,
                     " more than once");
  const int next = size() + static_cast<int>(bytes.size());
  for (const std::uint8_t byte : bytes)
    add(Bits(words()), make_level_mask(samples, column, byte), next);
}

Variables Variables::squared() const {
  Variables squares = *this;
  for (Variable& variable : squares.variables_) {
    variable.negative.assign(words(), 0);
    variable.has_negatives = false;
    for (double& value : variable.reals) value *= value;
  }
  return squares;
}

Variables Variables::select_rows(const std::vector<std::uint32_t>& rows) const {
  Variables selected(rows.size());
  for (std::size_t i = 0; i < rows.size(); ++i)
    require_argument(rows[i] < rows_ && (i == 0 || rows[i - 1] < rows[i]), "rows[", i,
                     "]=", rows[i], " must be below ", rows_, " and above the previous index");
  const detail::RowSelection selection(rows_, rows);
  const Bits full_mask = selected.make_full_mask();
  const auto select_bits = [&](const Bits& bits) {
    const bool invert = detail::is_mostly_set(bits, rows_);
    Bits out = invert ? full_mask : Bits(full_mask.size());
    selection.for_each_set_bit(
        bits, [&](std::size_t i) { out[i / 64] ^= std::uint64_t{1} << i % 64; }, invert);
    return out;
  };
  for (const Variable& variable : variables_) {
    selected.add(select_bits(variable.negative), select_bits(variable.nonzero), variable.next);
    if (variable.reals.empty()) continue;
    for (const std::uint32_t row : rows)
      selected.variables_.back().reals.push_back(variable.reals[row]);
  }
  return selected;
}

void Variables::add_real(std::vector<double> values, bool mark_missing) {
  require_argument(values.size() == rows_, "values has ", values.size(), " rows; expected ", rows_);
  Bits missing(words());
  for (std::size_t row = 0; row < rows_; ++row) {
    require_argument(!std::isinf(values[row]), "values[", row,
                     "] is infinite; expected a finite number or NaN");
    if (!std::isnan(values[row])) continue;
    values[row] = 0;
    missing[row / 64] |= std::uint64_t{1} << row % 64;
  }
  if (mark_missing) add(Bits(words()), std::move(missing), size() + 2);
  add(Bits(words()), make_full_mask(), size());
  variables_.back().reals = std::move(values);
}

}  // namespace juntas
