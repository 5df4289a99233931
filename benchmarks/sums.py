"""Compares a sum of juntas with CatBoost, HistGradientBoosting and the EBM of InterpretML."""

import json
import time
import warnings
from collections.abc import Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn import ensemble
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.model_selection import KFold, StratifiedKFold
from threadpoolctl import threadpool_limits

import juntas
import real_tables

FOLD_COUNT, NOISE_RUN_COUNT = 3, 200
LARGE_SHAPES = [(2_000, 10_000), (1_000_000, 50)]


class Score(NamedTuple):
    loss: float
    seconds: float


def create_model(method: str, is_classification: bool, categorical: Iterable[str] = ()) -> Any:
    kind = "Classifier" if is_classification else "Regressor"
    if method == "CatBoost":
        import catboost

        options = {"thread_count": 1, "verbose": False, "allow_writing_files": False}
        return getattr(catboost, f"CatBoost{kind}")(cat_features=list(categorical), **options)
    if method == "EBM":
        from interpret import glassbox

        return getattr(glassbox, f"ExplainableBoosting{kind}")(outer_bags=2, n_jobs=1)
    if method == "boosting":
        estimator = getattr(ensemble, f"HistGradientBoosting{kind}")
        return estimator(early_stopping=True, max_iter=1000, random_state=0)
    if method == "junta":
        return getattr(juntas, f"Junta{kind}")(n_jobs=1, progress=False)
    return getattr(juntas, f"JuntaSum{kind}")(n_jobs=1, compact=method == "compact")


def convert_for_catboost(X: pd.DataFrame) -> pd.DataFrame:
    """Return `X` with dates as integers, and with a label for missing categories."""
    X = X.astype(dict.fromkeys(X.select_dtypes("datetime"), "int64"))
    for name in X.select_dtypes("category"):
        X[name] = X[name].astype(object).fillna("(missing)").astype(str).astype("category")
    return X


def cross_validate(method: str, X: Any, y: Any, is_classification: bool) -> Score:
    """Return the mean held-out loss, and the mean CPU time of a fit on one thread."""
    categorical: list[str] = []
    if method == "CatBoost":
        X = convert_for_catboost(X)
        categorical = list(X.select_dtypes("category"))
    splitter = StratifiedKFold if is_classification else KFold
    scores = []
    for train, test in splitter(FOLD_COUNT, shuffle=True, random_state=0).split(X, y):
        model = create_model(method, is_classification, categorical)
        with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
            start = time.process_time()
            model.fit(X.take(train, axis=0), y[train])
            seconds = time.process_time() - start
            rows = X.take(test, axis=0)
            if is_classification:
                scores.append((log_loss(y[test], model.predict_proba(rows)), seconds))
            else:
                scores.append((mean_squared_error(y[test], model.predict(rows)), seconds))
    return Score(*np.mean(scores, axis=0).tolist())


def score_baseline(method: str, table: real_tables.RealTable, cache_path: Path | None) -> Score:
    cache = json.loads(cache_path.read_text()) if cache_path and cache_path.exists() else {}
    if (key := f"{table.name} {method}") not in cache:
        cache[key] = cross_validate(method, *table[1:])
        if cache_path:
            cache_path.write_text(json.dumps(cache))
    return Score(*cache[key])


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*cells: str) -> None:
    print()
    print_row(*cells)
    print("|---" * len(cells) + "|")


def compare_with_catboost(names: str, title: str, cache_path: Path | None) -> np.ndarray:
    """Print and return each table's loss and time, as ratios to CatBoost's."""
    print_header(title, "Rows", "Loss", "÷ CatBoost's", "Time ÷ CatBoost's")
    ratios = []
    for table in map(real_tables.load_table, names.split()):
        score = cross_validate("sum", *table[1:])
        ratios.append(np.divide(score, score_baseline("CatBoost", table, cache_path)))
        cells = (f"{ratio:.3f}" for ratio in ratios[-1])
        print_row(table.name, f"{len(table.y):,}", f"{score.loss:.4g}", *cells)
    print_row("median", "", "", *(f"{median:.3f}" for median in np.median(ratios, axis=0)))
    return np.array(ratios)


def compare_with_boosting(names: str, title: str, cache_path: Path | None) -> list[float]:
    """Print each table's ratios, and return their geometric means."""
    print_header(title, "Loss", "÷ boosting's", "÷ EBM's", "Time ÷ EBM's", "Compact ÷ default")
    ratios = []
    for table in map(real_tables.load_table, names.split()):
        score, compact = (cross_validate(method, *table[1:]) for method in ("sum", "compact"))
        boosting, ebm = (score_baseline(each, table, cache_path) for each in ("boosting", "EBM"))
        losses = score.loss / boosting.loss, score.loss / ebm.loss
        ratios.append([*losses, score.seconds / ebm.seconds, compact.loss / score.loss])
        print_row(table.name, f"{score.loss:.4g}", *(f"{ratio:.3f}" for ratio in ratios[-1]))
    means: list[float] = np.exp(np.log(ratios).mean(axis=0)).tolist()
    print_row("geometric mean", "", *(f"{mean:.3f}" for mean in means))
    return means


def compare_with_one_junta(problems: Iterable[Any]) -> float:
    """Return the largest ratio of the sum's loss to one junta's."""
    print_header("Hidden interaction", "Log-loss", "One junta's", "Boosting's")
    max_ratio = 0.0
    for name, X, y, _ in problems:
        losses = [cross_validate(each, X, y, True).loss for each in ("sum", "junta", "boosting")]
        print_row(name, *(f"{loss:.4f}" for loss in losses))
        max_ratio = max(max_ratio, losses[0] / losses[1])
    return max_ratio


def fit_noise(seed: int) -> Iterator[bool]:
    """Yield for each run on pure noise whether the model is a constant."""
    rng = np.random.default_rng(seed)
    for run in range(NOISE_RUN_COUNT):
        X, y, is_classification = rng.normal(size=(1000, 30)), rng.normal(size=1000), run % 2 == 0
        model = create_model("sum", is_classification)
        yield not model.fit(X, y > 0 if is_classification else y).subsets_


def fit_large_table(row_count: int, column_count: int) -> tuple[float, float]:
    """Return the CPU seconds of a fit, and the memory that it adds as a multiple of the data's."""
    import resource

    rng = np.random.default_rng(0)
    X = rng.standard_normal((row_count, column_count), np.float32)
    logits = X[:, :8].sum(axis=1) / 2 + np.sin(2 * X[:, 8]) + 1.5 * X[:, 9] * X[:, 10]
    y = logits > rng.logistic(size=row_count)
    model = create_model("sum", True)
    before = resource.getrusage(resource.RUSAGE_SELF)
    model.fit(X, y)
    after = resource.getrusage(resource.RUSAGE_SELF)
    if (9, 10) not in model.subsets_:
        raise AssertionError(f"the planted pair was missed in {row_count:,} x {column_count:,}")
    seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return seconds, (after.ru_maxrss - before.ru_maxrss) * 1024 / X.nbytes


def main(hidden_interactions: Iterable[Any], seed: int, cache_path: Path | None) -> None:
    compare_with_catboost(real_tables.UNTIDY_TUNING, "Untidy, tuned on", cache_path)
    untidy = compare_with_catboost(real_tables.UNTIDY_HELD_OUT, "Untidy, held out", cache_path)
    compare_with_boosting(real_tables.TUNING, "Tidy, tuned on", cache_path)
    tidy = compare_with_boosting(real_tables.HELD_OUT, "Tidy, held out", cache_path)
    junta_ratio = compare_with_one_junta(hidden_interactions)
    print_header("Measure, on the held-out tables", "Result", "Target")
    for measure, result, target in [
        ("untidy: median loss ÷ CatBoost's", np.median(untidy[:, 0]), 0.97),
        ("untidy: largest loss ÷ CatBoost's", untidy[:, 0].max(), 1.1),
        ("untidy: largest time ÷ CatBoost's", untidy[:, 1].max(), 0.333),
        ("tidy: loss ÷ boosting's", tidy[0], 0.97),
        ("tidy: loss ÷ EBM's", tidy[1], 1.0),
        ("tidy: time ÷ EBM's", tidy[2], 0.1),
        ("hidden interactions: largest loss ÷ one junta's", junta_ratio, 1.03),
    ]:
        print_row(measure, f"{result:.3f}", f"at most {target}")
    fraction = np.mean(list(fit_noise(seed)))
    print_row("runs with no table, on 30 columns of noise", f"{fraction:.1%}", "at least 95%")
    for shape in LARGE_SHAPES:
        # A new process has a peak memory that no earlier fit has raised.
        with ProcessPoolExecutor(1, get_context("forkserver")) as pool:
            seconds, memory = pool.submit(fit_large_table, *shape).result()
        result = f"{seconds:.0f} s, and {memory:.1f}x the data in memory"
        print_row(
            f"{shape[0]:,} x {shape[1]:,} of float32", result, "a minute, and a small multiple"
        )
