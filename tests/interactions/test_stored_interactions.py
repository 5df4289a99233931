"""Checkpoints and shards of an earlier release finish, and their leaders get the current test."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import juntas
from stored_interactions import CASES, make_arguments

DIRECTORY = Path(__file__).parents[1] / "saved" / "interactions-v1"


def assert_current_result(result, arguments):
    expected = juntas.interactions(**arguments, n_jobs=1)
    assert (result.subsets[0], result.significant[0], result.optimal) == ((3, 8), True, True)
    assert (result.subsets[:3], result.n_rows) == (expected.subsets[:3], expected.n_rows)
    np.testing.assert_allclose(result.p_values[:3], expected.p_values[:3])


@pytest.mark.parametrize("case", CASES)
def test_stored_checkpoint_resumes(case, tmp_path):
    path, arguments = Path(shutil.copy(DIRECTORY / f"{case}.json", tmp_path)), make_arguments(case)
    (before,) = json.loads(path.read_text())["stages"]
    assert_current_result(juntas.interactions(**arguments, checkpoint=path, n_jobs=1), arguments)
    after = json.loads(path.read_text())["stages"][0]
    assert after["search"] == before["search"]
    assert after["done"] == [[0, 780]] != before["done"]


@pytest.mark.parametrize("case", CASES)
def test_stored_shards_merge_with_each_other_and_with_new_ones(case):
    arguments, paths = make_arguments(case), [DIRECTORY / f"{case}.{index}" for index in (1, 2)]
    new = juntas.interactions_shard(**arguments, index=2, count=2, n_jobs=1)
    assert (new.search == juntas.InteractionShard.load(paths[1]).search) == (case == "unchanged")
    for shards in paths, [paths[0], new]:
        assert_current_result(juntas.interactions(**arguments, shards=shards, n_jobs=1), arguments)
    with pytest.raises(ValueError, match="does not match these data and options"):
        juntas.interactions(**arguments | {"y": -arguments["y"]}, shards=paths, n_jobs=1)


def test_stored_scans_that_dropped_a_day_column_finish_without_it(tmp_path):
    arguments, path = make_arguments("day"), shutil.copy(DIRECTORY / "day.json", tmp_path)
    assert juntas.interactions(**arguments, n_jobs=1).n_subsets == 820
    for stored in {"checkpoint": path}, {"shards": [DIRECTORY / f"day.{i}" for i in (1, 2)]}:
        result = juntas.interactions(**arguments, **stored, n_jobs=1)
        assert (result.n_subsets, result.identifiers) == (780, ("day",))
        assert_current_result(result, arguments | {"X": arguments["X"].drop(columns="day")})
