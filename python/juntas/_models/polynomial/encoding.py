"""Encodes the columns of a table as the variables of monomials."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from juntas import _core
from juntas._data.encoding import (
    Encoder,
    annotate_column_errors,
    look_up_levels,
    warn_if_columns_missing,
)
from juntas._data.level_labels import format_levels
from juntas._data.levels import DistinctValues, Levels, Neighbours, as_floats
from juntas._data.table import Table
from juntas._utils import Array

# An extreme value is genuine if its target is this many times as extreme as all other targets.
_MIN_CONFIRMING_RATIO = 2


@dataclass(frozen=True)
class CodedColumn:
    """How one column becomes variables.

    A *sign* is -1 at the first of two levels and +1 at the second, and 0 at any other value. A
    *constant* keeps its training sign for any later value. *Indicators* are one per level. A
    *real* is standardised, and follows an indicator of its missing values if it had any. A
    value outside its `inlier_range` counts as missing.
    """

    position: int
    kind: Literal["sign", "constant", "indicators", "real"]
    levels: Levels | None = None
    mean: float = 0.0
    scale: float = 1.0
    has_missing: bool = False
    inlier_range: tuple[float, float] | None = None

    @classmethod
    def from_levels(cls, position: int, levels: Levels) -> CodedColumn:
        if levels.count == 1:
            return cls(position, "constant", levels)
        return cls(position, "sign" if levels.count == 2 else "indicators", levels)

    @classmethod
    def from_reals(
        cls,
        position: int,
        values: Array,
        inlier_range: tuple[float, float] | None,
        weights: Array | None,
    ) -> CodedColumn:
        values = _mask_outliers(values, inlier_range)
        is_present = ~np.isnan(values)
        present, weights = values[is_present], None if weights is None else weights[is_present]
        largest = float(np.abs(present).max(initial=0)) or 1.0  # prevents overflow
        mean = std_dev = 0.0
        if len(present):
            mean = np.average(present / largest, weights=weights)
            std_dev = np.sqrt(np.average((present / largest - mean) ** 2, weights=weights))
        mean, std_dev = mean * largest, std_dev * largest
        has_missing = len(present) < len(values)
        return cls(
            position, "real", None, float(mean), float(std_dev) or 1.0, has_missing, inlier_range
        )

    @property
    def size(self) -> int:
        if self.kind == "indicators" and self.levels:
            return self.levels.count
        return 1 + self.has_missing

    def get_labels(self) -> list[Any]:
        """Return the label of each level, with None for missing."""
        levels = self.levels
        labels: list[Any] = []
        if levels is None:
            return [None] * self.has_missing
        if levels.edges is not None:
            labels = format_levels(levels)[: levels.missing_level]
        elif levels.values is not None:
            for values in levels.get_level_values():
                members = list(values) if values.dtype.kind in "mM" else values.tolist()
                labels.append(members[0] if len(members) == 1 else "(other)")
        return labels + [None] * levels.has_missing

    def encode(self, values: Array) -> Array:
        """Return each row's level, or for a real column its standardised value."""
        if self.levels is None:
            return np.asarray(
                (_mask_outliers(_read_reals(values), self.inlier_range) - self.mean) / self.scale
            )
        if self.kind == "constant":
            (label,) = self.get_labels()
            return np.full(len(values), not (isinstance(label, int | float) and label <= 0))
        return self.levels.encode(values)


@dataclass(frozen=True)
class CodedRows:
    """Encoded rows: the levels of the discrete columns, and the values of the real ones."""

    levels: Array
    reals: Array

    def concatenate(self, other: CodedRows) -> CodedRows:
        return CodedRows(
            np.vstack([self.levels, other.levels]), np.vstack([self.reals, other.reals])
        )

    def take(self, rows: slice | Array) -> CodedRows:
        return CodedRows(self.levels[rows], self.reals[rows])

    def __len__(self) -> int:
        return len(self.levels)


@dataclass(frozen=True)
class Coding:
    """The columns in use, in the table's order, and the names of all its columns."""

    columns: list[CodedColumn]
    names: list[Hashable]

    def encode(self, table: Table) -> tuple[CodedRows, dict[int, Neighbours]]:
        """Return the encoded rows, and by discrete column the numbers that fell between levels."""
        discrete = [column for column in self.columns if column.kind != "real"]
        real = [column for column in self.columns if column.kind == "real"]
        # Signs are looked up in blocks, which are slow to transpose, and other columns singly.
        is_row_major = isinstance(table.data, np.ndarray) and table.data.flags.c_contiguous
        is_row_major = is_row_major and all(column.kind == "sign" for column in discrete)
        order: Literal["C", "F"] = "C" if is_row_major else "F"
        levels = np.empty((table.row_count, len(discrete)), np.uint8, order)
        reals = np.empty((table.row_count, len(real)), order="F")
        lookups = {
            index: (column.position, column.levels)
            for index, column in enumerate(discrete)
            if column.levels and column.kind != "constant"
        }
        neighbours = look_up_levels(table, lookups, levels)
        constants = [(levels[:, i], c) for i, c in enumerate(discrete) if i not in lookups]
        for out, column in constants + [(reals[:, i], c) for i, c in enumerate(real)]:
            with annotate_column_errors(table, column.position):
                out[:] = column.encode(table.get_column(column.position))
        return CodedRows(levels, reals), neighbours

    def evaluate(self, table: Table, function: Callable[[CodedRows], Array]) -> Array:
        """Apply `function` to the encoded rows, interpolating numbers that fall between levels."""
        warn_if_columns_missing(table, (c.position for c in self.columns if c.kind != "constant"))
        rows, neighbours = self.encode(table)
        values, corrections = function(rows), []
        for index, neighbour in neighbours.items():
            shifted = rows.take(neighbour.rows)
            shifted.levels[:, index] = neighbour.other
            differences = function(shifted) - values[neighbour.rows]
            corrections.append((neighbour.rows, neighbour.fraction[:, None] * differences))
        for indices, correction in corrections:
            values[indices] += correction
        return values

    def drop_constants(self, rows: CodedRows) -> tuple[Coding, CodedRows]:
        is_variable = [
            column.kind != "constant" for column in self.columns if column.kind != "real"
        ]
        columns = [column for column in self.columns if column.kind != "constant"]
        if all(is_variable) or not columns:
            return self, rows
        return Coding(columns, self.names), CodedRows(rows.levels[:, is_variable], rows.reals)

    def build_variables(
        self, rows: CodedRows, threads: int, indicator_levels: Mapping[int, int] | None = None
    ) -> _core.Variables:
        """`indicator_levels` maps a sign's position to the level whose indicator replaces it."""
        samples, variables = _core.PackedSamples(len(rows)), _core.Variables(len(rows))
        if rows.levels.size:
            samples.append_columns(rows.levels, threads)
        reals, index = iter(rows.reals.T), 0
        for column in self.columns:
            if column.kind == "real":
                variables.add_real(np.ascontiguousarray(next(reals)), column.has_missing)
                continue
            if column.kind == "indicators":
                variables.add_indicators(samples, index, range(column.size))
            elif indicator_levels and column.position in indicator_levels:
                variables.add_indicators(samples, index, [indicator_levels[column.position]])
            else:
                variables.add_sign(samples, index, 0, 1)
            index += 1
        return variables

    def make_placeholder_row(self) -> CodedRows:
        """Return one row of zeros, from which to build variables for listing the terms."""
        reals = sum(column.kind == "real" for column in self.columns)
        return CodedRows(np.zeros((1, len(self.columns) - reals), np.uint8), np.zeros((1, reals)))

    def make_header(self) -> Table:
        """Return a table with no rows, for looking up columns by name."""
        table = Table(np.empty((0, len(self.names))))
        table.names = self.names
        return table

    def iter_variable_ranges(self) -> Iterator[tuple[CodedColumn, range]]:
        """Yield each column with the indices of its variables."""
        first = 0
        for column in self.columns:
            yield column, range(first, first + column.size)
            first += column.size


def fit_coding(
    encoder: Encoder, targets: Array | None = None, weights: Array | None = None
) -> tuple[Coding, CodedRows]:
    """Fit the coding of each column that is not an identifier, and encode the rows.

    Given `targets`, it also treats the outliers of real columns as missing values.
    """
    table, count = encoder.table, encoder.rows.count
    signs: dict[int, tuple[Levels, Array]] = {}
    for binary, block in encoder.iter_binary_columns():
        if len(binary) == table.column_count:  # avoids splitting the block into columns
            columns = [CodedColumn.from_levels(*pair) for pair in binary.items()]
            return Coding(columns, list(table.names)), CodedRows(block, np.empty((count, 0)))
        signs.update(zip(binary, zip(binary.values(), block.T, strict=True), strict=True))
    columns, discrete, reals = [], [], []
    for position in range(table.column_count):
        if position in signs:
            levels, codes = signs[position]
        elif (profile := encoder.profile_column(position)) is None:
            continue
        elif profile.is_measurement:
            with annotate_column_errors(table, position):
                values = _read_reals(encoder.rows.take(table.get_column(position)))
            inlier_range = None if targets is None else _find_inlier_range(values, targets)
            columns.append(CodedColumn.from_reals(position, values, inlier_range, weights))
            reals.append(columns[-1].encode(values))
            continue
        else:
            levels = encoder.fit_levels(position, profile)
            codes = levels.encode_distinct(profile.distinct).astype(np.uint8)
        columns.append(column := CodedColumn.from_levels(position, levels))
        discrete.append(column.encode(codes) if column.kind == "constant" else codes)
    if not columns:
        raise ValueError(
            f"no column is left to fit: every column, such as {table.names[0]!r}, is an "
            "identifier. If it contains sequences or lists of mutations, split it into sites with "
            "juntas.SequenceSplitter, or --split on the command line"
        )
    rows = CodedRows(
        np.array(discrete, np.uint8).reshape(-1, count).T,
        np.array(reals, float).reshape(-1, count).T,
    )
    return Coding(columns, list(table.names)), rows


def encode_signs(is_plus: Array) -> tuple[Coding, CodedRows]:
    """Encode a Boolean matrix as one sign per column."""
    columns = [CodedColumn(position, "sign") for position in range(is_plus.shape[1])]
    rows = CodedRows(is_plus.view(np.uint8), np.empty((len(is_plus), 0)))
    return Coding(columns, [*range(len(columns))]), rows


def _find_inlier_range(values: Array, targets: Array) -> tuple[float, float] | None:
    """Return the range outside which values such as 999 are outliers, or None if none is."""
    if (bounds := _core.find_inlier_range(np.sort(values[~np.isnan(values)]), False)) is None:
        return None
    is_outlier = (values < bounds[0]) | (values > bounds[1])
    distances = np.abs(targets - np.median(targets[~is_outlier], axis=0)).max(axis=1)
    max_distance = _MIN_CONFIRMING_RATIO * distances[~is_outlier].max()
    return None if np.median(distances[is_outlier]) > max_distance else bounds


def _mask_outliers(values: Array, bounds: tuple[float, float] | None) -> Array:
    if bounds is None:
        return values
    return np.where((values < bounds[0]) | (values > bounds[1]), np.nan, values)


def _read_reals(values: Array) -> Array:
    if values.dtype.kind not in "biuf":
        distinct = DistinctValues.from_column(values).parse_dates()
        values = distinct.map_rows(as_floats, np.nan)
    if np.isinf(values).any():
        raise ValueError(
            "it contains infinity; expected finite numbers, or NaN if missing"
            f" (got {values[np.isinf(values)][0]})"
        )
    return values.astype(float, copy=False)
