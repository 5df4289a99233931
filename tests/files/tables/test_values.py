"""Cells are parsed as numbers, dates, strings or missing values."""

import numpy as np
import pandas as pd
import pytest
from clean_table import join_lines, make_table


def test_normalizes_numbers_in_text_column(read):
    column = read("a,class\n1,x\n1.0,y\nmany,x\n").X["a"]
    assert column.tolist() == ["1", "1", "many"]


def test_na_values_replaces_default_tokens(read):
    column = read("country,class\nNA,x\n-,y\n", na_values=["-"]).X["country"]
    assert column.iloc[0] == "NA"
    assert pd.isna(column.iloc[1])


def test_categorical_column_allows_mixed_types(read):
    assert read(make_table(*range(40), "X"), categorical=["size"]).X["size"].nunique() == 41


@pytest.mark.parametrize(
    "style", ["%Y-%m-%d", "%Y/%m/%d %H:%M", "%d.%m.%Y", "%m/%d/%y", "%d-%b-%Y", "%B %d, %Y"]
)
def test_parses_date_formats(read, style):
    dates = pd.date_range("2020-01-01", periods=40).repeat(2)
    assert read(make_table(*dates.strftime(style))).X["size"].tolist() == dates.tolist()


def test_categorical_column_keeps_literal_strings(read):
    table = read("a,class\n01,250.1\n1,250.10\n", categorical=["a", "class"])
    assert (table.X["a"].tolist(), table.y.tolist()) == (["01", "1"], ["250.1", "250.10"])


@pytest.mark.parametrize("marks", [",.", ".,", "\xa0,", "'."])
def test_parses_thousands_separators(read, marks):
    sizes = [i * 91.25 for i in range(40)] + [2998, 1234567]
    cells = (f"{size:,}".translate(str.maketrans(",.", marks)) for size in sizes)
    assert read(make_table(*cells)).X["size"].tolist() == sizes


@pytest.mark.parametrize(
    ("cell", "value"), [("AG", "AG"), ("AG ", "AG"), ("1.0", "1"), ("YES", "Yes")]
)
@pytest.mark.parametrize("position", [0, 49, 50, 99, 100, 101, 149])
def test_normalizes_every_column_of_wide_table(read, position, cell, value):
    rows = [["AA"] * 150 + ["x"] for _ in range(3)]
    rows[1][position], rows[2][position] = value, cell
    header = [f"rs{i}" for i in range(150)] + ["class"]
    X = read(join_lines(*map(",".join, [header, *rows]))).X
    assert X.iloc[:, position].tolist() == ["AA", value, value]


@pytest.mark.parametrize("code", ["NN", "--", "./."])
def test_finds_missing_tokens_in_wide_table(read, code):
    rows = [[call] * 150 + ["x"] for call in ("AA", "AG", "NA", "AA")]
    rows[3][75] = code
    X = read(join_lines(*map(",".join, [[f"rs{i}" for i in range(150)] + ["class"], *rows]))).X
    assert X.isna().sum().tolist() == [1] * 75 + [2] + [1] * 74


@pytest.mark.parametrize(
    ("values", "code"),
    [
        ("A H B", "-"),
        ("AA AG GG", "NN"),
        ("AA", "NN"),
        ("PP PQ QQ", "-"),
        ("PP PQ QQ", "NN"),
        ("PP", "-"),
        ("L S", "-"),
        ("lm ll", "--"),
        ("B6 F1 D2", "-"),
        ("red green", "-"),
        ("A R G", "N"),
        ("A/A A/G", "-/-"),
        ("AA AB BB", "NoCall"),
        ("AA AG", "00"),
        ("0/0 0/1", "./."),
        ("0 1 2", "-"),
        ("0,5 1,5", "null"),
        ("1kg 2kg", "null"),
        ("1 2 3 4 5 6 7 8 9 10 11", "None"),
        ("2020-01-01 2020-01-02", "0000-00-00"),
        ("yes no", "null"),
        ("red green", "\\N"),
        ("red green", "#VALUE!"),
    ],
)
def test_masks_and_notes_missing_token(read, values, code):
    content = make_table(*[*values.split(), code] * 4)
    table = read(content)
    assert table.X["size"].isna().tolist() == ([False] * len(values.split()) + [True]) * 4
    assert table.notes == [f"Took '{code}' as a missing value, first in column 'size'."]
    assert len(read(content, "size").y) == 4 * len(values.split())
    assert read(content, na_values=["NA"]).X["size"].notna().all()


@pytest.mark.parametrize(
    "values",
    [
        *("+ -", "+ ++ -", "1+ 2+ -", "x -", "A -", "Y N", "A K N W", "MM MN NN", "A/A A/- -/-"),
        *("present null", "none mild severe", "0/0 0/1 1/1", "0/0 0/1", "A B AB 0"),
        *("AA Aa aa", "AA aa BB", "A a B b", "AB Ab aB ab x", "AaBb aabb x", "Wx wx"),
        *("Sh/Sh sh/sh x", "1A 1B 2A", "1A 2A", "None 1 2", "02:01 03:01"),
    ],
)
def test_keeps_values_that_resemble_missing_tokens(read, values):
    table = read(make_table(*values.split() * 4))
    assert (table.X["size"].tolist(), table.notes) == (values.split() * 4, [])


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ("yes Yes Yes NO no", "Yes Yes Yes NO NO"),
        ("Yes yes", "Yes Yes"),
        ("M m F f", "M M F F"),
        ("WT wt KO", "WT WT KO"),
        ("Site1 site1 Site2", "Site1 Site1 Site2"),
    ],
)
def test_merges_case_variants(read, values, expected):
    content = make_table(*values.split())
    assert read(content).X["size"].tolist() == read(content, "size").y.tolist() == expected.split()
    assert read(content, categorical=["size"]).X["size"].tolist() == values.split()


def test_reads_r_qtl_cross(read):
    table = read(
        join_lines("class,m1,m2", ",1,2", ",0,7.5", *["0,A,H", "1,-,B", "-,H,A", "1,B,-"] * 9)
    )
    assert (table.y.tolist(), table.X.isna().sum().tolist()) == ([0, 1, 1] * 9, [9, 9])


@pytest.mark.parametrize("style", ["{} kg", "{}kg", "{} °C", "${}", "{} mg/m2", "{} per year"])
def test_parses_numbers_with_common_unit(read, style):
    sizes = [i * 1.5 for i in range(40)]
    assert read(make_table(*map(style.format, sizes))).X["size"].tolist() == sizes


@pytest.mark.parametrize("rows", [12, 90])
@pytest.mark.parametrize(
    "day", ["", "%Y-%m-%d ", "%Y/%m/%d ", "%d/%m/%Y ", "%m/%d/%y ", "%d %b %Y "]
)
@pytest.mark.parametrize("clock", ["%H:%M", "%H:%M:%S", "%I:%M %p"])
def test_parses_time_formats(read, rows, day, clock):
    times = pd.date_range("2020-01-25", periods=rows, freq="15min")
    expected = times if day else np.arange(rows) / 4
    assert read(make_table(*times.strftime(day + clock))).X["size"].tolist() == expected.tolist()


def test_parses_iso_timestamps(read):
    times = pd.date_range("2020-01-25", periods=40, freq="h")
    assert read(make_table(*times.strftime("%Y-%m-%dT%H:%M:%SZ"))).X["size"].tolist() == [*times]


@pytest.mark.parametrize(
    ("early", "late", "expected"),
    [
        ("01", "x", ["01", "x"]),
        ("1", "0.5", [1, 0.5]),
        ("", "x", [None, "x"]),
        ("True", "1", ["True", "1"]),
        ("1", "12345678901234567891", [1, 12345678901234567891]),
        ("", "9007199254740993", [None, 9007199254740993]),
    ],
)
def test_reparses_column_with_mixed_chunk_types(read, early, late, expected):
    """pandas parses a table of this width 1,024 rows at a time."""
    rows = [f"{i % 2},{early if i < 1024 else late}" + ",0" * 598 for i in range(1030)]
    column = read(join_lines("class,a," + ",".join(f"c{i}" for i in range(598)), *rows)).X["a"]
    assert [None if pd.isna(cell) else cell for cell in column.iloc[[0, -1]].tolist()] == expected
    rows[1024] += ",7"
    with pytest.raises(ValueError, match="line 1026"):
        read(join_lines("class,a," + ",".join(f"c{i}" for i in range(598)), *rows))


def test_preserves_large_integers_after_missing_values(read):
    rows = (f"{i % 2},{'' if i < 250 else 2**53 + i},{i % 3}" for i in range(300))
    assert read(join_lines("class,a,b", *rows)).X["a"].iloc[-1] == 2**53 + 299
