"""The options of the test, and the conversion of its target, covariates and offset to numbers."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from juntas import _core
from juntas._data.encoding import annotate_column_errors
from juntas._data.levels import DistinctValues, as_floats
from juntas._data.table import MAX_CHROMOSOME_LENGTH, Table, as_array, as_table, is_categorical
from juntas._data.target import Target, get_target_name
from juntas._data.weights import RowSelection
from juntas._execution.options import ExecutionOptions
from juntas._search.options import resolve_target_type
from juntas._utils import Array, Columns
from juntas._utils.validation import check_choice, check_integer, check_real

# These labels sort before their opposites, but name the class whose odds are modelled.
_CASE_LABELS = ("affected", "case", "cases", "disease", "diseased", "ill")
# A logistic intercept for each of many groups of m rows inflates every statistic by m / (m - 1).
_MAX_UNCHECKED_CATEGORIES, _MIN_ROWS_PER_CATEGORY = 32, 20


@dataclass(frozen=True, kw_only=True)
class InteractionOptions(ExecutionOptions):
    """The parameters of `juntas.interactions`, whose signature has the defaults."""

    k: int
    top: int
    covariates: Any
    between: Any
    subsets: Any
    max_p: float | None
    baseline: str
    offset: Any
    target_type: str
    max_levels: int
    n_bins: int
    categorical: Columns
    numeric: Columns
    min_distance: int
    loci: Any
    shards: Any
    scale: str
    n_permutations: int
    random_state: int
    kinship: Any
    target_count: int = 1
    exposure: Any = None  # if set, it is the first covariate
    background: Any = None  # if X is a shortlist: the table to which the baseline is fitted

    def to_core(self) -> _core.InteractionOptions:
        """Validate and convert the options that do not depend on the table."""
        core, scales = _core.InteractionOptions(), _core.InteractionScale.__members__
        core.k = check_integer("k", self.k, 2)
        core.top = check_integer("top", self.top, 1)
        core.threads, core.target_count = self.thread_count, self.target_count
        core.permutations = check_integer("n_permutations", self.n_permutations, 0)
        core.seed = check_integer("random_state", self.random_state, 0, 2**63 - 1)
        core.min_distance = check_integer(
            "min_distance", self.min_distance, 0, MAX_CHROMOSOME_LENGTH
        )
        core.scale = scales[check_choice("scale", self.scale, list(scales))]
        baseline = check_choice("baseline", self.baseline, ["auto", "covariates"])
        core.only_covariates = baseline == "covariates"
        if self.max_p is not None:
            core.max_p = check_real("max_p", self.max_p, 0, 1, above=True)
        for name in ("between", "max_p", "shard", "shards"):
            if self.subsets is not None and getattr(self, name) is not None:
                raise ValueError(
                    f"subsets replaces the scan, so it cannot be combined with {name}"
                    f"={getattr(self, name)!r:.60}"
                )
        if self.shard and self.max_time is not None:
            raise ValueError(f"max_time={self.max_time!r} is invalid for a shard; expected None")
        return core


class _Covariate(NamedTuple):
    name: Hashable
    values: DistinctValues
    is_categorical: bool


class Study:
    """The rows in which the target, covariates and offset are present, with those as numbers."""

    def __init__(self, row_count: int, y: Any, options: InteractionOptions) -> None:
        if y is None:
            raise ValueError("the test requires y to be passed, but the target y is None")
        target_column = _get_single_column(y, "y", row_count)
        has_target = is_complete = DistinctValues.from_column(target_column).index >= 0
        covariates, identifiers = [], []
        if options.exposure is not None:
            _get_single_column(options.exposure, "exposure", row_count)
            (exposure,) = _parse_covariates(options.exposure, row_count)
            covariates.append(
                exposure._replace(name=get_target_name(options.exposure) or "exposure")
            )
            is_complete = is_complete & (exposure.values.index >= 0)
        for covariate in _parse_covariates(options.covariates, row_count):
            if covariate.is_categorical and covariate.values.is_nearly_unique:
                identifiers.append(covariate.name)
            else:
                covariates.append(covariate)
                is_complete = is_complete & (covariate.values.index >= 0)
        offset = np.empty(0)
        if options.offset is not None:
            column = _get_single_column(options.offset, "offset", row_count)
            offset = _convert_to_floats(DistinctValues.from_column(column), "offset")
            is_complete = is_complete & ~np.isnan(offset)
        if not is_complete.any():
            raise ValueError(f"all {row_count:,} rows have a missing value in y or in a covariate")
        self.missing_covariate_count = int((has_target & ~is_complete).sum())
        self.rare_categories = []
        if options.exposure is not None and exposure.is_categorical:
            # A rare category would set the degrees of freedom of the test of all categories.
            counts = np.bincount(exposure.values.index[is_complete])
            if (counts >= _MIN_ROWS_PER_CATEGORY).sum() >= 2:
                rare = np.flatnonzero((counts > 0) & (counts < _MIN_ROWS_PER_CATEGORY))
                self.rare_categories = exposure.values.values[rare].tolist()
                is_complete = is_complete & ~np.isin(exposure.values.index, rare)

        rows = RowSelection(row_count, None if is_complete.all() else np.flatnonzero(is_complete))
        target_type = resolve_target_type("auto", options.target_type)
        if target_type is None and is_categorical(y):
            target_type = "classes"
        target = Target.from_values(
            rows.take(target_column), RowSelection(rows.count), options.max_levels, target_type
        )
        self.rows, self.row_indices = rows, np.flatnonzero(is_complete)
        self.target_name, self.is_type_guessed = get_target_name(y), target.is_type_guessed
        self.classes, self.outcomes = _encode_outcomes(target)
        self.exposure_categories = []
        if options.exposure is not None and exposure.is_categorical:
            self.exposure_categories = exposure.values.select_rows(rows).values.tolist()
            if not 2 <= (count := len(self.exposure_categories)) <= _MAX_UNCHECKED_CATEGORIES:
                raise ValueError(f"exposure has {count:,} categories; expected 2 to 32")
        self.variables = _encode_covariates(covariates, rows, self.classes is not None)
        self.offset = rows.take(offset) if len(offset) else offset
        self.covariate_names = tuple(covariate.name for covariate in covariates)
        self.identifier_names = tuple(identifiers)
        self.missing_target_count = int((~has_target).sum())

    def to_core(self) -> _core.Target:
        if self.classes is None:
            return _core.Target(values=self.outcomes)
        return _core.Target(labels=self.outcomes.astype(np.int32))


def select_kinship_rows(kinship: Any, study: Study) -> Array:
    matrix, size, limit = as_array(kinship), study.rows.total_count, _core.MAX_KINSHIP_ROWS
    if matrix.shape != (size, size) or matrix.dtype.kind not in "biuf" or size > limit:
        raise ValueError(
            f"kinship has shape {matrix.shape} and type {matrix.dtype}; expected a square matrix "
            f"of numbers for the {size:,} rows of X, and at most {limit:,} rows"
        )
    return matrix[np.ix_(study.row_indices, study.row_indices)]


def _convert_to_table(values: Any, name: str, row_count: int) -> Table:
    if hasattr(values, "to_frame"):
        values = values.to_frame()
    elif not hasattr(values, "columns") and (array := as_array(values)).ndim == 1:
        values = array[:, None]
    table = as_table(values, name)
    if table.row_count != row_count:
        raise ValueError(f"X has {row_count:,} rows but {name} has {table.row_count:,}")
    return table


def _get_single_column(values: Any, name: str, row_count: int) -> Array:
    if (table := _convert_to_table(values, name, row_count)).column_count != 1:
        raise ValueError(f"{name} has {table.column_count:,} columns; expected 1")
    return table.get_column(0)


def _parse_covariates(covariates: Any, row_count: int) -> Iterator[_Covariate]:
    if isinstance(covariates, Mapping):
        import pandas as pd

        covariates = pd.DataFrame({name: pd.Series(v).array for name, v in covariates.items()})
    items = [covariates] if isinstance(covariates, str) else covariates
    is_list = isinstance(items, list | tuple)
    if items is None or getattr(items, "shape", ())[1:] == (0,) or (is_list and not items):
        return
    if is_list and len(items) != row_count:
        raise ValueError(
            f"covariates has {len(items):,} entries; expected values for {row_count:,} rows, and "
            "not names or a list of columns. Pass a data frame, such as table[['age', 'sex']]"
        )
    table = _convert_to_table(covariates, "covariates", row_count)
    for position, name in enumerate(table.names):
        with annotate_column_errors(table, position, "covariate"):
            values = DistinctValues.from_column(table.get_column(position))
            if not len(values.values):
                raise ValueError(f"all {row_count:,} values are missing")
            is_declared = is_categorical(table.get_series(position))
            if not (is_declared or values.are_ordered):
                values = _parse_numeric_strings(values)
        yield _Covariate(name, values, is_declared or not values.are_ordered)


def _parse_numeric_strings(strings: DistinctValues) -> DistinctValues:
    """Recover numbers from a mixed-type array. Repeated integers stay categorical codes."""
    import pandas as pd

    numbers = np.asarray(pd.to_numeric(strings.values, errors="coerce"), float)
    is_invalid = np.isnan(numbers)
    is_continuous = strings.is_nearly_unique or np.modf(numbers[~is_invalid])[0].any()
    if is_invalid.mean() > 0.5 or not is_continuous:
        return strings
    if is_invalid.any():
        raise ValueError(
            f"found {strings.values[is_invalid][0]!r} among numbers; replace it with a number or a "
            "missing value, or make the covariate categorical"
        )
    return DistinctValues.from_column(np.append(numbers, [np.nan])[strings.index])


def _convert_to_floats(values: DistinctValues, name: str) -> Array:
    if not values.are_ordered:
        raise ValueError(f"{name} contains {values.values[0]!r}; expected numbers")
    numbers = values.map_rows(as_floats, np.nan)
    if np.isinf(numbers).any():
        raise ValueError(
            f"{name} contains an infinite value; expected finite numbers"
            f", not {numbers[np.isinf(numbers)][0]}"
        )
    return numbers


def _encode_covariates(
    covariates: list[_Covariate], rows: RowSelection, is_binary: bool
) -> list[tuple[Hashable, Array]]:
    """Return named variables: a numeric covariate as it is, and a categorical one as indicators."""
    variables: list[tuple[Hashable, Array]] = []
    for name, all_values, has_categories in covariates:
        values = all_values.select_rows(rows)
        count = len(values.values) - 1 if has_categories else 1
        if len(variables) + count > _core.MAX_COVARIATES:
            raise ValueError(
                f"with {name!r}, the covariates make {len(variables) + count:,} variables, "
                f"counting each category but the first; the limit is {_core.MAX_COVARIATES:,}"
            )
        max_categories = max(_MAX_UNCHECKED_CATEGORIES, rows.count // _MIN_ROWS_PER_CATEGORY)
        if is_binary and count >= max_categories:
            raise ValueError(
                f"the covariate {name!r} has {count + 1:,} categories in {rows.count:,} rows; more "
                f"than {max_categories:,} give false positives in a logistic model. Merge its "
                "categories, drop it, or set the target type to 'numeric' for classes 0 and 1"
            )
        if has_categories:
            variables += [(name, values.index == level) for level in range(1, count + 1)]
        else:
            variables.append((name, _convert_to_floats(values, f"the covariate {name!r}")))
    return variables


def _encode_outcomes(target: Target) -> tuple[Array | None, Array]:
    """Return (None, values), or the two classes and the indicator of the second."""
    if target.type == "numeric":
        return None, target.numbers
    classes = target.distinct.values
    if len(classes) > 2:
        hint = "set the target type to 'numeric', or " if target.distinct.are_ordered else ""
        raise ValueError(
            f"the interaction test needs two classes or a numeric target, but the target has "
            f"{len(classes):,} classes; {hint}test one class against the rest"
        )
    if str(classes[0]).casefold() in _CASE_LABELS:
        return classes[::-1], 1.0 - target.class_indices
    return classes, target.class_indices.astype(float)
