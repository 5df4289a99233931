import json
from math import comb

import numpy as np
import pytest

import juntas
from juntas._data.table import as_table
from juntas._search.formatting import to_json
from long_searches import SETTINGS, assert_same, make_problem, retry_with_more_time

X, y = make_problem()
WIDE = np.random.default_rng(0).integers(2, size=(1000, 3000), dtype=np.int8)


@pytest.mark.parametrize("settings", [*SETTINGS, {"k": "auto", "max_k": 3}])
def test_ample_time_gives_the_exact_result(settings):
    assert_same(juntas.search(X, y, **settings, max_time=1e4), juntas.search(X, y, **settings))


@pytest.mark.parametrize("max_time", [1e-9, 0.3])
@pytest.mark.parametrize("k", [4, 12])
def test_a_partial_result_says_so_and_has_true_scores(k, max_time):
    labels = WIDE[:, 7] ^ WIDE[:, 2000]
    result = juntas.search(WIDE, labels, k=k, n_permutations=9, max_time=max_time)
    assert not result.optimal
    assert 0 <= result.coverage < 0.5
    assert result.n_subsets == comb(3000, k)
    assert result.p_values is None
    assert "a better one may exist" in str(result)
    assert json.loads(to_json(result))["optimal"] is False
    for subset, score in zip(result.subsets, result.scores, strict=True):
        assert juntas.search(WIDE[:, subset], labels, k=k).scores[0] == score


def test_every_target_gets_a_subset():
    results = juntas.search_many(WIDE, WIDE[:, :20], k=4, max_time=1e-9)
    assert all(len(result) >= 1 and not result.optimal for result in results)


def test_a_partial_search_certifies_no_lower_bound(tmp_path):
    model = juntas.JuntaClassifier(k=5, max_time=0.2).fit(WIDE, np.arange(1000) % 2)
    model.save(tmp_path / "model.json")
    for each in model, juntas.load(tmp_path / "model.json"):
        certificate = each.certificate()
        assert certificate.best_possible_lower is None
        assert 0.5 < certificate.error_upper < 1
        assert "no rule" not in str(certificate) + certificate._repr_html_()


def test_p_values_use_the_permutations_that_were_done():
    result = retry_with_more_time(
        lambda seconds: juntas.search(X, y, k=2, n_permutations=10**6, max_time=seconds),
        lambda result: result.n_permutations > 0,
    )
    assert result.optimal
    assert 0 < result.n_permutations == 10**6 - result.unfinished_permutations < 10**6
    assert f"allowed {result.n_permutations:,} of 1,000,000" in str(result)
    expected = juntas.search(X, y, k=2, n_permutations=result.n_permutations)
    np.testing.assert_array_equal(result.p_values, expected.p_values)


@pytest.mark.parametrize("options", [{}, {"criterion": "error"}, {"include": [40]}])
def test_the_beam_finds_a_pair_that_hides_behind_other_columns(options):
    a, b, c, d, e = WIDE[:, [311, 40, 255, 9, 170]].T
    labels = ((a ^ b) & c | d & e) ^ (np.random.default_rng(1).random(1000) < 0.1)
    result = retry_with_more_time(
        lambda seconds: juntas.search(WIDE[:, :800], labels, k=5, max_time=seconds, **options),
        lambda result: result.subsets[0] == (9, 40, 170, 255, 311),
    )
    assert result.coverage < 0.5
    assert len(set(result.subsets)) == 10


def test_an_estimate_counts_the_subsets_and_the_passes():
    cost = juntas.estimate(WIDE, WIDE[:, 0], k=9, include=[5], n_permutations=99, n_jobs=4)
    assert (cost.subsets, cost.passes, cost.threads) == (comb(2999, 8), 100, 4)
    assert cost.core_seconds == 4 * cost.seconds > 1e12
    assert WIDE.size / 8 < cost.memory_bytes < 1e9
    assert "1.61e+23 subsets" in str(cost)
    assert juntas.estimate(X, y, k="auto", max_k=2).subsets == 1 + 60 + 1770


def test_a_very_long_search_needs_a_safeguard():
    with pytest.raises(ValueError, match=r"subsets: about .* years.*max_time, checkpoint or exec"):
        juntas.search(WIDE, WIDE[:, 0], k=6)
    with pytest.raises(ValueError, match="max_time, checkpoint or executor"):
        juntas.JuntaSelector(max_k=6).fit(WIDE, WIDE[:, 0])
    with pytest.raises(ValueError, match=r"e\+\d\d\d subsets, more than any machine"):
        juntas.search(WIDE, WIDE[:, 0], k=1500)


@pytest.mark.parametrize("max_time", [0, -1, float("nan"), "1", True])
def test_a_bad_time_is_rejected(max_time):
    with pytest.raises(ValueError, match="max_time"):
        juntas.search(X, y, max_time=max_time)


def test_min_distance_keeps_neighbours_apart():
    loci = [(c % 2, 100 * c) if c != 17 else (None, None) for c in range(60)]
    everything = juntas.search(X, y, k=2, top=2000).subsets
    apart = [(a, b) for a, b in everything if 17 in (a, b) or (b - a) % 2 or b - a >= 10]
    assert juntas.search(X, y, k=2, top=2000, min_distance=1000, loci=loci).subsets == apart
    assert juntas.search(X, y, k="auto", min_distance=99, loci=range(60)).k <= 1
    for options, cause in [
        ({}, "pass loci"),
        ({"loci": range(59)}, "shape"),
        ({"loci": np.arange(60) - 1}, "not -1"),
        ({"loci": range(60)}, "found no 3 columns"),
    ]:
        with pytest.raises(ValueError, match=cause):
            juntas.search(X, y, min_distance=50, **options)


def test_a_subset_that_keeps_its_distance_is_listed_however_short_the_time():
    loci = np.zeros(3000)
    loci[1001:1004] = 1000, 1500, 2000
    options = {"min_distance": 700, "loci": loci, "max_time": 1e-9}
    assert juntas.search(WIDE, WIDE[:, 0], k=3, **options).subsets[0][1:] == (1001, 1003)


def test_no_size_starts_after_the_deadline():
    result = juntas.search(WIDE, WIDE[:, 0], k="auto", max_k=40, max_time=1e-9)
    assert (result.max_k, result.coverage, result.optimal) == (1, 0, False)


def test_a_list_is_truncated_at_the_deadline():
    tall = WIDE.reshape(100_000, 30)  # listing all its subsets takes many times the search
    result = retry_with_more_time(
        lambda seconds: juntas.search(tall, tall[:, 0], k=4, top=30_000, max_time=seconds),
        lambda result: result.optimal,
    )
    assert len(result) < comb(30, 4)
    assert result.subsets == juntas.search(tall, tall[:, 0], k=4, top=len(result)).subsets


def test_each_type_of_target_gets_its_fraction_of_the_time():
    signal = WIDE[:, 1500] & WIDE[:, 2500]
    Y = np.c_[signal, signal + np.arange(1000) / 9999]
    results = retry_with_more_time(
        lambda seconds: juntas.search_many(WIDE, Y, k=5, max_time=seconds),
        lambda results: all({1500, 2500} <= set(result.subsets[0]) for result in results),
    )
    assert not any(result.optimal for result in results)


def test_the_lower_bound_covers_columns_that_min_distance_excludes():
    table = as_table(WIDE[:, :8])
    table.loci = np.arange(8)
    model = juntas.JuntaClassifier(k=2, min_distance=3).fit(table, WIDE[:, 4] ^ WIDE[:, 5])
    assert model.certificate().training_error > 0.4
    assert model.certificate().best_possible_lower == 0
