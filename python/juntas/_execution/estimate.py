"""Estimates the time and memory of a search by timing samples of it."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import inf

import numpy as np

from juntas import _core
from juntas._execution.job import Job, SearchSession, SubsetRange
from juntas._execution.options import enforce_deadline
from juntas._utils.formatting import format_count, format_percent

_SAMPLE_POINTS = 8
_SECONDS_PER_POINT = 0.03
_MAX_SAMPLING_SECONDS = 2.0
_INITIAL_OPERATIONS = 1e8  # rows times subsets
_SUGGESTED_MAX_TIMES = 60, 3600
_ASSESSED_ROWS = 100_000  # summed over the subsets whose assessment is timed
_TIME_UNITS = {"years": 31_557_600, "days": 86_400, "hours": 3600, "minutes": 60, "seconds": 1}


@dataclass(frozen=True, repr=False)
class Estimate:
    """The cost of a search, apart from reading and packing the table.

    Attributes
    ----------
    subsets : int
        The subsets to rank for the target. With ``k="auto"``, those of every size.
    passes : int
        One for the target and one for each permutation. A permutation often ends early.
    seconds : float
        On `threads` cores of this machine.
    core_seconds : float
        On one.
    memory_bytes : int
        The packed table and the search's working memory.
    threads : int
    max_time : float or None
        As given, or else a minute or an hour if that would give a guarantee for a longer search.
    noise_ruled_out : float or None
        Approximately what a search with that `max_time` would report.
    device : str
        The device that was timed. For a GPU, `threads` is 1 and both times are the GPU's.
    """

    subsets: int
    passes: int
    seconds: float
    core_seconds: float
    memory_bytes: int
    threads: int
    max_time: float | None = None
    noise_ruled_out: float | None = None
    device: str = "cpu"

    def __repr__(self) -> str:
        repeats = f", ranked up to {self.passes:,} times" if self.passes > 1 else ""
        single_core = f" ({format_duration(self.core_seconds)} on one)"
        cores = f"{self.threads} cores{single_core}" if self.threads > 1 else "1 core"
        cores = cores if self.device == "cpu" else self.device
        return (
            f"{format_count(self.subsets)} subsets{repeats}: about {format_duration(self.seconds)} "
            f"on {cores}, and {self.memory_bytes / 1e6:,.0f} MB of memory"
        ) + _format_guarantee(self.max_time, self.noise_ruled_out)


def _format_guarantee(max_time: float | None, noise: float | None) -> str:
    if noise is None:
        return ""
    parity = format_parity("k", noise)
    return f". With max_time={max_time:g}, any {parity} would be found with probability 99%"


def format_parity(size: int | str, noise: float) -> str:
    errors = f"errs on at most {format_percent(noise)} of the rows" if noise else "makes no error"
    return f"parity of {size} two-valued columns that {errors}"


def format_duration(seconds: float) -> str:
    unit = next((unit for unit, size in _TIME_UNITS.items() if seconds >= 2 * size), "seconds")
    count = seconds / _TIME_UNITS[unit]
    return f"{count:,.0f} {unit}" if 10 <= count < 1e9 else f"{count:.2g} {unit}"


def estimate_jobs(
    jobs: Sequence[Job], device: str, max_time: float | None = None, seconds_spent: float = 0
) -> Estimate:
    """Estimate the cost of `jobs`. `seconds_spent` on preparation count towards `max_time`."""
    threads, core_seconds, memory = jobs[0].options.threads or _core.default_threads(), 0.0, 0.0
    for job in jobs:
        # Extrapolate from the first target on one thread.
        sample = replace(job, targets=job.targets[:1], options=replace(job.options, threads=1))
        session = SearchSession(sample, device=device)
        session.run((0, 0))  # uploads the table, which must not be timed
        pass_seconds = _measure_seconds_per_subset(session) * job.subset_count
        core_seconds += pass_seconds * job.pass_count + _measure_assessment_seconds(session) * len(
            job.targets
        )
        memory = max(memory, session.core.bytes(threads))
    threads = threads if session.device == "cpu" else 1
    # The last job has the largest k, and gets the time that remains after the others.
    earlier_seconds = (core_seconds - pass_seconds * jobs[-1].pass_count) / threads
    seconds_spent += min(earlier_seconds, (max_time or inf) / 2)
    ranking_seconds = pass_seconds * len(jobs[-1].targets) / threads
    max_time, noise = _predict_guarantee(jobs[-1], ranking_seconds, max_time, seconds_spent)
    return Estimate(
        subsets=sum(job.subset_count for job in jobs),
        passes=max(job.pass_count for job in jobs),
        seconds=core_seconds / threads,
        core_seconds=core_seconds,
        memory_bytes=round(memory),
        threads=threads,
        max_time=max_time,
        noise_ruled_out=noise,
        device=session.device,
    )


def format_timeout_hint(job: Job) -> str:
    """Return a sentence on what `max_time` would guarantee for an infeasible job, or ""."""
    try:
        return _format_guarantee(*_predict_guarantee(job, inf, None, 0))
    except ValueError:  # the core rejects the job even with max_time
        return ""


def _predict_guarantee(
    job: Job, seconds_to_rank: float, max_time: float | None, seconds_spent: float
) -> tuple[float | None, float | None]:
    """Return a `max_time`, and the `noise_ruled_out` that it would give."""
    for budget in _SUGGESTED_MAX_TIMES if max_time is None else [max_time]:
        if 0 < (seconds := budget - seconds_spent) < seconds_to_rank:
            noise = SearchSession(job).core.noise_in_reach(seconds, seconds / seconds_to_rank)
            if noise is not None:
                return budget, noise
    return max_time, None


def _measure_seconds_per_subset(session: SearchSession) -> float:
    """Average over evenly spaced points, since columns differ in cost."""
    total, start = session.subsets_per_pass, time.monotonic()
    samples: list[float] = []
    for point in sorted(range(_SAMPLE_POINTS), key=lambda point: abs(2 * point - _SAMPLE_POINTS)):
        first, end = total * point // _SAMPLE_POINTS, total * (point + 1) // _SAMPLE_POINTS
        for subsets in ((first + end) // 2, end), (first, end):
            if seconds_per_subset := _time_range(session, subsets):
                samples.append(seconds_per_subset)
                break
        if samples and time.monotonic() - start > _MAX_SAMPLING_SECONDS:
            break
    return sum(samples) / len(samples)


def _measure_assessment_seconds(session: SearchSession) -> float:
    """Time the evidence of the listed subsets, which dominates if there are few subsets."""
    job, start = session.job, time.monotonic()
    best = session.core.results(max(1, _ASSESSED_ROWS // job.samples.rows))[0].best
    target, subsets = _core.Target(*job.targets[0]), [subset.columns for subset in best]
    _core.assess(job.samples, target, subsets, job.options.to_core(), np.empty(0), np.empty(0))
    return (time.monotonic() - start) * min(job.options.top, job.subset_count) / max(1, len(best))


def _time_range(session: SearchSession, subsets: SubsetRange) -> float | None:
    """Return the seconds per subset at the start of `subsets`, or None if it has no work item."""
    first, end = subsets
    size, seconds_per_subset = max(1, int(_INITIAL_OPERATIONS / session.job.samples.rows)), None
    while first < end:
        before, start = session.core.ranked, time.monotonic()
        with enforce_deadline(start + _SECONDS_PER_POINT) as check_deadline:
            session.run(
                (first, min(end, first + size)),
                lambda before=before: session.core.ranked > before and check_deadline(),  # type: ignore[misc]
            )
        seconds, ranked = time.monotonic() - start, session.core.ranked - before
        if ranked:
            seconds_per_subset = max(seconds, 1e-7) / ranked
            if seconds >= _SECONDS_PER_POINT:
                break
        first, size = first + size, 3 * size
    return seconds_per_subset
