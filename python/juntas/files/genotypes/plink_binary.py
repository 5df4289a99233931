"""PLINK 1's .bed, through bed-reader, and PLINK 2's .pgen, through pgenlib."""

import os
import struct
import threading
from collections.abc import Callable
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np

from juntas._utils import Array
from juntas._utils.validation import import_extra
from juntas.files._snps import Snps
from juntas.files._source import wrap_read_errors
from juntas.files.genotypes.fileset import (
    CallReader,
    Fileset,
    find_companions,
    iter_slices,
    read_variant_file,
)
from juntas.files.genotypes.samples import VARIANT_LIMIT, read_samples

_BED_MAGIC, _PGEN_MAGIC = b"\x6c\x1b\x01", b"\x6c\x1b"
_PGEN_MODES_WITH_VARIANT_COUNT = (b"\x02", b"\x03", b"\x04", b"\x10", b"\x11")
_PGEN_BLOCK_SIZE, _PGEN_DOSAGE_BITS = 1 << 16, 0x60
_PGENLIB_ERRORS = RuntimeError, UnicodeError
type _Fill = Callable[[Array], None]


def _convert_to_calls(rows: Array) -> Array:
    """Convert a library's int8 calls in place, mapping negative values to `MISSING_CALL`."""
    floor = np.full(rows.shape[1], -1, np.int8)  # NumPy has no SIMD loop for a scalar operand
    return np.asarray(np.maximum(rows, floor, out=rows)).view(np.uint8)


def open_bed(path: Path) -> Fileset:
    with path.open("rb") as file:
        if (magic := file.read(len(_BED_MAGIC))) != _BED_MAGIC:
            raise ValueError(
                f"{path} is not a .bed file of genotypes, as plink --make-bed writes"
                f": it starts with {magic!r}; expected {_BED_MAGIC!r}"
            )
    bim, fam = find_companions(path)
    samples, snps = read_samples(fam), Snps(*read_variant_file(bim, 2))
    expected_size = len(_BED_MAGIC) + (len(samples) + 3) // 4 * len(snps)
    if (size := path.stat().st_size) != expected_size:
        raise ValueError(
            f"{path} has {size:,} bytes, but the {len(samples):,} samples of its .fam and the "
            f"{len(snps):,} SNPs of its .bim need {expected_size:,}"
        )
    return Fileset(samples, snps, _BedReader(path.absolute(), len(samples), len(snps)))


class _BedReader(CallReader):
    def __init__(self, path: Path, sample_count: int, snp_count: int) -> None:
        self._bed = import_extra("bed_reader", "plink", "reading a .bed file").open_bed(
            path, iid_count=sample_count, sid_count=snp_count, num_threads=1
        )

    def read_hard_calls(self, samples: Array, snps: Array) -> Array:
        return _convert_to_calls(self._bed.read((samples, snps), dtype="int8").T).T


def _import_pgenlib() -> Any:
    return import_extra("pgenlib", "pgen", "reading a .pgen file")


def open_pgen(path: Path) -> Fileset:
    with path.open("rb") as file:
        header = file.read(7)
    if header[:2] == _PGEN_MAGIC and header[2:3] in _PGEN_MODES_WITH_VARIANT_COUNT:
        VARIANT_LIMIT.check_count(int.from_bytes(header[3:], "little"), path)
    pvar, psam = find_companions(path)
    samples, pgenlib = read_samples(psam), _import_pgenlib()
    with wrap_read_errors(pvar, *_PGENLIB_ERRORS), pgenlib.PvarReader(os.fsencode(pvar)) as reader:
        allele_offsets = reader.get_allele_idx_offsets()
        snps = _read_pvar(reader, np.diff(allele_offsets))
    fileset = Fileset(samples, snps, _PgenReader(path.absolute(), len(samples), allele_offsets))
    fileset.read_column(len(snps) - 1)  # detects a truncated file
    return fileset


def _read_pvar(reader: Any, allele_counts: Array) -> Snps:
    indices = range(len(allele_counts))

    def read_strings(get_field: Callable[..., bytes], *arguments: Any) -> Array:
        fields = map(get_field, indices, *arguments, strict=False)
        return np.fromiter(map(bytes.decode, fields), object, len(indices))

    others, counted = (read_strings(reader.get_allele_code, repeat(allele)) for allele in (0, 1))
    for index in np.flatnonzero(allele_counts > 2).tolist():
        codes = (reader.get_allele_code(index, i) for i in range(1, allele_counts[index]))
        counted[index] = b",".join(codes).decode()
    positions = np.fromiter(map(reader.get_variant_pos, indices), np.int64, len(indices))
    ids, chromosomes = read_strings(reader.get_variant_id), read_strings(reader.get_variant_chrom)
    return Snps(ids, chromosomes, positions, counted, others)


def _has_pgen_dosages(path: Path) -> bool:
    """Read the record types in the header, which pgenlib does not expose."""
    data = np.memmap(path, np.uint8, "r")
    mode, count, flags = struct.unpack("<2xBI4xB", data[:12].tobytes().ljust(12))
    if mode < 0x10 or flags & 12 != 4:  # fixed-width records, or types without the dosage bits
        return mode in (3, 4)
    # After the blocks' offsets, each block has its record types, lengths, allele counts and flags.
    starts = range(0, count, _PGEN_BLOCK_SIZE)
    width = 2 + (flags & 3) + (flags >> 4 & 3) + (flags >> 6 == 3) / 8
    blocks = (data[12 + 8 * len(starts) + int(s * width) :][: count - s] for s in starts)
    return any((types[:_PGEN_BLOCK_SIZE] & _PGEN_DOSAGE_BITS).any() for types in blocks)


class _PgenReader(CallReader):
    """A pickle refers to the file."""

    def __init__(self, path: Path, sample_count: int, allele_offsets: Array) -> None:
        self._arguments = path, sample_count, allele_offsets
        self._path, self._allele_counts = path, np.diff(allele_offsets)
        self._subset, self._lock = np.arange(sample_count), threading.Lock()
        with wrap_read_errors(path, *_PGENLIB_ERRORS):
            self._pgen = _import_pgenlib().PgenReader(
                os.fsencode(path),
                sample_count,
                len(allele_offsets) - 1,
                allele_idx_offsets=allele_offsets if (self._allele_counts > 2).any() else None,
            )
        self.has_dosages = _has_pgen_dosages(path)

    def __reduce__(self) -> Any:
        return _PgenReader, self._arguments

    def read_hard_calls(self, samples: Array, snps: Array) -> Array:
        def fill(rows: Array) -> None:
            for block in iter_slices(len(snps), 4 * rows.shape[1]):  # which fit in the CPU cache
                self._pgen.read_list(snps[block].astype(np.uint32), rows[block])
                _convert_to_calls(rows[block])
            for row in np.flatnonzero(self._allele_counts[snps] > 2).tolist():
                self._pgen.read(snps[row], rows[row], allele_idx=0)
                rows[row] = np.where(rows[row] < 0, -1, 2 - rows[row])

        return self._read_rows(samples, len(snps), fill).view(np.uint8)

    def read_dosages(self, samples: Array, snps: Array) -> Array:
        def fill(rows: Array) -> None:
            self._pgen.read_dosages_list(snps.astype(np.uint32), rows)
            rows[rows < 0] = np.nan

        dosages = self._read_rows(samples, len(snps), fill, np.float32)
        if (is_multiallelic := self._allele_counts[snps] > 2).any():  # these have only calls
            dosages[:, is_multiallelic] = super().read_dosages(samples, snps[is_multiallelic])
        return dosages

    def read_alt_counts(self, samples: Array, snp: int) -> Array:
        def fill(rows: Array) -> None:
            for allele, row in enumerate(rows, 1):
                self._pgen.read(snp, row, allele_idx=allele)
            _convert_to_calls(rows)

        return self._read_rows(samples, self._allele_counts[snp] - 1, fill).view(np.uint8)

    def _read_rows(self, samples: Array, count: int, fill: _Fill, dtype: type = np.int8) -> Array:
        """Call `fill` on a buffer of `count` rows. pgenlib needs sorted, distinct `samples`."""
        if len(samples) == 0:
            return np.empty((0, count), dtype)
        is_sorted = (np.diff(samples) > 0).all()
        subset, order = (samples, None) if is_sorted else np.unique(samples, return_inverse=True)
        rows: Array = np.empty((count, len(subset)), dtype)
        with self._lock, wrap_read_errors(self._path, *_PGENLIB_ERRORS):
            if not np.array_equal(subset, self._subset):
                self._pgen.change_sample_subset(subset.astype(np.uint32))
                self._subset = subset
            fill(rows)
        return (rows if order is None else rows.take(order, axis=1)).T
