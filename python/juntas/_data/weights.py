"""Row selection, sample weights, frequencies and class weights."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from juntas._data.table import as_array
from juntas._utils import Array

_MAX_EXPANDED_ROWS = 10_000_000


def are_integers(weights: Array | None) -> bool:
    return weights is None or bool(np.all(weights == np.floor(weights)))


def _scale_to_effective_size(factors: Array | None, counts: Array | None = None) -> Array | None:
    """Return `factors * counts`, scaled to sum to Kish's effective sample size.

    The result does not depend on the scale of `factors`.
    """
    if factors is None or factors.min() == factors.max():
        return counts
    factors = factors / factors.max()
    weights = factors if counts is None else factors * counts
    return np.asarray(weights * (weights.sum() / (weights * factors).sum()))


def _check_weights(name: str, weights: Any) -> Array:
    try:
        numbers = as_array(weights).astype(np.float64)
    except TypeError, ValueError:
        raise ValueError(f"{name} must hold numbers, not {weights!r:.60}") from None
    if len(invalid := numbers[~(np.isfinite(numbers) & (numbers >= 0))]):
        raise ValueError(f"{name} must be finite and not negative, but contains {invalid[0]}")
    if not numbers.any():
        raise ValueError(f"{name} is zero for every row; at least one weight must be non-zero")
    return numbers


def check_row_weights(name: str, weights: Any, rows: int) -> Array | None:
    if weights is None:
        return None
    numbers = _check_weights(name, weights)
    if numbers.shape not in ((), (rows,)):
        raise ValueError(f"X has {rows:,} rows but {name} has the shape {numbers.shape}")
    return np.broadcast_to(numbers, rows)


@dataclass(frozen=True)
class RowSelection:
    """The rows with a positive weight. `indices` is None if that is every row."""

    total_count: int
    indices: Array | None = None
    weights: Array | None = None  # for ranking: the scaled product of the next two
    frequencies: Array | None = None  # the number of observations in each row
    sample_weights: Array | None = None  # None if all are equal
    zero_weight_count: int = 0

    @classmethod
    def from_weights(cls, total: int, sample_weight: Any, frequencies: Any = None) -> RowSelection:
        relative = check_row_weights("sample_weight", sample_weight, total)
        counts = check_row_weights("frequencies", frequencies, total)
        if counts is not None and not are_integers(counts):
            raise ValueError(
                "frequencies must be integers; pass fractions as sample_weight"
                f" (got {counts[counts != np.floor(counts)][0]})"
            )
        rows = cls(total, frequencies=counts, sample_weights=relative)
        is_positive = [weights > 0 for weights in (relative, counts) if weights is not None]
        if not is_positive or (is_used := is_positive[0] & is_positive[-1]).all():
            return rows._select(None)
        if not is_used.any():
            raise ValueError("no row has both a sample_weight and a frequency above zero")
        return replace(rows, zero_weight_count=int((~is_used).sum()))._select(
            np.flatnonzero(is_used)
        )

    def _select(self, selected: Array | None) -> RowSelection:
        indices, counts, relative = self.indices, self.frequencies, self.sample_weights
        if selected is not None:
            indices = selected if indices is None else indices[selected]
            counts, relative = (w if w is None else w[selected] for w in (counts, relative))
        if relative is not None and relative.min() == relative.max():
            relative = None
        weights = _scale_to_effective_size(
            relative, None if counts is None or counts.max() == 1 else counts
        )
        return replace(
            self, indices=indices, weights=weights, frequencies=counts, sample_weights=relative
        )

    def expand_frequencies(self) -> RowSelection:
        """Repeat each row by its frequency, so that a permutation acts on single observations."""
        if self.frequencies is None:
            return self
        if self.frequencies.sum() > max(_MAX_EXPANDED_ROWS, self.count):
            raise ValueError(
                f"n_permutations permutes single rows, and the frequencies sum to "
                f"{self.frequencies.sum():,.0f}; the limit is {_MAX_EXPANDED_ROWS:,}"
            )
        repeats = np.repeat(np.arange(self.count), self.frequencies.astype(np.intp))
        return replace(self, frequencies=np.ones(self.count))._select(repeats)

    @property
    def count(self) -> int:
        return self.total_count if self.indices is None else len(self.indices)

    def take(self, values: Array) -> Array:
        return values if self.indices is None else values[self.indices]


def apply_class_weights(
    class_weight: Any, classes: Array, index: Array, weights: Array | None
) -> Array | None:
    """Multiply the row `weights` by `class_weight`. `index` is each row's index in `classes`."""
    if class_weight is None:
        return weights
    if isinstance(class_weight, str) and class_weight == "balanced":
        sizes = np.bincount(index, weights)
        factors = np.divide(sizes.mean(), sizes, out=np.zeros(len(sizes)), where=sizes > 0)
    elif isinstance(class_weight, Mapping):
        labels = classes.tolist()
        # A fold may lack a class, so an unknown key is an error only if a class has no key.
        unknown = [label for label in class_weight if label not in labels]
        if unknown and any(label not in class_weight for label in labels):
            raise ValueError(f"class_weight names {unknown[0]!r}, which is not a class of y")
        factors = _check_weights("class_weight", [class_weight.get(label, 1) for label in labels])
    else:
        raise ValueError(f"class_weight must be 'balanced' or a dict, not {class_weight!r}")
    if np.count_nonzero(factors) < 2:
        raise ValueError(f"class_weight={class_weight!r} gives only one class a positive weight")
    return _scale_to_effective_size(factors[index], weights)
