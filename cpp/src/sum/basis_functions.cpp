#include "sum/basis_functions.hpp"

#include <algorithm>

#include "juntas/quantiles.hpp"

namespace juntas::detail {
namespace {

// Returns the mean scaled position in each group of `axis`, minus the mean over all rows.
std::vector<double> centre_positions(const BinnedColumn& column, const Grouping& axis) {
  const std::vector<double> x = scale_positions(column);
  std::vector<GradientSum> groups(axis.size);
  GradientSum total;
  for (int bin = 0; bin < column.value_bins; ++bin) {
    const GradientSum moment{column.counts[bin] * x[bin], column.counts[bin]};
    groups[axis.item_groups[bin]] += moment;
    total += moment;
  }
  std::vector<double> centred;
  for (const auto& [sum, row_count] : groups)
    centred.push_back(row_count > 0 ? sum / row_count - total.g / total.h : 0);
  return centred;
}

}  // namespace

std::vector<double> scale_positions(const BinnedColumn& column) {
  if (!column.is_ordered() || column.value_bins == 1) return {0, 1};
  std::vector<double> x = column.positions;
  auto [low, high] = fences(x.data(), column.counts.data(), x.size());
  low = std::max(x.front(), low) / 2;  // halved, so that high - low cannot overflow
  high = std::min(x.back(), high) / 2;
  for (double& position : x)
    position = low < high ? (std::clamp(position / 2, low, high) - low) / (high - low) : 0;
  return x;
}

std::vector<double> compute_product_basis(const SumData& data, const Grid& grid) {
  std::vector<double> basis{1}, next;
  for (std::size_t axis = 0; axis < grid.axes.size(); ++axis) {
    const BinnedColumn& column = data.columns()[grid.columns[axis]];
    if (!column.is_ordered() && column.value_bins != 2) return {};
    const std::vector<double> positions = centre_positions(column, grid.axes[axis]);
    next.clear();
    for (const double product : basis)
      for (const double position : positions) next.push_back(product * position);
    basis.swap(next);
  }
  return basis;
}

}  // namespace juntas::detail
