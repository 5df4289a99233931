"""Prints the false positive rate, power, accuracy and speed of juntas.interactions.

The mice come from Debian's gemma-doc; without it, a simulated panel is used. The rows for PLINK
and FaST-LMM need plink1.9 and the package fastlmm. Times are CPU times on one thread.
"""

import argparse
import gzip
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from math import comb
from pathlib import Path
from typing import Any

import numpy as np
from bed_reader import open_bed
from threadpoolctl import threadpool_limits

import juntas
from juntas._interactions.api import create_driver
from timing.data import make_genotypes, write_bed
from timing.trial import Shape
from timing.usage import time_process

sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))
import simulated_studies as studies

MICE_DIRECTORY = Path("/usr/share/doc/gemma/example")
_PLINK_COLUMN_COUNTS = {True: 700, False: 2000}  # by whether the target is binary; a few seconds
_SHORTLIST_SIZE = 40


def run_test(X: Any, y: Any, **options: Any) -> juntas.InteractionResult:
    return juntas.interactions(X, y, n_jobs=1, progress=False, **options)


def time_call(function: Callable[..., object], *arguments: Any, **keywords: Any) -> float:
    start = time.process_time()
    function(*arguments, **keywords)
    return time.process_time() - start


def load_panel(directory: Path) -> Any:
    """Return the genotypes of the mice at their common, fully typed SNPs."""
    if not MICE_DIRECTORY.exists():
        print("gemma-doc is not installed, so the linked SNPs and the relatives are simulated.")
        return studies.simulate_panel(np.random.default_rng(0), sample_count=2000)
    for suffix in ("bed", "bim", "fam"):
        compressed = (MICE_DIRECTORY / f"mouse_hs1940.{suffix}.gz").read_bytes()
        (directory / f"mice.{suffix}").write_bytes(gzip.decompress(compressed))
    calls = open_bed(directory / "mice.bed").read(dtype="int8", order="C")
    return calls[:, (calls >= 0).all(axis=0) & (calls.std(axis=0) > 0.3)]


def measure_false_positives(options: argparse.Namespace, directory: Path) -> Iterator[list[str]]:
    headers = (f"{row_count:,} rows" for row_count in options.rows)
    yield [f"Studies with a false positive, of {options.studies}", *headers]
    panel, shortlist_name = load_panel(directory), "relatives, and a shortlist of SNPs"

    def has_false_positive(name: str, row_count: int, index: int) -> bool:
        rng = np.random.default_rng([options.seed, row_count, index])
        if name == shortlist_name:  # as the command line runs --columns-from
            X, y, _ = studies.simulate_relatives(rng, row_count, panel)
            shortlist = X[:, np.sort(rng.choice(X.shape[1], _SHORTLIST_SIZE, replace=False))]
            result = create_driver(None, top=1, n_jobs=1).run_test(shortlist, y, background=X)
        else:
            X, y, covariates = studies.NULL_STUDIES[name](rng, row_count, panel)
            result = run_test(X, y, covariates=covariates, top=1)
        return bool(result.significant.any())

    for name in (*studies.NULL_STUDIES, shortlist_name):
        rates = (
            np.mean([has_false_positive(name, row_count, i) for i in range(options.studies)])
            for row_count in options.rows
        )
        yield [name, *(f"{rate:.1%}" for rate in rates)]


def measure_power(options: argparse.Namespace, directory: Path) -> Iterator[list[str]]:
    yield ["Power with five main effects", "juntas", "full GLM"]
    cases = [(model, is_binary, 0) for model in studies.MODELS for is_binary in (False, True)]
    for model, is_binary, masking_effect in [*cases, ("product", False, 5)]:
        detections = []
        for index in range(options.studies):
            rng = np.random.default_rng([options.seed, index])
            X, y = studies.simulate_interaction(rng, model, is_binary)
            masking = masking_effect * np.prod(X[:, 10:12] - X[:, 10:12].mean(axis=0), axis=1)
            result = run_test(X, y + masking if masking_effect else y, top=3)
            is_detected = studies.PAIR in result.subsets[: result.significant.sum()]
            detections.append((is_detected, studies.compute_glm_p(X, y) <= result.threshold))
        name = f"{model}, {'binary' if is_binary else 'numeric'}"
        name += ", masked by a large pair" if masking_effect else ""
        yield [name, *(f"{rate:.1%}" for rate in np.mean(detections, axis=0))]


def measure_thresholds(options: argparse.Namespace, directory: Path) -> Iterator[list[str]]:
    yield [f"Linked markers, {options.permutations} permutations", "Bonferroni", "permutations"]
    panel = load_panel(directory)

    def find_significant(is_cross: bool, is_binary: bool, effect: float, index: int) -> list[bool]:
        rng = np.random.default_rng([options.seed, index])
        if is_cross:
            X = studies.simulate_backcross(rng, 200, 4, 25, 0.01)
            mean = 0.7 * X[:, 10] + effect * (X[:, 35] - 0.5) * (X[:, 85] - 0.5)
        else:  # four windows of adjacent SNPs in 300 relatives, and a polygenic trait
            rows = panel[rng.choice(len(panel), 300, replace=False)]
            starts = rng.choice(panel.shape[1] // 50, 4, replace=False) * 50
            X = rows[:, (starts[:, None] + np.arange(50)).ravel()]
            mean = X @ rng.normal(size=X.shape[1])
            mean = (mean - mean.mean()) / mean.std()
        y = studies.draw_target(rng, mean, is_binary)
        result = run_test(X, y, top=1, n_permutations=options.permutations, random_state=index)
        return [bool(result.p_values[0] <= 0.05 / result.n_subsets), bool(result.significant[0])]

    for name, *case in (
        ("false positives: backcross, numeric", True, False, 0),
        ("false positives: backcross, binary", True, True, 0),
        ("false positives: relatives, numeric", False, False, 0),
        ("false positives: relatives, binary", False, True, 0),
        ("power: backcross, numeric", True, False, 1.1),
        ("power: backcross, binary", True, True, 2.6),
    ):
        outcomes = [find_significant(*case, index) for index in range(options.studies)]
        yield [name, *(f"{rate:.1%}" for rate in np.mean(outcomes, axis=0))]


def measure_job_ratios(options: argparse.Namespace, directory: Path) -> Iterator[list[str]]:
    shape, rng = Shape(5000, options.columns // 5, 2), np.random.default_rng(options.seed)
    yield [f"5,000 x {shape.column_count:,} with 10 covariates", "seconds", "ratio to one test"]
    X, covariates = make_genotypes(shape, rng), rng.normal(size=(shape.row_count, 10))
    Y = 0.5 * covariates[:, :1] + rng.normal(size=(shape.row_count, 20))
    for baseline in "covariates", "auto":
        common = {"covariates": covariates, "baseline": baseline, "n_jobs": 1, "progress": False}
        single = time_call(juntas.interactions, X, Y[:, 0], **common)
        yield [f"one test, baseline={baseline}", f"{single:.1f}", ""]
        seconds = time_call(juntas.interactions, X, Y[:, 0], n_permutations=100, **common)
        yield ["  with 100 permutations", f"{seconds:.1f}", f"{seconds / single:.1f}x"]
    seconds = time_call(juntas.interactions_many, X, Y, **common)
    yield ["  20 targets", f"{seconds:.1f}", f"{seconds / single:.1f}x"]


def measure_agreement(options: argparse.Namespace, directory: Path) -> Iterator[list[str]]:
    yield ["Largest difference in log10 p", "", ""]
    rng, differences = np.random.default_rng(options.seed), []
    for is_binary in (False, True) * 10:
        X, y = studies.simulate_interaction(rng, "threshold", is_binary)
        covariates = X[:, : studies.MAIN_EFFECT_COUNT]
        result = run_test(
            X, y, subsets=[studies.PAIR], covariates=covariates, baseline="covariates"
        )
        differences.append(np.log10(result.figures["general_p"][0] / studies.compute_glm_p(X, y)))
    yield ["from statsmodels, in 20 studies", f"{np.abs(differences).max():.1g}", ""]
    if find_spec("fastlmm"):
        difference = _compare_with_fastlmm(rng, load_panel(directory))
        yield ["from FaST-LMM, in 200 pairs of relatives", f"{difference:.2f}", ""]


def _compare_with_fastlmm(rng: np.random.Generator, panel: Any) -> float:
    """FaST-LMM gets the same columns and terms, but not the selected main effects or clusters."""
    from fastlmm.inference.lmm import LMM
    from scipy.stats import chi2

    X = panel[:, :: max(1, panel.shape[1] // 2500)]
    Z = (X - X.mean(axis=0)) / X.std(axis=0) / np.sqrt(X.shape[1])
    y = Z @ rng.normal(size=X.shape[1]) + rng.normal(size=len(X))
    pairs = [rng.choice(X.shape[1], 2, replace=False) for _ in range(200)]
    result = run_test(X, y, subsets=pairs)
    model = LMM()
    model.setK(Z @ Z.T)
    model.sety(y)
    model.setX(np.ones((len(y), 1)))
    heritability = model.findH2(REML=True)["h2"]

    def compute_log_likelihood(design: Any) -> float:
        model.setX(design)
        return -float(np.squeeze(model.nLLeval(h2=heritability, REML=False)["nLL"]))

    differences = []
    for (a, b), p in zip(result.subsets, result.figures["product_p"], strict=True):
        lower = np.c_[np.ones(len(y)), X[:, a] == 1, X[:, a] == 2, X[:, b] == 1, X[:, b] == 2]
        full = np.c_[lower, X[:, a] * X[:, b]]
        ratio = 2 * (compute_log_likelihood(full) - compute_log_likelihood(lower))
        differences.append(np.log10((p or 1) / chi2.sf(ratio, 1)))
    return float(np.abs(differences).max())


def measure_speed(options: argparse.Namespace, directory: Path) -> Iterator[list[str]]:
    yield ["Time on 2,000 rows with 8 covariates", "seconds", "ratio to search", "PLINK's ratio"]
    rng = np.random.default_rng(options.seed)

    for shape in Shape(2000, options.columns, 2), Shape(2000, options.columns // 40, 3):
        X, covariates = make_genotypes(shape, rng), rng.normal(size=(shape.row_count, 8))
        trait = 0.5 * covariates[:, 0] + rng.normal(size=shape.row_count)
        search = min(time_call(juntas.search, X, trait > 0, shape.k, n_jobs=1) for _ in range(2))
        for kind, y in ("numeric", trait), ("binary", trait > 0):
            seconds = time_call(run_test, X, y, k=shape.k, covariates=covariates)
            plink = _time_plink(X, y, directory) if shape.k == 2 else None
            yield [
                f"k={shape.k} of {shape.column_count:,}, {kind}",
                f"{seconds:.1f}",
                f"{seconds / search:.1f}x",
                f"{plink / seconds:,.0f}x" if plink else "",
            ]


def _time_plink(X: Any, y: Any, directory: Path) -> float | None:
    """Extrapolate PLINK's CPU time from the first columns. It takes no covariates."""
    if shutil.which("plink1.9") is None:
        return None
    sample = X[:, : _PLINK_COLUMN_COUNTS[y.dtype == bool]]
    prefix = write_bed(directory / "sample.bed", sample, y).with_suffix("")
    flags = "--epistasis", "--allow-no-sex", "--threads", 1
    usage = time_process("plink1.9", "--bfile", prefix, "--out", prefix, *flags)()
    return usage.cpu_seconds * comb(X.shape[1], 2) / comb(sample.shape[1], 2)


SECTIONS = {
    "false_claims": measure_false_positives,
    "power": measure_power,
    "thresholds": measure_thresholds,
    "agreement": measure_agreement,
    "speed": measure_speed,
    "jobs": measure_job_ratios,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--only", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    add("--studies", type=int, default=200, help="the number of studies for each rate")
    add("--rows", type=int, nargs="+", default=[2000, 20_000], help="row counts of null studies")
    add(
        "--columns",
        type=int,
        default=50_000,
        help="for pairs; 1/40 for triples, 1/5 for jobs",
    )
    add("--permutations", type=int, default=19, help="their number in each study of thresholds")
    add("--seed", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory, threadpool_limits(1):
        for section in options.only:
            for name, *values in SECTIONS[section](options, Path(directory)):
                print(f"{name:44}", *(f"{value:>18}" for value in values), flush=True)
            print()


if __name__ == "__main__":
    main()
