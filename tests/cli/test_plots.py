"""Plots show the correct values, and draw user text literally."""

import io
import itertools

import numpy as np
import pandas as pd
import pytest

import juntas
from juntas import plot
from juntas.plot._canvas import truncate_labels

matplotlib = pytest.importorskip("matplotlib")
from matplotlib.figure import Figure  # noqa: E402
from matplotlib.text import Text  # noqa: E402

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.integers(3, size=(600, 6)), columns=list("abcdef"))
X["size"] = rng.normal(size=600)
y = np.where(((X["b"] + X["e"]) % 2 == 1) ^ (rng.random(600) < 0.1), "ill", "well")
y_numeric = 10 * X["b"] * (X["size"] > 0) + rng.normal(size=600)


@pytest.fixture
def ax():
    return Figure(layout="constrained").add_subplot()


def get_texts(ax):
    ax.figure.savefig(io.BytesIO(), format="png", dpi=30)
    return [text.get_text() for text in ax.figure.findobj(Text) if text.get_visible()]


def test_each_count_is_aligned_with_its_headers(ax):
    rows = X[["b", "e"]].map("pqr".__getitem__).assign(e=lambda t: t["e"].str.upper())
    plot.cells(juntas.search(rows, y, k=2), rows, y, ax=ax)
    positions = {text.get_text(): text.get_position() for text in ax.texts}
    actual = {}
    for text in sorted(ax.texts, key=Text.get_position):
        if text.get_text().isdigit():
            column_level = min(
                "pqr", key=lambda level: abs(positions[level][0] - text.get_position()[0])
            )
            row_level = min(
                "PQR", key=lambda level: abs(positions[level][1] - text.get_position()[1])
            )
            actual.setdefault((column_level, row_level), []).append(int(text.get_text()))
    assert actual == {
        cell: list(n) for cell, n in pd.crosstab([rows["b"], rows["e"]], y).iterrows()
    }


def test_numeric_target_shows_cell_means(ax):
    plot.cells(juntas.JuntaRegressor(k=1, include="b").fit(X, y_numeric), ax=ax)
    groups = y_numeric.groupby(X["b"])
    assert {*map("{:.3g}".format, groups.mean()), *map("n={}".format, groups.size())} < {
        *get_texts(ax)
    }


@pytest.mark.parametrize(("options", "cells"), [({"n_bins": 6}, 6 * 5), ({"max_levels": 3}, 4 * 3)])
def test_cells_use_the_bins_and_levels_of_the_search(options, cells, ax):
    table = pd.DataFrame({"real": np.arange(600) / 7, "word": np.resize(list("uvwxy"), 600)})
    plot.cells(juntas.search(table, y_numeric, k=2, **options), table, y_numeric, ax=ax)
    assert sum(text.startswith("n=") for text in get_texts(ax)) == cells


def test_cells_reject_data_that_differs_from_the_search(ax):
    options = {"sample_weight": np.arange(600) % 3}
    result = juntas.search(X, y_numeric, k=2, **options)
    with pytest.raises(ValueError, match="but the search scored"):
        plot.cells(result, X, y_numeric, ax=ax)
    plot.cells(result, X, y_numeric, ax=ax, **options)
    assert sum(text.startswith("n=") for text in get_texts(ax)) == 12
    with pytest.raises(ValueError, match="does not have the columns"):
        plot.cells(result, X.iloc[:, ::-1], y_numeric, ax=ax, **options)


@pytest.mark.parametrize("missing", ["level", "omit"])
def test_cells_use_the_missing_value_mode_of_the_search(missing, ax):
    incomplete = X[["b", "e"]].mask(np.eye(600, 2, dtype=bool))
    result = juntas.search(incomplete, y, k=2, missing=missing, numeric="b", n_bins=2)
    shown = get_texts(plot.cells(result, incomplete, y, ax=ax))
    assert ("(missing)" in shown) == (missing == "level")
    assert any("-inf" in text for text in shown)


def test_scores_show_evidence_and_threshold(ax):
    result = juntas.search(X, y, k=2)
    plot.scores(result, top=5, ax=ax)
    assert ax.collections[-1].get_offsets()[:, 0].tolist() == result.evidence[:5].tolist()
    assert ax.lines[0].get_xdata()[0] == pytest.approx(np.log(20))
    assert ax.get_yticklabels()[0].get_text() == "b, e"


def test_errors_of_ablations_and_of_searches(ax):
    results = [juntas.search(X, y, k=k) for k in (1, 2, 3)]
    error_counts = [results[0].baseline_errors, *(result.errors[0] for result in results)]
    assert plot.errors(results, ax=ax).lines[0].get_ydata() * 600 == pytest.approx(error_counts)
    ax.clear()
    ablation = plot.errors(results[2], X, y, ax=ax).lines[0].get_ydata() * 600
    assert ablation[[0, 2, 3]] == pytest.approx([error_counts[0], *error_counts[2:]])
    ax.clear()
    model = juntas.JuntaRegressor(k=2).fit(X, y_numeric)
    submodel = juntas.JuntaRegressor(k=1).fit(X[list(model.result_.names[0])], y_numeric)
    expected = [
        1,
        1 - submodel.score(X[submodel.feature_names_in_], y_numeric),
        1 - model.score(X, y_numeric),
    ]
    assert plot.errors(model, ax=ax).lines[0].get_ydata() == pytest.approx(expected)


def test_the_network_joins_each_pair_once(ax):
    result = juntas.search(X, y, k=3, top=3)
    plot.network(result, ax=ax)
    pairs = {pair for names in result.names for pair in itertools.combinations(names, 2)}
    assert len(ax.patches) == len(pairs)
    assert set(itertools.chain(*pairs)) < set(get_texts(ax))


def test_the_spectrum_shows_signed_coefficients_without_the_constant(ax):
    signs = rng.choice([-1, 1], size=(200, 4))
    target = 50 - 3 * signs[:, 0] * signs[:, 2] + signs[:, 1]
    plot.spectrum(juntas.LowDegreeRegressor(alpha=0).fit(signs, target), top=2, ax=ax)
    assert [bar.get_width() for bar in ax.patches] == pytest.approx([-3, 1])
    assert [label.get_text() for label in ax.get_yticklabels()] == ["x0:x2", "x1"]


@pytest.mark.parametrize("plot_name", ["cells", "scores", "errors", "network", "spectrum"])
def test_names_are_not_parsed_as_tex(plot_name, ax):
    # Read as mathtext, the first name would fail to draw. No font has the last letter.
    rows = X[["b", "e"]].set_axis([r"$\frac$", "基\U000323af"], axis=1) % 2
    labels = np.array(["_low", "$^$", "é\n"])[rows.sum(axis=1)]
    estimator = juntas.LowDegreeClassifier if plot_name == "spectrum" else juntas.JuntaClassifier
    shown = get_texts(getattr(plot, plot_name)(estimator(2).fit(rows, labels), ax=ax))
    assert r"$\frac$" in " ".join(shown)
    assert r"\U000323af" in " ".join(shown)
    if plot_name in ("cells", "spectrum"):
        assert {"_low", "$^$", r"é\n"} < set(shown)


def test_truncated_names_are_distinct():
    names = [f"{'question ' * 5}{middle}{' in the last year' * 3}" for middle in ("ab", "ac", "b")]
    truncated = truncate_labels([*names, "x" * 99, "brief"], 30)
    assert len(set(truncated)) == 5
    assert max(map(len, truncated)) <= 31


def test_new_figures_do_not_change_rcparams():
    pyplot = pytest.importorskip("matplotlib.pyplot")
    pyplot.switch_backend("agg")
    before, model = dict(matplotlib.rcParams), juntas.JuntaClassifier(k=2).fit(X, y)
    figures = {draw(model).figure for draw in (plot.cells, plot.scores, plot.errors, plot.network)}
    assert len(figures) == 4
    assert dict(matplotlib.rcParams) == before
    pyplot.close("all")


def test_invalid_arguments_raise(ax):
    result = juntas.search(X, y, k=1)
    with pytest.raises(ValueError, match="X and y are required"):
        plot.cells(result, ax=ax)
    with pytest.raises(TypeError, match="not SearchResult"):
        plot.spectrum(result, ax=ax)
    with pytest.raises(TypeError, match="unknown option 'bins'"):
        plot.cells(result, X, y, bins=3)
