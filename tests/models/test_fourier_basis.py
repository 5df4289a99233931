"""Procedure 1, Algorithm 2 and Theorem 5."""

import pickle

import numpy as np
import pandas as pd
import pytest

import reference_polynomials as polynomials
from juntas import BasisClassifier, FourierBasis, FourierClassifier, LowDegreeClassifier, datasets


def check_basis(X, degree):
    basis = FourierBasis(degree).fit(X)
    order = list(polynomials.evaluate_factors(X, X))
    monomials = sorted(
        polynomials.list_monomials(X, degree), key=lambda m: sum(2 ** order.index(f) for f in m)
    )
    kept = polynomials.find_independent_columns(polynomials.build_design(X, X, monomials))
    assert basis.monomials_ == [monomials[j] for j in kept]
    assert basis.dependent_ == [m for j, m in enumerate(monomials) if j not in kept]
    values = basis.transform(X)
    assert np.abs(values.T @ values / len(X) - np.eye(len(kept))).max() < 1e-9


@pytest.mark.parametrize("rows", [1, 2, 20, 63, 64, 65, 175, 400])
def test_the_basis_is_orthonormal_with_the_exact_rank(kernel, rows):
    rng = np.random.default_rng(rows)
    for plus in (0.5, 0.2, 0.04):
        X = polynomials.draw_signs(rng, rows, 10, plus)
        check_basis(X, 3)
        X[:, 3], X[:, 4] = -X[:, 0], 1
        X[:, 5:8] = 2 * np.eye(3)[rng.integers(3, size=rows)] - 1
        check_basis(X, 3)
    check_basis(rng.integers([2, 3, 4, 2, 5], size=(rows, 5)), 3)


def test_a_square_design_of_many_terms():
    check_basis(polynomials.draw_signs(np.random.default_rng(0), 560, 15, 0.3), 3)


def make_ill_conditioned_design(d):
    """Its last pivot shrinks exponentially with d."""
    return np.vstack([1 - 2 * sum(np.eye(d, k=-k, dtype=int) for k in (0, 1, 3)), np.ones(d, int)])


@pytest.mark.parametrize("d", [25, 30])
def test_tiny_pivot_is_distinguished_from_zero(d):
    X = make_ill_conditioned_design(d)
    check_basis(np.hstack([X, X[:, -1:]]), 1)
    assert len(FourierBasis(1, epsilon=1e-6).fit(X).dependent_) > 0


def test_rank_is_exact_for_numerically_singular_gram_matrix():
    X = make_ill_conditioned_design(60)
    assert FourierBasis(1).fit(np.hstack([X[:, :-1], X[:, -2:]])).dependent_ == [(59,)]


def test_epsilon_is_the_threshold_of_the_paper():
    X = np.ones((100, 2), int)
    X[0, 0], X[::2, 1] = -1, -1  # the first column has a variance of 0.0396
    assert FourierBasis(1, epsilon=0.039).fit(X).dependent_ == []
    assert FourierBasis(1, epsilon=0.04).fit(X).dependent_ == [(0,)]


def test_uniform_rows_keep_the_monomials():
    X = datasets.cube(3)
    basis = FourierBasis(3).fit(X)
    assert basis.monomials_ == [(), (0,), (1,), (0, 1), (2,), (0, 2), (1, 2), (0, 1, 2)]
    assert (basis.transform(X) == polynomials.build_design(X, X, basis.monomials_)).all()


def test_the_expansion_is_the_least_squares_fit():
    rng = np.random.default_rng(0)
    X, y = polynomials.draw_signs(rng, 60, 5, 0.3), rng.normal(size=60)
    X[:, 2] = X[:, 0] * X[:, 1]
    values, matrix = (
        FourierBasis(1).fit_transform(X),
        polynomials.build_design(X, X, polynomials.list_monomials(X, 1)),
    )
    np.testing.assert_allclose(
        values @ (values.T @ y) / 60, matrix @ polynomials.solve_ridge(matrix, y, 0)
    )


def test_powers_and_new_rows_follow_a_qr_decomposition():
    rng = np.random.default_rng(0)
    X, new = rng.exponential(size=(300, 2)), rng.exponential(size=(9, 2))
    basis = FourierBasis(6).fit(X)
    assert len(basis.monomials_) == 28
    triangle = np.linalg.qr(
        polynomials.build_design(X, X, basis.monomials_, [0, 1]) / np.sqrt(300), "r"
    )
    inverse = np.linalg.inv(triangle * np.sign(np.diag(triangle))[:, None])
    expected = polynomials.build_design(X, new, basis.monomials_, [0, 1]) @ inverse
    np.testing.assert_allclose(basis.transform(new), expected, rtol=1e-6, atol=1e-7)


def test_a_change_of_units_is_dependent():
    celsius = np.random.default_rng(0).normal(20, 0.1, 300)
    basis = FourierBasis(3).fit(np.column_stack([celsius, celsius + 273.15]))
    assert basis.monomials_ == [(), (0,), (0, 0), (0, 0, 0)]


def test_extend_equals_refit():
    X = polynomials.draw_signs(np.random.default_rng(0), 45, 7, 0.3)
    monomials = polynomials.list_monomials(X, 3)
    refitted = FourierBasis(monomials=monomials).fit(X)
    extended = pickle.loads(
        pickle.dumps(FourierBasis(monomials=monomials[:8], pickle_rows=True).fit(X))
    )
    extended.extend(monomials[8:30]).extend(monomials[30:])
    assert (extended.monomials_, extended.dependent_) == (refitted.monomials_, refitted.dependent_)
    assert (extended.components_ == refitted.components_).all()


def test_output_columns_have_names():
    X = pd.DataFrame({"on": [0, 1, 0, 1, 1], "hue": [*"rrggb"]})
    frame = FourierBasis(1).set_output(transform="pandas").fit_transform(X)
    assert list(frame) == ["psi(1)", "psi(on)", "psi(hue=b)", "psi(hue=g)"]


def test_basis_over_memory_budget_is_rejected():
    X = polynomials.draw_signs(np.random.default_rng(0), 30_000, 100)
    with pytest.raises(ValueError, match=r"166,751 .* lower the degree"):
        FourierBasis(3).fit(X)
    with pytest.raises(ValueError, match="epsilon"):
        FourierBasis(epsilon=1).fit(X)


@pytest.mark.parametrize("distribution", ["uniform", "product", "markov", "mixture"])
def test_the_fourier_classifier_is_the_sign_of_its_expansion(distribution):
    data = datasets.make_junta(3000, 12, 3, 0.1, distribution, random_state=1)
    model = FourierClassifier(3).fit(data.X, data.y)
    assert data.error(model.predict) == pytest.approx(data.optimal_error)
    chosen = data.X[:, model.features_]
    values = FourierBasis(3).fit_transform(chosen)
    coefficients = values.T @ data.y / 3000
    assert (np.sign(values @ coefficients) == model.predict(data.X)).all()
    spectrum = model.spectrum()
    np.testing.assert_allclose(
        np.sort(spectrum.terms.orthonormal), np.sort(coefficients), atol=1e-12
    )
    assert spectrum.variance.sum() == pytest.approx((coefficients[1:] ** 2).sum() / data.y.var())


def test_the_fourier_classifier_ranks_by_errors_and_not_by_squares():
    rows = np.repeat(
        [[1, 1, 1], [1, -1, 1], [1, -1, -1], [-1, -1, 1], [-1, -1, -1]], [4, 2, 1, 1, 2], 0
    )
    assert FourierClassifier(1).fit(rows[:, :2], rows[:, 2]).features_.tolist() == [0]


def test_the_fourier_classifier_names_ranges_and_classes():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"noise": rng.integers(2, size=99), "size": np.arange(99) / 2 + 0.25})
    model = FourierClassifier(1, n_bins=3).fit(X, np.repeat([*"sml"], 33))
    terms = model.spectrum().terms.set_index("term")
    assert terms.loc["size=(-inf, 16.25]", "coefficient[s]"] == pytest.approx(2)


def test_a_basis_of_monomials_is_the_low_degree_classifier():
    data = datasets.make_polynomial(300, 6, noise=0.2, random_state=0)
    expected = LowDegreeClassifier(alpha=0).fit(data.X, data.y)
    model = BasisClassifier([lambda X, m=m: X[:, m].prod(axis=1) for m in expected.monomials_])
    np.testing.assert_allclose(model.fit(data.X, data.y).coef_, expected.coef_, atol=1e-12)
    assert model.threshold_ == pytest.approx(expected.threshold_)


def test_custom_functions_may_be_constant_dependent_or_multi_column():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)), columns=["a", "b"])
    y = X.a**2 + X.b**2 < 1
    model = BasisClassifier([lambda X: 1, lambda X: X**2, lambda X: X.a**2]).fit(X, y)
    assert (model.rank_, len(model.coef_)) == (3, 4)
    assert model.score(X, y) > 0.95
    for basis, message in [([], "function"), ("ab", "function"), (lambda X: X[1:], "shape")]:
        with pytest.raises(ValueError, match=message):
            BasisClassifier(basis).fit(X, y)
    with pytest.raises(ValueError, match="NaN"):
        BasisClassifier(lambda X: np.nan).fit(X, y)
