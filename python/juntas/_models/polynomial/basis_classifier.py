"""Least squares in the span of the user's own functions."""

from collections.abc import Callable, Iterable
from typing import Any, Self

import numpy as np

from juntas._core import find_best_threshold
from juntas._data.table import Table, as_array, as_table
from juntas._models.estimator import TableEstimator
from juntas._models.polynomial.base import SignClassifier, squeeze_targets
from juntas._models.polynomial.calibration import fit_unmasking
from juntas._utils import Array


class BasisClassifier(SignClassifier, TableEstimator):
    """Thresholds the least-squares fit of the labels in the span of some functions.

    This is the learner of Heidari and Szpankowski's Theorem 5, with the threshold of their
    Algorithm 1. The functions may be dependent, and on any scales.

    Parameters
    ----------
    basis : callable or list of callables
        Each takes the whole table, as an array, frame or sparse matrix, and returns a number for
        each row, several columns of them, or one number for a constant. No constant is added.
        A table of genotypes is converted to a frame.

    Attributes
    ----------
    coef_ : ndarray of shape (n_functions,), or (n_classes, n_functions) for three or more classes
    threshold_ : float
        With two classes, the second is predicted above it. It is 0 for more classes.
    rank_ : int
        The dimension of the span on the training rows.
    classes_ : ndarray of shape (n_classes,)

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(200, 2))
    >>> in_disc = (X**2).sum(axis=1) < 1
    >>> model = BasisClassifier([lambda X: 1, lambda X: (X**2).sum(axis=1)])
    >>> model.fit(X, in_disc).score(X, in_disc)
    1.0
    """

    def __init__(self, basis: Callable[[Any], Any] | Iterable[Callable[[Any], Any]]) -> None:
        self.basis = basis

    def fit(self, X: Any, y: Any) -> Self:
        table = as_table(X)
        targets, values = self._read_classes(y, table.row_count), self._evaluate_functions(table)
        self._record_input_columns(table)
        # Scale the columns, or the rank tolerance would discard functions of small magnitude.
        scales = np.abs(values).max(axis=0)
        scales[scales == 0] = 1
        scaled, _, rank, _ = np.linalg.lstsq(values / scales, targets)
        coefficients = scaled / scales[:, None]
        self.coef_, self.rank_ = squeeze_targets(coefficients.T), int(rank)

        def predict(train: Array, test: Array) -> Array:
            solution = np.linalg.lstsq(values[train] / scales, targets[train])[0]
            return np.asarray(values[test] / scales @ solution)

        fits = values @ coefficients
        self.threshold_ = find_best_threshold(fits, targets)
        self._unmasking = fit_unmasking(fits, targets, predict)
        return self

    def _evaluate(self, X: Any) -> Array:
        values = self._evaluate_functions(self._check_fitted_input(X))
        if values.shape[1] != self.coef_.shape[-1]:
            raise ValueError(
                f"basis returned {values.shape[1]} columns, but {self.coef_.shape[-1]} during fit"
            )
        return np.asarray(values @ np.atleast_2d(self.coef_).T)

    def _evaluate_functions(self, table: Table) -> Array:
        functions = list(self.basis) if isinstance(self.basis, Iterable) else [self.basis]
        if not functions or not all(map(callable, functions)):
            raise ValueError(f"basis must be a function of X or a list of them, not {self.basis!r}")
        data, columns = table.materialize(), []
        for index, function in enumerate(functions):
            values = as_array(function(data))
            if values.dtype.kind == "c":
                raise ValueError(f"Complex data not supported, from function {index} of basis")
            values = np.full(values.shape or table.row_count, values, float)
            if values.ndim > 2 or len(values) != table.row_count:
                raise ValueError(
                    f"function {index} of basis returned the shape {values.shape}, "
                    f"but X has {table.row_count:,} rows"
                )
            if not np.isfinite(values).all():
                raise ValueError(
                    f"function {index} of basis returned NaN or infinity; expected finite values"
                    f", not {values[~np.isfinite(values)][0]}"
                )
            columns.append(values)
        return np.column_stack(columns)
