"""The regressor, the selector, readable models, and scikit-learn's conventions."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from juntas import JuntaClassifier, JuntaRegressor, JuntaSelector, LowDegreeRegressor

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.integers(2, size=(300, 6)), columns=list("abcdef"))
y = X["b"] ^ X["e"]


def test_the_regressor_predicts_weighted_cell_means():
    target, weights = 3 * y + rng.normal(size=300), rng.random(300)
    model = JuntaRegressor().fit(X, target, weights)
    sums = (
        X.assign(w=weights, wy=weights * target).groupby(["b", "e"])[["w", "wy"]].transform("sum")
    )
    np.testing.assert_allclose(model.predict(X), sums["wy"] / sums["w"])
    assert model.table_.index.names == ["b", "e"]


def test_an_unseen_cell_follows_its_neighbours_only_on_a_smooth_target():
    seen, corner = np.indices([2] * 4).reshape(4, -1).T[:-1], [[1, 1, 1, 1]]
    assert JuntaRegressor(k=4).fit(seen, seen.sum(axis=1)).predict(corner) == pytest.approx(3)
    assert JuntaRegressor(k=4).fit(seen, seen.sum(axis=1) % 2).predict(corner) == pytest.approx(
        8 / 15
    )


def test_table_and_rules_use_the_original_values():
    table = pd.DataFrame(
        {"odour": ["none", "foul", "fishy", "anise", None] * 40, "size": np.arange(200) / 2}
    )
    label = np.where(table["odour"].isin(["foul", "fishy"]) & (table["size"] >= 25), "ill", "well")
    model = JuntaClassifier().fit(table, label)
    assert model.rules() == ["if odour in {fishy, foul} and size > 24.5 then ill", "otherwise well"]
    assert model.table_.loc[("foul", "(24.5, inf]")].to_dict() == {
        "ill": 30,
        "well": 0,
        "prediction": "ill",
    }
    assert model.table_.loc["(missing)", "well"].sum() == 40
    assert model.certificate().approximate


def test_bin_edges_move_to_where_the_target_changes():
    table = pd.DataFrame({"dose": np.arange(600) % 100 / 2, "sex": np.arange(600) // 300})
    label = (table["dose"] > 43) ^ (table["sex"] == 1)
    for model in (JuntaClassifier(k=2), JuntaRegressor(k=2)):
        assert model.fit(table, label).score(table, label) == 1
        assert set(model.table_.index.levels[0]) == {"(-inf, 43]", "(43, inf]"}
    bounds = JuntaClassifier(k=2).fit(table, label).certificate()
    assert bounds.best_possible_lower == 0


def test_a_regressors_rules_merge_cells_that_do_not_differ():
    both = X["a"] & X["b"] & X["c"]
    target = 5 * both + np.random.default_rng(1).normal(size=300)
    assert JuntaRegressor(k=3).fit(X, target).rules() == [
        f"if a = 1 and b = 1 and c = 1 then {target[both == 1].mean():.6g}",
        f"otherwise {target[both == 0].mean():.6g}",
    ]
    assert len(JuntaRegressor(k=2).fit(X, X["a"] + X["b"] / 1000).rules()) == 4


def test_rules_are_minimal_for_a_multiplexer():
    rules = JuntaClassifier(k=3).fit(X, np.where(X["a"], X["b"], X["c"])).rules()
    assert len(rules) == 3
    assert [rule.count(" = ") for rule in rules] == [2, 2, 0]


def test_a_model_with_no_columns_is_readable():
    model = JuntaClassifier().fit(X, rng.random(300) < 0.2)
    assert model.rules() == ["always False"]
    assert model.table_.iloc[0, :2].sum() == 300


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("estimator", [JuntaClassifier, JuntaRegressor])
def test_rules_read_as_code_give_the_predictions(estimator, seed):
    rng = np.random.default_rng(seed)
    data = np.c_[rng.integers([2, 3, 6], size=(120, 3)), rng.integers(900, size=120)]
    model = estimator(k=4).fit(data, (data[:, 0] + data[:, 2] // 2 + (rng.random(120) < 0.2)) % 3)
    *rules, default = model.rules()
    parsed = [
        re.fullmatch("if (.*) then (.*)", rule.replace(" = ", " == ")).groups() for rule in rules
    ]
    outcomes = []
    for row in data.tolist():
        values = {f"x{i}": value for i, value in enumerate(row)}
        (said,) = {then for test, then in parsed if eval(test, values)} or {default.split()[1]}
        outcomes.append(float(said))
    predicted = pd.Series(model.predict(data))
    if estimator is JuntaRegressor:  # a rule gives the mean of the cells that it merges
        predicted = predicted.groupby(outcomes).transform("mean")
    np.testing.assert_allclose(outcomes, predicted, atol=1e-5)


def test_the_selector_keeps_names_and_types_in_a_pipeline():
    words = X.assign(b=X["b"].map({0: "no", 1: "yes"}))
    kept = JuntaSelector().set_output(transform="pandas").fit_transform(words, y)
    pd.testing.assert_frame_equal(kept, words[["b", "e"]])
    assert JuntaSelector().fit(X, y + rng.random(300)).get_support().nonzero()[0].tolist() == [1, 4]

    pipeline = make_pipeline(JuntaSelector(), DecisionTreeClassifier())
    tuned = GridSearchCV(pipeline, {"juntaselector__k": [1, 2]}).fit(X, y)
    assert (tuned.best_params_, tuned.best_score_) == ({"juntaselector__k": 2}, 1)


@pytest.mark.parametrize("estimator", [JuntaClassifier, JuntaRegressor])
def test_clone_and_pickle(estimator):
    model = pickle.loads(pickle.dumps(clone(estimator(include="b")).fit(X, y)))
    assert model.score(X, y) == 1
    assert model.feature_names_in_.tolist() == list("abcdef")


def test_a_criterion_for_the_other_kind_of_target_is_rejected():
    for model in (JuntaClassifier(criterion="squared_error"), JuntaRegressor(criterion="aic")):
        with pytest.raises(ValueError, match="is not for a Junta"):
            model.fit(X, y)


def get_expected_failures(estimator):
    reason = "a sample weight is relative, and no evidence; frequencies stand for repeated rows"
    failures = {f"check_sample_weight_equivalence_on_{x}_data": reason for x in ("dense", "sparse")}
    if estimator.k != "auto":
        failures["check_class_weight_classifiers"] = "no weight makes a class win a cell without it"
    return failures


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [JuntaClassifier(), JuntaClassifier(k=2), JuntaRegressor(), JuntaSelector()],
    expected_failed_checks=get_expected_failures,
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("count", "value"), [(1, 9999), (1, -999), (10, 999), (1, 1e150)])
def test_outliers_do_not_move_the_regressors_means(count, value):
    random = np.random.default_rng(count)
    bits = random.integers(2, size=(1000, 8))
    signal = 3.0 * (bits[:, 3] ^ bits[:, 4])
    target = signal + random.normal(size=1000)
    target[:count] = value
    assert JuntaRegressor(max_k=3).fit(bits, target).score(bits, signal) > 0.98


@pytest.mark.parametrize(
    "model", [JuntaRegressor(k=1), LowDegreeRegressor(1)], ids=["junta", "polynomial"]
)
@pytest.mark.filterwarnings("ignore:y is an outlier")
def test_regressors_keep_the_total_of_a_lognormal_target(model):
    trimmed_count = 0
    for seed in range(100):
        rng = np.random.default_rng(seed)
        X = rng.integers(2, size=(500, 3))
        y = rng.lognormal(X[:, 0], 2)
        trimmed_count += model.fit(X, y).predict(X).sum() < 0.999 * y.sum()
    assert trimmed_count <= 1
    y[0] = 1e9
    assert model.fit(X, y).predict(X).sum() < 2 * y[1:].sum()


def test_the_regressor_keeps_extreme_values_that_are_frequent_in_one_cell():
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(1000, 2))
    y = rng.normal(size=1000) + 500 * (X.all(axis=1) & (rng.random(1000) < 0.15))
    assert JuntaRegressor(k=2).fit(X, y).predict(X).sum() == pytest.approx(y.sum())


def test_the_regressor_keeps_a_heavy_tail_and_an_extreme_cell():
    random = np.random.default_rng(0)
    bits = random.integers(2, size=(2000, 6))
    skewed = random.lognormal(bits[:, 0], 1.5)
    model = JuntaRegressor(k=1).fit(bits, skewed)
    assert model.result_.criterion == "rank_bic"
    assert model.predict(bits).sum() == pytest.approx(skewed.sum())
    signal = 1000.0 * bits.all(axis=1)
    model = JuntaRegressor(k=6).fit(bits, signal + random.normal(size=2000))
    assert model.score(bits, signal) > 0.99
