"""HTML fragments. This is the only module that escapes text for HTML."""

from base64 import b64encode
from collections.abc import Iterable, Sequence
from html import escape
from typing import NamedTuple


class TableColumn(NamedTuple):
    header: object
    values: Sequence[object]
    align: str = "right"


def format_cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.5g}"
    return f"{value:,}" if isinstance(value, int) else str(value)


def _render_attributes(attributes: dict[str, str]) -> str:
    return "".join(f' {name.rstrip("_")}="{escape(value)}"' for name, value in attributes.items())


def render_element(tag: str, content: object, **attributes: str) -> str:
    # UTF-8 cannot encode a lone surrogate, which an undecodable file name may contain.
    escaped = escape(str(content)).encode(errors="backslashreplace").decode()
    return f"<{tag}{_render_attributes(attributes)}>{escaped}</{tag}>"


def render_list(items: Iterable[object]) -> str:
    elements = "".join(render_element("li", item) for item in items)
    return f"<ul>{elements}</ul>" if elements else ""


def render_table(columns: Sequence[TableColumn], total: int) -> str:
    """Render `columns`, followed by a row count if they have fewer than `total` rows."""

    def render_row(tag: str, values: Iterable[object]) -> str:
        cells = (
            render_element(tag, value, style=f"text-align:{column.align}")
            for value, column in zip(values, columns, strict=True)
        )
        return f"<tr>{''.join(cells)}</tr>\n"

    head = render_row("th", (column.header for column in columns))
    rows = [render_row("td", row) for row in zip(*(c.values for c in columns), strict=True)]
    table = f"<table><thead>{head}</thead><tbody>{''.join(rows)}</tbody></table>"
    footer = f"<p>The first {len(rows):,} of {total:,}.</p>" if total > len(rows) else ""
    return f'<div style="overflow-x:auto">{table}</div>{footer}'


def render_figure(svg: bytes, caption: str) -> str:
    source = "data:image/svg+xml;base64," + b64encode(svg).decode()
    image = f"<img{_render_attributes({'alt': caption, 'src': source})}>"
    return f"<figure>{image}{render_element('figcaption', caption)}</figure>"


def wrap_for_notebook(*fragments: str) -> str:
    """Join `fragments` in a div whose classes stop MathJax from parsing dollar signs."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(fragments)}</div>'
