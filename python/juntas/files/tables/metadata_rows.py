"""Detects non-data rows: R/qtl's map, Oxford's column types, units, totals and comments."""

import re
from itertools import groupby, islice

import numpy as np
import pandas as pd

from juntas.files.tables.cells import Cells
from juntas.files.tables.missing_tokens import CANDIDATE_TOKENS
from juntas.files.tables.values import has_digits, parse_numbers

_OXFORD_TYPES = {"0", "D", "C", "P", "B"}  # id, discrete, continuous, phenotype, binary
_QTL_CALL = re.compile(r"[0-5]|[A-Za-z-][/|]?[A-Za-z-]?")
_MAX_QTL_CODE, _MIN_QTL_MARKER_COUNT = 5, 10
_SAMPLE_ROW_COUNT, _SAMPLE_COLUMN_COUNT = 50, 50
_MAX_EDGE_ROW_COUNT = 5  # the rows that are examined at each end of a table
_PRECHECK_ROW_COUNT = 200  # a test on this many rows rejects most candidates cheaply
# A column with this many rows per distinct value is unlikely to have another value.
_MIN_ROWS_PER_VALUE = 10
_TOTAL = re.compile(r"(grand |sub)?(totals?|sum|mean|average|avg|median)( ?\(.*\))?:?", re.I)
# These can also be row names, so they count only between a total and the end of the table.
_STATISTIC = re.compile(r"(s\.?[de]\.?|sem|st(d|d?\.? ?dev)|min(imum)?|max(imum)?|n|count):?", re.I)
_COMMENT = re.compile(r"^[#*(`]|: |\S+ \S+ \S+ \S")


def drop_column_metadata(cells: Cells) -> None:
    """Drop R/qtl's map rows, or the row of column types in an Oxford .sample file."""
    if cells.separator is None or not cells.has_header or len(cells.frame) < 2:
        return
    first_cell, row_count, description = cells.frame[0].iloc[0], 0, "the markers' map"
    if pd.isna(first_cell):
        row_count = _count_map_rows(cells.frame)
        cells.loci = _parse_map(cells.frame.iloc[:row_count]) if row_count else {}
    elif _format_cell(first_cell) == "0":
        row_count, description = int(_apply_oxford_types(cells)), "the columns' types"
    if row_count:
        lines = " and ".join(map(str, cells.frame.index[:row_count]))
        cells.notes.append(f"Left out as {description}: line {lines}.")
        cells.frame = cells.frame.iloc[row_count:].copy(deep=False)


def _format_cell(cell: object) -> str:
    return str(cell).removesuffix(".0")


def _to_floats(cells: pd.Series) -> pd.Series:
    """Parse the non-missing cells as numbers. Any other cell gives NaN."""
    cells = cells.dropna()
    is_numeric = cells.dtype.kind in "iuf"
    return cells.astype(float) if is_numeric else parse_numbers(cells.astype(str).astype(object))


def _count_map_rows(frame: pd.DataFrame) -> int:
    """R/qtl has a row of chromosomes and an optional row of positions, blank under the traits."""
    top = frame.iloc[:_SAMPLE_ROW_COUNT]
    is_marker = top.iloc[0].notna()
    if not is_marker.is_monotonic_increasing:
        return 0
    runs = [name for name, _ in groupby(map(_format_cell, top.iloc[0][is_marker]))]
    if len(set(runs)) < len(runs) or not has_digits(runs):
        return 0
    positions = top.iloc[1]
    has_positions = positions.notna().equals(is_marker) and _to_floats(positions).notna().all()
    count, markers = 1 + int(has_positions), top.columns[is_marker][-2 * _SAMPLE_COLUMN_COUNT :]
    body = top.iloc[count:][markers].to_numpy(object).ravel()
    calls = set(map(_format_cell, body[pd.notna(body)]))
    if not calls or not all(map(_QTL_CALL.fullmatch, calls)):
        return 0
    if not has_digits(calls):
        return count
    # If the calls are numeric, only a number that is not a call distinguishes a map from a sample.
    is_not_call = ~_to_floats(top.iloc[count - 1][markers]).isin(range(_MAX_QTL_CODE + 1))
    return count if is_not_call.sum() >= (1 if has_positions else _MIN_QTL_MARKER_COUNT) else 0


def _parse_map(rows: pd.DataFrame) -> dict[int, tuple[str, int | None]]:
    """A centimorgan or a megabase becomes 1,000,000 base pairs. Positions cannot be negative."""
    positions = _to_floats(rows.iloc[1]).clip(0, 1e4) * 1e6 if len(rows) > 1 else None
    return {
        index: (_format_cell(name), None if positions is None else round(positions[index]))
        for index, name in rows.iloc[0].dropna().items()
    }


def _apply_oxford_types(cells: Cells) -> bool:
    """If the first row has types, mark the D columns as categorical and hide `missing`."""
    top = cells.frame.iloc[:_SAMPLE_ROW_COUNT, : 2 * _SAMPLE_COLUMN_COUNT]
    if not set(map(_format_cell, top.iloc[0])) <= _OXFORD_TYPES:
        return False
    types = {index: _format_cell(cell) for index, cell in cells.frame.iloc[0].items()}
    masks = (_to_floats(top[i].iloc[1:]).notna() for i in top if types[i] != "0")
    if cells.names[0].upper() != "ID_1" and not any(mask.any() and mask.all() for mask in masks):
        return False
    cells.categorical |= {index for index, kind in types.items() if kind == "D"}
    cells.names = [
        "" if (n, types[i]) == ("missing", "0") else n for i, n in enumerate(cells.names)
    ]
    return True


def _contains(column: pd.Series, cell: object) -> bool:
    return any((cells == cell).any() for cells in (column.iloc[:_PRECHECK_ROW_COUNT], column))


def _is_text_among_numbers(row: pd.Series, body: pd.DataFrame, min_count: int = 2) -> bool:
    """Return whether `row` is all text, though `min_count` of its columns are numeric in `body`."""
    if not all(isinstance(cell, str) for cell in row) or parse_numbers(row).notna().any():
        return False
    columns = (body[index].dropna().drop_duplicates().astype(str) for index in row.index)
    columns = (cells[~cells.str.casefold().isin(CANDIDATE_TOKENS)] for cells in columns)
    numeric = (cells for cells in columns if len(cells) > 1 and parse_numbers(cells).notna().all())
    return len(list(islice(numeric, min_count))) == min_count


def _has_mostly_unseen_values(row: pd.Series, body: pd.DataFrame) -> bool:
    nearby = body.iloc[:_PRECHECK_ROW_COUNT][row.index].to_numpy(object, na_value=None)
    if (nearby != row.to_numpy()).all(axis=0).sum() < 2:
        return False
    columns = ((cell, body[index].dropna().unique()) for index, cell in row.items())
    is_unseen = [
        cell not in set(values)
        for cell, values in columns
        if 0 < len(values) * _MIN_ROWS_PER_VALUE <= len(body)
    ]
    return sum(is_unseen) >= max(2, 0.75 * len(is_unseen))


def _has_row_name(row: pd.Series, body: pd.DataFrame, pattern: re.Pattern[str]) -> bool:
    """Return whether the first cell, or the only word, matches `pattern` and is not in `body`."""
    words = [i for i, cell in row.items() if isinstance(cell, str) and re.search(r"[A-Za-z]", cell)]
    if not words or (words[0] != row.index[0] and len(words) > 1):
        return False
    return bool(pattern.fullmatch(row[words[0]])) and not _contains(body[words[0]], row[words[0]])


def _is_column_sum(row: pd.Series, body: pd.DataFrame) -> bool:
    """Detect a row of totals by its values, whatever its name."""
    totals = _to_floats(row).dropna()
    min_matches, match_count = max(1, 0.75 * len(totals)), 0
    min_terms = 4 if len(totals) > 1 else 20  # fewer could match by chance
    for tested_count, (index, total) in enumerate(totals.items()):
        if match_count + len(totals) - tested_count < min_matches:
            break
        if abs(total) > _to_floats(body[index].iloc[:_PRECHECK_ROW_COUNT]).abs().max():
            terms = _to_floats(body[index])
            has_enough_terms = (terms.abs() > 0).sum() >= min_terms
            match_count += has_enough_terms and np.isclose(terms.sum(), total, 1e-3)
    return match_count >= min_matches


def _find_summary_lines(frame: pd.DataFrame) -> list[int]:
    """Return the trailing rows that summarise the rows above them."""
    lines, count = [], 0
    for i in reversed(range(max(1, len(frame) - 2 * _MAX_EDGE_ROW_COUNT), len(frame))):
        row, above = frame.iloc[i].dropna(), frame.iloc[:i]
        lines.append(frame.index[i])
        is_comment = len(row) == 1 < frame.shape[1] and _COMMENT.search(str(row.iloc[0]))
        if is_comment or _has_row_name(row, above, _TOTAL) or _is_column_sum(row, above):
            count = len(lines)
        elif not _has_row_name(row, above, _STATISTIC):
            break
    return lines[:count]


def find_metadata_lines(frame: pd.DataFrame, target: int | None) -> list[int]:
    """Return the lines of units, totals and comments. Every row must have a `target` value.

    If `target` is None, only totals and leading text rows count, since new rows have unseen values.
    """
    columns = list(frame.columns[:_SAMPLE_COLUMN_COUNT])
    sample = frame[columns if target is None or target in columns else [*columns, target]]
    edge = max(1, min(_MAX_EDGE_ROW_COUNT, len(sample) // _MIN_ROWS_PER_VALUE))
    lines = _find_summary_lines(sample)
    sample = sample.iloc[: len(sample) - len(lines)]
    for is_top in (True,) if target is None else (True, False):
        for offset in range(min(edge, len(sample))):
            i = offset if is_top else len(sample) - 1 - offset
            row = sample.iloc[i].dropna()
            others = sample.iloc[i + 1 :] if is_top else sample.iloc[:i]
            body = sample.iloc[edge:] if is_top else sample.iloc[:-edge]
            if target is None:
                min_count = 1 if len(row) == 1 and sample.shape[1] > 2 else 2
                is_metadata = len(row) >= min_count and _is_text_among_numbers(row, body, min_count)
            else:
                is_metadata = not _contains(others[target], row[target]) and (
                    bool(len(row) == 1 and _COMMENT.search(str(row[target])))
                    or _is_text_among_numbers(row, body)
                    or _has_mostly_unseen_values(row, others)
                )
            if not is_metadata:
                break
            lines.append(sample.index[i])
    return lines


def drop_metadata_lines(cells: Cells, lines: list[int]) -> None:
    if lines := sorted(set(lines)):
        shown = ", ".join(map(str, lines))
        cells.notes.append(f"Left out as headers, totals or comments: line {shown}.")
        cells.frame = cells.frame.drop(lines)
