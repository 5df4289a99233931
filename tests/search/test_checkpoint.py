import errno
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest

import juntas
from juntas._execution.job import SearchSession
from juntas._io.versioned_json import compute_checksum
from long_searches import SETTINGS, assert_same, count_completed, make_problem, run_until_interrupt

X, y = make_problem()
STORED = Path(__file__).parents[1] / "saved" / "checkpoint-v1.json"
posix_only = pytest.mark.skipif(os.name != "posix", reason="sends signals")


@pytest.mark.parametrize("settings", [*SETTINGS[:-1], {"k": "auto", "max_k": 3}])
def test_an_interrupted_search_resumes_on_any_kernel(settings, tmp_path, monkeypatch):
    expected, path = juntas.search(X, y, **settings), tmp_path / "run.json"
    for threads, kernel in enumerate(juntas.available_kernels(), 1):
        monkeypatch.setenv("JUNTAS_FORCE_KERNEL", kernel)
        before = count_completed(path) if path.exists() else 0
        run_until_interrupt(0.4, X, y, **settings, checkpoint=path, n_jobs=threads)
        assert count_completed(path) > before
    assert_same(juntas.search(X, y, **settings, checkpoint=path), expected)
    with patch.object(SearchSession, "run", side_effect=AssertionError("it had all been done")):
        assert_same(juntas.search(X, y, **settings, checkpoint=path), expected)
    assert os.listdir(tmp_path) == ["run.json"]


@pytest.mark.parametrize("random_state", [4, None])
def test_permutations_resume(random_state, tmp_path):
    options = {"k": 2, "n_permutations": 50, "random_state": random_state}
    path, whole = tmp_path / "run.json", tmp_path / "whole.json"
    run_until_interrupt(1, X, y, **options, checkpoint=path)
    whole.write_bytes(path.read_bytes())
    run_until_interrupt(0.55, X, y, **options, checkpoint=path)
    assert count_completed(path) >= 28 * 1770
    result = juntas.search(X, y, **options, checkpoint=path)
    assert_same(result, juntas.search(X, y, **options, checkpoint=whole))
    assert result.n_permutations == 50


def test_many_targets_and_estimators_resume(tmp_path):
    Y, path = np.c_[y, X[:, 0] + 0.5 * X[:, 9], X[:, 1]], tmp_path / "many.json"
    run_until_interrupt(0.7, X, Y, call=juntas.search_many, k=2, checkpoint=path)
    resumed = juntas.search_many(X, Y, k=2, checkpoint=path)
    for result, expected in zip(resumed, juntas.search_many(X, Y, k=2), strict=True):
        assert_same(result, expected)
    with pytest.raises(ValueError, match="other data"):
        juntas.search_many(X, np.add(Y, [0, 0.25, 0]), k=2, checkpoint=path)

    model = juntas.JuntaClassifier(max_k=3, checkpoint=tmp_path / "model.json")
    run_until_interrupt(0.5, X, y, call=model.fit)
    assert model.fit(X, y).certificate() == juntas.JuntaClassifier(max_k=3).fit(X, y).certificate()


def change_value(array, place):
    array = array.copy()
    array[place] = not array[place]
    return array


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"k": 2}, "k=3 instead of 2"),
        ({"k": "auto"}, "k=3"),
        ({"top": 3}, "top=10"),
        ({"criterion": "chi2"}, "criterion='aic'"),
        ({"include": [2]}, "included"),
        ({"missing": "omit"}, "omit_missing"),
        ({"n_permutations": 3}, "permutations=0"),
        ({"X": change_value(X, (299, 40))}, "other data"),
        ({"X": X[:, ::-1]}, "other data"),
        ({"y": change_value(y, 7)}, "other data"),
        ({"sample_weight": 1 + np.arange(300) % 2}, "other data"),
    ],
)
def test_another_search_is_rejected(change, cause, tmp_path):
    path = tmp_path / "run.json"
    run_until_interrupt(0.5, X, y, k=3, checkpoint=path)
    before = path.read_bytes()
    with pytest.raises(ValueError, match=f"does not match.*{cause}"):
        juntas.search(**{"X": X, "y": y, "k": 3} | change, checkpoint=path)
    assert path.read_bytes() == before


def test_a_damaged_checkpoint_is_rejected_and_left(tmp_path):
    path, random = tmp_path / "run.json", np.random.default_rng(0)
    run_until_interrupt(0.5, X, y, k=3, checkpoint=path)
    good = path.read_bytes()
    digits = [i for i, byte in enumerate(good) if chr(byte) in "12345678"]
    damaged = [good[:size] for size in range(0, len(good) - 2, 37)] + [b"a,b\n1,2\n", b"{}"]
    damaged += [good[:i] + bytes([good[i] + 1]) + good[i + 1 :] for i in random.choice(digits, 40)]
    for content in damaged:
        path.write_bytes(content)
        with pytest.raises(ValueError, match=r"run\.json (is|has).*left as it is"):
            juntas.search(X, y, k=3, checkpoint=path)
        assert path.read_bytes() == content


def iter_entries(value):
    keys = value if isinstance(value, dict) else range(len(value))
    for key in keys:
        yield value, key
        if isinstance(value[key], dict | list):
            yield from iter_entries(value[key])


def test_malformed_content_under_a_valid_checksum_gives_an_error_or_true_scores(tmp_path):
    path, random = tmp_path / "run.json", np.random.default_rng(1)
    run_until_interrupt(0.5, X, y, k=3, top=3, checkpoint=path)
    good, refused = path.read_text(), 0
    everything = juntas.search(X, y, k=3, top=10**5)
    scores = dict(zip(everything.subsets, everything.scores, strict=True))
    junk = [None, -1, 0, 3, 60, 2**31, 2**63, 10**30, 0.5, "x", [], [[]], [1, 2], {}, True]
    for _ in range(300):
        document = json.loads(good)
        holders = list(iter_entries(document))
        holder, key = holders[random.integers(len(holders))]
        holder[key] = junk[random.integers(len(junk))]
        path.write_text(json.dumps(document | {"sha256": compute_checksum(document)}))
        try:
            result = juntas.search(X, y, k=3, top=3, checkpoint=path)
        except ValueError:
            refused += 1
        else:
            assert result.scores.tolist() == [scores[subset] for subset in result.subsets]
    assert 150 < refused < 300


def test_a_full_disk_leaves_the_last_checkpoint(tmp_path):
    path = tmp_path / "run.json"
    run_until_interrupt(0.5, X, y, k=3, checkpoint=path)
    before, full = path.read_bytes(), OSError(errno.ENOSPC, "No space left on device")
    with patch("os.fsync", side_effect=full), pytest.raises(OSError, match=r"checkpoint.*No space"):
        juntas.search(X, y, k=3, checkpoint=path)
    assert path.read_bytes() == before
    assert os.listdir(tmp_path) == ["run.json"]
    assert_same(juntas.search(X, y, k=3, checkpoint=path), juntas.search(X, y, k=3))
    with pytest.raises(OSError, match="cannot write the checkpoint"):
        juntas.search(X, y, k=3, checkpoint=tmp_path / "no" / "folder.json")


def make_stored_problem():
    """Use arithmetic only, since NumPy's random streams may change between releases."""
    row, column = np.ogrid[:64, :140]
    table = (row * row * (column + 3) + row * column * column + 7 * column) % 251 % (2 + column % 5)
    return {"X": table, "y": row[:, 0] * 37 % 11 < 5, "k": 3, "top": 300, "n_permutations": 2}


def test_a_stored_checkpoint_resumes_completely(tmp_path):
    """It fails if the subsets are numbered in another order than when the file was written."""
    path = tmp_path / "run.json"
    path.write_bytes(STORED.read_bytes())
    assert len(json.loads(path.read_text())["stages"][0]["done"]) > 10
    assert_same(
        juntas.search(**make_stored_problem(), checkpoint=path),
        juntas.search(**make_stored_problem()),
    )


CHILD = """
import sys
import numpy as np, juntas
from juntas._execution import checkpoint
checkpoint.SECONDS_BETWEEN_WRITES = float(sys.argv[2])
X = np.random.default_rng(0).integers(3, size=(2000, int(sys.argv[3])), dtype=np.int8)
result = juntas.search(X, np.arange(2000) % 2, n_permutations=3, n_jobs=1, checkpoint=sys.argv[1])
print(result.subsets, result.scores.tolist(), result.p_values.tolist())
"""


def start_child(path, seconds_between_writes, columns):
    """Return when the child process has written its checkpoint or exited."""
    stamp = path.stat().st_mtime_ns if path.exists() else None
    command = [sys.executable, "-c", CHILD, path, str(seconds_between_writes), str(columns)]
    child = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    while child.poll() is None and (not path.exists() or path.stat().st_mtime_ns == stamp):
        time.sleep(0.005)
    return child


def test_a_search_killed_repeatedly_ends_with_the_same_result(tmp_path):
    expected = start_child(tmp_path / "whole.json", 100, 900).communicate()[0]
    path, random = tmp_path / "run.json", np.random.default_rng(0)
    for _ in range(20):
        with start_child(path, 0, 900) as child:
            time.sleep(random.uniform(0, 0.2))
            child.kill()
    assert count_completed(path) > 0
    assert start_child(path, 100, 900).communicate()[0] == expected != b""


# Makes the child print a line once it has ranked some subsets.
ANNOUNCE = """
from juntas._execution.runner import Progress
def report_start(self, done, total):
    if done:
        Progress.__call__ = lambda *_: None
        print("under way", flush=True)
Progress.__call__ = report_start
"""


@posix_only
@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_writes_the_checkpoint_and_ends_the_process(sent, tmp_path):
    path = tmp_path / "run.json"
    command = [sys.executable, "-c", ANNOUNCE + CHILD, path, "1000", "20000"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:
        assert child.stdout.readline() == b"under way\n"
        done_before = count_completed(path)
        child.send_signal(sent)
        assert (done_before, child.wait()) == (0, -sent)
    assert count_completed(path) > 0
