"""Infers each column's type, and encodes tables as levels for fitting and for prediction."""

import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from math import isqrt
from typing import Any, NamedTuple

import numpy as np

from juntas import _core
from juntas._data.levels import (
    MIN_IDENTIFIER_FRACTION,
    MIN_IDENTIFIER_ROWS,
    DistinctValues,
    Levels,
    Neighbours,
    Scale,
    is_missing,
)
from juntas._data.table import Table, as_array, is_categorical
from juntas._data.weights import RowSelection
from juntas._utils import Array, Columns
from juntas._utils.formatting import format_list
from juntas._utils.validation import check_integer

# Levels are stored as bytes, and this one is reserved for missing values.
_MISSING = 255
_GENOTYPE_LEVELS = 3
# With any other n_bins, dosages are binned at quantiles instead of by genotype call.
_DOSAGE_BIN_COUNTS = (3, 4)
_CALL_EDGES = [0.5, 1.5], [0.5], [1.5]
# Columns are packed about this many cells at a time, so that a table is never copied whole.
_CHUNK_CELLS = 1 << 24
_MIN_CHUNK_COLUMNS = 16
_TILE_CELLS = 1 << 16
_PROBE_ROWS = 1024
_REDUCTION_WIDTH = 2048
# Integers up to this magnitude, or up to max_levels, may be codes for labels such as amino acids.
_MAX_CODE = 32
# Codes occupy at least this fraction of their range.
_MIN_CODE_DENSITY = 1 / 3
# Up to this many distinct numbers are discrete, such as experimental settings, if they repeat.
_MAX_DISCRETE_VALUES = 10
# A measurement keeps a level for each value only if the median value has this many rows.
_MIN_ROWS_PER_VALUE = 10
# Consecutive integers are row numbers unless a word of the column's name is a unit of time.
_TIME_WORD = re.compile(
    r"(day|week|month|year|hour|date|time)(s|no|nr|num|number|id|idx|index|step|stamp|of\w+)?"
    r"|(second|minute|quarter|period|epoch|step|tick)s?|t|doy"
)
# Block-wise lookup is faster if at least this count and this fraction of the columns are used.
_MIN_BINARY_COLUMNS, _MIN_BINARY_FRACTION = 8, 0.25
_MAX_WARNING_COLUMNS = 5

# (position in the table, levels), by index of the output column.
FittedColumns = Mapping[int, tuple[int, Levels]]


class ColumnProfile(NamedTuple):
    """The inferred type of a column. A measurement is treated as continuous."""

    distinct: DistinctValues
    scale: Scale
    is_measurement: bool


@dataclass
class EncodedTable:
    samples: _core.PackedSamples
    positions: list[int] = field(default_factory=list)  # in the table, of each packed column
    identifiers: list[int] = field(default_factory=list)
    binned: list[int] = field(default_factory=list)
    pooled: list[int] = field(default_factory=list)
    unordered: set[int] = field(default_factory=set)
    has_dosages: bool = False  # whether any column was packed as the calls nearest to dosages

    @property
    def ordered(self) -> list[bool]:
        """For each packed column, whether its levels are ordinal."""
        return [position not in self.unordered for position in self.positions]


@contextmanager
def annotate_column_errors(table: Table, position: int, label: str = "column") -> Iterator[None]:
    """Prefix the column's name to a ValueError or TypeError that is raised in the block."""
    try:
        yield
    except (ValueError, TypeError) as error:
        kind = ValueError if isinstance(error, ValueError) else TypeError
        raise kind(f"{label} {table.names[position]!r}: {error}") from None


def iter_chunks(table: Table) -> Iterator[tuple[int, int]]:
    width = max(_MIN_CHUNK_COLUMNS, _CHUNK_CELLS // table.row_count)
    for start in range(0, table.column_count, width):
        yield start, min(start + width, table.column_count)


def iter_numeric_blocks(table: Table) -> Iterator[tuple[Sequence[int], Array]]:
    for start, stop in iter_chunks(table):
        for positions, block in table.iter_blocks(start, stop):
            if block.dtype.kind in "biuf":
                yield positions, block


def match_two_values(block: Array, low: Array, high: Array) -> tuple[Array, Array]:
    """Return 0/1 levels for `block`, and a mask of the columns with only `low` and `high`."""
    is_high, is_either = block == high, block == low
    is_either |= is_high
    matches = np.ones(len(low), bool) if is_either.all() else is_either.all(axis=0)
    return is_high.view(np.uint8), matches


class Encoder:
    """Applies the input rules to the columns of one table."""

    def __init__(
        self,
        table: Table,
        max_levels: int,
        n_bins: int,
        categorical: Columns,
        numeric: Columns,
        rows: RowSelection | None = None,
    ) -> None:
        self.table = table
        self.rows = rows or RowSelection(table.row_count)
        self.max_levels = check_integer("max_levels", max_levels, 2, _MISSING)
        self.n_bins = check_integer("n_bins", n_bins, 2, _MISSING)
        self._max_code = max(_MAX_CODE, self.max_levels)
        self._categorical = set(table.find_columns("categorical", categorical))
        self._numeric = set(table.find_columns("numeric", numeric))
        if overlap := self._categorical & self._numeric:
            raise ValueError(
                f"column {table.names[min(overlap)]!r} is both categorical and numeric"
            )

    def profile_column(self, position: int) -> ColumnProfile | None:
        """Infer the type of the column at `position`. Return None for an identifier."""
        with annotate_column_errors(self.table, position):
            distinct = self._read_column(position)
            if position in self._numeric:
                return ColumnProfile(_to_numeric(distinct).select_rows(self.rows), "numbers", True)
        is_text = not distinct.are_ordered
        if (distinct.is_identifier() and (is_text or not self._is_time_index(position))) or (
            is_text and distinct.is_nearly_unique and self._may_be_names(position)
        ):
            return None
        distinct = distinct.select_rows(self.rows)
        size = len(distinct.values)
        if is_text or size <= 2 or self._is_categorical(position):
            return ColumnProfile(distinct, "labels", False)
        if size > self.max_levels:
            return ColumnProfile(distinct, "numbers", True)
        if distinct.are_integers:
            small = [v for v in distinct.values.tolist() if abs(v) <= self._max_code]
            if len(small) >= size - 1:  # allow one sentinel, such as 99 for "unknown"
                is_dense = len(small) >= _MIN_CODE_DENSITY * (small[-1] - small[0] + 1)
                return ColumnProfile(distinct, "codes" if is_dense else "numbers", False)
        return ColumnProfile(
            distinct, "numbers", size > min(_MAX_DISCRETE_VALUES, distinct.count_values().sum() / 2)
        )

    def _read_column(self, position: int) -> DistinctValues:
        distinct = DistinctValues.from_column(self.table.get_raw_column(position))
        parsed = distinct if distinct.are_ordered else distinct.parse_dates()
        return parsed if parsed is distinct or not self._is_categorical(position) else distinct

    def _is_time_index(self, position: int) -> bool:
        words = re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", str(self.table.names[position]))
        return any(_TIME_WORD.fullmatch(word.lower()) for word in words)

    def _may_be_names(self, position: int) -> bool:
        return position not in self._categorical

    def _is_categorical(self, position: int) -> bool:
        return position in self._categorical or is_categorical(self.table.get_series(position))

    def fit_levels(self, position: int, profile: ColumnProfile) -> Levels:
        distinct, size = profile.distinct, len(profile.distinct.values)
        if profile.scale == "labels" and size > self.max_levels:
            return Levels.from_common_values(
                distinct, self.max_levels, self._may_be_names(position)
            )
        may_be_dosages = profile.is_measurement and self.n_bins in _DOSAGE_BIN_COUNTS
        if may_be_dosages and (calls := Levels.from_dosages(distinct)):
            return calls
        if position in self._numeric:
            is_binned = size > self.n_bins
        elif size > self.max_levels:
            is_binned = True
        else:
            is_binned = (
                profile.is_measurement
                and size > self.n_bins
                and float(np.median(distinct.count_values())) < _MIN_ROWS_PER_VALUE
            )
        if is_binned:
            return Levels.from_quantiles(distinct, self.n_bins)
        return Levels.from_values(distinct, profile.scale)

    def fit_column(self, position: int) -> tuple[Levels, Array] | None:
        """Return a column's levels and the level of each row, or None for an identifier."""
        if (profile := self.profile_column(position)) is None:
            return None
        levels = self.fit_levels(position, profile)
        return levels, levels.encode_distinct(profile.distinct)

    def iter_binary_columns(self) -> Iterator[tuple[dict[int, Levels], Array]]:
        """Yield the results of `fit_column` for the binary numeric columns, in blocks."""
        for positions, block in iter_numeric_blocks(self.table):
            block = self.rows.take(block)
            low, high = block[:_PROBE_ROWS].min(axis=0), block[:_PROBE_ROWS].max(axis=0)
            constant = np.flatnonzero(low == high)  # only these need a full scan
            low[constant] = block[:, constant].min(axis=0)
            high[constant] = block[:, constant].max(axis=0)
            codes, matches = match_two_values(block, low, high)
            matches &= (low < high) & ~np.isin(positions, list(self._numeric))
            levels = {
                positions[index]: Levels(
                    2, False, np.array([low[index], high[index]]), np.arange(2)
                )
                for index in np.flatnonzero(matches).tolist()
            }
            yield levels, codes if matches.all() else codes[:, matches]

    def pack(self, threads: int) -> EncodedTable:
        encoded = EncodedTable(
            _core.PackedSamples(self.rows.count), unordered=set(self._categorical)
        )
        encoded.has_dosages = self.table.dosage_count > 0
        for start, stop in iter_chunks(self.table):
            encoded.samples.append_columns(
                self._encode_chunk(start, stop, encoded), threads, _MISSING
            )
        return encoded

    def read_dosages(self, position: int) -> Array:
        """Return a column of a table with dosages, or an empty array if it is outside 0 to 2."""
        values = self.rows.take(self.table.read_dosages([position])[:, 0])
        is_in_range = values.dtype.kind == "f" and not (np.abs(values - 1) > 1.1).any()
        return values if is_in_range or position < self.table.dosage_count else np.empty(0)

    def _encode_chunk(self, start: int, stop: int, encoded: EncodedTable) -> Array:
        chunk = np.empty((self.rows.count, stop - start), np.uint8, order="F")
        is_done = np.zeros(stop - start, bool)
        for positions, codes, is_valid in self._iter_coded_blocks(start, stop):
            codes = self.rows.take(codes)
            if self._numeric:
                is_valid &= ~np.isin(positions, list(self._numeric))
            if len(positions) == len(is_done) and is_valid.all():
                encoded.positions += positions
                return codes
            indices = np.asarray(positions)[is_valid] - start
            chunk[:, indices] = codes[:, is_valid]
            is_done[indices] = True

        for index in np.flatnonzero(~is_done).tolist():
            fitted = self.fit_column(start + index)
            if fitted is None:
                encoded.identifiers.append(start + index)
                continue
            levels, codes = fitted
            if cross_order := self._find_cross_order(levels):
                codes = np.take([*cross_order, levels.missing_level], codes)
            chunk[:, index] = np.where(codes == levels.missing_level, _MISSING, codes)
            is_done[index] = True
            if not (cross_order or levels.is_ordinal):
                encoded.unordered.add(start + index)
            if levels.edges is not None:
                encoded.binned.append(start + index)
                encoded.has_dosages |= levels.edges.tolist() in _CALL_EDGES
            elif levels.is_pooled:
                encoded.pooled.append(start + index)
        encoded.positions += (start + np.flatnonzero(is_done)).tolist()
        return chunk if is_done.all() else chunk[:, is_done]

    def _find_cross_order(self, levels: Levels) -> list[int]:
        """Rank the levels of a cross's marker, such as A, B and H, so that H is in the middle."""
        is_triple = levels.values is not None and len(levels.values) == levels.missing_level == 3
        letters = "".join(map(str, np.asarray(levels.values))).upper() if is_triple else ""
        is_cross = re.fullmatch("ABH|B[C-G]H|BH[I-Z]", letters)
        return ([0, 2, 1] if letters[2] == "H" else [0, 1, 2]) if is_cross else []

    def _iter_coded_blocks(
        self, start: int, stop: int
    ) -> Iterator[tuple[Sequence[int], Array, Array]]:
        if (calls := self.table.get_genotype_calls(start, stop)) is not None:
            is_valid = np.full(calls.shape[1], self.max_levels >= _GENOTYPE_LEVELS)
            yield range(start, start + len(is_valid)), calls, is_valid
            return
        for positions, block in self.table.iter_blocks(start, stop):
            yield positions, *self._encode_block(block)

    def _encode_block(self, block: Array) -> tuple[Array, Array]:
        """Return byte codes for `block`, and a mask of the columns where they match `fit_column`.

        Integers in a short range are used as codes directly, which avoids a sort.
        """
        kind = block.dtype.kind
        if kind == "b":
            # NumPy reads any byte but zero as true.
            return block.view(np.uint8).clip(max=1), np.ones(block.shape[1], bool)
        if kind not in "iuf":
            return np.empty(block.shape, np.uint8), np.zeros(block.shape[1], bool)

        codes, low, span = _encode_floats(block) if kind == "f" else _encode_integers(block)
        is_small = (low >= -self._max_code) & (low + span <= self._max_code)
        may_be_binned = ~is_small & (span >= self.n_bins)
        rows = self.table.row_count
        may_be_identifier = (span >= MIN_IDENTIFIER_FRACTION * rows - 1) & (
            rows >= MIN_IDENTIFIER_ROWS
        )
        return codes, (span < self.max_levels) & ~may_be_identifier & ~may_be_binned


def _reduce_columns(extreme: np.ufunc, block: Array) -> Array:
    """Return each column's minimum or maximum. Short rows are merged, since NumPy is slow there."""
    rows, columns = block.shape
    merged_rows = min(_REDUCTION_WIDTH // columns, isqrt(rows))
    if merged_rows > 1 and block.flags.c_contiguous and columns > 1:
        full_rows = rows - rows % merged_rows
        extremes = extreme.reduce(block[:full_rows].reshape(-1, merged_rows * columns))
        block = np.concatenate([extremes.reshape(merged_rows, columns), block[full_rows:]])
    return np.asarray(extreme.reduce(block))


def _encode_integers(block: Array) -> tuple[Array, Array, Array]:
    """Return byte codes, and each column's minimum and range."""
    if block.itemsize not in block.strides:
        block = block.copy("K")  # NumPy's vector loops need contiguous elements
    low, high = _reduce_columns(np.minimum, block), _reduce_columns(np.maximum, block)
    codes = block.view(np.uint8) if block.itemsize == 1 else block.astype(np.uint8)
    if low.min() < 0 or high.max() >= _MISSING:
        codes = codes - low.astype(np.uint8)
    return codes, low.astype(float), high.astype(np.uint64) - low.astype(np.uint64)


def _encode_floats(block: Array) -> tuple[Array, Array, Array]:
    """Like `_encode_integers`, with a range of NaN for a column that has non-integer values."""
    codes, span = np.empty_like(block, np.uint8), np.zeros(block.shape[1])
    low = _reduce_columns(np.fmin, block)
    # float32 represents every integer below 2**24 exactly.
    with np.errstate(invalid="ignore", over="ignore"):
        span[(low != np.floor(low)) | ~(np.abs(low) < 2.0**24)] = np.nan
        if np.isnan(span).all():
            return codes, low, span
        for rows, columns in _iter_tiles(block):
            tile, tile_codes = block[rows, columns], codes[rows, columns]
            is_shifted = low[columns].any()
            tile_codes[...] = tile - low[columns] if is_shifted else tile
            is_inexact = (tile_codes + low[columns] if is_shifted else tile_codes) != tile
            missing = np.isnan(tile) if is_inexact.any() else None
            if missing is not None:
                span[columns][(is_inexact ^ missing).any(axis=0)] = np.nan
                tile_codes *= ~missing
            span[columns] = np.maximum(span[columns], _reduce_columns(np.maximum, tile_codes))
            if missing is not None:
                tile_codes |= missing * np.uint8(_MISSING)
        span[low + span >= 2.0**24] = np.nan
    return codes, low, span


def _iter_tiles(block: Array) -> Iterator[tuple[slice, slice]]:
    """Yield (rows, columns) slices that fit in the CPU cache."""
    is_by_column = abs(block.strides[0]) < abs(block.strides[1])
    lines, length = block.shape[::-1] if is_by_column else block.shape
    step = max(1, _TILE_CELLS // length)
    for start in range(0, lines, step):
        lines_slice = slice(start, start + step)
        yield (slice(None), lines_slice) if is_by_column else (lines_slice, slice(None))


def _to_numeric(distinct: DistinctValues) -> DistinctValues:
    if distinct.are_ordered:
        return distinct
    return DistinctValues.from_column(distinct.to_floats())


def look_up_levels(table: Table, columns: FittedColumns, out: Array) -> dict[int, Neighbours]:
    """Write the levels of each of `columns` to `out`, and warn of unseen labels.

    A new number takes the nearest level. Return the neighbours of those, by column of `out`.
    """
    is_done = _look_up_binary_columns(table, columns, out)
    interpolated, unseen = {}, []
    for index, (position, levels) in columns.items():
        if is_done[index]:
            continue
        with annotate_column_errors(table, position):
            column = table.get_raw_column(position)
            out[:, index] = codes = levels.encode(column)
            if levels.pooled_values is not None:
                if len(rows := levels.find_unseen_pooled_rows(column, codes)):
                    unseen.append(_format_unseen_warning(table, position, column[rows]))
                continue
            if codes.max() < levels.count:
                continue
            rows = np.flatnonzero(codes == levels.count)
            if (near := levels.find_neighbours(column[rows])) and len(near.rows):
                interpolated[index] = near._replace(rows=rows[near.rows])
                out[rows[near.rows], index] = near.nearest
                rows = np.delete(rows, near.rows)
        if len(rows) and len(rows := rows[DistinctValues.from_column(column[rows]).index >= 0]):
            unseen.append(_format_unseen_warning(table, position, column[rows]))
    if (more := len(unseen) - _MAX_WARNING_COLUMNS) > 0:
        unseen[_MAX_WARNING_COLUMNS:] = [f"The same holds for {more:,} more column(s)."]
    if unseen:
        warnings.warn("\n".join(unseen), stacklevel=4)
    return interpolated


def warn_if_columns_missing(table: Table, positions: Iterable[int]) -> None:
    """Warn if a column at `positions` is missing in every row of a table of two or more rows."""
    is_array = type(table.data) is np.ndarray and len(table.data) > 0
    if table.row_count < 2 or (is_array and table.data.dtype.kind in "biu"):
        return
    # The first row rules out most columns. A lazy table's `data` has no rows, and rules out none.
    may_be_missing = is_missing(as_array(table.data[:1])).all(axis=0)
    missing = [p for p in positions if may_be_missing[p] and is_missing(table.get_column(p)).all()]
    if missing:
        names = format_list([table.names[position] for position in missing], convert=repr)
        warnings.warn(
            f"All {table.row_count:,} rows have a missing value of {names}, "
            "which is a pattern that the model has not seen.",
            stacklevel=4,
        )


def _format_unseen_warning(table: Table, position: int, values: Array) -> str:
    example: Any = str(values[0]) if values.dtype.kind in "mM" else values[:1].tolist()[0]
    return (
        f"{len(values):,} of {table.row_count:,} rows have a value of "
        f"{table.names[position]!r} that "
        f"the model has not seen, such as {example!r}."
    )


def _look_up_binary_columns(table: Table, columns: FittedColumns, out: Array) -> Array:
    """Encode the binary numeric columns in blocks, and return a mask of the columns written."""
    is_done = np.zeros(out.shape[1], bool)
    if len(columns) < max(_MIN_BINARY_COLUMNS, _MIN_BINARY_FRACTION * table.column_count):
        return is_done
    pairs, indices = np.full((2, table.column_count), np.nan), np.zeros(table.column_count, np.intp)
    for index, (position, levels) in columns.items():
        values = levels.values
        if values is None or not len(values) == levels.count == 2:
            continue
        # Integers from 2**53 may differ and yet be equal as floats.
        if values.dtype.kind in "biuf" and max(map(abs, values.tolist())) < 2**53:
            pairs[:, position], indices[position] = values, index
    if np.isnan(pairs).all():
        return is_done
    for positions, block in iter_numeric_blocks(table):
        codes, matches = match_two_values(block, *pairs[:, positions])
        written = indices[positions][matches]
        is_done[written] = True
        if matches.all() and (np.diff(written) == 1).all():
            out[:, written[0] : written[-1] + 1] = codes
        else:
            out[:, written] = codes[:, matches]
    return is_done
