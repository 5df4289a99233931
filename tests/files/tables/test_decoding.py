"""A file gives the same table however it is encoded or compressed."""

import bz2
import gzip
import io
import lzma
import zipfile
from compression import zstd

import pytest
from clean_table import CLEAN, assert_equals_clean_table, join_lines


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("XZ", lzma)])
def test_decompresses_each_codec(read, suffix, module):
    data = module.compress(CLEAN.encode())
    assert_equals_clean_table(read(data, name=f"table.csv.{suffix}"))
    with pytest.raises(ValueError, match="damaged"):
        read(data[:-9], name=f"table.csv.{suffix}")


@pytest.mark.parametrize(
    ("names", "encoding", "given"),
    [
        ("año,Temp °C,µg", "cp1252", None),
        ("città,décès,é", "cp1252", None),
        ("Größe,b,c", "cp1252", None),
        ("informação,b,c", "cp1252", None),
        ("年龄,性别,c", "gb18030", None),
        ("나이,성별,c", "cp949", None),
        ("płeć,b,c", "cp1250", "cp1250"),
        ("пол,возраст,c", "cp1251", None),
        ("é,b,c", "utf-8-sig", "utf-8-sig"),
        ("é,b,c", "utf-8-sig", "utf-8"),
        ("é,b,c", "utf-16", "utf-16-le"),
    ],
)
def test_decodes_each_encoding(read, names, encoding, given):
    content = join_lines(f"{names},class", *["1,2,3,x", "2,3,4,y"] * 50).encode(encoding)
    assert list(read(content, encoding=given).X) == names.split(",")


@pytest.mark.parametrize(
    ("content", "encoding"),
    [
        ("a,µg,class\n1,1,0\n2,2,1\n", "cp1252"),
        ("été,âgé,class\nà,é,0\nè,ù,1\n", "cp1252"),
        ("prix €,½,class\n1,é,0\n2,è,1\n", "cp1252"),
        ("年齢,性別,class\n1,男,はい\n2,女,いいえ\n", "cp932"),
        ("a,b,class\n1,2,3\n4,5,6\n", "utf-16-le"),
    ],
)
def test_detects_encoding_of_short_file(read, content, encoding):
    assert list(read(content.encode(encoding)).X) == content.split(",")[:2]


def make_zip(**files):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


def test_reads_zip_archive_with_one_member(read):
    assert_equals_clean_table(read(make_zip(**{"t.csv": CLEAN, "__MACOSX/._t.csv": "junk"})))
    with pytest.raises(ValueError, match="contains 2 files"):
        read(make_zip(a=CLEAN, b=CLEAN))


def test_detects_utf8_with_emoji(read):
    names = ["Vuto 👩\u200d🔬 ✅", "well"] * 30
    rows = "".join(f"{name},{i % 3}\n" for i, name in enumerate(names))
    assert read(f"y,a\n{rows}".encode(), target="y").y.tolist() == names


def test_reads_multi_member_gzip(read):
    assert_equals_clean_table(
        read(b"".join(gzip.compress(bytes([byte])) for byte in CLEAN.encode()))
    )


def test_reads_zstd_with_leading_skippable_frame(read):
    assert_equals_clean_table(
        read(b"\x50\x2a\x4d\x18\x04\0\0\0size" + zstd.compress(CLEAN.encode()))
    )


@pytest.mark.parametrize(
    ("name", "encoding"), [("é", "cp1252"), ("ж", "cp1251"), ("№", "cp1251"), ("男", "cp932")]
)
def test_isolated_character_needs_encoding_option(read, name, encoding):
    content = f"a,{name},class\n1,2,x\n2,3,y\n".encode(encoding)
    with pytest.raises(ValueError, match="--encoding"):
        read(content)
    assert list(read(content, encoding=encoding).X) == ["a", name]


def test_ambiguous_encoding_error_names_option(read):
    content = "id,남,dose,class\n1,2,3,x\n".encode("cp949")
    with pytest.raises(ValueError, match="--encoding"):
        read(content)
    assert list(read(content, encoding="cp949").X) == ["id", "남", "dose"]
