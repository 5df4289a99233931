"""The cell grid of multifactor dimensionality reduction (MDR).

Coordinates and lengths are in inches, with the origin at the top left corner of the grid.
"""

from collections.abc import Sequence
from itertools import product
from math import ceil, prod
from typing import Any, NamedTuple

import numpy as np

from juntas._data.level_labels import format_label, format_levels
from juntas._models.junta.estimators import JuntaClassifier
from juntas._utils import Array
from juntas.plot._canvas import (
    COLORS,
    FONT_SIZE,
    GRAY,
    LIGHT_GRAY,
    TEXT_COLOR,
    Canvas,
    TooManyCellsError,
    estimate_width,
    import_matplotlib,
    wrap_labels,
)
from juntas.plot._inputs import Predictor

# Limits on the cells along one axis: to draw the grid at all, and to print numbers in it.
_MAX_CELLS, _MAX_DETAILED_CELLS = 100, 16
_MIN_WIDTH, _MAX_DETAILED_WIDTH, _MIN_CELL_SIZE = 4.4, 13, 0.2
_LINE_HEIGHT, _BLOCK_SPACING = 0.22, 0.12
_COUNT_FONT_SIZE, _DETAILED_OPACITY = 7.5, 0.2


class _Factor(NamedTuple):
    """One column of the subset."""

    name: str
    labels: list[str]  # of the levels that have rows
    indices: Array  # into `labels`, for each cell


def _count_cells(factors: list[_Factor]) -> int:
    return prod(len(factor.labels) for factor in factors)


class _Header:
    """The nested factors along the top or the left edge of the grid, outermost first."""

    def __init__(self, factors: list[_Factor], step: float, is_top: bool) -> None:
        self.factors, self.step, self.is_top = factors, step, is_top
        levels = np.array(list(product(*(range(len(f.labels)) for f in factors))))
        # Add spacing for each outer factor whose level changes.
        spacing = (np.diff(levels, axis=0) != 0)[:, :-1].sum(axis=1) * min(_BLOCK_SPACING, step / 2)
        self.starts = np.append([0], np.cumsum(step + spacing))
        self.size = float(self.starts[-1] + step)
        self.depth = sum(self._get_depth(tier) + _LINE_HEIGHT for tier in range(len(factors)))
        # The distance by which the longest column name extends past each end.
        name_width = estimate_width((f.name for f in factors), FONT_SIZE + 1)
        self.overhang = max(0, name_width - self.size) / 2

    def get_cell_starts(self, cell_count: int) -> Array:
        index = np.zeros(cell_count, np.intp)
        for factor in self.factors:
            index = index * len(factor.labels) + factor.indices
        return np.asarray(self.starts[index])

    def _wrap_labels(self, tier: int) -> list[str] | None:
        """Return labels that fit parallel to the edge, or None if they must be perpendicular."""
        if not self.is_top and tier == len(self.factors) - 1:
            return None
        width = self.step * _count_cells(self.factors[tier + 1 :])
        return wrap_labels(self.factors[tier].labels, width - 0.04, max_lines=3)

    def _get_depth(self, tier: int) -> float:
        if labels := self._wrap_labels(tier):
            return _LINE_HEIGHT + 0.15 * max(label.count("\n") for label in labels)
        return max(estimate_width(self.factors[tier].labels) + 0.1, _LINE_HEIGHT)

    def draw(self, ax: Any, scale: float) -> None:
        def add_text(center: float, offset: float, text: str, rotate: bool, **style: Any) -> None:
            if self.is_top:
                style |= {"ha": "center", "va": "bottom", "rotation": 90 if rotate else 0}
                ax.text(center, -offset - 0.04, text, **style)
            else:
                style |= {"ha": "right", "va": "center", "rotation": 0 if rotate else 90}
                ax.text(-offset - 0.05, center, text, ma="center", **style)

        offset, style = 0.0, {"size": FONT_SIZE * scale, "color": TEXT_COLOR}
        for tier, factor in reversed(list(enumerate(self.factors))):
            block_size, wrapped = _count_cells(self.factors[tier + 1 :]), self._wrap_labels(tier)
            for block, first in enumerate(range(0, len(self.starts), block_size)):
                ends = self.starts[first], self.starts[first + block_size - 1] + self.step
                label = (wrapped or factor.labels)[block % len(factor.labels)]
                add_text(sum(ends) / 2, offset, label, wrapped is None, **style)
                if block_size > 1:
                    line = (ends, [-offset - 0.01] * 2)
                    ax.plot(*(line if self.is_top else line[::-1]), color=GRAY, linewidth=0.8)
            offset += self._get_depth(tier)
            add_text(self.size / 2, offset - 0.02, factor.name, False, size=(FONT_SIZE + 1) * scale)
            offset += _LINE_HEIGHT


def _format_count(count: float) -> str:
    return f"{count:.0f}" if count >= 10 else f"{count:.2g}"


def _split_factors(canvas: Canvas, model: Predictor) -> tuple[list[_Factor], list[_Factor]]:
    """Return the horizontal and the vertical factors, balanced for a nearly square grid."""
    factors = []
    names = canvas.format_labels(model.result_.names[0], 44)
    for name, levels, column in zip(names, model._levels, model._table.cells.levels, strict=True):
        occupied, indices = np.unique(column, return_inverse=True)
        all_labels = format_levels(levels, digits=4)
        labels = [format_label(all_labels[level]) for level in occupied]
        factors.append(_Factor(name, canvas.format_labels(labels, 22), indices))
    axes: tuple[list[_Factor], list[_Factor]] = [], []
    for factor in sorted(factors, key=lambda factor: -len(factor.labels)):
        min(axes, key=_count_cells).insert(0, factor)
    return axes


class _Grid:
    """Empty cells with their headers, and space below them for a legend."""

    def __init__(
        self, canvas: Canvas, model: Predictor, min_cell_width: float, legend_size: Sequence[float]
    ) -> None:
        horizontal, vertical = _split_factors(canvas, model)
        rows, columns = _count_cells(vertical), _count_cells(horizontal)
        if (max_count := max(rows, columns)) > _MAX_CELLS:
            raise TooManyCellsError(
                f"a {rows:,} by {columns:,} grid is too large to draw; the limit is {_MAX_CELLS} "
                "cells along each axis"
            )
        self.is_detailed = (
            max_count <= _MAX_DETAILED_CELLS and columns * min_cell_width <= _MAX_DETAILED_WIDTH
        )
        self.width = self.height = max(_MIN_CELL_SIZE, min(0.5, 5 / max_count))
        if self.is_detailed:
            self.height = float(np.clip(3.6 / max_count, 0.62, 1.2))
            self.width = max(min_cell_width, 1.15 * self.height)
        top, left = _Header(horizontal, self.width, True), _Header(vertical, self.height, False)
        self.x, self.y = (header.get_cell_starts(len(model._table.cells)) for header in (top, left))

        x_range = [-max(left.depth, top.overhang) - 0.05, top.size + top.overhang + 0.05]
        padding = max(0, max(_MIN_WIDTH, legend_size[0]) - (x_range[1] - x_range[0]))
        x_range = [x_range[0] - padding / 2, x_range[1] + padding / 2]
        self.center = sum(x_range) / 2
        self.bottom = left.size + max(0.12, left.overhang)
        y_range = [self.bottom + legend_size[1], -max(top.depth, left.overhang) - 0.05]
        size = np.array([x_range[1] - x_range[0], y_range[0] - y_range[1]])
        is_new_figure = canvas.ax is None
        self.ax = ax = canvas.create_axes(*(size + 0.1))
        # On the caller's axes, scale the fonts with the grid.
        self.scale = 1 if is_new_figure else min(1.3, *(ax.bbox.size / ax.figure.dpi / size))
        ax.set(xlim=x_range, ylim=y_range, aspect="equal")
        ax.set_axis_off()
        for header in (top, left):
            header.draw(ax, self.scale)
        x, y = (axis.ravel() for axis in np.meshgrid(top.starts, left.starts))
        self.draw_boxes(x, y, self.width, self.height, facecolors="white", edgecolors=LIGHT_GRAY)

    def draw_boxes(self, x: Any, y: Any, width: Any, height: Any, **style: Any) -> Any:
        style.setdefault("linewidths", 0.8)
        corners = [(x, y), (x + width, y), (x + width, y + height), (x, y + height)]
        shapes = np.array([np.broadcast_arrays(*corner) for corner in corners]).transpose(2, 0, 1)
        boxes = import_matplotlib("collections").PolyCollection(shapes, **style)
        return self.ax.add_collection(boxes, autolim=False)

    def fill_cells(self, **style: Any) -> Any:
        return self.draw_boxes(self.x, self.y, self.width, self.height, edgecolors="white", **style)

    def add_text(self, x: float, y: float, text: str, size: float, color: str = TEXT_COLOR) -> None:
        self.ax.text(x, y, text, size=size * self.scale, ha="center", color=color)


def draw_cells(canvas: Canvas, model: Predictor) -> Any:
    if isinstance(model, JuntaClassifier):
        _draw_classes(canvas, model)
    else:
        _draw_means(canvas, model)
    return canvas.finalize()


def _get_cell_classes(model: JuntaClassifier) -> tuple[Array, str]:
    """Return each cell's prediction, or its most enriched class if the predictions are constant."""
    predictions, counts = model._table.predictions, model._counts
    if len(counts) == 1 or len(set(predictions)) > 1:
        return predictions, "the predicted class"
    enriched = (counts / counts.sum(axis=0).clip(min=1e-300)).argmax(axis=1)
    return enriched, "the most over-represented class"


def _draw_classes(canvas: Canvas, model: JuntaClassifier) -> None:
    counts, (cell_classes, description) = model._counts, _get_cell_classes(model)
    # Give the largest classes one color each, and pool the others in gray.
    largest = np.sort(np.argsort(-counts.sum(axis=0), kind="stable")[: len(COLORS)])
    labels = canvas.format_labels(map(format_label, model.classes_[largest]), 26)
    colors, plotted = list(COLORS[: len(largest)]), counts[:, largest]
    color_indices = np.full(counts.shape[1], len(largest))
    color_indices[largest] = np.arange(len(largest))
    if len(largest) < counts.shape[1]:
        labels.append(f"{counts.shape[1] - len(largest):,} other classes")
        colors.append(GRAY)
        plotted = np.c_[plotted, np.delete(counts, largest, axis=1).sum(axis=1)]

    count_width = estimate_width(map(_format_count, np.unique(plotted)), _COUNT_FONT_SIZE)
    cell_width = max(0.22, count_width + 0.05) * len(labels) + 0.14
    entry_width = estimate_width(labels) + 0.45
    ncols = int(np.clip(6 // entry_width, 1, len(labels)))
    legend_height = _LINE_HEIGHT * (ceil(len(labels) / ncols) + 1.4)
    grid = _Grid(canvas, model, cell_width, (entry_width * ncols, legend_height))

    fraction = counts[np.arange(len(counts)), cell_classes] / counts.sum(axis=1)
    opacity = _DETAILED_OPACITY if grid.is_detailed else 0.15 + 0.85 * fraction[:, None] ** 2
    rgb = import_matplotlib("colors").to_rgba_array(colors)[:, :3]
    grid.fill_cells(facecolors=1 - opacity * (1 - rgb[color_indices[cell_classes]]))
    caption = f"Colour: {description}, darker where its proportion is higher."
    if grid.is_detailed:
        _draw_bars(grid, plotted, colors)
        caption = f"Bars: rows of each class. Shade: {description}."
    grid.add_text(grid.center, grid.bottom + legend_height - 0.08, caption, FONT_SIZE - 1)
    canvas.add_legend(
        colors,
        labels,
        loc="upper center",
        bbox_to_anchor=(grid.center, grid.bottom),
        bbox_transform=grid.ax.transData,
        ncols=ncols,
        fontsize=FONT_SIZE * grid.scale,
    )


def _draw_bars(grid: _Grid, counts: Array, colors: list[str]) -> None:
    bar_width = min(0.4, (grid.width - 0.14) / len(colors))
    baseline = grid.y + grid.height - 0.05
    heights = counts / counts.max() * (grid.height - 0.23)
    for index, color in enumerate(colors):
        center = grid.x + grid.width / 2 + bar_width * (index - (len(colors) - 1) / 2)
        left, height = center - 0.42 * bar_width, heights[:, index]
        grid.draw_boxes(left, baseline, 0.84 * bar_width, -height, color=color, linewidths=0)
        for x, y, count in zip(center, baseline - height, counts[:, index], strict=True):
            grid.add_text(x, y - 0.03, _format_count(count), _COUNT_FONT_SIZE)


def _draw_means(canvas: Canvas, model: Predictor) -> None:
    table: Any = model._table
    means, rows = table.predictions, table.cells.sums[:, 0]
    # Cover at least one standard deviation of the target, so that small differences stay pale.
    half_range = max(float(np.abs(means - table.mean).max()), table.spread / 2) or 1.0
    # Add significant digits when the means are large relative to their range.
    digits = 3 + int(np.clip(np.log10(max(np.abs(means).max() / half_range, 1)), 0, 8))
    texts = [
        f"{mean:,.0f}" if 1e3 <= abs(mean) < 1e9 and half_range > 50 else f"{mean:.{digits}g}"
        for mean in means
    ]
    counts = [f"n={_format_count(count)}" for count in rows]
    width = max(estimate_width(texts), estimate_width(counts, _COUNT_FONT_SIZE)) + 0.16
    grid = _Grid(canvas, model, width, (0, 0.75))
    clim = table.mean - half_range, table.mean + half_range
    boxes = grid.fill_cells(array=means, cmap="coolwarm", clim=clim)
    if grid.is_detailed:
        centers = grid.x + grid.width / 2, grid.y + grid.height / 2
        for x, y, mean, text, count in zip(*centers, means, texts, counts, strict=True):
            color = "white" if abs(mean - table.mean) > 0.72 * half_range else "black"
            grid.add_text(x, y - 0.02, text, FONT_SIZE, color=color)
            grid.add_text(x, y + 0.15, count, _COUNT_FONT_SIZE, color=color)

    bounds = [grid.center - 1.5, grid.bottom + 0.08, 3, 0.12]
    cax = grid.ax.inset_axes(bounds, transform=grid.ax.transData)
    bar = grid.ax.figure.colorbar(boxes, cax=cax, orientation="horizontal")
    bar.outline.set_visible(False)
    ticks = [clim[0], table.mean, clim[1]]
    bar.set_ticks(ticks, labels=[f"{tick:.{digits}g}" for tick in ticks])
    cax.tick_params(labelsize=(FONT_SIZE - 1) * grid.scale, color=GRAY, labelcolor=TEXT_COLOR)
    caption = "Mean of the target in each cell. Grey is the overall mean."
    grid.add_text(grid.center, grid.bottom + 0.66, caption, FONT_SIZE - 1)
