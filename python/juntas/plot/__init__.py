"""Plots of results and models. They need matplotlib, which the extra ``plot`` installs.

Each function draws on `ax`, or on a new pyplot figure of a suitable size, and returns the axes.
"""

from collections.abc import Sequence
from typing import Any

from juntas._interactions.exposure import ExposureResult
from juntas._interactions.result import InteractionResult
from juntas._models.polynomial.spectrum import bin_points
from juntas._models.polynomial.training import read_numeric_target
from juntas._models.sum.estimators import JuntaSum
from juntas._utils.validation import check_integer
from juntas.plot import _inputs
from juntas.plot._canvas import Canvas
from juntas.plot._cells import draw_cells
from juntas.plot._interactions import draw_cell_means, draw_manhattan, draw_pairs, draw_qq
from juntas.plot._search import (
    draw_ablation,
    draw_result_network,
    draw_scores,
    draw_search_errors,
    draw_spectrum_network,
)
from juntas.plot._spectrum import draw_link, draw_spectrum
from juntas.plot._tables import draw_table, draw_waterfall

__all__ = [
    "cells",
    "errors",
    "link",
    "manhattan",
    "network",
    "pairs",
    "qq",
    "scores",
    "spectrum",
    "table",
    "waterfall",
]


def cells(subject: Any, X: Any = None, y: Any = None, *, ax: Any = None, **options: Any) -> Any:
    """Plot the best subset's cells as an MDR grid of class counts or target means.

    An InteractionResult gives an interaction plot, whose lines are parallel for additive effects.

    Parameters
    ----------
    subject : SearchResult, InteractionResult or fitted junta estimator
    X, y : optional
        The data that was searched. Not needed for a classifier or a regressor.
    ax : Axes, optional
    sample_weight, frequencies, class_weight : optional
        As passed to the search. ValueError is raised if the cells do not reproduce its score.
    """
    if isinstance(subject, InteractionResult):
        return draw_cell_means(Canvas(ax), subject)
    return draw_cells(Canvas(ax), _inputs.get_predictor(subject, X, y, options))


def scores(subject: Any, *, top: int = 15, ax: Any = None) -> Any:
    """Plot the evidence for the `top` subsets of a search, and the significance threshold."""
    return draw_scores(Canvas(ax), _inputs.get_search_result(subject), check_integer("top", top, 1))


def errors(subject: Any, X: Any = None, y: Any = None, *, ax: Any = None, **options: Any) -> Any:
    """Plot the training error against k, without running a search.

    Given a list of results or estimators, it shows the best subset of each. Given one, with the
    arguments of :func:`cells`, it removes the columns of the best subset one at a time.
    """
    if isinstance(subject, Sequence):
        return draw_search_errors(Canvas(ax), [_inputs.get_search_result(item) for item in subject])
    return draw_ablation(Canvas(ax), _inputs.get_predictor(subject, X, y, options))


def link(subject: Any, X: Any = None, y: Any = None, *, ax: Any = None) -> Any:
    """Plot measured against latent values, with the link function.

    It shows `X` and `y` under a LowDegreeRegressor. Without them it shows the training rows of one
    that has a sigmoid link, or of its Spectrum.
    """
    if X is not None and hasattr(subject, "predict_latent"):
        latent = subject.predict_latent(X)
        limits = (subject.floor_, subject.ceiling_) if subject.link_ == "sigmoid" else None
        return draw_link(
            Canvas(ax), bin_points(latent, read_numeric_target(y, len(latent))), limits
        )
    summary = _inputs.get_spectrum(subject)
    if summary.points is None:
        raise ValueError(
            "subject must have a sigmoid link, or be a LowDegreeRegressor with X and y"
            f"; got a {type(subject).__name__}"
        )
    return draw_link(Canvas(ax), summary.points, summary.limits)


def network(subject: Any, *, top: int = 15, ax: Any = None) -> Any:
    """Plot a graph of the columns in the `top` subsets of a search, or terms of a spectrum."""
    top = check_integer("top", top, 1)
    if _inputs.is_polynomial(subject):
        return draw_spectrum_network(Canvas(ax), _inputs.get_spectrum(subject), top)
    return draw_result_network(Canvas(ax), _inputs.get_search_result(subject), top)


def spectrum(subject: Any, *, top: int = 20, ax: Any = None) -> Any:
    """Plot the `top` terms of a Spectrum or a polynomial model, and the variance by degree."""
    return draw_spectrum(Canvas(ax), _inputs.get_spectrum(subject), check_integer("top", top, 1))


def qq(result: InteractionResult, *, ax: Any = None) -> Any:
    """Draw a Q-Q plot of the p-values of a random sample of subsets, with the inflation factor."""
    _inputs.check_type(result, InteractionResult, "an InteractionResult")
    return draw_qq(Canvas(ax), result)


def pairs(result: InteractionResult, *, top: int = 1000, ax: Any = None) -> Any:
    """Plot the positions of the `top` interactions, by chromosome if that is known."""
    _inputs.check_type(result, InteractionResult, "an InteractionResult")
    return draw_pairs(Canvas(ax), result, check_integer("top", top, 1))


def manhattan(result: ExposureResult, *, ax: Any = None) -> Any:
    """Draw a Manhattan plot of each column's interaction with an exposure, in column order."""
    _inputs.check_type(result, ExposureResult, "an ExposureResult")
    return draw_manhattan(Canvas(ax), result)


def table(model: Any, index: int = 0, *, label: Any = None, ax: Any = None) -> Any:
    """Plot one table of a fitted sum: a curve or bars for one column, and heat maps for more.

    Parameters
    ----------
    model : JuntaSumClassifier or JuntaSumRegressor
    index : int
        The table's index in ``subsets_``.
    label : optional
        The class to plot, if there are three or more. By default, those with the largest effects.
    ax : Axes, optional
    """
    _inputs.check_type(model, JuntaSum, "a JuntaSumClassifier or a JuntaSumRegressor")
    if not model.subsets_:
        raise ValueError("the model is a constant, and has no table to draw")
    index = check_integer("index", index, 0, len(model.subsets_) - 1)
    return draw_table(Canvas(ax), model, index, _find_output(model, label))


def waterfall(
    model: Any, X: Any, row: int = 0, *, top: int = 12, label: Any = None, ax: Any = None
) -> Any:
    """Plot how the tables of a sum add up for the row of `X` at the position `row`.

    The `top` largest contributions each get a bar. With three or more classes, `label` selects one,
    and the default is the predicted class.
    """
    _inputs.check_type(model, JuntaSum, "a JuntaSumClassifier or a JuntaSumRegressor")
    explanation = model.explain(X).iloc[check_integer("row", row, 0, len(X) - 1)]
    output = _find_output(model, label)
    return draw_waterfall(Canvas(ax), model, explanation, check_integer("top", top, 1), output)


def _find_output(model: JuntaSum, label: Any) -> int | None:
    classes = list(getattr(model, "classes_", []))
    if label is not None and (len(classes) < 3 or label not in classes):
        raise ValueError(f"label must be one of three or more classes, not {label!r}")
    return None if label is None else classes.index(label)
