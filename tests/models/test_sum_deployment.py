"""Losses, constraints, groups, dates, standard errors, explanations and SQL of a sum."""

import sqlite3
from contextlib import closing
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn import config_context
from sklearn.metrics import r2_score
from sklearn.model_selection import cross_val_score

import juntas
from juntas import JuntaSumClassifier, JuntaSumRegressor

pytestmark = pytest.mark.filterwarnings("ignore:.* that the model has not seen")
QUOTED_NAME, QUOTED_LABEL = '`area` "m2"', "O'Neil'); --"


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def make_policies(row_count, seed):
    """Return a table with every kind of column, and the log of its claim rate."""
    rng = np.random.default_rng(seed)
    hours = rng.integers(24 * 1100, size=row_count)
    X = pd.DataFrame(
        {
            QUOTED_NAME: np.where(rng.random(row_count) < 0.1, np.nan, rng.normal(size=row_count)),
            "owner": rng.choice(np.array([QUOTED_LABEL, "b", "c", None]), row_count),
            "town": [f"town{index}" for index in (600 * rng.random(row_count) ** 3).astype(int)],
            "urban": rng.random(row_count) < 0.5,
            "doors": rng.integers(2, 6, row_count),
            "start": pd.Timestamp("2023-01-01") + pd.to_timedelta(hours, "h"),
        }
    )
    area, start = X[QUOTED_NAME].fillna(1), X["start"].dt
    log_rate = area * (0.2 + 0.5 * X["urban"] * (X["doors"] > 3)) + (X["owner"] == QUOTED_LABEL)
    log_rate += np.sin(X["town"].str[4:].astype(int)) * (1 + X["urban"]) / 3 + hours / 30_000
    log_rate += (start.day_of_week > 4) * (1 + X["urban"]) / 2 + (start.hour > 17) / 2
    return X, (log_rate + np.cos(start.day_of_year / 58) / 2).to_numpy()


POLICIES, LOG_RATE = make_policies(6000, 0)
CLAIMS = np.random.default_rng(1).poisson(np.exp(LOG_RATE))
NEW_POLICIES = make_policies(300, 2)[0].assign(log_exposure=np.linspace(-1, 0, 300))
NEW_POLICIES.loc[:9, ["owner", "town"]] = "unseen"
NEW_POLICIES.loc[10:19, ["town", "start"]] = None
NEW_ROWS = NEW_POLICIES.drop(columns="log_exposure")


@pytest.fixture(scope="module")
def poisson():
    return JuntaSumRegressor(loss="poisson").fit(POLICIES, CLAIMS)


def run_sql(engine, expression, frame):
    query = f"SELECT {expression} FROM policies"
    with closing((sqlite3 if engine == "sqlite" else duckdb).connect(":memory:")) as connection:
        if engine == "sqlite":
            frame.to_sql("policies", connection)
        else:
            connection.register("policies", frame)
        return np.array(connection.execute(query).fetchall(), float)[:, 0]


@pytest.mark.parametrize("loss", ["poisson", "gamma", "tweedie"])
def test_a_log_link_recovers_rates_from_offsets(loss, rng, tmp_path):
    X, exposure = rng.normal(size=(8000, 4)), rng.uniform(0.05, 1, 8000)
    rate = np.exp(0.5 * X[:, 0] + 0.7 * (X[:, 1] > 0))
    counts = rng.poisson(rate * exposure)
    y = {"poisson": counts, "tweedie": rng.gamma(2 * counts, 0.5)}.get(loss)
    y = rng.gamma(2, rate * exposure / 2) if y is None else y
    model = JuntaSumRegressor(loss=loss).fit(X, y, offset=np.log(exposure))
    assert r2_score(np.log(rate), np.log(model.predict(X))) > 0.97
    means = model.predict(X, offset=np.log(exposure))
    np.testing.assert_allclose(means, model.predict(X) * exposure)
    np.testing.assert_allclose(np.exp(model.contributions(X).sum(axis=1)), model.predict(X))
    assert means.sum() == pytest.approx(y.sum(), rel=0.003)
    model.set_params(loss="squared_error").save(tmp_path / "model.json")
    np.testing.assert_array_equal(juntas.load(tmp_path / "model.json").predict(X), model.predict(X))


def test_an_offset_is_subtracted_for_the_squared_error(rng):
    X, offset = rng.normal(size=(500, 3)), 50 * rng.normal(size=500)
    y = X[:, 0] + rng.normal(size=500)
    actual = JuntaSumRegressor().fit(X, y + offset, offset=offset).predict(X)
    assert r2_score(X[:, 0], actual) > 0.95


def test_cross_validation_routes_the_offset_to_score(rng):
    X, offset = rng.normal(size=(600, 1)), np.log(rng.uniform(0.1, 20, 600))
    y = rng.poisson(np.exp(X[:, 0] / 2 + offset))
    with config_context(enable_metadata_routing=True):
        model = JuntaSumRegressor(loss="poisson").set_fit_request(offset=True)
        model.set_score_request(offset=True)
        assert cross_val_score(model, X, y, params={"offset": offset}, cv=3).min() > 0.7


@pytest.mark.parametrize("kind", ["squared_error", "poisson", "classes", "compact"])
def test_constraints_hold_for_the_whole_prediction(kind, rng):
    X = rng.uniform(-2, 2, (4000, 3))
    X[:, 2] = X[:, 2] > 0
    mean = X[:, 0] * (2 * X[:, 2] - 0.5) + np.sin(4 * X[:, 0]) - X[:, 1] * (X[:, 0] > 0)
    y = {"poisson": rng.poisson(np.exp(mean / 2)), "classes": mean > rng.logistic(size=4000)}
    model = (
        JuntaSumClassifier() if kind == "classes" else JuntaSumRegressor(compact=kind == "compact")
    )
    model.set_params(monotonic_cst=[1, -1, 0], **({"loss": kind} if kind == "poisson" else {}))
    model.fit(X, y.get(kind, mean + rng.normal(size=4000)))
    predict = getattr(model, "decision_function", model.predict)
    values = np.linspace(-2.5, 2.5, 150)
    grid = np.stack(np.meshgrid(values, values, [0, 1], indexing="ij"), axis=-1)
    predictions = predict(grid.reshape(-1, 3)).reshape(150, 150, 2)
    assert np.diff(predictions, axis=0).min() > -1e-12
    assert np.diff(predictions, axis=1).max() < 1e-12
    rises = (predictions[-1] - predictions[0]).mean(axis=0)
    assert rises[1] > 1.5 * rises[0]  # the interaction is kept


def test_a_violated_constraint_adds_no_interaction(rng):
    false_positive_count = 0
    for _ in range(8):
        X = rng.normal(size=(3000, 5))
        y = np.sin(2 * X[:, 0]) + X @ [0.3, 0, 1, 0.5, 0] + rng.normal(size=3000) / 2
        model = JuntaSumRegressor(monotonic_cst={0: 1}).fit(X, y)
        false_positive_count += any(len(subset) > 1 for subset in model.subsets_)
    assert false_positive_count <= 1


@pytest.mark.parametrize("is_classification", [False, True])
def test_groups_prevent_tables_on_subject_level_noise(is_classification, rng):
    subjects, false_positive_count = np.repeat(np.arange(150), 8), 0
    for _ in range(12):
        X = np.c_[rng.normal(size=(150, 6))[subjects], np.tile(np.arange(8), 150)]
        X[:, 0] += rng.normal(size=1200) / 5  # varies a little within a subject
        y = 2 * rng.normal(size=150)[subjects] + rng.logistic(size=1200)
        model = JuntaSumClassifier() if is_classification else JuntaSumRegressor()
        model.fit(X, y > 0 if is_classification else y, groups=subjects)
        false_positive_count += bool(model.subsets_)
    assert false_positive_count <= 1


def test_groups_keep_effects_between_and_within_subjects(rng):
    subjects = np.repeat(np.arange(400), 8)
    X = np.c_[rng.normal(size=(400, 5))[subjects], np.tile(np.arange(8), 400)]
    mean = X[:, 0] + X[:, 5] / 10
    y = mean + 2 * rng.normal(size=400)[subjects] + rng.normal(size=3200)
    model = JuntaSumRegressor().fit(X, y, groups=[f"subject {each}" for each in subjects])
    assert model.subsets_[:2] == [(0,), (5,)]
    assert r2_score(mean, model.predict(X)) > 0.9


@pytest.mark.parametrize("group_count", [3, 8, 20])
def test_few_groups_keep_main_effects_and_add_no_interaction(group_count, rng):
    X, groups = rng.normal(size=(2000, 3)), np.arange(2000) % group_count
    y = 2 * X[:, 0] + X[:, 1] / 2 + rng.normal(size=2000)
    assert JuntaSumRegressor().fit(X, y, groups=groups).subsets_ == [(0,), (1,)]


@pytest.mark.parametrize("as_strings", [False, True])
def test_a_date_has_a_weekday_and_a_season(as_strings, rng):
    dates = pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(1461, size=6000), "D")
    mean = 3 * (dates.day_of_week >= 5) + 2 * np.isin(dates.month, [6, 7, 8])
    X, is_past = (
        pd.DataFrame({"date": dates.astype(str) if as_strings else dates}),
        dates.year < 2026,
    )
    model = JuntaSumRegressor().fit(X[is_past], (mean + rng.normal(size=6000))[is_past])
    assert r2_score(mean[~is_past], model.predict(X[~is_past])) > 0.9
    weekdays = model.tables_[model.names_.index(("date (weekday)",))]["effect"]
    assert weekdays["Sunday"] - weekdays["Friday"] == pytest.approx(3, abs=0.2)


@pytest.mark.parametrize("label_count", [5, 60])
def test_two_standard_errors_cover_the_true_effects(label_count, rng):
    z_scores = []
    for _ in range(300 // label_count):
        labels, effects = rng.integers(label_count, size=900), rng.normal(size=label_count) / 2
        X = pd.DataFrame({"label": pd.Categorical(labels)})
        table = JuntaSumRegressor().fit(X, effects[labels] + rng.normal(size=900)).tables_[0]
        errors = table["effect"] - (effects - effects[labels].mean())[table.index.astype(int)]
        z_scores += (errors / table["standard_error"]).tolist()
    assert 0.9 < np.mean(np.abs(z_scores) < 2) < 0.995


def test_a_smooth_season_repeats_after_the_training_dates(rng):
    days = rng.integers(1461, size=6000)
    X = pd.DataFrame({"date": pd.Timestamp("2021-01-01") + pd.to_timedelta(days, "D")})
    season, is_past = np.cos(days * 2 * np.pi / 365.25), days < 1096
    y = season + days / 1000 + rng.normal(size=6000)
    predictions = JuntaSumRegressor().fit(X[is_past], y[is_past]).predict(X[~is_past])
    assert np.var(predictions - season[~is_past]) < 0.1 * np.var(season)


def test_explain_names_each_contribution_and_value(poisson):
    X = POLICIES[5:8]
    frame = poisson.explain(X)
    assert list(frame["contribution"]) == [*map(" x ".join, poisson.names_), "(intercept)"]
    np.testing.assert_array_equal(frame["contribution"], poisson.contributions(X))
    pd.testing.assert_frame_equal(frame["value"], X, check_dtype=False, check_column_type=False)


def test_a_waterfall_runs_from_the_intercept_to_the_sum(poisson):
    ax = juntas.plot.waterfall(poisson, POLICIES[:9], 4, top=3, ax=Figure().add_subplot())
    first, *_, last = ax.patches
    assert len(ax.patches) == 4
    assert first.get_x() == pytest.approx(poisson.intercept_)
    assert last.get_x() + last.get_width() == pytest.approx(np.log(poisson.predict(POLICIES)[4]))


def test_a_table_of_three_columns_is_drawn_as_panels(rng):
    X = rng.integers(2, size=(400, 3))
    model = JuntaSumRegressor().fit(X, X.sum(axis=1) % 2 + rng.normal(size=400) / 9)
    panels = juntas.plot.table(model, ax=Figure().add_subplot()).child_axes[:2]
    effects = np.ravel([panel.images[0].get_array() for panel in panels])
    np.testing.assert_array_equal(effects, model.tables_[0]["effect"])


def test_single_rows_predict_as_a_table_does(poisson):
    actual = [poisson.predict(NEW_ROWS[index : index + 1])[0] for index in range(60)]
    np.testing.assert_array_equal(actual, poisson.predict(NEW_ROWS)[:60])
    with pytest.raises(ValueError, match="feature names should match"):
        poisson.predict(NEW_ROWS[:1].iloc[:, ::-1])
    with pytest.raises(ValueError, match="expected dates"):
        poisson.predict(POLICIES[:1].assign(start=pd.Timedelta(1)))


def test_a_refit_replaces_the_cached_model(rng):
    X, model = rng.normal(size=(200, 2)), JuntaSumRegressor()
    for column in 0, 1:
        assert model.fit(X, X[:, column]).predict(X[:1]) == pytest.approx(X[0, column], abs=0.05)


@pytest.mark.parametrize("engine", ["sqlite", "duckdb"])
def test_sql_predicts_as_the_regressor_does(engine, poisson):
    features = {axis.feature for term in poisson._terms for axis in term.axes}
    assert features == {"value", "weekday", "day_of_year", "hour"}
    expected = poisson.predict(NEW_ROWS, offset=NEW_POLICIES["log_exposure"])
    actual = run_sql(engine, poisson.to_sql(offset="log_exposure"), NEW_POLICIES)
    np.testing.assert_allclose(actual, expected, rtol=1e-9)


@pytest.mark.parametrize("engine", ["sqlite", "duckdb"])
@pytest.mark.parametrize("class_count", [2, 3])
def test_sql_gives_the_probability_of_a_class(engine, class_count):
    X, new_rows = (each.drop(columns=["start", "town"]) for each in (POLICIES, NEW_ROWS))
    model = JuntaSumClassifier(max_k=1).fit(X, np.minimum(CLAIMS // 3, class_count - 1))
    actual = [run_sql(engine, model.to_sql(label=label), new_rows) for label in model.classes_]
    np.testing.assert_allclose(np.transpose(actual), model.predict_proba(new_rows), rtol=1e-9)


@pytest.mark.parametrize("engine", ["sqlite", "duckdb"])
@pytest.mark.parametrize("start", ["2020-01-01", "1969-12-31 23:59:59.9"])
def test_sql_reads_fractional_seconds(engine, start, rng):
    steps = rng.integers(40, size=400)
    times = pd.Timestamp(start) + pd.to_timedelta(12_500 * steps, "us")
    model = JuntaSumRegressor().fit(pd.DataFrame({"time": times}), steps)
    expected = model.predict(pd.DataFrame({"time": times}))
    assert r2_score(steps, expected) > 0.99
    for column in times, times.tz_localize("UTC").astype(str), times.strftime("%FT%T.%fZ"):
        actual = run_sql(engine, model.to_sql(), pd.DataFrame({"time": column}))
        np.testing.assert_allclose(actual, expected, atol=1e-9)


@pytest.mark.parametrize("engine", ["sqlite", "duckdb"])
@pytest.mark.parametrize("name", ["doors", "owner", "log_exposure"])
def test_sql_rejects_an_absent_column(engine, name, poisson):
    with pytest.raises((sqlite3.OperationalError, duckdb.BinderException), match=name):
        run_sql(engine, poisson.to_sql(offset="log_exposure"), NEW_POLICIES.drop(columns=name))


def test_a_model_of_format_2_is_explained_drawn_and_exported():
    model = juntas.load(Path(__file__).parents[1] / "saved" / "v2" / "JuntaSumRegressor.json")
    X = pd.DataFrame({"smoker": [True, False], "gene": ["AA", None], "dose": 0.3, "site": 1})
    np.testing.assert_allclose(run_sql("sqlite", model.to_sql(), X), model.predict(X))
    np.testing.assert_allclose(model.explain(X)["contribution"].sum(axis=1), model.predict(X))
    for index, table in enumerate(model.tables_):
        assert "standard_error" not in table
        ax = juntas.plot.table(model, index, ax=Figure().add_subplot())
        assert any(each.has_data() for each in [ax, *ax.child_axes[:1]])


@pytest.mark.parametrize(
    ("options", "arguments", "message"),
    [
        ({"loss": "huber"}, {}, "unknown loss 'huber'"),
        ({"loss": "gamma"}, {}, "y contains 0; the gamma loss needs y > 0"),
        ({"loss": "poisson"}, {"y": CLAIMS - 1}, "y contains -1"),
        ({"loss": "tweedie", "tweedie_power": 3}, {}, "tweedie_power .* not 3"),
        ({"loss": "poisson"}, {"offset": np.full(6000, 365)}, "offset contains 365"),
        ({}, {"offset": np.full(6000, np.nan)}, "offset must contain finite"),
        ({}, {"groups": [1, 2]}, r"groups has the shape \(2,\)"),
        ({}, {"groups": POLICIES["owner"]}, "groups has .* missing values"),
        ({"monotonic_cst": [1]}, {}, r"monotonic_cst has the shape \(1,\)"),
        ({"monotonic_cst": {"doors": 2}}, {}, "monotonic_cst contains 2"),
        ({"monotonic_cst": {"owner": 1}}, {}, "'owner', which has labels"),
        ({"monotonic_cst": {"door": 1}}, {}, "unknown column 'door'"),
    ],
)
def test_invalid_arguments_are_rejected(options, arguments, message):
    with pytest.raises(ValueError, match=message):
        JuntaSumRegressor(**options).fit(POLICIES, **{"y": CLAIMS} | arguments)


def test_constraints_reject_three_classes():
    with pytest.raises(ValueError, match="2 classes"):
        JuntaSumClassifier(monotonic_cst={"doors": 1}).fit(POLICIES, CLAIMS % 3)


def test_the_command_line_fits_a_constrained_poisson_sum(cli, rng, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X = pd.DataFrame({"power": rng.normal(size=900).round(2), "plan": rng.choice(["a", "b"], 900)})
    X.loc[:2, "plan"] = "private"
    offset, customers = np.log(rng.uniform(0.1, 1, 900)).round(3), np.arange(900) // 2
    y = rng.poisson(np.exp(offset + X["power"] / 2 + (X["plan"] == "a")))
    frame = X.assign(claims=y, log_years=offset, customer=[f"c{each}" for each in customers])
    frame.to_csv("claims.csv", index=False)
    options = "--loss poisson --increasing power --groups customer --offset log_years"
    command = f"fit claims.csv --target claims {options} -o model.json"
    assert "--loss needs --sum" in cli(*command.split())[2]
    assert cli(*f"{command} --sum --sql model.sql --report page.html".split())[0] == 0
    model = JuntaSumRegressor(loss="poisson", monotonic_cst={"power": 1})
    expected = model.fit(X, y, groups=customers, offset=offset).predict(X, offset=offset)
    predicted = cli("predict", "model.json", "claims.csv")[1].split()[1:]
    np.testing.assert_allclose(np.array(predicted, float), expected)
    np.testing.assert_allclose(run_sql("sqlite", Path("model.sql").read_text(), frame), expected)
    assert "private" not in Path("model.json").read_text()
    assert "the fraction of deviance explained is 0." in Path("page.html").read_text()
