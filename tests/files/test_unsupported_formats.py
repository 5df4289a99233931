"""A table with SNPs in rows is rejected, with a command that transposes it."""

import re
import shlex
import sys

import pytest

from juntas.files import read_table


@pytest.fixture
def save(tmp_path):
    def save(content, name="table"):
        (tmp_path / name).write_text(content, "utf-8")
        return tmp_path / name

    return save


HAPMAP = (
    "rs# alleles chrom pos strand assembly# center protLSID assayLSID panelLSID QCcode a b c d\n"
)
HAPMAP += "m1 A/G 1 5 + NA NA NA NA NA NA AA AG GG NN\nm2 C/T 1 9 + NA NA NA NA NA NA CC TT CT CT\n"


@pytest.mark.parametrize(
    ("content", "target", "first"),
    [
        (HAPMAP.replace(" ", "\t"), None, ["AA", "AG", "GG", "missing"]),
        ("Marker,Chr,Pos,a,b,c,d\nm1,1,500,0,1,2,0\nm2,7,900,2,0,0,1\n", None, [0, 1, 2, 0]),
        ("name,map,a,b,c,d\nm1,x,0,1,2,0\nm2,y,2,0,0,1\n", None, [0, 1, 2, 0]),
        ("VarSam,1,1,0,0\nm1,0,1,2,0\nm2,2,0,0,2\n", "VarSam", [0, 1, 2, 0]),
        ("snp,1,1,0,0\nm1,0,1,2,0\nm2,2,0,0,2\n", "snp", [0, 1, 2, 0]),
        ("y,,,1,1,0,0\nm1,1,0,A,H,B,A\nm2,1,7.5,B,B,H,A\n", "y", ["A", "H", "B", "A"]),
    ],
    ids=["HapMap", "a map", "any names", "classes in the header", "BitEpi", "R/qtl"],
)
def test_suggested_transpose_command_converts_file(save, monkeypatch, content, target, first):
    labels = None if target else save("id,y\na,1\nb,1\nc,0\nd,0\n", "labels")
    with pytest.raises(ValueError, match=r"HapMap|SNPs .* seem to be in rows") as error:
        read_table(save(content), target, labels=labels)
    converted, command = re.search(r"convert it to (.*) with: (.*)", str(error.value)).groups()
    _, _, script, *paths = shlex.split(command)
    monkeypatch.setattr(sys, "argv", ["-c", *paths])
    exec(script)
    table = read_table(converted, target, labels=labels)
    assert (list(table.X), table.y.tolist()) == (["m1", "m2"], [1, 1, 0, 0])
    assert table.X["m1"].fillna("missing").tolist() == first


def test_accepts_variants_as_samples(save):
    path = save("variant,a,b,harmful\nrs1,0,1,1\nrs2,1,1,0\nrs3,1,0,1\n")
    assert read_table(path, "harmful").y.tolist() == [1, 0, 1]
    assert len(read_table(save("y,,,\ny,a,b,c\n1.5,0,1,1\n2.5,1,0,2\n", "titled"), "y").y) == 2
    labels = save("variant,y\nrs3,0\nrs2,1\nrs1,1\n", "labels")
    with pytest.raises(ValueError, match="--id variant"):
        read_table(path, "y", labels=labels)
    assert read_table(path, "y", labels=labels, id_columns="variant").y.tolist() == [1, 1, 0]


@pytest.mark.parametrize("header", [True, False])
def test_rejects_bimbam_genotypes(save, header):
    path = save("".join(f"rs{i}, A, G, 2, 0, 1, 0.5\n" for i in range(5)))
    with pytest.raises(ValueError, match=r"seem to be in rows.* no sample ids"):
        read_table(path, labels=save("1.5\n2.5\n3.5\n4.5\n", "labels"), header=header)
