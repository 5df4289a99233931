"""The rules under which checkpoints of earlier versions resume.

A checkpoint stores a hash of the encoded data and options. It matches only if the input is encoded
exactly as the release that wrote it did, so these subclasses restore each rule that has changed.
"""

from dataclasses import replace
from typing import Any

from juntas._data.encoding import ColumnProfile, Encoder
from juntas._data.levels import DistinctValues, Levels
from juntas._data.table import Table
from juntas._data.target import Target, TargetType
from juntas._data.weights import RowSelection, are_integers, check_row_weights
from juntas._execution.checkpoint import Checkpoint
from juntas._execution.job import Job
from juntas._execution.runner import Runner
from juntas._search.driver import SearchDriver
from juntas._search.options import SearchOptions
from juntas._search.target import SearchTarget


def create_driver(X: Any, y: Any, options: SearchOptions, many: bool = False) -> SearchDriver:
    """Return a driver with the rules of `options.checkpoint`, or else with the current rules."""
    runner = Runner(options)
    driver_type = _DRIVERS.get(runner.checkpoint and runner.checkpoint.version, SearchDriver)
    return driver_type(X, y, options, runner, many)


def get_encoder_type(checkpoint: Checkpoint | None) -> type[Encoder]:
    return _DRIVERS.get(checkpoint and checkpoint.version, SearchDriver).encoder_type


class Version2Encoder(Encoder):
    """ISO 8601 strings and a cross's letters are labels, and a time index is an identifier."""

    def __init__(self, table: Table, *arguments: Any) -> None:
        super().__init__(table.drop_dosages(), *arguments)

    def _find_cross_order(self, levels: Levels) -> list[int]:
        return []

    def _read_column(self, position: int) -> DistinctValues:
        return DistinctValues.from_column(self.table.get_raw_column(position))

    def _is_time_index(self, position: int) -> bool:
        return False


class _Version2Driver(SearchDriver):
    encoder_type = Version2Encoder
    release = "0.2.0"


class _Version1Encoder(Version2Encoder):
    """Only unique strings are identifiers, and up to `max_levels` values are never binned."""

    def _may_be_names(self, position: int) -> bool:
        return False

    def fit_levels(self, position: int, profile: ColumnProfile) -> Levels:
        return super().fit_levels(position, profile._replace(is_measurement=False))


class _Version1Driver(SearchDriver):
    encoder_type = _Version1Encoder
    release = "0.1.0"

    def _select_rows(self) -> RowSelection:
        """Integer sample weights count as frequencies, and frequencies are never expanded."""
        row_count, sample_weight = self.table.row_count, self._options.sample_weight
        rows = RowSelection.from_weights(row_count, sample_weight, self._options.frequencies)
        weights = check_row_weights("sample_weight", sample_weight, row_count)
        if weights is None or not are_integers(weights) or weights.max() == 1:
            return rows
        return replace(rows, weights=rows.take(weights))

    def _encode_target(self, y: Any, type: TargetType | None, many: bool) -> Target:
        """Counts are classes."""
        target = super()._encode_target(y, type, many)
        return super()._encode_target(y, "classes", many) if target.is_type_guessed else target

    def _resolve_criterion(self, target: Target) -> str:
        """Outliers do not select rank_bic, and a classifier with a given k may rank by error."""
        assert self._runner.checkpoint
        if self._options.criterion != "auto":
            return self._options.criterion
        if target.type == "numeric":
            return "squared_error_bic"
        return "error" if self._runner.checkpoint.criteria == {"error"} else "aic"

    def _create_job(self, targets: list[SearchTarget]) -> Job:
        """There is no `min_rows`, duplicates count, and missing="auto" is a level for numbers."""
        job = super()._create_job(targets)
        is_level = targets[0].target.type == "numeric" and self._options.missing == "auto"
        options = replace(
            job.options, min_rows=0, omit_missing=job.options.omit_missing and not is_level
        )
        return Job(job.samples, [target.to_ranking_target() for target in targets], options)

    def _get_k_limits(self) -> tuple[int, bool]:
        return 1, False


_DRIVERS: dict[object, type[SearchDriver]] = {1: _Version1Driver, 2: _Version2Driver}
