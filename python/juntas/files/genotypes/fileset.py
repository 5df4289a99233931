"""The interface of every genotype format, call storage, and the table that reads calls lazily."""

import tempfile
import weakref
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from juntas import _core
from juntas._data.table import LazyTable, Table
from juntas._utils import Array
from juntas.files._snps import Snp, Snps, find_counted_alleles
from juntas.files._source import read_lines, strip_compression_suffix
from juntas.files.genotypes.samples import VARIANT_LIMIT, Samples, split_fields

MISSING_CALL = 255
_BLOCK_CALL_COUNT = 1 << 20
# For each format, the alternative suffixes of each companion file.
_COMPANION_SUFFIXES = {
    ".bed": [[".bim"], [".fam"]],
    ".pgen": [[".pvar", ".pvar.zst", ".pvar.gz", ".bim"], [".psam", ".fam"]],
    ".ped": [[".map", ".map{compression}"]],
    ".bgen": [[".sample"]],
}
# The four 2-bit calls in each byte value, from the lowest bits.
_CALLS_IN_BYTE = (np.arange(256)[:, None] >> np.arange(0, 8, 2) & 3).astype(np.uint8)
_UNPACK_TABLE = np.array([0, 1, 2, MISSING_CALL], np.uint8)[_CALLS_IN_BYTE].view(np.uint32).ravel()


class CallReader(ABC):
    """Random access to a file's genotypes. A call is a uint8 allele count, or `MISSING_CALL`."""

    ploidy, has_dosages = 2, False

    @abstractmethod
    def read_hard_calls(self, samples: Array, snps: Array) -> Array:
        """Return the calls that the file stores, or else those within 0.1 of a dosage."""

    def read_dosages(self, samples: Array, snps: Array) -> Array:
        """Return the expected copies of the counted alleles as float32, with NaN if missing."""
        return convert_to_floats(self.read_hard_calls(samples, snps))

    def read_calls(self, samples: Array, snps: Array, is_nearest: bool = True) -> Array:
        """Return the calls nearest to the dosages, or the hard calls, with a column per SNP."""
        if not (is_nearest and self.has_dosages):
            return self.read_hard_calls(samples, snps)
        calls = np.empty((len(samples), len(snps)), np.uint8, order="F")
        for block in iter_slices(len(snps), 4 * len(samples)):  # which fit in the CPU cache
            calls[:, block] = _core.round_dosages(self.read_dosages(samples, snps[block]).T).T
        return calls

    def read_alt_counts(self, samples: Array, snp: int) -> Array:
        """Return one column per counted allele. Formats with multiallelic sites override this."""
        return self.read_hard_calls(samples, np.array([snp]))

    def count_alleles(
        self, samples: Array, snp: int, alleles: list[int], is_nearest: bool
    ) -> Array:
        """Return the total copies of `alleles`, where 0 is the uncounted allele."""
        calls = self.read_calls(samples, np.array([snp]), is_nearest)
        counts = counts if (counts := self.read_alt_counts(samples, snp)).shape[1] > 1 else calls
        totals = np.c_[self.ploidy - calls, counts][:, alleles].sum(axis=1)
        return np.asarray(np.where(calls[:, 0] == MISSING_CALL, MISSING_CALL, totals), np.uint8)


@dataclass(frozen=True)
class Fileset:
    samples: Samples
    snps: Snps
    reader: CallReader
    notes: list[str] = field(default_factory=list)
    errors: dict[int, str] = field(default_factory=dict)  # by SNP; raised only if it is selected

    def check_readable(self, snps: Sequence[int] | Array) -> None:
        if self.errors and len(unreadable := np.intersect1d(list(self.errors), snps)):
            raise ValueError(self.errors[int(unreadable[0])])

    def read_column(self, snp: int) -> Array:
        self.check_readable([snp])
        return self.reader.read_dosages(np.arange(len(self.samples)), np.array([snp]))[:, 0]


def get_block_size(row_length: int) -> int:
    """Return how many rows of `row_length` calls to process at a time."""
    return max(1, _BLOCK_CALL_COUNT // max(1, row_length))


def iter_slices(row_count: int, row_length: int) -> Iterator[slice]:
    step = get_block_size(row_length)
    return (slice(start, start + step) for start in range(0, row_count, step))


def convert_to_floats(calls: Array) -> Array:
    return np.where(calls == MISSING_CALL, np.float32("nan"), calls)


def get_companion_paths(path: Path) -> list[list[Path]]:
    bare_path = strip_compression_suffix(path)
    return [
        [bare_path.with_suffix(suffix.format(compression=path.suffix)) for suffix in group]
        for group in _COMPANION_SUFFIXES.get(bare_path.suffix.lower(), [])
    ]


def find_companions(path: Path) -> Iterator[Path]:
    for group in get_companion_paths(path):
        if (companion := next(filter(Path.exists, group), None)) is None:
            raise ValueError(f"{group[0]} is missing, and {path.name} cannot be read without it")
        yield companion


def read_variant_file(path: Path, allele_column_count: int) -> list[Array]:
    """Return the ids, chromosomes, positions and allele columns of a .bim or .map file."""
    VARIANT_LIMIT.check_line_count(path)
    width = 4 + allele_column_count  # including the centimorgans, which are optional
    columns = list(split_fields(read_lines(path), path, width - 1, width).T)
    positions, *alleles = columns[-1 - allele_column_count :]
    try:  # through float, since R writes 100000 as 1e+05
        return [columns[1], columns[0], positions.astype(float).astype(np.int64), *alleles]
    except ValueError as error:
        raise ValueError(f"{path} has a non-numeric position: {error}") from None


class RowFile:
    """Fixed-width rows of bytes in a temporary file. A pickle contains the bytes."""

    def __init__(self, width: int) -> None:
        self.width, self.row_count = width, 0
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def append(self, rows: Array, start: int | None = None) -> None:
        """With `start`, skip to that row. The skipped rows are zero, and form a sparse file."""
        self.row_count = self.row_count if start is None else start
        self._file.seek(self.row_count * self.width)
        self._file.write(np.ascontiguousarray(rows).data)
        self.row_count += rows.nbytes // self.width

    def map_rows(self) -> Array:
        self._file.flush()
        data = np.memmap(self._file, np.uint8, "r") if self.row_count else np.empty(0, np.uint8)
        return np.asarray(data).reshape(-1, self.width)

    def __reduce__(self) -> Any:
        return RowFile, (self.width,), np.array(self.map_rows())

    def __setstate__(self, rows: Array) -> None:
        self.append(rows)


class PackedCalls(CallReader):
    """The calls of a sequential format, at two bits each, with one row per SNP.

    `dosages` has the core's dosage codes, up to the last SNP that has any. Where a code is 0, the
    hard call is the dosage.
    """

    def __init__(self, sample_count: int) -> None:
        self.sample_count, self.rows = sample_count, RowFile((sample_count + 3) // 4)
        self.dosages = RowFile(2 * sample_count)

    def append_dosages(self, codes: Array, first_snp: int) -> None:
        self.dosages.append(codes, first_snp)
        self.has_dosages = True

    def read_hard_calls(self, samples: Array, snps: Array) -> Array:
        calls = _UNPACK_TABLE[self.rows.map_rows()[snps]].view(np.uint8)
        return take_samples(calls[:, : self.sample_count], samples)

    def read_dosages(self, samples: Array, snps: Array) -> Array:
        rows = self.dosages.map_rows().view(np.uint16)
        codes = np.zeros((len(snps), self.sample_count), np.uint16)
        codes[snps < len(rows)] = rows[snps[snps < len(rows)]]
        codes = take_samples(codes, samples)
        dosages = (codes - 1) * np.float32(self.ploidy / _core.DOSAGE_STEP_COUNT)
        return (
            dosages
            if codes.all()
            else np.where(codes, dosages, super().read_dosages(samples, snps))
        )


def take_samples(rows: Array, samples: Array) -> Array:
    """Convert one row per SNP to one row per selected sample, without a copy if those are all."""
    is_all = np.array_equal(samples, np.arange(rows.shape[1]))
    return np.asarray(rows if is_all else rows.take(samples, axis=1)).T


class Genotypes(LazyTable):
    """A table of selected samples and SNPs, read on demand, followed by in-memory columns.

    `snps[position]` has the id, the chromosome, the position and the alleles of a column.
    """

    has_missing_calls = True

    def __init__(
        self, fileset: Fileset, samples: Array, snps: Array, extra: list[Array], names: list[str]
    ) -> None:
        super().__init__(len(samples), names)
        self._reader, self._samples, self._snp_indices = fileset.reader, samples, snps
        self._extra_columns, self._sexes = extra, fileset.samples.sexes
        self.snps = fileset.snps.take(snps)
        self.dosage_count = len(snps) if self._reader.has_dosages else 0
        self._trained_snps: dict[int, Snp] = {}  # by column, where a model has other alleles

    @cached_property
    def loci(self) -> Array | None:
        loci, padding = self.snps.loci, np.full((len(self._extra_columns), 2), None)
        return None if loci is None else np.vstack([loci, padding])

    @property
    def male_indicator(self) -> Array | None:
        """1, 0 or NaN for each row, if the file records sex and a column is X- or Y-linked."""
        if self._sexes is None or not (self.snps.is_on("X") | self.snps.is_on("Y")).any():
            return None
        return np.asarray(2 - self._sexes[self._samples])  # PLINK codes males 1 and females 2

    @cached_property
    def alleles(self) -> list[str]:  # type: ignore[override]
        return self.snps.alleles + [""] * len(self._extra_columns)

    def align_alleles(self, alleles: list[str]) -> Self:
        """Incompatible alleles raise `ValueError` only when their column is read."""
        if alleles == self.alleles:
            return self
        table = copy(self)
        table._trained_snps = {
            position: trained
            for position, (actual, expected) in enumerate(zip(self.alleles, alleles, strict=True))
            if actual and actual != expected and (trained := Snp.with_alleles("", expected))
        }
        return table

    def drop_dosages(self) -> Self:
        table = copy(self)
        table.dosage_count = 0
        return table

    def has_same_values(self, other: Table) -> bool:
        return (
            isinstance(other, Genotypes)
            and (self._reader, self.names) == (other._reader, other.names)
            and (self.alleles, self.dosage_count) == (other.alleles, other.dosage_count)
            and np.array_equal(self._samples, other._samples)
        )

    def take_rows(self, rows: Array) -> Self:
        table = copy(self)
        table.row_count, table._samples = len(rows), self._samples[rows]
        table._extra_columns = [values[rows] for values in self._extra_columns]
        return table

    def _read_calls(self, start: int, stop: int) -> Array:
        reader, samples, is_nearest = self._reader, self._samples, self.dosage_count > 0
        calls = reader.read_calls(samples, self._snp_indices[start:stop], is_nearest)
        for position in self._trained_snps.keys() & range(start, stop):
            snp, name = self.snps[position], str(self.names[position])
            if not snp.has_alleles:
                raise ValueError(f"the SNP {name!r} has no alleles to match to the model's")
            alleles = find_counted_alleles(snp, self._trained_snps[position], name)
            index = int(self._snp_indices[position])
            calls[:, position - start] = reader.count_alleles(samples, index, alleles, is_nearest)
        return calls

    def read_dosages(self, positions: Sequence[int]) -> Array:
        if max(positions) >= len(self.snps):
            return super().read_dosages(positions)
        return self._reader.read_dosages(self._samples, self._snp_indices[positions])

    def get_column(self, position: int) -> Array:
        if position >= len(self.snps):
            return self._extra_columns[position - len(self.snps)]
        return convert_to_floats(self._read_calls(position, position + 1)[:, 0])

    def iter_blocks(self, start: int, stop: int) -> Iterator[tuple[Sequence[int], Array]]:
        if start < (stop := min(stop, len(self.snps))):
            yield range(start, stop), convert_to_floats(self._read_calls(start, stop))

    def get_genotype_calls(self, start: int, stop: int) -> Array | None:
        has_diploid_calls = start < len(self.snps) and self._reader.ploidy == 2
        return self._read_calls(start, stop) if has_diploid_calls else None
