"""A simulated imputed study, and writers for each format that stores dosages."""

from typing import NamedTuple

import numpy as np
import pytest


class ImputedStudy(NamedTuple):
    dosages: np.ndarray  # multiples of 1/255, which 8-bit BGEN stores exactly
    trait: np.ndarray

    @property
    def ids(self):
        return [f"s{index}" for index in range(len(self.trait))]


def simulate_study(seed=0, sample_count=600, snp_count=12, effect=1.0, separation=3.0):
    """The first two SNPs interact. A `separation` of 3.8 gives an imputation r2 near 0.9."""
    rng = np.random.default_rng(seed)
    haplotypes = rng.random((2, sample_count, snp_count)) < 0.3
    signal = separation * haplotypes + rng.normal(size=haplotypes.shape)
    odds = np.exp(separation * signal - separation**2 / 2) * 0.3 / 0.7
    centered = haplotypes.sum(axis=0) - 0.6
    trait = effect * centered[:, 0] * centered[:, 1] + rng.normal(size=sample_count)
    return ImputedStudy(np.rint(255 * (odds / (1 + odds)).sum(axis=0)) / 255, trait.round(4))


def write_traits(path, study):
    rows = (f"{name},{value}\n" for name, value in zip(study.ids, study.trait, strict=True))
    path.write_text("id,trait\n" + "".join(rows))
    return path


def write_vcf(path, study, has_gt=False):
    """As in PLINK's exports, GT is missing where the dosage is uncertain."""

    def format_cell(dosage):
        call = "./." if not abs(dosage - np.rint(dosage)) <= 0.1 else _GT[round(dosage)]
        value = "." if np.isnan(dosage) else f"{dosage:.6f}"
        return f"{call}:{value}" if has_gt else value

    lines = [
        "##fileformat=VCFv4.2",
        '##FORMAT=<ID=DS,Number=A,Type=Float,Description="DS">',
        " ".join(["#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT", *study.ids]),
    ]
    for index, column in enumerate(study.dosages.T):
        site = f"1 {1000 * (index + 1)} m{index} A G . . . {'GT:DS' if has_gt else 'DS'}"
        lines.append(" ".join([site, *map(format_cell, column)]))
    path.write_text("\n".join(lines).replace(" ", "\t") + "\n")


_GT = "0/0", "0/1", "1/1"


def write_raw(path, study):
    names = (f"m{index}_G(/A)" for index in range(study.dosages.shape[1]))
    lines = [" ".join(["FID IID PAT MAT SEX PHENOTYPE", *names])]
    for name, row in zip(study.ids, study.dosages, strict=True):
        lines.append(f"0 {name} 0 0 0 -9 " + " ".join(f"{x:.6f}" for x in row).replace("nan", "NA"))
    path.write_text("\n".join(lines) + "\n")


def write_pgen(path, study):
    pgenlib = pytest.importorskip("pgenlib")

    sample_count, snp_count = study.dosages.shape
    with pgenlib.PgenWriter(
        bytes(path), sample_count, variant_ct=snp_count, nonref_flags=False, dosage_present=True
    ) as writer:
        for column in study.dosages.T:
            writer.append_dosages(np.nan_to_num(column, nan=-9))
    sites = (f"1\t{1000 * (index + 1)}\tm{index}\tA\tG\n" for index in range(snp_count))
    path.with_suffix(".pvar").write_text("#CHROM\tPOS\tID\tREF\tALT\n" + "".join(sites))
    path.with_suffix(".psam").write_text("#IID\n" + "\n".join(study.ids) + "\n")


def write_bgen(path, study, has_ids=True):
    from bgen import BgenWriter

    with BgenWriter(path, len(study.ids), study.ids if has_ids else None) as writer:
        for index, column in enumerate(study.dosages.T):
            probabilities = (1 - np.abs(column[:, None] - np.arange(3))).clip(0)
            writer.add_variant("", f"m{index}", "1", 1000 * (index + 1), ["A", "G"], probabilities)


WRITERS = {
    "ds.vcf": write_vcf,
    "gt.vcf": lambda path, study: write_vcf(path, study, has_gt=True),
    "study.raw": write_raw,
    "study.pgen": write_pgen,
    "study.bgen": write_bgen,
}
