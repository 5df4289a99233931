// Matches rows that are equal apart from their missing values.
#pragma once

#include <cstddef>
#include <vector>

#include "juntas/runtime.hpp"
#include "juntas/samples.hpp"

namespace juntas::detail {

// Returns, for each row, the index of a row with no more missing values that agrees with it
// wherever both have a value, beyond chance; or its own index. A tie in `measurement`, a continuous
// variable that may be empty, is itself beyond chance. Returns an empty vector if no row has a
// match with other missing values. The time is linear in the size of `samples`.
std::vector<std::size_t> match_incomplete_rows(const PackedSamples& samples,
                                               const std::vector<double>& measurement,
                                               const Execution& execution);

}  // namespace juntas::detail
