"""Find two SNPs with no marginal effects among 1,000, and draw docs/figures/epistasis.png."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import juntas

rng = np.random.default_rng(0)
alleles = rng.binomial(2, 0.5, size=(1600, 1000))
X = pd.DataFrame(np.array(["AA", "Aa", "aa"])[alleles]).add_prefix("snp")
risk = np.where((alleles[:, 271] + alleles[:, 828]) % 2, 0.65, 0.35)
y = np.where(rng.random(len(X)) < risk, "case", "control")

result = juntas.search(X, y, k=2)
print(result)

figure = Figure(figsize=(11, 4.8))
juntas.plot.cells(result, X, y, ax=figure.add_axes((0.01, 0.01, 0.43, 0.98)))
juntas.plot.scores(result, ax=figure.add_axes((0.56, 0.11, 0.36, 0.77)))
figure.savefig(Path(__file__).parents[1] / "docs" / "figures" / "epistasis.png", dpi=130)
