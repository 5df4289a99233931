"""The larger jobs through Python, the command line and C++, and at ten times their usual size."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

import juntas
from timing import core, data
from timing.measurement import Measurement, record_ratio, record_skip, record_timing
from timing.trial import Benchmark, Shape, Trial
from timing.usage import time_call, time_cli

_CAUSAL_SNP_COUNT = 300


def make_polygenic_trait(shape: Shape, rng: Generator) -> tuple[data.Int8Array, data.Int8Array]:
    """Return a binary trait with 30% cases, caused by hundreds of SNPs and one product."""
    X = data.make_genotypes(shape, rng)
    causal = rng.choice(
        shape.column_count, min(_CAUSAL_SNP_COUNT, shape.column_count), replace=False
    )
    risk = X[:, causal] @ rng.normal(0, 1.5 / len(causal) ** 0.5, len(causal)).astype(np.float32)
    risk += 0.4 * X[:, 0] * X[:, 1] + rng.normal(size=shape.row_count)
    return X, (risk > np.quantile(risk, 0.7)).astype(np.int8)


def make_parity(shape: Shape, rng: Generator) -> tuple[data.Int8Array, data.Int8Array]:
    X = data.make_levels(shape, rng)
    return X, data.make_parity_labels(X, 5, 0.1, rng)


def make_landscape(shape: Shape, rng: Generator) -> tuple[data.Int8Array, Any]:
    """Return additive mutation effects and one interaction, through a sigmoid link."""
    X = (rng.random(shape[:2], np.float32) < 0.2).astype(np.int8)
    latent = X @ rng.normal(size=shape.column_count).astype(np.float32) + 2 * X[:, 0] * X[:, 1]
    return X, np.tanh(latent - latent.mean()) + rng.normal(0, 0.1, shape.row_count)


class Job(NamedTuple):
    make_table: Callable[[Shape, Generator], tuple[data.Int8Array, Any]]
    run_python: Callable[[Any, Any], object]
    command: str  # without the input path; the model path is appended after -o
    shape: Shape  # the work grows with the number of k-subsets


JOBS = {
    "interactions": Job(
        make_polygenic_trait,
        lambda X, y: juntas.interactions(X, y, n_jobs=1, progress=False),
        "interactions",
        Shape(5_000, 5_000, 2),
    ),
    "sum": Job(
        make_polygenic_trait,
        lambda X, y: juntas.JuntaSumClassifier(n_jobs=1).fit(X, y),
        "fit --sum -o",
        Shape(20_000, 100, 1),
    ),
    "hidden-group": Job(
        make_parity,
        lambda X, y: juntas.JuntaClassifier(n_jobs=1).fit(X, y),
        "fit -o",
        Shape(2_000, 300, 1),
    ),
    "landscape": Job(
        make_landscape,
        lambda X, y: juntas.LowDegreeRegressor(2, link="auto", n_jobs=1).fit(X, y),
        "spectrum --degree 2 --link auto",
        Shape(20_000, 20, 2),
    ),
}
SIZES: dict[str, Callable[[Shape], Shape]] = {
    "small": lambda shape: shape._replace(
        row_count=500, column_count=min(20, shape.column_count // 2)
    ),
    "usual": lambda shape: shape,
    "tenfold-rows": lambda shape: shape._replace(row_count=10 * shape.row_count),
    "tenfold-subsets": lambda shape: shape.with_subset_count(10 * shape.subset_count),
}


def _build_arguments(job: Job, bed: Path) -> list[object]:
    name, *options = job.command.split()
    model = [bed.with_name("model.json")] if "-o" in options else []
    return [name, bed, "--threads", 1, *options, *model]


def run_case(name: str, size: str, trial: Trial) -> Iterator[Measurement]:
    job = JOBS[name]
    shape = trial.scale_rows(SIZES[size](job.shape))
    X, y = job.make_table(shape, trial.rng)
    bed = data.write_bed(trial.directory / "study.bed", X, y)
    timers = {"the command, from a .bed": time_cli(*_build_arguments(job, bed))}
    if cpp_timer := core.time_job(name, X, y, shape.k, trial):
        timers["C++"] = cpp_timer
    else:
        yield record_skip("C++", core.MISSING_LIBRARY)
    python, *usages = trial.run_interleaved(time_call(job.run_python, X, y), *timers.values())
    yield record_timing("Python", shape._replace(k=0), python)
    for label, usage in zip(timers, usages, strict=True):
        yield record_ratio(label, shape._replace(k=0), usage, "Python", python)


BENCHMARKS: dict[str, Benchmark] = {
    f"{name}-{size}": partial(run_case, name, size) for name in JOBS for size in SIZES
}
