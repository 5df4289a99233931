"""The tables of a fitted sum: their stored fields, and their cells as frames and text."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from math import floor, inf
from typing import TYPE_CHECKING, Any, Self, get_args

import numpy as np

from juntas import _core
from juntas._data.level_labels import format_levels, format_value
from juntas._io import fields as f
from juntas._models.sum.columns import Kind, SumColumn
from juntas._saving.files import INPUT_FIELDS, LEVELS_FIELD
from juntas._utils import Array
from juntas._utils.formatting import format_list, format_name
from juntas._utils.html import TableColumn

if TYPE_CHECKING:
    import pandas as pd

_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


@dataclass(frozen=True)
class Axis:
    """Mirrors the core's SumAxis, with the column's position in X."""

    position: int
    label_count: int
    cuts: Array
    has_missing: bool
    label_levels: Sequence[int]
    feature: str

    def get_kind(self, column: SumColumn) -> Kind:
        return column.kind if self.feature == "value" else "whole"

    def format_levels(self, column: SumColumn) -> list[object]:
        if column.kind == "labels" and column.levels:
            labels = [*format_levels(column.levels), "(other)"][: self.label_count]
            merged: dict[int, list[Any]] = {}
            for level, label in zip(self.label_levels or range(len(labels)), labels, strict=True):
                merged.setdefault(level, []).append(label)
            return [m[0] if len(m) == 1 else format_list(m) for m in merged.values()]
        names: list[object]
        if self.feature == "weekday":
            names = [*_WEEKDAYS[: self.label_count]]
        elif self.get_kind(column) == "whole" and (np.diff(np.floor(self.cuts)) > 0).all():
            names = [_format_integers(*ends) for ends in pairwise([-inf, *self.cuts, inf])]
        else:
            ends = [format_value(restore_type(cut, column.kind)) for cut in self.cuts.tolist()]
            names = [f"({low}, {high}]" for low, high in pairwise(["-inf", *ends, "inf"])]
        return [*names, "(missing)"] if self.has_missing else names


def _format_integers(low: float, high: float) -> str:
    """Describe the integers in the interval (`low`, `high`]."""
    if low == -inf:
        return "any" if high == inf else f"<= {floor(high)}"
    first = floor(low) + 1
    if high == inf:
        return f">= {first}"
    return str(first) if first == floor(high) else f"{first} to {floor(high)}"


def restore_type(number: float, kind: Kind) -> object:
    """Convert seconds back to a date or a duration, if the column holds those."""
    import pandas as pd

    if kind == "dates":
        return pd.Timestamp(round(number * 1e6), unit="us")
    return pd.Timedelta(seconds=number) if kind == "durations" else number


@dataclass(frozen=True)
class Term:
    """Mirrors the core's SumTable. Effects and slopes are cells by outputs."""

    axes: list[Axis]
    row_counts: Array
    effects: Array
    slopes: Array
    lows: Array
    highs: Array
    importance: float
    errors: Array  # this and the following fields are empty in a model of format 2
    slope_errors: Array
    centres: Array
    density: Array
    density_edges: Array

    @classmethod
    def from_core(cls, table: dict[str, Any]) -> Self:
        return cls([Axis(**axis) for axis in table.pop("axes")], **table)

    def evaluate_curve(self, x: Array) -> tuple[Array, Array]:
        """Return the effects and standard errors at the values `x` of the only axis's feature."""
        term = replace(self, axes=[replace(self.axes[0], feature="value")])
        effects = _core.SumModel(0 * self.effects[0], [term], self.subset).evaluate(x[None])
        if not len(self.errors):
            return effects, 0 * effects
        cells = np.searchsorted(self.axes[0].cuts, x)
        variances = self.errors[cells] ** 2
        if len(self.slopes):
            low, high, centre = self.lows[cells], self.highs[cells], self.centres[cells]
            squares = (x.clip(low, high) - centre) ** 2 - (low / 2 + high / 2 - centre) ** 2
            variances += squares[:, None] * self.slope_errors[cells] ** 2
        return effects, np.sqrt(variances.clip(min=0))

    @property
    def subset(self) -> tuple[int, ...]:
        return tuple(axis.position for axis in self.axes)

    def format_levels(self, columns: Mapping[int, SumColumn]) -> list[list[object]]:
        return [axis.format_levels(columns[axis.position]) for axis in self.axes]

    def to_frame(
        self, columns: Mapping[int, SumColumn], names: Sequence[Hashable], suffixes: Sequence[str]
    ) -> pd.DataFrame:
        """Return a row for each cell. `suffixes` end the headers of each output."""
        import pandas as pd

        levels = [np.fromiter(each, object) for each in self.format_levels(columns)]
        cells = np.indices([len(each) for each in levels]).reshape(len(levels), -1)
        index = pd.MultiIndex.from_arrays([*map(np.take, levels, cells, strict=True)], names=names)
        counts = self.row_counts  # format 2 stored weights, which may be fractions
        data: dict[str, Any] = {"rows": counts if (counts % 1).any() else counts.astype(np.int64)}
        by_header = {"effect": self.effects, "standard_error": self.errors, "slope": self.slopes}
        for header, values in by_header.items():
            if len(values):
                data |= zip((header + suffix for suffix in suffixes), values.T, strict=True)
        if len(self.slopes):
            kind = self.axes[0].get_kind(columns[self.subset[0]])
            for header, ends in ("from", self.lows), ("to", self.highs):
                pairs = zip(ends.tolist(), self.lows < self.highs, strict=True)
                data[header] = [restore_type(end, kind) if slope else None for end, slope in pairs]
        return pd.DataFrame(data, index if len(levels) > 1 else index.get_level_values(0))


def format_title(names: Iterable[Hashable]) -> str:
    return " x ".join(map(format_name, names))


def format_cells(table: pd.DataFrame) -> list[TableColumn]:
    """Return one of `tables_` as columns of text."""

    def format_level(level: object) -> str:
        is_printable = isinstance(level, str) and level.isprintable() and level
        return str(level) if is_printable else format_value(level)

    columns = [
        TableColumn(
            format_name(name), [*map(format_level, table.index.get_level_values(i))], "left"
        )
        for i, name in enumerate(table.index.names)
    ]
    for header, values in table.items():
        cells = values.map("{:.5g}".format if values.dtype == float else str)
        columns.append(TableColumn(header, cells.mask(values.isna(), "").tolist()))
    return columns


_VECTOR = f.exact_array(np.float64, 1, finite=True)
_MATRIX = f.exact_array(np.float64, 2, finite=True)
_AXIS_FIELDS = {
    "position": f.integer(),
    "labels": f.integer().with_attribute("label_count"),
    "cuts": _VECTOR,
    "missing": f.BOOLEAN.with_attribute("has_missing"),
    "label_levels": f.sequence(f.integer()).with_default(()),
    "feature": f.choice("value", "weekday", "day_of_year", "hour").with_default("value"),
}
_TERM_FIELDS = {
    "axes": f.sequence(f.record(Axis, _AXIS_FIELDS)),
    "rows": _VECTOR.with_attribute("row_counts"),
    "effects": _MATRIX,
    "slopes": _MATRIX,
    "lows": _VECTOR,
    "highs": _VECTOR,
    "importance": f.FINITE_FLOAT,
    **dict.fromkeys(["errors", "slope_errors"], _MATRIX.with_default(np.empty((0, 0)))),
    **dict.fromkeys(["centres", "density", "density_edges"], _VECTOR.with_default(np.empty(0))),
}
_COLUMN_FIELDS = {"kind": f.choice(*get_args(Kind)), "levels": LEVELS_FIELD.allow_none()}
SUM_FIELDS = {
    **INPUT_FIELDS,
    "names": f.sequence(f.HASHABLE).with_attribute("_used_names"),
    "columns": f.sequence(f.record(SumColumn, _COLUMN_FIELDS)).with_attribute("_used_columns"),
    "intercepts": _VECTOR.with_attribute("_intercepts"),
    "tables": f.sequence(f.record(Term, _TERM_FIELDS)).with_attribute("_terms"),
    "notes": f.sequence(f.STRING).with_attribute("notes_"),
}
