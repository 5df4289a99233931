"""The settings of one benchmark run: table shape, random numbers and interleaved timing."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from math import comb
from pathlib import Path
from typing import NamedTuple

import numpy as np

from timing.measurement import Measurement
from timing.usage import Timer, Usage

ROOT = Path(__file__).resolve().parents[2]
# A timer is not repeated once its total run time exceeds this.
_TIMEOUT_SECONDS = 3.0
# The largest factor by which a perturbed shape changes the row count and the subset count.
_MAX_PERTURBATION = 1.4
_MIN_ROWS = 100


class Shape(NamedTuple):
    row_count: int
    column_count: int
    k: int = 0  # or the degree

    @property
    def subset_count(self) -> int:
        return comb(self.column_count, self.k)

    def with_subset_count(self, min_count: float) -> Shape:
        """Return a copy with the minimum `column_count` > `k` for `subset_count >= min_count`."""
        columns = self.k + 1
        while comb(columns, self.k) < min_count:
            columns += 1
        return self._replace(column_count=columns)

    def __str__(self) -> str:
        return f"{self.row_count:,} x {self.column_count:,}" + (f", k={self.k}" if self.k else "")


@dataclass(frozen=True)
class Trial:
    seed: int = 0
    is_perturbed: bool = False
    scale: float = 1.0
    repeats: int = 3
    cpu_time: bool = False
    peers: str = "sample"
    library: Path = ROOT / "build/core/cpp/src/libjuntas.a"
    data: Path | None = None
    directory: Path = Path()  # for temporary files; removed after the benchmark

    @cached_property
    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

    def scale_subsets(self, nominal: Shape) -> Shape:
        """Return `nominal` with its subset count multiplied by `scale`."""
        return self._resize(nominal, 1, self.scale)

    def scale_rows(self, nominal: Shape) -> Shape:
        """Return `nominal` with its row count multiplied by `scale`."""
        return self._resize(nominal, self.scale, 1)

    def _resize(self, nominal: Shape, rows: float, subsets: float) -> Shape:
        if self.is_perturbed:
            factors = _MAX_PERTURBATION ** np.random.default_rng([self.seed, *nominal]).uniform(
                -1, 1, 2
            )
            rows, subsets = rows * factors[0], subsets * factors[1]
        shape = nominal._replace(
            row_count=max(round(nominal.row_count * rows), min(nominal.row_count, _MIN_ROWS))
        )
        return shape.with_subset_count(nominal.subset_count * subsets) if nominal.k else shape

    def run_interleaved(self, *timers: Timer, use_wall_clock: bool = False) -> list[Usage]:
        """Return each timer's minimum time, and the memory of its first run.

        Interleaving exposes every timer to the same background load. Later runs reuse freed memory.
        """
        runs: list[list[Usage]] = [[] for _ in timers]
        elapsed = [0.0] * len(timers)
        for _ in range(self.repeats):
            for index, timer in enumerate(timers):
                if elapsed[index] < _TIMEOUT_SECONDS:
                    start = time.perf_counter()
                    runs[index].append(timer())
                    elapsed[index] += time.perf_counter() - start
        field = "cpu_seconds" if self.cpu_time and not use_wall_clock else "seconds"
        return [
            usages[0]._replace(seconds=min(getattr(run, field) for run in usages))
            for usages in runs
        ]


Benchmark = Callable[[Trial], Iterator[Measurement]]
