#pragma once

#include <optional>

#include "search/cuda/batch.hpp"
#include "search/scan_backend.hpp"

namespace juntas::detail::cuda {

// The dimensions of a search on the device, where all columns are padded to one plane count.
struct ProblemShape {
  int plane_count;
  bool omits_missing;  // whether the last plane marks missing values
  int level_count;     // without that plane, and with the reference level
  int row_count, padded_row_count;
  int column_offset;  // a column's number on the device, less its index
  int block_count;
  int prefix_length;
  int cell_count;   // of a prefix together with the included columns
  int value_count;  // the maximum over the targets
  int record_size;  // of a survivor, in 32-bit words

  std::size_t get_slot_bytes() const { return std::size_t{8} * plane_count * padded_row_count; }
  int get_max_step_count() const { return row_count / kStepRows + cell_count * value_count; }
};

// Returns std::nullopt if the kernels do not support the search for all of its targets.
std::optional<ProblemShape> compute_shape(const ScanContext& context);

}  // namespace juntas::detail::cuda
