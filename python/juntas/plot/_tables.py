"""Plots of a sum of tables: one table, one row's contributions, and calibration."""

import re
from itertools import product
from typing import Any

import numpy as np

from juntas._data.level_labels import format_label
from juntas._data.levels import is_missing
from juntas._models.sum.estimators import JuntaSum
from juntas._models.sum.terms import Term
from juntas._utils import Array
from juntas.plot import _canvas
from juntas.plot._canvas import COLORS, FONT_SIZE, GRAY, TEXT_COLOR, Canvas, estimate_width

_MAX_ANNOTATED_CELLS, _MAX_TICKS, _MAX_BARS, _MAX_PANELS = 64, 32, 40, 12
_MAX_INTEGER_BARS = 8
_MONTH_STARTS = {"Jan": 1, "Mar": 61, "May": 122, "Jul": 183, "Sep": 245, "Nov": 306}


def draw_table(canvas: Canvas, model: JuntaSum, index: int, output: int | None = None) -> Any:
    """Draw one table. With many classes and no `output`, draw those with the largest effects."""
    term, names = model._terms[index], canvas.format_labels(model.names_[index], 40)
    order = np.argsort(-(term.row_counts @ np.abs(term.effects)), kind="stable").tolist()
    outputs = order[: len(COLORS)] if output is None else [output]
    classes = canvas.format_labels(map(format_label, getattr(model, "classes_", [])), 20)
    (measure,) = canvas.format_labels([f"effect on {model._format_output()}"], 50)
    # The times of day are omitted from the ends of date ranges.
    levels = [
        [re.sub(r"(?<=-\d\d) [\d:.]{8,}(?=[,\]])", "", format_label(level)) for level in each]
        for each in term.format_levels(model._columns)
    ]
    axis = term.axes[0]
    kind = axis.get_kind(model._columns[axis.position])
    is_discrete = kind == "whole" and len(axis.cuts) < _MAX_INTEGER_BARS and axis.feature == "value"
    if len(term.axes) > 1:
        measure = measure if len(order) == 1 else f"effect on the score of {classes[outputs[0]]}"
        _draw_heat_maps(canvas, term, names, levels, outputs[0], measure)
        return canvas.finalize()
    outputs.sort()
    if len(term.slopes) or (len(axis.cuts) and not is_discrete):
        handles = _draw_curves(canvas, term, kind, outputs)
        unit = " (seconds)" if kind == "durations" else ""
        suffix = "; dotted where it is missing" if axis.has_missing else ""
        canvas.ax.set(xlabel=names[0] + unit + suffix, ylabel=measure)
    else:
        handles = _draw_bars(canvas, term, levels[0], outputs, is_sorted=kind == "labels")
        suffix = f" ({_MAX_BARS} of {len(levels[0]):,})" if len(levels[0]) > _MAX_BARS else ""
        canvas.ax.set(xlabel=measure, ylabel=names[0] + suffix)
    if len(order) > 1:
        canvas.add_legend(handles, [classes[each] for each in outputs], ncols=4)
    return canvas.finalize()


def _draw_curves(canvas: Canvas, term: Term, kind: str, outputs: list[int]) -> list[Any]:
    """Draw each output with a band of two standard errors, over a histogram of the rows."""
    axis, has_slope = term.axes[0], term.lows < term.highs
    x = np.r_[axis.cuts, term.lows[has_slope], term.highs[has_slope]]
    margin = 0.1 * (np.ptp(x) or abs(x[0]) or 1)
    ends = term.density_edges[[0, -1]] if len(term.density) else [min(x) - margin, max(x) + margin]
    x = np.unique([*x, *np.nextafter(x, np.inf), *np.linspace(ends[0], ends[1], 100)])
    effects, errors = term.evaluate_curve(x)
    ax, scale = canvas.create_axes(5.6, 3), 86_400 if kind == "dates" else 1
    ax.axhline(0, color=GRAY, linewidth=0.8)
    handles = []
    for color, output in zip(COLORS, outputs, strict=False):
        y, radius = effects[:, output], 2 * errors[:, output]
        handles += ax.plot(x / scale, y, color=color)
        ax.fill_between(x / scale, y - radius, y + radius, color=color, alpha=0.18, linewidth=0)
        if axis.has_missing:
            ax.axhline(term.effects[-1, output], color=color, linestyle=":")
    if len(term.density):
        low, high = ax.get_ylim()
        ax.set_ylim(low - 0.16 * (high - low), high)
        heights, edges = 0.13 * term.density / term.density.max(), term.density_edges / scale
        ax.stairs(heights, edges, fill=True, color="0.8", transform=ax.get_xaxis_transform())
    if kind == "dates":
        dates = _canvas.import_matplotlib("dates")
        ax.xaxis.set_major_locator(locator := dates.AutoDateLocator(maxticks=8))
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
    elif axis.feature == "day_of_year":
        ax.set_xticks(list(_MONTH_STARTS.values()), list(_MONTH_STARTS))
    return handles


def _create_bar_axes(canvas: Canvas, labels: list[str]) -> Any:
    ax = canvas.create_axes(4.6 + estimate_width(labels), 1.2 + 0.22 * max(3, len(labels)))
    ax.grid(axis="x", color=_canvas.LIGHT_GRAY)
    ax.set_yticks(range(len(labels)), labels)
    ax.set_ylim(len(labels) - 0.4, -0.6)
    return ax


def _draw_bars(
    canvas: Canvas, term: Term, levels: list[str], outputs: list[int], is_sorted: bool
) -> list[Any]:
    """Draw the `_MAX_BARS` largest effects, with two standard errors."""
    cells = np.sort(np.argsort(-np.abs(term.effects[:, outputs]).max(axis=1))[:_MAX_BARS])
    if is_sorted:
        cells = cells[np.argsort(-term.effects[cells, outputs[0]], kind="stable")]
    ax = _create_bar_axes(canvas, canvas.format_labels(levels[cell] for cell in cells))
    ax.axvline(0, color=TEXT_COLOR, linewidth=0.8)
    handles, height = [], 0.8 / len(outputs)
    for index, (color, output) in enumerate(zip(COLORS, outputs, strict=False)):
        y = np.arange(len(cells)) - 0.4 + (index + 0.5) * height
        radii = 2 * term.errors[cells, output] if len(term.errors) else None
        style = {"color": color, "error_kw": {"ecolor": TEXT_COLOR, "elinewidth": 0.8}}
        handles.append(ax.barh(y, term.effects[cells, output], height, xerr=radii, **style))
    return handles


def _draw_heat_maps(
    canvas: Canvas, term: Term, names: list[str], levels: list[list[str]], output: int, measure: str
) -> None:
    """Draw a panel for each level of the shortest of three axes, and otherwise a single one.

    The first half of the other axes go down, and the rest across. Empty cells are blank.
    """
    levels, titles = [canvas.format_labels(each, 26) for each in levels], [""]
    grid: Any = np.ma.masked_where(term.row_counts == 0, term.effects[:, output])
    shortest = int(np.argmin(shape := [len(each) for each in levels]))
    if len(levels) == 3 and shape[shortest] <= _MAX_PANELS:
        grid, name = np.moveaxis(grid.reshape(shape), shortest, 0), names.pop(shortest)
        titles = [f"{name}\n{level}" for level in levels.pop(shortest)]
    half = (len(levels) + 1) // 2
    down, across = ([*map(" | ".join, product(*each))] for each in (levels[:half], levels[half:]))
    grid, limit = grid.reshape(-1, len(down), len(across)), float(np.abs(grid).max()) or 1.0
    panel_width = max(np.clip(0.45 * len(across), 2, 6) / len(grid) ** 0.5, estimate_width(titles))
    ax = canvas.create_axes(
        2.2 + estimate_width(down) + 1.1 * len(grid) * panel_width,
        1.5 + 0.6 * estimate_width(across) + min(7, max(1.6, 0.25 * len(down))),
    )
    panels, width = [ax], 1 / len(grid)
    if len(grid) > 1:
        ax.set_axis_off()
        panels = [ax.inset_axes((i * width, 0, 0.92 * width, 1)) for i in range(len(grid))]
    for panel, title, cells in zip(panels, titles, grid, strict=True):
        image = panel.imshow(cells, "RdBu_r", clim=(-limit, limit), aspect="auto")
        image.set_interpolation("none")
        panel.set_title(title, size=FONT_SIZE)
        panel.tick_params(color=GRAY, labelsize=FONT_SIZE, labelleft=panel is panels[0])
        step = -(-len(down) // _MAX_TICKS)
        panel.set_yticks(range(0, len(down), step), down[::step])
        step = -(-len(across) // max(2, int(6 * panel_width)))
        is_slanted = max(map(len, across)) > 4
        slant = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if is_slanted else {}
        panel.set_xticks(range(0, len(across), step), across[::step], **slant)
        panel.set_xlabel(" | ".join(names[half:]), size=FONT_SIZE)
        if grid.size <= _MAX_ANNOTATED_CELLS and panel_width >= 0.3 * len(across):
            for (row, column), effect in np.ma.ndenumerate(cells):
                color = "white" if abs(effect) > 0.6 * limit else TEXT_COLOR
                text = format(effect, ".0f" if 50 <= limit < 1e5 else ".2g")
                panel.text(column, row, text, ha="center", va="center", size=8, color=color)
    panels[0].set_ylabel(" | ".join(names[:half]), size=FONT_SIZE)
    bar = ax.figure.colorbar(image, cax=ax.inset_axes((1.03, 0, 0.03, 1)))
    bar.set_label(measure, size=FONT_SIZE)
    bar.ax.tick_params(labelsize=FONT_SIZE)


def _format_value(value: object) -> str:
    string = f"{value:.4g}" if isinstance(value, float) else format_label(value)
    return "(missing)" if is_missing(np.array(value)) else string.removesuffix(" 00:00:00")


def draw_waterfall(canvas: Canvas, model: JuntaSum, row: Any, top: int, output: int | None) -> Any:
    """Draw one `row` of `explain`, from the intercept to the sum."""
    by_output = [row[f"contribution{suffix}"] for suffix in model._list_output_suffixes()]
    output = int(np.argmax(np.sum(by_output, axis=1))) if output is None else output
    *effects, intercept = by_output[output]
    values = dict(zip(model.features_, map(_format_value, row.get("value", ())), strict=True))
    order, titles = np.argsort(-np.abs(effects), kind="stable"), by_output[output].index
    labels = [f"{titles[i]} = {', '.join(values[p] for p in model.subsets_[i])}" for i in order]
    steps = [effects[index] for index in order]
    if len(order) > top:
        labels[top:], steps[top:] = [f"{len(order) - top:,} other table(s)"], [sum(steps[top:])]
    ends = np.cumsum([intercept, *steps])
    labels = [f"intercept = {intercept:.4g}", *labels, f"sum = {ends[-1]:.4g}"]
    ax = _create_bar_axes(canvas, canvas.format_labels(labels, 50))
    ax.use_sticky_edges = False
    ax.margins(x=0.15)
    colors = [COLORS[int(step > 0)] for step in steps]
    bars = ax.barh(range(1, len(ends)), steps, 0.7, left=ends[:-1], color=colors)
    ax.bar_label(bars, [f"{step:+.3g}" for step in steps], padding=3, size=8)
    ax.vlines(ends, range(len(ends)), range(1, len(ends) + 1), color=GRAY, linewidth=0.8)
    ax.plot(ends[[0, -1]], [0, len(ends)], "o", color=TEXT_COLOR, markersize=4)
    measure = f"the score of {format_label(model.classes_[output])}" if len(by_output) > 1 else ""
    ax.set_xlabel(canvas.format_labels([measure or model._format_output()], 50)[0])
    return canvas.finalize()


def draw_calibration(canvas: Canvas, predicted: Array, observed: Array, weights: Array) -> Any:
    deciles = np.searchsorted(np.quantile(predicted, np.arange(1, 10) / 10), predicted)
    totals = np.bincount(deciles, weights)
    sums = np.array([np.bincount(deciles, weights * each) for each in (predicted, observed)])
    x, y = sums[:, totals > 0] / totals[totals > 0]
    ax = canvas.create_axes(3.8, 3.4)
    ax.axline((x[0], x[0]), slope=1, color=GRAY, linewidth=0.8)
    ax.plot(x, y, "o-", color=COLORS[0])
    ax.set(xlabel="predicted", ylabel="observed")
    return canvas.finalize()
