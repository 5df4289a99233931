"""Files of labels, covariates and ids are matched to any main file by id, and never by order."""

import argparse
import re
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest

from juntas.cli import _input
from juntas.cli._options import add_table_options
from juntas.files import read_table, read_tables
from juntas.files._id_matching import KeySelector

ROWS = 60
RNG = np.random.default_rng(0)
NAMES = [f"L{i}" for i in range(ROWS)]
CALLS = pd.DataFrame(RNG.integers(3, size=(ROWS, 4)), columns=["m1", "m2", "m3", "m4"])
TRAITS = pd.DataFrame(
    {
        "IID": NAMES,
        "ill": np.where((CALLS["m1"] > 0) ^ (np.arange(ROWS) % 2 > 0), "yes", "no"),
        "height": np.where(np.arange(ROWS) < 5, np.nan, RNG.normal(size=ROWS)),
        "smoker": np.arange(ROWS) % 2,
        "age": np.where(np.arange(ROWS) == 7, np.nan, np.arange(ROWS) / 2 + 20),
    }
)


@pytest.fixture
def save(tmp_path):
    def save(name, content, **options):
        if isinstance(content, list):
            content = TRAITS[["IID", *content]].sample(frac=1, random_state=len(name))
        if not isinstance(content, str):
            content = content.to_csv(**{"index": False} | options)
        (tmp_path / name).write_text(content)
        return tmp_path / name

    return save


@pytest.fixture(params=["table", "raw"])
def main(request, save):
    """The same calls as a table, and in a format of genotypes."""
    if request.param == "table":
        return save("calls.csv", pd.DataFrame({"taxa": NAMES}).join(CALLS))
    samples = {"FID": "f", "IID": NAMES, "PAT": 0, "MAT": 0, "SEX": 1, "PHENOTYPE": -9}
    return save("calls.raw", pd.DataFrame(samples).join(CALLS.add_suffix("_A")), sep=" ")


def assert_table_equals(table, features, target, rows=slice(None)):
    combined = CALLS.join(TRAITS)[rows]
    assert table.find(features) == features
    np.testing.assert_array_equal(np.asarray(table.X, float), combined[features])
    assert (table.target, table.y.tolist()) == (target, combined[target].tolist())


def test_joins_several_files(main, save):
    files = [save("a", ["ill"]), save("bb", ["height", "smoker"])]
    table = read_table(
        main, "ill", labels=files, covariates=save("c", ["age"]), include="smoker,age"
    )
    assert_table_equals(table, [*CALLS, "smoker", "age"], "ill")
    assert_table_equals(
        read_table(main, "HEIGHT", labels=files), [*CALLS], "height", slice(5, None)
    )
    assert_table_equals(read_table(main, labels=files[0], columns=["m2"]), ["m2"], "ill")
    with pytest.raises(ValueError, match="3 label columns"):
        read_table(main, labels=files)
    with pytest.raises(ValueError, match="did you mean 'height'"):
        read_table(main, "heigth", labels=files)


def test_each_target_has_its_own_rows_and_covariates(main, save):
    path = save("traits", ["ill", "height", "smoker", "age"])
    ill, height = read_tables(
        main, ["ill,height"], labels=path, covariates=path, categorical=["smoker"]
    )
    for table, rows in (ill, slice(None)), (height, slice(5, None)):
        assert_table_equals(table, [*CALLS], table.target, rows)
        assert list(table.covariates) == ["smoker", "age"]
        np.testing.assert_array_equal(table.covariates["age"], TRAITS["age"][rows])
        assert list(table.covariates["smoker"].cat.codes) == TRAITS["smoker"][rows].tolist()
        assert table.find(["ill", "height", "age", "m1"]) == ["m1"]
    assert (ill.is_target("ILL"), ill.is_target("height")) == (True, False)
    assert read_table(main, "ill", labels=path).covariates is None


def test_reads_targets_and_covariates_from_main_table(save):
    path = save("all.csv", CALLS.join(TRAITS))
    options = {"adjust_for": ["age", "smoker"], "id_columns": "iid"}
    height, ill = read_tables(path, ["height", "ill"], **options)
    assert_table_equals(height, [*CALLS], "height", slice(5, None))
    assert_table_equals(ill, [*CALLS], "ill")
    np.testing.assert_array_equal(height.covariates, TRAITS[["age", "smoker"]][5:])
    assert height.covariates.index.equals(height.X.index)
    with pytest.raises(ValueError, match="cannot be a covariate"):
        read_table(path, "ill", adjust_for=["ill"])


def test_excludes_column_with_name_of_joined_target(save):
    path = save("all.csv", CALLS.join(TRAITS[["IID", "ill", "smoker"]]))
    table = read_table(path, "ill", labels=save("a", ["ill", "smoker"]))
    assert_table_equals(table, [*CALLS, "smoker"], "ill")


def test_merges_columns_across_cohort_files(main, save):
    traits = TRAITS[["IID", "height"]]
    files = [save("a", traits[:40]), save("b", traits[30:])]
    assert_table_equals(read_table(main, labels=files), [*CALLS], "height", slice(5, None))
    save("b", traits[30:].assign(height=1))
    with pytest.raises(ValueError, match="'height', and its values disagree"):
        read_table(main, labels=files)


def test_joins_headerless_files(main, save):
    traits = TRAITS.assign(FID="f")
    labels = save("a", traits[["FID", "IID", "ill"]], header=False, sep=" ")
    covariates = save(
        "b", traits[["FID", "IID", "smoker", "age"]].fillna(-9), header=False, sep=" "
    )
    table = read_table(main, labels=labels, covariates=covariates)
    assert table.y.tolist() == TRAITS["ill"].tolist()
    assert list(table.covariates) == ["column 3 of b", "column 4"]
    assert table.covariates["column 3 of b"].tolist() == TRAITS["smoker"].tolist()


def test_combines_fam_phenotype_with_joined_covariate(save, cli_json):
    samples = {"FID": "f", "IID": NAMES, "PAT": 0, "MAT": 0, "SEX": 1}
    samples["PHENOTYPE"] = 1 + (TRAITS["ill"] == "yes")
    path = save("calls.raw", pd.DataFrame(samples).join(CALLS.add_suffix("_A")), sep=" ")
    options = ["--covariates", save("c", ["age"]), save("d", ["smoker"]), "--include", "smoker"]
    best = cli_json(path, *options, "-k", 2)["results"][0]
    assert (best["columns"], best["errors"]) == (["m1", "smoker"], 0)


def test_predict_finds_columns_in_joined_files(main, save, cli, tmp_path):
    model, covariates = tmp_path / "model.json", ["--covariates", save("c", ["smoker", "age"])]
    labels = ["--labels", save("a", ["ill"])]
    assert cli("fit", main, *labels, *covariates, "--include=smoker", "-k2", "-o", model)[0] == 0
    header, *rows = cli("predict", model, main, *covariates, "--keep", "age")[1].split()
    assert header.endswith("age,ill")
    assert [row.split(",")[-1] for row in rows] == TRAITS["ill"].tolist()
    assert rows[1].split(",")[-2] == "20.5"
    assert "needs the column 'smoker'" in cli("predict", model, main)[2]


@pytest.mark.parametrize(
    ("frame", "options"),
    [
        (pd.DataFrame({"mouse": NAMES}).join(CALLS), {}),
        (CALLS.assign(ID=NAMES), {}),
        (CALLS.set_axis(NAMES), {"index": True}),
        (CALLS.set_axis(NAMES), {"index": True, "index_label": False, "sep": " "}),
        (CALLS.assign(sample_id=NAMES), {"index": True}),
    ],
)
def test_detects_id_column_of_main_table(save, frame, options):
    table = read_table(save("calls", frame, **options), labels=save("a", ["ill"]))
    assert_table_equals(table, [*CALLS], "ill")
    assert table.X.shape[1] == 4


def test_replicates_match_same_label_row(save):
    frame = CALLS.assign(id=NAMES)
    table = read_table(save("calls", pd.concat([frame, frame])), labels=save("a", ["ill"]))
    assert table.y.tolist() == TRAITS["ill"].tolist() * 2


def test_ids_keep_leading_zeros(save):
    ids = [f"{i // 2:0{2 + i % 2}}" for i in range(ROWS)]
    labels = save("a", TRAITS[["ill"]].assign(id=ids)[::-1])
    assert_table_equals(
        read_table(save("calls", CALLS.assign(id=ids)), labels=labels), [*CALLS], "ill"
    )


def test_id_columns_resolves_ambiguity(save):
    numbers = RNG.permutation(ROWS)
    path = save("calls", CALLS.assign(animal=numbers), index=True)
    labels = save("a", TRAITS[["ill"]].assign(tag=numbers).sort_values("tag"))
    with pytest.raises(ValueError, match=r"no recognised id column.*--id"):
        read_table(path, "ill", labels=labels)
    with pytest.raises(ValueError, match=r"may be a row counter.*--id tag"):
        read_table(path, "ill", labels=labels, id_columns="animal")
    table = read_table(path, "ill", labels=labels, id_columns=["animal", "tag"])
    assert_table_equals(table, [*CALLS], "ill")
    labels = save("a", TRAITS[["ill"]].set_axis(numbers), index=True)
    assert_table_equals(
        read_table(path, "ill", labels=labels, id_columns="animal,1"), [*CALLS], "ill"
    )


def test_suggested_id_option_selects_row_names(main, save):
    labels = save("a", TRAITS[["ill"]].assign(sample="blood").set_axis(NAMES)[::-1], index=True)
    with pytest.raises(ValueError, match="pass --id 1"):
        read_table(main, "ill", labels=labels)
    assert_table_equals(read_table(main, "ill", labels=labels, id_columns="1"), [*CALLS], "ill")


def test_command_filter_defaults_apply_only_to_genotypes(main, save):
    parser = argparse.ArgumentParser()
    add_table_options(parser, multiple_targets=True, has_covariates=True, maf=0.45)
    arguments = [main, "--labels", save("a", ["ill", "height", "age"]), "--target", "ill", "height"]

    def get_widths(*more):
        tables = list(_input.read_tables(parser.parse_args(list(map(str, [*arguments, *more])))))
        assert [table.target for table in tables] == ["ill", "height"]
        return {(t.X.shape[1], *(() if t.covariates is None else t.covariates)) for t in tables}

    common = int(((CALLS.mean() - 1).abs() <= 0.1).sum())
    assert 0 < common < 4
    assert get_widths() == {(common if main.suffix == ".raw" else 4,)}
    assert get_widths("--maf", 0, "--adjust-for", "age") == {(4, "age")}
    assert get_widths("--maf", 0.45) == {(common,)}


def test_rejects_conflicting_id_columns(save):
    path = save("calls", CALLS.assign(id=NAMES, mother_id=NAMES[::-1]))
    with pytest.raises(ValueError, match="disagree; specify the id column with --id"):
        read_table(path, labels=save("a", ["ill"]))
    table = read_table(path, labels=save("a", ["ill"]), id_columns="id", drop="mother_id")
    assert_table_equals(table, [*CALLS], "ill")


def test_rejects_unknown_id_column(main, save):
    with pytest.raises(ValueError, match="'animal'"):
        read_table(main, labels=save("a", ["ill"]), id_columns="animal")


@pytest.mark.parametrize(
    "content",
    [
        "{}\n",
        "f {}\n",
        "f\t{}\t0\t0\t1\t2\n",
        "#IID\n|{}\n",
        "#FID IID\n|f {}\n",
        "age,ID\n|7,{}\n",
    ],
)
def test_keep_filters_samples(main, save, content):
    header, _, row = content.rpartition("|")
    keep = save("keep", header + "".join(map(row.format, ["other", *NAMES[:9:-1]])))
    table = read_table(main, labels=save("a", ["ill"]), keep=keep)
    assert_table_equals(table, [*CALLS], "ill", slice(10, None))
    assert any(re.match(r"Left out 10 of 60 .*--keep", note) for note in table.notes)


def make_cross(codes, traits, has_positions=True):
    """Return the table in R/qtl's CSV format."""
    blank = "," * len(traits)
    rows = TRAITS[traits].join(CALLS.map(codes.__getitem__)).to_csv(index=False).split("\n")
    rows[1:1] = [blank + "1,1,2,X", blank + "0,12.5,3,40"][: 1 + has_positions]
    return "\n".join(rows)


@pytest.mark.parametrize(("codes", "has_positions"), [("AHB", True), ("AHB", False), ("123", True)])
def test_drops_r_qtl_map_rows(save, cli, tmp_path, codes, has_positions):
    combined_file = save("cross.csv", make_cross(codes, ["ill", "smoker"], has_positions))
    calls = save("gen.csv", make_cross(codes, ["IID"], has_positions))
    traits = save("phe.csv", ["ill", "smoker"])
    expected = CALLS.map(codes.__getitem__).to_numpy().tolist()
    for table in (
        read_table(combined_file, "ill", drop="smoker"),
        read_table(calls, "ill", labels=traits),
    ):
        assert [[f"{v}".removesuffix(".0") for v in row] for row in table.X.to_numpy()] == expected
    cli("fit", combined_file, "--target", "ill", "-k", 2, "-o", model := tmp_path / "model.json")
    for files in [combined_file], [calls, "--covariates", traits]:
        assert cli("predict", model, *files)[1].split()[1:] == TRAITS["ill"].tolist()


def test_keeps_first_row_with_missing_value(save):
    rows = CALLS.assign(ill=1).copy()
    rows.iloc[:2] = 1
    assert len(read_table(save("t", TRAITS[["height"]].join(rows)), "ill").y) == ROWS
    for first, other in (",M,Y", "30,F,N"), (",1,7", "30,2,0"), (",1,red", "30,A,blue"):
        assert len(read_table(save("t", f"age,a,y\n{first}\n" + f"{other}\n" * 5), "y").y) == 6


def test_drops_oxford_type_row(main, save, cli, tmp_path):
    frame = TRAITS.assign(ID_1="f", ID_2=NAMES, missing=0, case=(TRAITS["ill"] == "yes") + 0)
    frame = frame[["ID_1", "ID_2", "missing", "smoker", "age", "case"]]
    header, _, rows = frame.to_csv(sep=" ", index=False, na_rep="NA").partition("\n")
    path = save("study.sample", f"{header}\n0 0 0 D C B\n{rows}")
    table = read_table(main, "case", labels=path, covariates=path)
    assert table.y.tolist() == frame["case"].tolist()
    assert table.covariates.dtypes.astype(str).to_dict() == {"smoker": "category", "age": "float64"}
    cli("fit", path, "--target", "case", "-k", 1, "-o", tmp_path / "model.json")
    assert len(cli("predict", tmp_path / "model.json", path)[1].split()) == 1 + ROWS


def test_applies_maf_and_geno_to_table(save):
    frame = pd.DataFrame({"rare": [1] + [0] * 59, "letters": ["AG"] * 2 + ["GG"] * 58})
    path = save("t", frame.join(TRAITS[["ill", "height", "age"]]).join(CALLS["m1"]))
    table = read_table(path, "ill", maf=0.05, geno=0.05)
    assert list(table.X) == ["age", "m1"]
    assert [note[:17] for note in table.notes] == ["Left out 1 of 5 c", "Left out 2 of 4 c"]
    assert list(read_table(path, "ill", maf=0.01, include="rare").X)[:2] == ["rare", "letters"]
    with pytest.raises(ValueError, match="positions"):
        read_table(path, "ill", regions="1")


def test_sheet_option_applies_to_correct_file(main, tmp_path):
    pytest.importorskip("python_calamine")
    with pd.ExcelWriter(book := tmp_path / "book.xlsx", engine="openpyxl") as writer:
        TRAITS[["IID", "ill"]].to_excel(writer, sheet_name="all", index=False)
        TRAITS[["IID", "ill"]][5:].to_excel(writer, sheet_name="late", index=False)
        CALLS.assign(id=NAMES).to_excel(writer, sheet_name="calls", index=False)
    assert_table_equals(
        read_table(main, "ill", labels=book, sheet="late"), [*CALLS], "ill", slice(5, None)
    )
    assert_table_equals(read_table(book, "ill", labels=book, sheet="calls"), [*CALLS], "ill")


@pytest.mark.parametrize("sentinel", [-99, -999, -9999.0])
def test_masks_sentinel_in_target_and_covariate(main, save, sentinel):
    traits = TRAITS[["IID", "smoker", "age"]].fillna(sentinel)
    traits.loc[:1, "smoker"] = sentinel
    path, options = save("a", traits), {"adjust_for": "age"}
    for table in (
        read_table(main, "smoker", labels=path, **options),
        read_table(path, "smoker", **options),
    ):
        assert table.y.tolist() == TRAITS["smoker"][2:].tolist()
        np.testing.assert_array_equal(table.covariates["age"], TRAITS["age"][2:])
        assert sum(f"Took {sentinel:.0f} in" in note for note in table.notes) == 2
    assert read_table(main, "smoker", labels=path, na_values=["NA"]).y.min() == sentinel


def test_masks_sentinel_among_text_labels(main, save):
    path = save("a", TRAITS[["IID", "smoker"]].assign(ill=["-999"] * 5 + [*TRAITS["ill"][5:]]))
    for table in read_table(main, "ill", labels=path), read_table(path, "ill"):
        assert table.y.tolist() == TRAITS["ill"][5:].tolist()


def test_keeps_sentinel_value_within_range_of_data(save):
    profits = [-999, -800, -20, 500, 1200]
    assert read_table(save("t", CALLS[:5].assign(y=profits)), "y").y.tolist() == profits


@pytest.mark.parametrize("first_id", ["L99", "control"])
@pytest.mark.parametrize("name", ["ill", "smoker", "age"])
def test_headerless_first_row_may_be_unmatched(main, save, first_id, name):
    traits = TRAITS[["IID", name]].dropna()
    path = save("a", pd.concat([traits[:1].assign(IID=first_id), traits]), header=False)
    table = read_table(main, labels=path)
    assert (table.target, table.y.tolist()) == ("column 2", traits[name].tolist())


def test_builds_keys_only_for_columns_with_known_ids(save):
    traits = pd.DataFrame(RNG.normal(size=(ROWS, 200))).add_prefix("t").assign(id=NAMES)
    with patch.object(
        KeySelector, "_make_key", autospec=True, side_effect=KeySelector._make_key
    ) as spy:
        table = read_table(save("calls", CALLS.assign(id=NAMES)), "t0", labels=save("a", traits))
    assert table.y.tolist() == pytest.approx(traits["t0"].tolist())
    assert spy.call_count < 20


@pytest.mark.parametrize("title", ["Report,,\n,,\n", "Report,,\nSite,Leeds,\n", ",,\n,Report,\n"])
def test_skips_padded_title_above_covariate_header(main, save, tmp_path, title):
    path = tmp_path / "titled.csv"
    path.write_text(title + TRAITS[["IID", "smoker", "age"]].to_csv(index=False))
    table = read_table(main, labels=save("a", TRAITS[["IID", "ill"]]), covariates=path)
    assert list(table.covariates) == ["smoker", "age"]
    assert table.covariates["smoker"].tolist() == TRAITS["smoker"].tolist()
