"""Public data sets, whose minimum errors were computed independently."""

import json

import numpy as np
import pandas as pd
import pytest

import juntas


def read_data(path, answer):
    X = pd.read_csv(path, sep="," if path.suffix == ".data" else "\t")
    return X, X.pop(answer["label"])


@pytest.fixture
def answers(shared_data):
    return json.loads((shared_data / "answers.json").read_text())


@pytest.fixture
def cases(shared_data, answers):
    cases = [
        (shared_data / name, answer, k)
        for name, answer in answers.items()
        if not name.endswith(".bed")
        for k in answer.get("min_errors", [])
    ]
    assert len(cases) >= 38
    return cases


def test_python(cases, kernel):
    for path, answer, k in cases:
        X, y = read_data(path, answer)
        result = juntas.search(X, y, k=int(k), criterion="error", top=200)
        least = answer["min_errors"][k]
        assert result.errors[0] == least, path.name
        assert list(result.names[0]) == answer["subset"][k]
        assert (result.errors == least).sum() == answer["optimal_subsets"][k]


def test_command_line(cases, cli_json):
    for path, answer, k in cases:
        found = cli_json(path, "--target", answer["label"], "-k", k, "--criterion", "error")
        assert found["rows"] == answer["rows"], path.name
        assert found["results"][0]["errors"] == answer["min_errors"][k]
        assert found["results"][0]["columns"] == [name.strip() for name in answer["subset"][k]]


def test_least_squares(shared_data, answers, kernel):
    (name,) = (name for name in answers if "min_sse" in answers[name])
    X, y = read_data(shared_data / name, answers[name])
    for k, least in answers[name]["min_sse"].items():
        result = juntas.search(X, y, k=int(k), criterion="squared_error")
        assert result.scores[0] * len(y) == pytest.approx(least, abs=1e-7)
        assert list(result.names[0]) == answers[name]["subset"][k]


@pytest.mark.parametrize(
    ("part", "k"),
    [
        ("missing", "2"),
        ("3_Way", "3"),
        ("1000atts", "2"),
        ("3Class", "2"),
        ("parity", "5"),
        ("mux", "6"),
    ],
)
def test_with_no_arguments_the_classifier_picks_the_planted_columns(shared_data, answers, part, k):
    (name,) = (name for name in answers if part in name)
    X, y = read_data(shared_data / name, answers[name])
    model = juntas.JuntaClassifier().fit(X, y)
    assert list(X.columns[model.features_]) == answers[name]["subset"][k]


def test_penncath_has_no_significant_subset(shared_data):
    # After three bytes, a .bed file has two bits per sample for each SNP; 1 is a missing call.
    y = pd.read_csv(shared_data / "penncath_cad.csv")["CAD"]
    packed = np.fromfile(shared_data / "penncath_lite.bed", np.uint8, offset=3).reshape(4367, -1, 1)
    calls = (packed >> np.array([0, 2, 4, 6], np.uint8) & 3).reshape(4367, -1)[:, : len(y)].T
    X = np.where(calls == 1, np.nan, calls.astype(np.float32))

    pair = juntas.search(X, y, k=2, criterion="error")
    assert (pair.errors[0], pair.beats_chance.any()) == (445, False)
    assert juntas.JuntaClassifier().fit(X, y).k_ == 0
    single = juntas.search(X, y, k=1)
    assert (round(single.scores[0], 1), single.owes_to_missing[0]) == (-15.7, True)
    called = juntas.search(X, y, k=1, include=single.subsets[0], missing="omit")
    assert round(called.scores[0], 1) == 1.3
