"""The report on a sum of tables."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn import metrics
from sklearn.base import clone, is_classifier
from sklearn.model_selection import GroupKFold
from sklearn.utils import _safe_indexing

from juntas._data.table import as_array
from juntas._models.sum.estimators import JuntaSum
from juntas._models.sum.terms import format_cells, format_title
from juntas._utils import Array
from juntas._utils.html import render_element, render_list, render_table
from juntas.plot._canvas import render_plot
from juntas.plot._tables import draw_calibration, draw_table

_MAX_PLOTS, _MAX_CELLS, _FOLD_COUNT = 20, 300, 5


def _predict_held_out(model: Any, X: Any, y: Array, arguments: dict[str, Array]) -> Array:
    """Return out-of-fold predictions, with a column for each class or one for the mean."""
    predictions = np.zeros((len(y), len(getattr(model, "classes_", [0]))))
    groups = arguments.get("groups", np.arange(len(y)))
    for train, test in GroupKFold(_FOLD_COUNT, shuffle=True, random_state=0).split(y, y, groups):
        training = {name: values[train] for name, values in arguments.items()}
        fitted = clone(model).fit(_safe_indexing(X, train), y[train], **training)
        rows = _safe_indexing(X, test)
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # of unseen labels
            if is_classifier(model):
                columns = np.flatnonzero(np.isin(model.classes_, fitted.classes_))
                predictions[np.ix_(test, columns)] = fitted.predict_proba(rows)
            else:
                offset = arguments["offset"][test] if "offset" in arguments else None
                predictions[test, 0] = fitted.predict(rows, offset=offset)
    return predictions


def _render_validation(model: Any, X: Any, y: Array, arguments: dict[str, Array]) -> Iterator[str]:
    yield render_element("h2", "Cross-validated score and calibration")
    try:
        predictions = _predict_held_out(model, X, y, arguments)
    except ValueError as error:  # for example, a fold has only one class
        yield render_element("p", f"Cross-validation failed: {error}")
        return
    weights = np.ones(len(y)) * arguments.get("sample_weight", 1) * arguments.get("frequencies", 1)
    if is_classifier(model):
        indicators = y[:, None] == model.classes_
        loss = metrics.log_loss(indicators, predictions, sample_weight=weights)
        auc = metrics.roc_auc_score(indicators, predictions, sample_weight=weights)
        score = f"the log-loss is {loss:.4g} and the AUC is {auc:.3f}"
        first = int(len(model.classes_) == 2)  # three or more classes are pooled
        observed, predictions = indicators[:, first:], predictions[:, first:]
    else:
        power, observed = model._get_tweedie_power(), y[:, None].astype(float)
        d2 = metrics.d2_tweedie_score(y, predictions[:, 0], sample_weight=weights, power=power)
        score = f"{'the fraction of deviance explained' if power else 'R²'} is {d2:.3f}"
    yield render_element("p", f"In {_FOLD_COUNT}-fold cross-validation of the whole fit, {score}.")
    caption = "Mean observed and predicted values of held-out rows, by decile of the prediction."
    weights = weights.repeat(observed.shape[1])
    yield render_plot(caption, draw_calibration, predictions.ravel(), observed.ravel(), weights)


def render_sum(model: JuntaSum, X: Any, y: Any, notes: list[str], **options: Any) -> Iterator[str]:
    tables = model.tables_
    style = "verdict found" if tables else "verdict"
    yield render_element("p", model._format_summary(), class_=style)
    yield render_list([*notes, *model.notes_])
    if not tables:
        return
    if X is not None and y is not None:
        options.pop("class_weight", None)  # a parameter of the model
        arguments = {name: as_array(value) for name, value in options.items() if value is not None}
        yield from _render_validation(model, X, as_array(y).ravel(), arguments)
    yield render_element("h2", "The tables")
    yield render_element("p", "Importance is the mean absolute effect, as a fraction of the total.")
    yield render_table(model._format_overview(), len(tables))
    if len(tables) > _MAX_PLOTS:
        yield render_element("p", f"The first {_MAX_PLOTS} are shown below.")
    for index, (names, cells) in enumerate(zip(model.names_, tables[:_MAX_PLOTS], strict=False)):
        yield render_element("h2", format_title(names))
        caption = (
            "This column's effect relative to the average row, with two standard errors."
            if len(names) == 1
            else "The joint effect of these columns, in addition to their other tables."
        )
        yield render_plot(caption, draw_table, model, index)
        listing = render_table(format_cells(cells[:_MAX_CELLS]), len(cells))
        yield f"<details>{render_element('summary', 'The cells as a table')}{listing}</details>"
