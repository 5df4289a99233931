"""Timers for other exhaustive searches on one thread; None if the tool is unavailable.

A full search would take up to ten minutes. Each tool runs on the first columns, for a few seconds
so that start-up is negligible, and its time is extrapolated by the number of subsets.
"""

import shutil
import sys
from importlib.util import find_spec
from itertools import combinations

import numpy as np

from timing.data import Int8Array, write_bed
from timing.trial import Shape, Trial
from timing.usage import Timer, Usage, extrapolate, run_command, time_call, time_process

# Rows times subsets.
_BITEPI_WORK, _PLINK_WORK = 6e9, 4e10
_LOOP_SUBSETS = 20_000

_BITEPI = """
import os, sys, time
import numpy as np
from bitepi import Epistasis

directory, k = sys.argv[1:]
X, y = np.load(f"{directory}/X.npy"), np.load(f"{directory}/y.npy")
ids = [f"s{row}" for row in range(len(y))]
calls = [["SNP", *ids], *([f"snp{j}", *column] for j, column in enumerate(X.T.tolist()))]
labels = [list(pair) for pair in zip(ids, y.tolist())]
search = Epistasis(calls, labels, working_directory=directory)
start, cpu_start = time.perf_counter(), sum(os.times()[:4])
search.compute_epistasis(**{f"p{k}": 0.6}, threads=1)
times = time.perf_counter() - start, sum(os.times()[:4]) - cpu_start
print(*times, file=open(f"{directory}/seconds", "w"), flush=True)
"""


def _take_first_columns(
    X: Int8Array, k: int, subsets: float, trial: Trial
) -> tuple[Int8Array, float]:
    """Return enough columns for `subsets` subsets, and the fraction of all subsets they give."""
    if trial.peers == "full":
        return X, 1
    full = Shape(len(X), X.shape[1], k)
    sample = full.with_subset_count(min(subsets * trial.scale, full.subset_count))
    return X[:, : sample.column_count], sample.subset_count / full.subset_count


def time_bitepi(X: Int8Array, y: Int8Array, k: int, trial: Trial) -> Timer | None:
    if trial.peers == "none" or find_spec("bitepi") is None:
        return None
    X, fraction = _take_first_columns(X, k, _BITEPI_WORK / len(X), trial)
    np.save(trial.directory / "X.npy", X)
    np.save(trial.directory / "y.npy", y)

    def run_timer() -> Usage:
        # Use a subprocess to capture what bitepi prints from C.
        run_command(sys.executable, "-c", _BITEPI, trial.directory, k)
        return Usage.parse((trial.directory / "seconds").read_text())

    return extrapolate(run_timer, fraction)


def time_plink(X: Int8Array, y: Int8Array, k: int, trial: Trial) -> Timer | None:
    if trial.peers == "none" or k != 2 or shutil.which("plink1.9") is None:
        return None
    X, fraction = _take_first_columns(X, k, _PLINK_WORK / len(X), trial)
    prefix = write_bed(trial.directory / "sample.bed", X, y).with_suffix("")
    options = ["--fast-epistasis", "boost", "--allow-no-sex", "--threads", 1]
    return extrapolate(
        time_process("plink1.9", "--bfile", prefix, "--out", prefix, *options), fraction
    )


def count_best_correct(X: Int8Array, y: Int8Array, k: int) -> int:
    """Count the rows that the best subset classifies correctly, with one bincount per subset."""
    columns, radix, best = np.ascontiguousarray(X.T, np.intp), int(X.max()) + 1, 0
    doubled = 2 * columns
    for prefix in combinations(range(len(columns) - 1), k - 1):
        cells = np.zeros(len(y), np.intp)
        for column in prefix:
            cells = (cells + doubled[column]) * radix
        cells += y
        for last in doubled[prefix[-1] + 1 :]:
            counts = np.bincount(cells + last, minlength=2 * radix**k)
            best = max(best, np.maximum(counts[::2], counts[1::2]).sum())
    return int(best)


def time_bincount_loop(X: Int8Array, y: Int8Array, k: int, trial: Trial) -> Timer:
    X, fraction = _take_first_columns(X, k, _LOOP_SUBSETS, trial)
    return extrapolate(time_call(count_best_correct, X, y, k), fraction)
