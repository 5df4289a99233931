"""Least squares on monomials, fitted to the signs of classes."""

from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.utils.metaestimators import available_if

from juntas._core import find_best_threshold
from juntas._data.table import as_table
from juntas._models.polynomial.base import SignClassifier
from juntas._models.polynomial.calibration import (
    compute_probabilities,
    fit_calibration,
    fit_unmasking,
)
from juntas._models.polynomial.fit import limit_blas_threads
from juntas._models.polynomial.low_degree import SHARED_DOC, LowDegreeEstimator
from juntas._models.polynomial.schema import LOW_DEGREE_CLASSIFIER
from juntas._models.polynomial.training import FOLD_COUNT, predict_out_of_fold
from juntas._utils import Array
from juntas._utils.validation import check_integer

# With this many rows per term, the training fits calibrate as well as held-out fits.
_SUFFICIENT_ROWS_PER_TERM, _MIN_CALIBRATION_ROWS = 100, 2000


class LowDegreeClassifier(SignClassifier, LowDegreeEstimator):
    __doc__ = f"""Thresholds a polynomial of low degree, fitted to the labels by least squares.

    This is Algorithm 1 of Heidari and Szpankowski on all columns. With three or more classes, each
    has its own polynomial. The largest one is predicted. If that masks a class, a logistic
    regression on the polynomials' values decides.
    {SHARED_DOC}    threshold_ : float
        With two classes, the second is predicted above it. It is 0 for more classes.
    classes_ : ndarray of shape (n_classes,)
    """

    _schema = LOW_DEGREE_CLASSIFIER

    def fit(self, X: Any, y: Any, X_unlabelled: Any = None, sample_weight: Any = None) -> Self:
        """`sample_weight` multiplies each row's squared error, and 0 excludes the row.

        `X_unlabelled` is added to X in the Gram matrix, as in Yamaguchi's Theorem 3.3.
        """
        table, max_levels = as_table(X), check_integer("max_levels", self.max_levels, 2)
        targets = self._read_classes(y, table.row_count, max_levels)
        fit = self._fit(table, targets, X_unlabelled, sample_weight, "identity")
        training, groups = fit.training, fit.groups
        assert training is not None
        targets, weights = training.targets, training.weights

        with limit_blas_threads(fit.threads):
            rows, fits = np.arange(len(targets)), fit.regression.compute_latent_values(fit.solution)
            self.threshold_, self._calibration = find_best_threshold(fits, targets, weights), None
            self._unmasking = fit_unmasking(fits, targets, fit.predict_fold, groups, weights)
            if self._unmasking is not None:
                return self
            labels = targets.argmax(axis=1) if targets.shape[1] > 1 else (targets[:, 0] > 0) * 1
            # A term that was selected from many candidates overfits as much as several fixed ones.
            term_df = 1 if fit.max_terms is None else 1 + np.log(fit.candidate_count)
            distinct_count = len(rows) if groups is None else groups.max() + 1
            if FOLD_COUNT <= distinct_count < _SUFFICIENT_ROWS_PER_TERM * term_df * fit.term_count:
                min_rows = 1 if fit.is_selection_slow else _MIN_CALIBRATION_ROWS
                rows, fits = predict_out_of_fold(fit.predict_fold, labels, groups, min_rows)
            weights = np.ones(len(rows)) if weights is None else weights[rows]
            self._calibration = fit_calibration(fits, labels[rows], weights)
        return self

    def _has_probabilities(self) -> bool:
        """A model that was saved by version 0.1 has no calibration."""
        return self._unmasking is not None or getattr(self, "_calibration", ()) is not None

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Array:
        """Return probabilities that are calibrated on held-out fits, and agree with `predict`."""
        fits = self._evaluate(X)
        if self._unmasking is not None:  # already a logistic regression on held-out fits
            return np.asarray(softmax(self._compute_decisions(fits), axis=1))
        assert self._calibration is not None
        return compute_probabilities(fits, self._calibration, self._compute_decisions(fits))
