"""Formats that are recognised but not read. Each error gives a command that converts the file."""

import json
import re
import shlex
import sys
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from juntas._utils import FilePath
from juntas.files._source import strip_compression_suffix

# From the suffix of a companion file, or "" for a fileset's stem, to those of the genotype file.
_MAIN_FILES = {"": (".bed", ".pgen", ".ped", ".bgen"), ".bim": (".bed", ".pgen")}
_MAIN_FILES |= {".fam": (".bed", ".pgen"), ".pvar": (".pgen",), ".map": (".ped",)}
# From the first column names of a format with one row per SNP to its annotation columns.
_TRANSPOSED_FORMATS: dict[tuple[str, ...], tuple[str, list[int]]] = {
    ("rs#", "alleles", "chrom"): ("HapMap", list(range(1, 11))),
    ("rs", "alleles", "chrom"): ("HapMap", list(range(1, 11))),
    ("chr", "snp", "(c)m"): ("PLINK's .traw", [0, 2, 3, 4, 5]),
}
_MARKER_HEADER = re.compile(r"#?(snp|marker|variant|locus|rs)s?[\W_]?(id|name)?", re.IGNORECASE)
_MARKER_ID = re.compile(r"(rs|snp_?)\d+|(chr)?[\dXY]{1,2}:\d+.*|chr\w\w?_\d+", re.IGNORECASE)
_CALL = re.compile(r"-?[0-3](\.\d+)?|-9|[A-Z]|[A-Z01.-][/|:]?[A-Z01.-]|[-.?]?")
_NON_BLANK_LINE = re.compile(r"^.*\S.*", re.MULTILINE)
_SAMPLE_LINE_COUNT, _SAMPLE_CELL_COUNT, _MAX_ANNOTATION_COUNT = 20, 50, 10


def reject_unsupported_format(path: FilePath) -> None:
    """Raise `ValueError` if the suffix is that of an unsupported format."""
    bare_path, exists = strip_compression_suffix(path), Path(path).exists()
    suffix = bare_path.suffix.lower() if exists else ""
    stem = bare_path.with_suffix("") if exists and bare_path.name else bare_path
    for main_file in (f"{stem}{other}" for other in _MAIN_FILES.get(suffix, ())):
        if (suffix or not exists) and Path(main_file).exists():
            raise ValueError(f"{path} is not the fileset's genotype file; expected {main_file}")
    sample = ["--sample", f"{stem}.sample"] if Path(f"{stem}.sample").exists() else []
    if suffix == ".gen" and sample:
        name, options = "Oxford's .gen", ["--gen", path, "ref-unknown", *sample]
    elif suffix == ".haps":
        name, options = "Oxford's .haps", ["--haps", path, *sample]
    elif suffix == ".tped":
        name, options = "PLINK's .tped", ["--tped", path, "--tfam", f"{stem}.tfam"]
    else:
        return
    output = f"{stem}-converted"
    command = ["plink2", *map(str, options), "--allow-extra-chr", "--make-pgen", "--out", output]
    raise ValueError(
        f"{path} is in {name} format, which juntas does not read; "
        f"convert it to {output}.pgen with: {shlex.join(command)}"
    )


def reject_transposed_table(
    text: str, path: FilePath, expected_names: Sequence[str], id_columns: Sequence[str]
) -> None:
    """Raise `ValueError` if the first lines show one row per SNP and one column per sample."""
    if text.startswith("##fileformat=VCF"):
        raise ValueError(f"{path} is VCF, which must be a regular file or standard input (-)")
    header, *lines = (m[0] for m in islice(_NON_BLANK_LINE.finditer(text), _SAMPLE_LINE_COUNT))
    separator = max("\t,; ", key=header.count)
    names = _split_line(header, separator, -1)
    if entry := _TRANSPOSED_FORMATS.get(tuple(name.lower() for name in names[:3])):
        advice = _format_transpose_command(path, separator, entry[1], has_labels=False)
        raise ValueError(f"{path} is in {entry[0]} format, with a row for each SNP; {advice}")

    expected, id_name = {name.casefold() for name in expected_names}, names[0] or "1"
    has_declared_id = {id_name.casefold(), "1"} & set(map(str.casefold, id_columns))
    if has_declared_id or not names[-1] or expected.intersection(map(str.casefold, names[1:])):
        return
    rows = [_split_line(line, separator, _SAMPLE_CELL_COUNT)[:_SAMPLE_CELL_COUNT] for line in lines]
    has_labels = names[0].casefold() in expected  # the header has labels instead of sample ids
    if (annotations := _find_annotation_columns(names, rows, has_labels)) is not None:
        raise make_transposed_error(path, separator, annotations, None if has_labels else id_name)


def make_transposed_error(
    path: FilePath, separator: str, annotations: list[int], id_name: str | None
) -> ValueError:
    """`id_name` is the first cell of the file, or None if the first line contains the labels."""
    advice = _format_transpose_command(path, separator, annotations, has_labels=id_name is None)
    if id_name is not None and _MARKER_ID.fullmatch(id_name):  # as in BIMBAM
        advice = "it has no sample ids either, so transpose it and add a column of ids or labels"
    elif id_name is not None:
        option = shlex.join(["--id", id_name])
        advice = f"if its rows are the samples, pass {option}; otherwise {advice}"
    return ValueError(f"the SNPs of {path} seem to be in rows, and must be in columns; {advice}")


def _find_annotation_columns(
    names: list[str], rows: list[list[str]], has_labels: bool
) -> list[int] | None:
    """Return the columns between the SNP ids and the calls, or None if the rows are not SNPs."""
    row_names = [row[0] for row in rows]
    if len(set(row_names)) < max(2, len(row_names)):
        return None
    are_words = has_labels and all(name[:1].isalpha() for name in row_names)
    has_classes = are_words and 2 * len(set(names[1:])) < len(names)  # column names do not repeat
    if are_words and names[1:2] == [""]:
        rows = rows[-1:]  # R/qtl's csvr, in which more traits may precede the markers
    elif not (
        has_classes
        or _MARKER_HEADER.fullmatch(names[0])
        or all(map(_MARKER_ID.fullmatch, row_names))
    ):
        return None
    is_call_column = [all(map(_CALL.fullmatch, cells)) for cells in zip(*rows, strict=False)]
    last = max((index for index, is_call in enumerate(is_call_column) if not is_call), default=0)
    has_calls = last <= _MAX_ANNOTATION_COUNT and len(is_call_column) - last > 2
    return list(range(1, last + 1)) if has_calls else None


def _split_line(line: str, separator: str, max_splits: int) -> list[str]:
    return [cell.strip(' "') for cell in line.split(separator.strip(" ") or None, max_splits)]


def _format_transpose_command(
    path: FilePath, separator: str, annotations: list[int], has_labels: bool
) -> str:
    separator = json.dumps(r"\s+" if separator == " " else separator)
    set_id_name = "" if has_labels else 't.iat[0, 0] = "id"; '
    script = (
        f"import sys, pandas; t = pandas.read_csv(sys.argv[1], sep={separator}, dtype=str, "
        f"header=None).drop(columns={annotations}); {set_id_name}"
        "t.T.to_csv(sys.argv[2], header=False, index=False)"
    )
    source = "FILE" if path == "-" else str(path)
    output = f"{strip_compression_suffix(source).with_suffix('')}-transposed.csv"
    command = shlex.join([sys.executable, "-c", script, source, output])
    return f"convert it to {output} with: {command}"
