"""One core's peak throughput: the bits per second through AND, popcount and add."""

import os
from pathlib import Path

import juntas
from timing.usage import Timer, Usage, run_command

_FLAGS = {
    "avx512": ["-mavx512f", "-mavx512vpopcntdq"],
    "avx2": ["-march=haswell"],
    "neon": [],
    "baseline": [],
}


def time_at_peak(bits: float, directory: Path) -> Timer:
    """Return a timer for `bits` bits at the peak rate of the active kernel's instruction set."""
    source, program = Path(__file__).with_name("popcount_peak.c"), directory / "peak"
    run_command(os.environ.get("CC", "cc"), "-O3", *_FLAGS[juntas.kernel()], source, "-o", program)

    def run_timer() -> Usage:
        seconds = bits / float(run_command(program).split()[0])
        return Usage(seconds, seconds)

    return run_timer
