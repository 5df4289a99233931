"""Phenotypes follow PLINK's conventions, and labels are joined to samples by id."""

import pickle

import numpy as np
import pandas as pd
import pytest
from small_study import CALLS, IS_CASE, RNG, SAMPLE_COUNT, SAMPLE_INDICES

from juntas.files import read_table

pytest.importorskip("bed_reader")


def test_applies_plink_phenotype_coding(write):
    codes = np.resize([1, 2, 0, -9], SAMPLE_COUNT)
    table = read_table(write(phenotypes=codes))
    assert table.y.tolist() == codes[codes > 0].tolist()
    np.testing.assert_array_equal(table.X.get_column(7), CALLS[codes > 0, 7])
    assert "Left out 101 of 203 samples for having no label." in table.notes
    assert set(read_table(write(phenotypes=codes / 2 - 4.5)).y) == {-4, -3.5, -4.5}
    assert set(read_table(write(phenotypes=np.resize([0, 1.5, -9], SAMPLE_COUNT))).y) == {0, 1.5}
    with pytest.raises(ValueError, match="--na-values -9"):
        read_table(path := write(phenotypes=IS_CASE + 0))
    assert read_table(path, na_values=["-9"]).y.tolist() == IS_CASE.tolist()


@pytest.mark.parametrize(
    ("ids", "header", "row", "target"),
    [
        ("f{0} p{0}", "FID IID ill", "f{0} p{0} {1}", "ILL"),
        ("f{0} p{0}", "#IID\till\tFID", "p{0}\t{1}\tf{0}", None),
        ("f{0} p{0}", "", "f{0} p{0} {1}", None),
        ("0 p{0}", "FID IID ill", "p{0} p{0} {1}", "ill"),
        ('"{0}" 1', "FamID,ill", "{0},{1}", "ill"),
        ("f {0:03}", "ill;age;Sample ID", "{1};{2};{0:03}", "ill"),
        ("f{0} 1", "who,ill,age", "f{0},{1},{2}", "ill"),
        ("f{0} 7", "FamID,ill,ID", "f{0},{1},{0}", "ill"),
        ("f{0} p{0}", "ill,code", "{1},p{0}", "ill"),
        ("f{0} p{0}", "age,ill,code", "{2},{1},p{0}", "ill"),
        ("f{0} p{0}", ",ill", "p{0},{1}", "ill"),
        ("{0} 1", "FamID,ill", "{0}.0,{1}", "ill"),
        ("{0} {0}", "", "{0}.0 {0}.0 {1}", None),
        ("0 p{0}", "", "p{0} p{0} {1}", None),
    ],
)
def test_labels_join_by_id(write, labels, ids, header, row, target):
    path = write(phenotypes=[-9] * SAMPLE_COUNT, ids=ids)
    table = read_table(path, target, labels=labels(header, row, range(5, SAMPLE_COUNT)))
    assert table.y.tolist() == IS_CASE[5:].tolist()
    np.testing.assert_array_equal(table.X.get_column(3), CALLS[5:, 3])


@pytest.mark.parametrize(
    ("ids", "header", "row", "cause"),
    [
        ("f{0} p{0}", "id,ill", "q{0},{1}", "no id .* matches"),
        ("f{0} p{0}", "ill,age", "{1},{2}", "no id .* matches"),
        ("f{0} 1", "IID,ill", "1,{1}", "several samples have the id '1'"),
        ("f{0} p{0}", "IID,ill\np7,5", "p{0},{1}", "repeats the id 'p7'"),
        ("f{0} p{0}", "IID,sick", "p{0},{1}", "no column 'ill' in .*labels.txt"),
    ],
)
def test_labels_never_join_by_order(write, labels, ids, header, row, cause):
    with pytest.raises(ValueError, match=cause):
        read_table(write(ids=ids), "ill", labels=labels(header, row))


SHUFFLED = pd.DataFrame({"animal": SAMPLE_INDICES, "ill": IS_CASE + 0}).sample(
    frac=1, random_state=0
)
RENUMBERED = SHUFFLED.set_axis(SAMPLE_INDICES + 1)


@pytest.fixture
def join(write, tmp_path):
    """Joins labels to samples whose ids are their row numbers."""

    def join(content, ids="{0} {0}", target="ill"):
        path = tmp_path / "labels"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(write(ids=ids), target, labels=path).y.tolist()

    return join


@pytest.mark.parametrize(
    "content",
    [
        RENUMBERED.to_csv(),
        RENUMBERED.to_csv(sep=" ", index_label=False),
        RENUMBERED.set_axis(RNG.permutation(SAMPLE_COUNT)).to_csv(),
        RENUMBERED.assign(age=SAMPLE_INDICES % 60)[["age", "animal", "ill"]].to_csv(index=False),
        RENUMBERED.rename(columns={"animal": "sample"}).to_csv(index_label="No"),
        RENUMBERED.rename(columns={"animal": "IID"}).to_csv(index_label="ID"),
        SHUFFLED.sort_index().rename(columns={"animal": "animal_id"}).to_csv(index=False),
    ],
    ids=["write.csv", "write.table", "sorted rows", "ages", "counter", "IID", "sorted ids"],
)
def test_row_numbers_are_not_ids(join, content):
    assert join(content) == IS_CASE.tolist()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (RENUMBERED[["ill"]].to_csv(), "may be a row counter"),
        (RENUMBERED[["ill"]].drop([5, 9]).to_csv(index_label="X"), "may be a row counter"),
        (RENUMBERED.assign(animal="q").to_csv(), "may be a row counter"),
        (RENUMBERED.to_csv(index_label="ID"), "'animal' as .* or 'ID' as .* disagree"),
        (RENUMBERED.to_csv(index_label="tag"), "'animal' as .* or 'tag' as .* disagree"),
        (SHUFFLED.assign(rank=SAMPLE_INDICES[::-1]).to_csv(index=False), "disagree"),
        (SHUFFLED[["ill"]].to_csv(index=False), "other columns"),
    ],
    ids=["row names", "filtered", "other ids", "ID", "sorted ids", "ranks", "no ids"],
)
def test_rejects_ambiguous_ids(join, content, cause):
    with pytest.raises(ValueError, match=cause):
        join(content)


def test_does_not_match_relative_by_family_id(write, labels):
    path = labels("FamID,ID,ill\nf0,2,1", "f{0},1,{1}", range(1, SAMPLE_COUNT))
    assert read_table(write(ids="f{0} 1"), "ill", labels=path).y.tolist() == IS_CASE[1:].tolist()


def test_joins_parquet_labels_with_index(join):
    pytest.importorskip("pyarrow")
    named = SHUFFLED.set_index("p" + SHUFFLED["animal"].astype(str).rename(None))[["ill"]]
    counted = SHUFFLED.sort_index()[["ill"]].set_axis(pd.RangeIndex(SAMPLE_COUNT, name="IID"))
    for frame in SHUFFLED, SHUFFLED.set_index("animal"), SHUFFLED.assign(tags=[[1]] * SAMPLE_COUNT):
        assert join(frame.to_parquet()) == IS_CASE.tolist()
    assert join(counted.to_parquet()) == join(named.to_parquet(), "f p{0}") == IS_CASE.tolist()


@pytest.mark.parametrize("code", ["-9.00", "-9e0", "-09", "na", "NAN", "NONE"])
@pytest.mark.parametrize(
    "values", [IS_CASE + 1, np.arange(SAMPLE_COUNT) / 8], ids=["cases", "numbers"]
)
def test_masks_missing_phenotype_tokens(write, labels, code, values):
    texts = [code] * 7 + values[7:].tolist()
    rows = "\n".join(f"f{i} p{i} {text}" for i, text in enumerate(texts))
    path, pheno = write(phenotypes=texts), labels(f"FID IID ill\n{rows}", "", [])
    for table in read_table(path), read_table(path, "ill", labels=pheno):
        assert table.y.tolist() == values[7:].tolist()
    assert code == "NAN" or any(repr(code) in note for note in table.notes)


def test_reads_non_numeric_phenotypes(write):
    assert read_table(write(phenotypes=["x", *IS_CASE[1:] + 1])).y.tolist() == [*IS_CASE[1:] + 1]
    path = write(phenotypes=np.resize(["Na", "K", "NONE", "-9.0"], SAMPLE_COUNT))
    assert set(read_table(path).y) == {"Na", "K"}
    assert set(read_table(path, na_values=["-9"]).y) == {"Na", "K", "NONE"}


def test_masks_missing_covariate(write, labels):
    path, table = write(), labels("IID ill age\np0 1 -9.00", "p{0} {1} {1}", range(1, SAMPLE_COUNT))
    X = read_table(path, "ill", labels=table, include=["age"]).X
    np.testing.assert_array_equal(X[:, -1], [np.nan, *IS_CASE[1:]])


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("FID IID ill", "f{0}\tp{0}\t{1}"),
        ("FID\tIID\till", "f{0} p{0}  {1}"),
        ("FID IID\till", " f{0} p{0}\t{1} "),
        ("#IID\t\till", "p{0}\t {1}"),
        ("", "f{0} p{0}\t{1}"),
    ],
)
def test_reads_labels_with_mixed_whitespace(write, labels, header, row):
    for target in {"ill" if header else None, None}:
        table = read_table(write(), target, labels=labels(header, row))
        assert table.y.tolist() == IS_CASE.tolist()


def test_tab_separated_cells_keep_spaces(write, labels):
    path = labels("FID\tIID\tsite\tage\till", "f{0}\tp{0}\tNew York\t\t{1}")
    table = read_table(write(), "ill", labels=path, include=["site"])
    assert (table.y.tolist(), set(table.X[:, -1])) == (IS_CASE.tolist(), {"New York"})


def test_notes_default_target(write, labels):
    path, covariates = write(), labels("FID IID smoker", "f{0} p{0} {2}")
    table = read_table(path, labels=covariates, na_values=["-9"])
    assert table.y.name == pickle.loads(pickle.dumps(table.y[5:])).name == "smoker"
    assert any(note.startswith("The target is 'smoker'") for note in table.notes)
    assert type(table.y.max()) is np.int64
    for table in read_table(path), read_table(path, labels=covariates, include=["smoker"]):
        assert (table.y.name, table.y.tolist()) == ("phenotype", [*IS_CASE + 1])
        assert f"The target is the phenotype in {path.with_suffix('.fam')}." in table.notes
    assert table.X[:, -1].tolist() == [*SAMPLE_INDICES % 3]
