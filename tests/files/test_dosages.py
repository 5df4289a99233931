"""Every format with dosages gives the same dosages, nearest calls and filters."""

import json
import pickle
import struct
from pathlib import Path

import numpy as np
import pytest

import juntas
from imputed_study import WRITERS, ImputedStudy, simulate_study, write_bgen, write_traits
from juntas.files import read_table
from juntas.files.genotypes import fileset

bgen = pytest.importorskip("bgen")
pytest.importorskip("cyvcf2")
pgenlib = pytest.importorskip("pgenlib")

SAVED = Path(__file__).parents[1] / "saved" / "dosages-v2"
STUDY = simulate_study(sample_count=150, snp_count=3, effect=3)  # on which SAVED was fitted
PRECISION = 2**-14


@pytest.fixture
def read_study(tmp_path):
    def read_study(name, study=STUDY, **options):
        WRITERS[name](tmp_path / name, study)
        return read_table(tmp_path / name, labels=write_traits(tmp_path / "y", study), **options)

    return read_study


@pytest.mark.parametrize("name", WRITERS)
def test_reads_dosages_and_nearest_calls(read_study, name, monkeypatch):
    monkeypatch.setattr(fileset, "_BLOCK_CALL_COUNT", 100)
    dosages, trait = simulate_study(sample_count=61)
    dosages[[3, 40], [2, 7]] = np.nan
    # The first and the last blocks of samples and of SNPs have only integers.
    is_integer = ~np.pad(np.ones((20, 8), bool), [(20, 21), (2, 2)])
    dosages[is_integer] = np.rint(dosages[is_integer])
    X = read_study(name, ImputedStudy(dosages, trait)).X
    np.testing.assert_array_equal(X, np.rint(dosages))
    rows, columns = [40, 22, 22, 3], [11, 7, 2, 5]
    actual = pickle.loads(pickle.dumps(X))[rows].read_dosages(columns)
    np.testing.assert_allclose(actual, dosages[np.ix_(rows, columns)], atol=PRECISION)


@pytest.mark.parametrize("name", WRITERS)
def test_filters_use_dosages(read_study, name):
    dosages = STUDY.dosages.copy()
    dosages[:, 0] = np.where(np.arange(150) % 2, 0, 102 / 255)  # all calls are 0; r2 is 0.22
    study = ImputedStudy(dosages, STUDY.trait)
    assert len(read_study(name, study, maf=0.099, geno=0, min_r2=0.22).X.names) == 3
    assert read_study(name, study, maf=0.101).X.names == ["m1", "m2"]
    table = read_study(name, study, min_r2=0.23)
    assert table.X.names == ["m1", "m2"]
    assert "Left out 1 of 3 SNPs for an imputation r2 under 0.23 (--min-r2 0.23)." in table.notes


def test_rejects_invalid_min_r2(read_study, tmp_path):
    with pytest.raises(ValueError, match="min_r2 is 30; expected a fraction"):
        read_study("ds.vcf", min_r2=30)
    with pytest.raises(ValueError, match="needs a genotype file"):
        read_table(tmp_path / "y", "trait", min_r2=0.3)


def test_snp_covariate_has_dosages(read_study):
    covariates = read_study("study.bgen", adjust_for=["m2"]).covariates
    np.testing.assert_allclose(covariates["m2"], STUDY.dosages[:, 2], atol=PRECISION)


def predict_by_command(cli, model_path, data_path):
    code, out, err = cli("predict", model_path, data_path)
    assert code == 0, err
    return [float(line.split(",")[-1]) for line in out.splitlines()[1:]]


@pytest.mark.parametrize("name", WRITERS)
def test_model_of_version_0_2_predicts_from_hard_calls(read_study, name, cli, tmp_path):
    expected, X = json.loads((SAVED / "expected.txt").read_text()), read_study(name).X
    model = juntas.load(SAVED / "estimator.json")
    model.save(tmp_path / "copy.json")
    for each in model, juntas.load(tmp_path / "copy.json"), pickle.loads(pickle.dumps(model)):
        assert each.predict(X).tolist() == expected["estimator"]
    assert predict_by_command(cli, SAVED / "command.json", tmp_path / name) == expected["command"]


def test_new_model_predicts_from_nearest_calls(read_study, cli, tmp_path):
    table, calls, path = read_study("gt.vcf"), np.rint(STUDY.dosages), tmp_path / "model.json"
    expected = juntas.JuntaRegressor(k=2).fit(calls, STUDY.trait).predict(calls)
    juntas.JuntaRegressor(k=2).fit(table.X, table.y).save(path)
    np.testing.assert_allclose(juntas.load(path).predict(table.X), expected)
    cli("fit", tmp_path / "gt.vcf", "--labels", tmp_path / "y", "-k", 2, "--output", path)
    np.testing.assert_allclose(predict_by_command(cli, path, tmp_path / "gt.vcf"), expected)


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        ("X 1 m A G . . . GT:DS 1:0.75 0/1:0.75 .:0.25", [1.5, 0.75, 0.5]),
        ("X 1 m A G . . . GT:DS 1:1.75 0/1:0.75 0:0.25", [1.75, 0.75, 0.25]),
        ("1 1 m A G . . . GT:DS .:0.75 0/1 1/1:.", [0.75, 1, 2]),
        ("1 1 m A G . . . GT:GP ./.:0.25,0.5,0.25 0/0:0.75,0.25,0 1/1:.", [1, 0.25, 2]),
        ("1 1 m A G,T . . . DS 0.25,0.5 1,0.75 .", [0.75, 1.75, np.nan]),
        ("1 1 m A G . . . GT:DS 0/0/1/1:2.25 1/1/1/1:4 ./././.:3.5", [2.25, 4, 3.5]),
    ],
)
def test_combines_vcf_fields(tmp_path, record, expected):
    study = ImputedStudy(np.empty((3, 0)), np.arange(3) + 0.5)
    WRITERS["ds.vcf"](path := tmp_path / "a.vcf", study)
    path.write_text(path.read_text() + record.replace(" ", "\t") + "\n")
    X = read_table(path, labels=write_traits(tmp_path / "y", study)).X
    np.testing.assert_array_equal(X.read_dosages([0])[:, 0], expected)
    np.testing.assert_array_equal(X.get_column(0), np.rint(expected))


@pytest.mark.parametrize("has_dosages", [False, True])
def test_finds_pgen_dosages_in_any_block(tmp_path, has_dosages):
    path, count = tmp_path / "a.pgen", 2**16 + 2
    with pgenlib.PgenWriter(bytes(path), 2, count, False, dosage_present=True) as writer:
        writer.append_biallelic_batch(np.ones((count - 1, 2), np.int8))
        writer.append_dosages(np.array([0.75 if has_dosages else 1, 0.0]))
    sites = "".join(f"1\t{index + 1}\t.\tA\tG\n" for index in range(count))
    path.with_suffix(".pvar").write_text("#CHROM\tPOS\tID\tREF\tALT\n" + sites)
    path.with_suffix(".psam").write_text("#IID y\na 1\nb 2\n")
    assert read_table(path).X.dosage_count == (count if has_dosages else 0)


def write_samples(path, ids):
    rows = (f"f{i} {name} 0 {1 + i % 2} {i % 2}\n" for i, name in enumerate(ids))
    path.write_text("ID_1 ID_2 missing sex ill\n0 0 0 D B\n" + "".join(rows))


def test_reads_bgen_sample_file(tmp_path):
    write_bgen(path := tmp_path / "a.bgen", STUDY, has_ids=False)
    with pytest.raises(ValueError, match=r"a\.sample is missing"):
        read_table(path)
    write_samples(tmp_path / "a.sample", STUDY.ids)
    table = read_table(path, adjust_for=["sex"])
    assert (table.target, table.snp("m1").alleles, table.snp("m1").place) == (
        "ill",
        "G/A",
        "1:2000",
    )
    assert table.y.tolist() == table.covariates["sex"].tolist() == [1, 2] * 75


@pytest.mark.parametrize(
    ("ids", "cause"),
    [(STUDY.ids[1:], "has 149 samples, but .* 150"), (STUDY.ids[::-1], "'s149' where .* 's0'")],
)
def test_rejects_mismatched_sample_file(tmp_path, ids, cause):
    write_bgen(path := tmp_path / "a.bgen", STUDY)
    write_samples(tmp_path / "a.sample", ids)
    with pytest.raises(ValueError, match=cause):
        read_table(path)
    (tmp_path / "a.sample").write_text("ID\n" + "\n".join(STUDY.ids))
    with pytest.raises(ValueError, match="second line"):
        read_table(path)


def test_reads_haploid_phased_and_multiallelic_bgen(tmp_path):
    with bgen.BgenWriter(path := tmp_path / "a.bgen", 2, ["s0", "s1"]) as writer:
        mixed, phased = np.array([[0.2, 0.8, np.nan], [0.2, 0.8, 0]]), np.tile([0.2, 0.8], (2, 2))
        writer.add_variant("a", "a", "X", 1, ["A", "G"], mixed, ploidy=np.array([1, 2], np.uint8))
        writer.add_variant("b", "b", "1", 2, ["A", "G"], phased, phased=True)
        writer.add_variant("c", "c", "1", 3, ["A", "G", "T"], np.eye(2, 6))
    table = read_table(path, labels=write_traits(tmp_path / "y", ImputedStudy(None, [0.5, 1.5])))
    expected = [[1.6, 1.6, np.nan], [0.8, 1.6, np.nan]]
    np.testing.assert_allclose(table.X.read_dosages([0, 1, 2]), expected, atol=PRECISION)
    assert "1 variants do not have two alleles" in table.notes[0]


def test_rejects_damaged_or_oversized_bgen(read_study, tmp_path):
    read_study("study.bgen")
    content = (path := tmp_path / "study.bgen").read_bytes()
    damaged = [content[:end] for end in (0, 10, 100, len(content) // 2, -1)]
    for data in [*damaged, b"id,y\n1,2\n" * 9, content[:-400] + bytes(400)]:
        path.write_bytes(data)
        with pytest.raises(ValueError, match=r"study\.bgen is damaged"):
            np.asarray(read_table(path, labels=tmp_path / "y").X)
    path.write_bytes(content[:8] + struct.pack("<I", 2**31) + content[12:])
    with pytest.raises(ValueError, match="too many variants"):
        read_table(path, labels=tmp_path / "y")
