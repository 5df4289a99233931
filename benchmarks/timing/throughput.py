"""Search throughput, in rows times subsets per second, relative to the peak and to other tools."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from numpy.random import Generator

from timing import data, peers
from timing.measurement import Measurement, record_ratio
from timing.peak import time_at_peak
from timing.trial import Benchmark, Shape, Trial


class Case(NamedTuple):
    data: str
    shape: Shape
    error_target: float  # fractions of the peak
    aic_target: float


TABLES: dict[str, Callable[[Shape, Generator], data.Int8Array]] = {
    "bits": data.make_levels,
    "genotypes": data.make_genotypes,
    "sequenced": data.make_rare_genotypes,
}
CASES = [
    Case("bits", Shape(2_000, 1_000, 3), 1.0, 0.45),
    Case("bits", Shape(16_000, 1_000, 3), 1.6, 1.2),
    Case("bits", Shape(2_000, 300, 4), 0.6, 0.2),
    Case("bits", Shape(16_000, 250, 4), 1.0, 0.7),
    Case("bits", Shape(2_000, 100, 5), 0.2, 0.08),
    Case("genotypes", Shape(2_000, 10_000, 2), 0.15, 0.1),
    Case("genotypes", Shape(16_000, 5_000, 2), 0.25, 0.25),
    Case("sequenced", Shape(16_000, 5_000, 2), 0.4, 0.4),
    Case("sequenced", Shape(90_000, 5_000, 2), 0.4, 0.4),
    Case("genotypes", Shape(2_000, 1_000, 3), 0.35, 0.17),
    Case("genotypes", Shape(16_000, 600, 3), 0.65, 0.5),
    Case("genotypes", Shape(2_000, 200, 4), 0.14, 0.05),
    Case("genotypes", Shape(16_000, 200, 4), 0.25, 0.17),
]


def run_case(case: Case, trial: Trial) -> Iterator[Measurement]:
    shape = trial.scale_subsets(case.shape)
    X = TABLES[case.data](shape, trial.rng)
    y = data.make_labels(shape, trial.rng)
    targets = {"error": case.error_target, "aic": case.aic_target}
    peer_timers = {}
    if case.data == "genotypes" and not trial.is_perturbed:
        for name, peer in ("bitepi", peers.time_bitepi), ("plink1.9", peers.time_plink):
            if timer := peer(X, y, shape.k, trial):
                peer_timers[name] = timer
    bits = shape.row_count * shape.subset_count
    peak, error, aic, *peer_usages = trial.run_interleaved(
        time_at_peak(bits, trial.directory),
        *(data.time_search(X, y, shape.k, criterion) for criterion in targets),
        *peer_timers.values(),
    )
    reference_name = f"the peak, {bits / peak.seconds:.3g} bits a second"
    for (criterion, target), usage in zip(targets.items(), (error, aic), strict=True):
        measurement = record_ratio(
            criterion, shape, usage, reference_name, peak, min_speedup=target
        )
        yield replace(measurement, unit=" of the peak")
    label = f"aic, {shape.subset_count / aic.seconds / 1e6:,.0f} million subsets a second"
    for name, usage in zip(peer_timers, peer_usages, strict=True):
        yield record_ratio(label, shape, aic, name, usage, is_speedup=True)


BENCHMARKS: dict[str, Benchmark] = {
    f"{case.data}-k{case.shape.k}-{case.shape.row_count}": partial(run_case, case) for case in CASES
}
