"""Splits a column of sequences or mutation lists into one column per site."""

import numpy as np
import pandas as pd

from juntas._data.sequences import (
    InvalidVariantError,
    MutationLists,
    Sequences,
    Sites,
    are_mutation_lists,
    extract_letters,
    find_modal_length,
)
from juntas.files._options import ReadOptions
from juntas.files.tables.cells import Cells
from juntas.files.tables.values import StringColumn


def split_sites(
    cells: Cells,
    index: int,
    options: ReadOptions,
    trained: Sites | None = None,
    keep_case: bool = False,
) -> tuple[Sites, pd.DataFrame]:
    """Return the sites, and the letter at each in columns named NAME_1, NAME_2 and so on.

    If `trained` is None, rows with an unsupported mutation list are dropped from `cells`.
    """
    if (column := _join_dimsum_columns(cells, index)) is None:
        column = cells.read_values(index, options.max_levels, is_literal=True)
    strings, missing_tokens = StringColumn(column), options.missing_tokens
    distinct = list(map(str, strings.distinct.tolist()))
    if not trained and missing_tokens.issuperset(distinct):
        raise ValueError(f"the column {column.name!r} has no sequences to split")
    variants: Sequences | MutationLists
    try:
        if trained.wild_type if trained else are_mutation_lists(distinct):
            strings = StringColumn(column.astype(object).fillna(""))
            strings.mark_missing(missing_tokens - {""})
            variants = _parse_mutation_lists(cells, strings, trained)
            if (is_empty := column.isna()).any():
                cells.notes.append(
                    "Took an empty list of mutations for the wild type, "
                    f"first on line {is_empty.idxmax()}."
                )
        else:
            # NA is asparagine and alanine if the sequences have two letters, and otherwise missing.
            if tokens := missing_tokens.intersection(distinct):
                letters = map(extract_letters, distinct)
                length = len(trained.numbers) if trained else find_modal_length(list(letters))
                strings.mark_missing({t for t in tokens if len(t) != length or not t.isalpha()})
                distinct = list(map(str, strings.distinct.tolist()))
            variants = Sequences.from_strings(distinct, trained, keep_case)
    except InvalidVariantError as error:
        is_invalid = np.arange(len(strings.distinct)) == error.index
        raise strings.make_error(is_invalid, str(error)) from None
    names = variants.sites.get_column_names(cells.names[index])
    codes = strings.codes[column.index.get_indexer(cells.frame.index)]
    sites = dict(zip(names, variants.iter_columns(codes, missing_tokens), strict=True))
    return variants.sites, pd.DataFrame(sites, cells.frame.index, copy=False)


def _parse_mutation_lists(
    cells: Cells, strings: StringColumn, trained: Sites | None
) -> MutationLists:
    lists = MutationLists.from_strings(strings.distinct.tolist(), trained)
    if trained:
        if lists.unsupported:
            code = min(lists.unsupported)
            raise InvalidVariantError(code, "is not made of single-site substitutions")
        cells.notes += filter(None, [lists.format_unseen_note()])
    elif (is_unsupported := np.isin(strings.codes, [-1, *lists.unsupported])).any():
        cells.notes.append(
            f"Left out {is_unsupported.sum():,} of {len(is_unsupported):,} rows whose variant is "
            "missing, an insertion, a frameshift or the like, "
            f"first on line {cells.frame.index[is_unsupported][0]}."
        )
        cells.frame = cells.frame[~is_unsupported].copy(deep=False)
    return lists


def _join_dimsum_columns(cells: Cells, index: int) -> pd.Series | None:
    """Build mutation lists from the columns WT_AA, Pos and Mut of DiMSum's singles or doubles."""
    names, name = cells.names, cells.names[index]
    suffixes = {"Mut": [""], "Mut1": ["1", "2"], "Mut2": ["1", "2"]}.get(name, [])
    fields = "WT_AA" if suffixes and f"WT_AA{suffixes[0]}" in names else "WT_nt", "Pos", "Mut"
    if not suffixes or any(field + suffix not in names for field in fields for suffix in suffixes):
        return None

    def read_strings(name: str) -> pd.Series:
        column = cells.get_column(names.index(name)).astype(object)
        return column.map(lambda cell: str(cell).removesuffix(".0"), na_action="ignore")

    columns = ([read_strings(field + suffix) for field in fields] for suffix in suffixes)
    first, *second = ((old + position + new).fillna("WT") for old, position, new in columns)
    return (first + ":" + second[0] if second else first).rename(name)
