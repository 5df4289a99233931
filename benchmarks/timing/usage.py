"""Timers that measure the time and memory of one call or one process."""

import json
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

_PROCESS = Path("/proc/self")
# A fast call is repeated for this long, and its time is the mean.
_MIN_SECONDS = 0.05
# A child's ru_maxrss starts at the RSS of its parent, so launch it from a small process.
_LAUNCHER = """
import os, subprocess, sys, time
start = time.perf_counter()
child = subprocess.Popen(sys.argv[1:])
_, status, usage = os.wait4(child.pid, 0)
times = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
print("", [*times, usage.ru_maxrss * 1024e-6], sep="\\n")
sys.exit(status != 0)
"""


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_megabytes: float | None = None  # of the whole process
    added_megabytes: float | None = None  # the increase of the peak during the call
    note: str = ""

    @classmethod
    def parse(cls, text: str) -> Usage:
        """Parse a program's output of wall-clock seconds and CPU seconds."""
        seconds, cpu_seconds = map(float, text.split())
        return cls(seconds, cpu_seconds)


Timer = Callable[[], Usage]


def _read_megabytes(field: str) -> float:
    return int((_PROCESS / "status").read_text().split(f"{field}:")[1].split()[0]) * 1024e-6


def _reset_peak() -> float | None:
    """Reset the peak RSS, and return the current RSS in megabytes, or None if unsupported."""
    try:
        (_PROCESS / "clear_refs").write_text("5")
    except OSError:
        return None
    return _read_megabytes("VmRSS")


def time_call(function: Callable[..., object], *arguments: Any, **options: Any) -> Timer:
    def run_timer() -> Usage:
        resident, calls, seconds = _reset_peak(), 0, 0.0
        start, cpu_start = time.perf_counter(), time.process_time()
        while seconds < _MIN_SECONDS:
            function(*arguments, **options)
            calls, seconds = calls + 1, time.perf_counter() - start
        times = seconds / calls, (time.process_time() - cpu_start) / calls
        if resident is None:
            return Usage(*times)
        peak = max(resident, _read_megabytes("VmHWM"))
        return Usage(*times, peak, peak - resident)

    return run_timer


def run_command(*command: object) -> str:
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if result.returncode:
        raise RuntimeError(f"{command} failed:\n{result.stderr}")
    return result.stdout


def time_process(*command: object, prints_times: bool = False) -> Timer:
    """With `prints_times`, use the wall-clock and CPU seconds that the program prints."""

    def run_timer() -> Usage:
        *printed, last = run_command(sys.executable, "-Sc", _LAUNCHER, *command).splitlines()
        seconds, cpu, peak = json.loads(last)
        if prints_times:
            seconds, cpu, *_ = Usage.parse(printed[0])
        return Usage(seconds, cpu, peak if sys.platform == "linux" else None)

    return run_timer


def time_cli(*arguments: object) -> Timer:
    return time_process(sys.executable, "-m", "juntas", *arguments)


def extrapolate(timer: Timer, fraction: float) -> Timer:
    """Return a timer that divides the times of `timer` by the `fraction` of work that it does."""

    def run_timer() -> Usage:
        sample = timer()
        note = f"timed on {100 * fraction:.2g}% of the subsets"
        return Usage(sample.seconds / fraction, sample.cpu_seconds / fraction, note=note)

    return timer if fraction == 1 else run_timer
