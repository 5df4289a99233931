"""Draws the figures of docs/papers.md. Every error is exact: a sum over all 2^d rows."""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter
from sklearn.preprocessing import PolynomialFeatures
from threadpoolctl import threadpool_limits

import juntas
from juntas import baselines, datasets, theory

COLUMN_COUNT, K, NOISE = 10, 3, 0.1
DISTRIBUTIONS = ["uniform", "product", "markov", "mixture"]
# Smaller excess errors, including zero, are clipped to this for the log scale.
MIN_PLOTTED_ERROR = 1e-4
# A learner is not timed on larger problems once it has taken this long.
TIMEOUT_SECONDS = 1.0


def make_basis_classifier(k: int) -> Any:
    """Return the learner of Theorem 5, on the products of up to `k` 0/1 columns."""
    products = PolynomialFeatures(k, interaction_only=True)
    return juntas.BasisClassifier(lambda X: products.fit_transform(X > 0))


LEARNERS: dict[str, tuple[Callable[[int], Any], str]] = {
    "JuntaClassifier": (partial(juntas.JuntaClassifier, criterion="error", n_jobs=1), "o-"),
    "FourierClassifier": (partial(juntas.FourierClassifier, n_jobs=1), "x--"),
    "NaiveERM": (baselines.NaiveERM, "+:"),
    "LowDegreeClassifier": (partial(juntas.LowDegreeClassifier, n_jobs=1), "s-"),
    "LowDegreeClassifier, alpha=0": (partial(juntas.LowDegreeClassifier, alpha=0, n_jobs=1), "D-"),
    "BasisClassifier": (make_basis_classifier, "x--"),
    "L1Polynomial": (baselines.L1Polynomial, "^-"),
    "UniformLowDegree": (baselines.UniformLowDegree, "v-"),
    "ProductLowDegree": (baselines.ProductLowDegree, "<-"),
    "RandomisedRounding": (partial(baselines.RandomisedRounding, random_state=0), ">-"),
}


def create_subplots(count: int, **shared: bool) -> tuple[Figure, Any]:
    return plt.subplots(1, count, figsize=(12, 4.6), layout="constrained", **shared)


def add_legend(figure: Figure) -> Figure:
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    for axes in figure.axes:
        axes.grid(alpha=0.25)
        axes.xaxis.set_minor_formatter(NullFormatter())
    return figure


def draw_excess_error(trials: int) -> Figure:
    sizes, terms = [32, 64, 128, 256, 512, 1024, 2048, 4096], len(list_monomials(COLUMN_COUNT, K))
    figure, all_axes = create_subplots(len(DISTRIBUTIONS), sharey=True)
    for axes, distribution in zip(all_axes, DISTRIBUTIONS, strict=True):
        problems = [
            datasets.make_junta(sizes[-1], COLUMN_COUNT, K, NOISE, distribution, random_state=trial)
            for trial in range(trials)
        ]
        for name, (make, style) in LEARNERS.items():
            errors = [
                np.mean([p.error(make(K).fit(p.X[:n], p.y[:n]).predict) for p in problems])
                for n in sizes
            ]
            axes.loglog(
                sizes,
                np.maximum(np.array(errors) - NOISE, MIN_PLOTTED_ERROR),
                style,
                ms=4,
                label=name,
            )
        junta = [theory.junta_bound(n, COLUMN_COUNT, K) for n in sizes]
        axes.loglog(sizes, junta, "k--", label="Theorem 1: juntas, 95% bound")
        polynomial = [theory.low_degree_bound(n, terms, NOISE) - NOISE for n in sizes]
        axes.loglog(sizes, polynomial, "k:", label="Theorem 4: alpha=0, bound on the mean")
        axes.set(title=distribution, xlabel="rows")
    all_axes[0].set_ylabel(f"mean excess error (at least {MIN_PLOTTED_ERROR:g})")
    return add_legend(figure)


def list_monomials(columns: int, degree: int) -> list[tuple[int, ...]]:
    return juntas.FourierBasis(degree).fit(datasets.cube(columns)).monomials_


def time_fit(make: Callable[[int], Any], rows: int, columns: int, k: int) -> float:
    """Return the minimum of three fit times, or infinity if the learner rejects the size."""
    data, best = datasets.make_parity(rows, columns, k, NOISE, random_state=0), np.inf
    for _ in range(3):
        start = time.perf_counter()
        try:
            make(k).fit(data.X, data.y)
        except ValueError:
            break
        best = min(best, time.perf_counter() - start)
        if best > TIMEOUT_SECONDS:
            break
    return best


def draw_fit_time(_: int) -> Figure:
    defaults = {"rows": 1000, "columns": 12, "k": 2}
    sweeps = {
        "rows": [250, 1000, 4000, 16_000, 64_000, 256_000],
        "columns": [6, 12, 24, 48, 96, 192],
        "k": [1, 2, 3, 4, 5, 6],
    }
    figure, all_axes = create_subplots(len(sweeps), sharey=True)
    for axes, (varied, values) in zip(all_axes, sweeps.items(), strict=True):
        for name, (make, style) in LEARNERS.items():
            seconds: list[float] = []
            for value in values:
                if not seconds or seconds[-1] < TIMEOUT_SECONDS:
                    seconds.append(time_fit(make, **defaults | {varied: value}))
            axes.semilogy(values[: len(seconds)], seconds, style, ms=4, label=name)
        fixed = ", ".join(
            f"{name} = {value:,}" for name, value in defaults.items() if name != varied
        )
        axes.set(title=fixed, xlabel=varied, xscale="linear" if varied == "k" else "log")
        axes.set_xticks(values, [f"{value:,}" for value in values])
    all_axes[0].set_ylabel("seconds to fit, one thread")
    return add_legend(figure)


def draw_gfaa_error(trials: int) -> Figure:
    """Lower the minimum eigenvalue by raising the correlation of adjacent columns."""
    columns, rows = 8, 4000
    points, monomials = datasets.cube(columns), list_monomials(columns, 2)
    values = np.column_stack([points[:, monomial].prod(axis=1) for monomial in monomials])
    eigenvalues, curves = [], []
    for stay in [0.5, 0.6, 0.7, 0.8, 0.87, 0.92, 0.95, 0.97, 0.985]:
        distribution = datasets.Distribution.markov(columns, stay)
        probabilities = distribution.probability(points)
        eigenvalues.append(theory.min_eigenvalue(points, probabilities, monomials))
        differences = []
        for trial in range(5 * trials):
            data = datasets.make_polynomial(1, columns, 2, 5, NOISE, distribution, trial)
            means, sqrt_weights = (1 - 2 * NOISE) * data.truth(points), np.sqrt(probabilities)
            best = np.linalg.lstsq(sqrt_weights[:, None] * values, sqrt_weights * means)[0]
            sizes = [(rows, 0), (10 * rows, 0), (rows, 9 * rows)]
            fits = [theory.gfaa(data.oracle(trial), monomials, *size) for size in sizes]
            differences.append([fit.coef - best for fit in fits])
        excess = (np.array(differences) @ values.T) ** 2 @ probabilities
        curves.append([excess.mean(axis=0), np.square(differences).sum(axis=2).mean(axis=0)])

    figure, (*error_axes, size_axes) = create_subplots(3, sharex=True)
    labels = [f"{rows:,} labelled rows", f"{10 * rows:,} labelled rows"]
    labels.append(f"{rows:,} labelled and {9 * rows:,} unlabelled")
    titles = ["excess squared error", "squared error of the coefficients"]
    for axes, title, curve in zip(error_axes, titles, np.swapaxes(curves, 0, 1), strict=True):
        axes.loglog(eigenvalues, curve, "o-", ms=4, label=labels)
        axes.set_title(title)
    sample_sizes = [theory.gfaa_sample_sizes(len(monomials), mu, 0.1) for mu in eigenvalues]
    for counts, style, label in zip(
        np.array(sample_sizes, float).T, ["k--", "k:"], ["for Q", "labelled"], strict=True
    ):
        size_axes.loglog(eigenvalues, counts, style, label=label)
    size_axes.set_title("Theorem 3.3: rows for ε = 0.1")
    size_axes.legend()
    for axes in figure.axes:
        axes.set_xlabel("least eigenvalue of Q")
    return add_legend(figure)


def main() -> None:
    functions = draw_excess_error, draw_fit_time, draw_gfaa_error
    figures = {draw.__name__.removeprefix("draw_"): draw for draw in functions}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=figures, default=figures)
    parser.add_argument("--trials", type=int, default=8, help="problems to average over")
    parser.add_argument(
        "--output-directory", type=Path, default=Path(__file__).parents[1] / "docs/figures"
    )
    options = parser.parse_args()
    options.output_directory.mkdir(parents=True, exist_ok=True)
    with threadpool_limits(1):
        for name in options.only:
            figures[name](options.trials).savefig(options.output_directory / f"{name}.png", dpi=100)


if __name__ == "__main__":
    main()
