"""The rows, targets and weights that a polynomial is fitted on, and their folds."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn.utils.validation import column_or_1d

from juntas._data.levels import DistinctValues
from juntas._data.table import as_array
from juntas._data.weights import RowSelection
from juntas._models.polynomial.encoding import CodedColumn, CodedRows
from juntas._utils import Array

FOLD_COUNT = 5

# Beyond this magnitude or its inverse, sums of squares overflow or underflow.
_MAX_MAGNITUDE = 1e100
_ANCHOR_WEIGHT_RATIO = 1000

# Fits a model on the rows of the first index array, and predicts the rows of the second.
type FoldPredictor = Callable[[Array, Array], Array]


@dataclass(frozen=True)
class Training:
    rows: CodedRows
    targets: Array
    unlabelled: CodedRows | None = None
    weights: Array | None = None  # all positive
    conserved: list[CodedColumn] = field(default_factory=list)  # the omitted constant columns
    has_known_errors: bool = False  # whether the weights are inverse variances

    def take(self, indices: Array) -> Training:
        weights = None if self.weights is None else self.weights[indices]
        rows, targets = self.rows.take(indices), self.targets[indices]
        return replace(self, rows=rows, targets=targets, weights=weights)

    def add_anchor(self, row: CodedRows, target: float) -> Training:
        """Return a copy with one more row, whose weight forces the fit through it."""
        weights = np.ones(len(self.rows)) if self.weights is None else self.weights
        return replace(
            self,
            rows=self.rows.concatenate(row),
            targets=np.vstack([self.targets, [[target]]]),
            unlabelled=None,
            weights=np.append(weights, _ANCHOR_WEIGHT_RATIO * weights.sum()),
        )

    def compute_r2(self, predictions: Array) -> float:
        """Return the weighted R² over all targets, or NaN if they are constant."""
        shifted = self.targets - self.targets[0]  # makes a constant target exactly 0
        deviations = shifted - np.average(shifted, 0, self.weights)
        total = np.average((deviations**2).sum(axis=1), weights=self.weights)
        error = np.average(((self.targets - predictions) ** 2).sum(axis=1), weights=self.weights)
        return float(1 - error / (total or np.nan))


def predict_out_of_fold(
    predict: FoldPredictor, strata: Array, groups: Array | None, min_rows: float = np.inf
) -> tuple[Array, Array]:
    """Return the held-out rows and their predictions, from as many folds as give `min_rows` rows.

    The folds are stratified by `strata`, and do not split any of the `groups`.
    """
    groups = np.arange(len(strata)) if groups is None else groups
    sort_keys = np.empty(groups.max() + 1)
    sort_keys[groups] = strata + np.random.default_rng(0).random(len(strata)) / 2
    folds = sort_keys.argsort().argsort()[groups] % FOLD_COUNT
    rows, predictions = [], []
    for fold in np.unique(folds):
        rows.append(np.flatnonzero(folds == fold))
        predictions.append(predict(np.flatnonzero(folds != fold), rows[-1]))
        if sum(map(len, rows)) >= min_rows:
            break
    return np.concatenate(rows), np.concatenate(predictions)


def make_missing_rows_error(operation: str) -> ValueError:
    return ValueError(
        f"{operation} needs the training rows, and this model was saved without them; "
        "save it with training_rows=True, or set pickle_rows=True before pickling it"
    )


def _check_magnitude(name: str, values: Array) -> None:
    if (size := np.abs(values).max()) and not 1 / _MAX_MAGNITUDE <= size <= _MAX_MAGNITUDE:
        raise ValueError(f"{name} has magnitude {size:.0e}; rescale it to within [1e-100, 1e100]")


def read_weights(sample_weight: Any, row_count: int) -> tuple[RowSelection, Array | None]:
    """Return the rows of positive weight, and their unnormalised weights unless all are 1."""
    rows = RowSelection(row_count, RowSelection.from_weights(row_count, sample_weight).indices)
    if sample_weight is None:
        return rows, None
    weights = rows.take(np.broadcast_to(as_array(sample_weight).astype(float), row_count))
    _check_magnitude("sample_weight", weights)
    return rows, None if (weights == 1).all() else weights.copy()


def read_numeric_target(y: Any, row_count: int) -> Array:
    if y is None:
        raise ValueError("a regressor requires y to be passed, but the target y is None")
    values = as_array(y)
    if values.dtype.kind not in "biuf":
        distinct = DistinctValues.from_column(values.ravel())
        if distinct.values.dtype.kind not in "biuf":
            raise ValueError(
                f"y contains {distinct.values[0]!r}; expected numbers. "
                "Use LowDegreeClassifier for classes"
            )
        values = np.append(distinct.values, [np.nan])[distinct.index].reshape(values.shape)
    values = np.array(column_or_1d(values, warn=True), float)
    if len(values) != row_count:
        raise ValueError(
            f"X has {row_count:,} rows but y has {len(values):,} values; the lengths differ"
        )
    if len(invalid := np.flatnonzero(~np.isfinite(values))):
        raise ValueError(
            f"y is missing (NaN) or infinite in {len(invalid):,} of its rows, "
            f"first at position {invalid[0]}; remove those rows"
        )
    _check_magnitude("y", values)
    return values
