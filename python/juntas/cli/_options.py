"""Argument types and the options that several commands share."""

import argparse
import time
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from contextlib import suppress
from math import inf
from typing import Any

from juntas import _core

FORMATS = ["table", "csv", "json"]
_KEYWORD_PREFIX = "keyword:"
_SECONDS_PER_UNIT = {"s": 1, "m": 60, "h": 3600, "d": 86_400}
_Group = argparse._ActionsContainer


class InputPath(str):
    """The type of an argument that names a file to read."""


class OutputPath(str):
    """The type of an argument that names a file to write. It is checked before any work."""


def add_keyword(group: _Group, flag: str, keyword: str = "", **settings: Any) -> None:
    """Add an option that is passed to the Python API as `keyword`, by default the flag's name."""
    if "const" in settings:
        settings["action"] = "store_const"
    elif "choices" not in settings:
        settings.setdefault("metavar", "N")
    keyword = keyword or flag.lstrip("-").replace("-", "_")
    group.add_argument(flag, dest=_KEYWORD_PREFIX + keyword, **settings)


def get_keywords(options: Namespace) -> dict[str, Any]:
    """Return the `add_keyword` options that have a value. The API's defaults apply to the rest."""
    return {
        name.removeprefix(_KEYWORD_PREFIX): value
        for name, value in vars(options).items()
        if name.startswith(_KEYWORD_PREFIX) and value is not None
    }


def allow_auto(convert: Callable[[str], Any], expected: str) -> Callable[[str], Any]:
    """Return an argument type that accepts "auto", and passes other values to `convert`."""

    def parse_value(value: str) -> Any:
        with suppress(ValueError):
            return value if value == "auto" else convert(value)
        raise ArgumentTypeError(f"invalid value {value!r}: expected {expected} or auto")

    return parse_value


def parse_positive_int(value: str) -> int:
    if not value.isdecimal() or int(value) == 0:
        raise ArgumentTypeError(f"invalid value {value!r}: expected a positive integer")
    return int(value)


def _parse_thread_count(value: str) -> int:
    return -parse_positive_int(value[1:]) if value.startswith("-") else parse_positive_int(value)


def _parse_base_pairs(value: str) -> int:
    number = value.lower().removesuffix("bp").removesuffix("b")
    scale = {"k": 1000, "m": 1_000_000}.get(number[-1:])
    with suppress(ValueError, OverflowError):
        return round(float(number[:-1]) * scale if scale else float(number))
    raise ArgumentTypeError(f"invalid distance {value!r}: expected base pairs, like 50000 or 50kb")


def _parse_duration(value: str) -> float:
    scale = _SECONDS_PER_UNIT.get(value[-1:])
    with suppress(ValueError):
        if 0 < (seconds := float(value[:-1]) * scale if scale else float(value)) < inf:
            return seconds
    raise ArgumentTypeError(f"invalid duration {value!r}: expected a time like 90, 15m or 12h")


def _parse_shard(value: str) -> tuple[int, int]:
    index, _, count = value.partition("/")
    if not (index.isdecimal() and count.isdecimal() and 1 <= int(index) <= int(count)):
        raise ArgumentTypeError(f"invalid shard {value!r}: expected I/N with 1 <= I <= N")
    return int(index), int(count)


def add_list(group: _Group, *flags: str, **settings: Any) -> None:
    """Add a repeatable option with one or more values, which by default are column names."""
    defaults: dict[str, Any] = {"default": [], "metavar": "COLUMN"}
    group.add_argument(*flags, nargs="+", action="extend", **defaults | settings)


def add_file_options(parser: ArgumentParser) -> _Group:
    formats = "delimited text (compressed too; - is standard input), Parquet, xlsx, ARFF, VCF, BCF"
    formats += ", BGEN, or PLINK's .bed, .pgen, .ped or .raw"
    parser.add_argument("file", type=InputPath, metavar="FILE", help=formats)
    group = parser.add_argument_group("input files")
    files: dict[str, Any] = {"type": InputPath, "metavar": "FILE", "default": None}
    add_list(group, "--labels", **files, help="tables with the target, joined to FILE by id")
    add_list(group, "--covariates", **files, help="tables of extra columns, joined to FILE by id")
    add_list(group, "--id", help="the name of the id column in each file (default: detect it)")
    add = group.add_argument
    add("--sheet", metavar="NAME", help="the worksheet to read (default: the one with the data)")
    add("--na-values", nargs="*", metavar="TEXT", help="missing-value tokens (default: NA, ? etc.)")
    add("--encoding", metavar="NAME", help="the text encoding, such as cp1250 (default: detect it)")
    return group


def _add_filters(parser: ArgumentParser, defaults: dict[str, float]) -> None:
    parser.set_defaults(genotype_defaults=defaults)
    group = parser.add_argument_group("filters")
    group.add_argument("--keep", type=InputPath, metavar="FILE", help="the sample ids to keep")
    regions = "chromosomes or regions to keep, such as 1-22, X or 6:25mb-35mb"
    add_list(group, "--chr", "--region", default=None, metavar="REGION", help=regions)
    descriptions = {"geno": "maximum missing call rate", "maf": "minimum minor allele frequency"}
    descriptions["min_r2"] = "minimum imputation quality of dosages"
    for name, description in descriptions.items():
        if name in defaults:
            description += f" (default: {defaults[name]:g}, unless FILE is a table)"
        group.add_argument(
            f"--{name.replace('_', '-')}", type=float, metavar="FRACTION", help=description
        )


def add_table_options(
    parser: ArgumentParser,
    *,
    multiple_targets: bool = False,
    has_covariates: bool = False,
    **filters: float,
) -> _Group:
    """Add the options that `_input.read_table` needs, and return the group of column options.

    With `multiple_targets`, the command must call `_input.read_tables`. With `has_covariates`,
    the columns of --covariates or --adjust-for become each table's `covariates`. `filters`
    are the command's default filters, which apply only to genotype formats.
    """
    numbered = "FILE has no header; name its columns 1, 2, ... and last"
    add_file_options(parser).add_argument("--no-header", action="store_true", help=numbered)
    _add_filters(parser, filters)
    group = parser.add_argument_group("columns")
    add = group.add_argument
    default = "(default: the only label, or PLINK's phenotype)"
    if multiple_targets:
        add_list(group, "--target", help=f"one or more columns of classes or numbers {default}")
        add("--all-targets", action="store_true", help="every trait of --labels, or else of FILE")
    else:
        add("--target", metavar="COLUMN", help=f"the column of classes or numbers {default}")
    if has_covariates:
        covariates = "the covariates, from any of the files (default: all those of --covariates)"
        add_list(group, "--adjust-for", default=None, help=covariates)
    else:
        parser.set_defaults(adjust_for=[])
    add_list(group, "--columns", help="the only features to use; with --split, extra features")
    add("--columns-from", type=InputPath, metavar="FILE", help="--columns, with one name per line")
    add_list(group, "--drop", help="columns to exclude")
    add("--split", metavar="COLUMN", help="make a feature of each site of these sequences")
    add_list(group, "--categorical", help="columns whose numbers are unordered labels")
    add_list(group, "--numeric", help="columns to treat as continuous, even with few values")
    add_keyword(group, "--max-levels", type=int, help="per column (default: 32; all for --sum)")
    return group


def add_search_options(parser: ArgumentParser, k: int | str) -> _Group:
    """Add the options that `search` and `fit` share, and return the group of search options."""
    columns = add_table_options(parser)
    add_list(columns, "--include", help="columns in every subset; they count towards k")
    add_level_options(columns)
    group = parser.add_argument_group("search")
    size = f"columns in a subset, or auto (default: {k})"
    add_keyword(group, "-k", type=allow_auto(int, "an integer"), default=k, metavar="K", help=size)
    add_keyword(group, "--max-k", type=int, metavar="K", help="the largest k that -k auto tries")
    names = ["auto", *_core.Criterion.__members__, "rank_bic"]  # importing CRITERIA loads NumPy
    add_keyword(
        group, "--criterion", choices=names, default="auto", metavar="NAME", help=", ".join(names)
    )
    missing = "level treats a missing value as a level; omit scores complete rows only"
    add_keyword(group, "--missing", choices=["auto", "level", "omit"], help=missing)
    add_scan_options(group)
    return group


def add_level_options(group: _Group) -> None:
    add_keyword(group, "--bins", "n_bins", type=int, help="bins per continuous column (default: 4)")
    integers = "how to treat an integer target (default: by its frequencies)"
    add_keyword(group, "--target-type", choices=["classes", "numeric"], help=integers)


def add_scan_options(group: _Group) -> None:
    distance = "the minimum distance between the SNPs of a subset, such as 100kb"
    add_keyword(group, "--min-distance", type=_parse_base_pairs, metavar="BP", help=distance)
    add_thread_option(group)
    add_keyword(group, "--no-progress", "progress", const=False, help="hide the progress bar")


def add_thread_option(group: _Group) -> None:
    add_keyword(group, "--threads", "n_jobs", type=_parse_thread_count, help="default: every core")


def add_execution_options(parser: ArgumentParser) -> _Group:
    parser.set_defaults(start_time=time.monotonic())
    group = parser.add_argument_group("long searches")
    timeout = "stop after this time with the best result so far; seconds, or such as 15m or 12h"
    add_keyword(group, "--max-time", type=_parse_duration, metavar="TIME", help=timeout)
    checkpoint = "save progress to this file; the same command resumes from it"
    add_keyword(group, "--checkpoint", type=OutputPath, metavar="FILE", help=checkpoint)
    add_keyword(group, "--device", metavar="NAME", help="cpu, cuda or cuda:N (default: cpu)")
    group.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    return group


def add_shard_options(group: _Group, merge_command: str) -> None:
    add = group.add_argument
    add("--dry-run", action="store_true", help="only estimate the subsets, the time and the memory")
    add("--shard", type=_parse_shard, metavar="I/N", help=f"run shard I of N, for {merge_command}")


def add_output_options(parser: ArgumentParser, formats: list[str] = FORMATS) -> _Group:
    group = parser.add_argument_group("output")
    group.add_argument("--format", choices=formats, default=formats[0])
    group.add_argument("--report", type=OutputPath, metavar="FILE.html", help="also write a report")
    return group
