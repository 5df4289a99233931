"""Searches with other options and data, relative to aic on complete genotypes and two classes."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

import juntas
from timing import data
from timing.measurement import Measurement, record_ratio
from timing.trial import Benchmark, Shape, Trial
from timing.usage import Timer, time_call

BASE_SHAPE = Shape(3_000, 1_000, 3)
_REPLICATE_COUNT = 100
_DISTINCT_COLUMN_COUNT = 20


class BaseProblem(NamedTuple):
    shape: Shape
    X: data.Int8Array
    y: data.Int8Array
    rng: Generator

    def time_search(self, **overrides: Any) -> Timer:
        return data.time_search(
            overrides.pop("X", self.X), overrides.pop("y", self.y), self.shape.k, **overrides
        )

    def make_missing_values(self) -> Any:
        return np.where(self.rng.random(self.X.shape) < 0.02, np.float32("nan"), self.X)


def time_options(base: BaseProblem, **options: Any) -> Timer:
    return base.time_search(**options)


def time_missing_values(base: BaseProblem, missing: str) -> Timer:
    return base.time_search(X=base.make_missing_values(), missing=missing)


def time_rare_class(base: BaseProblem) -> Timer:
    return base.time_search(y=base.rng.random(base.shape.row_count) < 0.05)


def time_real_weights(base: BaseProblem) -> Timer:
    return base.time_search(sample_weight=base.rng.uniform(0.5, 2, base.shape.row_count))


def time_permutations(base: BaseProblem) -> Timer:
    # No permutation reaches the score of a planted pair, so none stops early.
    return base.time_search(
        y=data.make_parity_labels(base.X, 2, 0.1, base.rng), n_permutations=_REPLICATE_COUNT
    )


def time_many_targets(base: BaseProblem) -> Timer:
    Y = data.make_levels(base.shape._replace(column_count=_REPLICATE_COUNT), base.rng)
    return time_call(juntas.search_many, base.X, Y, base.shape.k, n_jobs=1, progress=False)


def time_planted_junta(base: BaseProblem) -> Timer:
    y = data.make_parity_labels(base.X, base.shape.k, 0.05, base.rng)
    return base.time_search(y=y, criterion="error", top=1)


def time_tied_columns(base: BaseProblem, are_duplicates: bool) -> Timer:
    X = base.X.copy()
    tied, others = np.array_split(base.rng.permutation(base.shape.column_count), 2)
    X[:, tied] = (
        X[:, base.rng.choice(others[:_DISTINCT_COLUMN_COUNT], len(tied))] if are_duplicates else 0
    )
    return base.time_search(X=X, top=1000)


def time_layout(base: BaseProblem, name: str) -> Timer:
    return base.time_search(X=data.LAYOUTS[name](base.X))


class Case(NamedTuple):
    label: str
    make_timer: Callable[[BaseProblem], Timer]
    max_ratio: float | None = None
    min_speedup: float | None = None
    base_criterion: str = "aic"
    is_threaded: bool = False


CASES = {
    "threads": Case(
        "two threads", partial(time_options, n_jobs=2), min_speedup=1.85, is_threaded=True
    ),
    "missing-level": Case(
        "2% missing, as a level", partial(time_missing_values, missing="level"), 2.5
    ),
    "missing-omit": Case("2% missing, omitted", partial(time_missing_values, missing="omit"), 2.5),
    "balanced": Case("balanced_error", partial(time_options, criterion="balanced_error"), 1),
    "chi2": Case("chi2", partial(time_options, criterion="chi2"), 1),
    "rare": Case("a 5% class", time_rare_class, 1),
    "weights": Case("real weights", time_real_weights, 12),
    "permutations": Case(f"{_REPLICATE_COUNT} permutations", time_permutations, 60),
    "targets": Case(f"{_REPLICATE_COUNT} targets", time_many_targets, 60),
    "pruning": Case(
        "planted, 5% noise, top=1", time_planted_junta, min_speedup=3, base_criterion="error"
    ),
    "tied-copies": Case(
        "half copies, top=1000", partial(time_tied_columns, are_duplicates=True), 1.3
    ),
    "tied-constant": Case(
        "half constant, top=1000", partial(time_tied_columns, are_duplicates=False), 1.3
    ),
    **{f"layout-{name}": Case(name, partial(time_layout, name=name), 1.2) for name in data.LAYOUTS},
}


def run_case(case: Case, trial: Trial) -> Iterator[Measurement]:
    shape, rng = trial.scale_subsets(BASE_SHAPE), trial.rng
    base = BaseProblem(shape, data.make_genotypes(shape, rng), data.make_labels(shape, rng), rng)
    timers = case.make_timer(base), base.time_search(criterion=case.base_criterion)
    usage, reference = trial.run_interleaved(*timers, use_wall_clock=case.is_threaded)
    reference_name = f"base {case.base_criterion}"
    yield record_ratio(
        case.label,
        shape,
        usage,
        reference_name,
        reference,
        min_speedup=case.min_speedup,
        max_ratio=case.max_ratio,
    )


BENCHMARKS: dict[str, Benchmark] = {name: partial(run_case, case) for name, case in CASES.items()}
