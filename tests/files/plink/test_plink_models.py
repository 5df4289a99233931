"""A model counts the alleles that it was fitted on, and finds its columns in other files."""

import pickle

import numpy as np
import pandas as pd
import pytest
from small_study import CALLS, IS_CASE, NAMES, SAMPLE_COUNT, SNP_COUNT, rewrite_lines

import juntas
from juntas.files import read_table

pytest.importorskip("bed_reader")


EXPECTED = [str(1 + case) for case in IS_CASE]


def test_predict_counts_training_alleles(fit, write, write_raw):
    for training in write(), write_raw():
        predict = fit(training, "-k", 2)
        assert predict(write(phenotypes=[-9] * SAMPLE_COUNT)) == EXPECTED
        assert predict(write(2 - CALLS[:, ::-1], names=NAMES[::-1], alleles="G A")) == EXPECTED
        assert predict(write_raw()) == predict(write_raw(2 - CALLS, "G")) == EXPECTED
        assert "has the alleles T/C" in predict(write(alleles="T C"))
        assert "needs the SNP 'rs3'" in predict(write(CALLS[:, 4:], names=NAMES[4:]))
        write(), write_raw()


def test_aligns_monomorphic_snp(fit, write):
    predict = fit(write(), "-k", 2)
    zeros = np.zeros_like(CALLS)
    assert set(predict(write(zeros, alleles="0 G"))) == {"2"}
    calls = np.where(np.arange(SNP_COUNT) == 3, 0, np.nan) + zeros
    predict = fit(write(phenotypes=1 + (CALLS[:, 3] == 2)), "-k", 1)
    assert set(predict(write(calls, alleles="0 G"))) == {"1"}
    assert set(predict(write(calls, alleles="0 A"))) == {"2"}


@pytest.mark.parametrize(
    ("name", "shown"),
    [(".", ["1:4000", "1:5000"]), ("rs", ["rs (column 4)", "rs (column 5)"])],
)
def test_names_snps_with_missing_or_duplicate_ids(cli_json, fit, write, name, shown):
    path = write(names=[name] * SNP_COUNT)
    assert cli_json(path, "-k", 2, "--include", shown[0])["results"][0]["columns"] == shown
    assert fit(path, "-k", 2)(path) == EXPECTED


def test_predict_reads_joined_covariate(fit, write, labels):
    path, table = write(), labels("IID,ill,site", "p{0},{2},s{2}")
    options = ["--labels", table, "--target", "ill", "--na-values", "-9"]
    predict = fit(path, *options, "--include", "site", "-k", 2)
    assert predict(path, "--labels", table) == [str(i % 3) for i in range(SAMPLE_COUNT)]
    assert "'site'" in predict(path)


def test_predict_applies_covariate_unit_and_missing_tokens(fit, write, labels):
    path, table = write(), labels("IID,ill,dose", "p{0},{1},{1} mg")
    predict = fit(path, "--labels", table, "--target", "ill", "--include", "dose", "-k", 1)
    assert predict(path, "--labels", table) == [str(int(case)) for case in IS_CASE]

    def predict_with_dose(text):
        return predict(path, "--labels", labels("IID,dose", "p{0}," + text))

    assert predict_with_dose("1 mg") == predict_with_dose("1") == ["1"] * SAMPLE_COUNT
    assert predict_with_dose("#DIV/0!") == predict_with_dose("-9.0") == predict_with_dose("NA")


def test_predict_reads_headerless_covariates(fit, write, labels):
    path, table = write(), labels("", "f{0} p{0} 0{2} s{2}")
    options = ["--labels", table, "--no-header", "--target", 3, "--na-values", "-9"]
    predict = fit(path, *options, "--include", 4, "-k", 1)
    assert predict(path, "--labels", table) == [f"0{i % 3}" for i in range(SAMPLE_COUNT)]


def test_matches_snp_by_normalized_coordinate(fit, write):
    bim = (path := write(names=["."] * SNP_COUNT)).with_suffix(".bim")
    rewrite_lines(bim, lambda _, fields: " ".join(["23", *fields[1:]]))
    predict = fit(path, "-k", 2)
    rewrite_lines(bim, lambda _, fields: " ".join(["chrX", *fields[1:]]))
    assert predict(path) == EXPECTED


def test_rejects_calls_of_unknown_allele(fit, write, write_raw):
    predict = fit(write(), "-k", 2)
    zeros = np.zeros_like(CALLS)
    assert "names no allele of the SNP 'rs3'" in predict(write_raw(zeros, "0"))
    assert predict(write_raw(zeros, "0(/A)")) == predict(write(zeros + 2))
    assert predict(write_raw(zeros + np.nan, "0")) == predict(write(zeros + np.nan))


@pytest.mark.parametrize("estimator", ["JuntaClassifier", "JuntaRegressor", "JuntaSelector"])
@pytest.mark.parametrize("variant", [list, np.array, pd.DataFrame])
def test_estimators_accept_loci(tmp_path, estimator, variant):
    loci = variant([(1, 1000 * i) for i in range(SNP_COUNT)])
    for distance, is_found in (1000, True), (1001, False):
        model = getattr(juntas, estimator)(2, min_distance=distance, loci=loci, n_jobs=1)
        model.fit(CALLS, IS_CASE + 0).save(tmp_path / "model.json")
        refitted = juntas.load(tmp_path / "model.json").fit(CALLS, IS_CASE + 0)
        assert model.features_.tolist() == refitted.features_.tolist()
        assert (model.features_.tolist() == [3, 4]) == is_found


@pytest.mark.parametrize("estimator", ["JuntaClassifier", "LowDegreeClassifier"])
def test_python_model_counts_training_alleles(cli, write, write_raw, tmp_path, estimator):
    def read(path):
        return read_table(path, columns=NAMES[2:6]).X

    model = getattr(juntas, estimator)(2).fit(read(write()), IS_CASE + 1)
    model.save(saved := tmp_path / "model.json")
    swapped = write_raw(2 - CALLS, "G")
    for copy in model, juntas.load(saved), pickle.loads(pickle.dumps(model)):
        assert copy.predict(read(swapped)).tolist() == (IS_CASE + 1).tolist()
    lines = cli("predict", saved, swapped)[1].split()[1:]
    assert [line.rpartition(",")[2] for line in lines] == EXPECTED
    with pytest.raises(ValueError, match="has the alleles T/C, but the model was fitted on A/G"):
        model.predict(read(write(alleles="T C")))
