"""BGEN, through the bgen package, with its Oxford .sample file."""

import threading
import weakref
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from juntas import _core
from juntas._utils import Array
from juntas._utils.validation import import_extra
from juntas.files._snps import Snps
from juntas.files._source import wrap_read_errors
from juntas.files.genotypes.fileset import CallReader, Fileset, take_samples
from juntas.files.genotypes.samples import SAMPLE_LIMIT, VARIANT_LIMIT, Samples, read_oxford_samples


def open_bgen(path: Path) -> Fileset:
    """The counted allele is the second, which is ALT if the first is REF."""
    path.stat()  # the library reports a missing file as a damaged one
    reader = _BgenReader(path.absolute())
    with wrap_read_errors(path, Exception):
        ids = np.array(reader.file.samples if reader.file.header.has_sample_ids else [], object)
        names = [variant.rsid or variant.varid or "." for variant in reader.variants]
        chromosomes = [variant.chrom for variant in reader.variants]
        counted = [",".join(variant.alleles[1:]) for variant in reader.variants]
        others = [variant.alleles[0] for variant in reader.variants]
    strings = np.array([names, chromosomes, counted, others], object)
    positions = np.array([variant.pos for variant in reader.variants], np.int64)
    snps = Snps(strings[0], strings[1], positions, *strings[2:])
    samples = Samples(path, ids)
    if (sample_path := path.with_suffix(".sample")).exists():
        samples = read_oxford_samples(sample_path)
        _check_samples(samples, ids, reader.sample_count, path)
    elif not len(ids):
        raise ValueError(f"{sample_path} is missing, and {path.name} stores no sample ids")
    count = reader.is_biallelic.count(False)
    notes = [f"{count:,} variants do not have two alleles, and are read as missing."]
    return Fileset(samples, snps, reader, notes if count else [])


def _check_samples(samples: Samples, ids: Array, count: int, path: Path) -> None:
    if len(samples) != count:
        raise ValueError(f"{samples.path} has {len(samples):,} samples, but {path} has {count:,}")
    families = samples.individuals if samples.families is None else samples.families
    for name, family, individual in zip(ids, families, samples.individuals, strict=False):
        if name not in (individual, family, f"{family}_{individual}") and "anonymous" not in name:
            raise ValueError(
                f"{samples.path} has the sample {individual!r} where {path} has {name!r}"
            )


class _BgenReader(CallReader):
    """A pickle refers to the file. An index (.bgi) is not used, since it may be out of date."""

    has_dosages = True

    def __init__(self, path: Path) -> None:
        self._path, self._lock = path, threading.Lock()
        library = import_extra("bgen", "bgen", "reading a .bgen file")
        with wrap_read_errors(path, Exception):
            self.file = library.BgenReader(path, delay_parsing=True)
        weakref.finalize(self, self.file.close)
        self.sample_count, variant_count = self.file.header.nsamples, self.file.header.nvariants
        SAMPLE_LIMIT.check_count(self.sample_count, path)
        VARIANT_LIMIT.check_count(variant_count, path)
        if not (self.sample_count and variant_count):
            raise ValueError(
                f"{path} has no samples or no variants"
                f": it declares {self.sample_count:,} samples and {variant_count:,} variants"
            )
        with wrap_read_errors(path, Exception):
            self.variants = list(islice(self.file, variant_count))
            self.is_biallelic = [len(variant.alleles) == 2 for variant in self.variants]

    def __reduce__(self) -> Any:
        return _BgenReader, (self._path,)

    def read_hard_calls(self, samples: Array, snps: Array) -> Array:
        return _core.threshold_dosages(self.read_dosages(samples, snps))

    def read_dosages(self, samples: Array, snps: Array) -> Array:
        rows = np.empty((len(snps), self.sample_count), np.float32)
        with self._lock, wrap_read_errors(self._path, Exception):
            for row, snp in enumerate(snps.tolist()):
                variant = self.variants[snp].__copy__()  # a variant caches what it decompresses
                rows[row] = variant.alt_dosage if self.is_biallelic[snp] else np.nan
                if b"\1" in (ploidies := variant.ploidy).tobytes():
                    rows[row, ploidies == 1] *= 2
        return take_samples(rows, samples)
