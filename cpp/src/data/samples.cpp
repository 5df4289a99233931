#include "juntas/samples.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <iterator>
#include <tuple>
#include <utility>

#include "common/bits.hpp"
#include "common/require.hpp"
#include "common/threads.hpp"
#include "data/bit_slices.hpp"

namespace juntas {
namespace {

using detail::require_argument;
using Bits = std::vector<std::uint64_t>;

// Packing this many values takes about ten times as long as starting a thread.
constexpr double kCellsPerThread = 1 << 21;

struct Level {
  std::uint8_t value;
  std::size_t count;
  Bits rows;
};

// Finds the column's levels by partitioning the rows on each of the 8 bits, 64 rows at a time.
std::vector<Level> find_levels(const detail::BitSlices& slices, std::size_t column) {
  const std::size_t row_count = slices.row_count(), word_count = (row_count + 63) / 64;
  std::vector<Level> levels;
  levels.push_back({0, row_count, Bits(word_count, ~std::uint64_t{0})});
  levels[0].rows.back() >>= 64 * word_count - row_count;

  for (int bit = 0; bit < 8; ++bit) {
    const std::uint64_t* slice = slices.get_slice(column, bit);
    for (std::size_t index = 0, level_count = levels.size(); slice && index < level_count;
         ++index) {
      Level& unset = levels[index];
      Level set{static_cast<std::uint8_t>(unset.value | 1 << bit), 0,
                Bits(slice, slice + word_count)};
      for (std::size_t w = 0; w < word_count; ++w) {
        set.rows[w] &= unset.rows[w];
        unset.rows[w] ^= set.rows[w];
      }
      set.count = slices.kernel().count_bits(set.rows.data(), word_count);
      unset.count -= set.count;
      if (unset.count == 0)
        unset = std::move(set);
      else if (set.count > 0)
        levels.push_back(std::move(set));
    }
  }
  return levels;
}

}  // namespace

PackedColumn::PackedColumn(const detail::BitSlices& slices, std::size_t column, int missing)
    : rows_(slices.row_count()) {
  std::vector<Level> levels = find_levels(slices, column);
  const auto get_sort_key = [&](const Level& level) {
    return std::tuple(level.value == missing, rows_ - level.count, level.value);
  };
  std::sort(levels.begin(), levels.end(),
            [&](const Level& a, const Level& b) { return get_sort_key(a) < get_sort_key(b); });
  has_missing_ = levels.back().value == missing;
  if (has_missing_ && levels.size() == 1)
    levels.insert(levels.begin(), {static_cast<std::uint8_t>(missing + 1), 0, {}});
  for (const Level& level : levels) values_.push_back(level.value);
  marked_rows_ = rows_ - levels[0].count;
  bits_.resize(planes() * words());
  for (std::size_t level = 1; level < levels.size(); ++level)
    std::copy_n(levels[level].rows.data(), words(), bits_.data() + (level - 1) * words());
}

static constexpr auto kSpreadBitsTable = [] {
  std::array<std::uint64_t, 256> table{};
  for (std::size_t bits = 0; bits < table.size(); ++bits)
    table[bits] = detail::spread_bits(static_cast<std::uint8_t>(bits));
  return table;
}();

void PackedColumn::unpack(std::uint8_t* levels, std::size_t first, std::size_t row_count) const {
  require_argument(first % 8 == 0 && first <= rows_ && row_count <= rows_ - first, "cannot unpack ",
                   row_count, " rows from first=", first,
                   "; expected a multiple of 8 and a range within the column's ", rows_, " rows");
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(bits_.data()) + first / 8;
  const std::size_t plane_bytes = 8 * words(), count = planes();
  constexpr std::size_t kBatchWords = 512;
  std::uint64_t batch[kBatchWords];
  for (std::size_t start = 0; 8 * start < row_count; start += kBatchWords) {
    const std::size_t batch_rows = std::min(8 * kBatchWords, row_count - 8 * start),
                      size = (batch_rows + 7) / 8;
    for (std::size_t i = 0; i < size; ++i) batch[i] = kSpreadBitsTable[bytes[start + i]];
    for (std::size_t p = 1; p < count; ++p)
      for (std::size_t i = 0; i < size; ++i)
        batch[i] += (p + 1) * kSpreadBitsTable[bytes[p * plane_bytes + start + i]];
    std::memcpy(levels + 8 * start, batch, batch_rows);
  }
}

PackedSamples::PackedSamples(std::size_t row_count) : rows_(row_count) {
  require_argument(row_count > 0, "the table has no rows; expected at least 1");
  require_argument(row_count <= kMaxRows, "the table has ", row_count, " rows; the limit is ",
                   kMaxRows);
}

PackedSamples::PackedSamples(const ByteMatrix& values, int threads) : PackedSamples(values.rows) {
  append_columns(values, threads);
}

void PackedSamples::append_columns(const ByteMatrix& values, int threads) {
  require_argument(values.rows == rows_, "values has ", values.rows, " rows, not ", rows_,
                   " as the table does");
  require_argument(values.columns <= kMaxColumns - columns_.size(), "cannot append ",
                   values.columns, " columns to a table of ", columns_.size(), "; the limit is ",
                   kMaxColumns);

  std::vector<PackedColumn> packed(values.columns);
  std::atomic<std::size_t> next{0};
  const std::size_t strip = detail::BitSlices::choose_strip_width(values);
  const double cells = static_cast<double>(rows_) * static_cast<double>(values.columns);

  detail::run_workers(detail::choose_thread_count(threads, cells / kCellsPerThread),
                      [&](const auto&) {
                        detail::BitSlices slices(values);
                        for (std::size_t first; (first = next.fetch_add(strip)) < values.columns;) {
                          const std::size_t count = std::min(strip, values.columns - first);
                          slices.read(first, count);
                          for (std::size_t c = 0; c < count; ++c)
                            packed[first + c] = PackedColumn(slices, c, values.missing);
                        }
                      });
  columns_.insert(columns_.end(), std::make_move_iterator(packed.begin()),
                  std::make_move_iterator(packed.end()));
}

std::string PackedSamples::to_bytes() const {
  std::string bytes;
  const auto append_values = [&](const auto* values, std::size_t count) {
    bytes.append(reinterpret_cast<const char*>(values), count * sizeof *values);
  };
  const std::uint64_t row_count = rows_;
  append_values(&row_count, 1);
  for (const PackedColumn& column : columns_) {
    const std::uint64_t sizes[] = {column.values_.size(), column.marked_rows_, column.has_missing_};
    append_values(sizes, 3);
    append_values(column.values_.data(), column.values_.size());
    append_values(column.bits_.data(), column.bits_.size());
  }
  return bytes;
}

PackedSamples PackedSamples::from_bytes(std::string_view bytes) {
  const auto read_values = [&](auto& values, std::uint64_t count) {
    require_argument(count > 0 && count <= bytes.size() / sizeof values[0],
                     "bytes is truncated or corrupt: expected an array of ", count, " values, but ",
                     bytes.size(), " bytes remain");
    values.resize(count);
    std::memcpy(values.data(), bytes.data(), count * sizeof values[0]);
    bytes.remove_prefix(count * sizeof values[0]);
  };
  std::vector<std::uint64_t> sizes;
  read_values(sizes, 1);
  PackedSamples samples(sizes[0]);
  while (!bytes.empty()) {
    PackedColumn& column = samples.columns_.emplace_back();
    read_values(sizes, 3);
    column.rows_ = samples.rows_;
    column.marked_rows_ = sizes[1];
    column.has_missing_ = sizes[2] != 0;
    read_values(column.values_, sizes[0]);
    read_values(column.bits_, column.planes() * column.words());
  }
  return samples;
}

}  // namespace juntas
