"""The cell tables from which a junta predicts. cpp/include/juntas/predictor.hpp defines them."""

from dataclasses import dataclass

import numpy as np

from juntas._io import fields as f
from juntas._utils import Array


@dataclass(eq=False)
class CellTotals:
    levels: Array  # by column and occupied cell
    sums: Array  # by cell and quantity

    def __len__(self) -> int:
        return len(self.sums)


@dataclass(eq=False)
class ClassTable:
    cells: CellTotals
    predictions: Array
    probabilities: Array
    uses_votes: bool


@dataclass(eq=False)
class MeanTable:
    cells: CellTotals
    predictions: Array
    mean: float
    spread: float
    uses_votes: bool


SUMS_FIELD = f.exact_array(np.float64, 2, finite=True)
_CELLS = f.record(CellTotals, {"levels": f.exact_array(np.int16, 2), "sums": SUMS_FIELD})
_SHARED = {"cells": _CELLS, "predictions": f.array("f", finite=True), "uses_votes": f.BOOLEAN}
CLASS_TABLE_FIELD = f.record(
    ClassTable, _SHARED | {"predictions": f.array("i"), "probabilities": SUMS_FIELD}
)
MEAN_TABLE_FIELD = f.record(MeanTable, _SHARED | {"mean": f.FINITE_FLOAT, "spread": f.FINITE_FLOAT})
