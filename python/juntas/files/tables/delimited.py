"""Delimited text: finds the header and the separator by a known column name, then calls pandas."""

import csv
import io
import re
import warnings
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from juntas._utils.validation import format_suggestion
from juntas.files._names import NameIndex, make_default_name, normalize_name, strip_column_number
from juntas.files._options import ReadOptions
from juntas.files.tables.cells import (
    Cells,
    ColumnRequest,
    find_inexact_columns,
    find_object_columns,
    strip_strings,
)
from juntas.files.tables.missing_tokens import CANDIDATE_TOKENS
from juntas.files.tables.values import MAX_EXACT_FLOAT, has_digits

_SEPARATORS = "\t;,|"
_WHITESPACE = " "  # as a separator, any run of spaces and tabs
_MAX_HEADER_LINE, _MAX_TITLE_LINE_COUNT = 1000, 4
# The maximum size of metadata or a codebook above the header.
_MAX_PREAMBLE_WIDTH, _MAX_PREAMBLE_LINE_COUNT = 20, 200
# A logical line, in which a short quoted cell may contain line breaks.
_LINE = re.compile(r'(?:(?<![^\t;,|\n])"[^"]{0,200}"|[^\n"]+|")*+\n?')
_BLANK_OR_COMMENT = re.compile(r"\s*$|#(?![FI]ID\b)")  # PLINK 2 starts a header with #FID
# In a wide table, ids, covariates and labels are usually within this many columns of an edge.
_EDGE_COLUMN_COUNT = 50
_SAMPLE_ROW_COUNT = 10
_NUMBER = re.compile(r"[-\d.,]+")
_FLOAT = re.compile(r"-?\d*\.\d+([eE][+-]?\d+)?")
# Parsing in chunks fits the CPU cache and halves the memory, but has an overhead per column.
_MAX_CHUNKED_WIDTH = 1000
_DIGITS_TO_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)


class Header(NamedTuple):
    names: list[str]
    separator: str
    line: int  # one-based
    end: int  # the offset in the text of the first data line


class HeaderNotFoundError(ValueError):
    """No line contains any of the anchor names."""


def _split_line(line: str, separator: str, is_single_space: bool = False) -> list[str]:
    """If `is_single_space`, each space of a `_WHITESPACE` separator starts a new cell."""
    is_single_space &= separator == _WHITESPACE
    if separator == _WHITESPACE:
        line = (line if is_single_space else line.strip()).replace("\t", _WHITESPACE)
    line = line.rstrip("\n").replace("\n", " ")
    reader = csv.reader([line], delimiter=separator, skipinitialspace=not is_single_space)
    try:
        return [cell.strip() for cell in next(reader, [])]
    except csv.Error:  # the field size limit: a long line with another separator
        return [line]


def _iter_logical_lines(text: str, start: int = 0) -> Iterator[str]:
    return (match[0] for match in _LINE.finditer(text, start) if match[0])


def _contains_anchor(cells: Sequence[str], anchors: Sequence[str]) -> bool:
    keys = {normalize_name(name).casefold() for name in anchors}
    return not keys.isdisjoint(map(str.casefold, cells))


def _iter_top_lines(text: str) -> Iterator[tuple[str, int, int]]:
    """Yield each logical line, the number of its last physical line, and its end offset."""
    end = number = 0
    for line in islice(_iter_logical_lines(text), _MAX_HEADER_LINE):
        end, number = end + len(line), number + 1 + line.rstrip("\n").count("\n")
        yield line, number, end


def _iter_candidates(
    text: str, anchors: Sequence[str], separators: str, min_names: int, stop: int | None = None
) -> Iterator[Header]:
    prefixes = [re.split('[" ]', normalize_name(name).casefold())[0] for name in anchors]
    for line, number, end in islice(_iter_top_lines(text), stop):
        line = line.removeprefix("# ")
        if not any(prefix in line.casefold() for prefix in prefixes):
            continue
        headers = [Header(_split_line(line, s), s, number, end) for s in separators]
        for header in sorted(headers, key=lambda header: -len(header.names)):
            has_row_names = len(header.names) == 2 and not header.names[0]
            name_count = sum(map(bool, header.names)) + has_row_names
            if name_count >= min_names and _contains_anchor(header.names, anchors):
                yield header


def _matches_next_rows(text: str, header: Header, anchors: Sequence[str] = ()) -> bool:
    """Distinguish a header from a title or a comment that mentions a column name."""
    lines = list(islice(filter(str.strip, _iter_logical_lines(text, header.end)), 3))
    for is_single_space in False, True:
        rows = [_split_line(line, header.separator, is_single_space) for line in lines]
        excess_widths = {len(cells) - len(header.names) for cells in rows}
        if excess_widths <= {0} or excess_widths == {1}:
            # The next row may be a better header. Names such as 1 or A could be values there.
            words = [name for name in anchors if len(name) > 1 and not name.lstrip("-").isdecimal()]
            names, below = set(header.names), set(rows[0] if rows else ())
            return (
                not _contains_anchor([*below], words) or below == names or len(below) < len(names)
            )
    return False


def _skip_preamble(text: str, header: Header, anchors: Sequence[str], separators: str) -> Header:
    """Return the header of a larger table below `header`, since metadata may name a column too."""
    if sum(map(bool, header.names)) > _MAX_PREAMBLE_WIDTH:
        return header
    words = [name for name in anchors if not name.lstrip("-").isdecimal()]
    stop = header.line + _MAX_PREAMBLE_LINE_COUNT
    for later in _iter_candidates(text, words, separators, 2, stop):
        names = [name for name in later.names if name]
        if later.line <= header.line + 1 or set(names) == set(header.names) - {""}:
            continue
        lines = _iter_logical_lines(text[header.end : later.end])
        rows = [header.names, *(_split_line(line, header.separator) for line in lines)]
        widths = [sum(map(bool, cells)) for cells in rows[:-1]]
        follows_blank = widths[-1] == 0 and not any(map(_NUMBER.fullmatch, names))
        if (
            (len(set(names)) > max(widths) or (follows_blank and len(set(names)) == len(names)))
            and (text.count("\n", later.end) + 1) * len(names) > sum(widths)
            and _matches_next_rows(text, later, anchors)
        ):
            header = later
    return header


def _find_header(
    text: str, anchors: Sequence[str], allows_single_column: bool, separator: str | None = None
) -> Header:
    """Return the first line of the data table that contains one of `anchors`."""
    first = None
    separators = separator or _SEPARATORS
    for header in _iter_candidates(text, anchors, separators, 2):
        first = first or header
        # Beyond the title lines, a line with an anchor is a repeated header or data.
        is_near = header.line <= first.line + _MAX_TITLE_LINE_COUNT
        if is_near and _matches_next_rows(text, header, anchors):
            return _skip_preamble(text, header, anchors, separators)
    if first:
        return _skip_preamble(text, first, anchors, separators)
    for header in _iter_candidates(text, anchors, separator or _WHITESPACE, 2):
        if _matches_next_rows(text, header, anchors):
            return _skip_preamble(text, header, anchors, header.separator)
    # With a tab as the separator, the decimal commas of a single column are not split.
    if single_column := next(_iter_candidates(text, anchors, separator or "\t", 1), None):
        if allows_single_column:
            return single_column
        raise ValueError(f"{anchors[0]!r} is not in a header that has other columns")
    names = []
    for line in islice(filter(str.strip, _iter_logical_lines(text)), 5):
        candidate = max(_SEPARATORS, key=line.count)
        names += _split_line(line, candidate if candidate in line else _WHITESPACE)
    if _contains_anchor(names, anchors):
        raise HeaderNotFoundError(f"{anchors[0]!r} is not in a header that fits the rows below it")
    hint = "" if anchors[0].isdecimal() else format_suggestion(anchors[0], names)
    hint = hint or "; if the file has no header, pass --no-header and name columns by number"
    raise HeaderNotFoundError(f"no header line names the column {anchors[0]!r}{hint}")


def _find_first_row(text: str, is_header: bool, separator: str | None = None) -> Header:
    """Return the first line with as many cells as the next ones. Used when there is no anchor."""
    non_blank = (top for top in _iter_top_lines(text) if not _BLANK_OR_COMMENT.match(top[0]))
    if not (top_lines := list(islice(non_blank, _MAX_TITLE_LINE_COUNT + 1))):
        raise ValueError("there are no rows, only comment lines that start with #")

    def iter_matches(separators: str) -> Iterator[tuple[str, Header]]:
        for line, number, end in top_lines:
            for candidate in separators:
                cells = _split_line(line, candidate, is_single_space=True)
                if len(cells) != len(
                    _split_line(next(_iter_logical_lines(text, end), ""), candidate)
                ):
                    cells = _split_line(line, candidate)
                row = Header(cells, candidate, number, end)
                if len(row.names) > 1 and _matches_next_rows(text, row):
                    yield line, row

    line, number, end = top_lines[0]
    line, row = next(
        chain(iter_matches(separator or _SEPARATORS), iter_matches(separator or _WHITESPACE)),
        (line, Header([line.strip()], separator or "\t", number, end)),
    )
    if is_header:
        # A spreadsheet pads a title with empty cells. The header below it has more names.
        lower_rows = () if row.names[-1] else (match for _, match in iter_matches(row.separator))
        for lower in lower_rows:
            is_wider = len(set(lower.names) - {""}) > sum(map(bool, row.names))
            if is_wider and not row.names[-1] and not any(map(_NUMBER.fullmatch, lower.names)):
                row = lower
        return row
    names, start = [make_default_name(i) for i in range(len(row.names))], row.end - len(line)
    return Header(names, row.separator, text.count("\n", 0, start), start)


def locate_header(
    text: str, options: ReadOptions, request: ColumnRequest, separator: str | None
) -> Header:
    if not (options.header and request.anchors):
        return _find_first_row(text, options.header, separator)
    anchors = [*request.anchors, *map(strip_column_number, request.anchors)]
    return _find_header(text, anchors, request.allows_single_column, separator)


def read_delimited(
    text: str, header: Header, options: ReadOptions, request: ColumnRequest
) -> Cells:
    if header.separator == _WHITESPACE:
        text = _quote_empty_cells(text, header)
    names = [name or make_default_name(i) for i, name in enumerate(header.names)]
    lookup, rows = NameIndex.from_header(names, options.header), _sample_rows(text, header)
    string_columns, missing_tokens = list(request.string_columns(lookup)), options.missing_tokens
    # R writes no header cell above the row names, which shifts the columns by one.
    has_row_names = sum(any(row[len(names) :]) for row in rows) > len(rows) / 2
    sequences = [index + has_row_names for index in lookup.find_all([request.sequence_column])]
    width = max([len(names), *map(len, rows)])

    def parse(strings: list[int]) -> pd.DataFrame:
        if width > len(names):
            strings = [index + shift for index in strings for shift in (0, 1)]
        return _parse_frame(text, header, width, missing_tokens, sequences, strings)

    # In a numeric column, pandas would match -9.0 to the missing-value token -9.
    is_regular = not has_digits(missing_tokens) and all(len(row) == len(names) for row in rows)
    floats = _find_float_columns(rows, request.float_candidates(lookup) if is_regular else ())
    frame = parse([index for index in string_columns if index not in floats])
    if not all(_is_measurement(frame[index], options.max_levels) for index in floats):
        frame = parse(string_columns)
    if '"' in text and text.count("\n", header.end, -1) >= len(frame):
        _check_quotes(frame, header)
    clean_columns = _find_clean_columns(text, header, frame, string_columns)
    unparsed = strip_strings(frame, missing_tokens, sequences, clean_columns)
    blank_lines, empty_lines = _find_empty_lines(text, header, frame)
    if blank_lines or empty_lines:
        frame = frame.drop(blank_lines + empty_lines)
    if frame.empty:
        raise ValueError(f"there are no rows below the header on line {header.line}")

    notes = []
    if header.line > options.header:
        subject = "The header" if options.header else "The first row"
        notes.append(f"{subject} is on line {header.line + (not options.header)}.")
    names = _name_columns(frame, header, notes)
    if len(names) == 1:
        empty_lines = sorted(empty_lines + [n for n in blank_lines if n < frame.index[-1]])
    return Cells(frame, names, notes, options.header, header.separator, empty_lines, unparsed)


def _sample_rows(text: str, header: Header) -> list[list[str]]:
    lines = islice(_iter_logical_lines(text, header.end), _SAMPLE_ROW_COUNT)
    return [_split_line(line, header.separator) for line in lines]


def _quote_empty_cells(text: str, header: Header) -> str:
    """Insert "" for an empty cell between single spaces, which would otherwise be one separator."""
    if not any(pattern in text for pattern in ("  ", "\n ", "\t")):
        return text
    lines, width = text[header.end :].split("\n"), len(header.names)
    width += any(len(cells) > width for cells in _sample_rows(text, header))  # R's row names
    for i, line in enumerate(lines):
        if not ("  " in line or "\t" in line or line.startswith(" ")):
            continue
        if 0 < len(_split_line(line, _WHITESPACE) if '"' in line else line.split()) < width:
            if len(cells := _split_line(line, _WHITESPACE, is_single_space=True)) != width:
                raise ValueError(
                    f"line {header.line + i + 1} has too few cells; expected {width}, so write NA "
                    "in the empty ones"
                )
            lines[i] = " ".join('"{}"'.format(cell.replace('"', '""')) for cell in cells)
    return text[: header.end] + "\n".join(lines)


def _find_float_columns(rows: list[list[str]], candidates: Iterable[int]) -> set[int]:
    """Return the `candidates` that are mostly floats in `rows`. They are slow to read as text."""
    counts = {i: sum(bool(_FLOAT.fullmatch(row[i])) for row in rows) for i in candidates}
    return {index for index, count in counts.items() if count > _SAMPLE_ROW_COUNT / 2}


def _is_measurement(column: pd.Series, max_levels: int) -> bool:
    """Return False for classes and for long integer codes, whose literal strings matter."""
    is_exact = column.dtype.kind == "f" and not (column.abs() >= MAX_EXACT_FLOAT).any()
    return is_exact and column.nunique() > max_levels


class _SuffixReader(io.TextIOBase):
    """Reads `text[start:]` as a file. StringIO would copy it, at four bytes per character."""

    def __init__(self, text: str, start: int) -> None:
        self._text, self._offset = text, start

    def read(self, size: int | None = -1) -> str:
        stop = None if size is None or size < 0 else self._offset + size
        chunk = self._text[self._offset : stop]
        self._offset += len(chunk)
        return chunk


def _parse_frame(
    text: str,
    header: Header,
    width: int,
    na_values: Collection[str],
    sequences: list[int],
    strings: list[int],
) -> pd.DataFrame:
    """Parse the rows below `header`. The columns in `sequences` and `strings` stay unparsed."""
    strings = [index for index in strings if index < width and index not in sequences]
    # A trailing space, which is stripped later, stops pandas reading the sequence NA as missing.
    converters: dict[int, Any] = dict.fromkeys(
        sequences, lambda cell: f"{cell} " if cell and cell in na_values else cell
    )

    def read_csv(**options: Any) -> pd.DataFrame:
        try:
            return pd.read_csv(
                _SuffixReader(text, header.end),
                sep=r"\s+" if header.separator == _WHITESPACE else header.separator,
                names=range(width),
                na_values=list(na_values),
                keep_default_na=False,
                skipinitialspace=text.find(" ", header.end) >= 0,
                skip_blank_lines=False,
                **{"low_memory": False} | options,
            )
        except pd.errors.ParserError as error:
            cause = str(error).split("C error: ")[-1].strip()
            cause = re.sub(r"(?<=line )\d+", lambda m: str(int(m[0]) + header.line), cause)
            raise ValueError(f"the table is malformed: {cause}") from None

    if width <= _MAX_CHUNKED_WIDTH:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            dtypes = dict.fromkeys(strings, str)
            frame = read_csv(converters=converters, dtype=dtypes, low_memory=True)
        for index in (i for i in strings if not frame[i].count()):
            frame[index] = np.nan  # the dtype of any other empty column
        # A column whose chunks differ in type has objects or rounded floats, so parse it again.
        mixed = [index for index, dtype in frame.dtypes.items() if dtype == "object"]
        if suspects := sorted({*mixed, *find_inexact_columns(frame)} - {*strings, *sequences}):
            for index, column in read_csv(usecols=suspects).items():
                frame[index] = column
    else:
        frame = read_csv(converters=dict.fromkeys(strings, str) | converters)
        suspects = [index for index, dtype in frame.dtypes.items() if dtype.kind == "f"]
    has_long_integers = suspects and b"0" * 16 in text.encode().translate(_DIGITS_TO_ZEROS)
    if has_long_integers and (inexact := find_inexact_columns(frame[suspects])):
        for index, column in read_csv(dtype_backend="numpy_nullable")[inexact].items():
            if column.dtype.kind in "iu":
                frame[index] = column
    frame.index += header.line + 1
    return frame


def _find_clean_columns(
    text: str, header: Header, frame: pd.DataFrame, string_columns: list[int]
) -> range:
    """Return the inner columns if `strip_strings` can skip them all, as with calls such as AG.

    Scanning each line once is much faster than inspecting thousands of columns.
    """
    inner = range(_EDGE_COLUMN_COUNT, frame.shape[1] - _EDGE_COLUMN_COUNT)
    if (
        not inner
        or (separator := header.separator) == _WHITESPACE
        # In a short row, a quoted separator could make the separator count look correct.
        or ('"' in text and frame[frame.columns[-1]].hasnans)
        or any(index + 1 in inner or index in inner for index in string_columns)
    ):
        return range(0)
    delimiter = separator.encode()
    seen, start = delimiter + b'"', header.end
    while start < len(text):
        end = text.find("\n", start) + 1 or len(text)
        line, start = text[start:end].encode(), end
        cells = line.split(delimiter, inner.start)[-1].rsplit(delimiter, inner.start)[0]
        if cells.count(delimiter) != len(inner) - 1:
            return range(0)
        if cells.translate(None, seen):
            seen += bytes(set(cells.replace(b"NA", b"").translate(None, seen)))
            letters = seen[2:].decode("latin-1")
            # A letter that occurs in both cases may indicate case variants.
            if not re.fullmatch(r"[A-Za-z/?.]*", letters) or len({*letters.lower()}) < len(letters):
                return range(0)
    cased = {letter.lower(): letter for letter in seen[2:].decode()}
    tokens = ("".join(map(cased.__getitem__, t)) for t in CANDIDATE_TOKENS if cased.keys() >= {*t})
    has_token = any(f"{separator}{t}{separator}" in text or f'"{t}"' in text for t in tokens)
    return range(0) if has_token else inner


def _check_quotes(frame: pd.DataFrame, header: Header) -> None:
    """Raise `ValueError` if a multi-line cell contains as many separators as a row."""
    min_count = max(2, len(header.names) - 1)
    for index in find_object_columns(frame):
        for line, cell in frame[index].drop_duplicates().items():
            if isinstance(cell, str) and "\n" in cell and cell.count(header.separator) >= min_count:
                raise ValueError(
                    f"line {line}: a quotation mark is unmatched, so its cell spans the next rows"
                )


def _find_empty_lines(
    text: str, header: Header, frame: pd.DataFrame
) -> tuple[list[int], list[int]]:
    """Return the blank lines, and the lines of only separators. A line of NAs is neither."""
    candidates = frame.index[frame[0].isna() & frame[frame.columns[-1]].isna()]
    if candidates.empty:
        return [], []
    rows = text[header.end :].removesuffix("\n").split("\n")
    if len(rows) != len(frame):  # some cells span lines
        records = csv.reader(rows, delimiter=header.separator, skipinitialspace=True)
        rows = [header.separator.join(cells) for cells in records]
    blank_lines, empty_lines = [], []
    for line in candidates:
        row = rows[line - header.line - 1]
        if not row.strip(" " if header.separator == "\t" else None):
            blank_lines.append(line)
        elif not row.replace(header.separator, "").replace('"', "").strip():
            empty_lines.append(line)
    return blank_lines, empty_lines


def _name_columns(frame: pd.DataFrame, header: Header, notes: list[str]) -> list[str]:
    """Return a name for each column, or "" for one that is empty or has the row names."""
    names, excess = header.names, frame.shape[1] - len(header.names)

    def has_row_names() -> bool:
        return bool(frame[0].notna().all() and frame[0].is_unique)

    if excess and (is_long := frame.iloc[:, -excess:].notna().any(axis=1)).any():
        if excess > 1 or not has_row_names() or is_long.sum() <= len(frame) / 2:
            line = is_long.idxmax()
            raise ValueError(f"line {line} has more cells than the header's {len(names):,} names")
        names = ["", *names]  # R writes no header cell above the row names
    names = names + [""] * (frame.shape[1] - len(names))
    filled_names = [
        name or (make_default_name(i) if frame[i].notna().any() else "")
        for i, name in enumerate(names)
    ]
    if not names[0] and has_row_names():
        notes.append("Took the unnamed first column as the rows' names.")
        filled_names[0] = ""
    return filled_names
