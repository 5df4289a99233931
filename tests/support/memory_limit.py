"""Runs code in a subprocess, with limits on memory and CPU time."""

import os
import subprocess
import sys

import pytest

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS")

_PREAMBLE = """
import resource, time
import numpy as np, juntas

def set_limits(megabytes, seconds):
    '''Limit memory and CPU time to the current usage plus `megabytes` and `seconds`.'''
    with open("/proc/self/statm") as sizes:
        used = int(sizes.read().split()[0]) * resource.getpagesize()
    for limit, value in [
        (resource.RLIMIT_AS, used + megabytes * 2**20),
        (resource.RLIMIT_CPU, time.process_time() + seconds + 1),
    ]:
        resource.setrlimit(limit, (int(value), resource.getrlimit(limit)[1]))

def make_table(rows, columns, levels=2):
    return np.random.default_rng(0).integers(levels, size=(rows, columns), dtype=np.uint8)
"""


def run_with_limits(code):
    """Return the stdout of `code`, which calls `set_limits` and must exit with status 0."""
    process = subprocess.run(
        [sys.executable, "-c", _PREAMBLE + code],
        env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert process.returncode == 0, process.stderr
    return process.stdout
