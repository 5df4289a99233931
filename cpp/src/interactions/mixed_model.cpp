// With Z the kinship factor and W the weights, the Woodbury identity gives the precision matrix as
// W - F F', where F = W Z inverse(L)' and L L' = Z' W Z + I / ratio. No matrix is larger than Z.
#include "interactions/mixed_model.hpp"

#include <cmath>
#include <map>
#include <numeric>

#include "polynomial/cholesky.hpp"
#include "polynomial/eigen.hpp"

namespace juntas::detail {
namespace {

// The grid of variance ratios is 0.3 * 3^step for |step| <= 4, from 0.004 to 24.
constexpr double kInitialRatio = 0.3, kRatioFactor = 3;
constexpr int kMaxRatioSteps = 4;
// The AIC penalty for one parameter, in units of deviance.
constexpr double kMinDevianceGain = 2;
// Relative jitter on the diagonal, which keeps the Gram matrix of a perfect fit positive definite.
constexpr double kGramJitter = 1e-9;

class RestrictedLikelihood {
 public:
  RestrictedLikelihood(const NullModel& model, const LowRankFactor& kinship,
                       std::optional<Matrix>& gram_cache, const Execution& execution)
      : execution_(execution),
        rank_(kinship.rank()),
        residual_df_(model.total_count - static_cast<double>(model.fixed.size())),
        mean_weight_(std::accumulate(model.weights.begin(), model.weights.end(), 0.0) /
                     model.total_count) {
    const std::vector<const Values*> variables = model.list_variables();
    const auto fill = [&](std::size_t v, std::size_t first, std::size_t count, double* out) {
      if (v < rank_) return kinship.entries().read_column(v, first, count, out);
      std::copy_n(variables[v - rank_]->data() + first, count, out);
    };
    const std::size_t count = model.fixed.size() + 1;
    const bool can_cache = gram_cache && (map_to_eigen(model.weights).array() == 1).all();
    if (!can_cache || gram_cache->rows() == 0) {
      gram_ = compute_weighted_gram(rank_ + count, model.weights, fill, execution);
      if (!can_cache) return;
      *gram_cache = Matrix(rank_, rank_);
      map_to_eigen(*gram_cache) = map_to_eigen(gram_).topLeftCorner(rank_, rank_);
      return;
    }
    gram_ = Matrix(rank_ + count, rank_ + count);
    map_to_eigen(gram_).topLeftCorner(rank_, rank_) = map_to_eigen(*gram_cache);
    const auto fill_variable = [&](std::size_t v, auto... rest) { fill(rank_ + v, rest...); };
    map_to_eigen(gram_).bottomRightCorner(count, count) =
        map_to_eigen(compute_weighted_gram(count, model.weights, fill_variable, execution));
    const BandedMatrix<double> loadings = kinship.compute_loadings(
        pack_bands({variables.begin(), variables.begin() + count}, count, execution), count,
        execution);
    for (std::size_t j = 0; j < rank_; ++j)
      for (std::size_t v = 0; v < count; ++v) gram_(rank_ + v, j) = loadings(j, v);
  }

  // Returns the Cholesky factor of the penalized Gram matrix of Z, the fixed variables and the
  // target. Z is omitted if `ratio` is 0.
  Matrix factorize_covariance(double ratio) const {
    const std::size_t first = ratio > 0 ? 0 : rank_, size = gram_.rows() - first;
    Matrix lower(size, size);
    for (std::size_t j = 0; j < size; ++j) {
      std::copy_n(gram_.column(first + j) + first + j, size - j, &lower(j, j));
      lower(j, j) += first + j < rank_ ? mean_weight_ / ratio : kGramJitter * lower(j, j) + 1e-300;
    }
    factor_definite(lower, execution_);
    return lower;
  }

  static double get_rss(const Matrix& cholesky) {
    return std::pow(cholesky(cholesky.rows() - 1, cholesky.rows() - 1), 2);
  }

  double compute_deviance(double ratio) const {
    const Matrix lower = factorize_covariance(ratio);
    double total = ratio > 0 ? rank_ * std::log(ratio / mean_weight_) : 0;
    for (std::size_t j = 0; j + 1 < lower.rows(); ++j) total += 2 * std::log(lower(j, j));
    return total + residual_df_ * std::log(get_rss(lower));
  }

  // Descends along the grid, and then refines the minimum by two parabolic interpolations.
  double estimate_ratio() const {
    std::map<double, double> cache;  // the deviance by step
    const auto to_ratio = [](double step) { return kInitialRatio * std::pow(kRatioFactor, step); };
    const auto evaluate = [&](double step) {
      return cache.count(step) ? cache[step] : cache[step] = compute_deviance(to_ratio(step));
    };
    const double null_deviance = compute_deviance(0);
    const double max_deviance = null_deviance - kMinDevianceGain;
    const int direction = evaluate(-1) < evaluate(0) ? -1 : 1;
    double step = 0;
    while (std::abs(step) < kMaxRatioSteps && evaluate(step + direction) < evaluate(step)) {
      step += direction;
      // A parabola through these two points and a ratio of 0 cannot reach max_deviance.
      if (step < 0 && evaluate(step) > null_deviance &&
          evaluate(step + 1) - null_deviance < 6 * (evaluate(step) - null_deviance))
        return 0;
    }
    for (int round = 0; round < 2; ++round) {
      const auto middle = cache.find(step);
      if (middle == cache.begin() || std::next(middle) == cache.end()) break;
      const auto [left, right] = std::pair(*std::prev(middle), *std::next(middle));
      const double left_slope = (left.second - middle->second) / (step - left.first);
      const double right_slope = (right.second - middle->second) / (right.first - step);
      if (!(left_slope + right_slope > 0)) break;
      const double vertex = (step + left.first +
                             (right.first - left.first) * left_slope / (left_slope + right_slope)) /
                            2;
      if (round == 1 && evaluate(step) <= max_deviance) return to_ratio(vertex);
      if (evaluate(vertex) < evaluate(step)) step = vertex;
    }
    return evaluate(step) <= max_deviance ? to_ratio(step) : 0;
  }

 private:
  const Execution& execution_;
  const std::size_t rank_;
  const double residual_df_, mean_weight_;
  Matrix gram_;
};

}  // namespace

double fit_mixed_model(NullModel& model, const LowRankFactor& kinship,
                       std::optional<Matrix>& gram_cache, const Execution& execution,
                       double fixed_ratio) {
  if (kinship.rank() == 0) return 0;
  const RestrictedLikelihood likelihood(model, kinship, gram_cache, execution);
  const double ratio = fixed_ratio > 0 ? fixed_ratio : likelihood.estimate_ratio();
  if (ratio == 0) return 0;
  const Matrix cholesky = likelihood.factorize_covariance(ratio);
  model.dispersion =
      likelihood.get_rss(cholesky) / likelihood.get_rss(likelihood.factorize_covariance(0));

  model.relatedness = {};  // frees the old factor before the new one is allocated
  BandedMatrix<float> factor(model.row_count(), kinship.rank());
  solve_banded(kinship.entries(), model.weights, cholesky, factor, execution);
  model.relatedness = LowRankFactor(std::move(factor));
  return ratio;
}

}  // namespace juntas::detail
