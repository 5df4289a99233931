"""Sums of juntas: recovery of planted effects, weights, attributes, storage and plots."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.special import expit
from sklearn.feature_selection import SelectFromModel
from sklearn.metrics import log_loss
from sklearn.utils.estimator_checks import parametrize_with_checks

import juntas
from juntas import JuntaSumClassifier, JuntaSumRegressor


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def make_shops(row_count, seed):
    """Return a table with every kind of column, and the mean of its target."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "size": np.where(rng.random(row_count) < 0.1, np.nan, rng.uniform(0, 10, row_count)),
            "town": rng.choice(["Ayr", "<b>$Bath$", "Cork"], row_count),
            "open": rng.random(row_count) < 0.5,
            "staff": rng.integers(1, 5, row_count),
            "day": pd.Timestamp("2020-01-01")
            + pd.to_timedelta(rng.integers(365, size=row_count), "D"),
            "noise": rng.normal(size=row_count),
            "owner": [f"owner{i}@example.org" for i in range(row_count)],
        }
    )
    mean = X["size"].fillna(12) + 3 * ((X["town"] == "Ayr") & X["open"]) + (X["staff"] > 2)
    return X, (mean + 2 * (X["day"] > "2020-09-01")).to_numpy()


SHOPS, MEAN = make_shops(1500, 0)
SALES = MEAN + np.random.default_rng(1).normal(size=1500) / 2
GRADE = pd.cut(SALES, [-9, 5, 9, 99], labels=["low", "mid", "high"]).astype(str)


@pytest.fixture(scope="module")
def regressor():
    return JuntaSumRegressor().fit(SHOPS, SALES)


@pytest.fixture(scope="module")
def classifier():
    return JuntaSumClassifier().fit(SHOPS, GRADE)


def get_table(model, *names):
    return model.tables_[model.names_.index(names)]


def list_expected_failures(estimator):
    reason = "sample weights are relative; frequencies represent repeated rows"
    return {f"check_sample_weight_equivalence_on_{x}_data": reason for x in ("dense", "sparse")}


@parametrize_with_checks(
    [JuntaSumClassifier(), JuntaSumRegressor()], expected_failed_checks=list_expected_failures
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_it_learns_every_kind_of_column(regressor):
    X, mean = make_shops(1000, 2)
    assert np.mean((regressor.predict(X) - mean) ** 2) < 0.05
    assert regressor.feature_importances_.sum() == pytest.approx(1)
    assert regressor.feature_importances_.argmax() == 0
    assert regressor.notes_ == ["Left out as identifiers: owner."]


def test_tables_name_their_ranges(regressor):
    size = get_table(regressor, "size")
    assert size["slope"].iloc[size["rows"].argmax()] == pytest.approx(1, abs=0.1)
    assert size.loc["(missing)", "rows"] == SHOPS["size"].isna().sum()
    staff = get_table(regressor, "staff")["effect"]
    assert {"<= 2", "2"} & set(staff.index)
    assert staff.iloc[-1] - staff.iloc[0] == pytest.approx(1, abs=0.15)
    assert any("2020-09-0" in name for name in get_table(regressor, "day").index)


def test_an_interaction_has_zero_margins(regressor):
    pair = get_table(regressor, "town", "open")
    for column in ("town", "open"):
        weighted = (pair["rows"] * pair["effect"]).groupby(column).sum()
        np.testing.assert_allclose(weighted, 0, atol=0.01)
    assert pair.loc[("Ayr", True), "effect"] == pytest.approx(1, abs=0.1)
    assert get_table(regressor, "open").loc[True, "effect"] == pytest.approx(0.5, abs=0.1)


def test_contributions_sum_to_the_prediction(regressor, classifier):
    contributions = regressor.contributions(SHOPS)
    assert contributions.shape == (1500, len(regressor.subsets_) + 1)
    np.testing.assert_allclose(contributions.sum(axis=1), regressor.predict(SHOPS))
    np.testing.assert_allclose(contributions[:, :-1].mean(axis=0), 0, atol=0.01)
    pair = get_table(regressor, "town", "open")["effect"]
    expected = pair.loc[list(zip(SHOPS["town"], SHOPS["open"], strict=True))]
    np.testing.assert_array_equal(
        contributions[:, regressor.names_.index(("town", "open"))], expected
    )
    sums = classifier.contributions(SHOPS).sum(axis=1)
    np.testing.assert_allclose(sums, classifier.decision_function(SHOPS), atol=1e-12)
    assert classifier.score(SHOPS, GRADE) > 0.9


def test_a_linear_target_is_fitted_by_lines(rng):
    X = rng.uniform(size=(1000, 3))
    model = JuntaSumRegressor().fit(X[:500], X[:500] @ [1, 2, 3])
    assert model.score(X[500:], X[500:] @ [1, 2, 3]) > 0.9999


def test_a_parity_of_five_is_found_among_additive_effects(rng):
    X = np.c_[rng.integers(2, size=(2000, 30)), rng.normal(size=(2000, 5))]
    logits = 3 * (X[:, 3:8].sum(axis=1) % 2 - 0.5) + X[:, 30] + X[:, 0]
    y = rng.random(2000) < expit(logits)
    assert set(JuntaSumClassifier().fit(X, y).subsets_[:3]) == {(3, 4, 5, 6, 7), (30,), (0,)}
    assert max(map(len, JuntaSumClassifier(max_k=2).fit(X, y).subsets_)) <= 2


def test_a_pure_interaction_is_one_table_and_as_good_as_one_junta(rng):
    X = rng.integers(3, size=(6000, 10))
    y = (X[:, 1:4].sum(axis=1) % 3 == 0) ^ (rng.random(6000) < 0.2)
    models = [m.fit(X[:1500], y[:1500]) for m in (JuntaSumClassifier(), juntas.JuntaClassifier(3))]
    actual, junta = (log_loss(y[1500:], model.predict_proba(X[1500:])) for model in models)
    assert models[0].subsets_[0] == (1, 2, 3)
    assert actual < 1.03 * junta


def test_selection_keeps_weak_columns_and_a_hidden_triple(rng):
    X = rng.integers(2, size=(3000, 50))
    logits = (X[:, :15].sum(axis=1) - 7.5) / 2 + 2 * (X[:, 15:18].sum(axis=1) % 2 - 0.5)
    selector = SelectFromModel(JuntaSumClassifier()).fit(X, rng.random(3000) < expit(logits))
    selected = selector.get_support(indices=True).tolist()
    assert selected[:18] == list(range(18))
    assert len(selected) <= 20


def test_a_constant_predicts_the_mean_or_the_class_proportions(rng):
    X, y = np.ones((100, 2)), rng.normal(size=100)
    model = JuntaSumRegressor().fit(X, y)
    np.testing.assert_allclose(model.predict(X), y.mean())
    assert model.tables_ == []
    assert model.feature_importances_.tolist() == [0, 0]
    probabilities = JuntaSumClassifier().fit(X, np.arange(100) % 5 // 2).predict_proba(X[:1])
    np.testing.assert_allclose(probabilities, [[0.4, 0.4, 0.2]])


def test_duplicate_rows_do_not_hide_a_table(rng):
    X = rng.normal(size=(400, 10))
    y, rows = X[:, 3] + rng.normal(size=400), np.tile(np.arange(400), 5)
    original, duplicated = JuntaSumRegressor().fit(X, y), JuntaSumRegressor().fit(X[rows], y[rows])
    assert duplicated.subsets_ == original.subsets_
    assert np.mean((duplicated.predict(X) - X[:, 3]) ** 2) < 0.05


def test_weights_are_relative(rng):
    X, weights = rng.integers(2, size=(600, 8)), np.tile([1, 8], 300)
    y = np.where(weights == 8, X[:, 0], -X[:, 0]) + rng.normal(size=600) / 4
    small, large = (JuntaSumRegressor().fit(X, y, weights * scale) for scale in (2**-20, 2**20))
    np.testing.assert_allclose(small.predict(X), large.predict(X))
    assert np.diff(get_table(small, "x0")["effect"]) == pytest.approx(7 / 9, abs=0.1)


def test_frequencies_equal_repeated_rows(rng):
    X = rng.integers(2, size=(3000, 4))
    y = rng.random(3000) < expit(X[:, 0] - (X[:, 1] ^ X[:, 2]))
    rows, counts = np.unique(np.c_[X, y], axis=0, return_counts=True)
    counted = JuntaSumClassifier().fit(rows[:, :4], rows[:, 4], frequencies=counts)
    repeated = JuntaSumClassifier().fit(X, y)
    assert {(0,), (1, 2)} <= set(counted.subsets_)
    np.testing.assert_allclose(counted.predict_proba(X), repeated.predict_proba(X), atol=1e-6)
    assert not JuntaSumClassifier().fit(rows[:, :4], rows[:, 4], sample_weight=counts).subsets_


def test_balanced_classes_raise_the_rare_class_rate(rng):
    X = rng.normal(size=(2000, 3))
    y = rng.random(2000) < expit(X[:, 0] - 3)
    assert JuntaSumClassifier().fit(X, y).predict(X).mean() < 0.05
    assert JuntaSumClassifier(class_weight="balanced").fit(X, y).predict(X).mean() > 0.2


def test_an_unseen_label_warns_and_has_the_average_effect(regressor):
    with pytest.warns(UserWarning, match="'town' that the model has not seen, such as 'Derry'"):
        contributions = regressor.contributions(SHOPS[:3].assign(town="Derry"))
    assert not contributions[:, regressor.names_.index(("town", "open"))].any()
    with pytest.raises(ValueError, match="column 'day': expected dates"):
        regressor.predict(SHOPS.assign(day=1))


def test_a_compact_model_has_twenty_small_tables(rng):
    X = rng.normal(size=(2000, 30))
    y = X @ 0.93 ** np.arange(30) + np.abs(X[:, 0]) + (X[:, 1] > 0) * (X[:, 2] > 1) * 3
    model = JuntaSumRegressor(compact=True).fit(X, y + rng.normal(size=2000))
    assert len(model.tables_) == 20
    assert (1, 2) in model.subsets_
    assert sum(map(len, model.tables_)) < 80
    assert model.score(X, y) > 0.93


def test_a_stored_model_predicts_the_same_and_contains_no_rows(regressor, classifier, tmp_path):
    for model in (regressor, classifier):
        model.save(tmp_path / "model.json")
        for loaded in (juntas.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
            np.testing.assert_array_equal(loaded.contributions(SHOPS), model.contributions(SHOPS))
            pd.testing.assert_frame_equal(loaded.tables_[0], model.tables_[0])
        assert "example.org" not in (tmp_path / "model.json").read_text()
        pickled = pickle.dumps(model)
        assert b"example.org" not in pickled
        assert not any(value.tobytes() in pickled for value in SHOPS["size"].dropna().to_numpy())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_k": 13}, "max_k=13"),
        ({"compact": "no"}, "compact"),
        ({"max_levels": 1}, "max_levels=1"),
    ],
)
def test_invalid_options_are_rejected(options, message):
    with pytest.raises(ValueError, match=message):
        JuntaSumRegressor(**options).fit(SHOPS, SALES)


def test_plots_show_the_tables(regressor, classifier):
    def plot_table(model, *names, **options):
        index = model.names_.index(names)
        return juntas.plot.table(model, index, ax=Figure().add_subplot(), **options)

    x, effect = plot_table(regressor, "size").lines[1].get_data()
    contributions = regressor.contributions(SHOPS[: len(x)].assign(size=x))
    np.testing.assert_allclose(effect, contributions[:, regressor.names_.index(("size",))])
    widths = [bar.get_width() for bar in plot_table(regressor, "town").patches]
    assert widths == pytest.approx(sorted(get_table(regressor, "town")["effect"], reverse=True))
    image = plot_table(regressor, "town", "open").images[0].get_array()
    np.testing.assert_allclose(image.ravel(), get_table(regressor, "town", "open")["effect"])
    legend = plot_table(classifier, "size", label="mid").get_legend()
    assert [text.get_text() for text in legend.get_texts()] == ["mid"]


def test_the_command_fits_reports_and_predicts(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    SHOPS.assign(sales=SALES).to_csv("shops.csv", index=False)
    fit = "fit shops.csv --target sales --sum --compact -o model.json"
    _, printed, _ = cli(*f"{fit} --report page.html".split())
    assert "town x open" in printed
    page = (tmp_path / "page.html").read_text()
    assert "&lt;b&gt;$Bath$" in page
    assert "<b>$Bath" not in page
    model = juntas.load("model.json")
    assert page.count("<img") == len(model.tables_) + 1  # and the calibration
    assert "cross-validation of the whole fit, R² is 0.9" in page
    expected = JuntaSumRegressor(compact=True).fit(SHOPS, SALES)
    expected.save("python.json")
    for file in ("model.json", "python.json"):
        predicted = cli("predict", file, "shops.csv")[1].split()[1:]
        np.testing.assert_allclose(np.array(predicted, float), expected.predict(SHOPS))
    document = json.loads(cli(*f"{fit} --format json".split())[1])
    assert [tuple(table["columns"]) for table in document["tables"]] == model.names_
    assert "-k is for a single junta" in cli(*f"{fit} -k 2".split())[2]
