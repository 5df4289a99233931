"""The readers' result types, and the loading steps common to tables and genotype files."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from juntas._data.table import as_table
from juntas._utils import Array, FilePath
from juntas._utils.validation import format_suggestion
from juntas.files._extra_columns import ExtraColumns, mask_sentinels
from juntas.files._input_schema import ColumnSchema, FileLayout, InputSchema, find_label_literals
from juntas.files._names import ConcatenatedIndex, NameIndex, SubsetIndex, deduplicate_names
from juntas.files._options import ReadOptions
from juntas.files._snps import Snp

if TYPE_CHECKING:
    import pandas as pd

_NON_TRAITS = {"", "id", "sex", "pgm"}  # pgm is the direction of a cross in R/qtl


class Features(NamedTuple):
    """New rows, in the file's order.

    Attributes
    ----------
    X : DataFrame
        The columns in `recipe`.
    kept : DataFrame
        The columns in `keep`, as strings. For a genotype file, the sample ids come first.
    notes : list of str
    """

    X: pd.DataFrame
    kept: pd.DataFrame
    notes: list[str]


@dataclass(frozen=True)
class LabelledTable:
    """The features and the target of a file.

    Attributes
    ----------
    X : DataFrame, or for a genotype file a table that reads the calls on demand
        Input for :func:`juntas.search` or an estimator. A frame is indexed by line number.
    y : Series, or for a genotype file an array with a `name` attribute
    target : str
        The name of `y`.
    notes : list of str
        What was dropped or assumed.
    covariates : DataFrame or None
        The columns to adjust for, with one row per row of `X`, including missing values. Columns
        that are marked as categorical have that dtype.
    kinship : ndarray or None
        The relationship matrix, with a row and a column for each row of `X`.
    target_count : int
        The number of tables that :func:`read_tables` yields.
    loci : list or None
        For a table with a cross's map, the chromosome and the position of each column of `X`.
    """

    X: Any
    y: Any
    target: str
    notes: list[str]
    covariates: pd.DataFrame | None
    kinship: Array | None
    target_count: int
    _lookup: NameIndex = field(repr=False)  # the features, this target, other targets, covariates
    _schema: InputSchema = field(repr=False)  # with no columns
    _max_levels: int = field(repr=False)
    _literal_names: set[str] = field(repr=False)
    _styles: dict[str, str] = field(repr=False)
    loci: list[tuple[str | None, int | None]] | None = None
    _sample_ids: Array | None = field(default=None, repr=False)

    @property
    def reference(self) -> dict[str, str] | None:
        """The wild type that mutation lists imply, by the name of each site in `X`."""
        if (wild_type := self._schema.layout.wild_type) is None:
            return None
        pairs = zip(self._schema.layout.sites, wild_type, strict=True)
        return {name: letter for name, letter in pairs if name in self.X}

    def find(self, names: Sequence[str]) -> list[str]:
        """Resolve `names` to column names of `X`, skipping targets and covariates."""
        indices = self._lookup.require_all(names)
        return [self._lookup.names[index] for index in indices if index < self.X.shape[1]]

    def is_target(self, name: str) -> bool:
        return self.X.shape[1] in self._lookup.find_all([name])

    def snp(self, name: str) -> Snp | None:
        """Return the id, the coordinate and the alleles of a column, or None if it is no SNP."""
        snps = () if hasattr(self.X, "iloc") else self.X.snps
        index = self._lookup.require_one(name) if snps else 0
        return snps[index] if index < len(snps) else None

    def place(self, position: int) -> str:
        """Describe the location of a row of `X` in the file, such as ``on line 8``."""
        if self._sample_ids is None:
            return f"on line {self.X.index[position]}"
        return f"for the sample {str(self._sample_ids[position])!r}"

    def recipe(self, names: Sequence[str]) -> dict[str, Any]:
        """Return the input schema of these features, as a dictionary for :func:`read_features`."""
        table = as_table(self.X)
        columns = [
            ColumnSchema.from_values(
                name,
                table.get_column(self._lookup.require_one(name)),
                self._max_levels,
                name in self._literal_names,
                self.snp(name),
                self._styles.get(name, ""),
            )
            for name in self.find(names)
        ]
        return replace(self._schema, columns=columns).to_dict()


class Loader(ABC):
    """Assigns each column a role (target, covariate or feature) and builds a table per target.

    The main file's columns are numbered first, and those of `extra` from `extra_start`.
    """

    def __init__(
        self,
        path: FilePath,
        main: NameIndex,
        extra: ExtraColumns,
        options: ReadOptions,
        notes: list[str],
        target_candidates: NameIndex,
    ) -> None:
        """`target_candidates` is `main`, or is empty if no column of `main` can be a target."""
        self.path, self.extra, self.options, self.notes = path, extra, options, notes
        self.extra_start, self._target_candidates = len(main.names), target_candidates
        names = ConcatenatedIndex(target_candidates, extra.lookup).split_names(options.targets)
        self.targets = list(dict.fromkeys(map(self.find_target, names)))
        self.targets += self._find_all_targets() if options.all_targets else []
        self.targets = self.targets or [self.extra_start + extra.find_default_target()]
        self.names = [*(deduplicate_names(target_candidates.names) or main.names), *extra.names]
        self.layout = FileLayout(id_columns=list(options.id_columns), uses_nearest_calls=True)
        self.categorical: set[int] = set()  # as declared in the main file
        self.styles: dict[int, str] = {}
        self.covariates = []
        if options.adjust_for is None:
            excluded = {*extra.lookup.find_all(options.drop)}
            indices = (i for i in extra.find_by_files(options.covariates) if i not in excluded)
            self.covariates = [self.extra_start + index for index in indices]
        self.lookup: NameIndex = ConcatenatedIndex(main, extra.lookup)
        if shadowed := self._find_shadowed_columns():
            visible = ["" if i in shadowed else name for i, name in enumerate(self.lookup.names)]
            self.lookup = SubsetIndex(self.lookup, range(len(visible)), visible)
        self.covariates = [i for i in self.covariates if i not in {*self.targets, *shadowed}]
        self.covariates += self.lookup.require_all(options.adjust_for or ())
        if options.exposure is not None:
            exposure = self.lookup.require_one(options.exposure)
            self.covariates = [exposure, *(index for index in self.covariates if index != exposure)]
        included = self.lookup.find_all([*options.include, options.split or ""])
        for indices_of_role, role in (included, "feature"), (self.covariates, "covariate"):
            if conflicts := set(self.targets).intersection(indices_of_role):
                name = self.lookup.names[min(conflicts)]
                raise ValueError(f"{name!r} is the target, and cannot be a {role} too")

    def find_target(self, name: str) -> int:
        extra, options = self.extra, self.options
        matches = extra.lookup.find(name)
        is_label = matches and matches[0] in extra.find_by_files(options.labels)
        if not is_label and self._target_candidates.find(name):
            return self._target_candidates.require_one(name)
        if matches:
            return self.extra_start + extra.lookup.require_one(name)
        files = " or ".join(map(str, [self.path, *options.joined_files]))
        hint = format_suggestion(name, [*extra.names, *self._target_candidates.names])
        if not hint and not options.labels:
            hint = "; pass the file that contains it with --labels"
        raise ValueError(f"there is no column {name!r} in {files}{hint}")

    @abstractmethod
    def list_traits(self) -> dict[str, int]:
        """Return the index of each column of the main file that may be a trait, by its name."""

    def _find_all_targets(self) -> list[int]:
        options, traits = self.options, self.list_traits()
        used = {n.casefold() for n in (*options.value_columns, *options.drop, *options.id_columns)}
        targets = [i for name, i in traits.items() if name.casefold() not in used | _NON_TRAITS]
        if options.labels:
            targets = [self.extra_start + index for index in self.extra.list_labels()]
        if not (targets or self.targets):
            raise ValueError(f"{self.path} has no traits for --all-targets; pass --labels FILE")
        return targets

    def _find_shadowed_columns(self) -> set[int]:
        """Of two columns with one name, hide the extra one, unless only that one has a role."""
        shadowed = set()
        for index, name in enumerate(self.extra.names, self.extra_start):
            if duplicates := set(self._target_candidates.find(name)):
                has_role = index in (*self.targets, *self.covariates)
                is_preferred = has_role and duplicates.isdisjoint(self.targets)
                shadowed |= duplicates if is_preferred else {index}
        return shadowed

    def iter_tables(self) -> Iterator[LabelledTable]:
        return (copy(self).load_table(target) for target in self.targets)

    @abstractmethod
    def load_table(self, target: int) -> LabelledTable:
        """Called on a shallow copy of the loader, so it may rebind attributes."""

    def select_features(self, defaults: range, excluded: Collection[int] = ()) -> Array:
        """Return the features' indices in ascending order.

        All of `defaults` except `excluded` are selected, unless `options.columns` names one of
        them.
        """
        lookup = self.lookup
        is_selected, is_included = np.zeros((2, len(lookup.names)), bool)
        requested = lookup.require_all(self.options.columns)
        if not any(index in defaults for index in requested):
            is_selected[defaults.start : defaults.stop] = True
            is_selected[list(excluded)] = False
        is_selected[requested] = is_included[lookup.require_all(self.options.include)] = True
        dropped = lookup.require_all(self.options.drop) + lookup.find(self.options.split or "")
        is_selected[[*self.targets, *self.covariates, *dropped]] = is_included[dropped] = False
        is_selected &= ~is_included
        is_selected[: self.extra_start] = self.filter_features(is_selected[: self.extra_start])
        if not (is_selected := is_selected | is_included).any():
            raise ValueError(f"{self.path} has no feature column left; expected at least 1")
        return np.flatnonzero(is_selected)

    def filter_features(self, is_selected: Array) -> Array:
        """Narrow a mask of the main file's features, which excludes `options.include`."""
        return is_selected

    def build_table(
        self, X: Any, y: Any, strings: Any, target: int, features: list[int], values: Any, rows: Any
    ) -> LabelledTable:
        """`strings` are the labels as written, and `values` those of `self.covariates`."""
        options, names, start, notes = self.options, self.names, self.extra_start, list(self.notes)
        literals = [start + i for i in range(len(self.extra.names)) if self.extra.is_literal(i)]
        literals += [*self.categorical, *self.lookup.require_all(options.categorical)]
        styles = self.styles | dict(enumerate(self.extra.get_styles(), start))
        frame = None
        if self.covariates:
            import pandas as pd

            frame = pd.DataFrame(dict(zip(self.covariates, values, strict=True)))
            for index, column in frame.items():
                if index in literals:
                    frame[index] = column.astype("category")
                elif column.dtype.kind in "if":
                    frame[index] = mask_sentinels(column.to_numpy(), names[index], options, notes)
            frame.columns = [names[index] for index in self.covariates]
        other_roles = sorted({*self.targets, *self.covariates}.difference([target], features))
        na_values = None if options.na_values is None else list(options.na_values)
        label_literals = find_label_literals(np.asarray(y), strings, options.max_levels)
        return LabelledTable(
            X,
            y,
            names[target],
            list(dict.fromkeys(notes)),
            frame,
            self.extra.kinship.select_rows(rows) if self.extra.kinship else None,
            len(self.targets),
            SubsetIndex(self.lookup, [*features, target, *other_roles], names),
            InputSchema(names[target], [], na_values, self.layout, label_literals),
            options.max_levels,
            {names[index] for index in literals},
            {names[index]: style for index, style in styles.items() if style},
        )
