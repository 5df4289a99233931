"""Every export format of plink1.9 and plink2 gives the same table."""

import re
import shlex
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

import juntas
from imputed_study import simulate_study, write_traits, write_vcf
from juntas.files import read_table

pytestmark = pytest.mark.skipif(
    not (shutil.which("plink1.9") and shutil.which("plink2")), reason="needs plink1.9 and plink2"
)
for library in "bed_reader", "bgen", "cyvcf2", "pgenlib":
    pytest.importorskip(library)

SAMPLE_COUNT, SNP_COUNT = 150, 60
RNG = np.random.default_rng(0)
CHROMOSOMES = np.repeat(["1", "2", "X", "Y"], [24, 18, 12, 6])
IS_MALE = RNG.random(SAMPLE_COUNT) < 0.5
CALLS = RNG.binomial(
    2, np.r_[0.5, 0.4, RNG.uniform(0.02, 0.98, SNP_COUNT - 2)], (SAMPLE_COUNT, SNP_COUNT)
)
IS_CASE = (CALLS[:, 0] == 1) ^ (CALLS[:, 1] == 0) ^ (RNG.random(SAMPLE_COUNT) < 0.05)
CALLS = np.where(IS_MALE[:, None] & (CHROMOSOMES >= "X"), CALLS // 2 * 2, CALLS).astype(float)
CALLS[RNG.random(CALLS.shape) < RNG.uniform(0, 0.15, SNP_COUNT)] = np.nan
CALLS[~IS_MALE[:, None] & (CHROMOSOMES == "Y")] = np.nan
EXPORTS = {
    "one.bed": "plink1.9 --make-bed",
    "one.ped": "plink1.9 --recode",
    "tabs.ped": "plink1.9 --recode tab",
    "one.raw": "plink1.9 --recode A",
    "one.vcf": "plink1.9 --recode vcf",
    "iid.vcf.gz": "plink1.9 --recode vcf-iid bgz",
    "two.bed": "plink2 --make-bed",
    "two.pgen": "plink2 --make-pgen",
    "zstd.pgen": "plink2 --make-pgen vzs",
    "bim.pgen": "plink2 --make-bpgen",
    "two.ped": "plink2 --export ped",
    "two.raw": "plink2 --export A include-alt",
    "two.vcf": "plink2 --export vcf",
    "bgz.vcf.gz": "plink2 --export vcf bgz",
    "two.bcf": "plink2 --export bcf",
    "two.bgen": "plink2 --export bgen-1.2 ref-first",
}


def run_plink(command, directory):
    fields = [*shlex.split(command), "--memory", "640", "--threads", "1"]
    process = subprocess.run(fields, cwd=directory, capture_output=True, text=True)
    assert process.returncode == 0, process.stdout + process.stderr


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    directory = tmp_path_factory.mktemp("study")
    with open(directory / "source.ped", "w") as ped, open(directory / "traits", "w") as traits:
        print("FID IID ill", file=traits)
        for i, calls in enumerate(np.nan_to_num(CALLS, nan=3).astype(int)):
            ids, parents = f"f_{i // 3} p_{i}", "x y" if i % 5 == 0 else "0 0"
            alleles = (["A A", "A GT", "GT GT", "0 0"][call] for call in calls)
            print(ids, parents, 2 - IS_MALE[i], 1 + IS_CASE[i], *alleles, file=ped)
            print(ids, 1 + IS_CASE[i], file=traits)
    lines = (f"{name} rs{i} 0 {3_000_000 + 1000 * i}\n" for i, name in enumerate(CHROMOSOMES))
    (directory / "source.map").write_text("".join(lines))
    run_plink("plink1.9 --file source --make-bed --out source", directory)
    for name, command in EXPORTS.items():
        run_plink(f"{command} --bfile source --out {name.partition('.')[0]}", directory)
    return directory


def count_gt_alleles(table):
    is_counted = [snp.counted != "A" and snp.other != "GT" for snp in map(table.snp, table.X.names)]
    return np.where(is_counted, table.X, 2 - np.asarray(table.X))


@pytest.mark.parametrize("name", EXPORTS)
def test_each_format_gives_the_same_calls_and_scores(study, name):
    table = read_table(study / name, labels=study / "traits")
    np.testing.assert_array_equal(count_gt_alleles(table), CALLS)
    assert table.y.tolist() == (1 + IS_CASE).tolist()
    result = juntas.search(table.X, table.y, k=2, top=20, n_jobs=1)
    expected = juntas.search(CALLS, IS_CASE, k=2, top=20, missing="omit", n_jobs=1)
    assert result.subsets == expected.subsets
    assert result.scores == pytest.approx(expected.scores, rel=1e-12)
    if "vcf" not in name and "bcf" not in name:
        assert read_table(study / name).y.tolist() == table.y.tolist()


@pytest.mark.parametrize("trained", ["one.ped", "two.raw", "two.bcf", "two.pgen"])
def test_predictions_match_across_formats(study, cli, tmp_path, trained):
    model = tmp_path / "model.json"
    assert cli("fit", study / trained, "--labels", study / "traits", "-k2", "-o", model)[0] == 0
    names = "one.bed", "one.raw", "one.vcf", "two.ped", "two.pgen", "two.bcf"
    outputs = (cli("predict", model, study / name)[1].split()[1:] for name in names)
    (predictions,) = {tuple(line.split(",")[-1] == "2" for line in lines) for lines in outputs}
    assert np.mean(predictions == IS_CASE) > 0.8


def test_ped_counted_allele_matches_plink(study):
    actual, expected = (
        read_table(study / name, regions="1-2") for name in ("source.ped", "source.bed")
    )
    np.testing.assert_array_equal(actual.X, expected.X)


@pytest.mark.parametrize("program", ["plink1.9", "plink2"])
@pytest.mark.parametrize(
    ("plink_arguments", "options"),
    [
        ("--maf 0.2", {"maf": 0.2}),
        ("--maf 0.35 --geno 0.08", {"maf": 0.35, "geno": 0.08}),
        ("--geno 0.06 --chr 2,X,Y", {"geno": 0.06, "regions": ["chr2,23", "y"]}),
        ("--chr 1 --from-bp 3005000 --to-bp 3010000", {"regions": "1:3,005,000-3.01mb"}),
        ("--keep list --maf 0.25 --geno 0.1", {"keep": "list", "maf": 0.25, "geno": 0.1}),
    ],
)
def test_filters_match_plink(study, tmp_path, monkeypatch, program, plink_arguments, options):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "list").write_text(
        "".join(f"f_{i // 3} p_{i}\n" for i in range(0, SAMPLE_COUNT, 2))
    )
    run_plink(
        f"{program} --bfile {shlex.quote(str(study / 'source'))} {plink_arguments} --make-bed",
        tmp_path,
    )
    expected = read_table(next(tmp_path.glob("*.bed")))
    log = next(tmp_path.glob("*.log")).read_text()
    removed = re.findall(r"(\d+) variants? removed due to", log)
    for name in "source.bed", "two.pgen", "one.ped":
        table = read_table(study / name, **options)
        assert table.X.names == expected.X.names
        np.testing.assert_array_equal(count_gt_alleles(table), count_gt_alleles(expected))
        assert re.findall(r"Left out (\d+) [^\n]*--(?:geno|maf)", "\n".join(table.notes)) == removed


def test_hard_calls_match_plink(tmp_path):
    dosages = np.abs(np.nan_to_num(CALLS[:, :9]) - RNG.uniform(0, 0.2, (SAMPLE_COUNT, 9))).round(3)
    lines = ["##fileformat=VCFv4.2", '##FORMAT=<ID=DS,Number=A,Type=Float,Description="DS">']
    lines += [
        "#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT "
        + " ".join(map("p{}".format, range(SAMPLE_COUNT)))
    ]
    lines += [
        f"1 {i + 1} m{i} A G . . . DS " + " ".join(map(str, d)) for i, d in enumerate(dosages.T)
    ]
    (tmp_path / "d.vcf").write_text("\n".join(lines).replace(" ", "\t") + "\n")
    (labels := tmp_path / "y").write_text(
        "".join(f"p{i} {1 + i % 2}\n" for i in range(SAMPLE_COUNT))
    )
    for command in "--make-bed", "--make-pgen", "--export A":
        run_plink(f"plink2 --vcf d.vcf dosage=DS {command} --out d", tmp_path)
    expected = np.asarray(read_table(tmp_path / "d.bed", labels=labels).X)
    assert 0.3 < np.isnan(expected).mean() < 0.7
    for name, calls in ("d.vcf", expected), ("d.pgen", expected), ("d.raw", 2 - expected):
        np.testing.assert_array_equal(
            read_table(tmp_path / name, labels=labels).X.drop_dosages(), calls
        )


def test_dosages_and_their_filters_match_plink(tmp_path):
    study = simulate_study(snp_count=40, separation=1.5)
    write_vcf(tmp_path / "source.vcf", study)
    labels, source = write_traits(tmp_path / "y", study), "plink2 --vcf source.vcf dosage=DS"
    exports = ["bgen-1.1", "bgen-1.2 bits=16", "bgen-1.3", "vcf vcf-dosage=DS", "bcf vcf-dosage=GP"]
    run_plink(f"{source} --maf 0.3 --mach-r2-filter 0.34 2 --write-snplist --out d", tmp_path)
    expected = (tmp_path / "d.snplist").read_text().split()
    assert 3 < len(expected) < 17
    for export in exports:
        run_plink(
            f"{source} --export {export} {'ref-first' if 'bgen' in export else ''} --out d",
            tmp_path,
        )
        path = tmp_path / f"d.{export.split()[0].partition('-')[0]}"
        X = read_table(path, labels=labels).X
        np.testing.assert_allclose(X.read_dosages(range(40)), study.dosages, atol=1e-3)
        assert read_table(path, labels=labels, maf=0.3, min_r2=0.34).X.names == expected


@pytest.mark.parametrize("name", ["bgz.vcf.gz", "two.bcf", "two.pgen"])
def test_rejects_truncated_binary_file(study, tmp_path, name):
    for other in "two.pvar", "two.psam":
        shutil.copy(study / other, tmp_path)
    content = (study / name).read_bytes()
    for end in 10, len(content) // 2, -40, -28, -1:
        (tmp_path / name).write_bytes(content[:end])
        with pytest.raises(ValueError, match=r"damaged|truncated"):
            read_table(tmp_path / name, labels=study / "traits")


@pytest.mark.parametrize(
    ("name", "export"),
    [
        ("x.gen", "plink2 --export oxford"),
        ("x.tped", "plink1.9 --recode transpose"),
        ("x.traw", "plink1.9 --recode A-transpose"),
    ],
)
def test_suggested_conversion_command_converts_file(study, tmp_path, cli, name, export):
    run_plink(f"{export} --bfile {shlex.quote(str(study / 'source'))} --chr 1 --out x", tmp_path)
    message = cli("search", tmp_path / name, "--labels", study / "traits")[2]
    converted, command = re.search(r"convert it to (.*) with: (.*)", message).groups()
    run_plink(command, tmp_path)
    calls = np.asarray(read_table(converted, labels=study / "traits").X, float)
    expected = pd.DataFrame(CALLS[:, :24])
    assert expected.corrwith(pd.DataFrame(calls)).abs().min() == pytest.approx(1)
