"""The distinct values of one column, and their mapping to levels."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from numbers import Real
from typing import Any, Literal, NamedTuple

import numpy as np

from juntas import _core
from juntas._data.weights import RowSelection
from juntas._utils import Array

# With fewer rows, an ordinary column may have no duplicates by chance.
MIN_IDENTIFIER_ROWS = 10
MIN_IDENTIFIER_FRACTION = 0.9  # distinct values per row
# With this many duplicates expected from the range, P(no duplicate) = exp(-7) < 0.001.
_MIN_EXPECTED_DUPLICATES = 7
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d($|[T ]\d)")
_ORDERED_KINDS = "biufmM"  # the dtype kinds of numbers, durations and dates
# From this row count, a few linear passes are faster than a sort or a binary search.
_LONG_COLUMN_ROWS = 512
_MAX_LINEAR_SEARCH_EDGES = 32
# A string with fewer rows may identify a person, so a column of mostly rare strings pools it.
_MIN_GROUP_ROWS = 5
# The significance level for more unlisted values than twice the training rate.
_UNSEEN_ALPHA = 0.01
# With at most this many codes, a new integer is an unseen label and not a quantity.
_MAX_UNORDERED_CODES = 5
_NEAR_CALL_DISTANCE, _FAR_CALL_DISTANCE = 0.101, 0.299
# Dosages have several distinct values near each call; a constant or a sentinel has one.
_MIN_CLUSTER_VALUES = 3

# The measurement scale of a column. Codes are small integers, which may be labels or quantities.
Scale = Literal["labels", "codes", "numbers"]


def is_missing(values: Array) -> Array:
    if values.dtype.kind != "O":
        return np.not_equal(values, values)  # NaN and NaT
    import pandas as pd

    return np.asarray(pd.isna(values))


def count_edges_below(edges: Array, values: Array) -> Array:
    """Count the ascending `edges` below each value. The count for NaN is unspecified."""
    if len(values) < _LONG_COLUMN_ROWS or len(edges) > _MAX_LINEAR_SEARCH_EDGES:
        return np.searchsorted(edges, values)
    below = np.zeros(len(values), np.uint8)
    for edge in edges.astype(np.result_type(edges, values)):
        below += (values > edge).view(np.uint8)
    return below.astype(np.int16)


class DistinctValues:
    """A column's distinct values, ascending, and each row's index in them: -1 if missing."""

    def __init__(self, values: Array, index: Array, weights: Array | None = None) -> None:
        self.values, self.index, self.weights = values, index, weights

    @classmethod
    def from_column(cls, column: Array) -> DistinctValues:
        if column.dtype.kind == "c":
            raise ValueError(f"Complex data not supported; got the dtype {column.dtype}")
        if column.dtype.kind not in _ORDERED_KINDS:
            return cls._from_objects(column)
        if len(column) >= _LONG_COLUMN_ROWS:
            column = np.ascontiguousarray(column)
            if (
                column.dtype.kind == "f"
                and len(np.unique(column[:_LONG_COLUMN_ROWS])) > _LONG_COLUMN_ROWS / 2
            ):
                return _ContinuousValues(column)
            if column.dtype.kind in "biu" and (counted := cls._from_histogram(column)):
                return counted
        return cls._from_sort(column)

    @staticmethod
    def _from_sort(column: Array) -> DistinctValues:
        values, index = np.unique(column, return_inverse=True)
        if is_missing(values[-1]):
            values = values[:-1]
            index[index == len(values)] = -1
        return DistinctValues(values, index)

    @staticmethod
    def _from_histogram(column: Array) -> DistinctValues | None:
        """Index an integer column with bincount, or return None if its range is too large."""
        low, high = int(column.min()), int(column.max())
        if high - low > len(column) or high >= 2**63:
            return None
        index = np.subtract(column, low, dtype=np.intp, casting="unsafe")
        (seen,) = np.bincount(index).nonzero()
        if len(seen) <= high - low:
            index_map = np.empty(high - low + 1, np.intp)
            index_map[seen] = np.arange(len(seen))
            index = index_map[index]
        return DistinctValues((seen + low).astype(column.dtype), index)

    @classmethod
    def _from_objects(cls, column: Array) -> DistinctValues:
        import pandas as pd

        try:
            objects = (
                column.astype(object, copy=False) if isinstance(column, np.ndarray) else column
            )
            index, values = pd.factorize(objects)
        except TypeError as error:
            raise TypeError(f"each argument must be a string or a number ({error})") from None
        values = np.asarray(values, object)
        if all(isinstance(value, Real | Decimal | np.bool_) for value in values):
            values = np.array([float(v) if isinstance(v, Decimal) else v for v in values])
        elif pd.api.types.infer_dtype(values) in ("date", "datetime"):
            values = pd.to_datetime(values, utc=True).tz_localize(None).to_numpy()
        try:
            order = np.argsort(values)
        except TypeError:
            order = np.argsort([f"{type(value).__name__} {value}" for value in values])
        return cls(values[order], np.append(np.argsort(order), [-1])[index])

    def parse_dates(self) -> DistinctValues:
        """Convert the values to dates if all are ISO 8601 strings, and otherwise return self."""
        if not self.size or not all(isinstance(v, str) and _ISO_DATE.match(v) for v in self.values):
            return self
        import pandas as pd

        dates = pd.to_datetime(self.values, format="ISO8601", errors="coerce", utc=True)
        if dates.hasnans:
            return self
        return self.from_column(
            np.asarray(dates.tz_localize(None).insert(self.size, None))[self.index]
        )

    def select_rows(self, rows: RowSelection) -> DistinctValues:
        """Restrict the values and the index to `rows`, and attach their weights."""
        if rows.indices is None:
            return DistinctValues(self.values, self.index, rows.weights)
        retained, index = np.unique(np.append(rows.take(self.index), [-1]), return_inverse=True)
        return DistinctValues(self.values[retained[1:]], index[:-1] - 1, rows.weights)

    @property
    def size(self) -> int:
        return len(self.values)

    def release_cache(self) -> None:
        """Free large arrays that can be recomputed."""

    @property
    def are_ordered(self) -> bool:
        return self.values.dtype.kind in _ORDERED_KINDS

    @property
    def are_integers(self) -> bool:
        if self.values.dtype.kind != "f":
            return self.values.dtype.kind in "biu"
        return bool(np.all(np.isfinite(self.values) & (self.values == np.floor(self.values))))

    @property
    def row_count(self) -> int:
        return len(self.index)

    @property
    def missing_count(self) -> int:
        return int(np.count_nonzero(self.index < 0))

    def count_values(self) -> Array:
        return np.bincount(self.index + 1, self.weights, len(self.values) + 1)[1:]

    def map_rows(self, convert: Callable[[Array], Array], missing: Any) -> Array:
        """Return `convert` of each row's value, and `missing` for missing values."""
        return np.asarray(np.append(convert(self.values), [missing])[self.index])

    def to_floats(self) -> Array:
        return self.map_rows(lambda values: values.astype(np.float64, copy=False), np.nan)

    @property
    def is_nearly_unique(self) -> bool:
        return len(self.values) >= max(
            MIN_IDENTIFIER_ROWS, MIN_IDENTIFIER_FRACTION * self.row_count
        )

    def is_identifier(self) -> bool:
        """Detect unique strings, and row numbers even if they are shuffled or subsampled."""
        distinct = len(self.values)
        if not self.is_nearly_unique or distinct < self.row_count - self.missing_count:
            return False
        if not self.are_ordered:
            return True
        if not self.are_integers or not (np.diff(self.values) == 1).any():
            return False
        span = int(self.values[-1]) - int(self.values[0]) + 1
        return span == distinct or distinct**2 / (2 * span) >= _MIN_EXPECTED_DUPLICATES


class _ContinuousValues(DistinctValues):
    """Floats with few duplicates. `index` needs a slow argsort, so it is computed lazily."""

    def __init__(self, column: Array) -> None:
        self._column, self.weights = column, None
        values = np.sort(column)
        self._counts = np.broadcast_to(np.intp(1), len(column))  # a zero-stride view
        if not (values[:-1] < values[1:]).all():
            values, self._counts = np.unique(values, return_counts=True)
        if is_missing(values[-1]):
            values, self._counts = values[:-1], self._counts[:-1]
        self.values = values

    @cached_property
    def values(self) -> Array:  # type: ignore[override]
        return np.unique(self._column)[: self.size]

    @property
    def size(self) -> int:
        return len(self._counts)

    def release_cache(self) -> None:
        if self.size == self.row_count:
            vars(self).pop("values", None)

    @cached_property
    def index(self) -> Array:  # type: ignore[override]
        return self._from_sort(self._column).index

    def select_rows(self, rows: RowSelection) -> DistinctValues:
        return self if rows.indices is None and rows.weights is None else super().select_rows(rows)

    @property
    def row_count(self) -> int:
        return len(self._column)

    @cached_property
    def missing_count(self) -> int:
        return self.row_count - int(self._counts.sum())

    def count_values(self) -> Array:
        return self._counts

    def map_rows(self, convert: Callable[[Array], Array], missing: Any) -> Array:
        converted = convert(self._column)
        if not self.missing_count:
            return converted
        return np.where(is_missing(self._column), missing, converted)


class Neighbours(NamedTuple):
    """Interpolation of new values: `fraction` of the way from the `nearest` level to the `other`.

    Outside the training range, `other` is the opposite extreme and `fraction` is negative.
    """

    rows: Array
    nearest: Array
    other: Array
    fraction: Array


@dataclass(frozen=True)
class Levels:
    """Maps values to levels 0 to `count` - 1, and unseen values to `count`.

    A binned column has the upper `edges` of all bins but the last. Any other has its known
    `values`, and the level of each in `codes`. With `has_other`, the next level takes every value
    that is not listed, so a model stores no rare value. With `has_missing`, missing is last.
    """

    count: int
    has_missing: bool
    values: Array | None = None
    codes: Array | None = None
    edges: Array | None = None
    scale: Scale = "labels"
    has_other: bool = False
    # With `has_other`: the pooled values that are frequent enough to store, and the expected
    # fraction of new rows whose value is in neither list. Earlier models do not have them.
    pooled_values: Array | None = None
    unlisted_fraction: float = 1.0

    @classmethod
    def from_values(cls, distinct: DistinctValues, scale: Scale = "labels") -> Levels:
        size = len(distinct.values)
        return cls._create(
            distinct, size, values=distinct.values, codes=np.arange(size), scale=scale
        )

    @classmethod
    def from_common_values(
        cls, distinct: DistinctValues, max_levels: int, may_be_names: bool = True
    ) -> Levels:
        """Give a level to each of the most frequent values, and pool the others into one."""
        counts = distinct.count_values()
        common = np.argsort(-counts, kind="stable")[: max_levels - 1]
        common = np.sort(common[counts[common] > 1])
        if may_be_names and 2 * counts[common].sum() < counts.sum():
            common = common[counts[common] >= _MIN_GROUP_ROWS]
        levels = cls._create(
            distinct, len(common) + 1, values=distinct.values[common], has_other=True
        )
        is_pooled = ~np.isin(np.arange(len(counts)), common)
        # Leave-one-out estimate: without one of its rows, a value at the threshold is unlisted too.
        unlisted_count = counts[is_pooled & (counts <= _MIN_GROUP_ROWS)].sum()
        return replace(
            levels,
            codes=np.arange(len(common)),
            pooled_values=distinct.values[is_pooled & (counts >= _MIN_GROUP_ROWS)],
            unlisted_fraction=float(unlisted_count / (counts.sum() or 1)),
        )

    @classmethod
    def from_quantiles(cls, distinct: DistinctValues, n_bins: int) -> Levels:
        """Put a bin edge between distinct values, as near to each quantile as ties allow."""
        edges = distinct.values[_core.quantile_cuts(distinct.count_values(), n_bins)]
        return cls._create(distinct, len(edges) + 1, edges=edges)

    @classmethod
    def from_dosages(cls, distinct: DistinctValues) -> Levels | None:
        """Bin at 0.5 and 1.5 if the values cluster at 1 and at 0 or 2, as imputed dosages do.

        Quantiles would split the noise around the commonest call, and merge the other two.
        """
        values = distinct.values
        if values.dtype.kind != "f" or not len(values):
            return None
        if values[0] <= -_NEAR_CALL_DISTANCE or not 1 < values[-1] < 2 + _NEAR_CALL_DISTANCE:
            return None
        counts, calls = distinct.count_values(), np.rint(values)
        distances = np.abs(values - calls)
        is_near = distances < _NEAR_CALL_DISTANCE
        ambiguous_count = counts[distances > _FAR_CALL_DISTANCE].sum()
        clusters = counts[is_near & (calls == 1)], counts[is_near & (calls != 1)]
        if any(
            len(cluster) < _MIN_CLUSTER_VALUES or cluster.sum() <= ambiguous_count
            for cluster in clusters
        ):
            return None
        # Require a quarter of the rarer homozygotes that Hardy-Weinberg equilibrium predicts.
        none, one, two = np.bincount(calls.astype(np.intp), counts, 3)
        rarer = min(none, two)
        if rarer < (rarer + one / 2) ** 2 / counts.sum() / 4 - 2:
            return None
        edges = np.array([edge for edge in (0.5, 1.5) if values[0] <= edge < values[-1]])
        return cls._create(distinct, len(edges) + 1, edges=edges)

    @classmethod
    def _create(cls, distinct: DistinctValues, value_level_count: int, **fields: Any) -> Levels:
        has_missing = distinct.missing_count > 0
        return cls(value_level_count + has_missing, has_missing, **fields)

    def encode(self, column: Array) -> Array:
        if column.dtype.kind not in _ORDERED_KINDS:
            return self.encode_distinct(self._parse(column))
        column = np.ascontiguousarray(column)
        levels = self._look_up(column)
        if column.dtype.kind not in "biu":
            levels[is_missing(column)] = self.missing_level
        return levels

    def encode_distinct(self, distinct: DistinctValues) -> Array:
        return distinct.map_rows(self._look_up, np.int16(self.missing_level))

    def _parse(self, column: Array) -> DistinctValues:
        """Return the distinct values, with strings parsed if the levels are numbers or dates."""
        distinct = DistinctValues.from_column(column)
        known = self.values if self.edges is None else self.edges
        if known is not None and known.dtype.kind == "M":
            return distinct.parse_dates()
        if known is None or known.dtype.kind not in "iuf" or distinct.are_ordered:
            return distinct
        read = np.array([_parse_number(value) for value in distinct.values], object)
        return DistinctValues.from_column(np.append(read, [np.nan])[distinct.index])

    def find_unseen_pooled_rows(self, column: Array, codes: Array) -> Array:
        """Return the pooled rows with an unlisted value, if they are significantly many.

        A model does not store rare values, so it cannot tell one of them from an unseen value.
        """
        from scipy.special import bdtrc

        assert self.pooled_values is not None
        rows = np.flatnonzero(codes == self.missing_level - 1)
        if len(rows) and (count := len(self.pooled_values)):
            listed = Levels(count, False, self.pooled_values, np.arange(count))
            rows = rows[listed.encode(column[rows]) == count]
        p_value = bdtrc(len(rows) - 1, len(codes), min(1, 2 * self.unlisted_fraction))
        return rows if p_value < _UNSEEN_ALPHA else rows[:0]

    def find_neighbours(self, column: Array) -> Neighbours | None:
        """Find the adjacent levels of those unseen values that are quantities and not labels."""
        known = self.values
        if self.scale == "labels" or known is None or len(known) < 2:
            return None
        new = self._parse(column)
        values = new.values
        if known.dtype.kind in "mM" and values.dtype.kind != known.dtype.kind:
            return None
        if not _are_comparable(known, values):
            values = np.array([v if isinstance(v, Real) else np.nan for v in values.tolist()])
        queries, points = np.append(as_floats(values), [np.nan])[new.index], as_floats(known)
        is_quantity = ~np.isnan(queries)
        if self.scale == "codes":
            is_in_gap = (points[0] < queries) & (queries < points[-1])
            is_quantity &= (queries != np.floor(queries)) | (
                ~is_in_gap & (len(known) > _MAX_UNORDERED_CODES)
            )
        queries = queries[is_quantity]
        above = np.searchsorted(points, queries).clip(1, len(points) - 1)
        with np.errstate(all="ignore"):
            is_nearer_below = (queries - points[above - 1] <= points[above] - queries) | (
                queries < points[0]
            )
            nearest, other = above - is_nearer_below, above - ~is_nearer_below
            other[queries < points[0]], other[queries > points[-1]] = len(points) - 1, 0
            fraction = (queries - points[nearest]) / (points[other] - points[nearest])
        fraction[~np.isfinite(fraction)] = 0
        return Neighbours(np.flatnonzero(is_quantity), nearest, other, fraction)

    def get_level_values(self) -> list[Array]:
        """Return the values at each non-missing level of a column that is not binned.

        Integers that became floats because of a missing value are converted back.
        """
        assert self.values is not None
        values = self.values
        if values.dtype.kind == "f" and np.all((values == np.rint(values)) & (abs(values) < 2e9)):
            values = values.astype(np.int64)
        return [values[self.codes == level] for level in range(self.missing_level)]

    @property
    def is_ordinal(self) -> bool:
        """Whether the levels are ordered, as numbers are, or the genotypes AA, AG and GG."""
        if self.values is None or self.scale != "labels":
            return True
        calls = [re.sub("[/| ]", "", str(value)) for value in self.values]
        return (
            len(calls) == 3
            and len(both := calls[1]) == 2
            and calls[::2] == [2 * allele for allele in sorted(both)]
        )

    @property
    def is_pooled(self) -> bool:
        # Models of format 1 list their pooled values.
        return self.has_other or (self.values is not None and len(self.values) > self.missing_level)

    @property
    def missing_level(self) -> int:
        """The level of a missing value, which is also the number of the other levels."""
        return self.count - self.has_missing

    def _look_up(self, values: Array) -> Array:
        if self.edges is not None:
            if len(values) and not _are_comparable(self.edges, values):
                raise ValueError(f"expected {self.edges.dtype} values to bin, not {values[0]!r}")
            return count_edges_below(self.edges, values) if len(values) else np.empty(0, np.intp)
        assert self.values is not None
        assert self.codes is not None
        known = self.values
        unlisted = len(known) if self.has_other else self.count
        if len(known) == 0 or not _are_comparable(known, values):
            code_by_value: dict[Any, int] = dict(
                zip(known.tolist(), self.codes.tolist(), strict=True)
            )
            return np.array([code_by_value.get(v, unlisted) for v in values.tolist()], np.intp)
        if known.dtype.kind == values.dtype.kind == "f":
            # Compare at the lower precision, so that float32(0.1) matches float64(0.1).
            coarser = min(known.dtype, values.dtype, key=lambda dtype: dtype.itemsize)
            with np.errstate(over="ignore"):
                known, values = known.astype(coarser), values.astype(coarser, copy=False)
        index = count_edges_below(known[:-1], values)
        levels: Array = self.codes.astype(np.int16).take(index)
        levels[known.take(index) != values] = unlisted
        return levels


def as_floats(values: Array) -> Array:
    """Convert `values` to floats, with dates and durations in seconds."""
    if values.dtype.kind in "mM":
        return values.astype(f"{values.dtype.kind}8[us]").astype(np.int64) / 1e6
    return values.astype(float, copy=False)


def _parse_number(value: Any) -> Any:
    try:
        return float(value) if isinstance(value, str | bytes) else value
    except ValueError:
        return value


def _are_comparable(a: Array, b: Array) -> bool:
    return any(a.dtype.kind in kinds and b.dtype.kind in kinds for kinds in ("biuf", "m", "M"))
