"""The junta classifier and regressor."""

from dataclasses import dataclass
from math import log, prod
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from juntas import _core
from juntas._data.level_labels import format_value
from juntas._data.weights import apply_class_weights, are_integers
from juntas._models.junta.base import CLASSIFIER, REGRESSOR, JuntaPredictor, Rules, select_weights
from juntas._models.junta.certificate import Certificate, CertificateInputs
from juntas._models.junta.tables import CellTotals, ClassTable, MeanTable
from juntas._search.driver import SearchDriver
from juntas._search.options import ROBUST_CRITERION
from juntas._utils import Array

if TYPE_CHECKING:
    import pandas as pd

_BIN_EDGE_CANDIDATES = 255


@dataclass(eq=False, repr=False, kw_only=True)
class JuntaClassifier(ClassifierMixin, JuntaPredictor):
    """Predicts from the k columns that best decide the label, found by an exact search.

    Each combination of those columns' levels is a cell, and predicts its largest class. With
    ``criterion="error"`` this is empirical risk minimisation over all k-juntas (Heidari and
    Szpankowski, Algorithm 1). An unseen or tied cell follows its nearest cells if that works on
    the training rows, and otherwise the largest class.

    Parameters
    ----------
    k : int or "auto"
        The number of columns to use. ``"auto"`` takes the size with the most evidence, and none
        if no size has any.
    criterion : {"auto", "aic", "error", "balanced_error", "mutual_info", "chi2"}
        ``"auto"`` is ``"aic"``, as for :func:`juntas.search`. With ``"balanced_error"``, the
        classes are weighted equally in the predictions too.
    class_weight : "balanced" or dict, optional
        Weights the classes in the search and in the predictions.
    max_k, include, missing, max_levels, n_bins, categorical, numeric, min_distance, loci
        As for :func:`juntas.search`.
    max_time, checkpoint, executor, n_jobs, progress, device
        As for :func:`juntas.search`.

    Attributes
    ----------
    features_ : ndarray of shape (k,)
        The ascending positions of the chosen columns.
    k_, max_k_ : int
        Their number, and the largest size that was searched.
    result_ : SearchResult
        The search that chose them, with its verdicts.
    table_ : DataFrame
        For each occupied cell, the rows of each class and the prediction.
    classes_ : ndarray of shape (n_classes,)
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Only if the columns had text names.

    Examples
    --------
    >>> X = np.random.default_rng(0).integers(2, size=(200, 12))
    >>> JuntaClassifier().fit(X, X[:, 4] & X[:, 9]).rules()
    if x4 = 1 and x9 = 1 then 1
    otherwise 0
    """

    _schema = CLASSIFIER
    _target_type = "classes"
    class_weight: Any = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None, frequencies: Any = None) -> Self:
        """`sample_weight` and `frequencies` are as for :func:`juntas.search`."""
        driver = self._search(X, y, sample_weight, frequencies)
        target = driver.targets[0].target
        classes, weights = target.distinct, target.weights
        if self.criterion == "balanced_error":
            weights = apply_class_weights("balanced", classes.values, classes.index, weights)
        levels, used = self._fit_levels(driver, weights)
        self.classes_ = classes.values
        rows, count = (levels[:, used], classes.index[used]), len(self.classes_)
        cells, *fields = _core.fit_class_table(*rows, select_weights(weights, used), count)
        self._table = ClassTable(CellTotals(*cells), *fields)
        if weights is not classes.weights:
            cells = _core.count_classes(*rows, select_weights(classes.weights, used), count)
        _, self._counts = cells
        is_unweighted = driver.encoder.rows.sample_weights is None
        self._record = self._collect_certificate_inputs(driver, levels) if is_unweighted else None
        return self

    def _collect_certificate_inputs(self, driver: SearchDriver, levels: Array) -> CertificateInputs:
        """Count the rows and errors for the certificate, without duplicate rows."""
        result, search_target = self.result_, driver.targets[0]
        counts = (
            search_target.original_rows if result.copied_rows else driver.encoder.rows.frequencies
        )
        rows = result.n_rows - result.copied_rows
        if counts is None and self._counts.sum() == rows:  # the table has exactly these rows
            predictions = self._table.predictions
            errors = rows - round(self._counts[np.arange(len(predictions)), predictions].sum())
        else:
            predicted = _core.predict_classes(self._table, levels)
            is_wrong = predicted != search_target.target.class_indices
            errors = round(is_wrong.sum() if counts is None else counts[is_wrong].sum())
        min_errors: int | None = errors if result.optimal else None
        is_minimum = (
            result.criterion == "error"
            and self.class_weight is None
            and result.missing == "level"
            and not (result.min_distance or result.copied_rows)
        )
        if min_errors and not is_minimum:
            error_rate = driver.find_min_error_rate(counts, self.k_)
            min_errors = None if error_rate is None else round(rows * error_rate)
        max_k = min(self.max_k_ + driver.max_extra_k, driver.encoded.samples.columns)
        # Bin edges may be learned, so the union bound covers every candidate for each.
        edge_count = sum(len(column.edges) for column in self._levels if column.edges is not None)
        if edge_count and min_errors is not None:
            min_errors = min(min_errors, errors)
        cells = prod(float(column.count) for column in self._levels)
        return CertificateInputs(
            rows=rows,
            errors=errors,
            min_errors=min_errors,
            log_models=log(result.n_subsets)
            + cells * log(len(self.classes_))
            + edge_count * log(_BIN_EDGE_CANDIDATES),
            k_count=1 if result.max_k is None else max_k + 1 - len(result.included),
            k=self.k_,
            approximate=bool(result.binned or result.pooled or result.copied_rows),
        )

    def predict(self, X: Any) -> Array:
        levels = self._encode(X)
        return self.classes_.take(_core.predict_classes(self._table, levels))

    def predict_proba(self, X: Any) -> Array:
        """Return each cell's class frequencies, smoothed by one pseudo-row from the prior."""
        levels = self._encode(X)
        return _core.predict_probabilities(self._table, levels)

    def certificate(self, delta: float = 0.05) -> Certificate:
        """Bound the model's true error from above, and that of every k-junta from below.

        Each bound holds with probability ``1 - delta`` if the rows were drawn independently.
        """
        check_is_fitted(self)
        if self._record is None:
            raise ValueError(
                "no certificate can be proved under unequal sample weights; "
                "if the weights count independent observations, pass them as frequencies"
            )
        return self._record.compute_certificate(delta)

    @property
    def table_(self) -> pd.DataFrame:
        import pandas as pd

        check_is_fitted(self)
        counts = self._counts.astype(np.int64) if are_integers(self._counts) else self._counts
        table = pd.DataFrame(counts, self._build_cell_index(self._table.cells), self.classes_)
        table.insert(
            table.shape[1],
            "prediction",
            self.classes_[self._table.predictions],
            allow_duplicates=True,
        )
        return table

    def rules(self) -> Rules:
        """Return if-then rules, as strings, that agree with `predict` on every seen cell."""
        check_is_fitted(self)
        table, rows = self._table, self._counts.sum(axis=1)
        labels = [*map(format_value, self.classes_)]
        return self._make_rules(
            table.cells.levels, rows, table.predictions, lambda index: labels[int(index)]
        )


class JuntaRegressor(RegressorMixin, JuntaPredictor):
    """Predicts a number from the k columns that best decide it, found by an exact search.

    Each combination of those columns' levels is a cell, and predicts its mean. An unseen cell takes
    the mean of its nearest cells if that works on the training rows, and otherwise the overall one.

    Parameters
    ----------
    k : int or "auto"
    criterion : {"auto", "squared_error_bic", "rank_bic", "squared_error"}
    max_k, include, missing, max_levels, n_bins, categorical, numeric, min_distance, loci
        As for :func:`juntas.search`.
    max_time, checkpoint, executor, n_jobs, progress, device
        As for :func:`juntas.search`.

    Attributes
    ----------
    table_ : DataFrame
        For each occupied cell, its rows and its prediction.
    features_, k_, max_k_, result_, n_features_in_, feature_names_in_
        As for :class:`JuntaClassifier`.

    Examples
    --------
    >>> X = np.random.default_rng(0).integers(2, size=(200, 12))
    >>> JuntaRegressor().fit(X, 2.5 * (X[:, 4] ^ X[:, 9])).features_.tolist()
    [4, 9]
    """

    _schema = REGRESSOR
    _target_type = "numeric"

    def fit(self, X: Any, y: Any, sample_weight: Any = None, frequencies: Any = None) -> Self:
        """`sample_weight` and `frequencies` are as for :func:`juntas.search`."""
        driver = self._search(X, y, sample_weight, frequencies)
        target = driver.targets[0].target
        levels, used = self._fit_levels(driver, target.weights)
        rows = levels[:, used], target.numbers[used], select_weights(target.weights, used)
        cells, *fields = _core.fit_mean_table(*rows, self.result_.criterion == ROBUST_CRITERION)
        self._table = MeanTable(CellTotals(*cells), *fields)
        return self

    def predict(self, X: Any) -> Array:
        levels = self._encode(X)
        return _core.predict_means(self._table, levels)

    @property
    def table_(self) -> pd.DataFrame:
        import pandas as pd

        check_is_fitted(self)
        rows = self._table.cells.sums[:, 0]
        columns = {
            "rows": rows.astype(np.int64) if are_integers(rows) else rows,
            "prediction": self._table.predictions,
        }
        return pd.DataFrame(columns, self._build_cell_index(self._table.cells))

    def rules(self) -> Rules:
        """Return if-then rules, as strings, for the seen cells.

        Cells whose means do not differ significantly share a rule, with their pooled mean.
        """
        check_is_fitted(self)
        cells, means = self._table.cells, _core.merge_similar_means(self._table)
        return self._make_rules(cells.levels, cells.sums[:, 0], means, "{:.6g}".format)
