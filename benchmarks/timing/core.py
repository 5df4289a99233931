"""A timer for the C++ API."""

import os
from pathlib import Path
from typing import Any

from timing import data
from timing.trial import ROOT, Trial
from timing.usage import Timer, run_command, time_process

MISSING_LIBRARY = "no libjuntas.a; run make install, or give --library"


def time_job(name: str, X: data.Int8Array, y: Any, k: int, trial: Trial) -> Timer | None:
    """Time a job of time_core.cpp. The time excludes reading; the peak includes the table."""
    if not trial.library.is_file():
        return None
    source, program = Path(__file__).with_name("time_core.cpp"), trial.directory / "time_core"
    flags = ["-std=c++17", "-O2", "-pthread", "-I", ROOT / "cpp/include"]
    run_command(os.environ.get("CXX", "c++"), *flags, source, trial.library, "-o", program)
    table = trial.directory / "table"
    table.write_bytes(y.astype(float).tobytes() + X.tobytes())
    return time_process(program, name, table, *X.shape, k, prints_times=True)
