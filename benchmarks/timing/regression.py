"""LowDegreeRegressor.fit relative to PolynomialFeatures with Ridge or RidgeCV."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

import juntas
from timing import data
from timing.measurement import Measurement, record_ratio, record_timing
from timing.trial import Benchmark, Shape, Trial
from timing.usage import time_call


class Case(NamedTuple):
    shape: Shape
    alpha: float | str
    min_speedup: float
    max_memory_ratio: float | None = None


CASES = {
    "ridge-degree2": Case(Shape(20_000, 64, 2), 1.0, 12),
    "ridge-degree3": Case(Shape(20_000, 30, 3), 1.0, 8),
    "ridge-long": Case(Shape(200_000, 64, 2), 1.0, 30, max_memory_ratio=0.1),
    "auto-degree2": Case(Shape(20_000, 64, 2), "auto", 5),
    "auto-degree3": Case(Shape(20_000, 30, 3), "auto", 5),
}
# RidgeCV takes minutes on all the rows. Its time is not linear in them, so it is not scaled up.
_RIDGE_CV_ROW_FRACTION = 0.2


def make_reference_pipeline(shape: Shape, alpha: float | str) -> Any:
    alphas = shape.row_count * 10 ** np.arange(-6, 2.25, 0.5)
    terms = PolynomialFeatures(shape.k, interaction_only=True, include_bias=False)
    return make_pipeline(terms, RidgeCV(alphas) if alpha == "auto" else Ridge(alpha))


def run_case(case: Case, trial: Trial) -> Iterator[Measurement]:
    shape, label = trial.scale_rows(case.shape), f"fit, alpha={case.alpha}"
    X, y = data.make_polynomial(shape, trial.rng)
    model = juntas.LowDegreeRegressor(shape.k, alpha=case.alpha, n_jobs=1)
    if trial.peers == "none":
        yield record_timing(label, shape, *trial.run_interleaved(time_call(model.fit, X, y)))
        return

    uses_all_rows = case.alpha != "auto" or trial.peers == "full"
    rows = shape.row_count if uses_all_rows else round(_RIDGE_CV_ROW_FRACTION * shape.row_count)
    peer = make_reference_pipeline(shape, case.alpha)
    usage, reference = trial.run_interleaved(
        time_call(model.fit, X, y), time_call(peer.fit, X[:rows], y[:rows])
    )
    name = type(peer[-1]).__name__
    reference_name = name if uses_all_rows else f"{name} on only {rows:,} rows, not scaled up"
    yield record_ratio(label, shape, usage, reference_name, reference, min_speedup=case.min_speedup)
    if uses_all_rows and usage.peak_megabytes and reference.peak_megabytes:
        fraction = usage.peak_megabytes / reference.peak_megabytes
        reference_name = f"{name}, {reference.peak_megabytes:,.0f} MB"
        yield Measurement(
            "memory",
            str(shape),
            fraction,
            "x",
            max_value=case.max_memory_ratio,
            reference_name=reference_name,
        )
    if case.alpha != "auto":
        new = 2.0 * data.make_levels(shape._replace(row_count=500), trial.rng) - 1
        difference = float(np.abs(model.predict(new) - peer.predict(new)).max())
        yield Measurement(
            "predictions differ by", str(shape), difference, max_value=1e-8, reference_name=name
        )


BENCHMARKS: dict[str, Benchmark] = {name: partial(run_case, case) for name, case in CASES.items()}
