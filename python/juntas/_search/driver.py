"""Runs the searches of one call on one packed table."""

import time
from collections.abc import Sequence
from dataclasses import replace
from math import inf
from typing import Any, ClassVar

from juntas import _core
from juntas._data.encoding import Encoder, annotate_column_errors
from juntas._data.table import as_table, compute_coordinates
from juntas._data.target import Target, TargetType
from juntas._data.weights import RowSelection
from juntas._execution.job import CoreOptions, Job, SearchSession
from juntas._execution.options import split_deadline
from juntas._execution.runner import Runner
from juntas._search.options import CRITERIA, ROBUST_CRITERION, SearchOptions, resolve_target_type
from juntas._search.result import SearchResult
from juntas._search.target import SearchTarget, SizeResult, collect_results
from juntas._utils import Array
from juntas._utils.validation import check_integer

# Under the other criteria, missing="auto" omits the missing calls of a genotype file.
_ERROR_CRITERIA = ("error", "balanced_error")
# A job for each k, with the targets that it ranks.
Plan = list[tuple[Job, list[SearchTarget]]]


class SearchDriver:
    """Validates and packs the input. With `many`, `y` is a table with a target in each column."""

    encoder_type: ClassVar[type[Encoder]] = Encoder
    release: ClassVar[str | None] = None  # whose rules apply, if not the current release's

    def __init__(self, X: Any, y: Any, options: SearchOptions, runner: Runner, many: bool) -> None:
        self._options, self._runner, self._deadline = options, runner, options.deadline
        self._selectors: dict[SearchTarget, _core.KSelector] = {}
        core_options = options.to_core_options()
        self.table = table = as_table(X)
        rules = options.max_levels, options.n_bins, options.categorical, options.numeric
        self.encoder = self.encoder_type(table, *rules, self._select_rows())
        targets = self._encode_targets(y, many)
        included = self._check_included()
        coordinates = compute_coordinates(options.loci, table) if options.min_distance else None
        self.encoded = encoded = self.encoder.pack(core_options.threads)
        self._core_options = self._map_to_packed_columns(core_options, included, coordinates)
        self.targets = [
            SearchTarget(each, self._resolve_criterion(each), self.encoder, encoded)
            for each in targets
        ]

    def _select_rows(self) -> RowSelection:
        options = self._options
        weights = options.sample_weight, options.frequencies
        rows = RowSelection.from_weights(self.table.row_count, *weights)
        return rows.expand_frequencies() if options.n_permutations else rows

    def _encode_target(self, y: Any, type: TargetType | None, many: bool) -> Target:
        rows, max_levels = self.encoder.rows, self.encoder.max_levels
        weights = self._options.class_weight
        return Target.from_values(y, rows, max_levels, type, weights, may_be_constant=many)

    def _encode_targets(self, y: Any, many: bool) -> list[Target]:
        type = resolve_target_type(self._options.criterion, self._options.target_type)
        if not many:
            return [self._encode_target(y, type, many)]
        Y, targets = as_table(y, "Y"), []
        for position in range(Y.column_count):
            with annotate_column_errors(Y, position, "Y's column"):
                targets.append(self._encode_target(Y.get_series(position), type, many))
        return targets

    def _resolve_criterion(self, target: Target) -> str:
        if self._options.criterion != "auto":
            return self._options.criterion
        if target.type == "classes":
            return "aic"
        return ROBUST_CRITERION if len(target.outlier_rows) else "squared_error_bic"

    def _check_included(self) -> list[int]:
        """Validate `include` against `k` and `max_k`, and return its positions."""
        options, count, k = self._options, self.table.column_count, 1
        if not options.selects_k:
            k = check_integer("k", options.k, 1, count, f", since X has {count:,} feature(s)")
        included = list(dict.fromkeys(self.table.find_columns("include", options.include)))
        if not options.selects_k and len(included) > k:
            raise ValueError(f"include names {len(included)} columns, which is more than k={k}")
        if options.max_k is not None:
            check_integer(
                "max_k", options.max_k, max(k, len(included)), why=f", as k={options.k!r}"
            )
        if options.n_permutations and len(included) == k:
            raise ValueError(f"n_permutations needs a free column, but include names all k={k}")
        return included

    def _map_to_packed_columns(
        self, core_options: CoreOptions, included: list[int], coordinates: Sequence[int] | None
    ) -> CoreOptions:
        """Set the options that refer to packed columns, which exclude the identifiers."""
        options, encoded, names = self._options, self.encoded, self.table.names
        if invalid := set(included) & set(encoded.identifiers):
            raise ValueError(
                f"include names {names[min(invalid)]!r}, an identifier: it differs in every row"
            )
        k = 1 if options.selects_k else int(options.k)
        if k > len(encoded.positions):
            raise ValueError(
                f"k={options.k} is out of range: {len(encoded.positions):,} columns are left "
                f"without identifiers such as {names[encoded.identifiers[0]]!r}"
            )
        checkpoint = self._runner.checkpoint
        stored_seed = checkpoint.seed if checkpoint and options.random_state is None else None
        return replace(
            core_options,
            k=k,
            include=[encoded.positions.index(position) for position in included],
            loci=[coordinates[position] for position in encoded.positions] if coordinates else (),
            seed=stored_seed if stored_seed and core_options.permutations else core_options.seed,
        )

    def _create_job(self, targets: list[SearchTarget]) -> Job:
        """Return one job for `targets`, which must have the same criterion."""
        criterion, missing = CRITERIA[targets[0].criterion].name, self._options.missing
        omits_calls = self.table.has_missing_calls and criterion not in _ERROR_CRITERIA
        options = replace(
            self._core_options,
            criterion=criterion,
            omit_missing=missing == "omit" or (missing == "auto" and omits_calls),
            # The core's default minimum ignores frequencies.
            min_rows=None if self.encoder.rows.frequencies is None else 0,
        )
        # A permutation separates a row from its duplicates, so duplicates get zero weight.
        core_targets = [each.to_ranking_target(options.permutations > 0) for each in targets]
        return Job(self.encoded.samples, core_targets, options)

    def _get_k_limits(self) -> tuple[int, bool]:
        """Return how many targets share the budget, and whether k may exceed the searched k."""
        return len(self.targets), self._options.selects_k and self._options.max_k is None

    @property
    def max_extra_k(self) -> int:
        """By how much the selected k may exceed the largest k that is searched exhaustively."""
        return _core.DEEPER_SIZES if self._get_k_limits()[1] else 0

    def create_plan(self, targets: list[SearchTarget]) -> Plan:
        """Return a job for each k. `targets` must have the same criterion."""
        job = self._create_job(targets)
        if not self._options.selects_k:
            return [(job, targets)]
        limits = self._options.max_k, *self._get_k_limits()
        self._selectors |= {each: each.create_k_selector(job, *limits) for each in targets}
        depths, plan = [self._selectors[each].depth for each in targets], []
        for k in range(len(job.options.include), max(depths) + 1):
            active = [i for i, depth in enumerate(depths) if depth >= k]
            sized = Job(job.samples, [job.targets[i] for i in active], replace(job.options, k=k))
            plan.append((sized, [targets[i] for i in active]))
        return plan

    def search(self) -> list[SearchResult]:
        """Return a result for each target."""
        results: dict[SearchTarget, SearchResult] = {}
        by_criterion: dict[str, list[SearchTarget]] = {}
        for each in self.targets:
            if each.target.is_constant:
                results[each] = each.build_constant_result(self._create_job([each]))
            else:
                by_criterion.setdefault(each.criterion, []).append(each)
        plans = [self.create_plan(targets) for targets in by_criterion.values()]
        if plans:
            self._runner.check_duration([job for plan in plans for job, _ in plan])
        if len(plans) > 1:
            self._runner.all_targets = [each.to_ranking_target() for each in self.targets]
        for plan in plans:
            fraction = len(plan[0][1]) / (len(self.targets) - len(results))
            results |= self._run_plan(plan, split_deadline(self._deadline, fraction))
        return [results[each] for each in self.targets]

    def _run_plan(self, plan: Plan, deadline: float) -> dict[SearchTarget, SearchResult]:
        sizes: dict[SearchTarget, list[SizeResult]] = {each: [] for each in plan[0][1]}
        for step, (job, targets) in enumerate(plan):
            if step > 1 and time.monotonic() > deadline:
                break
            end = split_deadline(deadline, 1 if step == len(plan) - 1 else 0.5)
            end = max(end - _estimate_assessment_seconds(job), split_deadline(end, 0.5))
            results = collect_results(self._runner.run(job, end), targets, deadline)
            for target, result in zip(targets, results, strict=True):
                sizes[target].append(result)
            if not results[0].evidence:  # min_distance then excludes every larger k too
                if step == 0:
                    raise ValueError(
                        format_no_subset_error(job.options.k, job.options.min_distance)
                    )
                break
        if not self._options.selects_k:
            return {each: each.build_result(sizes[each][0]) for each in sizes}
        return {each: each.select_k(self._selectors[each], sizes[each], deadline) for each in sizes}

    def search_shard(self) -> tuple[SearchResult, SearchSession]:
        """Return the shard's result, which may list no subset, and its session."""
        job = self._create_job(self.targets)
        self._runner.check_duration([job])
        session = self._runner.run(job, inf)
        (size,) = collect_results(session, self.targets, inf)
        return self.targets[0].build_result(size), session

    def find_min_error_rate(self, counts: Array | None, k: int) -> float | None:
        """Return the lowest training error rate of any k-junta, or None after a timeout.

        Rows are weighted by `counts`. Missing is a level, and `min_distance` does not apply.
        """
        options = replace(self._core_options, k=k, top=1, criterion="error", min_distance=0)
        job = Job(self.encoded.samples, [self.targets[0].to_core_target(counts)], options)
        session = self._runner.run(job, self._deadline)
        return session.core.results(1)[0].best[0].score if session.get_coverage(0) == 1 else None


def _estimate_assessment_seconds(job: Job) -> float:
    """Estimate the single-core time of `collect_results`."""
    subset_count = min(job.options.top, job.subset_count) * len(job.targets)
    return subset_count * (job.samples.rows * (job.options.k + 4) * 1.5e-9 + 1e-4)


def format_no_subset_error(k: int, min_distance: int) -> str:
    if not min_distance:
        return f"found no {k} columns with enough complete rows; lower k, or set missing to 'level'"
    return f"found no {k} columns that lie at least min_distance={min_distance:,} apart"
