"""Loads a table and the files that are joined to it."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from juntas._data.sequences import Sites
from juntas._utils import Array, FilePath
from juntas._utils.validation import format_suggestion
from juntas.files import _filters
from juntas.files._extra_columns import ExtraColumns, downcast_to_integers, mask_sentinels
from juntas.files._id_matching import find_declared_ids, find_id_candidates, iter_table_ids
from juntas.files._input_schema import InputSchema
from juntas.files._joined_files import Joiner
from juntas.files._loader import Features, LabelledTable, Loader
from juntas.files._names import ConcatenatedIndex, NameIndex, expand_name_lists, make_default_name
from juntas.files._options import ReadOptions
from juntas.files._snps import Snps
from juntas.files._source import is_workbook, read_bytes
from juntas.files._unsupported_formats import make_transposed_error, reject_transposed_table
from juntas.files.tables import read_cells
from juntas.files.tables.cells import Cells, ColumnRequest, apply_schema
from juntas.files.tables.delimited import HeaderNotFoundError
from juntas.files.tables.metadata_rows import drop_metadata_lines, find_metadata_lines
from juntas.files.tables.sequences import split_sites
from juntas.files.tables.values import StringColumn

# For up to this many parsed columns, assignment is faster than building a new frame.
_MAX_EDITED_COLUMN_COUNT = 10
_HEADER_NAME_COUNT = 3


class TabularLoader(Loader):
    """The sites of `options.split` are numbered after the extra columns."""

    def __init__(self, path: FilePath, options: ReadOptions) -> None:
        if options.min_r2:
            raise ValueError(
                f"min_r2={options.min_r2} needs a genotype file, but {path} is a table"
            )
        targets = expand_name_lists(options.targets)
        literals = [options.split or "", *options.categorical]
        anchors = targets
        if options.labels:  # the target is in that file, so its name could only be a value here
            anchors = [n for n in (options.split, *options.id_columns) if n and not n.isdecimal()]
        request = ColumnRequest(
            anchors=[name for name in anchors if name],
            string_columns=lambda lookup: lookup.find_all([*targets, *literals]),
            sequence_column=options.split or "",
            float_candidates=lambda lookup: (
                {*lookup.find_all(targets)} - {*lookup.find_all(literals)}
            ),
        )
        self._cells = cells = _read_main_cells(path, options, request, bool(options.labels))
        extra, self._id_columns = _join_files(cells, path, options, options.value_columns)
        super().__init__(path, cells.lookup, extra, options, cells.notes, cells.lookup)

    def list_traits(self) -> dict[str, int]:
        names, loci = self._cells.names, self._cells.loci
        return {name: index for index, name in enumerate(names) if loci and index not in loci}

    def filter_features(self, is_selected: Array) -> Array:
        if not self.options.regions:
            return is_selected
        loci = [self._cells.loci.get(index, ("", None)) for index in range(len(is_selected))]
        (names, positions), blanks = np.array(loci, object).T, np.full(len(loci), "", object)
        snps = Snps(blanks, names, np.nan_to_num(positions.astype(float)), blanks, blanks)
        return _filters.select_regions(is_selected, snps, self.options.regions, self.notes)

    def load_table(self, target: int) -> LabelledTable:
        # Loading drops rows of `cells` in place.
        cells = self._cells.copy() if len(self.targets) > 1 else self._cells
        options, extra_start, site_start = self.options, self.extra_start, len(self.names)
        self.categorical, self.styles = cells.categorical, cells.styles
        all_lines = cells.frame.index
        y, label_strings = self._read_target(cells, target)

        sequence, site_info, sites = None, Sites([]), pd.DataFrame()
        if options.split is not None:
            sequence = cells.lookup.require_one(options.split)
            site_info, sites = split_sites(cells, sequence, options)
            is_kept = y.index.isin(sites.index)
            y, label_strings = y[is_kept], label_strings[is_kept]
        rows = all_lines.get_indexer(cells.frame.index)
        self.lookup = lookup = ConcatenatedIndex(self.lookup, NameIndex(list(sites)))
        self.names = names = [*self.names, *sites]
        literal_columns = {*lookup.require_all(options.categorical), *cells.categorical}

        def read_column(index: int) -> pd.Series:
            if index < extra_start:
                return cells.read_values(index, options.max_levels, index in literal_columns)
            if index < site_start:
                return pd.Series(self.extra.read_values(index - extra_start)[rows], y.index)
            if index in literal_columns:
                return sites[names[index]].astype(object)
            return StringColumn(sites[names[index]]).parse(options.max_levels)

        covariates = list(map(read_column, self.covariates))
        defaults = range(extra_start) if sequence is None else range(site_start, len(names))
        hidden = [index for index in range(extra_start) if not lookup.names[index]]
        selected = self.select_features(defaults, [*hidden, *self._id_columns]).tolist()
        site_columns = [index for index in selected if index >= site_start]
        extra_columns = [index for index in selected if extra_start <= index < site_start]
        X = _take_columns(cells, [index for index in selected if index < extra_start], read_column)
        if options.maf or options.geno is not None:
            is_included = X.columns.isin(lookup.find_all(options.include))
            passes = _filters.apply_quality_filters(
                ~is_included,
                lambda indices: _filters.compute_column_statistics(X.iloc[:, indices]),
                options,
                "columns",
                cells.notes,
            )
            X = X.loc[:, passes | is_included]
        features = [*site_columns, *X.columns, *extra_columns]
        if site_columns or extra_columns:
            before, after = map(read_column, site_columns), map(read_column, extra_columns)
            X = pd.concat([*before, X, *after], axis=1)
        X.columns = [names[index] for index in features]
        if X.columns.has_duplicates:
            duplicate = X.columns[X.columns.duplicated()][0]
            raise ValueError(f"a site and a column are both named {duplicate!r}")

        self.layout = replace(
            self.layout,
            headerless_column_count=0 if options.header else sum(map(bool, cells.names)),
            split=None if sequence is None else names[sequence],
            sites=list(sites),
            wild_type=site_info.wild_type,
            hgvs_target=site_info.target,
            ignores_case=True,
            header_names=[name for name in cells.names if name][:_HEADER_NAME_COUNT],
        )
        self.notes = [*self.notes, *cells.notes]
        table = self.build_table(X, y, label_strings, target, features, covariates, rows)
        return (
            replace(table, loci=[cells.loci.get(i, (None, None)) for i in features])
            if cells.loci
            else table
        )

    def _read_target(self, cells: Cells, target: int) -> tuple[pd.Series, Any]:
        """Return the labels and their strings, and drop the other rows from `cells`."""
        name, options = self.names[target], self.options
        if is_joined := (index := target - self.extra_start) >= 0:
            labels, strings = self.extra.read_labels(index), self.extra.read_strings(index)
            y = pd.Series(labels, cells.frame.index, name=name)
        else:
            if not (has_value := cells.frame[target].notna()).any():
                raise ValueError(f"the target column {name!r} is empty")
            labelled = cells.frame if has_value.all() else cells.frame[has_value]
            if cells.separator:
                drop_metadata_lines(cells, find_metadata_lines(labelled, target))
            is_literal = target in {*self.lookup.find_all(options.categorical), *cells.categorical}
            y = cells.read_labels(target, options.max_levels, is_literal)
            strings = y.array
            if (parsed := cells.last_parsed) and y.dtype.kind in "iuf":
                strings = pd.Categorical.from_codes(parsed.codes, parsed.distinct, validate=False)
            if y.dtype.kind in "if" or target in cells.unparsed:
                labels = mask_sentinels(values := y.to_numpy(), name, options, cells.notes)
                y = y if labels is values else pd.Series(labels, y.index, name=y.name)
        if not (has_label := y.notna()).any():
            raise ValueError(f"no data row has a value of {name!r}")
        if not has_label.all():
            cells.notes.append(
                f"Left out {(~has_label).sum():,} of {len(y):,} rows for having no label, "
                f"first on line {has_label.idxmin()}."
            )
            cells.frame = cells.frame[has_label].copy(deep=False)
            y, strings = y[has_label], strings[has_label.to_numpy()]
        if y.dtype.kind == "f" and (is_joined or not has_label.all()):
            y = y.astype(downcast_to_integers(y.to_numpy()).dtype)
        return y, strings


def _take_columns(
    cells: Cells, indices: list[int], read_column: Callable[[int], pd.Series]
) -> pd.DataFrame:
    """Select `indices`, calling `read_column` only where needed."""
    frame, selected = cells.frame, set(indices)
    pending = selected & cells.unparsed
    if cells.separator == ";":  # floats need `check_float_points`
        pending |= selected & {index for index, dtype in frame.dtypes.items() if dtype.kind == "f"}
    parsed = {index: read_column(index) for index in sorted(pending)}
    if len(parsed) > _MAX_EDITED_COLUMN_COUNT:
        columns = {index: (parsed[index] if index in parsed else frame[index]) for index in indices}
        return pd.DataFrame(columns, frame.index, copy=False)
    frame = frame[indices]
    for index, column in parsed.items():
        frame[index] = column
    return frame


def _read_main_cells(
    path: FilePath, options: ReadOptions, request: ColumnRequest, are_anchors_optional: bool
) -> Cells:
    anchors, select_strings = request.anchors, request.string_columns

    def validate_text(text: str) -> str:
        if options.header or options.labels:
            reject_transposed_table(text, path, [*anchors, *options.targets], options.id_columns)
        return text

    def select_strings_and_ids(lookup: NameIndex) -> list[int]:
        ids = find_id_candidates(lookup, options.id_columns) if options.needs_ids else []
        return [*select_strings(lookup), *ids]

    data = read_bytes(path)
    request = replace(request, string_columns=select_strings_and_ids, preprocess=validate_text)
    if options.joined_files and not is_workbook(data):
        options = replace(options, sheet=None)  # `sheet` refers to a joined file
    if are_anchors_optional:
        with suppress(HeaderNotFoundError):
            return read_cells(data, path, options, request)
        request = replace(request, anchors=())
    return read_cells(data, path, options, request)


def _join_files(
    cells: Cells,
    path: FilePath,
    options: ReadOptions,
    value_names: Sequence[str],
    kept_names: Sequence[str] = (),
) -> tuple[ExtraColumns, set[int]]:
    """Apply `options.keep` to `cells`. Return the joined columns and the table's id columns."""
    id_columns, joined = set(find_declared_ids(cells.lookup, options.id_columns)), []
    found_declared_ids, kinship = bool(id_columns), None
    if cells.is_sheet:
        options = replace(options, sheet=None)
    if options.needs_ids:
        candidates = [ids for ids in iter_table_ids(cells, options.id_columns) if ids.all_ids]
        if not candidates:
            raise ValueError(
                f"{path} has no recognised id column, and files are never matched by row order; "
                "specify one with --id COLUMN"
            )
        if options.keep is not None:
            is_listed = Joiner(candidates, options, cells.notes).match_keep_list(options.keep)
            cells.frame = cells.frame[is_listed].copy()
            candidates = [ids.select_rows(is_listed) for ids in candidates]
        joiner = Joiner(candidates, options, cells.notes)
        try:
            joined, kinship = joiner.join_all(value_names, kept_names), joiner.join_kinship()
        except ValueError:
            # If the joined file's ids are this table's column names, the table is transposed.
            is_id = np.array([name in joiner.unmatched_ids for name in cells.names])
            if cells.separator and not cells.is_sheet and 2 * is_id.sum() > len(is_id):
                annotations, id_name = list(range(1, is_id.argmax())), cells.names[0] or "1"
                raise make_transposed_error(path, cells.separator, annotations, id_name) from None
            raise
        id_columns |= joiner.id_columns
        found_declared_ids |= joiner.found_declared_ids
    if options.id_columns and options.requires_id_columns and not found_declared_ids:
        cells.lookup.require_one(options.id_columns[0])  # raises, with a suggestion
    return ExtraColumns(joined, None, options, cells.notes, kinship), id_columns


def read_new_rows(
    path: FilePath, schema: InputSchema, options: ReadOptions, keep: Sequence[str]
) -> Features:
    """Read the columns of `schema`, parsed as in the training file."""
    layout = schema.layout
    options = replace(options, header=not layout.headerless_column_count)
    sources = [layout.split if c.name in layout.sites else c.name for c in schema.columns]
    required = [name for name in dict.fromkeys(sources) if name]

    def select_strings(lookup: NameIndex) -> Iterable[int]:
        if not options.header:  # an absent target shifts the columns
            return range(len(lookup.names))
        return [index for name in [*required, *keep, schema.target] for index in lookup.find(name)]

    anchors = [*required, *layout.header_names, schema.target]
    request = ColumnRequest(anchors, select_strings, layout.split or "", allows_single_column=True)
    cells = _read_main_cells(path, options, request, bool(options.joined_files))
    if not options.header:
        cells = _renumber_columns(cells, schema)
    absent = [name for name in required if options.joined_files and not cells.lookup.find(name)]
    indices = _require_columns(cells.lookup, [name for name in required if name not in absent])
    _drop_new_metadata_rows(cells, schema, list(indices.values()))
    extra, _ = _join_files(cells, path, options, [*absent, schema.target], keep)
    extra_indices = _require_columns(extra.lookup, absent)

    columns, sites = {}, pd.DataFrame()
    if layout.split in indices:
        numbers = [name.rpartition("_")[2] for name in layout.sites]
        trained = Sites(numbers, layout.wild_type, layout.hgvs_target)
        _, sites = split_sites(
            cells, indices[layout.split], options, trained, not layout.ignores_case
        )
        sites.columns = layout.sites
    for column in schema.columns:
        if (name := column.name) in sites:
            columns[name] = apply_schema(sites[name].astype(object), column, cells.separator)
        elif name in indices:
            columns[name] = cells.read_with_schema(indices[name], column)
        elif name in extra_indices:
            columns[name] = extra.read_values(extra_indices[name], column)
        else:
            raise ValueError(
                f"the sequence column {layout.split!r} must be in the main file {path}"
            )
    kept: dict[str, object] = {}
    for name in ConcatenatedIndex(cells.lookup, extra.lookup).split_names(keep):
        if extra.lookup.find(name) and not cells.lookup.find(name):
            kept |= {extra.names[i]: extra.read_strings(i) for i in extra.lookup.find(name)}
        else:
            matches = cells.lookup.require_all([name])
            kept |= {cells.unique_names[i]: cells.get_column(i) for i in matches}
    lines = cells.frame.index
    return Features(pd.DataFrame(columns, lines), pd.DataFrame(kept, lines), cells.notes)


def _renumber_columns(cells: Cells, schema: InputSchema) -> Cells:
    """Give a headerless file the training file's column numbers, even if it omits the target."""
    width, expected = sum(map(bool, cells.names)), schema.layout.headerless_column_count
    names = [name for name in map(make_default_name, range(expected)) if name != schema.target]
    if width == len(names):
        return replace(cells, names=names)
    if width != expected:
        raise ValueError(
            f"the file has {width:,} columns and no header; expected the {expected:,} columns of "
            "the training file, with or without the target"
        )
    return cells


def _require_columns(lookup: NameIndex, names: Sequence[str]) -> dict[str, int]:
    for name in names:
        # If a model has the columns a and A, a case-insensitive match must not reuse one of them.
        others = set(names) - {name}
        if all(lookup.names[index] in others for index in lookup.find(name)):
            hint = format_suggestion(name, sorted(set(lookup.names) - others))
            raise ValueError(f"the model needs the column {name!r}, which is not in the file{hint}")
    return {name: lookup.require_one(name) for name in names}


def _drop_new_metadata_rows(cells: Cells, schema: InputSchema, indices: list[int]) -> None:
    frame = cells.frame
    if cells.separator is None:
        return
    lines, targets = find_metadata_lines(frame, None), cells.lookup.find(schema.target)
    if targets and len(labelled := frame[frame[targets[0]].notna()]) > 1:
        lines += find_metadata_lines(labelled, targets[0])
    if indices:  # concatenated files repeat the header
        named = [index for index, name in enumerate(cells.names) if name][:_HEADER_NAME_COUNT]
        masks = [frame[index] == cells.names[index] for index in (indices[0], *named)]
        lines += frame.index[pd.concat(masks, axis=1).all(axis=1)].tolist()
    drop_metadata_lines(cells, lines)
    if empty := cells.empty_lines:
        # If the file has only the model's columns, an empty line is a row of missing values.
        are_rows = sum(map(bool, cells.names)) == len(indices)
        action = "Took as missing values" if are_rows else "Skipped"
        cells.notes.append(f"{action} {len(empty):,} empty row(s), first on line {empty[0]}.")
        if are_rows:
            cells.frame = cells.frame.reindex(cells.frame.index.union(empty))
    if len(cells.frame) == 0:
        raise ValueError("the file has no data rows, only headers, totals or comments")
