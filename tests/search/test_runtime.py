"""Kernels, threads, forks, progress and Ctrl-C."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import closing

import numpy as np
import pytest
from joblib import Parallel, delayed, parallel_config

import juntas
from juntas import _core
from juntas._utils.validation import resolve_thread_count

rng = np.random.default_rng(0)
X = rng.integers(3, size=(500, 100))
y = (X[:, 1] + X[:, 50] + X[:, 99]) % 2
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork, signals or a terminal")

# Days of work, so only an interrupt ends it.
ENDLESS = """
import numpy as np, juntas
X = np.random.default_rng(0).integers(3, size=(500, 2000))
juntas.search(X, np.arange(500) % 2, k=4, progress={})
"""


def find_best_subset():
    return juntas.search(X, y, k=3, n_jobs=3).subsets[0]


def test_an_unknown_kernel_is_rejected(monkeypatch):
    monkeypatch.setenv("JUNTAS_FORCE_KERNEL", "mmx")
    for call in (juntas.kernel, find_best_subset):
        with pytest.raises(ValueError, match=r"JUNTAS_FORCE_KERNEL=mmx .* baseline"):
            call()


@pytest.mark.skipif(sys.platform != "linux", reason="needs an affinity mask")
def test_threads_follow_the_affinity_mask():
    allowed = os.sched_getaffinity(0)
    try:
        os.sched_setaffinity(0, {min(allowed)})
        assert _core.default_threads() == 1
    finally:
        os.sched_setaffinity(0, allowed)


def test_joblib_workers_divide_the_cores(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    cores = _core.default_threads()

    def run_in_worker():
        return _core.default_threads(), juntas.search(X, y, k=3).subsets[0]

    for threads, subset in Parallel(n_jobs=2)(delayed(run_in_worker)() for _ in range(2)):
        assert threads <= max(1, cores // 2)
        assert subset == (1, 50, 99)


def test_n_jobs_of_none_follows_joblib():
    assert resolve_thread_count(None) == 1
    with parallel_config(n_jobs=3):
        assert (resolve_thread_count(None), resolve_thread_count(2)) == (3, 2)
    with parallel_config("threading", n_jobs=-1):
        assert resolve_thread_count(None) == resolve_thread_count(-1)


DAEMON = """
import sys, threading, time, numpy as np, juntas
X, y = np.random.default_rng(0).integers(3, size=(500, 2000)), np.arange(500) % 2
Regressor = juntas.LowDegreeRegressor

def run_forever():
    while True:
        {}

class SlowExit:
    # Keeps the interpreter shutting down for long enough that the thread asks for the GIL.
    def __del__(self, sleep=time.sleep):
        sleep(0.5)

threading.Thread(target=run_forever, daemon=True).start()
start = time.process_time()
while time.process_time() < start + 0.5:
    time.sleep(0.01)
sys.slow_exit = SlowExit()
"""


@pytest.mark.parametrize(
    "work",
    [
        "juntas.search(X, y, k=4)",
        "juntas.search(X, y, k=2)",
        "Regressor(2, alpha=1).fit(X[:, :200], y)",
    ],
)
def test_python_exits_while_a_daemon_thread_works(work):
    ended = subprocess.run([sys.executable, "-c", DAEMON.format(work)], capture_output=True)
    assert (ended.returncode, ended.stderr) == (0, b"")


@posix_only
@pytest.mark.filterwarnings("ignore:.*multi-threaded.*:DeprecationWarning")
def test_a_forked_child_can_search():
    assert find_best_subset() == (1, 50, 99)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(find_best_subset).get(timeout=60) == (1, 50, 99)


@posix_only
def test_another_thread_runs_during_a_search_and_can_interrupt_it():
    def interrupt():
        start = time.process_time()
        while time.process_time() < start + 0.5:  # by then the table is packed
            time.sleep(0.01)
        os.kill(os.getpid(), signal.SIGINT)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        threading.Thread(target=interrupt).start()
        with pytest.raises(KeyboardInterrupt):
            exec(ENDLESS.format(False))
    finally:
        signal.signal(signal.SIGINT, previous)
    assert find_best_subset() == (1, 50, 99)


@posix_only
def test_a_terminal_shows_the_time_left():
    import pty
    import termios

    controller_fd, terminal_fd = pty.openpty()
    termios.tcsetwinsize(terminal_fd, (24, 100))
    with subprocess.Popen(
        [sys.executable, "-c", ENDLESS.format(None)], stderr=terminal_fd
    ) as process:
        os.close(terminal_fd)
        watchdog = threading.Timer(60, process.kill)
        watchdog.start()
        try:
            shown = b""
            while shown.count(b" left") < 3:
                shown += os.read(controller_fd, 1000)
        finally:
            watchdog.cancel()
            process.kill()
            os.close(controller_fd)
    assert b"of 665G subsets" in shown


@pytest.mark.parametrize(("progress", "shown"), [(None, False), (False, False), (True, True)])
def test_a_log_gets_a_bar_only_on_request(monkeypatch, capsys, progress, shown):
    from juntas._execution.runner import Progress

    monkeypatch.setattr("juntas._execution.runner._PROGRESS_DELAY_SECONDS", 0)
    with closing(Progress(progress)) as report:
        report(1, 4)
    assert ("25%" in capsys.readouterr().err) == shown


def test_a_search_of_an_array_loads_no_heavy_library():
    script = (
        "import sys, juntas; juntas.search([[0.5], [1]], [0, 1], k=1);"
        "assert not {'pandas', 'sklearn', 'scipy', 'tqdm'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
