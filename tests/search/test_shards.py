import numpy as np
import pytest

import juntas
from long_searches import SETTINGS, assert_same, make_problem

X, y = make_problem()


def run_shards(count=3, X=X, **options):
    return [juntas.search_shard(X, y, i + 1, count, **options) for i in range(count)]


@pytest.mark.parametrize("count", [1, 2, 7])
@pytest.mark.parametrize("settings", SETTINGS)
def test_merged_files_give_the_full_result(settings, count, tmp_path):
    for shard in run_shards(count, **settings):
        shard.save(tmp_path / f"{count - shard.index}.json")
    assert_same(juntas.merge(sorted(tmp_path.iterdir())), juntas.search(X, y, **settings))


def test_shards_divide_the_subsets_evenly():
    wide = np.random.default_rng(0).integers(2, size=(300, 400))
    covered = [shard.result.coverage for shard in run_shards(5, wide)]
    np.testing.assert_allclose(covered, 0.2, rtol=1e-5)


def test_a_shard_resumes_its_own_checkpoint_only(tmp_path):
    path = tmp_path / "run.json"
    juntas.search_shard(X, y, 1, 2, checkpoint=path)
    parts = [juntas.search_shard(X, y, 1, 2, checkpoint=path), juntas.search_shard(X, y, 2, 2)]
    assert_same(juntas.merge(parts), juntas.search(X, y))
    with pytest.raises(ValueError, match="shard='1/2' instead of '2/2'"):
        juntas.search_shard(X, y, 2, 2, checkpoint=path)


def test_missing_repeated_and_mismatched_shards_are_rejected(tmp_path):
    one, two, three = run_shards()
    (tmp_path / "cut.json").write_text(three.to_json()[:-40])
    for parts, cause in [
        ([], "no shards"),
        ([one, three], "shard 2 of 3 is missing"),
        ([one, two, three, two], "shard 2 of 3 is given more than once"),
        ([one, two, run_shards(4)[2]], "shards=4 instead of 3"),
        ([one, two, run_shards(k=2)[2]], "k=2 instead of 3"),
        ([one, two, run_shards(X=X[::-1])[2]], "other data"),
        ([one, two, tmp_path / "cut.json"], "truncated"),
    ]:
        with pytest.raises(ValueError, match=cause):
            juntas.merge(parts)


@pytest.mark.parametrize(
    ("index", "options", "cause"),
    [
        (0, {}, "from 1 to 3"),
        (4, {}, "from 1 to 3"),
        (1, {"k": "auto"}, "given k"),
        (1, {"max_time": 5}, "max_time"),
        (1, {"n_permutations": 5, "random_state": None}, "same permutations"),
    ],
)
def test_bad_arguments(index, options, cause):
    with pytest.raises(ValueError, match=cause):
        juntas.search_shard(X, y, index, 3, **options)
