#pragma once

#include <cstdint>
#include <vector>

#include "juntas/samples.hpp"
#include "kernels/kernel.hpp"

namespace juntas::detail {

// Counts the rows that have no missing value in the included columns and in the given positions.
class CompleteRows {
 public:
  // `samples` must outlive this object.
  CompleteRows(const PackedSamples& samples, const std::vector<int>& include, const Kernel& kernel);

  std::size_t get_missing_count(int position) const { return missing_counts_[position]; }
  // Returns an upper bound on the number of incomplete rows of any `column_count` columns.
  std::size_t compute_max_missing(std::size_t column_count) const;
  std::size_t count(const std::vector<int>& positions) const;
  // Returns count(positions) >= min_rows. Per-column counts usually decide it without a row scan.
  bool has_min_rows(std::size_t min_rows, const std::vector<int>& positions) const;

 private:
  using Bits = std::vector<std::uint64_t>;

  void mark_missing(const std::vector<int>& positions, Bits& rows) const;

  const PackedSamples& samples_;
  const Kernel& kernel_;
  std::vector<std::size_t> missing_counts_;  // indexed by column position
  Bits omitted_rows_;                        // rows with a missing value in an included column
  std::size_t retained_count_;               // number of rows not in omitted_rows_
};

}  // namespace juntas::detail
