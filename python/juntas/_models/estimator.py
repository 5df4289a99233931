"""The base class of all estimators: scikit-learn's input checks, saving and pickling."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any, ClassVar, Self, SupportsIndex

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from juntas._data.table import Table, as_array, as_table
from juntas._io.fields import Schema
from juntas._saving import pickles
from juntas._saving.pickles import get_estimator_kind
from juntas._utils import FilePath


def warn_if_column_vector(y: Any) -> None:
    """Emit scikit-learn's DataConversionWarning if the validated `y` has the shape (n, 1)."""
    if as_array(y).ndim == 2:
        column_or_1d(np.zeros((1, 1)), warn=True)


class TableEstimator(BaseEstimator):
    """An estimator that takes any table: text, missing values and sparse matrices too."""

    # The fields of a saved model. With None, the estimator can only be pickled.
    _schema: ClassVar[Schema | None] = None

    def save(
        self,
        path: FilePath,
        metadata: Mapping[str, Any] | None = None,
        *,
        training_rows: bool = False,
    ) -> None:
        """Write the fitted model as JSON, for :func:`juntas.load`.

        Parameters
        ----------
        path : str or path
            An existing file is replaced atomically.
        metadata : dict, optional
            Loaded as ``metadata_``. The default is the model's current ``metadata_``.
        training_rows : bool
            Whether a polynomial keeps its rows, for ``spectrum(reference=...)`` and ``extend``.
        """
        from juntas._saving.files import save

        save(self, path, metadata, training_rows)

    def _copy_without_rows(self) -> Self:
        """Return a model with the same predictions and no training rows."""
        return self

    def _copy_with(self, **attributes: Any) -> Self:
        duplicate = object.__new__(type(self))
        duplicate.__dict__ = {**vars(self), **attributes}
        return duplicate

    # The default copy methods use the pickled state, which omits the training rows and executor.
    def __copy__(self) -> Self:
        return self._copy_with()

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        duplicate = memo[id(self)] = self._copy_with()
        for name in vars(self).keys() - {"executor"}:  # an executor cannot be copied
            duplicate.__dict__[name] = deepcopy(vars(self)[name], memo)
        return duplicate

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        if (kind := get_estimator_kind(self)) is None:
            return super().__reduce_ex__(protocol)
        return pickles.new_estimator, (kind,), self.__getstate__()

    def __getstate__(self) -> dict[str, Any]:
        return pickles.get_state(
            self if getattr(self, "pickle_rows", False) else self._copy_without_rows()
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        pickles.set_state(self, state)

    def _check_fitted_input(self, X: Any) -> Table:
        check_is_fitted(self)
        return self._check_input(X)

    def _check_input(self, X: Any) -> Table:
        table = as_table(X)
        is_unnamed_array = type(table.data) is np.ndarray and not hasattr(self, "feature_names_in_")
        if not is_unnamed_array or table.column_count != getattr(self, "n_features_in_", None):
            validate_data(self, table.data, skip_check_array=True, reset=False)
        table = table if getattr(self, "_uses_nearest_calls", False) else table.drop_dosages()
        return table.align_alleles(self._alleles) if hasattr(self, "_alleles") else table

    def _record_input_columns(self, table: Table) -> None:
        self._uses_nearest_calls = True
        self.__dict__.pop("_alleles", None)
        if table.alleles is not None:
            self._alleles = table.alleles
        # Skip validate_data for an ndarray: it takes as long as a small search.
        if type(table.data) is np.ndarray:
            self.__dict__.pop("feature_names_in_", None)
            self.n_features_in_ = table.column_count
        else:
            validate_data(self, table.data, skip_check_array=True)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags
