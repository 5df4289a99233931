"""The bounds of the two papers, with explicit constants, and Yamaguchi's GFAA.

HS is Heidari and Szpankowski. Where a published statement has no constants or does not hold, the
function gives a corrected one; docs/papers.md lists the differences. Rows are assumed to be
i.i.d. A vacuous bound, above 1, is returned without clipping.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations
from math import ceil, comb, log, sqrt
from typing import Any, NamedTuple

import numpy as np

from juntas._models.polynomial.fit import create_budget
from juntas._models.polynomial.monomials import build_sign_design
from juntas._utils import Array
from juntas._utils.validation import check_integer, check_real

__all__ = [
    *("Approximation", "BestJunta", "SampleSizes", "basis_bound", "eigenvalue_from_least_mass"),
    *("eigenvalue_from_rare_points", "gfaa", "gfaa_bound", "gfaa_sample_sizes", "junta_bound"),
    *("junta_sample_size", "low_degree_bound", "min_eigenvalue", "optimal_error", "rounding_bound"),
    *("sign_bound", "training_error_bound", "vc_sample_size", "vc_term"),
]

Monomials = Sequence[Sequence[int]]

_MAX_CELL_VISITS = 10**10
_MAX_EXAMPLES = 10**10
_BATCH_ROWS = 1 << 16
_MAX_COUNT = 10**300


class BestJunta(NamedTuple):
    error: float
    features: tuple[int, ...]


def optimal_error(points: Any, probabilities: Any, k: int) -> BestJunta:
    """HS Lemma 1: return the minimum error of a k-junta under a distribution, and its columns.

    ``probabilities[i, c]`` is the joint probability of row ``points[i]`` and class c.
    """
    rows, joint = _check_distribution(points, probabilities, 2)
    d = rows.shape[1]
    k = check_integer("k", k, 0, d)
    if (steps := comb(d, k) * len(rows)) > _MAX_CELL_VISITS:
        raise ValueError(f"{k=} needs {steps:,} steps; the limit is {_MAX_CELL_VISITS:,}")
    codes = [np.unique(column, return_inverse=True)[1] for column in rows.T]
    best = BestJunta(np.inf, ())
    for subset in combinations(range(d), k):
        cells = np.zeros(len(rows), np.int64)
        for column in subset:
            cells = cells * (codes[column].max() + 1) + codes[column]
            if cells.max() > len(rows):
                cells = np.unique(cells, return_inverse=True)[1]
        accuracy = np.max([np.bincount(cells, weights) for weights in joint.T], axis=0).sum()
        if 1 - accuracy < best.error - 1e-12:
            best = BestJunta(max(0.0, float(1 - accuracy)), subset)
    return best


def sign_bound(optimal_error: float, distance: float) -> float:
    """HS Lemma 2, corrected: bound the error of sign(h), for any function h of the columns J.

    `optimal_error` is that of the best junta on J, and `distance` is the mean absolute difference
    between h and E[Y | x_J], or the root mean square one, which is no smaller.
    """
    return _check_probability("optimal_error", optimal_error) + check_real("distance", distance, 0)


def junta_bound(
    n_samples: int, n_features: int, k: int, delta: float = 0.05, levels: int = 2, classes: int = 2
) -> float:
    """HS Theorems 1 and 2: bound the excess error of a search by ``"error"`` over the best
    k-junta, with probability 1 - `delta`. `levels` is the maximum level count of a column."""
    complexity = _compute_junta_complexity(n_features, k, delta, levels, classes)
    return sqrt(complexity / _check_row_count(n_samples))


def junta_sample_size(
    epsilon: float, n_features: int, k: int, delta: float = 0.05, levels: int = 2, classes: int = 2
) -> int:
    """Return the minimum row count for which :func:`junta_bound` is at most `epsilon`."""
    complexity = _compute_junta_complexity(n_features, k, delta, levels, classes)
    return ceil(complexity / _check_positive_probability("epsilon", epsilon) ** 2)


def _compute_junta_complexity(
    n_features: int, k: int, delta: float, levels: int, classes: int
) -> float:
    k = check_integer("k", k, 0, min(check_integer("n_features", n_features, 1), 100))
    cells = float(check_integer("levels", levels, 2, 256)) ** k
    juntas = log(comb(n_features, k)) + cells * log(check_integer("classes", classes, 2))
    return 2 * (juntas + log(2 / _check_positive_probability("delta", delta)))


def rounding_bound(squared_error: float) -> float:
    """HS Lemma 4: bound the error of the best threshold, or random rounding, of a fit to ±1."""
    return check_real("squared_error", squared_error, 0) / 2


def vc_term(n_samples: int, dimension: int) -> float:
    """Return the VC generalization term for thresholds on a function space of `dimension`."""
    rows = _check_row_count(n_samples)
    dimension = min(check_integer("dimension", dimension, 1, _MAX_COUNT), rows)
    return sqrt(2 * dimension * (1 + log(rows / dimension)) / rows)


def vc_sample_size(epsilon: float, dimension: int, delta: float | None = None) -> int:
    """Return the minimum row count for which the generalization term is at most `epsilon`.

    The term is that of :func:`low_degree_bound` and :func:`basis_bound` or, given `delta`, of
    :func:`training_error_bound`.
    """
    epsilon = _check_positive_probability("epsilon", epsilon)

    def is_sufficient(rows: int) -> bool:
        return training_error_bound(0, rows, dimension, 1 if delta is None else delta) <= epsilon

    low, high = 0, 1
    while not is_sufficient(high):
        low, high = high, 2 * high
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if is_sufficient(middle) else (middle, high)
    return high


def low_degree_bound(
    n_samples: int, n_terms: int, optimal_error: float, epsilon: float = 0
) -> float:
    """HS Theorem 4: bound the expected error of ``LowDegreeClassifier(alpha=0)``.

    Some predictor with `optimal_error` must be within `epsilon`, in root mean square, of a
    polynomial in the `n_terms` terms.
    """
    distance = 2 * sqrt(_check_probability("optimal_error", optimal_error))
    distance += check_real("epsilon", epsilon, 0)
    return rounding_bound(distance**2) + vc_term(n_samples, n_terms)


def basis_bound(n_samples: int, dimension: int, optimal_error: float, epsilon: float = 0) -> float:
    """HS Theorem 5, corrected: bound the expected error of a `BasisClassifier` of `dimension`."""
    distance = sqrt(_check_probability("optimal_error", optimal_error))
    distance += check_real("epsilon", epsilon, 0)
    return optimal_error + distance**2 + vc_term(n_samples, dimension)


def training_error_bound(
    error: float, n_samples: int, dimension: int, delta: float = 0.05
) -> float:
    """Bound the true error of either learner from its training `error`, at level 1 - `delta`.

    The terms must have been fixed before the rows were seen, so not by ``max_terms``.
    """
    delta = _check_positive_probability("delta", delta)
    confidence = sqrt(log(1 / delta) / (2 * _check_row_count(n_samples)))
    return _check_probability("error", error) + vc_term(n_samples, dimension) + confidence


@dataclass(frozen=True, eq=False)
class Approximation:
    """A polynomial on ±1 rows, and the minimum eigenvalue of its sample Gram matrix Q."""

    monomials: list[tuple[int, ...]]
    coef: Array
    min_eigenvalue: float

    def __call__(self, X: Any) -> Array:
        return build_sign_design(X, self.monomials).times(self.coef[:, None], 0)[:, 0]

    def predict(self, X: Any) -> Array:
        return np.where(self(X) > 0, 1, -1)


def gfaa(
    oracle: Callable[[int], tuple[Any, Any]],
    monomials: Monomials,
    n_labelled: int,
    n_unlabelled: int = 0,
) -> Approximation:
    """Yamaguchi's Generalized Fourier Approximation Algorithm.

    ``oracle(n)`` returns n new rows of ±1 and their labels. They are drawn in batches, so memory
    does not grow with their number. Unlabelled rows add to the matrix Q only. If Q is singular, the
    result is the minimum-norm solution.
    """
    counts = (
        check_integer("n_labelled", n_labelled, 1, _MAX_EXAMPLES),
        check_integer("n_unlabelled", n_unlabelled, 0, _MAX_EXAMPLES),
    )
    terms = [tuple(monomial) for monomial in monomials]
    if not create_budget().fits_matrices(len(terms), 4):
        raise ValueError(f"Q for {len(terms):,} monomials does not fit; use LowDegreeRegressor")
    gram, sums = np.zeros((len(terms), len(terms))), np.zeros(len(terms))
    for count, is_labelled in zip(counts, (True, False), strict=True):
        for first in range(0, count, _BATCH_ROWS):
            X, y = oracle(rows := min(_BATCH_ROWS, count - first))
            if len(X) != rows:
                raise ValueError(f"oracle({rows}) returned {len(X):,} rows; expected {rows:,}")
            design = build_sign_design(X, terms)
            gram += design.gram(0)
            if is_labelled:
                sums += design.transposed_times(np.asarray(y, float).reshape(-1, 1), 0)[:, 0]
    if not np.isfinite(sums).all():
        raise ValueError("oracle returned a NaN or infinite label; expected finite numbers")
    values, vectors = np.linalg.eigh(gram / sum(counts), UPLO="L")
    values[values < 16 * len(terms) * np.finfo(float).eps * values[-1]] = 0
    eigenbasis = vectors[:, values > 0]
    coef = eigenbasis @ (eigenbasis.T @ sums / n_labelled / values[values > 0])
    return Approximation(terms, coef, float(values[0]))


class SampleSizes(NamedTuple):
    gram: int
    labelled: int


def gfaa_sample_sizes(n_terms: int, mu: float, epsilon: float, delta: float = 0.05) -> SampleSizes:
    """Yamaguchi's Theorem 3.3, corrected: return sufficient row counts for Q and for the labels.

    If the labels are ±1 and the true Q has no eigenvalue below `mu`, then with probability
    1 - delta the squared error is within `epsilon` of the best polynomial's.
    """
    epsilon = _check_positive_probability("epsilon", epsilon)
    gram, labelled = _compute_gfaa_constants(n_terms, mu, delta)
    return SampleSizes(ceil(gram / epsilon), ceil(labelled / epsilon))


def gfaa_bound(
    n_terms: int, mu: float, n_labelled: int, n_unlabelled: int = 0, delta: float = 0.05
) -> float:
    """Return the `epsilon` that Theorem 3.3 guarantees, or infinity if it would exceed 1."""
    gram, labelled = _compute_gfaa_constants(n_terms, mu, delta)
    all_rows = _check_row_count(n_labelled)
    all_rows += check_integer("n_unlabelled", n_unlabelled, 0, _MAX_COUNT)
    epsilon = max(gram / all_rows, labelled / n_labelled)
    return epsilon if epsilon <= 1 else np.inf


def _compute_gfaa_constants(n_terms: int, mu: float, delta: float) -> tuple[float, float]:
    terms, delta = check_integer("n_terms", n_terms, 1), _check_positive_probability("delta", delta)
    ratio = terms / _check_positive_probability("mu", mu)
    return 32 * ratio**4 * log(4 * terms**2 / delta), 32 * ratio**2 * log(4 * terms / delta)


def min_eigenvalue(points: Any, probabilities: Any, monomials: Monomials) -> float:
    """Return the minimum eigenvalue of the true Q, given the probability of each point."""
    rows, weights = _check_distribution(points, probabilities, 1)
    design, gram = build_sign_design(rows, monomials), np.zeros((len(monomials), len(monomials)))
    step = max(1, (1 << 22) // len(monomials))
    for first in range(0, len(rows), step):
        values = design.values(first, min(step, len(rows) - first))
        gram += values.T @ (weights[first : first + step, None] * values)
    return float(np.clip(np.linalg.eigvalsh(gram)[0], 0, 1))


def eigenvalue_from_least_mass(n_features: int, least_probability: float) -> float:
    """Yamaguchi's Theorem 3.4: return a valid `mu` from the minimum probability of a row."""
    d = check_integer("n_features", n_features, 1, 1000)
    return 2.0**d * check_real("least_probability", least_probability, 0, 2.0**-d)


def eigenvalue_from_rare_points(n_features: int, n_terms: int, n_rare: int, level: float) -> float:
    """Yamaguchi's Theorem 3.6: return a valid `mu`, or 0 if the bound is vacuous.

    At most `n_rare` rows may have a probability of `level` / 2^d or less.
    """
    points = 2 ** check_integer("n_features", n_features, 1, 1000)
    rare = check_integer("n_rare", n_rare, 0, points)
    factor = 1 - check_integer("n_terms", n_terms, 1) * rare / points
    return max(0.0, check_real("level", level, 0) * factor)


def _check_distribution(points: Any, probabilities: Any, dimensions: int) -> tuple[Array, Array]:
    rows, weights = np.asarray(points), np.asarray(probabilities, float)
    if rows.ndim != 2 or weights.ndim != dimensions or len(rows) != len(weights):
        raise ValueError(
            f"points and probabilities have shapes {rows.shape} and {weights.shape}; expected "
            f"2 and {dimensions} dimensions, and equal lengths"
        )
    if not ((weights >= 0).all() and abs(weights.sum() - 1) < 1e-6):
        raise ValueError(f"probabilities must be >= 0 and sum to 1; the sum is {weights.sum()}")
    return rows, weights


def _check_row_count(n_samples: int) -> int:
    return check_integer("n_samples", n_samples, 1, _MAX_COUNT)


def _check_probability(name: str, value: float) -> float:
    return check_real(name, value, 0, 1)


def _check_positive_probability(name: str, value: float) -> float:
    return check_real(name, value, 0, 1, above=True)
