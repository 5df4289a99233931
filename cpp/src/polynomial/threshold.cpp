#include <algorithm>
#include <cmath>
#include <utility>

#include "common/require.hpp"
#include "juntas/regression.hpp"

namespace juntas {

double find_best_threshold(const Matrix& fits, const Matrix& signs,
                           const std::vector<double>& weights) {
  // Fitted values that differ by less than this are equal up to rounding.
  constexpr double kFitTolerance = 1e-9;
  const std::size_t rows = fits.rows();
  detail::require_argument(signs.rows() == rows && signs.columns() == fits.columns(), "signs is ",
                           signs.rows(), " by ", signs.columns(), "; expected ", rows, " by ",
                           fits.columns(), ", as fits is");
  detail::require_argument(weights.empty() || weights.size() == rows, "weights has ",
                           weights.size(), " entries; expected 0 or ", rows);
  if (fits.columns() != 1) return 0;

  // Each row's fit, and the change in the error once the threshold passes it.
  std::vector<std::pair<double, double>> points(rows);
  for (std::size_t row = 0; row < rows; ++row) {
    detail::require_argument(!std::isnan(fits(row, 0)), "fits has NaN in row ", row,
                             "; expected a number");
    points[row] = {fits(row, 0), signs(row, 0) * (weights.empty() ? 1 : weights[row])};
  }
  std::sort(points.begin(), points.end(), [](auto& a, auto& b) { return a.first < b.first; });

  double best = 0, min_error = INFINITY, error = 0;
  std::size_t passed_count = 0;
  const auto try_threshold = [&](double threshold) {  // in ascending order
    while (passed_count < rows && points[passed_count].first <= threshold)
      error += points[passed_count++].second;
    if (std::pair(error, std::abs(threshold)) >= std::pair(min_error, std::abs(best))) return;
    min_error = error;
    best = threshold;
  };
  try_threshold(-1);
  for (std::size_t i = 1; i < rows; ++i) {
    const double below = std::clamp(points[i - 1].first, -1.0, 1.0);
    const double above = std::clamp(points[i].first, -1.0, 1.0);
    if (above - below > kFitTolerance) try_threshold((below + above) / 2);
  }
  try_threshold(1);
  return best;
}

}  // namespace juntas
