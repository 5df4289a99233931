"""The input schema of a saved model, and the table that it predicts from."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from juntas._data.levels import Levels
from juntas._data.table import LazyTable, as_array
from juntas._models.polynomial.encoding import Coding
from juntas._models.sum.estimators import JuntaSum
from juntas._utils import Array
from juntas.files import Snp
from juntas.files._input_schema import ColumnSchema, FileLayout, InputSchema

if TYPE_CHECKING:
    import pandas as pd


class ModelInput(LazyTable):
    """A table with the training table's width, which stores only the columns the model uses."""

    def __init__(self, model: Any, X: pd.DataFrame, positions: Sequence[int]) -> None:
        super().__init__(len(X), getattr(model, "feature_names_in_", range(model.n_features_in_)))
        self._columns = dict(zip(positions, (column for _, column in X.items()), strict=True))

    def get_column(self, position: int) -> Array:
        return as_array(self._columns[position])


def get_input_schema(model: Any, key: str) -> tuple[InputSchema, list[int]]:
    """Return the schema of the model's columns, and their positions in the training table."""
    if stored := (getattr(model, "metadata_", None) or {}).get(key):
        return InputSchema.from_dict(stored), model.features_.tolist()
    # A model fitted in Python stores no schema, so derive one from its levels.
    names = getattr(model, "feature_names_in_", None)
    if names is None:
        raise ValueError(
            "the model has no feature_names_in_; fit it on named columns to predict a file"
        )
    coding: Coding | None = getattr(model, "_coding", None)
    dates = set()
    if isinstance(model, JuntaSum):
        levels = {position: column.levels for position, column in model._columns.items()}
        dates = {position for position, column in model._columns.items() if column.kind == "dates"}
    elif coding is None:
        levels = dict(zip(model.features_.tolist(), model._levels, strict=True))
    else:
        levels = {column.position: column.levels for column in coding.columns}
    columns = [
        ColumnSchema(names[position], "date", None, None)
        if position in dates
        else _build_column_schema(names[position], column_levels)
        for position, column_levels in levels.items()
    ]
    if alleles := getattr(model, "_alleles", None):
        columns = [
            replace(column, snp=Snp.with_alleles(column.name, alleles[position]))
            for column, position in zip(columns, levels, strict=True)
        ]
    layout = FileLayout(header_names=list(names[:3]))
    return InputSchema("prediction", columns, None, layout), list(levels)


def _build_column_schema(name: str, levels: Levels | None) -> ColumnSchema:
    if levels is None:
        return ColumnSchema(name, "measurement", None, None, may_have_thousands=True)
    if levels.values is None:
        assert levels.edges is not None
        return ColumnSchema.from_values(name, levels.edges, 0)
    if len(levels.values) == 0:
        return ColumnSchema(name, "spelt" if levels.has_other else "number", [], None)
    return ColumnSchema.from_values(name, levels.values, len(levels.values))
