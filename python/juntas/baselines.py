"""The learners that Heidari and Szpankowski compare theirs with, in their Table 1.

They are references for comparison, and are not optimized. Each takes two classes and numeric
columns, which it binarizes: +1 above the midpoint of the training range, and -1 otherwise.
"""

from itertools import combinations
from math import comb
from typing import Any, Self

import numpy as np
from scipy.optimize import linprog
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from juntas import _core
from juntas._models.polynomial.base import SignClassifier, check_degree
from juntas._models.polynomial.encoding import encode_signs
from juntas._models.polynomial.fit import Fit, create_budget
from juntas._models.polynomial.monomials import build_sign_variables
from juntas._models.polynomial.training import Training
from juntas._utils import Array
from juntas._utils.validation import check_integer

__all__ = ["L1Polynomial", "NaiveERM", "ProductLowDegree", "RandomisedRounding", "UniformLowDegree"]

_MAX_NAIVE_K, _MAX_NAIVE_STEPS = 4, 10**10
_BATCH_CELLS = 1 << 24
_MAX_PROGRAM_CELLS = 2 * 10**7


class _Baseline(SignClassifier, BaseEstimator):
    def _fit_signs(self, X: Any, y: Any) -> tuple[Array, Array]:
        """Return a mask of the +1 entries of `X`, and `y` as a column of ±1."""
        X = validate_data(self, X, dtype=float)
        targets = self._read_classes(y, len(X))
        if len(self.classes_) > 2:
            raise ValueError(
                f"Only binary classification is supported, but y has {len(self.classes_)} classes"
            )
        low, high = X.min(axis=0), X.max(axis=0)
        self._midpoints = np.where(low < high, low / 2 + high / 2, 0)
        self.threshold_ = 0.0
        return self._midpoints < X, targets

    def _binarize(self, X: Any) -> Array:
        check_is_fitted(self)
        return np.asarray(validate_data(self, X, dtype=float, reset=False) > self._midpoints)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.classifier_tags.poor_score = True  # real-valued columns are reduced to signs
        return tags


class NaiveERM(_Baseline):
    """Tries all 2^(2^k) truth tables on every k columns, for k up to 4.

    Attributes
    ----------
    features_ : ndarray of shape (k,)
    table_ : ndarray of shape (2**k,)
        The sign predicted for each row of ``datasets.cube(k)``.
    errors_ : int
    """

    def __init__(self, k: int = 2) -> None:
        self.k = k

    def fit(self, X: Any, y: Any) -> Self:
        is_plus, targets = self._fit_signs(X, y)
        rows, d = is_plus.shape
        reason = f", since there are 2^(2^k) tables and X has {d:,} feature(s)"
        k = check_integer("k", self.k, 1, min(d, _MAX_NAIVE_K), reason)
        if (steps := comb(d, k) * 2**2**k * rows) > _MAX_NAIVE_STEPS:
            raise ValueError(f"{k=} needs {steps:.2g} steps; the limit is {_MAX_NAIVE_STEPS:.0e}")
        tables = (np.arange(2**2**k)[:, None] >> np.arange(2**k) & 1).astype(bool)
        is_positive, step = targets[:, 0] > 0, max(1, _BATCH_CELLS // len(tables))
        self.errors_ = rows + 1
        for subset in combinations(range(d), k):
            cells = _compute_cell_indices(is_plus[:, subset])
            errors = np.zeros(len(tables), np.int64)
            for batch in (slice(first, first + step) for first in range(0, rows, step)):
                errors += np.count_nonzero(tables[:, cells[batch]] != is_positive[batch], axis=1)
            if errors.min() < self.errors_:
                self.errors_, self.features_ = int(errors.min()), np.array(subset)
                self.table_ = np.where(tables[errors.argmin()], 1.0, -1.0)
        return self

    def _evaluate(self, X: Any) -> Array:
        cells = _compute_cell_indices(self._binarize(X)[:, self.features_])
        return np.asarray(self.table_[cells, None])


def _compute_cell_indices(is_plus: Array) -> Array:
    return np.asarray(is_plus @ (1 << np.arange(is_plus.shape[1])[::-1]))


class _PolynomialBaseline(_Baseline):
    """`coef_` follows `monomials_`: every set of up to `degree` columns."""

    def __init__(self, degree: int = 2) -> None:
        self.degree = degree

    def fit(self, X: Any, y: Any) -> Self:
        is_plus, targets = self._fit_signs(X, y)
        variables, degree = build_sign_variables(is_plus), check_degree(self.degree)
        count = _core.count_terms(variables, degree)
        if not create_budget().fits_terms(count, degree, 4):
            raise ValueError(f"{degree=} gives {count:,.0f} terms, which exceed the memory limit")
        self._terms = _core.all_terms(variables, degree)
        self.monomials_ = [tuple(c for c in term if c >= 0) for term in self._terms.tolist()]
        self.coef_ = self._compute_coefficients(is_plus, targets)
        return self

    def _compute_coefficients(self, is_plus: Array, targets: Array) -> Array:
        """Return each term's mean product with the label: least squares for orthonormal terms."""
        return self._build_design(is_plus).transposed_times(targets, 0)[:, 0] / len(targets)

    def _build_design(self, is_plus: Array) -> _core.Design:
        return _core.Design(build_sign_variables(is_plus), self._terms)

    def _evaluate(self, X: Any) -> Array:
        return self._build_design(self._binarize(X)).times(self.coef_[:, None], 0)


class UniformLowDegree(_PolynomialBaseline):
    """The low-degree algorithm of Linial, Mansour and Nisan, which assumes uniform rows."""


class ProductLowDegree(_PolynomialBaseline):
    """The variant of Furst, Jackson and Smith for independent columns, which it standardises.

    A constant column counts as 0.
    """

    def _compute_coefficients(self, is_plus: Array, targets: Array) -> Array:
        self.means_ = 2 * is_plus.mean(axis=0) - 1
        return super()._compute_coefficients(is_plus, targets)

    def _build_design(self, is_plus: Array) -> _core.Design:
        variables = _core.Variables(len(is_plus))
        for column, mean in zip(is_plus.T, self.means_, strict=True):
            std_dev = np.sqrt(1 - mean**2) or np.inf
            variables.add_real((np.where(column, 1, -1) - mean) / std_dev, False)
        return _core.Design(variables, self._terms)


class L1Polynomial(_PolynomialBaseline):
    """The polynomial of least absolute error, by linear programming, with its best threshold.

    This is the learner of Kalai, Klivans, Mansour and Servedio.
    """

    def _compute_coefficients(self, is_plus: Array, targets: Array) -> Array:
        design = self._build_design(is_plus)
        if design.rows * design.size > _MAX_PROGRAM_CELLS:
            raise ValueError(
                f"too many terms for a linear program: {design.size:,} on {design.rows:,} rows, "
                f"whose product may be at most {_MAX_PROGRAM_CELLS:,}; use LowDegreeClassifier"
            )
        # Solve the dual program, whose Lagrange multipliers are the coefficients.
        values = design.values(0, design.rows)
        program = linprog(-targets[:, 0], A_eq=values.T, b_eq=np.zeros(design.size), bounds=(-1, 1))
        if not program.success:
            raise RuntimeError(f"the linear program failed: {program.message}")
        coefficients = -np.asarray(program.eqlin.marginals)
        self.threshold_ = _core.find_best_threshold(values @ coefficients[:, None], targets)
        return coefficients


class RandomisedRounding(_PolynomialBaseline):
    """Fits p by least squares, and predicts +1 with probability (1 + p)^2 / (2 (1 + p^2))."""

    def __init__(self, degree: int = 2, random_state: Any = None) -> None:
        self.degree = degree
        self.random_state = random_state

    def _compute_coefficients(self, is_plus: Array, targets: Array) -> Array:
        coding, rows = encode_signs(is_plus)
        fit = Fit(coding, Training(rows, targets), self.degree, None, create_budget(), 0)
        return fit.solve(0).compute_coefficients()[:, 0]

    def predict_proba(self, X: Any) -> Array:
        """Return the probability with which `predict` draws each class."""
        values = self._evaluate(X)
        return np.asarray((1 + values * [-1, 1]) ** 2 / (2 * (1 + values**2)))

    def predict(self, X: Any) -> Array:
        probabilities = self.predict_proba(X)[:, 1]
        draws = check_random_state(self.random_state).random_sample(len(probabilities))
        return np.asarray(self.classes_[(draws < probabilities).astype(np.intp)])
