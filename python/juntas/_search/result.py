"""The result of a search, and its stored form."""
# ruff: noqa: RUF009 (`_declare` returns a dataclass field)

from collections.abc import Hashable
from dataclasses import dataclass, field, fields
from math import inf
from typing import Any

import numpy as np
from numpy.typing import NDArray

from juntas._io import fields as f
from juntas._search import formatting
from juntas._search.options import CRITERIA
from juntas._utils.formatting import RankedResult, ResultTable

_NAMES = f.sequence(f.HASHABLE, tuple)
_COUNT = f.integer(0, inf)


def _declare(stored: f.Field, *, per_subset: bool = False) -> Any:
    """Declare a public attribute, whose name is also its stored key."""
    return field(metadata={"stored": stored, "per_subset": per_subset})


def _declare_per_subset(stored: f.Field) -> Any:
    return _declare(stored, per_subset=True)


@dataclass(frozen=True, eq=False, repr=False)
class SearchResult(RankedResult):
    """The best subsets of k columns, best first. Ties go to the smallest column positions.

    Attributes
    ----------
    subsets, names : list of tuple
        Ascending column positions, and their names. An array's columns are ``x0``, ``x1``, etc.
    scores, gains : ndarray of float
        The criterion's value, and its improvement over the best k - 1 of the subset's columns.
    p_values : ndarray of float, or None
        With ``n_permutations``: the max-T permutation p-value of each subset.
    errors : ndarray of int, or None for a numeric target
        The number of rows outside their cell's largest class. Frequencies count; weights do not.
    rows_used : ndarray of int
        The number of rows scored, which is below ``n_rows`` with ``missing="omit"``.
    evidence : ndarray of float
        The log Bayes factor minus the log of the number of subsets.
    beats_chance, needs_all : ndarray of bool
        Whether `evidence` is at least ln 20, and whether dropping any column lowers it by ln 20.
    interacts : ndarray of bool, or None
        Whether the test of :func:`interactions`, with no baseline, is significant. None for one
        column, more than two classes, or more than 256 cells.
    owes_to_missing : ndarray of bool
        Whether most of the evidence, or of one column's, comes from the pattern of missing values.
    spread_only : ndarray of bool
        Whether the subset changes the variance of a numeric target, but not significantly its mean.
    criterion, rank_by, missing, target_type, min_distance, max_levels, n_bins
        The options that applied, with ``"auto"`` resolved.
    min_rows : int
        With ``missing="omit"``: the minimum number of complete rows of a listed subset.
    optimal : bool
        False if ``max_time`` expired, or ``k="auto"`` selected a subset beyond ``max_k``.
    coverage : float
        The fraction of the subsets that were ranked. With ``k="auto"``, the minimum over all k.
    noise_ruled_out : float or None
        After a timeout: a parity of k binary columns with at most this error rate would have been
        found with probability 99%. None if the search finished, or if no rate can be guaranteed.
    device : str
        Where the subsets of this size were ranked: ``"cpu"``, ``"cuda:N"``, or a list of several.
    is_cut_short : bool
        Whether ``max_time`` expired before all ``top`` subsets were listed.
    n_permutations, unfinished_permutations : int
        The number of permutations that finished, and of those that ``max_time`` prevented.
    max_k : int or None
        With ``k="auto"``: the largest k that was searched exhaustively.
    exact_fits : list of tuple
        With ``k="auto"``: the names of the smallest subsets that make no error, unless the
        selected subset is the only one.
    n_rows, n_subsets : int
        The number of rows used, and of subsets of this size.
    target : name or None
        The name of ``y``, if it is a series.
    is_type_guessed, is_constant : bool
        Whether `target_type` was inferred from the frequencies of an integer target, and whether
        the target has a single value, which only :func:`search_many` accepts.
    classes, baseline_errors : ndarray and int, or None for a numeric target
        The classes in ascending order, and the number of rows outside the largest class.
    weightless_rows, copied_rows : int
        The number of rows with zero weight, and of duplicate rows, which add no evidence.
    wild_rows, wild_values, wild_places
        Under ``rank_bic``: the positions of the target's outliers, most extreme first, and the
        values and location strings of the first five. A saved model stores none of them.
    included, identifiers, binned, pooled : tuple
        The names of the columns that were forced in, dropped, binned, or had rare values pooled.
    """

    subsets: list[tuple[int, ...]] = _declare_per_subset(f.sequence(f.sequence(f.integer(), tuple)))
    names: list[tuple[Hashable, ...]] = _declare_per_subset(f.sequence(_NAMES))
    scores: NDArray[np.float64] = _declare_per_subset(f.array("f"))
    gains: NDArray[np.float64] = _declare_per_subset(f.array("f"))
    p_values: NDArray[np.float64] | None = _declare_per_subset(f.array("f").allow_none())
    errors: NDArray[np.int64] | None = _declare_per_subset(f.array("i").allow_none())
    rows_used: NDArray[np.int64] = _declare_per_subset(f.array("i"))
    evidence: NDArray[np.float64] = _declare_per_subset(f.array("f"))
    beats_chance: NDArray[np.bool_] = _declare_per_subset(f.array("b"))
    needs_all: NDArray[np.bool_] = _declare_per_subset(f.array("b"))
    owes_to_missing: NDArray[np.bool_] = _declare_per_subset(f.array("b"))
    spread_only: NDArray[np.bool_] = _declare_per_subset(f.array("b").allow_unset())
    interacts: NDArray[Any] | None = _declare_per_subset(
        f.array("b").allow_none().with_default(None)
    )
    criterion: str = _declare(f.choice(*CRITERIA))
    rank_by: str = _declare(f.choice("score", "gain"))
    missing: str = _declare(f.choice("level", "omit"))
    min_distance: int = _declare(_COUNT)
    min_rows: int = _declare(_COUNT.with_default(0))
    max_levels: int = _declare(f.integer(2, 255))
    n_bins: int = _declare(f.integer(2, 255))
    optimal: bool = _declare(f.BOOLEAN)
    coverage: float = _declare(f.FINITE_FLOAT)
    noise_ruled_out: float | None = _declare(f.FINITE_FLOAT.allow_none().with_default(None))
    device: str = _declare(f.STRING.with_default("cpu"))
    is_cut_short: bool = _declare(f.BOOLEAN.with_default(False))
    n_permutations: int = _declare(_COUNT)
    unfinished_permutations: int = _declare(_COUNT)
    max_k: int | None = _declare(f.integer().allow_none())
    exact_fits: list[tuple[Hashable, ...]] = _declare(f.sequence(_NAMES).with_default([]))
    n_rows: int = _declare(f.integer(1, 2**63))
    n_subsets: int = _declare(_COUNT)
    target: Hashable = _declare(f.HASHABLE.with_default(None))
    target_type: str = _declare(f.choice("classes", "numeric"))
    is_type_guessed: bool = _declare(f.BOOLEAN.with_default(False))
    is_constant: bool = _declare(f.BOOLEAN.with_default(False))
    classes: NDArray[Any] | None = _declare(f.VALUES.allow_none())
    baseline_errors: int | None = _declare(f.integer(0, 2**63).allow_none())
    weightless_rows: int = _declare(_COUNT)
    copied_rows: int = _declare(_COUNT.with_default(0))
    wild_rows: NDArray[np.intp] = _declare(f.array("i").allow_unset())
    wild_values: NDArray[np.float64] = _declare(f.array("f").allow_unset())
    wild_places: tuple[str, ...] = _declare(f.sequence(f.STRING, tuple).allow_unset())
    included: tuple[Hashable, ...] = _declare(_NAMES)
    identifiers: tuple[Hashable, ...] = _declare(_NAMES)
    binned: tuple[Hashable, ...] = _declare(_NAMES)
    pooled: tuple[Hashable, ...] = _declare(_NAMES)

    def __len__(self) -> int:
        return len(self.subsets)

    @property
    def k(self) -> int:
        return len(self.subsets[0])

    @property
    def verdict(self) -> str:
        """The conclusion about the first subset, as sentences."""
        return formatting.format_verdict(self)

    @property
    def notes(self) -> list[str]:
        """Sentences on how the input was transformed, and on the limits of the result."""
        return formatting.format_notes(self)

    def _format_summary(self) -> list[str]:
        return formatting.format_summary(self)

    def _build_table(self) -> ResultTable:
        return ResultTable(self.names, formatting.get_statistics(self))

    def _build_display_table(self, max_rows: int, *, is_html: bool) -> ResultTable:
        return formatting.build_display_table(self, max_rows, is_html)


_NO_OUTLIERS = {"wild_rows": np.empty(0, np.intp), "wild_values": np.empty(0), "wild_places": ()}


def _set_absent_attributes(result: SearchResult) -> None:
    for name, default in (_NO_OUTLIERS | {"spread_only": np.zeros(len(result), bool)}).items():
        vars(result).setdefault(name, default)


PER_SUBSET = [each.name for each in fields(SearchResult) if each.metadata["per_subset"]]
_STORED = {each.name: each.metadata["stored"] for each in fields(SearchResult)}
RESULT_FIELD = f.record(SearchResult, _STORED, _set_absent_attributes)
# Models are shared with other people, so they omit the targets of individual rows.
_STORED_IN_MODEL = {key: each for key, each in _STORED.items() if key not in _NO_OUTLIERS}
MODEL_RESULT_FIELD = f.record(SearchResult, _STORED_IN_MODEL, _set_absent_attributes)
