"""PLINK's files give what the same genotypes give as an array."""

import json
import pickle
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score, train_test_split
from small_study import (
    CALLS,
    IS_CASE,
    NAMES,
    SAMPLE_COUNT,
    SAMPLE_INDICES,
    SNP_COUNT,
    rewrite_lines,
)

import juntas
from juntas._data import encoding
from juntas._execution.checkpoint import FORMAT
from juntas.files import read_table

pytest.importorskip("bed_reader")


@pytest.mark.parametrize("missing", ["level", "omit"])
def test_block_reads_match_array_search(write, write_raw, monkeypatch, missing):
    monkeypatch.setattr(encoding, "_CHUNK_CELLS", 1)
    X = np.c_[CALLS, np.arange(SAMPLE_COUNT) % 2]
    expected = juntas.search(X, IS_CASE, k=2, top=999, missing=missing)
    table = read_table(write(), include=["sex"])
    result = juntas.search(table.X, table.y, k=2, top=999, missing=missing)
    assert (result.subsets, result.scores.tolist()) == (expected.subsets, expected.scores.tolist())
    table = read_table(write_raw())
    result = juntas.search(table.X, table.y, k=2, top=999, missing=missing)
    assert result.subsets == [pair for pair in expected.subsets if SNP_COUNT not in pair]


def test_results_show_ids_and_alleles(cli, cli_json, write):
    result = cli_json(path := write(), "-k", 2, "--top", 1)
    assert result["results"][0]["columns"] == ["rs3", "rs4"]
    snp = {"id": "rs3", "chromosome": "1", "position": 4000, "counted": "A", "other": "G"}
    assert result["snps"]["rs3"] == snp
    assert "rs4  A/G            1:5000" in cli("search", path, "-k", 2, "--top", 1)[1]
    assert cli("search", path, "-k", 2, "--top", 1, "--format=csv")[1].endswith(",A/G,A/G\n")


def test_applies_columns_and_min_distance(cli_json, write):
    result = cli_json(path := write(), "-k", 2, "--columns", "rs4", "RS3", "rs9_A", "--drop", "rs4")
    assert [best["columns"] for best in result["results"]] == [["rs3", "rs9"]]
    result = cli_json(path, "-k", 2, "--columns", "rs3,rs4,rs9", "--min-distance", "2kb")
    assert sorted(best["columns"] for best in result["results"]) == [["rs3", "rs9"], ["rs4", "rs9"]]


def test_missing_calls_are_omitted_by_default(cli_json, write):
    result = cli_json(write(), "-k", 1, "--columns", "rs9")
    assert result["results"][0]["rows_used"] == np.isfinite(CALLS[:, 9]).sum() < SAMPLE_COUNT


def test_missing_calls_are_omitted_for_numeric_target(cli_json, write):
    path = write(phenotypes=np.random.default_rng(0).normal(size=SAMPLE_COUNT))
    for options, rows in (
        ((), np.isfinite(CALLS[:, 9]).sum()),
        (("--missing", "level"), SAMPLE_COUNT),
    ):
        result = cli_json(path, "-k", 1, "--columns", "rs9", *options)
        assert result["results"][0]["rows_used"] == rows


def test_version_1_checkpoint_keeps_missing_calls_as_level(cli_json, write, tmp_path):
    path, checkpoint = write(phenotypes=np.arange(SAMPLE_COUNT) / 7), tmp_path / "checkpoint.json"
    expected = cli_json(path, "-k", 2, "--missing", "level", "--checkpoint", checkpoint)
    stages = FORMAT.read(checkpoint)["stages"]
    checkpoint.write_text(replace(FORMAT, version=1).serialize({"stages": stages}))
    assert cli_json(path, "-k", 2, "--checkpoint", checkpoint)["results"] == expected["results"]


def test_spectrum_matches_array_spectrum(cli, write):
    out = cli("spectrum", write(), "--columns", "rs3,rs4,rs9", "--format=json")[1]
    model = juntas.LowDegreeClassifier().fit(CALLS[:, [3, 4, 9]], IS_CASE)
    assert list(json.loads(out)["variance"].values()) == pytest.approx(model.spectrum().variance)


def test_basis_functions_get_the_genotypes(write):
    table = read_table(write())
    model = juntas.BasisClassifier([lambda X: 1, lambda X: (X["rs3"] == 2) ^ (X["rs4"] == 0)])
    assert model.fit(table.X, table.y).predict(table.X).tolist() == table.y.tolist()


def test_rejects_invalid_bed_fileset(write):
    path = write(names=NAMES[1:])
    with pytest.raises(ValueError, match=r"39 SNPs of its \.bim need"):
        read_table(path)
    path.with_suffix(".fam").unlink()
    with pytest.raises(ValueError, match=r"study\.fam is missing"):
        read_table(path)
    path.write_text("chr1\t100\t200\n")
    with pytest.raises(ValueError, match=r"not a \.bed file of genotypes"):
        read_table(path)


def test_output_cannot_overwrite_fam(cli, write):
    path = write()
    assert "also an input" in cli("fit", path, "-o", path.with_suffix(".fam"))[2]


def test_bed_search_imports_neither_pandas_nor_sklearn(write):
    script = "import sys, juntas.cli; juntas.cli.main(sys.argv[1:]); print(*sys.modules)"
    command = [sys.executable, "-c", script, "search", write(), "-k2"]
    fields = set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())
    assert fields & {"bed_reader", "pandas", "sklearn"} == {"bed_reader"}


def test_reads_raw_with_mixed_whitespace(write_raw):
    rewrite_lines(
        path := write_raw(),
        lambda i, w: " ".join(w[: 2 + i % 5]) + "\t" + "  ".join(w[2 + i % 5 :]),
    )
    np.testing.assert_array_equal(read_table(path).X, CALLS)


@pytest.fixture
def irregular_fileset(write):
    """A fileset with comments, letters for the sex, no centimorgans, and excluded SNPs."""
    path = write(phenotypes=np.resize(["1", "2", "-9.00", "na", "0", "2.0"], SAMPLE_COUNT))
    sexes, chromosomes = (
        ["1", "2", "M", "F", "m", "f", "0", "male"],
        ["X", "23", "chrX", "01", "1", "chrM", "26"],
    )
    rewrite_lines(
        fam := path.with_suffix(".fam"), lambda i, w: " ".join([*w[:4], sexes[i % 8], w[5]])
    )
    fam.write_text("# A comment\n" + fam.read_text())
    rewrite_lines(
        path.with_suffix(".bim"),
        lambda i, w: f"{chromosomes[i // 6]} {w[1]}\t{'-' * (i % 9 == 1)}{w[3]} A G",
    )
    return path


def test_reads_irregular_fileset(irregular_fileset):
    table = read_table(irregular_fileset, include=["sex"])
    samples, snps = (
        np.flatnonzero(np.isin(SAMPLE_INDICES % 6, [0, 1, 5])),
        np.arange(SNP_COUNT) % 9 != 1,
    )
    sexes = np.array([1, 2, 1, 2, 1, 2, np.nan, np.nan])[samples % 8]
    np.testing.assert_array_equal(table.X, np.c_[CALLS[samples][:, snps], sexes])
    assert table.snp("rs2").place == "X:3000"
    assert "Left out 5 of 40 SNPs for a negative position, as PLINK does." in table.notes


@pytest.mark.skipif(not shutil.which("plink2"), reason="needs plink2")
def test_irregular_fileset_matches_plink(irregular_fileset):
    stem = irregular_fileset.with_suffix("")
    command = ["plink2", "--bfile", stem, "--memory", "640", "--make-bed", "--out", f"{stem}2"]
    subprocess.run(command, check=True, capture_output=True)
    actual, expected = (
        read_table(path, include=["sex"]) for path in (irregular_fileset, f"{stem}2.bed")
    )
    assert actual.y.tolist() == expected.y.tolist()
    pd.testing.assert_frame_equal(actual.X.materialize(), expected.X.materialize(), check_like=True)


@pytest.mark.parametrize(
    ("one", "other", "rest", "are_same"),
    [
        ("X", "23", "1", True),
        ("chrM", "26", "1", True),
        ("Chr01", "1", "2", True),
        ("X", "Y", "1", False),
        ("X", "23", "29", False),  # cattle
    ],
)
def test_normalizes_chromosome_names(write, one, other, rest, are_same):
    chromosomes = {3: one, 4: other}
    rewrite_lines(
        (path := write()).with_suffix(".bim"),
        lambda i, fields: " ".join([chromosomes.get(i, rest), *fields[1:]]),
    )
    table = read_table(path)
    result = juntas.search(table.X, table.y, k=2, min_distance=1500)
    assert (result.subsets[0] != (3, 4)) == are_same


@pytest.mark.parametrize("writer", ["write", "write_raw"])
def test_scikit_learn_splits_the_table(request, writer):
    table = read_table(request.getfixturevalue(writer)(), include=["sex"])
    X, y = pickle.loads(pickle.dumps((table.X, table.y)))
    array = np.c_[CALLS, X.get_column(SNP_COUNT)]
    assert (X.shape, len(X)) == (array.shape, SAMPLE_COUNT)
    for key in 7, -1, [9, 2, 2], IS_CASE, slice(5, 50, 3), (3, 4), (slice(9), [40, 1]), (..., 2):
        np.testing.assert_array_equal(X[key], array[key])

    train, test, rows, _ = train_test_split(X, SAMPLE_INDICES, random_state=0)
    result = juntas.search(train, y[rows], k=2, top=50)
    expected = juntas.search(array[rows], y[rows], k=2, top=50, missing="omit")
    assert (result.subsets, result.scores.tolist()) == (expected.subsets, expected.scores.tolist())
    assert cross_val_score(juntas.JuntaClassifier(2), X, y, cv=3).tolist() == [1, 1, 1]
    selector = juntas.JuntaSelector(2).fit(train, y[rows])
    np.testing.assert_array_equal(selector.transform(test), test[:, 3:5])
    assert list(selector.set_output(transform="pandas").transform(test)) == ["rs3", "rs4"]


def test_penncath_search_matches_known_answer(cli_json, shared_data):
    answer = json.loads((shared_data / "answers.json").read_text())["penncath_lite.bed"]
    labels = ["--labels", shared_data / answer["label_file"], "--target", answer["label"]]
    for expected, options in (answer, labels), (answer["with_fam_phenotype"], []):
        for k, min_errors in expected["min_errors"].items():
            path = shared_data / "penncath_lite.bed"
            result = cli_json(path, *options, "-k", k, "--criterion", "error")
            best = result["results"][0]
            assert (result["rows"], best["errors"]) == (expected["rows"], min_errors)
            assert best["columns"] == expected["subset"][k]


def test_formats_genotypes_as_integers(cli, write):
    table = read_table(path := write(), columns=["rs3", "rs9"])
    model = juntas.JuntaClassifier(2).fit(table.X, table.y)
    assert {str(call) for cell in model.table_.index for call in cell} == {"0", "1", "2"}
    terms = json.loads(cli("spectrum", path, "--columns=rs3,rs9", "--format=json")[1])["terms"]
    assert any("rs3=" in term["term"] for term in terms)
    assert ".0" not in str([(term["term"], term["levels"]) for term in terms])
