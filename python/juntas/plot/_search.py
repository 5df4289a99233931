"""Plots of ranked subsets: their evidence, their training error and their column graph."""

from collections.abc import Hashable, Sequence
from itertools import chain, combinations
from math import log
from typing import Any, NamedTuple

import numpy as np

from juntas import _core
from juntas._models.junta.estimators import JuntaClassifier
from juntas._models.junta.tables import CellTotals
from juntas._models.polynomial.spectrum import Spectrum
from juntas._search.options import CRITERIA
from juntas._search.result import SearchResult
from juntas.plot._canvas import (
    COLORS,
    FONT_SIZE,
    GRAY,
    LIGHT_GRAY,
    TEXT_COLOR,
    Canvas,
    estimate_width,
    wrap_labels,
)
from juntas.plot._inputs import Predictor
from juntas.plot._spectrum import select_coefficients

# Classes are imbalanced if the largest is this many times the smallest.
_IMBALANCE_RATIO = 2
SIGNIFICANCE_LABELS = {
    COLORS[1]: "beats chance, needs all its columns",
    COLORS[0]: "beats chance",
    GRAY: "no better than chance",
}
_EVIDENCE_THRESHOLD = log(20)
_MAX_LINE_LENGTH = 44
_MAX_NODES = 30
_WIDTH, _HEIGHT = 6.4, 3.3  # of the error plots, in inches


def get_significance_colors(result: SearchResult) -> list[str]:
    significant = np.where(result.needs_all, COLORS[1], COLORS[0])
    return list(np.where(result.beats_chance, significant, GRAY).tolist())


def _join_names(names: list[str]) -> str:
    lines = [names[0] if names else "(no columns)"]
    for name in names[1:]:
        if len(lines[-1]) + len(name) + 2 <= _MAX_LINE_LENGTH:
            lines[-1] += f", {name}"
        else:
            lines[-1] += ","
            lines.append(name)
    return "\n".join(lines)


def draw_scores(canvas: Canvas, result: SearchResult, top: int) -> Any:
    subsets, evidence = result.names[:top], result.evidence[:top]
    names = iter(canvas.format_labels(chain(*subsets), _MAX_LINE_LENGTH))
    labels = [_join_names([next(names) for _ in subset]) for subset in subsets]
    step = 0.12 + 0.15 * max(label.count("\n") + 1 for label in labels)
    ax = canvas.create_axes(6.2 + estimate_width(labels), 1.25 + max(0.8, step * len(labels)))

    rows, colors = np.arange(len(labels)), get_significance_colors(result)[:top]
    ax.hlines(rows, _EVIDENCE_THRESHOLD, evidence, colors=colors, linewidth=2)
    ax.scatter(evidence, rows, c=colors, s=45, zorder=3)
    line = ax.axvline(_EVIDENCE_THRESHOLD, color=TEXT_COLOR, linestyle="--", linewidth=1)
    ax.set_yticks(rows, labels)
    ax.set_ylim(len(labels) - 0.4, -0.6)
    ax.margins(x=0.06)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    ax.grid(axis="y", color=LIGHT_GRAY, linewidth=0.6)
    ax.set_xlabel(f"evidence: log odds that the subset matters, given {result.n_subsets:,} tried")

    score_format = CRITERIA[result.criterion].score_format
    texts = [format(score, score_format) for score in result.scores[:top]]
    if result.p_values is not None:
        texts = [f"{text}  (p={p:.2g})" for text, p in zip(texts, result.p_values, strict=False)]
    right = ax.secondary_yaxis("right")
    right.set_yticks(rows, texts)
    right.set_ylabel(result.criterion, size=FONT_SIZE, color=TEXT_COLOR)
    right.tick_params(length=0, labelsize=FONT_SIZE, labelcolor=TEXT_COLOR)
    right.spines["right"].set_visible(False)

    legend = {line: "chance level (odds of 20 to 1)"}
    legend |= {color: label for color, label in SIGNIFICANCE_LABELS.items() if color in colors}
    canvas.add_legend(legend, legend.values(), ncols=2)
    return canvas.finalize()


def _draw_lines(
    ax: Any, sizes: Sequence[int], lines: dict[str, list[float]], is_fraction: bool
) -> list[Any]:
    handles = []
    for values, color in zip(lines.values(), COLORS, strict=False):
        handles += ax.plot(sizes, values, "o-", color=color, clip_on=False, zorder=3)
    ax.set_xlim(min(sizes) - 0.5, max(sizes) + 0.5)
    ax.grid(axis="y", color=LIGHT_GRAY)
    if is_fraction:
        ax.set_ylim(0, 1.08 * max(map(max, lines.values())) or 1)
        ax.locator_params("y", nbins=6, steps=[1, 2, 5, 10])
        ax.yaxis.set_major_formatter(lambda fraction, _: f"{100 * fraction:.6g}%")
    return handles


def _compute_ablation(model: Predictor) -> tuple[list[int], dict[str, list[float]]]:
    """Return the order of the columns, and by measure the errors of the first 0, 1, ... k."""
    if not isinstance(model, JuntaClassifier):
        order, errors = _core.compute_mean_ablation(model._table)
        return order, {"variance unexplained": errors}
    counts, totals = CellTotals(model._table.cells.levels, model._counts), model._counts.sum(axis=0)
    order, errors, balanced_errors = _core.compute_class_ablation(counts)
    if totals.max() < _IMBALANCE_RATIO * totals[totals > 0].min():
        return order, {"rows wrong": errors}
    return order, {"rows wrong": errors, "with classes weighed alike": balanced_errors}


def draw_ablation(canvas: Canvas, model: Predictor) -> Any:
    order, errors = _compute_ablation(model)
    added = [model.result_.names[0][column] for column in order]
    names = [f"+ {name}" for name in canvas.format_labels(added, 40)]
    sizes = range(len(names) + 1)
    width = max(_WIDTH, min(1.5 * len(sizes), 9), 0.4 * len(sizes))
    wrapped = wrap_labels(names, (width - 0.8) / len(sizes) - 0.1, max_lines=4)
    label_height = estimate_width(names) / 2 if wrapped is None else 0.3
    ax = canvas.create_axes(width, _HEIGHT + label_height)
    handles = _draw_lines(ax, sizes, errors, is_fraction=True)
    if wrapped is None:
        labels = ["0", *(f"{name}: {k}" for k, name in enumerate(names, 1))]
        ax.set_xticks(sizes, labels, rotation=30, ha="right", rotation_mode="anchor")
    else:
        ax.set_xticks(sizes, ["0", *(f"{k}\n{name}" for k, name in enumerate(wrapped, 1))])
    ax.set_xlabel("k: columns of the best subset only, not a search of each size")
    ax.set_ylabel("training error")
    canvas.add_legend(handles, list(errors))
    return canvas.finalize()


def draw_search_errors(canvas: Canvas, results: list[SearchResult]) -> Any:
    if len(settings := {(result.criterion, result.n_rows) for result in results}) != 1:
        raise ValueError(f"results must share one criterion and n_rows, not {sorted(settings)}")
    first = results[0]
    points = {}
    if first.baseline_errors is not None:
        points[0] = first.baseline_errors / first.n_rows
    for result in results:
        errors, row_count = result.errors, max(1, result.rows_used[0])
        points[result.k] = result.scores[0] if errors is None else errors[0] / row_count
    sizes = sorted(points)
    ax = canvas.create_axes(_WIDTH, _HEIGHT)
    name = first.criterion if first.errors is None else "training error"
    _draw_lines(ax, sizes, {name: [points[k] for k in sizes]}, first.errors is not None)
    if reducible_sizes := [result.k for result in results if result.k and not result.needs_all[0]]:
        style = {"color": COLORS[0], "markerfacecolor": "white", "clip_on": False, "zorder": 4}
        markers = ax.plot(reducible_sizes, [points[k] for k in reducible_sizes], "o", **style)
        canvas.add_legend(markers, ["fewer columns may do as well"])
    ax.set_xticks(sizes)
    ax.set_xlabel(f"k: the best subset of each size, by {first.criterion}")
    ax.set_ylabel(name)
    return canvas.finalize()


class _Hyperedge(NamedTuple):
    names: dict[Any, Hashable]  # by node: a column position, or the name itself
    weight: float  # from 0 to 1
    color: str


def draw_result_network(canvas: Canvas, result: SearchResult, top: int) -> Any:
    evidence = np.where(result.beats_chance, result.evidence, 0)[:top].clip(min=0)
    weights, colors = evidence / (evidence.max() or 1), get_significance_colors(result)
    names = map(dict, map(zip, result.subsets, result.names, strict=True))
    hyperedges = list(map(_Hyperedge, names, weights, colors, strict=False))
    caption = "Lines join the columns of the top {} subsets. Width: evidence."
    return _draw_network(canvas, hyperedges, SIGNIFICANCE_LABELS, caption)


def draw_spectrum_network(canvas: Canvas, spectrum: Spectrum, top: int) -> Any:
    terms = spectrum.terms[select_coefficients(spectrum.terms).notna().all(axis=1)]
    terms = terms[np.array([len(set(columns)) > 1 for columns in terms["columns"]], bool)][:top]
    values = select_coefficients(terms).to_numpy()
    sizes = np.abs(values).max(axis=1)
    legend = {COLORS[1]: "positive coefficient", COLORS[0]: "negative coefficient"}
    if values.shape[1] > 1:
        legend = {COLORS[0]: "largest coefficient among the classes"}
    hyperedges = [
        _Hyperedge({c: c for c in columns}, size / sizes.max(), list(legend)[-int(value < 0)])
        for columns, size, value in zip(terms["columns"], sizes, values[:, 0], strict=True)
        if size > 0
    ]
    caption = "Lines join the columns of the top {} products. Width: size of the coefficient."
    return _draw_network(canvas, hyperedges, legend, caption)


def _draw_network(
    canvas: Canvas, hyperedges: list[_Hyperedge], legend: dict[str, str], caption: str
) -> Any:
    # Each node and each edge takes its style from the first hyperedge that contains it.
    nodes: dict[Hashable, _Hyperedge] = {}
    edges: dict[frozenset[Hashable], _Hyperedge] = {}
    drawn_colors = []
    for hyperedge in hyperedges:
        if nodes and len(nodes.keys() | hyperedge.names) > _MAX_NODES:
            break
        drawn_colors.append(hyperedge.color)
        for node in hyperedge.names:
            nodes.setdefault(node, hyperedge)
        for pair in combinations(hyperedge.names, 2):
            edges.setdefault(frozenset(pair), hyperedge)

    labels = canvas.format_labels(hyperedge.names[node] for node, hyperedge in nodes.items())
    radius = max(1.25, 0.085 * len(nodes))
    half_width = max(2.7, radius + estimate_width(labels) + 0.25)
    ax = canvas.create_axes(2 * half_width, 2 * radius + 1.15 if nodes else 0.8)
    ax.set_axis_off()
    if not nodes:
        ax.text(0.5, 0.5, "No interactions.", ha="center", color=TEXT_COLOR, transform=ax.transAxes)
        return canvas.finalize()
    ax.set(xlim=(-half_width, half_width), ylim=(-radius - 0.4, radius + 0.2), aspect="equal")

    # Space the nodes evenly in y, clockwise from the top, so that their labels do not overlap.
    right_count = (len(nodes) + 1) // 2
    heights = np.r_[_space_evenly(right_count), -_space_evenly(len(nodes) - right_count)]
    sides = np.where(np.arange(len(nodes)) < right_count, 1, -1)
    points = radius * np.c_[sides * np.sqrt(1 - heights**2), heights]
    coordinates = dict(zip(nodes, points, strict=True))

    from matplotlib.patches import PathPatch
    from matplotlib.path import Path

    for ends, (_, weight, color) in reversed(edges.items()):
        start, end = sorted(coordinates[node].tolist() for node in ends)
        control_point = 0.36 * np.add(start, end)
        curve = Path([start, control_point, end], [Path.MOVETO, Path.CURVE3, Path.CURVE3])
        ax.add_patch(PathPatch(curve, fill=False, alpha=0.8, ec=color, lw=0.8 + 3.2 * weight))
    colors = [TEXT_COLOR if edges and color != GRAY else color for *_, color in nodes.values()]
    ax.scatter(*points.T, s=80, c=colors, edgecolors="white", zorder=3)
    for (x, y), side, label in zip(points, sides, labels, strict=True):
        align = "left" if side > 0 else "right"
        ax.text(x + 0.13 * side, y, label, ha=align, va="center", size=FONT_SIZE)

    if not edges:
        caption = "Each subset has one column, so none are joined."
    caption = caption.format(len(drawn_colors))
    ax.text(0, -radius - 0.3, caption, ha="center", size=FONT_SIZE - 1, color=TEXT_COLOR)
    used = {color: label for color, label in legend.items() if color in drawn_colors}
    canvas.add_legend(used, used.values(), loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
    return canvas.finalize()


def _space_evenly(count: int) -> Any:
    return 1 - (2 * np.arange(count) + 1) / max(count, 1)
