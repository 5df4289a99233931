"""The plots of an interaction test."""

from graphlib import TopologicalSorter
from itertools import combinations
from math import log10
from typing import Any

import numpy as np
from scipy.special import betaincinv, logit

from juntas._data.level_labels import format_label, format_value
from juntas._interactions.result import InteractionResult
from juntas.plot._canvas import (
    COLORS,
    FONT_SIZE,
    GRAY,
    LIGHT_GRAY,
    TEXT_COLOR,
    Canvas,
    TooManyCellsError,
)

_MAX_LINES = 32
_MAX_TICK_CHARACTERS = 55
_MARKERS = "os^D"
_Z_95 = 1.96


def draw_cell_means(canvas: Canvas, result: InteractionResult) -> Any:
    """Plot the last column on the x-axis, with a line for each cell of the other columns."""
    cells = result.cells()
    *others, x_labels = (cells.index.get_level_values(i).map(format_label) for i in range(result.k))
    lines = [", ".join(labels) for labels in zip(*others, strict=True)]
    line_names, levels = list(dict.fromkeys(lines)), _sort_levels(list(x_labels), lines)
    if len(line_names) > _MAX_LINES:
        raise TooManyCellsError(f"{len(line_names):,} lines exceed the limit of {_MAX_LINES}")
    rows, means, errors = cells.to_numpy().T
    if result.classes is not None:
        # A pseudocount of 0.5 for each class keeps the log odds of a pure cell finite.
        means = (means * rows + 0.5) / (rows + 1)
        means, errors = logit(means), ((rows + 1) * means * (1 - means)) ** -0.5

    ax, handles = canvas.create_axes(5.5, 3.6 + 0.18 * len(line_names) / 3), []
    x_values = np.array([levels.index(level) for level in x_labels])
    for index, line in enumerate(line_names):
        indices = np.flatnonzero(np.array(lines) == line)
        shift = 0.25 * (index / max(1, len(line_names) - 1) - 0.5)
        color, marker = COLORS[index % len(COLORS)], _MARKERS[index // len(COLORS)]
        points = x_values[indices] + shift, means[indices], _Z_95 * errors[indices]
        handles.append(ax.errorbar(*points, color=color, marker=marker, elinewidth=0.7).lines[0])
    *other_names, name = canvas.format_labels(result.names[0])
    (target,) = canvas.format_labels(["the target" if result.target is None else result.target])
    y_label = f"mean of {target}"
    if result.classes is not None:
        (label,) = canvas.format_labels([format_value(result.classes[1])])
        y_label = f"log odds that {target} is {label}"
    ticks = canvas.format_labels(levels, 26)
    is_crowded = len(ticks) * max(map(len, ticks), default=0) > _MAX_TICK_CHARACTERS
    rotation = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    ax.set_xticks(range(len(levels)), ticks, **rotation)
    ax.set(xlabel=name, ylabel=f"{y_label}, with 95% intervals")
    ax.grid(axis="y", color=LIGHT_GRAY, linewidth=0.6)
    title = {"title": ", ".join(other_names), "title_fontsize": FONT_SIZE}
    canvas.add_legend(handles, canvas.format_labels(line_names), **title)
    return canvas.finalize()


def _sort_levels(levels: list[str], lines: list[str]) -> list[str]:
    """Merge the ascending levels of the lines, each of which may omit some."""
    order = TopologicalSorter[str]({level: [] for level in levels})
    for i in range(1, len(levels)):
        if lines[i] == lines[i - 1]:
            order.add(levels[i], levels[i - 1])
    return list(order.static_order())


def draw_qq(canvas: Canvas, result: InteractionResult) -> Any:
    if result.inflation is None:
        raise ValueError("result.inflation is None: a test of given subsets has no random sample")
    count = len(result.sampled_p_values)
    ranks = np.arange(1, count + 1)
    low, expected, high = (
        -np.log10(betaincinv(ranks, count + 1 - ranks, quantile))
        for quantile in (0.975, 0.5, 0.025)
    )
    ax = canvas.create_axes(4.4, 4.2)
    band = ax.fill_between(expected, low, high, color=LIGHT_GRAY, linewidth=0)
    # The listed subsets are the tail of all the subsets, in which each precedes its proxies.
    sizes = 1 + np.array(result.figures["proxies"], int)
    tail = -np.log10((sizes.cumsum() - sizes + 0.5) / result.n_subsets)
    ax.plot(*[[0, max([expected[0], *tail])]] * 2, color=TEXT_COLOR, linewidth=1)
    tail_dots = ax.scatter(tail, -result.log10_p_values, s=14, color=COLORS[1], zorder=4)
    observed = -np.log10(result.sampled_p_values.clip(min=1e-300))
    dots = ax.scatter(expected, observed, s=8, color=COLORS[0], zorder=3)
    ax.set(xlabel="expected -log10 p", ylabel="observed -log10 p")
    labels = [f"{count:,} random subsets; inflation factor {result.inflation:.2f}", "95% band"]
    canvas.add_legend([tail_dots, dots, band], ["listed subsets", *labels], ncols=1)
    return canvas.finalize()


def draw_pairs(canvas: Canvas, result: InteractionResult, top: int) -> Any:
    """Plot each subset at the column positions of all its pairs."""
    if result.k == 1:
        raise ValueError("a test against an exposure has no pairs; use plot.manhattan")
    ax = canvas.create_axes(5.4, 5.4)
    max_log10_p = -min([*result.log10_p_values, log10(result.threshold), -1])
    for rank in reversed(range(min(top, len(result)))):
        is_significant = result.significant[rank]
        size = 12 - 110 * result.log10_p_values[rank] / max_log10_p
        pairs = list(combinations(result.subsets[rank], 2))
        ax.scatter(
            *np.transpose(pairs), s=size, color=COLORS[1] if is_significant else GRAY, zorder=3
        )
        if is_significant and rank < 10:
            text = ", ".join(canvas.format_labels(result.names[rank], 16))
            ax.annotate(text, pairs[0], (7, 3), textcoords="offset points", size=FONT_SIZE - 1)
    limits = -0.02 * result.n_columns - 0.5, 1.02 * result.n_columns
    ax.plot(limits, limits, color=LIGHT_GRAY, linewidth=1)
    ax.set(xlim=limits, ylim=limits, aspect="equal")
    unit = "column"
    if result.chromosomes:
        unit, (names, starts) = "chromosome", zip(*result.chromosomes, strict=True)
        centers = np.convolve([*starts, result.n_columns], [0.5, 0.5], "valid")
        for axis in (ax.xaxis, ax.yaxis):
            axis.set_ticks(centers, canvas.format_labels(names, 6), size=FONT_SIZE - 2)
            axis.set_ticks(np.array(starts) - 0.5, minor=True)
        ax.tick_params(which="both", length=0)
        ax.grid(which="minor", color=LIGHT_GRAY, linewidth=0.6)
    ax.set(xlabel=f"first {unit}", ylabel=f"second {unit}")
    canvas.add_legend([COLORS[1], GRAY], ["significant", "not significant"])
    return canvas.finalize()


def draw_manhattan(canvas: Canvas, result: InteractionResult) -> Any:
    ax, heights, indices = canvas.create_axes(8, 3.4), -result.log10_p_values, range(len(result))
    names, starts = zip(*result.chromosomes or [("", 0)], strict=True)
    color_indices = np.where(result.significant, 2, np.searchsorted(starts, indices, "right") % 2)
    for index, color in enumerate([GRAY, COLORS[0], COLORS[1]]):
        (shown,) = np.nonzero(color_indices == index)
        ax.scatter(shown, heights[shown], 8, color, linewidths=0, rasterized=len(shown) > 5000)
    line = ax.axhline(-log10(result.threshold), color=TEXT_COLOR, linewidth=0.8, linestyle="--")
    if result.significant.any():
        (text,) = canvas.format_labels(result.names[best := np.nanargmax(heights)])
        ax.annotate(
            text, (best, heights[best]), (5, -3), textcoords="offset points", size=FONT_SIZE
        )
    if result.chromosomes:
        centers = np.convolve([*starts, len(result)], [0.5, 0.5], "valid")
        ax.set_xticks(centers, canvas.format_labels(names, 6), size=FONT_SIZE - 2)
    unit = "chromosome" if result.chromosomes else "column"
    ax.set(xlabel=unit, ylabel="-log10 p of the interaction", xmargin=0.01, ylim=(0, None))
    canvas.add_legend([COLORS[1], line], ["significant", "family-wise 5%"])
    return canvas.finalize()
