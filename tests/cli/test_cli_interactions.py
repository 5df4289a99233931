import csv
import io
import json

import numpy as np
import pandas as pd
import pytest
from bed_reader import to_bed

import juntas
from simulated_studies import simulate_study


@pytest.fixture
def write_study(tmp_path, monkeypatch):
    """Writes a study as PLINK's files, with tables of traits and covariates in another order."""
    monkeypatch.chdir(tmp_path)

    def write(name, seed=0, swapped=()):
        X, y, covariates = simulate_study(seed)
        X[:, 29] = np.arange(1200) < 3
        alleles = np.array([["A", "G"]] * 30)
        X[:, swapped], alleles[swapped, :] = 2 - X[:, swapped], ["G", "A"]
        ids = [f"p{i}" for i in range(1200)]
        properties = {
            "iid": ids,
            "sid": [f"rs{i}" for i in range(30)],
            "chromosome": ["1"] * 6 + ["2"] * 24,
            "bp_position": 1000 * np.arange(1, 31),
            "allele_1": alleles[:, 0],
            "allele_2": alleles[:, 1],
        }
        to_bed(f"{name}.bed", X, properties=properties)
        traits = pd.DataFrame({"IID": ids, "size": y, "large": np.where(y > 0, "yes", "no")})
        traits[::-1].to_csv(f"{name}_traits.csv", index=False)
        covariates.loc[:9, "age"] = np.nan
        covariates.assign(IID=ids).iloc[::-1, ::-1].to_csv(f"{name}_covariates.csv", index=False)
        arguments = [f"{name}.bed", "--labels", f"{name}_traits.csv"]
        return [*arguments, "--covariates", f"{name}_covariates.csv"], (X[:, :29], y, covariates)

    return write


def test_command_equals_the_function_and_adds_positions_and_alleles(cli, write_study):
    arguments, (X, y, covariates) = write_study("a")
    expected = juntas.interactions(X, y, covariates=covariates)
    code, out, err = cli("interactions", *arguments, "--target", "size", "--format", "json")
    output = json.loads(out)
    assert (code, output["rows"], output["target"], output["subsets"]) == (0, 1190, "size", 406)
    np.testing.assert_allclose([each["p_value"] for each in output["results"]], expected.p_values)
    best = output["results"][0]
    assert (best["columns"], best["significant"]) == (["rs3", "rs8"], True)
    assert [best[f"{name}_2"] for name in ("chromosome", "position", "alleles")] == [
        "2",
        9000,
        "A/G",
    ]
    assert "--maf" in err
    assert "Rows left out for lacking a covariate: 10." in err


def test_several_targets_are_packed_once_and_written_as_one_table(cli, write_study, monkeypatch):
    arguments, packed = write_study("a")[0], []
    original = juntas._core.PackedSamples
    monkeypatch.setattr(
        "juntas._core.PackedSamples", lambda rows: packed.append(rows) or original(rows)
    )
    out = cli("interactions", *arguments, "--target", "size", "large", "--format=csv", "--top=2")[1]
    rows = list(csv.DictReader(io.StringIO(out)))
    assert [row["target"] for row in rows] == ["size", "size", "large", "large"]
    assert [(bool(row["effect"]), bool(row["odds_ratio"])) for row in rows[::2]] == [
        (True, False),
        (False, True),
    ]
    assert len(packed) == 1


def test_a_second_cohort_replicates_whichever_allele_it_counts(cli, write_study, tmp_path):
    first = cli("interactions", *write_study("a")[0], "--target=size", "--format=csv", "--top=3")[1]
    (tmp_path / "pairs.csv").write_text(first)
    second = [*write_study("b", 1, [3])[0], "--target=size", "--format=json"]
    output = json.loads(cli("interactions", *second, "--subsets", "pairs.csv")[1])
    best = output["results"][0]
    assert (output["subsets"], best["columns"], best["same_direction"]) == (3, ["rs3", "rs8"], True)
    assert best["effect"] < 0

    (tmp_path / "pairs.txt").write_text("RS8 rs3\n\nrs1,rs2\nrs1 rs999\n")
    _, out, err = cli("interactions", *second, "--subsets", "pairs.txt")
    assert [each["columns"] for each in json.loads(out)["results"]] == [
        ["rs3", "rs8"],
        ["rs1", "rs2"],
    ]
    assert "rs1 x rs999" in err


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('"c,d",a\n', '["a", "c,d"]'),
        ('a "c,d"\n', '["a", "c,d"]'),
        ("Pairs\n\nColumn_1; Column_2; effect\na; b; -0,5\n;;\n", '"same_direction": false'),
        ("rank,column_1,column_2\n1,a,b\nTotal,,\n", '["a", "b"]'),
        ("rank,column_1,column_2\n1,a\n", "has a subset with a missing column: a"),
    ],
)
def test_subset_file_formats(cli, tmp_path, text, expected):
    X, y, _ = simulate_study(row_count=300)
    table = pd.DataFrame({"a": X[:, 3], "b": X[:, 8], "c,d": X[:, 0], "y": y})
    table.to_csv(tmp_path / "t.csv", index=False)
    (tmp_path / "s.txt").write_text(text)
    arguments = tmp_path / "t.csv", "--target=y", "--format=json", "--subsets", tmp_path / "s.txt"
    assert expected in "".join(cli("interactions", *arguments)[1:])


def test_a_covariate_in_a_set_does_not_widen_the_scan(cli, write_study):
    code, _, err = cli(
        "interactions", *write_study("a")[0], "--target=size", "--these=rs3", "--those=age"
    )
    assert (code, "'age' is a target or a covariate" in err) == (2, True)


def test_sets_shards_an_offset_an_estimate_and_a_report(cli, write_study, tmp_path):
    arguments = [*write_study("a")[0], "--target=large"]
    assert "of 28 subsets" in cli("interactions", *arguments, "--these", "rs3")[1]
    assert "an offset" in cli("interactions", *arguments, "--offset", "AGE")[1]
    assert "406 subsets: about" in cli("interactions", *arguments, "--dry-run")[1]
    for index in (1, 2):
        shard = cli("interactions", *arguments, f"--shard={index}/2")[1]
        (tmp_path / f"{index}.json").write_text(shard)
    unsharded = cli("interactions", *arguments, "--report", "page.html")[1]
    assert cli("interactions", *arguments, "--merge", "1.json", "2.json")[1] == unsharded
    page = (tmp_path / "page.html").read_text()
    assert page.count("<img") == 3
    assert "1 interaction is significant" in page


def test_covariates_come_from_the_main_table(cli, tmp_path):
    X, y, covariates = simulate_study()
    table = covariates.join(pd.DataFrame(X).add_prefix("=g")).assign(y=np.digitize(y, [-1, 0, 1]))
    table.to_csv(tmp_path / "t.csv", index=False)
    arguments = "interactions", tmp_path / "t.csv", "--target=y", "--adjust-for", "age", "site"
    code, _, err = cli(*arguments)
    assert (code, "has 4 classes" in err) == (2, True)
    out = cli(*arguments, "--target-type=numeric", "--format=csv")[1]
    assert out.splitlines()[1].startswith("y,1,'=g3,'=g8,")


def test_plots_show_the_values_of_the_result():
    X, y, _ = simulate_study()
    result = juntas.interactions(X, y, loci=np.c_[np.arange(30) // 10 + 1, np.arange(30)])
    figure = pytest.importorskip("matplotlib.figure").Figure
    lines = juntas.plot.cells(result, ax=figure().subplots()).containers
    np.testing.assert_allclose(
        [line[0].get_ydata().astype(float) for line in lines], result.cells()["mean"].unstack()
    )
    dots = juntas.plot.qq(result, ax=figure().subplots()).collections[-1].get_offsets()
    np.testing.assert_allclose(dots[:, 1], -np.log10(result.sampled_p_values))
    ax = juntas.plot.pairs(result, ax=figure().subplots())
    assert ax.collections[-1].get_offsets().tolist() == [[3, 8]]
    assert [label.get_text() for label in ax.get_xticklabels()] == ["1", "2", "3"]


def test_cell_plot_does_not_truncate_bin_labels():
    X, y, covariates = simulate_study(row_count=300)
    result = juntas.interactions(np.c_[X[:, 0], covariates["age"] / -77], y)
    ax = juntas.plot.cells(result, ax=pytest.importorskip("matplotlib.figure").Figure().gca())
    assert {t.get_text() for t in ax.get_xticklabels()} == set(result.cells().index.levels[1])


def test_qq_plot_includes_the_listed_subsets():
    X, y, _ = simulate_study(column_count=200)
    result = juntas.interactions(X, y, n_jobs=1)
    ax = juntas.plot.qq(result, ax=pytest.importorskip("matplotlib.figure").Figure().gca())
    expected = np.log10(result.n_subsets / 0.5), -result.log10_p_values[0]
    np.testing.assert_allclose(ax.collections[-2].get_offsets()[0], expected)
    assert ax.get_ylim()[1] > expected[1] > 10


def test_scale_option_is_passed_to_the_test(cli, write_study):
    arguments, (X, y, covariates) = write_study("a")
    output = json.loads(
        cli("interactions", *arguments, "--target=size", "--scale=rank", "--format=json")[1]
    )
    expected = juntas.interactions(X, y, covariates=covariates, scale="rank")
    assert (output["scale"], output["results"][0]["limited_by"]) == ("rank", "rank")
    assert output["results"][0]["effect"] == pytest.approx(expected.figures["effect"][0])


@pytest.mark.parametrize("suffix", ["bed", "csv"])
def test_shortlist_keeps_the_other_snps_in_the_baseline(cli, tmp_path, suffix):
    rng = np.random.default_rng(2)
    parents = rng.binomial(2, 0.35, (2, 30, 300)).repeat(20, axis=1)
    X = ((parents + rng.integers(2, size=parents.shape)) // 2).sum(axis=0)
    y = X @ rng.normal(0, 0.1, 300) + 0.6 * rng.normal(size=600)
    names, path = [f"rs{i}" for i in range(300)], tmp_path / f"study.{suffix}"
    if suffix == "bed":
        to_bed(path, X.astype(np.int8), properties={"sid": names, "pheno": y})
    else:  # `total` is another trait, and must stay out of the baseline
        pd.DataFrame(X, columns=names).assign(total=2 * y, phenotype=y).to_csv(path, index=False)
    (tmp_path / "list.txt").write_text("\n".join(names[:30]))
    arguments = "interactions", path, "--target=phenotype", "--format=json", "--threads=1"
    actual = json.loads(cli(*arguments, "--columns-from", tmp_path / "list.txt")[1])
    expected = juntas.interactions(X, y, between=(range(30), range(30)), n_jobs=1)
    assert actual["subsets"] == 435
    assert actual["polygenic_share"] == pytest.approx(expected.polygenic_share, rel=1e-4)
    assert actual["polygenic_share"] > 0.3
    p_values = [each["p_value"] for each in actual["results"]]
    np.testing.assert_allclose(p_values, expected.p_values, rtol=1e-3)


def test_recorded_sex_joins_the_baseline_of_x_linked_snps(cli, tmp_path):
    """One X-linked SNP is too few to infer sex from."""
    rng = np.random.default_rng(0)
    is_male, X = rng.random(2000) < 0.5, rng.binomial(2, 0.4, (2000, 20))
    X[is_male, -1] = 2 * rng.binomial(1, 0.4, is_male.sum())
    y = is_male * (1 + 1.5 * X[:, 0]) + rng.normal(size=2000)
    properties = {"chromosome": ["1"] * 19 + ["X"], "sex": 2 - is_male, "pheno": y}
    to_bed(tmp_path / "a.bed", X.astype(np.int8), properties=properties)
    assert juntas.interactions(X, y, n_jobs=1).significant[0]
    out = cli("interactions", tmp_path / "a.bed", "--threads=1")[1]
    assert "The baseline has sex" in out
    assert "No interaction is significant" in out
