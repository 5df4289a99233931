"""Workbooks and Parquet give the table that the same text gives."""

import io
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from clean_table import CLEAN, assert_equals_clean_table


def make_clean_frame():
    return pd.read_csv(io.StringIO(CLEAN), keep_default_na=False, na_values=[""])


def test_reads_parquet(read):
    pytest.importorskip("pyarrow")
    frame = make_clean_frame().astype({"gene": "category"}).set_axis([7, 3, 9, 4])
    assert_equals_clean_table(read(frame.to_parquet()))
    table = read(frame.assign(tags=[[1]] * 4).to_parquet())
    assert_equals_clean_table(table)
    assert "'tags'" in table.notes[0]
    with pytest.raises(ValueError, match="damaged"):
        read(frame.to_parquet()[:-20])


def test_reads_workbook(read):
    pytest.importorskip("python_calamine")
    with pd.ExcelWriter(data := io.BytesIO(), engine="openpyxl") as book:
        pd.DataFrame({"About": ["this study"]}).to_excel(book, sheet_name="Notes")
        make_clean_frame().to_excel(book, sheet_name="Data", startrow=2, startcol=1, index=False)
        make_clean_frame()[:2].to_excel(book, sheet_name="Pilot", index=False)
    assert_equals_clean_table(table := read(data.getvalue()))
    assert table.notes == ["Read the sheet 'Data', of 3.", "The header is on line 3."]
    assert len(read(data.getvalue(), sheet="pilot").y) == 2
    with pytest.raises(ValueError, match="choose from 'Notes', 'Data', 'Pilot'"):
        read(data.getvalue(), sheet="Main")
    with pytest.raises(ValueError, match="damaged"):
        read(data.getvalue()[:-99])


def test_floats_round_trip_through_text_and_parquet(read):
    pytest.importorskip("pyarrow")
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)), columns=["a", "class"])
    for content in frame.to_csv(), frame.to_csv(sep=";", decimal=","), frame.to_parquet():
        table = read(content)
        assert table.X["a"].tolist() == frame["a"].tolist()
        assert table.y.tolist() == frame["class"].tolist()


def make_workbook(*sheets, hidden=()):
    book = pytest.importorskip("openpyxl").Workbook()
    pytest.importorskip("python_calamine")
    for i, rows in enumerate(sheets):
        sheet = book.create_sheet(f"s{i}")
        sheet.sheet_state = "hidden" if i in hidden else "visible"
        for row in rows:
            sheet.append(row)
    book.save(data := io.BytesIO())
    return data.getvalue()


SHEET = [["a", "b", "class"], *([i, i % 3, i % 2] for i in range(20))]


@pytest.mark.parametrize(
    "first",
    [
        [["name", "meaning"], ["class", "ill"], ["a", "age"], ["b", "ward"]],
        [["name", "meaning"], ["a", "age"], ["class", "ill"]],
        [["a", "b", "class"], ["age", "ward", "ill"]],
        [["Outcome", "class"], ["Rows", 20]],
    ],
)
def test_skips_codebook_sheet(read, first):
    assert read(make_workbook(first, SHEET)).X["a"].tolist() == list(range(20))


def test_selects_first_visible_data_sheet(read):
    content = make_workbook(SHEET, SHEET[:6], SHEET, hidden=[0])
    assert (len(read(content).y), len(read(content, sheet="s0").y)) == (5, 20)
    with pytest.raises(ValueError, match="'s0' is hidden"):
        read(make_workbook(SHEET, hidden=[0]))


def test_handles_cell_errors_and_uncomputed_formulas(read):
    table = read(make_workbook([*SHEET, [20, "#DIV/0!", 1]]))
    assert table.X["b"].isna().sum() == 1
    assert "Took '#DIV/0!' as a missing value, first in column 'b'." in table.notes
    content = make_workbook([*SHEET, [20, "=A2+1", 1]])
    with pytest.raises(ValueError, match="line 22: the formula in column 'b' has never been"):
        read(content)
    assert len(read(content, drop=["b"]).y) == 21


def test_reads_durations_beyond_one_day_as_hours(read):
    hours = range(18, 1200, 30)
    rows = [[timedelta(hours=value), i % 2] for i, value in enumerate(hours)]
    assert read(make_workbook([["a", "class"], *rows])).X["a"].tolist() == list(hours)
