"""One step past each limit of docs/limits.md is rejected, within 200 MB and a few seconds."""

import re
from pathlib import Path

import pytest

from memory_limit import linux_only, run_with_limits

PAGE = (Path(__file__).parents[2] / "docs" / "limits.md").read_text("utf-8")

# The documented limit, a call that just exceeds it, and a substring of the error message.
LIMIT_CASES = {
    "rows": (
        "2,000,000,000",
        "search(make_zeros(2_000_000_001, 2), make_zeros(2_000_000_001), 1)",
        "rows",
    ),
    "columns": ("100,000,000", "search(make_zeros(2, 100_000_001), [0, 1], 1)", "columns"),
    "levels": ("255", "search(X, y, max_levels=256)", "max_levels=256"),
    "bins": ("255", "search(X, y, n_bins=256)", "n_bins=256"),
    "classes": ("4,096", "search(X, (np.arange(9000) % 4097).astype(str))", "4,097 classes"),
    "k": ("the number of columns", "search(X, y, k=71)", "k=71"),
    "subsets": ("10¹⁹", "search(X, y, k=26)", "subsets"),
    "top": ("1,000,000", "search(X, y, k=5, top=1_000_001)", "top=1,?000,?001"),
    "permutations": ("10,000,000", "search(X, y, n_permutations=10_000_001)", "permutations"),
    "shuffles": (
        "100,000,000",
        "juntas.search_many(X, X[:, :17], n_permutations=5_882_353, max_time=1)",
        "17 targets",
    ),
    "weights": ("10¹⁵", "search(X[:2], [0, 1], frequencies=[10**15, 1])", "weights"),
    "cells": ("1,024", "interactions(X[:, :11], y, 11)", "2,?048 cells"),
    "covariates": ("1,000", "interactions(X[:9], y[:9], covariates=make_zeros(9, 1001))", "1,000"),
    "listed interactions": ("100,000", "interactions(X, y, top=100_001)", "top=100,?001"),
    "refits": ("500,000", "interactions(X, y, 4, max_p=0.002727)", "would refit"),
    "sum's columns": ("12", "Sum(max_k=13).fit(X, y)", "max_k=13"),
    "sum's classes": ("256", "Sum().fit(X, (np.arange(9000) % 257).astype(str))", "256"),
    "sum's labels": ("31,998", "Sum(max_levels=31999).fit(X, y)", "max_levels=31999"),
    "polynomial levels": ("254", "Polynomial(max_levels=255).fit(X, y)", "max_levels=255"),
    "degree": ("100", "Polynomial(101).fit(X, y)", "degree=101"),
    "listed terms": (
        "2,147,483,647",
        "Polynomial(31, solver='iterative', max_memory=1e15).fit(X[:, :31], y)",
        "too many terms: 2,147,483,648",
    ),
    # 22,367 terms, whose square is 4.002 GB.
    "memory": ("4 GB", "Polynomial(2, solver='primal').fit(make_table(99, 211), y[:99])", "4 GB"),
    "candidates": (
        "10¹¹",
        "Polynomial(5, max_terms=5).fit(make_table(99, 414), y[:99])",
        "terms to choose from",
    ),
    "kernel terms": (
        "10¹⁰⁰",
        "Polynomial(100).fit(make_table(99, 430), y[:99])",
        "even for a kernel",
    ),
}

ATTEMPT = """
import pandas  # text labels load it, which alone may pass the cap
from juntas import interactions, search{imports}
X, y = make_table(9000, 70), np.arange(9000) % 2

def make_zeros(*shape):
    return np.broadcast_to(np.uint8(0), shape)

set_limits(megabytes=200, seconds=3)
try:
    {call}
except ValueError as error:
    print(error)
"""

# The limits of files, with the code that writes each file.
VCF = "##fileformat=VCFv4.2\\n#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT a\\n"
FILESET = "write('a.bed', 'l\\x1b\\x01'); write('a.bim', ''); write('a.fam', 'f a 0 0 1 1\\n')"
PAST_IN_FILES = {
    "samples": (
        "10,000,000",
        f"{FILESET}; write('a.fam', 'f\\n', 10_000_001)",
        "read_table('a.bed')",
        "a.fam has too many samples",
    ),
    "variants": (
        "100,000,000",
        f"{FILESET}; write('a.bim', '\\n', 100_000_001)",
        "read_table('a.bed')",
        "a.bim has too many variants",
    ),
    "variants of a pgen": (
        "100,000,000",
        r"open('a.pgen', 'wb').write(b'l\x1b\x10' + (100_000_001).to_bytes(4, 'little'))",
        "read_table('a.pgen')",
        "a.pgen has too many variants",
    ),
    "alleles": (
        "32,768",
        f"import cyvcf2; write('a.vcf', '{VCF}1 5 . A C' + ',C' * 32_767 + ' . . . GT 0/1\\n')",
        "read_table('a.vcf')",
        "too many alleles",
    ),
    "sites": (
        "100,000",
        "write('a.csv', 'y,s' + ''.join(f'\\n{y},' + 'A' * 100_001 for y in range(2)))",
        "read_table('a.csv', 'y', split='s')",
        "100,001 sites",
    ),
    "letters": (
        "2,000,000,000",
        "split, lists = juntas.SequenceSplitter(), [f'A{1 + i % 40_000}C' for i in range(50_001)]",
        "split.fit_transform(lists)",
        "2,000,040,000 letters",
    ),
}

FILE_ATTEMPT = """
import os
from juntas.files import read_table
os.chdir({directory!r})

def write(name, text, times=1):
    with open(name, "w") as file:
        file.write(text.replace(" ", "\\t") * times)

write("small.csv", "y,a\\n0,A\\n1,C\\n")
read_table("small.csv", "y")  # which loads the libraries
{preparation}
set_limits(megabytes=200, seconds=3)
try:
    {call}
except ValueError as error:
    print(error)
"""


@linux_only
@pytest.mark.parametrize("name", PAST_IN_FILES)
def test_a_file_one_step_past_a_limit_is_rejected(name, tmp_path):
    limit, preparation, call, cause = PAST_IN_FILES[name]
    if "cyvcf2" in preparation:
        pytest.importorskip("cyvcf2")
    assert f"| {limit} |" in PAGE.partition("## Files")[2].partition("## ")[0]
    code = FILE_ATTEMPT.format(directory=str(tmp_path), preparation=preparation, call=call)
    message = run_with_limits(code)
    assert cause in message
    assert message.endswith(f"the limit is {limit}\n")


@linux_only
@pytest.mark.parametrize("name", LIMIT_CASES)
def test_one_step_past_a_limit_is_rejected(name):
    limit, call, cause = LIMIT_CASES[name]
    assert f"| {limit}" in PAGE
    models = {"Polynomial": "LowDegreeRegressor", "Sum": "JuntaSumClassifier"}
    imports = "".join(f", {model} as {short}" for short, model in models.items() if short in call)
    assert re.search(cause, run_with_limits(ATTEMPT.format(imports=imports, call=call)))
