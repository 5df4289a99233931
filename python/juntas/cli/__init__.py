"""The command line: a thin layer over the Python API.

Each command is a module. Its docstring is its help text, `EXAMPLES` is the epilog, `add_options`
declares its options, and `run_command` runs it. NumPy and the modules that need it are imported
inside functions, so that --help stays fast.
"""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

import juntas
from juntas.cli import fit, info, interactions, merge, predict, search, simulate, spectrum
from juntas.cli._output import check_outputs

_COMMANDS = (search, interactions, merge, fit, predict, spectrum, simulate, info)
_EXIT_BAD_INPUT, _EXIT_INTERRUPTED, _EXIT_BROKEN_PIPE = 2, 130, 141
_EXAMPLES = """
juntas simulate -k 3 --noise 0.1 -o planted.csv
juntas search planted.csv --target y -k 3
juntas fit planted.csv --target y -o model.json
juntas predict model.json planted.csv
juntas search --help
"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(_EXIT_BAD_INPUT, f"{self.prog}: error: {' '.join(message.splitlines())}\n")


def _format_epilog(examples: str) -> str:
    return "examples:" + examples.rstrip().replace("\n", "\n  ")


def _build_parser() -> _Parser:
    formatter = argparse.RawDescriptionHelpFormatter
    parser = _Parser(
        "juntas",
        description=juntas.__doc__,
        epilog=_format_epilog(_EXAMPLES),
        formatter_class=formatter,
    )
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in _COMMANDS:
        summary = module.__doc__ or ""
        command = commands.add_parser(
            module.__name__.rpartition(".")[2],
            help=summary[:1].lower() + summary[1:].removesuffix("."),
            description=summary,
            epilog=_format_epilog(module.EXAMPLES),
            formatter_class=formatter,
        )
        command.set_defaults(run_command=module.run_command)
        module.add_options(command)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    parser = _build_parser()
    options = parser.parse_args(arguments)
    from juntas._core import DeviceError
    from juntas._utils.validation import MissingExtraError

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for names that cannot be encoded
    try:
        check_outputs(options)
        options.run_command(options)
    except BrokenPipeError:
        # Python flushes standard output at exit, which would raise the error again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _EXIT_BROKEN_PIPE
    except OSError as error:
        reason = error.strerror or str(error)
        parser.error(f"{error.filename}: {reason}" if error.filename else reason)
    except (ValueError, MissingExtraError, DeviceError) as error:
        parser.error(str(error))
    except MemoryError:
        parser.error("out of memory")
    except KeyboardInterrupt:
        print("juntas: interrupted", file=sys.stderr)
        return _EXIT_INTERRUPTED
    return 0
