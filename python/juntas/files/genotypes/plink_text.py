"""PLINK's text formats with one line per sample: .ped (alleles) and .raw (allele counts)."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from juntas import _core
from juntas._utils import Array
from juntas.files._options import NA_VALUES, ReadOptions
from juntas.files._snps import Snps
from juntas.files._source import decode_text, iter_lines, peek_prefix, read_bytes
from juntas.files.genotypes.fileset import (
    Fileset,
    PackedCalls,
    RowFile,
    find_companions,
    iter_slices,
    read_variant_file,
)
from juntas.files.genotypes.samples import FAM_COLUMNS, SAMPLE_LIMIT, VARIANT_LIMIT, Samples

_FAM_WIDTH = len(FAM_COLUMNS)
_RAW_HEADER = re.compile(rb"#?" + rb"[ \t]+".join(map(str.encode, FAM_COLUMNS)) + rb"[ \t]")
_RAW_COMMENT_PREFIXES = b"#", b"\x1a"  # the second is the DOS end-of-file marker
_RAW_COLUMN_NAME = re.compile(r"(.+)_([^_(]+)(?:\(/(.+)\))?")
_RAW_MISSING_TOKENS = frozenset(map(str.encode, NA_VALUES))


def _decode_fields(rows: Iterable[list[bytes]], path: Path, encoding: str | None) -> Array:
    text = decode_text(b"\n".join(map(b"\t".join, rows)), path, encoding)
    return np.array([line.split("\t") for line in text.split("\n")], object)


def _transpose_calls(
    calls: _core.SampleMajorCalls, sample_count: int, snp_count: int
) -> PackedCalls:
    reader = PackedCalls(sample_count)
    for snps in iter_slices(snp_count, reader.rows.width):
        reader.rows.append(calls.transpose(snps.start, snps.stop))
    return reader


def open_ped(path: Path, encoding: str | None) -> Fileset:
    """As in PLINK, the counted allele is the minor allele among the founders."""
    path.stat()  # report a missing .ped file before a missing .map file
    (map_path,) = find_companions(path)
    ids, chromosomes, positions = read_variant_file(map_path, 0)
    if len(ids) == 0:
        raise ValueError(f"{map_path} lists no SNPs")
    decoder, samples = _core.PedDecoder(ids.tolist()), []
    for line_number, line in iter_lines(path):
        if line.startswith(b"#"):
            continue
        *sample, genotypes = line.split(None, _FAM_WIDTH)
        is_founder = sample[2:4] == [b"0", b"0"]
        try:
            decoder.append_text(genotypes if len(sample) == _FAM_WIDTH else b"", is_founder)
        except ValueError as error:
            raise ValueError(f"line {line_number} of {path} {error}") from None
        samples.append(sample)
        SAMPLE_LIMIT.check_count(len(samples), path)
    if not samples:
        raise ValueError(f"{path} is empty")
    alleles = (np.array(decoder.list_alleles(is_counted), object) for is_counted in (True, False))
    return Fileset(
        Samples.from_fields(path, _decode_fields(samples, path, encoding)),
        Snps(ids, chromosomes, positions, *alleles),
        _transpose_calls(decoder, len(samples), len(ids)),
    )


def open_raw(path: Path, encoding: str | None) -> Fileset:
    """As in PLINK, any run of whitespace is one separator."""
    lines, is_table = iter_lines(path), not _RAW_HEADER.match(peek_prefix(path))
    if is_table:
        lines, encoding = _iter_table_lines(path, encoding), "utf-8"
    header = next(lines)[1].split(b"\t" if is_table else None)
    all_names = _decode_fields([header], path, encoding)[0, _FAM_WIDTH:].tolist()
    # --recode AD adds a redundant heterozygosity column for each SNP.
    snp_names = ["" if name.endswith("_HET") else name for name in all_names]
    if not (names := list(filter(None, snp_names))):
        raise ValueError(f"{path} has no SNPs")
    VARIANT_LIMIT.check_count(len(names), path)
    decoder, dosages = _core.RawDecoder(snp_names), RowFile(2 * len(names))
    samples: list[list[bytes]] = []
    for line_number, line in lines:
        if line.startswith(_RAW_COMMENT_PREFIXES) and len(line.split()) != len(header):
            continue
        *sample, counts = line.split(b"\t" if is_table else None, _FAM_WIDTH)
        try:
            if len(sample) < _FAM_WIDTH or not decoder.append_text(counts):
                sample, values = _parse_irregular_row(line, all_names, is_table)
                decoder.append_values(values)
        except ValueError as error:
            raise ValueError(f"line {line_number}: {error}") from None
        if len(codes := decoder.get_dosage_codes()):
            dosages.append(codes, len(samples))
        samples.append(sample)
        SAMPLE_LIMIT.check_count(len(samples), path)
    if not samples:
        raise ValueError(f"{path} has no rows below the header")
    reader, padding = (
        _transpose_calls(decoder, len(samples), len(names)),
        len(samples) - dosages.row_count,
    )
    for snps in iter_slices(len(names), reader.rows.width) if dosages.row_count else ():
        codes = dosages.map_rows().view(np.uint16)[:, snps].T
        reader.append_dosages(np.pad(codes, [(0, 0), (0, padding)]), snps.start)
    fields = [m.groups("") if (m := _RAW_COLUMN_NAME.fullmatch(n)) else (n, "", "") for n in names]
    ids, counted, others = np.array(fields, object).T
    return Fileset(
        Samples.from_fields(path, _decode_fields(samples, path, encoding)),
        Snps(ids, np.full(len(ids), "", object), np.zeros(len(ids), np.int64), counted, others),
        reader,
    )


def _parse_irregular_row(
    line: bytes, names: list[str], is_table: bool
) -> tuple[list[bytes], list[float]]:
    """Parse a row with empty cells or other missing-value tokens into its sample and dosages."""
    width, cells = _FAM_WIDTH + len(names), line.split(b"\t" if is_table else None)
    delimited = line.rstrip(b"\n").split(b"\t" if b"\t" in line else b" ")
    if len(cells) < width <= len(delimited) and not any(delimited[width:]):
        cells = [cell.strip() for cell in delimited[:width]]
    if len(cells) != width:
        raise ValueError(f"the row has {len(cells):,} cells; expected {width:,}")
    values = []
    for cell, name in zip(cells[_FAM_WIDTH:], names, strict=True):
        try:
            token = cell.strip(b'"').replace(b",", b".")
            values.append(np.nan if token in _RAW_MISSING_TOKENS else float(token))
        except ValueError:
            cause = f"{cell.decode(errors='replace')} in column {name!r} is not an allele count"
            raise ValueError(f"{cause} from 0 to 2") from None
    return [cell or b"NA" for cell in cells[:_FAM_WIDTH]], values


def _iter_table_lines(path: Path, encoding: str | None) -> Iterator[tuple[int, bytes]]:
    """Convert a file that R or a spreadsheet saved with quotes, commas or a title, in memory."""
    from juntas.files.tables import read_cells
    from juntas.files.tables.cells import ColumnRequest

    def unify_separators(text: str) -> str:
        header = re.search(r"FID.{,50}PHENOTYPE", text, re.IGNORECASE)
        return re.sub(r"[ \t]+", "\t", text) if header and {*" \t"} <= {*header[0]} else text

    request = ColumnRequest(["IID"], lambda _: range(_FAM_WIDTH), preprocess=unify_separators)
    cells = read_cells(read_bytes(path), path, ReadOptions(encoding=encoding), request)
    if tuple(name.lstrip("#").upper() for name in cells.names[:_FAM_WIDTH]) != FAM_COLUMNS:
        raise ValueError(f"{path} does not start with the columns {' '.join(FAM_COLUMNS)}")
    frame = cells.frame.dropna(how="all", subset=cells.frame.columns[1:])  # such as a footer
    rows = [cells.names, *frame.to_numpy(object, na_value="NA")]
    for line_number, row in zip([0, *frame.index], rows, strict=True):
        yield line_number, "\t".join(" ".join(str(cell).split()) for cell in row).encode()
