"""Base classes of the polynomial estimators: input encoding, and classification by sign."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin

from juntas._data.encoding import Encoder
from juntas._data.table import Table
from juntas._data.target import encode_classes
from juntas._data.weights import RowSelection
from juntas._models.estimator import TableEstimator, warn_if_column_vector
from juntas._models.polynomial.encoding import CodedRows, Coding, fit_coding
from juntas._models.polynomial.fit import DEFAULT_MAX_MEMORY
from juntas._utils import Array, Columns
from juntas._utils.validation import check_integer

MAX_DEGREE = 100
# A level is a byte, and two codes are reserved for missing and unseen values.
_MAX_LEVELS = 254


def check_degree(degree: Any) -> int:
    return check_integer("degree", degree, 0, MAX_DEGREE)


@dataclass(eq=False, repr=False, kw_only=True)
class MonomialEstimator(TableEstimator):
    """Encodes columns as signs, indicators and powers. The fields are parameters of `__init__`."""

    max_memory: float = DEFAULT_MAX_MEMORY
    max_levels: int = 32
    categorical: Columns = None
    numeric: Columns = None
    n_jobs: int | None = -1
    pickle_rows: bool = False

    def _read_training_table(
        self,
        table: Table,
        targets: Array | None = None,
        selection: RowSelection | None = None,
        weights: Array | None = None,
    ) -> tuple[Coding, CodedRows]:
        max_levels = check_integer("max_levels", self.max_levels, 2, _MAX_LEVELS)
        encoder = Encoder(table, max_levels, 2, self.categorical, self.numeric, selection)
        coding, rows = fit_coding(encoder, targets, weights)
        self._record_input_columns(table)
        used = {column.position for column in coding.columns}
        self.identifiers_ = [name for p, name in enumerate(table.names) if p not in used]
        self.pooled_ = [
            table.names[c.position] for c in coding.columns if c.levels and c.levels.is_pooled
        ]
        return coding, rows


class SignClassifier(ClassifierMixin):
    """Fits +1 for a class and -1 for the rest. With two classes, only the second is fitted."""

    _evaluate: Callable[[Any], Array]  # a column of fitted values for each target
    _unmasking: Array | None = None
    threshold_: float

    def _read_classes(self, y: Any, row_count: int, max_levels: int = 32) -> Array:
        classes = encode_classes(y, row_count, max_levels)
        warn_if_column_vector(y)
        self.classes_ = classes.values
        return encode_sign_targets(classes.index, len(classes.values))

    def decision_function(self, X: Any) -> Array:
        """Return one score per class, or for two classes the fit minus `threshold_`."""
        return self._compute_decisions(self._evaluate(X))

    def _compute_decisions(self, fits: Array) -> Array:
        if self._unmasking is not None:
            return np.asarray(fits @ self._unmasking[:-1] + self._unmasking[-1])
        return squeeze_targets(fits.T - self.threshold_).T

    def predict(self, X: Any) -> Array:
        scores = self.decision_function(X)
        indices = (scores > 0).astype(np.intp) if scores.ndim == 1 else scores.argmax(axis=1)
        return np.asarray(self.classes_[indices])


def encode_sign_targets(index: Array, class_count: int) -> Array:
    return np.where(index[:, None] == np.arange(class_count == 2, class_count), 1.0, -1.0)


def squeeze_targets(rows: Array) -> Array:
    """Drop the first axis if there is only one target."""
    return rows[0] if len(rows) == 1 else rows
