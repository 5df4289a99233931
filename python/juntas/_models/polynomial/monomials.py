"""Monomials in the user's notation, and in the core's array layout.

*Terms* are an int32 array with a row of variable indices for each monomial, padded with -1.
"""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain, groupby, product
from math import prod
from typing import Any

import numpy as np

from juntas import _core
from juntas._data.table import Table
from juntas._models.polynomial.encoding import CodedColumn, Coding, encode_signs
from juntas._utils import Array
from juntas._utils.validation import check_integer

# A column's position, or that and one of its levels.
Factor = int | tuple[int, Any]
Monomial = tuple[Factor, ...]


def as_terms(monomials: Sequence[Sequence[int]]) -> Array:
    terms = np.full((len(monomials), max([1, *map(len, monomials)])), -1, np.int32)
    for row, monomial in zip(terms, monomials, strict=True):
        row[: len(monomial)] = sorted(monomial)
    return terms


def stack_terms(*arrays: Array) -> Array:
    width = max(array.shape[1] for array in arrays)
    return np.vstack(
        [np.pad(p, ((0, 0), (0, width - p.shape[1])), constant_values=-1) for p in arrays]
    )


def get_degrees(terms: Array) -> Array:
    return np.asarray(np.count_nonzero(terms >= 0, axis=1))


def limit_degree(terms: Array, degree: int) -> Array:
    """Return the constant, and the other terms that have at most `degree` factors."""
    degrees = get_degrees(terms)
    return stack_terms(as_terms([()]), terms[(degrees > 0) & (degrees <= degree)])


def sort_in_paper_order(terms: Array) -> Array:
    """Sort by the last factor, then by the previous one: (), (0,), (1,), (0, 1), (2,), (0, 2)..."""
    return terms[np.lexsort(np.sort(terms, axis=1).T)]


def list_factors(coding: Coding) -> list[Factor]:
    """Return each variable in the user's notation."""
    factors: list[Factor] = []
    for column in coding.columns:
        if column.kind in ("indicators", "real"):
            factors += [(column.position, label) for label in column.get_labels()]
        if column.kind != "indicators":
            factors.append(column.position)
    return factors


def as_monomials(coding: Coding, terms: Array) -> list[Monomial]:
    factors = list_factors(coding)
    return [tuple(factors[v] for v in term if v >= 0) for term in terms.tolist()]


def format_level(level: Any) -> str:
    return "NA" if level is None else str(level)


def list_factor_names(coding: Coding, names: Sequence[Hashable]) -> list[str]:
    return [
        str(names[f]) if isinstance(f, int) else f"{names[f[0]]}={format_level(f[1])}"
        for f in list_factors(coding)
    ]


def format_terms(terms: Array, names: Sequence[str]) -> list[str]:
    """Return names like "a:b=red:c^2", given the name of each variable. The constant is "1"."""

    def format_term(term: list[int]) -> str:
        powers = [(v, len(list(run))) for v, run in groupby(term) if v >= 0]
        return ":".join(names[v] + (f"^{power}" if power > 1 else "") for v, power in powers) or "1"

    return [format_term(term) for term in terms.tolist()]


def parse_monomials(monomials: Any, coding: Coding, budget: _core.MemoryBudget) -> Array:
    """Convert the user's monomials to terms. A categorical column expands to each of its levels."""
    if not _is_collection(monomials) or not (monomials := list(monomials)):
        raise ValueError(
            f"monomials={monomials!r} must be a list of tuples of columns, such as [(), (0, 3)]"
        )
    table = coding.make_header()
    ranges = {
        column.position: (column, indices) for column, indices in coding.iter_variable_ranges()
    }
    choices = []
    for monomial in monomials:
        if not _is_collection(monomial):
            raise ValueError(f"each monomial must be a tuple of columns, not {monomial!r}")
        factors = [_parse_factor(factor, ranges, table) for factor in monomial]
        for column, _ in factors:
            uses = [variables for other, variables in factors if other is column]
            is_power = column.kind == "real" and set(uses) == {ranges[column.position][1][-1:]}
            if len(uses) > 1 and not is_power:
                raise ValueError(
                    f"the monomial {monomial!r} repeats the column "
                    f"{table.names[column.position]!r}; only a real-valued column has powers"
                )
        choices.append([variables for _, variables in factors])
    count = sum(prod(map(len, choice)) for choice in choices)
    budget.require_terms(count, max(map(len, choices)), 1, "pass fewer monomials")
    return as_terms([term for choice in choices for term in product(*choice)])


def _is_collection(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


def _parse_factor(
    factor: Any, ranges: dict[int, tuple[CodedColumn, range]], table: Table
) -> tuple[CodedColumn, range]:
    has_level = isinstance(factor, tuple | list) and len(factor) == 2
    (position,) = table.find_columns("monomials", [factor[0] if has_level else factor])
    name = table.names[position]
    if position not in ranges:
        raise ValueError(f"monomials names {name!r}, an identifier; list it in numeric= to use it")
    column, indices = ranges[position]
    if not has_level:
        return column, indices[-1:] if column.kind == "real" else indices
    labels = column.get_labels() if column.kind in ("indicators", "real") else []
    if factor[1] not in labels:
        advice = f"its levels are {labels}" if labels else "name that column without a level"
        raise ValueError(f"monomials names the level {factor[1]!r} of {name!r}, but {advice}")
    index = labels.index(factor[1])
    return column, indices[index : index + 1]


def build_sign_variables(is_plus: Array) -> _core.Variables:
    coding, rows = encode_signs(is_plus)
    return coding.build_variables(rows, 0)


def build_sign_design(X: Any, monomials: Sequence[Sequence[int]]) -> _core.Design:
    """Return the design on an array of ±1, which is the setting of both papers."""
    X = np.asarray(X)
    if X.ndim != 2 or X.dtype.kind not in "if" or not (np.abs(X) == 1).all():
        raise ValueError(
            f"the rows must form a table of -1 and +1; got {X.dtype} of shape {X.shape}"
        )
    if len(monomials) == 0:
        raise ValueError("monomials is empty; expected at least one monomial")
    for column in chain.from_iterable(monomials):
        check_integer("a monomial's column", column, 0, X.shape[1] - 1)
    return _core.Design(build_sign_variables(X > 0), as_terms(monomials))


@dataclass(frozen=True)
class Basis:
    """Column j of `coefficients` expresses orthonormal function j in the `kept` terms."""

    kept: Array = field(default_factory=lambda: as_terms([]))
    dependent: Array = field(default_factory=lambda: as_terms([]))
    coefficients: Array = field(default_factory=lambda: np.empty((0, 0)))
