"""Distributes a job's subset ranges and collision rounds among the workers of an executor."""

import secrets
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

from juntas._execution.job import Job, PartialResult, ProgressCallback, SearchSession, SubsetRange

# Row count times subset count of the first tasks, before the throughput is known.
_INITIAL_OPERATIONS = 1e10
_MAX_GROWTH = 8
# A task takes about a second, or longer with many workers, to limit the scheduler's load.
_TASK_SECONDS, _MIN_TASK_SECONDS, _SECONDS_PER_SLOT = 1.0, 0.05, 0.02
POLL_SECONDS = 0.1
_MAX_CACHED_SESSIONS = 2


@dataclass(frozen=True)
class Payload:
    """The data that is sent to each worker once."""

    token: str
    job: Job
    tile_side: int
    device: str


class RankingTask(NamedTuple):
    """A range of subsets, optionally repeated in several passes that are ranked as a batch."""

    first: int
    end: int
    pass_count: int = 1

    @property
    def size(self) -> int:
        return (self.end - self.first) * self.pass_count

    def get_extent(self, session: SearchSession) -> SubsetRange:
        return self.first, self.end + (self.pass_count - 1) * session.subsets_per_pass


class CollisionTask(NamedTuple):
    """The arguments of the core's `collide`."""

    seconds: float
    stream: int
    speedup: float


class TaskResult(NamedTuple):
    partial: PartialResult
    seconds: float
    device: str
    hazards: Sequence[Sequence[float]]


@dataclass(frozen=True)
class Request:
    token: str
    task: RankingTask | CollisionTask
    progress: PartialResult
    payload: Payload | None


_sessions: dict[str, SearchSession] = {}
_sessions_lock = threading.Lock()


def get_session(token: str, payload: Payload | None) -> SearchSession | None:
    with _sessions_lock:
        session = _sessions.pop(token, None)
        if session is None and payload is not None:
            session = SearchSession(payload.job, payload.tile_side, payload.device)
        if session is not None:
            _sessions[token] = session
        while len(_sessions) > _MAX_CACHED_SESSIONS:
            del _sessions[next(iter(_sessions))]
        return session


def release_session(token: str) -> None:
    with _sessions_lock:
        _sessions.pop(token, None)


def run_request(request: Request) -> TaskResult | None:
    """Runs on a worker. Returns None if it lacks the payload."""
    session = get_session(request.token, request.payload)
    if session is None:
        return None
    start = time.monotonic()
    session.merge(request.progress)
    if isinstance(task := request.task, CollisionTask):
        hazards = session.core.collide(*task, None)
        extent = session.target_range
    else:
        session.run_batch((task.first, task.end), task.pass_count)
        hazards, extent = [], task.get_extent(session)
    seconds = time.monotonic() - start
    return TaskResult(session.get_partial_result(extent), seconds, session.device, hazards)


class Pool:
    """Wraps an executor. The payload goes with the first requests, and again after a cache miss."""

    # The seconds of queued work per core that make an adaptive pool scale up.
    backlog_seconds = 0.0

    def __init__(self, executor: Any, default_core_count: int) -> None:
        self.executor = executor
        # The standard library has no public name for it.
        self._core_count: int = getattr(executor, "_max_workers", None) or default_core_count

    def count_cores(self) -> int:
        return self._core_count

    def count_slots(self) -> int:
        """Return the number of tasks to keep submitted."""
        return self._core_count

    @contextmanager
    def distribute(self, payload: Payload, callback: ProgressCallback) -> Iterator[int]:
        """Yield the number of initial requests that must carry `payload`."""
        try:
            yield self._core_count
        finally:
            release_session(payload.token)

    def submit(self, request: Request) -> Any:
        return self.executor.submit(run_request, request)


class Dispatcher:
    def __init__(
        self,
        pool: Pool,
        session: SearchSession,
        device: str,
        deadline: float,
        callback: ProgressCallback,
    ) -> None:
        self._pool, self._session = pool, session
        self._deadline, self._callback = deadline, callback
        job = replace(session.job, options=replace(session.job.options, threads=1))
        self._payload = Payload(secrets.token_hex(16), job, session.core.tile_side, device)
        self._payloads_due = 0
        self._max_task_size = _INITIAL_OPERATIONS / job.samples.rows  # in subsets
        self._rate: float | None = None  # subsets per second on one worker

    def run(self, phases: Sequence[Sequence[SubsetRange]], collision_seconds: float) -> None:
        """Run collisions for `collision_seconds`, and then each of `phases` to completion."""
        end = time.monotonic() + collision_seconds
        with self._pool.distribute(self._payload, self._callback) as self._payloads_due:
            self._run_collisions(end)
            for ranges in phases:
                self._run_ranking(
                    deque(
                        RankingTask(*pending)
                        for pending in self._session.get_pending_ranges(ranges)
                    )
                )

    def _run_collisions(self, end: float) -> None:
        core_seconds = (end - time.monotonic()) * self._pool.count_cores()
        has_ended = False

        def create_next_task() -> CollisionTask | None:
            # Halve the remaining time, since a task may be queued behind another.
            seconds = min(self._get_task_seconds(), (end - time.monotonic()) / 2)
            if seconds < _MIN_TASK_SECONDS or has_ended:
                return None
            return CollisionTask(seconds, self._session.allocate_stream(), core_seconds / seconds)

        def on_result(task: CollisionTask, result: TaskResult | None) -> None:
            # A collision task returns early only if more rounds cannot improve the guarantee.
            nonlocal has_ended
            has_ended |= result is not None and result.seconds < task.seconds / 2

        self._run_tasks(create_next_task, on_result)

    def _run_ranking(self, queue: deque[RankingTask]) -> None:
        def on_result(task: RankingTask, result: TaskResult | None) -> None:
            if result is None:
                queue.appendleft(task)
            else:
                self._record_throughput(task.size, result.seconds)

        def create_next_task() -> RankingTask | None:
            # A permutation stops early once its best score reaches the target's.
            while queue and not self._session.count_pending([queue[0].get_extent(self._session)]):
                queue.popleft()
            return self._take_task(queue) if queue else None

        self._run_tasks(create_next_task, on_result)

    def _run_tasks(
        self,
        create_next_task: Callable[[], RankingTask | CollisionTask | None],
        on_result: Callable[[Any, TaskResult | None], None],
    ) -> None:
        """Submit tasks until `create_next_task` returns None, and wait for all of them."""
        running: dict[Any, RankingTask | CollisionTask] = {}
        finished: SimpleQueue[Any] = SimpleQueue()
        try:
            while True:
                while len(running) < self._get_max_running() and (task := create_next_task()):
                    future = self._pool.submit(self._create_request(task))
                    running[future] = task
                    future.add_done_callback(finished.put)
                if not running:
                    return
                with suppress(Empty):
                    future = finished.get(timeout=POLL_SECONDS)
                    self._merge_result(result := future.result())
                    on_result(running.pop(future), result)
                self._callback()
        finally:
            for future in running:
                future.cancel()

    def _get_max_running(self) -> float:
        if self._rate is None:
            return self._pool.count_slots()
        backlog = min(self._pool.backlog_seconds, (self._deadline - time.monotonic()) / 4)
        return max(
            self._pool.count_slots(), self._pool.count_cores() * backlog / self._get_task_seconds()
        )

    def _get_task_seconds(self) -> float:
        return max(_TASK_SECONDS, _SECONDS_PER_SLOT * self._pool.count_slots())

    def _take_task(self, queue: deque[RankingTask]) -> RankingTask:
        # Tasks shrink towards the end, so that the workers finish together.
        size = sum(task.size for task in queue) / (2 * self._pool.count_slots())
        if self._rate:
            seconds = min(self._get_task_seconds(), (self._deadline - time.monotonic()) / 4)
            size = max(min(size, self._rate * seconds), self._rate * _MIN_TASK_SECONDS)
        return self._split_task(queue, max(1, int(min(size, self._max_task_size))))

    def _split_task(self, queue: deque[RankingTask], size: int) -> RankingTask:
        """Pop about `size` subsets. Full passes are batched, and batches split by range."""
        first, end, pass_count = queue.popleft()
        per_pass, batch = self._session.subsets_per_pass, self._session.core.batch
        if pass_count == 1 and batch > 1:
            full_passes = min(batch, (end - first) // per_pass)
            if first % per_pass:
                size = min(size, -first % per_pass)
            elif size >= batch * per_pass:
                size -= size % (batch * per_pass)
            elif full_passes > 1:
                if (rest := first + full_passes * per_pass) < end:
                    queue.appendleft(RankingTask(rest, end))
                end, pass_count = first + per_pass, full_passes
        middle = min(end, first + max(1, size // pass_count))
        if middle < end:
            queue.appendleft(RankingTask(middle, end, pass_count))
        return RankingTask(first, middle, pass_count)

    def _create_request(self, task: RankingTask | CollisionTask) -> Request:
        payload = self._payload if self._payloads_due else None
        self._payloads_due = max(0, self._payloads_due - 1)
        return Request(
            self._payload.token,
            task,
            self._session.get_partial_result(self._session.target_range),
            payload,
        )

    def _merge_result(self, result: TaskResult | None) -> None:
        if result is None:
            self._payloads_due += 1
            return
        self._session.merge(result.partial)
        self._session.worker_devices.add(result.device)
        self._session.core.add_hazards(result.hazards)

    def _record_throughput(self, size: int, seconds: float) -> None:
        self._max_task_size = max(self._max_task_size, _MAX_GROWTH * size)
        seconds_per_subset = max(seconds, 1e-6) / size
        self._rate = (
            1 / seconds_per_subset
            if self._rate is None
            else 2 / (seconds_per_subset + 1 / self._rate)
        )
