"""A Dask client as a pool. Dask schedules the tasks, and retries those of a lost worker.

The scheduler keeps the payload, and a worker fetches it with its first task. So it reaches
workers that start late, and no worker that the restrictions exclude.
"""

import pickle
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from typing import Any

from distributed import Client, SchedulerPlugin, WorkerPlugin, get_worker
from distributed.utils import sync

from juntas._execution.dispatcher import (
    POLL_SECONDS,
    Payload,
    Pool,
    Request,
    get_session,
    release_session,
    run_request,
)
from juntas._execution.job import ProgressCallback

_RECOUNT_SECONDS = 1.0
_fetch_lock = threading.Lock()  # so that the threads of a worker fetch a payload once


def _get_plugin_name(token: str) -> str:
    return f"juntas-{token}"


class _PayloadPlugin(SchedulerPlugin):
    """Stores a payload on the scheduler until it is unregistered or its client disconnects."""

    def __init__(self, payload: Payload, client: str) -> None:
        self.name, self.client = _get_plugin_name(payload.token), client
        self.pickled = pickle.dumps(payload)

    async def start(self, scheduler: Any) -> None:
        def juntas_payload(name: str) -> bytes | None:
            return getattr(scheduler.plugins.get(name), "pickled", None)

        scheduler.handlers["juntas_payload"] = juntas_payload

    def remove_client(self, scheduler: Any, client: str) -> None:
        if client == self.client:
            scheduler.remove_plugin(self.name)
            if self.name in scheduler.worker_plugins:
                scheduler.loop.add_callback(scheduler.unregister_worker_plugin, None, self.name)


class _ReleasePlugin(WorkerPlugin):
    """Frees the payload on every worker when it is unregistered."""

    def __init__(self, token: str) -> None:
        self.token = token

    def teardown(self, worker: Any) -> None:
        release_session(self.token)


def _fetch_and_run(request: Request) -> Any:
    token, worker = request.token, get_worker()
    with _fetch_lock:
        if get_session(token, None) is None:
            pickled = sync(
                worker.loop, worker.scheduler.juntas_payload, name=_get_plugin_name(token)
            )
            get_session(token, pickled and pickle.loads(pickled))
    try:
        return run_request(request)
    finally:
        if _get_plugin_name(token) not in worker.plugins:  # the search ended during the fetch
            release_session(token)


def _count_allowed_threads(restrictions: dict[str, Any], dask_scheduler: Any) -> int:
    """Count the threads of the workers that `restrictions` allow. This runs on the scheduler."""
    names = None if restrictions.get("allow_other_workers") else restrictions.get("workers")
    allowed = set([names] if isinstance(names, str | int) else names or ())
    for name in list(allowed):
        with suppress(ValueError, TypeError):  # a bare host, or a worker that has not started
            allowed.add(dask_scheduler.coerce_address(name))
    resources = restrictions.get("resources") or {}
    return sum(
        worker.nthreads
        for worker in dask_scheduler.workers.values()
        if (not allowed or {worker.address, worker.host} & allowed)
        and all(worker.resources.get(name, 0) >= amount for name, amount in resources.items())
    )


class DaskPool(Pool):
    # An adaptive cluster asks for as many threads as would do the waiting tasks in five seconds.
    backlog_seconds = 12.0

    def __init__(self, executor: Any) -> None:
        # Client.get_executor() has no public names for its client and its options.
        client = getattr(executor, "_client", executor)
        if not isinstance(client, Client):
            raise ValueError(f"executor must be a Dask client, not {executor!r}")
        super().__init__(client, 1)
        self._options: dict[str, Any] = getattr(executor, "_kwargs", {})
        self._recount_at = 0.0

    def count_cores(self) -> int:
        if time.monotonic() >= self._recount_at:
            if self._options:
                threads = self.executor.run_on_scheduler(_count_allowed_threads, self._options)
            else:
                threads = sum(self.executor.nthreads().values())
            self._core_count = max(1, threads)
            self._recount_at = time.monotonic() + _RECOUNT_SECONDS
        return self._core_count

    def count_slots(self) -> int:
        return 2 * self.count_cores()

    @contextmanager
    def distribute(self, payload: Payload, callback: ProgressCallback) -> Iterator[int]:
        """Register the plugins in a thread, since that blocks until every worker responds."""
        client, name = self.executor, _get_plugin_name(payload.token)
        registered: Future[object] = Future()
        ended = threading.Event()

        def manage_plugins() -> None:
            try:
                client.register_plugin(_PayloadPlugin(payload, client.id), name=name)
                registered.set_result(
                    client.register_plugin(_ReleasePlugin(payload.token), name=name)
                )
            except Exception as error:
                registered.set_exception(error)
            ended.wait()
            # The scheduler plugin is last, so it can clean up if the client disconnects first.
            for unregister in client.unregister_worker_plugin, client.unregister_scheduler_plugin:
                with suppress(Exception):  # the cluster may be gone by now
                    unregister(name)

        thread = threading.Thread(target=manage_plugins, daemon=True)
        thread.start()
        try:
            while not wait([registered], POLL_SECONDS).done:
                callback()
            registered.result()
            yield 0
        finally:
            ended.set()
            thread.join(2 * POLL_SECONDS)

    def submit(self, request: Request) -> Any:
        return self.executor.submit(_fetch_and_run, request, **self._options | {"pure": False})
