import numpy as np
import pytest
from scipy.stats import beta

import juntas
from juntas import JuntaClassifier


@pytest.fixture
def ten_errors():
    X = np.random.default_rng(0).integers(2, size=(100, 10))
    return X, X[:, 0] ^ X[:, 1] ^ (np.arange(100) < 10)


def test_known_values(ten_errors):
    certificate = JuntaClassifier(k=2).fit(*ten_errors).certificate(0.05)
    assert certificate.error_upper == pytest.approx(0.25815, abs=1e-5)
    assert certificate.best_possible_lower == pytest.approx(0.05526, abs=1e-5)
    assert str(certificate) == (
        "The model's true error is at most 25.9%, and no rule with k=2 gets below 5.5%. "
        "Each holds with 95% confidence."
    )


def test_a_chosen_k_divides_delta_among_the_sizes(ten_errors):
    chosen = JuntaClassifier(max_k=4).fit(*ten_errors).certificate(0.05)
    given = JuntaClassifier(k=2).fit(*ten_errors).certificate(0.01)
    assert chosen.error_upper == pytest.approx(given.error_upper)


def test_the_lower_bound_uses_the_minimum_errors_whatever_chose_the_model():
    rng = np.random.default_rng(0)
    X, y = rng.integers([2, 2, 9, 9], size=(200, 4)), rng.integers(2, size=200)
    min_errors = juntas.search(X, y, k=2, criterion="error").errors[0]
    certificate = JuntaClassifier(k=2, criterion="aic").fit(X, y).certificate(0.1)
    assert certificate.training_error * 200 > min_errors
    assert certificate.best_possible_lower == pytest.approx(
        beta.ppf(0.1, min_errors, 201 - min_errors)
    )


def test_extremes():
    X = np.random.default_rng(0).integers(30, size=(50_000, 4))
    for k, low, high in [(1, 0, 0.001), (3, 0.3, 0.4), (4, 0.99, 1)]:
        certificate = JuntaClassifier(k=k).fit(X, X[:, 0] % 2).certificate()
        assert low < certificate.error_upper <= high
        assert certificate.best_possible_lower == 0


def test_weights(ten_errors):
    X, y = ten_errors
    weights = np.arange(100) % 3
    counted = JuntaClassifier(k=2).fit(X, y, frequencies=weights)
    assert counted.certificate().training_error == weights[:10].sum() / weights.sum()
    plain = JuntaClassifier(k=2).fit(X, y).certificate()
    assert JuntaClassifier(k=2).fit(X, y, np.full(100, 500)).certificate() == plain
    for weight in (10**5, 10**9):
        many = JuntaClassifier(k=2).fit(X, y, frequencies=np.full(100, weight)).certificate()
        assert 0.0995 < many.best_possible_lower < 0.1 < many.error_upper < 0.1005
    with pytest.raises(ValueError, match="no certificate can be proved"):
        JuntaClassifier(k=2).fit(X, y, weights).certificate()
    with pytest.raises(ValueError, match="delta"):
        counted.certificate(1)


@pytest.mark.parametrize(("k", "levels", "classes"), [(1, 2, 2), (2, 3, 3), ("auto", 2, 2)])
def test_both_bounds_cover(k, levels, classes):
    grid = np.indices([levels] * 4).reshape(4, -1).T
    upper = lower = 0
    for seed in range(300):
        rng = np.random.default_rng(seed)
        chances = rng.dirichlet(np.full(classes, 0.5), (levels, levels))[grid[:, 0], grid[:, 1]]
        rows = rng.integers(len(grid), size=150)
        y = rng.multinomial(1, chances[rows]).argmax(axis=1)
        y[:2] = 0, 1
        model = JuntaClassifier(k=k).fit(grid[rows], y)
        certificate = model.certificate(0.1)

        # The best junta uses the first column, the second, or both.
        shaped = chances.reshape(levels, levels, -1, classes)
        others = {0: [(0, 1, 2)], 1: [(0, 2), (1, 2)]}.get(model.k_, [2])
        best = 1 - max(shaped.mean(axis=axes).max(axis=-1).mean() for axes in others)
        upper += (
            1 - chances[np.arange(len(grid)), model.predict(grid)].mean() <= certificate.error_upper
        )
        lower += best >= certificate.best_possible_lower
    assert upper >= 270
    assert lower >= 260  # two standard errors below 90%
