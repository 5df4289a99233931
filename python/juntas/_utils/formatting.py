"""Names, numbers and result tables as text, CSV, JSON and HTML."""

import csv
import io
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from juntas._utils import html

if TYPE_CHECKING:
    import pandas as pd

_FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")
_SIGNED_NUMBER = re.compile(r"[+-][0-9.,]*%?")  # also matches a bare sign
_MAX_LIST_ITEMS = 5
_MAX_REPR_ROWS = 30


def format_name(name: object) -> str:
    """Return `name` as a string, quoted if it is empty or has a comma or a control character."""
    string = str(name)
    return string if string and string.isprintable() and "," not in string else repr(string)


def format_list(
    names: Sequence[Hashable], separator: str = ", ", convert: Callable[[object], str] = format_name
) -> str:
    """Join the first `_MAX_LIST_ITEMS` names, followed by the count of the others."""
    omitted_count = len(names) - _MAX_LIST_ITEMS
    joined = separator.join(map(convert, names[:_MAX_LIST_ITEMS]))
    return f"{joined} and {omitted_count:,} more" if omitted_count > 0 else joined


def format_count(count: int) -> str:
    return f"{count:,}" if count < 10**18 else f"{Decimal(count):.2e}"  # a float could overflow


def format_percent(fraction: float) -> str:
    """Format `fraction` as a percentage that never rounds up to 100%."""
    return f"{min(100 * fraction, 99.9):.3g}%"


def format_text_table(table: dict[str, list[str]], total: int) -> list[str]:
    """Return the lines for the first rows of `total`. All columns but the last align right."""
    *columns, last = ([header, *cells] for header, cells in table.items())
    widths = [max(map(len, column)) for column in columns]
    lines = [
        "  ".join([*map(str.rjust, row, widths, strict=True), cell])
        for cell, *row in zip(last, *columns, strict=True)
    ]
    if (omitted_count := total - len(last) + 1) > 0:
        lines.append(f"... and {omitted_count:,} more; print() shows them all")
    return lines


def _escape_formula(value: object) -> object:
    """Prefix an apostrophe to a string that a spreadsheet would evaluate as a formula."""
    if isinstance(value, str) and value.startswith(_FORMULA_PREFIXES):
        return value if _SIGNED_NUMBER.fullmatch(value) else f"'{value}"
    return value


def format_csv(header: Sequence[object], rows: Iterable[Iterable[object]]) -> str:
    """Return CSV in which formulas are escaped and None is an empty cell."""
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    # Some spreadsheets also split unquoted cells at semicolons and tabs.
    quoting_writer = csv.writer(output, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    for row in (header, *rows):
        cells = [_escape_formula(value) for value in row]
        may_split = any(isinstance(cell, str) and (";" in cell or "\t" in cell) for cell in cells)
        (quoting_writer if may_split else writer).writerow(cells)
    return output.getvalue().removesuffix("\n")


@dataclass(frozen=True)
class ResultTable:
    """A row for each ranked subset, with a writer for each output format."""

    names: Sequence[Sequence[Hashable]]  # the column names of each subset
    columns: Mapping[str, Sequence[Any]]  # Python values by header; text and HTML may get fewer
    formats: Mapping[str, str] = field(default_factory=dict)  # format specs by header

    def _format_cells(self, max_rows: int) -> dict[str, list[str]]:
        names = [
            ", ".join(map(format_name, subset)) or "(none)" for subset in self.names[:max_rows]
        ]
        cells = {"rank": [str(rank + 1) for rank in range(len(names))]}
        for header, values in self.columns.items():
            spec = self.formats.get(header)
            cells[header] = [
                format(v, spec) if spec else html.format_cell(v) for v in values[:max_rows]
            ]
        return cells | {"columns": names}

    def to_text(self, max_rows: int) -> str:
        return "\n".join(format_text_table(self._format_cells(max_rows), len(self.names)))

    def to_html(self, max_rows: int) -> str:
        ranks, *others, names = (html.TableColumn(*i) for i in self._format_cells(max_rows).items())
        return html.render_table([ranks, names._replace(align="left"), *others], len(self.names))

    def to_csv(self, k: int) -> str:
        header = ["rank", *(f"column_{i + 1}" for i in range(k)), *self.columns]
        rows = enumerate(zip(self.names, *self.columns.values(), strict=True), 1)
        return format_csv(header, ([rank, *map(str, names), *row] for rank, (names, *row) in rows))

    def to_json(self, before: Mapping[str, Any], **after: Any) -> str:
        """Return one object with the keys of `before`, the rows as "results", and `after`."""
        columns = {"columns": self.names, **self.columns}
        rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        return json.dumps({**before, "results": rows, **after})

    def to_frame(self) -> pd.DataFrame:
        import pandas as pd

        ranks = pd.RangeIndex(1, len(self.names) + 1, name="rank")
        return pd.DataFrame({"columns": self.names, **self.columns}, index=ranks)


class RankedResult(ABC):
    """Gives a result its text, notebook and data frame views."""

    @property
    @abstractmethod
    def verdict(self) -> str: ...

    @property
    @abstractmethod
    def notes(self) -> list[str]: ...

    @abstractmethod
    def _format_summary(self) -> list[str]: ...

    @abstractmethod
    def _build_table(self) -> ResultTable:
        """Return every statistic, for CSV, JSON and data frames."""

    @abstractmethod
    def _build_display_table(self, max_rows: int, *, is_html: bool) -> ResultTable:
        """Return the columns to show. They need values for the first `max_rows` rows only."""

    @abstractmethod
    def __len__(self) -> int: ...

    def to_frame(self) -> pd.DataFrame:
        """Return one row for each subset, indexed by rank from 1."""
        return self._build_table().to_frame()

    def _format_text(self, max_rows: int) -> str:
        table = self._build_display_table(max_rows, is_html=False).to_text(max_rows)
        return "\n".join([*self._format_summary(), "", table, "", self.verdict, *self.notes])

    def __str__(self) -> str:
        return self._format_text(len(self))

    def __repr__(self) -> str:
        return self._format_text(_MAX_REPR_ROWS)

    def _repr_html_(self) -> str:
        return html.wrap_for_notebook(
            html.render_element("p", " ".join(self._format_summary())),
            self._build_display_table(_MAX_REPR_ROWS, is_html=True).to_html(_MAX_REPR_ROWS),
            html.render_element("p", self.verdict, style="font-weight:bold"),
            html.render_list(self.notes),
        )
