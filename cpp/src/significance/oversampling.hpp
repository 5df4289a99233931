// Detects a randomly oversampled class in a table whose rows also repeat by chance.
#pragma once

#include <cstdint>
#include <vector>

#include "data/groups.hpp"
#include "juntas/samples.hpp"

namespace juntas::detail {

// Returns a mask of the groups in oversampled classes that most likely come from a single original
// row, or an empty vector if no class is oversampled. `groups` groups the rows by pattern and
// class. `patterns` has one key per row, and `classes` one zero-based class index per group.
std::vector<bool> find_oversampled_groups(const PackedSamples& samples, const Groups& groups,
                                          const std::vector<std::uint64_t>& patterns,
                                          const std::vector<std::uint32_t>& classes);

}  // namespace juntas::detail
