"""Saved models and pickles round-trip without loss."""

import copy
import dataclasses
import datetime as dt
import enum
import json
import pickle
import pickletools
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from pathlib import Path
from types import SimpleNamespace
from uuid import UUID

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import juntas
from juntas._io import fields
from juntas._saving.pickles import FORMAT, get_estimator_class
from saved_models import FIXTURES, LABEL, NEW, NUMBER, X, compute_outputs, fit_models

MODELS = fit_models()


@pytest.fixture
def reload_model(tmp_path):
    def reload(model, *arguments, **options):
        model.save(tmp_path / "model.json", *arguments, **options)
        json.loads((tmp_path / "model.json").read_text(), parse_constant=pytest.fail)
        return juntas.load(tmp_path / "model.json")

    return reload


def assert_same(a, b):
    """Equal in every attribute and type, so that a field missing from a schema shows."""
    assert type(a) is type(b)
    if isinstance(a, np.ndarray):
        assert a.dtype == b.dtype
        assert repr(a.tolist()) == repr(b.tolist())
    elif isinstance(a, list | tuple):
        for pair in zip(a, b, strict=True):
            assert_same(*pair)
    elif dataclasses.is_dataclass(a) or type(a).__module__.startswith("juntas"):
        assert vars(a).keys() == vars(b).keys() - {"metadata_"}
        for name, value in vars(a).items():
            assert_same(value, vars(b)[name])
    else:
        assert a == b


def test_a_new_process_gives_identical_output(tmp_path):
    for name, model in MODELS.items():
        model.save(tmp_path / name, training_rows=name == "kernel")
    script = (
        "import json, sys, juntas; from saved_models import NEW, compute_outputs; "
        "print(json.dumps([compute_outputs(juntas.load(path), NEW) for path in sys.argv[1:]]))"
    )
    command = [sys.executable, "-c", script, *(tmp_path / name for name in MODELS)]
    out = subprocess.check_output(command, cwd=Path(__file__).parents[1] / "support")
    assert json.loads(out) == [compute_outputs(model, NEW) for model in MODELS.values()]


@pytest.mark.parametrize("name", MODELS)
def test_no_attribute_is_lost(name, reload_model):
    model = MODELS[name]
    assert_same(model, reload_model(model, training_rows=True))
    assert_same(model, copy.copy(model))
    assert_same(model, copy.deepcopy(model))
    if "pickle_rows" in model.get_params():
        model = copy.copy(model).set_params(pickle_rows=True)
    assert_same(model, pickle.loads(pickle.dumps(model)))


@pytest.mark.parametrize(
    "path", sorted(FIXTURES.glob("v*/*.[jp]*")), ids=lambda path: f"{path.parent.name}-{path.name}"
)
def test_earlier_files_and_pickles_open(path):
    model = juntas.load(path) if path.suffix == ".json" else pickle.loads(path.read_bytes())
    expected = json.loads(path.with_name("expected.txt").read_text())
    if isinstance(model, juntas.SequenceSplitter):
        assert model.transform(["L13F"]).to_dict("list") == {"site_2": ["K"], "site_13": ["F"]}
        return
    outputs = compute_outputs(model, pd.DataFrame(expected["rows"]))
    if path.stem == "JuntaRegressor":
        del expected[path.stem]["rules"]  # they now merge cells; its table is still compared
    for key, values in expected[path.stem].items():
        assert outputs[key] == pytest.approx(values, abs=1e-9), key
    assert model.get_params().keys() == type(model)().get_params().keys()


def test_this_version_has_a_fixture_of_each_kind():
    for suffix in ("json", "pickle"):
        assert {path.stem for path in FIXTURES.glob(f"v{FORMAT.version}/*.{suffix}")} > {
            name for name in juntas.__all__ if getattr(get_estimator_class(name), "_schema", None)
        }


@pytest.mark.parametrize("name", MODELS)
def test_a_pickle_names_no_private_class(name):
    words = {
        text for _, text, _ in pickletools.genops(pickle.dumps(MODELS[name])) if type(text) is str
    }
    modules = {w for w in words if w.startswith(("juntas.", "pandas."))}
    assert modules == {"juntas._saving.pickles"}


DAYS = pd.date_range("2020-01-01", periods=3)
VALUES = {
    "bool": [True, False, True],
    "big": [2**70, 2**70 + 1, -1],
    "uint64": np.array([2**64 - 1, 2**64 - 2, 0], np.uint64),
    "float32": np.array([0.1, 0.2, 0.1], np.float32),
    "longdouble": np.array([1, 2, 1], np.longdouble) / 3,
    "text": ["é\n字", "1", "NaN"],
    "bytes": [b"\xff", b"a", b""],
    "dates": DAYS,
    "zoned": DAYS.tz_localize("UTC"),
    "spans": DAYS - DAYS[0],
    "months": pd.period_range("2020-01", periods=3, freq="M"),
    "intervals": pd.cut([1, 5, 9], 3),
    "tuples": [(1, "a"), (1, ("b", 2.5)), ()],
    "mixed": [1, "1", np.inf],
    "others": [dt.time(3), UUID(int=1), Decimal("1.5")],
    "mixed dates": [dt.date(2020, 1, 1), dt.timedelta(1), pd.Timestamp(1)],
}


@pytest.mark.parametrize("kind", VALUES)
@pytest.mark.parametrize("estimator", [juntas.JuntaClassifier, juntas.LowDegreeClassifier])
def test_labels_levels_and_names_keep_their_types(kind, estimator, reload_model):
    values = pd.Series(VALUES[kind], dtype=object if isinstance(VALUES[kind], list) else None)
    column = values.repeat(20).reset_index(drop=True)
    rows = pd.concat([column, pd.Series([np.inf, -np.inf] * 30)], axis=1)
    rows.columns = pd.Index([(value,) for value in values[:2]], dtype=object, tupleize_cols=False)
    labels = column.astype("category") if kind in ("dates", "zoned", "spans") else column
    model = estimator().fit(rows, labels)
    loaded = reload_model(model, training_rows=True)
    assert_same(model, loaded)
    assert_same(model.predict(rows), loaded.predict(rows))


def test_a_model_of_no_columns_and_one_with_weights(reload_model):
    noise = np.random.default_rng(5).random(len(X))
    empty = juntas.JuntaClassifier().fit(X, noise < 0.3)
    assert empty.k_ == 0
    assert compute_outputs(reload_model(empty), NEW) == compute_outputs(empty, NEW)
    weighed = juntas.JuntaClassifier(k=2, class_weight={"low": 0}, missing="omit")
    assert_same(weighed.fit(X, LABEL, noise), reload_model(weighed))


def test_metadata_parameters_and_output_round_trip(reload_model):
    metadata = {"target": "y", "split": {"$type": ("a", 1)}, "by": {1: np.inf}}
    model = juntas.JuntaSelector(k=2, include=X.columns[:1], numeric=range(2, 3))
    loaded = reload_model(model.set_output(transform="pandas").fit(X, LABEL), metadata)
    assert loaded.metadata_ == reload_model(loaded).metadata_ == metadata
    assert (loaded.include, loaded.numeric) == (["smoker"], [2])
    pd.testing.assert_frame_equal(loaded.transform(NEW), model.transform(NEW))
    assert reload_model(model).metadata_ == {}


@pytest.mark.parametrize("estimator", [juntas.LowDegreeRegressor, juntas.FourierBasis])
def test_a_file_holds_no_rows_unless_asked(estimator, tmp_path):
    sizes = []
    for copies, training_rows in [(1, False), (50, False), (50, True)]:
        model = estimator(1).fit(pd.concat([X] * copies), np.tile(NUMBER, copies))
        model.save(tmp_path / "model.json", training_rows=training_rows)
        sizes.append((tmp_path / "model.json").stat().st_size)
    assert sizes[1] < 1.2 * sizes[0] < sizes[2] / 5


def test_what_needs_the_rows_says_so(reload_model):
    model = MODELS["LowDegreeRegressor"]
    bare, whole = reload_model(model), reload_model(model, training_rows=True)
    assert (bare.monomials_, bare.min_eigenvalue_) == (model.monomials_, model.min_eigenvalue_)
    assert compute_outputs(reload_model(bare), NEW) == compute_outputs(model, NEW)
    assert repr(whole.spectrum(X[:1])) == repr(model.spectrum(X[:1]))
    with pytest.raises(ValueError, match="training_rows=True"):
        bare.spectrum(X[:1])
    with pytest.raises(ValueError, match="training_rows=True"):
        reload_model(MODELS["FourierBasis"]).extend([("smoker", "site")])
    with pytest.warns(UserWarning, match="the file holds them"):
        reload_model(MODELS["kernel"])


def test_where_a_fit_ran_is_not_saved(reload_model, tmp_path):
    with ThreadPoolExecutor(1) as pool:
        model = clone(juntas.JuntaClassifier(2, executor=pool, checkpoint=tmp_path / "progress"))
        assert model.fit(X, LABEL).executor is pool
    loaded, unpickled = reload_model(model), pickle.loads(pickle.dumps(model))
    assert loaded.executor is loaded.checkpoint is unpickled.executor is None
    assert (
        compute_outputs(loaded, NEW)
        == compute_outputs(unpickled, NEW)
        == compute_outputs(model, NEW)
    )


def test_a_fit_that_ran_out_of_time(reload_model):
    wide = np.random.default_rng(0).integers(2, size=(len(X), 3000))
    model = juntas.JuntaClassifier(k=5, max_time=0.01).fit(wide, LABEL)
    assert not model.result_.optimal
    assert_same(model, reload_model(model))


def test_a_file_from_before_a_field_was_added():
    schema = fields.Schema({"old": fields.BOOLEAN, "new": fields.integer().with_default(7)})
    assert schema.read_into(SimpleNamespace(), {"old": True}) == SimpleNamespace(old=True, new=7)


class Colour(enum.Enum):
    RED, BLUE = 1, 2


class Tagged(juntas.JuntaClassifier):
    def fit(self, X, y):
        self.tag_ = "mine"
        return super().fit(X, y)


def test_a_users_code_is_rejected_by_save_and_kept_by_pickle(tmp_path):
    colours = np.where(X["smoker"], Colour.RED, Colour.BLUE)
    for model, rows, why in [
        (juntas.BasisClassifier(np.sign).fit(X[["dose"]], LABEL), X[["dose"]], "your own code"),
        (Tagged(k=1).fit(X, LABEL), X, "your own code"),
        (juntas.JuntaClassifier(k=1).fit(X, colours), X, "is a Colour"),
    ]:
        with pytest.raises(ValueError, match=why):
            model.save(tmp_path / "model.json")
        twin = pickle.loads(pickle.dumps(model))
        assert (type(twin), vars(twin).keys()) == (type(model), vars(model).keys())
        assert (twin.predict(rows) == model.predict(rows)).all()
    overflowed = juntas.FourierBasis(1).fit(X)
    overflowed.components_[0, 0] = np.inf
    with pytest.raises(ValueError, match="the model cannot be saved: basis: coefficients"):
        overflowed.save(tmp_path / "model.json")
    with pytest.raises(NotFittedError):
        juntas.JuntaClassifier().save(tmp_path / "model.json")
    with pytest.raises(ValueError, match="the metadata cannot be saved"):
        MODELS["JuntaClassifier"].save(tmp_path / "model.json", {"f": print})
    assert list(tmp_path.iterdir()) == []
