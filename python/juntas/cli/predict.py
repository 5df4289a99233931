"""Predict each row of a file with a saved model, as CSV."""

import warnings
from argparse import ArgumentParser, Namespace
from typing import Any

import juntas
from juntas._utils.formatting import format_csv
from juntas.cli import _input, _output
from juntas.cli._options import InputPath, OutputPath, add_file_options, add_list
from juntas.cli.fit import OFFSET_KEY, SCHEMA_KEY

EXAMPLES = """
juntas predict model.json new.csv > predictions.csv
juntas predict model.json new.xlsx --keep patient --probabilities -o predictions.csv
juntas predict model.json cohort.bed --covariates ages.txt
"""


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=InputPath, metavar="MODEL.json", help="from juntas fit")
    no_header = "only for a model that was fitted with --no-header, which implies it"
    add_file_options(parser).add_argument("--no-header", action="store_true", help=no_header)
    group = parser.add_argument_group("output")
    add = group.add_argument
    add_list(group, "--keep", help="columns to copy to the output, such as ids")
    add("--probabilities", action="store_true", help="add a column for each class")
    add("-o", "--output", type=OutputPath, metavar="FILE", help="default: standard output")


def run_command(options: Namespace) -> None:
    from juntas.cli._model_input import ModelInput, get_input_schema
    from juntas.files import read_features

    model: Any = juntas.load(options.model)
    if not hasattr(model, "predict"):
        raise ValueError(f"{options.model} is a {type(model).__name__}, which does not predict")
    if options.probabilities and not hasattr(model, "predict_proba"):
        raise ValueError(f"--probabilities needs predict_proba, which {type(model).__name__} lacks")
    schema, positions = get_input_schema(model, SCHEMA_KEY)
    if options.no_header and not schema.layout.headerless_column_count:
        raise ValueError("--no-header needs a model that was fitted with --no-header")
    offset = model.metadata_.get(OFFSET_KEY) if SCHEMA_KEY in model.metadata_ else None
    keep = [*options.keep, offset] if offset and offset not in options.keep else options.keep
    X, passthrough, notes = read_features(
        options.file, schema.to_dict(), keep=keep, **_input.get_file_arguments(options)
    )
    arguments = {"offset": passthrough[offset].astype(float)} if offset else {}
    passthrough = passthrough if keep is options.keep else passthrough.drop(columns=offset)
    rows = ModelInput(model, X, positions)

    passthrough = passthrough.astype(object).where(passthrough.notna(), None)
    name = f"predicted {schema.target}" if schema.target in passthrough else schema.target
    header = [*passthrough, name]
    literals = schema.label_literals if hasattr(model, "classes_") else {}
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        columns = [
            *(passthrough[name].tolist() for name in passthrough),
            _format_labels(model.predict(rows, **arguments), literals),
        ]
        if options.probabilities:
            header += [f"P({label})" for label in _format_labels(model.classes_, literals)]
            columns += model.predict_proba(rows).T.tolist()
    _output.print_notes([*notes, *dict.fromkeys(str(warning.message) for warning in caught)])
    _output.write_output(format_csv(header, zip(*columns, strict=True)), options.output)


def _format_labels(labels: Any, literals: dict[float, str]) -> list[Any]:
    return [literals.get(label) or _restore_integer(label) for label in labels.tolist()]


def _restore_integer(value: Any) -> Any:
    """Convert back to int a label that became a float because its column had missing values."""
    is_integer = isinstance(value, float) and value.is_integer() and abs(value) < 1e16
    return int(value) if is_integer else value
