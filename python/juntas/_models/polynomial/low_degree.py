"""The base class of LowDegreeRegressor and LowDegreeClassifier."""

import warnings
from collections.abc import Hashable, Iterable
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Any, Self

from sklearn.utils.validation import check_is_fitted

from juntas._data.table import Table
from juntas._models.polynomial.base import MonomialEstimator, check_degree, squeeze_targets
from juntas._models.polynomial.fit import SOLVERS, Fit, create_budget
from juntas._models.polynomial.monomials import Monomial, as_monomials, parse_monomials
from juntas._models.polynomial.spectrum import (
    Spectrum,
    VarianceSummary,
    compute_spectrum,
    summarize_variance,
)
from juntas._models.polynomial.training import Training, make_missing_rows_error, read_weights
from juntas._utils import Array
from juntas._utils.validation import check_choice, check_integer, is_number, resolve_thread_count

_LAZY_ATTRIBUTES = ("monomials_", "coef_", "min_eigenvalue_")
# Up to these term counts, a saved model stores its minimum eigenvalue, and its standard errors and
# held-out scores.
_MAX_SAVED_EIGENVALUE_TERMS, _MAX_SAVED_ERROR_TERMS = 2000, 500

SHARED_DOC = """
    Parameters
    ----------
    degree : int
        The maximum degree of a monomial. A binary column is -1 and +1, a column of more levels
        has an indicator for each, and a real-valued column is standardised and has powers.
    monomials : list of tuples, optional
        Fit only these (Yamaguchi's GFAA), and ignore `degree`. ``()`` is the constant. A
        factor is a column's name or position, or a pair of that and a level.
    alpha : float or "auto"
        The penalty on the squared coefficients, excluding the constant. ``"auto"`` chooses it by
        cross-validation. 0 gives the papers' fit: minimum-norm least squares.
    max_terms : int, optional
        Choose at most this many terms greedily, the constant included.
    solver : {"auto", "primal", "dual", "iterative"}
        With K terms and n rows, these take about K^3 / 3 operations, n^3 / 3, and K n / 4 a step.
    max_memory : float
        The bytes that the solver's matrices and the list of terms may take.
    max_levels, categorical, n_jobs
        As for :func:`juntas.search`.
    numeric : names or positions, optional
        Columns to treat as real-valued, even if they have few distinct values.
    pickle_rows : bool
        Whether a pickle includes the training rows, which ``spectrum(reference=...)`` needs.

    Attributes
    ----------
    monomials_ : list of tuples
    coef_ : ndarray of shape (n_terms,), or (n_classes, n_terms) for three or more classes
    n_terms_ : int
    alpha_ : float
    solver_ : str
    held_out_r2_ : float or None
        The score of the chosen ridge or link. None if nothing was chosen, or with `max_terms`.
    min_eigenvalue_ : float
        Of the normalised Gram matrix, computed on first use. It is 0 if the terms are dependent.
    identifiers_ : list
        The columns that were excluded as row identifiers.
    pooled_ : list
        The columns with more than `max_levels` values, whose rarest values were pooled.
    wild_ : list
        The columns in which ``alpha="auto"`` treated outliers, such as 999, as missing values.
"""


@dataclass(eq=False, repr=False)
class LowDegreeEstimator(MonomialEstimator):
    degree: int = 2
    monomials: Iterable[Iterable[Any]] | None = None
    alpha: float | str = "auto"
    max_terms: int | None = None
    _: KW_ONLY
    solver: str = "auto"

    @property
    def _fixed_alpha(self) -> float | None:
        if isinstance(self.alpha, str) and self.alpha == "auto":
            return None
        if not (is_number(self.alpha) and float(self.alpha) >= 0):
            raise ValueError(f"alpha must be 'auto' or a non-negative number, not {self.alpha!r}")
        return float(self.alpha)

    def _fit(
        self,
        table: Table,
        targets: Array,
        X_unlabelled: Any,
        sample_weight: Any,
        link: str,
        has_known_errors: bool = False,
    ) -> Fit:
        alpha, solver = self._fixed_alpha, check_choice("solver", self.solver, SOLVERS)
        for stale in ("_solution", *_LAZY_ATTRIBUTES):
            self.__dict__.pop(stale, None)
        self._degree, self._explicit_terms = check_degree(self.degree), None
        selection, weights = read_weights(sample_weight, table.row_count)
        targets = selection.take(targets)
        coding, rows = self._read_training_table(
            table, targets if alpha is None else None, selection, weights
        )
        self._coding, conserved = coding, []
        if self.monomials is None and alpha is None:
            # A ridge would split each effect among its products with the constant columns.
            self._coding, rows = coding.drop_constants(rows)
            if self._coding is not coding:
                conserved = [column for column in coding.columns if column.kind == "constant"]
        unlabelled = None
        if X_unlabelled is not None:
            if weights is not None:
                raise ValueError("pass sample_weight or X_unlabelled, not both")
            unlabelled, _ = self._coding.encode(self._check_input(X_unlabelled))
        training = Training(rows, targets, unlabelled, weights, conserved, has_known_errors)
        self._training: Training | None = training
        self._summary: VarianceSummary | None = None
        if self.monomials is not None:
            if self.max_terms is not None:
                raise ValueError(
                    f"pass monomials or max_terms, not both; got max_terms={self.max_terms!r}"
                )
            budget = create_budget(self.max_memory)
            self._explicit_terms = parse_monomials(self.monomials, self._coding, budget)
            self._degree = self._explicit_terms.shape[1]

        fit = self._create_fit().select_terms().solve(alpha, link, solver)
        if self.max_terms is not None:  # selection on all rows biases the held-out score upwards
            fit.solution = replace(fit.solution, held_out_r2=None)
        self._explicit_terms, self.n_terms_ = fit.explicit_terms, int(fit.term_count)
        self.alpha_, self.solver_ = fit.solution.alpha, fit.solution.solver
        self.held_out_r2_, self._solution = fit.solution.held_out_r2, fit.solution
        return fit

    def _create_fit(self) -> Fit:
        limit = None if self.max_terms is None else check_integer("max_terms", self.max_terms, 1)
        budget, threads = create_budget(self.max_memory), resolve_thread_count(self.n_jobs)
        return Fit(
            self._coding, self._training, self._degree, self._explicit_terms, budget, threads, limit
        )

    def _restore_fit(self) -> Fit:
        check_is_fitted(self)
        fit = self._create_fit()
        fit.solution = self._solution
        return fit

    def __sklearn_is_fitted__(self) -> bool:
        return "_solution" in vars(self)

    def _evaluate(self, X: Any) -> Array:
        table = self._check_fitted_input(X)
        return self._coding.evaluate(table, self._restore_fit().predict_latent)

    @property
    def wild_(self) -> list[Hashable]:
        check_is_fitted(self)
        return [self._coding.names[c.position] for c in self._coding.columns if c.inlier_range]

    def __dir__(self) -> list[str]:
        # scikit-learn's HTML display reads every listed attribute, so omit the uncomputed ones.
        uncomputed = set(_LAZY_ATTRIBUTES) - set(vars(self))
        return [name for name in set(object.__dir__(self)) - uncomputed if hasattr(self, name)]

    # A kernel fit may have more terms than can be listed, so these are computed on first use.
    @cached_property
    def monomials_(self) -> list[Monomial]:
        fit = self._restore_fit()
        return as_monomials(fit.coding, fit.terms)

    @cached_property
    def coef_(self) -> Array:
        return squeeze_targets(self._restore_fit().compute_coefficients().T)

    @cached_property
    def min_eigenvalue_(self) -> float:
        check_is_fitted(self)
        if self._training is None:
            raise make_missing_rows_error(f"min_eigenvalue_ of {self.n_terms_:,} terms")
        return self._restore_fit().regression.compute_min_eigenvalue()

    def spectrum(
        self,
        reference: Any = None,
        top: int | None = None,
        *,
        reference_value: float | None = None,
    ) -> Spectrum:
        """Return the terms and coefficients, the variance by degree, and the influence by column.

        Parameters
        ----------
        reference : sequence, mapping or str, optional
            One row, such as a wild type. The terms are then the effects of changes from that row.
        top : int, optional
            List only this many terms, the largest.
        reference_value : float, optional
            The reference's target, if it is known, as when scores are normalised to the wild type.
        """
        fit, summary = self._restore_fit(), self._summary
        if summary is None:
            if fit.training is None:
                raise make_missing_rows_error(f"the spectrum of {self.n_terms_:,} terms")
            summary = summarize_variance(fit, self._fixed_alpha, fit.training.unlabelled is None)
        classes = getattr(self, "classes_", None)
        return compute_spectrum(fit, summary, classes, reference, top, reference_value)

    def _copy_without_rows(self) -> Self:
        if getattr(self, "_training", None) is None:
            return self
        if not self.__sklearn_is_fitted__():  # the fit failed after it had read the rows
            return self._copy_with(_training=None)
        if self._solution.is_kernel:
            warnings.warn(
                "this model has so many terms that it predicts from its training rows, so the "
                "file holds them; set max_terms to avoid that, or allow it with "
                "training_rows=True in save, or pickle_rows=True for a pickle",
                stacklevel=4,
            )
            return self
        fit, copy = self._restore_fit(), self._copy_with(_training=None)
        # The model must still be saved if its summary exceeds max_memory.
        with suppress(ValueError):
            is_small = self.n_terms_ <= _MAX_SAVED_ERROR_TERMS
            validate = is_small and not fit.is_selection_slow
            summary = summarize_variance(fit, self._fixed_alpha, validate)
            errors = fit.regression.compute_standard_errors(fit.solution) if is_small else None
            copy._summary = replace(summary, errors=errors)
            # With more terms than rows the eigenvalue is 0, at no cost.
            assert fit.training is not None
            row_count = len(fit.training.rows) + len(fit.training.unlabelled or ())
            is_cheap = not _MAX_SAVED_EIGENVALUE_TERMS < self.n_terms_ <= row_count
            if is_cheap and "min_eigenvalue_" not in vars(copy):
                copy.min_eigenvalue_ = fit.regression.compute_min_eigenvalue()
        return copy
