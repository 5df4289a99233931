"""Splits sequences or mutation lists (K2R:L13F, p.[Lys2Arg;Leu13Phe]) into one column per site."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import batched
from string import ascii_lowercase, ascii_uppercase
from typing import NamedTuple

import numpy as np
import pandas as pd

from juntas._utils import Array

_THREE_LETTERS = "ALA CYS ASP GLU PHE GLY HIS ILE LYS LEU MET ASN PRO GLN ARG SER THR VAL TRP TYR"
_RESIDUES = dict(zip(_THREE_LETTERS.split(), "ACDEFGHIKLMNPQRSTVWY", strict=True))
_RESIDUES |= {"SEC": "U", "PYL": "O", "XAA": "X", "TER": "*", "STOP": "*", "DEL": "-"}
_RESIDUE = "|".join([*_RESIDUES, "[A-Z*]"])
_SUBSTITUTION = re.compile(rf"({_RESIDUE})(-?\d{{1,9}})({_RESIDUE}|[=-])")
_RESIDUE_DELINS = re.compile(
    rf"({_RESIDUE})(\d{{1,9}})(?:_({_RESIDUE})(\d{{1,9}}))?DELINS([A-Z*]+)"
)
# A site of a transcript may lie before its start, after its stop, or in an intron.
_BASE_SITE = r"[*-]?\d{1,9}(?:[+-]\d{1,9})?"
_BASE_SUBSTITUTION = re.compile(rf"({_BASE_SITE})([ACGTU])>([ACGTU])")
_BASE_DELINS = re.compile(r"(\d{1,9})(?:_(\d{1,9}))?DEL([ACGTU]*)INS([ACGTU]+)")
# Captures the target, such as a gene or an accession, that may precede the coordinate system.
_HGVS_PREFIX = re.compile(
    r"(?:(?<![^\s;,(\[])(?![CGMNOPR]\.)([\w.-]+(?:\([\w.-]+\))?):)?[CGMNOPR]\."
)
_SEPARATORS, _HGVS_SEPARATORS = re.compile(r"[\s:;,+/|_]+"), re.compile(r"[\s:;,()\[\]]+")
_NON_SUBSTITUTION = re.compile(
    r"\d[A-Z*]{0,3}(?:DEL|INS|DUP|INV|FS|EXT|\?)|\.\(?[?0]|(?<![A-Z])(?:DEL|INS|DUP)[A-Z*]*\d"
)
_ANY_SITE = rf"(?:{_RESIDUE})?{_BASE_SITE}"
# _WT and _SY are Enrich2's, and are still found in MaveDB.
_UNCHANGED = re.compile(
    rf"|_?WT|WILD[ _-]?TYPE|_SY|SYN(?:ONYMOUS)?|(?:{_ANY_SITE}(?:_{_ANY_SITE})?[ACGTU]*)?="
)
# The wild-type letter of a site that only a deletion-insertion changes.
UNKNOWN_LETTER = "?"


class Mutation(NamedTuple):
    site: str
    old: str
    new: str
    target: str = ""


class UnsupportedVariantError(ValueError):
    """The variant is valid, but shifts or removes sites, or is unknown."""


def _expand_delins(first: str, last: str | None, old: str, new: str) -> tuple[Mutation, ...]:
    """Return one substitution per site if the deletion-insertion preserves the length."""
    sites = range(int(first), int(last or first) + 1)
    if not len(sites) == len(old) == len(new):
        return ()
    return tuple(map(Mutation, map(str, sites), old, new, strict=True))


@lru_cache(maxsize=1 << 16)
def _parse_token(token: str) -> tuple[Mutation, ...]:
    if match := _BASE_SUBSTITUTION.fullmatch(token):
        return (Mutation(*match.groups()),)
    if match := _SUBSTITUTION.fullmatch(token):
        old, site, new = (_RESIDUES.get(group, group) for group in match.groups())
        return (Mutation(str(int(site)), old, old if new == "=" else new),)
    if match := _BASE_DELINS.fullmatch(token):
        first, last, old, new = match.groups()
        return _expand_delins(first, last, old or UNKNOWN_LETTER * len(new), new)
    if match := _RESIDUE_DELINS.fullmatch(token):
        first_old, first, last_old, last, new = match.groups()
        if len(first_old) > 1:
            new = "".join(_RESIDUES.get(code, code) for code in re.findall(_RESIDUE, new))
        old = _RESIDUES.get(first_old, first_old)
        if last_old:
            old += UNKNOWN_LETTER * (len(new) - 2) + _RESIDUES.get(last_old, last_old)
        return _expand_delins(first, last, old, new)
    return ()


def parse_mutations(text: str) -> list[Mutation]:
    """Parse a variant. The wild type gives [], and a synonymous mutation has `old == new`."""
    text = text.strip().upper()
    if _UNCHANGED.fullmatch(text):
        return []
    separators, fields = _SEPARATORS, [None, text]  # alternating targets and their mutations
    if _HGVS_PREFIX.match(text):
        separators, fields = _HGVS_SEPARATORS, _HGVS_PREFIX.split(text)[1:]
    mutations: list[Mutation] = []
    target = ""
    for prefix, body in batched(fields, 2, strict=True):
        target = prefix or target
        for token in filter(None, separators.split(body or "")):
            if parsed := _parse_token(token):
                mutations += [m._replace(target=target) for m in parsed] if target else parsed
            elif not _UNCHANGED.fullmatch(token):
                if _NON_SUBSTITUTION.search(text):
                    raise UnsupportedVariantError("contains a mutation that is not a substitution")
                raise ValueError("is no list of mutations like K2R:L13F or p.[Lys2Arg;Leu13Phe]")
    return mutations


def is_mutation_list(text: str) -> bool:
    try:
        parse_mutations(text)
    except ValueError as error:
        return isinstance(error, UnsupportedVariantError)
    return True


def get_site_sort_key(site: str) -> tuple[str, bool, list[int]]:
    target, _, number = site.rpartition(".")
    return target, number.startswith("*"), [*map(int, re.findall(r"-?\d+", number))]


# Quoting that makes a spreadsheet preserve leading zeros: '0101', '0101 or ="0101".
_SPREADSHEET_QUOTES = re.compile(r"""^=?["']|["']$""")
_TO_UPPERCASE = str.maketrans(ascii_lowercase, ascii_uppercase)
_SAMPLE_SIZE = 200
_MAX_SITES, _MAX_LETTERS = 100_000, 2_000_000_000


class InvalidVariantError(ValueError):
    def __init__(self, index: int, problem: str) -> None:
        super().__init__(problem)
        self.index = index  # in the list of distinct strings


@dataclass(frozen=True)
class Sites:
    numbers: list[str]  # such as "2", or "BRCA1.2" if the variants have several targets
    wild_type: list[str] | None = None  # known only for mutation lists
    target: str | None = None  # the only target that the variants name, if there is one

    def get_column_names(self, column: object) -> list[str]:
        return [f"{column}_{number}" for number in self.numbers]


def _check_size(rows: int, sites: int) -> None:
    """Check the size before allocating, since a small mutation file can expand to a huge table."""
    if sites > _MAX_SITES:
        raise ValueError(f"the variants have {sites:,} sites; the limit is {_MAX_SITES:,}")
    if rows * sites > _MAX_LETTERS:
        raise ValueError(
            f"{rows:,} variants of {sites:,} sites make {rows * sites:,} letters; "
            f"the limit is {_MAX_LETTERS:,}"
        )


def are_mutation_lists(strings: Sequence[str]) -> bool:
    sample = [
        text for text in strings[:: 1 + len(strings) // _SAMPLE_SIZE] if re.search(r"\d", text)
    ]
    return 2 * sum(map(is_mutation_list, sample)) > len(sample)


def extract_letters(text: str) -> str:
    return "".join(_SPREADSHEET_QUOTES.sub("", text).split())


def find_modal_length(sequences: Collection[str]) -> int:
    counts = Counter(map(len, sequences))
    return max(counts, key=lambda length: (counts[length], length), default=0)


def _to_categorical(letters: Array, index: Array, missing: Collection[str]) -> pd.Categorical:
    """Build one site's column from each string's code point and each row's string index, or -1."""
    present = [p for p in np.flatnonzero(np.bincount(letters)) if p and chr(p) not in missing]
    codes = np.full(int(letters.max(initial=0)) + 1, -1, np.int32)
    codes[present] = range(len(present))
    categories = pd.Index(list(map(chr, present)), dtype=object)
    return pd.Categorical.from_codes(np.append(codes[letters], [-1])[index], categories)


@dataclass
class Sequences:
    """Distinct sequences of one length."""

    sites: Sites
    letters: Array  # code points, by string and site

    @classmethod
    def from_strings(
        cls, strings: Sequence[str], known: Sites | None, keep_case: bool = False
    ) -> Sequences:
        sequences = strings if "".join(strings).isalnum() else [*map(extract_letters, strings)]
        length = len(known.numbers) if known else find_modal_length(sequences)
        for index, sequence in enumerate(sequences):
            if len(sequence) != length or not length:
                source = "the model was fitted on" if known else "most have"
                problem = f"has {len(sequence)} sites, but {source} {length}"
                if len(sequence) < length and all(map(str.isdigit, sequences)):
                    problem += "; a spreadsheet may have dropped leading zeros"
                raise InvalidVariantError(index, problem)
        _check_size(len(sequences), length)
        joined = "".join(sequences)
        if not keep_case:
            joined = joined.translate(_TO_UPPERCASE)
        encoding, unit = ("ascii", "u1") if joined.isascii() else ("utf-32-le", "<i4")
        letters = np.frombuffer(joined.encode(encoding), unit).reshape(-1, length)
        return cls(Sites([str(site) for site in range(1, length + 1)]), letters)

    def iter_columns(self, index: Array, missing: Collection[str]) -> Iterator[pd.Categorical]:
        _check_size(len(index), len(self.sites.numbers))
        return (_to_categorical(letters, index, missing) for letters in self.letters.T)


def _qualify_sites(variants: dict[int, list[Mutation]], known: Sites | None) -> str | None:
    """Prefix each site with its target, in place. Return the one target that needs no prefix."""
    targets = {m.target for mutations in variants.values() for m in mutations} - {""}
    if known and known.target:
        default = known.target
    elif len(targets) > 1 or (known and "." in known.numbers[0]):
        default = None
    else:
        return next(iter(targets), None)
    for index, mutations in variants.items():
        for i, mutation in enumerate(mutations):
            if not (mutation.target or default):
                raise InvalidVariantError(index, "names no target; expected one like GENE:p.K2R")
            if mutation.target not in ("", default):
                # The last underscore of a column's name separates the site from the rest.
                prefix = mutation.target.replace("_", "-")
                mutations[i] = mutation._replace(site=f"{prefix}.{mutation.site}")
    return default


def _infer_wild_type(variants: dict[int, list[Mutation]], known: Sites | None) -> dict[str, str]:
    wild_type = dict(zip(known.numbers, known.wild_type or (), strict=True)) if known else {}
    for index, mutations in variants.items():
        for site, old, _, _ in mutations:
            if (letter := wild_type.get(site, UNKNOWN_LETTER)) == UNKNOWN_LETTER:
                wild_type[site] = old
            elif old not in (letter, UNKNOWN_LETTER):
                problem = f"has {old} at site {site}, where others have {letter}"
                raise InvalidVariantError(index, problem)
    return wild_type


@dataclass
class MutationLists:
    """Distinct lists of mutations."""

    sites: Sites
    count: int
    substitutions: dict[str, dict[int, int]]  # the new code point, by site and string
    unsupported: list[int] = field(default_factory=list)  # indices of indels and unknowns

    @classmethod
    def from_strings(cls, strings: Sequence[str], known: Sites | None) -> MutationLists:
        variants, unsupported = {}, []
        for index, text in enumerate(strings):
            try:
                variants[index] = parse_mutations(text)
            except UnsupportedVariantError:
                unsupported.append(index)
            except ValueError as error:
                raise InvalidVariantError(index, str(error)) from None
        target = _qualify_sites(variants, known)
        wild_type = _infer_wild_type(variants, known)
        substitutions: dict[str, dict[int, int]] = defaultdict(dict)
        for index, mutations in variants.items():
            for site, old, new, _ in mutations:
                is_changed = old != new != wild_type[site]
                if is_changed and substitutions[site].setdefault(index, ord(new)) != ord(new):
                    raise InvalidVariantError(index, f"changes site {site} in two ways")
        numbers = sorted(substitutions, key=get_site_sort_key)
        if not (known or numbers):
            raise InvalidVariantError(0, "changes no site, and nor does any other row")
        sites = known or Sites(numbers, [wild_type[site] for site in numbers], target)
        return cls(sites, len(strings), dict(substitutions), unsupported)

    def iter_columns(self, index: Array, missing: Collection[str] = ()) -> Iterator[pd.Categorical]:
        _check_size(len(index), len(self.sites.numbers))
        for site, old in zip(self.sites.numbers, self.sites.wild_type or (), strict=True):
            letters = np.full(self.count, ord(old), np.uint8)
            substitutions = self.substitutions.get(site, {})
            letters[list(substitutions)] = list(substitutions.values())
            yield _to_categorical(letters, index, ())

    def format_unseen_note(self) -> str | None:
        """Return a note on the mutated sites that no training row had mutated, if any."""
        if not (unseen := self.substitutions.keys() - set(self.sites.numbers)):
            return None
        return (
            f"Changes at {len(unseen):,} site(s) that the model has not seen, first "
            f"{min(unseen, key=get_site_sort_key)}, are assumed to have no effect."
        )
