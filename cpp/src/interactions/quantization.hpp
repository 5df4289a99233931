#pragma once

#include "interactions/sequential_fit.hpp"

namespace juntas::detail {

// Quantizes `residuals` to at most eight small integers, whose sums the scan counts in one pass.
// Checkpoints and shards store a digest of the result, so a change here invalidates them.
Values quantize_residuals(const Values& residuals);

}  // namespace juntas::detail
