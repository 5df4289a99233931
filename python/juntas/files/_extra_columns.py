"""Columns from joined files, a genotype file's phenotypes, and their missing-value codes."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Protocol

import numpy as np

from juntas._data.levels import DistinctValues
from juntas._utils import Array, FilePath
from juntas.files._input_schema import ColumnSchema
from juntas.files._kinship import KinshipFile
from juntas.files._names import NameIndex, parse_default_name, strip_column_number
from juntas.files._options import ReadOptions
from juntas.files.genotypes.samples import FEMALE, MALE, Samples

SEX = "sex"
_PLINK_MISSING_NUMBER, _PLINK_MISSING_CATEGORY = -9, "NONE"
_MAX_TOKENS_IN_NOTE = 5
_SENTINELS = (-99, -999, -9999, -99999)


class ColumnSource(Protocol):
    """A file whose columns are returned with one value per row of the main file."""

    path: FilePath
    names: list[str]  # "" for a hidden column
    categorical: set[int]  # the columns that the file declares as categorical
    styles: dict[int, str]
    follows_plink: bool  # whether PLINK's missing-value codes apply

    def read_strings(self, index: int) -> Array: ...
    def read_values(
        self, index: int, is_literal: bool, is_target: bool, schema: ColumnSchema | None
    ) -> Array: ...


class ExtraColumns:
    """Merges the columns of one name in several joined files, such as one file per cohort.

    The columns of `samples` come last, and a joined column of the same name shadows them.
    """

    def __init__(
        self,
        joined: Sequence[ColumnSource],
        samples: Samples | None,
        options: ReadOptions,
        notes: list[str],
        kinship: KinshipFile | None,
    ) -> None:
        self._samples, self._options, self._notes, self.kinship = samples, options, notes, kinship
        sources: dict[str, list[tuple[ColumnSource, int]]] = {}
        for source in joined:
            for index, name in enumerate(source.names):
                if parse_default_name(name) and name in sources:
                    name = f"{name} of {Path(source.path).name}"
                if name:
                    sources.setdefault(name, []).append((source, index))
        self.names, self._sources, visible = list(sources), list(sources.values()), list(sources)
        if samples is not None:
            source, joined_names = _SampleColumns(samples, options, notes), NameIndex(list(sources))
            self.names += source.names
            self._sources += [[(source, index)] for index in range(len(source.names))]
            visible += ["" if joined_names.find(name) else name for name in source.names]
        self.sample_columns = range(len(sources), len(self.names))
        numbers = list(map(parse_default_name, visible))
        last = max((index for index, number in enumerate(numbers) if number), default=None)
        last_alias = [] if last is None else [""] * last + ["last"]
        self.lookup = NameIndex(visible, [*map(strip_column_number, visible)], numbers, last_alias)
        self._literal_columns = self.lookup.find_all(options.categorical)

    def find_by_files(self, paths: Sequence[FilePath]) -> list[int]:
        files, joined = set(map(str, paths)), self._sources[: self.sample_columns.start]
        return [i for i, pairs in enumerate(joined) if any(str(s.path) in files for s, _ in pairs)]

    def list_labels(self) -> list[int]:
        """Return the columns of `options.labels` that no other option names."""
        used = self.lookup.find_all([*self._options.value_columns, *self._options.drop])
        return [i for i in self.find_by_files(self._options.labels) if i not in used]

    def find_default_target(self) -> int:
        """Return the only unused column of `options.labels`, or else the only phenotype."""
        labels = self.list_labels()
        files, samples = " and ".join(map(str, self._options.labels)), self._samples
        if len(labels) == 1:
            self._notes.append(
                f"The target is {self.names[labels[0]]!r}, the only label in {files}."
            )
            return labels[0]
        if labels:
            raise ValueError(f"there are {len(labels)} label columns in {files}; specify --target")
        if samples is None:
            raise ValueError("no target is given; name the column to predict with --target")
        if not samples.phenotypes:
            raise ValueError(f"{samples.path} has no phenotype; pass one with --labels FILE")
        if len(samples.phenotypes) > 1:
            names = ", ".join(map(repr, samples.phenotypes))
            raise ValueError(f"{samples.path} has the phenotypes {names}; specify --target")
        self._notes.append(f"The target is the phenotype in {samples.path}.")
        return self.sample_columns[0]

    def is_literal(self, index: int) -> bool:
        is_declared = any(i in source.categorical for source, i in self._sources[index])
        return is_declared or index in self._literal_columns

    def get_styles(self) -> list[str]:
        """Return each column's `StringColumn.style`, which is known once it has been read."""
        return [source.styles.get(index, "") for (source, index), *_ in self._sources]

    def read_strings(self, index: int) -> Array:
        return self._merge(index, lambda source, i: source.read_strings(i), must_agree=False)

    def read_values(self, index: int, schema: ColumnSchema | None = None) -> Array:
        is_literal = self.is_literal(index)
        return self._merge(index, lambda s, i: s.read_values(i, is_literal, False, schema))

    def read_labels(self, index: int) -> Array:
        def read_source(source: ColumnSource, source_index: int) -> Array:
            labels = source.read_values(source_index, self.is_literal(index), True, None)
            labels = mask_sentinels(labels, self.names[index], self._options, self._notes)
            if source.follows_plink and self._options.na_values is None:
                return _mask_zero_phenotype(labels, index in self.sample_columns, self._notes)
            return labels

        return self._merge(index, read_source)

    def _merge(
        self, index: int, read: Callable[[ColumnSource, int], Array], must_agree: bool = True
    ) -> Array:
        (first, first_index), *others = self._sources[index]
        merged = read(first, first_index)
        for source, source_index in others:
            values, has_value = read(source, source_index), is_present(merged)
            overlap = has_value & is_present(values)
            if must_agree and (
                merged[overlap].tolist() != values[overlap].tolist()
                or source.styles.get(source_index, "") != first.styles.get(first_index, "")
            ):
                raise ValueError(
                    f"{first.path} and {source.path} both have a column {self.names[index]!r}, "
                    "and its values disagree; rename one of them"
                )
            if {merged.dtype.kind, values.dtype.kind} - set("iuf") and merged.dtype != values.dtype:
                merged, values = merged.astype(object), values.astype(object)
            merged = np.where(has_value, merged, values)
        return merged


class _SampleColumns:
    """The `ColumnSource` for the phenotypes and the sex in a genotype file."""

    follows_plink = True

    def __init__(self, samples: Samples, options: ReadOptions, notes: list[str]) -> None:
        self.path, self._options, self._notes = samples.path, options, notes
        columns = samples.phenotypes | ({} if samples.sexes is None else {SEX: samples.sexes})
        self.names, self._columns = list(columns), list(columns.values())
        self.categorical: set[int] = set()
        self.styles: dict[int, str] = {}

    def read_strings(self, index: int) -> Array:
        if (column := self._columns[index]).dtype.kind == "O":
            return column
        return np.select([column == MALE, column == FEMALE], ["1", "2"], "")

    def read_values(
        self, index: int, is_literal: bool, is_target: bool, schema: ColumnSchema | None
    ) -> Array:
        """Return numbers, unless non-numeric strings are the majority."""
        if (column := self._columns[index]).dtype.kind != "O":
            return column
        counts = Counter(column.tolist())
        distinct = set(counts) - self._options.missing_tokens
        tokens = find_plink_missing_tokens(distinct, self._options)
        words = {string for string in distinct - tokens if parse_number(string) is None}
        word_count = sum(counts[string] for string in words)
        number_count = sum(counts[string] for string in distinct - tokens - words)
        if self._options.na_values is None and word_count < number_count:
            tokens |= words  # as in PLINK 1.9
        report_plink_tokens(tokens, self.names[index], self._options, self._notes)
        is_numeric = words <= tokens
        values = {s: float(s) if is_numeric else s for s in distinct - tokens}
        return np.array(list(map(values.get, column.tolist())), float if is_numeric else object)


def is_present(values: Array) -> Array:
    return DistinctValues.from_column(values).index >= 0


def downcast_to_integers(labels: Array) -> Array:
    are_integers = labels.dtype.kind == "f" and DistinctValues.from_column(labels).are_integers
    return labels.astype(np.int64) if are_integers and np.abs(labels).max() < 2**53 else labels


def parse_number(string: str) -> float | None:
    try:
        return float(string)
    except ValueError:
        return None


def mask_sentinels(values: Array, name: str, options: ReadOptions, notes: list[str]) -> Array:
    """Replace a missing-value sentinel such as -999 with NaN, and append a note.

    Among numbers, it counts as a sentinel only if the others are all non-negative, or if its
    distance from them exceeds their range. Return `values` itself if there is none.
    """
    sentinels: list[int] | list[str] = []
    if values.dtype.kind == "O":
        sentinels = list(map(str, _SENTINELS))
    elif values.dtype.kind in "if" and np.fmin.reduce(values, initial=0) <= max(_SENTINELS):
        others = values[~np.isin(values, _SENTINELS) & ~np.isnan(values)]
        low, high = (others.min(), others.max()) if len(others) else (0, 0)
        sentinels = [number for number in _SENTINELS if low >= 0 or low - number > high - low]
    for sentinel in sentinels if options.infers_missing_tokens else ():
        if (is_sentinel := values == sentinel).any():
            notes.append(f"Took {sentinel} in {name!r} as missing; --na-values replaces the list.")
            values = np.where(is_sentinel, np.nan, values)
    return values


def find_plink_missing_tokens(strings: Collection[str], options: ReadOptions) -> set[str]:
    """Return the `strings` that PLINK reads as missing.

    PLINK compares -9 numerically, and accepts NA and nan in any case in a numeric column.
    """
    if options.na_values is not None:
        numbers = set(map(parse_number, options.na_values)) - {None}
        return {string for string in strings if parse_number(string) in numbers}
    tokens = {s for s in strings if parse_number(s) == _PLINK_MISSING_NUMBER}
    tokens |= {_PLINK_MISSING_CATEGORY}.intersection(strings)
    nans = {string for string in strings if string.lower() in ("na", "nan")}
    others = set(strings) - tokens - nans if nans else ()
    return tokens if None in map(parse_number, others) else tokens | nans


def report_plink_tokens(
    tokens: Collection[str], name: str, options: ReadOptions, notes: list[str]
) -> None:
    if options.na_values is None and tokens:
        shown = ", ".join(map(repr, sorted(tokens)[:_MAX_TOKENS_IN_NOTE]))
        notes.append(
            f"Took {shown} in {name!r} as missing, as PLINK does; --na-values replaces the list."
        )


def _mask_zero_phenotype(values: Array, is_in_fileset: bool, notes: list[str]) -> Array:
    """Apply PLINK's case-control coding: 0 is missing, 1 a control and 2 a case."""
    if values.dtype.kind not in "if":
        return values
    distinct = set(np.unique(values[~np.isnan(values)]).tolist())
    if distinct == {0, 1} and is_in_fileset:
        raise ValueError(
            "the phenotypes are 0 and 1, and PLINK reads 0 as missing, which leaves one class; "
            "if 0 is a control, pass --na-values -9"
        )
    if {0, 2} <= distinct <= {0, 1, 2}:
        notes.append(
            "Took the phenotype 0 as missing, as PLINK does; --na-values -9 makes it a class."
        )
        return np.where(values == 0, np.nan, values)
    return values
