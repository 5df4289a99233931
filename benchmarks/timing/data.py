"""Random input tables, and the search that most benchmarks time."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import NDArray

import juntas
from timing.trial import Shape
from timing.usage import Timer, time_call

Int8Array = NDArray[np.int8]

_BATCH_CELLS = 1 << 22


def make_levels(shape: Shape, rng: Generator, count: Any = 2) -> Int8Array:
    return rng.integers(count, size=shape[:2], dtype=np.int8)


def make_genotypes(shape: Shape, rng: Generator) -> Int8Array:
    return _sample_genotypes(shape, rng.uniform(0.05, 0.5, shape.column_count), rng)


def make_rare_genotypes(shape: Shape, rng: Generator) -> Int8Array:
    """Return genotypes with log-uniform allele frequencies, as in a sequenced cohort."""
    return _sample_genotypes(shape, 0.01 * 50 ** rng.random(shape.column_count), rng)


def _sample_genotypes(shape: Shape, frequencies: NDArray[np.float64], rng: Generator) -> Int8Array:
    frequency = frequencies.astype(np.float32)
    X = np.zeros(shape[:2], np.int8)
    for batch in np.array_split(X, 1 + X.size // _BATCH_CELLS):
        for _ in range(2):
            batch += rng.random(batch.shape, np.float32) < frequency
    return X


def make_labels(shape: Shape, rng: Generator, classes: int = 2) -> Int8Array:
    return rng.integers(classes, size=shape.row_count, dtype=np.int8)


def flip_labels(y: Int8Array, fraction: float, rng: Generator) -> Int8Array:
    return y ^ (rng.random(len(y)) < fraction)


def make_parity_labels(X: Int8Array, k: int, noise: float, rng: Generator) -> Int8Array:
    """Return the parity of `k` random columns, with a fraction `noise` of the labels flipped."""
    selected = X[:, rng.choice(X.shape[1], k, replace=False)]
    return flip_labels(selected.sum(axis=1, dtype=np.int8) % 2, noise, rng)


def make_polynomial(
    shape: Shape, rng: Generator
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    planted = juntas.datasets.make_polynomial(*shape, 30, noise=2.0, random_state=rng, numeric=True)
    return planted.X.astype(float), planted.y


def make_strided(X: Int8Array) -> Int8Array:
    view = np.zeros((2 * X.shape[0], 2 * X.shape[1]), X.dtype)[::2, ::2]
    view[:] = X
    return view


LAYOUTS: dict[str, Callable[[Int8Array], Any]] = {
    "dataframe": lambda X: pd.DataFrame(X.astype(np.int64)).add_prefix("rs"),
    "float64": lambda X: X.astype(np.float64),
    "column-major": np.asfortranarray,
    "strided": make_strided,
}


def write_bed(path: Path, X: Int8Array, y: Int8Array) -> Path:
    from bed_reader import to_bed

    fields = {"pheno": (y + 1).astype(str), "chromosome": ["1"] * X.shape[1]}
    fields["bp_position"] = 1000 * np.arange(1, X.shape[1] + 1)
    fields |= {"allele_1": ["A"] * X.shape[1], "allele_2": ["G"] * X.shape[1]}
    to_bed(path, np.asfortranarray(X), properties=fields)
    return path


def time_search(X: Any, y: Any, k: int, criterion: str = "auto", **options: Any) -> Timer:
    return time_call(
        juntas.search, X, y, k, criterion, **{"n_jobs": 1, "progress": False} | options
    )
