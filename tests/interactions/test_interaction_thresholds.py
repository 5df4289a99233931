"""The family-wise threshold from permutations, and for several targets."""

import json
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest

import juntas
from juntas._execution.job import SearchSession
from simulated_studies import draw_target, simulate_backcross, simulate_study

OPTIONS = {"n_permutations": 39, "n_jobs": 1, "top": 3}


def simulate_linked_study(seed, is_binary=False, effect=0.0):
    rng = np.random.default_rng(seed)
    X, age = simulate_backcross(rng, 200, 3, 12, 0.01), rng.normal(size=200)
    mean = 0.5 * X[:, 30] + 0.5 * age + effect * (X[:, 5] - 0.5) * (X[:, 17] - 0.5)
    return {"X": X, "y": draw_target(rng, mean, is_binary), "covariates": age}


def assert_same(result, expected):
    assert result.threshold == pytest.approx(expected.threshold)
    pd.testing.assert_frame_equal(result.to_frame(), expected.to_frame())
    assert result.verdict == expected.verdict


@pytest.mark.parametrize("is_binary", [False, True])
def test_false_positive_rate_is_near_its_level_on_linked_markers(is_binary):
    results = [
        juntas.interactions(
            **simulate_linked_study(seed, is_binary), n_permutations=19, random_state=seed, top=1
        )
        for seed in range(80)
    ]
    assert 1 <= sum(result.significant.any() for result in results) <= 9
    assert np.median([result.threshold * result.n_subsets / 0.05 for result in results]) > 3


def test_permutations_have_more_power_than_bonferroni():
    results = [
        juntas.interactions(**simulate_linked_study(seed, effect=1), **OPTIONS)
        for seed in range(30)
    ]
    bonferroni_count = sum(each.p_values[0] <= 0.05 / each.n_subsets for each in results)
    assert sum(each.significant[0] for each in results) >= bonferroni_count + 4
    for result in results:
        np.testing.assert_array_equal(result.significant, result.p_values <= result.threshold)


@pytest.mark.parametrize("is_binary", [False, True])
def test_scanned_threshold_equals_that_of_refitting_every_subset(is_binary):
    X, y, covariates = simulate_study(row_count=400, column_count=50, is_binary=is_binary)
    arguments = {"X": X, "y": y, "covariates": covariates} | OPTIONS
    expected = juntas.interactions(**arguments, subsets=list(combinations(range(50), 2)))
    assert juntas.interactions(**arguments).threshold == pytest.approx(expected.threshold)
    assert expected.n_permutations == 39


def test_copies_of_one_pair_count_as_one_test():
    rng = np.random.default_rng(0)
    X, y = np.repeat(rng.integers(2, size=(300, 2)), 10, axis=1), rng.normal(size=300)
    result = juntas.interactions(X, y, n_permutations=999, scale="raw", n_jobs=1)
    assert 0.035 < result.threshold < 0.075
    assert result.verdict.endswith(f"{result.threshold:.2g} by 999 permutations.")


def test_threshold_depends_on_the_seed_and_not_on_the_execution(tmp_path):
    arguments = simulate_linked_study(0, effect=2) | OPTIONS
    expected = juntas.interactions(**arguments)
    assert juntas.interactions(**arguments, random_state=1).threshold != expected.threshold
    assert_same(juntas.interactions(**arguments | {"n_jobs": 3}), expected)
    with ThreadPoolExecutor(2) as executor:
        assert_same(juntas.interactions(**arguments, executor=executor), expected)
    for device in juntas.available_devices():
        assert_same(juntas.interactions(**arguments, device=device), expected)
    paths = [tmp_path / f"shard{index}" for index in (1, 2, 3)]
    for index, path in enumerate(paths, 1):
        juntas.interactions_shard(**arguments, index=index, count=3).save(path)
    assert_same(juntas.interactions(**arguments, shards=paths), expected)
    with pytest.raises(ValueError, match="permutations=39 instead of 19"):
        juntas.interactions(**arguments | {"n_permutations": 19}, shards=paths)
    with pytest.raises(ValueError, match="another seed"):
        juntas.interactions(**arguments, random_state=1, shards=paths)


def stop_permutations(fraction):
    def run(session, subsets, callback=None, original=SearchSession.run):
        first, end = subsets
        if session.target_count > 1:
            end = first + int(fraction * (end - first))
        original(session, (first, end))

    return patch.object(SearchSession, "run", run)


@pytest.mark.parametrize(("fraction", "completed_count"), [(0.1, 0), (0.6, 23)])
def test_incomplete_permutations_are_reported_and_resume(tmp_path, fraction, completed_count):
    arguments, path = simulate_linked_study(0) | OPTIONS, tmp_path / "checkpoint"
    with stop_permutations(fraction):
        partial = juntas.interactions(**arguments, checkpoint=path)
    assert_same(partial, juntas.interactions(**arguments | {"n_permutations": completed_count}))
    assert any("ended the permutations early" in note for note in partial.notes)
    assert_same(juntas.interactions(**arguments, checkpoint=path), juntas.interactions(**arguments))
    stages = json.loads(path.read_text())["stages"]
    assert [stage["done"] for stage in stages] == [[[0, 630]], [[0, 39 * 630]]]


def test_family_wise_error_rate_covers_all_targets():
    study = simulate_linked_study(0)
    X, Y = study["X"], np.c_[study["y"], study["covariates"]]
    for result in juntas.interactions_many(X, Y):
        assert (result.threshold, result.n_targets) == (pytest.approx(0.025 / 630), 2)
        assert "5% over 2 targets" in result.verdict
    # The smallest minimum of 39 is the 2.5% point, and the second smallest is the 5% point.
    joint = juntas.interactions_many(X, Y, **OPTIONS)[0]
    assert joint.threshold < juntas.interactions(X, Y[:, 0], **OPTIONS).threshold
    with pytest.raises(ValueError, match=r"for 2 target\(s\); expected at least 39"):
        juntas.interactions_many(X, Y, n_permutations=38)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"n_permutations": 18}, "expected at least 19"),
        ({"n_permutations": -1}, "n_permutations"),
        ({"n_permutations": 10_001}, "above the limit of 10000"),
        ({"n_permutations": 19, "random_state": None}, "random_state"),
    ],
)
def test_invalid_permutation_options_are_rejected(options, cause):
    with pytest.raises(ValueError, match=cause):
        juntas.interactions(**simulate_linked_study(0), **options)


@pytest.mark.parametrize("is_binary", [False, True])
def test_standard_error_equals_that_of_statsmodels(is_binary):
    import statsmodels.api as sm

    X, y, _ = simulate_study(is_binary=is_binary)
    a, b = X[:, 3], X[:, 8]
    design = np.c_[np.ones(len(y)), a == 1, a == 2, b == 1, b == 2, a * b]
    expected = (sm.Logit if is_binary else sm.OLS)(y, design).fit(disp=0).bse[-1]
    result = juntas.interactions(X, y, subsets=[(3, 8)], baseline="covariates")
    assert result.to_frame()["standard_error"].item() == pytest.approx(expected, rel=1e-4)
    assert f" {expected:.2g} " in str(result)
