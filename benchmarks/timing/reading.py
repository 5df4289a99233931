"""The readers relative to pandas, and the start-up of the command line."""

import csv
import sys
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from juntas.files import read_table
from timing import data
from timing.measurement import Measurement, record_ratio, record_timing
from timing.trial import Benchmark, Shape, Trial
from timing.usage import time_call, time_cli, time_process

_WIDE, _LONG = Shape(2_000, 10_000), Shape(500_000, 20)
DIGITS, _LETTERS = ["0", "1", "2"], ["AA", "AG", "GG"]


class Case(NamedTuple):
    shape: Shape
    cells: list[str]
    has_float_target: bool = False
    is_quoted: bool = False
    max_ratio: float | None = 1.2


CASES = {
    "csv-small": Case(Shape(1_000, 20), DIGITS, max_ratio=None),
    "csv-wide": Case(_WIDE, DIGITS),
    "csv-wide-missing": Case(_WIDE, DIGITS * 16 + ["NA"]),
    "csv-wide-text": Case(_WIDE, _LETTERS),
    "csv-wide-quoted": Case(_WIDE, _LETTERS, is_quoted=True),
    "csv-long": Case(_LONG, DIGITS, max_ratio=None),
    "csv-long-missing": Case(_LONG, DIGITS * 16 + ["NA"], max_ratio=None),
    "csv-long-text": Case(_LONG, _LETTERS, max_ratio=None),
    "csv-long-float-target": Case(_LONG, DIGITS, has_float_target=True, max_ratio=None),
}


def measure_csv(case: Case, trial: Trial) -> Iterator[Measurement]:
    shape, rng, path = trial.scale_rows(case.shape), trial.rng, trial.directory / "table.csv"
    y = rng.normal(size=shape.row_count) if case.has_float_target else data.make_labels(shape, rng)
    cells = np.array(case.cells, object)
    with path.open("w", newline="") as file:
        writer = csv.writer(
            file,
            quoting=csv.QUOTE_ALL if case.is_quoted else csv.QUOTE_MINIMAL,
            lineterminator="\n",
        )
        writer.writerow([*(f"rs{i}" for i in range(shape.column_count)), "y"])
        rows = zip(data.make_levels(shape, rng, len(cells)), y.tolist(), strict=True)
        writer.writerows([*cells[row].tolist(), label] for row, label in rows)
    usage, reference, unchunked = trial.run_interleaved(
        time_call(read_table, path, "y"),
        time_call(pd.read_csv, path, sep=","),
        time_call(pd.read_csv, path, sep=",", low_memory=False),
    )
    yield record_ratio("read_table", shape, usage, "read_csv", reference, max_ratio=case.max_ratio)
    yield record_ratio("read_table", shape, usage, "read_csv(low_memory=False)", unchunked)


def measure_bed(nominal: Shape, trial: Trial) -> Iterator[Measurement]:
    shape, rng = trial.scale_subsets(nominal), trial.rng
    bed = data.write_bed(
        trial.directory / "a.bed", data.make_genotypes(shape, rng), data.make_labels(shape, rng)
    )
    (usage,) = trial.run_interleaved(time_cli("search", bed, "-k", shape.k, "--threads", 1))
    yield record_timing("juntas search, the whole process", shape, usage)


def measure_startup(trial: Trial) -> Iterator[Measurement]:
    usage, reference = trial.run_interleaved(
        time_cli("--help"), time_process(sys.executable, "-c", "import numpy")
    )
    yield record_ratio("juntas --help", "", usage, "import numpy", reference)


BENCHMARKS: dict[str, Benchmark] = {
    **{name: partial(measure_csv, case) for name, case in CASES.items()},
    "bed-small": partial(measure_bed, Shape(2_000, 100, 1)),
    "bed-large": partial(measure_bed, Shape(2_000, 100_000, 1)),
    "help": measure_startup,
}
