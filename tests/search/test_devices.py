"""The `device` option. Without a GPU, the comparisons run on the CPU twice."""

import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import juntas
from juntas import cli

DEVICE = juntas.available_devices()[-1]
ABSENT = "cuda:999"
X = np.random.default_rng(0).integers(3, size=(200, 12))
Y = (X[:, 3] + X[:, 7]) % 2


def assert_same_subsets(actual, expected):
    assert actual.subsets == expected.subsets
    np.testing.assert_array_equal(actual.p_values, expected.p_values)


CALLS = {
    "search": lambda device: juntas.search(X, Y, k=1, device=device),
    "estimate": lambda device: juntas.estimate(X, Y, device=device),
    "shard": lambda device: juntas.search_shard(X, Y, 1, 2, device=device),
    "interactions": lambda device: juntas.interactions(X, Y, device=device),
    "classifier": lambda device: juntas.JuntaClassifier(device=device).fit(X, Y),
    "regressor": lambda device: juntas.JuntaRegressor(device=device).fit(X, Y + X[:, 0] / 2),
    "selector": lambda device: juntas.JuntaSelector(device=device).fit(X, Y),
}


@pytest.mark.parametrize("name", CALLS)
def test_an_absent_or_malformed_device_is_an_error(name):
    with pytest.raises(RuntimeError, match=f"device='{ABSENT}' is not available: .+"):
        CALLS[name](ABSENT)
    for device in "gpu", 0, None:
        with pytest.raises(ValueError, match=f"device={device!r} is invalid; expected 'cpu'"):
            CALLS[name](device)


def test_results_name_the_device_that_ran():
    assert juntas.available_devices()[0] == juntas.search(X, Y).device == "cpu"
    assert juntas.search(X, Y, k=1, device=DEVICE).device == "cpu"
    assert juntas.search(X, X[:, 0], device=DEVICE).device == "cpu"
    assert juntas.estimate(X, Y, device=DEVICE).device == DEVICE
    assert juntas.JuntaClassifier(max_k=3, device=DEVICE).fit(X, Y).result_.device == DEVICE


def test_the_result_does_not_depend_on_the_device():
    actual = juntas.search(X, Y, n_permutations=3, device=DEVICE)
    assert actual.device == DEVICE
    assert_same_subsets(actual, juntas.search(X, Y, n_permutations=3))
    actual = juntas.interactions(X, Y, device=DEVICE)
    assert actual.device == DEVICE
    assert_same_subsets(actual, juntas.interactions(X, Y))


def test_shards_and_checkpoints_move_between_devices(tmp_path):
    expected = juntas.search(X, Y, device=DEVICE, checkpoint=tmp_path / "search.json")
    assert_same_subsets(juntas.search(X, Y, checkpoint=tmp_path / "search.json"), expected)
    shards = [juntas.search_shard(X, Y, 1, 2), juntas.search_shard(X, Y, 2, 2, device=DEVICE)]
    merged = juntas.merge(shards)
    assert merged.device == ", ".join(sorted({"cpu", DEVICE}))
    assert_same_subsets(merged, expected)


def test_the_workers_of_an_executor_use_the_device():
    with ThreadPoolExecutor(2) as executor:
        result = juntas.search(X, Y, device=DEVICE, executor=executor)
        assert result.device == DEVICE
        assert_same_subsets(result, juntas.search(X, Y))
        with pytest.raises(RuntimeError, match="is not available"):
            juntas.search(X, Y, device=ABSENT, executor=executor)


def test_a_stored_model_predicts_without_its_device(tmp_path):
    model = juntas.JuntaClassifier(k=2).fit(X, Y).set_params(device=ABSENT)
    model.save(tmp_path / "model.json")
    for loaded in juntas.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model)):
        np.testing.assert_array_equal(loaded.predict(X), Y)


@pytest.mark.parametrize("command", ["search", "interactions"])
def test_the_command_line_takes_a_device(command, tmp_path, capsys):
    path, header = tmp_path / "table.csv", ",".join([*"abcdefghijkl", "y"])
    np.savetxt(path, np.c_[X, Y], "%d", ",", header=header, comments="")
    arguments = [command, str(path), "--target", "y", "-k", "2", "--format", "json", "--device"]
    assert not cli.main([*arguments, DEVICE])
    assert json.loads(capsys.readouterr().out)["device"] == DEVICE
    with pytest.raises(SystemExit, match="2"):
        cli.main([*arguments, ABSENT])
    assert "is not available" in capsys.readouterr().err
