"""Workbooks and Parquet. A sheet is converted to delimited text, so that the same rules apply."""

import csv
import io
import re
import zipfile
from datetime import timedelta
from typing import Any, NamedTuple
from unicodedata import normalize
from xml.etree import ElementTree

import pandas as pd

from juntas._utils import FilePath
from juntas._utils.validation import import_extra
from juntas.files._names import NameIndex, make_default_name
from juntas.files._options import ReadOptions
from juntas.files._source import wrap_read_errors
from juntas.files.tables.cells import (
    UNCOMPUTED_FORMULA,
    Cells,
    ColumnRequest,
    find_inexact_columns,
    find_object_columns,
    strip_strings,
)
from juntas.files.tables.delimited import Header, locate_header, read_delimited


class _Sheet(NamedTuple):
    name: str
    text: str
    header: Header
    cell_count: int  # non-empty cells below the header
    has_numbers: bool


def read_workbook(
    data: bytes, path: FilePath, options: ReadOptions, request: ColumnRequest
) -> Cells:
    calamine = import_extra("python_calamine", "excel", "reading a workbook")
    with wrap_read_errors(path, calamine.CalamineError):
        workbook = calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
    all_names, visible = workbook.sheet_names, calamine.SheetVisibleEnum.Visible
    names = [sheet.name for sheet in workbook.sheets_metadata if sheet.visible == visible]
    hidden = [name for name in all_names if name not in names]
    if options.sheet is not None:
        names, hidden = [all_names[i] for i in NameIndex(all_names).find(options.sheet)], []
        if not names:
            choices = ", ".join(map(repr, all_names))
            raise ValueError(f"there is no sheet {options.sheet!r}; choose from {choices}")
    sheets, errors = [], []
    for name in names:
        with wrap_read_errors(path, calamine.CalamineError, KeyError, ElementTree.ParseError):
            sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
            rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
            _mark_uncomputed_formulas(rows, data, name)
        try:
            sheets += [_convert_sheet(name, rows, options, request)] if rows else []
        except ValueError as error:
            errors.append(str(error))
    if not sheets:
        hint = f"; the sheet {hidden[0]!r} is hidden, and needs --sheet" if hidden else ""
        raise ValueError((errors[0] if errors else f"{path} is empty") + hint)
    selected = _select_data_sheet(sheets)
    cells = read_delimited(selected.text, selected.header, options, request)
    cells.is_sheet, cells.has_uncomputed_formulas = True, UNCOMPUTED_FORMULA in selected.text
    if len(names + hidden) > 1:
        cells.notes.insert(0, f"Read the sheet {selected.name!r}, of {len(names + hidden)}.")
    return cells


def _convert_sheet(
    name: str, rows: list[list[Any]], options: ReadOptions, request: ColumnRequest
) -> _Sheet:
    text = io.StringIO()
    csv.writer(text, "excel-tab", lineterminator="\n").writerows(map(_format_cell, r) for r in rows)
    header = locate_header(text.getvalue(), options, request, "\t")
    body = rows[header.line :]
    has_numbers = any(type(cell) in (int, float) for row in body for cell in row)
    cell_count = sum(len(row) - row.count("") for row in body)
    return _Sheet(name, text.getvalue(), header, cell_count, has_numbers)


def _select_data_sheet(sheets: list[_Sheet]) -> _Sheet:
    """Return the first sheet with the columns of the largest, to skip any codebook."""
    largest = max(sheets, key=lambda sheet: sheet.cell_count)

    def is_similar(sheet: _Sheet) -> bool:
        names, expected = ({n.casefold() for n in s.header.names if n} for s in (sheet, largest))
        return 2 * len(names & expected) > len(names) and sheet.has_numbers == largest.has_numbers

    return next((sheet for sheet in sheets if sheet.cell_count and is_similar(sheet)), largest)


def _format_cell(cell: Any) -> str:
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, float):
        return str(cell).removesuffix(".0")
    if isinstance(cell, timedelta) and cell.days > 0:  # str() would write "1 day, 15:00:00"
        hours, _, minutes = str(cell - timedelta(cell.days)).partition(":")
        return f"{24 * cell.days + int(hours)}:{minutes}"
    text = str(getattr(cell, "value", cell) if type(cell).__name__ == "CellError" else cell)
    return normalize("NFC", text).replace("\r", " ").replace("\n", " ")


def _mark_uncomputed_formulas(rows: list[list[Any]], data: bytes, sheet_name: str) -> None:
    """Put `UNCOMPUTED_FORMULA` in `rows` for each xlsx formula that has no cached result.

    calamine returns these as blanks. openpyxl omits their value, and XlsxWriter writes 0 and sets
    fullCalcOnLoad.
    """
    if not zipfile.is_zipfile(io.BytesIO(data)):
        return
    archive = zipfile.ZipFile(io.BytesIO(data))
    if "xl/workbook.xml" not in archive.namelist():
        return
    book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    sheet = next(s for s in book.iterfind(".//{*}sheet") if s.get("name") == sheet_name)
    link_id = next(value for key, value in sheet.items() if key.endswith("}id"))
    target = next(link.attrib["Target"] for link in links if link.get("Id") == link_id)
    xml = archive.read(target[1:] if target.startswith("/") else f"xl/{target}")
    if not re.search(rb"[<:]f[ >]", xml):
        return
    formulas = ElementTree.fromstring(xml).findall(".//{*}c[{*}f][@r]")
    are_placeholders = book.find("{*}calcPr[@fullCalcOnLoad='1']") is not None and all(
        cell.findtext("{*}v") == "0" for cell in formulas
    )
    for cell in formulas:
        if are_placeholders or not (cell.findtext("{*}v") or cell.get("t") == "str"):
            letters = cell.attrib["r"].rstrip("0123456789")
            row = int(cell.attrib["r"][len(letters) :])
            column = sum((ord(c) - 64) * 26**i for i, c in enumerate(reversed(letters)))
            rows += [[] for _ in range(row - len(rows))]
            rows[row - 1] += [""] * (column - len(rows[row - 1]))
            rows[row - 1][column - 1] = UNCOMPUTED_FORMULA
    width = max(map(len, rows), default=0)
    for cells in rows:
        cells += [""] * (width - len(cells))


def is_parquet(data: bytes) -> bool:
    # A text header may also start with PAR1, which is a gene name.
    return data.startswith(b"PAR1") and b"\0" in data[:100]


def read_parquet(
    data: bytes, path: FilePath, options: ReadOptions, request: ColumnRequest
) -> Cells:
    arrow = import_extra("pyarrow", "parquet", "reading Parquet")
    parquet = import_extra("pyarrow.parquet", "parquet", "reading Parquet")
    with wrap_read_errors(path, arrow.ArrowException, OSError):
        table = parquet.ParquetFile(arrow.BufferReader(data)).read()
    if table.num_rows == 0:
        raise ValueError(f"{path} has no rows")
    # pandas stores a RangeIndex as metadata rather than as a column.
    for entry in (table.schema.pandas_metadata or {}).get("index_columns", []):
        if isinstance(entry, dict) and entry["name"] not in (None, *table.column_names):
            values = range(entry["start"], entry["stop"], entry["step"])
            if len(values) == table.num_rows:
                table = table.append_column(str(entry["name"]), arrow.array(values))
    names, notes, indices = [], [], []
    for index, column in enumerate(table.schema):
        name = (options.header and _format_cell(column.name).strip()) or make_default_name(index)
        name = "" if column.name.startswith("__index_level_") else name  # pandas' row names
        is_scalar = not (arrow.types.is_nested(column.type) or "binary" in str(column.type))
        names.append(name if is_scalar else "")
        if is_scalar:
            indices.append(index)
        elif name:
            notes.append(f"Left out {name!r}, which has the type {column.type}.")
    scalars = table.select(indices).rename_columns(list(map(str, indices)))
    frame, lookup = (
        scalars.to_pandas(ignore_metadata=True),
        NameIndex.from_header(names, options.header),
    )
    frame.columns, frame.index = indices, pd.RangeIndex(1, len(frame) + 1)
    for index in find_inexact_columns(frame):
        if arrow.types.is_integer(table.column(index).type):
            frame[index] = pd.array(table.column(index).to_pylist())
    for index in {*request.string_columns(lookup), *find_object_columns(frame)} & {*indices}:
        codes, distinct = pd.factorize(frame[index])
        strings = pd.Series([*map(_format_cell, distinct.tolist()), None], dtype=object)
        frame[index] = strings.array[codes]
    sequences = lookup.find_all([request.sequence_column])
    unparsed = strip_strings(frame, options.missing_tokens, sequences)
    return Cells(frame, names, notes, options.header, unparsed=unparsed)
