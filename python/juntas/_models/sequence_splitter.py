"""A scikit-learn transformer from sequences to one column per site."""

import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import InputTags
from sklearn.utils.validation import check_is_fitted, validate_data

from juntas._data.sequences import (
    InvalidVariantError,
    MutationLists,
    Sequences,
    Sites,
    are_mutation_lists,
)
from juntas._data.table import as_array
from juntas._io import fields as f
from juntas._models.estimator import TableEstimator
from juntas._saving.files import OUTPUT_FIELD
from juntas._utils import Array

_MISSING_SITES = "?."
_STRINGS = f.sequence(f.STRING)
_TARGET = f.STRING.allow_none().with_default(None)
_SITES = f.record(
    Sites, {"numbers": _STRINGS, "wild_type": _STRINGS.allow_none(), "target": _TARGET}
)


class SequenceSplitter(TransformerMixin, TableEstimator):
    """Turns one column of sequences, or of mutation lists, into a column for each site.

    Sequences such as ``"MKLV"`` must have one length. Lists are like ``"K2R:L13F"`` or
    ``"p.[Lys2Arg;Leu13Phe]"``, and give a column for each site that changes. Letter case does not
    matter. A column is named by the input column, or ``site``, and the site's number.

    Attributes
    ----------
    reference_ : dict or None
        The wild type that mutation lists imply, in the form that `spectrum` accepts.
    n_features_in_, feature_names_in_
        As in scikit-learn. A frame must have the same column name in `fit` and `transform`.

    Examples
    --------
    >>> SequenceSplitter().fit_transform(["WT", "K2R", "K2R:L13F"])
      site_2 site_13
    0      K       L
    1      R       L
    2      R       F
    """

    _schema = f.Schema(
        {
            "name": f.STRING.with_attribute("_name"),
            "sites": _SITES.with_attribute("_sites"),
            "feature_names_in": f.VALUES.with_attribute("feature_names_in_").allow_unset(),
            "output": OUTPUT_FIELD,
        },
        lambda splitter: setattr(splitter, "n_features_in_", 1),
        ("n_features_in_",),
    )
    _sites: Sites

    def fit(self, X: Any, y: Any = None) -> Self:
        self._fit_sites(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> pd.DataFrame:
        return self._build_frame(X, *self._fit_sites(X))

    def transform(self, X: Any) -> pd.DataFrame:
        check_is_fitted(self)
        if hasattr(X, "columns") and hasattr(self, "feature_names_in_"):
            validate_data(self, X, reset=False, skip_check_array=True, ensure_2d=False)
        variants, index = _parse_variants(X, self._sites)
        if isinstance(variants, MutationLists) and (note := variants.format_unseen_note()):
            warnings.warn(note, stacklevel=3)
        return self._build_frame(X, variants, index)

    def _fit_sites(self, X: Any) -> tuple[Sequences | MutationLists, Array]:
        variants, index = _parse_variants(X, None)
        validate_data(self, X, skip_check_array=True, ensure_2d=False)
        self.n_features_in_ = 1
        name = next(iter(X.columns)) if hasattr(X, "columns") else getattr(X, "name", None)
        self._name, self._sites = name if name and isinstance(name, str) else "site", variants.sites
        return variants, index

    def _build_frame(
        self, X: Any, variants: Sequences | MutationLists, index: Array
    ) -> pd.DataFrame:
        names, columns = self.get_feature_names_out(), variants.iter_columns(index, _MISSING_SITES)
        labels = X.index if isinstance(X, pd.Series | pd.DataFrame) else None
        return pd.DataFrame(dict(zip(names, columns, strict=True)), labels, copy=False)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        check_is_fitted(self)
        name = self._name
        if input_features is not None:
            (name,) = OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        return np.array(self._sites.get_column_names(name), object)

    @property
    def reference_(self) -> dict[str, str] | None:
        names, wild_type = self.get_feature_names_out(), self._sites.wild_type
        return None if wild_type is None else dict(zip(names, wild_type, strict=True))

    def __sklearn_is_fitted__(self) -> bool:
        return "_sites" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags = InputTags(one_d_array=True, two_d_array=False, string=True)
        tags.transformer_tags.preserves_dtype = []
        return tags


def _parse_variants(X: Any, known: Sites | None) -> tuple[Sequences | MutationLists, Array]:
    """Return the distinct variants, and each row's index into them."""
    values = np.array(X, object) if isinstance(X, list | tuple) else as_array(X)
    if values.ndim == 0 or values.size == 0 or values.size != len(values):
        raise ValueError(f"X must be one column of sequences, but has the shape {values.shape}")
    index, distinct = pd.factorize(values.ravel(), use_na_sentinel=False)
    strings = distinct.tolist()
    try:
        for i, value in enumerate(strings):
            if not isinstance(value, str):
                problem = "is not a string; use pandas with dtype=str, keep_default_na=False"
                raise InvalidVariantError(i, problem)
        if not (known.wild_type if known else are_mutation_lists(strings)):
            return Sequences.from_strings(strings, known), index
        lists = MutationLists.from_strings(strings, known)
        if lists.unsupported:
            problem = "contains a mutation that is not a substitution; remove such rows"
            raise InvalidVariantError(lists.unsupported[0], problem)
    except InvalidVariantError as error:
        row = np.argmax(index == error.index)
        raise ValueError(f"row {row} of X: {strings[error.index]!r} {error}") from None
    return lists, index
