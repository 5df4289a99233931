"""The base class of shards, which are parts of one search that run in separate processes."""

import os
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from juntas._execution.job import describe_mismatch
from juntas._io.versioned_json import JsonFormat, write_atomically
from juntas._utils import FilePath
from juntas._utils.formatting import format_list
from juntas._utils.validation import check_integer

_MAX_SHARD_COUNT = 1_000_000


def check_shard(index: Any, count: Any) -> tuple[int, int]:
    count = check_integer("the number of shards", count, 1, _MAX_SHARD_COUNT)
    return check_integer("the shard", index, 1, count), count


@dataclass(frozen=True, eq=False, repr=False)
class BaseShard(ABC):
    """Shard `index` of `count`. A subclass adds its results and converts them to JSON values."""

    _format: ClassVar[JsonFormat]
    index: int
    count: int
    search: dict[str, Any]  # the identity of the search, which must be equal in all its shards

    @classmethod
    @abstractmethod
    def _from_document(cls, document: dict[str, Any]) -> Self: ...

    @abstractmethod
    def _to_document(self) -> dict[str, Any]: ...

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Read a file that `save` wrote."""
        document = cls._format.read(path)
        with cls._format.wrap_errors(path):
            return cls._from_document(document)

    def to_json(self) -> str:
        """Return the contents of the file that `save` writes."""
        return self._format.serialize(self._to_document())

    def save(self, path: FilePath) -> None:
        """Write the shard to `path` as JSON. An existing file is replaced atomically."""
        write_atomically(path, self.to_json())

    def __repr__(self) -> str:
        return f"Shard {self.index} of {self.count}"


def list_sources(sources: Any) -> list[Any]:
    return [sources] if isinstance(sources, BaseShard | str | os.PathLike) else list(sources)


def collect_shards[S: BaseShard](
    shard_type: type[S], sources: Iterable[S | FilePath], identity: dict[str, Any] | None = None
) -> list[S]:
    """Load the paths in `sources`, and check that each shard of one search occurs exactly once.

    If `identity` is given, it must also be the identity of that search.
    """
    if not (items := list_sources(sources)):
        raise ValueError("shards is empty: there are no shards to merge")
    shards = [item if isinstance(item, shard_type) else shard_type.load(item) for item in items]
    names = [repr(item) if isinstance(item, shard_type) else os.fsdecode(item) for item in items]
    first = shards[0]
    for shard, name in zip(shards, names, strict=True):
        if mismatch := describe_mismatch(first.search, shard.search):
            raise ValueError(f"{name} does not match {names[0]}: it is of a search with {mismatch}")
    occurrences = Counter(shard.index for shard in shards)
    if repeated := [index for index in sorted(occurrences) if occurrences[index] > 1]:
        raise ValueError(f"shard {format_list(repeated)} of {first.count} is given more than once")
    if missing := [index for index in range(1, first.count + 1) if index not in occurrences]:
        raise ValueError(f"shard {format_list(missing)} of {first.count} is missing")
    if identity and (mismatch := describe_mismatch(first.search | identity, first.search)):
        raise ValueError(f"{names[0]} does not match these data and options: it has {mismatch}")
    return shards
