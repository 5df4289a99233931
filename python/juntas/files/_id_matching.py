"""Identifies the id columns of the main file and of a joined file, and matches their rows."""

import re
import shlex
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from juntas._utils import Array, FilePath
from juntas.files._names import NameIndex, make_default_name
from juntas.files.tables.cells import Cells

# The two roles of an id, which also index the columns of `IdPairs.ids`.
FAMILY, INDIVIDUAL = 0, 1
_ROLE_DESCRIPTIONS = ("family id", "individual id")
_ROLE_PATTERNS = (
    re.compile(r"fid|(fam|family|ped|pedigree)(id)?"),
    re.compile(
        r"iid|eid|id|taxa|(ind|indiv|individual|sample|subject|patient|participant)(id|code)?"
    ),
)
_ID_SUFFIX = re.compile(r"(?!(?i:row|index|line)).*([\W_][Ii]d|ID)")
# The column names of PLINK and of an Oxford .sample file.
_STANDARD_ROLES = {"FID": FAMILY, "IID": INDIVIDUAL, "ID_1": FAMILY, "ID_2": INDIVIDUAL}
# pandas writes 7 as 7.0 in a column with a missing value, and R writes 100000 as 1e+05.
_INTEGER_AS_FLOAT = re.compile(r"\d{1,15}\.0+|\de\+(0\d|1[0-4])")


class IdPairs(NamedTuple):
    ids: Array  # a family id and an individual id for each sample
    delimiter: str = " "
    is_single_id: bool = False  # whether both columns are copies of one id


@dataclass(frozen=True)
class RowIds:
    """The distinct ids of the main file."""

    individuals: Array
    families: Array | None = None
    source_ids: Array | None = None
    row_codes: Array | None = None  # for a table, each row's index into the ids, or -1
    columns: tuple[int, ...] = ()  # for a table, its id columns

    @cached_property
    def interpretations(self) -> list[IdPairs]:
        """The ids as they are, and then joined into or split from PLINK's VCF form, FID_IID."""
        names = self.individuals
        if self.families is not None:
            joined = self.families + "_" + names
            return [IdPairs(np.c_[self.families, names]), IdPairs(np.c_[joined, joined], " ", True)]
        interpretations = [IdPairs(np.c_[names, names], " ", True)]
        if all("_" in name for name in names):
            interpretations.append(IdPairs(np.array(list(map(_split_id, names)), object), "_"))
        return interpretations

    @cached_property
    def all_ids(self) -> set[str]:
        return {name for pairs in self.interpretations for name in pairs.ids.ravel().tolist()}

    def select_rows(self, rows: Array) -> RowIds:
        assert self.row_codes is not None
        return replace(self, row_codes=self.row_codes[rows])

    def map_rows(self, lines: Array) -> Array:
        return lines if self.row_codes is None else np.append(lines, [0])[self.row_codes]


def _split_id(name: str) -> tuple[str, str]:
    fields = name.replace('"', "").split("_")  # PLINK retains the quotes that R writes
    return "_".join(fields[: len(fields) // 2]), "_".join(fields[len(fields) // 2 :])


def normalize_id(string: str, known_ids: Collection[str]) -> str:
    string = string.strip("\"'")
    is_float = string not in known_ids and _INTEGER_AS_FLOAT.fullmatch(string)
    return f"{float(string):.0f}" if is_float else string


def get_standard_role(name: str) -> int | None:
    return _STANDARD_ROLES.get(name.lstrip("#").upper())


def _infer_role(name: str) -> int | None:
    """Return `FAMILY` or `INDIVIDUAL` if the column name implies that role."""
    letters = re.sub("[^a-z]", "", name.lower())
    roles = (role for role in (FAMILY, INDIVIDUAL) if _ROLE_PATTERNS[role].fullmatch(letters))
    return next(roles, None) if (role := get_standard_role(name)) is None else role


def is_id_name(name: str) -> bool:
    return _infer_role(name) is not None or bool(_ID_SUFFIX.fullmatch(name))


def _is_row_counter(cells: Cells, index: int) -> bool:
    """Filtered rows keep their original numbers, so the numbers need not be consecutive."""
    column = cells.frame[index].dropna()
    if pd.to_numeric(column.iloc[:1], errors="coerce").hasnans:  # avoids parsing text ids
        return False
    numbers = pd.to_numeric(column, errors="coerce")
    return bool(
        numbers.between(0, 2 * len(numbers)).all()
        and numbers.is_unique
        and (numbers.is_monotonic_increasing or not cells.names[index])
    )


def find_declared_ids(
    lookup: NameIndex, id_columns: Sequence[str], is_main: bool = True
) -> list[int]:
    """Return the indices of those `id_columns` that a file has.

    "1" selects the row names. It may refer to another file, so a column IID overrides it, as does
    any id-like name in the main table.
    """
    names = lookup.split_names(id_columns)
    indices = [lookup.require_one(name) for name in names if lookup.find(name)]
    if not indices and "1" in names and lookup.names[0] in ("", make_default_name(0)):
        return [] if any(map(is_id_name if is_main else get_standard_role, lookup.names)) else [0]
    return list(dict.fromkeys(indices))[:2]


def find_id_candidates(lookup: NameIndex, id_columns: Sequence[str]) -> list[int]:
    """Return the main table's possible id columns, from its header alone."""
    named = [index for index, name in enumerate(lookup.names) if is_id_name(name)]
    return find_declared_ids(lookup, id_columns) or list(dict.fromkeys([*named, 0]))


def iter_table_ids(cells: Cells, id_columns: Sequence[str]) -> Iterator[RowIds]:
    """Yield the possible ids of the main table's rows, the most likely first."""
    candidates = [i for i in find_id_candidates(cells.lookup, ()) if i in cells.frame]
    standard = {get_standard_role(cells.names[index]): index for index in candidates}
    if declared := find_declared_ids(cells.lookup, id_columns):
        yield _read_row_ids(cells, declared)
    elif INDIVIDUAL in standard:
        yield _read_row_ids(cells, [standard[r] for r in (FAMILY, INDIVIDUAL) if r in standard])
    else:
        for index in candidates:
            name, column = cells.names[index], cells.frame[index].dropna()
            is_named = _infer_role(name) != FAMILY and is_id_name(name)
            if is_named or (column.is_unique and not _is_row_counter(cells, index)):
                yield _read_row_ids(cells, [index])


def _read_row_ids(cells: Cells, indices: list[int]) -> RowIds:
    rows = cells.frame[indices].astype(object)
    has_id = rows.notna().all(axis=1).to_numpy()
    ids = [tuple(normalize_id(str(c), ()) for c in row) for row in rows[has_id].to_numpy().tolist()]
    codes = {key: code for code, key in enumerate(dict.fromkeys(ids))}
    row_codes = np.full(len(rows), -1)
    row_codes[has_id] = [codes[key] for key in ids]
    *families, individuals = np.array(list(codes), object).reshape(-1, len(indices)).T
    return RowIds(individuals, families[0] if families else None, None, row_codes, tuple(indices))


@dataclass(frozen=True, eq=False)
class JoinKey:
    """One way to match the rows of a joined file to the main file's samples."""

    columns: tuple[int, ...]  # in the joined file
    description: str  # of those columns and their role, for messages
    ids: pd.Series  # the joined file's ids, by line number
    sample_ids: pd.Index
    lines: Array  # each sample's line in the joined file, or 0 if it is absent
    named_columns: list[int]  # the joined file's columns with a family or individual id name

    @property
    def match_count(self) -> int:
        return int(np.count_nonzero(self.lines))

    @property
    def matches_majority(self) -> bool:
        return 2 * self.match_count > min(len(self.ids), len(self.sample_ids))


def are_conflicting(lines: Array, other_lines: Array) -> bool:
    """Return whether two matchings give a sample two rows, or a row two samples."""
    if ((lines != other_lines) & (lines > 0) & (other_lines > 0)).any():
        return True
    return bool(np.bincount(np.maximum(lines, other_lines))[1:].max(initial=0) > 1)


class KeySelector:
    """Selects the id columns of the joined file `cells`.

    `value_columns` are never ids, and `declared` columns always are. If `is_id_list`, the file has
    only ids, so its first columns count as declared.
    """

    def __init__(
        self,
        cells: Cells,
        path: FilePath,
        pairs: IdPairs,
        value_columns: Collection[int],
        declared: list[int],
        is_id_list: bool,
    ) -> None:
        self._cells, self._pairs, self._path, self._is_id_list = cells, pairs, path, is_id_list
        self._known_ids = {*pairs.ids.ravel().tolist()}
        self._non_empty = cells.frame.columns[cells.frame.notna().any()].tolist()
        self._candidates = [index for index in self._non_empty if index not in value_columns]
        self._family, self._individual = self._find_named(FAMILY), self._find_named(INDIVIDUAL)
        self._named = [*self._family, *self._individual]
        self._is_bare_list = is_id_list and not declared and not self._named
        self._declared = self._non_empty[:2] if self._is_bare_list else declared

    def select_key(self) -> JoinKey:
        """Return the key with the most matches. Raise `ValueError` if the choice is ambiguous."""
        keys = self._generate_keys()
        unique_keys = [key for key in keys if key.sample_ids.is_unique]
        if not (accepted := [key for key in unique_keys if self._is_acceptable(key)]):
            raise ValueError(self._explain_failure(keys, unique_keys))
        best = max(accepted, key=lambda key: key.match_count)
        if len(best.columns) == 1 and not self._declared:  # two columns do not match by chance
            for other in unique_keys:
                if self._competes_with(other, best):
                    raise ValueError(
                        f"the ids in {self._path} could be {best.description}, or "
                        f"{other.description}, and these disagree; specify the id column with --id"
                    )
        return best

    def _has_standard_name(self, index: int) -> bool:
        return get_standard_role(self._cells.names[index]) is not None

    def _find_named(self, role: int) -> list[int]:
        indices = [i for i in self._candidates if _infer_role(self._cells.names[i]) == role]
        return sorted(indices, key=self._has_standard_name, reverse=True)[:1]

    def _has_id_name(self, index: int) -> bool:
        return index in self._declared or is_id_name(self._cells.names[index])

    def _make_key(self, columns: Sequence[int], *roles: int) -> JoinKey:
        rows, join = self._cells.frame[list(columns)].dropna(), self._pairs.delimiter.join
        fields = (
            [normalize_id(str(c), self._known_ids) for c in rows[i].tolist()] for i in columns
        )
        ids = pd.Series(list(map(join, zip(*fields, strict=True))), rows.index, object)
        sample_ids = pd.Index(list(map(join, self._pairs.ids[:, roles].tolist())), object)
        first = ids.drop_duplicates()
        lines = pd.Series(first.index, first.to_numpy()).reindex(sample_ids, fill_value=0)
        role = " and ".join(_ROLE_DESCRIPTIONS[role] for role in roles)
        names = (self._cells.names[index] for index in columns)
        shown = " and ".join(repr(name) if name else "the row names" for name in names)
        description = f"{shown} as the {'id' if self._pairs.is_single_id else role}"
        return JoinKey(tuple(columns), description, ids, sample_ids, lines.to_numpy(), self._named)

    def _make_pair_keys(self, family: int, individual: int) -> list[JoinKey]:
        """The individual id alone is a fallback, since some tools write placeholder family ids."""
        pair = self._make_key([family, individual], FAMILY, INDIVIDUAL)
        if self._is_id_list and pair.match_count and not self._pairs.is_single_id:
            return [pair]  # as for PLINK's --keep, both ids must match
        return [pair, self._make_key([individual], INDIVIDUAL)]

    def _generate_keys(self) -> list[JoinKey]:
        """Return the candidate keys, the most likely first."""
        family, individual, declared = self._family, self._individual, self._declared
        if len(declared) == 2:
            first_only = [self._make_key(declared[:1], INDIVIDUAL)] if self._is_bare_list else []
            return self._make_pair_keys(*declared) + first_only
        if declared:
            roles = [FAMILY] if declared == family else [INDIVIDUAL, FAMILY]
            return [self._make_key(declared, role) for role in roles]
        keys, has_standard_individual = [], any(map(self._has_standard_name, individual))
        has_value_column = len(self._non_empty) > 2
        if family and individual:
            keys = self._make_pair_keys(*family, *individual)
        elif not self._cells.has_header and self._candidates[:2] == [0, 1] and has_value_column:
            keys = self._make_pair_keys(0, 1)
        # The family id alone could match a sample to a relative's row.
        if keys and (keys[0].matches_majority or has_standard_individual):
            return keys
        if family:
            keys.append(self._make_key(family, FAMILY))
        elif individual:
            roles = [INDIVIDUAL] if has_standard_individual else [INDIVIDUAL, FAMILY]
            keys += [self._make_key(individual, role) for role in roles]
        if any(map(self._has_standard_name, self._named)):
            return keys
        first_two = [index for index in self._candidates if self._cells.names[index]][:2]
        if len(first_two) == 2 and has_value_column and not family:
            keys.append(self._make_key(first_two, FAMILY, INDIVIDUAL))
        for index in self._candidates:
            # Keys are slow to build, so skip columns with no known id. Errors quote the first key.
            cells = (
                normalize_id(str(c), self._known_ids) for c in self._cells.frame[index].unique()
            )
            if index not in self._named and not (keys and self._known_ids.isdisjoint(cells)):
                keys += [self._make_key([index], role) for role in (INDIVIDUAL, FAMILY)]
        return keys

    def _may_be_row_counter(self, key: JoinKey) -> bool:
        if not self._cells.has_header and key.columns == (0, 1):  # PLINK's FID and IID
            return False
        return any(
            _is_row_counter(self._cells, i) and not self._has_id_name(i) for i in key.columns
        )

    def _resembles_ids(self, key: JoinKey) -> bool:
        """Reject a column such as age, which matches a few numeric ids, each several times."""
        if not key.match_count or all(map(self._has_id_name, key.columns)):
            return key.match_count > 0
        matched = key.ids[key.ids.isin(key.sample_ids)]
        is_chance = not key.matches_majority and matched.str.fullmatch(r"[\d _]*").all()
        return len(matched) <= 2 * key.match_count and not is_chance

    def _is_acceptable(self, key: JoinKey) -> bool:
        # A column with an id name takes precedence over others, unless it is a row counter.
        is_overridden = not all(map(self._has_id_name, key.columns)) and not all(
            index in key.columns or _is_row_counter(self._cells, index) for index in self._named
        )
        return not is_overridden and self._resembles_ids(key) and not self._may_be_row_counter(key)

    def _competes_with(self, other: JoinKey, best: JoinKey) -> bool:
        if 2 * other.match_count < best.match_count or not self._resembles_ids(other):
            return False
        # A named column of increasing numbers may be sorted ids, so it still competes.
        is_outranked = self._has_id_name(*best.columns) or not self._cells.names[other.columns[0]]
        if is_outranked and self._may_be_row_counter(other):
            return False
        return are_conflicting(other.lines, best.lines)

    def _explain_failure(self, keys: list[JoinKey], unique_keys: list[JoinKey]) -> str:
        names, path = self._cells.names, self._path
        if not keys:
            return f"{path} has no id column, and files are never matched by row order"
        if plausible := [key for key in unique_keys if self._resembles_ids(key)]:
            key = max(plausible, key=lambda key: all(names[index] for index in key.columns))
            is_counter = self._may_be_row_counter(key)
            reason = "it may be a row counter" if is_counter else "another column has an id name"
            argument = shlex.join(names[index] or str(index + 1) for index in key.columns)
            return (
                f"{path} matches the samples by {key.description}, but {reason}; "
                f"if it does contain the ids, pass --id {argument}"
            )
        key = max(keys, key=lambda key: key.match_count > 0 and not key.sample_ids.is_unique)
        if key.sample_ids.has_duplicates and (not unique_keys or key.matches_majority):
            duplicate = key.sample_ids[key.sample_ids.duplicated()][0]
            return (
                f"several samples have the id {duplicate!r}, so {path} needs the columns "
                "FID and IID, or IID and SID, to distinguish them"
            )
        key = max(unique_keys, key=lambda key: (len(key.ids) > 0, -len(key.columns)))
        return (
            f"no id column in {path} matches the samples: it has "
            f"{next(iter(key.ids), '')!r} where the main file has {key.sample_ids[0]!r}"
        )
