#include <algorithm>
#include <set>

#include "testing.hpp"

namespace {

void check_round_trip(const juntas::ByteMatrix& matrix) {
  const juntas::PackedSamples samples(matrix, 3);
  CHECK(samples.rows() == matrix.rows);
  CHECK(samples.columns() == static_cast<int>(matrix.columns));
  for (int c = 0; c < samples.columns(); ++c) {
    const juntas::PackedColumn& column = samples.column(c);
    std::vector<std::uint8_t> levels(matrix.rows);
    column.unpack(levels.data());
    std::set<int> distinct;
    std::vector<std::size_t> counts(column.levels());
    for (std::ptrdiff_t row = 0; row < static_cast<std::ptrdiff_t>(matrix.rows); ++row) {
      const int value = matrix.data[row * matrix.row_stride + c * matrix.column_stride];
      CHECK(column.value(levels[row]) == value);
      distinct.insert(value);
      ++counts[levels[row]];
    }
    CHECK(column.levels() == static_cast<int>(distinct.size()));
    CHECK(std::is_sorted(counts.rbegin(), counts.rend()));
    CHECK(column.marked_rows() == matrix.rows - counts[0]);
    if (matrix.rows % 64 == 0) continue;
    for (int p = 0; p < column.planes(); ++p)
      CHECK((column.plane(p)[column.words() - 1] >> matrix.rows % 64) == 0);
  }
}

}  // namespace

TEST_CASE("packing keeps every value") {
  std::mt19937 random(1);
  for (const std::size_t rows : {1, 7, 8, 9, 63, 64, 65, 129, 1000, 30001}) {
    for (const int max_levels : {1, 3, 256}) {
      const Table table = random_table(random, rows, 75, 1, max_levels);
      const std::uint8_t* data = table.values.data();
      check_round_trip(table.view());
      check_round_trip(juntas::ByteMatrix::row_major(data, rows, 75));
      check_round_trip({data + table.values.size() - 1, rows, 37, -75, -2});
    }
  }

  const Table table = random_table(random, 10, 3, 2, 2);
  juntas::PackedSamples appended(10);
  appended.append_columns(table.view());
  appended.append_columns(table.view());
  CHECK(appended.columns() == 6);
  CHECK(throws("not 9", [&] { juntas::PackedSamples(9).append_columns(table.view()); }));
  CHECK(throws("no rows", [] { juntas::PackedSamples(0); }));
  CHECK(throws("limit", [] { juntas::PackedSamples(juntas::kMaxRows + 1); }));
}
