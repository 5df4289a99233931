"""Common inputs that could miss the fast path, each relative to a similar input that takes it."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import juntas
from timing import data, reading, search_options
from timing.measurement import Measurement, record_ratio, record_timing
from timing.search_options import BaseProblem, Case
from timing.trial import Benchmark, Shape, Trial
from timing.usage import Timer

_PERMUTATION_COUNT = 100


def _make_weights(base: BaseProblem) -> Any:
    return base.rng.uniform(0.5, 2, base.shape.row_count)


def time_five_classes(base: BaseProblem) -> Timer:
    return base.time_search(y=data.make_labels(base.shape, base.rng, 5))


def time_numeric_target(base: BaseProblem) -> Timer:
    return base.time_search(y=base.rng.normal(size=base.shape.row_count))


def time_weighted_numeric(base: BaseProblem) -> Timer:
    return base.time_search(
        y=base.rng.normal(size=base.shape.row_count), sample_weight=_make_weights(base)
    )


def time_omitted_numeric(base: BaseProblem, criterion: str) -> Timer:
    y = base.rng.normal(size=base.shape.row_count)
    return base.time_search(X=base.make_missing_values(), y=y, criterion=criterion, missing="omit")


def time_omitted_classes(base: BaseProblem, criterion: str) -> Timer:
    y, weights = data.make_labels(base.shape, base.rng, 3), _make_weights(base)
    return base.time_search(
        X=base.make_missing_values(),
        y=y,
        criterion=criterion,
        missing="omit",
        sample_weight=weights,
    )


CASES = {
    "numeric": Case("a numeric target", time_numeric_target, 2.5),
    "numeric-weights": Case("the same with real weights", time_weighted_numeric, 4),
    **{
        f"omit-{name}": Case(f"omitted, {name}", partial(time_omitted_numeric, criterion=name), 6)
        for name in ("squared_error", "squared_error_bic")
    },
    **{
        f"omit-{name}": Case(
            f"omitted, three weighted classes, {name}",
            partial(time_omitted_classes, criterion=name),
            10,
        )
        for name in ("aic", "mutual_info", "chi2", "error", "balanced_error")
    },
    "classes": Case("five classes", time_five_classes, 2.5),
}


def measure_included_column(is_numeric: bool, trial: Trial) -> Iterator[Measurement]:
    """Compare an included column that nearly determines the target with an uninformative one."""
    shape, rng = trial.scale_subsets(Shape(3_000, 500, 3)), trial.rng
    X = data.make_genotypes(shape, rng)
    X[:, 0] = rng.binomial(2, 0.3, shape.row_count)
    strong: Any = data.flip_labels(X[:, 0].clip(0, 1), 0.1, rng)
    if is_numeric:
        strong = 3 * X[:, 0] + rng.normal(size=shape.row_count)
    timers = (
        data.time_search(X, y, shape.k + 1, include=[0]) for y in (strong, rng.permutation(strong))
    )
    usage, reference = trial.run_interleaved(*timers)
    label = f"a strong included column, {'numbers' if is_numeric else 'classes'}"
    yield record_ratio(label, shape, usage, "a null one", reference, max_ratio=1.3)


def measure_many_classes(trial: Trial) -> Iterator[Measurement]:
    shape, rng, label = trial.scale_rows(Shape(20_000, 6, 3)), trial.rng, "4,000 classes"
    X, y = data.make_levels(shape, rng, 10), rng.integers(4_000, size=shape.row_count)
    # `estimate` predicts wall-clock time.
    (usage,) = trial.run_interleaved(data.time_search(X, y, shape.k, "aic"), use_wall_clock=True)
    estimate = juntas.estimate(X, y, shape.k, "aic", n_jobs=1)
    ratio = partial(record_timing, label, shape, usage, max_value=2, reference_name="its estimate")
    yield ratio(
        value=usage.seconds / estimate.seconds,
        unit="x the time",
        reference_seconds=estimate.seconds,
    )
    if usage.added_megabytes is not None:
        yield ratio(value=usage.added_megabytes * 1e6 / estimate.memory_bytes, unit="x the memory")


def measure_long_numeric(trial: Trial) -> Iterator[Measurement]:
    """The targets are for ten million rows, so other lengths are scaled to that."""
    nominal, rng, label = Shape(10_000_000, 6, 2), trial.rng, "a numeric target"
    shape = trial.scale_rows(nominal)
    X, y = data.make_levels(shape, rng, 3), rng.normal(size=shape.row_count)
    (usage,) = trial.run_interleaved(data.time_search(X, y, shape.k))
    fraction = shape.row_count / nominal.row_count
    yield record_timing(
        label, shape, usage, value=usage.seconds / fraction, unit=" s", max_value=4.3
    )
    if usage.added_megabytes is not None:
        yield record_timing(
            label, shape, usage, value=usage.added_megabytes / fraction, unit=" MB", max_value=440
        )


def measure_executor(trial: Trial) -> Iterator[Measurement]:
    shape, rng = trial.scale_subsets(Shape(3_000, 500, 3)), trial.rng
    X = data.make_genotypes(shape, rng)
    # No permutation reaches the score of a planted pair, so none stops early.
    search = partial(data.time_search, X, data.make_parity_labels(X, 2, 0.1, rng), shape.k)
    with ThreadPoolExecutor(1) as pool:
        timers = (
            search(n_permutations=_PERMUTATION_COUNT, executor=executor)
            for executor in (pool, None)
        )
        usage, reference = trial.run_interleaved(*timers)
    label = f"{_PERMUTATION_COUNT} permutations on an executor"
    yield record_ratio(label, shape, usage, "local ones", reference, max_ratio=1.2)


BENCHMARKS: dict[str, Benchmark] = {
    **{name: partial(search_options.run_case, case) for name, case in CASES.items()},
    "included-classes": partial(measure_included_column, False),
    "included-numbers": partial(measure_included_column, True),
    "many-classes": measure_many_classes,
    "long-numeric": measure_long_numeric,
    "executor": measure_executor,
    "csv": partial(
        reading.measure_csv, reading.Case(Shape(400_000, 20), reading.DIGITS, max_ratio=1.5)
    ),
}
