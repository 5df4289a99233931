"""Arrays that are shared, read-only or memory-mapped, and failed allocations."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import numpy as np
import pytest

import juntas
from memory_limit import linux_only, run_with_limits

rng = np.random.default_rng(0)
X = rng.integers(3, size=(2000, 90))
y = (X[:, 1] + X[:, 50] + X[:, 89] + (rng.random(2000) < 0.2)) % 2
weights = rng.integers(1, 4, size=2000).astype(float)


def compute_results(X, y, weights, n_jobs=2):
    found = juntas.search(X, y, k=3, sample_weight=weights, n_permutations=3, n_jobs=n_jobs)
    assert found.subsets[0] == (1, 50, 89)
    junta = juntas.JuntaClassifier(k=3, n_jobs=n_jobs).fit(X, y)
    polynomial = juntas.LowDegreeRegressor(2, alpha=1, n_jobs=n_jobs).fit(X[:, :12], y)
    numbers = found.subsets, found.scores, found.p_values, junta.predict(X), polynomial.coef_
    return [np.asarray(part).tolist() for part in numbers]


def test_python_threads_can_search_and_fit_one_table_at_once():
    expected, start = compute_results(X, y, weights), Barrier(4)

    def run_jobs(n_jobs):
        start.wait(timeout=60)
        return [compute_results(X, y, weights, n_jobs) for _ in range(2)]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(run_jobs, [1, 2, 3, -1])) == [[expected] * 2] * 4


def make_read_only(array, _):
    array = array.copy(order="K")
    array.flags.writeable = False
    return array


def map_file(array, path):
    np.save(path, array)
    return np.load(path, mmap_mode="r")


def map_file_unaligned(array, path):
    path.write_bytes(b"\0" + array.tobytes())
    return np.memmap(path, array.dtype, "r", offset=1, shape=array.shape)


@pytest.mark.parametrize("protect", [make_read_only, map_file, map_file_unaligned])
@pytest.mark.parametrize(("dtype", "order"), [("u1", "C"), ("i1", "F"), (">i4", "C"), ("f8", "F")])
def test_an_array_need_not_be_writable(tmp_path, protect, dtype, order):
    arrays = X.astype(dtype, order), y.astype(dtype), weights
    protected = [protect(array, tmp_path / f"{i}.npy") for i, array in enumerate(arrays)]
    assert compute_results(*protected) == compute_results(X, y, weights)


# Each memory limit fails a different allocation, and runs in a new child process.
SCRIPT_FOR_EACH_LIMIT = """
import os
X = make_table({shape}, levels=3)
y = (X[:, 0] + X[:, 1]) % 2
def run_job(X, y):
    return {expression}
run_job(X[:50, :5], y[:50])
for megabytes in {memory_limits}:
    if os.fork() == 0:
        set_limits(megabytes, seconds=60)
        try:
            outcome = run_job(X, y)
        except MemoryError:
            outcome = "no memory"
        set_limits(10_000, seconds=60)
        print(outcome, run_job(X[:200, :5], y[:200]), sep=", then ", flush=True)
        os._exit(0)
    assert os.wait()[1] == 0, megabytes
"""


@linux_only
@pytest.mark.parametrize(
    ("shape", "expression"),
    [
        ("3000, 400", "juntas.search(X, y, k=2, top=50_000, n_jobs=4).subsets[0] == (0, 1)"),
        (
            "3000, 40",
            "juntas.LowDegreeRegressor(2, alpha=0.01, n_jobs=4).fit(X, y).score(X, y) > 0.99",
        ),
    ],
    ids=["search", "fit"],
)
def test_a_failed_allocation_raises_and_leaves_the_process_usable(shape, expression):
    memory_limits = [0, 1, 2, 4, 8, 12, 17, 20, 25, 33, 48, 64, 70, 72, 88, 2000]
    outcomes = run_with_limits(
        SCRIPT_FOR_EACH_LIMIT.format(
            shape=shape, expression=expression, memory_limits=memory_limits
        )
    ).splitlines()
    assert set(outcomes) == {"no memory, then True", "True, then True"}
