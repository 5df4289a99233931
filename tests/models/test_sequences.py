"""Sequences and lists of mutations, in files and in pipelines, and libraries with no wild type."""

import json
import pickle
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils import get_tags

import juntas
from juntas import LowDegreeRegressor, SequenceSplitter
from juntas.files import read_features, read_table


@pytest.fixture
def write_file(tmp_path):
    def write(*lines, name="variants.csv"):
        (tmp_path / name).write_text("\n".join(lines) + "\n")
        return tmp_path / name

    return write


@pytest.fixture
def run_spectrum(cli):
    def run(path, *options):
        status, out, err = cli("spectrum", path, "--target", "y", "--format", "json", *options)
        assert status == 0, err
        actual = json.loads(out)
        return actual, {term["term"]: term["coefficient"] for term in actual["terms"]}, err

    return run


@pytest.mark.parametrize(
    "variants",
    [
        ["WT", "K2R", "L13F", "K2R:L13F"],
        ["", "k2r", "l13f", "L13F K2R"],
        ["K2K", "Lys2Arg", "L13F", '"K2R,L13F"'],
        ["p.=", "p.Lys2Arg", "p.Leu13Phe", "p.[Lys2Arg;Leu13Phe]"],
        ["_wt", "p.(Lys2Arg)", "NP_1.2:p.Leu13Phe", "p.[Lys2Arg;=;Ala5=;Leu13Phe]"],
    ],
    ids=lambda variants: variants[-1],
)
def test_lists_of_mutations_imply_the_reference(write_file, run_spectrum, variants):
    path = write_file("v,y", *map("{},{}".format, variants, [1.0, 1.5, 0.75, -0.5], strict=True))
    expected = pytest.approx({"1": 1, "K2R": 0.5, "L13F": -0.25, "K2R:L13F": -1.75})
    actual, effects, _ = run_spectrum(path, "--split", "v", "--alpha", 0)
    assert effects == expected
    assert sorted(actual["influence"]) == ["v_13", "v_2"]
    assert (
        run_spectrum(path, "--split", "v", "--alpha", 0, "--reference", "MKAAAAAAAAAALG")[1]
        == expected
    )


def test_stops_deletions_and_bases(write_file):
    rows = ["p.Lys2Ter", "p.Lys2*", "p.Leu13del", "p.Lys2fs", "p.Lys2_Leu3insGly", "NA", "p.Lys2="]
    table = read_table(
        write_file("v,y", *(f"{v},{i}.5" for i, v in enumerate(rows))), "y", split="v"
    )
    assert table.X.to_numpy().tolist() == [["*", "L"], ["*", "L"], ["K", "-"], ["K", "L"]]
    assert table.y.tolist() == [0.5, 1.5, 2.5, 6.5]
    assert "Left out 3 of 7 rows" in table.notes[0]
    splitter = SequenceSplitter().fit(["c.=", "c.[122-6T>A;9G>C]", "c.*33G>C", "r.22g>u"])
    assert splitter.reference_ == {
        "site_9": "G",
        "site_22": "G",
        "site_122-6": "T",
        "site_*33": "G",
    }


@pytest.mark.parametrize(
    ("variant", "problem"),
    [
        ("A2C", "has A at site 2, where others have K"),
        ("K2R:K2A", "in two ways"),
        ("K2", "no list"),
    ],
)
def test_invalid_mutation_list_error_reports_line(write_file, variant, problem):
    variants = ["K2R", "L13F", "L13A", variant]
    with pytest.raises(ValueError, match=f"line 5: .*{problem}"):
        read_table(write_file("v,y", *(f"{v},0.5" for v in variants)), "y", split="v")
    with pytest.raises(ValueError, match=f"row 3 .*{problem}"):
        SequenceSplitter().fit(variants)


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx"])
@pytest.mark.parametrize(
    "sequences", [["NA", "nA", "KA"], ["NaN", "nan", "KAN"], ["NULL", "null", "KULL"]]
)
def test_no_sequence_is_a_missing_value(tmp_path, sequences, suffix):
    frame, path = pd.DataFrame({"v": sequences, "y": [0.5, 1.5, 2.5]}), tmp_path / f"v.{suffix}"
    getattr(frame, "to_excel" if suffix == "xlsx" else f"to_{suffix}")(path, index=False)
    table = read_table(path, "y", split="v")
    expected = [list(sequence.upper()) for sequence in sequences]
    assert table.X.to_numpy().tolist() == expected
    assert read_features(path, table.recipe(list(table.X))).X.to_numpy().tolist() == expected


def test_na_among_longer_sequences_is_missing(write_file):
    table = read_table(write_file("v,y", "KLM,0.5", "NA,1.5", "RL?,2.5"), "y", split="v")
    assert table.X.isna().sum(axis=1).tolist() == [0, 3, 1]


def test_sequences_with_r_row_names(write_file):
    table = read_table(
        write_file("x v y", "a NA NA 0.5", "b 2 KA 1.5"), "y", split="v", columns="x"
    )
    assert table.X.fillna(0).to_numpy().tolist() == [["N", "A", 0], ["K", "A", 2]]


def test_dimsum_output(write_file, run_spectrum):
    rows = ["KLM TRUE 0.0 0", "RLM  -0.5 0.01", "KFM  -0.25 0.01", "RFM  -1.5 0.01"]
    path = write_file("seq WT y sigma", *rows, name="all.txt")
    actual, effects, _ = run_spectrum(
        path, "--split", "seq", "--errors", "sigma", "--reference", "klm"
    )
    assert actual["rows"] == 4
    assert effects == pytest.approx({"1": 0, "K1R": -0.5, "L2F": -0.25, "K1R:L2F": -0.75}, abs=0.05)

    path = write_file("Pos WT_AA Mut y sigma", "2 K R -0.5 0.1", "2 K * -2 0.3", "7 L F 0.25 0.2")
    actual, effects, _ = run_spectrum(
        path, "--split", "Mut", "--errors", "sigma", "--reference-value", 0
    )
    assert effects == pytest.approx({"1": 0, "K2R": -0.5, "K2*": -2, "L7F": 0.25}, abs=1e-4)
    assert [t["std_error"] for t in actual["terms"][:3]] == pytest.approx([0.3, 0.1, 0.2], rel=1e-3)

    path = write_file("Pos1 Pos2 WT_AA1 WT_AA2 Mut1 Mut2 y", "2 7 K L R F 0.5", "2 9 K M A T 1.5")
    assert read_table(path, "y", split="Mut1").X.to_numpy().tolist() == [[*"RFM"], [*"ALT"]]


@pytest.mark.parametrize("options", [["m"], ["s", "--reference", "MKL"]])
def test_a_library_with_no_wild_type(write_file, run_spectrum, options, tmp_path):
    scores = {"M1A": -0.1, "M1C": -0.2, "K2A": -1, "K2C": -1.1, "L3A": -2, "L3C": -2.2}
    sequences = ["AKL", "CKL", "MAL", "MCL", "MKA", "MKC"]
    path = write_file(
        "m,s,y", *map("{},{},{}".format, scores, sequences, scores.values(), strict=True)
    )
    actual, effects, err = run_spectrum(
        path, "--split", *options, "--report", tmp_path / "page.html"
    )
    assert effects == dict.fromkeys(["1", *scores])
    assert "--reference-value" in err
    assert [term["rows"] for term in actual["terms"] if term["degree"] == 0] == [0]
    for zero in 0, 1:
        expected = {"1": zero} | {name: score - zero for name, score in scores.items()}
        effects = run_spectrum(path, "--split", *options, "--reference-value", zero)[1]
        assert effects == pytest.approx(expected, abs=1e-4)


def test_singles_and_doubles_predict_the_wild_type_of_an_additive_fit():
    X = SequenceSplitter().fit_transform(["RLM", "KFM", "KLT", "RFM", "RLT"])
    spectrum = LowDegreeRegressor(1, alpha=0).fit(X, [2, 3, 4, 4, 5]).spectrum("KLM")
    assert spectrum.terms.set_index("term")["coefficient"]["1"] == pytest.approx(1)
    assert "is a prediction" in spectrum.notes[0]


@pytest.mark.parametrize("alpha", ["auto", 0])
def test_the_reference_must_have_the_conserved_sites(alpha):
    X = SequenceSplitter().fit_transform(["MKL", "MRL", "MKF", "MRF"])
    with pytest.raises(ValueError, match=r"site_1.* has 'A', but every row has 'M'"):
        LowDegreeRegressor(alpha=alpha).fit(X, [0, 1, 2, 4]).spectrum("AKL")


def make_saturating_table():
    sequences = list(map("".join, product("KRA", "LFA", "MTA", "GSA", "DNA")))
    latent = np.array(
        [sum(map(str.__eq__, s, "KLMGD", strict=True)) - 0.7 * s.count("A") for s in sequences]
    )
    noise = np.random.default_rng(0).normal(0, 0.02, len(latent))
    return pd.DataFrame({"v": sequences, "y": expit(2 * latent - 2) + noise})


def test_cli_reports_saturation_and_target_outlier(tmp_path, cli, run_spectrum):
    table, path = make_saturating_table(), tmp_path / "table.csv"
    table.to_csv(path, index=False)
    assert "try --link sigmoid" in cli("spectrum", path, "--target", "y", "--split", "v")[1]
    actual = run_spectrum(path, "--split", "v")[0]
    assert actual["additive_link_r2"] > 0.99 > 0.96 > actual["held_out_r2"]["2"]
    actual, _, err = run_spectrum(path, "--split", "v", "--link", "auto")
    assert actual["link"] == "sigmoid"
    assert actual["variance"]["2"] < 0.01
    assert "latent scale" in err
    table.loc[8, "y"] = 5000
    table.to_csv(path, index=False)
    assert "1 row(s), first on line 10" in run_spectrum(path, "--split", "v")[2]


def test_pipeline_accepts_sequences():
    table = make_saturating_table().sample(frac=1, random_state=0)
    pipeline = make_pipeline(SequenceSplitter(), LowDegreeRegressor(1, link="sigmoid"))
    for X in table.v, table[["v"]], table.v.str.lower().tolist():
        assert cross_val_score(pipeline, X, table.y, cv=2).min() > 0.98
    loaded = pickle.loads(pickle.dumps(pipeline.fit(table.v, table.y)))
    assert loaded.predict(["KLMGD"]) == pytest.approx(1, abs=0.02)
    with pytest.raises(ValueError, match="SequenceSplitter"):
        LowDegreeRegressor().fit(table[["v"]], table.y)


def test_new_lists_are_read_by_the_training_sites(write_file, cli, tmp_path):
    path = write_file("v,y", *["WT,no", "K2R,yes", "L13F,no", "K2R:L13F,yes"] * 9)
    assert (
        cli("fit", path, "--target", "y", "--split", "v", "-k", 1, "-o", tmp_path / "m.json")[0]
        == 0
    )
    _, out, err = cli(
        "predict", tmp_path / "m.json", write_file("v", "A7G", "p.Lys2Arg", name="new.csv")
    )
    assert out.split() == ["y", "no", "yes"]
    assert "first 7" in err
    with pytest.warns(UserWarning, match="first 7"):
        SequenceSplitter().fit(["K2R", "L13F"]).transform(["A7G"])


@pytest.mark.parametrize("model", [juntas.JuntaRegressor(), juntas.FourierBasis()], ids=type)
def test_other_estimators_reject_table_of_identifiers(model):
    table = make_saturating_table()
    with pytest.raises(ValueError, match=r"identifier|names the rows"):
        model.fit(table[["v"]], table.y)


def split_variants(variants):
    splitter = SequenceSplitter()
    return [
        "".join(row) for row in splitter.fit_transform(variants).to_numpy()
    ], splitter.reference_


def test_delins_of_equal_length_is_a_list_of_substitutions(write_file, run_spectrum):
    rows = ["c.=,1.0", "c.4_5delinsGT,0.1", "c.4A>G,0.8", "c.5C>T,0.6", "c.9G>A,0.9"]
    effects = run_spectrum(write_file("v,y", *rows), "--split", "v", "--alpha", 0)[1]
    assert effects == pytest.approx(
        {"1": 1, "A4G": -0.2, "C5T": -0.4, "G9A": -0.1, "A4G:C5T": -0.3}
    )
    rows, reference = split_variants(["c.4_6delinsGAT", "c.5A=", "c.4_6delACCinsTCC"])
    assert (rows, "".join(reference.values())) == (["GAT", "ACC", "TCC"], "ACC")
    rows, reference = split_variants(["p.Lys2_Leu4delinsArgSerPhe", "p.K2delinsA"])
    assert (rows, "".join(reference.values())) == (["RSF", "A?L"], "K?L")
    splitter = SequenceSplitter().fit(["c.=", "c.4_5delinsGT"])
    assert splitter.transform(["c.4A>G"]).to_numpy().tolist() == [["G", "?"]]


@pytest.mark.parametrize(
    "variant", ["c.1_3=", "c.5=", "c.5A=", "c.*3=", "c.[1_3=;9-2=]", "p.K2_L4="]
)
def test_unchanged_range_is_the_wild_type(variant):
    assert split_variants([variant, "c.5A>G"])[0] == ["A", "G"]


@pytest.mark.parametrize(
    "variant", ["insA7", "ins7A", "K2R:insGG7", "dupA7", "c.4_5delinsG", "p.Lys2_Leu4delinsArg"]
)
def test_length_change_is_omitted_with_a_note(write_file, variant):
    table = read_table(write_file("v,y", "K2R,0.5", f"{variant},1.5", "L13F,2.5"), "y", split="v")
    assert table.y.tolist() == [0.5, 2.5]
    assert "1 of 3 rows" in table.notes[0]


def test_variants_of_different_targets_have_different_sites(write_file, tmp_path):
    variants = ["p.=", "NP_1.2:p.Lys2Arg", "B:p.Lys2Arg", "B:p.Ala1Cys;NP_1.2:p.[Lys2Ala]"]
    rows, reference = split_variants(variants)
    assert reference == {"site_B.1": "A", "site_B.2": "K", "site_NP-1.2.2": "K"}
    assert rows == ["AKK", "AKR", "ARK", "CKA"]
    table = read_table(write_file("v,y", *(f"{v},0.5" for v in variants[1:])), "y", split="v")
    new = read_features(write_file("v", variants[2], name="new.csv"), table.recipe(list(table.X)))
    assert new.X.to_numpy().tolist() == [[*"ARK"]]
    with pytest.raises(ValueError, match=r"row 4 .* names no target"):
        SequenceSplitter().fit([*variants, "p.Lys2Arg"])

    SequenceSplitter().fit(["A:p.Lys2Arg", "p.="]).save(tmp_path / "splitter.json")
    with pytest.warns(UserWarning, match=r"has not seen, first B\.2"):
        sites = juntas.load(tmp_path / "splitter.json").transform(["B:p.Lys2Arg", "A:p.Lys2Arg"])
    assert sites["site_2"].tolist() == ["K", "R"]
    table = read_table(write_file("v,y", "A:p.Lys2Arg,0.5", "p.=,1.5"), "y", split="v")
    new = read_features(write_file("v", "B:p.Lys2Arg", name="new.csv"), table.recipe(["v_2"]))
    assert new.X["v_2"].tolist() == ["K"]


def test_splitter_follows_scikit_learn_conventions():
    splitter = pickle.loads(pickle.dumps(SequenceSplitter().fit(pd.DataFrame({"a": ["AC", "CA"]}))))
    assert (splitter.n_features_in_, splitter.feature_names_in_.tolist()) == (1, ["a"])
    assert list(splitter.transform(["CC"])) == ["a_1", "a_2"]
    with pytest.raises(ValueError, match="feature names should match"):
        splitter.transform(pd.DataFrame({"b": ["CC"]}))
    with pytest.raises(ValueError, match="input_features is not equal"):
        splitter.get_feature_names_out(["b"])
    assert splitter.fit(["AC", "CA"]).get_feature_names_out(["b"]).tolist() == ["b_1", "b_2"]
    tags = get_tags(splitter).input_tags
    assert (tags.one_d_array, tags.string, tags.sparse, tags.allow_nan) == (
        True,
        True,
        False,
        False,
    )
