"""Shared utilities for the tests of checkpoints, executors and shards."""

import json
from dataclasses import fields
from unittest.mock import patch

import numpy as np
import pytest

import juntas
from juntas._execution.job import SearchSession


def make_problem(rows=300, columns=60, seed=0):
    """Genotypes with a weak pair, copied columns that tie, and missing values."""
    random = np.random.default_rng(seed)
    X = random.binomial(2, random.uniform(0.1, 0.5, columns), (rows, columns)).astype(float)
    y = ((X[:, 3] + X[:, 17]) % 2 == 1) ^ (random.random(rows) < 0.35)
    X[:, -1], X[:, -2] = X[:, 3], X[:, 17]
    X[random.random(rows) < 0.05, 5] = np.nan
    return X, y


SETTINGS = [
    {"k": 1},
    {"k": 2, "top": 5000},
    {"k": 3, "n_permutations": 19},
    {"k": 4, "criterion": "error", "top": 40},
    {"k": 3, "rank_by": "gain", "include": [3], "n_permutations": 5, "missing": "omit"},
    {"k": 3, "criterion": "squared_error", "min_distance": 4, "loci": np.arange(60)},
    {"k": 2, "include": [3, 17]},
]


def assert_same(result, expected):
    for field in fields(expected):
        actual_value, expected_value = getattr(result, field.name), getattr(expected, field.name)
        assert type(actual_value) is type(expected_value), field.name
        assert np.array_equal(actual_value, expected_value), field.name


def retry_with_more_time(search, is_sufficient):
    """Double `max_time` until `is_sufficient` holds, so that a slow machine does not fail."""
    for max_time in 0.1 * 2.0 ** np.arange(9):
        if is_sufficient(result := search(max_time)):
            return result
    pytest.fail(f"{max_time} seconds were not enough: {result}")


def make_parity(seed, rows, columns, k, noise, one_probability=0.5):
    """Return binary X, a parity with `noise` of its labels flipped, and the parity's columns."""
    rng = np.random.default_rng(seed)
    X = (rng.random((rows, columns)) < one_probability).astype(np.int8)
    planted = tuple(sorted(rng.choice(columns, k, replace=False).tolist()))
    is_wrong = rng.permutation(rows) < int(noise * rows)
    return X, (X[:, planted].sum(axis=1) + is_wrong + seed) % 2, planted


def run_until_interrupt(fraction, *arguments, call=juntas.search, **options):
    """Raise KeyboardInterrupt after `fraction` of the first pending range is ranked."""

    def run(session, subsets, callback=None, original=SearchSession.run):
        if not session.count_pending([subsets]) or session.job.free_k < 1:
            return original(session, subsets)
        first, end = session.get_pending_ranges([subsets])[0]
        original(session, (first, first + max(1, int(fraction * (end - first)))))
        raise KeyboardInterrupt

    with patch.object(SearchSession, "run", run), pytest.raises(KeyboardInterrupt):
        call(*arguments, **options)


def count_completed(path):
    stages = json.loads(path.read_text())["stages"]
    return sum(end - first for stage in stages for first, end in stage["done"])
