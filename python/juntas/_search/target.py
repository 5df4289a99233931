"""One target of a search: its encoding for the core, its evidence, and its result."""

import time
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import cached_property
from math import inf
from typing import Any, NamedTuple

import numpy as np

from juntas import _core
from juntas._data.encoding import EncodedTable, Encoder
from juntas._data.levels import DistinctValues
from juntas._data.target import Target
from juntas._execution.job import CoreTarget, Job, SearchSession
from juntas._search.options import ROBUST_CRITERION
from juntas._search.result import PER_SUBSET, SearchResult
from juntas._utils import Array

_EMPTY = np.empty(0)
# Duplicate detection looks for a continuous column among this many columns and values.
_MAX_PROBED_COLUMNS, _MAX_PROBED_VALUES = 3, 2000
_MAX_REPORTED_OUTLIERS = 5
# Assessing the listed subsets may overrun the deadline by this much.
_GRACE_SECONDS = 0.4
_MAX_LIST_GROWTH = 30


class SizeResult(NamedTuple):
    """The best subsets of one k, with their evidence."""

    job: Job
    core: _core.SearchResult
    evidence: list[_core.Evidence]
    is_truncated: bool = False


class SearchTarget:
    def __init__(
        self, target: Target, criterion: str, encoder: Encoder, encoded: EncodedTable
    ) -> None:
        self.target, self.criterion = target, criterion
        self._encoder, self._encoded, self._rows = encoder, encoded, encoder.rows
        target.distinct.release_cache()

    def to_core_target(self, weights: Array | None) -> CoreTarget:
        target, weights = self.target, _EMPTY if weights is None else weights
        if target.type == "classes":
            return CoreTarget(target.class_indices.astype(np.int32), _EMPTY, weights)
        values = target.normal_scores if self.criterion == ROBUST_CRITERION else target.numbers
        return CoreTarget(np.empty(0, np.int32), values, weights)

    def to_ranking_target(self, drop_duplicates: bool = False) -> CoreTarget:
        weights = self.target.weights
        if drop_duplicates and self.original_rows is not None:
            weights = self.original_rows * (1 if weights is None else weights)
        return self.to_core_target(weights)

    def _to_evidence_target(self) -> _core.Target:
        """Weight the rows by their frequencies only, since class weights are not evidence."""
        return _core.Target(*self.to_core_target(self._rows.frequencies))

    @property
    def _sampling(self) -> tuple[Array, Array]:
        weights = self._rows.sample_weights
        return _EMPTY if weights is None else weights, self._independence_weights

    def assess(self, job: Job, subsets: Sequence[Sequence[int]]) -> list[_core.Evidence]:
        target, options = self._to_evidence_target(), job.options.to_core()
        return _core.assess(job.samples, target, subsets, options, *self._sampling)

    def _test_interactions(self, job: Job, subsets: Sequence[Sequence[int]]) -> Array | None:
        if job.options.k < 2:
            return None
        target = self.to_core_target(self._rows.frequencies)
        if self.criterion == ROBUST_CRITERION:  # the test takes raw values, and ranks them itself
            target = target._replace(values=self.target.numbers)
        arguments = job.samples, _core.Target(*target), subsets, job.options.to_core()
        interacts = _core.interacts(*arguments, *self._sampling, self._encoded.ordered)
        return np.array(interacts, bool) if len(interacts) == len(subsets) else None

    @cached_property
    def original_rows(self) -> Array | None:
        """1 for each independent row and 0 for each duplicate, or None without duplicates."""
        return self._independence_weights.round() if len(self._independence_weights) else None

    @cached_property
    def _independence_weights(self) -> Array:
        distinct = self.target.distinct
        if self._rows.frequencies is not None or distinct.size == distinct.row_count:
            return _EMPTY
        target = _core.Target(*self.to_core_target(None))
        return _core.shares_of_copies(self._encoded.samples, target, self._find_continuous_values())

    def _find_continuous_values(self) -> Array:
        """Return the target or a binned column, if its values would rarely tie by chance."""
        if self.target.type == "numeric" and _is_continuous(self.target.distinct.values):
            return self.target.numbers
        for position in self._encoded.binned[:_MAX_PROBED_COLUMNS]:
            column = self._rows.take(self._encoder.table.get_column(position))
            sample = column[:_MAX_PROBED_VALUES]
            if column.dtype.kind in "iuf" and _is_continuous(
                DistinctValues.from_column(sample).values
            ):
                return column.astype(np.float64, copy=False)
        return _EMPTY

    def create_k_selector(
        self, job: Job, max_k: int | None, target_count: int, may_exceed: bool
    ) -> _core.KSelector:
        arguments = job.samples, _core.Target(*self.to_ranking_target()), job.options.to_core()
        return _core.KSelector(*arguments, max_k or 0, target_count, may_exceed, _core.SIZE_BUDGET)

    def select_k(
        self, selector: _core.KSelector, sizes: list[SizeResult], deadline: float
    ) -> SearchResult:
        """Return the result for the best k, given the results of the exhaustive searches."""
        for size in sizes:
            selector.add(size.core, size.evidence)
        targets = _core.Target(*self.to_ranking_target()), self._to_evidence_target()
        selected = selector.select(*targets, *self._sampling, deadline - time.monotonic())
        job = replace(sizes[0].job, options=replace(sizes[0].job.options, k=selected.k))
        is_truncated = any(size.is_truncated for size in sizes if size.job.options.k == selected.k)
        result = self.build_result(
            SizeResult(job, selected.result, selected.evidence, is_truncated)
        )
        fits = [self._get_names(self._get_positions(fit)) for fit in selected.exact_fits]
        return replace(result, max_k=selected.max_k, exact_fits=fits)

    def build_constant_result(self, job: Job) -> SearchResult:
        """Return the result for a constant target, which lists only the empty subset."""
        job = replace(job, options=replace(job.options, k=0, include=(), permutations=0))
        result = self.build_result(SizeResult(job, _core.SearchResult(), []))
        zeros: dict[str, Any] = {
            name: np.zeros(1, empty.dtype)
            for name in PER_SUBSET
            if isinstance(empty := getattr(result, name), np.ndarray)
        }
        zeros["rows_used"] += result.n_rows
        return replace(result, subsets=[()], names=[()], is_constant=True, **zeros)

    def _get_positions(self, packed_indices: Sequence[int]) -> tuple[int, ...]:
        return tuple(map(self._encoded.positions.__getitem__, packed_indices))

    def _get_names(self, positions: Sequence[int]) -> tuple[Hashable, ...]:
        return tuple(map(self._encoder.table.names.__getitem__, positions))

    def build_result(self, size: SizeResult) -> SearchResult:
        """Convert `size` from packed columns and selected rows to those of the input table."""

        def gather(records: Sequence[object], name: str, dtype: type = float) -> Any:
            return np.array([getattr(record, name) for record in records], dtype)

        encoded, rows, options, target = self._encoded, self._rows, size.job.options, self.target
        has_classes = target.type == "classes"
        row_count = rows.count if rows.frequencies is None else int(rows.frequencies.sum())
        baseline_errors = None
        if has_classes:
            baseline_errors = row_count - int(
                np.bincount(target.class_indices, rows.frequencies).max()
            )
        is_robust = self.criterion == ROBUST_CRITERION
        outliers = target.outlier_rows if is_robust else np.empty(0, np.intp)
        outlier_rows = outliers if rows.indices is None else rows.indices[outliers]
        core, ranked = size.core, size.core.best
        subsets = [self._get_positions(best.columns) for best in ranked]
        return SearchResult(
            subsets=subsets,
            names=[self._get_names(subset) for subset in subsets],
            scores=gather(ranked, "score"),
            gains=gather(ranked, "gain"),
            p_values=gather(ranked, "p_value") if core.permutations else None,
            errors=gather(size.evidence, "weighted_errors", np.int64) if has_classes else None,
            rows_used=gather(size.evidence, "weighted_rows", np.int64),
            evidence=gather(size.evidence, "log_odds"),
            beats_chance=gather(size.evidence, "beats_chance", bool),
            needs_all=gather(size.evidence, "needs_all", bool),
            owes_to_missing=gather(size.evidence, "owes_to_missing", bool),
            spread_only=gather(size.evidence, "spread_only", bool),
            interacts=self._test_interactions(size.job, [best.columns for best in ranked]),
            criterion=self.criterion,
            rank_by=options.rank_by,
            missing="omit" if options.omit_missing else "level",
            min_distance=options.min_distance,
            min_rows=core.min_rows,
            max_levels=self._encoder.max_levels,
            n_bins=self._encoder.n_bins,
            optimal=core.coverage == 1,
            coverage=core.coverage,
            device=core.device,
            noise_ruled_out=core.noise_ruled_out,
            is_cut_short=size.is_truncated,
            n_permutations=core.permutations,
            unfinished_permutations=options.permutations - core.permutations,
            max_k=None,
            exact_fits=[],
            n_rows=row_count,
            n_subsets=size.job.subset_count,
            target=target.name,
            target_type=target.type,
            is_type_guessed=target.is_type_guessed,
            is_constant=False,
            classes=target.distinct.values if has_classes else None,
            baseline_errors=baseline_errors,
            weightless_rows=rows.zero_weight_count,
            copied_rows=0 if self.original_rows is None else int((self.original_rows == 0).sum()),
            wild_rows=outlier_rows,
            wild_places=tuple(f"at position {i:,}" for i in outlier_rows[:_MAX_REPORTED_OUTLIERS]),
            wild_values=target.numbers[outliers[:_MAX_REPORTED_OUTLIERS]]
            if len(outliers)
            else _EMPTY,
            included=self._get_names(self._get_positions(options.include)),
            identifiers=self._get_names(encoded.identifiers),
            binned=self._get_names(encoded.binned),
            pooled=self._get_names(encoded.pooled),
        )


def _is_continuous(values: Array) -> bool:
    """Return whether the ascending `values` are unevenly spaced, and so do not fill a grid."""
    middle = len(values) // 2
    window = values[max(0, middle - _MAX_PROBED_VALUES) : middle + _MAX_PROBED_VALUES]
    steps = np.sort(np.diff(window.astype(np.float64)))
    return len(steps) >= 30 and bool(steps[len(steps) // 2] >= 3 * steps[len(steps) // 10])


def collect_results(
    session: SearchSession, targets: Sequence[SearchTarget], deadline: float
) -> list[SizeResult]:
    """Assess each target's best subsets. Lists are truncated as needed to meet `deadline`."""
    job, full_length = session.job, min(session.job.options.top, session.job.subset_count)
    length = full_length if deadline == inf else 1
    while True:
        start, sizes = time.monotonic(), []
        results = session.core.results(length)
        for result in results:
            result.device = session.device
        if length == full_length:
            del session  # frees its copy of the targets before `assess` makes another
        for target, result in zip(targets, results, strict=True):
            evidence = target.assess(job, [subset.columns for subset in result.best])
            sizes.append(SizeResult(job, result, evidence, len(evidence) == length < full_length))
        now = time.monotonic()
        growth = (deadline + _GRACE_SECONDS - now) / max(now - start, 1e-6)
        next_length = min(full_length, int(length * min(growth, _MAX_LIST_GROWTH)))
        if next_length <= length or not any(size.is_truncated for size in sizes):
            return sizes
        length = next_length
