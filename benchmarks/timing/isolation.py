"""Runs each benchmark in a new process, so that their memory peaks are independent."""

import multiprocessing
import os
import platform
import re
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import juntas
from timing.measurement import Measurement
from timing.trial import Benchmark, Trial

_CONTEXT = multiprocessing.get_context("forkserver")
# Imported once, before any timing.
_PRELOADED = [
    *("pandas", "matplotlib.pyplot", "sklearn.linear_model", "sklearn.pipeline", "sklearn.tree"),
    "timing.preload",
]


def configure_workers() -> None:
    """Limit BLAS to one thread and to the instruction set of the active juntas kernel."""
    for name in [name for name in os.environ if name.startswith("OPENBLAS_")]:
        del os.environ[name]
    os.environ.update(OMP_NUM_THREADS="1", MPLBACKEND="agg")
    if juntas.kernel() == "avx2":
        os.environ["OPENBLAS_CORETYPE"] = "Haswell"
    _CONTEXT.set_forkserver_preload(_PRELOADED)


def get_processor_name() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    match = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    return match[1] if match else platform.machine()


def _collect_measurements(benchmark: Benchmark, trial: Trial) -> list[Measurement]:
    return list(benchmark(trial))


def run_benchmark(benchmark: Benchmark, trial: Trial) -> list[Measurement]:
    with tempfile.TemporaryDirectory() as directory, ProcessPoolExecutor(1, _CONTEXT) as pool:
        return pool.submit(
            _collect_measurements, benchmark, replace(trial, directory=Path(directory))
        ).result()
