"""Sample metadata, PLINK's whitespace-delimited text files, and the size limits of a fileset."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from juntas import _core
from juntas._utils import Array, FilePath
from juntas.files._source import open_stream, read_lines, strip_compression_suffix, wrap_read_errors

PHENOTYPE = "phenotype"
MALE, FEMALE = 1.0, 2.0
FAM_COLUMNS = ("FID", "IID", "PAT", "MAT", "SEX", "PHENOTYPE")
_QUOTES = "\"'"  # which R writes around strings
_CHUNK_SIZE = 1 << 20


class Limit(NamedTuple):
    """A size limit that docs/limits.md states."""

    noun: str
    max_count: int

    def check_count(self, count: int, path: FilePath) -> None:
        if count > self.max_count:
            raise ValueError(
                f"{path} has too many {self.noun}, at least {count:,}; "
                f"the limit is {self.max_count:,}"
            )

    def check_line_count(self, path: Path, header_line_count: int = 0) -> None:
        """Check a file that has one line per item, in constant memory."""
        if path.stat().st_size <= self.max_count and strip_compression_suffix(path) == path:
            return
        with open_stream(path) as stream, wrap_read_errors(path, Exception):
            chunks = iter(partial(stream.read, _CHUNK_SIZE), b"")
            line_count = sum(chunk.count(b"\n") for chunk in chunks)
        self.check_count(line_count - header_line_count, path)


SAMPLE_LIMIT = Limit("samples", 10_000_000)
VARIANT_LIMIT = Limit("variants", _core.MAX_COLUMNS)
ALLELE_LIMIT = Limit("alleles at one site", 1 << 15)


@dataclass(frozen=True)
class Samples:
    """One array per attribute, or None where the format does not store it."""

    path: FilePath
    individuals: Array
    families: Array | None = None
    source_ids: Array | None = None  # PLINK 2's SID, which distinguishes one individual's samples
    has_parents: Array | None = None
    sexes: Array | None = None  # NaN if unknown
    phenotypes: dict[str, Array] = field(default_factory=dict)  # unparsed strings

    def __len__(self) -> int:
        return len(self.individuals)

    @classmethod
    def from_fields(
        cls, path: FilePath, fields: Array, names: tuple[str, ...] = FAM_COLUMNS
    ) -> Self:
        """Parse the columns of a .fam or .psam file. Every non-standard one is a phenotype."""
        if any(quote in "".join(fields.ravel().tolist()) for quote in _QUOTES):
            fields = np.strings.strip(fields.astype(str), _QUOTES).astype(object)
        columns = dict(zip(names, fields.T, strict=True))
        if names == FAM_COLUMNS:
            columns[PHENOTYPE] = columns.pop("PHENOTYPE")
        families, individuals, fathers, mothers, sexes, source_ids = (
            columns.pop(name, None) for name in (*FAM_COLUMNS[:5], "SID")
        )
        if individuals is None:
            raise ValueError(f"{path} has no column IID; its header is {' '.join(names)!r:.60}")
        if sexes is not None:
            masks = [np.isin(sexes, codes) for codes in (["1", "M", "m"], ["2", "F", "f"])]
            sexes = np.select(masks, [MALE, FEMALE], np.nan)
        has_parents = None if fathers is None else (fathers != "0") | (mothers != "0")
        return cls(path, individuals, families, source_ids, has_parents, sexes, columns)


def read_samples(path: Path) -> Samples:
    """Read a .fam file, or a .psam file, which may have a header."""
    SAMPLE_LIMIT.check_line_count(path, header_line_count=path.suffix == ".psam")
    lines = read_lines(path)
    header = next((line for line in lines if line.startswith(("#FID", "#IID"))), None)
    names = FAM_COLUMNS if header is None else tuple(header[1:].split())
    if len(set(names)) < len(names):
        raise ValueError(f"the header of {path} repeats a name: {' '.join(names)}")
    return Samples.from_fields(path, split_fields(lines, path, len(names), len(names)), names)


def read_oxford_samples(path: Path) -> Samples:
    """Read a .sample file, whose first two lines are the columns' names and types."""
    SAMPLE_LIMIT.check_line_count(path, header_line_count=2)
    width = len((lines := read_lines(path))[0].split())
    fields = split_fields(lines, path, width, width)
    if width == 0 or len(fields) < 2 or fields[1, 0] != "0":
        raise ValueError(
            f"the second line of {path} must have the columns' types, such as 0 0 0 D"
            f"; got {''.join(lines[1:2])!r:.60}"
        )
    names = ["SEX" if name.lower() == "sex" else name for name in fields[0]]
    ids = ["FID", "IID"] if names[1:2] not in ([], ["missing"]) and fields[1, 1] == "0" else ["IID"]
    names[: len(ids)] = ids
    for column in (fields[2:, i] for i in np.flatnonzero(fields[1] == "B")):
        column[:] = [{"0": "1", "1": "2"}.get(cell, cell) for cell in column]  # PLINK's coding
    samples = Samples.from_fields(path, fields[2:], tuple(names))
    samples.phenotypes.pop("missing", None)
    return samples


def split_fields(lines: list[str], path: Path, min_width: int, max_width: int) -> Array:
    """Return one row of strings per non-comment line. As in PLINK, the first sets the width.

    bed-reader's parser is not used, since it rejects spaces in a .bim and # within an id.
    """
    rows = ["" if line[:1] == "#" else line for line in lines]
    counts = np.fromiter(map(len, map(str.split, rows)), np.intp, len(rows))
    width = min_width if next(filter(None, counts), 0) == min_width else max_width
    if (is_short := (counts > 0) & (counts < width)).any():
        row = int(is_short.argmax())
        raise ValueError(f"line {row + 1} of {path} has {counts[row]} columns; expected {width}")
    for row in np.flatnonzero(counts > width).tolist():
        rows[row] = " ".join(rows[row].split()[:width])
    # One flat list is several times faster than a list per line.
    return np.fromiter(" ".join(rows).split(), object).reshape(-1, width)
