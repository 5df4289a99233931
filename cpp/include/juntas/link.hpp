// Polynomial regression through a saturating link function.
#pragma once

#include <optional>
#include <vector>

#include "juntas/design.hpp"

namespace juntas {

/// How the polynomial's latent value p becomes the target.
enum class Link {
  identity,  ///< p
  sigmoid,   ///< floor + (ceiling - floor) / (1 + exp(-p))
  automatic  ///< the sigmoid if it predicts held-out rows clearly better, else the identity
};

struct LinkOptions {
  Link link = Link::sigmoid;
  /// The penalty on the squared coefficients, excluding the constant. They are first multiplied by
  /// the link's maximum slope, so the penalty has the same scale as in least_squares. Without a
  /// value, it is chosen by cross-validation.
  std::optional<double> ridge;
  /// The weight of each row's squared error. Empty means 1.
  std::vector<double> weights;
  /// Rows with the same number are held out together. If empty, identical rows are.
  std::vector<int> groups;
  /// Whether to cross-validate even if there is nothing to choose.
  bool validate = false;
  /// The memory limit for a square matrix. The fit is faster if one fits.
  double max_bytes = 1e9;
  Execution execution;
};

/// Predicts measured(p) for each p in design.times(coefficients).
struct LinkFit {
  Link link = Link::identity;  ///< never automatic
  Matrix coefficients;         ///< terms x 1, on the latent scale
  double floor = 0, ceiling = 0, ridge = 0;
  std::optional<double> held_out_r2;  ///< if there was a cross-validation
  bool converged = true;

  double measured(double latent) const;
};

/// Fits the polynomial, the floor and the ceiling jointly by least squares, for one column of
/// targets. It calls fit_polynomial, so the identity link gets the ridge of choose_ridge. The
/// sigmoid is fitted by L-BFGS and scored by 5-fold cross-validation, which stops at the fold that
/// reaches 10,000 held-out rows. Bad arguments throw std::invalid_argument.
LinkFit fit_with_link(const Design& design, const Matrix& targets, const LinkOptions& options = {});

}  // namespace juntas
