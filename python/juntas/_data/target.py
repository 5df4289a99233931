"""Validates a target, and encodes it as classes or numbers."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from juntas import _core
from juntas._data.levels import MIN_IDENTIFIER_ROWS, DistinctValues
from juntas._data.table import as_array, is_categorical
from juntas._data.weights import RowSelection, apply_class_weights
from juntas._utils import Array

TargetType = Literal["classes", "numeric"]


@dataclass(frozen=True)
class Target:
    """The target of the selected rows."""

    name: Hashable
    type: TargetType
    distinct: DistinctValues
    weights: Array | None  # for ranking, including class weights
    is_type_guessed: bool  # inferred from the frequencies of an integer target

    @classmethod
    def from_values(
        cls,
        y: Any,
        rows: RowSelection,
        max_levels: int,
        type: TargetType | None,
        class_weight: Any = None,
        *,
        may_be_constant: bool = False,
    ) -> Target:
        """Encode `y`. With `type=None`, infer the type from the values."""
        all_rows = _check_target(y, rows.total_count)
        distinct, is_type_guessed = all_rows.select_rows(rows), False
        if type is None:
            type = "classes" if _may_be_classes(y, all_rows, max_levels) else "numeric"
            is_type_guessed = (
                type == "classes"
                and all_rows.are_integers
                and len(distinct.values) > _core.MAX_UNAMBIGUOUS_CLASSES
                and class_weight is None
                and not is_categorical(y)
            )
            if is_type_guessed and _core.is_count_distribution(
                np.bincount(distinct.index, rows.frequencies)
            ):
                type = "numeric"
        if type == "classes":
            _check_classes(y, all_rows)
        elif distinct.values.dtype.kind not in "biuf":
            raise ValueError(f"y must be numeric here, but contains {distinct.values[0]!r}")
        elif class_weight is not None:
            raise ValueError(
                "class_weight needs classes, but the target is numeric"
                f"; got class_weight={class_weight!r:.60}"
            )
        if len(distinct.values) == 1:
            if not may_be_constant:
                raise ValueError(
                    f"the target has only one {'class' if type == 'classes' else 'value'}, "
                    f"{distinct.values.tolist()[0]!r}, in its {distinct.row_count:,} sample(s); "
                    "it needs two or more"
                )
            class_weight = None
        weights = rows.weights
        if class_weight is not None:
            weights = apply_class_weights(class_weight, distinct.values, distinct.index, weights)
        return cls(get_target_name(y), type, distinct, weights, is_type_guessed)

    @property
    def is_constant(self) -> bool:
        return self.distinct.size == 1

    @property
    def class_indices(self) -> Array:
        """Each row's index among the classes."""
        return self.distinct.index

    @cached_property
    def numbers(self) -> Array:
        return self.distinct.to_floats()

    @cached_property
    def outlier_rows(self) -> Array:
        """The indices of the rows outside the quartile fences, most extreme first."""
        values = self.distinct.values
        if self.type == "numeric":
            low, high = _core.fences(values, self.distinct.count_values())
            if values[0] < low or values[-1] > high:
                excess = np.maximum(low - self.numbers, self.numbers - high)
                rows = np.flatnonzero(excess > 0)
                return rows[np.argsort(-excess[rows], kind="stable")]
        return np.empty(0, np.intp)

    @cached_property
    def normal_scores(self) -> Array:
        return _core.normal_scores(self.distinct.count_values())[self.distinct.index]


def encode_classes(y: Any, rows: int, max_levels: int) -> DistinctValues:
    return Target.from_values(y, RowSelection(rows), max_levels, "classes").distinct


def get_target_name(y: Any) -> Hashable:
    """Return the name of a series or of a one-column frame, or None."""
    names = list(getattr(y, "columns", [getattr(y, "name", None)]))
    name: Hashable = names[0] if len(names) == 1 and names[0] != "" else None
    return name


def _check_target(y: Any, rows: int) -> DistinctValues:
    if y is None:
        raise ValueError("a search requires y to be passed, but the target y is None")
    labels = as_array(y)
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.ndim != 1:
        raise ValueError(f"y must have one label for each row, but has the shape {labels.shape}")
    if len(labels) != rows:
        raise ValueError(
            f"X has {rows:,} rows but y has {len(labels):,} labels; the lengths differ"
        )
    distinct = DistinctValues.from_column(labels)
    if distinct.missing_count:
        missing = np.flatnonzero(distinct.index < 0)
        raise ValueError(
            f"y has missing labels (NaN or None) in {len(missing):,} of its rows, "
            f"first at position {missing[0]}; drop those rows"
        )
    if distinct.values.dtype.kind == "f" and np.isinf(distinct.values).any():
        raise ValueError(
            "y has infinite values; expected finite numbers or class labels"
            f", not {distinct.values[np.isinf(distinct.values)][0]}"
        )
    return distinct


def _may_be_classes(y: Any, distinct: DistinctValues, max_levels: int) -> bool:
    count = len(distinct.values)
    has_few_integers = count <= max_levels and distinct.are_integers
    return not distinct.are_ordered or count <= 2 or has_few_integers or is_categorical(y)


def _check_classes(y: Any, distinct: DistinctValues) -> None:
    count = len(distinct.values)
    is_mostly_unique = count > max(2, distinct.row_count / 2)
    if is_mostly_unique and not _may_be_classes(y, distinct, count):
        raise ValueError(
            f"the target is numeric (continuous, with {count:,} values in "
            f"{distinct.row_count:,} rows), "
            "but classes are needed"
        )
    if count == distinct.row_count >= MIN_IDENTIFIER_ROWS:
        raise ValueError(
            "the target differs in every row, so it is an identifier and not classes"
            f" ({count:,} distinct values)"
        )
    if count > _core.MAX_CLASSES:
        raise ValueError(f"the target has {count:,} classes; the limit is {_core.MAX_CLASSES:,}")
