"""VCF, BCF, .pgen and .ped decode to the calls that were written, or raise a specific error."""

import gzip
import io
import lzma
import pickle
import re
import sys

import numpy as np
import pytest

import juntas
from juntas.files import read_features, read_table
from juntas.files.genotypes import fileset

NAN = np.nan
HEADER = """##fileformat=VCFv4.2
##FORMAT=<ID=DS,Number=A,Type=Float,Description="">
##FORMAT=<ID=GP,Number=G,Type=Float,Description="">
#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT a b c d e
"""
RECORDS = {
    "1 100 plain A G . . . GT 0/0 0|1 1/1 ./. .": [0, 1, 2, NAN, NAN],
    "1 200 several C T,G . . . GT 0/2 1/2 2/2 0/0 ./2": [1, 2, 2, 0, NAN],
    "1 300 half C T . . . GT 0/. ./1 1/0 0/0 1|1": [NAN, NAN, 1, 0, 2],
    "1 400 . C . . q10 . GT 0/0 0/0 0/0 0/0 ./.": [0, 0, 0, 0, NAN],
    "1 500 both C CAT . . . GT:DS 0/0:0.3 0/1:1.05 1/1:1.5 0/0:. ./.:0.7": [0, 1, 2, 0, 1],
    "1 600 dosage C T . . . DS 0.11 1.1 1.95 0.1 .": [0, 1, 2, 0, NAN],
    "1 700 chances C T . . . GP 1,0,0 0,.95,.05 0,0,1 .4,.6,0 .": [0, 1, 2, 1, NAN],
    "chrX 100 males C T . . . GT 1 0 0/1 1/1 .": [2, 0, 1, 2, NAN],
    "chrX 200 mixed C T,G . . . GT 2 0 0/1 . 1": [2, 0, 1, NAN, 2],
    "MT 100 haploid C T,G . . . GT 1 0 2 0 .": [2, 0, 2, 0, NAN],
    "MT 200 last C T . . . GT 0/0 0/1 1/1 0/0 0/1": [0, 1, 2, 0, 1],
}
VCF = (HEADER + "\n".join(RECORDS) + "\n").replace(" ", "\t").encode()
CALLS = np.array(list(RECORDS.values())).T


@pytest.fixture
def read_vcf(tmp_path):
    pytest.importorskip("cyvcf2")
    (labels := tmp_path / "labels").write_text("id,y\na,p\nb,q\nc,p\nd,q\ne,p\n")

    def read_vcf(content, name="calls.vcf", **options):
        (tmp_path / name).write_bytes(content)
        return read_table(name if name == "-" else tmp_path / name, labels=labels, **options)

    return read_vcf


VARIANTS = {
    "calls.vcf": VCF,
    "calls.txt": VCF,
    "CALLS.VCF.GZ": gzip.compress(VCF),
    "calls.gz": gzip.compress(VCF),
    "calls.vcf.xz": lzma.compress(VCF),
    "crlf.vcf": VCF.replace(b"\n", b"\r\n"),
    "mark.vcf": b"\xef\xbb\xbf" + VCF,
    "no-version.vcf": VCF.partition(b"\n")[2],
    "no-final-newline.vcf": VCF.strip(),
    "blanks.vcf": VCF.replace(b"\n", b" \n\n"),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_decodes_vcf_calls(read_vcf, name, capfd, monkeypatch):
    monkeypatch.setattr(fileset, "_BLOCK_CALL_COUNT", 15)
    table = read_vcf(VARIANTS[name], name)
    np.testing.assert_array_equal(table.X, CALLS)
    assert [table.snp(name).alleles for name in ("several", "1:400")] == ["T,G/C", "?/C"]
    assert "nearest to each dosage" in table.notes[0]
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("content", [VCF, gzip.compress(VCF, mtime=0)])
def test_reads_vcf_from_stdin(read_vcf, monkeypatch, content):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(content))))
    np.testing.assert_array_equal(read_vcf(b"", "-").X, CALLS)


def test_vcf_table_supports_pickle_and_row_indexing(read_vcf):
    X = pickle.loads(pickle.dumps(read_vcf(VCF).X))
    np.testing.assert_array_equal(X[[4, 0, 0]], CALLS[[4, 0, 0]])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no VCF or BCF header"),
        (b"a,b\n1,2\n", "no VCF or BCF header"),
        (VCF.replace(b"\td\t", b"\ta\t"), "repeats a sample"),
        (VCF[: VCF.index(b"1\t100")], "no variants"),
        (VCF[: VCF.index(b"\tFORMAT\t")] + b"\n", "no samples"),
        (VCF.replace(b"0|1", b"0/0/1"), "1:100 has a call of ploidy 2; expected 1 or 3"),
        (VCF.replace(b"\t1/0\t", b"\t"), r"line 7 .*1:300.* 13 columns; expected 14"),
        (VCF.replace(b"0|1", b"NA"), r"line 5 .*1:100.* GT must be like"),
        (VCF.replace(b"0|1", b"|0|1"), r"line 5 .*1:100"),
        (VCF.replace(b"chrX\t100\tmales", b"Z\t5\n"), r"line 12 .*Z:5.* 2 columns"),
        (VCF.replace(b"0|1", b"0/2"), "1:100 has the allele 2 in GT; expected 0 to 1"),
        (VCF.replace(b"1/0", b"2/0"), "1:300 has the allele 2 in GT"),
        (VCF.replace(b"1/0", b"x/0"), r"line 7 .*1:300"),
        (VCF.replace(b"1.95", b"2.95"), "1:600 has the dosage 2.95"),
        (gzip.compress(VCF, mtime=0)[:-20], "damaged"),
        (gzip.compress(VCF, mtime=0)[:-4], "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_rejects_invalid_vcf(read_vcf, content, cause):
    with pytest.raises(ValueError, match=cause):
        read_vcf(content)


def test_rejects_vcf_truncated_within_line(read_vcf):
    for end in range(VCF.index(b"MT\t200") + 1, len(VCF) - 1):
        with pytest.raises(ValueError, match="truncated"):
            read_vcf(VCF[:end])


def test_matches_site_with_new_allele_or_missing_id(read_vcf, tmp_path):
    recipe = read_vcf(VCF).recipe(["plain", "several"])
    new = VCF.replace(b"plain\tA\tG", b".\tA\tG,C").replace(b"T,G", b"G,T")
    (path := tmp_path / "new.vcf").write_bytes(new)
    X, kept, _ = read_features(path, recipe)
    np.testing.assert_array_equal(X, CALLS[:, :2])
    assert kept.to_dict("list") == {"IID": list("abcde")}


@pytest.mark.parametrize("sample", ["{0}_{0}", "0_{0}", "f_1_{0}_1", '"{0}"_1'])
def test_matches_concatenated_fid_iid(read_vcf, tmp_path, sample):
    names = "\t".join(map(sample.format, "abcde"))
    if sample.startswith("f"):
        (tmp_path / "labels").write_text("id,y\ne_1,p\nd_1,q\nc_1,p\nb_1,q\na_1,p\n")
    assert read_vcf(VCF.replace(b"a\tb\tc\td\te", names.encode())).y.tolist() == list("pqpqp")


def test_vcf_requires_labels(read_vcf, tmp_path):
    read_vcf(VCF)
    with pytest.raises(ValueError, match="no phenotype; pass one with --labels"):
        read_table(tmp_path / "calls.vcf")


PED = """f a 0 0 1 1 A A C T 0 0 G G
f b 0 0 2 2 A G T T 0 0 G G
# A comment
f c 0 0 1 2 G A T T 0 0 0 0
f d 0 0 1 1 A A 0 0 0 0 G G
f e 0 0 1 2 G G T C 0 0 N N
"""
PED_CALLS = [[0, 1, NAN, 0], [1, 0, NAN, 0], [1, 0, NAN, NAN], [0, NAN, NAN, 0], [2, 1, NAN, NAN]]


def join_allele_pairs(between):
    lines = (line.split() for line in PED.splitlines() if line[0] != "#")
    return "\n".join(
        "\t".join([*fields[:6], *map(between.join, zip(fields[6::2], fields[7::2], strict=True))])
        for fields in lines
    )


@pytest.fixture
def read_ped(tmp_path):
    def read_ped(content, name="study.ped", map_line="1 m{0} 0 {0}00\n"):
        (tmp_path / "study.map").write_text("".join(map(map_line.format, "1234")))
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(tmp_path / name)

    return read_ped


@pytest.mark.parametrize(
    "content",
    [
        PED,
        "\ufeff" + PED.replace("\n", "\r\n\r\n"),
        PED.replace("\n", "\r"),
        *map(join_allele_pairs, ["", " ", "/"]),
    ],
)
def test_reads_ped(read_ped, content, monkeypatch):
    monkeypatch.setattr(fileset, "_BLOCK_CALL_COUNT", 15)
    table = read_ped(content)
    np.testing.assert_array_equal(table.X, PED_CALLS)
    assert [table.snp(f"m{i}").alleles for i in "1234"] == ["G/A", "C/T", "?/?", "?/G"]
    assert table.y.tolist() == [1, 2, 2, 1, 2]


def test_reads_compressed_ped_with_long_alleles(read_ped):
    content = gzip.compress(PED.replace("C", "CAT").encode())
    table = read_ped(content, "study.ped.gz", "1 m{0} {0}00\n")
    np.testing.assert_array_equal(table.X, PED_CALLS)
    assert (table.snp("m2").alleles, table.snp("m2").place) == ("CAT/T", "1:200")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (PED[:-3], "line 6 .* has 7 alleles .* need 8"),
        (PED + "f x 0", "line 7 .* has 0 alleles"),
        (PED.replace("G G T C", "G G T A"), "line 6 .* third allele of the SNP 'm2'"),
        (PED.replace("A G T T", "C G T T"), "line 2 .* third allele of the SNP 'm1'"),
        (gzip.compress(PED.encode(), mtime=0)[:-9], "damaged"),
        (PED.replace("A G T T", "0 G T T"), "line 2 .* half-missing call of the SNP 'm1'"),
        ("", "empty"),
    ],
)
def test_rejects_invalid_ped(read_ped, content, cause):
    with pytest.raises(ValueError, match=cause):
        read_ped(content)


def test_reports_companion_file_errors(read_ped, tmp_path, cli):
    read_ped(PED)
    for name in "study", "study.map":
        with pytest.raises(ValueError, match=r"genotype file; expected .*study\.ped"):
            read_table(tmp_path / name)
    assert "also an input" in cli("fit", tmp_path / "study.ped", "-o", tmp_path / "study.map")[2]
    (tmp_path / "study.map").unlink()
    with pytest.raises(ValueError, match=r"study\.map is missing"):
        read_table(tmp_path / "study.ped")


@pytest.fixture
def pgen(tmp_path):
    pgenlib = pytest.importorskip("pgenlib")
    alleles = [[0, 0, 0, 1, 1, 1, -9, -9, 0, 0], [0, 2, 1, 2, 2, 2, 0, 0, -9, -9]]
    with pgenlib.PgenWriter(bytes(path := tmp_path / "s.pgen"), 5, 2, allele_ct_limit=3) as writer:
        for count, codes in enumerate(alleles, 2):
            writer.append_alleles(np.array(codes, np.int32), allele_ct=count)
    path.with_suffix(".pvar").write_text("#CHROM POS ID REF ALT\n1 5 m1 A G\n1 9 m2 C T,G\n")
    rows = (f"{name} M {1 + i % 2} {i}.5\n" for i, name in enumerate("abcde"))
    path.with_suffix(".psam").write_text("#IID SEX ill age\n" + "".join(rows))
    return path


def test_reads_pgen(pgen):
    table = read_table(pgen, "ILL", include=["age", "sex"])
    expected = np.c_[[0, 1, 2, NAN, 0], [1, 2, 2, 0, NAN], np.arange(5) + 0.5, np.ones(5)]
    X = pickle.loads(pickle.dumps(table.X))
    for rows in slice(None), [1, 3], [4, 0, 0], slice(None):
        np.testing.assert_array_equal(X[rows], expected[rows])
    assert (table.y.tolist(), table.snp("m2").alleles) == ([1, 2, 1, 2, 1], "T,G/C")
    with pytest.raises(ValueError, match="phenotypes 'ill', 'age'; specify --target"):
        read_table(pgen)


@pytest.mark.parametrize("suffix", [".pgen", ".pvar", ".psam"])
def test_rejects_truncated_pgen_fileset(pgen, suffix):
    content = (path := pgen.with_suffix(suffix)).read_bytes()
    lines = content.splitlines(keepends=True)
    ends = range(len(content)) if suffix == ".pgen" else [0, -len(lines[-1]), -7]
    for end in ends:
        path.write_bytes(content[:end])
        with pytest.raises(ValueError, match=r"s\.p.* (is damaged|is empty|columns)"):
            read_table(pgen, "ill")


RAW = [["FID", "IID", "PAT", "MAT", "SEX", "PHENOTYPE", "m_A", "m_HET", "n_C"]] + [
    ["f", f"pé{i}", "0", "0", "1", str(1 + i % 2), str(i % 3), "1", "NA" if i % 4 else "2"]
    for i in range(11)
]
RAW_VARIANTS = {
    "plain": lambda text: text,
    "tabs": lambda text: text.replace(" ", "\t"),
    "windows": lambda text: text.replace("\n", " \r\n") + "\r\n",
    "floats": lambda text: text.replace(" 2\n", " 2.0\n"),
    "dots": lambda text: text.replace("NA", "."),
    "empty cells": lambda text: text.replace(" ", "\t").replace("NA", ""),
    "commas": lambda text: text.replace(" ", ","),
    "quotes": lambda text: re.sub(r"([^\s]{3,})", r'"\1"', text),
    "title": lambda text: "Calls of 2020\n" + text,
}


@pytest.mark.parametrize("variant", RAW_VARIANTS)
def test_reads_raw_in_blocks(tmp_path, monkeypatch, variant):
    monkeypatch.setattr(fileset, "_BLOCK_CALL_COUNT", 12)
    text = RAW_VARIANTS[variant]("".join(" ".join(row) + "\n" for row in RAW))
    (path := tmp_path / "s.raw").write_bytes(text.encode())
    table = read_table(path)
    np.testing.assert_array_equal(table.X, [[i % 3, NAN if i % 4 else 2] for i in range(11)])
    assert (table.X.names, table.place(10)) == (["m", "n"], "for the sample 'pé10'")
    assert not any("dosage" in note for note in table.notes)


@pytest.mark.parametrize(
    ("calls", "cause"),
    [
        ("1 1", "line 12: the row has 8 cells"),
        ("1 1 1 1", "line 12: the row has 10 cells"),
        ("1 1 3", "line 12: 3 in column 'n_C'"),
        ("1 1 N", "line 12: N in column 'n_C'"),
        ("1 111", "line 12: the row has 8 cells"),
    ],
)
def test_rejects_invalid_raw(tmp_path, calls, cause):
    lines = [*map(" ".join, RAW[:-1]), f"f last 0 0 1 1 {calls}"]
    (path := tmp_path / "s.raw").write_text("\n".join(lines), "utf-8")
    with pytest.raises(ValueError, match=cause):
        read_table(path)


@pytest.mark.parametrize("end", ["# done\n", "# 2 samples\r\n", "\x1a"])
def test_skips_trailing_comment_in_raw(tmp_path, end):
    rows = "FID IID PAT MAT SEX PHENOTYPE m_A\n#1 a 0 0 1 1 NA\n#2 b 0 0 1 2 2\n"
    (path := tmp_path / "s.raw").write_text(rows + end)
    np.testing.assert_array_equal(read_table(path).X.get_column(0), [NAN, 2])


def test_rounds_raw_dosages(tmp_path):
    rows = (f"f p{i} 0 0 1 {1 + i % 2} {d}" for i, d in enumerate([0.05, 0.9, 1.5, 2, "NA"]))
    (path := tmp_path / "s.raw").write_text("FID IID PAT MAT SEX PHENOTYPE m_A\n" + "\n".join(rows))
    table = read_table(path)
    np.testing.assert_array_equal(table.X.get_column(0), [0, 1, 2, 2, NAN])
    assert "nearest to each dosage" in table.notes[0]
    path.write_text(path.read_text().replace("1.5", "2.5"))
    with pytest.raises(ValueError, match=r"line 4: 2\.5 in column 'm_A'"):
        read_table(path)


@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_reads_raw_saved_by_spreadsheet(tmp_path, separator):
    lines = ["Cohort 2", "FID,IID,PAT,MAT,SEX,PHENOTYPE,m_A,n_C", "f 1,Ann Lee,0,0,2,1,0,NA"]
    lines += ["f 2,Bo Li,0,0,1,2, 2,1", "f 3,Cy,0,0,1,2,1,0", "Exported on 3 May"]
    (path := tmp_path / "s.raw").write_text("\n".join(lines).replace(",", separator))
    table = read_table(path)
    np.testing.assert_array_equal(table.X, [[0, NAN], [2, 1], [1, 0]])
    assert table.place(0) == "for the sample 'Ann Lee'"
    path.write_text(path.read_text().replace("NA", "two"))
    with pytest.raises(ValueError, match="line 3: two in column 'n_C'"):
        read_table(path)


def make_vcf(*records, version="4.2"):
    return (HEADER.replace("4.2", version) + "\n".join(records) + "\n").replace(" ", "\t").encode()


@pytest.mark.parametrize(
    ("record", "version", "expected"),
    [
        ("1 1 v A G . . . GT |0|1 /0/1 |1|1 0/0 /./.", "4.4", [1, 1, 2, 0, NAN]),
        ("1 1 é A G . . X=ééé GT 0/0 0/0 0/0 0/0 1/1", "4.2", [0, 0, 0, 0, 2]),
        ("X 1 v A G . . . GP 1,0,0 0,0,1 1,0 0,1 .", "4.3", [0, 2, 0, 2, NAN]),
        ("Y 1 v A G . . . GP 1,0 0,1 .5,.5 . 0,0", "4.3", [0, 2, 1, NAN, NAN]),
        ("1 1 v A G . . . GP 0,30,60 30,0,30 60,30,0 0,0,0 .", "4.2", [0, 1, 2, NAN, NAN]),
        ("1 1 v A G . . . GP 0,0,0 0,1,0 0,0,1 1,0,0 0,0,0", "4.3", [NAN, 1, 2, 0, NAN]),
        ("1 1 v A G,T . . . DS 0,0 1,0 1,.95 0,2 .", "4.2", [0, 1, 2, 2, NAN]),
        ("1 1 v A G . . . GT 0/0/0/0 0/1/1/1 1/1/1/1 ./. 0/0/1/.", "4.2", [0, 3, 4, NAN, NAN]),
    ],
)
def test_decodes_vcf_record(read_vcf, record, version, expected):
    X = pickle.loads(pickle.dumps(read_vcf(make_vcf(record, version=version)).X))
    np.testing.assert_array_equal(X.get_column(0), expected)


def test_searches_and_filters_tetraploid_calls(read_vcf):
    table = read_vcf(
        make_vcf(
            "1 1 a A G . . . GT 0/1/1/1 1/1/1/1 0/1/1/1 1/1/1/1 0/1/1/1",
            "1 2 b A G . . . GT 0/0/0/1 0/0/0/1 0/0/1/1 0/0/0/0 0/0/0/0",
            "1 3 rare A G . . . GT 0/0/1/1 0/0/0/0 0/0/0/0 0/0/0/0 0/0/0/0",
        ),
        maf=0.15,
    )
    result = juntas.search(table.X, table.y, k=1, criterion="error", n_jobs=1)
    assert (table.X.names, result.subsets[0], result.scores[0]) == (["a", "b"], (0,), 0)


def test_rejects_selected_haploid_dosage_without_gt(read_vcf):
    content = make_vcf("1 1 a A G . . . DS 0 1 2 1 0", "X 1 b A G . . . DS 0 1 0 1 0")
    with pytest.raises(ValueError, match=r"X:1 has DS but no GT.* ambiguous.* --chr"):
        read_vcf(content)
    assert read_vcf(content, regions="1-22").X.names == ["a"]


@pytest.mark.parametrize(
    ("offset", "value", "cause"),
    [(8, 7, "is damaged"), (28, 4, "does not have 5 samples"), (-11, 0x27, "non-numeric field GT")],
    ids=["contig", "sample count", "type of GT"],
)
def test_rejects_invalid_bcf_record(read_vcf, tmp_path, offset, value, cause):
    cyvcf2 = pytest.importorskip("cyvcf2")
    header = (
        make_vcf()
        .decode()
        .strip()
        .replace(
            "#CHROM",
            '##contig=<ID=1>\n##FORMAT=<ID=GT,Number=1,Type=String,Description="">\n#CHROM',
        )
    )
    writer = cyvcf2.Writer.from_string(str(path := tmp_path / "source.bcf"), header + "\n", "wb")
    writer.write_record(writer.variant_from_string(next(iter(RECORDS)).replace(" ", "\t")))
    writer.close()
    content = bytearray(gzip.decompress(path.read_bytes()))
    np.testing.assert_array_equal(read_vcf(content, "valid.bcf").X, CALLS[:, :1])
    record_start = 9 + int.from_bytes(content[5:9], "little")
    content[offset if offset < 0 else record_start + offset] = value
    with pytest.raises(ValueError, match=cause):
        read_vcf(content, "invalid.bcf")


@pytest.mark.parametrize(
    ("site", "expected"),
    [
        ("v A G,T", [1, 0, 0, 1, NAN]),
        ("v A T,G", [0, 1, 2, 1, NAN]),
        ("v G A,T", [1, 1, 0, 0, NAN]),
        ("v a g,t", [1, 0, 0, 1, NAN]),
        ("rs9;v A G,T", [1, 0, 0, 1, NAN]),
    ],
)
def test_counts_only_training_allele(read_vcf, tmp_path, site, expected):
    training = read_vcf(make_vcf("1 1 v A G . . . GT 0/0 0/1 1/1 0/0 0/1"))
    table = read_vcf(make_vcf(f"1 1 {site} . . . GT 0/1 0/2 2/2 1/2 ./."), "new.vcf")
    new = read_features(tmp_path / "new.vcf", training.recipe(["v"])).X
    np.testing.assert_array_equal(new["v"], expected)
    np.testing.assert_array_equal(table.X.align_alleles(["G/A"]).get_column(0), expected)


def test_maf_of_multiallelic_site_is_non_major_frequency(read_vcf, pgen):
    records = "1 1 a A G,T . . . GT 1/1 1/2 2/2 1/2 1/1", "1 2 b A G,T . . . GT 1/1 1/1 1/1 1/1 1/2"
    assert read_vcf(make_vcf(*records), maf=0.4).X.names == ["a"]
    assert read_table(pgen, "ill", maf=0.45).X.names == ["m2"]


def test_selects_one_pseudoautosomal_region(read_vcf):
    content = make_vcf(*(f"{c} 1 {c} A G . . . GT 0 0 1 1 0" for c in ("1", "PAR1", "PAR2")))
    assert read_vcf(content, regions="PAR1").X.names == ["PAR1"]
    assert read_vcf(content, regions=["XY", "22"]).X.names == ["PAR1", "PAR2"]


@pytest.mark.parametrize("region", ["21-X", "chr7x", "5-3", "1:9-2", "1:x"])
def test_rejects_invalid_region(read_vcf, region):
    with pytest.raises(ValueError, match=f"invalid region '{region}'"):
        read_vcf(VCF, regions=["1", region])


def test_keep_matches_family_and_individual_id(read_ped, tmp_path):
    read_ped(PED)
    (keep := tmp_path / "keep").write_text("other a\nother b\nf c\nf d\n")
    assert read_table(tmp_path / "study.ped", keep=keep).y.tolist() == [2, 1]


def test_joins_on_individual_and_source_id(pgen, tmp_path):
    pgen.with_suffix(".psam").write_text("#IID SID\na t0\na t1\nb t0\nb t1\nc t0\n")
    (labels := tmp_path / "labels").write_text("#IID SID y\nb t1 6\na t1 4\na t0 3\nb t0 5\n")
    assert read_table(pgen, labels=labels).y.tolist() == [3, 4, 5, 6]
