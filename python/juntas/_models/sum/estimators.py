"""The regressor and the classifier that fit a sum of juntas."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from scipy.special import expit, softmax
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from juntas import _core
from juntas._data.encoding import Encoder
from juntas._data.level_labels import format_value
from juntas._data.table import as_table
from juntas._data.target import Target, TargetType
from juntas._data.weights import RowSelection
from juntas._io.fields import VALUES, Schema, choice
from juntas._models.estimator import TableEstimator, warn_if_column_vector
from juntas._models.sum import columns as inputs
from juntas._models.sum.terms import SUM_FIELDS, Term, format_title
from juntas._utils import Array, Columns
from juntas._utils.formatting import format_list, format_name
from juntas._utils.html import TableColumn
from juntas._utils.validation import (
    check_choice,
    check_integer,
    check_real,
    draw_seed,
    resolve_thread_count,
)

if TYPE_CHECKING:
    import pandas as pd

# The Encoder only infers types here. These are its max_levels and n_bins.
_ENCODER_LIMITS = 32, 2
_LINK_FIELD = choice("identity", "log").with_attribute("_link").with_default("identity")


@dataclass(kw_only=True, eq=False, repr=False)
class JuntaSum(TableEstimator):
    """The fit and the attributes that the regressor and the classifier have in common."""

    _target_type: ClassVar[TargetType]
    _link = "identity"
    # A slot is not in vars(self), so this cache is neither saved, pickled nor copied.
    __slots__ = ("_cache",)

    max_k: int | None = None
    compact: bool = False
    max_levels: int | None = None
    categorical: Columns = None
    numeric: Columns = None
    n_jobs: int | None = -1
    random_state: Any = 0
    monotonic_cst: Any = None

    def _fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        frequencies: Any,
        groups: Any,
        offset: Any = None,
        power: float = 0,
    ) -> Target:
        max_k = 0 if self.max_k is None else check_integer("max_k", self.max_k, 1, _core.MAX_SUM_K)
        if not isinstance(self.compact, bool | np.bool_):
            raise ValueError(f"compact must be True or False, not {self.compact!r}")
        max_labels = _core.MAX_SUM_LABELS - 2  # missing values and rare labels take one each
        if self.max_levels is not None:
            max_labels = check_integer("max_levels", self.max_levels, 2, max_labels)
        seed, threads = draw_seed(self.random_state), resolve_thread_count(self.n_jobs)
        table, class_weight = as_table(X), getattr(self, "class_weight", None)
        rows = RowSelection.from_weights(table.row_count, sample_weight, frequencies)
        target = Target.from_values(y, rows, max_labels, self._target_type, class_weight)
        warn_if_column_vector(y)
        data = inputs.make_sum_data(target, rows)
        if groups is not None:
            data.set_groups(rows.take(inputs.encode_groups(groups, table.row_count)))
        if offset is not None:
            data.set_offsets(rows.take(inputs.check_offset(offset, table.row_count)))
        signs = inputs.resolve_constraints(self.monotonic_cst, table)
        encoder = Encoder(table, *_ENCODER_LIMITS, self.categorical, self.numeric, rows)
        columns = inputs.add_columns(data, encoder, max_labels, signs)
        skipped = format_list([name for i, name in enumerate(table.names) if i not in columns])
        if not columns:
            raise ValueError(f"X has no columns other than the identifiers {skipped}")
        monotonic = [signs.get(position, 0) for position in columns] if signs else []
        self._intercepts, tables, outlier_count = _core.fit_sum(
            data, list(columns), max_k, bool(self.compact), seed, threads, power, monotonic
        )
        self._cache: Any = None
        self._record_input_columns(table)
        self._terms = [Term.from_core(each) for each in tables]
        self._used_columns = [columns[position] for position in self.features_.tolist()]
        self._used_names = [table.names[position] for position in self.features_.tolist()]
        self.notes_ = [f"Left out as identifiers: {skipped}."] if skipped else []
        if outlier_count:
            self.notes_.append(f"The fitted mean excludes {outlier_count:,} outlier(s) of y.")
        return target

    @property
    def subsets_(self) -> list[tuple[int, ...]]:
        check_is_fitted(self)
        return [term.subset for term in self._terms]

    @property
    def names_(self) -> list[tuple[Hashable, ...]]:
        names = dict(zip(self.features_.tolist(), self._used_names, strict=True))
        return [
            tuple(
                names[a.position] if a.feature == "value" else f"{names[a.position]} ({a.feature})"
                for a in term.axes
            )
            for term in self._terms
        ]

    @property
    def features_(self) -> Array:
        return np.array(sorted(set().union(*self.subsets_)), np.intp)

    @property
    def tables_(self) -> list[pd.DataFrame]:
        columns, suffixes = self._columns, self._list_output_suffixes()
        pairs = zip(self._terms, self.names_, strict=True)
        return [term.to_frame(columns, names, suffixes) for term, names in pairs]

    @property
    def intercept_(self) -> Any:
        check_is_fitted(self)
        return self._intercepts if len(self._intercepts) > 1 else float(self._intercepts[0])

    @property
    def table_importances_(self) -> Array:
        check_is_fitted(self)
        sizes = np.array([term.importance for term in self._terms])
        return np.asarray(sizes / (sizes.sum() or 1))

    @property
    def feature_importances_(self) -> Array:
        pairs = zip(self.subsets_, self.table_importances_, strict=True)
        importances = np.zeros(self.n_features_in_)
        for subset, importance in pairs:
            np.add.at(importances, list(subset), importance / len(subset))
        return importances

    def contributions(self, X: Any) -> Array:
        """Return each table's effect on each row.

        Returns
        -------
        array of shape (n_samples, n_tables + 1)
            A column for each of ``subsets_``, and a last one for the intercept. A row sums to the
            prediction without any offset: its logarithm for a log link, and ``decision_function``
            for a classifier. Three or more classes add a third axis.
        """
        values, model = self._read_rows(X), self._get_cache()[0]
        effects = np.empty((values.shape[1], len(self._terms) + 1, len(self._intercepts)))
        for index in range(len(self._terms)):
            effects[:, index] = model.evaluate(values, index)
        effects[:, -1] = self._intercepts
        return effects if len(self._intercepts) > 1 else effects[:, :, 0]

    def explain(self, X: Any) -> pd.DataFrame:
        """Return `contributions` as a frame, with a row for each row of `X`.

        ``frame["contribution"]`` has a column for each table and for the intercept, and
        ``frame["value"]`` has the columns of `X` that the model reads. Three or more classes each
        have a ``"contribution[label]"``.
        """
        import pandas as pd

        effects = np.atleast_3d(self.contributions(X))
        headers = [*map(format_title, self.names_), "(intercept)"]
        frames = {
            f"contribution{suffix}": pd.DataFrame(effects[:, :, output], columns=headers)
            for output, suffix in enumerate(self._list_output_suffixes())
        }
        values = self._check_input(X).take_frame(self.features_.tolist())
        frame = pd.concat(frames | {"value": values.set_axis(self._used_names, axis=1)}, axis=1)
        return frame.set_axis(X.index) if isinstance(X, pd.DataFrame) else frame

    def _format_sql(self, output: int) -> str:
        model, pairs = self._get_cache()[0], zip(self._used_columns, self._used_names, strict=True)
        return model.format_sql([column.describe_for_sql(name) for column, name in pairs], output)

    def _list_output_suffixes(self) -> list[str]:
        is_multiclass = len(self._intercepts) > 1
        return [f"[{format_name(label)}]" for label in self.classes_] if is_multiclass else [""]

    def _compute_sums(self, values: Array) -> Array:
        sums = self._get_cache()[0].evaluate(values)
        return sums if len(self._intercepts) > 1 else sums[:, 0]

    def _get_cache(self) -> tuple[_core.SumModel, set[int], inputs.ScalarReader]:
        """Return the core's model, the columns with a level for missing values, and a reader."""
        if (cache := getattr(self, "_cache", None)) is None:
            columns = self._columns
            nullable = {a.position for term in self._terms for a in term.axes if a.has_missing}
            nullable |= {i for i, c in columns.items() if c.levels and c.levels.has_missing}
            model = _core.SumModel(self._intercepts, self._terms, list(columns))
            cache = self._cache = model, nullable, inputs.ScalarReader(columns, nullable, self)
        return cache

    def _read_rows(self, X: Any) -> Array:
        _, nullable, reader = self._get_cache()
        if not hasattr(self, "_alleles") and (values := reader.read_rows(X)) is not None:
            return values
        return inputs.read_columns(self._check_input(X), self._columns, nullable)

    @property
    def _columns(self) -> dict[int, inputs.SumColumn]:
        return dict(zip(self.features_.tolist(), self._used_columns, strict=True))

    def _format_output(self) -> str:
        """Name the quantity that the tables sum to."""
        if not hasattr(self, "classes_"):
            return "the log of the mean" if self._link == "log" else "the prediction"
        is_binary = len(self.classes_) == 2
        return f"the log-odds of {format_value(self.classes_[1])}" if is_binary else "each score"

    def _format_summary(self) -> str:
        if not self._terms:
            return "No table is significant, so the model is a constant."
        intercepts = ", ".join(f"{value:.5g}" for value in self._intercepts)
        return (
            f"The model gives {self._format_output()} as {intercepts} plus {len(self._terms):,} "
            f"table(s), on {len(self.features_):,} of {self.n_features_in_:,} columns."
        )

    def _format_overview(self) -> list[TableColumn]:
        return [
            TableColumn("table", [format_title(names) for names in self.names_], "left"),
            TableColumn("importance", [f"{value:.1%}" for value in self.table_importances_]),
            TableColumn("cells", [f"{len(term.effects):,}" for term in self._terms]),
        ]


@dataclass(kw_only=True, eq=False, repr=False)
class JuntaSumRegressor(RegressorMixin, JuntaSum):
    """Predicts a number as a sum of small tables, each on a few columns.

    The exact search on the residuals proposes the tables, so an interaction is found even if none
    of its columns has a main effect. On noise the model is a constant.

    Parameters
    ----------
    max_k : int, optional
        The maximum number of columns in a table, up to 12. Every size up to it is searched, at
        any cost. By default, a budget of operations decides the largest size.
    compact : bool
        Trades some accuracy for at most twenty coarse tables.
    max_levels : int, optional
        The maximum number of labels in a column. By default, every label of five rows is kept.
    categorical, numeric, n_jobs
        As for :func:`juntas.search`.
    random_state : int, Generator or None
        Seeds the sampling of cuts and the folds. The model does not depend on `n_jobs`.
    loss : {"squared_error", "poisson", "gamma", "tweedie"}
        All but the first have a log link: the tables sum to the logarithm of the mean.
    tweedie_power : float
        The variance power for ``loss="tweedie"``, from 1 (Poisson) to 2 (gamma).
    monotonic_cst : dict or array, optional
        By column name, or for every column: 1 if the prediction must not decrease as that column
        increases, -1 if it must not increase, and 0 for no constraint.

    Attributes
    ----------
    subsets_, names_ : list of tuples
        The positions and the names of each table's columns, the most important table first.
    tables_ : list of DataFrame
        For each cell, its training ``rows``, ``effect`` and ``standard_error``. With a ``slope``,
        the effect is that halfway between ``from`` and ``to``, and is constant beyond them.
    intercept_ : float
    table_importances_, feature_importances_ : array
        Each table's mean absolute effect, as a fraction of their sum, and the same by column.
    features_ : array
        The positions of the columns that the model reads.
    notes_ : list of str
    n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> X = np.random.default_rng(0).integers(2, size=(500, 12))
    >>> JuntaSumRegressor(compact=True).fit(X, 3.0 * (X[:, 4] ^ X[:, 9]) + X[:, 2]).subsets_
    [(4, 9), (2,)]
    """

    _target_type = "numeric"
    _schema = Schema({**SUM_FIELDS, "link": _LINK_FIELD})

    loss: str = "squared_error"
    tweedie_power: float = 1.5

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        frequencies: Any = None,
        *,
        groups: Any = None,
        offset: Any = None,
    ) -> Self:
        """Fit the tables. `sample_weight` and `frequencies` are as for :func:`juntas.search`.

        `groups` identifies each row's subject, if the rows of one subject are correlated. `offset`
        is a known term of each row's sum, such as ``log(exposure)`` for a log link.
        """
        power = self._get_tweedie_power()
        self._fit(X, y, sample_weight, frequencies, groups, offset, power)
        self._link = "log" if power else "identity"
        return self

    def _get_tweedie_power(self) -> float:
        power = check_real("tweedie_power", self.tweedie_power, 1, 2)
        powers = {"squared_error": 0, "poisson": 1, "gamma": 2, "tweedie": power}
        return powers[check_choice("loss", self.loss, list(powers))]

    def predict(self, X: Any, *, offset: Any = None) -> Array:
        """Predict the mean. `offset` is as for `fit`, and is zero by default."""
        sums = self._compute_sums(self._read_rows(X))
        if offset is not None:
            sums += inputs.check_offset(offset, len(sums))
        return np.exp(sums) if self._link == "log" else sums

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> float:
        """Return the R² of `predict`. Pass `offset` if `y` includes one."""
        from sklearn.metrics import r2_score  # slow to import

        return float(r2_score(y, self.predict(X, offset=offset), sample_weight=sample_weight))

    def to_sql(self, *, offset: str | None = None) -> str:
        """Return `predict` as an SQL expression. `offset` names a column that holds the offset."""
        total = self._format_sql(0) + ("" if offset is None else f"\n+ {inputs.quote_sql(offset)}")
        return f"EXP({total})" if self._link == "log" else f"({total})"


@dataclass(kw_only=True, eq=False, repr=False)
class JuntaSumClassifier(ClassifierMixin, JuntaSum):
    """Predicts a class from a sum of small tables, each on a few columns.

    With two classes, the tables sum to the log-odds of the second. With more, a cell has an effect
    for each class, and the softmax of the sums gives the probabilities.

    Parameters
    ----------
    class_weight : "balanced" or dict, optional
    max_k, compact, max_levels, categorical, numeric, n_jobs, random_state, monotonic_cst
        As for :class:`JuntaSumRegressor`. Constraints need two classes, and apply to the second.

    Attributes
    ----------
    classes_ : array
    subsets_, names_, tables_, intercept_, table_importances_, feature_importances_, features_
        As for :class:`JuntaSumRegressor`.
    """

    _target_type = "classes"
    _schema = Schema({**SUM_FIELDS, "classes": VALUES.with_attribute("classes_")})

    class_weight: Any = None

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        frequencies: Any = None,
        *,
        groups: Any = None,
    ) -> Self:
        """Fit the tables. The arguments are as for :meth:`JuntaSumRegressor.fit`."""
        self.classes_ = self._fit(X, y, sample_weight, frequencies, groups).distinct.values
        return self

    def to_sql(self, *, label: Any = None) -> str:
        """Return the probability of `label` as an SQL expression; by default, the second of two."""
        check_is_fitted(self)
        classes = list(self.classes_)
        if label not in classes and (label is not None or len(classes) > 2):
            raise ValueError(f"label must be one of {format_list(classes)}, not {label!r}")
        index = 1 if label is None else classes.index(label)
        if len(classes) == 2:
            return f"(1 / (1 + EXP({'-' if index else ''}({self._format_sql(0)}))))"
        odds = [f"EXP({self._format_sql(output)})" for output in range(len(classes))]
        return f"({odds[index]} / ({' + '.join(odds)}))"

    def decision_function(self, X: Any) -> Array:
        return self._compute_sums(self._read_rows(X))

    def predict_proba(self, X: Any) -> Array:
        sums = self._compute_sums(self._read_rows(X))
        return np.asarray(softmax(sums, axis=1) if sums.ndim == 2 else expit(np.c_[-sums, sums]))

    def predict(self, X: Any) -> Array:
        sums = self._compute_sums(self._read_rows(X))
        indices = sums.argmax(axis=1) if sums.ndim == 2 else (sums > 0).astype(np.intp)
        return np.asarray(self.classes_[indices])
