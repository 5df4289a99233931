"""The options that control how a search runs, and its deadline."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from math import inf
from typing import Any

from juntas import _core
from juntas._execution.job import ProgressCallback
from juntas._utils import FilePath
from juntas._utils.validation import check_real, resolve_thread_count


@dataclass(frozen=True, kw_only=True)
class ExecutionOptions:
    """Where and for how long a search runs. `juntas.search` documents the parameters."""

    n_jobs: int | None
    max_time: float | None
    checkpoint: FilePath | None
    executor: Any
    progress: bool | None
    device: str = "cpu"
    shard: tuple[int, int] | None = None  # (index, count), with the index from 1
    start_time: float = field(default_factory=time.monotonic)

    @property
    def thread_count(self) -> int:
        """The core's thread count, where 0 means every available core."""
        return resolve_thread_count(self.n_jobs)

    def resolve_local_device(self) -> str:
        """Return the device of this process. With an executor, only the workers use `device`."""
        if not isinstance(self.device, str):
            raise ValueError(f"device={self.device!r} is invalid; expected 'cpu' or 'cuda'")
        return _core.resolve_device(self.device) if self.executor is None else "cpu"

    @property
    def deadline(self) -> float:
        """The value of `time.monotonic()` at which `max_time` expires."""
        if self.max_time is None:
            return inf
        return self.start_time + check_real("max_time", self.max_time, 0, above=True)


def available_devices() -> tuple[str, ...]:
    """Return the valid values of ``device``: ``"cpu"``, and ``"cuda:N"`` for each usable GPU."""
    return tuple(_core.available_devices())


class _DeadlineExceeded(Exception):
    pass


@contextmanager
def enforce_deadline(
    deadline: float, callback: ProgressCallback | None = None
) -> Iterator[ProgressCallback]:
    """Yield a callback that calls `callback`, and exits the block once `deadline` has passed."""
    timeout = _DeadlineExceeded()

    def check_deadline() -> None:
        if callback:
            callback()
        if time.monotonic() >= deadline:
            raise timeout

    try:
        yield check_deadline
    except _DeadlineExceeded as raised:
        if raised is not timeout:
            raise
        timeout.__traceback__ = None  # breaks a reference cycle that holds the session


def split_deadline(deadline: float, fraction: float) -> float:
    """Return the time at which `fraction` of the time until `deadline` has elapsed."""
    now = time.monotonic()
    return now + fraction * (deadline - now)
