"""Least squares on monomials, with or without a link."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin

from juntas import _core
from juntas._data.table import as_array, as_table
from juntas._models.polynomial.fit import Fit
from juntas._models.polynomial.low_degree import SHARED_DOC, LowDegreeEstimator
from juntas._models.polynomial.schema import LOW_DEGREE_REGRESSOR
from juntas._models.polynomial.training import (
    Training,
    predict_out_of_fold,
    read_numeric_target,
    read_weights,
)
from juntas._utils import Array
from juntas._utils.validation import check_choice

_LINKS = ("identity", "sigmoid", "auto")
_MAX_REPORTED_ROWS = 5
# Standard errors are checked against the residuals of at least this many held-out rows.
_MIN_RESIDUAL_ROWS = 2000
# Residuals with up to this multiple of the stated variance are mostly noise.
_MAX_NOISE_RATIO = 2
# Up to this held-out R², the rows do not predict each other.
_MAX_UNINFORMATIVE_R2 = 0.1
# Extreme targets are signal if the terms predict which rows have them with this held-out R².
_MIN_PREDICTABLE_R2 = 0.05


class TargetOutlierWarning(UserWarning):
    """The command line replaces this warning by a note with line numbers."""


def _score_automatic_fit(fit: Fit, training: Training) -> float:
    """Return the held-out R² of the model of `fit` on other data, with its own ridge and terms."""
    other = replace(fit, training=training).select_terms().solve(None)
    if other.max_terms is None:
        return other.solution.held_out_r2 or 0.0
    rows, fits = predict_out_of_fold(other.predict_fold, np.zeros(len(training.rows)), None)
    return training.take(rows).compute_r2(fits)


def _find_target_outliers(fit: Fit, training: Training, is_auto: bool) -> Array:
    """Return a mask of the rows whose target is far from all others and from its prediction."""
    y, weights = training.targets[:, 0], training.weights
    low, high = _core.find_inlier_range(np.sort(y), True) or (-np.inf, np.inf)
    is_outlier = np.asarray((y < low) | (y > high))
    if not is_outlier.any():
        return is_outlier
    fitted = fit.solution.apply_link(fit.regression.compute_latent_values(fit.solution))
    # A flexible fit can memorise an outlier, so use held-out predictions if they are informative.
    if is_auto and _score_automatic_fit(fit, training.take(~is_outlier)) > _MAX_UNINFORMATIVE_R2:
        rows, fits = predict_out_of_fold(fit.predict_fold, is_outlier, None)
        fitted[rows] = fits
    mean = np.average(y, weights=~is_outlier * (1 if weights is None else weights))
    is_outlier &= np.abs(y - fitted[:, 0]) > np.abs(y - mean) / 2
    if fit.groups is not None:  # replicates that agree on an extreme value confirm it
        sizes, counts = np.bincount(fit.groups), np.bincount(fit.groups, is_outlier)
        is_outlier &= ((counts < sizes) | (sizes == 1))[fit.groups]
    return is_outlier


def _warn_of_outliers(y: Array, rows: list[int], are_excluded: bool) -> None:
    examples = ", ".join(f"{y[row]:g} at position {row}" for row in rows[:_MAX_REPORTED_ROWS])
    action = "were excluded from the fit" if are_excluded else "were fitted, and may dominate"
    message = f"y is an outlier in {len(rows):,} row(s): {examples}. They {action}; see wild_rows_"
    warnings.warn(message, TargetOutlierWarning, stacklevel=3)


def _read_standard_errors(standard_errors: Any) -> Array:
    errors = as_array(standard_errors).astype(float)
    if not 0 < errors.min() < np.inf:
        raise ValueError(
            f"standard_errors has the minimum {errors.min()}; expected a positive number"
        )
    return errors


def _moderate_errors(pilot: Fit, errors: Array) -> Array:
    """Shrink the standard errors towards each other as far as held-out residuals require."""
    training, residuals = pilot.training, np.full(len(errors), np.nan)
    assert training is not None
    strata = np.zeros(len(errors))
    rows, fits = predict_out_of_fold(pilot.predict_fold, strata, None, _MIN_RESIDUAL_ROWS)
    differences = (training.targets[rows] - fits)[:, 0]
    # If each row has its own large effect, held-out residuals measure that and not the noise.
    if (
        pilot.term_count < len(errors)
        or np.mean(differences**2) < _MAX_NOISE_RATIO * np.mean(errors**2)
        or training.take(rows).compute_r2(fits) > _MAX_UNINFORMATIVE_R2
    ):
        residuals[rows] = differences
    return _core.moderate_standard_errors(errors, residuals)


@dataclass(eq=False, repr=False, kw_only=True)
class LowDegreeRegressor(RegressorMixin, LowDegreeEstimator):
    __doc__ = f"""Fits a polynomial of low degree by least squares, with no design matrix.

    With ``link="sigmoid"`` the target is ``floor_ + (ceiling_ - floor_) / (1 + exp(-p))``, for a
    measurement that saturates. The polynomial p, and so `coef_`, is then on the latent scale.
    ``link="auto"`` selects the sigmoid if its held-out error is significantly below that of
    ``"identity"``.
    {SHARED_DOC}    link_ : {{"identity", "sigmoid"}}
    floor_, ceiling_ : float
        The limits of the sigmoid, which are infinite for the identity.
    wild_rows_ : list of int
        The rows whose target is an outlier, such as 999. ``alpha="auto"`` excludes them from the
        fit, unless the columns predict which rows they are.

    Examples
    --------
    >>> X = np.random.default_rng(0).choice([-1, 1], size=(200, 30))
    >>> LowDegreeRegressor(max_terms=5).fit(X, 3 * X[:, 4] * X[:, 9] + X[:, 2]).monomials_
    [(), (4, 9), (2,)]
    """

    _schema = LOW_DEGREE_REGRESSOR
    link: str = "identity"

    def fit(
        self,
        X: Any,
        y: Any,
        X_unlabelled: Any = None,
        sample_weight: Any = None,
        *,
        standard_errors: Any = None,
    ) -> Self:
        """`sample_weight` multiplies each row's squared error, and 0 excludes the row.

        `standard_errors` of y give inverse-variance weights instead, and a lower bound on the
        noise. ``alpha="auto"`` shrinks them towards each other if the residuals contradict them.
        `X_unlabelled` is added to X in the Gram matrix, as in Yamaguchi's Theorem 3.3.
        """
        table, link = as_table(X), check_choice("link", self.link, _LINKS)
        targets = read_numeric_target(y, table.row_count)[:, None]
        is_auto, errors = self._fixed_alpha is None, None
        if standard_errors is not None:
            if sample_weight is not None:
                raise ValueError("pass sample_weight or standard_errors, not both")
            errors = _read_standard_errors(standard_errors)
            # The first fit is then a pilot, which the smallest errors must not dominate.
            floor = np.quantile(errors[errors < np.inf], 0.25, method="lower") if is_auto else 0
            sample_weight = np.maximum(errors, floor) ** -2

        def fit_rows(rows: Array, weights: Any) -> Fit:
            all_weights = np.zeros(table.row_count)
            all_weights[rows] = weights
            return self._fit(table, targets, X_unlabelled, all_weights, link, errors is not None)

        fit = self._fit(table, targets, X_unlabelled, sample_weight, link, errors is not None)
        selection, weights = read_weights(sample_weight, table.row_count)
        rows = selection.take(np.arange(table.row_count))
        assert fit.training is not None
        is_outlier = _find_target_outliers(fit, fit.training, is_auto)
        self.wild_rows_ = rows[is_outlier].tolist()
        if self.wild_rows_:
            indicator = Training(fit.training.rows, is_outlier[:, None].astype(float))
            are_excluded = is_auto and _score_automatic_fit(fit, indicator) <= _MIN_PREDICTABLE_R2
            _warn_of_outliers(targets[:, 0], self.wild_rows_, are_excluded)
            if are_excluded:
                rows = rows[~is_outlier]
                fit = fit_rows(rows, 1 if weights is None else weights[~is_outlier])
        if is_auto and errors is not None and errors.ndim and np.ptp(errors[rows]):
            fit_rows(rows, _moderate_errors(fit, errors[rows]) ** -2)
        return self

    def predict(self, X: Any) -> Array:
        latent = self.predict_latent(X)
        return self._restore_fit().solution.apply_link(latent)

    def predict_latent(self, X: Any) -> Array:
        """Return the polynomial's values, before the link."""
        return self._evaluate(X)[:, 0]

    @property
    def link_(self) -> str:
        return self._restore_fit().solution.link

    @property
    def floor_(self) -> float:
        return float(self._restore_fit().solution.apply_link(np.array(-np.inf)))

    @property
    def ceiling_(self) -> float:
        return float(self._restore_fit().solution.apply_link(np.array(np.inf)))
