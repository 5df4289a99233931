import json

import pytest


@pytest.fixture
def search(cli, tmp_path):
    path = tmp_path / "planted.csv"
    cli("simulate", "parity", "--rows", 300, "--columns", 200, "-k", 2, "-o", path)
    return lambda *options: cli("search", path, "--target", "y", *options)


@pytest.mark.parametrize("format", ["table", "csv", "json"])
def test_merged_shards_print_the_unsharded_result(cli, search, tmp_path, format):
    shards = [tmp_path / f"part{index}.json" for index in (1, 2, 3)]
    for index, shard in enumerate(shards, 1):
        shard.write_text(search("--permutations", 3, "--shard", f"{index}/3")[1])
    expected = search("--permutations", 3, "--format", format)
    assert cli("merge", *shards, "--format", format) == expected
    assert cli("merge", *shards[1:])[::2] == (2, "juntas: error: shard 1 of 3 is missing\n")


def test_checkpoint_is_resumed_or_rejected(search, tmp_path):
    path = tmp_path / "run.json"
    assert search("--checkpoint", path) == search() == search("--checkpoint", path)
    code, _, err = search("--checkpoint", path, "-k", 2)
    assert (code, "k=3 instead of 2" in err) == (2, True)
    assert "also an input" in search("--checkpoint", tmp_path / "planted.csv")[2]


def test_dry_run_and_max_time(search, tmp_path):
    code, out, _ = search("-k", 9, "--dry-run", "--format", "json", "--checkpoint", tmp_path / "c")
    assert (code, json.loads(out)["subsets"]) == (0, 1_175_445_251_780_800)
    assert not (tmp_path / "c").exists()
    code, _, err = search("-k", 9)
    assert (code, "--max-time" in err) == (2, True)
    assert json.loads(search("-k", 9, "--max-time", "0.5s", "--format=json")[1])["optimal"] is False


def test_search_on_a_dask_scheduler(search):
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    with distributed.LocalCluster(n_workers=1, processes=False, **options) as cluster:
        assert search("--scheduler", cluster.scheduler_address) == search()
        assert cluster.scheduler.n_tasks > 0


@pytest.mark.parametrize(
    "options",
    [
        ("--shard", "0/3"),
        ("--shard", "4/3"),
        ("--shard", "2"),
        ("--max-time", "soon"),
        ("--scheduler", ""),
    ],
)
def test_error_names_the_invalid_option(search, options):
    code, _, err = search(*options)
    assert (code, options[0] in err, err.count("\n")) == (2, True, 1)
