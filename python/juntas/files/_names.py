"""Column lookup by name."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from unicodedata import normalize

from juntas._utils.validation import format_suggestion


def make_default_name(index: int) -> str:
    return f"column {index + 1}"


def parse_default_name(name: str) -> str:
    """Return "5" for "column 5", and "" for any other form of name."""
    return match[1] if (match := re.fullmatch(r"column (\d+)", name)) else ""


def normalize_name(name: str) -> str:
    return normalize("NFC", name).strip()


def expand_name_lists(arguments: Iterable[str]) -> list[str]:
    """Return each argument and its comma-separated items, since a name may contain commas."""
    return list(dict.fromkeys(name for item in arguments for name in (item, *item.split(","))))


def deduplicate_names(names: Sequence[str]) -> list[str]:
    """Append the column number to each repeated name."""
    if len(set(names)) == len(names):
        return list(names)
    counts = Counter(names)
    return [
        f"{name} ({make_default_name(i)})" if name and counts[name] > 1 else name
        for i, name in enumerate(names)
    ]


def strip_column_number(name: str) -> str:
    """Remove the suffix that `deduplicate_names` appends."""
    return re.sub(r" \(column \d+\)$", "", name)


class NameIndex:
    """Maps names to column indices. An exact match takes precedence over a case-insensitive one.

    A column named "" is hidden. Each sequence in `aliases` has an alternative name per column.
    """

    def __init__(self, names: Sequence[str], *aliases: Sequence[str]) -> None:
        self.names = names
        self._aliases = [alias for alias in aliases if alias != names]

    @classmethod
    def from_header(cls, names: Sequence[str], has_header: bool) -> NameIndex:
        """Index a table. Without a header, "column 5" is also "5", and possibly "last"."""
        if has_header:
            return cls(names, deduplicate_names(names))
        last = max((index for index, name in enumerate(names) if name), default=0)
        return cls(names, list(map(parse_default_name, names)), [""] * last + ["last"], ["first"])

    @cached_property
    def _entries(self) -> dict[str, list[tuple[int, str]]]:
        entries = defaultdict(list)
        for names in (self.names, *self._aliases):
            for index, name in enumerate(names):
                if name and self.names[index]:
                    entries[name.casefold()].append((index, name))
        return entries

    def _get_entries(self, name: str) -> list[tuple[int, str]]:
        """Return the index and the exact name of each case-insensitive match."""
        return self._entries.get(name.casefold(), [])

    def find(self, name: str) -> list[int]:
        entries = self._get_entries(name := normalize_name(name))
        exact = {index for index, other in entries if other == name}
        return sorted(exact or {index for index, _ in entries})

    def split_names(self, arguments: Iterable[str]) -> list[str]:
        """Split at its commas each argument that is not itself a column name."""
        return [n for item in arguments for n in ([item] if self.find(item) else item.split(","))]

    def find_all(self, arguments: Iterable[str]) -> list[int]:
        """Return the indices of all matching columns, ignoring unknown names."""
        return list(dict.fromkeys(i for n in self.split_names(arguments) for i in self.find(n)))

    def require_all(self, arguments: Sequence[str]) -> list[int]:
        """As `find_all`, but raise `ValueError` for an unknown name."""
        for name in self.split_names(arguments):
            if not self.find(name):
                self.require_one(name)
        return self.find_all(arguments)

    def require_one(self, name: str) -> int:
        if not (indices := self.find(name)):
            raise ValueError(f"there is no column {name!r}{format_suggestion(name, self.names)}")
        if len(indices) > 1:
            choices = " or ".join(repr(deduplicate_names(self.names)[i]) for i in indices[:2])
            raise ValueError(f"there are several columns named {name!r}; specify {choices}")
        return indices[0]


# The two views delegate to their sources, so that a million SNP names are indexed at most once.
class ConcatenatedIndex(NameIndex):
    def __init__(self, first: NameIndex, second: NameIndex) -> None:
        super().__init__([*first.names, *second.names])
        self._first, self._second = first, second

    def _get_entries(self, name: str) -> list[tuple[int, str]]:
        offset = len(self._first.names)
        shifted = [(offset + index, exact) for index, exact in self._second._get_entries(name)]
        return self._first._get_entries(name) + shifted


class SubsetIndex(NameIndex):
    """The columns of `source` at `indices`. `names` has a display name per source column."""

    def __init__(self, source: NameIndex, indices: Sequence[int], names: Sequence[str]) -> None:
        super().__init__(list(map(names.__getitem__, indices)))
        self._source, self._indices = source, indices

    @cached_property
    def _local_indices(self) -> dict[int, int]:
        return {index: local for local, index in enumerate(self._indices)}

    def _get_entries(self, name: str) -> list[tuple[int, str]]:
        entries = ((self._local_indices.get(i), n) for i, n in self._source._get_entries(name))
        return [(index, n) for index, n in entries if index is not None and self.names[index]]
