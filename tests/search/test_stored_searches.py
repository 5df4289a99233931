import json
import shutil

import pytest

import juntas
from long_searches import count_completed, run_until_interrupt
from stored_searches import CASES, DIRECTORIES, SHARDED, VERSION_2_CASES, get_ranking

EXPECTED = {
    version: json.loads((directory / "expected.txt").read_text())
    for version, directory in DIRECTORIES.items()
}


@pytest.mark.parametrize(
    ("version", "name"), [(version, name) for version in EXPECTED for name in EXPECTED[version]]
)
def test_a_checkpoint_resumes_under_the_rules_that_wrote_it(version, name, tmp_path):
    call, X, y, options = (CASES | VERSION_2_CASES)[name]
    path = tmp_path / "run.json"
    shutil.copy(DIRECTORIES[version] / f"{name}.json", path)
    before = count_completed(path)
    assert before > 0
    if options["k"] != "auto":  # it must resume a second time too
        run_until_interrupt(0.5, X, y, call=call, **options, checkpoint=path)
    assert get_ranking(call(X, y, **options, checkpoint=path)) == EXPECTED[version][name]
    assert count_completed(path) > before


@pytest.mark.parametrize("version", DIRECTORIES)
def test_a_resumed_shard_merges_with_those_of_an_old_release(version, tmp_path):
    _, X, y, options = CASES["wild"]
    path = shutil.copy(DIRECTORIES[version] / "wild.2-unfinished.json", tmp_path)
    resumed = juntas.search_shard(X, y, 2, 2, **options, checkpoint=path)
    merged = juntas.merge([DIRECTORIES[version] / "wild.1", resumed])
    assert get_ranking(merged) == EXPECTED[version]["wild"]


def test_other_data_may_be_a_file_that_is_now_read_differently(tmp_path):
    _, X, y, options = CASES["wild"]
    path = shutil.copy(DIRECTORIES[1] / "wild.json", tmp_path)
    with pytest.raises(ValueError, match=r"other data\. It is from juntas 0\.1"):
        juntas.search(X[1:], y[1:], **options, checkpoint=path)


@pytest.mark.parametrize("version", DIRECTORIES)
@pytest.mark.parametrize("name", SHARDED)
def test_shards_merge(version, name):
    merged = juntas.merge([DIRECTORIES[version] / f"{name}.{index}" for index in (1, 2)])
    assert get_ranking(merged) == EXPECTED[version][name]
    assert "The best 10 of 2,024 subsets" in str(merged)
