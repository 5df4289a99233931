"""The bounds, GFAA, the baselines and the planted problems."""

from itertools import combinations, product

import numpy as np
import pytest
from scipy.optimize import linprog

import juntas
import reference_polynomials as reference
from juntas import baselines, datasets, theory
from juntas.datasets import Distribution, cube

DISTRIBUTIONS = ["uniform", "product", "markov", "mixture"]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
@pytest.mark.parametrize("make", [datasets.make_junta, datasets.make_parity])
def test_planted_problems_have_their_stated_distribution_and_error(make, distribution):
    data, points = make(100_000, 5, 3, 0.2, distribution, random_state=0), cube(5)
    probabilities = data.distribution.probability(points)
    frequencies = np.bincount((data.X > 0) @ 2 ** np.arange(5)[::-1], minlength=32) / 100_000
    np.testing.assert_allclose(frequencies, probabilities, atol=0.005)
    assert (data.y != data.truth(data.X)).mean() == pytest.approx(data.optimal_error, abs=0.005)
    joint = probabilities[:, None] * np.where(data.truth(points)[:, None] == [-1, 1], 0.8, 0.2)
    assert theory.optimal_error(points, joint, 3) == (pytest.approx(0.2), data.features)
    assert theory.optimal_error(points, joint, 2).error > 0.2
    assert data.error(lambda X: -data.truth(X)) == pytest.approx(0.8)


def test_planted_polynomials():
    data = datasets.make_polynomial(50_000, 8, 3, 6, 0.5, random_state=0, numeric=True)
    assert len(set(data.monomials)) == 6
    values = reference.build_design(data.X, data.X, data.monomials) @ data.coef
    assert np.var(data.y - values) == pytest.approx(data.optimal_error, rel=0.03)
    assert data.error(lambda X: data.truth(X) + 1) == pytest.approx(1.25)
    labelled = datasets.make_polynomial(50_000, 8, 3, 6, random_state=0)
    assert (labelled.y == np.sign(values)).all()


def test_lemma_1_matches_brute_force(rng):
    points, joint = cube(3), rng.dirichlet(np.ones(24)).reshape(8, 3)
    errors = [
        1 - joint[np.arange(8), np.array(table)[(points[:, subset] > 0) @ [2, 1]]].sum()
        for subset in combinations(range(3), 2)
        for table in product(range(3), repeat=4)
    ]
    assert theory.optimal_error(points, joint, 2).error == pytest.approx(min(errors))


def test_lemma_2_holds_as_repaired_and_not_as_published(rng):
    for _ in range(500):
        probabilities, mean, h = (
            rng.dirichlet(np.ones(4)),
            rng.uniform(-1, 1, 4),
            rng.normal(size=4),
        )
        error, minimum = (
            probabilities @ (1 - mean * np.sign(h)) / 2,
            probabilities @ (1 - np.abs(mean)) / 2,
        )
        assert error <= theory.sign_bound(minimum, probabilities @ np.abs(mean - h)) + 1e-12
    assert 0.4 + np.polyval([1, 1.5, 1.25, 0], 0.21) / 2 < 0.6 <= theory.sign_bound(0.4, 0.21)


@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
def test_the_learners_stay_within_their_bounds(distribution):
    data = datasets.make_junta(20_000, 8, 2, 0.1, distribution, random_state=0)
    junta = juntas.FourierClassifier(2).fit(data.X, data.y)
    assert data.error(junta.predict) <= 0.1 + theory.junta_bound(20_000, 8, 2) < 0.14
    model = juntas.LowDegreeClassifier(alpha=0).fit(data.X, data.y)
    error, training = data.error(model.predict), 1 - model.score(data.X, data.y)
    assert error <= theory.training_error_bound(training, 20_000, 37) < 0.3
    assert error <= theory.low_degree_bound(20_000, 37, 0.1) < 0.4
    squared = np.mean((model.decision_function(data.X) + model.threshold_ - data.y) ** 2)
    assert training <= theory.rounding_bound(squared)


def test_the_bounds_have_their_stated_values():
    assert theory.junta_bound(1000, 10, 2) == pytest.approx(np.sqrt(2 * np.log(28800) / 1000))
    sampling = np.sqrt(0.02 * (1 + np.log(100)))
    assert theory.vc_term(1000, 10) == pytest.approx(sampling)
    assert theory.low_degree_bound(1000, 10, 0.04, 0.1) == pytest.approx(0.125 + sampling)
    assert theory.basis_bound(1000, 10, 0.04, 0.1) == pytest.approx(0.13 + sampling)
    assert theory.gfaa_sample_sizes(56, 0.1, 0.1).gram == pytest.approx(3.9e14, rel=0.01)


def test_sample_sizes_invert_their_bounds():
    rows = theory.junta_sample_size(0.05, 100, 3, levels=3)
    bounds = [theory.junta_bound(n, 100, 3, levels=3) for n in (rows, rows - 1)]
    assert bounds[0] <= 0.05 < bounds[1]
    rows = theory.vc_sample_size(0.05, 56)
    assert theory.vc_term(rows, 56) <= 0.05 < theory.vc_term(rows - 1, 56)
    assert theory.vc_sample_size(0.05, 56, delta=0.01) > rows
    gram, labelled = theory.gfaa_sample_sizes(4, 0.5, 0.2)
    assert theory.gfaa_bound(4, 0.5, labelled, gram - labelled) == pytest.approx(0.2, rel=1e-3)
    assert theory.gfaa_bound(4, 0.5, 100) == np.inf


def test_gfaa_is_least_squares_on_what_the_oracle_gave():
    data = datasets.make_polynomial(10, 6, noise=0.1, distribution="markov", random_state=0)
    monomials, points = reference.list_monomials(cube(6), 2), cube(6)
    for rows in (12, 500):
        X, y = data.oracle(1)(rows)
        actual = theory.gfaa(data.oracle(1), monomials, rows)
        expected = np.linalg.lstsq(reference.build_design(points, X, monomials), y)[0]
        np.testing.assert_allclose(actual.coef, expected, atol=1e-10)
        values = reference.build_design(points, points, monomials) @ expected
        np.testing.assert_allclose(actual(points), values, atol=1e-10)
        assert (actual.min_eigenvalue > 0) == (rows == 500)


def test_gfaa_meets_theorem_3_3():
    data = datasets.make_parity(10, 2, 1, 0.1, Distribution.markov(2, 0.6), random_state=0)
    points, monomials = cube(2), [(0,), (1,)]
    probabilities = data.distribution.probability(points)
    mu = theory.min_eigenvalue(points, probabilities, monomials)
    assert mu == pytest.approx(0.8)
    gram, labelled = theory.gfaa_sample_sizes(2, mu, 0.05)
    actual = theory.gfaa(data.oracle(0), monomials, labelled, gram - labelled)
    assert probabilities @ (actual(points) - 0.8 * data.truth(points)) ** 2 <= 0.05
    assert actual.min_eigenvalue == pytest.approx(mu, abs=0.01)
    assert data.error(actual.predict) == pytest.approx(0.1)


def test_the_eigenvalue_conditions_hold(rng):
    points, monomials = cube(7), reference.list_monomials(cube(7), 1)
    for rare in (0, 3, 10):
        probabilities = rng.uniform(1, 2, 128)
        probabilities[:rare] = 0
        probabilities /= probabilities.sum()
        minimum = theory.min_eigenvalue(points, probabilities, monomials)
        assert theory.eigenvalue_from_least_mass(7, probabilities.min()) <= minimum
        level = 127.9 * probabilities[rare:].min()
        assert 0.2 < theory.eigenvalue_from_rare_points(7, 8, rare, level) <= minimum


@pytest.mark.parametrize("k", [1, 2, 3])
def test_naive_erm_agrees_with_the_search(rng, k):
    X, y = reference.draw_signs(rng, 90, 6, 0.4), rng.integers(2, size=90)
    model, result = baselines.NaiveERM(k).fit(X, y), juntas.search(X, y, k, "error")
    assert tuple(model.features_) == result.subsets[0]
    assert model.errors_ == result.errors[0] == (model.predict(X) != y).sum()


def test_l1_regression_minimizes_the_absolute_error(rng):
    X, y = reference.draw_signs(rng, 80, 5), rng.choice([-1, 1], 80)
    model = baselines.L1Polynomial().fit(X, y)
    matrix = reference.build_design(X, X, model.monomials_)
    costs, bounds = [0] * 16 + [1] * 160, [(None, None)] * 16 + [(0, None)] * 160
    minimum = linprog(
        costs, A_eq=np.hstack([matrix, np.eye(80), -np.eye(80)]), b_eq=y, bounds=bounds
    )
    assert np.abs(matrix @ model.coef_ - y).sum() == pytest.approx(minimum.fun)
    assert (model.predict(X) != y).sum() <= minimum.fun / 2 + 1e-9


def test_the_low_degree_algorithms_are_least_squares_under_their_own_distributions(rng):
    skewed = np.array(list(product([-1, 1, 1], [-1, 1], [-1, -1, -1, 1], [1])))
    for X, model in [
        (cube(4), baselines.UniformLowDegree()),
        (skewed, baselines.ProductLowDegree()),
    ]:
        y = rng.choice([-1, 1], len(X))
        expected = juntas.LowDegreeRegressor(alpha=0).fit(X, y).predict(X)
        np.testing.assert_allclose(model.fit(X, y).decision_function(X), expected, atol=1e-12)


def test_randomised_rounding_error_is_at_most_half_the_squared_error():
    data = datasets.make_junta(20_000, 6, 3, 0.1, "mixture", random_state=0)
    model = baselines.RandomisedRounding(random_state=0).fit(data.X, data.y)
    expected = model.predict_proba(data.X)[np.arange(20_000), (data.y < 0).astype(int)].mean()
    assert 1 - model.score(data.X, data.y) == pytest.approx(expected, abs=0.01)
    assert expected <= theory.rounding_bound(
        np.mean((model.decision_function(data.X) - data.y) ** 2)
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: datasets.make_junta(k=21), "k=21"),
        (lambda: datasets.make_parity(noise=0.6), "noise"),
        (lambda: datasets.make_parity(distribution="normal"), "unknown distribution"),
        (lambda: datasets.make_parity(distribution=Distribution.uniform(3)), "3 columns"),
        (lambda: datasets.make_polynomial(n_features=2, n_terms=4), "n_terms=4"),
        (lambda: datasets.make_parity(n_features=30).error(np.sign), "list every row"),
        (lambda: Distribution.product([0.5, 1.5]), "chances must be"),
        (lambda: theory.junta_bound(10, 5, 2, delta=0), "delta"),
        (lambda: theory.optimal_error(cube(1), [[1, 1], [1, 1]], 1), "sum to 1"),
        (lambda: theory.gfaa(lambda n: (np.zeros((n, 2)), np.ones(n)), [()], 5), r"-1 and \+1"),
        (lambda: theory.gfaa(datasets.make_parity().oracle(), [()], 10**14), "n_labelled"),
        (lambda: baselines.NaiveERM(5).fit(cube(6), cube(6)[:, 0]), "k=5"),
        (lambda: baselines.L1Polynomial(6).fit(cube(14), cube(14)[:, 0]), "linear program"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(ValueError, match=message):
        call()
