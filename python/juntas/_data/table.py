"""A uniform interface to arrays, data frames, sparse matrices and nested lists."""

import sys
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from math import isnan
from numbers import Integral
from typing import Any, Self

import numpy as np

from juntas import _core
from juntas._utils import Array, Columns
from juntas._utils.validation import format_suggestion


def _is_instance(value: object, module: str, *classes: str) -> bool:
    """Call `isinstance` only if `module` is already imported, to avoid a slow import."""
    library = sys.modules.get(module)
    return bool(library) and isinstance(value, tuple([getattr(library, c) for c in classes]))


def _is_sparse(value: object) -> bool:
    return _is_instance(value, "scipy.sparse", "sparray", "spmatrix")


def is_frame(value: object, *libraries: str) -> bool:
    return any(_is_instance(value, name, "DataFrame") for name in libraries or ("pandas", "polars"))


def as_array(values: Any) -> Array:
    """Convert to an ndarray without rounding integers or converting numbers to strings."""
    if type(values) is np.ndarray:
        return values
    if _is_sparse(values):
        return np.asarray(values.toarray())
    if np.ma.isMaskedArray(values):
        return np.where(np.ma.getmaskarray(values), np.array(None), values.data.astype(object))
    array = np.asarray(values)
    if isinstance(values, list | tuple) and array.dtype.kind in "US":
        return np.array(values, dtype=object)
    # Nullable integers convert to float64, which is exact only below 2**53.
    may_be_integer = getattr(getattr(values, "dtype", None), "kind", "") != "f"
    if array.dtype.kind == "f" and may_be_integer and (np.abs(array) >= 2**53).any():
        if _is_instance(values, "pyarrow", "Array", "ChunkedArray"):
            values = values.to_pylist()
        return np.array(list(values), object) if array.ndim == 1 else array
    return array


def is_categorical(values: Any) -> bool:
    return _is_instance(getattr(values, "dtype", None), "pandas", "CategoricalDtype")


class Table:
    """Rows and columns of a two-dimensional array."""

    # Whether a missing value is a failed measurement, which missing="auto" leaves out.
    has_missing_calls = False
    # The chromosome and the position of each column, where the table knows them.
    loci: Any = None
    # Each column's counted and other allele, as in "G/A", or "" for one that is no SNP.
    alleles: list[str] | None = None
    # The number of leading columns whose values are the calls nearest to imputed dosages.
    dosage_count = 0

    def __init__(self, data: Any) -> None:
        self.data = data
        self.row_count: int = data.shape[0]
        self.column_count: int = data.shape[1]

    @cached_property
    def names(self) -> Sequence[Hashable]:
        return [f"x{position}" for position in range(self.column_count)]

    def has_same_values(self, other: Table) -> bool:
        """Compare faster than packing would take. False negatives are allowed."""
        return self.data is other.data or (
            all(is_frame(table.data, "pandas") and len(table.data) for table in (self, other))
            and bool(self.data.equals(other.data))
        )

    def materialize(self) -> Any:
        """Return all the values as an array, a frame or a sparse matrix."""
        return self.data

    def get_column(self, position: int) -> Array:
        return np.asarray(self.data[:, position])

    def get_series(self, position: int) -> Any:
        """Return the column in the table's native type, which preserves a categorical dtype."""
        return self.get_column(position)

    def get_raw_column(self, position: int) -> Any:
        """Return the column, as a pandas extension array if that is faster to factorize."""
        return self.get_column(position)

    def take_frame(self, positions: Sequence[int]) -> Any:
        """Return the columns at `positions` as a pandas frame."""
        import pandas as pd

        frame = pd.DataFrame(
            dict(enumerate(map(self.get_column, positions))), range(self.row_count)
        )
        return frame.set_axis([self.names[position] for position in positions], axis=1)

    def take_array(self, positions: Sequence[int]) -> Array:
        """Return the columns at `positions` as one array, of objects unless all are numeric."""
        columns = [self.get_column(position) for position in positions]
        if columns and all(values.dtype.kind in "biuf" for values in columns):
            return np.column_stack(columns)
        frame = self.take_frame(positions).astype(object)
        return np.asarray(np.where(frame.isna(), np.nan, frame))

    def iter_blocks(self, start: int, stop: int) -> Iterator[tuple[Sequence[int], Array]]:
        """Yield (positions, values) for the columns in [start, stop) that convert in bulk."""
        yield range(start, stop), self.data[:, start:stop]

    def get_genotype_calls(self, start: int, stop: int) -> Array | None:
        """Return the genotype columns, which precede all others, as 0, 1, 2 or 255 if missing."""
        return None

    def align_alleles(self, alleles: list[str]) -> Table:
        """Return the table with its genotypes recoded to count `alleles`."""
        return self

    def read_dosages(self, positions: Sequence[int]) -> Array:
        """As `take_array`, but with dosages in place of calls if all the columns are SNPs."""
        return self.take_array(positions)

    def drop_dosages(self) -> Table:
        """Return the table with hard calls, which version 0.2 read, in place of nearest calls."""
        return self

    def find_columns(self, argument: str, columns: Columns) -> list[int]:
        """Return the positions of `columns`. An integer is a position unless names are integers."""
        if columns is None:
            return []
        is_collection = isinstance(columns, Iterable) and not isinstance(columns, str | bytes)
        requested: Any = columns if is_collection else [columns]
        return [self._find_column(argument, column) for column in requested]

    @cached_property
    def _positions_by_name(self) -> dict[Hashable, list[int]]:
        positions = defaultdict(list)
        for position, name in enumerate(self.names):
            positions[name].append(position)
        return dict(positions)

    @cached_property
    def _has_integer_names(self) -> bool:
        return any(isinstance(name, Integral) for name in self.names)

    def _find_column(self, argument: str, column: Any) -> int:
        if isinstance(column, bool | np.bool_) or not isinstance(column, Hashable):
            raise ValueError(f"{argument} takes column names or positions, not {column!r}")
        if isinstance(column, Integral) and not self._has_integer_names:
            if not 0 <= int(column) < self.column_count:
                raise ValueError(
                    f"{argument} names column {column}, "
                    f"but the positions run from 0 to {self.column_count - 1}"
                )
            return int(column)
        if column not in self._positions_by_name:
            raise ValueError(
                f"{argument} names the unknown column {column!r}"
                f"{format_suggestion(column, self.names)}"
            )
        if len(self._positions_by_name[column]) > 1:
            raise ValueError(f"{argument} names {column!r}, but several columns have that name")
        return self._positions_by_name[column][0]


class LazyTable(Table):
    """A table that loads its columns on demand.

    A subclass defines `get_column`, and `take_rows` if scikit-learn is to split it.
    """

    ndim = 2

    def __init__(self, rows: int, names: Sequence[Hashable]) -> None:
        self.row_count, self.column_count, self.names = rows, len(names), names

    @property
    def shape(self) -> tuple[int, int]:
        return self.row_count, self.column_count

    def __len__(self) -> int:
        return self.row_count

    def __getitem__(self, key: Any) -> Any:
        """Return a table for a selection of rows, and an array for one row or given columns."""
        rows, columns = key if isinstance(key, tuple) else (key, ...)
        rows = np.arange(self.row_count)[rows]
        subtable = self.take_rows(np.atleast_1d(rows))
        if rows.ndim and (
            columns is ... or (isinstance(columns, slice) and columns == slice(None))
        ):
            return subtable
        columns = np.arange(self.column_count)[columns]
        values = subtable.take_array(np.atleast_1d(columns).tolist())
        return values.reshape(rows.shape + columns.shape)[()]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self.take_array(range(self.column_count)), dtype)

    def take_rows(self, rows: Array) -> Self:
        raise NotImplementedError

    @cached_property
    def data(self) -> Any:
        """An empty frame, from which scikit-learn reads the column count and names."""
        import pandas as pd

        return pd.DataFrame(np.empty((0, self.column_count)), columns=self.names)

    def materialize(self) -> Any:
        return self.take_frame(range(self.column_count))

    def iter_blocks(self, start: int, stop: int) -> Iterator[tuple[Sequence[int], Array]]:
        yield from ()


class NamedArray(np.ndarray[Any, Any]):
    """An array with a `name`, as a series has, for readers that do not import pandas."""

    name: str | None

    @classmethod
    def from_array(cls, values: Array, name: str | None) -> Self:
        array = values.view(cls)
        array.name = name
        return array

    def __array_finalize__(self, source: Any) -> None:
        self.name = getattr(source, "name", None)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        """Drop the name from the result of a ufunc."""
        return np.asarray(array)[()] if return_scalar else np.asarray(array)

    def __reduce__(self) -> Any:
        return self.from_array, (np.asarray(self), self.name)

    def __repr__(self) -> str:
        return repr(np.asarray(self))


class _SparseTable(Table):
    def get_column(self, position: int) -> Array:
        return as_array(self.data[:, [position]]).ravel()

    def iter_blocks(self, start: int, stop: int) -> Iterator[tuple[Sequence[int], Array]]:
        yield range(start, stop), as_array(self.data[:, start:stop])


class _FrameTable(Table):
    """A pandas or polars frame."""

    @cached_property
    def names(self) -> Sequence[Hashable]:
        return list(self.data.columns)

    @cached_property
    def _dtypes(self) -> list[Any]:
        return list(self.data.dtypes)

    def _take(self, positions: int | slice | list[int]) -> Any:
        return (self.data.iloc if self._is_pandas else self.data)[:, positions]

    @cached_property
    def _is_pandas(self) -> bool:
        return is_frame(self.data, "pandas")

    def get_column(self, position: int) -> Array:
        return as_array(self._take(position))

    def get_series(self, position: int) -> Any:
        return self._take(position)

    def get_raw_column(self, position: int) -> Any:
        if self._is_pandas and not isinstance(dtype := self._dtypes[position], np.dtype):
            value_dtype = (
                dtype.categories.dtype
                if _is_instance(dtype, "pandas", "CategoricalDtype")
                else dtype
            )
            if value_dtype.kind == "O":
                return self._take(position).array
        return self.get_column(position)

    def iter_blocks(self, start: int, stop: int) -> Iterator[tuple[Sequence[int], Array]]:
        by_dtype = defaultdict(list)
        for position in range(start, stop):
            by_dtype[self._dtypes[position]].append(position)
        for dtype, positions in by_dtype.items():
            if _is_numpy_number(dtype) if self._is_pandas else dtype.is_numeric():
                is_contiguous = len(positions) == stop - start
                yield (
                    positions,
                    self._take(slice(start, stop) if is_contiguous else positions).to_numpy(),
                )


def _is_numpy_number(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "biuf"


def as_table(X: Any, name: str = "X") -> Table:
    table: Table
    if isinstance(X, Table):
        table = X
    elif is_frame(X):
        table = _FrameTable(X)
    elif _is_sparse(X) and X.ndim == 2:
        table = _SparseTable(X.tocsc())
    else:
        rows = X if isinstance(X, list | tuple) else []
        lengths = {len(row) for row in rows if isinstance(row, list | tuple | np.ndarray)}
        if len(lengths) > 1:
            raise ValueError(
                f"the rows of {name} have unequal lengths"
                f", from {min(lengths):,} to {max(lengths):,}"
            )
        array = as_array(X)
        if array.shape == (0,):
            raise ValueError(f"{name} has no rows")
        if array.ndim != 2:
            raise ValueError(
                f"{name} must be a table of rows and columns, not {array.ndim}-dimensional. "
                "Reshape your data with reshape(-1, 1) for one column or reshape(1, -1) for one row"
            )
        table = Table(array)
    for axis, size, limit in (
        ("rows", table.row_count, _core.MAX_ROWS),
        ("columns", table.column_count, _core.MAX_COLUMNS),
    ):
        if size > limit:
            raise ValueError(f"{name} has {size:,} {axis}; the limit is {limit:,}")
    if table.row_count == 0:
        raise ValueError(f"{name} has no rows")
    if table.column_count == 0:
        raise ValueError(
            f"{name} has no columns: 0 feature(s) (shape=({table.row_count}, 0)) "
            "while a minimum of 1 is required."
        )
    return table


MAX_CHROMOSOME_LENGTH = 2**36  # chromosomes start twice this far apart on one axis
_NO_COORDINATE = -1


def get_loci(loci: Any, table: Table) -> list[tuple[Any, Any]]:
    """Return each column's (chromosome, position) from `loci`, or from `table` if it is None."""
    loci = table.loci if loci is None else loci
    if loci is None:
        raise ValueError(
            "min_distance needs column positions, but loci is None: "
            "use a file of genotypes that has positions, or pass loci"
        )
    array = as_array(loci)
    if array.shape not in ((table.column_count,), (table.column_count, 2)):
        raise ValueError(
            f"loci must have a position, or a chromosome and a position, for each of the "
            f"{table.column_count:,} columns, but has the shape {array.shape}"
        )
    return array.tolist() if array.ndim == 2 else [(0, position) for position in array.tolist()]


def compute_coordinates(loci: Any, table: Table) -> list[int]:
    """Map each column's locus to one integer axis, on which chromosomes are far apart."""
    numbers: dict[Any, int] = {}
    coordinates = []
    for chromosome, position in get_loci(loci, table):
        if _is_absent(chromosome) or _is_absent(position):
            coordinates.append(_NO_COORDINATE)
            continue
        try:
            is_valid = 0 <= float(position) < MAX_CHROMOSOME_LENGTH and float(position).is_integer()
        except TypeError, ValueError:
            is_valid = False
        if not is_valid:
            raise ValueError(
                f"a position in loci must be an integer from 0 to "
                f"{MAX_CHROMOSOME_LENGTH - 1:,}, "
                f"not {position!r}"
            )
        number = numbers.setdefault(chromosome, len(numbers))
        coordinates.append(2 * MAX_CHROMOSOME_LENGTH * number + int(float(position)))
    return coordinates


def _is_absent(value: object) -> bool:
    return value is None or (isinstance(value, float) and isnan(value))
