"""A search for one k in the core's terms, and the session that runs it."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, fields
from itertools import chain
from math import comb
from typing import Any, NamedTuple

import numpy as np

from juntas import _core
from juntas._utils import Array

# Subsets are numbered through all the passes of a search: those of the targets, and then those of
# their permutations. A range is [first, end) in those numbers.
SubsetRange = tuple[int, int]
ProgressCallback = Callable[[], object]
_CRITERIA, RANKINGS = _core.Criterion.__members__, _core.RankBy.__members__


class CoreTarget(NamedTuple):
    """A target's labels or values, and its weights. Unused arrays are empty."""

    labels: Array
    values: Array
    weights: Array


@dataclass(frozen=True, kw_only=True)
class CoreOptions:
    """A picklable copy of the core's SearchOptions."""

    k: int = 1
    criterion: str = "aic"
    top: int = 1
    rank_by: str = "score"
    include: Sequence[int] = ()
    omit_missing: bool = False
    min_rows: int | None = 0  # None selects the core's default
    loci: Sequence[int] = field(default=(), repr=False)
    min_distance: int = 0
    permutations: int = 0
    seed: int = 0
    threads: int = 1

    def to_core(self) -> _core.SearchOptions:
        options = _core.SearchOptions()
        enums = {"criterion": _CRITERIA[self.criterion], "rank_by": RANKINGS[self.rank_by]}
        for name in _NAMES:
            setattr(options, name, enums.get(name, getattr(self, name)))
        return options

    def compute_identity(self) -> dict[str, Any]:
        """Return the options that determine the result, except `loci`, by stored key."""
        return {
            "k": self.k,
            "criterion": self.criterion,
            "top": self.top,
            "rank_by": self.rank_by,
            "include": sorted(self.include),
            "omit_missing": self.omit_missing,
            "min_distance": self.min_distance,
            "permutations": self.permutations,
            # Without permutations, the seed changes only the order in which subsets are visited.
            "seed": self.seed if self.permutations else 0,
        }


_NAMES = [each.name for each in fields(CoreOptions)]


@dataclass(frozen=True)
class Job:
    samples: _core.PackedSamples
    targets: Sequence[CoreTarget]
    options: CoreOptions

    @property
    def free_column_count(self) -> int:
        return self.samples.columns - len(self.options.include)

    @property
    def free_k(self) -> int:
        return self.options.k - len(self.options.include)

    @property
    def subset_count(self) -> int:
        return comb(self.free_column_count, self.free_k)

    @property
    def pass_count(self) -> int:
        return len(self.targets) * (1 + self.options.permutations)

    def compute_identity(self, other_targets: Sequence[CoreTarget] = ()) -> dict[str, Any]:
        """Return the options and a hash of the data, as checkpoints and shards store them."""
        options, data = self.options, hashlib.sha256()
        for position in range(self.samples.columns):
            has_missing, planes = self.samples.describe_column(position)
            data.update(f"{has_missing:d} {len(planes)} ".encode() + planes)
        for array in chain([np.array(options.loci, np.int64)], *self.targets, *other_targets):
            data.update(f"{len(array)} ".encode() + array.tobytes())
        return options.compute_identity() | {"data": data.hexdigest()}


def describe_mismatch(expected: dict[str, Any], actual: dict[str, Any]) -> str | None:
    """Describe the first difference between two search identities, or return None."""
    for name in sorted(expected.keys() | actual.keys()):
        if name != "data" and expected.get(name) != actual.get(name):
            descriptions = {
                "seed": "another seed",
                "include": "other included columns",
                "columns": "other columns",
            }
            return (
                descriptions.get(name)
                or f"{name}={actual.get(name)!r} instead of {expected.get(name)!r}"
            )
    return None if expected["data"] == actual["data"] else "other data"


class PartialResult(NamedTuple):
    completed_ranges: list[SubsetRange]
    candidates: Array  # a row for each subset: its pass, its key and its columns


class SearchSession:
    """A job and its progress. It is thread-safe."""

    def __init__(self, job: Job, tile_side: int = 0, device: str = "cpu") -> None:
        self.job, options = job, job.options.to_core()
        options.device = device
        self.core = _core.ResumableSearch(job.samples, job.targets, options, tile_side)
        self.worker_devices: set[str] = set()
        self.subsets_per_pass = self.core.subsets
        self.target_count = len(job.targets)
        self.stream_count = 0  # the random streams that the collision search has used
        self.target_range: SubsetRange = (0, self.target_count * self.subsets_per_pass)
        self.permutation_range: SubsetRange = (
            self.target_range[1],
            job.pass_count * self.subsets_per_pass,
        )

    @property
    def device(self) -> str:
        return join_devices(self.worker_devices) or self.core.device

    def _to_core(self, subsets: SubsetRange) -> tuple[tuple[int, int], tuple[int, int]]:
        return divmod(subsets[0], self.subsets_per_pass), divmod(subsets[1], self.subsets_per_pass)

    def _from_core(self, core_ranges: Sequence[Sequence[tuple[int, int]]]) -> list[SubsetRange]:
        size = self.subsets_per_pass
        return [(a * size + first, b * size + end) for (a, first), (b, end) in core_ranges]

    def run(self, subsets: SubsetRange, callback: ProgressCallback | None = None) -> None:
        """Calls `callback` at least ten times a second. If that raises, progress is kept."""
        self.core.run(self._to_core(subsets), callback)

    def allocate_stream(self) -> int:
        self.stream_count += 1
        return self.stream_count - 1

    def run_batch(self, subsets: SubsetRange, pass_count: int) -> None:
        """Rank `subsets`, and the same subsets in the following `pass_count` - 1 passes."""
        if pass_count == 1:
            self.run(subsets)
        else:
            self.core.run_together(self._to_core(subsets), pass_count)

    def get_pending_ranges(self, ranges: Sequence[SubsetRange]) -> list[SubsetRange]:
        """Return the subranges of `ranges` that are not ranked yet."""
        return self._from_core(
            [pending for s in ranges for pending in self.core.gaps(self._to_core(s))]
        )

    def count_pending(self, ranges: Sequence[SubsetRange]) -> int:
        return count_subsets(self.get_pending_ranges(ranges))

    def get_coverage(self, target: int) -> float:
        """Return the fraction of the target's subsets that are ranked; 1 only if all are."""
        return self.core.coverage(target)

    def get_partial_result(self, subsets: SubsetRange) -> PartialResult:
        """Return the progress and the candidates of the passes that overlap `subsets`."""
        completed, candidates = self.core.findings(
            subsets[0] // self.subsets_per_pass, -(-subsets[1] // self.subsets_per_pass)
        )
        return PartialResult(self._from_core(completed), candidates)

    def merge(self, partial: PartialResult) -> None:
        self.core.absorb(
            [self._to_core(subsets) for subsets in partial.completed_ranges], partial.candidates
        )

    def submit_candidates(self, candidates: Array) -> None:
        """Score `candidates`, in which each row is a pass index followed by column indices."""
        self.core.offer(np.ascontiguousarray(np.insert(candidates, 1, 0, axis=1), np.int64))


def join_devices(names: Iterable[str]) -> str:
    """Return the distinct devices in `names`, each of which may list several."""
    return ", ".join(sorted({device for name in names for device in name.split(", ")}))


def count_subsets(ranges: Sequence[SubsetRange]) -> int:
    return sum(end - first for first, end in ranges)
