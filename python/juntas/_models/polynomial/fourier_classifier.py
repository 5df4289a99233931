"""The Fourier learner of juntas."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from juntas import _core
from juntas._data.table import as_table
from juntas._models.estimator import TableEstimator
from juntas._models.junta.estimators import JuntaClassifier
from juntas._models.polynomial.base import encode_sign_targets
from juntas._models.polynomial.basis import extend_basis, list_basis_terms
from juntas._models.polynomial.encoding import CodedColumn, CodedRows, Coding
from juntas._models.polynomial.fit import DEFAULT_MAX_MEMORY, Fit, create_budget
from juntas._models.polynomial.monomials import Basis
from juntas._models.polynomial.reference import ReferenceCoding
from juntas._models.polynomial.schema import FOURIER_CLASSIFIER
from juntas._models.polynomial.spectrum import Spectrum, VarianceSummary, tabulate_terms
from juntas._models.polynomial.training import Training
from juntas._utils import Array, Columns
from juntas._utils.validation import resolve_thread_count


@dataclass(eq=False, repr=False)
class FourierClassifier(ClassifierMixin, TableEstimator):
    """The sign of the label's Fourier expansion in the k columns that minimise its error.

    This is Algorithm 2 of Heidari and Szpankowski, with a basis for each subset of columns. On the
    training rows such an expansion is the mean label of each cell, so the exact search finds the
    subset by counting, and only that subset's basis is built. A cell with no rows or a tie is
    predicted as by :class:`JuntaClassifier`, since the expansion's value there is arbitrary.

    Parameters
    ----------
    k : int
        The number of columns to use.
    max_levels, n_bins, categorical, numeric, n_jobs
        As for :func:`juntas.search`.
    max_memory : float
        The bytes that the basis of `spectrum` may take.

    Attributes
    ----------
    features_ : ndarray of shape (k,)
        The ascending positions of the chosen columns.
    junta_ : JuntaClassifier
        The same predictor as a table of cells.
    classes_ : ndarray of shape (n_classes,)

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).choice([-1, 1], size=(200, 30))
    >>> FourierClassifier(k=2).fit(X, X[:, 4] * X[:, 9]).spectrum().terms["term"][0]
    'x4:x9'
    """

    _schema = FOURIER_CLASSIFIER
    k: int = 2
    _: KW_ONLY
    max_levels: int = 32
    n_bins: int = 4
    categorical: Columns = None
    numeric: Columns = None
    n_jobs: int | None = -1
    max_memory: float = DEFAULT_MAX_MEMORY

    def fit(self, X: Any, y: Any) -> Self:
        create_budget(self.max_memory)
        options = {name: value for name, value in self.get_params().items() if name != "max_memory"}
        table = as_table(X)
        junta = JuntaClassifier(criterion="error", missing="level", **options).fit(table, y)
        self._record_input_columns(table)
        self._names = list(table.names)
        self._set_fitted_state(junta)
        return self

    def _set_fitted_state(self, junta: JuntaClassifier) -> None:
        self.junta_, self.features_, self.classes_ = junta, junta.features_, junta.classes_

    def _rebuild_training(self, max_bytes: float) -> tuple[Coding, Training]:
        """Reconstruct the training rows of the selected columns from the cell counts."""
        junta = self.junta_
        columns = list(
            map(CodedColumn.from_levels, self.features_.tolist(), junta._levels, strict=True)
        )
        cells, counts = junta._table.cells.levels.astype(np.uint8), junta._counts
        if (size := counts.sum() * 8 * (len(columns) + len(self.classes_))) > max_bytes:
            raise ValueError(f"the spectrum needs {size:.3g} bytes, but max_memory={max_bytes:.3g}")
        for levels, column in zip(cells, columns, strict=True):
            if column.kind == "constant":
                levels[:] = column.encode(levels)
        indices = np.repeat(np.arange(counts.size), counts.ravel().astype(np.intp))
        cell, labels = np.divmod(indices, len(self.classes_))
        rows = CodedRows(cells.T[cell], np.empty((len(cell), 0)))
        return Coding(columns, self._names), Training(
            rows, encode_sign_targets(labels, len(self.classes_))
        )

    def predict(self, X: Any) -> Array:
        check_is_fitted(self)
        return self.junta_.predict(X)

    def predict_proba(self, X: Any) -> Array:
        check_is_fitted(self)
        return self.junta_.predict_proba(X)

    def spectrum(self, reference: Any = None, top: int | None = None) -> Spectrum:
        """The expansion in the chosen columns, as for :meth:`LowDegreeRegressor.spectrum`.

        ``orthonormal`` is the coefficient of the basis function that each monomial adds, which is
        the paper's a_S.
        """
        check_is_fitted(self)
        budget, threads = create_budget(self.max_memory), resolve_thread_count(self.n_jobs)
        coding, training = self._rebuild_training(budget.max_bytes)
        full = Fit(coding, training, len(self.features_), None, budget, threads)
        variables = full.variables
        terms = list_basis_terms(variables, full.degree, budget)
        basis = extend_basis(Basis(), variables, terms, 0.0, threads)
        sums = _core.Design(variables, basis.kept).transposed_times(training.targets, threads)
        orthonormal = basis.coefficients.T @ sums / variables.rows
        values = {"coefficient": basis.coefficients @ orthonormal, "orthonormal": orthonormal}
        fit = replace(full, explicit_terms=basis.kept)
        # The basis order interleaves the degrees, so the variance by degree needs all monomials.
        variance = full.regression.compute_variance_by_degree()
        influence = fit.regression.compute_influence(values["coefficient"])
        summary = VarianceSummary(np.array(variance), np.array(influence))
        relative = None if reference is None else ReferenceCoding(coding, reference, [])
        return tabulate_terms(fit, values, summary, self.classes_, relative, top)
