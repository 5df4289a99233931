"""SNP metadata, and the matching of SNPs between files."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from juntas._utils import Array
from juntas.files._names import NameIndex, deduplicate_names

_MISSING_ID = "."
_MISSING_ALLELES = ("0", ".", "")
_MISSING_CHROMOSOMES = ("0", "")
_HUMAN_NUMBERS = {"X": "23", "Y": "24", "XY": "25", "PAR1": "25", "PAR2": "25", "MT": "26"}
_MAX_HUMAN_NUMBER = 26
STANDARD_CHROMOSOME = re.compile(r"(chr)?(\d+|X|Y|XY|PAR[12]|MT?)", re.IGNORECASE)


def _normalize_chromosomes(chromosomes: Collection[str]) -> dict[str, str]:
    """Map each name to a canonical code. As in PLINK, chrX, x and 23 are one chromosome."""
    codes = {}
    for name in chromosomes:
        code = name.upper().removeprefix("CHR")
        codes[name] = str(int(code)) if code.isdecimal() else "MT" if code == "M" else code
    # In a species with more chromosomes, 23 is an autosome.
    if any(code.isdecimal() and int(code) > _MAX_HUMAN_NUMBER for code in codes.values()):
        return codes
    return {name: _HUMAN_NUMBERS.get(code, code) for name, code in codes.items()}


@dataclass(frozen=True)
class Snp:
    """A genotype is the number of copies of the `counted` allele. Unknown fields are None.

    The alternative alleles of a multiallelic site are counted together, as in ``"T,G"``.
    """

    id: str
    chromosome: str | None
    position: int | None
    counted: str | None
    other: str | None

    @classmethod
    def with_alleles(cls, name: str, alleles: str) -> Snp | None:
        """Parse the format of `alleles`. Return None for "", which marks a non-SNP column."""
        if not alleles:
            return None
        counted, other = (None if a == "?" else a for a in alleles.split("/", 1))
        return cls(name, None, None, counted, other)

    @property
    def alleles(self) -> str:
        return f"{self.counted or '?'}/{self.other or '?'}"

    @property
    def place(self) -> str | None:
        """The coordinate, such as ``1:2056735``."""
        return None if self.position is None else f"{self.chromosome}:{self.position}"

    @property
    def has_alleles(self) -> bool:
        return bool(self.counted or self.other)

    def has_same_position(self, other: Snp) -> bool:
        """Return whether both SNPs have the same coordinate."""
        if self.chromosome is None or other.chromosome is None:
            return self.place == other.place
        codes = _normalize_chromosomes([self.chromosome, other.chromosome])
        return self.position == other.position and len(set(codes.values())) == 1

    def matches_alleles(self, trained: Snp) -> bool:
        """Return whether the alleles are compatible with those of `trained`."""
        return _align_alleles(self, trained) is not None

    def is_swapped(self, trained: Snp) -> bool:
        """Return whether `trained` counts this SNP's `other` allele."""
        return 0 in (_align_alleles(self, trained) or ())


def _align_alleles(snp: Snp, trained: Snp) -> list[int] | None:
    """Return the alleles of `snp` that `trained` counts, or None if the two are incompatible.

    Allele 0 is `snp.other`, and the items of `snp.counted` are numbered from 1. Either SNP may
    have an unknown allele, and a multiallelic site may have gained or lost alleles.
    """
    fields = [snp.other, snp.counted, trained.counted, trained.other]
    # Bases are case-insensitive, but case may be all that distinguishes two alleles, as in A/a.
    if not any(a and b and a.upper() == b.upper() for a, b in (fields[:2], fields[2:])):
        fields = [field and field.upper() for field in fields]
    groups = [field.split(",") if field else [] for field in fields]
    counted, uncounted = set(groups[2]), set(groups[3])
    known = [(i, allele) for i in (0, 1) for allele in groups[i]]
    for is_swapped in False, True:
        pairs = [(groups[1 - is_swapped], counted), (groups[is_swapped], uncounted)]
        if all(not (new and old) or not old.isdisjoint(new) for new, old in pairs) and not any(
            len(groups[i]) == 1 and allele in (counted if i == is_swapped else uncounted)
            for i, allele in known
        ):
            break
    else:
        return None
    if len(groups[1]) < 2:
        return [0] if is_swapped else [1]
    alleles = enumerate([fields[0], *groups[1]])
    return [i for i, a in alleles if (a in counted if counted else a not in uncounted)]


def find_counted_alleles(snp: Snp, trained: Snp, name: str) -> list[int]:
    """As `_align_alleles`, but raise `ValueError` for the column `name` if it fails."""
    if (alleles := _align_alleles(snp, trained)) is None:
        raise ValueError(
            f"the SNP {name!r} has the alleles {snp.alleles}, but the model was fitted on "
            f"{trained.alleles}; if the strand differs, correct it with plink --flip"
        )
    return alleles


@dataclass(frozen=True)
class Snps:
    """The SNPs of a file, as one array per column of a .bim file."""

    ids: Array
    chromosomes: Array
    positions: Array
    counted: Array
    others: Array

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, index: int) -> Snp:
        counted, other = (
            None if alleles[index] in _MISSING_ALLELES else alleles[index]
            for alleles in (self.counted, self.others)
        )
        if not self._has_coordinate[index]:
            return Snp(self.ids[index], None, None, counted, other)
        coordinate = self.chromosomes[index], int(self.positions[index])
        return Snp(self.ids[index], *coordinate, counted, other)

    @property
    def alleles(self) -> list[str]:
        counted, others = (
            ["?" if allele in _MISSING_ALLELES else allele for allele in alleles.tolist()]
            for alleles in (self.counted, self.others)
        )
        return list(map("/".join, zip(counted, others, strict=True)))

    def take(self, indices: Sequence[int] | Array) -> Snps:
        if np.array_equal(indices, np.arange(len(self))):
            return self
        fields = self.ids, self.chromosomes, self.positions, self.counted, self.others
        return Snps(*(values[indices] for values in fields))

    @cached_property
    def _has_coordinate(self) -> Array:
        return np.asarray((self.positions > 0) & ~np.isin(self.chromosomes, _MISSING_CHROMOSOMES))

    @cached_property
    def _factorized_chromosomes(self) -> tuple[list[str], Array]:
        """The distinct chromosome names, and each SNP's index among them."""
        names = self.chromosomes.tolist()
        indices = {name: index for index, name in enumerate(dict.fromkeys(names))}
        return list(indices), np.fromiter(map(indices.get, names), np.intp, len(names))

    def is_on(self, chromosome: str) -> Array:
        """Return a mask of the SNPs on `chromosome`, under any of its names."""
        names, indices = self._factorized_chromosomes
        codes = _normalize_chromosomes([*names, chromosome])
        if "PAR" in chromosome.upper():  # XY includes both regions, but PAR1 excludes PAR2
            codes = {name: name.upper().removeprefix("CHR") for name in codes}
        return np.isin(indices, [i for i, n in enumerate(names) if codes[n] == codes[chromosome]])

    @property
    def loci(self) -> Array | None:
        if not self._has_coordinate.any():
            return None
        names, indices = self._factorized_chromosomes
        chromosomes = np.array(list(_normalize_chromosomes(names).values()), object)[indices]
        loci = np.column_stack([chromosomes, self.positions.astype(object)])
        loci[~self._has_coordinate] = None
        return loci

    @cached_property
    def base_names(self) -> list[str]:
        """Each SNP's id, or its coordinate if it has no id. The names may repeat."""
        names: list[str] = self.ids.tolist()
        for index in np.flatnonzero(self.ids == _MISSING_ID).tolist():
            names[index] = self[index].place or _MISSING_ID
        return names

    def find(self, trained: Snp) -> int:
        """Return the index of the SNP that corresponds to `trained`, a SNP of another file."""
        name = (trained.place if trained.id == _MISSING_ID else None) or trained.id
        matches = [i for i, other in enumerate(self.base_names) if other == name]
        if not matches and trained.position is None:  # such as "rs1 (column 4)", from Python
            matches = SnpNameIndex(self).find(trained.id)
        if not matches:  # in VCF, ID is a semicolon-separated list
            ids = set(name.split(";"))
            matches = [i for i, n in enumerate(self.base_names) if ids.intersection(n.split(";"))]
        if not matches and trained.position is not None:
            has_no_id = (self.ids == _MISSING_ID) | (trained.id == _MISSING_ID)
            candidates = np.flatnonzero(has_no_id & (self.positions == trained.position)).tolist()
            matches = [i for i in candidates if self[i].has_same_position(trained)]
        if not matches:
            raise ValueError(f"the model needs the SNP {name!r}, which is not in the file")
        # With no compatible match, `find_counted_alleles` reports the first one's alleles.
        matches = [i for i in matches if self[i].matches_alleles(trained)] or matches[:1]
        if len(matches) > 1:
            matches = [i for i in matches if self[i].has_same_position(trained)]
        if len(matches) != 1:
            raise ValueError(f"the model needs the SNP {name!r}, but several SNPs have that id")
        return matches[0]


class SnpNameIndex(NameIndex):
    """Finds a SNP by its unique name, its id, or its .raw column name such as rs3_A."""

    def __init__(self, snps: Snps) -> None:
        super().__init__(deduplicate_names(snps.base_names), snps.base_names)
        self._counted = snps.counted

    def _get_entries(self, name: str) -> list[tuple[int, str]]:
        stems = super()._get_entries(name.rpartition("_")[0])
        raw_names = ((index, f"{stem}_{self._counted[index]}") for index, stem in stems)
        matches = [entry for entry in raw_names if entry[1].casefold() == name.casefold()]
        return super()._get_entries(name) + matches
