"""Extracts the result, predictor or spectrum from the object passed to a plot or a report."""

from math import isclose
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from juntas._data.table import LazyTable, Table, as_table
from juntas._models.junta.estimators import JuntaClassifier, JuntaRegressor
from juntas._models.polynomial.spectrum import Spectrum
from juntas._search.result import SearchResult
from juntas._utils import Array

Predictor = JuntaClassifier | JuntaRegressor
# Search arguments that affect the cells, but that a SearchResult does not store.
_WEIGHT_OPTIONS = ("sample_weight", "frequencies", "class_weight")


class _SubsetTable(LazyTable):
    """The columns of `table` at `positions`. No other column is read."""

    def __init__(self, table: Table, positions: tuple[int, ...]) -> None:
        super().__init__(table.row_count, [table.names[position] for position in positions])
        self._columns = [table.get_column(position) for position in positions]

    def get_column(self, position: int) -> Array:
        return self._columns[position]

    def find_columns(self, argument: str, columns: Any) -> list[int]:
        """Treat `columns` as positions, even if the column names are integers."""
        return list(columns or ())


def check_type[T](subject: Any, expected: type[T], description: str) -> T:
    if not isinstance(subject, expected):
        raise TypeError(f"expected {description}, not {type(subject).__name__}")
    return subject


def _unwrap_junta(subject: Any) -> Any:
    if hasattr(subject, "fit"):
        check_is_fitted(subject)
    return getattr(subject, "junta_", subject)


def is_polynomial(subject: Any) -> bool:
    """Return whether `subject` has a spectrum and no cell table."""
    return isinstance(subject, Spectrum) or hasattr(_unwrap_junta(subject), "spectrum")


def get_spectrum(subject: Any) -> Spectrum:
    spectrum = subject.spectrum() if hasattr(subject, "spectrum") else subject
    return check_type(spectrum, Spectrum, "a Spectrum or a polynomial model")


def get_search_result(subject: Any) -> SearchResult:
    result = getattr(_unwrap_junta(subject), "result_", subject)
    return check_type(result, SearchResult, "a SearchResult or a fitted junta estimator")


def get_predictor(subject: Any, X: Any, y: Any, options: dict[str, Any]) -> Predictor:
    """Return `subject` if it has a cell table, or else an estimator fitted on its best subset."""
    expected = ", ".join(_WEIGHT_OPTIONS)
    if unknown := options.keys() - set(_WEIGHT_OPTIONS):
        raise TypeError(f"unknown option {min(unknown)!r}; expected one of {expected}")
    result, subject = get_search_result(subject), _unwrap_junta(subject)
    if isinstance(subject, Predictor):
        return subject
    if X is None or y is None:
        raise ValueError(f"X and y are required to compute the cells of a {type(subject).__name__}")
    model = _fit_best_subset(result, as_table(X), y, **options)
    refit = model.result_
    # With permutations, the search excluded duplicate rows, which the subset alone cannot identify.
    is_comparable = not (result.copied_rows and result.p_values is not None)
    is_same = isclose(refit.scores[0], result.scores[0], rel_tol=1e-6, abs_tol=1e-9)
    if refit.n_rows != result.n_rows or (is_comparable and not is_same):
        raise ValueError(
            f"X and y score {refit.scores[0]:g} on {refit.n_rows:,} rows, but the search scored "
            f"{result.scores[0]:g} on {result.n_rows:,}; pass the search's X, y, {expected}"
        )
    return model


def _fit_best_subset(
    result: SearchResult, table: Table, y: Any, class_weight: Any = None, **weights: Any
) -> Predictor:
    subset, names = result.subsets[0], result.names[0]
    found_names = tuple(table.names[p] for p in subset if p < table.column_count)
    if found_names != names:
        raise ValueError(
            f"X does not have the columns {names} at the positions {subset}; it has {found_names}"
        )
    # The estimators reject k=0, but k="auto" selects it when the only column is constant.
    X = _SubsetTable(table, subset) if subset else np.zeros((table.row_count, 1))
    model = (
        JuntaRegressor() if result.classes is None else JuntaClassifier(class_weight=class_weight)
    )
    model.set_params(
        k=len(subset) or "auto",
        criterion=result.criterion,
        missing=result.missing,
        max_levels=result.max_levels,
        n_bins=result.n_bins,
        numeric=[index for index, name in enumerate(names) if name in result.binned],
        categorical=[index for index, name in enumerate(names) if name not in result.binned],
        n_jobs=1,
        progress=False,
    )
    model._learns_bin_edges = False
    return model.fit(X, y, **weights)
