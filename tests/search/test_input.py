"""The encoding of input columns and targets, and the errors for invalid input."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import juntas

rng = np.random.default_rng(0)
X = rng.integers(3, size=(200, 20))
y = (X[:, 3] + X[:, 17] + (rng.random(200) < 0.1)) % 3
NAMES = [f"x{i}" for i in range(20)]
TEXT = np.array(["AA", "Aa", "aa"])[X]
WITH_MISSING = np.where(X == 2, np.nan, X)


def are_equal(a, b):
    return a.subsets == b.subsets and a.scores.tolist() == b.scores.tolist()


def count_level_rows(column, **options):
    """The number of rows at each level of one column."""
    rows = len(column)
    table = pd.DataFrame({"c": column})
    model = juntas.JuntaClassifier(k=1, **options).fit(table, np.arange(rows) % 2)
    return np.bincount(model._levels[0].encode(np.asarray(table["c"]))).tolist()


FORMS = {
    "int8 around zero": (X - 1).astype(np.int8),
    "int8 extremes": np.array([-128, 0, 127], np.int8)[X],
    "across a byte's end": X + 255,
    "256 apart": X * 256,
    "huge": X + 2**62,
    "huge unsigned": X.astype(np.uint64) + np.uint64(2**63),
    "big-endian": X.astype(">i4"),
    "float16": X.astype(np.float16),
    "float32": X.astype(np.float32),
    "fractions": X / 7,
    "infinities": np.array([-np.inf, 0, np.inf])[X],
    "NaN": WITH_MISSING,
    "masked": np.ma.masked_equal(X, 2),
    "column-major": np.asfortranarray(X.astype(np.int8)),
    "strided": np.repeat(X.astype(np.int8), 2, axis=1)[:, ::2],
    "text": TEXT,
    "bytes": TEXT.astype("S"),
    "dates": np.datetime64("2020-01-01") + X.astype("timedelta64[D]"),
    "lists": X.tolist(),
    "mixed lists": np.array([None, "a", 1.5], object)[X].tolist(),
    "csr": sparse.csr_matrix(X),
    "coo array": sparse.coo_array(X),
    "pandas": pd.DataFrame(X, columns=NAMES),
    "pandas nullable": pd.DataFrame(WITH_MISSING, columns=NAMES).astype("Int8"),
    "pandas nullable huge": pd.DataFrame(WITH_MISSING, columns=NAMES).astype("Int64") + 2**60,
    "pandas nullable bool": pd.DataFrame(WITH_MISSING, columns=NAMES).astype("boolean"),
    "pandas text": pd.DataFrame(TEXT, columns=NAMES).replace("aa", None),
    "pandas categories": pd.DataFrame(TEXT, columns=NAMES).astype("category"),
    "pandas mixed": pd.DataFrame(X, columns=NAMES).astype({"x1": float, "x3": str, "x4": "int8"}),
    "polars": pl.DataFrame(X, schema=NAMES),
    "polars nulls": pl.DataFrame(WITH_MISSING, schema=NAMES).fill_nan(None).cast(pl.Int64) + 2**60,
    "polars categories": pl.DataFrame(TEXT, schema=NAMES).cast(pl.Categorical),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_table_gives_one_answer(form):
    result = juntas.search(FORMS[form], y, k=2, top=200)
    assert are_equal(result, juntas.search(X, y, k=2, top=200))
    assert result.names[0] == ("x3", "x17")
    predictions = juntas.JuntaClassifier(k=2).fit(FORMS[form], y).predict(FORMS[form])
    np.testing.assert_array_equal(predictions, (X[:, 3] + X[:, 17]) % 3)


@pytest.mark.parametrize(
    "labels",
    [y - 1, y * 1.0, y[:, None], ["abc"[i] for i in y], pd.Categorical(y / 2), pl.Series(y)],
)
def test_every_form_of_a_target_gives_one_answer(labels):
    assert are_equal(juntas.search(X, labels, k=2), juntas.search(X, y, k=2))


def test_two_values_of_any_kind_are_classes():
    expected = juntas.search(X > 0, y > 0, k=2)
    assert are_equal(
        juntas.search(np.where(X > 0, 1, -1), np.where(y > 0, 0.5, 0.25), k=2), expected
    )


def test_columns_are_packed_in_chunks(monkeypatch):
    table = pd.DataFrame(X).assign(id=np.arange(200), size=rng.random(200))
    table = table[[0, 1, "id", *range(2, 20), "size"]]
    expected = juntas.search(table, y, k=2, top=500)
    monkeypatch.setattr("juntas._data.encoding._CHUNK_CELLS", 1)
    assert are_equal(juntas.search(table, y, k=2, top=500), expected)
    assert expected.names[0] == (3, 17)
    assert expected.subsets[0] == (4, 18)


def test_numbers_are_binned_at_quantiles_past_max_levels():
    assert count_level_rows(np.arange(64) // 2) == [2] * 32
    assert count_level_rows(np.arange(66) // 2, n_bins=3) == [22, 22, 22]
    assert count_level_rows(np.r_[rng.normal(size=100), [np.nan] * 7]) == [25, 25, 25, 25, 7]
    assert count_level_rows(np.arange(20) // 2, max_levels=9, n_bins=2) == [10, 10]


def test_a_value_that_fills_the_majority_of_rows_gets_its_own_bin():
    assert count_level_rows(np.r_[-rng.random(40), np.zeros(920), rng.random(40)]) == [40, 920, 40]
    assert count_level_rows(np.r_[-rng.random(50), np.zeros(950)]) == [50, 950]


def test_text_keeps_its_frequent_levels():
    column = list("aaaabbbccdeffffff")
    assert count_level_rows(column, max_levels=4) == [4, 3, 6, 4]
    assert count_level_rows([*column, None], max_levels=5) == [4, 3, 2, 6, 2, 1]


def test_types_can_be_overridden():
    column = np.repeat([10, 20, 30, 40, 50, 60], [1, 2, 3, 4, 5, 5])
    assert count_level_rows(column, numeric="c", n_bins=2) == [10, 10]
    assert count_level_rows(column, max_levels=3, categorical=[0]) == [5, 5, 10]
    result = juntas.search(X.astype(str), y, k=1, numeric=[5], n_bins=2)
    assert result.binned == ("x5",)


@pytest.mark.parametrize("rows", [10, 32, 200])
@pytest.mark.parametrize(
    "make", [np.arange, lambda n: rng.permutation(n) + 1.0, lambda n: [f"p{i}" for i in range(n)]]
)
def test_an_identifier_is_dropped_and_named(rows, make):
    table = pd.DataFrame({"id": make(rows), "a": X[:rows, 0], "b": X[:rows, 1]})
    result = juntas.search(table, np.arange(rows) < rows // 2, k=1, criterion="error")
    assert sorted(result.subsets) == [(1,), (2,)]
    assert result.identifiers == ("id",)
    assert "Left out as identifiers: id." in str(result)


def test_what_is_no_identifier():
    assert not juntas.search(np.arange(9)[:, None], y[:9], k=1).identifiers
    assert not juntas.search(np.arange(200)[:, None] ** 2, y, k=1).identifiers
    assert not juntas.search(np.arange(200)[:, None], y, k=1, numeric=0).identifiers


@pytest.mark.parametrize("name", ["day", "Week", "day_number", "fiscalYear", "dayofyear", "t"])
def test_a_time_index_is_not_an_identifier(name):
    table = pd.DataFrame({name: np.arange(200), "a": X[:, 0]})
    trend = 0.1 * np.arange(200) + np.random.default_rng(0).normal(size=200)
    assert juntas.search(table, trend, k=1).names[0] == (name,)
    for model in juntas.JuntaSumRegressor(n_jobs=1), juntas.LowDegreeRegressor(1, n_jobs=1):
        assert model.fit(table, trend).score(table, trend) > 0.95


@pytest.mark.parametrize("name", ["patient", "Unnamed: 0", "candidate", "timer_id", "birthday"])
def test_row_numbers_under_any_other_name_are_an_identifier(name):
    table = pd.DataFrame({name: np.arange(200), "a": X[:, 0]})
    assert juntas.search(table, np.arange(200) < 100, k=1).identifiers == (name,)


@pytest.mark.parametrize("pattern", ["%Y-%m-%d", "%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M"])
@pytest.mark.parametrize("day_count", [8, 1000])
@pytest.mark.parametrize(
    "model",
    [juntas.JuntaRegressor(k=1), juntas.JuntaSumRegressor(n_jobs=1), juntas.LowDegreeRegressor(1)],
    ids=repr,
)
def test_iso_strings_are_dates(model, day_count, pattern):
    random = np.random.default_rng(0)
    days = random.integers(day_count, size=400)
    dates = pd.DataFrame({"when": pd.Timestamp("2023-01-01") + pd.to_timedelta(days, "D")})
    dates.loc[:9, "when"] = pd.NaT
    strings = dates.assign(when=dates["when"].dt.strftime(pattern))
    trend = 10 * days / day_count + random.normal(size=400)
    expected = model.fit(dates, trend).predict(dates)
    model.fit(strings, trend)
    np.testing.assert_allclose(model.predict(strings), expected)
    np.testing.assert_allclose(model.predict(dates), expected)


def test_iso_strings_stay_labels_if_categorical_or_invalid():
    column = [f"2023-01-{1 + i % 30:02}" for i in range(90)]
    assert len(count_level_rows(column)) == 4
    assert len(count_level_rows(column, categorical="c")) == 30
    assert len(count_level_rows([*column, "2023-02-31"])) == 31


def test_include_takes_names_or_positions():
    by_name = juntas.search(FORMS["pandas"], y, k=3, include="x5")
    assert by_name.subsets[0] == (3, 5, 17)
    assert are_equal(by_name, juntas.search(X, y, k=3, include=np.array([5])))
    numbered = pd.DataFrame(X, columns=range(1, 21))
    assert are_equal(by_name, juntas.search(numbered, y, k=3, include=[6]))


WITH_ID = pd.DataFrame({"id": np.arange(200), "a": X[:, 0]})


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"k": 0}, "k=0 is out of range"),
        ({"k": 21}, "k=21 is out of range: it must be from 1 to 20"),
        ({"k": 10**30}, "out of range"),
        ({"k": 2.5}, "k must be an integer"),
        ({"X": np.zeros((200, 5000)), "k": 50}, "more than any machine"),
        ({"X": WITH_ID}, "without identifiers such as 'id'"),
        ({"X": WITH_ID, "k": 1, "include": "id"}, "'id', an identifier"),
        ({"y": y[1:]}, "200 rows but y has 199"),
        ({"X": X[:0], "y": y[:0]}, "no rows"),
        ({"X": [], "y": []}, "no rows"),
        ({"X": X[:, :0]}, "no columns"),
        ({"X": X[:, 0]}, "1-dimensional"),
        ({"X": [[1, 2], [1]], "y": [0, 1]}, "unequal lengths"),
        ({"X": X * 1j}, "column 'x0': Complex"),
        ({"y": y * 0}, "only one class"),
        ({"y": None}, "y is None"),
        ({"y": np.c_[y, y]}, "one label for each row"),
        ({"y": WITH_MISSING[:, 0]}, "missing labels"),
        ({"y": [None, *y[1:]]}, "missing labels .* first at position 0"),
        ({"y": np.arange(200) / 3, "criterion": "aic"}, "target is numeric"),
        ({"y": np.arange(200).astype(str)}, "identifier"),
        ({"criterion": "gini"}, "unknown criterion 'gini'; choose from auto, error"),
        ({"include": ["x33"]}, "unknown column 'x33'; did you mean 'x3'"),
        ({"include": [20]}, "column 20, but the positions run from 0 to 19"),
        ({"include": [True]}, "names or positions"),
        ({"include": [0, 1, 2]}, "more than k=2"),
        ({"X": pd.DataFrame(X[:, :2], columns=["a", "a"]), "include": "a"}, "several columns"),
        ({"y": TEXT[:, 0], "criterion": "squared_error"}, "must be numeric"),
        ({"y": y / 2, "class_weight": "balanced"}, "needs classes"),
        ({"class_weight": {7: 2}}, "class_weight names 7"),
        ({"class_weight": "even"}, "'balanced' or a dict"),
        ({"sample_weight": -y}, "not negative"),
        ({"sample_weight": y[1:]}, "200 rows but sample_weight"),
        ({"sample_weight": y * 0}, "zero for every row"),
        ({"sample_weight": y == 1}, "only one class"),
        ({"missing": "drop"}, "unknown missing 'drop'; choose from auto, level, omit"),
        ({"rank_by": "size"}, "unknown rank_by"),
        ({"n_permutations": -1}, "n_permutations=-1"),
        ({"n_permutations": 10**8}, "above the limit"),
        ({"n_permutations": 9, "k": "auto"}, "need a given k"),
        ({"k": "auto", "max_k": 0}, "max_k=0"),
        ({"top": 0}, "top=0"),
        ({"X": np.zeros((200, 5000)), "top": 10**7}, "above the limit"),
        ({"n_jobs": 0}, "n_jobs=0"),
        ({"max_levels": 256}, "max_levels=256"),
        ({"n_bins": 1}, "n_bins=1"),
        ({"numeric": [1], "categorical": [1]}, "both categorical and numeric"),
        ({"X": TEXT, "numeric": [1]}, "column 'x1': could not convert"),
    ],
)
def test_bad_input_names_its_cause(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        juntas.search(**{"X": X, "y": y, "k": 2, **arguments})
