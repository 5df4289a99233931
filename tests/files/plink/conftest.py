import numpy as np
import pandas as pd
import pytest
from small_study import CALLS, IS_CASE, NAMES, SAMPLE_COUNT


@pytest.fixture
def write(tmp_path):
    def write(calls=CALLS, phenotypes=IS_CASE + 1, names=NAMES, alleles="A G", ids="f{0} p{0}"):
        # The 2-bit code for each count of the first allele; code 1 is a missing call.
        bits = np.array([3, 2, 0, 1], np.uint8)[np.nan_to_num(calls, nan=3).astype(int)].T
        quads = np.pad(bits, [(0, 0), (0, -len(calls) % 4)]).reshape(len(bits), -1, 4)
        packed = (quads << np.array([0, 2, 4, 6], np.uint8)).sum(axis=2, dtype=np.uint8)
        (path := tmp_path / "study.bed").write_bytes(b"\x6c\x1b\x01" + packed.tobytes())
        bim = (f"1 {name} 0 {1000 * (i + 1)} {alleles}" for i, name in enumerate(names))
        path.with_suffix(".bim").write_text("\n".join(bim))
        fam = (f"{ids.format(i)} 0 0 {1 + i % 2} {value}" for i, value in enumerate(phenotypes))
        path.with_suffix(".fam").write_text("\n".join(fam))
        return path

    return write


@pytest.fixture
def write_raw(tmp_path):
    def write_raw(calls=CALLS, allele="A"):
        samples = {"FID": "f", "IID": range(SAMPLE_COUNT), "PAT": 0, "MAT": 0, "SEX": 1}
        snps = pd.DataFrame(calls, columns=[f"{name}_{allele}" for name in NAMES]).astype("Int8")
        frame = pd.DataFrame(samples | {"PHENOTYPE": IS_CASE + 1}).join(snps)
        frame.to_csv(path := tmp_path / "study.raw", sep=" ", index=False, na_rep="NA")
        return path

    return write_raw


@pytest.fixture
def labels(tmp_path):
    def labels(header, row, samples=range(SAMPLE_COUNT)):
        rows = (row.format(i, int(IS_CASE[i]), i % 3) for i in reversed(samples))
        (path := tmp_path / "labels.txt").write_text("\n".join([header, *rows]))
        return path

    return labels


@pytest.fixture
def fit(cli, tmp_path):
    def fit(*arguments):
        assert cli("fit", *arguments, "-o", tmp_path / "model.json")[0] == 0

        def predict(*arguments):
            code, out, err = cli("predict", tmp_path / "model.json", *arguments)
            return err if code else [line.rpartition(",")[2] for line in out.splitlines()[1:]]

        return predict

    return fit
