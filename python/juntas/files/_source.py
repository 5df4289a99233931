"""Opening, decompressing and decoding input files."""

import io
import re
import string
import sys
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import IO, Literal, cast
from unicodedata import normalize

from xopen import xopen

from juntas._utils import FilePath

UTF8_BOM = b"\xef\xbb\xbf"
_ZIP_MAGIC, _XLS_MAGIC = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
# RFC 8878 lets a Zstandard stream start with a skippable frame, which xopen does not recognise.
_ZSTD_SKIPPABLE_MAGIC = re.compile(rb"[\x50-\x5f]\x2a\x4d\x18")
_COMPRESSION_SUFFIX = re.compile(r"\.(gz|bgz|bz2|xz|zst|zip)$", re.IGNORECASE)
_PREFIX_SIZE, _SAMPLE_SIZE, _SAMPLE_LINE_COUNT = 64, 1 << 17, 1000
# One code page per script, since a table has too few words to distinguish more.
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1251", "cp932", "cp949", "gb18030"),
)
_MIN_CONFIDENCE_RATIO = 1.3  # of the best encoding to the second best
# One or two non-ASCII bytes identify a code page only within a word, or as a euro, pound or degree.
_INFORMATIVE_BYTES = re.compile(rb"[A-Za-z][\x80-\xff]|[\xa0-\xff][A-Za-z]|[\x80\xa3\xb0]")


@contextmanager
def wrap_read_errors(path: FilePath, *errors: type[Exception]) -> Iterator[None]:
    """Convert a library's `errors` to a `ValueError` that names `path`."""
    try:
        yield
    except MemoryError:
        raise
    except errors as error:
        cause = " ".join(str(error).split())
        raise ValueError(f"{path} is damaged or unreadable: {cause}") from None


def strip_compression_suffix(path: FilePath) -> Path:
    return Path(_COMPRESSION_SUFFIX.sub("", str(path)))


def _decompress(file: IO[bytes], prefix: bytes) -> io.BufferedReader:
    codec: Literal["zst"] | None = "zst" if _ZSTD_SKIPPABLE_MAGIC.match(prefix) else None
    return cast(io.BufferedReader, xopen(file, "rb", threads=0, format=codec))


@contextmanager
def open_stream(path: FilePath) -> Iterator[io.BufferedReader]:
    """Open the decompressed content as a binary stream. "-" is standard input."""
    with ExitStack() as stack:
        file = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))
        yield stack.enter_context(_decompress(file, cast(io.BufferedReader, file).peek(4)))


def peek_prefix(path: FilePath) -> bytes:
    """Return the first decompressed bytes without consuming them, or b"" for a named pipe."""
    data = b""
    if path == "-":
        data = cast(io.BufferedReader, sys.stdin.buffer).peek()
    elif Path(path).is_file():
        with open(path, "rb") as file:
            data = file.read(_SAMPLE_SIZE)
    with suppress(Exception), _decompress(io.BytesIO(data), data) as stream:
        return stream.read1(_PREFIX_SIZE)
    return b""  # the format's reader reports the decompression error


def is_workbook(data: bytes) -> bool:
    if not data.startswith(_ZIP_MAGIC):
        return data.startswith(_XLS_MAGIC)
    members = zipfile.ZipFile(io.BytesIO(data)).namelist()
    return "mimetype" in members or any(name.startswith("xl/workbook.") for name in members)


def read_bytes(path: FilePath) -> bytes:
    """Return the decompressed content. The codec is identified by its magic number."""
    data = sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
    # Each codec raises its own exception types.
    with wrap_read_errors(path, Exception):
        data = _decompress(io.BytesIO(data), data).read()
        if not data.startswith(_ZIP_MAGIC) or is_workbook(data):
            return data
        archive = zipfile.ZipFile(io.BytesIO(data))
        members = [
            m for m in archive.infolist() if not (m.is_dir() or Path(m.filename).name[0] == ".")
        ]
        if len(members) == 1:
            return archive.read(members[0])
    raise ValueError(f"the archive {path} contains {len(members):,} files; expected 1")


def _detect_encoding(data: bytes, path: FilePath) -> str:
    sample = data[:_SAMPLE_SIZE]
    if data.isascii() and not sample.translate(None, string.printable.encode()):
        return "ascii"
    import chardet  # imported lazily: its first call takes longer than a small search

    if b"\0" not in sample and not data.isascii():
        # ASCII-only lines are mostly numbers, which dilute chardet's language models.
        lines = (line for line in io.BytesIO(data) if not line.isascii())
        sample = b"".join(islice(lines, _SAMPLE_LINE_COUNT))
    best, *others = chardet.detect_all(sample, ignore_threshold=True, include_encodings=_ENCODINGS)
    if best["encoding"] is None:
        raise ValueError(f"{path} is not a text file in a known encoding, Parquet or a workbook")
    is_close = others and best["confidence"] < _MIN_CONFIDENCE_RATIO * others[0]["confidence"]
    is_isolated = len(set(sample) - set(range(128))) <= 2 and not _INFORMATIVE_BYTES.search(sample)
    if is_close or (is_isolated and not best["encoding"].lower().startswith(("utf", "ascii"))):
        raise ValueError(
            f"the encoding of {path} is uncertain, and may be {best['encoding']}; "
            "specify it with --encoding, or save the file as UTF-8"
        )
    return best["encoding"]


def decode_text(data: bytes, path: FilePath, encoding: str | None) -> str:
    """Decode `data` to NFC-normalized text with \\n line endings."""
    encoding = encoding or _detect_encoding(data, path)
    try:
        text = data.decode(encoding).removeprefix("\ufeff")
    except (LookupError, UnicodeError) as error:
        raise ValueError(f"{path} is not a text file in {encoding} (--encoding): {error}") from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise ValueError(f"{path} is not a text file in {encoding}: line {line} has a NUL byte")
    if not text or text.isspace():
        raise ValueError(f"{path} is empty")
    text = normalize("NFC", text)  # macOS may write é as e and a combining accent
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def read_lines(path: FilePath) -> list[str]:
    return decode_text(read_bytes(path), path, None).split("\n")


def iter_lines(path: FilePath) -> Iterator[tuple[int, bytes]]:
    """Stream the line number and the bytes of each non-blank line."""
    # Latin-1 preserves the bytes, and text mode translates every kind of line ending.
    with (
        open_stream(path) as stream,
        io.TextIOWrapper(stream, "latin-1") as lines,
        wrap_read_errors(path, Exception),
    ):
        for line_number, text in enumerate(lines, 1):
            line = text.encode("latin-1").removeprefix(UTF8_BOM)
            if not line.isspace():
                yield line_number, line
