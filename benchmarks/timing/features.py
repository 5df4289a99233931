"""Timings of the remaining features on a small and a large table. They have no targets."""

from collections.abc import Callable, Iterator
from functools import partial
from io import BytesIO
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import juntas
from timing import data
from timing.measurement import Measurement, record_ratio, record_timing
from timing.regression import make_reference_pipeline
from timing.trial import Benchmark, Shape, Trial
from timing.usage import Timer, time_call

_TEXT_COLUMNS = 200
_PEER_FIT_ROWS = 100  # the time of its predict does not depend on them


def _record_timings(shape: Shape, trial: Trial, timers: dict[str, Timer]) -> Iterator[Measurement]:
    for label, usage in zip(timers, trial.run_interleaved(*timers.values()), strict=True):
        yield record_timing(label, shape, usage)


def _fit_junta(shape: Shape, trial: Trial) -> tuple[Any, data.Int8Array, data.Int8Array]:
    X = data.make_levels(shape, trial.rng, 3)
    y = data.make_parity_labels(X, shape.k, 0.1, trial.rng)
    return juntas.JuntaClassifier(shape.k, "error", n_jobs=1).fit(X, y), X, y


def _fit_polynomial(shape: Shape, trial: Trial, **options: Any) -> tuple[Any, Any, Any]:
    X, y = data.make_polynomial(shape, trial.rng)
    return juntas.LowDegreeRegressor(shape.k, n_jobs=1, **options).fit(X, y), X, y


def measure_encoding(shape: Shape, trial: Trial) -> Iterator[Measurement]:
    """With k=1, encoding dominates the time of a search."""
    X, y = data.make_genotypes(shape, trial.rng), data.make_labels(shape, trial.rng)
    for name, convert in data.LAYOUTS.items():
        usage, reference = trial.run_interleaved(
            *(data.time_search(table, y, shape.k) for table in (convert(X), X))
        )
        yield record_ratio(name, shape, usage, "row-major int8", reference)
    text = pd.DataFrame(np.array(["AA", "AG", "GG"])[X[:, :_TEXT_COLUMNS]]).add_prefix("rs")
    usage, reference = trial.run_interleaved(
        *(data.time_search(table, y, 1) for table in (text, X[:, :_TEXT_COLUMNS]))
    )
    yield record_ratio(
        "text", shape._replace(column_count=text.shape[1]), usage, "row-major int8", reference
    )


def measure_numeric_target(shape: Shape, trial: Trial) -> Iterator[Measurement]:
    X, y = data.make_levels(shape, trial.rng, 3), trial.rng.normal(size=shape.row_count)
    fit = time_call(juntas.JuntaRegressor(shape.k, n_jobs=1).fit, X, y)
    return _record_timings(
        shape, trial, {"search": data.time_search(X, y, shape.k), "JuntaRegressor.fit": fit}
    )


def measure_classifier(shape: Shape, trial: Trial) -> Iterator[Measurement]:
    model, X, y = _fit_junta(shape, trial)
    fit, search = trial.run_interleaved(
        time_call(model.fit, X, y), data.time_search(X, y, shape.k, "error")
    )
    yield record_ratio("JuntaClassifier.fit", shape, fit, "search", search)
    yield from _record_timings(shape, trial, {"predict": time_call(model.predict, X)})


def measure_variants(shape: Shape, trial: Trial) -> Iterator[Measurement]:
    """Time double mutants of a protein, given as lists of mutations."""
    rng, letters = trial.rng, "CDEFGHIKLMNPQRSTVWY"
    first = rng.integers(shape.column_count, size=shape.row_count)
    sites = np.c_[
        first, (first + rng.integers(1, shape.column_count, shape.row_count)) % shape.column_count
    ]
    new = rng.integers(len(letters), size=sites.shape)
    lists = [
        ":".join(f"A{site + 1}{letters[letter]}" for site, letter in zip(*row, strict=True))
        for row in zip(sites, new, strict=True)
    ]
    effects = rng.normal(size=(shape.column_count, len(letters)))
    y = np.tanh(effects[sites, new].sum(axis=1)) + rng.normal(0, 0.1, shape.row_count)
    splitter, model = juntas.SequenceSplitter(), juntas.LowDegreeRegressor(shape.k, n_jobs=1)
    X = splitter.fit_transform(lists)
    timers = {
        "SequenceSplitter": time_call(splitter.fit_transform, lists),
        "fit": time_call(model.fit, X, y),
        "spectrum": time_call(model.spectrum),
        "spectrum from the wild type": time_call(model.spectrum, splitter.reference_),
    }
    return _record_timings(shape, trial, timers)


def measure_basis(shape: Shape, trial: Trial) -> Iterator[Measurement]:
    X, _ = data.make_polynomial(shape, trial.rng)
    model = juntas.FourierBasis(shape.k, n_jobs=1)
    timers = {
        "FourierBasis.fit": time_call(model.fit, X),
        "transform": time_call(model.transform, X),
    }
    return _record_timings(shape, trial, timers)


def measure_polynomial_predict(shape: Shape, trial: Trial) -> Iterator[Measurement]:
    model, X, y = _fit_polynomial(shape, trial)
    peer = make_reference_pipeline(shape, 1.0).fit(X[:_PEER_FIT_ROWS], y[:_PEER_FIT_ROWS])
    for label, rows in ("predict one row", X[:1]), ("predict", X):
        usage, reference = trial.run_interleaved(
            time_call(model.predict, rows), time_call(peer.predict, rows)
        )
        yield record_ratio(label, shape, usage, "PolynomialFeatures and Ridge", reference)
    yield from _record_timings(shape, trial, {"spectrum": time_call(model.spectrum)})


def measure_max_terms(shape: Shape, trial: Trial) -> Iterator[Measurement]:
    X, y = data.make_polynomial(shape, trial.rng)
    models = (juntas.LowDegreeRegressor(shape.k, max_terms=limit, n_jobs=1) for limit in (30, None))
    usage, reference = trial.run_interleaved(*(time_call(model.fit, X, y) for model in models))
    yield record_ratio("fit, max_terms=30", shape, usage, "fit with every term", reference)


def measure_rules(shape: Shape, trial: Trial) -> Iterator[Measurement]:
    model, _, _ = _fit_junta(shape, trial)
    return _record_timings(
        shape, trial, {f"rules() of {len(model.table_):,} cells": time_call(model.rules)}
    )


def measure_save_and_load(
    fit_model: Callable[..., Any], shape: Shape, trial: Trial
) -> Iterator[Measurement]:
    model, X, y = fit_model(shape, trial)
    path = trial.directory / "model.json"
    save, load, fit = trial.run_interleaved(
        time_call(model.save, path), time_call(juntas.load, path), time_call(model.fit, X, y)
    )
    yield record_ratio("save", shape, save, "fit", fit)
    yield record_ratio("load", shape, load, "fit", fit)


def measure_report(shape: Shape, trial: Trial) -> Iterator[Measurement]:
    model, X, y = _fit_junta(shape, trial)
    timer = time_call(juntas.report, model, X, y, trial.directory / "report.html")
    return _record_timings(shape, trial, {"report": timer})


def _render_png(name: str, subject: Any) -> None:
    figure = getattr(juntas.plot, name)(subject).figure
    figure.savefig(BytesIO(), format="png")
    plt.close(figure)


def measure_plots(shape: Shape, trial: Trial) -> Iterator[Measurement]:
    model, X, y = _fit_junta(shape, trial)
    result = juntas.search(X, y, shape.k, top=15, n_jobs=1, progress=False)
    subjects = {"cells": model, "errors": model, "scores": result, "network": result}
    subjects["spectrum"] = _fit_polynomial(shape._replace(k=2), trial)[0]
    timers = {
        f"plot.{name}, to PNG": time_call(_render_png, name, subject)
        for name, subject in subjects.items()
    }
    return _record_timings(shape, trial, timers)


Feature = Callable[[Shape, Trial], Iterator[Measurement]]
_SMALL = Shape(1_000, 20, 2)
# Each feature's benchmark, and its large shape.
FEATURES: dict[str, tuple[Feature, Shape]] = {
    "encoding": (measure_encoding, Shape(10_000, 5_000, 1)),
    "float-target": (measure_numeric_target, Shape(10_000_000, 6, 2)),
    "classes": (measure_classifier, Shape(10_000_000, 6, 2)),
    "variants": (measure_variants, Shape(40_000, 900, 1)),
    "basis": (measure_basis, Shape(20_000, 40, 2)),
    "polynomial": (measure_polynomial_predict, Shape(50_000, 64, 2)),
    "max-terms": (measure_max_terms, Shape(20_000, 30, 3)),
    "rules": (measure_rules, Shape(100_000, 10, 9)),
    "saving-junta": (partial(measure_save_and_load, _fit_junta), Shape(100_000, 10, 9)),
    "saving-polynomial": (partial(measure_save_and_load, _fit_polynomial), Shape(20_000, 64, 2)),
    "report": (measure_report, Shape(100_000, 50, 4)),
    "plots": (measure_plots, Shape(100_000, 50, 4)),
}


def run_case(feature: Feature, nominal: Shape, trial: Trial) -> Iterator[Measurement]:
    return feature(trial.scale_rows(nominal), trial)


BENCHMARKS: dict[str, Benchmark] = {
    f"{name}-{size}": partial(run_case, feature, shape)
    for name, (feature, large) in FEATURES.items()
    for size, shape in (("small", _SMALL), ("large", large))
}
