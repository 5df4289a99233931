"""Reading each genotype format, relative to the library that parses it or to PLINK."""

import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import juntas
from juntas.files import read_table
from timing import data
from timing.measurement import Measurement, record_ratio, record_skip, record_timing
from timing.trial import Benchmark, Shape, Trial
from timing.usage import run_command, time_call, time_process

_SHAPE = Shape(5_000, 20_000, 1)
_BLOCK_SNPS = 3_300  # about the size of a juntas chunk
_PLINK = ("plink2", "--threads", 1, "--memory", 2000)


def _read_calls(path: Path, labels: Path) -> None:
    """Read the file up to the genotype calls that a search packs."""
    from juntas._data.encoding import iter_chunks  # private, so another release may lack it

    X = read_table(path, labels=labels if "cf" in "".join(path.suffixes) else None).X
    for start, stop in iter_chunks(X):
        X.get_genotype_calls(start, stop)


def _read_and_search(path: Path, labels: Path | None, columns: Sequence[str] = ()) -> None:
    table = read_table(path, labels=labels, columns=columns)
    juntas.search(table.X, table.y, k=1, n_jobs=1, progress=False)


# Each reference reads the samples, the variants' ids, positions and alleles, and all calls.
def _read_cyvcf2(path: Path) -> None:
    from cyvcf2 import VCF

    with VCF(path, gts012=True, strict_gt=True) as reader:
        calls, variants = np.empty(len(reader.samples), np.int8), []
        for variant in reader:
            calls[:] = variant.gt_types
            variants.append((variant.ID, variant.CHROM, variant.POS, variant.REF, variant.ALT))


def _read_pgenlib(path: Path) -> None:
    from pgenlib import PgenReader, PvarReader

    [line.split() for line in path.with_suffix(".psam").read_text().splitlines()]
    with PvarReader(os.fsencode(path.with_suffix(".pvar"))) as pvar:
        count = pvar.get_variant_ct()
        for get in pvar.get_variant_id, pvar.get_variant_chrom:
            [get(i).decode() for i in range(count)]
        [pvar.get_allele_code(i, allele).decode() for allele in (0, 1) for i in range(count)]
        [pvar.get_variant_pos(i) for i in range(count)]
        with PgenReader(os.fsencode(path), pvar=pvar) as reader:
            for start in range(0, count, _BLOCK_SNPS):
                stop = min(count, start + _BLOCK_SNPS)
                block = np.empty((stop - start, reader.get_raw_sample_ct()), np.int8)
                reader.read_range(start, stop, block)


def _read_bed_reader(path: Path) -> None:
    from bed_reader import open_bed

    with open_bed(path, num_threads=1) as reader:
        reader.properties  # noqa: B018
        for start in range(0, reader.sid_count, _BLOCK_SNPS):
            reader.read(np.s_[:, start : start + _BLOCK_SNPS], dtype="int8")


def _read_bgen(path: Path) -> None:
    from bgen import BgenReader

    with BgenReader(path, path.with_suffix(".sample")) as reader:
        dosages, variants = np.empty(len(reader.samples), np.float32), []
        for variant in reader:
            dosages[:] = variant.alt_dosage
            variants.append((variant.rsid, variant.chrom, variant.pos, variant.alleles))


def _read_pandas(path: Path) -> None:
    pd.read_csv(path, sep="\t", low_memory=False)


FORMATS: dict[str, tuple[str, Callable[[Path], None] | None]] = {
    "bed": ("--make-bed", _read_bed_reader),
    "pgen": ("--make-pgen", _read_pgenlib),
    "vcf": ("--export vcf", _read_cyvcf2),
    "vcf.gz": ("--export vcf bgz", _read_cyvcf2),
    "bcf": ("--export bcf", _read_cyvcf2),
    "bgen": ("--export bgen-1.2 bits=8", _read_bgen),  # the encoding of UK Biobank
    "ped": ("--export ped", None),
    "raw": ("--export A", _read_pandas),
}


def measure_format(suffix: str, trial: Trial, is_imputed: bool = False) -> Iterator[Measurement]:
    if not shutil.which("plink2"):
        yield record_skip(f"reading .{suffix}", "plink2, which writes the files, is not installed")
        return
    shape, rng, (export, library) = trial.scale_subsets(_SHAPE), trial.rng, FORMATS[suffix]
    source, stem, labels = (
        trial.directory / "source.bed",
        trial.directory / "a",
        trial.directory / "labels",
    )
    data.write_bed(source, data.make_genotypes(shape, rng), y := data.make_labels(shape, rng))
    labels.write_text("".join(f"iid{i} {label}\n" for i, label in enumerate(y, 1)))
    genotypes: list[object] = ["--bfile", source.with_suffix("")]
    if is_imputed:  # a tenth of the genotypes are uncertain
        genotypes = ["--dummy", *shape[:2], "dosage-freq=0.1", "--seed", rng.integers(2**31)]
    run_command(*_PLINK, *genotypes, *export.split(), "--out", stem)
    path = Path(f"{stem}.{suffix}")
    if library is None:
        name, peer = (
            "plink2",
            time_process(*_PLINK, "--pedmap", stem, "--make-bed", "--out", f"{stem}2"),
        )
    else:
        name, peer = library.__name__.removeprefix("_read_"), time_call(library, path)
    _read_and_search(source, labels, ["sid1"])  # import every library before measuring memory
    (searched,) = trial.run_interleaved(
        time_call(_read_and_search, path, None if is_imputed else labels)
    )
    usage, reference = trial.run_interleaved(time_call(_read_calls, path, labels), peer)
    yield record_ratio(
        f"reading .{suffix}", shape, usage, name, reference, max_ratio=library and 1.3
    )
    yield record_timing(f"reading and searching .{suffix}", shape, searched)


BENCHMARKS: dict[str, Benchmark] = {
    f"read-{suffix}": partial(measure_format, suffix) for suffix in FORMATS
} | {"read-bgen-imputed": partial(measure_format, "bgen", is_imputed=True)}
