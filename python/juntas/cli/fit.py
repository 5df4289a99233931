"""Find the best columns, and save a model that predicts from them."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import juntas
from juntas._utils.html import TableColumn
from juntas.cli import _input, _options, _output
from juntas.cli._options import OutputPath, add_keyword, get_keywords

if TYPE_CHECKING:
    from juntas.files import LabelledTable

EXAMPLES = """
juntas fit mushrooms.csv --target edibility -o model.json
juntas fit patients.xlsx --target outcome -k 2 --balanced -o model.json --report model.html
juntas fit houses.csv --target price --sum -o model.json --report model.html
juntas fit study.bed --labels clinic.csv --target CAD -k 3 --include sex -o model.json
"""
SCHEMA_KEY = "reading"  # the key of the input schema in a model's metadata
OFFSET_KEY = "offset"  # the key of the offset column's name
_REGRESSOR_KEYWORDS = ("loss", "tweedie_power", "offset")
_SUM_KEYWORDS = (*_REGRESSOR_KEYWORDS, "compact", "increasing", "decreasing", "groups", "sql")
_MAX_RULES, _MAX_CELLS = 40, 250  # in text output
# The flags that --sum does not support, by keyword.
_JUNTA_ONLY_FLAGS = {
    "k": "-k",
    "criterion": "--criterion",
    "missing": "--missing",
    "n_bins": "--bins",
    "min_distance": "--min-distance",
    "max_time": "--max-time",
    "checkpoint": "--checkpoint",
    "include": "--include",
    "scheduler": "--scheduler",
    "device": "--device",
}


def add_options(parser: ArgumentParser) -> None:
    group = _options.add_search_options(parser, k="auto")
    balanced = "weight the classes equally, so that a rare one is predicted too"
    add_keyword(group, "--balanced", "class_weight", const="balanced", help=balanced)
    group = parser.add_argument_group("sum of juntas")
    group.add_argument("--sum", action="store_true", help="fit a sum of tables: more accurate")
    add_keyword(group, "--compact", const=True, help="limit the sum to twenty coarse tables")
    losses = ["squared_error", "poisson", "gamma", "tweedie"]
    add_keyword(group, "--loss", choices=losses, help="all but squared_error have a log link")
    add_keyword(group, "--tweedie-power", type=float, help="from 1 to 2 (default: 1.5)")
    _options.add_list(group, "--increasing", help="columns that may only raise the prediction")
    _options.add_list(group, "--decreasing", help="columns that may only lower the prediction")
    add = group.add_argument
    add("--groups", metavar="COLUMN", help="identifies the subject of repeated rows")
    add("--offset", metavar="COLUMN", help="a known term of the sum, such as log(exposure)")
    add("--sql", type=OutputPath, metavar="FILE", help="also write the model as an SQL expression")
    _options.add_execution_options(parser)
    _options.add_output_options(parser, ["table", "json"]).add_argument(
        "-o", "--output", required=True, type=OutputPath, metavar="MODEL.json", help="the model"
    )


def run_command(options: Namespace) -> None:
    _check_sum_options(options)
    options.adjust_for = [name for name in (options.groups, options.offset) if name]
    table = _input.read_table(options)
    arguments = _input.get_arguments(table, options)
    is_regression = any((vars(options) | arguments).get(name) for name in _REGRESSOR_KEYWORDS)
    is_classification = not is_regression and _input.is_classification(table, options)
    if "class_weight" in arguments and not is_classification:
        raise ValueError(f"--balanced needs classes, but {table.target!r} is numeric")
    (_fit_sum if options.sum else _fit_junta)(table, is_classification, arguments, options)


def _fit_junta(
    table: LabelledTable, is_classification: bool, arguments: dict[str, Any], options: Namespace
) -> None:
    from juntas._search.formatting import to_json

    estimator = juntas.JuntaClassifier if is_classification else juntas.JuntaRegressor
    with _input.open_executor(arguments, options) as arguments:
        model = estimator(**arguments).fit(table.X, table.y)
    result = model.result_ = _output.locate_outliers(model.result_, table)
    model.save(options.output, metadata={SCHEMA_KEY: table.recipe([*map(str, result.names[0])])})
    snps = _output.get_snps(table, result.names)
    _output.print_notes(table.notes)
    try:
        rules = list(model.rules())
    except ValueError as error:  # too many cells
        _output.print_notes([f"The model is saved, but has no short rules: {error}"])
        rules = []
    if options.format == "json":
        _output.print_notes(result.notes)
        text = to_json(result, rules=rules, **_output.serialize_snps(snps))
    else:
        if len(rules) > _MAX_RULES:
            rules[_MAX_RULES:] = [_format_truncation(len(rules) - _MAX_RULES)]
        text = "\n".join([str(result), "", *rules, *_output.format_snp_table(snps)]).rstrip()
    _output.write_output(text)
    _output.write_report(options, model, table, snps)


def _format_truncation(omitted_count: int) -> str:
    return f"... and {omitted_count:,} more; --format json lists them all"


def _check_sum_options(options: Namespace) -> None:
    values = vars(options) | get_keywords(options)
    if not options.sum and (names := [name for name in _SUM_KEYWORDS if values.get(name)]):
        raise ValueError(f"--{names[0].replace('_', '-')} needs --sum")
    for keyword, flag in _JUNTA_ONLY_FLAGS.items():
        if options.sum and values.get(keyword) not in (None, "auto", []):
            hint = "; --max-k limits the size of its tables" if keyword == "k" else ""
            raise ValueError(f"{flag} is for a single junta, and not for --sum{hint}")


def _fit_sum(
    table: LabelledTable, is_classification: bool, arguments: dict[str, Any], options: Namespace
) -> None:
    estimator = juntas.JuntaSumClassifier if is_classification else juntas.JuntaSumRegressor
    for keyword in (*_JUNTA_ONLY_FLAGS, "progress"):
        arguments.pop(keyword, None)
    signs = dict.fromkeys(table.find(options.increasing), 1)
    if both := signs.keys() & (decreasing := table.find(options.decreasing)):
        raise ValueError(f"{min(both)!r} is in both --increasing and --decreasing")
    model: Any = estimator(**arguments, monotonic_cst=signs | dict.fromkeys(decreasing, -1) or None)
    covariates: Any = table.covariates  # the columns of --groups and --offset, in that order
    names = [name for name in ("groups", "offset") if vars(options)[name]]
    row_arguments = {name: covariates.iloc[:, index] for index, name in enumerate(names)}
    model.fit(table.X, table.y, **row_arguments)
    schema = table.recipe([*map(str, model._used_names)])
    for stored, column in zip(schema["columns"], model._used_columns, strict=True):
        if column.kind == "labels" and stored["values"]:  # a rare label must not be stored
            labels = set(map(str, column.levels.values))
            stored["values"] = [v for v in stored["values"] if v in labels or type(v) is not str]
    offset = {OFFSET_KEY: row_arguments["offset"].name} if options.offset else {}
    model.save(options.output, metadata={SCHEMA_KEY: schema, **offset})
    snps = _output.get_snps(table, model.names_)
    _output.print_notes([*table.notes, *model.notes_])
    if options.format == "json":
        text = _format_sum_json(model, target=table.target, **_output.serialize_snps(snps))
    else:
        text = "\n".join([*_format_sum_lines(model), *_output.format_snp_table(snps)])
    _output.write_output(text)
    if options.sql:
        _output.write_output(model.to_sql(**offset), options.sql)
    _output.write_report(options, model, table, snps, **row_arguments)


def _align_columns(columns: Sequence[TableColumn]) -> list[str]:
    padded = []
    for header, values, align in columns:
        cells = [str(value) for value in (header, *values)]
        width = max(map(len, cells))
        padded.append([c.ljust(width) if align == "left" else c.rjust(width) for c in cells])
    return ["  ".join(row).rstrip() for row in zip(*padded, strict=True)]


def _format_sum_lines(model: Any) -> list[str]:
    """Return an overview of the tables, then the first tables, up to `_MAX_CELLS` cells."""
    from juntas._models.sum.terms import format_cells

    lines, cell_count, tables = [model._format_summary()], 0, model.tables_
    if tables:
        lines += ["", *_align_columns(model._format_overview())]
    for index, table in enumerate(tables):
        if (cell_count := cell_count + len(table)) > _MAX_CELLS:
            return [*lines, "", _format_truncation(len(tables) - index)]
        lines += ["", *_align_columns(format_cells(table))]
    return lines


def _format_sum_json(model: Any, **extra_fields: Any) -> str:
    def serialize_scalar(value: Any) -> Any:
        return value.item() if getattr(value, "dtype", None) in (bool, int, float) else str(value)

    tables = []
    for table, importance in zip(model.tables_, model.table_importances_.tolist(), strict=True):
        records = table.astype(object).where(table.notna(), None).to_dict("records")
        levels = table.index.to_frame().to_numpy(object).tolist()
        cells = [{"levels": cell, **record} for cell, record in zip(levels, records, strict=True)]
        tables.append({"columns": [*table.index.names], "importance": importance, "cells": cells})
    classes = {"classes": model.classes_.tolist()} if hasattr(model, "classes_") else {}
    intercepts = model._intercepts.tolist()
    intercept = intercepts if len(intercepts) > 1 else intercepts[0]
    document = {**extra_fields, **classes, "intercept": intercept, "tables": tables}
    return json.dumps(document, default=serialize_scalar, indent=2)
