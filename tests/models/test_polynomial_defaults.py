"""The automatic ridge with replicates and outliers, and the masking of classes."""

import numpy as np
import pandas as pd
import pytest

import juntas
from juntas import LowDegreeClassifier, LowDegreeRegressor


def draw_double_mutants(rng, rows, sites=8, letters=8):
    effects = rng.normal(0, 0.5, (sites, letters)) * (np.arange(letters) > 0)
    X = np.zeros((4 * rows, sites), int)
    for row in X:
        row[rng.choice(sites, 2, replace=False)] = rng.integers(1, letters, 2)
    X = rng.permutation(np.unique(X, axis=0))[:rows]
    return X, effects[np.arange(sites), X].sum(axis=1) + rng.normal(0, 0.5, len(X))


@pytest.mark.parametrize("solver", ["auto", "iterative"])
@pytest.mark.parametrize("kind", ["of one row", "of a third", "twice", "three times"])
def test_replicates_do_not_weaken_the_ridge(kind, solver):
    losses = []
    for seed in range(2):
        rng = np.random.default_rng(seed)
        X, y = draw_double_mutants(rng, 800, letters=10, sites=6)
        extra = {
            "of one row": np.zeros(100, int),
            "of a third": np.arange(70),
            "twice": np.arange(200),
            "three times": np.arange(400) // 2,
        }[kind]
        rows = np.r_[np.arange(200), extra]
        measured = y[rows] + rng.normal(0, 0.02, len(rows))
        baseline = LowDegreeRegressor(solver=solver).fit(X[:200], y[:200])
        model = LowDegreeRegressor(solver=solver).fit(X[rows], measured)
        losses.append(baseline.score(X[200:], y[200:]) - model.score(X[200:], y[200:]))
        assert model.alpha_ > baseline.alpha_ / 4
    assert np.mean(losses) < 0.02


def test_planned_replicates_are_distinguished_from_sampled_groups():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 18))
    y = X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(0, 0.7, 600)
    once, often = (
        LowDegreeRegressor().fit(X[rows], y[rows]).score(X[150:], y[150:])
        for rows in (np.arange(150), np.arange(3750) // 25)
    )
    assert often == pytest.approx(once, abs=0.02)
    groups, means = rng.integers(60, size=2000), rng.normal(size=60)
    model = LowDegreeRegressor().fit(X[groups], means[groups] + rng.normal(0, 0.5, 2000))
    assert model.score(X[:60], means) > 0.95


def test_a_real_landscape_with_every_variant_twice(shared_data):
    table = pd.read_csv(shared_data / "mtagbfp_raw_data.csv", skiprows=1).sample(
        2000, random_state=0
    )
    X, y = np.array([list(text.strip("'")) for text in table.genotype]), table.combined.to_numpy()
    once, twice = (
        LowDegreeRegressor(3).fit(X[rows], y[rows]).score(X[400:], y[400:])
        for rows in (np.arange(400), np.arange(800) // 2)
    )
    assert twice == pytest.approx(once, abs=0.01)


@pytest.mark.parametrize(("sites", "changes"), [(10, 11), (3, 19), (60, 1)])
def test_replicated_scan_retains_single_effects(sites, changes):
    rng = np.random.default_rng(0)
    X = np.vstack([np.eye(sites, dtype=int) * (1 + letter) for letter in range(changes)])
    X, effects = np.repeat(X, 3, axis=0), np.repeat(rng.normal(size=len(X)), 3)
    model = LowDegreeRegressor().fit(X, effects + rng.normal(0, 0.1, len(X)))
    assert model.score(X, effects) > 0.98


@pytest.mark.parametrize(("levels", "rows"), [((2, 2), 100), ((4, 4, 3), 500), ((8, 8), 600)])
def test_low_cardinality_table_is_validated_on_replicates(levels, rows):
    rng = np.random.default_rng(0)
    X = rng.integers(levels, size=(rows, len(levels)))
    truth = 2.0 * ((X[:, 0] + X[:, 1]) % 2 == 0) * rng.choice([1, 2], levels[:2])[X[:, 0], X[:, 1]]
    model = LowDegreeRegressor().fit(X, truth + rng.normal(0, 0.5, rows))
    assert model.score(X, truth) > 0.97


@pytest.mark.parametrize("degree", [1, 2, 3])
@pytest.mark.parametrize(
    ("outlier", "copies"), [(999, 1), (-99999, 1), (40, 1), (-999, 10), (1e300, 1)]
)
def test_column_outlier_is_treated_as_missing(degree, outlier, copies, tmp_path):
    rng = np.random.default_rng(degree)
    X = rng.normal(size=(1400, 3))
    y = X[:, 0] + X[:, 1] + rng.normal(0, 0.5, 1400)
    clean = LowDegreeRegressor(degree).fit(X[:400], y[:400])
    X[:copies, 0] = outlier
    LowDegreeRegressor(degree).fit(X[:400], y[:400]).save(tmp_path / "model.json")
    model = juntas.load(tmp_path / "model.json")
    assert (clean.wild_, model.wild_) == ([], ["x0"])
    assert model.score(X[400:], y[400:]) > clean.score(X[400:], y[400:]) - 0.01
    assert model.predict([[outlier, 1, 1]]) == model.predict([[np.nan, 1, 1]])


def test_skewed_or_confirmed_values_are_not_outliers():
    rng = np.random.default_rng(0)
    X = np.c_[rng.lognormal(size=500), rng.exponential(size=500) * (rng.random(500) < 0.05)]
    assert LowDegreeRegressor().fit(X, rng.normal(size=500)).wild_ == []
    X[0, 0] = 999
    assert LowDegreeRegressor(alpha=1).fit(X, rng.normal(size=500)).wild_ == []
    model = LowDegreeRegressor(1).fit(X, 2 * X[:, 0])
    assert model.wild_ == []
    assert model.predict(X[:1]) == pytest.approx(1998, rel=1e-3)


def test_cli_reports_column_with_outliers(cli, tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 2)), columns=["dose", "y"])
    table.loc[3, "dose"] = 5000
    table.to_csv(tmp_path / "table.csv", index=False)
    assert (
        "treated as missing: dose." in cli("spectrum", tmp_path / "table.csv", "--target", "y")[2]
    )


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("needed", [3, 4, 6])
@pytest.mark.parametrize(
    "model", [LowDegreeClassifier(1), juntas.BasisClassifier([lambda X: 1, lambda X: X])], ids=type
)
def test_a_rare_third_class_is_predicted(model, needed, seed):
    X = np.random.default_rng(seed).integers(2, size=(6000, 10))
    y = np.where(X[:, :needed].all(axis=1), 2, X[:, 7])
    predicted = model.fit(X[:3000], y[:3000]).predict(X[3000:])
    assert (predicted[y[3000:] == 2] == 2).mean() > 0.95
    assert (predicted == y[3000:]).mean() > 0.99


def test_a_middle_class_is_predicted_by_a_saved_model(tmp_path):
    X = np.random.default_rng(0).normal(size=(2000, 3))
    y = np.digitize(X[:, 0], [-0.3, 0.3])
    LowDegreeClassifier(1).fit(X[:1000], y[:1000]).save(tmp_path / "model.json")
    assert juntas.load(tmp_path / "model.json").score(X[1000:], y[1000:]) > 0.95


@pytest.mark.parametrize("copies", [1, 2])
def test_noise_does_not_trigger_unmasking(copies):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X, y = rng.integers(2, size=(650, 20)), rng.choice(3, 650, p=[0.6, 0.3, 0.1])
        rows = np.tile(np.arange(150), copies)
        assert LowDegreeClassifier().fit(X[rows], y[rows])._unmasking is None


@pytest.mark.parametrize(
    "model", [LowDegreeRegressor(), LowDegreeClassifier(), juntas.FourierBasis()], ids=type
)
def test_prediction_warns_of_missing_columns_and_unseen_pooled_labels(model):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.normal(size=200), "city": rng.choice([*"abcdef"], 200)})
    model.set_params(max_levels=4).fit(X, (X["age"] > 0).astype(int))
    predict = getattr(model, "predict", None) or model.transform
    assert len(predict(X)) == 200
    for name in X:
        with pytest.warns(UserWarning, match=f"missing value of '{name}'"):
            predict(X.assign(**{name: X[name].where(X.index < 0)}))
    with pytest.warns(UserWarning, match="'city' that the model has not seen, such as 'z'"):
        predict(X.assign(city="z"))
