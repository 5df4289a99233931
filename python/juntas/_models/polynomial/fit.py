"""The interface to the core's polynomial regression, on encoded rows."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, cached_property
from threading import Lock
from typing import Any, Self

import numpy as np
from scipy.linalg import eigh
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import ThreadpoolController

from juntas import _core
from juntas._models.polynomial.encoding import CodedRows, Coding
from juntas._models.polynomial.monomials import limit_degree
from juntas._models.polynomial.training import Training
from juntas._utils import Array
from juntas._utils.validation import check_real

DEFAULT_MAX_MEMORY = 4e9
SOLVERS = ("auto", "primal", "dual", "iterative")

# One sweep of forward selection takes hours at the first count, and is instant at the second.
_MAX_CANDIDATES, _MAX_FAST_CANDIDATES = 1e11, 1e5
_KERNEL_BLOCK_SIZE = 1 << 23
# Forward selection resamples weighted rows, with at most this many draws per row on average.
_MAX_DRAWS_PER_ROW = 4
_BLAS_LIMIT_LOCK = Lock()
# Finding the BLAS libraries takes longer than a small fit.
_get_thread_pools = cache(ThreadpoolController)


def create_budget(max_memory: Any = DEFAULT_MAX_MEMORY) -> _core.MemoryBudget:
    return _core.MemoryBudget(check_real("max_memory", max_memory, 0, above=True))


@contextmanager
def limit_blas_threads(threads: int) -> Iterator[None]:
    """Limit NumPy and SciPy to `threads` threads, unless that is 0.

    The limit is process-wide, so only one thread sets it at a time. A second thread would record
    the first one's limit as the original, and restore that permanently.
    """
    if threads == 0 or not _BLAS_LIMIT_LOCK.acquire(blocking=False):
        yield
        return
    try:
        with _get_thread_pools().limit(limits=threads, user_api="blas"):
            yield
    finally:
        _BLAS_LIMIT_LOCK.release()


def _diagonalize_in_place(lower: Array, threads: int) -> Array:
    """The core's eigensolver callback. LAPACK is several times faster than its built-in solver."""
    with limit_blas_threads(threads):
        eigenvalues, lower[:] = eigh(lower, overwrite_a=True, check_finite=False, driver="evd")
    return np.asarray(eigenvalues)


def check_convergence(converged: bool) -> None:
    if not converged:
        message = "the iterative solver did not converge; raise alpha or max_memory"
        warnings.warn(message, ConvergenceWarning, stacklevel=3)


@dataclass(frozen=True)
class Solution:
    """The fields of the core's PolynomialFit. A saved estimator stores the last three itself."""

    weights: Array  # by term, or by training row if `is_kernel`, and by target
    intercepts: Array
    is_kernel: bool = False
    limits: tuple[float, float] | None = None  # the floor and the ceiling of a sigmoid link
    alpha: float = 0.0
    solver: str = "auto"
    held_out_r2: float | None = None

    @property
    def link(self) -> str:
        return "identity" if self.limits is None else "sigmoid"

    def apply_link(self, latent: Array) -> Array:
        if self.limits is None:
            return latent
        floor, ceiling = self.limits
        return np.asarray(floor + (ceiling - floor) * expit(latent))


@dataclass
class Fit:
    """A polynomial and its training rows. Without `explicit_terms` it has all terms to `degree`."""

    coding: Coding
    training: Training | None
    degree: int
    explicit_terms: Array | None
    budget: _core.MemoryBudget
    threads: int
    max_terms: int | None = None
    solution: Solution = Solution(np.empty((0, 1)), np.zeros(1))

    @cached_property
    def variables(self) -> _core.Variables:
        rows = self.training.rows if self.training else self.coding.make_placeholder_row()
        return self.coding.build_variables(rows, self.threads)

    @cached_property
    def regression(self) -> _core.Regression:
        training, gram_rows = self.training, None
        assert training is not None
        if training.unlabelled is not None:
            all_rows = training.rows.concatenate(training.unlabelled)
            gram_rows = self.coding.build_variables(all_rows, self.threads)
        return _core.Regression(
            self.variables,
            self.degree,
            self.explicit_terms,
            training.targets,
            training.weights,
            training.has_known_errors,
            gram_rows,
            self.budget,
            _diagonalize_in_place,
            self.threads,
        )

    @cached_property
    def candidate_count(self) -> float:
        return _core.count_terms(self.variables, self.degree)

    @property
    def term_count(self) -> float:
        return self.candidate_count if self.explicit_terms is None else len(self.explicit_terms)

    @cached_property
    def terms(self) -> Array:
        if self.explicit_terms is not None:
            return self.explicit_terms
        advice = "set max_terms for a sparse fit, lower the degree, use fewer columns"
        target_count = self.solution.weights.shape[1]
        self.budget.require_terms(self.term_count, self.degree, target_count, advice)
        return _core.all_terms(self.variables, self.degree)

    @cached_property
    def groups(self) -> Array | None:
        """The replicate group of each row, if cross-validation must hold groups out together."""
        groups = self.regression.find_replicate_groups()
        return np.array(groups) if groups else None

    @property
    def is_selection_slow(self) -> bool:
        return self.max_terms is not None and self.candidate_count > _MAX_FAST_CANDIDATES

    def select_terms(self) -> Fit:
        """Return a copy with the terms that forward selection picks, if `max_terms` is set."""
        if self.max_terms is None or self.training is None:
            return self
        if self.candidate_count > _MAX_CANDIDATES:
            raise ValueError(
                f"too many terms to choose from: degree={self.degree} gives "
                f"{self.candidate_count:.3g}, and the limit is {_MAX_CANDIDATES:.3g}; "
                "lower the degree or use fewer columns"
            )
        sample = self.training
        count = int(min(self.max_terms, self.candidate_count, len(sample.rows)))
        self.budget.require_matrices(count, count, 1, "lower max_terms")
        if (weights := sample.weights) is not None:
            # Forward selection uses popcounts, so weights must become repeated rows.
            draws = weights / max(weights.min(), weights.mean() / _MAX_DRAWS_PER_ROW)
            repeats = np.diff(np.round(np.cumsum(draws)), prepend=0).astype(np.intp)
            sample = sample.take(np.repeat(np.arange(len(weights)), repeats))
        variables = (self if weights is None else replace(self, training=sample)).variables
        terms = _core.greedy_terms(variables, self.degree, sample.targets, count, self.threads)
        return replace(self, explicit_terms=terms)

    def solve(self, alpha: float | None, link: str = "identity", solver: str = "auto") -> Self:
        """Set `solution`. The core chooses the ridge if `alpha` is None."""
        fields = self.regression.fit(alpha, link, solver)
        check_convergence(fields.pop("converged"))
        self.solution = Solution(**fields)
        return self

    def limit_degree(self, degree: int) -> Fit:
        terms = None if self.explicit_terms is None else limit_degree(self.explicit_terms, degree)
        return replace(self, degree=degree, explicit_terms=terms)

    def compute_coefficients(self) -> Array:
        if self.solution.is_kernel:
            return self.regression.compute_coefficients(self.solution)
        return self.solution.weights

    def predict_fold(self, train: Array, test: Array) -> Array:
        """Fit the `train` rows with the settings of `solution`, and predict the `test` rows."""
        assert self.training is not None
        fold = replace(self, training=self.training.take(train)).select_terms()
        fold.solve(self.solution.alpha, self.solution.link, self.solution.solver)
        return fold.solution.apply_link(fold.predict_latent(self.training.rows.take(test)))

    def predict_latent(self, rows: CodedRows) -> Array:
        """Return the polynomial's values, with one column per target."""
        solution, threads, terms = self.solution, self.threads, self.explicit_terms
        if not solution.is_kernel:
            variables = self.coding.build_variables(rows, threads)
            terms = _core.all_terms(variables, self.degree) if terms is None else terms
            return _core.Design(variables, terms).times(solution.weights, threads)
        step, blocks = max(1, _KERNEL_BLOCK_SIZE // self.variables.rows), []
        for start in range(0, len(rows), step):
            block = self.coding.build_variables(rows.take(slice(start, start + step)), threads)
            kernel = _core.polynomial_kernel(block, self.variables, self.degree, threads)
            blocks.append(kernel @ solution.weights + solution.intercepts)
        return np.vstack(blocks)
