"""Compare the CPU time of this juntas with that of another build, such as the last release.

Both builds run this checkout's benchmarks, alternating, and the minimum time of each is used.
The exit status is 1 if a measurement is more than 5% slower than the baseline.
"""

import argparse
import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from math import inf
from pathlib import Path
from statistics import geometric_mean
from unittest.mock import patch

import juntas
from speed import SUITES
from timing import isolation
from timing.trial import Trial

MAX_RATIO = 1.05
# One or more benchmarks for each search kernel, model and reader.
DEFAULT_BENCHMARKS = {
    "search": "bits-k4-2000 genotypes-k2-2000 genotypes-k3-16000 sequenced-k2-16000",
    "options": "missing-omit weights pruning",
    "slow-paths": "numeric classes",
    "regression": "ridge-degree2 auto-degree2",
    "features": "encoding-small classes-small polynomial-large saving-junta-large",
    "reading": "csv-wide csv-long-text bed-large help",
    "interfaces": "interactions-usual sum-usual landscape-usual",
}


def configure_worker() -> Path:
    isolation.configure_workers()
    return Path(juntas.__file__).resolve().parents[1]


def start_worker(directory: Path) -> ProcessPoolExecutor:
    """Start a process that imports juntas from `directory`, as do its subprocesses."""
    worker = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
    with (
        patch.object(sys, "path", [str(directory), *sys.path]),
        patch.dict(os.environ, PYTHONPATH=str(directory)),
    ):
        actual = worker.submit(configure_worker).result()
    if actual != directory:
        sys.exit(f"imported juntas from {actual}, not {directory}; is it an editable install?")
    return worker


def compare_benchmark(
    suite: str, name: str, workers: list[ProcessPoolExecutor], options: argparse.Namespace
) -> list[float]:
    """Print and return the ratio of the two builds' times for each measurement."""
    # An empty `library` skips the C++ timers, which would compile against one build's headers.
    trial = Trial(scale=options.scale, repeats=2, cpu_time=True, peers="none", library=Path())
    seconds: dict[str, list[float]] = {}
    for _ in range(options.rounds):
        for index, worker in enumerate(workers):
            future = worker.submit(isolation.run_benchmark, SUITES[suite][name], trial)
            for measurement in future.result():
                if measurement.seconds:
                    times = seconds.setdefault(measurement.label, [inf, inf])
                    times[index] = min(times[index], measurement.seconds)
    for label, (baseline, current) in seconds.items():
        cells = f"{name}: {label} | {baseline:.3g} | {current:.3g} | {current / baseline:.3f}"
        print(f"| {cells} |", flush=True)
    return [current / baseline for baseline, current in seconds.values()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("baseline", type=Path, help="the directory that contains the other built juntas package")
    add("benchmarks", nargs="*", help="names from speed.py --list (default: a sample)")
    add("--rounds", type=int, default=3, help="runs of each benchmark per build (default: 3)")
    add("--scale", type=float, default=0.3, help="of the work (default: 0.3)")
    options = parser.parse_args()
    selected = [
        (suite, name)
        for suite, benchmarks in SUITES.items()
        for name in benchmarks
        if name in (options.benchmarks or DEFAULT_BENCHMARKS.get(suite, "").split())
    ]
    if unknown := set(options.benchmarks) - {name for _, name in selected}:
        parser.error(f"unknown benchmarks {sorted(unknown)}; see speed.py --list")
    with (
        start_worker(options.baseline.resolve()) as baseline,
        start_worker(Path(juntas.__file__).resolve().parents[1]) as current,
    ):
        print("| Benchmark | Baseline (s) | Current (s) | Ratio |\n|---|---|---|---|")
        workers = [baseline, current]
        ratios = [r for key in selected for r in compare_benchmark(*key, workers, options)]
    slower_count = sum(ratio > MAX_RATIO for ratio in ratios)
    print(f"\nGeometric mean ratio: {geometric_mean(ratios):.3f}.")
    print(f"{slower_count} of {len(ratios)} ratios exceed {MAX_RATIO}.")
    sys.exit(slower_count > 0)


if __name__ == "__main__":
    main()
