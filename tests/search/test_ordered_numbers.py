"""Numbers keep their order at any level count, and unseen labels cause a warning."""

import numpy as np
import pandas as pd
import pytest

import juntas
from juntas._data.encoding import Encoder
from juntas._data.table import as_table
from juntas._search.legacy import _Version1Encoder

SETTINGS = {
    "ages": np.arange(20, 50),
    "years": np.arange(2010, 2022),
    "doses": np.array([0, 10, 20, 40]),
    "fractions": np.array([0.1, 0.5, 1, 2.5, 5]),
    "counts": np.arange(13),
}
PREDICTORS = [
    juntas.JuntaClassifier(k=1),
    juntas.LowDegreeClassifier(),
    juntas.FourierClassifier(1),
]


def draw_sample(values, rows=600):
    rng = np.random.default_rng(0)
    return pd.DataFrame({"x": rng.choice(values, rows), "smokes": rng.choice(["yes", "no"], rows)})


def predict_at(*values):
    return pd.DataFrame({"x": values, "smokes": "no"})


@pytest.mark.parametrize("name", SETTINGS)
def test_a_new_number_takes_the_nearest_level(name):
    values = SETTINGS[name]
    X, (low, high) = draw_sample(values), values[-3:-1]
    model = juntas.JuntaClassifier().fit(X, X.x >= high)
    step = high - low
    new = predict_at(
        values[0] - 3, low + 0.3 * step, low + 0.7 * step, values[-1] + 1, np.inf, -np.inf
    )
    assert model.predict(new).tolist() == [False, False, True, True, True, False]
    assert model.score(X, X.x >= high) == 1


@pytest.mark.parametrize("solver", ["primal", "dual"])
@pytest.mark.parametrize("name", SETTINGS)
def test_a_polynomial_follows_a_line_between_and_beyond_its_numbers(name, solver):
    values = SETTINGS[name]
    X = draw_sample(values, 300)
    model = juntas.LowDegreeRegressor(solver=solver).fit(X, 2.0 * X.x + (X.smokes == "yes"))
    new = predict_at(values[0] - 1, values[1] + 0.25, values[-1], values[-1] + 2)
    np.testing.assert_allclose(model.predict(new), 2 * new.x, atol=0.01)


def test_several_columns_between_levels_and_dates():
    rng = np.random.default_rng(0)
    day = np.datetime64("2020-01-01")
    X = pd.DataFrame({"a": rng.choice([0, 50, 100], 200), "b": rng.integers(4, size=200) * 10})
    y = X.a + X.b
    model = juntas.LowDegreeRegressor(1).fit(X.assign(b=day + X.b.to_numpy().astype("m8[D]")), y)
    new = pd.DataFrame({"a": [20, 50, 70], "b": day + np.array([4, 17, 30], "m8[D]")})
    np.testing.assert_allclose(model.predict(new), [24, 67, 100], atol=0.01)


@pytest.mark.parametrize("rows", [16, 24, 32])
@pytest.mark.parametrize("spoil", [lambda X: X, lambda X: (500 * X).round().astype(int)])
def test_measurements_in_a_short_table_are_binned(rows, spoil):
    scores = []
    for seed in range(10):
        X = spoil(np.random.default_rng(seed).normal(size=(rows + 300, 3)))
        train, y = X[:rows], X[:, 2] > 0
        model = juntas.JuntaClassifier(k=1).fit(train, y[:rows])
        assert model.result_.binned == ("x0", "x1", "x2")
        scores.append(model.score(X[rows:], y[rows:]))
    assert np.mean(scores) > 0.82


def test_codes_and_named_categories_keep_a_level_for_each_value():
    rng = np.random.default_rng(0)
    codes = rng.integers(20, size=40)
    X = np.c_[codes, np.where(codes == 3, 99, codes), codes + 100, codes / 7]
    y = codes % 2
    assert juntas.search(X, y, k=1).binned == ("x2", "x3")
    assert juntas.search(X, y, k=1, categorical=[2, 3]).binned == ()
    model = juntas.LowDegreeRegressor(1, categorical=[2]).fit(X, y)
    assert [column.kind for column in model._coding.columns] == ["indicators"] * 3 + ["real"]


@pytest.mark.parametrize("rows", [9, 30, 100, 600])
def test_block_packing_agrees_with_each_column_alone(rows):
    rng = np.random.default_rng(rows)
    X = np.column_stack(
        [rng.integers(low, low + span, rows) for low in (-40, 0, 20, 500) for span in (2, 5, 30)]
    )
    encoder = Encoder(as_table(X), 32, 4, None, None)
    fitted = [encoder.fit_column(position)[0] for position in range(X.shape[1])]
    assert list(encoder.pack(1).samples.levels) == [levels.count for levels in fitted]


def test_old_checkpoints_get_the_levels_that_they_were_written_with():
    names = [f"p{i % 29}" for i in range(30)]
    table = as_table(pd.DataFrame({"real": np.arange(30) / 7, "name": names}))
    for encoder_type, levels in [(_Version1Encoder, [30, 29]), (Encoder, [4])]:
        encoder = encoder_type(table, 32, 4, None, None)
        assert list(encoder.pack(1).samples.levels) == levels


@pytest.mark.parametrize("model", PREDICTORS, ids=repr)
@pytest.mark.parametrize(
    ("values", "new", "options"),
    [
        (["red", "blue", "green"], "Red", {}),
        ([0, 1], 2, {}),
        ([0, 1, 2], -9, {}),
        ([0, 1, 2, 3, 4, 6, 7], 5, {}),
        ([10, 20, 40], 30, {"categorical": "x"}),
    ],
)
def test_an_unseen_label_gives_one_warning(model, values, new, options):
    X = draw_sample(values, 100)
    model.set_params(**{"categorical": None} | options).fit(X, X.x == values[0])
    model.predict(predict_at(values[1], None))
    with pytest.warns(UserWarning, match=f"2 of 3 rows have a value of 'x' .* {new!r}") as caught:
        model.predict(predict_at(new, values[1], new))
    assert len(caught) == 1


def test_many_two_valued_columns_are_looked_up_as_each_would_be():
    rng = np.random.default_rng(0)
    X, new = (rng.choice([-1.0, 1.0], (200, 12)) for _ in range(2))
    X[:, 4] = 1
    model = juntas.LowDegreeRegressor(1, alpha=0).fit(X, X[:, [2, 9]].sum(axis=1))
    new[0, 2], new[1, 9] = 7, np.nan
    with pytest.warns(UserWarning, match="^1 of 200 rows have a value of 'x2' [^\n]*$"):
        predicted = model.predict(new)
    new[0, 2] = new[1, 9] = 0
    np.testing.assert_allclose(predicted, new[:, [2, 9]].sum(axis=1), atol=1e-9)


def test_the_command_line_warns_once(cli, tmp_path):
    X = draw_sample(SETTINGS["ages"])
    X.assign(y=(X.x >= 40) ^ (X.smokes == "no")).to_csv(tmp_path / "train.csv", index=False)
    (tmp_path / "new.csv").write_text("x,smokes\n45.5,yes\n50,no\n30,often\n")
    cli("fit", tmp_path / "train.csv", "--target", "y", "-o", tmp_path / "m.json")
    _, out, err = cli("predict", tmp_path / "m.json", tmp_path / "new.csv", "--probabilities")
    assert [line.split(",")[0] for line in out.splitlines()[1:3]] == ["True", "False"]
    assert err.count("has not seen") == err.count("'smokes'") == 1


@pytest.mark.parametrize("decimals", [1, 3])
def test_dosages_are_searched_as_their_calls(decimals):
    rng = np.random.default_rng(0)
    calls = rng.binomial(2, 0.12, (2000, 8))
    dosages = (calls + rng.normal(0, 0.08, calls.shape)).clip(0, 2).round(decimals)
    dosages[dosages[:, 2].argmin(), 2] = -0.001  # a floating-point rounding error
    y = (calls[:, 2] > 0) ^ (calls[:, 5] > 0)
    found, expected = (juntas.search(X, y, 2) for X in (dosages, calls))
    assert found.subsets == expected.subsets
    np.testing.assert_allclose(found.scores, expected.scores)


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.uniform(0, 2, 2000),
        lambda rng: rng.exponential(0.2, 2000).clip(max=2),
        lambda rng: rng.normal(1, 0.05, 2000),
        lambda rng: rng.beta(0.1, 0.1, 2000),
        lambda rng: np.r_[0, rng.normal(1, 0.05, 1999)],
        lambda rng: np.r_[2, rng.normal(1, 0.05, 1999)],
        lambda rng: np.r_[np.zeros(100), rng.lognormal(0, 0.1, 1900)],
        lambda rng: np.r_[rng.uniform(0, 0.05, 300), rng.normal(1, 0.05, 1700)],
    ],
)
def test_other_measurements_from_0_to_2_are_binned_at_quartiles(draw):
    x = draw(np.random.default_rng(0))
    assert juntas.search(x[:, None], x > np.sort(x)[499], 1).errors[0] <= 1


@pytest.mark.parametrize("make_table", [np.asarray, pd.DataFrame, lambda X: X.astype(object)])
@pytest.mark.parametrize("model", [juntas.JuntaClassifier(k=2, n_jobs=1)], ids=repr)
def test_a_wholly_missing_column_gives_one_warning(model, make_table):
    random = np.random.default_rng(0)
    X = np.c_[random.normal(size=300), random.integers(2, size=(300, 2))]
    X[:10, 0] = np.nan
    model.fit(make_table(X), (X[:, 0] > 0) ^ (X[:, 1] > 0))
    model.predict(make_table(X))
    model.predict(make_table(X[:1]))
    X[:, :2] = np.nan
    with pytest.warns(UserWarning, match="All 300 rows .* of '?x?0'?, '?x?1'?, ") as caught:
        model.predict(make_table(X))
    assert len(caught) == 1


@pytest.mark.parametrize("singleton_count", [0, 5])
@pytest.mark.parametrize(
    "model", [juntas.JuntaRegressor(k=1, n_jobs=1), juntas.LowDegreeRegressor(1)], ids=repr
)
def test_an_unseen_label_in_a_pooled_column_gives_a_warning(model, singleton_count, tmp_path):
    random = np.random.default_rng(0)
    stores = np.r_[random.integers(60, size=3000), 60 + np.arange(singleton_count)]
    table = pd.DataFrame({"store": [f"store{index}" for index in stores]})
    model.fit(table, stores % 7 + random.normal(size=len(stores))).save(tmp_path / "model.json")
    loaded = juntas.load(tmp_path / "model.json")
    loaded.predict(table)
    with pytest.warns(UserWarning, match="1 of 1 rows .* 'store' .* such as 'new'"):
        loaded.predict(pd.DataFrame({"store": ["new"]}))
    with pytest.warns(UserWarning, match="that the model has not seen"):
        loaded.predict(table.map(str.upper))
