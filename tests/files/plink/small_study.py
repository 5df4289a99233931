"""The genotypes that the tests write into PLINK's files."""

import numpy as np

SAMPLE_COUNT, SNP_COUNT = 203, 40
RNG = np.random.default_rng(0)
CALLS = RNG.integers(3, size=(SAMPLE_COUNT, SNP_COUNT)).astype(float)
IS_CASE = (CALLS[:, 3] == 2) ^ (CALLS[:, 4] == 0)
CALLS[:, 5:][RNG.random((SAMPLE_COUNT, SNP_COUNT - 5)) < 0.05] = np.nan
SAMPLE_INDICES = np.arange(SAMPLE_COUNT)
NAMES = [f"rs{i}" for i in range(SNP_COUNT)]


def rewrite_lines(path, transform):
    """Replace each line with `transform(line index, fields)`."""
    lines = path.read_text().splitlines()
    path.write_text("\n".join(transform(i, line.split()) for i, line in enumerate(lines)) + "\n")
