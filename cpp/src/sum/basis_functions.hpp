// Linear and multilinear functions on the cells of a grid, for steps and significance tests.
#pragma once

#include <vector>

#include "sum/grid.hpp"

namespace juntas::detail {

// Returns the position of each value bin, scaled to [0, 1]. Outlying positions are clipped, so that
// they do not dominate a slope.
std::vector<double> scale_positions(const BinnedColumn& column);

// Returns, for each cell, the product of its centred positions on the axes, or an empty vector if
// an axis is unordered. Two labels count as ordered, and a missing value is at the centre. On one
// column this is a line, and on binary columns their parity.
std::vector<double> compute_product_basis(const SumData& data, const Grid& grid);

}  // namespace juntas::detail
