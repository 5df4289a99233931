"""Fit a polynomial of low degree, and list its terms and the variance by degree."""

import json
import warnings
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from math import isfinite
from typing import TYPE_CHECKING, Any

import juntas
from juntas._utils.formatting import format_csv, format_name
from juntas.cli import _input, _output
from juntas.cli._options import (
    add_keyword,
    add_output_options,
    add_table_options,
    add_thread_option,
    allow_auto,
    parse_positive_int,
)

if TYPE_CHECKING:
    import pandas as pd

    from juntas._utils import Array
    from juntas.files import LabelledTable

EXAMPLES = """
juntas spectrum landscape.csv --target brightness --split genotype --degree 3
juntas spectrum variants.tsv --target fitness --split sequence --reference VDGV --format csv
juntas spectrum scores.csv --target score --split hgvs_pro --errors se --link auto
juntas spectrum votes.csv --target party --max-terms 10 --report votes.html
"""
_DEFAULT_TABLE_TERMS, _MAX_INFLUENCE_ROWS = 20, 10
_MIN_LINK_R2_GAIN = 0.01


def add_options(parser: ArgumentParser) -> None:
    add_table_options(parser)
    group = parser.add_argument_group("the polynomial")
    degree = "the maximum degree of a term (default: 2)"
    add_keyword(group, "--degree", type=int, default=2, metavar="D", help=degree)
    add_keyword(
        group,
        "--alpha",
        type=allow_auto(float, "a number"),
        metavar="A",
        help="the ridge penalty; 0 is ordinary least squares (default: auto, by cross-validation)",
    )
    add_keyword(group, "--max-terms", type=int, help="select this many terms greedily")
    add_keyword(
        group,
        "--link",
        choices=["identity", "sigmoid", "auto"],
        help="sigmoid models an assay that saturates; auto selects it if it predicts better",
    )
    group.add_argument(
        "--errors",
        metavar="COLUMN",
        help="the target's standard errors, by which rows are weighted",
    )
    group.add_argument(
        "--reference",
        metavar="ROW",
        help="list the effects of changes from this sequence, or from these comma-separated values",
    )
    group.add_argument(
        "--reference-value",
        type=float,
        metavar="Y",
        help="the reference's target, such as 0 for scores that are normalised to the wild type",
    )
    add_thread_option(group)
    add_output_options(parser).add_argument(
        "--top",
        type=parse_positive_int,
        metavar="N",
        help="terms to list (default: 20 in a table, else all)",
    )


def run_command(options: Namespace) -> None:
    options.include = [options.errors] if options.errors else []
    table, options.include = _input.read_table(options), []
    fit_options = {"standard_errors": _pop_errors(table, options.errors)} if options.errors else {}
    has_classes = _input.is_classification(table, options)
    arguments = _input.get_arguments(table, options)
    if has_classes and (arguments.pop("link", "identity") != "identity" or options.errors):
        raise ValueError(
            "--link and --errors need a numeric target; list it in --numeric if it is"
            f" (the target {table.target!r} was read as classes)"
        )
    reference = _resolve_reference(table, options.reference)
    model: Any = (juntas.LowDegreeClassifier if has_classes else juntas.LowDegreeRegressor)(
        **arguments
    )
    from juntas._models.polynomial.regressor import TargetOutlierWarning

    with warnings.catch_warnings(action="ignore", category=TargetOutlierWarning):
        model.fit(table.X, table.y, **fit_options)
    top = options.top or (_DEFAULT_TABLE_TERMS if options.format == "table" else None)
    spectrum = model.spectrum(reference, top, reference_value=options.reference_value)
    additive_r2 = None
    if not has_classes and model.link_ == "identity" and arguments.get("link") != "identity":
        # An additive fit through a sigmoid shows whether apparent epistasis is saturation.
        overrides: dict[str, Any] = {
            "degree": 1,
            "link": "sigmoid",
            "alpha": "auto",
            "max_terms": None,
        }
        with warnings.catch_warnings(action="ignore"):
            additive = juntas.LowDegreeRegressor(**arguments | overrides)
            additive_r2 = additive.fit(table.X, table.y, **fit_options).held_out_r2_

    table.notes.extend([*_format_model_notes(model, table), *spectrum.notes])
    snps = _output.get_snps(table, spectrum.terms["columns"])
    terms = spectrum.terms.drop(columns=["columns", "levels"])
    link_lines, snp_lines = (
        _format_link_lines(spectrum, additive_r2),
        _output.format_snp_table(snps),
    )
    if options.format == "csv":
        text = format_csv(list(terms), (map(_to_nullable, row) for row in terms.itertuples(False)))
        _output.print_notes([*table.notes, *link_lines, *snp_lines[1:]])
    else:
        _output.print_notes(table.notes)
        if options.format == "json":
            fields = _serialize_spectrum(model, spectrum, additive_r2, len(table.y))
            text = json.dumps(fields | _output.serialize_snps(snps), default=str)
        else:
            lines = [*_format_degrees(model, spectrum, len(table.y)), *link_lines, ""]
            text = "\n".join([*lines, *_format_terms(spectrum, terms), *snp_lines])
    _output.write_output(text)
    _output.write_report(options, spectrum, table, snps)


def _format_model_notes(model: Any, table: LabelledTable) -> Iterator[str]:
    if rows := getattr(model, "wild_rows_", ()):
        lines = getattr(table.y, "index", None)
        location = f"in row {rows[0] + 1}" if lines is None else f"on line {lines[rows[0]]}"
        yield (
            f"The target is an outlier in {len(rows):,} row(s), first {location}. --alpha auto "
            "excludes such rows, unless the columns predict them; --na-values always does."
        )
    if len(getattr(model, "classes_", ())) == 2:
        low, high = map(format_name, model.classes_.tolist())
        yield f"The class {low} is -1, and {high} is +1."
    for description, names in (
        ("Left out as identifiers", model.identifiers_),
        ("Rare values pooled", model.pooled_),
        ("Outliers treated as missing", model.wild_),
    ):
        if names:
            yield f"{description}: {', '.join(map(format_name, names))}."


def _format_link_lines(spectrum: juntas.Spectrum, additive_r2: float | None) -> list[str]:
    if additive_r2 is None:
        return []
    lines = [f"Degree 1 through a sigmoid link has a held-out R2 of {additive_r2:.4f}."]
    if additive_r2 > max(spectrum.held_out_r2.get(1, 1), 0) + _MIN_LINK_R2_GAIN:
        lines.append("So the assay may saturate, which looks like epistasis; try --link sigmoid.")
    return lines


def _to_nullable(value: Any) -> Any:
    return None if isinstance(value, float) and not isfinite(value) else value


def _serialize_spectrum(
    model: Any, spectrum: juntas.Spectrum, additive_r2: float | None, row_count: int
) -> dict[str, Any]:
    floor, ceiling = spectrum.limits or (None, None)
    terms = spectrum.terms.to_dict("records")
    return {
        "rows": row_count,
        "degree": model.degree,
        "n_terms": model.n_terms_,
        "alpha": model.alpha_,
        "link": spectrum.link,
        "floor": floor,
        "ceiling": ceiling,
        "r2": float(spectrum.variance.sum()),
        "variance": spectrum.variance.to_dict(),
        "held_out_r2": {degree: _to_nullable(r2) for degree, r2 in spectrum.held_out_r2.items()},
        "additive_link_r2": additive_r2,
        "influence": spectrum.influence.to_dict(),
        "terms": [{key: _to_nullable(value) for key, value in term.items()} for term in terms],
        "notes": spectrum.notes,
    }


def _format_degrees(model: Any, spectrum: juntas.Spectrum, row_count: int) -> Iterator[str]:
    suffix = "" if spectrum.link == "identity" else ", through a sigmoid link"
    yield (
        f"{model.n_terms_:,} terms up to degree {model.degree}, fitted to {row_count:,} rows "
        f"with alpha={model.alpha_:.3g}{suffix}.\n"
    )
    yield "degree  variance  R2 up to it  held-out R2"
    for degree, r2 in spectrum.variance.cumsum().items():
        score = f"{spectrum.held_out_r2[degree]:.4f}".replace("nan", "unknown")
        yield f"{degree:6d}  {spectrum.variance[degree]:8.4f}  {r2:11.4f}  {score:>11}"


def _format_terms(spectrum: juntas.Spectrum, terms: pd.DataFrame) -> Iterator[str]:
    header = "term" if spectrum.link == "identity" else "term (latent scale)"
    names = [name if name.isprintable() else repr(name) for name in terms["term"]]
    formatters = {name: "{:.2g}".format for name in terms if name.startswith("std_error")}
    numbers = terms.drop(columns="term").to_string(
        index=False, float_format="{:.5g}".format, formatters=formatters, na_rep="unknown"
    )
    yield from map("  ".join, zip(numbers.split("\n"), [header, *names], strict=True))
    yield "\ninfluence  column"
    for name, influence in spectrum.influence.head(_MAX_INFLUENCE_ROWS).items():
        yield f"{influence:9.4f}  {format_name(name)}"


def _resolve_reference(table: LabelledTable, argument: str | None) -> Any:
    """Return the reference from --reference, or else the wild type that mutation lists imply."""
    wild_type = table.reference
    if argument and "," in argument:
        return [value.strip() for value in argument.split(",")]
    if not wild_type or (argument and len(argument) == table.X.shape[1]):
        return argument or None
    if argument:  # the full sequence, of which the lists name only some sites
        for name, letter in wild_type.items():
            site = name.rpartition("_")[2]
            actual = argument[int(site) - 1 : int(site)].upper() if site.isdecimal() else ""
            if letter not in (actual, "?"):  # the lists do not give a letter that is "?"
                raise ValueError(
                    f"the mutations have {letter} at site {site}; --reference does not"
                )
        return wild_type
    for name in table.X:
        if name not in wild_type or wild_type[name] not in {*table.X[name].unique()}:
            reason = "no row has its letter at" if name in wild_type else "it has no value for"
            table.notes.append(f"The terms are not relative to the wild type: {reason} {name}.")
            return None
    return wild_type


def _pop_errors(table: LabelledTable, name: str) -> Array:
    """Remove the column of standard errors from the features, and return its values."""
    import numpy as np
    import pandas as pd

    if not isinstance(table.X, pd.DataFrame):
        raise ValueError(f"--errors needs a table, not genotypes; got --errors {name!r}")
    column = table.X.pop(table.find([name])[0])
    errors = pd.to_numeric(column, errors="coerce").astype(float)
    if (is_invalid := column.notna() & ~(errors >= 0)).any():
        line = is_invalid.idxmax()
        raise ValueError(f"line {line}: column {name!r} has {column[line]}; expected a number >= 0")
    valid = errors[(errors > 0) & np.isfinite(errors)]
    if valid.empty:
        raise ValueError(f"the column {name!r} has no positive standard error")
    # If the scores were normalised to the wild type, its error is often 0.
    for mask, description, replacement in (
        (errors == 0, "of 0 by the minimum", valid.min()),
        (~np.isfinite(errors), "that are missing by the maximum", valid.max()),
    ):
        if mask.any():
            table.notes.append(
                f"Replaced {mask.sum():,} standard error(s) {description} of the others, "
                f"first on line {mask.idxmax()}."
            )
            errors = errors.mask(mask, replacement)
    return np.asarray(errors)
