"""Large searches: Dask workers, memory, scaling, estimates and time limits."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from importlib import import_module
from importlib.util import find_spec

import juntas
from timing import data
from timing.measurement import Measurement, record_ratio, record_skip, record_timing
from timing.trial import Benchmark, Shape, Trial
from timing.usage import time_call, time_cli

_MAX_TENFOLD_RATIO = 11
_MAX_TIME = 10


def _make_problem(shape: Shape, trial: Trial) -> tuple[data.Int8Array, data.Int8Array, int]:
    return data.make_genotypes(shape, trial.rng), data.make_labels(shape, trial.rng), shape.k


def measure_two_workers(trial: Trial) -> Iterator[Measurement]:
    shape, label = trial.scale_subsets(Shape(3_000, 4_000, 3)), "two Dask workers"
    if find_spec("distributed") is None:
        yield record_skip(label, "no Dask")
        return
    distributed = import_module("distributed")
    Client, LocalCluster = distributed.Client, distributed.LocalCluster
    problem = _make_problem(shape, trial)
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with (
        LocalCluster(n_workers=2, silence_logs=logging.CRITICAL, **local) as pair,
        LocalCluster(n_workers=1, silence_logs=logging.CRITICAL, **local) as single,
        Client(pair, set_as_default=False) as two,
        Client(single, set_as_default=False) as one,
    ):
        timers = (data.time_search(*problem, executor=client) for client in (two, one))
        usage, reference = trial.run_interleaved(*timers, use_wall_clock=True)
    yield record_ratio(label, shape, usage, "one worker", reference, min_speedup=1.7)


def measure_all_pairs(trial: Trial) -> Iterator[Measurement]:
    shape = trial.scale_subsets(Shape(2_000, 100_000, 2))
    bed = data.write_bed(trial.directory / "study.bed", *_make_problem(shape, trial)[:2])
    (usage,) = trial.run_interleaved(
        time_cli("search", bed, "-k", shape.k, "--threads", 2), use_wall_clock=True
    )
    label = "juntas search on a .bed, two threads"
    yield record_timing(label, shape, usage, value=usage.peak_megabytes, unit=" MB", max_value=1000)


def measure_million_rows(trial: Trial) -> Iterator[Measurement]:
    shape = trial.scale_rows(Shape(1_000_000, 200, 3))
    yield record_timing(
        "search", shape, *trial.run_interleaved(data.time_search(*_make_problem(shape, trial)))
    )


def measure_scaling(trial: Trial) -> Iterator[Measurement]:
    base = trial.scale_subsets(Shape(3_000, 1_000, 3))
    scaled = {
        "ten times the rows": base._replace(row_count=10 * base.row_count),
        "ten times the subsets": base.with_subset_count(10 * base.subset_count),
    }
    reference, *usages = trial.run_interleaved(
        *(data.time_search(*_make_problem(s, trial)) for s in (base, *scaled.values()))
    )
    for (label, shape), usage in zip(scaled.items(), usages, strict=True):
        yield record_ratio(label, shape, usage, str(base), reference, max_ratio=_MAX_TENFOLD_RATIO)


def measure_estimate(nominal: Shape, trial: Trial) -> Iterator[Measurement]:
    shape = trial.scale_subsets(nominal)
    problem, estimates = _make_problem(shape, trial), []
    estimate_usage, search_usage = trial.run_interleaved(
        time_call(lambda: estimates.append(juntas.estimate(*problem, n_jobs=1))),
        data.time_search(*problem),
        use_wall_clock=True,
    )
    measurement = record_ratio("juntas.estimate", shape, estimate_usage, "the search", search_usage)
    yield replace(
        measurement, value=estimates[0].seconds / search_usage.seconds, unit="x the measured time"
    )


def measure_time_limit(trial: Trial) -> Iterator[Measurement]:
    shape, rng = trial.scale_subsets(Shape(4_000, 5_000, 5)), trial.rng
    X, columns = (
        data.make_levels(shape, rng),
        rng.choice(shape.column_count, shape.k, replace=False),
    )
    a, b, c, d, e = X[:, columns].T
    y = data.flip_labels((a ^ b) & c | d & e, 0.1, rng)
    search, results = partial(juntas.search, max_time=_MAX_TIME, n_jobs=2, progress=False), []
    timer = time_call(lambda: results.append(search(X, y, shape.k)))
    (usage,) = trial.run_interleaved(timer, use_wall_clock=True)
    label = f"max_time={_MAX_TIME}, two threads"
    yield record_timing(
        label, shape, usage, value=usage.seconds, unit=" s", max_value=_MAX_TIME + 1
    )
    recovered_count = len(set(results[0].subsets[0]) & set(columns.tolist()))
    yield Measurement(
        "(a XOR b) AND c OR d AND e", str(shape), recovered_count, " columns found", shape.k
    )


BENCHMARKS: dict[str, Benchmark] = {
    "dask": measure_two_workers,
    "all-pairs": measure_all_pairs,
    "million-rows": measure_million_rows,
    "tenfold": measure_scaling,
    "estimate-pairs": partial(measure_estimate, Shape(2_000, 50_000, 2)),
    "estimate-triples": partial(measure_estimate, Shape(3_000, 2_000, 3)),
    "max-time": measure_time_limit,
}
