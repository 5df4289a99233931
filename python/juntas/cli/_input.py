"""Converts parsed options to tables and to arguments of the Python API."""

import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import juntas
from juntas.cli._options import get_keywords

if TYPE_CHECKING:
    from juntas.files import LabelledTable

_DEFAULT_MAX_LEVELS = 32


def get_file_arguments(options: Namespace) -> dict[str, Any]:
    names = ("labels", "covariates", "na_values", "sheet", "encoding")
    return {name: getattr(options, name) for name in names} | {"id_columns": options.id}


def read_table(options: Namespace) -> LabelledTable:
    return juntas.files.read_table(options.file, options.target, **_get_read_arguments(options))


def read_tables(options: Namespace) -> Iterator[LabelledTable]:
    """Read the files once, and yield a table for each --target. Each repeats the files' notes."""
    arguments = _get_read_arguments(options) | {"exposure": getattr(options, "exposure", None)}
    return juntas.files.read_tables(options.file, options.target, **arguments)


def _get_read_arguments(options: Namespace) -> dict[str, Any]:
    from juntas.files._source import read_lines
    from juntas.files.genotypes import is_genotype_file

    columns = list(options.columns)
    if path := options.columns_from:
        columns += filter(str.strip, read_lines(path))
    optional = {name: vars(options).get(name) for name in ("maf", "geno", "min_r2", "all_targets")}
    return {
        "columns": columns,
        "include": getattr(options, "include", ()),
        "drop": options.drop,
        "split": options.split,
        "adjust_for": options.adjust_for,
        "keep": options.keep,
        "kinship": getattr(options, "kinship", None),
        "regions": options.chr,
        "categorical": options.categorical,
        "max_levels": get_keywords(options).get("max_levels", _DEFAULT_MAX_LEVELS),
        "header": not options.no_header,
        **(options.genotype_defaults if is_genotype_file(options.file) else {}),
        **{name: value for name, value in optional.items() if value is not None},
        **get_file_arguments(options),
    }


def get_arguments(table: LabelledTable, options: Namespace) -> dict[str, Any]:
    """Return the keyword arguments of the search or the estimator, with column names resolved."""
    arguments = get_keywords(options)
    arguments.pop("target_type", None)  # selects the estimator class; not a parameter
    for name in ("include", "categorical", "numeric"):
        if columns := table.find(getattr(options, name, ())):
            arguments[name] = columns
    if table.loci and "min_distance" in arguments:
        arguments["loci"] = table.loci
    return arguments


def get_target_type(table: LabelledTable, options: Namespace) -> str:
    """Return --target-type, or the type implied by the target in --numeric or --categorical."""
    keywords = get_keywords(options)
    if keywords.get("criterion", "auto") == "auto" and "target_type" not in keywords:
        for names, named_type in (options.numeric, "numeric"), (options.categorical, "classes"):
            if any(map(table.is_target, names)):
                return named_type
    return str(keywords.get("target_type", "auto"))


def is_classification(table: LabelledTable, options: Namespace) -> bool:
    """Infer the target type as a search does, and add a note to `table` if it is ambiguous."""
    from juntas._data.target import Target
    from juntas._data.weights import RowSelection
    from juntas._search.formatting import format_guessed_type_note
    from juntas._search.options import resolve_target_type

    keywords = get_keywords(options)
    requested = resolve_target_type(
        keywords.get("criterion", "auto"), get_target_type(table, options)
    )
    target = Target.from_values(
        table.y,
        RowSelection(len(table.y)),
        keywords.get("max_levels", _DEFAULT_MAX_LEVELS),
        requested,
    )
    if target.is_type_guessed:
        table.notes.append(format_guessed_type_note(target.type))
    return target.type == "classes"


@contextmanager
def open_executor(arguments: dict[str, Any], options: Namespace) -> Iterator[dict[str, Any]]:
    """Yield `arguments` with the --scheduler client, and `max_time` less the time elapsed."""
    from juntas._utils.validation import import_extra

    def deduct_elapsed_time() -> dict[str, Any]:
        if "max_time" not in arguments:
            return arguments
        elapsed = time.monotonic() - options.start_time
        return arguments | {"max_time": max(arguments["max_time"] - elapsed, 1e-3)}

    if options.scheduler is None:
        yield deduct_elapsed_time()
        return
    if not options.scheduler.strip():  # Dask would start a local cluster
        raise ValueError("--scheduler is empty; expected an address such as tcp://host:8786")
    distributed = import_extra("distributed", "dask", "--scheduler")
    with distributed.Client(options.scheduler, set_as_default=False) as client:
        try:
            yield deduct_elapsed_time() | {"executor": client}
        except (distributed.KilledWorker, distributed.client.CancelledError) as error:
            raise ConnectionError(f"the cluster at {options.scheduler} failed: {error}") from None
