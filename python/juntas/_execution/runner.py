"""Runs jobs to completion or to a deadline, locally or on an executor."""

import sys
import time
import warnings
from collections.abc import Sequence
from contextlib import ExitStack, closing
from math import inf
from typing import Any

from juntas import _core
from juntas._execution.checkpoint import Checkpoint
from juntas._execution.dispatcher import Dispatcher, Pool
from juntas._execution.estimate import estimate_jobs, format_timeout_hint
from juntas._execution.job import CoreTarget, Job, SearchSession, SubsetRange, count_subsets
from juntas._execution.options import ExecutionOptions, enforce_deadline
from juntas._utils.formatting import format_count

_PROGRESS_DELAY_SECONDS = 1.0
_PROGRESS_FORMAT = "{percentage:3.0f}%|{bar}| {n_fmt} of {total_fmt} subsets, {remaining} left"
_MAX_UNGUARDED_SECONDS = 7 * 86_400
# Below this row count times subset count, even the slowest kernel finishes within that limit.
_MIN_ESTIMATED_OPERATIONS = 2e13
_MIN_ROW_COST = 200  # the fixed cost of a subset, in rows
# Each shard gets this many interleaved ranges, since columns differ in cost.
_STRIPES_PER_SHARD = 32
# The assumed speed of a worker's GPU, which decides whether max_time needs the heuristics.
_CORES_PER_GPU = 250


class Progress:
    """A progress bar that appears after a delay. `show=None` requires a terminal or a notebook."""

    def __init__(self, show: bool | None) -> None:
        self._show, self._start_time = show, time.monotonic()
        self._bar: Any = None

    def __call__(self, done: float, total: float) -> None:
        if self._bar is not None:
            self._bar.update(done - self._bar.n)
        elif time.monotonic() - self._start_time >= _PROGRESS_DELAY_SECONDS and self._is_enabled():
            with warnings.catch_warnings(action="ignore"):  # tqdm warns if ipywidgets is absent
                from tqdm.auto import tqdm

            # Disable tqdm's monitor thread, which would make a later fork unsafe.
            bar_type = type("Bar", (tqdm,), {"monitor_interval": 0})
            style = {"bar_format": _PROGRESS_FORMAT, "unit_scale": True, "leave": False}
            self._bar = bar_type(total=total, initial=done, miniters=0, smoothing=0.02, **style)

    def _is_enabled(self) -> bool:
        if self._show is not None:
            return self._show
        return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


class Runner:
    def __init__(self, options: ExecutionOptions) -> None:
        self._options, self.device = options, options.resolve_local_device()
        # If a call's targets are divided among jobs, each job's identity covers all of them.
        self.all_targets: Sequence[CoreTarget] = ()
        self.checkpoint = None if options.checkpoint is None else Checkpoint(options.checkpoint)
        self._pool: Pool | None = None
        if options.executor is not None:
            self._pool = create_pool(
                options.executor, options.thread_count or _core.default_threads()
            )

    def check_duration(self, jobs: Sequence[Job]) -> None:
        """Raise ValueError if a job cannot finish, or is very long and cannot be resumed."""
        if self._options.max_time is not None:
            return
        job = max(jobs, key=lambda job: job.subset_count)
        if job.subset_count > _core.MAX_SUBSETS:
            raise ValueError(
                f"k={job.options.k} of {job.samples.columns:,} columns gives "
                f"{format_count(job.subset_count)} subsets, more than any machine can search, "
                "even with a checkpoint or an executor. "
                f"Lower k, shortlist the columns, or give max_time{format_timeout_hint(job)}"
            )
        operations = job.subset_count * job.pass_count * max(job.samples.rows, _MIN_ROW_COST)
        if (
            operations < _MIN_ESTIMATED_OPERATIONS
            or self.checkpoint
            or self._pool
            or self._options.shard
        ):
            return
        SearchSession(job)  # raises the core's own limit errors first
        if (cost := estimate_jobs([job], self.device)).core_seconds > _MAX_UNGUARDED_SECONDS:
            raise ValueError(
                f"this search has {cost}. One of more than a core-week needs max_time, checkpoint "
                "or executor (on the command line --max-time, --checkpoint, --scheduler or --shard)"
            )

    def run(self, job: Job, deadline: float) -> SearchSession:
        stage: dict[str, Any] = {}
        if self.checkpoint:
            shard = self._options.shard and "/".join(map(str, self._options.shard))
            identity = job.compute_identity(self.all_targets) | {"shard": shard}
            session, stage = self.checkpoint.resume(job, identity, self.device)
        else:
            session = SearchSession(job, device=self.device)
        phases = [*map(self._select_stripes, (session.target_range, session.permutation_range))]
        ranges = [subsets for phase in phases for subsets in phase]
        if not session.count_pending(ranges):
            return session

        with ExitStack() as stack:
            progress = stack.enter_context(closing(Progress(self._options.progress)))
            save = self.checkpoint and stack.enter_context(self.checkpoint.autosave(session, stage))
            total = count_subsets(ranges) * job.subset_count // session.subsets_per_pass

            def report_progress() -> None:
                progress(float(count_subsets(ranges) - session.count_pending(ranges)), float(total))
                if save:
                    save()

            with enforce_deadline(deadline, report_progress) as callback:
                collision_seconds = 0.0
                if deadline < inf and session.count_pending([session.target_range]):
                    is_resumed = stage.get("explored", False)
                    stage["explored"], fraction = session.core.explore(
                        deadline - time.monotonic(), self._get_speedup(job), callback, is_resumed
                    )
                    stage["explored"] |= is_resumed
                    collision_seconds = fraction * max(0.0, deadline - time.monotonic())
                if self._pool and job.free_k:
                    Dispatcher(self._pool, session, self._options.device, deadline, callback).run(
                        phases, collision_seconds
                    )
                else:
                    if collision_seconds:
                        session.core.collide(
                            collision_seconds, session.allocate_stream(), 1, callback
                        )
                    for subsets in ranges:
                        session.run(subsets, callback)
        if deadline < inf:
            session.core.fill_empty_lists()
        return session

    def _get_speedup(self, job: Job) -> float:
        """Return the ratio of the executor's cores to this process's threads."""
        threads = job.options.threads or _core.default_threads()
        worker_cores = 1 if self._options.device == "cpu" else _CORES_PER_GPU
        return self._pool.count_cores() * worker_cores / threads if self._pool else 1

    def _select_stripes(self, subsets: SubsetRange) -> list[SubsetRange]:
        """Return the subranges of `subsets` that belong to this shard."""
        if self._options.shard is None:
            return [subsets]
        (index, count), (first, end) = self._options.shard, subsets
        stripe_count, size = _STRIPES_PER_SHARD * count, end - first
        return [
            (first + size * stripe // stripe_count, first + size * (stripe + 1) // stripe_count)
            for stripe in range(index - 1, stripe_count, count)
        ]


def create_pool(executor: Any, default_core_count: int) -> Pool:
    if any(cls.__module__.startswith("distributed.") for cls in type(executor).__mro__):
        from juntas._execution.dask import DaskPool

        return DaskPool(executor)
    if not callable(getattr(executor, "submit", None)):
        raise ValueError(
            f"executor must be a concurrent.futures.Executor or a Dask client, not {executor!r}"
        )
    return Pool(executor, default_core_count)
