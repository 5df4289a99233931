"""A cross in R/qtl's format has loci and ordered genotypes, and all its traits can be read."""

import io

import numpy as np
import pandas as pd
import pytest

import juntas
from juntas.files import read_table, read_tables

RNG = np.random.default_rng(0)
CALLS = RNG.binomial(2, 0.5, (300, 4))
WEIGHT = (CALLS[:, 0] * CALLS[:, 2] + RNG.normal(size=300)).round(3)
LENGTH = RNG.normal(size=300).round(3)


def write_cross(path, letters="AHB"):
    lines = ["id,weight,length,sex,a,b,c,d", ",,,,1,1,2,X", ",,,,0,12.5,3,40"]
    for row, calls in enumerate(CALLS):
        cells = [f"m{row}", WEIGHT[row], LENGTH[row], "FM"[row % 2], *(letters[c] for c in calls)]
        lines.append(",".join(map(str, cells)))
    lines[-1] = lines[-1][:-1] + "-"
    path.write_text("\n".join(lines) + "\n")
    return path


def test_map_gives_loci_and_regions(tmp_path):
    path = write_cross(tmp_path / "cross.csv")
    table = read_table(path, "weight", drop=["id", "sex"])
    markers = [("1", 0), ("1", 12_500_000), ("2", 3_000_000), ("X", 40_000_000)]
    assert table.loci == [(None, None), *markers]
    table = read_table(path, "weight", regions=["1:10mb-20mb", "X"])
    assert (list(table.X), table.loci) == (["b", "d"], markers[1::2])


@pytest.mark.parametrize("letters", ["AHB", "ahb", "BHD", "BHS"])
def test_letters_have_product_test_of_counts(tmp_path, letters):
    table = read_table(write_cross(tmp_path / "cross.csv", letters), "weight", columns=[*"abcd"])
    counts = np.where(table.X.isna(), np.nan, CALLS)
    actual, expected = (juntas.interactions(X, WEIGHT).to_frame() for X in (table.X, counts))
    pd.testing.assert_series_equal(actual["effect"], expected["effect"])
    assert actual["effect"].iloc[0] == pytest.approx(1, abs=0.2)


def test_all_targets_of_cross_are_its_traits(tmp_path):
    tables = list(read_tables(write_cross(tmp_path / "cross.csv"), [], all_targets=True))
    assert [(table.target, table.target_count) for table in tables] == [
        ("weight", 2),
        ("length", 2),
    ]
    np.testing.assert_array_equal([table.y for table in tables], [WEIGHT, LENGTH])


def test_all_targets_are_unused_labels(tmp_path):
    (calls := tmp_path / "calls.csv").write_text("id,a\nx,0\ny,1\nz,2\n")
    (labels := tmp_path / "y.csv").write_text("id,p,age,q,note\nx,1,5,3,u\ny,2,6,4,v\nz,1,7,3,u\n")
    options = {"adjust_for": ["age"], "drop": ["note"], "all_targets": True}
    assert [table.target for table in read_tables(calls, [], labels=labels, **options)] == [
        "p",
        "q",
    ]
    with pytest.raises(ValueError, match="no traits"):
        read_tables(calls, [], all_targets=True)


def test_command_tests_all_traits_with_loci(tmp_path, cli):
    path = write_cross(tmp_path / "cross.csv")
    code, out, err = cli("interactions", path, "--all-targets", "--top", 1, "--format", "csv")
    assert code == 0, err
    frame = pd.read_csv(io.StringIO(out))
    assert frame["target"].tolist() == ["weight", "length"]
    assert frame.loc[0, ["column_1", "position_2", "test"]].tolist() == ["a", 3_000_000, "product"]
    options = "--target", "weight", "--chr", 1, "-k", 2, "--min-distance"
    assert cli("search", path, *options, "12mb")[0] == 0
    assert cli("search", path, *options, "13mb")[0] != 0
