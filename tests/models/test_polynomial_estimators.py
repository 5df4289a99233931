"""scikit-learn's conventions and Ctrl-C, for the estimators on monomials and the baselines."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import juntas
from juntas import baselines, datasets
from juntas._models.polynomial import fit


class Affine:
    def __repr__(self):
        return "affine"  # the default includes an address, but xdist needs stable test ids

    def __call__(self, X):
        X = X.toarray() if hasattr(X, "toarray") else np.asarray(X)
        return np.nan_to_num(
            np.column_stack([np.ones(len(X)), X if X.dtype != object else X.astype(float)])
        )


ESTIMATORS = [
    juntas.LowDegreeRegressor(),
    juntas.LowDegreeRegressor(max_terms=6),
    juntas.LowDegreeRegressor(1, link="sigmoid"),
    juntas.LowDegreeClassifier(),
    juntas.FourierBasis(),
    juntas.FourierClassifier(),
    juntas.BasisClassifier(Affine()),
    *(getattr(baselines, name)() for name in baselines.__all__),
]


def get_expected_failures(estimator):
    if isinstance(estimator, baselines.RandomisedRounding):
        checks = ["check_methods_sample_order_invariance", "check_methods_subset_invariance"]
        return dict.fromkeys(checks, "each row takes the next random draw")
    if isinstance(estimator, juntas.LowDegreeRegressor | juntas.LowDegreeClassifier):
        checks = [f"check_sample_weight_equivalence_on_{x}_data" for x in ("dense", "sparse")]
        return dict.fromkeys(checks, "cross-validation treats weights as precisions")
    return {}


@estimator_checks.parametrize_with_checks(ESTIMATORS, expected_failed_checks=get_expected_failures)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_column_names_are_checked(estimator):
    estimator_checks.check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_set_output_transform,
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_set_output_transform_polars,
    ],
)
def test_basis_output_feature_names(check):
    check("FourierBasis", juntas.FourierBasis())


def test_a_grid_search_over_a_pipeline():
    data = datasets.make_parity(300, 6, k=2, distribution="markov", random_state=0)
    pipeline = make_pipeline(juntas.FourierBasis(), LogisticRegression())
    search = GridSearchCV(pipeline, {"fourierbasis__degree": [1, 2]}).fit(data.X, data.y)
    assert search.best_params_ == {"fourierbasis__degree": 2}


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_ctrl_c_stops_a_long_fit():
    script = """
import numpy as np
from juntas import LowDegreeRegressor
X = np.random.default_rng(0).integers(2, size=(5000, 1000))
print(flush=True)
LowDegreeRegressor(4, max_terms=99).fit(X, np.arange(5000))
"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as process:
        try:
            process.stdout.readline()
            time.sleep(1)
            process.send_signal(signal.SIGINT)
            assert "KeyboardInterrupt" in process.communicate(timeout=60)[1]
        finally:
            process.kill()


@pytest.mark.parametrize("rows", [50, 60, 100])
def test_rounded_real_columns_have_powers_at_any_row_count(rows):
    X = np.random.default_rng(0).normal(size=(130, 2)).round(1)
    y = X[:, 0] * X[:, 1]
    assert juntas.LowDegreeRegressor().fit(X[:rows], y[:rows]).score(X[100:], y[100:]) > 0.999


def test_a_basis_may_mix_scales():
    rng = np.random.default_rng(0)
    X = np.c_[1.7e9 + rng.uniform(0, 3e7, 500), rng.normal(size=500)]
    model = juntas.BasisClassifier([lambda X: 1, lambda X: X, lambda X: X**2]).fit(X, X[:, 1] > 0.5)
    assert model.rank_ == 5
    assert model.score(X, X[:, 1] > 0.5) > 0.95


def test_overlapping_blas_limits_restore_thread_count(monkeypatch):
    threads = [8]

    @contextmanager
    def limit(limits, user_api):
        """Set a process-wide limit, and restore the previous value on exit."""
        before, threads[0] = threads[0], limits
        yield
        threads[0] = before

    monkeypatch.setattr(fit, "_get_thread_pools", lambda: SimpleNamespace(limit=limit))
    for _ in range(2):
        first, second = fit.limit_blas_threads(1), fit.limit_blas_threads(1)
        first.__enter__()
        second.__enter__()
        assert threads == [1]
        first.__exit__(None, None, None)
        second.__exit__(None, None, None)
        assert threads == [8]
