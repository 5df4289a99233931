"""Searches whose checkpoints and shards each release stored in saved/searches-v*.

Running this file on a release, with its format version as the argument, wrote those fixtures.
They must never be written again: every later release has to resume and merge them.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import juntas

DIRECTORIES = {n: Path(__file__).parents[1] / "saved" / f"searches-v{n}" for n in (1, 2)}
random = np.random.default_rng(0)
X = random.integers(3, size=(200, 24)).astype(float)
PAIR = (X[:, 3] + X[:, 8]) % 2
LABEL = (PAIR == 1) ^ (random.random(200) < 0.3)
NUMBER = np.r_[999, (PAIR + random.normal(size=200))[1:]]
COUNT = random.poisson(4 + 2 * PAIR)
WEIGHTS = random.integers(1, 9, 200)
AGES = np.c_[X, random.integers(20, 50, 200)]
SPARSE = np.where((np.arange(24) > 20) & (random.random(X.shape) < 0.8), np.nan, X)
DAY_NUMBERS = pd.DataFrame(X).add_prefix("x").assign(day=np.arange(200))
ISO_DATES = DAY_NUMBERS.assign(
    day=(np.datetime64("2020-01-01") + AGES[:, -1].astype("m8[D]")).astype(str)
)


def fit_classifier(X, y, **options):
    return juntas.JuntaClassifier(**options).fit(X, y).result_


CASES = {
    "wild": (juntas.search, X, NUMBER, {"k": 3}),
    "wild-auto": (juntas.search, X, NUMBER, {"k": "auto", "max_k": 3}),
    "counts": (juntas.search, X, COUNT, {"k": 3}),
    "weights": (juntas.search, X, LABEL, {"k": 3, "sample_weight": WEIGHTS}),
    "weighted-number": (juntas.search, X, NUMBER, {"k": 3, "sample_weight": WEIGHTS / 7}),
    "copies": (juntas.search, np.r_[X, X], np.r_[LABEL, LABEL], {"k": 3, "n_permutations": 5}),
    "ages": (juntas.search, AGES, LABEL, {"k": 3}),
    "sparse": (juntas.search, SPARSE, LABEL, {"k": 3, "missing": "omit", "rank_by": "gain"}),
    "classifier": (fit_classifier, X, LABEL, {"k": 3}),
}
VERSION_2_CASES = {
    "day-numbers": (juntas.search, DAY_NUMBERS, LABEL, {"k": 3}),
    "iso-dates": (juntas.search, ISO_DATES, LABEL, {"k": 3}),
    "label-auto": (juntas.search, X, LABEL, {"k": "auto", "max_k": 3}),
}
SHARDED = ("weights", "wild")


def get_ranking(result):
    p_values = None if result.p_values is None else result.p_values.tolist()
    subsets = [list(subset) for subset in result.subsets]
    return [result.criterion, subsets, result.scores.round(6).tolist(), p_values]


if __name__ == "__main__":
    from long_searches import run_until_interrupt

    version = int(sys.argv[1])
    directory = DIRECTORIES[version]
    directory.mkdir()
    cases = CASES | VERSION_2_CASES if version > 1 else CASES
    for name, (call, table, y, options) in cases.items():
        run_until_interrupt(
            0.5, table, y, call=call, **options, checkpoint=directory / f"{name}.json"
        )
        for index in (1, 2) * (name in SHARDED):
            juntas.search_shard(table, y, index, 2, **options).save(directory / f"{name}.{index}")
    unfinished = directory / "wild.2-unfinished.json"
    run_until_interrupt(0.5, X, NUMBER, 2, 2, call=juntas.search_shard, k=3, checkpoint=unfinished)
    expected = {
        name: get_ranking(call(*data, **options)) for name, (call, *data, options) in cases.items()
    }
    (directory / "expected.txt").write_text(json.dumps(expected) + "\n")
