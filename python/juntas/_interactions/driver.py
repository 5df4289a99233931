"""Runs the baseline, the scans and the refits for each target of one call."""

import hashlib
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from juntas import _core
from juntas._data.table import Table, as_table, compute_coordinates
from juntas._execution.estimate import Estimate, estimate_jobs
from juntas._execution.job import CoreOptions, CoreTarget, Job, SearchSession
from juntas._execution.options import split_deadline
from juntas._execution.runner import Runner
from juntas._execution.shards import BaseShard, collect_shards, list_sources
from juntas._interactions.options import InteractionOptions, Study, select_kinship_rows
from juntas._interactions.result import InteractionResult, PackedTable, build_result
from juntas._io.versioned_json import JsonFormat
from juntas._search.legacy import Version2Encoder, get_encoder_type
from juntas._utils import Array

type _ColumnSets = tuple[list[int], list[int]]
# Without an executor, a merge repeats the scan only up to this many subsets times rows.
_MAX_MERGE_RESCAN_SIZE = 2e13


@dataclass(frozen=True, kw_only=True)
class ScanOptions(CoreOptions):
    """The options of a scan, in a form that can be pickled for workers."""

    screening_p: float
    ordered: Sequence[bool] = field(repr=False)
    between: _ColumnSets | None = field(repr=False)

    def to_core(self) -> _core.SearchOptions:
        options = super().to_core()
        options.interaction = _core.InteractionScan(self.ordered, self.screening_p)
        options.between = _core.Between(*self.between) if self.between else None
        return options

    def compute_identity(self) -> dict[str, Any]:
        columns = hashlib.sha256(repr((list(self.ordered), self.between)).encode()).hexdigest()
        keys = {"criterion": "interaction", "screening_p": self.screening_p, "columns": columns}
        return super().compute_identity() | keys


@dataclass(frozen=True)
class ScanJob(Job):
    options: ScanOptions

    @cached_property
    def subset_count(self) -> int:
        if self.options.between:
            return SearchSession(self).subsets_per_pass
        return super().subset_count

    @cached_property
    def digest(self) -> str:
        return str(self.compute_identity()["data"])


@dataclass(frozen=True, eq=False, repr=False)
class InteractionShard(BaseShard):
    """The best subsets of shard `index` of `count` of a scan. It contains no rows of X."""

    _format = JsonFormat("juntas-interaction-shard", 1, "shard of a scan for interactions")
    leads: Array  # a row for each subset: 0 or its permutation from 1, its key and its columns

    @classmethod
    def _from_document(cls, document: dict[str, Any]) -> Self:
        search = dict(document["search"])
        candidates = np.array(document["leads"], np.int64).reshape(-1, 2 + search["k"])
        return cls(int(document["index"]), int(document["count"]), search, candidates)

    def _to_document(self) -> dict[str, Any]:
        document = {"index": self.index, "count": self.count, "search": self.search}
        return document | {"leads": self.leads.tolist()}


class TargetTest:
    """The fitted baseline of one target. `is_legacy` selects the core's `legacy_baseline`."""

    def __init__(
        self, options: InteractionOptions, study: Study, tables: list[PackedTable], is_legacy: bool
    ) -> None:
        self.options, self.study, self.tables, self.job_count = options, study, tables, 0
        packed, background = tables[0], tables[-1]
        core = options.to_core()
        core.ordered, core.background_ordered = packed.encoded.ordered, background.encoded.ordered
        core.legacy_baseline = is_legacy
        if options.target_count > 1 and not is_legacy:
            core.kinship_cache = background.kinship_cache
        if packed.encoded.has_dosages:
            encoder, positions = packed.encoder, packed.encoded.positions
            core.set_dosage_reader(lambda column: encoder.read_dosages(positions[column]))
        if (is_male := getattr(background.encoder.table, "male_indicator", None)) is not None:
            core.sexes = study.rows.take(is_male).tolist()
        if options.kinship is not None:
            core.set_kinship(select_kinship_rows(options.kinship, study))
        count = core.permutations
        self.permutation_identity = {"permutations": count, "seed": core.seed if count else 0}
        if core.min_distance:
            coordinates = compute_coordinates(options.loci, packed.encoder.table)
            core.loci = [coordinates[position] for position in packed.encoded.positions]
        self._sets = _resolve_between(options.between, packed)
        core.between = _core.Between(*self._sets) if self._sets else None
        if options.subsets is not None:
            core.subsets = subsets = _resolve_subsets(options.subsets, packed)
            core.k = len(subsets[0])
        variables = [values for _, values in study.variables]
        extra = None if background is packed else background.encoded.samples
        inputs = packed.encoded.samples, study.to_core(), variables, study.offset
        self.core_arguments = *inputs, core, extra

    @cached_property
    def core(self) -> _core.InteractionTest:
        return _core.InteractionTest(*self.core_arguments)

    def create_job(self) -> ScanJob:
        self.job_count += 1
        return self._build_job(self.core.scan_options(), [self.core.screening_values()])

    def create_permutation_job(self) -> ScanJob:
        return self._build_job(self.core.make_permutation_options(), self.core.permute_values())

    def _build_job(self, scan: _core.SearchOptions, targets: list[Array]) -> ScanJob:
        assert scan.interaction
        encoded, no_labels = self.tables[0].encoded, np.empty(0, np.int32)
        names = ("k", "top", "omit_missing", "min_rows", "loci", "min_distance", "threads")
        options = ScanOptions(
            **{name: getattr(scan, name) for name in names},
            screening_p=scan.interaction.max_p,
            ordered=encoded.ordered,
            between=self._sets,
        )
        core_targets = [CoreTarget(no_labels, values, np.empty(0)) for values in targets]
        return ScanJob(encoded.samples, core_targets, options)

    def create_legacy_job(self) -> ScanJob:
        return TargetTest(self.options, self.study, self.tables[:1], True).create_job()


class InteractionDriver:
    """Tests one target at a time. Keyword arguments override the options for that target."""

    def __init__(self, options: InteractionOptions) -> None:
        self._options, self._deadline = options, options.deadline
        self._thread_count = options.to_core().threads
        self._runner = Runner(options)
        self._encoder_type = get_encoder_type(self._runner.checkpoint)
        self._tables: list[PackedTable] = []  # X, and then the background if there is one

    def run_test(
        self, X: Any, y: Any, time_fraction: float = 1, **overrides: Any
    ) -> InteractionResult:
        """Test `y`, with that fraction of the remaining time for its scans."""
        deadline = split_deadline(self._deadline, time_fraction)
        test, coverage, device = self.prepare_target(X, y, overrides), 1.0, "cpu"
        options = test.options
        job = test.create_job() if options.subsets is None else None
        if job and options.shards is not None:
            sources = list_sources(options.shards)
            try:
                candidates = _merge_shards(sources, test, job)
            except ValueError as error:  # a shard does not record which release encoded its table
                self._encoder_type, self._tables = Version2Encoder, []
                job = (test := self.prepare_target(X, y, overrides)).create_job()
                try:
                    candidates = _merge_shards(sources, test, job)
                except ValueError:
                    raise error from None
            permuted = candidates[candidates[:, 0] > 0]
            permuted[:, 0] -= 1
            test.core.refit_permutations(permuted, options.n_permutations)
            needs_rescan = test.core.refit(candidates[candidates[:, 0] == 0], True)
            is_small = job.subset_count * job.samples.rows <= _MAX_MERGE_RESCAN_SIZE
            job = test.create_job() if needs_rescan and (is_small or options.executor) else None
        while job:
            session = self._run_scan(test, job, deadline)
            coverage, device = session.get_coverage(0), session.device
            candidates = session.get_partial_result(session.target_range).candidates
            if options.n_permutations and test.job_count == 1:
                test.core.refit_permutations(*self._scan_permutations(test, deadline))
            needs_rescan = test.core.refit(candidates, session.job is not job)
            job = test.create_job() if needs_rescan and time.monotonic() < deadline else None
        return build_result(test.core.finish(), test.study, test.tables, options, coverage, device)

    def scan_shard(self, X: Any, y: Any, **overrides: Any) -> InteractionShard:
        assert self._options.shard
        (index, count), test = self._options.shard, self.prepare_target(X, y, overrides)
        session = self._run_scan(test, test.create_job(), self._deadline)
        layout = {"tile_side": session.core.tile_side, "shards": count} | test.permutation_identity
        candidates = session.get_partial_result(session.target_range).candidates
        candidates = candidates.reshape(-1, 2 + session.job.options.k)
        if test.options.n_permutations:
            permuted = self._scan_permutations(test, self._deadline)[0]
            permuted[:, 0] += 1
            candidates = np.r_[candidates, permuted.reshape(-1, candidates.shape[1])]
        return InteractionShard(index, count, session.job.compute_identity() | layout, candidates)

    def estimate_cost(self, X: Any, y: Any, **overrides: Any) -> Estimate:
        if self._options.subsets is not None:
            raise ValueError("subsets replaces the scan, so there is no cost to estimate")
        start, cpu_start = time.monotonic(), time.process_time()
        jobs = [(test := self.prepare_target(X, y, overrides)).create_job()]
        jobs += [test.create_permutation_job()] if test.options.n_permutations else []
        seconds, cpu_seconds = time.monotonic() - start, time.process_time() - cpu_start
        scan = estimate_jobs(jobs, self._runner.device)
        return replace(
            scan, seconds=scan.seconds + seconds, core_seconds=scan.core_seconds + cpu_seconds
        )

    def _run_scan(self, test: TargetTest, job: ScanJob, deadline: float) -> SearchSession:
        """Run `job`, or the legacy version of a first scan if the checkpoint contains only that."""
        digests = self._runner.checkpoint.digests if self._runner.checkpoint else set()
        if digests and test.job_count == 1 and job.digest not in digests:
            legacy_job = test.create_legacy_job()
            job = legacy_job if legacy_job.digest in digests else job
        self._runner.check_duration([job])
        return self._runner.run(job, deadline)

    def _scan_permutations(self, test: TargetTest, deadline: float) -> tuple[Array, int]:
        """Return their candidates, and the number that precede the first incomplete one."""
        self._runner.check_duration([job := test.create_permutation_job()])
        session = self._runner.run(job, deadline)
        is_complete = [session.get_coverage(i) == 1 for i in range(session.target_count)]
        candidates = session.get_partial_result(session.target_range).candidates
        return candidates, [*is_complete, False].index(False)

    def prepare_target(self, X: Any, y: Any, overrides: dict[str, Any]) -> TargetTest:
        options, table = replace(self._options, **overrides), as_table(X)
        study = Study(table.row_count, y, options)
        if not (self._tables and self._tables[0].is_packing_of(table, study.rows)):
            self._tables = []  # frees the old tables before the new ones are packed
            self._pack_table(table, study, options.categorical, options.numeric)
            if options.background is not None:
                self._pack_table(as_table(options.background), study, None, None)
        return TargetTest(options, study, self._tables, False)

    def _pack_table(self, table: Table, study: Study, categorical: Any, numeric: Any) -> None:
        levels = self._options.max_levels, self._options.n_bins
        encoder = self._encoder_type(table, *levels, categorical, numeric, study.rows)
        encoded = encoder.pack(self._thread_count)
        self._tables.append(PackedTable(encoder, encoded, _core.KinshipCache()))


def _merge_shards(sources: list[Any], test: TargetTest, job: ScanJob) -> Array:
    """Return the candidates of all shards. Each must belong to `job` or to its legacy version."""
    items, legacy_job = list(sources), None
    for i, item in enumerate(items):
        shard = item if isinstance(item, InteractionShard) else InteractionShard.load(item)
        if (digest := shard.search.get("data")) != job.digest:
            legacy_job = legacy_job or test.create_legacy_job()
            if digest == legacy_job.digest:
                items[i] = replace(shard, search=shard.search | {"data": job.digest})
    identity = job.compute_identity() | test.permutation_identity
    return np.concatenate([s.leads for s in collect_shards(InteractionShard, items, identity)])


def _find_packed_columns(parameter: str, columns: Any, packed: PackedTable) -> list[int]:
    table, encoded = packed.encoder.table, packed.encoded
    positions = table.find_columns(parameter, columns)
    if identifiers := set(positions) & set(encoded.identifiers):
        name = table.names[min(identifiers)]
        raise ValueError(f"{parameter} names {name!r}, an identifier, which is not tested")
    if len(encoded.positions) == table.column_count:
        return sorted(positions)
    return sorted(np.searchsorted(encoded.positions, positions).tolist())


def _resolve_between(between: Any, packed: PackedTable) -> _ColumnSets | None:
    if between is None:
        return None
    if isinstance(between, str) or not isinstance(between, Sequence) or len(between) != 2:
        raise ValueError(
            "between must be two sets of columns, (these, those), where None is all"
            f"; got {between!r:.60}"
        )
    all_columns = range(packed.encoded.samples.columns)
    these, those = (
        sorted(set(all_columns if s is None else _find_packed_columns("between", s, packed)))
        for s in between
    )
    return these, those


def _resolve_subsets(subsets: Any, packed: PackedTable) -> list[list[int]]:
    unique = dict.fromkeys(tuple(_find_packed_columns("subsets", s, packed)) for s in subsets)
    if len(sizes := sorted(set(map(len, unique)))) != 1 or sizes[0] < 2:
        raise ValueError(f"subsets has the sizes {sizes}; expected one size of two or more columns")
    return [list(subset) for subset in unique]
