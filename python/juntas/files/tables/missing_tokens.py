"""Strings whose meaning depends on their column: missing-value tokens, and case variants."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from unicodedata import normalize

# Written by databases, pandas, VCF and spreadsheets, and missing in every column.
ALWAYS_MISSING = frozenset(
    {"\\N", "(null)", "[NULL]", "<NULL>", "<NA>", "NaT", "./.", ".|.", "#DIV/0!", "#VALUE!"}
    | {"#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!", "#GETTING_DATA", "#ERROR!"}
    | {"0000-00-00", "0000-00-00 00:00:00"}
)
# The following tokens, in lower case, are values in some columns.
_DASHES = frozenset({"-", "--", "---", "-/-", "\u2013", "\u2014"})
_MISSING_WORDS = frozenset(
    {"n", "nn", "n/n", "??", "?/?", "nocall", "na", "n/a", "n.a.", "nan", "null", "none", "missing"}
)
_ZERO_CALLS = frozenset(["00", "0 0", "0/0"])  # missing in a .ped file; in VCF, 0/0 is a call
CANDIDATE_TOKENS = {*map(str.casefold, ALWAYS_MISSING), *_DASHES, *_MISSING_WORDS, *_ZERO_CALLS}

# A number, an amount, a date or a time, but not a grade such as 2+.
_NUMBER = re.compile(r"\W{0,3}\d.*(?<!\+)|[+-]?inf|[a-z]{3,9} \d\d?,? \d{4}.*", re.IGNORECASE)
_MAX_GRADE_COUNT = 10
_LEADING_OR_TRAILING_SIGN = re.compile(r"^[+-]|[+-]$")
# R/qtl's letters, or a pair of bases, array alleles, indel alleles or allele indices.
_CALL = re.compile(r"[ABHCD]|[ACGTB][/|: ]?[ACGTB]|[ID][/|]?[ID]|[012][/|][012]", re.IGNORECASE)
_LETTER_PAIR = re.compile(r"[A-MO-Z][/|: ]?[A-MO-Z]", re.IGNORECASE)  # but N, which may be missing
# The two bases of a SNP, with the IUPAC letter for their heterozygote.
_IUPAC_SNPS = [set(letters) for letters in ("AGR", "CTY", "CGS", "ATW", "GTK", "ACM")]
_BINARY_WORDS = [{"yes", "no"}, {"true", "false"}, {"male", "female"}]
_BINARY_INITIALS = [{"y", "n"}, {"t", "f"}, {"m", "f"}]
_ALLELE_PAIRS = re.compile(r"(?:(\w{1,4})[/|]?\1[ ;]?)+")
_INNER_CAPITAL = re.compile(r"[a-z][A-Z]")


def has_candidate_tokens(strings: Iterable[str]) -> bool:
    return not CANDIDATE_TOKENS.isdisjoint(map(str.casefold, strings))


def find_missing_tokens(strings: Collection[str]) -> set[str]:
    """Return those of a column's distinct `strings` that denote a missing value.

    An ambiguous token does so in a column of numbers, genotype calls, or yes and no. A dash also
    does so in any column with at least two other values, unless those have signs, such as 1+.
    """
    if not has_candidate_tokens(strings):
        return set()
    tokens = {string for string in strings if string.casefold() in CANDIDATE_TOKENS}
    values = [string for string in strings if string not in tokens]
    are_calls, are_binary = _are_calls(values), _are_binary_words(values)
    are_numbers = all(map(_NUMBER.fullmatch, values))
    # None may be an absent allele or the lowest of a few grades, and 00 is a number among numbers.
    valid = set() if are_binary or (len(values) > _MAX_GRADE_COUNT and not are_calls) else {"none"}
    if not are_calls or any(value[0].isdigit() for value in values):
        valid |= _ZERO_CALLS
    values += [token for token in tokens if token.casefold() in valid]
    tokens = {token for token in tokens if token.casefold() not in valid}
    if not values or not (are_calls or are_binary or are_numbers):
        has_signs = any(map(_LEADING_OR_TRAILING_SIGN.search, values))
        other_count = len(set(strings) - _DASHES - ALWAYS_MISSING)
        return tokens & (ALWAYS_MISSING | (set() if has_signs or other_count < 2 else _DASHES))
    # With a single other value, a one-character token may be the second level, as in x and -.
    is_binary = len(values) == 1 and not _LETTER_PAIR.fullmatch(values[0])
    return {token for token in tokens if len(token) > 1 or not is_binary}


def _are_calls(strings: Collection[str]) -> bool:
    letters = set(filter(str.isalpha, "".join(strings).upper()))
    return bool(strings) and (
        any(snp.issuperset(strings) for snp in _IUPAC_SNPS)
        or all(map(_CALL.fullmatch, strings))
        or (len(letters) <= 2 and all(map(_LETTER_PAIR.fullmatch, strings)))
    )


def _are_binary_words(strings: Iterable[str]) -> bool:
    return any({*map(fold_string, strings)} <= words for words in _BINARY_WORDS)


def fold_string(string: str) -> str:
    """Normalize the Unicode form, the letter case and the whitespace."""
    return " ".join(normalize("NFKC", string).casefold().split())


def find_case_variants(strings: Iterable[str]) -> dict[str, str]:
    """Map each string to the first of `strings` that differs from it only in case or whitespace.

    Case distinguishes alleles, so it is significant in single letters, in pairs such as `Aa` and
    `Sh/sh`, in haplotypes such as `aB`, and where nothing else varies in the column.
    """
    groups = defaultdict(list)
    for string in strings:
        groups[fold_string(string)].append(string)
    if all(len(variants) == 1 for variants in groups.values()):
        return {}
    are_binary = _are_binary_words(groups) or set(groups) in _BINARY_INITIALS

    def are_alleles(key: str, variants: list[str]) -> bool:
        is_pair = _ALLELE_PAIRS.fullmatch(key)
        return bool(
            1 in (len(key), len(groups)) or is_pair or any(map(_INNER_CAPITAL.search, variants))
        )

    return {
        string: variants[0]
        for key, variants in groups.items()
        if len(variants) > 1 and (are_binary or not are_alleles(key, variants))
        for string in variants[1:]
    }
