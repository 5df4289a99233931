"""The feature selector, kept apart because sklearn.feature_selection is slow to import."""

import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted

from juntas._data.table import LazyTable, is_frame
from juntas._models.junta.base import SELECTOR, JuntaEstimator
from juntas._utils import Array


@dataclass(eq=False, repr=False, kw_only=True)
class JuntaSelector(SelectorMixin, JuntaEstimator):
    """Keeps the k columns that together best decide the target, found by an exact search.

    The target may be classes or numbers. With ``k="auto"`` and no evidence, it keeps none.

    Parameters
    ----------
    k : int or "auto"
    criterion, target_type : str
    max_k, include, missing, max_levels, n_bins, categorical, numeric, min_distance, loci
        As for :func:`juntas.search`.
    max_time, checkpoint, executor, n_jobs, progress, device
        As for :func:`juntas.search`.

    Attributes
    ----------
    features_, k_, max_k_, result_, n_features_in_, feature_names_in_
        As for :class:`JuntaClassifier`.

    Examples
    --------
    >>> X = np.random.default_rng(0).integers(2, size=(200, 12))
    >>> JuntaSelector().fit(X, X[:, 4] ^ X[:, 9]).get_feature_names_out().tolist()
    ['x4', 'x9']
    """

    _schema = SELECTOR
    target_type: str = "auto"

    def fit(self, X: Any, y: Any, sample_weight: Any = None, frequencies: Any = None) -> Self:
        """`sample_weight` and `frequencies` are as for :func:`juntas.search`."""
        self._search(X, y, sample_weight, frequencies)
        return self

    def transform(self, X: Any) -> Any:
        """Keep the chosen columns. They are an array, unless ``set_output`` asks for a frame."""
        if not isinstance(X, LazyTable) and not is_frame(X):
            return super().transform(X)
        # scikit-learn would first make one array of all the columns, whatever their types.
        table, retained = self._check_fitted_input(X), self.get_support(indices=True).tolist()
        if not retained:
            warnings.warn("No features were selected: none beats chance.", stacklevel=2)
        config = getattr(self, "_sklearn_output_config", {})
        output = config.get("transform", get_config()["transform_output"])
        if output == "default":
            return table.take_array(retained)
        if is_frame(X, output):
            return X.iloc[:, retained] if output == "pandas" else X[:, retained]
        return table.take_frame(retained)

    def _get_support_mask(self) -> Array:
        check_is_fitted(self)
        mask = np.zeros(self.n_features_in_, bool)
        mask[self.features_] = True
        return mask

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
