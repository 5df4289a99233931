"""Prints the false positive rate, power, accuracy and speed of juntas.exposure_interactions.

The last section needs plink2. Times are CPU times on one thread.
"""

import argparse
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import statsmodels.api as sm
from threadpoolctl import threadpool_limits

import juntas
from timing.data import write_bed
from timing.usage import time_process

sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))
import exposure_studies as studies

_SPEED_ROWS, _COVARIATE_COUNT, _PLINK_COLUMNS = 5000, 10, 1500


def measure_false_positives(options: argparse.Namespace, directory: Path) -> Iterator[list[str]]:
    yield [f"Studies with a false positive, of {options.studies}"]
    for name, simulate in studies.NULL_STUDIES.items():
        detections = []
        for index in range(options.studies):
            rng = np.random.default_rng([options.seed, index])
            X, y, exposure = simulate(rng, options.rows, options.snps)
            covariates = rng.normal(size=(options.rows, _COVARIATE_COUNT))
            result = juntas.exposure_interactions(X, y, exposure, covariates, n_jobs=1)
            detections.append(result.significant.any())
        yield [name, f"{np.mean(detections):.1%}"]


def measure_power(options: argparse.Namespace, directory: Path) -> Iterator[list[str]]:
    """The reference is the model-based Wald test, given the true model and the same threshold."""
    yield ["Power", "juntas", "true model"]
    for name, intercept, effect in ("numeric", None, 7), ("1:1", 0, 15), ("1:20", -3.2, 33):
        detections = []
        for index in range(options.studies):
            rng = np.random.default_rng([options.seed, index])
            X = rng.binomial(2, 0.3, (options.rows, options.snps)).astype(np.int8)
            exposure, covariates = np.split(rng.normal(size=(options.rows, 11)), [1], axis=1)
            design = np.c_[np.ones(options.rows), exposure, X[:, 0], X[:, 0] * exposure[:, 0]]
            mean = (
                0.2 * exposure[:, 0] + effect / options.rows**0.5 * (X[:, 0] - 0.6) * design[:, 1]
            )
            if intercept is None:
                reference = sm.OLS(y := mean + rng.normal(size=options.rows), design).fit()
            else:
                y = studies.draw_classes(rng, intercept + mean)
                reference = sm.Logit(y, design).fit(disp=False)
            result = juntas.exposure_interactions(X, y, exposure, covariates, n_jobs=1)
            is_detected = reference.pvalues[-1] <= result.threshold
            detections.append((result.significant[0], is_detected))
        yield [name, *(f"{rate:.1%}" for rate in np.mean(detections, axis=0))]


def measure_speed(options: argparse.Namespace, directory: Path) -> Iterator[list[str]]:
    """Both programs read a .bed file and write a table. PLINK's time is extrapolated."""
    yield [
        f"{options.columns:,} SNPs",
        "seconds",
        "PLINK's seconds",
        "ratio",
        "median error/SE",
        "max error/SE",
    ]
    if shutil.which("plink2") is None:
        return
    rng = np.random.default_rng(options.seed)
    variables = rng.normal(size=(_SPEED_ROWS, 1 + _COVARIATE_COUNT))
    traits = {"numeric": variables[:, 0] + rng.normal(size=_SPEED_ROWS)}
    traits["binary"] = 1 + studies.draw_classes(rng, 0.5 * variables[:, 0] - 1)
    blocks = range(0, options.columns, 1000)
    X = np.vstack([studies.simulate_genotypes(rng, _SPEED_ROWS, 1000, 0.05).T for _ in blocks]).T
    for missing_rate in 0, 0.01:
        X[tuple(rng.integers(size, size=int(missing_rate * X.size)) for size in X.shape)] = -127
        paths = _write_files(directory, X, variables, traits)
        for trait in traits:
            inputs = paths["all"], "--labels", paths["traits"], "--target", trait
            inputs += "--covariates", paths["covariates"], "--exposure", "v0", "--threads", 1
            arguments = [*map(str, ["interactions", *inputs, "--format", "csv"])]
            output = directory / "juntas.csv"
            seconds = _time_juntas([*arguments, "--baseline", "covariates"], output)
            plink_seconds, expected = _run_plink(paths, trait, directory)
            actual = pd.read_csv(output)["effect"][:_PLINK_COLUMNS].to_numpy()
            difference = np.abs(actual - expected["BETA"]) / expected["SE"]
            plink_seconds *= X.shape[1] / _PLINK_COLUMNS
            name = f"{trait}, {missing_rate:.0%} missing"
            errors = f"{difference.median():.1g}", f"{difference.max():.1g}"
            yield [name, *_format_times(seconds, plink_seconds), *errors]
            if not missing_rate and trait == "numeric":
                times = _format_times(_time_juntas(arguments, output), plink_seconds)
                yield [f"{name}, default baseline", *times]


def _format_times(seconds: float, plink_seconds: float) -> list[str]:
    return [f"{seconds:.1f}", f"{plink_seconds:.1f}", f"{plink_seconds / seconds:.1f}x"]


def _write_files(directory: Path, X: Any, variables: Any, traits: dict[str, Any]) -> dict[str, Any]:
    phenotypes = np.zeros(len(X), np.int8)
    paths = {"all": write_bed(directory / "all.bed", X, phenotypes)}
    paths["sample"] = write_bed(directory / "sample.bed", X[:, :_PLINK_COLUMNS], phenotypes)
    ids = pd.read_csv(directory / "all.fam", sep=r"\s+", header=None, usecols=[0, 1])
    index = pd.MultiIndex.from_frame(ids, names=["FID", "IID"])
    # PLINK gets the products with the exposure, including its square, as covariates.
    products = np.c_[variables, variables * variables[:, :1]]
    for name, values in ("traits", traits), ("covariates", variables), ("products", products):
        paths[name] = directory / f"{name}.tsv"
        frame = pd.DataFrame(values, index)
        frame.add_prefix("" if name == "traits" else "v").to_csv(paths[name], sep="\t")
    return paths


def _time_juntas(arguments: list[str], output: Path) -> float:
    shell = "sh", "-c", '"$@" > "$0"', output
    return time_process(*shell, sys.executable, "-m", "juntas", *arguments)().cpu_seconds


def _run_plink(paths: dict[str, Any], trait: str, directory: Path) -> tuple[float, pd.DataFrame]:
    """Parameter 1 is the SNP; then come the covariates, and their products with the SNP."""
    flags = ["--bfile", paths["sample"].with_suffix(""), "--pheno", paths["traits"]]
    flags += ["--pheno-name", trait, "--covar", paths["products"], "--threads", 1]
    flags += ["--glm", "interaction", "omit-ref", "cols=+beta"]
    flags += ["--parameters", f"1-{2 * (1 + _COVARIATE_COUNT) + 2}", "--out", directory / "plink"]
    seconds = time_process("plink2", *flags, "--memory", 2000)().cpu_seconds
    table = pd.read_csv(next(directory.glob(f"plink.{trait}.glm.*")), sep="\t")
    return seconds, table[table["TEST"] == "ADDxv0"]


SECTIONS = {
    "false_positives": measure_false_positives,
    "power": measure_power,
    "speed": measure_speed,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--only", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    add("--studies", type=int, default=200, help="the number of studies for each rate")
    add("--rows", type=int, default=5000, help="the row count of those studies")
    add("--snps", type=int, default=300, help="their SNP count")
    add("--columns", type=int, default=50_000, help="the SNP count for the times")
    add("--seed", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory, threadpool_limits(1):
        for section in options.only:
            for name, *values in SECTIONS[section](options, Path(directory)):
                print(f"{name:58}", *(f"{value:>16}" for value in values), flush=True)
            print()


if __name__ == "__main__":
    main()
