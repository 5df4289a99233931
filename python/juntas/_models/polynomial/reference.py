"""Reparameterises a polynomial as the effects of changes from a reference row."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from juntas import _core
from juntas._data.encoding import annotate_column_errors
from juntas._models.polynomial.encoding import CodedColumn, CodedRows, Coding
from juntas._models.polynomial.monomials import Factor, format_level, list_factors
from juntas._utils import Array


class ReferenceCoding:
    """Variables that are 0 in the reference row. Each has the index of the one that it replaces."""

    def __init__(self, coding: Coding, reference: Any, conserved: list[CodedColumn]) -> None:
        """`reference` must match the `conserved` columns, which `coding` omits."""
        # Each old variable as a linear combination of the new ones, with -1 for the constant.
        self.expansions: list[dict[int, float]] = []
        self.factors: list[Factor] = list_factors(coding)
        self.names: list[str] = []
        self.indicator_levels: dict[int, int] = {}  # the other level of each sign, by position
        self.row = coding.make_placeholder_row()
        header, values = coding.make_header(), _read_row(coding, reference)
        sites = _parse_site_numbers(coding)
        for column in conserved:
            if column.position in values:
                with annotate_column_errors(header, column.position):
                    _find_level(column, values[column.position])
        levels, reals = [], []
        for column, indices in coding.iter_variable_ranges():
            name, site = str(coding.names[column.position]), sites.get(column.position)
            with annotate_column_errors(header, column.position):
                value = values[column.position]
                if column.kind == "real":
                    reals.append(self._add_real(column, indices, name, value))
                else:
                    levels.append(self._add_discrete(column, indices, name, site, value))
        self.row.levels[0], self.row.reals[0] = levels, reals

    def _add_real(self, column: CodedColumn, indices: range, name: str, value: Any) -> float:
        (start,) = column.encode(np.array([value], object))
        if np.isnan(start):
            raise ValueError(
                f"the reference has {value!r}; expected a number that is not an outlier"
            )
        if column.has_missing:
            self.expansions.append({indices[0]: 1})
            self.names.append(f"{name}=NA")
        self.expansions.append({-1: start, indices[-1]: 1 / column.scale})
        self.names.append(f"({name}-{value})".replace("--", "+"))
        return float(start)

    def _add_discrete(
        self, column: CodedColumn, indices: range, name: str, site: str | None, value: Any
    ) -> int:
        code, labels = _find_level(column, value), column.get_labels()
        if column.kind == "constant":
            code = int(column.encode(np.zeros(1))[0])
            self.expansions.append({-1: 2 * code - 1})
            self.names.append(name)
            return code
        new_labels = labels
        if column.kind == "sign":
            new_labels = [labels[1 - code]]
            self.indicator_levels[column.position] = 1 - code
            self.expansions.append({-1: 2 * code - 1, indices[0]: 2 - 4 * code})
            self.factors[indices[0]] = column.position, new_labels[0]
        else:
            complement = {-1: 1.0} | {v: -1.0 for v in indices if v != indices[code]}
            self.expansions.extend(complement if v == indices[code] else {v: 1} for v in indices)
        old = format_level(labels[code])
        for new_label in map(format_level, new_labels):
            is_residue = site is not None and old.isalpha() and labels[code] is not None
            self.names.append(
                f"{old}{site}{new_label}" if is_residue else f"{name}({old}>{new_label})"
            )
        return code

    def count_support(self, coding: Coding, rows: CodedRows, terms: Array, threads: int) -> Array:
        """Return the number of rows that have all of each term's changes."""
        present = CodedRows(rows.levels, np.where(np.isnan(rows.reals), np.nan, 1.0))
        design = _core.Design(
            coding.build_variables(present, threads, self.indicator_levels), terms
        )
        return design.transposed_times(np.ones((len(rows), 1)), threads)[:, 0].round().astype(int)


def _find_level(column: CodedColumn, value: Any) -> int:
    """Return the level of `value`. A letter may be in either case, and a digit may be a string."""
    assert column.levels is not None
    for candidate in (value, value.swapcase()) if isinstance(value, str) else (value,):
        (code,) = column.levels.encode(np.array([candidate], object)).tolist()
        if code < len(column.get_labels()):
            return int(code)
    if column.kind == "constant":
        raise ValueError(
            f"the reference has {value!r}, but every row has {column.get_labels()[0]!r}"
        )
    raise ValueError(f"the reference has {value!r}, but the levels are {column.get_labels()}")


def _read_row(coding: Coding, reference: Any) -> dict[int, Any]:
    """Return the reference's value for each column position."""
    if hasattr(reference, "columns") and len(reference) == 1:
        reference = {name: next(iter(reference[name])) for name in reference.columns}
    elif hasattr(reference, "to_dict") and set(reference.keys()) > set(coding.names):
        reference = {name: reference[name] for name in coding.names}
    elif hasattr(reference, "to_dict") and set(reference.keys()) <= set(coding.names):
        reference = reference.to_dict()
    if isinstance(reference, Mapping):
        positions = coding.make_header().find_columns("reference", list(reference))
        row = dict(zip(positions, reference.values(), strict=True))
        for column in coding.columns:
            if column.position not in row:
                raise ValueError(
                    f"reference is missing the column {coding.names[column.position]!r}"
                )
        return row
    values = list(reference) if isinstance(reference, str) else np.array(reference, object).ravel()
    if len(values) != len(coding.names):
        raise ValueError(
            f"reference must be one row of {len(coding.names):,} values, but has {len(values):,}"
        )
    return dict(enumerate(values))


def _parse_site_numbers(coding: Coding) -> dict[int, str]:
    """Return the numeric suffixes of names like 45 or "pos45", if no two columns share one."""
    matches = (re.fullmatch(r"(?:.*_|\D*?)((?<=_)-\d+|\d+)", str(name)) for name in coding.names)
    sites = {position: match[1] for position, match in enumerate(matches) if match}
    return sites if len(set(sites.values())) == len(sites) else {}
