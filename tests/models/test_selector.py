"""The selector transforms whatever it can fit."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn

import juntas

BITS = np.random.default_rng(0).integers(2, size=(200, 5))
FRAME = pd.DataFrame(
    {
        "site": pd.Categorical(np.array(["north", "south"])[BITS[:, 0]]),
        "smokes": BITS[:, 1] == 1,
        "seen": np.datetime64("2020-01-01", "ns") + BITS[:, 2] * np.timedelta64(1, "D"),
        "dose": BITS[:, 3] / 2,
        "visits": pd.array([1 if bit else None for bit in BITS[:, 4]], "Int64"),
    }
).set_axis(np.arange(200)[::-1])


def fit_selector(X, columns):
    return juntas.JuntaSelector(len(columns)).fit(X, BITS[:, columns].sum(axis=1) % 2)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_a_frame_of_mixed_types(library):
    X = FRAME if library == "pandas" else pl.from_pandas(FRAME)
    selector = fit_selector(X, [0, 1, 2])
    assert selector.transform(X).tolist() == FRAME.iloc[:, :3].to_numpy().tolist()
    with sklearn.config_context(transform_output=library):
        assert selector.transform(X).equals(X[["site", "smokes", "seen"]])
    for output in "pandas", "polars":
        frame = selector.set_output(transform=output).transform(X)
        assert type(frame).__module__.startswith(output)
        assert list(frame["site"]) == list(FRAME["site"])
    with pytest.raises(ValueError, match="feature names"):
        selector.transform(X[list(X.columns)[::-1]])


def test_chosen_numbers_stay_numbers():
    kept = fit_selector(FRAME, [3, 4]).transform(FRAME)
    assert kept.dtype == float
    np.testing.assert_array_equal(kept, np.c_[BITS[:, 3] / 2, np.where(BITS[:, 4], 1, np.nan)])


def test_no_column_is_chosen():
    selector = juntas.JuntaSelector().fit(FRAME, np.arange(200) % 2)
    with pytest.warns(UserWarning, match="No features were selected"):
        assert selector.transform(FRAME).shape == (200, 0)
