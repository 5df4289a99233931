"""The scans in tests/saved/interactions-v1, which commit 1a1cddf wrote by running this file.

Never regenerate them. For every case but "unchanged", the current baseline has other residuals.
The case "day" has a column of day numbers, which that commit dropped as an identifier.
"""

import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

import juntas

CASES = ("unchanged", "offset", "outlier", "duplicates")


def make_arguments(case):
    """Use integer arithmetic only, so that the data do not depend on NumPy's version."""
    state = np.arange(1, 300 * 82 + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    uniform = ((state ^ (state >> np.uint64(27))) >> np.uint64(40)).reshape(300, 82) / 2**24
    X, age = (uniform[:, :80] < 0.4).reshape(300, 40, 2).sum(axis=2), 30 + 40 * uniform[:, 80]
    y = 0.05 * age + 0.9 * X[:, 3] * X[:, 8] + 3 * uniform[:, 81]
    if case == "day":
        return {"X": pd.DataFrame(X).add_prefix("rs").assign(day=range(1, 301)), "y": y}
    if case == "offset":
        return {"X": X, "y": y, "offset": 0.1 * age}
    if case == "outlier":
        age[5] = 999
    rows = np.r_[:300, : 60 if case == "duplicates" else 0]
    return {"X": X[rows], "y": y[rows], "covariates": age[rows]}


if __name__ == "__main__":
    from juntas._search.running.job import Work  # exists only in that commit

    def run_half(work, subset_range, tick=None, run=Work.run):
        run(work, (subset_range[0], sum(subset_range) // 2))
        raise KeyboardInterrupt

    for case in *CASES, "day":
        for index in (1, 2):
            shard = juntas.interactions_shard(**make_arguments(case), index=index, count=2)
            shard.save(Path(sys.argv[1], f"{case}.{index}"))
    Work.run = run_half
    for case in *CASES, "day":
        with suppress(KeyboardInterrupt):
            juntas.interactions(
                **make_arguments(case), checkpoint=Path(sys.argv[1], f"{case}.json")
            )
