"""Validation of output paths, and the output that several commands share."""

import json
import os
import stat
import sys
from argparse import Namespace
from collections.abc import Hashable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import juntas
from juntas._utils.formatting import format_csv, format_name
from juntas.cli._options import InputPath, OutputPath

if TYPE_CHECKING:
    from juntas.files import LabelledTable, Snp


def _get_file_id(path: Path) -> Hashable:
    """Return the device and inode of `path`, or its resolved name if it does not exist."""
    return (path.stat().st_dev, path.stat().st_ino) if path.exists() else os.path.realpath(path)


def _get_stream_file_id(stream: TextIO | None) -> Hashable:
    """Return the device and inode of a stream that is redirected to a regular file, or None."""
    try:
        status = os.fstat(stream.fileno()) if stream else None
    except OSError, ValueError:
        return None
    return (status.st_dev, status.st_ino) if status and stat.S_ISREG(status.st_mode) else None


def check_outputs(options: Namespace) -> None:
    """Raise if an output cannot be written or would overwrite an input, before any work starts."""
    from juntas._utils.validation import import_extra
    from juntas.files.genotypes import list_fileset_paths

    values = [
        item
        for value in vars(options).values()
        for item in (value if isinstance(value, list) else [value])
    ]
    input_paths = [value for value in values if isinstance(value, InputPath)]
    inputs = {
        _get_file_id(path): str(path) for value in input_paths for path in list_fileset_paths(value)
    }
    if "-" in input_paths and (stdin_id := _get_stream_file_id(sys.stdin)):
        inputs[stdin_id] = "standard input"
    if source := inputs.get(_get_stream_file_id(sys.stdout)):
        raise ValueError(f"cannot write standard output: it is also an input ({source})")
    output_ids = set()
    for output in (Path(value) for value in values if isinstance(value, OutputPath)):
        directory = Path(os.path.realpath(output)).parent
        if output.is_dir():
            raise ValueError(f"cannot write {output}: it is a directory")
        if output.exists() and not output.is_file():  # a device or a pipe
            continue
        if not directory.is_dir():
            raise ValueError(f"cannot write {output}: there is no directory {output.parent}")
        if not all(os.access(path, os.W_OK) for path in (directory, output) if path.exists()):
            raise ValueError(f"cannot write {output}: permission denied")
        if (file_id := _get_file_id(output)) in inputs:
            raise ValueError(f"cannot write {output}: it is also an input ({inputs[file_id]})")
        if file_id in output_ids:
            raise ValueError(f"cannot write {output}: the same path is given for two outputs")
        output_ids.add(file_id)
    if getattr(options, "report", None):
        if getattr(options, "shard", None):
            raise ValueError(
                "--report cannot be combined with --shard; merge the shards first"
                f" (got --report {options.report})"
            )
        import_extra("matplotlib", "plot", "--report")


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        print(note, file=sys.stderr)


def print_device_note(device: str, arguments: dict[str, Any]) -> None:
    if device == "cpu" and arguments.get("device", "cpu") != "cpu":
        print_notes(["The GPU does not support this search, so it ran on the CPU."])


def write_output(text: str, path: str | None = None) -> None:
    """Write `text` and a newline to `path`, or to standard output if `path` is None or "-"."""
    from juntas._io.versioned_json import write_atomically

    if path is None or path == "-":
        print(text, flush=True)
    else:
        write_atomically(path, text + "\n")


def print_estimate(estimate: juntas.Estimate, options: Namespace) -> None:
    if options.shard:
        print_notes(["This estimate is the total for all shards."])
    if options.format == "csv":
        write_output(format_csv(list(vars(estimate)), [vars(estimate).values()]))
    else:
        write_output(json.dumps(vars(estimate)) if options.format == "json" else str(estimate))


def locate_outliers(result: juntas.SearchResult, table: LabelledTable) -> juntas.SearchResult:
    """Return `result` with its outliers identified by file line or sample, not by row index."""
    rows = result.wild_rows[: len(result.wild_places)]
    return replace(result, wild_places=tuple(map(table.place, rows)))


def get_snps(table: LabelledTable, subsets: Iterable[Iterable[Hashable]]) -> dict[str, Snp]:
    names = dict.fromkeys(str(name) for subset in subsets for name in subset)
    return {name: snp for name in names if (snp := table.snp(name))}


def format_snp_table(snps: dict[str, Snp]) -> list[str]:
    """Return a blank line and a table of alleles and positions, or no lines without `snps`."""
    if not snps:
        return []
    rows = [("SNP", "counted/other", "place")]
    rows += [(format_name(name), snp.alleles, snp.place or "") for name, snp in snps.items()]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["", *("  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows)]


def serialize_snps(snps: dict[str, Snp]) -> dict[str, Any]:
    return {"snps": {name: vars(snp) for name, snp in snps.items()}} if snps else {}


def write_report(
    options: Namespace, subject: Any, table: LabelledTable, snps: dict[str, Snp], **arguments: Any
) -> None:
    """Write --report, if it is set. Print the result first, so that a failure cannot lose it."""
    if not options.report:
        return
    source = "standard input" if options.file == "-" else Path(options.file).name
    notes = list(table.notes)
    if snps:
        alleles = (f"{name} {snp.alleles}" for name, snp in snps.items())
        notes.append(f"A genotype counts the first of its alleles: {', '.join(alleles)}.")
    title = f"{table.target} in {source}"
    juntas.report(subject, table.X, table.y, options.report, title=title, notes=notes, **arguments)
