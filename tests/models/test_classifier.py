import numpy as np
import pandas as pd
import pytest

from brute_force import predict_cells
from juntas import JuntaClassifier


@pytest.mark.filterwarnings("ignore:.* that the model has not seen")
def test_every_cell_follows_the_rule():
    voted = []
    for seed in range(60):
        rng = np.random.default_rng(seed)
        k, levels, classes = rng.integers([1, 2, 2], [7, 4, 4])
        X = rng.integers(levels, size=(rng.integers(10, 80), k))
        smooth = X.sum(axis=1) * classes // (k * (levels - 1) + 1)
        y = smooth if seed % 2 else rng.integers(classes, size=len(X))
        y[:2] = 0, 1
        queries = np.r_[X, rng.integers(levels + 1, size=(50, k))]
        predictions, probabilities, voting = predict_cells(X, y, queries)

        model = JuntaClassifier(k=k).fit(X, y)
        np.testing.assert_array_equal(model.predict(queries), model.classes_[predictions])
        np.testing.assert_allclose(model.predict_proba(queries), probabilities, atol=1e-11)
        np.testing.assert_array_equal(model.predict_proba(queries).argmax(axis=1), predictions)
        voted.append(voting)
    assert 10 < sum(voted) < 50


def test_more_cells_than_a_number_can_hold():
    rng = np.random.default_rng(0)
    X, y = rng.integers(3, size=(40, 70)), rng.integers(2, size=40)
    queries = np.r_[X, rng.integers(3, size=(20, 70))]
    predictions = JuntaClassifier(k=70).fit(X, y).predict(queries)
    np.testing.assert_array_equal(predictions, predict_cells(X, y, queries)[0])


def test_learns_a_parity_that_no_single_column_shows():
    X = np.random.default_rng(0).choice([-1, 1], (600, 40))
    y = X[:, [3, 11, 30]].prod(axis=1)
    model = JuntaClassifier(k=3).fit(X[:300], y[:300])
    assert model.features_.tolist() == [3, 11, 30]
    assert model.k_ == 3
    assert model.score(X[300:], y[300:]) == 1


@pytest.mark.filterwarnings("ignore:.* that the model has not seen")
def test_new_and_missing_values_are_unseen_cells():
    train = pd.DataFrame({"colour": ["red", "red", "blue", "blue", "blue"]})
    model = JuntaClassifier(k=1).fit(train, ["stop", "stop", "go", "go", "go"])
    test = pd.DataFrame({"colour": ["red", "green", None]})
    assert model.predict(test).tolist() == ["stop", "go", "go"]
    np.testing.assert_allclose(model.predict_proba(test), [[0.2, 0.8], [0.6, 0.4], [0.6, 0.4]])


@pytest.mark.filterwarnings("ignore:.* that the model has not seen")
def test_a_value_is_the_same_level_in_any_type():
    model = JuntaClassifier(k=1).fit([[0.1], [1], [2], [2], [2]], list("abccc"))
    for dtype in (np.float32, object):
        assert model.predict(np.array([[0.1], [1]], dtype)).tolist() == ["a", "b"]
    assert model.predict([[1], ["other"]]).tolist() == ["b", "c"]


def test_a_binned_column_takes_any_number_and_no_text():
    x = np.linspace(0, 1, 100)[:, None]
    model = JuntaClassifier(k=1).fit(x, x[:, 0] > 0.75)
    assert model.predict([[-9], [0.7], [0.8], [np.inf]]).tolist() == [False, False, True, True]
    assert model.predict([[None]]).tolist() == [False]
    with pytest.raises(ValueError, match="column 'x0': expected float64 values to bin"):
        model.predict([["high"]])


def test_rejects_reordered_columns():
    table = pd.DataFrame({"a": [0, 1], "b": [1, 1]})
    with pytest.raises(ValueError, match="same order"):
        JuntaClassifier(k=1).fit(table, [0, 1]).predict(table[["b", "a"]])


@pytest.mark.parametrize("options", [{"class_weight": "balanced"}, {"criterion": "balanced_error"}])
def test_a_rare_class_wins_where_it_is_over_its_proportion(options):
    X, y = [[0]] * 80 + [[1]] * 20, [0] * 79 + [1] + [0] * 15 + [1] * 5
    assert JuntaClassifier(k=1).fit(X, y).predict([[0], [1]]).tolist() == [0, 0]
    model = JuntaClassifier(k=1, **options).fit(X, y)
    assert model.predict([[0], [1]]).tolist() == [0, 1]
    assert model.table_.to_numpy().tolist() == [[79, 1, 0], [15, 5, 1]]


def test_under_any_weights_the_likeliest_class_is_the_prediction():
    for seed in range(30):
        rng = np.random.default_rng(seed)
        X, y = rng.integers(4, size=(60, 3)), rng.integers(3, size=60)
        model = JuntaClassifier(k=3).fit(X, y, sample_weight=rng.exponential(size=60) ** 3)
        probabilities = model.predict_proba(X)
        np.testing.assert_array_equal(probabilities.argmax(axis=1), model.predict(X))
        np.testing.assert_allclose(probabilities.sum(axis=1), 1)
        assert probabilities.min() >= 0


def test_omitted_missing_values_predict_nothing():
    X, y = [[0]] * 5 + [[1]] * 2 + [[None]] * 2, list("aaaaabbbb")
    assert JuntaClassifier(k=1).fit(X, y).predict([[None]]).tolist() == ["b"]
    assert JuntaClassifier(k=1, missing="omit").fit(X, y).predict([[None]]).tolist() == ["a"]


def test_numbers_written_as_text_predict_as_numbers():
    x = np.arange(100)[:, None] % 10
    for bins in (2, 10):
        model = JuntaClassifier(k=1, numeric=0, n_bins=bins).fit(x.astype(str), x[:, 0] > 4)
        assert model.score(x.astype(str), x[:, 0] > 4) == 1


def test_aic_chooses_where_errors_all_tie():
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(2000, 12))
    y = rng.random(2000) < np.where(X[:, 4] ^ X[:, 9], 0.2, 0.01)
    assert JuntaClassifier(k=2).fit(X, y).features_.tolist() == [4, 9]
    assert "ties with guessing" in str(JuntaClassifier(2, "error").fit(X, y).result_)
