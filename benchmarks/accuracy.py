"""Held-out accuracy: one junta against trees and filters, and a sum against boosting."""

import argparse
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import mutual_info_classif
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.tree import DecisionTreeClassifier

import juntas

Array = NDArray[Any]
FOLD_COUNT = 5
# A substring of the file name, a display name, and the size of the planted subset or None.
FILES = [
    ("2-Way_missing", "GAMETES pair, 10% missing", 2),
    ("3_Way", "GAMETES triple", 3),
    ("1000atts", "GAMETES pair in 1,000", 2),
    ("3Class", "three classes", 2),
    ("parity", "parity5+5", 5),
    ("mux6", "mux6", 6),
    ("house-votes", "house votes", None),
    ("agaricus", "mushroom", None),
    ("splice", "splice", None),
]
# The name, k and label function of each problem on 1,000 x 50 bits with 10% label noise.
PLANTED: list[tuple[str, int, Callable[[Array], Array]]] = [
    ("parity of 3", 3, lambda X: X.sum(axis=1) % 2),
    ("(a XOR b) AND c", 3, lambda X: (X[:, 0] ^ X[:, 1]) & X[:, 2]),
    ("majority of 5", 5, lambda X: X.sum(axis=1) > 2),
    ("majority of 15", 15, lambda X: X.sum(axis=1) > 7),
    ("parity of 5", 5, lambda X: X.sum(axis=1) % 2),
]


class Problem(NamedTuple):
    name: str
    X: Array
    y: Array
    planted: set[int] | None


def make_planted_problems(seed: int) -> Iterator[Problem]:
    rng = np.random.default_rng(seed)
    for name, size, label in PLANTED:
        X, columns = rng.integers(2, size=(1000, 50)), rng.permutation(50)[:size]
        yield Problem(name, X, label(X[:, columns]) ^ (rng.random(1000) < 0.1), set(columns))


def load_public_problems(directory: Path) -> Iterator[Problem]:
    answers = json.loads((directory / "answers.json").read_text())
    for substring, name, size in FILES:
        (file,) = (file for file in answers if substring in file)
        frame = pd.read_csv(directory / file, sep="," if file.endswith(".data") else "\t")
        y = frame.pop(answers[file]["label"]).to_numpy()
        X = np.transpose([pd.factorize(frame[column], sort=True)[0] + 1 for column in frame])
        planted = size and set(frame.columns.get_indexer(answers[file]["subset"][str(size)]))
        yield Problem(name, X, y, planted)


def make_tuned_tree() -> GridSearchCV:
    return GridSearchCV(DecisionTreeClassifier(random_state=0), {"max_depth": [3, 6, None]}, cv=3)


def run_fold(problem: Problem, train: Array, test: Array) -> tuple[list[float], list[set[int]]]:
    """Return each method's accuracy and selected columns. All but juntas are given k."""
    X, y = problem.X[train], problem.y[train]
    junta = juntas.JuntaClassifier(progress=False).fit(X, y)
    tree = make_tuned_tree().fit(X, y)
    forest = RandomForestClassifier(300, random_state=0, n_jobs=-1).fit(X, y)
    size = len(problem.planted) if problem.planted else max(1, junta.k_)
    information = mutual_info_classif(X, y, discrete_features=True)
    rankings = [tree.best_estimator_.feature_importances_, forest.feature_importances_, information]
    selected = [np.argsort(-ranking, kind="stable")[:size] for ranking in rankings]
    filtered = make_tuned_tree().fit(X[:, selected[-1]], y)

    X, y = problem.X[test], problem.y[test]
    scores = [model.score(X, y) for model in (junta, tree, forest)]
    return [*scores, filtered.score(X[:, selected[-1]], y)], [
        *map(set, [junta.features_, *selected])
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[2] / "shared" / "data")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", choices=["junta", "sum"])
    parser.add_argument("--peers", type=Path, help="a cache file for the other models' scores")
    options = parser.parse_args()
    problems = list(make_planted_problems(options.seed))
    if options.data.exists():
        problems += load_public_problems(options.data)
    if options.only != "sum":
        compare_one_junta(problems, options.seed)
    if options.only != "junta":
        import sums  # it needs the packages of the group "bench"

        hidden = [p for p in problems if p.name.startswith(("parity", "GAMETES", "three"))]
        sums.main(hidden, options.seed, options.peers)


def compare_one_junta(problems: list[Problem], seed: int) -> None:
    print("Accuracy, and in parentheses the fraction of the planted columns found.\n")
    print(
        "| Data | juntas | Tree | Forest | Mutual information, then a tree |\n|---|---|---|---|---|"
    )
    for problem in problems:
        folds = StratifiedKFold(FOLD_COUNT, shuffle=True, random_state=seed)
        runs = [run_fold(problem, *fold) for fold in folds.split(problem.X, problem.y)]
        cells = [f"{score:.3f}" for score in np.mean([scores for scores, _ in runs], axis=0)]
        if planted := problem.planted:
            recall = np.mean(
                [[len(c & planted) / len(planted) for c in selected] for _, selected in runs],
                axis=0,
            )
            cells = [
                f"{cell} ({fraction:.0%})" for cell, fraction in zip(cells, recall, strict=True)
            ]
        print("|", " | ".join([problem.name, *cells]), "|", flush=True)


if __name__ == "__main__":
    main()
