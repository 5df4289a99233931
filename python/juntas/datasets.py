"""Planted problems on ±1 columns, with a known Bayes error.

>>> data = make_parity(500, 20, k=3, noise=0.1, distribution="markov", random_state=0)
>>> data.X.shape, data.optimal_error
((500, 20), 0.1)
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import comb
from typing import Any

import numpy as np

from juntas._utils import Array
from juntas._utils.validation import check_choice, check_integer, check_real

__all__ = ["Distribution", "Planted", "cube", "make_junta", "make_parity", "make_polynomial"]

_MAX_ENUMERATED_COLUMNS = 22


def cube(n_features: int) -> Array:
    """Return all 2^d rows of ±1, in ascending order."""
    d = check_integer("n_features", n_features, 0, _MAX_ENUMERATED_COLUMNS, " to list every row")
    points = np.empty((2**d, d), np.int8)
    for column in range(d):
        points[:, column] = (np.arange(2**d) >> (d - 1 - column) & 1) * 2 - 1
    return points


@dataclass(frozen=True, eq=False)
class Distribution:
    """A mixture of Markov chains along the columns, which includes every product distribution.

    In component c, column j is +1 with probability ``chances[c, j, 0]`` after a -1 and
    ``chances[c, j, 1]`` after a +1. The first column counts as following a -1.
    """

    weights: Array
    chances: Array

    def __post_init__(self) -> None:
        count = len(self.weights)
        if self.chances.ndim != 3 or self.chances.shape[::2] != (count, 2):
            raise ValueError(f"chances has shape {self.chances.shape}; expected ({count}, d, 2)")
        if (invalid := self.chances[~((self.chances >= 0) & (self.chances <= 1))]).size:
            raise ValueError(f"chances must be in [0, 1], not {invalid[0]}")
        if (self.weights < 0).any() or not np.isclose(self.weights.sum(), 1, rtol=1e-9, atol=0):
            raise ValueError(f"weights must be non-negative and sum to 1, not {self.weights}")

    @classmethod
    def uniform(cls, n_features: int) -> Distribution:
        return cls.product(np.full(check_integer("n_features", n_features, 1), 0.5))

    @classmethod
    def product(cls, chances: Any) -> Distribution:
        """Return independent columns, where column j is +1 with probability ``chances[j]``."""
        return cls.mixture([chances])

    @classmethod
    def markov(cls, n_features: int, stay: float = 0.8) -> Distribution:
        """Return a chain in which each column equals the previous one with probability `stay`."""
        stay = check_real("stay", stay, 0, 1)
        chances = np.tile([1 - stay, stay], (1, check_integer("n_features", n_features, 1), 1))
        chances[0, 0] = 0.5
        return cls(np.ones(1), chances)

    @classmethod
    def mixture(cls, chances: Any, weights: Any = None) -> Distribution:
        """Return a mixture of one product per row of `chances`, by default with equal weights."""
        table = np.asarray(chances, float)
        weights = np.full(len(table), 1 / len(table)) if weights is None else weights
        return cls(np.asarray(weights, float), np.stack([table, table], axis=-1))

    @property
    def n_features(self) -> int:
        return int(self.chances.shape[1])

    def sample(self, n_samples: int, random_state: Any = None) -> Array:
        rng = np.random.default_rng(random_state)
        row_count = check_integer("n_samples", n_samples, 1)
        component = rng.choice(len(self.weights), row_count, p=self.weights)
        X, previous = np.empty((row_count, self.n_features), np.int8), np.zeros(row_count, np.int8)
        for column in range(self.n_features):
            is_plus = rng.random(row_count) < self.chances[component, column, previous]
            previous = is_plus.view(np.int8)
            X[:, column] = 2 * previous - 1
        return X

    def probability(self, X: Any) -> Array:
        """Return the probability of each row of `X`."""
        is_plus = (np.asarray(X) > 0).view(np.int8)
        if is_plus.ndim != 2 or is_plus.shape[1] != self.n_features:
            raise ValueError(f"X has shape {is_plus.shape}; expected {self.n_features} columns")
        probabilities = np.ones((len(self.weights), len(is_plus)))
        previous = np.zeros(len(is_plus), np.int8)
        for column, values in enumerate(is_plus.T):
            chances = self.chances[:, column, previous]
            probabilities *= np.where(values, chances, 1 - chances)
            previous = values
        return np.asarray(self.weights @ probabilities)


@dataclass(frozen=True, eq=False)
class Planted:
    """Rows `X` and labels `y`, with the function and distribution that generated them.

    Attributes
    ----------
    features : tuple of int
        The columns that the noiseless label may depend on.
    optimal_error : float
        The Bayes error: the label noise rate or, for a numeric target, the noise variance.
    table : ndarray or None
        A junta's label for each row of ``cube(len(features))``.
    monomials, coef
        A polynomial's terms and their coefficients.
    """

    X: Array
    y: Array
    distribution: Distribution
    features: tuple[int, ...]
    noise: float
    table: Array | None = None
    monomials: tuple[tuple[int, ...], ...] = ()
    coef: tuple[float, ...] = ()
    is_numeric: bool = False

    @property
    def optimal_error(self) -> float:
        return self.noise**2 if self.is_numeric else self.noise

    def truth(self, X: Any) -> Array:
        """Return the noiseless label of each row of `X`."""
        X = np.asarray(X)
        if self.table is not None:
            powers = 1 << np.arange(len(self.features))[::-1]
            return np.asarray(self.table[(X[:, self.features] > 0) @ powers])
        values = np.zeros(len(X))
        for monomial, coefficient in zip(self.monomials, self.coef, strict=True):
            values += coefficient * X[:, monomial].prod(axis=1)
        return values if self.is_numeric else np.where(values > 0, 1, -1).astype(np.int8)

    def sample(self, n_samples: int, random_state: Any = None) -> tuple[Array, Array]:
        """Draw `n_samples` new rows and their labels."""
        rng = np.random.default_rng(random_state)
        X = self.distribution.sample(n_samples, rng)
        y = self.truth(X)
        if self.is_numeric:
            return X, y + rng.normal(0, self.noise, len(y))
        return X, np.where(rng.random(len(y)) < self.noise, -y, y)

    def oracle(self, random_state: Any = None) -> Callable[[int], tuple[Array, Array]]:
        """Return an example oracle for :func:`juntas.theory.gfaa`."""
        rng = np.random.default_rng(random_state)
        return lambda n_samples: self.sample(n_samples, rng)

    def error(self, predict: Callable[[Array], Any]) -> float:
        """Return the exact error of `predict`, summed over all rows. The limit is 22 columns."""
        points = cube(self.distribution.n_features)
        probabilities, truth = self.distribution.probability(points), self.truth(points)
        predicted = np.asarray(predict(points))
        if self.is_numeric:
            return float(probabilities @ (predicted - truth) ** 2) + self.optimal_error
        return float(probabilities @ np.where(predicted == truth, self.noise, 1 - self.noise))


def make_junta(
    n_samples: int = 1000,
    n_features: int = 20,
    k: int = 3,
    noise: float = 0.0,
    distribution: str | Distribution = "uniform",
    random_state: Any = None,
) -> Planted:
    """Plant a random function of exactly k random columns, with label noise rate `noise`.

    `distribution` is a :class:`Distribution`, or "uniform", "product" (P(+1) from 0.2 to 0.8),
    "markov" (neighbours agree 80% of the time) or "mixture" (three products, from 0.1 to 0.9).
    """
    rng = np.random.default_rng(random_state)
    features = _choose_columns("k", k, n_features, _MAX_ENUMERATED_COLUMNS, rng)
    table = np.zeros((2,) * k, np.int8)
    while not all(np.diff(table, axis=axis).any() for axis in range(k)):
        table = rng.choice(np.array([-1, 1], np.int8), (2,) * k)
    truth = {"table": table.ravel()}
    return _make_planted(n_samples, n_features, noise, distribution, rng, features, **truth)


def make_parity(
    n_samples: int = 1000,
    n_features: int = 20,
    k: int = 3,
    noise: float = 0.0,
    distribution: str | Distribution = "uniform",
    random_state: Any = None,
) -> Planted:
    """As :func:`make_junta`, for the product of the k columns."""
    rng = np.random.default_rng(random_state)
    features = _choose_columns("k", k, n_features, n_features, rng)
    truth = {"monomials": (features,), "coef": (1.0,)}
    return _make_planted(n_samples, n_features, noise, distribution, rng, features, **truth)


def make_polynomial(
    n_samples: int = 1000,
    n_features: int = 20,
    degree: int = 2,
    n_terms: int = 5,
    noise: float = 0.0,
    distribution: str | Distribution = "uniform",
    random_state: Any = None,
    *,
    numeric: bool = False,
) -> Planted:
    """As :func:`make_junta`, for the sign of a sum of `n_terms` monomials up to a degree.

    Each coefficient is from 0.5 to 1.5 in magnitude. With `numeric`, the target is the sum,
    and `noise` is the standard deviation of Gaussian noise.
    """
    rng = np.random.default_rng(random_state)
    monomials = {_choose_columns("degree", degree, n_features, n_features, rng): None}
    available = sum(comb(n_features, size) for size in range(1, degree + 1))
    check_integer("n_terms", n_terms, 1, available, ", the number of monomials")
    while len(monomials) < n_terms:
        size = int(rng.integers(1, degree + 1))
        monomials[_choose_columns("degree", size, n_features, n_features, rng)] = None
    coef = rng.uniform(0.5, 1.5, n_terms) * rng.choice([-1, 1], n_terms)
    features = tuple(sorted({column for monomial in monomials for column in monomial}))
    truth = {"monomials": tuple(monomials), "coef": tuple(coef.tolist()), "is_numeric": numeric}
    return _make_planted(n_samples, n_features, noise, distribution, rng, features, **truth)


def _choose_columns(
    name: str, count: int, n_features: int, max_count: int, rng: np.random.Generator
) -> tuple[int, ...]:
    check_integer(name, count, 1, min(check_integer("n_features", n_features, 1), max_count))
    return tuple(sorted(rng.choice(n_features, count, replace=False).tolist()))


def _make_planted(
    n_samples: int,
    n_features: int,
    noise: float,
    distribution: str | Distribution,
    rng: np.random.Generator,
    features: tuple[int, ...],
    **truth: Any,
) -> Planted:
    factories: dict[str, Callable[[], Distribution]] = {
        "uniform": lambda: Distribution.uniform(n_features),
        "product": lambda: Distribution.product(rng.uniform(0.2, 0.8, n_features)),
        "markov": lambda: Distribution.markov(n_features),
        "mixture": lambda: Distribution.mixture(rng.uniform(0.1, 0.9, (3, n_features))),
    }
    if not isinstance(distribution, Distribution):
        distribution = factories[check_choice("distribution", distribution, list(factories))]()
    if distribution.n_features != n_features:
        raise ValueError(f"distribution has {distribution.n_features} columns, but {n_features=}")
    noise = check_real("noise", noise, 0, np.inf if truth.get("is_numeric") else 0.5)
    planted = Planted(np.empty(0), np.empty(0), distribution, features, noise, **truth)
    X, y = planted.sample(n_samples, rng)
    return replace(planted, X=X, y=y)
