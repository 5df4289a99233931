import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from unittest.mock import patch

import numpy as np
import pytest

import juntas
from juntas._execution import dispatcher, runner
from long_searches import SETTINGS, assert_same, make_parity, make_problem, retry_with_more_time

X, y = make_problem()


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "silence_logs": 50}
    with (
        distributed.LocalCluster(**options, dashboard_address="127.0.0.1:0") as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@pytest.fixture(scope="module", params=["threads", "processes", "dask", "dask's executor"])
def executor(request):
    if request.param.startswith("dask"):
        client = request.getfixturevalue("client")
        yield client if request.param == "dask" else client.get_executor()
    elif request.param == "threads":
        with ThreadPoolExecutor(3) as pool:
            yield pool
    else:
        with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
            yield pool


@pytest.mark.parametrize("settings", [*SETTINGS, {"k": "auto", "max_k": 3}])
def test_an_executor_gives_the_local_result(executor, settings):
    expected = juntas.search(X, y, **settings)
    with patch.object(dispatcher, "_MIN_TASK_SECONDS", 0.002):
        assert_same(juntas.search(X, y, **settings, executor=executor), expected)


def test_many_targets(executor):
    Y, options = np.c_[y, X[:, 1], ~y], {"k": 2, "n_permutations": 9}
    results = juntas.search_many(X, Y, **options, executor=executor)
    for result, expected in zip(results, juntas.search_many(X, Y, **options), strict=True):
        assert_same(result, expected)


@pytest.mark.parametrize("first_work", [1e5, 1e7, 1e8])
def test_batched_permutations_keep_their_p_values(first_work):
    rng = np.random.default_rng(0)
    bits, labels = rng.integers(2, size=(300, 40)), rng.integers(2, size=300)
    options = {"k": 3, "n_permutations": 23, "random_state": 1}
    with (
        patch.multiple(dispatcher, _INITIAL_OPERATIONS=first_work, _MAX_GROWTH=1),
        ThreadPoolExecutor(2) as pool,
    ):
        result = juntas.search(bits, labels, **options, executor=pool)
    assert len(set(result.p_values)) > 1
    assert_same(result, juntas.search(bits, labels, **options))


def test_workers_look_for_parities_and_their_rounds_add_up(executor):
    bits, labels, planted = make_parity(0, 800, 120, 6, 0.05)
    result = retry_with_more_time(
        lambda seconds: juntas.search(bits, labels, k=6, max_time=3 * seconds, executor=executor),
        lambda result: result.optimal or (result.noise_ruled_out or 0) >= 0.15,
    )
    assert not result.optimal
    assert result.subsets[0] == planted


class RecordingExecutor(ThreadPoolExecutor):
    def __init__(self, before):
        super().__init__(1)
        self.before, self.assignments = before, []

    def submit(self, function, assignment):
        self.assignments.append(assignment)
        self.before(len(self.assignments), assignment)
        return super().submit(function, assignment)


def test_the_data_is_sent_once_and_again_only_to_a_worker_that_lost_it():
    def drop_session(count, assignment):
        if count == 3:
            dispatcher.release_session(assignment.token)

    with (
        patch.object(dispatcher, "_MIN_TASK_SECONDS", 0.0002),
        RecordingExecutor(drop_session) as pool,
    ):
        result = juntas.search(X, y, k=4, executor=pool)
    assert_same(result, juntas.search(X, y, k=4))
    assert [i for i, each in enumerate(pool.assignments) if each.payload] == [0, 3]
    assert not dispatcher._sessions


def test_a_broken_pool_leaves_a_checkpoint_that_resumes_locally(tmp_path):
    def fail(count, _):
        if count == 3:
            raise RuntimeError("the pool broke")

    path = tmp_path / "run.json"
    with (
        patch.object(dispatcher, "_MIN_TASK_SECONDS", 0),
        RecordingExecutor(fail) as pool,
        pytest.raises(RuntimeError, match="broke"),
    ):
        juntas.search(X, y, k=4, executor=pool, checkpoint=path)
    assert f"[[0,{pool.assignments[1].task[1]}]]" in path.read_text()
    assert_same(juntas.search(X, y, k=4, checkpoint=path), juntas.search(X, y, k=4))


def test_dask_survives_a_killed_worker(client):
    wide, labels = make_problem(2000, 1200)
    victim, killed = next(iter(client.run(os.getpid).values())), threading.Event()

    def collect(self, *arguments, original=dispatcher.Dispatcher._merge_result):
        original(self, *arguments)
        if not killed.is_set() and self._session.get_coverage(0) > 0.2:
            os.kill(victim, 9)
            killed.set()

    with patch.object(dispatcher.Dispatcher, "_merge_result", collect):
        result = juntas.search(wide, labels, top=100, executor=client)
    assert killed.is_set()
    assert_same(result, juntas.search(wide, labels, top=100))
    client.wait_for_workers(2)  # its replacement must start before the cluster closes


def wait_until(condition):
    """Waits for another process. The timeout only prevents a failure from hanging."""
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def find_workers_with_table(client):
    """Return the workers that have cached a packed table."""

    def has_table():
        from juntas._execution import dispatcher

        return bool(dispatcher._sessions)

    return {address for address, has_one in client.run(has_table).items() if has_one}


def is_clean(client):
    def list_plugins(dask_scheduler):
        return [*dask_scheduler.plugins, *dask_scheduler.worker_plugins]

    return "juntas" not in str(
        client.run_on_scheduler(list_plugins)
    ) and not find_workers_with_table(client)


@pytest.mark.parametrize("restriction", ["workers", "resources"])
def test_an_executors_restrictions_hold(client, restriction):
    async def grant(dask_worker):
        await dask_worker.set_resources(**{dask_worker.address: 1})

    client.run(grant)
    wait_until(lambda: is_clean(client))
    allowed, seen = max(client.nthreads()), set()
    executor = client.get_executor(
        **{restriction: {allowed: 1} if restriction[0] == "r" else allowed}
    )

    def collect(self, *arguments, original=dispatcher.Dispatcher._merge_result):
        original(self, *arguments)
        seen.update(find_workers_with_table(client))

    with patch.object(dispatcher.Dispatcher, "_merge_result", collect):
        assert_same(juntas.search(X, y, k=4, executor=executor), juntas.search(X, y, k=4))
    assert seen == {allowed}
    assert runner.create_pool(executor, 1).count_cores() == 1
    wait_until(lambda: is_clean(client))


def test_a_worker_counts_all_its_threads_under_each_of_its_names():
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    options |= {"processes": False, "protocol": "tcp"}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=3, **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        worker = cluster.workers[1]
        names = [
            worker.address,
            f"127.0.0.1:{worker.port}",
            f"localhost:{worker.port}",
            worker.name,
        ]
        for name, expected in [*((name, 3) for name in names), ("127.0.0.1", 6)]:
            executor = client.get_executor(workers=[name])
            assert runner.create_pool(executor, 1).count_cores() == expected, name


ENDLESS = """
import sys, distributed, numpy as np, juntas
X = np.random.default_rng(0).integers(3, size=(500, 2000))
juntas.search(X, np.arange(500) % 2, k=4, executor=distributed.Client(sys.argv[1]))
"""


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGKILL"])
def test_a_killed_client_leaves_no_table_on_the_cluster(client, name):
    wait_until(lambda: is_clean(client))
    with subprocess.Popen([sys.executable, "-c", ENDLESS, client.scheduler.address]) as child:
        try:
            wait_until(lambda: find_workers_with_table(client))
        finally:
            child.send_signal(getattr(signal, name))
    wait_until(lambda: is_clean(client))


def test_an_adaptive_cluster_grows():
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    options |= {"processes": False, "protocol": "tcp"}
    wide, labels = make_problem(500, 2000)
    outcomes = []

    def collect(self, outcome, *arguments, original=dispatcher.Dispatcher._merge_result):
        original(self, outcome, *arguments)
        outcomes.append(outcome)
        assert len(outcomes) < 60
        if len(cluster.scheduler.workers) == 2:
            raise InterruptedError

    with (
        distributed.LocalCluster(n_workers=0, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
        patch.object(dispatcher.Dispatcher, "_merge_result", collect),
    ):
        cluster.adapt(minimum=0, maximum=2, interval="100ms")
        with pytest.raises(InterruptedError):
            juntas.search(wide, labels, k=4, executor=client)


def test_a_wrong_executor_is_named():
    with pytest.raises(ValueError, match="executor must be"):
        juntas.search(X, y, executor=4)
