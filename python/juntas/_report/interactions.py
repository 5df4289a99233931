"""The HTML report of an interaction test."""

from collections.abc import Iterator

from juntas._data.level_labels import format_label
from juntas._interactions import formatting
from juntas._interactions.result import InteractionResult
from juntas._utils.formatting import format_name
from juntas._utils.html import TableColumn, format_cell, render_element, render_list, render_table
from juntas.plot._canvas import render_plot
from juntas.plot._interactions import draw_cell_means, draw_manhattan, draw_pairs, draw_qq

_MAX_TABLE_ROWS, _MAX_PLOTTED_SUBSETS = 100, 1000


def render_interactions(result: InteractionResult, notes: list[str]) -> Iterator[str]:
    css_class = "verdict found" if result.significant.any() else "verdict"
    yield render_element("p", result.verdict, class_=css_class)
    yield render_element("p", " ".join(result._format_summary()))
    yield render_list([*notes, *result.notes])
    if result.k == 1:  # a test against an exposure
        yield render_plot("Each dot is the test of one column.", draw_manhattan, result)
        yield result._build_display_table(_MAX_TABLE_ROWS, is_html=True).to_html(_MAX_TABLE_ROWS)
    elif len(result):
        yield render_element("h2", "The best subsets")
        yield formatting.build_display_table(result, _MAX_TABLE_ROWS).to_html(_MAX_TABLE_ROWS)
        caption = "The positions of the subsets. A larger dot has a smaller p-value."
        yield render_plot(caption, draw_pairs, result, _MAX_PLOTTED_SUBSETS)
        yield from _render_cells(result)
    if result.inflation is not None:
        yield render_element("h2", "Calibration")
        caption = "Few subsets interact, so a random sample should follow the diagonal."
        yield render_plot(caption, draw_qq, result)


def _render_cells(result: InteractionResult) -> Iterator[str]:
    yield render_element("h2", f"The cells of {', '.join(map(format_name, result.names[0]))}")
    if not result.significant[0]:
        yield render_element("p", "This subset is not significant, so what follows may be noise.")
    caption = "Unadjusted means. The lines would be parallel if the effects were additive."
    yield render_plot(caption, draw_cell_means, result)
    head = (cells := result.cells()).iloc[:_MAX_TABLE_ROWS]
    columns = [
        TableColumn(name, [*map(format_label, head.index.get_level_values(i))], "left")
        for i, name in enumerate(result.names[0])
    ]
    for name in head:
        columns.append(TableColumn(name.replace("_", " "), [*map(format_cell, head[name])]))
    yield render_table(columns, len(cells))
