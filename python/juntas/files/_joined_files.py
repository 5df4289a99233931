"""Reads files of labels, covariates or ids, and joins them to the rows of the main file."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from juntas._utils import Array, FilePath
from juntas.files._extra_columns import find_plink_missing_tokens, report_plink_tokens
from juntas.files._filters import apply_filter
from juntas.files._id_matching import (
    JoinKey,
    KeySelector,
    RowIds,
    are_conflicting,
    find_declared_ids,
    get_standard_role,
    is_id_name,
    normalize_id,
)
from juntas.files._input_schema import ColumnSchema
from juntas.files._kinship import KinshipFile
from juntas.files._names import expand_name_lists, parse_default_name
from juntas.files._options import ReadOptions
from juntas.files._source import is_workbook, read_bytes
from juntas.files.tables import read_cells
from juntas.files.tables.cells import Cells, ColumnRequest
from juntas.files.tables.delimited import HeaderNotFoundError

_DIGITS, _DECIMAL = re.compile(r"\d+"), re.compile(r"-?\d*\.\d+(e[+-]?\d+)?", re.IGNORECASE)


class JoinedFile:
    """The `ColumnSource` for a joined file. `lines` has each main row's line in it, or 0."""

    def __init__(
        self, path: FilePath, cells: Cells, lines: Array, options: ReadOptions, follows_plink: bool
    ) -> None:
        self.path, self.follows_plink = path, follows_plink
        self.names, self.styles = cells.unique_names, cells.styles
        self.categorical = cells.categorical
        self._cells, self._lines, self._options = cells, lines, options

    def read_strings(self, index: int) -> Array:
        return np.asarray(self._cells.get_column(index).reindex(self._lines))

    def read_values(
        self, index: int, is_literal: bool, is_target: bool, schema: ColumnSchema | None
    ) -> Array:
        cells, column = self._cells, self._cells.frame[index]
        if self.follows_plink:
            tokens = find_plink_missing_tokens(column.dropna().unique().tolist(), self._options)
            if tokens := tokens.difference((schema and schema.values) or ()):
                cells.frame[index] = column.mask(column.isin(tokens))
                report_plink_tokens(tokens, cells.names[index], self._options, cells.notes)
        if schema is not None:
            return np.asarray(cells.read_with_schema(index, schema).reindex(self._lines))
        read = cells.read_labels if is_target else cells.read_values
        return np.asarray(read(index, self._options.max_levels, is_literal).reindex(self._lines))


class Joiner:
    """Joins files to the main file, whose ids may be any of `candidates`."""

    def __init__(
        self, candidates: Sequence[RowIds], options: ReadOptions, notes: list[str]
    ) -> None:
        self._candidates, self._options, self._notes = candidates, options, notes
        self._known_ids = {name for ids in candidates for name in ids.all_ids}
        self._is_genotype_file = candidates[0].row_codes is None
        self._noun = "samples" if self._is_genotype_file else "rows"
        self.id_columns: set[int] = set()  # the main table's columns that were used as ids
        self.found_declared_ids = False
        self.unmatched_ids: set[str] = set()  # the first two columns of a file that failed to join

    def join_all(self, value_names: Sequence[str], kept_names: Sequence[str]) -> list[JoinedFile]:
        """Both lists of names help to locate the header. No column in `value_names` is an id."""
        names = expand_name_lists(value_names)
        return [self._join(path, names, kept_names) for path in self._options.joined_files]

    def _join(self, path: FilePath, names: Sequence[str], kept_names: Sequence[str]) -> JoinedFile:
        cells = self._read_cells(path, [*names, *kept_names])
        value_columns = {index for name in names for index in cells.lookup.find(name)}
        key, lines = self._match(path, cells, value_columns, is_id_list=False)
        _check_duplicate_ids(path, cells, key)
        self._notes += [f"{path}: {note}" for note in cells.notes]
        self._notes.append(
            f"Matched {np.count_nonzero(lines):,} of {len(lines):,} {self._noun} to {path}, "
            f"by {key.description}."
        )
        # Tools with no family ids often repeat the individual id, or write a placeholder first.
        first = cells.frame[key.columns[0]]
        redundant = {index for index, column in cells.frame.items() if column.equals(first)}
        if not cells.has_header and key.columns == (1,) and len(cells.names) > 2:
            redundant.add(0)
        has_plink_ids = any(get_standard_role(cells.names[i]) is not None for i in key.columns)
        if has_plink_ids:
            redundant.update(cells.lookup.find("SID"))
        ids = {*key.columns, *key.named_columns} | (redundant - value_columns)
        matched = replace(
            cells,
            frame=cells.frame.loc[np.unique(lines[lines > 0])].copy(),
            names=["" if index in ids else name for index, name in enumerate(cells.names)],
            notes=self._notes,
        )
        follows_plink = self._is_genotype_file or has_plink_ids
        return JoinedFile(path, matched, lines, self._options, follows_plink)

    def match_keep_list(self, path: FilePath) -> Array:
        """Return a mask of the rows whose ids are in `path`, as for PLINK's --keep."""
        is_listed = self._match(path, self._read_cells(path, []), (), is_id_list=True)[1] > 0
        reason = f"for not being in {path} (--keep)"
        return apply_filter(np.ones_like(is_listed), is_listed, self._noun, reason, self._notes)

    def join_kinship(self) -> KinshipFile | None:
        return KinshipFile(path, self._match_id_list) if (path := self._options.kinship) else None

    def _match_id_list(self, path: FilePath) -> tuple[Array, int]:
        key, lines = self._match(path, cells := self._read_cells(path, []), (), is_id_list=True)
        if len(repeats := key.ids[key.ids.duplicated()]):
            raise ValueError(f"line {repeats.index[0]} of {path} repeats {repeats.iloc[0]!r}")
        return cells.frame.index.get_indexer(lines), len(cells.frame)

    def _match(
        self, path: FilePath, cells: Cells, value_columns: Collection[int], is_id_list: bool
    ) -> tuple[JoinKey, Array]:
        declared = find_declared_ids(cells.lookup, self._options.id_columns, is_main=False)
        self.found_declared_ids |= bool(declared)
        matches, errors = [], []
        for ids in self._candidates:
            for pairs in _append_source_ids(ids, cells).interpretations:
                try:
                    selector = KeySelector(cells, path, pairs, value_columns, declared, is_id_list)
                    key = selector.select_key()
                    matches.append((key, ids.map_rows(key.lines), ids.columns))
                    break
                except ValueError as error:
                    errors.append(error)
        if not matches:
            self.unmatched_ids = set(cells.frame.iloc[:, :2].to_numpy().flat)
            raise errors[0]
        key, lines, columns = max(matches, key=lambda match: np.count_nonzero(match[1]))
        if any(are_conflicting(lines, other) for _, other, ids in matches if ids != columns):
            raise ValueError(
                f"two columns of the main table match the ids in {path}, and they disagree; "
                "specify the id column with --id"
            )
        self.id_columns.update(columns)
        return key, lines

    def _read_cells(self, path: FilePath, names: Sequence[str]) -> Cells:
        """The header is the line with one of `names`, or else the first line, unless it is data."""
        data, options = read_bytes(path), replace(self._options, header=True)
        if not is_workbook(data):
            options = replace(options, sheet=None)
        request = ColumnRequest(
            anchors=(),
            string_columns=lambda lookup: range(len(lookup.names)),
            preprocess=lambda text: _normalize_plink_whitespace(text, self._known_ids, names),
        )
        may_have_header = self._options.header and not any(map(parse_default_name, names))
        anchors = [
            name
            for name in (*names, *options.id_columns)
            if not name.isdecimal() or (may_have_header and name in names)
        ]
        attempts = [anchors] if anchors else []
        try:
            for attempt in [*attempts, []] if may_have_header else attempts:
                with suppress(HeaderNotFoundError):
                    cells = read_cells(data, path, options, replace(request, anchors=attempt))
                    if not self._is_header_data(cells, has_anchor=bool(attempt)):
                        return cells
            return read_cells(data, path, replace(options, header=False), request)
        except ValueError as error:
            raise ValueError(error if str(path) in str(error) else f"{path}: {error}") from None

    def _is_header_data(self, cells: Cells, has_anchor: bool) -> bool:
        """Return whether the line that was read as the header is a sample's row."""
        first, second = (normalize_id(name, self._known_ids) for name in [*cells.names, ""][:2])
        ids = [first] if second.isdecimal() and not first.isdecimal() else [first, second]
        if not self._known_ids.isdisjoint(ids):
            return True
        if cells.separator is None or not first or any(map(is_id_name, cells.names)):
            return False
        # The sample may be absent from the main file. Then its id has the same form as the next
        # one, such as p0 above p1, or its last cell is a value of that column.
        below = normalize_id(str(cells.frame[0].iloc[0]), self._known_ids)
        if _DIGITS.search(first) and _DIGITS.sub("0", first) == _DIGITS.sub("0", below):
            return True
        last, column = cells.names[-1], cells.frame.iloc[:, -1]
        return not has_anchor and bool(_DECIMAL.fullmatch(last) or (column == last).any())


def _append_source_ids(ids: RowIds, cells: Cells) -> RowIds:
    """If both files have PLINK 2's SID, append it to the IID in `ids`, and in place in `cells`."""
    iid, sid = cells.lookup.find_all(["IID", "#IID"]), cells.lookup.find("SID")
    if ids.source_ids is None or not (iid and sid):
        return ids
    cells.frame[iid[0]] += " " + cells.frame[sid[0]].astype(object).fillna("0")
    return replace(ids, individuals=ids.individuals + " " + ids.source_ids)


def _normalize_plink_whitespace(text: str, ids: Collection[str], names: Sequence[str]) -> str:
    """Convert whitespace runs to tabs if `text` has PLINK's layout.

    Such a file starts with ids or id column names, and has the same token count on every line.
    """
    tokens = text.split(maxsplit=2)[:2]
    has_ids = {*tokens[:1]} & {"FID", "#FID", "IID", "#IID"} or all(t in ids for t in tokens)
    has_name_with_space = any(" " in name and not parse_default_name(name) for name in names)
    if not has_ids or has_name_with_space or '"' in text:
        return text
    lines = text.split("\n")
    non_blank = list(filter(str.strip, lines))
    # If the header has only tabs and every row has as many, spaces are within the cells.
    if " " not in non_blank[0] and len({line.count("\t") for line in non_blank}) == 1:
        return text
    is_rectangular = len({len(line.split()) for line in non_blank}) == 1
    return "\n".join("\t".join(line.split()) for line in lines) if is_rectangular else text


def _check_duplicate_ids(path: FilePath, cells: Cells, key: JoinKey) -> None:
    ids = key.ids[key.ids.isin(key.sample_ids)]
    if ids.duplicated().any():
        named = [index for index in cells.frame if cells.names[index]]
        ids = ids[~cells.frame.loc[ids.index, named].assign(id=ids).duplicated()]
    if (is_duplicate := ids.duplicated()).any():
        line = is_duplicate.idxmax()
        raise ValueError(f"line {line} of {path} repeats the id {ids[line]!r} with other values")
