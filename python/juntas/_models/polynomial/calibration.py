"""Converts the least-squares fits of the classes to probabilities, and corrects masking.

A fit f estimates 2p - 1. That holds if the terms can represent the truth, and otherwise the log
odds tend to be linear in f. So a class's score is an increasing function of its fit, with one slope
for f and one for logit((1 + f) / 2), as in beta calibration. Both come from held-out fits.

Masking means that a class's fit ranks the rows well but is rarely the largest. A logistic
regression on the fits then puts the classes on one scale.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, logit, softmax

from juntas._models.polynomial.training import FOLD_COUNT, FoldPredictor, predict_out_of_fold
from juntas._utils import Array

_MIN_PROBABILITY = 0.002
_MAX_CALIBRATION_ROWS, _CALIBRATION_PENALTY = 10_000, 0.01
# This multiple of the decision function breaks ties where the calibration is flat.
_TIE_BREAK_WEIGHT = 1e-3
# A class is masked if its predicted count is below this fraction of its actual count.
_MIN_PREDICTED_FRACTION = 0.9
_MAX_UNMASKING_ROWS, _UNMASKING_PENALTY, _MAX_UNMASKING_ITERATIONS = 6000, 0.1, 1000


def _build_features(fits: Array) -> Array:
    """Return an array indexed by feature, row and target."""
    probabilities = ((1 + fits) / 2).clip(_MIN_PROBABILITY, 1 - _MIN_PROBABILITY)
    return np.stack([fits, logit(probabilities), np.ones(fits.shape)])


def _compute_scores(features: Array, slopes: Array) -> Array:
    """With two classes, the first has no fit and gets the score 0."""
    scores = np.einsum("frt,ft->rt", features, slopes)
    return np.pad(scores, ((0, 0), (int(scores.shape[1] == 1), 0)))


def fit_calibration(fits: Array, labels: Array, weights: Array) -> Array:
    """Return the maximum-likelihood slopes, indexed by feature and target."""
    if len(labels) > _MAX_CALIBRATION_ROWS:
        rows = np.random.default_rng(0).choice(len(labels), _MAX_CALIBRATION_ROWS, replace=False)
        fits, labels, weights = fits[rows], labels[rows], weights[rows]
    target_count, class_count = fits.shape[1], max(2, fits.shape[1])
    features = _build_features(fits)
    means, scales = features.mean(axis=1), features.std(axis=1).clip(min=0.05)
    means[-1], scales[-1] = 0, 1
    features = (features - means[:, None]) / scales[:, None]
    # Platt's label smoothing: one more row of a class might have had any other label.
    smoothing = 1 / (np.bincount(labels, minlength=class_count)[labels, None] + 2)
    is_label = labels[:, None] == np.arange(class_count)
    weights = (weights / weights.sum())[:, None]
    soft_labels = weights * np.where(is_label, 1 - smoothing, smoothing / (class_count - 1))
    penalty = _CALIBRATION_PENALTY / len(labels)

    def compute_loss(slopes: Array) -> tuple[float, Array]:
        logs = log_softmax(_compute_scores(features, slopes.reshape(-1, target_count)), axis=1)
        residuals = (weights * np.exp(logs) - soft_labels)[:, -target_count:]
        gradient = np.einsum("frt,rt->ft", features, residuals).ravel() + penalty * slopes
        return penalty * slopes @ slopes / 2 - (soft_labels * logs).sum(), gradient

    bounds = [(0, None)] * 2 * target_count + [(None, None)] * target_count
    result = minimize(compute_loss, np.zeros(len(bounds)), (), "L-BFGS-B", True, bounds=bounds)
    slopes = result.x.reshape(-1, target_count) / scales
    slopes[-1] -= (slopes * means).sum(axis=0)
    return np.asarray(slopes)


def compute_probabilities(fits: Array, slopes: Array, decisions: Array) -> Array:
    """A class that the calibration ranks above the predicted one is averaged with it."""
    if decisions.ndim == 1:
        decisions = np.column_stack([np.zeros(len(decisions)), decisions])
    values = softmax(_compute_scores(_build_features(fits), slopes), axis=1)
    predicted = np.take_along_axis(values, decisions.argmax(axis=1)[:, None], axis=1)
    is_pooled = values >= predicted
    # Pool the predicted class with as few top classes as make their mean the maximum.
    for _ in range(values.shape[1]):
        mean = np.average(values, axis=1, weights=is_pooled, keepdims=True)
        is_pooled &= (values >= mean) | (values == predicted)
    values = np.where(is_pooled, mean, values).clip(min=np.finfo(float).tiny)
    return np.asarray(softmax(np.log(values) + _TIE_BREAK_WEIGHT * decisions, axis=1))


def fit_unmasking(
    fits: Array,
    targets: Array,
    predict: FoldPredictor,
    groups: Array | None = None,
    weights: Array | None = None,
) -> Array | None:
    """Return slopes from fits to scores, with intercepts last, if they correct a masked class."""
    labels, class_count = targets.argmax(axis=1), targets.shape[1]
    sizes = np.bincount(labels, minlength=class_count)
    predicted = np.bincount(fits.argmax(axis=1), weights, class_count)
    actual = np.bincount(labels, weights, class_count)
    is_masked = (predicted < _MIN_PREDICTED_FRACTION * actual).any()
    if not is_masked or len(labels) < FOLD_COUNT * class_count or not sizes.all():
        return None
    rows, fits = predict_out_of_fold(predict, labels, groups)
    labels = labels[rows]
    weights = np.ones(len(rows)) if weights is None else weights[rows] / weights.mean()
    slopes = _fit_logistic(fits, labels, sizes, weights)
    old_errors = weights @ (fits.argmax(axis=1) != labels)
    new_errors = weights @ ((fits @ slopes[:-1] + slopes[-1]).argmax(axis=1) != labels)
    # Each slope can correct about one row by chance.
    return slopes if new_errors < old_errors - min(class_count**2, old_errors / 2) else None


def _fit_logistic(fits: Array, labels: Array, sizes: Array, weights: Array) -> Array:
    """Fit a multinomial regression, on a reweighted sample of each large class."""
    from sklearn.linear_model import LogisticRegression  # slow to import, and rarely needed

    rng, max_size = np.random.default_rng(0), max(1, _MAX_UNMASKING_ROWS // len(sizes))
    class_rows = (np.flatnonzero(labels == label) for label in range(len(sizes)))
    rows = np.concatenate([rng.permutation(indices)[:max_size] for indices in class_rows])
    weights = weights[rows] * np.maximum(sizes / max_size, 1)[labels[rows]]
    mean, scale = fits.mean(axis=0), fits.std(axis=0).clip(min=1e-9)
    model = LogisticRegression(alpha=_UNMASKING_PENALTY, max_iter=_MAX_UNMASKING_ITERATIONS)
    model.fit((fits[rows] - mean) / scale, labels[rows], weights)
    slopes = model.coef_.T / scale[:, None]
    return np.vstack([slopes, model.intercept_ - mean @ slopes])
