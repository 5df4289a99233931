"""Formats the levels of a column in terms of its original values."""

from collections.abc import Hashable
from itertools import groupby

import numpy as np

from juntas._data.levels import Levels
from juntas._utils import Array
from juntas._utils.formatting import format_name


def format_value(value: object) -> str:
    """Format a value for a list. A float with an integer value is shown as an integer."""
    return (
        str(value).removesuffix(".0")
        if isinstance(value, float | np.floating)
        else format_name(value)
    )


def format_label(value: object) -> str:
    """Format a value that is shown by itself, so that a string needs no quotes."""
    return value if isinstance(value, str) else format_value(value)


def _format_range(edges: Array, first: int, last: int, name: str) -> str:
    above = f"{format_value(edges[first - 1])} < " if first > 0 else ""
    if last == len(edges):
        return f"{name} > {format_value(edges[first - 1])}" if first else f"{name} is not missing"
    return f"{above}{name} <= {format_value(edges[last])}"


def _format_edges(edges: Array, digits: int | None) -> list[str]:
    if digits is not None and edges.dtype.kind == "f":
        for precision in range(digits, 17):
            if len(set(strings := [f"{edge:.{precision}g}" for edge in edges])) == len(edges):
                return [format_value(float(text)) for text in strings]
    return [format_value(edge) for edge in edges]


def format_levels(levels: Levels, digits: int | None = None) -> list[object]:
    """Return a label for each level: its only value, a range, "(other)" or "(missing)".

    Bin edges are rounded to `digits` significant digits, or to more if needed to stay distinct.
    """
    labels: list[object]
    if levels.edges is not None:
        edges = ["-inf", *_format_edges(levels.edges, digits), "inf"]
        labels = [f"({edges[i]}, {edges[i + 1]}]" for i in range(levels.missing_level)]
    else:
        labels = [
            values[0] if len(values) == 1 else "(other)" for values in levels.get_level_values()
        ]
    return [*labels, "(missing)"] if levels.has_missing else labels


def format_condition(column: Hashable, levels: Levels, selected: list[int]) -> str:
    """Format the condition that `column` is at one of the ascending levels in `selected`."""
    name = format_name(column)
    if levels.edges is not None:
        ranges = [level for level in selected if level != levels.missing_level]
        runs = (
            [level for _, level in run]
            for _, run in groupby(enumerate(ranges), lambda p: p[1] - p[0])
        )
        clauses = [_format_range(levels.edges, run[0], run[-1], name) for run in runs]
        if len(ranges) < len(selected):
            clauses.append(f"{name} is missing")
        return clauses[0] if len(clauses) == 1 else f"({' or '.join(clauses)})"
    negated = 2 * len(selected) > levels.count
    labels = format_levels(levels)
    strings = [
        format_value(label) for level, label in enumerate(labels) if (level in selected) != negated
    ]
    if len(strings) == 1:
        return f"{name} {'!=' if negated else '='} {strings[0]}"
    return f"{name} {'not in' if negated else 'in'} {{{', '.join(strings)}}}"
