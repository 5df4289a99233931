"""Converts the target and the columns of a table to the input of the core's sums."""

import warnings
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from juntas import _core
from juntas._data.encoding import Encoder, annotate_column_errors, look_up_levels
from juntas._data.levels import DistinctValues, Levels, as_floats
from juntas._data.table import Table, as_array, is_frame
from juntas._data.target import Target
from juntas._data.weights import RowSelection
from juntas._utils import Array
from juntas._utils.formatting import format_list

Kind = Literal["labels", "whole", "numbers", "dates", "durations"]
_TIME_KINDS: dict[str, Kind] = {"M": "dates", "m": "durations"}
_MIN_LABEL_ROWS = 5
# If rare labels have this many rows, their common effect is learned. Otherwise it is zero.
_MIN_POOLED_ROWS = 50
# With this many rows, an entirely missing column gives a warning even if it has a missing level.
_MIN_ALL_MISSING_ROWS = 20
# Up to this many rows are converted value by value, which avoids the fixed costs of pandas.
_MAX_SCALAR_ROWS = 16
_EMPTY = np.empty(0)


@dataclass(frozen=True)
class SumColumn:
    """A column's type. Small integers may be labels, so they too have `levels`, for warnings."""

    kind: Kind
    levels: Levels | None

    def describe_for_sql(self, name: object) -> tuple[Any, ...]:
        """Return the fields of the core's SqlColumn."""
        if self.kind != "labels" or (levels := self.levels) is None or levels.values is None:
            return quote_sql(name), self.kind == "dates", [], -1, -1
        kind = levels.values.dtype.kind
        values = (as_floats(levels.values) if kind in "mM" else levels.values).tolist()
        literals = [repr(v) if isinstance(v, int | float) else quote_sql(v, "'") for v in values]
        default = len(values) if levels.has_other else levels.count
        return quote_sql(name), kind == "M", literals, levels.missing_level, default


def quote_sql(value: object, mark: str = "`") -> str:
    """Quote an identifier, or with an apostrophe as `mark`, a string literal."""
    # SQLite reads a double-quoted identifier as a string literal if no column has that name.
    if "\0" in (string := str(value)):
        raise ValueError(f"SQL cannot represent {string!r}, which contains a NUL character")
    return mark + string.replace(mark, mark * 2) + mark


def check_length(name: str, values: Any, length: int) -> Array:
    if (array := as_array(values)).shape != (length,):
        raise ValueError(f"{name} has the shape {array.shape}; expected ({length},) to match X")
    return array


def check_offset(offset: Any, row_count: int) -> Array:
    array = check_length("offset", offset, row_count)
    is_numeric = array.dtype.kind in "biuf"
    if not is_numeric or not np.isfinite(array).all():
        found = array[~np.isfinite(array)][0] if is_numeric else f"the dtype {array.dtype}"
        raise ValueError(
            f"offset must contain finite numbers only, such as the log of an exposure; got {found}"
        )
    return array


def encode_groups(groups: Any, row_count: int) -> Array:
    distinct = DistinctValues.from_column(check_length("groups", groups, row_count))
    if distinct.missing_count:
        raise ValueError(f"groups has {distinct.missing_count:,} missing values; expected none")
    return distinct.index


def resolve_constraints(monotonic_cst: Any, table: Table) -> dict[int, int]:
    """Return the sign of each constrained column, by position."""
    if monotonic_cst is None:
        return {}
    if isinstance(monotonic_cst, Mapping):
        positions = table.find_columns("monotonic_cst", list(monotonic_cst))
        signs = dict(zip(positions, monotonic_cst.values(), strict=True))
    else:
        signs = dict(enumerate(check_length("monotonic_cst", monotonic_cst, table.column_count)))
    if invalid := [sign for sign in signs.values() if sign not in (-1, 0, 1)]:
        raise ValueError(f"monotonic_cst contains {invalid[0]!r}; expected -1, 0 or 1")
    return {position: int(sign) for position, sign in signs.items() if sign}


def make_sum_data(target: Target, rows: RowSelection) -> _core.SumData:
    if target.type == "numeric":
        labels, values = _EMPTY, target.numbers
    else:
        labels, values = target.class_indices, _EMPTY
        if (count := target.distinct.size) > _core.MAX_SUM_CLASSES:
            raise ValueError(f"y has {count:,} classes; a sum's limit is {_core.MAX_SUM_CLASSES}")
    counts = None if rows.frequencies is None or rows.frequencies.max() == 1 else rows.frequencies
    weights = _EMPTY
    if target.weights is not None:
        weights = target.weights if counts is None else target.weights / counts
        weights = weights.clip(min=weights.max() * 1e-12)  # a class weight may be zero
    return _core.SumData(
        _core.Target(labels, values, _EMPTY if counts is None else counts), weights
    )


def add_columns(
    data: _core.SumData, encoder: Encoder, max_labels: int, constrained: Collection[int]
) -> dict[int, SumColumn]:
    """Add every column but the identifiers to `data`, and return their types by position."""
    columns = {}
    for position in range(encoder.table.column_count):
        if (profile := encoder.profile_column(position)) is None:
            continue
        distinct, name = profile.distinct, encoder.table.names[position]
        if position in constrained and not distinct.are_ordered:
            raise ValueError(f"monotonic_cst constrains {name!r}, which has labels and no order")
        if profile.scale == "labels" and position not in constrained:
            columns[position] = _add_labels(data, distinct, encoder.rows, max_labels)
            continue
        has_calendar = distinct.values.dtype.kind == "M" and position not in constrained
        (data.add_dates if has_calendar else data.add_numbers)(distinct.map_rows(as_floats, np.nan))
        kind: Kind = "whole" if distinct.are_integers else "numbers"
        codes = Levels.from_values(distinct, "codes") if profile.scale == "codes" else None
        columns[position] = SumColumn(_TIME_KINDS.get(distinct.values.dtype.kind, kind), codes)
    return columns


def _add_labels(
    data: _core.SumData, distinct: DistinctValues, rows: RowSelection, max_labels: int
) -> SumColumn:
    """Give a level to each frequent label. The rare ones get the code of an unseen label."""
    counts = np.bincount(distinct.index + 1, rows.frequencies, distinct.size + 1)[1:]
    common = np.sort(np.argsort(-counts, kind="stable")[:max_labels])
    if distinct.size > 2 or not distinct.are_ordered:  # a binary number is not a name
        common = common[counts[common] >= _MIN_LABEL_ROWS]
    size, has_missing = len(common), distinct.missing_count > 0
    levels = Levels(size + has_missing, has_missing, distinct.values[common], np.arange(size))
    codes = levels.encode_distinct(distinct)
    if size and counts.sum() - counts[common].sum() < _MIN_POOLED_ROWS:
        codes[codes == levels.count] = -1
    data.add_labels(codes)
    return SumColumn("labels", levels)


def read_columns(table: Table, columns: dict[int, SumColumn], nullable: Collection[int]) -> Array:
    """Return the core's input, as columns by rows, and warn of values that are new to the model.

    `nullable` has the positions of the columns that had missing values in training.
    """
    values = np.empty((len(columns), table.row_count))
    items = list(enumerate(columns.items()))
    look_up_levels(table, {i: (at, c.levels) for i, (at, c) in items if c.levels}, values.T)
    incomplete = []
    for index, (position, column) in items:
        if column.kind != "labels":
            with annotate_column_errors(table, position):
                values[index] = _read_numbers(table.get_raw_column(position), column.kind)
            missing_count = int(np.isnan(values[index]).sum())
        elif column.levels and values[index].max() >= column.levels.missing_level:
            missing_count = DistinctValues.from_column(table.get_raw_column(position)).missing_count
        else:
            continue
        is_all_missing = missing_count == table.row_count >= _MIN_ALL_MISSING_ROWS
        if is_all_missing or (missing_count and position not in nullable):
            incomplete.append(f"{table.names[position]!r} in {missing_count:,} rows")
    if incomplete:
        message = "X has a pattern of missing values that the model has not seen"
        warnings.warn(f"{message}: {format_list(incomplete, convert=str)}.", stacklevel=4)
    return values


class ScalarReader:
    """Converts a few rows as `read_columns` does, if they need no warning and no parsing."""

    def __init__(
        self, columns: dict[int, SumColumn], nullable: Collection[int], model: Any
    ) -> None:
        self._columns, self._nullable, self._width = columns, nullable, model.n_features_in_
        self._names = list(getattr(model, "feature_names_in_", []))
        self._codes = {
            position: dict(zip(levels.values.tolist(), levels.codes.tolist(), strict=True))
            for position, column in columns.items()
            if (levels := column.levels) and levels.values is not None and levels.codes is not None
        }

    def read_rows(self, X: Any) -> Array | None:
        is_pandas = is_frame(X, "pandas")
        if not (is_pandas or (type(X) is np.ndarray and X.dtype.kind in "biufO")):
            return None
        if X.shape[1:] != (self._width,) or not 0 < len(X) <= _MAX_SCALAR_ROWS:
            return None
        if self._names != (X.columns.tolist() if is_pandas else []) or not self._columns:
            return None
        try:
            # Every public way to get a frame's column builds a Series, which is ten times slower.
            arrays = {i: X._get_column_array(i) if is_pandas else X[:, i] for i in self._columns}
            rows = range(len(X))
            return np.array([[self._convert(i, a[row]) for row in rows] for i, a in arrays.items()])
        except KeyError, TypeError, AttributeError, OverflowError:
            return None

    def _convert(self, position: int, value: Any) -> float:
        column: Any = self._columns[position]
        if value is None or value != value:
            if position not in self._nullable:
                raise KeyError(value)
            return float(column.levels.missing_level) if column.kind == "labels" else np.nan
        code = self._codes[position][value] if column.levels else 0
        if column.kind in _TIME_KINDS.values():
            has_type = hasattr(value, "days" if column.kind == "durations" else "year")
            value = value.value // 1000 / 1e6 if has_type else None
        return float(code if column.kind == "labels" else value + 0.0)


def _read_numbers(column: Array, kind: Kind) -> Array:
    expected = kind if kind in _TIME_KINDS.values() else None
    if isinstance(column, np.ndarray) and column.dtype.kind in "biuf" and not expected:
        return column
    distinct = DistinctValues.from_column(column).parse_dates()
    if distinct.size and _TIME_KINDS.get(distinct.values.dtype.kind) != expected:
        raise ValueError(f"expected {expected or 'numbers'}, not {distinct.values[0]!r}")
    return distinct.map_rows(as_floats, np.nan)
