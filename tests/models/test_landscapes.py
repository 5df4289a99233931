"""The link, weights, standard errors and probabilities of polynomials."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import least_squares
from scipy.special import expit

import juntas
import reference_polynomials as polynomials
from juntas import LowDegreeClassifier, LowDegreeRegressor

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def draw_additive_landscape(seed, rows, sites=8, letters=3, std_dev=1.2):
    """Variants of a wild type of zeros, the effect of each change, and each variant's sum."""
    rng = np.random.default_rng(seed)
    X = rng.integers(1, letters, (rows, sites)) * (rng.random((rows, sites)) < 0.4)
    effects = rng.normal(0, std_dev, (sites, letters)) * (np.arange(letters) > 0)
    return rng, X, effects, effects[np.arange(sites), X].sum(axis=1)


def get_true_effects(terms, effects):
    return np.array(
        [
            effects[int(columns[0][1:]), levels[0]] if len(columns) == 1 else 0
            for columns, levels in zip(terms["columns"], terms["levels"], strict=True)
        ]
    )


@pytest.mark.parametrize("seed", range(3))
def test_sigmoid_link_removes_spurious_epistasis(seed):
    rng, X, effects, latent = draw_additive_landscape(seed, 2000, std_dev=2)
    y = 2 + 5 * expit(latent) + rng.normal(0, 0.2, 2000)
    assert LowDegreeRegressor().fit(X, y).spectrum(top=1).variance[2] > 0.04
    model = LowDegreeRegressor(link="auto").fit(X, y)
    spectrum = model.spectrum([0] * 8)
    assert (model.link_, spectrum.link) == ("sigmoid", "sigmoid")
    assert "latent scale" in repr(spectrum)
    assert (model.floor_, model.ceiling_) == pytest.approx((2, 7), abs=0.1)
    assert spectrum.variance[2] < 0.01
    assert spectrum.held_out_r2[1] > spectrum.held_out_r2[2] > 0.97
    singles = spectrum.terms[spectrum.terms["degree"] == 1]
    assert np.corrcoef(singles["coefficient"], get_true_effects(singles, effects))[0, 1] > 0.98


@pytest.mark.parametrize("kind", polynomials.KINDS)
@pytest.mark.parametrize("max_memory", [4e9, 4e4])
def test_the_link_agrees_with_a_general_optimiser(rng, kind, max_memory):
    X, real = polynomials.draw_table(rng, kind, 300)
    matrix, weights = (
        polynomials.build_design(X, X, polynomials.list_monomials(X, 2, real), real),
        np.ones(300),
    )
    y = 1 + 3 * expit(matrix @ rng.normal(0, 0.6, matrix.shape[1])) + rng.normal(0, 0.1, 300)
    if not real:  # weights would change the standardisation
        weights = rng.permutation(np.linspace(0.2, 1.8, 300))
    model = LowDegreeRegressor(alpha=0.5, link="sigmoid", numeric=real, max_memory=max_memory)
    model.fit(X, y, sample_weight=weights)

    def predict(p):
        return p[0] + (p[1] - p[0]) * expit(matrix @ p[2:])

    def compute_residuals(p):
        anchors = np.sqrt(0.501) * (p[:2] - [y.min(), y.max()])
        penalty = np.sqrt(0.5) * (p[1] - p[0]) / 4 * p[3:]
        return np.r_[np.sqrt(weights) * (predict(p) - y), anchors, penalty]

    best = least_squares(compute_residuals, np.r_[1, 4, np.zeros(matrix.shape[1])], ftol=1e-12).x
    np.testing.assert_allclose(model.predict(X), predict(best), atol=2e-3)
    np.testing.assert_allclose(model.coef_, best[2:], atol=2e-2)


def test_automatic_link_selects_identity_for_linear_target():
    for seed in range(6):
        rng, X, _, latent = draw_additive_landscape(seed, 300)
        y = latent * (seed > 1) + rng.normal(0, 1, 300)
        model = LowDegreeRegressor(1, link="auto").fit(X, y)
        assert (model.link_, model.floor_, model.ceiling_) == ("identity", -np.inf, np.inf)
        np.testing.assert_array_equal(model.coef_, LowDegreeRegressor(1).fit(X, y).coef_)


def test_link_fit_is_invariant_to_saving_and_thread_count(tmp_path):
    rng, X, _, latent = draw_additive_landscape(0, 70_000, sites=5)
    y = expit(latent) + rng.normal(0, 0.1, len(X))
    one, three = (LowDegreeRegressor(1, link="sigmoid", n_jobs=n).fit(X, y) for n in (1, 3))
    np.testing.assert_array_equal(one.coef_, three.coef_)
    one.save(tmp_path / "model.json")
    for loaded in juntas.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(one)):
        np.testing.assert_array_equal(loaded.predict(X[:9]), one.predict(X[:9]))
        pd.testing.assert_frame_equal(loaded.spectrum().terms, one.spectrum().terms)


def test_real_landscape_matches_published_r2(shared_data):
    table = pd.read_csv(shared_data / "mtagbfp_raw_data.csv", skiprows=1)
    X = juntas.SequenceSplitter().fit_transform(table.genotype)
    assert LowDegreeRegressor(link="auto").fit(X, table.combined).held_out_r2_ > 0.949 - 0.005


@pytest.mark.parametrize("kind", polynomials.KINDS)
@pytest.mark.parametrize("solver", ["primal", "dual", "iterative"])
@pytest.mark.parametrize("alpha", [0, 2])
def test_integer_weights_equal_repeated_rows(rng, kind, solver, alpha):
    (X, real), y, counts = (
        polynomials.draw_table(rng, kind, 90),
        rng.normal(size=90),
        rng.integers(4, size=90),
    )
    model = LowDegreeRegressor(alpha=alpha, solver=solver, numeric=real)
    expected = model.fit(X.repeat(counts, axis=0), y.repeat(counts)).coef_
    expected_spectrum = model.spectrum(top=1)
    np.testing.assert_allclose(model.fit(X, y, sample_weight=counts).coef_, expected, atol=1e-5)
    if solver == "primal":
        spectrum = model.spectrum(top=1)
        np.testing.assert_allclose(spectrum.variance, expected_spectrum.variance, atol=1e-8)
        np.testing.assert_allclose(spectrum.influence, expected_spectrum.influence, atol=1e-6)


@pytest.mark.parametrize("options", [{}, {"link": "sigmoid"}, {"max_terms": 17}], ids=str)
def test_weights_discount_noisy_rows_at_any_scale(options):
    rng, X, _, latent = draw_additive_landscape(0, 600, std_dev=0.4)
    errors = np.where(np.arange(600) % 2, 0.05, 5)
    y, model = latent + rng.normal(0, errors), LowDegreeRegressor(**options)
    assert model.fit(X, y).score(X, latent) < 0.9
    weighted = model.fit(X, y, sample_weight=errors**-2).predict(X)
    assert model.score(X, latent) > 0.98
    scaled = model.fit(X, y, sample_weight=1e-7 * errors**-2).predict(X)
    np.testing.assert_allclose(scaled, weighted, atol=1e-3)


def test_standard_errors_are_those_of_weighted_least_squares(rng):
    X, weights = rng.integers(3, size=(200, 3)), rng.lognormal(size=200)
    y = X[:, 0] + rng.normal(0, weights**-0.5)
    terms = LowDegreeRegressor(alpha=0).fit(X, y, sample_weight=weights).spectrum([0, 0, 0]).terms
    changes = zip(terms["columns"], terms["levels"], strict=True)
    matrix = np.column_stack(
        [(X[:, [int(n[1:]) for n in names]] == levels).all(axis=1) for names, levels in changes]
    )
    matrix = matrix * np.sqrt(weights)[:, None]
    _, (squares,), rank, _ = np.linalg.lstsq(matrix, y * np.sqrt(weights))
    variances = np.linalg.inv(matrix.T @ matrix).diagonal() * squares / (200 - rank)
    np.testing.assert_allclose(terms["std_error"], np.sqrt(variances), rtol=1e-6)


@pytest.mark.parametrize("rows", [15, 80])
def test_standard_errors_under_a_ridge_are_the_posterior_ones(rng, rows):
    X, errors = polynomials.draw_signs(rng, rows, 7), rng.uniform(0.5, 2, rows)
    model = LowDegreeRegressor(alpha=3).fit(X, 0.01 * rng.normal(size=rows), standard_errors=errors)
    matrix = polynomials.build_design(X, X, model.monomials_) / errors[:, None]
    covariance = np.linalg.inv(matrix.T @ matrix + 3 * np.diag(np.arange(29) > 0))
    actual = model.spectrum().terms["std_error"]
    np.testing.assert_allclose(sorted(actual), sorted(np.sqrt(covariance.diagonal())), rtol=1e-6)


def test_effects_confounded_with_sigmoid_limits_have_prior_error(rng):
    X = rng.integers(3, size=(400, 2))
    y = np.tanh(rng.normal(size=(3, 3))[*X.T]) + 0.05 * rng.normal(size=400)
    letters = np.array(list("ACD"))[X]
    models = (LowDegreeRegressor(alpha=alpha, link="sigmoid") for alpha in (1e-5, 1e-9, 0))
    some, weak, none = (m.fit(letters, y).spectrum().terms["std_error"].max() for m in models)
    assert (weak, none) == (pytest.approx(100 * some, rel=0.1), np.inf)


@pytest.mark.parametrize("std_dev", [0, 1])
def test_indicator_standard_errors_exclude_null_space(rng, std_dev):
    X, errors = rng.choice(list("ABC"), (120, 3)), 1 + std_dev * rng.random(120)
    model = LowDegreeRegressor(alpha=3).fit(X, 0.01 * rng.normal(size=120), standard_errors=errors)
    matrix = polynomials.build_design(X, X, model.monomials_)[:, 1:]
    matrix = (matrix - np.average(matrix, 0, errors**-2)) / errors[:, None]
    gram = matrix.T @ matrix
    seen = np.linalg.pinv(gram, 1e-9, True) @ gram
    variances = (seen @ np.linalg.inv(gram + 3 * np.eye(len(gram)))).diagonal()
    actual = model.spectrum().terms.query("degree > 0")["std_error"]
    np.testing.assert_allclose(sorted(actual), sorted(np.sqrt(variances)), rtol=1e-6)


@pytest.mark.parametrize("row_count", [90, 300, 1000])
def test_standard_errors_of_a_scan_omit_the_dependence_between_sites(rng, row_count):
    X = np.eye(8, dtype=int)[rng.integers(8, size=row_count)] * rng.integers(1, 4, (row_count, 1))
    model = LowDegreeRegressor(1, alpha=1).fit(X, X[:, 0] + rng.normal(size=row_count))
    error = model.spectrum().terms.query("degree == 0")["std_error"].item()
    assert error == pytest.approx(row_count**-0.5, rel=0.3)


@pytest.mark.parametrize("link", ["identity", "sigmoid"])
def test_intervals_cover_the_true_effects(link):
    covered = []
    for seed in range(15):
        rng, X, effects, latent = draw_additive_landscape(seed, 500)
        errors = rng.uniform(0.03, 0.15, 500)
        y = (latent if link == "identity" else expit(latent)) + rng.normal(0, errors)
        model = LowDegreeRegressor(1, link=link).fit(X, y, standard_errors=errors)
        terms = model.spectrum([0] * 8).terms
        deviations = terms["coefficient"] - get_true_effects(terms, effects)
        covered += list(deviations.abs() < 1.96 * terms["std_error"])
    assert 0.9 < np.mean(covered) < 0.99


def test_known_errors_prevent_shrinkage_of_unique_effects():
    X, y = [[0, 0], [1, 0], [0, 1], [1, 1]], [0, -0.5, -0.25, 1.5]
    model = LowDegreeRegressor().fit(X, y, standard_errors=[0.01, 0.02, 0.02, 0.02])
    np.testing.assert_allclose(model.predict(X), y, atol=0.06)


@pytest.mark.parametrize(
    "options", [{}, {"alpha": 0}, {"max_terms": 40}, {"link": "sigmoid"}], ids=str
)
def test_the_held_out_r2_is_that_of_new_rows(options):
    rng, X, _, latent = draw_additive_landscape(1, 4400, sites=12, std_dev=0.5)
    y = latent + rng.normal(0, 1, len(X))
    actual = LowDegreeRegressor(**options).fit(X[:900], y[:900]).spectrum(top=1).held_out_r2
    for degree in [2] if "max_terms" in options else [1, 2]:
        model = LowDegreeRegressor(degree, **options).fit(X[:900], y[:900])
        assert actual[degree] == pytest.approx(model.score(X[900:], y[900:]), abs=0.1)


def test_large_weights_do_not_bias_held_out_r2():
    rng, X, _, latent = draw_additive_landscape(2, 6000, sites=14, std_dev=0.5)
    y, weights = latent + rng.normal(0, 1, 6000), np.where(np.arange(6000) % 5, 1, 1000)
    model = LowDegreeRegressor(solver="iterative").fit(X[:1500], y[:1500], None, weights[:1500])
    assert model.held_out_r2_ == pytest.approx(model.score(X[1500:], y[1500:]), abs=0.1)
    assert model.held_out_r2_ > 0.3


def draw_classes(kind, rng, rows):
    X = rng.integers(2, size=(rows, 30 if kind == "wide" else 10))
    odds = 2 * (X[:, :6] - 0.5) @ [1, 1, 0.5, 0.5, 0.5, 0.5]
    if kind == "three":
        return X, (np.c_[odds, -odds, X[:, 7] - 1] + rng.gumbel(size=(rows, 3))).argmax(axis=1)
    probability = {
        "rare": expit(odds - 4),
        "cells": np.array([0.02, 0.3, 0.9, 0.15])[2 * X[:, 0] + X[:, 1]],
        "noise": 0.3,
    }.get(kind, expit(odds))
    return X, 1 * (rng.random(rows) < probability)


@pytest.mark.parametrize("kind", ["logistic", "rare", "cells", "noise", "wide", "three"])
def test_probabilities_are_calibrated(kind):
    rng = np.random.default_rng(0)
    (X, y), (new, truth) = draw_classes(kind, rng, 1200), draw_classes(kind, rng, 10_000)
    model = LowDegreeClassifier().fit(X, y)
    probabilities = model.predict_proba(new)
    np.testing.assert_array_equal(probabilities.argmax(axis=1), model.predict(new))
    for label, probability in enumerate(probabilities.T):
        deciles = np.array_split(np.argsort(probability), 10)
        assert (
            np.mean([abs(probability[t].mean() - (truth[t] == label).mean()) for t in deciles])
            < 0.04
        )


def test_weights_shift_probabilities(rng):
    X, y = draw_classes("noise", rng, 3000)
    model = LowDegreeClassifier(1).fit(X, y, sample_weight=np.where(y, 7, 1))
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(0.75, abs=0.03)


@pytest.mark.parametrize("rounded", [False, True])
def test_target_outlier_is_reported_and_excluded(rng, rounded):
    X = rng.normal(size=(400, 4))
    y = (X[:, 0] + rng.normal(0, 0.5, 400)).round(0 if rounded else 9)
    assert LowDegreeRegressor().fit(X, y).wild_rows_ == []
    y[7], weights = 999, np.arange(400) > 2
    with pytest.warns(UserWarning, match="999 at position 7. They were excluded"):
        model = LowDegreeRegressor().fit(X, y, sample_weight=weights)
    assert model.wild_rows_ == [7]
    with pytest.warns(UserWarning, match="were fitted"):
        assert LowDegreeRegressor(alpha=1).fit(X, y).predict(X).mean() == pytest.approx(y.mean())
    weights[7] = False
    expected = LowDegreeRegressor().fit(X, y, sample_weight=weights)
    np.testing.assert_array_equal(model.coef_, expected.coef_)


@pytest.mark.parametrize(
    "options", [{}, {"solver": "iterative"}, {"max_terms": 15}, {"link": "sigmoid"}], ids=str
)
def test_target_outliers_are_not_memorised(rng, options):
    X = rng.integers(5, size=(200, 5))
    y = np.where(np.arange(200) < 8, -999, X[:, :3].sum(axis=1) + rng.normal(size=200))
    with pytest.warns(UserWarning, match="in 8 row.*excluded"):
        model = LowDegreeRegressor(**options).fit(X, y)
    expected = LowDegreeRegressor(**options).fit(X[8:], y[8:])
    np.testing.assert_allclose(model.predict(X), expected.predict(X))


def test_extreme_targets_that_the_columns_predict_are_fitted(rng):
    X = rng.integers(2, size=(800, 6))
    y = 500 * X[:, :4].all(axis=1) + rng.normal(size=800)
    with pytest.warns(UserWarning, match="were fitted"):
        assert LowDegreeRegressor(1).fit(X, y).score(X, y) > 0.2


def test_extreme_effect_of_a_single_substitution_is_fitted(rng):
    X = np.vstack([np.zeros(30, int), np.eye(30, dtype=int), 2 * np.eye(30, dtype=int)])
    y = np.append(rng.normal(size=60), 500)
    np.testing.assert_allclose(LowDegreeRegressor(1).fit(X, y).predict(X), y, atol=0.01)


def test_large_explained_effect_is_not_an_outlier(rng):
    X = rng.integers(2, size=(400, 5))
    X[:, 0] = np.arange(400) < 8
    assert LowDegreeRegressor().fit(X, 500 * X[:, 0] + rng.normal(size=400)).wild_rows_ == []


@pytest.mark.parametrize(("groups", "columns", "copies"), [(24, 5, None), (60, 9, 40)])
def test_few_or_uneven_groups_of_replicates_are_not_memorised(groups, columns, copies):
    scores = []
    for seed in range(7):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(groups + 300, columns))
        y = X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(0, 0.7, len(X))
        rows = np.arange(groups).repeat(rng.geometric(1 / copies, groups) if copies else 4)
        model = LowDegreeRegressor().fit(X[rows], y[rows] + rng.normal(0, 0.1, len(rows)))
        scores.append(model.score(X[groups:], y[groups:]))
    assert np.median(scores) > 0.1


def test_link_plot_follows_points(tmp_path):
    plt = pytest.importorskip("matplotlib.pyplot")
    rng, X, _, latent = draw_additive_landscape(0, 300)
    y = 3 * expit(latent) + rng.normal(0, 0.05, 300)
    model = LowDegreeRegressor(1, link="sigmoid").fit(X, y)
    for ax in juntas.plot.link(model), juntas.plot.link(model, X[:99], y[:99]):
        (curve,), points = ax.lines, ax.collections[0].get_offsets()
        assert np.abs(np.interp(points[:, 0], *curve.get_data()) - points[:, 1]).max() < 0.3
        plt.close(ax.figure)
    juntas.report(model, X, y, tmp_path / "page.html")
    assert "latent scale" in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize(("alpha", "std_dev"), [(2, 0), ("auto", 1.5)])
def test_variants_of_many_sites_use_iterative_solver(rng, alpha, std_dev):
    X = np.zeros((7000, 350), np.int8)
    X[np.arange(7000), rng.integers(350, size=(2, 7000))] = rng.integers(1, 20, (2, 7000))
    y = rng.normal(size=(350, 20))[np.arange(350), X].sum(axis=1)
    weights = rng.lognormal(0, std_dev, len(y))
    weights /= weights.mean()
    model = LowDegreeRegressor(1, alpha=alpha, n_jobs=1)
    model.fit(X, y, sample_weight=weights if std_dev else None)
    assert model.solver_ == "iterative"
    # At the ridge optimum, each indicator's residuals sum to alpha times its coefficient.
    residuals = weights * (y - model.predict(X))
    sums = [np.bincount(column, residuals)[np.unique(column)] for column in X.T]
    np.testing.assert_allclose(np.concatenate(sums), model.alpha_ * model.coef_[1:], atol=1e-5)


@pytest.mark.parametrize("link", ["identity", "sigmoid"])
@pytest.mark.parametrize(("count", "error"), [(1, 1e-3), (1, 1e-60), (15, 1e-6)])
def test_tiny_standard_errors_do_not_dominate(rng, link, count, error):
    X, errors = rng.integers(2, size=(1000, 8)), np.where(np.arange(1000) < count, error, 0.1)
    signal = 1 + 4 * expit(2 * X.sum(axis=1) - 8)
    y, model = signal + rng.normal(0, 0.1, 1000), LowDegreeRegressor(1, link=link)
    expected = model.fit(X, y).score(X, signal)
    assert model.fit(X, y, standard_errors=errors).score(X, signal) > expected - 0.001


@pytest.mark.parametrize(("sigma", "max_ratio"), [(0, 1.1), (1, 0.6)])
def test_errors_from_two_replicates_are_no_worse_than_none(sigma, max_ratio):
    losses = []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X = rng.integers(2, size=(1000, 10))
        signal, noise = X @ rng.normal(size=10), 0.3 * rng.lognormal(0, sigma, (1000, 1))
        replicates = signal[:, None] + rng.normal(0, noise, (1000, 2))
        y, errors = replicates.mean(axis=1), replicates.std(axis=1, ddof=1) / np.sqrt(2)
        models = (LowDegreeRegressor().fit(X, y, standard_errors=e) for e in (errors, None))
        losses.append([np.mean((model.predict(X) - signal) ** 2) for model in models])
    with_errors, without_errors = np.sum(losses, axis=0)
    assert with_errors < max_ratio * without_errors


def test_noisy_errors_do_not_overfit_more_terms_than_rows():
    losses = []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X = rng.integers(2, size=(650, 20))
        signal = X @ rng.normal(size=20)
        replicates = signal[:150, None] + rng.normal(0, 5, (150, 2))
        y, errors = replicates.mean(axis=1), replicates.std(axis=1, ddof=1) / np.sqrt(2)
        models = (LowDegreeRegressor().fit(X[:150], y, standard_errors=e) for e in (errors, None))
        losses.append([np.mean((model.predict(X[150:]) - signal[150:]) ** 2) for model in models])
    with_errors, without_errors = np.sum(losses, axis=0)
    assert with_errors < 1.1 * without_errors


def test_accurate_standard_errors_are_used_as_given(rng):
    X, errors = rng.integers(2, size=(3000, 12)), rng.uniform(0.1, 1, 3000)
    y, model = X[:, 0] + rng.normal(0, errors), LowDegreeRegressor(1)
    expected = model.fit(X, y, sample_weight=errors**-2).coef_
    np.testing.assert_allclose(model.fit(X, y, standard_errors=errors).coef_, expected)
