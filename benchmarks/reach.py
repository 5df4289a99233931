"""Time a budgeted search for a noisy parity against the exhaustive search, on one thread.

Each case is searched with increasing budgets. Its time is that of the first call whose
`noise_ruled_out` reaches the planted noise, and so finds 99% of such parities.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

import juntas
from juntas._execution.estimate import format_duration
from timing import data, isolation
from timing.trial import Shape

ROW_COUNT = 2_000
ESTIMATE_COUNT = 3  # of the exhaustive search; the minimum is used
Clock = Callable[[], float]


class Case(NamedTuple):
    columns: int
    k: int
    noise: float
    min_speedup: float

    def __str__(self) -> str:
        return f"k={self.k} of {self.columns:,}"


CASES = [
    Case(1_000, 4, 0.2, 100),
    Case(300, 6, 0.2, 300),
    Case(100, 8, 0.2, 3_000),
    Case(1_000_000, 2, 0.1, 50),
]


class Run(NamedTuple):
    seconds: float
    noise_ruled_out: float
    is_found: bool


def make_parity_labels(
    X: data.Int8Array, columns: Any, noise: float, rng: Generator
) -> data.Int8Array:
    """Return the parity of `columns`, with exactly a fraction `noise` of the labels flipped."""
    return X[:, columns].sum(axis=1) % 2 ^ (rng.permutation(len(X)) < noise * len(X))


def estimate_exhaustive_seconds(
    X: data.Int8Array, y: data.Int8Array, k: int, clock: Clock
) -> float:
    start, wall = clock(), time.perf_counter()
    estimate = juntas.estimate(X, y, k, criterion="error", n_jobs=1, max_time=1e-9)
    return estimate.seconds * (clock() - start) / (time.perf_counter() - wall)


def run_case(case: Case, rng: Generator, clock: Clock) -> tuple[float, list[Run]]:
    """Return the estimated seconds of the exhaustive search, and a run for each budget."""
    X = data.make_levels(Shape(ROW_COUNT, case.columns), rng)
    planted = tuple(sorted(rng.choice(case.columns, case.k, replace=False)))
    y = make_parity_labels(X, list(planted), case.noise, rng)
    exhaustive = min(
        estimate_exhaustive_seconds(X, y, case.k, clock) for _ in range(ESTIMATE_COUNT)
    )
    runs: list[Run] = []
    budget = exhaustive / case.min_speedup / 16
    while not runs or (runs[-1].noise_ruled_out < case.noise + 0.02 and budget < exhaustive / 20):
        start = clock()
        result = juntas.search(X, y, case.k, n_jobs=1, max_time=budget, progress=False)
        noise = -1 if result.noise_ruled_out is None else result.noise_ruled_out
        runs.append(Run(clock() - start, noise, result.subsets[0] == planted))
        # Take small steps near the planted noise, which determines the reported time.
        budget *= 1.15 if 0 < case.noise - noise < 0.03 else 1.7
    return exhaustive, runs


def measure_classifier(rng: Generator, clock: Clock, table_count: int) -> Iterator[str]:
    for name in "a parity of 5 among 300, 15% noise", "(parity of 4) AND x, among 300":
        recovered_count, start = 0, clock()
        for _ in range(table_count):
            X = data.make_levels(Shape(ROW_COUNT, 300), rng)
            junta = rng.choice(300, 5, replace=False)
            if "AND" in name:
                y = make_parity_labels(X, junta[:4], 0, rng) & X[:, junta[4]]
            else:
                y = make_parity_labels(X, junta, 0.15, rng)
            recovered_count += set(juntas.JuntaClassifier(n_jobs=1).fit(X, y).features_) == set(
                junta
            )
        seconds = format_duration((clock() - start) / table_count)
        outcome = f"{recovered_count} of {table_count} tables, {seconds} each"
        yield f"JuntaClassifier() finds {name}: {outcome}"


def draw_chart(measured: dict[Case, tuple[float, list[Run]]], path: Path) -> None:
    import matplotlib.pyplot as plt

    figure, ax = plt.subplots(figsize=(7.5, 3.8), layout="constrained")
    colors = ["#0072b2", "#d55e00", "#009e73", "#cc79a7"]
    for (case, (exhaustive, runs)), color in zip(measured.items(), colors, strict=False):
        points = sorted((run.seconds, 100 * run.noise_ruled_out) for run in runs)
        points = [point for point in points if point[1] >= 0]
        ax.plot(*zip(*points, strict=True), "o-", color=color, markersize=3, label=str(case))
        ax.axvline(exhaustive, color=color, linestyle=":")
    ax.plot([], [], ":", color="grey", label="the exhaustive search ends")
    ax.set(xscale="log", ylim=(0, None), xlabel="Seconds on one thread")
    ax.set(ylabel="Noise at which 99% of parities are found")
    ax.xaxis.set_major_formatter("{x:,g}")
    ax.yaxis.set_major_formatter("{x:g}%")
    ax.set_title(
        f"{ROW_COUNT:,} rows of uniform bits; {juntas.kernel()} kernel", loc="left", fontsize=10
    )
    ax.grid(alpha=0.2)
    figure.legend(loc="outside lower center", ncols=5, fontsize=8, frameon=False)
    figure.savefig(path, dpi=130)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--k", type=int, nargs="*", help="only the cases of these sizes; k=2 needs 3 GB")
    add("--tables", type=int, default=5, help="for each of the classifier's cases")
    add("--seed", type=int, default=0)
    add("--cpu-time", action="store_true", help="steadier than the clock on a busy machine")
    add("--chart", type=Path, help="a .png or .svg to write")
    options = parser.parse_args()
    clock = time.process_time if options.cpu_time else time.perf_counter
    rng = np.random.default_rng(options.seed)

    print(f"processor: {isolation.get_processor_name()}, kernel: {juntas.kernel()}")
    print("| Parity | Noise | Exhaustive | 99% found in | Speed-up | Target | Ranked first |")
    print("|---|---|---|---|---|---|---|")
    measured = {}
    for case in CASES:
        if options.k is not None and case.k not in options.k:
            continue
        exhaustive, runs = measured[case] = run_case(case, rng, clock)
        sufficient = [run for run in runs if run.noise_ruled_out >= case.noise]
        seconds = sufficient[0].seconds if sufficient else np.inf
        print(
            f"| {case} | {case.noise:.0%} | {format_duration(exhaustive)} "
            f"| {format_duration(seconds)} "
            f"| {exhaustive / seconds:,.0f}x | {case.min_speedup:,.0f}x "
            f"| {sum(run.is_found for run in sufficient)} of {len(sufficient)} |",
            flush=True,
        )
    if options.tables:
        print("", *measure_classifier(rng, clock, options.tables), sep="\n")
    if options.chart:
        draw_chart(measured, options.chart)


if __name__ == "__main__":
    main()
