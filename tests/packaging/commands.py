"""Subprocess helper for the packaging tests."""

import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]


def run_command(*command, **options):
    """Assert that `command` succeeds, and return its standard output."""
    process = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout
