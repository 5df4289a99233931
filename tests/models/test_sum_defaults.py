"""A sum's default settings on many categories, weak signals, skewed targets and noise."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import r2_score, roc_auc_score

from juntas import JuntaSumClassifier, JuntaSumRegressor

UNSEEN = "ignore:.* that the model has not seen"


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def make_stores(rng, store_count, row_count):
    """Return a column of stores, and each row's true store effect."""
    indices = rng.integers(store_count, size=row_count)
    X = pd.DataFrame({"store": [f"store_{index}" for index in indices]})
    return X, rng.normal(size=store_count)[indices]


@pytest.mark.parametrize("seed", [3, 6, 8, 11])
def test_a_curve_that_is_only_the_margin_of_an_interaction_covers_every_row(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(400, 1)) + rng.normal(size=(400, 4)) / 3
    y = 9 * X[:, 0] * X[:, 1] - 9 * X[:, 2] * X[:, 3] + rng.normal(size=400) / 5
    model = JuntaSumRegressor().fit(X, y)
    assert model.score(X, y) > 0.8
    assert all(table["rows"].sum() == 400 for table in model.tables_)


def test_each_of_sixty_categories_has_its_own_effect(rng):
    X, effects = make_stores(rng, 60, 4000)
    model = JuntaSumRegressor().fit(X, effects + rng.normal(size=4000) / 3)
    assert len(model.tables_[0]) == 60
    assert r2_score(effects, model.predict(X)) > 0.99
    with pytest.warns(UserWarning, match="'store' that the model has not seen, such as 'new'"):
        assert model.contributions(pd.DataFrame({"store": ["new"]}))[0, 0] == 0


def test_thousands_of_categories_are_shrunk_as_random_intercepts(rng):
    X, effects = make_stores(rng, 2000, 24_000)
    y = pd.Series(effects + 3 * rng.normal(size=len(X)))
    groups = y.groupby(X["store"])
    posterior_means = groups.transform("sum") / (groups.transform("size") + 9)
    with pytest.warns(UserWarning, match="has not seen"):  # a few stores have under five rows
        predictions = JuntaSumRegressor().fit(X, y).predict(X)
    assert np.mean((predictions - effects) ** 2) < 1.04 * np.mean((posterior_means - effects) ** 2)


def test_a_frequent_category_among_hundreds_can_interact(rng):
    X, effects = make_stores(rng, 400, 8000)
    X.loc[:1499, "store"], effects[:1500] = "flagship", 0
    X["price"] = rng.normal(size=8000)
    mean = effects + 2 * (X["store"] == "flagship") * X["price"]
    model = JuntaSumRegressor().fit(X, mean + rng.normal(size=8000))
    assert len(model.tables_[model.names_.index(("store", "price"))]) < 200
    assert r2_score(mean[:1500], model.predict(X[:1500])) > 0.95


@pytest.mark.filterwarnings(UNSEEN)
@pytest.mark.parametrize(("rare_count", "expected"), [(3, 0), (100, 4)])
def test_a_rare_label_is_not_stored_and_predicts_as_an_unseen_one(
    rare_count, expected, rng, tmp_path
):
    X, effects = make_stores(rng, 5, 1000)
    rare = pd.DataFrame({"store": np.repeat([f"private_{i}" for i in range(rare_count)], 4)})
    y = np.r_[effects - effects.mean(), np.full(len(rare), 4)]
    model = JuntaSumRegressor().fit(pd.concat([X, rare]), y + rng.normal(size=len(y)) / 4)
    predictions = model.predict(pd.DataFrame({"store": ["private_0", "unseen"]}))
    assert predictions[0] == predictions[1] == pytest.approx(expected, abs=0.1)
    model.save(tmp_path / "model.json")
    assert "private" not in (tmp_path / "model.json").read_text()


def test_max_levels_pools_labels_and_an_unseen_one_still_warns(rng):
    X, effects = make_stores(rng, 30, 2000)
    model = JuntaSumRegressor(max_levels=10).fit(X, effects + rng.normal(size=2000))
    assert (len(model.tables_[0]), model.tables_[0].index[-1]) == (11, "(other)")
    with pytest.warns(UserWarning, match="has not seen, such as 'new'"):
        model.predict(pd.DataFrame({"store": ["new"]}))


@pytest.mark.parametrize("seed", range(10, 13))
def test_many_weak_effects_in_few_rows_match_logistic_regression(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(5300, 30))
    y = 0.2 * X.sum(axis=1) > rng.logistic(size=5300)
    actual, expected = (
        roc_auc_score(y[300:], model.fit(X[:300], y[:300]).decision_function(X[300:]))
        for model in (JuntaSumClassifier(), LogisticRegression())
    )
    assert actual > expected - 0.035


@pytest.mark.parametrize(
    "kind", ["normal", "skewed", "rare class", "weights", "duplicates", "outlier", "categories"]
)
def test_noise_gives_a_constant(kind, rng):
    false_positive_count = 0
    for _ in range(20):
        X, y, weights = rng.normal(size=(300, 30)), rng.normal(size=300), None
        if kind == "weights":
            weights = rng.integers(1, 1000, 300)
        elif kind == "duplicates":
            rows = np.sort(rng.integers(300, size=900))
            X, y = X[rows], y[rows]
        elif kind == "categories":
            X = pd.DataFrame(rng.integers(45, size=(300, 3))).astype(str)
        y = {"skewed": np.exp(2 * y), "outlier": np.r_[1e6, y[1:]]}.get(kind, y)
        if kind == "rare class":
            model = JuntaSumClassifier().fit(X, y > 1.6)
        else:
            model = JuntaSumRegressor().fit(X, y, weights)
        false_positive_count += bool(model.subsets_)
    assert false_positive_count <= 2


def test_strong_columns_do_not_admit_noise_columns(rng):
    false_positive_count = 0
    for _ in range(30):
        X = rng.integers(3, size=(600, 15))
        model = JuntaSumRegressor().fit(X, X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(size=600))
        false_positive_count += model.features_.tolist() != [0, 1, 2]
    assert false_positive_count <= 4


@pytest.mark.parametrize("noise", [0, 1])
def test_an_additive_target_on_correlated_columns_has_no_interaction(noise):
    rng = np.random.default_rng(11)
    X = rng.normal(size=(4000, 1)) + rng.normal(size=(4000, 5))
    y = ((X[:, :, None] > rng.normal(size=(5, 20))) * rng.normal(size=(5, 20))).sum(axis=(1, 2))
    model = JuntaSumRegressor().fit(X, y + noise * rng.normal(size=4000))
    assert sorted(model.subsets_) == [(index,) for index in range(5)]


@pytest.mark.parametrize("seed", range(10, 14))
def test_the_total_of_a_skewed_target_is_preserved(seed):
    rng = np.random.default_rng(seed)
    X, exposure = rng.normal(size=(10_000, 3)), rng.uniform(0.02, 1, 10_000)
    has_claim = rng.random(10_000) < 0.08 * np.exp(X[:, 0] / 2) * exposure
    cost = has_claim * rng.lognormal(7, 1.5, 10_000)
    model = JuntaSumRegressor().fit(X, cost / exposure, exposure)
    assert model.predict(X) @ exposure == pytest.approx(cost.sum(), rel=0.002)
    assert model.notes_ == []


@pytest.mark.parametrize("outlier", [999, -1e200])
def test_one_outlier_neither_hides_a_table_nor_moves_the_mean(outlier, rng):
    X = rng.integers(2, size=(500, 10))
    mean = X[:, 1] ^ X[:, 2]
    model = JuntaSumRegressor().fit(X, np.r_[outlier, (mean + rng.normal(size=500))[1:]])
    assert model.subsets_[0] == (1, 2)
    assert np.mean((model.predict(X) - mean) ** 2) < 0.05
    assert model.notes_ == ["The fitted mean excludes 1 outlier(s) of y."]


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("outlier_count", [8, 30, 80])
def test_repeated_outliers_are_excluded(outlier_count, is_weighted, rng):
    X = rng.integers(2, size=(1000, 8))
    mean = 3 * (X[:, 3] ^ X[:, 4])
    y = mean + rng.normal(size=1000)
    y[:outlier_count] = 9999
    model = JuntaSumRegressor().fit(X, y, rng.uniform(1, 3, 1000) if is_weighted else None)
    assert r2_score(mean, model.predict(X)) > 0.98
    assert model.notes_ == [f"The fitted mean excludes {outlier_count} outlier(s) of y."]


def test_a_target_with_few_claims_keeps_its_total(rng):
    for _ in range(20):
        X, y = rng.integers(2, size=(60, 2)), np.r_[rng.lognormal(7, 1.5, 4), np.zeros(56)]
        assert JuntaSumRegressor().fit(X, y).predict(X).sum() == pytest.approx(y.sum())


@pytest.mark.parametrize("probability", [1, 0.4])
def test_extreme_targets_that_a_column_predicts_are_kept(probability, rng):
    X = rng.random((2000, 4)) < 0.06
    y = 1000 * (X[:, 0] & (rng.random(2000) < probability)) + rng.normal(size=2000)
    model = JuntaSumRegressor().fit(X, y)
    assert model.predict(X)[X[:, 0]].mean() == pytest.approx(y[X[:, 0]].mean(), rel=0.1)
    assert model.notes_ == []


def test_rows_counts_duplicates_and_ignores_weights(rng):
    X = pd.DataFrame({"x": rng.normal(size=500), "plan": rng.choice(list("ABC"), 500)})
    y = X["x"] + (X["plan"] == "A") + rng.normal(size=500)
    rows = np.r_[np.arange(500), rng.integers(500, size=250)]
    for weights in None, rng.uniform(1, 2, 750):
        model = JuntaSumRegressor().fit(X.iloc[rows], y.iloc[rows], weights)
        counts = model.tables_[model.names_.index(("plan",))]["rows"]
        assert counts.to_dict() == X["plan"].iloc[rows].value_counts().to_dict()


def test_missing_values_that_training_did_not_have_give_a_warning(rng):
    X = pd.DataFrame({"income": rng.normal(size=900), "plan": rng.choice(list("ABC"), 900)})
    X["debt"] = np.where(rng.random(900) < 0.1, np.nan, rng.normal(size=900))
    model = JuntaSumRegressor().fit(X, X["income"] + (X["plan"] == "A") + X["debt"].fillna(0))
    for name in X:
        with pytest.warns(UserWarning, match=f"missing values .*'{name}' in 900 rows") as caught:
            model.predict(X.assign(**{name: np.nan}))
        assert len(caught) == 1
    assert np.isfinite(model.predict(X[:1].assign(debt=np.nan))).all()
