"""The description of a training file that lets new rows be parsed in the same way."""

from dataclasses import asdict, dataclass, field
from typing import Any, Final, Literal, Self

import numpy as np

from juntas._data.levels import DistinctValues, Levels
from juntas._utils import Array
from juntas.files._snps import Snp

LITERAL_KIND: Final = "spelt"  # the stored kind of a column whose strings are not parsed

# From attribute names to the keys in model files, which must not change.
_STORED_KEYS = {
    **{"headerless_column_count": "numbered_columns", "header_names": "some_names"},
    **{"label_literals": "label_spellings", "uses_nearest_calls": "nearest_calls"},
    **{key: key for key in ("target", "columns", "na_values", "layout", "split", "sites")},
    **{key: key for key in ("has_fam_sex", "id_columns", "wild_type", "ignores_case")},
    **{key: key for key in ("name", "kind", "values", "snp", "may_have_thousands", "style")},
    **{key: key for key in ("id", "chromosome", "position", "counted", "other", "hgvs_target")},
}
_ATTRIBUTES = {key: attribute for attribute, key in _STORED_KEYS.items()}


@dataclass(frozen=True)
class ColumnSchema:
    name: str
    kind: Literal["text", "spelt", "number", "measurement", "date", "bool"]
    values: list[Any] | None  # the values that have a level; None for a measurement or a date
    snp: Snp | None
    may_have_thousands: bool = False  # whether 2.500 could plausibly mean 2500
    style: str = ""  # the unit of numbers, "hours" for times, or the date format

    @classmethod
    def from_values(
        cls,
        name: str,
        values: Array,
        max_levels: int,
        is_literal: bool = False,
        snp: Snp | None = None,
        style: str = "",
    ) -> Self:
        distinct = DistinctValues.from_column(values)
        seen = distinct.values
        if seen.dtype.kind == "M":
            return cls(name, "date", None, snp, style=style)
        if seen.dtype.kind in "iuf":
            sizes = abs(seen.astype(float))
            maximum = float(sizes.max(initial=0))
            if len(seen) <= max_levels and maximum < float("inf"):
                return cls(name, "number", seen.tolist(), snp, maximum >= 1000, style)
            # Values in the hundreds are likelier to exceed 1000 than to gain a third decimal.
            is_large = maximum >= 1000 or (maximum >= 100 and np.array_equal(sizes, sizes.round(2)))
            return cls(name, "measurement", None, snp, is_large, style)
        if seen.dtype.kind == "b":
            return cls(name, "bool", seen.tolist(), snp)
        if len(seen) > max_levels:  # rare values may be personal data, so they are not stored
            levels = Levels.from_common_values(distinct, max_levels)
            seen = seen[:0] if is_literal else np.asarray(levels.values)
        return cls(name, LITERAL_KIND if is_literal else "text", list(map(str, seen)), snp)


@dataclass(frozen=True)
class FileLayout:
    headerless_column_count: int = 0  # 0 if the file had a header
    split: str | None = None
    sites: list[str] = field(default_factory=list)
    header_names: list[str] = field(default_factory=list)  # a few, to locate the header line
    has_fam_sex: bool = False  # False if a joined file gave the sex, possibly in another coding
    id_columns: list[str] = field(default_factory=list)
    wild_type: list[str] | None = None  # per site, if the sites came from mutation lists
    ignores_case: bool = False  # in sequences; False in models of version 0.1
    hgvs_target: str | None = None  # the only target that the mutation lists named, if any
    uses_nearest_calls: bool = False  # False in models up to version 0.2, which use hard calls


@dataclass(frozen=True)
class InputSchema:
    """The typed form of the dictionary that `LabelledTable.recipe` returns."""

    target: str
    columns: list[ColumnSchema]
    na_values: list[str] | None
    layout: FileLayout
    label_literals: dict[float, str] = field(default_factory=dict)  # such as {1: "01"}

    def to_dict(self) -> dict[str, Any]:
        return asdict(self, dict_factory=lambda items: {_STORED_KEYS[k]: v for k, v in items})

    @classmethod
    def from_dict(cls, stored: Any) -> Self:
        def construct[T](kind: type[T], values: Any, **parsed: Any) -> T:
            return kind(**{_ATTRIBUTES[key]: values[key] for key in values} | parsed)

        try:
            columns = [
                construct(ColumnSchema, item, snp=item["snp"] and construct(Snp, item["snp"]))
                for item in stored["columns"]
            ]
            layout = construct(FileLayout, stored["layout"])
            return construct(cls, stored, columns=columns, layout=layout)
        except (KeyError, TypeError) as error:
            raise ValueError(f"the stored input schema (recipe) is damaged: {error!r}") from None


def find_label_literals(labels: Any, strings: Any, max_levels: int) -> dict[float, str]:
    """Map each numeric class label to its most frequent string in the file, such as 1 to "01"."""
    if labels.dtype.kind not in "iuf" or DistinctValues.from_column(labels).size > max_levels:
        return {}
    if isinstance(strings, np.ndarray):  # a genotype file is read without importing pandas
        codes = np.unique(strings.astype(str), return_inverse=True)[1]
    else:
        codes = strings.factorize()[0]
    counts = np.bincount(codes)
    first_rows = np.full(len(counts), len(codes))
    np.minimum.at(first_rows, codes, np.arange(len(codes)))
    rarest_first = first_rows[np.lexsort((-first_rows, counts))]
    return {labels[row].item(): str(strings[row]) for row in rarest_first}
