"""juntas interactions --exposure, and the Manhattan plot."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import imputed_study
import juntas

ARGUMENTS = "--labels", "clinic.csv", "--exposure", "smoker", "--threads", 1


@pytest.fixture
def cohort(tmp_path, monkeypatch):
    """Writes dosages in each format, and a table in which the SNP m3 interacts with smoking."""
    monkeypatch.chdir(tmp_path)
    study, rng = imputed_study.simulate_study(effect=0), np.random.default_rng(1)
    for name in "ds.vcf", "study.pgen", "study.bgen":
        imputed_study.WRITERS[name](tmp_path / name, study)
    clinic = pd.DataFrame({"id": study.ids, "smoker": rng.choice(["no", "yes"], 600)})
    clinic["trait"] = study.trait + (clinic["smoker"] == "yes") * study.dosages[:, 3]
    clinic["is_high"] = clinic["trait"] > 0
    clinic[::-1].to_csv("clinic.csv", index=False)
    clinic["age"] = rng.normal(50, 10, 600)
    clinic[["id", "age"]].to_csv("ages.csv", index=False)
    return study.dosages, clinic


@pytest.mark.parametrize("path", ["ds.vcf", "study.pgen", "study.bgen"])
def test_each_format_equals_the_function_on_the_dosages(cli, cohort, path):
    options = "--target", "trait", "--covariates", "ages.csv", "--baseline", "covariates"
    code, out, err = cli("interactions", path, *ARGUMENTS, *options, "--format", "csv")
    assert code == 0, err
    table, (dosages, clinic) = pd.read_csv(io.StringIO(out)), cohort
    expected = juntas.exposure_interactions(
        dosages, clinic["trait"], clinic["smoker"], clinic["age"], baseline="covariates"
    ).to_frame()
    assert table["column_1"].tolist() == [f"m{index}" for index in range(12)]
    assert table["position"].tolist() == list(range(1000, 13_000, 1000))
    assert table.query("rank == 1")["column_1"].item() == "m3"
    signs = table["effect_allele"].map({"G": 1, "A": -1})
    assert (table["effect_allele"] != table["other_allele"]).all()
    assert_allclose(signs * table["effect"], expected["effect"], atol=1e-4)
    assert_allclose(table["standard_error"], expected["standard_error"], atol=1e-4)


def test_several_targets_share_the_threshold(cli, cohort):
    options = "--target", "trait", "is_high", "--format", "json"
    results = [
        *map(json.loads, cli("interactions", "ds.vcf", *ARGUMENTS, *options)[1].splitlines())
    ]
    assert [result["threshold"] for result in results] == pytest.approx([0.05 / 24] * 2)
    assert [row["columns"] for row in results[0]["results"] if row["significant"]] == [["m3"]]


def test_report_has_the_manhattan_plot(cli, cohort, tmp_path):
    options = "--target", "trait", "--top", 2, "--report", "report.html"
    _, out, _ = cli("interactions", "ds.vcf", *ARGUMENTS, *options)
    assert "with smoker (against no) on trait" in out
    assert out.count("G/A") == 2
    page = (tmp_path / "report.html").read_text()
    assert page.count("<figure>") == 1
    assert "m3" in page


def test_manhattan_plot_has_a_dot_for_each_column(cohort):
    from matplotlib.figure import Figure

    dosages, clinic = cohort
    loci = [(f"{1 + index // 5}", index + 1) for index in range(12)]
    result = juntas.exposure_interactions(dosages, clinic["trait"], clinic["smoker"], loci=loci)
    ax = juntas.plot.manhattan(result, ax=Figure().add_subplot())
    dots = np.concatenate([collection.get_offsets().data for collection in ax.collections])
    assert_allclose(sorted(dots.tolist()), np.c_[range(12), -result.log10_p_values])
    assert ax.collections[-1].get_offsets()[:, 0].tolist() == [3]
    assert [label.get_text() for label in ax.get_xticklabels()] == ["1", "2", "3"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--exposure", "smokes"], "'smoker'"),
        (["--exposure", "trait"], "is the target"),
        (["-k", 3], "'k' does not apply"),
        (["--dry-run"], "'dry_run' does not apply"),
    ],
)
def test_invalid_options(cli, cohort, options, message):
    code, _, err = cli("interactions", "ds.vcf", *ARGUMENTS, "--target", "trait", *options)
    assert code != 0
    assert message in err
