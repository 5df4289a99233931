"""Show the version, the kernel, the devices and the threads."""

from argparse import ArgumentParser, Namespace

import juntas
from juntas import _core

EXAMPLES = """
juntas info
JUNTAS_FORCE_KERNEL=baseline juntas info
"""


def add_options(parser: ArgumentParser) -> None:
    """This command has no options."""


def run_command(options: Namespace) -> None:
    print(
        f"juntas {juntas.__version__}\n"
        f"kernel: {juntas.kernel()}\n"
        f"available kernels: {', '.join(juntas.available_kernels())}\n"
        f"available devices: {', '.join(_core.available_devices())}\n"
        f"threads: {_core.default_threads()}",
        flush=True,
    )
