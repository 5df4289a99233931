"""The tables that describe a fitted polynomial: terms, variance by degree and influence."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, eye_array

from juntas import _core
from juntas._models.polynomial.fit import Fit, check_convergence
from juntas._models.polynomial.monomials import (
    format_terms,
    get_degrees,
    list_factor_names,
    list_factors,
)
from juntas._models.polynomial.reference import ReferenceCoding
from juntas._models.polynomial.training import (
    FOLD_COUNT,
    make_missing_rows_error,
    predict_out_of_fold,
)
from juntas._utils import Array, html
from juntas._utils.validation import check_integer, check_real

_HISTOGRAM_BINS = 90, 60
_UNKNOWN_REFERENCE_NOTE = (
    "No row is the reference, and the other rows do not determine its value, so the effects "
    "relative to it are unknown. Supply it as reference_value (--reference-value)."
)
_PREDICTED_REFERENCE_NOTE = (
    "No row is the reference, so the constant is a prediction, and the effects are relative to "
    "that. If you know its value, supply it as reference_value (--reference-value)."
)


@dataclass(frozen=True, eq=False)
class Spectrum:
    """The terms of a fitted polynomial, and its variance decomposition.

    Attributes
    ----------
    terms : DataFrame
        One row per term, by decreasing magnitude: its name as ``term``, the ``columns`` and
        ``levels`` of its factors, its ``degree``, its ``coefficient`` and its ``std_error``. Three
        or more classes have ``coefficient[class]`` and ``std_error[class]`` each. With a reference,
        ``rows`` counts the training rows that have all of the term's changes, and terms with none
        are omitted. For the constant it counts the rows that equal the reference. A value that the
        rows do not determine is NaN.
    variance : Series
        By degree, the training R² that it adds to the lower degrees. The fits are unpenalised least
        squares, or go through the link.
    held_out_r2 : Series
        By degree, the cross-validated R² of the terms up to that degree.
    influence : Series
        By column, in decreasing order: the mean variance of the polynomial when that column alone
        is resampled, divided by the variance of the target, or with a link of the latent values.
    link : {"identity", "sigmoid"}
        With the sigmoid, the coefficients are on the latent scale.
    limits : tuple or None
        The sigmoid's floor and ceiling.
    points : DataFrame or None
        With the sigmoid, a histogram of training ``rows`` by ``latent`` and ``measured`` value.
    notes : list of str
    """

    terms: pd.DataFrame
    variance: pd.Series
    influence: pd.Series
    held_out_r2: pd.Series
    notes: list[str] = field(default_factory=list)
    limits: tuple[float, float] | None = None
    points: pd.DataFrame | None = None

    @property
    def link(self) -> str:
        return "identity" if self.limits is None else "sigmoid"

    def to_frame(self) -> pd.DataFrame:
        return self.terms.copy()

    def __repr__(self) -> str:
        top_terms = self.terms.drop(columns=["columns", "levels"]).head(10)
        lines = [
            top_terms.to_string(index=False, float_format="{:.4g}".format),
            f"{len(top_terms):,} of {len(self.terms):,} listed terms",
            "variance by degree: " + _format_series(self.variance),
        ]
        if len(scores := self.held_out_r2.dropna()):
            lines.append("held-out R2 by degree: " + _format_series(scores))
        lines.append("most influence: " + _format_series(self.influence.head(5)))
        return "\n".join([*lines, *self.notes])

    def _repr_html_(self) -> str:
        return html.wrap_for_notebook(
            render_terms(self.terms, 10),
            render_degrees(self.variance, self.held_out_r2),
            render_fractions(self.influence, 5),
            html.render_list(self.notes),
        )


def _format_series(values: pd.Series) -> str:
    return ", ".join(f"{name}: {value:.3f}" for name, value in values.items())


def render_terms(terms: pd.DataFrame, max_rows: int) -> str:
    names, *numbers = (
        html.TableColumn(header, [*map(html.format_cell, values.tolist())])
        for header, values in terms.drop(columns=["columns", "levels"])[:max_rows].items()
    )
    return html.render_table([names._replace(align="left"), *numbers], len(terms))


def render_degrees(variance: pd.Series, held_out_r2: pd.Series) -> str:
    columns = [
        html.TableColumn("degree", variance.index.tolist(), "left"),
        html.TableColumn("variance", [f"{fraction:.1%}" for fraction in variance]),
    ]
    if held_out_r2.notna().any():
        columns.append(html.TableColumn("held-out R² up to it", [f"{x:.3f}" for x in held_out_r2]))
    return html.render_table(columns, len(variance))


def render_fractions(fractions: pd.Series, max_rows: int) -> str:
    columns = [
        html.TableColumn(fractions.index.name, fractions.index[:max_rows].tolist(), "left"),
        html.TableColumn(fractions.name, [f"{value:.1%}" for value in fractions.iloc[:max_rows]]),
    ]
    return html.render_table(columns, len(fractions))


def bin_points(latent: Array, measured: Array) -> pd.DataFrame:
    """Return the non-empty bins of a 2-D histogram, whose size does not grow with the rows."""
    counts, *edges = np.histogram2d(latent, measured, _HISTOGRAM_BINS)
    bins = np.nonzero(counts)
    x, y = ((axis[:-1] + axis[1:])[index] / 2 for axis, index in zip(edges, bins, strict=True))
    return pd.DataFrame({"latent": x, "measured": y, "rows": counts[bins].astype(int)})


@dataclass(frozen=True)
class VarianceSummary:
    """The parts of a spectrum that need the training rows. A model saved without them stores it."""

    variance: Array  # by degree, from 1
    influence: Array  # by column of the coding
    held_out_r2: Array | None = None  # by degree, from 1
    errors: Array | None = None  # the standard errors of the coefficients


def summarize_variance(fit: Fit, alpha: float | None, validate: bool) -> VarianceSummary:
    """The fits of lower degrees use `alpha`, or choose their own if it is None."""
    variance, influence, scores, converged = fit.regression.decompose_variance(
        fit.solution, alpha, validate and fit.max_terms is None
    )
    check_convergence(converged)
    if validate and variance and fit.max_terms is not None:
        scores = _cross_validate_selection(fit, len(variance))
    held_out_r2 = np.array(scores, float) if validate else None
    return VarianceSummary(np.array(variance, float), np.array(influence, float), held_out_r2)


def _cross_validate_selection(fit: Fit, max_degree: int) -> list[float]:
    """Select the terms again in each fold, since selection on all rows would bias the scores."""
    training, alpha, link = fit.training, fit.solution.alpha, fit.solution.link
    if training is None or len(training.rows) < FOLD_COUNT:
        return [np.nan] * max_degree

    def predict(train: Array, test: Array) -> Array:
        selected = replace(fit, training=training.take(train)).select_terms()
        fits = (selected.limit_degree(d + 1).solve(alpha, link) for d in range(max_degree))
        rows = training.rows.take(test)
        return np.stack([f.solution.apply_link(f.predict_latent(rows)) for f in fits], axis=1)

    min_rows = 1 if fit.is_selection_slow else np.inf
    rows, values = predict_out_of_fold(predict, np.zeros(len(training.rows)), fit.groups, min_rows)
    return [*map(training.take(rows).compute_r2, values.swapaxes(0, 1))]


def compute_spectrum(
    fit: Fit,
    summary: VarianceSummary,
    classes: Array | None,
    reference: Any,
    top: int | None,
    reference_value: float | None,
) -> Spectrum:
    """Build the spectrum of a least-squares fit, with its standard errors and its link."""
    training, relative = fit.training, None
    if reference is not None:
        if training is None:
            raise make_missing_rows_error("a spectrum with a reference")
        relative = ReferenceCoding(fit.coding, reference, training.conserved)
    if reference_value is not None:
        if relative is None or training is None or classes is not None:
            raise ValueError(
                "reference_value needs a reference, and a numeric target"
                f"; got reference_value={reference_value!r:.60}, reference={reference!r:.60} and "
                f"a target of {'numbers' if classes is None else 'classes'}"
            )
        value = check_real("reference_value", reference_value, -1e100, 1e100)
        fit = replace(fit, training=training.add_anchor(relative.row, value))
        fit.solve(fit.solution.alpha, fit.solution.link)

    def compute_errors(combinations: csr_array) -> Array | None:
        if training is None:
            return None if summary.errors is None else combinations @ summary.errors
        has_indicators = any(column.kind == "indicators" for column in fit.coding.columns)
        entries = combinations.indptr, combinations.indices, combinations.data
        assumes_min_norm = relative is None and has_indicators
        return fit.regression.compute_combination_errors(fit.solution, *entries, assumes_min_norm)

    values, is_anchored = {"coefficient": fit.compute_coefficients()}, reference_value is not None
    spectrum = tabulate_terms(
        replace(fit, training=training, explicit_terms=fit.terms),
        values,
        summary,
        classes,
        relative,
        top,
        compute_errors,
        is_anchored,
    )
    if (limits := fit.solution.limits) is None:
        if is_anchored:  # the anchored fit is only approximately equal to it
            spectrum.terms.loc[spectrum.terms["degree"] == 0, "coefficient"] = reference_value
        return spectrum
    note = (
        "The coefficients are on the latent scale of a sigmoid, which runs from "
        f"{limits[0]:.4g} to {limits[1]:.4g}."
    )
    points = None
    if training is not None:
        latent = fit.regression.compute_latent_values(fit.solution)[: len(training.rows), 0]
        points = bin_points(latent, training.targets[:, 0])
    return replace(spectrum, notes=[note, *spectrum.notes], limits=limits, points=points)


def _find_undetermined_degree(distances: Array, degree: int) -> int:
    """Return the highest degree whose effects depend on the unmeasured reference, or -1.

    If the rows have only d distinct distances from it, a polynomial of degree d in the distance is
    0 in all rows and 1 in the reference. Any multiple of it can be added to the fit.
    """
    distinct_count = len(np.unique(distances))
    return distinct_count if distinct_count <= degree else -1


def tabulate_terms(
    fit: Fit,
    values: dict[str, Array],
    summary: VarianceSummary,
    classes: Array | None,
    relative: ReferenceCoding | None,
    top: int | None,
    compute_errors: Callable[[csr_array], Array | None] = lambda combinations: None,
    is_anchored: bool = False,
) -> Spectrum:
    """Build a spectrum from `values`, which has a matrix by term and target for each header.

    `compute_errors` gives the standard errors of linear combinations of the coefficients.
    `is_anchored` says that the fit passes through a known value at the reference.
    """
    top = None if top is None else check_integer("top", top, 1)
    coding, terms, combinations = fit.coding, fit.terms, eye_array(len(fit.terms), format="csr")
    factors, names = list_factors(coding), list_factor_names(coding, coding.names)
    notes, undetermined_degree = [], -1
    if relative is not None and fit.training is not None:
        factors, names, rows = relative.factors, relative.names, fit.training.rows
        terms, entries = _core.substitute_variables(terms, relative.expansions, fit.budget, 1)
        combinations = csr_array(entries, (len(terms), len(fit.terms)))
        # The fit is uninformative about changes that never occur together.
        support = relative.count_support(coding, rows, terms, fit.threads)
        observed = np.flatnonzero(support)
        terms, support, combinations = terms[observed], support[observed], combinations[observed]
        values = {"coefficient": combinations @ values["coefficient"]}
        distances = (rows.levels != relative.row.levels).sum(axis=1)
        support[get_degrees(terms) == 0] = np.count_nonzero(distances == 0)
        if distances.all() and not is_anchored:
            undetermined_degree = _find_undetermined_degree(distances, len(summary.variance))
            is_predicted = undetermined_degree < 0
            notes.append(_PREDICTED_REFERENCE_NOTE if is_predicted else _UNKNOWN_REFERENCE_NOTE)

    order = np.argsort(-np.abs(values["coefficient"]).max(axis=1), kind="stable")[:top]
    fit.budget.require_terms(len(order), terms.shape[1], 12, "pass top=")
    pairs = [(factor, None) if isinstance(factor, int) else factor for factor in factors]
    monomials = [[pairs[v] for v in term if v >= 0] for term in terms[order].tolist()]
    table: dict[str, Any] = {
        "term": format_terms(terms[order], names),
        "columns": [tuple(coding.names[position] for position, _ in m) for m in monomials],
        "levels": [tuple(level for _, level in m) for m in monomials],
        "degree": get_degrees(terms[order]),
    }
    if relative is not None:
        table["rows"] = support[order]
    values = {header: matrix[order] for header, matrix in values.items()}
    if (errors := compute_errors(combinations[order])) is not None:
        values["std_error"] = errors
    suffixes = [f"[{c}]" for c in classes] if classes is not None and len(classes) > 2 else [""]
    for header, matrix in values.items():
        matrix[table["degree"] <= undetermined_degree] = np.nan
        table |= {
            header + suffix: column for suffix, column in zip(suffixes, matrix.T, strict=True)
        }
    degrees = pd.RangeIndex(1, len(summary.variance) + 1, name="degree")
    column_names = [coding.names[column.position] for column in coding.columns]
    columns = pd.Index(column_names, name="column", tupleize_cols=False)
    influence = pd.Series(summary.influence, columns, name="influence")
    return Spectrum(
        pd.DataFrame(table),
        pd.Series(summary.variance, degrees, name="variance"),
        influence.sort_values(ascending=False, kind="stable"),
        pd.Series(summary.held_out_r2, degrees, float, name="held_out_r2"),
        notes,
    )
