"""juntas relative to other tools."""

from collections.abc import Iterator
from functools import partial

from sklearn.tree import DecisionTreeClassifier

import juntas
from timing import core, data, peers
from timing.measurement import Measurement, record_ratio, record_skip
from timing.search_options import BASE_SHAPE
from timing.trial import Benchmark, Shape, Trial
from timing.usage import time_call, time_cli


def compare_with_loop(
    nominal: Shape, levels: range, min_speedup: float, trial: Trial
) -> Iterator[Measurement]:
    shape, rng = trial.scale_subsets(nominal), trial.rng
    X, y = (
        data.make_levels(shape, rng, rng.choice(levels, shape.column_count)),
        data.make_labels(shape, rng),
    )
    timers = (
        data.time_search(X, y, shape.k, "error"),
        peers.time_bincount_loop(X, y, shape.k, trial),
    )
    usage, reference = trial.run_interleaved(*timers)
    label = "error, " + (f"{levels[0]}-{levels[-1]} levels" if len(levels) > 1 else "bits")
    yield record_ratio(
        label, shape, usage, "a NumPy bincount loop", reference, min_speedup=min_speedup
    )


def compare_with_tree(trial: Trial) -> Iterator[Measurement]:
    shape = trial.scale_rows(Shape(1_000, 20, 2))
    X = data.make_levels(shape, trial.rng)
    y = data.make_parity_labels(X, shape.k, 0.1, trial.rng)
    large = data.make_levels(
        shape._replace(row_count=trial.scale_rows(Shape(10**6, 20)).row_count), trial.rng
    )
    models = juntas.JuntaClassifier(shape.k, "error"), DecisionTreeClassifier(max_depth=3)
    for label, method, arguments in [
        ("fit", "fit", (X, y)),
        ("predict one row", "predict", (X[:1],)),
        ("predict many rows", "predict", (large,)),
        ("predict many float32 rows", "predict", (large.astype("float32"),)),
    ]:
        usage, reference = trial.run_interleaved(
            *(time_call(getattr(m, method), *arguments) for m in models)
        )
        size = shape._replace(row_count=len(arguments[0]))
        yield record_ratio(label, size, usage, "a depth-3 tree", reference, max_ratio=1)


def compare_with_plink(trial: Trial) -> Iterator[Measurement]:
    shape, label = trial.scale_subsets(Shape(2_000, 20_000, 2)), "juntas search, the whole process"
    X, y = data.make_genotypes(shape, trial.rng), data.make_labels(shape, trial.rng)
    if not (plink := peers.time_plink(X, y, shape.k, trial)):
        yield record_skip(label, "no plink1.9")
        return
    bed = data.write_bed(trial.directory / "study.bed", X, y)
    usage, reference = trial.run_interleaved(
        time_cli("search", bed, "-k", shape.k, "--threads", 1), plink
    )
    yield record_ratio(label, shape, usage, "plink1.9", reference, min_speedup=8)


def compare_cpp_with_python(trial: Trial) -> Iterator[Measurement]:
    shape, label = trial.scale_subsets(BASE_SHAPE), "the C++ API"
    X, y = data.make_genotypes(shape, trial.rng), data.make_labels(shape, trial.rng)
    if not (cpp_timer := core.time_job("search", X, y, shape.k, trial)):
        yield record_skip(label, core.MISSING_LIBRARY)
        return
    usage, reference = trial.run_interleaved(cpp_timer, data.time_search(X, y, shape.k))
    yield record_ratio(label, shape, usage, "juntas.search", reference, max_ratio=1)


BENCHMARKS: dict[str, Benchmark] = {
    "levels-k2": partial(compare_with_loop, Shape(3_000, 500, 2), range(10, 31), 4),
    "levels-k3": partial(compare_with_loop, Shape(3_000, 80, 3), range(10, 31), 4),
    "few-rows": partial(compare_with_loop, Shape(100, 300, 3), range(2, 3), 20),
    "deep": partial(compare_with_loop, Shape(100, 30, 8), range(2, 3), 20),
    "tree": compare_with_tree,
    "plink": compare_with_plink,
    "cpp": compare_cpp_with_python,
}
