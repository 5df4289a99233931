"""The orthonormal basis of monomials under the distribution of the rows."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from juntas import _core
from juntas._data.table import as_table
from juntas._models.polynomial.base import MonomialEstimator, check_degree
from juntas._models.polynomial.encoding import CodedRows
from juntas._models.polynomial.fit import create_budget, limit_blas_threads
from juntas._models.polynomial.monomials import (
    Basis,
    Monomial,
    as_monomials,
    format_terms,
    list_factor_names,
    parse_monomials,
    sort_in_paper_order,
    stack_terms,
)
from juntas._models.polynomial.schema import BASIS
from juntas._models.polynomial.training import make_missing_rows_error
from juntas._utils import Array
from juntas._utils.validation import is_number, resolve_thread_count

_BLOCK_SIZE = 1 << 22
# The core's two triangles, and the coefficients as argument and as result.
_BASIS_MATRIX_COUNT = 3
_MEMORY_ADVICE = "lower the degree, use fewer columns"


def _require_basis_memory(budget: _core.MemoryBudget, term_count: float, row_count: int) -> None:
    rank = min(term_count, row_count)
    budget.require_matrices(term_count, rank, _BASIS_MATRIX_COUNT, _MEMORY_ADVICE)


def list_basis_terms(variables: _core.Variables, degree: int, budget: _core.MemoryBudget) -> Array:
    term_count = _core.count_terms(variables, degree)
    _require_basis_memory(budget, term_count, variables.rows)
    budget.require_terms(term_count, degree, 4, _MEMORY_ADVICE)  # each also becomes a tuple
    return sort_in_paper_order(_core.all_terms(variables, degree))


def extend_basis(
    basis: Basis, variables: _core.Variables, terms: Array, epsilon: float, threads: int
) -> Basis:
    flags, coefficients = _core.extend_basis(
        variables, basis.kept, basis.coefficients, terms, epsilon, threads
    )
    is_kept = np.array(flags, bool)
    kept = stack_terms(basis.kept, terms[is_kept])
    return Basis(kept, stack_terms(basis.dependent, terms[~is_kept]), coefficients)


@dataclass(eq=False, repr=False)
class FourierBasis(TransformerMixin, MonomialEstimator):
    """The monomials up to a degree, made orthonormal on the training rows.

    This is Procedure 1 of Heidari and Szpankowski. Monomials are added in the paper's order: (),
    (0,), (1,), (0, 1), (2,) and so on. One that depends on earlier ones gives no function. With K
    monomials and a rank of r, a fit takes O(K r^2) operations and O(n K r / 64) popcounts.

    Parameters
    ----------
    degree : int
    monomials : list of tuples, optional
        Use these, in this order, and ignore `degree`.
    epsilon : float, optional
        The paper's threshold: drop a monomial whose residual has a smaller mean square. By
        default, only one that is exactly dependent is dropped.
    max_memory, max_levels, categorical, numeric, n_jobs, pickle_rows
        As for :class:`LowDegreeRegressor`.

    Attributes
    ----------
    monomials_ : list of tuples
        The monomial that each function, and so each output column, adds.
    dependent_ : list of tuples
        The monomials that were dropped.
    components_ : ndarray of shape (rank, rank)
        Row j contains the coefficients of function j on `monomials_`. It is lower triangular.
    identifiers_ : list

    Examples
    --------
    >>> FourierBasis().fit([[1, 1], [-1, -1], [1, 1]]).dependent_
    [(1,), (0, 1)]
    """

    _schema = BASIS
    degree: int = 2
    monomials: Iterable[Iterable[Any]] | None = None
    epsilon: float | None = None

    def fit(self, X: Any, y: Any = None) -> Self:
        self.__dict__.pop("_basis", None)
        self._coding, rows = self._read_training_table(as_table(X))
        self._rows: CodedRows | None = rows
        return self._add_monomials(Basis(), self.monomials)

    def extend(self, monomials: Iterable[Iterable[Any]]) -> Self:
        """Add more monomials on the training rows. The existing functions do not change."""
        check_is_fitted(self)
        return self._add_monomials(self._basis, monomials)

    def _add_monomials(self, basis: Basis, monomials: Iterable[Iterable[Any]] | None) -> Self:
        if self.epsilon is not None and not (is_number(self.epsilon) and 0 <= self.epsilon < 1):
            raise ValueError(f"epsilon must be None or in [0, 1), not {self.epsilon!r}")
        if self._rows is None:
            raise make_missing_rows_error("extend")
        budget, threads = create_budget(self.max_memory), resolve_thread_count(self.n_jobs)
        variables = self._coding.build_variables(self._rows, threads)
        if monomials is None:
            terms = list_basis_terms(variables, check_degree(self.degree), budget)
        else:
            terms = parse_monomials(monomials, self._coding, budget)
        _require_basis_memory(budget, len(basis.kept) + len(terms), variables.rows)
        self._set_fitted_state(extend_basis(basis, variables, terms, self.epsilon or 0.0, threads))
        return self

    def _set_fitted_state(self, basis: Basis) -> None:
        self._basis = basis
        self.monomials_: list[Monomial] = as_monomials(self._coding, self._basis.kept)
        self.dependent_: list[Monomial] = as_monomials(self._coding, self._basis.dependent)
        self.components_ = self._basis.coefficients.T

    def _copy_without_rows(self) -> Self:
        return self._copy_with(_rows=None) if "_rows" in vars(self) else self

    def __sklearn_is_fitted__(self) -> bool:
        return "_basis" in vars(self)

    def transform(self, X: Any) -> Array:
        """Return the value of each orthonormal function in each row."""
        table = self._check_fitted_input(X)
        return self._coding.evaluate(table, self._evaluate_functions)

    def _evaluate_functions(self, rows: CodedRows) -> Array:
        threads = resolve_thread_count(self.n_jobs)
        design = _core.Design(self._coding.build_variables(rows, threads), self._basis.kept)
        values = np.empty((len(rows), design.size))
        step = max(1, _BLOCK_SIZE // max(1, design.size))
        with limit_blas_threads(threads):
            for start in range(0, len(rows), step):
                monomials = design.values(start, min(step, len(rows) - start))
                np.matmul(monomials, self._basis.coefficients, out=values[start : start + step])
        return values

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        check_is_fitted(self)
        names = OneToOneFeatureMixin.get_feature_names_out(self, input_features).tolist()
        terms = format_terms(self._basis.kept, list_factor_names(self._coding, names))
        return np.array([f"psi({term})" for term in terms], object)
