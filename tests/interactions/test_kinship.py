"""An outside kinship matrix, as an array and in the files of GCTA and PLINK."""

import gzip
import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from bed_reader import to_bed

import juntas
from juntas.files import read_table


def simulate_families(seed=0, family_count=100, size=4):
    """Return unrelated SNPs, a trait of which families explain 60%, and their kinship."""
    rng = np.random.default_rng(seed)
    families = rng.permutation(np.repeat(np.arange(family_count), size))
    X = rng.binomial(2, 0.4, (len(families), 12))
    y = 1.5**0.5 * rng.normal(size=family_count)[families] + rng.normal(size=len(families))
    return X, y + 0.8 * X[:, 3] * X[:, 8], (families[:, None] == families).astype(float)


def test_effect_equals_generalized_least_squares():
    X, y, kinship = simulate_families()
    options = {"subsets": [(3, 8)], "baseline": "covariates", "scale": "raw"}
    result = juntas.interactions(X, y, kinship=kinship, **options)
    fraction, (a, b) = result.polygenic_share, X[:, [3, 8]].T
    assert 0.4 < fraction < 0.7
    scaled = kinship / (kinship.diagonal().mean() - kinship.mean())
    design = np.c_[np.ones(len(y)), a == 1, a == 2, b == 1, b == 2, a * b]
    fit = sm.GLS(y, design, fraction * scaled + (1 - fraction) * np.eye(len(y))).fit()
    actual = [result.figures[name][0] for name in ("effect", "standard_error", "product_p")]
    np.testing.assert_allclose(actual, [fit.params[-1], fit.bse[-1], fit.pvalues[-1]], rtol=2e-3)
    assert actual[1] < 0.85 * juntas.interactions(X, y, **options).figures["standard_error"][0]


def test_scale_offset_and_negative_eigenvalues_do_not_change_the_test():
    X, y, kinship = simulate_families()
    expected = juntas.interactions(X, y, kinship=kinship)
    assert (expected.subsets[0], expected.significant[0]) == ((3, 8), True)
    for matrix in 1e-3 * kinship + 5e-4, kinship - 0.1 * np.eye(len(y)):
        result = juntas.interactions(X, y, kinship=matrix)
        assert result.log10_p_values[0] == pytest.approx(expected.log10_p_values[0], rel=0.02)


def test_kinship_follows_the_rows_that_are_tested():
    X, y, kinship = simulate_families()
    age = np.linspace(20, 60, len(y))
    y += 0.1 * age
    y[:7], age[7] = np.nan, 999
    result = juntas.interactions(X, y, covariates=age, kinship=kinship)
    expected = juntas.interactions(X[8:], y[8:], covariates=age[8:], kinship=kinship[8:, 8:])
    np.testing.assert_allclose(result.p_values, expected.p_values, rtol=1e-6)


@pytest.mark.parametrize("is_supplied", [False, True])
def test_cached_kinship_gives_the_results_of_separate_tests(is_supplied):
    X, y, kinship = simulate_families()
    rng, age = np.random.default_rng(1), np.r_[999, np.linspace(20, 60, len(y) - 1)]
    X = np.c_[X, rng.binomial(2, 0.4, (len(y), 60))]
    y += X @ rng.normal(0, 0.15, 72)
    # Only the last but one contradicts the outlier in age, and so has other rows.
    Y = pd.DataFrame({"a": y, "b": y + rng.normal(size=len(y)), "c": y > y.mean()})
    Y = Y.assign(d=y + 0.1 * age.clip(max=60), e=-y)
    options = {"covariates": age, "kinship": kinship if is_supplied else None}
    options["subsets"] = [(3, 8), (1, 2)]
    results = juntas.interactions_many(X, Y, **options)
    assert [result.n_rows for result in results] == [400, 400, 400, 399, 400]
    for name, result in zip(Y, results, strict=True):
        expected = juntas.interactions(X, Y[name], **options)
        assert result.polygenic_share == pytest.approx(expected.polygenic_share)
        np.testing.assert_allclose(result.p_values, expected.p_values, rtol=1e-6)
    assert results[1].polygenic_share > 0


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda kinship: kinship[1:, 1:], r"shape \(399, 399\).*the 400 rows"),
        (lambda kinship: "study.rel", "expected a square matrix of numbers"),
        (lambda kinship: kinship * np.nan, "NaN or infinity"),
        (np.tril, "expected a symmetric matrix"),
        (lambda kinship: 1 - kinship, "matrix of similarities"),
        (np.ones_like, "matrix of similarities"),
        (lambda kinship: kinship - 0.9 * np.eye(400), "positive semidefinite"),
    ],
)
def test_invalid_matrix_is_rejected(damage, cause):
    X, y, kinship = simulate_families()
    with pytest.raises(ValueError, match=cause):
        juntas.interactions(X, y, kinship=damage(kinship))


def test_row_limit_is_checked_before_the_matrix_is_copied():
    X, y = np.random.default_rng(0).integers(2, size=(20_001, 40)), np.arange(20_001.0)
    with pytest.raises(ValueError, match="at most 20,000 rows"):
        juntas.interactions(X, y, kinship=np.broadcast_to(1.0, (20_001, 20_001)))


@pytest.fixture
def study(tmp_path, monkeypatch):
    """Writes a study, and its kinship in reverse order with one more sample."""
    monkeypatch.chdir(tmp_path)
    X, y, kinship = simulate_families()
    ids = [f"p{i}" for i in range(len(y))]
    y[0] = np.nan
    to_bed("a.bed", X, properties={"fid": ids, "iid": ids})
    pd.DataFrame({"IID": ids, "size": y, "weight": -y}).to_csv("traits.csv", index=False)
    pd.DataFrame(X).add_prefix("rs").assign(IID=ids, size=y).to_csv("a.csv", index=False)
    stored = np.pad(kinship[::-1, ::-1], (0, 1))
    rows, columns = np.tril_indices(len(stored))
    stored[rows, columns].astype("<f4").tofile("k.grm.bin")
    np.savetxt("k.grm.gz", np.c_[rows + 1, columns + 1, rows, stored[rows, columns]], "%d")
    np.savetxt("k.rel", stored, "%g")
    for name in "k.grm.id", "k.rel.id":
        Path(name).write_text("".join(f"{each}\t{each}\n" for each in [*ids[::-1], "other"]))
    return X, y, kinship


@pytest.mark.parametrize("path", ["k.grm.bin", "k.grm.gz", "k.rel"])
@pytest.mark.parametrize("inputs", [["a.bed", "--labels", "traits.csv"], ["a.csv"]])
def test_command_matches_the_samples_by_id(cli, study, inputs, path):
    X, y, kinship = study
    expected = juntas.interactions(X, y, kinship=kinship, n_permutations=19, random_state=2)
    options = "--kinship", path, "--permutations", 19, "--seed", 2, "--format", "json"
    code, out, err = cli("interactions", *inputs, "--target", "size", *options)
    assert code == 0, err
    output = json.loads(out)
    assert output["threshold"] == pytest.approx(expected.threshold)
    errors = [each["standard_error"] for each in output["results"]]
    np.testing.assert_allclose(errors, expected.figures["standard_error"])


def test_command_divides_the_error_rate_among_its_targets(cli, study):
    arguments = "a.bed", "--labels", "traits.csv", "--target", "size,weight", "--format", "json"
    outputs = [*map(json.loads, cli("interactions", *arguments)[1].splitlines())]
    assert [each["threshold"] for each in outputs] == pytest.approx([0.025 / 66] * 2)


@pytest.mark.parametrize(
    ("path", "damaged", "damage", "cause"),
    [
        ("k.grm.bin", "k.grm.bin", lambda data: data[:-4], "80,600 entries; expected 80,601"),
        ("k.grm.bin", "k.grm.id", lambda data: data + b"x\tx\n", "402 ids"),
        ("k.grm.bin", "k.grm.id", lambda data: data.replace(b"p5\tp5", b"x\tx"), "lacks 1 of"),
        ("k.grm.bin", "k.grm.id", lambda data: data.replace(b"other", b"p5"), "401 .* repeats"),
        ("k.grm.bin", "k.grm.id", lambda data: data.replace(b"p", b"q"), "k.grm.id"),
        (
            "k.grm.bin",
            "k.grm.id",
            lambda data: data + b"".join(b"x%d\tx%d\n" % (i, i) for i in range(20_000)),
            "the limit is 20,000",
        ),
        ("k.grm.gz", "k.grm.gz", lambda data: data[:5000], "damaged"),
        (
            "k.grm.gz",
            "k.grm.gz",
            lambda data: gzip.compress(gzip.decompress(data)[8:]),
            "each pair of its 401 ids",
        ),
        ("k.rel", "k.rel", lambda data: data[:-50], "160,776 entries"),
        ("k.rel", "k.rel", lambda data: data + b"1\n", "160,802 entries"),
        ("k.rel", "k.rel", lambda data: b"x" + data, "damaged"),
        ("k.rel.id", "k.rel", bytes, "expected .grm.bin"),
    ],
)
def test_damaged_or_mismatched_file_is_rejected(study, path, damaged, damage, cause):
    Path(damaged).write_bytes(damage(Path(damaged).read_bytes()))
    with pytest.raises(ValueError, match=cause):
        read_table("a.bed", "size", labels="traits.csv", kinship=path)


@pytest.mark.parametrize(
    ("command", "suffix"),
    [
        ("plink1.9 --make-grm-bin", "grm.bin"),
        ("plink1.9 --make-grm-gz", "grm.gz"),
        ("plink1.9 --make-rel", "rel"),
        ("plink1.9 --make-rel square0 gz", "rel.gz"),
        ("plink1.9 --make-rel triangle bin", "rel.bin"),
        ("plink1.9 --make-rel square bin4", "rel.bin"),
        ("plink2 --make-grm-bin iid-only", "grm.bin"),
        ("plink2 --make-grm-list id-header", "grm"),
        ("plink2 --make-rel square zs", "rel.zst"),
        ("plink2 --make-rel bin", "rel.bin"),
        ("plink2 --make-rel triangle bin4", "rel.bin"),
    ],
)
def test_files_of_plink_contain_the_standardized_covariance(tmp_path, command, suffix):
    if shutil.which(command.split()[0]) is None:
        pytest.skip(f"{command.split()[0]} is not installed")
    X = np.random.default_rng(0).binomial(2, 0.4, (60, 30))
    to_bed(
        tmp_path / "a.bed", X, properties={"pheno": 1 + np.arange(60) % 2, "chromosome": [1] * 30}
    )
    options = "--bfile a --out k --threads 1 --memory 1000 --allow-no-sex"
    subprocess.run(f"{command} {options}".split(), cwd=tmp_path, check=True, capture_output=True)
    frequencies = X.mean(axis=0) / 2
    Z = (X - 2 * frequencies) / np.sqrt(2 * frequencies * (1 - frequencies))
    table = read_table(tmp_path / "a.bed", kinship=tmp_path / f"k.{suffix}")
    np.testing.assert_allclose(table.kinship, Z @ Z.T / 30, atol=1e-5)
