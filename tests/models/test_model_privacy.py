"""By default, a model file or a pickle stores no rare values and no training rows."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import juntas

rng = np.random.default_rng(0)
X, SECRET = rng.integers(2, size=(600, 6)), rng.normal(size=600)


def make_addresses(patients, rows=600):
    return [f"p{i % patients}@example.org" for i in range(rows)]


@pytest.mark.parametrize(("patients", "rows"), [(599, 600), (400, 600), (200, 600), (29, 30)])
@pytest.mark.parametrize(
    "model",
    [juntas.LowDegreeClassifier(), juntas.FourierBasis(), juntas.JuntaClassifier(k=2)],
    ids=repr,
)
def test_repeated_addresses_are_not_stored(model, patients, rows, tmp_path):
    table = pd.DataFrame(
        {"email": make_addresses(patients, rows), "a": X[:rows, 0], "b": X[:rows, 1]}
    )
    model.fit(table, table.a).save(tmp_path / "model.json")
    assert b"@example" not in (tmp_path / "model.json").read_bytes() + pickle.dumps(model)


def make_towns():
    """Two large towns, and many of one person."""
    names = np.array([*["Leeds", "York"] * 200, *(f"hamlet{i}" for i in range(200))])
    return pd.DataFrame(
        {"town": names, "y": np.where(np.isin(names, ["Leeds", "York"]), names, "?!")}
    )


@pytest.mark.parametrize(
    "model", [juntas.LowDegreeClassifier(), juntas.JuntaClassifier()], ids=repr
)
def test_a_value_that_is_not_listed_takes_the_pooled_level(model, tmp_path):
    table = make_towns()
    model.fit(table[["town"]], table.y).save(tmp_path / "model.json")
    assert b"hamlet" not in (tmp_path / "model.json").read_bytes() + pickle.dumps(model)
    new = pd.DataFrame({"town": ["York", "hamlet7", "elsewhere"]})
    assert juntas.load(tmp_path / "model.json").predict(new).tolist() == ["York", "?!", "?!"]


@pytest.mark.parametrize("options", [[], ["--categorical", "town"]])
def test_the_command_line_stores_no_pooled_values(cli, tmp_path, options):
    make_towns().to_csv(path := tmp_path / "towns.csv", index=False)
    cli("fit", path, "--target", "y", "-o", tmp_path / "model.json", *options)
    assert "hamlet" not in (tmp_path / "model.json").read_text()
    _, out, err = cli("predict", tmp_path / "model.json", path)
    assert (out.split()[1:], err) == (make_towns().y.tolist(), "")


def test_a_pickle_holds_the_rows_only_if_asked():
    model = juntas.LowDegreeRegressor().fit(X, SECRET)
    assert SECRET.tobytes() not in pickle.dumps(model)
    bare = pickle.loads(pickle.dumps(model))
    assert (bare.predict(X) == model.predict(X)).all()
    assert repr(bare.spectrum()) == repr(model.spectrum())
    with pytest.raises(ValueError, match="pickle_rows=True"):
        bare.spectrum(X[0])
    whole = pickle.dumps(copy.copy(model).set_params(pickle_rows=True))
    assert SECRET.tobytes() in whole
    for twin in pickle.loads(whole), copy.copy(model), copy.deepcopy(model):
        assert repr(twin.spectrum(X[0])) == repr(model.spectrum(X[0]))


def test_a_failed_fit_leaves_no_rows_in_a_pickle():
    model = juntas.LowDegreeRegressor(solver="none")
    with pytest.raises(ValueError, match="unknown solver"):
        model.fit(X, SECRET)
    assert SECRET.tobytes() not in pickle.dumps(model)


def test_a_fit_that_predicts_from_its_rows_keeps_them_and_warns():
    wide = np.random.default_rng(1).integers(2, size=(20, 60))
    model = juntas.LowDegreeRegressor(3, alpha=1).fit(wide, SECRET[:20])
    copy.deepcopy(model)
    with pytest.warns(UserWarning, match="predicts from its training rows"):
        twin = pickle.loads(pickle.dumps(model))
    assert (twin.predict(wide) == model.predict(wide)).all()


def test_a_deep_copy_shares_only_the_executor():
    with ThreadPoolExecutor(1) as pool:
        model = juntas.JuntaClassifier(1, executor=pool).fit(X, X[:, 0])
    twin = copy.deepcopy(model)
    assert twin.executor is pool
    assert not np.shares_memory(twin.features_, model.features_)
