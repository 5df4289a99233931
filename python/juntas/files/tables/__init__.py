"""Table formats, and the rules that convert their cells to values. This module selects a format."""

from juntas._utils import FilePath
from juntas.files._options import ReadOptions
from juntas.files._source import decode_text, is_workbook
from juntas.files.tables.arff import is_arff, read_arff
from juntas.files.tables.binary_formats import is_parquet, read_parquet, read_workbook
from juntas.files.tables.cells import Cells, ColumnRequest
from juntas.files.tables.delimited import locate_header, read_delimited
from juntas.files.tables.metadata_rows import drop_column_metadata


def read_cells(data: bytes, path: FilePath, options: ReadOptions, request: ColumnRequest) -> Cells:
    if is_workbook(data):
        cells = read_workbook(data, path, options, request)
    elif options.sheet is not None:
        raise ValueError(f"{path} is not a workbook, so it has no sheet {options.sheet!r}")
    elif is_parquet(data):
        cells = read_parquet(data, path, options, request)
    elif is_arff(text := decode_text(data, path, options.encoding)):
        cells = read_arff(text, path, options, request)
    else:
        text = request.preprocess(text)
        cells = read_delimited(text, locate_header(text, options, request, None), options, request)
    drop_column_metadata(cells)
    cells.infers_missing_tokens = options.infers_missing_tokens
    return cells
