"""The base classes of the junta estimators, and their schemas."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, fields, replace
from functools import cache
from math import inf
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from juntas import _core
from juntas._data.encoding import Encoder, look_up_levels, warn_if_columns_missing
from juntas._data.level_labels import format_condition, format_levels
from juntas._data.levels import Levels, as_floats
from juntas._data.target import Target, TargetType
from juntas._io import fields as f
from juntas._io.fields import Schema
from juntas._models.estimator import TableEstimator, warn_if_column_vector
from juntas._models.junta.certificate import CertificateInputs
from juntas._models.junta.tables import CLASS_TABLE_FIELD, MEAN_TABLE_FIELD, SUMS_FIELD, CellTotals
from juntas._models.sum.columns import make_sum_data
from juntas._saving.files import INPUT_FIELDS, LEVELS_FIELD, OUTPUT_FIELD
from juntas._search.driver import SearchDriver
from juntas._search.legacy import create_driver
from juntas._search.options import SearchOptions, resolve_target_type
from juntas._search.result import MODEL_RESULT_FIELD, SearchResult
from juntas._utils import Array, Columns, FilePath

if TYPE_CHECKING:
    import pandas as pd


_OPTIONS = [option.name for option in fields(SearchOptions)]
# The time for rules is proportional to the rule count times the cell count.
_MAX_RULE_CELLS = 20_000


class Rules(list[str]):
    """One line for each rule."""

    def __repr__(self) -> str:
        return "\n".join(self)


def select_weights(weights: Array | None, used: Array | slice) -> Array | None:
    return None if weights is None else weights[used]


@dataclass(eq=False, repr=False)
class JuntaEstimator(TableEstimator):
    """Searches for the best k columns. The fields are the parameters of `__init__`."""

    _target_type: ClassVar[TargetType | None] = None
    k: int | str = "auto"
    criterion: str = "auto"
    _: KW_ONLY
    max_k: int | None = None
    include: Columns = None
    missing: str = "auto"
    max_levels: int = 32
    n_bins: int = 4
    categorical: Columns = None
    numeric: Columns = None
    min_distance: int = 0
    loci: Any = None
    max_time: float | None = None
    checkpoint: FilePath | None = None
    executor: Any = None
    n_jobs: int | None = -1
    progress: bool | None = None
    device: str = "cpu"

    def _search(self, X: Any, y: Any, sample_weight: Any, frequencies: Any) -> SearchDriver:
        options = {name: getattr(self, name) for name in _OPTIONS if hasattr(self, name)}
        if self._target_type:
            if resolve_target_type(self.criterion, "auto") not in (None, self._target_type):
                raise ValueError(f"criterion={self.criterion!r} is not for a {type(self).__name__}")
            options["target_type"] = self._target_type
        options |= {"sample_weight": sample_weight, "frequencies": frequencies}
        driver = create_driver(X, y, SearchOptions(**options))
        warn_if_column_vector(y)
        (result,) = driver.search()
        self._record_input_columns(driver.table)
        self._set_result(result)
        return driver

    def _set_result(self, result: SearchResult) -> None:
        self.result_ = result
        self.features_ = np.array(result.subsets[0], np.intp)
        self.k_ = result.k
        self.max_k_ = result.max_k or result.k

    def __sklearn_clone__(self) -> Any:
        # An executor cannot be copied, so clones share it.
        clone = TableEstimator.__sklearn_clone__(self._copy_with(executor=None))
        clone.executor = self.executor
        return clone

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


class JuntaPredictor(JuntaEstimator):
    """Predicts from the cells of those columns."""

    # False only when plotting the cells exactly as a search scored them.
    _learns_bin_edges = True

    def _fit_levels(
        self, driver: SearchDriver, weights: Array | None
    ) -> tuple[Array, Array | slice]:
        """Return the selected columns' levels, k by n, and an index of the rows to tabulate."""
        encoder, target = driver.encoder, replace(driver.targets[0].target, weights=weights)
        columns = {p: column for p in self.features_.tolist() if (column := encoder.fit_column(p))}
        if self._learns_bin_edges:
            columns = _learn_bin_edges(columns, encoder, target)
        fitted = columns.values()
        self._levels = [levels for levels, _ in fitted]
        levels = np.array([rows for _, rows in fitted], np.int16).reshape(
            self.k_, encoder.rows.count
        )
        used = np.ones(encoder.rows.count, bool) if weights is None else weights > 0
        if self.result_.missing == "omit":
            # At prediction, a row with a missing value is then in an unseen cell.
            missing_levels = np.array([column.missing_level for column in self._levels], np.int16)
            complete = used & np.all(missing_levels[:, None] != levels, axis=0)
            used = complete if complete.any() else used
        return levels, slice(None) if used.all() else used  # a slice copies nothing

    def _encode(self, X: Any) -> Array:
        table = self._check_fitted_input(X)
        warn_if_columns_missing(table, self.features_)
        levels = np.empty((self.k_, table.row_count), np.int16)
        columns = zip(self.features_.tolist(), self._levels, strict=True)
        look_up_levels(table, dict(enumerate(columns)), levels.T)
        return levels

    def _build_cell_index(self, cells: CellTotals) -> pd.Index:
        import pandas as pd

        if self.k_ == 0:
            return pd.Index(["(all rows)"])
        labels = [np.array(format_levels(levels), object) for levels in self._levels]
        columns = [names[levels] for names, levels in zip(labels, cells.levels, strict=True)]
        return pd.MultiIndex.from_arrays(columns, names=self.result_.names[0])

    def _make_rules(
        self, cells: Array, weights: Array, outcomes: Array, format_outcome: Callable[[float], str]
    ) -> Rules:
        if len(outcomes) > _MAX_RULE_CELLS:
            raise ValueError(
                f"the model has {len(outcomes):,} cells, and the limit for rules is "
                f"{_MAX_RULE_CELLS:,}; read table_ or lower k"
            )

        @cache
        def format_clause(column: int, levels: tuple[int, ...]) -> str:
            return format_condition(self.result_.names[0][column], self._levels[column], [*levels])

        level_counts, rules = [column.count for column in self._levels], Rules()
        for conditions, outcome in _core.make_rules(cells, weights, outcomes, level_counts):
            clauses = " and ".join(format_clause(*condition) for condition in conditions)
            prefix = f"if {clauses} then" if clauses else "otherwise" if rules else "always"
            rules.append(f"{prefix} {format_outcome(outcome)}")
        return rules


def _learn_bin_edges(
    fitted: dict[int, tuple[Levels, Array]], encoder: Encoder, target: Target
) -> dict[int, tuple[Levels, Array]]:
    """Move the bin edges from the quantiles to where the target changes.

    `fitted` maps the position of each column to its levels and the level of each row.
    """
    profiles = {
        position: profile
        for position, (levels, _) in fitted.items()
        if levels.edges is not None and (profile := encoder.profile_column(position))
    }
    has_too_many_classes = (
        target.type == "classes" and len(target.distinct.values) > _core.MAX_SUM_CLASSES
    )
    if not profiles or has_too_many_classes:
        return fitted
    data = make_sum_data(target, encoder.rows)
    for position, (levels, rows) in fitted.items():
        if position in profiles:
            data.add_numbers(profiles[position].distinct.map_rows(as_floats, np.nan), min_rows=1)
        else:
            data.add_labels(np.where(rows == levels.missing_level, np.nan, rows))

    learned = dict(fitted)
    for position, edges in zip(fitted, _core.learn_cuts(data, encoder.n_bins), strict=True):
        if edges:
            levels, distinct = fitted[position][0], profiles[position].distinct
            below = np.searchsorted(as_floats(distinct.values), edges, side="right") - 1
            count = len(edges) + 1 + levels.has_missing
            levels = replace(levels, count=count, edges=distinct.values[below])
            learned[position] = levels, levels.encode_distinct(distinct)
    return learned


_COUNT = f.integer(0, inf)
_CERTIFICATE_INPUTS = f.record(
    CertificateInputs,
    {
        "rows": f.integer(1, 1e300),
        "errors": _COUNT,
        "least_errors": _COUNT.allow_none().with_attribute("min_errors"),
        "log_models": f.FLOAT,
        "sizes": f.integer(1).with_attribute("k_count"),
        "k": f.integer(),
        "approximate": f.BOOLEAN,
    },
)


def _set_derived_attributes(model: Any) -> None:
    model._set_result(model.result_)


_SEARCH = {
    **INPUT_FIELDS,
    "search": MODEL_RESULT_FIELD.with_attribute("result_"),
}
_PREDICTOR = {**_SEARCH, "columns": f.sequence(LEVELS_FIELD).with_attribute("_levels")}
_DERIVED = ("features_", "k_", "max_k_")

SELECTOR = Schema({**_SEARCH, "output": OUTPUT_FIELD}, _set_derived_attributes, _DERIVED)
REGRESSOR = Schema(
    {**_PREDICTOR, "table": MEAN_TABLE_FIELD.with_attribute("_table")},
    _set_derived_attributes,
    _DERIVED,
)
CLASSIFIER = Schema(
    {
        **_PREDICTOR,
        "classes": f.VALUES.with_attribute("classes_"),
        "table": CLASS_TABLE_FIELD.with_attribute("_table"),
        "counts": SUMS_FIELD.with_attribute("_counts"),
        "certificate": _CERTIFICATE_INPUTS.allow_none().with_attribute("_record"),
    },
    _set_derived_attributes,
    _DERIVED,
)
