"""The fast paths for long columns and large files, compared with reference implementations."""

from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest

import juntas
from juntas._data.encoding import Encoder
from juntas._data.levels import DistinctValues, Levels
from juntas._data.table import as_table
from juntas.files import read_table

ROWS = 1500


def long_columns():
    rng = np.random.default_rng(0)
    small, real = rng.integers(5, size=ROWS), rng.normal(size=ROWS)
    gaps = rng.random(ROWS) < 0.1
    return {
        "bool": small > 2,
        "int8 at both ends": rng.choice([-128, 0, 127], ROWS).astype(np.int8),
        "uint64 at the top": small.astype(np.uint64) + np.uint64(2**64 - 5),
        "int64 at the bottom": small + np.iinfo(np.int64).min,
        "far apart": small * 10**12,
        "many whole numbers": rng.integers(-300, 300, ROWS),
        "whole floats with gaps": np.where(gaps, np.nan, small),
        "signs": np.where(gaps, -1.0, 1.0),
        "shifted with gaps": np.where(gaps, np.nan, small + 1000).astype(np.float32),
        "a late fraction": np.r_[small[1:], 0.5],
        "a tiny fraction": np.r_[small[1:] - 2, 1e-30],
        "a late 256": np.r_[small[1:], 256.0],
        "a late infinity": np.r_[small[1:], np.inf],
        "no values": np.full(ROWS, np.nan),
        "reals": real,
        "reals with gaps and ties": np.where(gaps, np.nan, real.round(2)).astype(np.float32),
        "dates": np.where(gaps, np.datetime64("NaT", "D"), small.astype("datetime64[D]")),
    }


COLUMNS = long_columns()


def disable_long_column_path():
    return patch("juntas._data.levels._LONG_COLUMN_ROWS", np.inf)


@pytest.mark.parametrize("name", COLUMNS)
def test_a_long_column_has_the_levels_that_sorting_gives(name):
    def compute_encodings():
        column = COLUMNS[name]
        distinct = DistinctValues.from_column(column)
        encodings = [
            distinct.values,
            distinct.count_values(),
            distinct.missing_count,
            distinct.index,
        ]
        some = DistinctValues.from_column(column[:7])
        kinds = [Levels.from_values(some), Levels.from_common_values(distinct, 3)]
        if len(distinct.values) > 1:
            kinds.append(Levels.from_quantiles(distinct, 4))
        for levels in kinds:
            encodings += [levels.encode(column), levels.encode_distinct(distinct)]
        return [*encodings, str(distinct.values.dtype)]

    with disable_long_column_path():
        expected = compute_encodings()
    np.testing.assert_equal(compute_encodings(), expected)


@pytest.mark.parametrize("layout", [np.ascontiguousarray, np.asfortranarray, lambda X: X[::-1]])
@pytest.mark.parametrize("name", COLUMNS)
def test_a_block_divides_its_rows_as_its_columns_do(name, layout):
    column = COLUMNS[name]
    X = layout(np.column_stack([column, np.zeros_like(column), column[::-1]]))
    encoder = Encoder(as_table(X), 32, 4, None, None)
    with patch("juntas._data.encoding._TILE_CELLS", 1000):
        codes, fits = encoder._encode_block(X)
    for position in np.flatnonzero(fits):
        levels, expected = encoder.fit_column(position)
        own = codes[:, position]
        np.testing.assert_array_equal(np.unique(own, return_inverse=True)[1], expected)
        np.testing.assert_array_equal(own == 255, expected == levels.missing_level)


@pytest.mark.parametrize("weights", [None, np.arange(ROWS) % 3])
def test_a_long_numeric_target_is_searched_as_a_short_one(weights):
    X = np.column_stack([COLUMNS["signs"], COLUMNS["reals with gaps and ties"], COLUMNS["bool"]])

    def run_search():
        return juntas.search(X, COLUMNS["reals"] ** 3, 2, sample_weight=weights).to_frame()

    with disable_long_column_path():
        expected = run_search()
    pd.testing.assert_frame_equal(run_search(), expected, check_exact=True)


def read_table_or_error(path, **options):
    try:
        table = read_table(path, "y", **options)
    except ValueError as error:
        return str(error)
    return table.X.to_csv(), [repr(value) for value in table.y], table.notes


@pytest.mark.parametrize("options", [{}, {"na_values": ["-9"]}, {"na_values": ["-"]}])
@pytest.mark.parametrize(
    "last",
    [
        *("1,2,0.25", "1,2,", "1,2,NA", "1,2, NA ", "1,2,nan", "1,2,-9.0", "1,2,inf", "1,2,y"),
        *("1,2,12345678901234567", '1,2,"1,5"', "1,2,7 ", "total,sum,0.5", ",,0.5", ",,"),
    ],
)
def test_a_target_of_fractions_reads_as_its_text_does(tmp_path, last, options):
    rows = [f"{i % 2},{i % 3},{value!r}" for i, value in enumerate(COLUMNS["reals"].tolist())]
    path = tmp_path / "table.csv"
    path.write_text("\n".join(["a,b,y", *rows, last]))
    with patch("juntas.files.tables.delimited._find_float_columns", return_value=set()):
        expected = read_table_or_error(path, **options)
    assert read_table_or_error(path, **options) == expected


@pytest.mark.parametrize("odd", ["AG", " AG ", "NA", "A,G", "A\nG", "07", 'A""G'])
def test_wide_quoted_text_reads_as_it_does_column_by_column(tmp_path, odd):
    rows = [[*(f"rs{i}" for i in range(120)), "y"]]
    rows += [[*(["AA", "GG"][i % 2],) * 120, "ab"[i % 2]] for i in range(30)]
    rows[15][60] = odd
    path = tmp_path / "table.csv"
    path.write_text("".join(",".join(f'"{cell}"' for cell in row) + "\n" for row in rows))
    with patch("juntas.files.tables.delimited._find_clean_columns", return_value=range(0)):
        expected = read_table_or_error(path)
    assert read_table_or_error(path) == expected
