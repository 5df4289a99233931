"""PLINK's variant filters: by region, missing rate, minor allele frequency and imputation r2."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from juntas._utils import Array
from juntas.files._options import ReadOptions
from juntas.files._snps import STANDARD_CHROMOSOME, Snps
from juntas.files.genotypes.fileset import MISSING_CALL, Fileset, iter_slices
from juntas.files.genotypes.samples import MALE

if TYPE_CHECKING:
    import pandas as pd

_POSITION = r"(\d+(?:\.\d+)?)([km]?)b?"
_REGION = re.compile(rf"(.+):{_POSITION}-{_POSITION}", re.IGNORECASE)
_CHROMOSOME_RANGE = re.compile(r"(?:chr)?(\d\d?)-(?:chr)?(\d\d?)", re.IGNORECASE)
_SCALES = {"": 1, "k": 1_000, "m": 1_000_000}
_THOUSANDS_SEPARATOR = re.compile(r"(?<=\d),(?=\d{3}\b)")
_TOLERANCE = 1e-9
_ALLELE_PAIR = re.compile(r"([ABCGTID])[/|: ]?([ABCGTID])|([01])[/|]([01])")
_PAIRS_BY_COUNT = {0: "aa", 1: "ab", 2: "bb"}


def apply_filter(is_kept: Array, passes: Array, noun: str, reason: str, notes: list[str]) -> Array:
    """Return `is_kept & passes`, and append a note that counts the items removed."""
    before, after = np.count_nonzero(is_kept), np.count_nonzero(is_kept & passes)
    if before and not after:
        raise ValueError(f"all {before:,} {noun} are left out {reason}")
    notes.append(f"Left out {before - after:,} of {before:,} {noun} {reason}.")
    return np.asarray(is_kept & passes)


def select_regions(is_kept: Array, snps: Snps, regions: Sequence[str], notes: list[str]) -> Array:
    """Narrow `is_kept` to the SNPs in any of `regions`, such as X, 1-22 or 6:25mb-35mb."""
    if not any(snps.chromosomes):
        raise ValueError(
            "--chr needs SNP positions, which a .raw file or a table with no map lacks"
            f"; got --chr {' '.join(regions)}"
        )
    is_inside = np.zeros(len(snps), bool)
    for argument in regions:
        items = (_THOUSANDS_SEPARATOR.sub("", argument) if ":" in argument else argument).split(",")
        for region in filter(None, map(str.strip, items)):
            for chromosome, start, end in _parse_region(region):
                is_on = snps.is_on(chromosome)
                if not (is_on.any() or STANDARD_CHROMOSOME.fullmatch(chromosome)):
                    raise ValueError(
                        f"invalid region {region!r} in --chr; expected a chromosome of the file, a "
                        "range of numbers such as 1-22, or an interval such as 6:25mb-35mb"
                    )
                is_inside |= is_on & (start <= snps.positions) & (snps.positions <= end)
    reason = f"for lying outside {' '.join(regions)} (--chr)"
    return apply_filter(is_kept, is_inside, "SNPs", reason, notes)


def _parse_region(region: str) -> Iterator[tuple[str, float, float]]:
    """Yield (chromosome, start, end). An unrecognised string is taken as a chromosome name."""
    if match := _REGION.fullmatch(region):
        start, end = (round(float(match[i]) * _SCALES[match[i + 1].lower()]) for i in (2, 4))
        yield match[1] if start <= end else region, start, end
    elif (match := _CHROMOSOME_RANGE.fullmatch(region)) and int(match[1]) <= int(match[2]):
        yield from ((str(number), 0, np.inf) for number in range(int(match[1]), int(match[2]) + 1))
    else:
        yield region, 0, np.inf


def apply_quality_filters(
    is_kept: Array,
    compute_statistics: Callable[[Array], Array],
    options: ReadOptions,
    noun: str,
    notes: list[str],
) -> Array:
    """Apply `options.geno`, `options.maf` and `options.min_r2` in turn to the mask `is_kept`.

    `compute_statistics` maps column indices to a row of values for each of those three.
    """
    geno, maf, min_r2 = 1 if options.geno is None else options.geno, options.maf, options.min_r2
    missing_rates, frequencies, qualities = statistics = np.zeros((3, len(is_kept)))
    if geno < 1 or maf or min_r2:
        statistics[:, is_kept] = compute_statistics(np.flatnonzero(is_kept))
    if geno < 1:
        reason = f"for having more than {100 * geno:g}% missing (--geno {geno:g})"
        is_kept = apply_filter(is_kept, missing_rates <= geno + _TOLERANCE, noun, reason, notes)
    if maf:
        reason = f"for a minor allele frequency under {maf:g} (--maf {maf:g})"
        is_kept = apply_filter(is_kept, frequencies >= maf - _TOLERANCE, noun, reason, notes)
    if min_r2:
        reason = f"for an imputation r2 under {min_r2:g} (--min-r2 {min_r2:g})"
        is_kept = apply_filter(is_kept, qualities >= min_r2, noun, reason, notes)
    return is_kept


def compute_snp_statistics(fileset: Fileset, samples: Array, snps: Array) -> Array:
    """Return each SNP's missing rate, total frequency of non-major alleles, and dosages' MaCH r2.

    As in PLINK, frequencies are over the founders, a male has one X, and only males have a Y.
    If there are no founders, or no males for the Y, all samples count.
    """
    sexes, has_parents, reader = fileset.samples.sexes, fileset.samples.has_parents, fileset.reader
    ones = np.ones(len(samples))
    is_male = 0 * ones if sexes is None else sexes[samples] == MALE
    is_founder = ones if has_parents is None else ~has_parents[samples]
    is_founder = is_founder if is_founder.any() else ones
    has_y = is_male if is_male.any() else ones
    on_x, on_y = (fileset.snps.is_on(name)[snps] for name in "XY")
    is_multiallelic = np.array(["," in a for a in fileset.snps.counted[snps].tolist()], bool)

    missing_rates, major_frequencies, qualities = np.ones((3, len(snps)))
    for is_in_group, is_callable, copy_count in (
        (~on_x & ~on_y, ones, 2 * ones),
        (on_x, ones, 2 - is_male),
        (on_y, has_y, has_y),
    ):
        weights = np.array([is_callable, copy_count * is_founder], np.float32)
        indices = np.flatnonzero(is_in_group)
        for block in (indices[each] for each in iter_slices(len(indices), len(samples))):
            read = reader.read_dosages if reader.has_dosages else reader.read_calls
            counts = read(samples, snps[block])
            call_counts, frequencies, qualities[block] = _compute_moments(
                counts, weights, reader.ploidy
            )
            missing_rates[block] = 1 - call_counts / is_callable.sum()
            major_frequencies[block] = np.maximum(frequencies, 1 - frequencies)
        for index in np.flatnonzero(is_in_group & is_multiallelic).tolist():
            counts = reader.read_alt_counts(samples, int(snps[index]))
            frequencies = _compute_moments(counts, weights, reader.ploidy)[1]
            major_frequencies[index] = max(frequencies.max(), 1 - frequencies.sum())
    return np.array([missing_rates, 1 - major_frequencies, qualities])


def _compute_moments(counts: Array, weights: Array, ploidy: int) -> tuple[Array, Array, Array]:
    """Return the call counts under `weights[0]`, and the frequencies and r2 under `weights[1]`."""
    is_called = counts < MISSING_CALL
    call_counts, totals = (weights @ is_called).astype(float)
    counts = np.fmax(counts * is_called, 0)
    means = weights[1] @ counts / np.maximum(totals, 1)
    squares = weights[1] @ counts**2 / np.maximum(totals, 1) if counts.dtype.kind == "f" else 0
    binomial_variances = np.maximum(means * (1 - means / ploidy), _TOLERANCE)
    return call_counts, means / ploidy, (squares - means**2) / binomial_variances


def compute_column_statistics(frame: pd.DataFrame) -> Array:
    """Return each column's missing rate, minor allele frequency (0.5 if not genotypes) and 1."""
    frequencies = [_compute_maf(column.value_counts().to_dict()) for _, column in frame.items()]
    return np.array([frame.isna().mean(), frequencies, np.ones(len(frequencies))])


def _compute_maf(value_counts: dict[Any, int]) -> float:
    alleles: Counter[str] = Counter()
    for value, count in value_counts.items():
        match = _ALLELE_PAIR.fullmatch(value) if isinstance(value, str) else None
        if not (pair := "".join(match.groups("")) if match else _PAIRS_BY_COUNT.get(value)):
            return 0.5
        for allele in pair:
            alleles[allele] += count
    return 1 - max(alleles.values()) / alleles.total() if alleles else 0
