#include "search/score/thresholds.hpp"

#include <algorithm>
#include <numeric>

namespace juntas::detail {
namespace {

// The minimum class fraction in a null model, which keeps its secants accurate in single precision.
constexpr double kMinClassFraction = 2e-3;
// Testing against one model is slightly faster, so use several only if they save this many nats.
constexpr double kMinModelSavingNats = 8;

// Returns the total cross-entropy, in nats, of the class `weights` under the distribution `model`.
double compute_cross_entropy(const std::vector<double>& weights, const std::vector<double>& model) {
  const double total = std::accumulate(model.begin(), model.end(), 0.0);
  double sum = 0;
  for (std::size_t y = 0; y < weights.size(); ++y)
    sum -= model[y] > 0 ? weights[y] * std::log(model[y] / total) : 0;
  return sum;
}

}  // namespace

ClassThresholds::ClassThresholds(const Bound& bound, double loss_scale, const EncodedTarget& target,
                                 const QuantizedStatistics& statistics, const Problem& problem)
    : bound_(bound), loss_scale_(loss_scale), limit_{statistics} {
  threshold_.screen = bound.screen;
  threshold_.omit = problem.omit;
  threshold_.by_class = bound.classes == Bound::Classes::balanced;
  threshold_.channels = target.has_unweighted_classes() ? nullptr : statistics.channels.data();
  threshold_.statistic_count = target.width;

  std::vector<double> totals;
  for (int y = 0; y < target.width; ++y) {
    totals.push_back(static_cast<double>(target.totals[y]) * target.weight_unit);
    const double scale = threshold_.by_class ? statistics.unit / totals[y] : 1;
    class_scales_.push_back(static_cast<float>(scale));
    limit_.quantized_weight += scale * statistics.totals[y];
    rounding_losses_.push_back(static_cast<float>(statistics.rounding_losses[y] * (1 + kUlp)));
    limit_.rounding_loss += rounding_losses_.back();
  }
  threshold_.class_scales = class_scales_.data();
  threshold_.rounding_losses = rounding_losses_.data();
  limit_.entropy = compute_cross_entropy(totals, totals);
  limit_.untested_information = compute_cross_entropy(totals, statistics.totals) / statistics.unit;
  set_models(target, problem);
  if (problem.omit) allow_for_omitted_rows(target, problem.max_omitted_rows);
}

void ClassThresholds::allow_for_omitted_rows(const EncodedTarget& target,
                                             std::size_t max_omitted_rows) {
  std::vector<std::size_t> class_rows(target.width);
  for (std::size_t row = 0; row < target.row_class.size(); ++row)
    class_rows[target.row_class[row]] += target.get_weight(row) > 0;
  limit_.retains_all_classes =
      *std::min_element(class_rows.begin(), class_rows.end()) > max_omitted_rows;

  auto retained = static_cast<std::int64_t>(target.row_class.size() - max_omitted_rows);
  if (std::vector<std::int64_t> weights = target.row_weight; !weights.empty()) {
    std::nth_element(weights.begin(), weights.begin() + retained, weights.end());
    retained = std::accumulate(weights.begin(), weights.begin() + retained, std::int64_t{0});
  }
  limit_.min_weight = static_cast<double>(retained) * target.weight_unit;
}

// The sum of the cells' entropies equals the cross-entropy under any null model, minus the cells'
// divergence from that model. The quick tests bound the divergence, and are tight only if it is
// small. So each cell of the included columns gets its own model, unless missing values are
// omitted.
void ClassThresholds::set_models(const EncodedTarget& target, const Problem& problem) {
  const Partition& root = problem.root;
  const bool has_two_classes = target.width == 2;
  // With far more cells than rows the histogram is used, and it needs no models.
  if (root.cell_count() * target.width > 8 * problem.row_count()) return;
  const std::vector<double>& totals = limit_.statistics.totals;
  std::vector<std::vector<double>> models;
  double nats = 0;  // cross-entropy under `models`
  if (root.cell_count() > 1 && !problem.omit && bound_.screen == Screen::entropy) {
    for (std::size_t cell = 0; cell < root.cell_count(); ++cell) {
      std::vector<double> retained(target.width);
      for (std::size_t entry = root.starts[cell]; entry < root.starts[cell + 1]; ++entry)
        retained[target.row_class[root.rows[entry]]] +=
            limit_.statistics.get_quantized_weight(target, root.rows[entry]);
      const double cell_weight = std::accumulate(retained.begin(), retained.end(), 0.0);
      for (double& weight : models.emplace_back(retained))
        weight = std::max(weight, cell_weight > 0 ? kMinClassFraction * cell_weight : 1);
      nats += compute_cross_entropy(retained, models.back());
    }
  }
  const double single_model_nats = compute_cross_entropy(totals, totals);
  if (models.empty() || single_model_nats - nats < kMinModelSavingNats) {
    limit_.untested_information -= single_model_nats;
    // A steep negative slope would cause catastrophic cancellation in the denominator.
    limit_.has_secants = add_model(totals) && (!has_two_classes || class_fractions_[1] < 0.6);
  } else {
    limit_.untested_information -= nats;
    limit_.has_secants = std::all_of(models.begin(), models.end(),
                                     [&](const auto& model) { return add_model(model); });
  }
  threshold_.model_count = static_cast<int>(secant_factors_.size());
  threshold_.class_fractions = class_fractions_.data();
  threshold_.slopes = slopes_.data();
  threshold_.secant_factors = secant_factors_.data();
}

// Prepares the first quick test (Secant in kernels/shared/terms.hpp) for `model`, and returns
// whether it is accurate enough. For a class with fraction p in the model and q in a cell, write
// the cell's information per row as (q - p)^2 / h(q). The function h is concave, so its secant from
// h(0) to h(1) gives an upper bound without logarithms. For chi2, h is constant and the test is
// exact.
bool ClassThresholds::add_model(const std::vector<double>& model) {
  const double total = std::accumulate(model.begin(), model.end(), 0.0);
  const bool entropy = bound_.screen == Screen::entropy, has_two_classes = model.size() == 2;
  double factor = 1;
  for (const double weight : model) {
    class_fractions_.push_back(static_cast<float>(weight / total));
    const double p = class_fractions_.back(), complement = 1 - p;
    // With more than two classes the kernel computes h as a difference, which for chi2 is too
    // inaccurate for a rare class in single precision.
    if (std::min(p, complement) < (has_two_classes || entropy ? 4 * kUlp : 1e-3)) return false;
    const double h_at_zero = has_two_classes ? p * p / -std::log1p(-p) : p;
    const double h_at_one =
        complement * complement / (-std::log(p) - (has_two_classes ? 0 : complement));
    const double slope = entropy ? (h_at_one - h_at_zero) / (has_two_classes ? h_at_zero : 1) : 0;
    slopes_.push_back(static_cast<float>(slope + !has_two_classes));
    if (has_two_classes) factor = entropy ? 1 / h_at_zero : 1 / (p * complement);
  }
  // Margin for the reciprocal's error.
  secant_factors_.push_back(static_cast<float>(1.001 * factor));
  return true;
}

const Threshold& ClassThresholds::get_threshold(Loss max_loss, std::size_t cell_count) {
  if (max_loss == limit_.loss && cell_count <= limit_.max_cell_count) return threshold_;
  limit_.loss = max_loss;
  limit_.score = static_cast<double>(max_loss) / loss_scale_;
  limit_.max_cell_count = cell_count;
  limit_.summation_error = compute_summation_error(cell_count, limit_.statistics);
  bound_.set_threshold(limit_, threshold_);
  return threshold_;
}

}  // namespace juntas::detail
